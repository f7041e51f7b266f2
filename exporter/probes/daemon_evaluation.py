"""A DaemonSet's answer: which of its nodes would take its pod. It needs all of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from exporter.admission.chain import Admitted
from exporter.admission.quota_usage import quotas_after_deleting
from exporter.cluster.columns import Mask
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS, Plugin
from exporter.fit.rules import NodeCap, Reason
from exporter.model.words import counted, first_few
from exporter.pending.refusal import Obstacle, why_refused
from exporter.probes.answer import ONE_PER_NODE, REFUSED_BY_ADMISSION
from exporter.probes.evaluation import Evaluation
from exporter.probes.headroom import Headroom
from exporter.probes.mistakes import unknown_group_keys
from exporter.probes.out_of_service import OutOfService
from exporter.probes.pod_nodes import PodNodes
from exporter.probes.resolve import Subject
from exporter.probes.simulation import WhatIfCluster
from exporter.probes.spec import Probe
from exporter.workloads.adapters import adapt
from exporter.workloads.adapters.daemon_set import daemon_nodes
from exporter.workloads.revisions import NextPod

_MOST_NAMED = 10
_AFTER_ELIGIBILITY = max(index for index, plugin in enumerate(PLUGINS) if plugin.decides_eligibility) + 1


def with_its_quota_back(subject: Subject, snapshot: Snapshot) -> Snapshot:
    """Return the cluster once a DaemonSet's pods have given their quota back.

    With maxSurge, one more has to be admitted beside them.
    """
    assert subject.adapter
    what_if, rows = WhatIf(snapshot), subject.demand.rows[int(subject.adapter.workload.surges_on_each_node) :]
    for kind, quota in quotas_after_deleting(rows, subject.adapter.namespace, snapshot):
        what_if.create(kind, [quota])
    return what_if.snapshot


class DaemonSetEvaluation(Evaluation):
    def __init__(
        self,
        probe: Probe,
        pod: NextPod,
        subject: Subject,
        admitted: Admitted,
        cluster: Snapshot,
        what_if_cluster: WhatIfCluster,
    ) -> None:
        assert subject.adapter
        what_if = WhatIf(what_if_cluster.snapshot)
        if not subject.adapter.workload.surges_on_each_node:  # a node's old pod goes before its new one comes
            what_if.evict(adapt(subject.adapter.kind, subject.adapter.workload, what_if_cluster.snapshot).rows)
        else:
            admitted.diagnostics.note(
                "with maxSurge, the DaemonSet's new pod has to fit on each node beside the old one"
            )
        self.own_nodes: Mask = daemon_nodes(pod.template.spec, what_if_cluster.snapshot)
        subject = replace(subject, demand=replace(subject.demand, nodes=int(self.own_nodes.sum())))
        # Its own Pending pods are part of the backlog, and must not take the room that is being counted.
        super().__init__(probe, pod, subject, admitted, cluster, WhatIfCluster(what_if.snapshot))

    @cached_property
    def settled(self) -> Snapshot:
        """A DaemonSet's pods keep their room on each node, so the pods of nodes that are down take none of it."""
        return self.snapshot

    def _attachable_copies(self, snapshot: Snapshot) -> int | None:
        return None

    def _plugins(self) -> tuple[Plugin, ...]:
        most = self.own_nodes.astype(np.int64)
        once = Plugin("DaemonSet", lambda _: [NodeCap(ONE_PER_NODE, most)])
        return (*PLUGINS[:_AFTER_ELIGIBILITY], once, *PLUGINS[_AFTER_ELIGIBILITY:])

    @cached_property
    def refusing_nodes(self) -> dict[str, list[Reason]]:
        """Return those of the DaemonSet's nodes that would not take its pod, with the reasons."""
        names, rows = self.snapshot.nodes.names, self._full_nodes()
        stops = [(REFUSED_BY_ADMISSION, rows)]
        if not self.admitted.refusal:
            stops = [(refusal.reason, refusal.nodes & rows) for refusal in self.fit.refusals]
        found: dict[str, list[Reason]] = {names[row]: [] for row in np.flatnonzero(rows).tolist()}
        for reason, nodes in stops:
            for row in np.flatnonzero(nodes).tolist():
                found[names[row]].append(reason)
        return found

    def _full_nodes(self) -> Mask:
        return self.own_nodes & np.equal(self.copies, 0)

    def pod_nodes(self) -> PodNodes:
        """Describe the nodes that the DaemonSet selects and tolerates. It misses none for a label, taint or cordon."""
        return super().pod_nodes()._replace(out_of_service=OutOfService())

    def _likely_mistakes(self) -> Iterable[str]:
        """Return none. Its count is of nodes, so neither its requests nor a spread can inflate it."""
        return unknown_group_keys(self.probe.spec.group_by, self.snapshot.nodes)

    @cached_property
    def obstacle(self) -> Obstacle:
        full = self._full_nodes()
        return (
            why_refused(self.fit, full) if full.any() and not self.admitted.refusal else Obstacle(self.room.limited_by)
        )

    def _limit(self) -> tuple[Reason, str]:
        fitting, total = int(self.copies.sum()), int(self.own_nodes.sum())
        by_reason: dict[Reason, list[str]] = {}
        for name, reasons in self.refusing_nodes.items():
            for reason in reasons:
                by_reason.setdefault(reason, []).append(name)
        ranked = sorted(by_reason, key=lambda reason: (-len(by_reason[reason]), reason))
        sentences = [f"The DaemonSet's pod fits on {fitting:,} of its {counted(total, 'node')}."]
        sentences += (
            f"It does not fit on {first_few(by_reason[reason], _MOST_NAMED)}: {reason.text}." for reason in ranked
        )
        return ranked[0] if ranked else ONE_PER_NODE, " ".join(sentences)

    def _rejected(self) -> dict[tuple[str, str], int]:
        return {key: count for key, count in super()._rejected().items() if key[0] != ONE_PER_NODE.label}

    def _total(self, fit: Fit) -> int:
        return int(np.count_nonzero(fit.feasible & self.own_nodes))

    def _scaled(self, snapshot: Snapshot, today: int, *, asked: bool) -> Headroom | None:
        """Count no growth. A new node needs a pod of its own, and makes no room on the others."""
        return None
