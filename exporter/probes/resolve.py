"""The pipeline's first step: from a probe to the pod that would be created, and how many are wanted."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError, shown
from exporter.model.missing import MissingData, UnknownReason
from exporter.model.pod import Template
from exporter.model.selectors import LabelSelector
from exporter.model.workload_kinds import DEPLOYMENT_CONFIGS, WorkloadKind, is_daemon_set, kind_named
from exporter.model.workloads import QUEUE_NAME, TEMPLATE_HASH, Workload
from exporter.probes.daemons import next_daemon_pod
from exporter.probes.demand import Demand, demand_of
from exporter.probes.revisions import REVISION_LABELS, NextPod, is_same_pod, next_pods
from exporter.probes.spec import Probe
from exporter.probes.template import check_comparisons, check_spec
from exporter.probes.workloads import children_of, find_workload, pods_of, with_own_template


@dataclass(frozen=True)
class Subject:
    pods: list[NextPod]  # several where the controller may create any of them
    demand: Demand
    kind: WorkloadKind | None = None
    workload: Workload | None = None

    def owner_of(self, template: Template) -> tuple[str, LabelSelector | None]:
        """The pod's controller as KIND/NAME, and its selector where that is known without its name."""
        if not (self.kind and self.workload):
            owner = template.metadata.controller
            return f"{owner.kind}/{owner.name}" if owner else "", None
        selector = self.workload.spec.selector
        label = TEMPLATE_HASH if self.kind is kinds.DEPLOYMENTS else REVISION_LABELS.get(self.kind)
        if label is None:
            return f"{self.kind.name}/", selector
        selector, revision = selector or LabelSelector(), {label: template.metadata.labels[label]}
        child = kinds.REPLICATION_CONTROLLERS if self.kind == DEPLOYMENT_CONFIGS else kinds.REPLICA_SETS
        return f"{child.name}/", replace(selector, match_labels=selector.match_labels | revision)


def _next_of_daemon_set(kind: WorkloadKind, workload: Workload, rows: Ints, snapshot: Snapshot) -> NextPod:
    stored = snapshot[kind].get(workload.metadata.name, workload.metadata.namespace)
    is_edit = stored is not None and not is_same_pod(stored.template.spec, workload.template.spec)
    return next_daemon_pod(workload, rows, snapshot.pods.table, is_edit=is_edit)


def queue_doubt(queue: str) -> str:
    return f"Kueue has to admit the pods through the queue {shown(queue)}, and queues are not modelled"


def _doubt_queue(queue: str, probe: Probe, diagnostics: Diagnostics) -> None:
    """For a job to wait in its queue is normal. Only a question about further jobs is left unknown."""
    if queue:
        is_unknown = probe.spec.min_headroom or probe.manifest
        doubt = queue_doubt(queue)
        diagnostics.mark_inexact(MissingData(doubt, reason=UnknownReason.QUEUE) if is_unknown else doubt)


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
        _doubt_queue(spec.template.metadata.labels.get(QUEUE_NAME, ""), probe, diagnostics)
        return Subject([_named(NextPod(spec.template), probe)], Demand(spec.min_headroom))
    reference = spec.workload_ref
    assert reference
    kind = kind_named(reference)
    assert kind
    if is_daemon_set(kind) and spec.survive:
        raise InputError("survive does not apply to a DaemonSet, whose pods go with their nodes")
    if probe.manifest:
        workload = with_own_template(probe.manifest, snapshot)
    else:
        workload = find_workload(kind, reference.name, probe.namespace, snapshot)
    _doubt_queue(workload.queue, probe, diagnostics)
    children = children_of(kind, workload, snapshot)
    rows = pods_of(kind, workload, children, snapshot)
    demand = demand_of(kind, workload, children, rows, snapshot, diagnostics)
    if is_daemon_set(kind):
        pods = [_next_of_daemon_set(kind, workload, rows, snapshot)]
    else:
        pods = next_pods(kind, workload, children, rows, snapshot, diagnostics)
    for each in pods:
        check_spec(each.template.spec, f"{kind.name} {workload.metadata.name}: template.spec")
        check_comparisons(each.template.spec, snapshot.version, is_stored=probe.manifest is None)
    demand = dataclasses.replace(demand, min_headroom=spec.min_headroom)
    return Subject([_named(each, probe) for each in pods], demand, kind, workload)


def _named(pod: NextPod, probe: Probe) -> NextPod:
    meta = replace(pod.template.metadata, name=probe.name.rpartition("/")[2], namespace=probe.namespace)
    return dataclasses.replace(pod, template=replace(pod.template, metadata=meta))
