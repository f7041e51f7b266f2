"""The devices that a pod asks for: by its resourceClaims, and by extended resources that a DeviceClass serves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import Mask
from exporter.cluster.devices.allocations import Allocations
from exporter.cluster.devices.table import DeviceTable
from exporter.cluster.devices.wanted import Claim, UnusableClaimError
from exporter.cluster.snapshot import Snapshot
from exporter.model import features
from exporter.model.devices import (
    ADMIN_ACCESS_LABEL,
    IMPLICIT_RESOURCE,
    DeviceClaim,
    DeviceClass,
    DeviceRequest,
    ExactRequest,
    ResourceClaim,
)
from exporter.model.kinds import (
    CLAIM_TEMPLATES,
    DEVICE_CLASSES,
    DEVICE_TAINT_RULES,
    NAMESPACES,
    RESOURCE_CLAIMS,
    RESOURCE_SLICES,
)
from exporter.model.pod import PodSpec
from exporter.model.quantity import ZERO

EXTENDED_CLAIM = Claim("extended-resources", is_shared=False)  # which the scheduler makes itself
NEEDED_KINDS = (DEVICE_CLASSES, RESOURCE_SLICES, RESOURCE_CLAIMS, CLAIM_TEMPLATES)


class Served(NamedTuple):
    """An extended resource that devices serve."""

    device_class: str
    nodes: Mask  # where they do, and a device plugin does not


def allocations_of(snapshot: Snapshot) -> Allocations:
    if snapshot.allocations:
        return snapshot.allocations
    table = snapshot[RESOURCE_SLICES].derived(DeviceTable, snapshot[DEVICE_TAINT_RULES], snapshot.version)
    return Allocations(snapshot[RESOURCE_CLAIMS], table)


def are_devices_known(snapshot: Snapshot) -> bool:
    return snapshot.unreadable.keys().isdisjoint(NEEDED_KINDS) and snapshot.omitted.isdisjoint(NEEDED_KINDS)


def _by_resource(classes: Catalog[DeviceClass]) -> dict[str, str]:
    """Map each extended resource to its DeviceClass. Of two classes the newer has it, and then the first by name."""
    by_age = sorted(classes, key=lambda device_class: device_class.metadata.creation_timestamp or "", reverse=True)[
        ::-1
    ]
    named = {
        device_class.spec.extended_resource_name: device_class.metadata.name
        for device_class in by_age
        if device_class.spec.extended_resource_name
    }
    return named | {
        IMPLICIT_RESOURCE + device_class.metadata.name: device_class.metadata.name for device_class in by_age
    }


def extended_resources(snapshot: Snapshot) -> Mapping[str, str]:
    """Each with the class that serves it."""
    classes, version, gate = snapshot[DEVICE_CLASSES], snapshot.version, features.DRA_EXTENDED_RESOURCES
    served = classes.derived(_by_resource)
    if not served or (version.allows(gate) and (version.has(gate) or len(served) > len(classes))):
        return served
    return {}


def served_by_devices(snapshot: Snapshot, resources: Iterable[str]) -> dict[str, Served]:
    extended = {name for name in resources if "/" in name}
    if not (extended and (classes := extended_resources(snapshot)) and are_devices_known(snapshot)):
        return {}

    def without_plugin(resource: str) -> Mask:
        if snapshot.version.has(features.DRA_EXTENDED_AS_DEVICE_PLUGINS):
            return np.equal(snapshot.nodes.allocatable(resource), 0)
        return snapshot.nodes.column(
            ("lacks", resource),
            lambda nodes: np.array([resource not in node.status.allocatable for node in nodes.objects], np.bool_),
        )

    return {name: Served(classes[name], without_plugin(name)) for name in sorted(classes.keys() & extended)}


def claimed_from_devices(snapshot: Snapshot, spec: PodSpec, resources: Iterable[str]) -> dict[str, Served]:
    """Return the extended resources that devices serve for a pod.

    On 1.34, where a pod needs any device, it also gets devices for what that node's device plugins serve.
    """
    served = served_by_devices(snapshot, resources)
    if not served or snapshot.version.has(features.DRA_EXTENDED_AS_DEVICE_PLUGINS):
        return served
    needs_any = np.any([by_devices.nodes for by_devices in served.values()], axis=0) | bool(spec.resource_claims)
    return {name: by_devices._replace(nodes=needs_any) for name, by_devices in served.items()}


def extended_claim(
    snapshot: Snapshot, spec: PodSpec, requests: Mapping[str, int], served: Mapping[str, Served]
) -> DeviceClaim:
    def count(resource: str) -> int:
        if snapshot.version.has(features.DRA_EXTENDED_AS_DEVICE_PLUGINS):
            return requests[resource]
        return sum(
            container.resources.requests.get(resource, ZERO).whole
            for container in spec.containers + spec.init_containers
        )

    exact = {
        name: ExactRequest(device_class_name=by_devices.device_class, count=count(name))
        for name, by_devices in served.items()
    }
    return DeviceClaim(tuple(DeviceRequest(name, exactly=exact_request) for name, exact_request in exact.items()))


def _made_for_pods(claims: Catalog[ResourceClaim]) -> dict[tuple[str, str, str], str]:
    """Return the claims that were made for waiting pods, by namespace, pod and the pod's name for the claim."""
    waiting = (claim.metadata for claim in claims if not claim.status.allocation and claim.metadata.controller)
    return {
        (claim_meta.namespace, claim_meta.controller.name, claim_meta.annotations.pod_claim_name): claim_meta.name
        for claim_meta in waiting
        if claim_meta.controller
    }


