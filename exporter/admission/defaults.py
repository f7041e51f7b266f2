"""The defaults that the API server gives a pod, and not a template."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from exporter.model.pod import NOT_READY, UNREACHABLE, Container, PodSpec, Requirements, Toleration
from exporter.model.requests import of_containers

SpecT = TypeVar("SpecT", bound=PodSpec)

_DEFAULT_TOLERATION_SECONDS = 300


def with_containers(spec: SpecT, change: Callable[[Container], Container]) -> SpecT:
    return replace(
        spec, containers=tuple(map(change, spec.containers)), init_containers=tuple(map(change, spec.init_containers))
    )


def with_api_defaults(spec: SpecT) -> SpecT:
    return with_pod_level_defaults(with_container_defaults(spec))


def with_container_defaults(spec: SpecT) -> SpecT:
    """Apply the API's defaults: limits become requests, and under hostNetwork container ports become host ports."""

    def defaulted(container: Container) -> Container:
        stated = container.resources
        ports = container.ports
        if spec.host_network:
            ports = tuple(replace(port, host_port=port.host_port or port.container_port) for port in ports)
        return replace(container, resources=Requirements(stated.limits | stated.requests, stated.limits), ports=ports)

    return with_containers(spec, defaulted)


def with_pod_level_defaults(spec: SpecT, *, after_admission: bool = False) -> SpecT:
    """The API server that fills them in `after_admission` also needs no limit to do so, and derives limits."""
    requests = spec.resources.requests
    if not (requests or spec.resources.limits):
        return spec
    huge_pages = {
        name: amount
        for name, amount in of_containers(spec, "limits").items()
        if name.startswith("hugepages-") and name not in requests
    }
    limits = huge_pages | spec.resources.limits
    combined = {name: amount for name, amount in of_containers(spec, "requests").items() if name in ("cpu", "memory")}
    if limits or after_admission:
        requests = limits | combined | requests
    if after_admission:
        containers, total = spec.containers + spec.init_containers, of_containers(spec, "limits")
        limited = (name for name in requests if all(name in container.resources.limits for container in containers))
        limits = {name: max(requests[name], total[name]) for name in limited} | limits
    return replace(spec, stated_resources=Requirements(requests, limits))


def with_default_tolerations(spec: SpecT) -> SpecT:
    missing = tuple(
        Toleration(key, "Exists", effect="NoExecute", toleration_seconds=_DEFAULT_TOLERATION_SECONDS)
        for key in (NOT_READY, UNREACHABLE)
        if not any(
            toleration.key in (key, "") and toleration.effect in ("NoExecute", "") for toleration in spec.tolerations
        )
    )
    return replace(spec, tolerations=spec.tolerations + missing)
