"""The pipeline's first step: from a probe to the pod that would be created, and how many are wanted."""

from __future__ import annotations

from dataclasses import dataclass

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.model.errors import InputError
from exporter.model.pod import Template
from exporter.probes.spec import Probe
from exporter.probes.template import check_spec
from exporter.probes.workloads import find_workload, next_pod, requirements_of


@dataclass(frozen=True)
class Subject:
    template: Template
    required: dict[str, int]  # by source


def resolve(probe: Probe, snapshot: Snapshot, diagnostics: Diagnostics) -> Subject:
    if probe.problem:
        raise InputError(probe.problem)
    spec = probe.spec
    for path in probe.unknown_fields:
        diagnostics.note(f"{path} is not a field that this version knows, and was ignored")
    template, required = spec.template, {} if spec.min_headroom is None else {"spec": spec.min_headroom}
    if template is None:
        assert spec.workload_ref
        kind = spec.workload_ref.kind
        workload = probe.manifest or find_workload(spec.workload_ref, probe.namespace, snapshot)
        required |= requirements_of(kind, workload, snapshot, diagnostics)
        template = next_pod(kind, workload, snapshot, diagnostics)
        check_spec(template.spec, f"{kind} {workload.metadata.name}: template.spec")
    named = replace(template.metadata, name=probe.name, namespace=probe.namespace)
    return Subject(replace(template, metadata=named), required)
