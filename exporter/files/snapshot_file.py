"""The snapshot file: one JSON document, an object per line, with only the fields that the fit reads."""

from __future__ import annotations

from collections.abc import Collection
from datetime import UTC, datetime
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from exporter.admission.observed_refusal import telling_words
from exporter.cluster.state import ClusterState
from exporter.files.documents import SNAPSHOT_FORMAT, SNAPSHOT_KIND, Document
from exporter.model.errors import shown
from exporter.model.kinds import (
    BUDGETS,
    CLUSTER_KINDS,
    DEVICE_KINDS,
    POOL_KINDS,
    PROBES,
    QUEUE_KINDS,
    SPREAD_KINDS,
    Kind,
)
from exporter.model.meta import Object, to_plain
from exporter.model.objects import ADMISSION_ANNOTATIONS, ClusterResourceQuota, Namespace
from exporter.model.trim import trimmed
from exporter.model.version import Version
from exporter.model.workloads import Workload
from exporter.workloads.adapters import KNOWN_FURTHER_KINDS

_BY_RESOURCE = {kind.resource: kind for kind in (*CLUSTER_KINDS, *POOL_KINDS, *QUEUE_KINDS, *KNOWN_FURTHER_KINDS)}


class _Header(msgspec.Struct, rename="camel"):
    kubernetes_version: str = ""
    taken_at: datetime | None = None
    unreadable: list[str] = msgspec.field(default_factory=list)
    undecodable: dict[str, int] = msgspec.field(default_factory=dict)
    has_budgets: bool = False  # the earliest snapshots lack them, and which pods are ready or have an emptyDir
    emulated_version: str = ""
    has_devices: bool = False  # and Services and ReplicationControllers, which came at the same time
    has_eviction_rules: bool = False  # tolerationSeconds, the Jobs' limits on failures, and the budgets' conditions


class SnapshotWriter:
    """Streams objects out, so that a large cluster is never held whole."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._separator = b"\n"
        self._taken_at = datetime.now(UTC).replace(microsecond=0)
        self._needed_annotations = set(ADMISSION_ANNOTATIONS)  # of namespaces; the others are nobody's business
        start = {"apiVersion": PROBES.api_version, "kind": SNAPSHOT_KIND, "formatVersion": SNAPSHOT_FORMAT}
        stream.write(msgspec.json.encode(start)[:-1] + b',"items":[')

    def add(self, kind: Kind[Any], obj: Object) -> None:
        if isinstance(obj, ClusterResourceQuota):
            self._needed_annotations.update(obj.spec.selector.annotations or ())
        elif isinstance(obj, Namespace):
            kept = {key: text for key, text in obj.metadata.annotations.items() if key in self._needed_annotations}
            obj = replace(obj, metadata=replace(obj.metadata, annotations=kept))
        elif isinstance(obj, Workload):
            conditions = (
                replace(condition, message=telling_words(condition.message)) for condition in obj.status.conditions
            )
            obj = replace(obj, status=replace(obj.status, conditions=tuple(conditions)))
        item = {"apiVersion": kind.api_version, "kind": kind.name} | to_plain(trimmed(obj))
        self._stream.write(self._separator + msgspec.json.encode(item))
        self._separator = b",\n"

    def finish(self, version: Version, unreadable: Collection[Kind[Any]], undecodable: dict[Kind[Any], int]) -> None:
        header = _Header(
            version.text,
            self._taken_at,
            sorted(kind.resource for kind in unreadable),
            {kind.resource: count for kind, count in undecodable.items()},
            has_budgets=True,
            has_devices=True,
            has_eviction_rules=True,
            emulated_version=version.emulated,
        )
        self._stream.write(b"\n]," + msgspec.json.encode(header)[1:] + b"\n")


def apply_header(document: Document, state: ClusterState) -> None:
    version = document.body.get("formatVersion")
    if version != SNAPSHOT_FORMAT:
        raise document.error(f"formatVersion is {shown(version)}; this release reads {SNAPSHOT_FORMAT}")
    try:
        header = msgspec.convert(document.body, _Header)
    except msgspec.ValidationError as error:
        raise document.error(error) from error
    state.version = Version.parse(header.kubernetes_version, header.emulated_version)
    state.taken_at = header.taken_at.timestamp() if header.taken_at else None
    state.has_eviction_rules = header.has_eviction_rules
    if not header.has_budgets:
        state.mark_unreadable(BUDGETS)
    for kind in () if header.has_devices else (*DEVICE_KINDS, *SPREAD_KINDS):
        state.mark_unreadable(kind)
    for resource in _BY_RESOURCE.keys() & header.unreadable:
        state.mark_unreadable(_BY_RESOURCE[resource])
    for resource in _BY_RESOURCE.keys() & header.undecodable.keys():
        for number in range(min(header.undecodable[resource], 1_000_000)):
            state.put_undecodable(_BY_RESOURCE[resource], "", f"(undecodable {number})")
