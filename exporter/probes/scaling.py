"""A probe's count with the nodes that the pools may add."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from exporter.cluster.snapshot import Snapshot
from exporter.fit.cycle_state import CycleState
from exporter.pools.autoscaler import Autoscaler
from exporter.pools.outlook import Outlook
from exporter.pools.pool import State
from exporter.pools.pools import Pools
from exporter.pools.scalable import Scalable

_MOST_NOTES = 5


class Scaled(NamedTuple):
    scalable: Scalable
    grown: Snapshot  # in which the waiting pods have had their nodes
    counted_in: Snapshot  # against which the requirement is worked out


def autoscaler_of(pools: Pools, snapshot: Snapshot, waiting_pods: int) -> Autoscaler:
    return snapshot.memo.get((Autoscaler, pools, waiting_pods), lambda: Autoscaler(pools, snapshot, waiting_pods))


def scaled(state: CycleState, today: int, outlook: Outlook) -> Scaled:
    """Never less than today's count, although a new node can lower a spread's minimum: it need not be added."""
    scalable = outlook.count(state)
    if scalable.instances < today:
        return Scaled(replace(scalable, instances=today), outlook.snapshot, state.snapshot)
    return Scaled(scalable, outlook.snapshot, outlook.snapshot)


def notes_on(scalable: Scalable) -> Iterator[str]:
    remarked = [each for each in scalable.pools if each.message]
    for each in remarked[:_MOST_NOTES]:
        state = {State.UNKNOWN: " is unknown", State.BLOCKED: " cannot grow", State.GROWING: ""}[each.state]
        yield f"pool {each.name}{state}: {each.message}"
    if remarked[_MOST_NOTES:]:
        yield f"there are remarks on {len(remarked) - _MOST_NOTES} more pool(s)"
