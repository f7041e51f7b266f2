"""Finds the pods of each of thousands of jobs, without reading the jobs' own objects."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import NO_ROWS, NONE, Ints
from exporter.cluster.pods import LabelSet
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.kueue import POD_GROUP
from exporter.queues.workloads import QueuedJob
from exporter.workloads.naming import WorkloadKey, key_of_owner, key_of_owner_reference, key_of_pod

POD = kinds.PODS.name
_WORKLOAD = kinds.KUEUE_WORKLOADS.name
_NAMING_WORKLOAD = (POD_GROUP, "kueue.x-k8s.io/prebuilt-workload-name")  # labels
_MOST_OWNERS = 4


def owners_from(key: WorkloadKey, snapshot: Snapshot) -> Iterator[WorkloadKey]:
    """Yield an object, its controller, that one's controller, and so on."""
    for _ in range(_MOST_OWNERS):
        yield key
        if not ((stored := key.stored_in(snapshot)) and (owner := stored.metadata.controller)):
            return
        key = key_of_owner_reference(owner, key.namespace)


def owners_of(label_set: LabelSet, snapshot: Snapshot) -> Iterator[WorkloadKey]:
    """Yield the controllers above a pod, with their kinds as an owner reference has them: without the group."""
    for key in owners_from(key_of_owner(label_set.namespace, label_set.owner), snapshot) if label_set.owner else ():
        yield without_any_group(key)


def without_any_group(key: WorkloadKey) -> WorkloadKey:
    return key._replace(kind=key.kind_without_group)


class UnboundPods:
    """The pods that have no node, by each object that a Workload may name as its owner."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, table = snapshot, snapshot.pods.table
        self._rows: dict[tuple[str, str, str], list[int]] = {}
        of_label_set: dict[int, list[WorkloadKey]] = {}
        for row in sorted(table.pending):
            if snapshot.pods.node.item(row) == NONE:
                namespace = table.namespace_of(row)
                if (number := table.label_set.item(row)) not in of_label_set:
                    names = set(filter(None, map(table.labels_of(row)[1].get, _NAMING_WORKLOAD)))
                    of_label_set[number] = [WorkloadKey(namespace, _WORKLOAD, name) for name in names]
                    of_label_set[number] += set(owners_of(table.label_set_of(row), snapshot))
                for key in (*of_label_set[number], (namespace, POD, table.pending[row].name)):
                    self._rows.setdefault(key, []).append(row)
        self.namespaces = {namespace for namespace, _, _ in self._rows}

    def of(self, job: QueuedJob) -> Ints:
        if job.namespace not in self.namespaces:
            return NO_ROWS
        owner, rows = job.owner, self._rows.get((job.namespace, _WORKLOAD, job.name))
        # These have a Workload for each group of their pods.
        if rows or not owner or owner.kind in ("LeaderWorkerSet", kinds.STATEFUL_SETS.name):
            return np.array(rows, np.int64) if rows else NO_ROWS
        if rows := self._rows.get((job.namespace, owner.kind, owner.name)):
            return np.array(rows, np.int64)
        if not (job.admitted_at and owner.foreign_group):
            return NO_ROWS
        own = job.rows(self._snapshot)  # an operator's pods may have an owner that is not read
        return np.array([row for row in own.tolist() if row in self._snapshot.pods.table.pending], np.int64)


def key_of_job(job: QueuedJob, rows: Ints, snapshot: Snapshot) -> WorkloadKey:
    """Return the job as its users know it. The Workload of plain pods goes by their controller, if they have one."""
    if not (job.owner and job.owner.kind == POD):
        return job.key
    if len(rows) and (key := key_of_pod(snapshot.pods.table, rows.item(0))).kind:
        return key
    return WorkloadKey(job.namespace, POD, job.owner.name)
