"""Cuts decoded objects down to what the fit reads, so that irrelevant changes compare equal and stay private."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

from msgspec.structs import replace

from exporter.model import autoscaling, devices, gangs, kueue, objects, volumes
from exporter.model.budgets import PodDisruptionBudget
from exporter.model.meta import Meta, Object, pack, unpack
from exporter.model.objects import Node, NodeAnnotations, NodeStatus
from exporter.model.pod import Pod, PodCondition, PodStatus
from exporter.model.pod_autoscalers import HPA, VPA
from exporter.model.resizes import RESIZE_PENDING, are_containers_resizing, does_pod_level_matter
from exporter.model.workloads import (
    OUR_ANNOTATION_KEYS,
    OUR_ANNOTATIONS,
    QUEUE_NAME,
    REVISION,
    TEMPLATE_GENERATION,
    Workload,
    WorkloadCondition,
)

ObjectT = TypeVar("ObjectT", bound=Object)

POD_SCHEDULED = "PodScheduled"
# A drain needs to know only that a pod is not ready, that it has an emptyDir, and that it has a hostPath volume.
_UNREADY = (PodCondition("Ready", status="False"),)
_EMPTY_DIR = (volumes.Volume(empty_dir=volumes.EmptyDir()),)
_HOST_PATH = (volumes.Volume(host_path=volumes.HostPath()),)
_NO_MACHINE = NodeAnnotations()
_REFUSED_POD = re.compile(r'^pods "[^"]*" is forbidden: ')
_LONGEST_KEY, _LONGEST_ANNOTATION, _LONGEST_REFUSAL = 100, 100, 1_000
_OF_QUEUES = (QUEUE_NAME, kueue.PRIORITY_CLASS)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def says_unready(condition: PodCondition) -> bool:
    return condition.type == "Ready" and condition.status in ("False", False, "Unknown")


def _trimmed_pod(pod: Pod) -> Pod:
    status = PodStatus(pod.status.phase, pod.status.nominated_node_name)
    if not pod.spec.node_name:
        status = replace(
            status,
            conditions=tuple(condition for condition in pod.status.conditions if condition.type == POD_SCHEDULED),
        )
    else:
        unready = _UNREADY if any(map(says_unready, pod.status.conditions)) else ()
        if (by_containers := are_containers_resizing(pod)) or does_pod_level_matter(pod):
            pending = (
                PodCondition(condition.type, condition.reason)
                for condition in pod.status.conditions
                if condition.type == RESIZE_PENDING
            )
            status = replace(pod.status, conditions=(*pending, *unready))
            if not by_containers:
                status = replace(status, container_statuses=(), init_container_statuses=())
        elif unready:
            status = replace(status, conditions=unready)
    kept = tuple(volume for volume in pod.spec.volumes if volume.is_scheduled)
    if any(volume.empty_dir for volume in pod.spec.volumes):
        kept += _EMPTY_DIR
    if any(volume.host_path for volume in pod.spec.volumes):
        kept += _HOST_PATH
    return Pod(pod.metadata, replace(pod.spec, volumes=kept), status)


@lru_cache(maxsize=256)
def _shared_status(packed: bytes) -> NodeStatus:
    """Return one object for equal statuses. Thousands of nodes have a few dozen sizes among them."""
    return unpack(packed, NodeStatus)


def _trimmed_node(node: Node) -> Node:
    meta, allocatable = node.metadata, node.status.allocatable or node.status.capacity
    capacity = {name: amount for name, amount in node.status.capacity.items() if amount != allocatable.get(name)}
    annotations = _NO_MACHINE if meta.annotations == _NO_MACHINE else meta.annotations
    created = meta.creation_timestamp if node.spec.taints else None
    return Node(
        replace(meta, namespace="", annotations=annotations, owner_references=(), creation_timestamp=created),
        node.spec,
        _shared_status(pack(NodeStatus(allocatable, capacity, node.status.declared_features))),
    )


def _trimmed_node_claim(claim: autoscaling.NodeClaim) -> autoscaling.NodeClaim:
    """Trim a NodeClaim. Once its node has joined, or it is to go, there is nothing to learn from it."""
    meta = claim.metadata
    if claim.status.node_name or meta.deletion_timestamp:
        return autoscaling.NodeClaim(Meta(meta.name))
    return replace(claim, metadata=Meta(meta.name, labels=meta.labels))


def _without_labels(obj: Object) -> Object:
    return replace(obj, metadata=replace(obj.metadata, labels={}))


def _in_v1_form(spec: devices.ResourceClaimSpec) -> devices.ResourceClaimSpec:
    def nested(request: devices.DeviceRequest) -> devices.DeviceRequest:
        if not request.device_class_name:
            return request
        fields = {name: getattr(request, name) for name in devices.ExactRequest.__struct_fields__ if name != "name"}
        return devices.DeviceRequest(request.name, exactly=devices.ExactRequest(**fields))

    return replace(spec, devices=replace(spec.devices, requests=tuple(map(nested, spec.devices.requests))))


def _trimmed_claim_template(template: devices.ResourceClaimTemplate) -> Object:
    return _without_labels_and_owners(
        replace(template, spec=devices.ClaimTemplateSpec(_in_v1_form(template.spec.spec)))
    )


def _trimmed_slice(resource_slice: devices.ResourceSlice) -> Object:
    spec = resource_slice.spec
    flat = tuple(replace(device.basic, name=device.name) if device.basic else device for device in spec.devices)
    return _without_labels_and_owners(replace(resource_slice, spec=replace(spec, devices=flat)))


def _trimmed_resource_claim(claim: devices.ResourceClaim) -> devices.ResourceClaim:
    """Trim a ResourceClaim. Once it is reserved, its status says whose it is."""
    meta = claim.metadata
    if claim.status.reserved_for:
        meta = devices.ClaimMeta(meta.name, meta.namespace, deletion_timestamp=meta.deletion_timestamp)
    return replace(claim, metadata=replace(meta, labels={}), spec=_in_v1_form(claim.spec))


def _trimmed_namespace(namespace: objects.Namespace) -> objects.Namespace:
    kept = {key: str(value) for key, value in namespace.metadata.annotations.items() if key != _LAST_APPLIED}
    return replace(namespace, metadata=replace(namespace.metadata, annotations=kept))


def _workload_annotations(workload: Workload, *, is_child: bool) -> dict[str, str]:
    """Return the annotations to keep. Of ours that are misspelt, one is enough to report.

    No valid value is long, and a cut one stays invalid.
    """
    written = workload.metadata.annotations
    keys = [key for key in (REVISION, TEMPLATE_GENERATION, QUEUE_NAME, kueue.MIN_PARALLELISM) if key in written]
    if not is_child and (ours := sorted(key for key in written if key.startswith(OUR_ANNOTATIONS))):
        misspelt = [key for key in ours if key.removeprefix(OUR_ANNOTATIONS) not in OUR_ANNOTATION_KEYS]
        keys += sorted(set(ours).difference(misspelt[1:]))
    return {key[:_LONGEST_KEY]: _cut(str(written[key]).strip(), _LONGEST_ANNOTATION) for key in keys}


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _workload_conditions(conditions: tuple[WorkloadCondition, ...]) -> Iterator[WorkloadCondition]:
    for condition in conditions:
        if condition.ends_job:
            yield WorkloadCondition(condition.type, condition.status)
        elif condition.says_pods_are_refused:  # without the pod's name, which is another at each attempt
            yield replace(condition, message=_cut(_REFUSED_POD.sub("", condition.message), _LONGEST_REFUSAL))


def _trimmed_workload(workload: Workload) -> Workload:
    status = replace(workload.status, conditions=tuple(_workload_conditions(workload.status.conditions)))
    # A scenario selects by labels. The many ReplicaSets and Jobs that other workloads own are never selected.
    meta = workload.metadata
    is_child = bool(meta.controller and meta.controller.kind in ("Deployment", "CronJob"))
    labels = {key: value for key, value in meta.labels.items() if key in _OF_QUEUES} if is_child else meta.labels
    meta = replace(meta, labels=labels, annotations=_workload_annotations(workload, is_child=is_child))
    return replace(workload, metadata=meta, status=status)


def _without_labels_and_owners(obj: Object) -> Object:
    return replace(obj, metadata=replace(obj.metadata, labels={}, owner_references=()))


def _trimmed_autoscaler(autoscaler: HPA) -> Object:
    is_from_keda = autoscaler.spec.is_from_keda or any(
        owner.kind == "ScaledObject" for owner in autoscaler.metadata.owner_references
    )
    return _without_labels_and_owners(replace(autoscaler, spec=replace(autoscaler.spec, is_from_keda=is_from_keda)))


def _trimmed_budget(budget: PodDisruptionBudget) -> Object:
    failures = (
        replace(failure, message=_cut(failure.message, _LONGEST_REFUSAL)) for failure in budget.status.sync_failures
    )
    return _without_labels_and_owners(replace(budget, status=replace(budget.status, conditions=tuple(failures))))


def _trimmed_cluster_queue(queue: kueue.ClusterQueue) -> Object:
    inactive = (
        kueue.Condition(found.type, "False", found.reason, _cut(found.message, _LONGEST_REFUSAL))
        for found in queue.status.conditions
        if found.type == "Active" and not found.holds
    )
    return _without_labels_and_owners(replace(queue, status=replace(queue.status, conditions=tuple(inactive))))


def _queue_conditions(conditions: tuple[kueue.Condition, ...]) -> Iterator[kueue.Condition]:
    """Keep Kueue's words only where they say why a job waits."""
    for found in conditions:
        if found.type == "QuotaReserved" and not found.holds:
            yield kueue.Condition(found.type, "False", found.reason, _cut(found.message, _LONGEST_REFUSAL))
        elif found.holds and found.type in ("QuotaReserved", "Admitted", "Evicted", "Finished"):
            yield replace(found, message="")


