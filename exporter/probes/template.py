"""Checks that a pod template makes sense, and is within the limits on one probe."""

from __future__ import annotations

import re
from collections.abc import Collection

from exporter.model.errors import shown
from exporter.model.meta import Labels
from exporter.model.pod import (
    AffinityTerm,
    Container,
    Requirements,
    SpreadConstraint,
    Template,
    TemplateSpec,
    Toleration,
)
from exporter.model.quantity import Resources
from exporter.model.requests import is_extended, is_pod_level
from exporter.model.selectors import LabelSelector, NodeSelector, Requirement
from exporter.model.volumes import Volume
from exporter.probes.schema import Reader, child, closest, invalid

MAX_RESOURCES = 32
MAX_CONTAINERS = 64
MAX_POD_TERMS = 16
MAX_SPREAD_CONSTRAINTS = 8
MAX_REQUIREMENTS = 256
MAX_CLAIMS = 32

_NAME = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = re.compile(rf"(?:[a-z0-9](?:[a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_NAME}", re.ASCII)
_LABEL_VALUE = re.compile(f"(?:{_NAME})?", re.ASCII)
_STANDARD_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def check_label_key(key: str, path: str) -> None:
    if not _LABEL_KEY.fullmatch(key):
        raise invalid(path, f"{shown(key)} is not a valid label key" if key else "is required")


def one_of(value: str, allowed: Collection[str], path: str) -> None:
    if value not in allowed:
        named = [each for each in allowed if each]
        meant = closest(value, named, 0.6)
        advice = f"did you mean {meant}?" if meant else f"expected one of {', '.join(named)}"
        raise invalid(path, f"{shown(value)} is not valid; {advice}" if value else f"is required; {advice}")


def at_most(count: int, limit: int, what: str, path: str) -> None:
    if count > limit:
        raise invalid(path, f"has {count} {what}; the limit is {limit}")


def _check_labels(labels: Labels, path: str) -> None:
    for key, value in labels.items():
        check_label_key(key, path)
        if not _LABEL_VALUE.fullmatch(value):
            raise invalid(child(path, key), f"{shown(value)} is not a valid label value")


def _check_resources(resources: Resources, path: str) -> None:
    for name, amount in resources.items():
        is_known = name in _STANDARD_RESOURCES or name.startswith("hugepages-") or "/" in name
        if not is_known or not _LABEL_KEY.fullmatch(name):
            meant = closest(name, _STANDARD_RESOURCES, 0.6)
            advice = f"did you mean {meant}?" if meant else "an extended resource has a prefix, as in nvidia.com/gpu"
            raise invalid(child(path, name), f"unknown resource; {advice}")
        if is_extended(name) and amount.milli % 1000:
            raise invalid(child(path, name), "must be a whole number")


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
    one_of(toleration.operator, ("", "Equal", "Exists"), f"{path}.operator")
    one_of(toleration.effect, ("", "NoSchedule", "PreferNoSchedule", "NoExecute"), f"{path}.effect")
    if not toleration.key and toleration.operator != "Exists":
        raise invalid(f"{path}.operator", "must be Exists when key is empty")
    if toleration.value and toleration.operator == "Exists":
        raise invalid(f"{path}.value", "must be empty when operator is Exists")


def _check_volume(volume: Volume, path: str) -> None:
    if volume.persistent_volume_claim and not volume.persistent_volume_claim.claim_name:
        raise invalid(f"{path}.persistentVolumeClaim.claimName", "is required")
    if volume.ephemeral and not volume.ephemeral.volume_claim_template.spec.size:
        raise invalid(f"{path}.ephemeral.volumeClaimTemplate.spec.resources.requests.storage", "is required")


