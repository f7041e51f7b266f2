"""Fills a state from files: the output of kubectl, a support tool's dump, manifests as written, or a snapshot."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from exporter.admission.classes import priority_class
from exporter.admission.defaults import with_api_defaults
from exporter.admission.label_keys import with_label_keys_merged
from exporter.admission.quota_usage import quotas_without_status
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.state import ClusterState
from exporter.files.archives import STDIN
from exporter.files.coverage import ReadyPods, mark_gaps
from exporter.files.documents import SCHEDULER_CONFIG_KIND, SNAPSHOT_KIND, Document
from exporter.files.dumps import Dump, Progress, passed_over_warning
from exporter.files.file_versions import FileVersions, NodeVersion
from exporter.files.scheduler_config import schedulers_in_export
from exporter.files.snapshot_file import apply_header
from exporter.files.views import as_autoscaler, kind_of, object_of, view_of, within_64_bits
from exporter.model import kinds
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError
from exporter.model.kinds import Kind
from exporter.model.meta import Object, pack, unpack
from exporter.model.pod import Pod
from exporter.model.selectors import as_integer
from exporter.model.version import Version
from exporter.model.workloads import Workload
from exporter.probes.spec import Probe, read_probe
from exporter.schema.plain_data import without_nulls
from exporter.workloads.adapters import has_replicas
from exporter.workloads.naming import kind_named

_Key = tuple[Kind[Any], str, str]  # with the namespace and the name


@dataclass
class Loaded:
    state: ClusterState
    probes: list[Probe] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _SeenObject(NamedTuple):
    content: int
    where: str
    dump: Dump
    resource_version: int | None
    node_uid: str


def _with_defaults(pod: Pod, document: Document) -> Pod:
    spec = with_api_defaults(pod.spec)
    # The API server merged the labels that the pod had then, which may have changed since.
    return replace(pod, spec=spec if document.has_uid else with_label_keys_merged(spec, pod.metadata.labels))


def _with_classes(pod: Pod, snapshot: Snapshot) -> Pod:
    """What admission copies from a pod's classes, for one that has not been through it."""
    spec = pod.spec
    if found := priority_class(spec.priority_class_name, snapshot[kinds.PRIORITY_CLASSES]):
        spec = replace(spec, priority=found.value)
    if not spec.overhead and (runtime := snapshot[kinds.RUNTIME_CLASSES].get(spec.runtime_class_name)):
        spec = replace(spec, overhead=runtime.overhead.pod_fixed)
    return replace(pod, spec=spec)


