"""What Kueue charges for a job. That differs from what its pods request once they exist."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from exporter.admission.defaults import with_api_defaults, with_containers
from exporter.admission.diagnostics import RefusedError
from exporter.admission.limit_ranger import check_bounds, container_defaults
from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.model import kueue
from exporter.model.kinds import LIMIT_RANGES, RUNTIME_CLASSES
from exporter.model.meta import pack, unpack
from exporter.model.objects import LimitRange, RuntimeClass
from exporter.model.pod import Affinity, Container, NodeAffinity, PodSpec, Requirements
from exporter.model.requests import effective_requests

_MOST_REMEMBERED = 16_384


class PodSetCharge(NamedTuple):
    name: str
    count: int  # type: ignore[assignment]  # Kueue's name for it
    min_count: int  # with which the job may be admitted in part
    requests: Mapping[str, int]  # of one pod, in the scheduler's units
    placement: PodSpec  # has only the node selector, the required node affinity and the tolerations
    topology: kueue.TopologyRequest


class Charge(NamedTuple):
    pod_sets: tuple[PodSetCharge, ...]
    fault: str = ""  # the bound of a LimitRange that a pod breaks, for which Kueue never admits the job

    def is_at_least(self, other: Charge) -> bool:
        """Say whether a queue that has no room for the other job is sure to have none for this one."""
        if self is other or len(self.pod_sets) != 1 or len(other.pod_sets) != 1:
            return self is other
        (ours,), (theirs,) = self.pod_sets, other.pod_sets
        return (
            ours.min_count >= theirs.min_count
            and (ours.placement, ours.topology) == (theirs.placement, theirs.topology)
            and ours.requests.keys() == theirs.requests.keys()
            and all(ours.requests[name] >= amount for name, amount in theirs.requests.items())
        )


@lru_cache(maxsize=1_024)
def _shared_placement(packed: bytes) -> PodSpec:
    return unpack(packed, PodSpec)


def _as_charged(spec: PodSpec, limit_ranges: list[LimitRange], runtime_classes: Catalog[RuntimeClass]) -> PodSpec:
    """Apply the defaults in Kueue's order, in which a LimitRange's default request beats the container's own limit."""
    offers = list(map(container_defaults, limit_ranges))

    def defaulted(container: Container) -> Container:
        requests, limits = container.resources.requests, container.resources.limits
        for offer in offers:
            requests, limits = offer.requests | requests, offer.limits | limits
        return replace(container, resources=Requirements(requests, limits))

    if spec.runtime_class_name and not spec.overhead and (runtime := runtime_classes.get(spec.runtime_class_name)):
        spec = replace(spec, overhead=runtime.overhead.pod_fixed)
    return with_api_defaults(with_containers(spec, defaulted) if offers else spec)


@lru_cache(maxsize=_MOST_REMEMBERED)
def _charge(packed: bytes, packed_ranges: tuple[bytes, ...], runtime_classes: Catalog[RuntimeClass]) -> Charge:
    limit_ranges, pod_sets, fault = [unpack(one, LimitRange) for one in packed_ranges], [], ""
    for pod_set in unpack(packed, tuple[kueue.PodSet, ...]):
        spec = _as_charged(pod_set.template.spec, limit_ranges, runtime_classes)
        try:
            check_bounds(spec, limit_ranges)
        except RefusedError as refusal:
            fault = fault or str(refusal)
        affinity = Affinity(NodeAffinity(spec.affinity.node_affinity.required))
        placement = PodSpec(node_selector=spec.node_selector, affinity=affinity, tolerations=spec.tolerations)
        count = max(0, pod_set.count)
        pod_sets.append(
            PodSetCharge(
                pod_set.name,
                count,
                count if pod_set.min_count is None else max(1, min(pod_set.min_count, count)),
                effective_requests(spec),
                _shared_placement(pack(placement)),
                pod_set.topology_request,
            )
        )
    return Charge(tuple(pod_sets), fault)


def charge_of(packed_pod_sets: bytes, namespace: str, snapshot: Snapshot) -> Charge:
    """Return the charge for a Workload's pod sets. Equal pod sets share it, also from one cycle to the next."""
    limit_ranges = snapshot[LIMIT_RANGES]
    packed = tuple(limit_ranges.packed(name, namespace) or b"" for name in sorted(limit_ranges.names(namespace)))
    return _charge(packed_pod_sets, packed, snapshot[RUNTIME_CLASSES])
