"""The pipeline's third step: how much room the nodes have for an admitted pod, whoever it belongs to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit, by_label
from exporter.fit.filters import PLUGINS, Plugin
from exporter.fit.rules import Reason
from exporter.model.config import AUTOSCALER
from exporter.model.words import counted
from exporter.pending.refusal import ADMISSION, Obstacle, why_refused
from exporter.pools.autoscaler import autoscaler_of
from exporter.pools.outlook import outlook_for
from exporter.pools.pools import pools_of
from exporter.pools.scalable import Scalable, Stop, notes_on
from exporter.probes.headroom import Headroom, victims_below
from exporter.probes.out_of_service import RoomRegained, room_regained
from exporter.probes.pod_nodes import PodNodes, nodes_of_pod
from exporter.probes.rollout import fit_in_place
from exporter.whatif.attach_detach import MULTI_ATTACH, attaches_to_one_node
from exporter.whatif.backlog import backlog_of


@dataclass(frozen=True)
class WhatIfCluster:
    """A what-if that a question is asked of."""

    snapshot: Snapshot
    makes_room: bool = False
    doubts: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class NodeRoom:
    """The nodes' room for a pod, before quota. It has no figure per node, so that like pods can share it cheaply."""

    fitting: int
    limited_by: Reason
    message: str
    rejected: dict[tuple[str, str], int]
    count_on: tuple[str, ...]
    headroom: Headroom
    scalable: Scalable | None
    snapshot: Snapshot  # that `fitting` was counted in


class Obstacles(Protocol):
    """What explains a shortage. Few pods have one, so it is worked out only when it is asked for."""

    def pod_nodes(self) -> PodNodes: ...

    @property
    def obstacle(self) -> Obstacle: ...

    @property
    def regained(self) -> RoomRegained: ...

    def replaces_its_pods(self, rows: Ints) -> bool: ...