class _Selectors:
    """Checks every selector of a pod, and counts their requirements against one limit."""

    def __init__(self) -> None:
        self._count = 0

    def _expressions(self, requirements: tuple[Requirement, ...], operators: Collection[str], path: str) -> None:
        self._count += len(requirements)
        if self._count > MAX_REQUIREMENTS:
            raise invalid(path, f"the pod's selectors have more than {MAX_REQUIREMENTS} expressions in all")
        for index, each in enumerate(requirements):
            at = f"{path}[{index}]"
            check_label_key(each.key, f"{at}.key")
            one_of(each.operator, operators, f"{at}.operator")
            if bool(each.values) == (each.operator in ("Exists", "DoesNotExist")):
                raise invalid(f"{at}.values", f"must {'' if each.values else 'not '}be empty for {each.operator}")
            if each.operator in ("Gt", "Lt") and len(each.values) != 1:
                raise invalid(f"{at}.values", f"must be a single number for {each.operator}")

    def labels(self, selector: LabelSelector | None, path: str) -> None:
        if selector:
            _check_labels(selector.match_labels, f"{path}.matchLabels")
            self._count += len(selector.match_labels)
            self._expressions(selector.match_expressions, _SET_OPERATORS, f"{path}.matchExpressions")

    def nodes(self, selector: NodeSelector, path: str) -> None:
        if not selector.node_selector_terms:
            raise invalid(path, "must have at least one term")
        for index, term in enumerate(selector.node_selector_terms):
            at = f"{path}[{index}]"
            self._expressions(term.match_expressions, (*_SET_OPERATORS, "Gt", "Lt"), f"{at}.matchExpressions")
            self._expressions(term.match_fields, ("In", "NotIn"), f"{at}.matchFields")
            for position, each in enumerate(term.match_fields):
                one_of(each.key, ("metadata.name",), f"{at}.matchFields[{position}].key")
                if len(each.values) != 1:
                    raise invalid(f"{at}.matchFields[{position}].values", "must be a single node name")

    def terms(self, terms: tuple[AffinityTerm, ...], path: str) -> None:
        at_most(len(terms), MAX_POD_TERMS, "terms", path)
        for index, term in enumerate(terms):
            check_label_key(term.topology_key, f"{path}[{index}].topologyKey")
            self.labels(term.label_selector, f"{path}[{index}].labelSelector")
            self.labels(term.namespace_selector, f"{path}[{index}].namespaceSelector")

    def spread(self, constraints: tuple[SpreadConstraint, ...], path: str) -> None:
        at_most(len(constraints), MAX_SPREAD_CONSTRAINTS, "constraints", path)
        seen = set()
        for index, each in enumerate(constraints):
            at = f"{path}[{index}]"
            check_label_key(each.topology_key, f"{at}.topologyKey")
            one_of(each.when_unsatisfiable, ("DoNotSchedule", "ScheduleAnyway"), f"{at}.whenUnsatisfiable")
            one_of(each.node_affinity_policy, ("Honor", "Ignore"), f"{at}.nodeAffinityPolicy")
            one_of(each.node_taints_policy, ("Honor", "Ignore"), f"{at}.nodeTaintsPolicy")
            for name, number in (("maxSkew", each.max_skew), ("minDomains", each.min_domains)):
                if number is not None and number < 1:
                    raise invalid(f"{at}.{name}", "must be at least 1")
            if (each.topology_key, each.when_unsatisfiable) in seen:
                raise invalid(at, "repeats an earlier constraint's topologyKey and whenUnsatisfiable")
            seen.add((each.topology_key, each.when_unsatisfiable))
            self.labels(each.label_selector, f"{at}.labelSelector")


def check_spec(spec: TemplateSpec, path: str) -> None:
    if not spec.containers:
        raise invalid(f"{path}.containers", "at least one container is required")
    containers = spec.containers + spec.init_containers
    at_most(len(containers), MAX_CONTAINERS, "containers", path)
    for field, listed in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(listed):
            _check_container(container, f"{path}.{field}[{index}]", host_network=spec.host_network)
    _check_requirements(spec.resources, f"{path}.resources")
    _check_resources(spec.overhead, f"{path}.overhead")
    for name in (*spec.resources.requests, *spec.resources.limits):
        if not is_pod_level(name):
            raise invalid(
                f"{path}.resources", f"{name} cannot be set for the whole pod; only cpu, memory and hugepages"
            )
    stated = [spec.resources, *(each.resources for each in containers)]
    names = {name for each in stated for name in (*each.requests, *each.limits)} | spec.overhead.keys()
    at_most(len(names), MAX_RESOURCES, "different resources", path)
    _check_labels(spec.node_selector, f"{path}.nodeSelector")
    one_of(spec.preemption_policy, ("", "Never", "PreemptLowerPriority"), f"{path}.preemptionPolicy")
    for index, toleration in enumerate(spec.tolerations):
        _check_toleration(toleration, f"{path}.tolerations[{index}]")
    at_most(sum(volume.is_scheduled for volume in spec.volumes), MAX_CLAIMS, "claims and disks", f"{path}.volumes")
    for index, volume in enumerate(spec.volumes):
        _check_volume(volume, f"{path}.volumes[{index}]")
    selectors = _Selectors()
    if required := spec.affinity.node_affinity.required:
        selectors.nodes(required, f"{path}.affinity.nodeAffinity.{_REQUIRED}.nodeSelectorTerms")
    selectors.terms(spec.affinity.pod_affinity.required, f"{path}.affinity.podAffinity.{_REQUIRED}")
    selectors.terms(spec.affinity.pod_anti_affinity.required, f"{path}.affinity.podAntiAffinity.{_REQUIRED}")
    selectors.spread(spec.topology_spread_constraints, f"{path}.topologySpreadConstraints")


def read_template(data: object, path: str, reader: Reader) -> Template:
    template = reader.read(data, Template, path)
    _check_labels(template.metadata.labels, f"{child(path, 'metadata')}.labels")
    check_spec(template.spec, child(path, "spec"))
    return template
