"""What-ifs of the queues: jobs that come and go, and quotas that are raised."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import Memo
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds, kueue
from exporter.model.gangs import VolcanoQueue
from exporter.model.kinds import Kind
from exporter.model.meta import Object
from exporter.model.quantity import from_units, to_units
from exporter.model.requests import added
from exporter.queues.kueue import kueue_of
from exporter.queues.quota_tree import MAX_DEPTH, Amounts, FlavorResource
from exporter.queues.workloads import QueuedJob

Usage = tuple[str, Amounts, int]  # a ClusterQueue, what one job takes of it, and how many jobs come or go


def with_catalogs(snapshot: Snapshot, catalogs: Mapping[Kind[Any], Catalog[Any]]) -> Snapshot:
    return dataclasses.replace(
        snapshot,
        pods=snapshot.pods.without([]),
        catalogs={**snapshot.catalogs, **catalogs},
        memo=Memo(),
        object_memo=Memo(),
    )


def with_objects(snapshot: Snapshot, kind: Kind[Any], objects: Iterable[Object]) -> Snapshot:
    return with_catalogs(snapshot, {kind: snapshot[kind].with_objects(objects)})


def with_usage(snapshot: Snapshot, changes: Iterable[Usage]) -> Snapshot:
    """Return the snapshot in which the ClusterQueues' statuses show these changes."""
    known, by_queue = kueue_of(snapshot), defaultdict[str, Counter[FlavorResource]](Counter)
    for name, usage, jobs in changes:
        by_queue[name].update({key: amount * jobs for key, amount in usage.items()})

    def changed(stored: kueue.ClusterQueue) -> kueue.ClusterQueue:
        queue, flavors = known.queues[stored.metadata.name], []
        for key in queue.quotas:
            total = from_units(key[1], max(0, known.ledger.used(queue, key) + by_queue[queue.name][key]))
            flavors.append(kueue.FlavorUsage(key[0], (kueue.ResourceUsage(key[1], total),)))
        return replace(stored, status=replace(stored.status, flavors_reservation=tuple(flavors)))

    queues = filter(None, map(snapshot[kinds.CLUSTER_QUEUES].get, by_queue))
    return with_objects(snapshot, kinds.CLUSTER_QUEUES, map(changed, queues)) if by_queue else snapshot


def without_jobs(snapshot: Snapshot, jobs: Collection[QueuedJob]) -> Snapshot:
    """Return the snapshot without these Workloads, and with their quota free. Their pods stay."""
    if not jobs:
        return snapshot
    workloads, names = snapshot[kinds.KUEUE_WORKLOADS], defaultdict[str, set[str]](set)
    for job in jobs:
        names[job.namespace].add(job.name)
    for namespace, own in names.items():
        workloads = workloads.without(own, namespace)
    freed = with_usage(snapshot, ((job.cluster_queue, job.usage, -1) for job in jobs if job.cluster_queue))
    return with_catalogs(freed, {kinds.KUEUE_WORKLOADS: workloads})


def with_idle_queues(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot in which none of Kueue's queues has a job, or is stopped."""
    snapshot = without_jobs(snapshot, kueue_of(snapshot).jobs)
    unused = (
        replace(queue, status=replace(queue.status, flavors_reservation=())) for queue in snapshot[kinds.CLUSTER_QUEUES]
    )
    queues: dict[Kind[Any], Iterable[Any]] = {
        kinds.CLUSTER_QUEUES: unused,
        kinds.LOCAL_QUEUES: snapshot[kinds.LOCAL_QUEUES],
    }
    for kind, objects in queues.items():
        snapshot = with_objects(
            snapshot, kind, (replace(queue, spec=replace(queue.spec, stop_policy="None")) for queue in objects)
        )
    return snapshot


def with_volcano_usage(snapshot: Snapshot, name: str, requests: Mapping[str, int]) -> Snapshot:
    """Return the snapshot in which a Volcano queue, and those above it, have allocated so much more."""
    more, changed = (
        {resource: from_units(resource, amount) for resource, amount in requests.items()},
        dict[str, VolcanoQueue](),
    )
    while name not in changed and len(changed) < MAX_DEPTH and (queue := snapshot[kinds.VOLCANO_QUEUES].get(name)):
        changed[name] = replace(queue, status=replace(queue.status, allocated=added(queue.status.allocated, more)))
        name = queue.spec.parent
    return with_objects(snapshot, kinds.VOLCANO_QUEUES, changed.values())


def with_more_quota(snapshot: Snapshot, name: str, more: Amounts) -> Snapshot:
    """Raise a ClusterQueue's nominal quotas, or for amounts without a flavor a Volcano queue's capability."""

    def raised(flavor: str, quota: kueue.ResourceQuota) -> kueue.ResourceQuota:
        nominal = to_units(quota.name, quota.nominal_quota) + more.get((flavor, quota.name), 0)
        return replace(quota, nominal_quota=from_units(quota.name, nominal))

    def of_flavor(flavor: kueue.FlavorQuotas) -> kueue.FlavorQuotas:
        return replace(flavor, resources=tuple(raised(flavor.name, quota) for quota in flavor.resources))

    if any(flavor for flavor, _ in more) and (queue := snapshot[kinds.CLUSTER_QUEUES].get(name)):
        groups = (replace(group, flavors=tuple(map(of_flavor, group.flavors))) for group in queue.spec.resource_groups)
        queue = replace(queue, spec=replace(queue.spec, resource_groups=tuple(groups)))
        return with_objects(snapshot, kinds.CLUSTER_QUEUES, [queue])
    if more and (own := snapshot[kinds.VOLCANO_QUEUES].get(name)):
        capability = added(own.spec.capability, {key[1]: from_units(key[1], amount) for key, amount in more.items()})
        return with_objects(
            snapshot, kinds.VOLCANO_QUEUES, [replace(own, spec=replace(own.spec, capability=capability))]
        )
    return snapshot
