"""How much headroom a probe requires, which depends on how many of its workload's pods hold a node."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import NONE, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.rollouts import ROLLOUT_HASH
from exporter.model.workload_kinds import (
    DEPLOYMENT_CONFIGS,
    ROLLOUTS,
    WorkloadKind,
    has_replicas,
    is_daemon_set,
    kind_named,
)
from exporter.model.workloads import HPA, TEMPLATE_HASH, Workload
from exporter.probes.revisions import label_keys_used
from exporter.whatif.backlog import NO_ROWS


@dataclass(frozen=True, eq=False, slots=True)
class Demand:
    min_headroom: int | None = None
    max_replicas: int | None = None
    replicas: int | None = None
    surge: int | None = None
    surges_at_once: bool = False  # so that the pods of an update under way are part of its surge
    nodes: int | None = None  # of a DaemonSet
    rows: Ints = field(default_factory=lambda: NO_ROWS)  # the workload's pods

    @property
    def is_of_workload(self) -> bool:
        return self.replicas is not None or self.nodes is not None

    def required(self, snapshot: Snapshot, more_placed: int = 0) -> dict[str, int]:
        """By source, in the cluster or in a what-if of it."""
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


def _max_replicas(autoscalers: Catalog[HPA]) -> dict[tuple[str, WorkloadKind, str], int]:
    most: dict[tuple[str, WorkloadKind, str], int] = {}
    for each in autoscalers:
        target = each.spec.scale_target_ref
        if kind := kind_named(target):
            key = each.metadata.namespace, kind, target.name
            most[key] = max(most.get(key, 0), each.spec.max_replicas)
    return most


def autoscaled_to(kind: WorkloadKind, namespace: str, name: str, snapshot: Snapshot) -> int | None:
    return snapshot[kinds.HPAS].derived(_max_replicas).get((namespace, kind, name))


def _surge(kind: WorkloadKind, workload: Workload, replicas: int, diagnostics: Diagnostics) -> int:
    spec = workload.spec
    if kind not in (kinds.DEPLOYMENTS, ROLLOUTS, DEPLOYMENT_CONFIGS):
        return spec.surge or 0
    surge = max(map(spec.strategy.surge, {replicas, workload.replicas}))  # they differ if a manifest names no number
    for label in label_keys_used(workload.template.spec) & {TEMPLATE_HASH, ROLLOUT_HASH} if surge else ():
        diagnostics.note(f"the count is for the current revision; by {label}, a new one may have other room")
    if surge and spec.strategy.keeps_revisions_apart:
        diagnostics.mark_inexact(
            "antiAffinity keeps a new revision off the old one's nodes, so an update has less room"
        )
    return surge


def parallel_pods(job: Workload) -> int:
    spec, succeeded = job.spec, job.status.succeeded
    if spec.suspend or any(each.ends_job for each in job.status.conditions):
        return 0
    if spec.completions is None:  # a work queue, which starts no more pods once one has succeeded
        return 0 if succeeded else spec.parallelism
    return max(0, min(spec.parallelism, spec.completions - succeeded))


def _wanted(kind: WorkloadKind, workload: Workload, children: list[Workload], snapshot: Snapshot) -> int:
    meta = workload.metadata
    if meta.deletion_timestamp:
        return 0
    if kind in (kinds.JOBS, kinds.CRON_JOBS):
        return sum(map(parallel_pods, children if kind is kinds.CRON_JOBS else [workload]))
    if workload.spec.replicas is not None:
        return workload.spec.replicas
    return (snapshot[kind].get(meta.name, meta.namespace) or workload).replicas


def demand_of(
    kind: WorkloadKind,
    workload: Workload,
    children: list[Workload],
    rows: Ints,
    snapshot: Snapshot,
    diagnostics: Diagnostics,
) -> Demand:
    if is_daemon_set(kind):
        return Demand(rows=rows)
    meta, replicas = workload.metadata, _wanted(kind, workload, children, snapshot)
    if has_replicas(kind):
        diagnostics.require_kind(kinds.HPAS)
    elif kind is kinds.CRON_JOBS:
        diagnostics.require_kind(kinds.JOBS)
    by_autoscaler = autoscaled_to(kind, meta.namespace, meta.name, snapshot)
    return Demand(
        max_replicas=workload.spec.max_replicas if by_autoscaler is None else by_autoscaler,
        replicas=replicas,
        surge=_surge(kind, workload, replicas, diagnostics),
        surges_at_once=bool(workload.spec.strategy.side_by_side(replicas)),
        rows=rows,
    )
