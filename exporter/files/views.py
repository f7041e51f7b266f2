"""From a document to its kind and its view."""

from __future__ import annotations

import dataclasses
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from exporter.files.documents import Document
from exporter.model import kinds
from exporter.model.config import AutoscalerConfig, ClusterConfig
from exporter.model.errors import InputError
from exporter.model.kinds import Kind
from exporter.model.meta import Object, convert
from exporter.model.objects import CustomObject
from exporter.model.trim import trimmed
from exporter.model.words import did_you_mean
from exporter.model.workload_kinds import CustomKinds, FurtherKind, as_described, is_read_on_demand
from exporter.model.workloads import Workload, WorkloadRef
from exporter.schema.plain_data import value_at, without_nulls
from exporter.workloads.adapters import KNOWN_FURTHER_KINDS, may_be_learnt, needs_template_digest
from exporter.workloads.decoding import further_workload
from exporter.workloads.keda import autoscaler_of_scaled_object
from exporter.workloads.naming import kind_named
from exporter.workloads.template_digest import with_template_digest

T = TypeVar("T")

_LABEL_MAPS = frozenset({"labels", "matchLabels", "nodeSelector"})
_BY_NAME = {kind.name.lower(): kind for kind in (*kinds.CLUSTER_KINDS, kinds.PROBES, kinds.SCENARIOS)}
# The machine APIs and the operators have many kinds with like names, so those are not checked.
_CHECKED_FOR_SLIPS = (
    *(*_BY_NAME.values(), kinds.CAPACITY_POOLS, kinds.NODE_POOLS),
    *(kinds.CLUSTER_QUEUES, kinds.LOCAL_QUEUES, kinds.COHORTS, kinds.RESOURCE_FLAVORS),
    *(kind for kind in KNOWN_FURTHER_KINDS if not may_be_learnt(kind)),
)
_VPA_CHECKPOINT = "verticalpodautoscalercheckpoint"  # which is no slip for a VerticalPodAutoscaler
_QUEUE_KIND_NAMES = {kind.name.lower() for kind in kinds.QUEUE_KINDS}
_POOL_KIND_NAMES = {kind.name.lower() for kind in kinds.POOL_KINDS}


def view_of(document: Document, view: type[T]) -> T:
    try:
        with suppress(msgspec.ValidationError):  # most objects have no null that matters, and copying them is slow
            return convert(document.body, view)
        return convert(without_nulls(document.body, _LABEL_MAPS), view)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        raise document.error(f"{path.rstrip('`')}: {problem}" if path else problem) from error
    except RecursionError as error:
        raise document.error("nested too deeply") from error


def _pool_kind_of(document: Document, config: AutoscalerConfig) -> Kind[Any] | None:
    """Return a pool object's kind. Other projects have a NodePool or a MachineSet too, so only the group tells."""
    if document.is_a(kinds.AUTOSCALER_STATUS):
        is_named = document.name == config.status_config_map and config.namespace in ("", document.namespace)
        return kinds.AUTOSCALER_STATUS if is_named or (document.is_stored and config.status_config_map) else None
    return next(filter(document.is_a, kinds.POOL_KINDS), None)


def _queue_kind_of(document: Document) -> Kind[Any] | None:
    """Several projects have a PodGroup, a Workload or a Queue, so the group must match exactly."""
    named = document.kind.lower(), document.api_version.rpartition("/")[0]
    return next((kind for kind in kinds.QUEUE_KINDS if (kind.name.lower(), kind.group) == named), None)


def _further_kind_of(document: Document, custom_kinds: CustomKinds) -> Kind[Any] | None:
    kind = kind_named(WorkloadRef(document.kind, api_version=document.api_version))
    has_template = value_at(document.body, "spec.template.spec.containers") or document.is_stored
    is_workload = isinstance(kind, FurtherKind) and kind.api_version and (has_template or kind in custom_kinds)
    return as_described(kind, custom_kinds) if kind and is_workload else None


def kind_of(document: Document, config: ClusterConfig) -> Kind[Any] | None:
    """Return a document's kind; None for a kind that bears on no answer."""
    name = document.kind.lower()
    if name in _BY_NAME and document.is_a(_BY_NAME[name]):
        return _BY_NAME[name]
    if name == _VPA_CHECKPOINT:
        return None
    if name in _POOL_KIND_NAMES and (of_pools := _pool_kind_of(document, config.autoscaler)):
        return of_pools
    if name in _QUEUE_KIND_NAMES and (of_queues := _queue_kind_of(document)):
        return of_queues
    if known := next((kind for kind in KNOWN_FURTHER_KINDS if document.is_a(kind)), None):
        return as_described(known, config.custom_kinds)
    # A slip in the kind would drop the object in silence, and a missing pod overstates the room.
    in_group = [kind.name for kind in _CHECKED_FOR_SLIPS if kind.api_version == document.api_version]
    if advice := did_you_mean(unicodedata.normalize("NFKC", document.kind), in_group, 0.85):
        raise document.error(f"unknown kind{advice}")
    return _further_kind_of(document, config.custom_kinds)


def as_autoscaler(document: Document) -> Document | None:
    """Return the HorizontalPodAutoscaler that a KEDA ScaledObject stands for."""
    if document.kind != "ScaledObject" or not document.api_version.startswith("keda.sh/"):
        return None
    try:
        return dataclasses.replace(document, kind=kinds.HPAS.name, body=autoscaler_of_scaled_object(document.body))
    except InputError as error:
        raise document.error(error) from error


def object_of(
    document: Document, kind: Kind[Any], default_namespace: str = "default", default_name: str = ""
) -> Object:
    is_ours = document.is_stored and kind is not kinds.REPLICATION_CONTROLLERS  # early snapshots have its own form
    needs_reshaping = is_read_on_demand(kind) and not is_ours
    obj: Object = further_workload(kind, document.body) if needs_reshaping else view_of(document, kind.view)
    if not (name := obj.metadata.name or default_name):
        raise document.error("metadata.name is missing")
    if isinstance(obj, CustomObject):
        obj = replace(obj, spec=document.body.get("spec"), status=None)
    if needs_template_digest(kind, obj) and not document.is_stored:
        obj = with_template_digest(cast(Workload, obj), document.body)
    namespace = (obj.metadata.namespace or default_namespace) if kind.namespaced else ""
    return trimmed(replace(obj, metadata=replace(obj.metadata, name=name, namespace=namespace)))


@contextmanager
def within_64_bits(document: Document) -> Iterator[None]:
    """Report an integer of over 64 bits, which shows when the document's object is packed."""
    try:
        yield
    except OverflowError:
        raise document.error("has an integer of more than 64 bits") from None
