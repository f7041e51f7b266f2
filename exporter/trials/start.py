"""What all trials of one question share: the cluster that they start from, and what is known about its pods."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, NONE, Ints, Mask
from exporter.cluster.pods import TERMINATING, UNREADY
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.engine import Fit
from exporter.model.config import AUTOSCALER, PLACEHOLDERS, PREEMPTION
from exporter.pending.diagnosis import has_outwaited_autoscaler, refused_rows
from exporter.pools.autoscaler import Autoscaler, autoscaler_of
from exporter.pools.pools import Pools, pools_of
from exporter.pools.scalable import NO_POOL_FOUND
from exporter.trials.demands import Demands
from exporter.trials.disruption import BudgetIndex
from exporter.trials.gang_attempt import GangAttempt
from exporter.trials.ordinals import StatefulSets
from exporter.trials.quotas import QuotaCosts
from exporter.trials.replacements import are_never_ready
from exporter.trials.surge_nodes import SurgeNodes
from exporter.trials.wholes import POD_GROUP_KIND, Whole, Wholes
from exporter.trials.workloads import Workloads
from exporter.whatif.attach_detach import SharedDisks
from exporter.whatif.backlog import queued_rows
from exporter.whatif.clones import add_clones
from exporter.whatif.orders import PodOrder
from exporter.whatif.placer import PodPlacer
from exporter.whatif.pod_infos import PodInfos
from exporter.whatif.steps import finish
from exporter.whatif.taint_eviction import lost_pods
from exporter.workloads.naming import WorkloadKey


class TrialStart:
    def __init__(
        self,
        demands: Demands,
        count_on: tuple[str, ...],
        clones: Mapping[str, int] | None = None,
        *,
        pools: Pools | None = None,
        preempts: bool = True,
        surged: Sequence[str] = (),
    ) -> None:
        """`pools` are the real cluster's, where the demands are for a what-if with other nodes.

        `surged` are the nodes that an upgrade replaces with new ones.
        """
        self.demands, self.diagnostics, self.preempts = demands, demands.diagnostics.copy(), preempts
        what_if = WhatIf(demands.snapshot)
        add_clones(what_if, demands.snapshot, clones or {}, self.diagnostics, demands.node_models)
        self.surge_nodes = SurgeNodes(what_if, demands.snapshot, surged, self.diagnostics) if surged else None
        if nominations := what_if.snapshot.nominations:  # a nominee holds its room already, beside its victims
            what_if.bind(list(nominations), what_if.snapshot.nodes.rows(nominations.values()))
        self.autoscaler = (
            self._autoscaler(pools or pools_of(demands.snapshot), what_if.snapshot) if AUTOSCALER in count_on else None
        )
        self.snapshot = snapshot = (self.autoscaler.what_if(what_if.snapshot) if self.autoscaler else what_if).snapshot
        self.table = table = snapshot.pods.table
        self.exists: Mask = (table.shape != NONE) & (table.flags & TERMINATING == 0)
        self.exists[len(table.keys) :] &= snapshot.pods.node[len(table.keys) :] != NONE
        self.wholes = Wholes(snapshot, demands.wholes, demands.replacements, with_new_pods=demands.joins_gangs)
        self.backlog = NO_ROWS if demands.ignores_backlog else np.setdiff1d(queued_rows(snapshot), self.wholes.queued)
        self._keys_of_wholes: dict[Whole, WorkloadKey] = {}
        self.quota_costs = QuotaCosts(snapshot, self.diagnostics, demands.raised_quotas)
        self.workloads = Workloads(demands, snapshot)
        self.budgets = BudgetIndex(snapshot, self.workloads)
        self.stateful_sets, self.shared_disks = StatefulSets(snapshot, demands.ordinals), SharedDisks(snapshot)
        self.lost = lost_pods(snapshot)
        # A replacement is no more ready than the pod was, unless it was the node that kept that from being ready.
        self.unready: Mask = table.flags & UNREADY != 0
        self.unready[self.lost.replaced] = False
        self.unready[np.concatenate([NO_ROWS, *demands.unready])] = True
        for waiting in table.by_owner(self.backlog, "ReplicaSet/").values():
            self.unready[waiting] |= are_never_ready(table.replicas_of(waiting.item(0)), snapshot)
        self.counts_on_preemption = PREEMPTION in count_on
        # Placeholders exist to be left without a node.
        self.expendable: Mask = (table.priority < 0) & (PLACEHOLDERS in count_on or PREEMPTION in count_on)
        self.required = np.zeros(len(table.shape), np.bool_)
        self.required[np.concatenate([NO_ROWS, *demands.required])] = True
        self.required[self.wholes.queued] = False
        self.infos = PodInfos(snapshot, self.diagnostics, self.required)

    def _autoscaler(self, pools: Pools, snapshot: Snapshot) -> Autoscaler | None:
        if not pools.all:
            self.diagnostics.note(NO_POOL_FOUND)
            return None
        self.diagnostics.absorb(pools.diagnostics)
        return autoscaler_of(pools, snapshot)

    @cached_property
    def unhelped(self) -> Ints:
        """The pods of each controller for which the autoscaler has added no node, although it has had the time."""
        overdue = [row for row in refused_rows(self.snapshot).tolist() if has_outwaited_autoscaler(self.snapshot, row)]
        one_of_each = {self.table.label_set.item(row): row for row in overdue}
        unhelped = {label_set: row for label_set, row in one_of_each.items() if not self._fits_starting_node(row)}
        overdue = [row for row in overdue if self.table.label_set.item(row) in unhelped]
        return np.concatenate([np.array(overdue, np.int64), *map(self.table.replicas_of, unhelped.values())])

    @cached_property
    def unexplained(self) -> Mapping[int, str]:
        """The demands' unexplained pods, but for a gang that does not fit today, which explains its Pending pods."""
        unexplained, today = self.demands.unexplained, self.demands.snapshot
        for gang in self.wholes.gangs_among(np.array(list(unexplained), np.int64)):
            members = gang.rows[self.exists[gang.rows]]
            first = GangAttempt(PodPlacer(PodInfos(today, Diagnostics()), today, PodOrder(0)), None, None)
            if finish(first.with_pods(gang, first.placer.unbound(members))).bound(members) < gang.fewest:
                unexplained = {row: text for row, text in unexplained.items() if self.wholes.gang_of(row) is not gang}
        return unexplained

    def _fits_starting_node(self, row: int) -> bool:
        if not (started := self.autoscaler.pools.started if self.autoscaler else ()):
            return False
        starting = self.snapshot.nodes.named(node.metadata.name for node in started)
        return bool((Fit(self.infos.state(row, self.snapshot)).feasible & starting).any())

    def replacements_of(self, rows: Ints) -> Ints:
        replacements = self.demands.replacements
        return np.array([replacements.get(row, row) for row in rows.tolist()], np.int64) if replacements else rows

    def _key_of_whole(self, whole: Whole) -> WorkloadKey:
        """Name a group of pods after the workload that has all of them, if one does."""
        if whole not in self._keys_of_wholes:
            own, *others = {self.workloads.key_of(row) for row in whole.rows.tolist()}
            self._keys_of_wholes[whole] = (
                own if own.kind and not others and whole.key.kind == POD_GROUP_KIND else whole.key
            )
        return self._keys_of_wholes[whole]

    def workload_of(self, row: int) -> tuple[str, str]:
        """Return a pod's namespace and workload. Pods without a controller go together, since metrics name no pod."""
        key = self._key_of_whole(whole) if (whole := self.wholes.of(row)) else self.workloads.key_of(row)
        return key.namespace, key.label if key.kind else "pods"

    def name_of(self, row: int) -> str:
        return self.table.name_of(row) or self.demands.pod_names.get(row, "")
