"""The CapacityProbe's spec, read from what the API server or a file holds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from exporter.model.errors import InputError
from exporter.model.kinds import WORKLOAD_KINDS
from exporter.model.meta import View
from exporter.model.pod import Template
from exporter.model.workloads import Workload, WorkloadRef
from exporter.probes.schema import Reader, check_size, invalid
from exporter.probes.template import read_template
from exporter.probes.values import at_most, check_each, one_of

MAX_GROUP_KEYS = 8
MAX_SURVIVE_KEYS = 4
SEVERITIES = ("Info", "Warning", "Critical")

ProbeKey = tuple[str, str]


class _Written(View, frozen=True):
    template: Any = None
    workload_ref: WorkloadRef | None = None
    min_headroom: int | None = None
    severity: str = "Warning"
    per_node_metrics: bool = True
    group_by: tuple[str, ...] = ()
    survive: tuple[str, ...] = ()


@dataclass(frozen=True)
class ProbeSpec:
    template: Template | None = None
    workload_ref: WorkloadRef | None = None
    manifest: Workload | None = None  # the referenced workload, when it comes from a file rather than the cluster
    min_headroom: int | None = None
    severity: str = "Warning"
    per_node_metrics: bool = True
    group_by: tuple[str, ...] = ()
    survive: tuple[str, ...] = ()
    unknown_fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Probe:
    namespace: str
    name: str
    spec: ProbeSpec = field(default_factory=ProbeSpec)
    problem: str = ""  # why the spec cannot be evaluated
    uid: str = ""
    generation: int = 0

    @property
    def key(self) -> ProbeKey:
        return self.namespace, self.name


def label_keys(keys: tuple[str, ...], limit: int, path: str) -> tuple[str, ...]:
    at_most(len(keys), limit, "keys", path)
    check_each("label key", keys, path)
    return tuple(dict.fromkeys(keys))


def read_spec(data: object) -> ProbeSpec:
    check_size(data, "spec")
    reader = Reader()
    written = reader.read({} if data is None else data, _Written, "spec")
    if (written.template is None) == (written.workload_ref is None):
        raise invalid("spec", "exactly one of template and workloadRef is required")
    if reference := written.workload_ref:
        one_of(reference.kind, WORKLOAD_KINDS, "spec.workloadRef.kind")
        if not 0 < len(reference.name) <= 253:
            raise invalid("spec.workloadRef.name", "is required, and has at most 253 characters")
        group = WORKLOAD_KINDS[reference.kind].group
        if reference.api_version and reference.api_version.partition("/")[0] != group:
            raise invalid("spec.workloadRef.apiVersion", f"only the {reference.kind} of the {group} group is known")
    if written.min_headroom is not None and written.min_headroom < 0:
        raise invalid("spec.minHeadroom", "must not be negative")
    one_of(written.severity, SEVERITIES, "spec.severity")
    return ProbeSpec(
        template=None if written.template is None else read_template(written.template, "spec.template", reader),
        workload_ref=written.workload_ref,
        min_headroom=written.min_headroom,
        severity=written.severity,
        per_node_metrics=written.per_node_metrics,
        group_by=label_keys(written.group_by, MAX_GROUP_KEYS, "spec.groupBy"),
        survive=label_keys(written.survive, MAX_SURVIVE_KEYS, "spec.survive"),
        unknown_fields=tuple(reader.unknown),
    )


def read_probe(body: dict[str, Any]) -> Probe:
    """Never fails for the spec's sake: a probe that cannot be read is one that says why."""
    meta, written = body["metadata"], body.get("spec")
    try:
        spec, problem = read_spec(written), ""
    except InputError as error:
        severity = written.get("severity") if isinstance(written, dict) else None
        spec, problem = ProbeSpec(severity=severity) if severity in SEVERITIES else ProbeSpec(), str(error)
    namespace = meta.get("namespace") or "default"
    return Probe(namespace, meta["name"], spec, problem, meta.get("uid") or "", meta.get("generation") or 0)
