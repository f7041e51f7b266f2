"""Pods that lack nodes, and the trial by which every remedy for them is confirmed."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, Ints
from exporter.cluster.new_pods import NewPods
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.model.meta import Owner
from exporter.model.pod import Pod, PodMeta
from exporter.model.quantity import Quantity
from exporter.pools.pools import pools_of
from exporter.trials.demands import Demands, Disruptions, HookPhase, QuotaKey
from exporter.trials.playing import Player
from exporter.trials.replacements import reserve_for_losses
from exporter.trials.start import TrialStart
from exporter.trials.trial import Trial
from exporter.whatif.orders import PodOrder
from exporter.whatif.pod_infos import candidate_of
from exporter.whatif.steps import finish
from exporter.workloads.revisions import FRESH


@dataclass(frozen=True)
class Remedy:
    """A change that a trial has confirmed."""

    kind: str  # CamelCase
    condition: str  # completes "They would fit if"
    action: str  # the same as an instruction, without a full stop
    places: int  # of the pods
    details: dict[str, Any]


@dataclass(frozen=True)
class Need:
    """Pods of one template that need nodes, and the changes to the cluster that are assumed so far."""

    cluster: Snapshot  # the real one
    snapshot: Snapshot  # the cluster, or a what-if with its nodes
    pod: Candidate
    waiting: Ints = dataclasses.field(default_factory=lambda: NO_ROWS)  # those that are Pending
    copies: int = 0  # those that are yet to be created
    count_on: tuple[str, ...] = ()
    disruptions: Disruptions = dataclasses.field(default_factory=Disruptions)  # that the cluster must get through
    raised_quotas: Mapping[QuotaKey, Quantity] = dataclasses.field(default_factory=dict)
    changed: Callable[[Candidate], Candidate] | None = None  # replaces each pod, and leaves other Pending pods out

    @property
    def size(self) -> int:
        return len(self.waiting) + self.copies

    @cached_property
    def pods(self) -> list[Candidate]:
        """One pod of each kind. Those with claims of their own can each be held to another zone."""
        packed = self.snapshot.pods.table.packed_volumes
        own = [
            candidate_of(self.snapshot, row)
            for row in {packed[row]: row for row in self.waiting.tolist() if row in packed}.values()
        ]
        return own if own and not self.copies else [*own, self.pod]

    def state(self, pod: Candidate | None = None, snapshot: Snapshot | None = None) -> CycleState:
        return CycleState(snapshot or self.snapshot, pod or self.pod, Diagnostics(), Budget())

    @cached_property
    def _demands(self) -> Demands:
        demands = Demands(self.snapshot, Diagnostics(), required=[self.waiting], raised_quotas=self.raised_quotas)
        new = [(self.pod, self.copies)] if self.copies else []
        if self.changed:
            new += (
                [(candidate_of(self.snapshot, row), 1) for row in self.waiting.tolist()]
                if self.pods[1:]
                else [(self.pod, len(self.waiting))]
            )
            demands.deleted = [self.waiting]
            demands.ignores_backlog = bool(len(self.waiting)) and not self.copies
        if new:
            table, what_if = NewPods(self.snapshot.pods.table), WhatIf(self.snapshot)
            rows = np.array(
                [
                    row
                    for pod, count in new
                    for row in table.add(_as_stored(self.changed(pod) if self.changed else pod), count)
                ],
                np.int64,
            )
            what_if.take_in(table)
            demands.snapshot = what_if.snapshot
            demands.required.append(rows)
            demands.created[HookPhase.MAIN].append(rows)
        if self.disruptions.lose:
            finish(reserve_for_losses(demands))
        return demands

    def player(self, clones: Mapping[str, int] | None = None) -> Player:
        """Return the question for a trial. A remedy may rest on preemption only to get through a loss."""
        start = TrialStart(
            self._demands, self.count_on, clones, pools=pools_of(self.cluster), preempts=bool(self.disruptions.lose)
        )
        return Player(start, self.disruptions)

    def trial(self, clones: Mapping[str, int] | None = None) -> Trial:
        return finish(self.player(clones).before_losses(PodOrder(0)))[0]

    def placed(self) -> int:
        return self.size - len(self.trial().unplaced)


def _as_stored(pod: Candidate) -> Pod:
    return Pod(
        PodMeta("", pod.namespace, pod.labels, owner_references=(Owner("ReplicaSet", FRESH, controller=True),)),
        pod.spec,
    )
