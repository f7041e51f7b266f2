"""Fills a state from files: the output of kubectl, manifests as written, or a snapshot."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from exporter.admission.classes import priority_class
from exporter.admission.defaults import with_api_defaults
from exporter.admission.label_keys import with_label_keys_merged
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.state import ClusterState
from exporter.model.config import AutoscalerConfig, ClusterConfig
from exporter.model.errors import InputError
from exporter.model.kinds import (
    AUTOSCALER_STATUS,
    CAPACITY_POOLS,
    CLUSTER_KINDS,
    DEVICE_KINDS,
    NODE_POOLS,
    NODES,
    PODS,
    POOL_KINDS,
    PRIORITY_CLASSES,
    PROBES,
    RUNTIME_CLASSES,
    SCENARIOS,
    SPREAD_KINDS,
    Kind,
)
from exporter.model.meta import Object, convert, pack
from exporter.model.objects import CustomObject
from exporter.model.pod import Pod
from exporter.model.trim import trimmed
from exporter.model.workloads import Workload
from exporter.probes.spec import Probe, read_probe
from exporter.schema.reader import closest
from exporter.sources.documents import (
    MAX_CLUSTER_BYTES,
    SNAPSHOT_KIND,
    Document,
    files_in,
    read_documents,
)
from exporter.sources.file_versions import FileVersions, NodeVersion
from exporter.sources.snapshot_file import apply_header
from exporter.sources.template_digest import DIGESTED_KINDS, with_template_digest

T = TypeVar("T")
_Key = tuple[Kind[Any], str, str]  # with the namespace and the name
_LABEL_MAPS = frozenset({"labels", "matchLabels", "nodeSelector"})
_BY_NAME = {kind.name.lower(): kind for kind in (*CLUSTER_KINDS, PROBES, SCENARIOS)}
_CHECKED_POOL_KINDS = (CAPACITY_POOLS, NODE_POOLS)  # for slips. The machine APIs have many kinds with like names
_POOL_KIND_NAMES = {kind.name.lower() for kind in POOL_KINDS}


@dataclass
class Loaded:
    state: ClusterState
    probes: list[Probe] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _without_nulls(value: Any) -> Any:
    """A null field is an absent one, and a null label an empty one."""
    if type(value) is list:
        return list(map(_without_nulls, value))
    if type(value) is not dict:
        return value
    return {
        key: {name: "" if text is None else text for name, text in item.items()}
        if key in _LABEL_MAPS and type(item) is dict
        else _without_nulls(item)
        for key, item in value.items()
        if item is not None and key != "managedFields"  # no view reads it, and it is most of an object
    }


def view_of(document: Document, view: type[T]) -> T:
    try:
        return convert(_without_nulls(document.body), view)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        raise document.error(f"{path.rstrip('`')}: {problem}" if path else problem) from error
    except RecursionError as error:
        raise document.error("nested too deeply") from error


def kind_of(document: Document) -> Kind[Any] | None:
    """For a document that `pool_kind_of` has not claimed."""
    if kind := _BY_NAME.get(document.kind.lower()):
        return kind if document.is_a(kind) else None
    # A slip in the kind would drop the object in silence, and a missing pod overstates the room.
    in_group = [
        each.name
        for each in (*_BY_NAME.values(), *_CHECKED_POOL_KINDS)
        if each.api_version == document.body.get("apiVersion")
    ]
    if meant := closest(unicodedata.normalize("NFKC", document.kind), in_group, 0.85):
        raise document.error(f"unknown kind; did you mean {meant}?")
    return None


def object_of(document: Document, kind: Kind[Any], default_namespace: str = "default") -> Object:
    obj: Object = view_of(document, kind.view)
    if not obj.metadata.name:
        raise document.error("metadata.name is missing")
    if isinstance(obj, CustomObject):
        obj = replace(obj, spec=document.body.get("spec"), status=None)
    if kind in DIGESTED_KINDS and not document.is_stored:
        obj = with_template_digest(cast(Workload, obj), document.body)
    namespace = (obj.metadata.namespace or default_namespace) if kind.namespaced else ""
    return trimmed(replace(obj, metadata=replace(obj.metadata, namespace=namespace)))


def _with_defaults(pod: Pod, document: Document) -> Pod:
    spec = with_api_defaults(pod.spec)
    # The API server merged the labels that the pod had then, which may have changed since.
    return replace(pod, spec=spec if document.has_uid else with_label_keys_merged(spec, pod.metadata.labels))


def _with_classes(pod: Pod, snapshot: Snapshot) -> Pod:
    """What admission copies from a pod's classes, for one that has not been through it."""
    spec = pod.spec
    if found := priority_class(spec.priority_class_name, snapshot[PRIORITY_CLASSES]):
        spec = replace(spec, priority=found.value)
    if not spec.overhead and (runtime := snapshot[RUNTIME_CLASSES].get(spec.runtime_class_name)):
        spec = replace(spec, overhead=runtime.overhead.pod_fixed)
    return replace(pod, spec=spec)


