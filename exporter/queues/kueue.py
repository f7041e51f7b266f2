"""Kueue's objects in one snapshot: the queues with their quota, and the jobs that hold it or wait for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds, kueue
from exporter.model.missing import MissingData
from exporter.model.quantity import to_units
from exporter.queues.charge import Charge, charge_of
from exporter.queues.quota_tree import MAX_DEPTH, Ledger, Member, quotas_in
from exporter.queues.stops import Stop, StopReason
from exporter.queues.workloads import QueuedJob, queued_jobs

DEFAULT_QUEUE = "default"  # the LocalQueue that a job joins if it names none
_NOT_STOPPED = ("None", "")


@dataclass(eq=False)
class ClusterQueue(Member):
    spec: kueue.ClusterQueueSpec = field(default_factory=kueue.ClusterQueueSpec)
    status: kueue.ClusterQueueStatus = field(default_factory=kueue.ClusterQueueStatus)
    problem: Stop | None = None  # for which it admits nothing
    has_only_topologies: bool = False  # so that every job is placed by topology, whether it asks or not

    @cached_property
    def group_of(self) -> dict[str, kueue.ResourceGroup]:
        """The resource group that covers each resource."""
        return {resource: group for group in self.spec.resource_groups for resource in group.covered_resources}

    @property
    def is_strict(self) -> bool:
        return self.spec.queueing_strategy == "StrictFIFO"


class Kueue:
    def __init__(self, snapshot: Snapshot) -> None:
        self.flavors = {flavor.metadata.name: flavor.spec for flavor in snapshot[kinds.RESOURCE_FLAVORS]}
        self.levels = {
            topology.metadata.name: tuple(level.node_label for level in topology.spec.levels)
            for topology in snapshot[kinds.TOPOLOGIES]
        }
        self._local_queues = {
            (queue.metadata.namespace, queue.metadata.name): queue.spec for queue in snapshot[kinds.LOCAL_QUEUES]
        }
        self._cohort_specs = {cohort.metadata.name: cohort.spec for cohort in snapshot[kinds.COHORTS]}
        self._cohorts: dict[str, Member] = {}
        for name in self._cohort_specs:  # one without queues still lends its quota to the rest of its tree
            self._cohort(name)
        self.queues = {queue.metadata.name: self._queue(queue) for queue in snapshot[kinds.CLUSTER_QUEUES]}
        self.jobs = queued_jobs(snapshot)
        self._uncharged: frozenset[str] | None = None

    def _ancestry(self, cohort: str) -> list[str]:
        """Return a cohort and its ancestors. If they form a cycle, the list ends with the first that is repeated."""
        names: list[str] = []
        while cohort and len(names) <= MAX_DEPTH and len(set(names)) == len(names):
            names.append(cohort)
            cohort = self._cohort_specs.get(cohort, kueue.CohortSpec()).parent_name
        return names

    def _cohort(self, name: str) -> Member | None:
        """A cohort that is only named exists, and has no quota of its own. One whose ancestry has no end does not."""
        if name not in self._cohorts and 0 < len(set(names := self._ancestry(name))) == len(names) <= MAX_DEPTH:
            spec = self._cohort_specs.get(name, kueue.CohortSpec())
            self._cohorts[name] = Member(name, quotas_in(spec.resource_groups))
            self._cohorts[name].join(self._cohort(spec.parent_name))
        return self._cohorts.get(name)

    def _faults(self, queue: ClusterQueue, cohorts: list[str]) -> Iterator[str]:
        if len(set(cohorts)) < len(cohorts):
            yield f"its cohorts form a cycle: {' -> '.join(cohorts[cohorts.index(cohorts[-1]) :])}"
        elif len(cohorts) > MAX_DEPTH:
            yield f"its cohorts are nested more than {MAX_DEPTH} deep"
        for flavor in dict.fromkeys(flavor for flavor, _ in queue.quotas):
            if flavor not in self.flavors:
                yield f"it names the ResourceFlavor {flavor}, which does not exist"
            elif (topology := self.flavors[flavor].topology_name) and not self.levels.get(topology):
                yield f"its flavor {flavor} names the Topology {topology}, which does not exist"

    def _queue(self, stored: kueue.ClusterQueue) -> ClusterQueue:
        name, spec = stored.metadata.name, stored.spec
        queue = ClusterQueue(name, quotas_in(spec.resource_groups), spec=spec, status=stored.status)
        cohorts = self._ancestry(spec.cohort_name or spec.cohort)
        queue.join(self._cohort(spec.cohort_name or spec.cohort))
        reported = (found.message for found in stored.status.conditions if found.reason != "Stopped")
        inactive = f"ClusterQueue {name} is inactive"
        if spec.stop_policy not in _NOT_STOPPED:
            queue.problem = Stop(StopReason.STOPPED, f"{inactive}: its stopPolicy is {spec.stop_policy}")
        elif stored.metadata.deletion_timestamp:
            queue.problem = Stop(StopReason.MISSING, f"{inactive}: it is being deleted", is_never=True)
        elif fault := next(self._faults(queue, cohorts), None) or next(reported, None):
            queue.problem = Stop(StopReason.MISCONFIGURED, f"{inactive}: {fault}", is_never=True)
        else:
            queue.has_only_topologies = all(self.flavors[flavor].topology_name for flavor, _ in queue.quotas)
        return queue

    def queue_behind(self, namespace: str, local_queue: str) -> ClusterQueue | None:
        local = self._local_queues.get((namespace, local_queue))
        return self.queues.get(local.cluster_queue) if local else None

    def name_behind(self, namespace: str, local_queue: str) -> str:
        """Return the name of a LocalQueue's ClusterQueue, or its own if it does not exist."""
        local = self._local_queues.get((namespace, local_queue))
        return local.cluster_queue if local else local_queue

    def refusal(self, namespace: str, local_queue: str, snapshot: Snapshot) -> Stop | None:
        """Return why no job of this LocalQueue is considered at all."""
        if (local := self._local_queues.get((namespace, local_queue))) is None:
            return Stop(StopReason.MISSING, f"LocalQueue {local_queue} doesn't exist", is_never=True)
        if local.stop_policy not in _NOT_STOPPED:
            message = f"LocalQueue {local_queue} is inactive: its stopPolicy is {local.stop_policy}"
            return Stop(StopReason.STOPPED, message)
        if (queue := self.queues.get(local.cluster_queue)) is None:
            return Stop(StopReason.MISSING, f"ClusterQueue {local.cluster_queue} doesn't exist", is_never=True)
        selector = queue.spec.namespace_selector
        if queue.problem or (selector and selector.matches(snapshot.namespace_labels(namespace))):
            return queue.problem
        return Stop(StopReason.NAMESPACE, "workload namespace doesn't match ClusterQueue selector", is_never=True)

    @cached_property
    def holding(self) -> dict[str, list[QueuedJob]]:
        """The jobs that hold quota, by ClusterQueue."""
        by_queue = defaultdict[str, list[QueuedJob]](list)
        for job in self.jobs:
            if job.cluster_queue:
                by_queue[job.cluster_queue].append(job)
        return dict(by_queue)

    @cached_property
    def waiting(self) -> list[QueuedJob]:
        """The jobs that wait for quota, in Kueue's order. A deactivated job does not wait."""
        return [job for job in self.jobs if job.is_active and not (job.cluster_queue or job.is_finished)]

    @cached_property
    def ledger(self) -> Ledger:
        """Today's usage, from each queue's status. Where a file has none, it is the sum over the queue's Workloads."""
        ledger = Ledger()
        for queue in self.queues.values():
            reserved = {
                (flavor.name, usage.name): to_units(usage.name, usage.total)
                for flavor in queue.status.flavors_reservation
                for usage in flavor.resources
            }
            for usage in [reserved] if reserved else (job.usage for job in self.holding.get(queue.name, ())):
                ledger.add(queue, usage)
        return ledger

    def uncharged_resources(self, snapshot: Snapshot) -> frozenset[str]:
        """Return the resources that Kueue exempts: admitted jobs request them, and no queue covers them."""
        if self._uncharged is None:
            admitted = {(job.pod_sets, job.namespace): job for jobs in self.holding.values() for job in jobs}
            charged = {resource for queue in self.queues.values() for resource in queue.group_of}
            self._uncharged = frozenset(
                resource
                for job in admitted.values()
                for pod_set in charge_of_job(job, snapshot).pod_sets
                for resource in pod_set.requests
                if pod_set.count and resource not in charged
            )
        return self._uncharged


def charge_of_job(job: QueuedJob, snapshot: Snapshot) -> Charge:
    return charge_of(job.pod_sets, job.namespace, snapshot)


def kueue_of(snapshot: Snapshot) -> Kueue:
    return snapshot.object_memo.get(Kueue, lambda: Kueue(snapshot))


def has_kueue(snapshot: Snapshot) -> bool:
    return bool(len(snapshot[kinds.CLUSTER_QUEUES]) or len(snapshot[kinds.LOCAL_QUEUES]))


def unreadable_of_kueue(snapshot: Snapshot, namespace: str | None = None) -> MissingData | None:
    """Return which of Kueue's objects could not be read. A Workload or LocalQueue concerns only its own namespace."""
    for kind in kinds.KUEUE_KINDS:
        if kind in snapshot.unreadable:
            return snapshot.unreadable[kind]
        faulty = snapshot.undecodable.get(kind, ())
        if faulty and (namespace is None or "" in faulty or namespace in faulty):
            return snapshot.doubt_about_undecodable(kind)
    return None
