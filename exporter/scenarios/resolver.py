"""Works out, kind by kind, which pods a workload's controller would create and delete."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints
from exporter.model.kinds import DEPLOYMENTS, JOBS, STATEFUL_SETS
from exporter.model.rollouts import ROLLOUT_HASH
from exporter.model.selectors import as_integer
from exporter.model.workload_kinds import KNATIVE_SERVICES, ROLLOUTS, has_unknown_controller, is_daemon_set
from exporter.model.workloads import REVISION_HASH, TEMPLATE_HASH, Workload
from exporter.probes.daemons import daemon_nodes, next_daemon_pod
from exporter.probes.demand import parallel_pods
from exporter.probes.resolve import queue_doubt
from exporter.probes.revisions import FRESH, NextPod, next_pods
from exporter.probes.workloads import children_of, pods_of
from exporter.scenarios.controllers import (
    Recreate,
    RollingDeployment,
    RollingStatefulSet,
    ScaleDown,
    SideBySide,
    SurgingDaemonSet,
)
from exporter.scenarios.oversized import GrowthLimits
from exporter.scenarios.pod_maker import Created, PodMaker
from exporter.scenarios.release import HookPhase, Manifest
from exporter.whatif.backlog import NO_ROWS
from exporter.whatif.node_pods import awaited_node


def _rows(rows: Iterable[int]) -> Ints:
    return np.fromiter(rows, np.int64)


class Resolver:
    def __init__(self, created: Created) -> None:
        self._created, self._demands = created, created.demands
        self._snapshot, self._table = self._demands.snapshot, self._demands.snapshot.pods.table

    def add(self, manifest: Manifest, stored: Workload | None, limits: GrowthLimits | None = None) -> None:
        """`stored` is the workload as it runs now, where the manifest changes its template.

        `limits` are for a workload whose number of replicas comes from its own namespace, and not from the question.
        """
        key, workload, phase = manifest
        self._demands.workloads += 1
        self._created.is_limited = limits is None
        if workload.queue:
            self._demands.diagnostics.mark_inexact(f"{key.namespace}/{key.label}: {queue_doubt(workload.queue)}")
        if (kind := key.workload_kind) is None:
            self._create(PodMaker(self._created, key, [NextPod(workload.template)], "").rows(1), phase)
            return
        is_rolling, children = stored is not None, children_of(kind, workload, self._snapshot)
        present = pods_of(kind, stored or workload, children, self._snapshot) if phase is HookPhase.MAIN else NO_ROWS
        owners = sorted({self._table.label_set_of(row).owner for row in present.tolist()})
        for owner in owners:
            self._demands.labels[key.namespace, owner] = key.label

        def maker(of: Workload, *, is_new_revision: bool) -> PodMaker:
            owner = f"{kind.name}/{key.name}"
            if is_daemon_set(kind):
                pods = [next_daemon_pod(of, present, self._table, is_edit=is_new_revision)]
            else:
                inside = Diagnostics(self._snapshot.unreadable)
                pods = next_pods(kind, of, children, present, self._snapshot, inside)
                for doubt in inside.doubts:
                    self._demands.diagnostics.mark_inexact(doubt, leans_low=doubt in inside.cautious)
            if kind in (DEPLOYMENTS, ROLLOUTS, KNATIVE_SERVICES):
                current = f"ReplicaSet/{pods[0].replica_set}" if pods[0].replica_set else next(iter(owners), "")
                owner = current if current and not is_new_revision else f"ReplicaSet/{key.name}-{FRESH}"
            return PodMaker(self._created, key, list(map(_as_new_revision, pods)) if is_new_revision else pods, owner)

        new = cache(partial(maker, workload, is_new_revision=is_rolling))
        if limits and (wanted := workload.replicas - len(present)) > 0:
            simulated = limits.allot(key, wanted, new().spec, is_refused=bool(new().refusal))
            workload = replace(workload, spec=replace(workload.spec, replicas=len(present) + simulated))
            if simulated < wanted:
                self._demands.unsimulated[new().rows(1).item()] = wanted - simulated
        self._demands.required.append(present)
        if kind is STATEFUL_SETS:
            self._stateful_set(workload, present, new, is_rolling=is_rolling)
        elif is_daemon_set(kind):
            self._daemon_set(workload, present, new(), is_rolling=is_rolling)
        elif stored and len(present):
            if has_unknown_controller(kind):
                self._demands.diagnostics.mark_inexact(f"{key.label} is taken to be updated as a Deployment would be")
            if workload.spec.strategy.keeps_revisions_apart:
                self._demands.diagnostics.mark_inexact(
                    f"{key.label}: antiAffinity between its revisions is not modelled"
                )
            self._deployment(workload, present, new(), partial(maker, stored, is_new_revision=False), stored.replicas)
        else:
            missing = (parallel_pods(workload) if kind is JOBS else workload.replicas) - len(present)
            if missing > 0:
                self._create(new().rows(missing), phase)
            elif missing and kind is not JOBS:
                self._demands.controllers.append(ScaleDown(present, -missing))

    def _create(self, rows: Ints, phase: HookPhase = HookPhase.MAIN) -> None:
        self._demands.created[phase].append(rows)
        if phase is HookPhase.MAIN:
            self._demands.required.append(rows)

    def _deployment(
        self, workload: Workload, old: Ints, new: PodMaker, earlier: Callable[[], PodMaker], had: int
    ) -> None:
        replicas, strategy = workload.replicas, workload.spec.strategy
        rows = new.rows(replicas)
        self._demands.required.append(rows)
        if strategy.type == "Recreate":
            self._demands.controllers.append(Recreate(old, rows))
            return
        if at_once := workload.spec.surge or strategy.side_by_side(replicas):
            self._demands.controllers.append(SideBySide(old, rows, at_once))
            return
        added = earlier().rows(replicas - len(old)) if replicas > max(had, len(old)) else NO_ROWS
        self._demands.controllers.append(RollingDeployment(old, added, rows, *strategy.limits(replicas)))

    def _stateful_set(
        self, workload: Workload, present: Ints, new: Callable[[], PodMaker], *, is_rolling: bool
    ) -> None:
        spec = workload.spec
        self._created.check_size(workload.replicas - len(present))
        ordinals = range(spec.ordinals.start, spec.ordinals.start + workload.replicas)
        numbered = {row: as_integer(self._table.name_of(row).rpartition("-")[2]) for row in present.tolist()}
        by_ordinal = {number: row for row, number in numbered.items() if number is not None and number in ordinals}
        # In a file that someone wrote, a pod's name need not be its ordinal.
        others = sorted(numbered.keys() - by_ordinal.values(), key=lambda row: (numbered[row] or 0, row))
        free = [each for each in ordinals if each not in by_ordinal]
        by_ordinal |= zip(free, others, strict=False)
        self._demands.deleted.append(_rows(others[len(free) :]))
        added = new().with_ordinals(free[len(others) :]) if free[len(others) :] else NO_ROWS
        self._create(added)
        strategy = spec.update_strategy
        first = spec.ordinals.start + strategy.rolling_update.partition
        updated = sorted((each for each in by_ordinal if each >= first), reverse=True)
        if is_rolling and strategy.type == "RollingUpdate" and updated:
            old, rows = _rows(map(by_ordinal.__getitem__, updated)), new().with_ordinals(updated)
            self._demands.required.append(rows)
            self._demands.controllers.append(
                RollingStatefulSet(old, rows, added, spec.pod_management_policy != "Parallel")
            )

    def _daemon_set(self, workload: Workload, present: Ints, new: PodMaker, *, is_rolling: bool) -> None:
        nodes, strategy = self._snapshot.nodes, workload.spec.update_strategy
        wanted = daemon_nodes(new.spec, self._snapshot)
        by_node = {
            nodes.names[node] if node != NONE else awaited_node(self._table, row): row
            for row, node in zip(present.tolist(), self._snapshot.pods.node[present].tolist(), strict=True)
        }
        names: list[str] = nodes.by_name.values[wanted].tolist()
        if not names:
            self._demands.diagnostics.note(f"DaemonSet {workload.metadata.name} would run on no node")

        def rows_for(names: list[str]) -> Ints:
            rows = new.rows(len(names))
            self._demands.homes.update(zip(rows.tolist(), names, strict=True))
            return rows

        self._create(rows_for([each for each in names if each not in by_node]))
        if not is_rolling or strategy.type != "RollingUpdate":
            return
        updated = [each for each in names if each in by_node]
        old, rows = _rows(map(by_node.__getitem__, updated)), rows_for(updated)
        self._demands.required.append(rows)
        self._demands.deleted.append(np.setdiff1d(present, old))
        self._demands.controllers.append(
            SurgingDaemonSet(old, rows) if workload.surges_on_each_node else Recreate(old, rows)
        )


def _as_new_revision(pod: NextPod) -> NextPod:
    meta = pod.template.metadata
    labels = {
        key: FRESH if key in (TEMPLATE_HASH, REVISION_HASH, ROLLOUT_HASH) else value
        for key, value in meta.labels.items()
    }
    return dataclasses.replace(pod, template=replace(pod.template, metadata=replace(meta, labels=labels)))
