"""What holds for all of Cluster Autoscaler's pools at once: its flags, OpenShift's settings and CapacityQuotas."""

from __future__ import annotations

from collections.abc import Iterator

from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.autoscaling import ClusterAutoscaler
from exporter.model.quantity import to_units
from exporter.model.selectors import LabelSelector
from exporter.pools.pool import NODES, Limit, Ordered, amounts_of

_DEFAULT_CUTOFF = -10
_VALID = ("Valid", "cluster-autoscaler.kubernetes.io/valid")  # in v1alpha1 and v1beta1


def _openshift(snapshot: Snapshot) -> ClusterAutoscaler:
    return snapshot[kinds.CLUSTER_AUTOSCALERS].get("default") or ClusterAutoscaler()


def priority_cutoff(snapshot: Snapshot) -> int:
    stated = (snapshot.config.autoscaler.priority_cutoff, _openshift(snapshot).spec.pod_priority_threshold)
    return next((limit for limit in stated if limit is not None), _DEFAULT_CUTOFF)


def _caps(snapshot: Snapshot) -> Iterator[tuple[str, str, int, LabelSelector | None]]:
    flags, openshift = snapshot.config.autoscaler, _openshift(snapshot).spec.resource_limits
    for name, resource, unit, stated in (
        ("max-nodes-total", NODES, 1, (flags.max_nodes_total or None, openshift.max_nodes_total or None)),
        ("cores-total", "cpu", 1_000, (flags.max_cores, openshift.cores.max)),
        ("memory-total", "memory", 2**30, (flags.max_memory_gib, openshift.memory.max)),
    ):
        if known := [limit for limit in stated if limit is not None]:
            yield name, resource, min(known) * unit, None
    for quota in snapshot[kinds.CAPACITY_QUOTAS]:
        if any(quota.status.condition(condition_type).status == "True" for condition_type in _VALID):
            for resource, most in sorted(quota.spec.limits.resources.items()):
                name = f"CapacityQuota {quota.metadata.name}: {resource}"
                yield name, resource, to_units(resource, most), quota.spec.selector


def cluster_limits(snapshot: Snapshot, ordered: list[Ordered]) -> Iterator[Limit]:
    """Yield the limits on the whole cluster. They also count the nodes that are in no pool."""
    nodes = snapshot.nodes
    for name, resource, most, selector in _caps(snapshot):
        used = amounts_of(nodes, resource)[nodes.matching(selector.requirements if selector else ())].sum()
        yield Limit.after(name, resource, most - int(used), ordered, selector=selector)
