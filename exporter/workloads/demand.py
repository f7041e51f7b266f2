"""How much headroom a workload requires: for its replicas, its autoscaler's maximum, and an update."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import NO_ROWS, NONE, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.pod_autoscalers import HPA
from exporter.workloads.adapter import Adapter
from exporter.workloads.lookup import WorkloadMissingError
from exporter.workloads.naming import WorkloadKey, key_of_reference, qualified_name

_MOST_POD_SETS = 16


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
    peak_replicas: int | None = None  # of the whole workload, with its autoscaler at the maximum
    is_learnt: bool = False  # only the workload's pods are known
    is_for_next_run: bool = False  # its replicas are the pods of a run that has yet to start
    is_of_deployer: bool = False  # it is for a pod that only carries out an update

    @property
    def is_of_workload(self) -> bool:
        return self.replicas is not None or self.nodes is not None

    def with_min_headroom(self, pods: int | None) -> Demand:
        return self if pods is None or self.is_of_deployer else replace(self, min_headroom=pods)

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
    by_maximum = sorted((hpa for hpa in autoscalers if not hpa.spec.is_paused), key=lambda hpa: hpa.spec.max_replicas)
    return {key_of_reference(hpa.spec.scale_target_ref, hpa.metadata.namespace): hpa for hpa in by_maximum}


def autoscalers_by_target(autoscalers: Catalog[HPA]) -> dict[WorkloadKey, HPA]:
    """Return each workload's HorizontalPodAutoscaler. Of several, it is the one that scales furthest."""
    return autoscalers.derived(_by_target)


def autoscaler_of_workload(adapter: Adapter) -> HPA | None:
    """Return the HorizontalPodAutoscaler that acts on a workload."""
    key = WorkloadKey(adapter.namespace, qualified_name(adapter.full_kind), adapter.name)
    autoscaler = autoscalers_by_target(adapter.snapshot[kinds.HPAS]).get(key)
    return autoscaler if autoscaler and autoscaler.scales_from(adapter.wanted_pods() or 0) else None


def demand_of(adapter: Adapter, diagnostics: Diagnostics) -> Demand:
    """Return what a workload requires, or one of its pod sets."""
    workload, whole, replicas = adapter.workload, adapter.whole, adapter.wanted_pods()
    if replicas is None:
        return Demand(rows=adapter.rows)
    if adapter.HAS_REPLICAS:
        diagnostics.require_kind(kinds.HPAS)
    of_next_run = adapter.pods_of_next_run()
    wanted = 0 if workload.metadata.deletion_timestamp else max(replicas, of_next_run)
    autoscaler = autoscaler_of_workload(whole)
    most = autoscaler.spec.max_replicas if autoscaler else whole.workload.spec.max_replicas
    is_stateful = adapter.kind is kinds.STATEFUL_SETS
    return Demand(
        max_replicas=most and adapter.pods_at(most),
        replicas=wanted,
        surge=adapter.surge(wanted, diagnostics),
        surges_at_once=bool(workload.spec.strategy.side_by_side(wanted)),
        rows=adapter.rows,
        rolls_out=adapter.has_rollouts,
        stateful_set=adapter.name if is_stateful else "",
        revision=workload.status.update_revision if is_stateful else "",
        peak_replicas=None if most is None else max(most, whole.wanted_pods() or 0),
        is_learnt=adapter.is_learnt,
        is_for_next_run=of_next_run > replicas,
        is_of_deployer=whole is not adapter and bool(whole.workload.spec.deployer_pods),
    )


def pod_sets_to_count(adapter: Adapter, diagnostics: Diagnostics) -> list[Adapter]:
    """Return the pod sets that a workload's probe counts. Raises InputError if it has none."""
    pod_sets = adapter.pod_sets()
    if not pod_sets:
        raise WorkloadMissingError(f"{adapter.kind.name} {adapter.name} has no pods, and no pod template that is known")
    if pod_sets[1:]:
        pods, pod_sets = adapter.snapshot.pods, [each for each in pod_sets if each.wanted_pods()] or pod_sets
        pod_sets.sort(key=lambda each: int(np.count_nonzero(pods.node[each.rows] != NONE)) >= (each.wanted_pods() or 0))
    if pod_sets[_MOST_POD_SETS:]:
        diagnostics.mark_inexact(f"only {_MOST_POD_SETS} of the workload's {len(pod_sets):,} pod sets are counted")
    return pod_sets[:_MOST_POD_SETS] + adapter.deployer_pods()


def diagnostics_of_pod_set(pod_set: Adapter, pod_sets: Sequence[Adapter], of_workload: Diagnostics) -> Diagnostics:
    """Return the findings so far, with which pod set is counted if the workload has several."""
    if not (pod_set.pod_set and pod_sets[1:]):
        return of_workload.copy() if pod_sets[1:] else of_workload
    diagnostics = of_workload.copy()
    diagnostics.note(
        "the workload has several kinds of pod, and the count is for the one with the least headroom: "
        f"{pod_set.pod_set}"
    )
    return diagnostics
