"""The plugins that look up a class: Priority, RuntimeClass and DefaultStorageClass."""

from __future__ import annotations

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics, RefusedError
from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import PRIORITY_CLASSES, RUNTIME_CLASSES, STORAGE_CLASSES
from exporter.model.meta import Meta
from exporter.model.objects import PriorityClass, RuntimeClass
from exporter.model.pod import TemplateSpec
from exporter.model.volumes import PersistentVolumeClaim, StorageClass

# Every API server creates these, but a file need not list them.
_BUILT_IN = {
    name: PriorityClass(Meta(name), value)
    for name, value in (("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000))
}


def _default_priority_class(classes: Catalog[PriorityClass]) -> PriorityClass:
    return min(
        (default_class for default_class in classes if default_class.global_default),
        key=lambda default_class: default_class.value,
        default=PriorityClass(),
    )


def priority_class(name: str, classes: Catalog[PriorityClass]) -> PriorityClass | None:
    return (classes.get(name) or _BUILT_IN.get(name)) if name else classes.derived(_default_priority_class)


def with_priority(spec: TemplateSpec, snapshot: Snapshot, diagnostics: Diagnostics) -> TemplateSpec:
    if PRIORITY_CLASSES in snapshot.unreadable:
        if spec.priority_class_name or snapshot.nominees(0):
            diagnostics.require_kind(PRIORITY_CLASSES)
        return spec
    found = priority_class(spec.priority_class_name, snapshot[PRIORITY_CLASSES])
    if found is None:
        raise RefusedError(f"no PriorityClass with name {spec.priority_class_name} was found", by="PriorityClass")
    for what, stated, computed in (
        ("integer value of priority", spec.priority, found.value),
        ("string value of PreemptionPolicy", spec.preemption_policy or None, found.preemption_policy),
    ):
        if stated not in (None, computed):
            raise RefusedError(
                f"the {what} ({stated}) must not be provided in pod spec; "
                f"priority admission controller computed {computed} from the given PriorityClass name",
                by="PriorityClass",
            )
    return replace(
        spec, priority=found.value, priority_class_name=found.metadata.name, preemption_policy=found.preemption_policy
    )


def with_runtime_class(spec: TemplateSpec, snapshot: Snapshot, diagnostics: Diagnostics) -> TemplateSpec:
    name = spec.runtime_class_name
    if not name or not diagnostics.require_kind(RUNTIME_CLASSES):
        return spec
    found = snapshot[RUNTIME_CLASSES].get(name)
    if found is None:
        raise RefusedError(f'pod rejected: RuntimeClass "{name}" not found', by="RuntimeClass")
    overhead = found.overhead.pod_fixed
    if spec.overhead and overhead and spec.overhead != overhead:
        raise RefusedError(
            "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead", by="RuntimeClass"
        )
    for key, value in found.scheduling.node_selector.items():
        if spec.node_selector.get(key, value) != value:
            raise RefusedError(
                f"conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; "
                f"pod.spec.nodeSelector[{key}] = {spec.node_selector[key]}",
                by="RuntimeClass",
            )
    for resource, amount in sorted(overhead.items()):
        diagnostics.note(f"RuntimeClass {name} adds an overhead of {amount} {resource}")
    return replace(
        spec,
        overhead=overhead or spec.overhead,
        node_selector=spec.node_selector | found.scheduling.node_selector,
        tolerations=spec.tolerations + found.scheduling.tolerations,
    )


def check_overhead(spec: TemplateSpec, snapshot: Snapshot) -> None:
    name = spec.runtime_class_name
    if not spec.overhead or (name and RUNTIME_CLASSES in snapshot.unreadable):
        return
    if not (snapshot[RUNTIME_CLASSES].get(name) or RuntimeClass()).overhead.pod_fixed:
        raise RefusedError(
            "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead", by="RuntimeClass"
        )


def _default_storage_class(classes: Catalog[StorageClass]) -> str:
    defaults = [storage_class.metadata for storage_class in classes if storage_class.is_default]
    return max(defaults, key=lambda meta: meta.creation_timestamp or "").name if defaults else ""


def storage_class_name(claim: PersistentVolumeClaim, snapshot: Snapshot) -> str:
    name = claim.class_name
    return snapshot[STORAGE_CLASSES].derived(_default_storage_class) if name is None else name
