"""What all trials of a scenario share: the cluster that they start from, and what is worked out once about its pods."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exporter.cluster.columns import NONE, Ints, Mask, Memo
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.preferences import Preferences
from exporter.model.config import AUTOSCALER, PLACEHOLDERS, PREEMPTION
from exporter.model.selectors import LabelSelector
from exporter.pending.audit import MAX_KINDS
from exporter.pending.diagnosis import has_outwaited_autoscaler, key_of, refused_rows, unexplained_pods
from exporter.pending.groups import workload_of
from exporter.pending.wording import without_tail
from exporter.pools.autoscaler import Autoscaler
from exporter.pools.pools import pools_of
from exporter.probes.scaling import NO_POOL_FOUND
from exporter.scenarios.bindings import ClaimKey, unbound_claims
from exporter.scenarios.demands import Demands
from exporter.scenarios.quotas import QuotaCosts
from exporter.whatif.backlog import NO_ROWS, backlog_of
from exporter.whatif.clones import add_clones
from exporter.whatif.rescheduling import Rescheduler, doubt_unmodelled


@dataclass(frozen=True)
class Drain:
    nodes: list[str]
    batch: int | None = None  # None for nodes that are gone for good
    selector: LabelSelector | None = None  # by which they were chosen


@dataclass(frozen=True)
class Disruptions:
    """What happens once the workloads have their new pods, in this order."""

    drains: tuple[Drain, ...] = ()
    lose: str | None = None


class Setting:
    def __init__(self, demands: Demands, clones: Mapping[str, int], count_on: tuple[str, ...]) -> None:
        self.demands = demands
        self.diagnostics = demands.diagnostics.copy()
        what_if = WhatIf(demands.snapshot)
        for name, count in clones.items():
            add_clones(what_if, demands.snapshot, name, count, self.diagnostics)
        # A nominee holds its room already, beside the victims that are leaving.
        nominees = list(what_if.snapshot.nominations)
        nodes = what_if.snapshot.nodes.rows(what_if.snapshot.nominations.values())
        if nominees:
            what_if.bind(nominees, nodes)
        self.autoscaler = self._autoscaler(what_if.snapshot) if AUTOSCALER in count_on else None
        if self.autoscaler:
            what_if = self.autoscaler.what_if(what_if.snapshot)
        self.snapshot = snapshot = what_if.snapshot
        self.table = table = snapshot.pods.table
        self.to_come = np.arange(len(table.keys), len(demands.snapshot.pods.node))
        self.not_created = np.append(self.to_come, self.autoscaler.spare_rows if self.autoscaler else NO_ROWS)
        self.backlog = backlog_of(snapshot).rows
        self.quota_costs = QuotaCosts(snapshot, self.diagnostics)
        self.counts_on_preemption = PREEMPTION in count_on
        # Placeholders exist to be left without a node.
        self.expendable: Mask = (table.priority < 0) & (PLACEHOLDERS in count_on or PREEMPTION in count_on)
        self.required = np.zeros(len(table.shape), np.bool_)
        self.required[np.concatenate([NO_ROWS, *demands.required])] = True
        self.has_failed = np.zeros_like(self.required)  # the pods of workloads that are known to fall short
        self.rescheduler = Rescheduler(snapshot, self.not_created, self.required)
        self.priorities: list[int] = np.unique(table.priority[table.shape != NONE]).tolist()
        self.unexplained = self._unexplained()
        self._candidates, self._preferences, self._rooms, self._claims = (Memo(2_048) for _ in range(4))

    def _autoscaler(self, snapshot: Snapshot) -> Autoscaler | None:
        pools = pools_of(self.demands.snapshot)
        if not pools.all:
            self.diagnostics.note(NO_POOL_FOUND)
            return None
        for doubt in pools.diagnostics.doubts:
            self.diagnostics.mark_inexact(doubt, leans_low=doubt in pools.diagnostics.cautious)
        return Autoscaler(pools, snapshot)

    @cached_property
    def unhelped(self) -> Ints:
        """The pods of each controller for which the autoscaler has added no node, although it has had the time."""
        overdue = [row for row in refused_rows(self.snapshot).tolist() if has_outwaited_autoscaler(self.snapshot, row)]
        one_of_each = {self.table.label_set.item(row): row for row in overdue}
        return np.concatenate([np.array(overdue, np.int64), *map(self._replicas, one_of_each.values())])

    @property
    def open_doubts(self) -> list[str]:
        """Why pods that fit here may not fit in the cluster."""
        return [each for each in self.diagnostics.doubts if each not in self.diagnostics.cautious]

    @cached_property
    def is_drawn(self) -> Mask:
        """By row: whether the pod's preferences, or others' affinity for it, favour some nodes over roomier ones."""
        table = self.table
        selected = np.zeros(len(table.label_sets) + 1, np.bool_)
        for each in table.shapes.scored_terms(attracting_only=True):
            selected[table.maybe_selected(each.term, table.shapes.shapes[each.shape])] = True
        is_drawn: Mask = table.shapes.prefers_nodes[table.shape] | selected[table.label_set]
        return is_drawn

    def _unexplained(self) -> dict[int, str]:
        """The pods of each controller for which the scheduler refuses one that we would place, with its words."""
        table, refused = self.table, refused_rows(self.demands.snapshot)
        found: dict[int, str] = {}
        keys = unexplained_pods(self.demands.snapshot, refused, MAX_KINDS) if len(refused) else frozenset()
        for row in (each for each in refused.tolist() if keys and key_of(self.snapshot, each) in keys):
            if row not in found:
                message = without_tail(table.pending[row].message) or "the scheduler gives no reason"
                found |= dict.fromkeys([row, *self._replicas(row).tolist()], message)
        return found

    def _replicas(self, row: int) -> Ints:
        namespace, _, owner = self.table.label_set_of(row)
        return self.table.labelled(self.table.label_sets_of_owner(namespace, owner)) if owner else NO_ROWS

    def identity(self, row: int) -> Hashable:
        """Equal for pods on which every filter gives the same verdict."""
        table = self.table
        return table.label_set.item(row), table.shape.item(row), table.packed_volumes.get(row)

    def candidate(self, row: int) -> Candidate:
        def checked() -> Candidate:
            pod = self.rescheduler.candidate(row)
            doubt_unmodelled(pod, "a pod", self.snapshot, self.rescheduler.diagnostics_for(row, self.diagnostics))
            return pod

        return self._candidates.get((self.identity(row), self.rescheduler.is_bystander(row)), checked)

    def state(self, row: int, snapshot: Snapshot) -> CycleState:
        diagnostics = self.rescheduler.diagnostics_for(row, self.diagnostics)
        return CycleState(snapshot, self.candidate(row), diagnostics, Budget())

    def preferences(self, row: int) -> Preferences:
        def made() -> Preferences:
            is_spread = self.table.label_set_of(row).owner.startswith(("Replica", "StatefulSet/"))
            return Preferences(self.state(row, self.snapshot), self._replicas(row) if is_spread else NO_ROWS)

        return self._preferences.get(self.identity(row), made)

    def room(self, row: int) -> int:
        """For such pods at the start."""

        def counted() -> int:
            fit = Fit(self.state(row, self.snapshot))
            return int(fit.room[fit.feasible].sum())

        return self._rooms.get(self.identity(row), counted)

    def unbound_claims(self, row: int) -> list[ClaimKey]:
        if row not in self.table.packed_volumes:
            return []
        return self._claims.get(self.identity(row), lambda: unbound_claims(self.snapshot, row))

    def workload_of(self, row: int) -> str:
        """Pods without a controller go together, since metrics and the page name no pod."""
        namespace, _, owner = self.table.label_set_of(row)
        return self.demands.labels.get((namespace, owner)) or workload_of(self.table, row) or "pods"

    def name_of(self, row: int) -> str:
        return self.table.name_of(row) or self.demands.pod_names.get(row, "")
