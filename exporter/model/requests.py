"""What a pod asks of a node, summed over its containers as the scheduler and the quota system do."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from exporter.model.pod import PodSpec
from exporter.model.quantity import Resources, to_units

Side = Literal["requests", "limits"]


def added(*parts: Resources) -> Resources:
    total: Resources = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total[name] + amount if name in total else amount
    return total


def largest(parts: Iterable[Resources]) -> Resources:
    most: Resources = {}
    for part in parts:
        for name, amount in part.items():
            if name not in most or most[name] < amount:
                most[name] = amount
    return most


def is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def must_equal_limit(resource: str) -> bool:
    """Whether a request of it cannot be overcommitted."""
    return is_extended(resource) or resource.startswith("hugepages-")


def of_containers(spec: PodSpec, side: Side) -> Resources:
    """The larger of running (containers and sidecars) and starting (an init container and the sidecars before it)."""
    sidecars: Resources = {}
    starting = []
    for container in spec.init_containers:
        own = added(getattr(container.resources, side), sidecars)
        starting.append(own)
        if container.is_sidecar:
            sidecars = own
    running = added(*(getattr(container.resources, side) for container in spec.containers), sidecars)
    return largest([running, *starting]) if starting else running


def of_pod(spec: PodSpec, side: Side) -> Resources:
    """The containers' total, except where the pod states its own; without overhead."""
    stated: Resources = getattr(spec.resources, side)
    return of_containers(spec, side) | {name: amount for name, amount in stated.items() if is_pod_level(name)}


def effective_requests(spec: PodSpec) -> dict[str, int]:
    """The non-zero amounts that the pod takes from a node, in the scheduler's units."""
    return in_units(added(of_pod(spec, "requests"), spec.overhead))


def in_units(total: Resources) -> dict[str, int]:
    return {name: to_units(name, amount) for name, amount in total.items() if amount.milli > 0}


def assumed_requests(spec: PodSpec) -> tuple[int, int]:
    """Return what scoring adds to a pod: 100m and 200Mi for each container that states no cpu or memory."""
    running = [*spec.containers, *(container for container in spec.init_containers if container.is_sidecar)]
    cpu, memory = (
        0 if name in spec.resources.requests else sum(name not in container.resources.requests for container in running)
        for name in ("cpu", "memory")
    )
    return (100 * cpu, 200 * 2**20 * memory) if cpu or memory else (0, 0)  # a constant, which shapes then share
