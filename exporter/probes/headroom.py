"""The count with what a probe counts on, and the scheduler's word on the workload's own Pending pods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from exporter.cluster.columns import NONE, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.candidate import Candidate
from exporter.model.config import PLACEHOLDERS, PREEMPTION
from exporter.model.words import counted
from exporter.model.workloads import REVISION_HASH
from exporter.pending.diagnosis import diagnose, has_outwaited_autoscaler, has_waited, is_overdue
from exporter.pending.refusal import Obstacle
from exporter.pending.wording import without_tail
from exporter.pools.scalable import Scalable
from exporter.whatif.taint_eviction import NODE_UNREACHABLE, lost_pods, why_stuck
from exporter.workloads.demand import Demand

_MOST_KINDS = 64  # of one workload's refused pods, for which the filters are run


def victims_below(count_on: tuple[str, ...], pod: Candidate) -> int | None:
    """The priority below which pods are counted on to give way; None if none are."""
    priority = pod.spec.priority or 0
    return priority if PREEMPTION in count_on else min(priority, 0) if PLACEHOLDERS in count_on else None


class Headroom(NamedTuple):
    """A count with what the probe counts on. For a step that it does not count on, the snapshot is the one before."""

    instances: int
    cleared: Snapshot  # without the victims
    grown: Snapshot  # and with new nodes for the pods that wait
    required_in: Snapshot  # whichever of those two the count was made in
    scalable: Scalable | None = None

    @property
    def is_lower_bound(self) -> bool:
        return bool(self.scalable and self.scalable.is_open_ended)

    def is_on_starting_node(self, row: int) -> bool:
        """Say whether a waiting pod has been given a node that has joined, and is not ready yet."""
        node, today = self.grown.pods.node.item(row), self.cleared.nodes
        return 0 <= node < len(today) and self.grown.nodes.objects[node].spec != today.objects[node].spec


@dataclass(frozen=True)
class RefusedPods:
    """Pods of a workload that do not run although copies would fit. That outranks the count.

    The scheduler refuses them, or they are on nodes that are down and have no replacement.
    """

    pods: int
    is_unexplained: bool  # rather than stopped by something of their own, such as a volume's zone
    message: str  # the scheduler's
    awaits_node: bool = False  # which a pool could have added long ago
    obstacle: Obstacle | None = None  # what stops the first of them, by our filters
    row: int = NONE  # of the first of them
    is_outdated: bool = False  # that one is of an earlier revision, which its StatefulSet does not replace by itself

    @property
    def is_lost(self) -> bool:
        return bool(self.obstacle and self.obstacle.reason == NODE_UNREACHABLE)

    def __str__(self) -> str:
        if self.is_lost:
            return f"the workload lacks {counted(self.pods, 'pod')}: {self.message}"
        which = "although the exporter finds room" if self.is_unexplained else "although a new pod would fit"
        if self.awaits_node:
            which = "and the autoscaler has added no node within --max-node-provision-time"
        return f"the scheduler cannot place {counted(self.pods, 'pod')} of the workload, {which}: {self.message}"


def refused_pods_of(
    headroom: int, refused: Ints, cluster: Snapshot, asked: Snapshot, counting: Headroom, revision: str
) -> RefusedPods | None:
    """Return the refused pods that contradict the count. `asked` is the cluster or the what-if in question.

    `revision` is the one that a StatefulSet makes its new pods of.
    """

    def awaits_node(row: int) -> bool:
        """One that we add for it, or that an unknown pool may."""
        is_possible = counting.grown.pods.node[row] != NONE or counting.is_lower_bound
        return bool(counting.cleared.pods.node[row] == NONE and is_possible and row not in cluster.nominations)

    def is_stuck(row: int) -> bool:
        if awaits_node(row):
            return has_outwaited_autoscaler(cluster, row)
        if counting.cleared.pods.node[row] == NONE:
            return headroom > 0 and row not in cluster.nominations
        # We placed it by preempting, and the scheduler has said that preemption does not help it.
        by_preempting = asked.pods.node[row] == NONE
        return by_preempting and "preemption:" in cluster.pods.table.pending[row].message and has_waited(cluster, row)

    unexplained: list[int] = []
    stuck: list[int] = []
    obstacle = None
    for diagnosis in diagnose(cluster, refused, _MOST_KINDS):
        if diagnosis.feasible is None and any(map(counting.is_on_starting_node, diagnosis.rows)):
            continue  # the autoscaler is helping them, however long that took
        if diagnosis.feasible is None:
            stuck += filter(is_stuck, diagnosis.rows)
            obstacle = obstacle or (diagnosis.obstacle if stuck else None)
        else:
            unexplained += (row for row in diagnosis.rows if is_overdue(cluster, row))
    if not (rows := unexplained or stuck):
        return None
    first = min((cluster.pods.table.pending[row] for row in rows), key=lambda pending: pending.name)
    message = without_tail(first.message) or "the scheduler gives no reason"
    is_outdated = bool(revision) and cluster.pods.table.labels_of(rows[0])[1].get(REVISION_HASH, revision) != revision
    return RefusedPods(
        len(rows), bool(unexplained), message, not unexplained and awaits_node(rows[0]), obstacle, rows[0], is_outdated
    )


def stuck_pods_of(demand: Demand, namespace: str, lacking: int, cluster: Snapshot) -> RefusedPods | None:
    """Return the workload's pods that are on nodes that are down, and that no room elsewhere brings back."""
    if not (lacking and (stuck := lost_pods(cluster).stuck)):
        return None
    table, rows = cluster.pods.table, demand.rows
    if demand.stateful_set:  # whose pod is missed while it is Terminating too
        rows = table.labelled(table.label_sets_of_owner(namespace, f"StatefulSet/{demand.stateful_set}"))
    if not (own := sorted(stuck.keys() & rows.tolist())):
        return None
    return RefusedPods(
        min(len(own), lacking), False, why_stuck(stuck[own[0]]), False, Obstacle(NODE_UNREACHABLE), own[0]
    )
