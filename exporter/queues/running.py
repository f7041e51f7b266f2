"""The pods of the jobs that Kueue has admitted, and the node selectors with which its topology has pinned them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NO_ROWS, Ints, Mask
from exporter.cluster.pending import Stage
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import HOSTNAME
from exporter.model.kueue import POD_GROUP
from exporter.model.selectors import Requirement, equalities
from exporter.queues.job_pods import POD
from exporter.queues.kueue import charge_of_job, kueue_of
from exporter.queues.workloads import QueuedJob

_POD_SET = "kueue.x-k8s.io/podset"  # a label
_ADMISSION_GATE = "kueue.x-k8s.io/admission"


def gated_by_kueue(snapshot: Snapshot, rows: Ints) -> Ints:
    """Return those of the pods that wait for Kueue to admit them."""
    table = snapshot.pods.table
    gated = (row for row in rows.tolist() if row in table.pending and table.pending[row].stage is Stage.GATED)
    gates = {row: [gate.name for gate in table.shape_of(row).spec.scheduling_gates] for row in gated}
    return np.array([row for row, names in gates.items() if _ADMISSION_GATE in names], np.int64)


def may_be_pinned(snapshot: Snapshot, is_asked_about: Mask) -> bool:
    """Say whether any of these pods looks as if Kueue's topology had chosen its node, going by the pod alone."""
    table = snapshot.pods.table
    rows = table.selected(table.labels, [Requirement(_POD_SET, "Exists")])
    shapes = np.unique(table.shape[rows[is_asked_about[rows]]]).tolist()
    return any(HOSTNAME in table.shapes.shapes[number].spec.node_selector for number in shapes)


class JobWithPods(NamedTuple):
    job: QueuedJob
    rows: Ints
    is_of_pods: bool  # Kueue admits the pods themselves, and so has put the flavors in them and not in their template


class JobsPods:
    """Finds the pods that Workloads stand for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._table = snapshot, snapshot.pods.table

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self._table.keys)}

    def of(self, job: QueuedJob) -> JobWithPods:
        table, key = self._table, job.key
        if key.kind == "Job":
            rows = table.labelled(table.label_sets_of_owner(job.namespace, f"Job/{key.name}"))
            return JobWithPods(job, table.staying(rows), is_of_pods=False)
        rows = table.selected([job.namespace], equalities({POD_GROUP: job.name}))
        is_of_pod = job.owner is not None and job.owner.kind == POD
        if not len(rows) and is_of_pod and (name := f"{job.namespace}/{key.name}") in self._rows:
            rows = np.array([self._rows[name]])
        if len(rows) or is_of_pod:
            return JobWithPods(job, table.staying(rows), is_of_pods=True)
        if key.kind in ("LeaderWorkerSet", "StatefulSet"):  # its other pods are of other Workloads
            return JobWithPods(job, NO_ROWS, is_of_pods=True)
        if not len(rows := job.rows(self._snapshot)) and (learnt := key.learnt_in(self._snapshot)):
            rows = learnt.rows
        return JobWithPods(job, rows, is_of_pods=False)

    def admitted(self) -> Iterator[JobWithPods]:
        holding = (job for jobs in kueue_of(self._snapshot).holding.values() for job in jobs if job.admitted_at)
        return (found for found in map(self.of, holding) if len(found.rows))

    def pin_keys(self, job: QueuedJob) -> set[str]:
        """Return the keys that Kueue's topology has added to the node selectors of a job's pods."""
        kueue = kueue_of(self._snapshot)
        flavors = [kueue.flavors[name] for name, _ in job.usage if name in kueue.flavors]
        if not (levels := {level for flavor in flavors for level in kueue.levels.get(flavor.topology_name, ())}):
            return levels
        written = (pod_set.placement.node_selector for pod_set in charge_of_job(job, self._snapshot).pod_sets)
        return levels.difference(*written, *(flavor.node_labels for flavor in flavors))

    def by_required_topology(self, job: QueuedJob, rows: Ints) -> Iterator[tuple[Ints, str]]:
        """Yield the pods of each pod set, with the level of which they must share a domain, if there is one."""
        pod_sets = charge_of_job(job, self._snapshot).pod_sets
        for pod_set in pod_sets if pod_sets[1:] else ():
            own = np.intersect1d(rows, self._table.selected([job.namespace], equalities({_POD_SET: pod_set.name})))
            rows = np.setdiff1d(rows, own)
            yield own, pod_set.topology.required
        yield rows, next(filter(None, (one.topology.required for one in pod_sets)), "")
