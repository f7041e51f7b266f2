"""The defaults that the API server gives a pod, and not a template."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from exporter.model.pod import Container, PodSpec, Requirements, Toleration
from exporter.model.requests import of_containers

SpecT = TypeVar("SpecT", bound=PodSpec)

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
    has_pod_level = spec.resources.requests or spec.resources.limits
    return replace(spec, stated_resources=_pod_level(spec)) if has_pod_level else spec


def _pod_level(spec: PodSpec) -> Requirements:
    requests = spec.resources.requests
    huge_pages = {
        name: amount
        for name, amount in of_containers(spec, "limits").items()
        if name.startswith("hugepages-") and name not in requests
    }
    limits = huge_pages | spec.resources.limits
    combined = {name: each for name, each in of_containers(spec, "requests").items() if name in ("cpu", "memory")}
    return Requirements(limits | combined | requests if limits else requests, limits)


def with_default_tolerations(spec: SpecT) -> SpecT:
    missing = tuple(
        Toleration(key, "Exists", effect="NoExecute")
        for key in _TOLERATED_BY_DEFAULT
        if not any(each.key in (key, "") and each.effect in ("NoExecute", "") for each in spec.tolerations)
    )
    return replace(spec, tolerations=spec.tolerations + missing)
