"""Kueue's Workloads, reduced to what admission needs. There may be tens of thousands."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from sys import intern

import msgspec

from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import NO_ROWS, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kueue
from exporter.model.errors import InputError
from exporter.model.kinds import KUEUE_WORKLOADS
from exporter.model.meta import Owner, View, unpack
from exporter.model.quantity import to_units
from exporter.queues.quota_tree import Amounts, FlavorResource
from exporter.workloads.naming import WorkloadKey, key_of_owner_reference

_NO_POD_SETS = b"\x90"  # an empty list, packed
_NO_USAGE: Amounts = {}


class _Spec(View, frozen=True):
    queue_name: str = ""
    priority: int = 0
    active: bool = True
    pod_sets: msgspec.Raw = msgspec.Raw(_NO_POD_SETS)


class _Stored(View, frozen=True):
    metadata: kueue.WorkloadMeta = kueue.WorkloadMeta()
    spec: _Spec = _Spec()
    status: kueue.WorkloadStatus = kueue.WorkloadStatus()


class QueuedJob(msgspec.Struct, frozen=True, eq=False, gc=False):
    namespace: str
    name: str  # of the Workload
    owner: Owner | None
    local_queue: str
    priority: int
    created: str
    pod_sets: bytes  # packed, for `charge_of`
    is_active: bool
    is_finished: bool
    requeue_at: str  # the end of its backoff after an eviction
    kueue_says: str  # why Kueue did not reserve quota when it last tried
    # The rest is for a job that holds quota.
    cluster_queue: str
    usage: Amounts
    reserved_at: str
    admitted_at: str  # empty while it waits for an admission check
    is_evicted: bool

    @property
    def key(self) -> WorkloadKey:
        """The job that it stands for; the Workload itself if it has no owner."""
        if not (owner := self.owner):
            return WorkloadKey(self.namespace, f"{KUEUE_WORKLOADS.name}.{KUEUE_WORKLOADS.group}", self.name)
        return key_of_owner_reference(owner, self.namespace)

    def rows(self, snapshot: Snapshot) -> Ints:
        """Return the pods of its job; none if that job is not known."""
        try:
            return self.key.find(snapshot).rows if self.owner and self.key.workload_kind else NO_ROWS
        except InputError:
            return NO_ROWS


@lru_cache(maxsize=4_096)
def _shared(value: bytes | str) -> bytes | str:
    """Return one object for equal values, since most jobs of a queue are alike."""
    return value


def _usage(status: kueue.WorkloadStatus) -> Amounts:
    """Return the quota that a job holds. Pods that have finished give theirs back."""
    usage, reclaimable = Counter[FlavorResource](), {pods.name: pods.count for pods in status.reclaimable_pods}
    for assigned in status.admission.pod_set_assignments if status.admission else ():
        pods = assigned.count or 1
        left = max(0, pods - reclaimable.get(assigned.name, 0))
        for resource, amount in assigned.resource_usage.items():
            usage[assigned.flavors.get(resource, ""), resource] += to_units(resource, amount) * left // pods
    return dict(usage) or _NO_USAGE


def _reduced(stored: _Stored) -> QueuedJob:
    meta, spec, status = stored.metadata, stored.spec, stored.status
    reserved, admitted = status.condition("QuotaReserved"), status.condition("Admitted")
    owner = meta.owner
    return QueuedJob(
        intern(meta.namespace),
        meta.name,
        owner and Owner(intern(owner.kind), owner.name, owner.controller, intern(owner.api_version)),
        intern(spec.queue_name),
        spec.priority,
        meta.creation_timestamp or "",
        _shared(bytes(spec.pod_sets)),  # type: ignore[arg-type]
        spec.active,
        status.condition("Finished").holds,
        status.requeue_state.requeue_at or "",
        _shared(reserved.message),  # type: ignore[arg-type]
        status.admission.cluster_queue if status.admission else "",
        _usage(status),
        (reserved.last_transition_time or "") if status.admission else "",
        (admitted.last_transition_time or "unknown") if admitted.holds else "",
        status.condition("Evicted").holds,
    )


_latest: dict[bytes, QueuedJob] = {}  # by the packed Workload


def _in_queue_order(workloads: Catalog[kueue.Workload]) -> list[QueuedJob]:
    """Few Workloads change between two snapshots, so the others are neither decoded nor held a second time."""
    jobs = {
        packed: _latest.get(packed) or _reduced(unpack(packed, _Stored)) for _, _, packed in workloads.packed_objects()
    }
    _latest.clear()
    _latest.update(jobs)
    return sorted(jobs.values(), key=lambda job: (-job.priority, job.created, job.namespace, job.name))


def queued_jobs(snapshot: Snapshot) -> list[QueuedJob]:
    """Return all Workloads, by priority and then by age."""
    return snapshot[KUEUE_WORKLOADS].derived(_in_queue_order)


def _by_owner(workloads: Catalog[kueue.Workload]) -> dict[tuple[str, str, str], QueuedJob]:
    jobs = workloads.derived(_in_queue_order)
    return {(job.namespace, job.owner.kind, job.owner.name): job for job in jobs if job.owner}


def queued_job_of(key: WorkloadKey, snapshot: Snapshot) -> QueuedJob | None:
    """Return the Workload that Kueue has made for a job."""
    return snapshot[KUEUE_WORKLOADS].derived(_by_owner).get((key.namespace, key.kind_without_group, key.name))
