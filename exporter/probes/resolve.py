"""The pipeline's first step: from a probe to the pod that would be created, and how many are wanted."""

from dataclasses import dataclass

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.model.errors import InputError
from exporter.model.selectors import LabelSelector
from exporter.probes.spec import Probe
from exporter.queues.jobs import Job, doubt_about_queue, job_of, job_of_template
from exporter.schema.pod_template import check_comparisons
from exporter.workloads.adapter import Adapter
from exporter.workloads.adapters import adapt, is_daemon_set
from exporter.workloads.admitted import checked_next_pods
from exporter.workloads.demand import Demand, demand_of, diagnostics_of_pod_set, pod_sets_to_count
from exporter.workloads.revisions import NextPod


@dataclass(frozen=True)
class Subject:
    """A probe's template, or one pod set of its workload."""

    pods: list[NextPod]  # several where the controller may create any of them
    demand: Demand
    diagnostics: Diagnostics
    adapter: Adapter | None = None  # None for a probe with a template

    def controller_of(self, pod: NextPod) -> tuple[str, LabelSelector | None]:
        if self.adapter:
            return self.adapter.controller_of(pod)
        owner = pod.template.metadata.controller
        return f"{owner.kind}/{owner.name}" if owner else "", None


def job_of_probe(probe: Probe, subjects: list[Subject], snapshot: Snapshot) -> Job | None:
    """Return the job that the probe counts, if its pods have a queue or are a gang, and the queue is known.

    To wait in a queue is normal. So if no queue is found at all, only a question about further jobs is left unknown.
    """
    first, found = subjects[0], Diagnostics(snapshot.unreadable)
    if first.adapter:
        job = job_of(first.adapter.whole, found, is_stored=probe.manifest is None)
    else:
        job = job_of_template(first.pods[0], snapshot, found)
    if doubt := job and doubt_about_queue(job, snapshot):
        is_unknown = doubt.where or probe.spec.min_headroom or probe.manifest
        found.mark_inexact(doubt if is_unknown else str(doubt))
    for subject in subjects:
        subject.diagnostics.absorb(found)
    return None if doubt else job


def resolve(probe: Probe, snapshot: Snapshot, diagnostics: Diagnostics) -> list[Subject]:
    if probe.problem:
        raise InputError(probe.problem)
    spec, key = probe.spec, probe.workload
    for path in probe.unknown_fields:
        # On a cluster that is newer than we model, it may well be one that the scheduler reads.
        tell = diagnostics.mark_inexact if snapshot.version.warning else diagnostics.note
        tell(f"{path} is not a field that this version knows, and was ignored")
    if spec.template:
        check_comparisons(spec.template.spec, snapshot.version, is_stored=False)
        pod = NextPod(spec.template).named(probe.namespace, probe.name)
        return [Subject([pod], Demand(spec.min_headroom), diagnostics)]
    assert key
    assert key.workload_kind
    if is_daemon_set(key.workload_kind) and spec.survive:
        raise InputError("survive does not apply to a DaemonSet, whose pods are not moved to other nodes")
    adapter = adapt(key.workload_kind, probe.manifest, snapshot) if probe.manifest else key.find(snapshot)
    pod_sets, subjects = pod_sets_to_count(adapter, diagnostics), []
    for pod_set in pod_sets:
        own = diagnostics_of_pod_set(pod_set, pod_sets, diagnostics)
        demand = demand_of(pod_set, own).with_min_headroom(spec.min_headroom)
        pods = checked_next_pods(pod_set, own, is_stored=probe.manifest is None)
        subjects.append(Subject(pods, demand, own, pod_set))
    return subjects
