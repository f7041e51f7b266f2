"""What the ResourceClaims that are made for a pod cost a quota."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.devices.pod_claims import claimed_from_devices, claims_of, extended_claim, extended_resources
from exporter.cluster.devices.wanted import UnusableClaimError
from exporter.cluster.snapshot import Snapshot
from exporter.model.devices import MAX_DEVICES_PER_CLAIM, DeviceClaim
from exporter.model.features import DRA_EXTENDED_AS_DEVICE_PLUGINS
from exporter.model.objects import ResourceQuota
from exporter.model.pod import PodSpec
from exporter.model.quantity import Quantity, Resources
from exporter.model.requests import effective_requests


def resource_claim_cost(devices: DeviceClaim, snapshot: Snapshot) -> Resources:
    """Return a ResourceClaim's cost. It is charged when it is created, so for the most that it could be allocated."""
    by_class = Counter[str]()
    for request in devices.requests:
        most = Counter[str]()
        for exact_request in request.alternatives:
            most |= Counter(
                {
                    exact_request.device_class_name: MAX_DEVICES_PER_CLAIM
                    if exact_request.takes_all
                    else max(exact_request.count, 1)
                }
            )
        by_class += most
    cost = {f"{name}.deviceclass.resource.k8s.io/devices": count for name, count in by_class.items()}
    if snapshot.version.has(DRA_EXTENDED_AS_DEVICE_PLUGINS):
        served = extended_resources(snapshot).items()
        cost |= {f"requests.{resource}": by_class[name] for resource, name in served if name in by_class}
    return {key: Quantity(1000 * count) for key, count in (cost | {"count/resourceclaims.resource.k8s.io": 1}).items()}


def costs_of_new_claims(
    namespace: str, spec: PodSpec, quotas: list[ResourceQuota], snapshot: Snapshot, diagnostics: Diagnostics
) -> list[Resources]:
    costs: list[Resources] = []
    with suppress(UnusableClaimError):  # the filter reports it
        claims = claims_of(snapshot, namespace, spec)
        costs += (resource_claim_cost(devices, snapshot) for claim, devices in claims if not claim.is_shared)
    requests = effective_requests(spec) if extended_resources(snapshot) else {}
    if served := {
        name: by_devices
        for name, by_devices in claimed_from_devices(snapshot, spec, requests).items()
        if by_devices.nodes.any()
    }:
        cost = resource_claim_cost(extended_claim(snapshot, spec, requests, served), snapshot)
        costs.append({key: amount for key, amount in cost.items() if key.removeprefix("requests.") not in requests})
        has_plugins = any(snapshot.nodes.allocatable(name).any() for name in served)
        if has_plugins and any(costs[-1].keys() & quota.status.hard.keys() for quota in quotas):
            doubt = (
                "a quota on devices is charged only for pods on nodes without a device plugin, "
                "but the count charges it for every pod"
            )
            diagnostics.mark_inexact(doubt, leans_low=True)
    return costs