class Simulation:
    """Counts the copies of an admitted pod, with only what `count_on` asks for.

    Doubts and notes go to `diagnostics`.
    """

    counts_growth_unasked = False
    _is_unattachable = False  # whether a ReadWriteOnce disk limits the headroom; `room` sets it

    def __init__(
        self,
        pod: Candidate,
        count_on: tuple[str, ...],
        cluster: Snapshot,
        what_if_cluster: WhatIfCluster,
        diagnostics: Diagnostics,
        refusal: str | None = None,
    ) -> None:
        self.pod, self._count_on, self._refusal = pod, count_on, refusal
        self._cluster, self._diagnostics = cluster, diagnostics
        self.snapshot = self._what_if = what_if_cluster.snapshot
        self.pools = pools_of(cluster)
        self._backlog = backlog_of(what_if_cluster.snapshot)
        if what_if_cluster.makes_room:
            ahead = np.setdiff1d(self._backlog.ahead_of(pod.spec.priority or 0), self._backlog.lost.replaced)
            self.snapshot = self._backlog.placed(what_if_cluster.snapshot, ahead)
            if placed := np.count_nonzero(self.snapshot.pods.node[ahead] != NONE):
                diagnostics.note(
                    "Pending pods are placed before new ones are counted, "
                    f"and {placed:,} of {len(ahead):,} found a node"
                )
        self.fit = Fit(CycleState(self.snapshot, pod, diagnostics, Budget()), self._plugins())

    def _plugins(self) -> tuple[Plugin, ...]:
        return PLUGINS

    def _total(self, fit: Fit) -> int:
        return fit.total()

    @cached_property
    def copies(self) -> Ints:
        return np.zeros(len(self.snapshot.nodes), np.int64) if self._refusal else self.fit.solution.placement.copies

    @cached_property
    def settled(self) -> Snapshot:
        """The cluster once the pods on nodes that are down have taken the room that they need."""
        if moving := len(self._backlog.lost.replaced):
            self._diagnostics.note(f"room is set aside first for {counted(moving, 'pod')} on nodes that are down")
        return self._backlog.after_evictions(self.snapshot)

    @cached_property
    def _cleared(self) -> tuple[int, Snapshot]:
        """The count once the pods that are counted on to give way have done so, and the what-if that it was made in."""
        count, below = int(self.copies.sum()), victims_below(self._count_on, self.pod)
        if self.settled is not self.snapshot and count:
            count = min(count, Fit(self.fit.state.on(self.settled)).total())
        return (count, self.settled) if below is None else self._preempting(below, count, asked=True)

    @property
    def cleared(self) -> Snapshot:
        return self._cleared[1]

    @cached_property
    def room(self) -> NodeRoom:
        fitting, on_autoscaler = int(self.copies.sum()), AUTOSCALER in self._count_on
        limited_by, message = (ADMISSION, self._refusal) if self._refusal else self._limit()
        count, cleared = self._cleared
        headroom, growth = Headroom(count, cleared, cleared, cleared), None
        if self.counts_growth_unasked or (on_autoscaler and cleared is self.snapshot):
            growth = self._scaled(self.snapshot, fitting, asked=on_autoscaler)
        if on_autoscaler:
            headroom = (growth if cleared is self.snapshot else self._scaled(cleared, count, asked=True)) or headroom
        if (attachable := self._attachable_copies(cleared)) is not None and attachable < headroom.instances:
            headroom, self._is_unattachable = Headroom(attachable, cleared, cleared, cleared), True
        scalable = growth.scalable if growth and self.counts_growth_unasked else None
        return NodeRoom(
            fitting, limited_by, message, self._rejected(), self._count_on, headroom, scalable, self.snapshot
        )

    def _limit(self) -> tuple[Reason, str]:
        """What stops the next copy, and the words in which it would be refused."""
        return self.fit.limited_by, self.fit.message

    def pod_nodes(self) -> PodNodes:
        return nodes_of_pod(self.fit.state, self._full_nodes(), self._cluster)

    @property
    def regained(self) -> RoomRegained:
        return room_regained(self.pod, self.cleared)

    def _full_nodes(self) -> Mask:
        return self.fit.eligible

    @cached_property
    def obstacle(self) -> Obstacle:
        if self._refusal:
            return Obstacle(ADMISSION)
        if self.room and self._is_unattachable:
            return Obstacle(MULTI_ATTACH)
        return why_refused(Fit(CycleState(self.cleared, self.pod, Diagnostics(), Budget()), self._plugins()))

    def _rejected(self) -> dict[tuple[str, str], int]:
        return {} if self._refusal else by_label(self.fit.rejected)

    def _attachable_copies(self, snapshot: Snapshot) -> int | None:
        """Return how many copies are sure to start, if they mount a ReadWriteOnce disk that one node has attached."""
        if self._refusal or self.fit.failure or not self.pod.spec.volumes:
            return None
        pods, namespace, most = snapshot.pods, self.pod.namespace, None
        for claim in self.fit.state.claims.shared:
            if not attaches_to_one_node(name := claim.metadata.name, namespace, snapshot):
                continue
            holders = pods.count([row for row, _ in pods.table.volume_users.get(("claim", namespace, name), ())]) > 0
            if np.count_nonzero(self.copies + holders) > 1 and self.copies.any():
                self._diagnostics.note(
                    f"claim {name} is ReadWriteOnce: the scheduler would put the pods on several nodes, "
                    "but only one node can attach the volume"
                )
            if holders.any():
                fit = Fit(self.fit.state.on(snapshot))
                may_stray = (fit.feasible & ~holders).any() and not self.pod.spec.affinity.pod_affinity.preferred
                most = 0 if may_stray else int(fit.room[holders].sum())
        return most

    def replaces_its_pods(self, rows: Ints) -> bool:
        """Say whether the nodes would have room for as many pods as these, once these are gone."""
        spec, cleared = self.pod.spec, self.cleared
        is_free = not (spec.hard_spread or spec.affinity.pod_affinity.required or self.fit.failure)
        if is_free and fit_in_place(self.pod.requests, self.fit.eligible, rows, cleared):
            return True
        (emptied := WhatIf(cleared)).evict(rows)
        if Fit(self.fit.state.on(emptied.snapshot)).total() >= len(rows):
            return True
        if not (AUTOSCALER in self._count_on and self.pools.all):
            return False
        grown = Simulation(self.pod, (AUTOSCALER,), self._cluster, WhatIfCluster(emptied.snapshot), Diagnostics())
        return grown.room.headroom.instances >= len(rows)

    def _preempting(self, below: int, fitting: int, *, asked: bool) -> tuple[int, Snapshot]:
        """The count once pods of priority below this give way, and the what-if that it was made in.

        Every probe gets `preemptingInstances` unasked, so a doubt about that alone is a note, and leaves it exact.
        """
        if self._refusal:
            return 0, self.settled
        inside = Diagnostics(self.snapshot.unreadable)
        fit = self._backlog.fit_by_preempting(CycleState(self.settled, self.pod, inside, Budget()), below)
        total = self._total(fit) if fit else 0
        for doubt in inside.doubts:
            if asked:
                self._diagnostics.mark_inexact(doubt)
            elif doubt not in self._diagnostics.doubts:
                self._diagnostics.note(f"the count with preemption is not exact: {doubt}")
        return (total, fit.state.snapshot) if fit and total >= fitting else (fitting, self.settled)

    def _scaled(self, snapshot: Snapshot, today: int, *, asked: bool) -> Headroom | None:
        """Count with grown pools. Where nobody asked for that, its doubts and its failure leave the answer as it is."""
        if not (self.pools.are_visible or (asked and self.pools.all)):
            return None
        if self._refusal:
            return Headroom(0, snapshot, snapshot, snapshot, Scalable(0, (Stop(ADMISSION.label),)))
        inside = Diagnostics(snapshot.unreadable)
        autoscaler = autoscaler_of(self.pools, self._what_if)
        ahead = self._backlog.ahead_of(self.pod.spec.priority or 0)
        outlook = outlook_for(autoscaler, snapshot, self._backlog, ahead)
        try:
            scalable, required_in = outlook.count_at_least(CycleState(snapshot, self.pod, inside, Budget()), today)
        except OverBudgetError as error:
            if asked:
                raise
            self._diagnostics.note(f"the nodes that the autoscaler could add are not counted, because {error}")
            return None
        if asked:
            self._diagnostics.absorb(inside)
        for note in notes_on(scalable):
            self._diagnostics.note(note)
        return Headroom(scalable.instances, snapshot, outlook.snapshot, required_in, scalable)
