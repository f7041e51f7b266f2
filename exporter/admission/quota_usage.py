"""A quota's status as its controller would work it out, as far as pods and claims go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from exporter.admission.device_quota import resource_claim_cost
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.quota import claim_cost, cluster_quotas_of, in_scope, pod_cost, scopes_of, selects_namespace
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import CLUSTER_QUOTAS, NAMESPACES, PVCS, QUOTAS, RESOURCE_CLAIMS, Kind
from exporter.model.meta import Object
from exporter.model.objects import QuotaSpec, QuotaStatus, ResourceQuota
from exporter.model.quantity import ZERO, Quantity, Resources
from exporter.model.requests import added


def _cost_of_pods(spec: QuotaSpec, rows: Ints, snapshot: Snapshot) -> Resources:
    table, costs = snapshot.pods.table, []
    for shape, count in Counter(table.shape[rows].tolist()).items():
        pod = table.shapes.shapes[shape].spec
        if all(in_scope(scope, pod, snapshot.version, Diagnostics()) for scope in scopes_of(spec)):
            costs.append({key: amount * count for key, amount in pod_cost(pod).items()})
    return added(*costs)


def _status(spec: QuotaSpec, namespaces: Iterable[str], snapshot: Snapshot, finished: Mapping[str, int]) -> QuotaStatus:
    costs = []
    for namespace in namespaces:
        costs.append(_cost_of_pods(spec, snapshot.pods.table.selected([namespace], ()), snapshot))
        if not scopes_of(spec):
            costs.append({"count/pods": Quantity(1000 * finished.get(namespace, 0))})
            costs += (claim_cost(claim, snapshot) for claim in snapshot[PVCS].in_namespace(namespace))
            claims = snapshot[RESOURCE_CLAIMS].in_namespace(namespace)
            costs += (resource_claim_cost(claim.spec.devices, snapshot) for claim in claims)
    used = added(*costs)
    return QuotaStatus(spec.hard, {key: used.get(key, ZERO) for key in spec.hard})


def with_usage(quota: ResourceQuota, snapshot: Snapshot) -> ResourceQuota:
    return replace(quota, status=_status(quota.spec, [quota.metadata.namespace], snapshot, {}))


def quotas_without_status(snapshot: Snapshot, finished: Mapping[str, int]) -> Iterator[tuple[Kind[Any], Object]]:
    """Each with one. `finished` counts each namespace's pods that have ended, which only count/pods charges for."""
    for quota in snapshot[QUOTAS]:
        if not quota.status.hard:
            yield QUOTAS, replace(quota, status=_status(quota.spec, [quota.metadata.namespace], snapshot, finished))
    for cluster_resource_quota in snapshot[CLUSTER_QUOTAS]:
        if not cluster_resource_quota.status.total.hard:
            selected = [
                name
                for name in snapshot[NAMESPACES].names()
                if selects_namespace(cluster_resource_quota, name, snapshot)
            ]
            total = _status(cluster_resource_quota.spec.quota, selected, snapshot, finished)
            yield (
                CLUSTER_QUOTAS,
                replace(cluster_resource_quota, status=replace(cluster_resource_quota.status, total=total)),
            )


def quotas_after_deleting(rows: Ints, namespace: str, snapshot: Snapshot) -> Iterator[tuple[Kind[Any], Object]]:
    """Yield the quotas that these pods are charged to, with their usage once the pods are deleted."""

    def relieved(spec: QuotaSpec, status: QuotaStatus) -> QuotaStatus:
        freed = _cost_of_pods(spec, rows, snapshot)
        return replace(
            status, used={key: max(ZERO, used + freed.get(key, ZERO) * -1) for key, used in status.used.items()}
        )

    for quota in snapshot[QUOTAS].in_namespace(namespace):
        yield QUOTAS, replace(quota, status=relieved(quota.spec, quota.status))
    for cluster_resource_quota in cluster_quotas_of(namespace, snapshot):
        total = relieved(cluster_resource_quota.spec.quota, cluster_resource_quota.status.total)
        yield (
            CLUSTER_QUOTAS,
            replace(cluster_resource_quota, status=replace(cluster_resource_quota.status, total=total)),
        )
