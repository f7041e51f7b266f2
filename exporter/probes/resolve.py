"""The pipeline's first step: from a probe to the pod that would be created, and how many are wanted."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.model.errors import InputError
from exporter.model.pod import Template
from exporter.model.selectors import LabelSelector
from exporter.model.workloads import TEMPLATE_HASH
from exporter.probes.demand import Demand, demand_of
from exporter.probes.revisions import NextPod, next_pods
from exporter.probes.spec import Probe
from exporter.probes.template import check_comparisons, check_spec
from exporter.probes.workloads import children_of, find_workload, pods_of


@dataclass(frozen=True)
class Subject:
    pods: list[NextPod]  # several where the controller may create any of them
    demand: Demand
    kind: str = ""  # of the workload
    selector: LabelSelector | None = None

    def owner_of(self, template: Template) -> tuple[str, LabelSelector | None]:
        """The pod's controller as KIND/NAME, and its selector where that is known without its name."""
        if not self.kind:
            owner = template.metadata.controller
            return f"{owner.kind}/{owner.name}" if owner else "", None
        if self.kind != "Deployment":
            return f"{self.kind}/", self.selector
        selector, revision = self.selector or LabelSelector(), template.metadata.labels[TEMPLATE_HASH]
        return "ReplicaSet/", replace(selector, match_labels=selector.match_labels | {TEMPLATE_HASH: revision})


def resolve(probe: Probe, snapshot: Snapshot, diagnostics: Diagnostics) -> Subject:
    if probe.problem:
        raise InputError(probe.problem)
    spec = probe.spec
    for path in probe.unknown_fields:
        # On a cluster that is newer than we model, it may well be one that the scheduler reads.
        tell = diagnostics.mark_inexact if snapshot.version.warning else diagnostics.note
        tell(f"{path} is not a field that this version knows, and was ignored")

    if spec.template:
        check_comparisons(spec.template.spec, snapshot.version, is_stored=False)
        return Subject([_named(NextPod(spec.template), probe)], Demand(spec.min_headroom))
    assert spec.workload_ref
    kind = spec.workload_ref.kind
    workload = probe.manifest or find_workload(spec.workload_ref, probe.namespace, snapshot)
    children = children_of(kind, workload, snapshot)
    rows = pods_of(kind, workload, children, snapshot)
    demand = demand_of(kind, workload, children, rows, snapshot, diagnostics)
    pods = next_pods(kind, workload, children, rows, snapshot, diagnostics)
    for each in pods:
        check_spec(each.template.spec, f"{kind} {workload.metadata.name}: template.spec")
        check_comparisons(each.template.spec, snapshot.version, is_stored=probe.manifest is None)
    demand = dataclasses.replace(demand, min_headroom=spec.min_headroom)
    return Subject([_named(each, probe) for each in pods], demand, kind, workload.spec.selector)


def _named(pod: NextPod, probe: Probe) -> NextPod:
    meta = replace(pod.template.metadata, name=probe.name, namespace=probe.namespace)
    return dataclasses.replace(pod, template=replace(pod.template, metadata=meta))
