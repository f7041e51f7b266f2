"""Cuts decoded objects down to what the fit reads, so that irrelevant changes compare equal and stay private."""

from __future__ import annotations

from msgspec.structs import replace

from exporter.model.meta import Meta, Object
from exporter.model.objects import Namespace, Node, NodeStatus
from exporter.model.pod import Pod, PodStatus
from exporter.model.requests import RESIZE_PENDING
from exporter.model.volumes import PersistentVolume
from exporter.model.workloads import Workload


def is_resizing(pod: Pod) -> bool:
    """Whether any container's status disagrees with its spec; the kubelet repeats the spec there otherwise."""
    wanted = None
    for seen in (*pod.status.container_statuses, *pod.status.init_container_statuses):
        if seen.resources is not None:
            if wanted is None:
                wanted = {each.name: each.resources.requests for each in pod.spec.containers + pod.spec.init_containers}
            requests = wanted.get(seen.name)
            if seen.resources.requests != requests or seen.allocated_resources not in ({}, requests):
                return True
    return False


def trimmed(obj: Object) -> Object:
    meta = obj.metadata
    if isinstance(obj, Pod):
        status = PodStatus(obj.status.phase, obj.status.nominated_node_name)
        if is_resizing(obj):
            pending = tuple(each for each in obj.status.conditions if each.type == RESIZE_PENDING)
            status = replace(obj.status, conditions=pending)
        volumes = tuple(volume for volume in obj.spec.volumes if volume.is_scheduled)
        return Pod(meta, replace(obj.spec, volumes=volumes), status)
    if isinstance(obj, Node):
        allocatable = obj.status.allocatable or obj.status.capacity
        return Node(Meta(meta.name, labels=meta.labels), obj.spec, NodeStatus(allocatable))
    if isinstance(obj, Namespace | PersistentVolume):
        return obj
    if isinstance(obj, Workload):
        return replace(obj, metadata=replace(meta, labels={}))
    return replace(obj, metadata=replace(meta, labels={}, owner_references=()))
