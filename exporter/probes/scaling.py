"""A probe's count with the nodes that the pools may add."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from exporter.cluster.snapshot import Snapshot
from exporter.fit.cycle_state import CycleState
from exporter.pools.outlook import Outlook
from exporter.pools.pool import State
from exporter.pools.scalable import Scalable

NO_POOL_FOUND = "it counts on Autoscaler, and no pool was found; a CapacityPool declares one"
_MOST_NOTES = 5


def scaled(state: CycleState, today: int, outlook: Outlook) -> tuple[Scalable, Snapshot]:
    """With the snapshot that it was counted in. A new node can lower a spread's minimum, but it need not be added."""
    scalable = outlook.count(state)
    return (
        (replace(scalable, instances=today), state.snapshot)
        if scalable.instances < today
        else (scalable, outlook.snapshot)
    )


def notes_on(scalable: Scalable) -> Iterator[str]:
    remarked = [each for each in scalable.pools if each.message]
    for each in remarked[:_MOST_NOTES]:
        state = {State.UNKNOWN: " is unknown", State.BLOCKED: " cannot grow", State.GROWING: ""}[each.state]
        yield f"pool {each.name}{state}: {each.message}"
    if remarked[_MOST_NOTES:]:
        yield f"there are remarks on {len(remarked) - _MOST_NOTES} more pool(s)"
