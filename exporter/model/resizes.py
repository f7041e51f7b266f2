"""What a running pod holds where its status disagrees with its spec, as during an in-place resize."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from exporter.model.features import CONTAINER_RESIZE, OVERHEAD_COUNTED_TWICE, POD_LEVEL_RESIZE, RESIZE_BY_POD_TOTALS
from exporter.model.pod import Container, ContainerStatus, Pod, PodSpec, PodStatus, Requirements
from exporter.model.quantity import ZERO, Quantity, Resources
from exporter.model.requests import added, in_units, is_pod_level, largest, of_containers, of_pod
from exporter.model.version import Version

RESIZE_PENDING = "PodResizePending"


class ResizeRule(NamedTuple):
    by_totals: bool  # whole-pod totals are compared, rather than each container's figures
    reads_pod_level: bool
    doubles_overhead: bool  # the kubelet has put it into the pod's allocatedResources already


RESIZE_RULES = [ResizeRule(*choices) for choices in product((False, True), repeat=3)]


@lru_cache(maxsize=16)
def resize_rule(version: Version) -> ResizeRule | None:
    """Return how a version counts a pod that is being resized; None where it goes by the spec alone."""
    if not version.has(CONTAINER_RESIZE):
        return None
    return ResizeRule(*map(version.has, (RESIZE_BY_POD_TOTALS, POD_LEVEL_RESIZE, OVERHEAD_COUNTED_TWICE)))


def _is_infeasible(status: PodStatus) -> bool:
    return any(condition.type == RESIZE_PENDING and condition.reason == "Infeasible" for condition in status.conditions)


def are_containers_resizing(pod: Pod) -> bool:
    """Whether any container's status disagrees with its spec; the kubelet repeats the spec there otherwise."""
    wanted = None
    for seen in (*pod.status.container_statuses, *pod.status.init_container_statuses):
        if seen.resources is not None or seen.allocated_resources:
            if wanted is None:
                wanted = {
                    container.name: container.resources.requests
                    for container in pod.spec.containers + pod.spec.init_containers
                }
            requests = wanted.get(seen.name)
            if (seen.resources and seen.resources.requests != requests) or seen.allocated_resources not in (
                {},
                requests,
            ):
                return True
    return False


def does_pod_level_matter(pod: Pod) -> bool:
    """Whether the status of the pod as a whole could change what it holds."""
    if pod.status.resources is None:
        return False
    wanted, held = (
        of_pod(pod.spec, "requests"),
        largest([pod.status.resources.requests, pod.status.allocated_resources]),
    )
    return _is_infeasible(pod.status) or any(amount > wanted.get(name, ZERO) for name, amount in held.items())


def held_requests(spec: PodSpec, status: PodStatus, rule: ResizeRule) -> dict[str, int]:
    """Return what a pod that is being resized holds, in the scheduler's units."""
    is_infeasible = _is_infeasible(status)
    seen = {
        container_status.name: container_status
        for container_status in (*status.container_statuses, *status.init_container_statuses)
    }

    def total(figure: Callable[[Resources, ContainerStatus], Resources], *, of_all: bool = True) -> Resources:
        def changed(container: Container) -> Container:
            found = figure(container.resources.requests, seen.get(container.name) or ContainerStatus())
            return replace(container, resources=Requirements(found))

        init = tuple(
            changed(init_container) if of_all or init_container.is_sidecar else init_container
            for init_container in spec.init_containers
        )
        return of_containers(PodSpec(tuple(map(changed, spec.containers)), init), "requests")

    def unless_infeasible(wanted: Resources) -> Resources:
        return {} if is_infeasible else wanted

    def of_one_container(wanted: Resources, own: ContainerStatus) -> Resources:
        if own.resources is None:
            return wanted
        return largest([unless_infeasible(wanted), own.resources.requests, own.allocated_resources])

    def allocated(wanted: Resources, own: ContainerStatus) -> Resources:
        return own.allocated_resources or unless_infeasible(wanted)

    def actual(wanted: Resources, own: ContainerStatus) -> Resources:
        return (own.resources.requests if own.resources else {}) or allocated(wanted, own)

    whole = status.resources if rule.reads_pod_level else None
    of_whole = [whole.requests, _allocated(spec, status, rule)] if whole else []
    if rule.by_totals:
        reported = of_whole if of_whole and all(of_whole) else [total(allocated), total(actual)]
        held = largest([unless_infeasible(of_containers(spec, "requests")), *reported])
    else:
        held = total(of_one_container, of_all=False)
    stated = {name: amount for name, amount in spec.resources.requests.items() if is_pod_level(name)}
    at_pod_level = largest([unless_infeasible(stated), *of_whole]) if of_whole else stated
    return in_units(added(held | {name: at_pod_level.get(name, ZERO) for name in stated}, spec.overhead))


def _allocated(spec: PodSpec, status: PodStatus, rule: ResizeRule) -> Resources:
    if rule.doubles_overhead:
        return status.allocated_resources
    return {
        name: Quantity(amount.milli - spec.overhead.get(name, ZERO).milli)
        for name, amount in status.allocated_resources.items()
    }