def _trimmed_queue_workload(workload: kueue.Workload) -> Object:
    status = replace(workload.status, conditions=tuple(_queue_conditions(workload.status.conditions)))
    if (finished := status.condition("Finished")).holds:
        status = kueue.WorkloadStatus((finished,))
    pod_sets = (
        replace(pod_set, template=kueue.PodSetTemplate(replace(pod_set.template.spec, volumes=())))
        for pod_set in workload.spec.pod_sets
    )
    return _without_labels(replace(workload, spec=replace(workload.spec, pod_sets=tuple(pod_sets)), status=status))


# A view that is not listed here keeps all that it declares.
_TRIMS: dict[type, Callable[[Any], Any]] = {
    Pod: _trimmed_pod,
    Node: _trimmed_node,
    objects.Namespace: _trimmed_namespace,
    Workload: _trimmed_workload,
    PodDisruptionBudget: _trimmed_budget,
    HPA: _trimmed_autoscaler,
    autoscaling.StatusConfigMap: autoscaling.StatusConfigMap.dated_once,
    autoscaling.NodeClaim: _trimmed_node_claim,
    autoscaling.MachineSet: _without_labels,
    autoscaling.Machine: _without_labels,
    devices.ResourceClaim: _trimmed_resource_claim,
    devices.ResourceClaimTemplate: _trimmed_claim_template,
    devices.ResourceSlice: _trimmed_slice,
    kueue.ClusterQueue: _trimmed_cluster_queue,
    kueue.Workload: _trimmed_queue_workload,
    gangs.PodGroup: _without_labels,
    **dict.fromkeys(
        (
            *(Object, VPA, objects.CustomObject),
            *(objects.LimitRange, objects.PriorityClass, objects.RuntimeClass),
            *(objects.ResourceQuota, objects.ClusterResourceQuota),
            *(autoscaling.NodePool, autoscaling.CapacityQuota, autoscaling.ClusterAutoscaler),
            *(volumes.PersistentVolumeClaim, volumes.StorageClass, volumes.VolumeAttachment),
            *(volumes.CsiNode, volumes.CsiDriver, volumes.CsiStorageCapacity),
            *(devices.DeviceClass, devices.DeviceTaintRule),
            *(kueue.LocalQueue, kueue.Cohort, kueue.ResourceFlavor, kueue.Topology, kueue.WorkloadPriorityClass),
            *(gangs.GangWorkload, gangs.VolcanoQueue),
            objects.Selecting,
        ),
        _without_labels_and_owners,
    ),
}


def trimmed(obj: ObjectT) -> ObjectT:
    trim: Callable[[ObjectT], ObjectT] | None = _TRIMS.get(type(obj))
    return trim(obj) if trim else obj