def pool_kind_of(document: Document, config: AutoscalerConfig) -> Kind[Any] | None:
    """Other projects have a NodePool or a MachineSet too, so only the API group tells."""
    if document.kind.lower() not in _POOL_KIND_NAMES:
        return None
    if document.is_a(AUTOSCALER_STATUS):
        is_named = document.name == config.status_config_map and config.namespace in ("", document.namespace)
        return AUTOSCALER_STATUS if is_named or (document.is_stored and config.status_config_map) else None
    return next(filter(document.is_a, POOL_KINDS), None)


def _check_is_consistent(document: Document, key: _Key, content: object, seen: dict[_Key, tuple[int, str]]) -> None:
    first = seen.setdefault(key, (hash(content), document.where))
    if first[0] != hash(content):
        raise document.error(f"differs from the one of that name at {first[1]}")


def _put_pool_object(
    document: Document, kind: Kind[Any], state: ClusterState, seen: dict[_Key, tuple[int, str]]
) -> None:
    """A faulty one makes the pools unknown, as it would in a cluster. It takes nothing from today's count."""
    try:
        obj = object_of(document, kind)
        _check_is_consistent(document, (kind, document.namespace, document.name), pack(obj), seen)
        state.put(kind, obj)
    except InputError as error:
        state.put_undecodable(kind, document.namespace, document.name, str(error))


def load_files(paths: Iterable[str], config: ClusterConfig = ClusterConfig()) -> Loaded:
    """Kinds that the fit does not read are passed over."""
    loaded = Loaded(ClusterState(config))
    seen: dict[_Key, tuple[int, str]] = {}
    unadmitted: list[Pod] = []
    versions = FileVersions(loaded.state)
    for document in (each for path in files_in(paths) for each in read_documents(path, MAX_CLUSTER_BYTES)):
        if document.kind == SNAPSHOT_KIND:
            apply_header(document, loaded.state)
            continue
        if pool_kind := pool_kind_of(document, config.autoscaler):
            _put_pool_object(document, pool_kind, loaded.state, seen)
            continue
        kind = kind_of(document)
        if kind is None or (kind in SPREAD_KINDS and not config.schedulers.spread_by_default):
            continue
        if kind in DEVICE_KINDS and not versions.is_readable(document, kind):
            continue
        obj = object_of(document, kind)
        if kind in DEVICE_KINDS:
            obj = versions.as_stored(document, obj)
        meta = obj.metadata
        probe = None
        if kind is NODES:
            versions.see_node(view_of(document, NodeVersion))
        if kind is PROBES:
            probe = read_probe(document.body | {"metadata": {"name": meta.name, "namespace": meta.namespace}})
        _check_is_consistent(document, (kind, meta.namespace, meta.name), repr(probe) if probe else pack(obj), seen)
        if probe:
            loaded.probes.append(probe)
        elif isinstance(obj, Pod) and not document.is_stored:
            pod = _with_defaults(obj, document)
            if pod.spec.priority is None:
                unadmitted.append(pod)
            else:
                loaded.state.put(PODS, pod)
        else:
            loaded.state.put(kind, obj)
    loaded.warnings = versions.finish()
    if unadmitted:
        classes = loaded.state.snapshot()
        for pod in unadmitted:
            loaded.state.put(PODS, _with_classes(pod, classes))
    return loaded
