"""How much headroom a workload requires: for its replicas, its autoscaler's maximum, and an update."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import NO_ROWS, NONE, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import shown
from exporter.model.workloads import HPA
from exporter.workloads.adapter import Adapter
from exporter.workloads.naming import WorkloadKey, key_of_reference, qualified_name


@dataclass(frozen=True, eq=False, slots=True)
class Demand:
    min_headroom: int | None = None
    max_replicas: int | None = None
    replicas: int | None = None
    surge: int | None = None
    surges_at_once: bool = False  # so that the pods of an update under way are part of its surge
    nodes: int | None = None  # of a DaemonSet
    rows: Ints = field(default_factory=lambda: NO_ROWS)  # the workload's pods
    rolls_out: bool = False
    stateful_set: str = ""  # its name, if it is one
    revision: str = ""  # that a StatefulSet makes its new pods of

    @property
    def is_of_workload(self) -> bool:
        return self.replicas is not None or self.nodes is not None

    def required(self, snapshot: Snapshot, more_placed: int = 0) -> dict[str, int]:
        """Return the required pods by source. They depend on how many pods have a node in this snapshot."""
        placed = int(np.count_nonzero(snapshot.pods.node[self.rows] != NONE)) + more_placed
        surging = max(0, placed - (self.replicas or 0)) if self.surges_at_once else 0
        by_source = {
            "spec": self.min_headroom,
            "hpa": None if self.max_replicas is None else max(0, self.max_replicas - placed),
            "replicas": None if self.replicas is None else max(0, self.replicas - placed),
            "surge": self.surge and max(0, self.surge - surging),
            "nodes": self.nodes,
        }
        return {source: count for source, count in by_source.items() if count is not None}


def _by_target(autoscalers: Catalog[HPA]) -> dict[WorkloadKey, HPA]:
    by_maximum = sorted(autoscalers, key=lambda autoscaler: autoscaler.spec.max_replicas)
    return {key_of_reference(hpa.spec.scale_target_ref, hpa.metadata.namespace): hpa for hpa in by_maximum}


def autoscalers_by_target(autoscalers: Catalog[HPA]) -> dict[WorkloadKey, HPA]:
    """Return each workload's HorizontalPodAutoscaler. Of several, it is the one that scales furthest."""
    return autoscalers.derived(_by_target)


def demand_of(adapter: Adapter, diagnostics: Diagnostics) -> Demand:
    workload, replicas = adapter.workload, adapter.wanted_pods()
    if replicas is None:
        return Demand(rows=adapter.rows)
    if adapter.HAS_REPLICAS:
        diagnostics.require_kind(kinds.HPAS)
    replicas = 0 if workload.metadata.deletion_timestamp else replicas
    key = WorkloadKey(adapter.namespace, qualified_name(adapter.kind), adapter.name)
    autoscaler = autoscalers_by_target(adapter.snapshot[kinds.HPAS]).get(key)
    is_stateful = adapter.kind is kinds.STATEFUL_SETS
    return Demand(
        max_replicas=autoscaler.spec.max_replicas if autoscaler else workload.spec.max_replicas,
        replicas=replicas,
        surge=adapter.surge(replicas, diagnostics),
        surges_at_once=bool(workload.spec.strategy.side_by_side(replicas)),
        rows=adapter.rows,
        rolls_out=adapter.ROLLS_OUT,
        stateful_set=adapter.name if is_stateful else "",
        revision=workload.status.update_revision if is_stateful else "",
    )


def queue_doubt(queue: str) -> str:
    return f"Kueue has to admit the pods through the queue {shown(queue)}, and queues are not modelled"
