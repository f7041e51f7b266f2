"""Gives the pods of a scenario, and Pending pods, the same causes that probes have. It quotes no template."""

from __future__ import annotations

from typing import NamedTuple

from exporter.fit.filters.node_affinity import MISMATCH
from exporter.fit.filters.node_resources_fit import INSUFFICIENT
from exporter.fit.filters.node_unschedulable import CORDONED
from exporter.fit.filters.taint_toleration import UNTOLERATED
from exporter.model.words import as_sentence
from exporter.pending.refusal import ADMISSION, QUOTA, UNEXPLAINED, Obstacle, limit_name
from exporter.pools.scalable import BACKOFF, CLUSTER_LIMIT, POOL_LIMIT, UNKNOWN, Stop
from exporter.probes.sentences import cause_in_words
from exporter.probes.verdict import Cause

FIX_FOR_STUCK_POOL = "Read the autoscaler's log to see why it adds no node."
_BY_REASON = {
    QUOTA.label: Cause.QUOTA,
    ADMISSION.label: Cause.ADMISSION,
    UNEXPLAINED.label: Cause.UNEXPLAINED,
    MISMATCH.label: Cause.NO_MATCHING_NODE,
    UNTOLERATED.label: Cause.UNTOLERATED_TAINT,
    CORDONED.label: Cause.NODES_CORDONED,
}


class Blocker(NamedTuple):
    """What keeps some pods off today's nodes."""

    cause: Cause
    pool: str  # empty unless the cause is about a pool that has a name
    limited_by: str

    @classmethod
    def of(cls, obstacle: Obstacle, pool: str) -> Blocker:
        is_full = obstacle.reason.label in (INSUFFICIENT, "InsufficientDevices") and not obstacle.is_too_large
        cause = Cause.NODES_FULL if is_full else _BY_REASON.get(obstacle.reason.label, Cause.PLACEMENT)
        return cls(cause, pool if cause.is_of_pool else "", limit_name(obstacle.reason))

    @property
    def sentence(self) -> str:
        return cause_in_words(*self)


def stop_in_words(stop: Stop | None) -> str:
    """Say why the autoscaler adds no node. It is empty unless the reason is a pool's state or a limit."""
    if stop is None or stop.reason not in (POOL_LIMIT, CLUSTER_LIMIT, BACKOFF, UNKNOWN):
        return ""
    return as_sentence(str(stop)) if stop.reason == UNKNOWN else f"The autoscaler adds no further node, because {stop}."