class _Loader:
    def __init__(self, config: ClusterConfig) -> None:
        self.loaded = Loaded(ClusterState(config, is_from_files=True))
        self.scheduler_config: Document | None = None
        self._state, self._config = self.loaded.state, config
        self._versions = FileVersions(self._state)
        self._dumps: list[Dump] = []
        self._seen: dict[_Key, _SeenObject] = {}
        self._unadmitted: dict[_Key, bytes] = {}
        self._of_keda: list[Document] = []
        self._finished: set[_Key] = set()
        self._ready_pods = ReadyPods()

    def read(self, paths: Sequence[str], progress: Progress) -> _Loader:
        for path in paths:
            self._dumps.append(Dump(path, self.loaded.warnings.append, progress))
            self._read(self._dumps[-1])
        return self

    def _read(self, dump: Dump) -> None:
        for document in dump:
            with within_64_bits(document):
                self._take(document)

    def _take(self, document: Document) -> None:
        if document.kind == SNAPSHOT_KIND:
            apply_header(document, self._state)
        elif document.kind == SCHEDULER_CONFIG_KIND and document.is_listed:  # in the simulator's export
            self.scheduler_config = document
        elif (kind := kind_of(document, self._config)) in kinds.POOL_KINDS:
            self._put_pool_object(document, kind)
        elif kind is None:
            self._of_keda += filter(None, [as_autoscaler(document)])
        elif kind is not kinds.SERVICES or self._config.schedulers.spread_by_default:
            self._put(document, kind)

    def _is_news(self, document: Document, key: _Key, content: object) -> bool:
        """Say whether an object is new, and not a repeat.

        Tools that take minutes to collect a dump save some objects twice. Redaction can give two nodes one name.
        """
        version = as_integer(document.meta_text("resourceVersion"))
        is_node = key[0] is kinds.NODES
        now = _SeenObject(
            hash(content), document.where, self._dumps[-1], version, document.meta_text("uid") if is_node else ""
        )
        first = self._seen.setdefault(key, now)
        if first.content == now.content:
            return first is now
        is_collected = not (first.dump.is_one_file and now.dump.is_one_file)
        is_same_object = not is_node or (document.has_uid and now.node_uid == first.node_uid)
        if not (is_collected and is_same_object) or version is None or first.resource_version is None:
            raise document.error(f"differs from the object of the same name at {first.where}")
        if version > first.resource_version:
            self._seen[key] = now
        return version > first.resource_version

    def _put_pool_object(self, document: Document, kind: Kind[Any]) -> None:
        """Store a pool's object. A faulty one makes the pools unknown, as it would in a cluster.

        It takes nothing from today's count.
        """
        try:
            obj = object_of(document, kind)
            if self._is_news(document, (kind, document.namespace, document.name), pack(obj)):
                self._state.put(kind, obj)
        except InputError as error:
            self._state.put_undecodable(kind, document.namespace, document.name, str(error))

    def _put(self, document: Document, kind: Kind[Any]) -> None:
        if kind in kinds.DEVICE_KINDS and not self._versions.is_readable(document, kind):
            return
        obj: Object = object_of(document, kind)
        coverage = self._dumps[-1].coverage
        coverage.kinds.add(kind.name)
        if kind is kinds.NAMESPACES:
            coverage.namespaces.add(obj.metadata.name)
        if isinstance(obj, Workload):
            self._ready_pods.see(kind, obj.metadata.namespace, document)
        if kind in kinds.DEVICE_KINDS:
            obj = self._versions.as_stored(document, obj)
        if kind is kinds.NODES:
            self._versions.see_node(view_of(document, NodeVersion))
        key = kind, obj.metadata.namespace, obj.metadata.name
        if kind is kinds.PROBES:
            body = document.body if document.has_uid else without_nulls(document.body)  # as `kubectl apply` sends it
            probe = read_probe(body | {"metadata": {"name": key[2], "namespace": key[1]}})
            if self._is_news(document, key, repr(probe)):
                self.loaded.probes.append(probe)
        elif isinstance(obj, Pod):
            self._put_pod(document, key, obj)
        elif self._is_news(document, key, pack(obj)):
            self._state.put(kind, obj)

    def _put_pod(self, document: Document, key: _Key, pod: Pod) -> None:
        self._dumps[-1].coverage.see_pod(pod.metadata.namespace, document)
        if not self._is_news(document, key, pack(pod)):
            return
        if pod.status.phase in ("Succeeded", "Failed"):
            self._finished.add(key)
        self._unadmitted.pop(key, None)
        pod = pod if document.is_stored else _with_defaults(pod, document)
        if pod.spec.priority is None and not document.is_stored:
            self._unadmitted[key] = pack(pod)
        else:
            self._state.put(kinds.PODS, pod)

    def _admit_pods(self) -> None:
        classes = self._state.snapshot()
        for packed in self._unadmitted.values():
            self._state.put(kinds.PODS, _with_classes(unpack(packed, Pod), classes))

    def _fill_in_quotas(self) -> None:
        """Work out the usage of quotas that have no status.

        A snapshot is left as it was: until the controller has seen a quota, admission goes by its empty status.
        """
        if self._state.taken_at is not None and len(self._dumps) == 1:
            return
        if self._state.count(kinds.QUOTAS) or self._state.count(kinds.CLUSTER_QUOTAS):
            finished = Counter(namespace for _, namespace, _ in self._finished)
            for kind, quota in quotas_without_status(self._state.snapshot(), finished):
                self._state.put(kind, quota)

    def _mark_unlisted_targets(self) -> None:
        """An HPA whose target is missing is a leftover, unless the files have no object of that kind at all."""
        state = self._state
        for kind in {kind_named(hpa.spec.scale_target_ref) for hpa in state.catalog(kinds.HPAS)}:
            if kind and has_replicas(kind) and state.taken_at is None and not state.count(kind):
                state.omitted |= {kind}

    def _mark_unlisted_storage(self) -> None:
        state = self._state
        if state.taken_at is None and not (state.count(kinds.STORAGE_CLASSES) or state.count(kinds.PVS)):
            state.omitted |= {kinds.STORAGE_CLASSES}

    def finish(self) -> Loaded:
        for document in self._of_keda:  # where the files lack the autoscaler that KEDA has made
            if (kinds.HPAS, document.namespace or "default", document.name) not in self._seen:
                self._put(document, kinds.HPAS)
        if not self._state.version.is_known:
            self._state.version = Version.parse(max(dump.coverage.version for dump in self._dumps))
        self.loaded.warnings += self._versions.finish()
        if self._unadmitted:
            self._admit_pods()
        self._fill_in_quotas()
        if names := [name for dump in self._dumps for name in dump.passed_over]:
            self.loaded.warnings.append(passed_over_warning(names))
        self.loaded.warnings += mark_gaps([dump.coverage for dump in self._dumps], self._state, self._ready_pods)
        self._mark_unlisted_targets()
        self._mark_unlisted_storage()
        return self.loaded


def load_files(
    paths: Sequence[str], config: ClusterConfig = ClusterConfig(), progress: Progress = lambda _: None
) -> Loaded:
    """Read files into a cluster's state. Kinds that the fit does not read are passed over."""
    loader = _Loader(config).read(paths, progress)
    if not (loader.scheduler_config and config.schedulers.are_default):
        return loader.finish()
    try:
        if any(path == STDIN or Path(path).is_fifo() for path in paths):
            raise InputError("the export comes through a pipe; give the file's path")
        config = dataclasses.replace(config, schedulers=schedulers_in_export(loader.scheduler_config))
    except InputError as error:
        loader.loaded.state.gaps += (f"the export's schedulerConfig is not used: {error}",)
        return loader.finish()
    return _Loader(config).read(paths, progress).finish()  # again, as the profiles decide how pods are stored
