"""Reads Cluster Autoscaler's status: YAML from 1.30, and text before. It is lenient, since neither is an API."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec.structs import astuple

from exporter.model.autoscaling import StatusConfigMap
from exporter.model.errors import InputError
from exporter.model.meta import View
from exporter.schema.yaml_reader import first_yaml_document

_Size = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_STARTING = "the autoscaler is starting, and has not listed its groups"


@dataclass(frozen=True)
class NodeGroup:
    name: str
    is_readable: bool = False
    target: int = 0  # with the nodes on order
    max_size: int = 0
    registered: int = 0
    hindrance: str = ""  # why it does not grow
    not_started: int = 0  # nodes that have joined lately, and are not ready yet
    overdue: int = 0  # nodes on order that it has given up on


@dataclass(frozen=True)
class AutoscalerStatus:
    groups: tuple[NodeGroup, ...] = ()
    is_healthy: bool = True
    problem: str = ""  # why nothing is known


class _Registered(View, frozen=True):
    total: _Size = 0
    not_started: _Size = 0


class _NodeCounts(View, frozen=True):
    registered: _Registered | None = None
    long_unregistered: _Size = 0


class _Health(View, frozen=True):
    status: str = ""
    cloud_provider_target: _Size = 0
    max_size: _Size | None = None
    node_counts: _NodeCounts | None = None


class _BackoffInfo(View, frozen=True):
    error_code: str | int = ""


class _ScaleUpCondition(View, frozen=True):
    status: str = ""
    backoff_info: _BackoffInfo | None = None


class _GroupConditions(View, frozen=True):
    health: _Health = _Health()
    scale_up: _ScaleUpCondition | None = None


class _StatusDocument(View, frozen=True):
    autoscaler_status: str
    cluster_wide: _GroupConditions | None = None
    node_groups: list[dict[str, Any]] | None = None


def _group(name: str, section: _GroupConditions) -> NodeGroup:
    health, scale_up = section.health, section.scale_up or _ScaleUpCondition()
    if health.max_size is None or health.status not in ("Healthy", "Unhealthy"):
        return NodeGroup(name)
    hindrance = ""
    if scale_up.status == "Backoff":
        # The cloud's message is left out: it can name accounts, and a probe's status is for any team to read.
        code = str((scale_up.backoff_info or _BackoffInfo()).error_code)[:100]
        hindrance = "the autoscaler backs off after a failed scale-up" + (f" ({code})" if code else "")
    elif "Unhealthy" in (health.status, scale_up.status):
        hindrance = "the autoscaler finds too many of the pool's nodes unready"
    counts = health.node_counts or _NodeCounts()
    total, not_started = astuple(counts.registered or _Registered())
    sizes = health.cloud_provider_target, health.max_size, total
    return NodeGroup(name, True, *sizes, hindrance, not_started, counts.long_unregistered)


def _from_yaml(text: str) -> AutoscalerStatus:
    def group(data: dict[str, Any]) -> NodeGroup:
        name = str(data.get("name") or "")
        try:
            return _group(name, msgspec.convert(data, _GroupConditions))
        except msgspec.ValidationError:
            return NodeGroup(name)

    document = msgspec.convert(first_yaml_document(text), _StatusDocument)
    if document.autoscaler_status != "Running":
        return AutoscalerStatus(problem=_STARTING)
    health = (document.cluster_wide or _GroupConditions()).health
    return AutoscalerStatus(tuple(map(group, document.node_groups or ())), health.status != "Unhealthy")


def _section_from_text(text: str) -> _GroupConditions:
    def line(name: str) -> str:
        return match[1] if (match := re.search(rf"^ *{name}: *(.*)", text, re.MULTILINE)) else ""

    health = line("Health")
    sizes = {name: int(number) for name, number in re.findall(r"(\w+)=(\d{1,9})\b", health)}
    counts = _NodeCounts(
        _Registered(sizes.get("registered", 0), sizes.get("notStarted", 0)), sizes.get("longUnregistered", 0)
    )
    most = sizes.get("maxSize") if "cloudProviderTarget" in sizes and health.rstrip().endswith("))") else None
    return _GroupConditions(
        _Health(health.partition(" ")[0], sizes.get("cloudProviderTarget", 0), most, counts),
        _ScaleUpCondition(line("ScaleUp").partition(" ")[0]),
    )


def _from_text(text: str) -> AutoscalerStatus:
    cluster_wide, *rest = re.split(r"^ *Name: *(.*)$", text, flags=re.MULTILINE)
    health = _section_from_text(cluster_wide).health.status
    if health not in ("Healthy", "Unhealthy"):
        return AutoscalerStatus(problem=_STARTING)
    sections = zip(rest[::2], map(_section_from_text, rest[1::2]), strict=True)
    return AutoscalerStatus(tuple(_group(name.strip(), section) for name, section in sections), health == "Healthy")


def read_status(config_map: StatusConfigMap) -> AutoscalerStatus:
    text = config_map.data.status
    if text.strip() == "Initializing":
        return AutoscalerStatus(problem=_STARTING)
    if re.search("^Cluster-wide:", text, re.MULTILINE):
        return _from_text(text)
    try:
        return _from_yaml(text)
    except (InputError, msgspec.ValidationError):
        return AutoscalerStatus(problem="the autoscaler's status is in an unknown format")


def seconds_of(go_time: str) -> float | None:
    """Parse a time in Go's layout. It has up to nine decimals, and fractions of a second play no part here."""
    try:
        return datetime.strptime(re.sub(r"\.\d+", "", go_time), "%Y-%m-%d %H:%M:%S %z").timestamp()
    except ValueError:
        return None
