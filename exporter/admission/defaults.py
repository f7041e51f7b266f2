"""The defaults that the API server gives a pod, and not a template."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from exporter.model.meta import Labels
from exporter.model.pod import AffinityTerm, Container, PodAffinity, PodSpec, Requirements, SpreadConstraint, Toleration
from exporter.model.requests import of_containers
from exporter.model.selectors import Requirement

SpecT = TypeVar("SpecT", bound=PodSpec)
TermT = TypeVar("TermT", AffinityTerm, SpreadConstraint)

_TOLERATED_BY_DEFAULT = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def with_containers(spec: SpecT, change: Callable[[Container], Container]) -> SpecT:
    return replace(
        spec, containers=tuple(map(change, spec.containers)), init_containers=tuple(map(change, spec.init_containers))
    )


def with_api_defaults(spec: SpecT) -> SpecT:
    """Limits become requests, and under hostNetwork container ports become host ports."""

    def defaulted(container: Container) -> Container:
        stated = container.resources
        ports = container.ports
        if spec.host_network:
            ports = tuple(replace(port, host_port=port.host_port or port.container_port) for port in ports)
        return replace(container, resources=Requirements(stated.limits | stated.requests, stated.limits), ports=ports)

    spec = with_containers(spec, defaulted)
    if limits := spec.resources.limits:
        combined = {name: each for name, each in of_containers(spec, "requests").items() if name in ("cpu", "memory")}
        spec = replace(spec, resources=Requirements(limits | combined | spec.resources.requests, limits))
    return spec


def with_default_tolerations(spec: SpecT) -> SpecT:
    missing = tuple(
        Toleration(key, "Exists", effect="NoExecute")
        for key in _TOLERATED_BY_DEFAULT
        if not any(each.key in (key, "") and each.effect in ("NoExecute", "") for each in spec.tolerations)
    )
    return replace(spec, tolerations=spec.tolerations + missing)


def with_label_keys_merged(spec: SpecT, labels: Labels) -> SpecT:
    """Turn matchLabelKeys and mismatchLabelKeys into requirements on the pod's own values."""

    def merged(term: TermT, mismatching: tuple[str, ...] = ()) -> TermT:
        selector = term.label_selector
        if selector is None or not (term.match_label_keys or mismatching):
            return term
        present = {each.key for each in selector.match_expressions}  # a stored pod has been merged already
        more = tuple(
            Requirement(key, operator, (labels[key],))
            for operator, keys in (("In", term.match_label_keys), ("NotIn", mismatching))
            for key in keys
            if key in labels and key not in present
        )
        return replace(term, label_selector=replace(selector, match_expressions=selector.match_expressions + more))

    def merged_terms(affinity: PodAffinity) -> PodAffinity:
        return replace(affinity, required=tuple(merged(term, term.mismatch_label_keys) for term in affinity.required))

    return replace(
        spec,
        topology_spread_constraints=tuple(merged(each) for each in spec.topology_spread_constraints),
        affinity=replace(
            spec.affinity,
            pod_affinity=merged_terms(spec.affinity.pod_affinity),
            pod_anti_affinity=merged_terms(spec.affinity.pod_anti_affinity),
        ),
    )
