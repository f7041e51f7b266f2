"""The count with what a probe counts on, and the scheduler's word on the workload's own Pending pods."""

from __future__ import annotations

from dataclasses import dataclass

from exporter.cluster.columns import NONE, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.cycle_state import Candidate
from exporter.model.config import PLACEHOLDERS, PREEMPTION
from exporter.pending.diagnosis import diagnose, is_overdue
from exporter.pending.wording import without_tail

_MOST_KINDS = 64  # of one workload's refused pods, for which the filters are run


def victims_below(count_on: tuple[str, ...], pod: Candidate) -> int | None:
    """The priority below which pods are counted on to give way; None if none are."""
    priority = pod.spec.priority or 0
    return priority if PREEMPTION in count_on else min(priority, 0) if PLACEHOLDERS in count_on else None


@dataclass(frozen=True)
class Objection:
    """The scheduler refuses pods of the workload although copies would fit. What it says outranks the count."""

    pods: int
    is_unexplained: bool  # rather than stopped by something of their own, such as a volume's zone
    message: str  # the scheduler's

    def __str__(self) -> str:
        which = "that the exporter would place" if self.is_unexplained else "for which the count does not hold"
        return f"the scheduler refuses {self.pods} pod(s) of the workload {which}: {self.message}"


def objection_to(headroom: int, refused: Ints, cluster: Snapshot, counted_on: Snapshot) -> Objection | None:
    """`counted_on` is the what-if of the cluster in which the headroom was counted."""
    unexplained: list[int] = []
    stuck: list[int] = []
    for diagnosis in diagnose(cluster, refused, _MOST_KINDS):
        if diagnosis.feasible is not None:
            unexplained += (row for row in diagnosis.rows if is_overdue(cluster, row))
        elif headroom:
            stuck += (
                row for row in diagnosis.rows if counted_on.pods.node[row] == NONE and row not in cluster.nominations
            )
    if not (rows := unexplained or stuck):
        return None
    first = min((cluster.pods.table.pending[row] for row in rows), key=lambda each: each.name)
    return Objection(len(rows), bool(unexplained), without_tail(first.message) or "it gives no reason")
