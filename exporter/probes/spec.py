"""The CapacityProbe's spec, read from what the API server or a file holds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from exporter.model.config import COUNT_ON
from exporter.model.errors import InputError
from exporter.model.kinds import WORKLOAD_KINDS
from exporter.model.meta import Int64, View
from exporter.model.pod import Template
from exporter.model.workloads import Workload, WorkloadRef
from exporter.probes.template import check_template
from exporter.schema.reader import Reader, check_size, invalid
from exporter.schema.values import at_most, check_each, one_of

MAX_GROUP_KEYS = 8
MAX_SURVIVE_KEYS = 4
SEVERITIES = ("Info", "Warning", "Critical")

ProbeKey = tuple[str, str]


class ProbeSpec(View, frozen=True):
    """The CRD's `spec`, field for field."""

    template: Template | None = None
    workload_ref: WorkloadRef | None = None
    min_headroom: Int64 | None = None
    severity: str = "Warning"
    per_node_metrics: bool = True
    group_by: tuple[str, ...] = ()
    survive: tuple[str, ...] = ()
    count_on: tuple[str, ...] | None = None  # None leaves it to the exporter's --count-on


@dataclass(frozen=True)
class Probe:
    namespace: str
    name: str
    spec: ProbeSpec = field(default_factory=ProbeSpec)
    problem: str = ""  # why the spec cannot be evaluated
    uid: str = ""
    generation: int = 0
    unknown_fields: tuple[str, ...] = ()  # paths in the template that may be fields of a newer Kubernetes
    manifest: Workload | None = None  # the referenced workload, when it comes from a file rather than the cluster
    written_template: dict[str, Any] | None = None  # whole, when it comes from a file, for a dry run

    @property
    def key(self) -> ProbeKey:
        return self.namespace, self.name


def label_keys(keys: tuple[str, ...], limit: int, path: str) -> tuple[str, ...]:
    at_most(len(keys), limit, "keys", path)
    check_each("label key", keys, path)
    return tuple(dict.fromkeys(keys))


def read_spec(data: object, reader: Reader) -> ProbeSpec:
    check_size(data, "spec")
    written = reader.read({} if data is None else data, ProbeSpec, "spec")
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
    for index, each in enumerate(written.count_on or ()):
        one_of(each, COUNT_ON, f"spec.countOn[{index}]")
    if written.template:
        check_template(written.template, "spec.template")
    return replace(
        written,
        group_by=label_keys(written.group_by, MAX_GROUP_KEYS, "spec.groupBy"),
        survive=label_keys(written.survive, MAX_SURVIVE_KEYS, "spec.survive"),
    )


def read_probe(body: dict[str, Any]) -> Probe:
    """Never fails for the spec's sake: a probe that cannot be read is one that says why."""
    meta, written = body["metadata"], body.get("spec")
    reader = Reader()
    try:
        spec, problem = read_spec(written, reader), ""
    except InputError as error:
        severity = written.get("severity") if isinstance(written, dict) else None
        spec, problem = ProbeSpec(severity=severity) if severity in SEVERITIES else ProbeSpec(), str(error)
    namespace = meta.get("namespace") or "default"
    return Probe(
        namespace,
        meta["name"],
        spec,
        problem,
        meta.get("uid") or "",
        meta.get("generation") or 0,
        tuple(reader.unknown),
    )