def _from_template(snapshot: Snapshot, namespace: str, name: str) -> DeviceClaim:
    if not (template := snapshot[CLAIM_TEMPLATES].get(name, namespace)):
        raise UnusableClaimError(f'resource claim template "{name}" not found')
    devices = template.spec.spec.devices
    is_admin = any(request.exactly and request.exactly.admin_access for request in devices.requests)
    if (
        is_admin
        and snapshot[NAMESPACES].get(namespace)
        and snapshot.namespace_labels(namespace).get(ADMIN_ACCESS_LABEL) != "true"
    ):
        raise UnusableClaimError(
            f"admin access to devices requires the `{ADMIN_ACCESS_LABEL}: true` label on the namespace"
        )
    return devices


def claims_of(snapshot: Snapshot, namespace: str, spec: PodSpec, pod_name: str = "") -> list[tuple[Claim, DeviceClaim]]:
    """Return a pod's ResourceClaims.

    `pod_name` is a Pending pod's, whose claims were made from the templates as they were then.
    """
    claims, found = snapshot[RESOURCE_CLAIMS], dict[Claim, DeviceClaim]()
    for resource_claim in spec.resource_claims:
        if not (name := resource_claim.resource_claim_name):
            made = pod_name and claims.get(
                claims.derived(_made_for_pods).get((namespace, pod_name, resource_claim.name), ""), namespace
            )
            devices = (
                made.spec.devices
                if made
                else _from_template(snapshot, namespace, resource_claim.resource_claim_template_name)
            )
            found[Claim(resource_claim.name, is_shared=False)] = devices
        elif not (claim := claims.get(name, namespace)):
            raise UnusableClaimError(f'could not find ResourceClaim "{namespace}/{name}"')
        elif claim.metadata.deletion_timestamp:
            raise UnusableClaimError(f'resourceclaim "{name}" is being deleted')
        else:
            found[Claim(name, is_shared=True)] = claim.spec.devices
    return list(found.items())


def device_users(snapshot: Snapshot) -> Mask | None:
    """Per shape, whether such a pod may hold devices. None in a cluster that has none."""
    if not len(snapshot[RESOURCE_SLICES]):
        return None
    return snapshot.pods.table.shapes.asking_for_devices(frozenset(extended_resources(snapshot)))
