"""The CapacityProbe's spec, read from what the API server or a file holds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from exporter.model.config import COUNT_ON, SEVERITIES, ClusterConfig
from exporter.model.errors import InputError
from exporter.model.meta import Int64, View
from exporter.model.pod import Template
from exporter.model.workload_kinds import WorkloadKind
from exporter.model.workloads import Workload, WorkloadRef
from exporter.schema.pod_template import check_template
from exporter.schema.reader import Reader, check_size, invalid
from exporter.schema.values import at_most, check_each, one_of
from exporter.workloads.adapters import kinds_behind
from exporter.workloads.naming import WorkloadKey, check_reference, key_of_reference, kind_named

MAX_GROUP_KEYS = 8
MAX_SURVIVE_KEYS = 4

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


@dataclass(frozen=True, slots=True)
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
    key: ProbeKey = field(init=False, compare=False, repr=False)  # stored, so that dictionaries share one tuple

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", (self.namespace, self.name))

    @property
    def is_discovered(self) -> bool:
        """Whether it was discovered. It then has no object, and is called KIND/NAME, which no object can be."""
        return "/" in self.name

    def count_on(self, config: ClusterConfig) -> tuple[str, ...]:
        """What its headroom includes. Every question about a workload has the same default."""
        if self.spec.count_on is not None:
            return self.spec.count_on
        return config.workload_count_on if self.spec.workload_ref else config.count_on

    @property
    def workload(self) -> WorkloadKey | None:
        reference = self.spec.workload_ref
        return key_of_reference(reference, self.namespace) if reference else None

    @property
    def kinds_needed(self) -> list[WorkloadKind]:
        kind = self.spec.workload_ref and kind_named(self.spec.workload_ref)
        return kinds_behind(kind) if kind else []


def label_keys(keys: tuple[str, ...], limit: int, path: str) -> tuple[str, ...]:
    at_most(len(keys), limit, "keys", path)
    check_each("label key", keys, path)
    return tuple(dict.fromkeys(keys))


def read_spec(data: object, reader: Reader) -> ProbeSpec:
    check_size(data, "spec")
    written = reader.read({} if data is None else data, ProbeSpec, "spec")
    if (written.template is None) == (written.workload_ref is None):
        raise invalid("spec", "exactly one of template and workloadRef is required")
    if written.workload_ref:
        check_reference(written.workload_ref, "spec.workloadRef")
    if written.min_headroom is not None and written.min_headroom < 0:
        raise invalid("spec.minHeadroom", "must not be negative")
    one_of(written.severity, SEVERITIES, "spec.severity")
    for index, word in enumerate(written.count_on or ()):
        one_of(word, COUNT_ON, f"spec.countOn[{index}]")
    if written.template:
        check_template(written.template, "spec.template")
    return replace(
        written,
        group_by=label_keys(written.group_by, MAX_GROUP_KEYS, "spec.groupBy"),
        survive=label_keys(written.survive, MAX_SURVIVE_KEYS, "spec.survive"),
    )


def read_probe(body: dict[str, Any]) -> Probe:
    """Read a CapacityProbe. One whose spec is invalid becomes a probe that says why."""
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
