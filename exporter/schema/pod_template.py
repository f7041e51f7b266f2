"""Checks that a pod template makes sense, and is within the limits on one probe."""

from __future__ import annotations

from exporter.model.errors import InputError, shown
from exporter.model.features import TOLERATION_COMPARISONS
from exporter.model.pod import COMPARISONS, Container, Requirements, Template, TemplateSpec, Toleration
from exporter.model.quantity import Quantity, Resources, parse_quantity
from exporter.model.requests import is_extended, is_pod_level
from exporter.model.selectors import as_integer
from exporter.model.version import Version
from exporter.model.volumes import Volume
from exporter.model.words import did_you_mean
from exporter.schema.reader import child, invalid
from exporter.schema.selectors import check_selectors
from exporter.schema.values import at_most, check_labels, is_valid, one_of

MAX_RESOURCES = 32
MAX_CONTAINERS = 64
MAX_CLAIMS = 32

_STANDARD_RESOURCES = ("cpu", "memory", "ephemeral-storage")


def _check_pages(size: str, amount: Quantity, path: str) -> None:
    try:
        page = parse_quantity(size).whole
    except InputError as error:
        raise invalid(path, f"the page size {error}") from error
    if page <= 0 or amount.whole % page:
        raise invalid(path, f"must be a multiple of the page size, {size}")


def _check_resources(resources: Resources, path: str) -> None:
    for name, amount in resources.items():
        is_known = name in _STANDARD_RESOURCES or name.startswith("hugepages-") or "/" in name
        if not is_known or not is_valid("label key", name):
            hint = "an extended resource has a prefix, as in nvidia.com/gpu"
            raise invalid(child(path, name), f"unknown resource{did_you_mean(name, _STANDARD_RESOURCES, 0.6, hint)}")
        if is_extended(name) and amount.milli % 1000:
            raise invalid(child(path, name), "must be a whole number")
        if name.startswith("hugepages-"):
            _check_pages(name.removeprefix("hugepages-"), amount, child(path, name))


def _check_requirements(stated: Requirements, path: str) -> None:
    _check_resources(stated.requests, f"{path}.requests")
    _check_resources(stated.limits, f"{path}.limits")


def _check_container(container: Container, path: str, *, host_network: bool) -> None:
    _check_requirements(container.resources, f"{path}.resources")
    one_of(container.restart_policy, ("", "Always", "OnFailure", "Never"), f"{path}.restartPolicy")
    for index, port in enumerate(container.ports):
        at = f"{path}.ports[{index}]"
        one_of(port.protocol, ("", "TCP", "UDP", "SCTP"), f"{at}.protocol")
        for name, number, least in (("containerPort", port.container_port, 1), ("hostPort", port.host_port, 0)):
            if not least <= number <= 65535:
                raise invalid(f"{at}.{name}", "must be from 1 to 65535")
        if host_network and port.host_port not in (0, port.container_port):
            raise invalid(f"{at}.hostPort", "must equal containerPort under hostNetwork")


def _check_toleration(toleration: Toleration, path: str) -> None:
    one_of(toleration.operator, ("", "Equal", "Exists", *COMPARISONS), f"{path}.operator")
    one_of(toleration.effect, ("", "NoSchedule", "PreferNoSchedule", "NoExecute"), f"{path}.effect")
    if not toleration.key and toleration.operator != "Exists":
        raise invalid(f"{path}.operator", "must be Exists when key is empty")
    if toleration.value and toleration.operator == "Exists":
        raise invalid(f"{path}.value", "must be empty when operator is Exists")
    if toleration.operator in COMPARISONS and as_integer(toleration.value) is None:
        raise invalid(f"{path}.value", f"must be a whole number when operator is {toleration.operator}")


def check_comparisons(spec: TemplateSpec, version: Version, whose: str = "", *, is_stored: bool) -> None:
    """A template that an API server has stored shows that its gate is on."""
    gate = TOLERATION_COMPARISONS
    for index, toleration in enumerate(spec.tolerations):
        if toleration.operator in COMPARISONS and not (version.allows(gate) if is_stored else version.has(gate)):
            raise invalid(
                f"{whose}tolerations[{index}].operator",
                f"must be Equal or Exists; for a cluster that takes {toleration.operator}, "
                f"give --feature-gates={gate.name}=true",
            )


def _check_volume(volume: Volume, path: str) -> None:
    if volume.persistent_volume_claim and not volume.persistent_volume_claim.claim_name:
        raise invalid(f"{path}.persistentVolumeClaim.claimName", "is required")
    if volume.ephemeral and not volume.ephemeral.volume_claim_template.spec.size:
        raise invalid(f"{path}.ephemeral.volumeClaimTemplate.spec.resources.requests.storage", "is required")


def check_spec(spec: TemplateSpec, path: str) -> None:
    if not spec.containers:
        raise invalid(f"{path}.containers", "at least one container is required")
    containers = spec.containers + spec.init_containers
    at_most(len(containers), MAX_CONTAINERS, "containers", path)
    named = set()
    for field, listed in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(listed):
            at = f"{path}.{field}[{index}]"
            _check_container(container, at, host_network=spec.host_network and field == "containers")
            if container.name and container.name in named:
                raise invalid(f"{at}.name", f"another container is named {shown(container.name)}")
            named.add(container.name)
    _check_requirements(spec.resources, f"{path}.resources")
    _check_resources(spec.overhead, f"{path}.overhead")
    for name in (*spec.resources.requests, *spec.resources.limits):
        if not is_pod_level(name):
            raise invalid(
                f"{path}.resources", f"{name} cannot be set for the whole pod; only cpu, memory and hugepages"
            )
    stated = [spec.resources, *(container.resources for container in containers)]
    names = {
        name for requirements in stated for name in (*requirements.requests, *requirements.limits)
    } | spec.overhead.keys()
    at_most(len(names), MAX_RESOURCES, "different resources", path)
    check_labels(spec.node_selector, f"{path}.nodeSelector")
    one_of(spec.preemption_policy, ("", "Never", "PreemptLowerPriority"), f"{path}.preemptionPolicy")
    for index, toleration in enumerate(spec.tolerations):
        _check_toleration(toleration, f"{path}.tolerations[{index}]")
    at_most(sum(volume.is_scheduled for volume in spec.volumes), MAX_CLAIMS, "claims and disks", f"{path}.volumes")
    for index, volume in enumerate(spec.volumes):
        _check_volume(volume, f"{path}.volumes[{index}]")
    at_most(len(spec.resource_claims), MAX_CLAIMS, "claims", f"{path}.resourceClaims")
    for index, claim in enumerate(spec.resource_claims):
        if claim.resource_claim_name and claim.resource_claim_template_name:
            raise invalid(
                f"{path}.resourceClaims[{index}]", "takes resourceClaimName or resourceClaimTemplateName, not both"
            )
    check_selectors(spec, path)


def check_template(template: Template, path: str) -> None:
    check_labels(template.metadata.labels, f"{child(path, 'metadata')}.labels")
    check_spec(template.spec, child(path, "spec"))
