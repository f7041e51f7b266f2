"""What one job of a workload consists of, if a queue admits it or it is placed as a gang."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from exporter.admission.classes import priority_class
from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds, kueue
from exporter.model.errors import InputError, shown
from exporter.model.meta import Annotations, pack, unpack
from exporter.model.missing import MissingData, UnknownReason
from exporter.model.pod import PodSpec, TemplateSpec
from exporter.model.selectors import LabelSelector, as_integer
from exporter.model.workloads import Workload, WorkloadSpec
from exporter.queues.admission import MAX_JOBS, Admissions, Batch, Request, Turns, admit_copies
from exporter.queues.charge import charge_of
from exporter.queues.gangs import Gang, gang_of, gang_of_operator
from exporter.queues.kueue import DEFAULT_QUEUE, has_kueue, kueue_of, unreadable_of_kueue
from exporter.queues.stops import Stop, StopReason
from exporter.queues.volcano import admit_in_volcano
from exporter.queues.workloads import queued_job_of
from exporter.workloads.adapter import Adapter
from exporter.workloads.admitted import checked_next_pods
from exporter.workloads.naming import WorkloadKey, qualified_name
from exporter.workloads.revisions import NextPod

MAX_PODS_OF_JOB = 100_000
_MAIN = "main"  # Kueue's name for a job's only pod set


class JobPodSet(NamedTuple):
    name: str
    pod: NextPod
    controller: tuple[str, LabelSelector | None]
    pods: int
    min_pods: int | None = None  # for partial admission


@dataclass(frozen=True)
class Job:
    """A job whose pods are of use only together. It holds no snapshot."""

    key: WorkloadKey
    pod_sets: Sequence[JobPodSet]
    local_queue: str = ""
    priority_class: str = ""  # a WorkloadPriorityClass
    gang: Gang | None = None
    # The labels that Kueue has added to the node selector of the job that runs, and would not give to a copy.
    added_by_kueue: frozenset[str] = frozenset()

    @property
    def counts(self) -> list[int]:
        """The number of pods in each pod set."""
        return [pod_set.pods for pod_set in self.pod_sets]

    @property
    def pods(self) -> int:
        return sum(self.counts)

    def total_of(self, requests: Sequence[Mapping[str, int]]) -> Counter[str]:
        """Return what all its pods request, given the requests of one pod of each pod set."""
        total = Counter({"pods": self.pods})
        for of_pod, pod_set in zip(requests, self.pod_sets, strict=True):
            total.update({name: amount * pod_set.pods for name, amount in of_pod.items()})
        return total


def _count_in(annotation: str, key: str) -> int | None:
    if not annotation:
        return None
    if (count := as_integer(annotation.strip())) is None or not 0 < count <= MAX_PODS_OF_JOB:
        raise InputError(
            f"the annotation {key} must be a number from 1 to {MAX_PODS_OF_JOB:,}, not {shown(annotation)}"
        )
    return count


def joins_default_queue(namespace: str, snapshot: Snapshot) -> bool:
    return snapshot[kinds.LOCAL_QUEUES].packed(DEFAULT_QUEUE, namespace) is not None


def _local_queue(workload: Workload, snapshot: Snapshot, diagnostics: Diagnostics, *, is_new: bool) -> str:
    """Kueue labels a job with the default queue when it is created, so a stored one has the label already."""
    if workload.queue or not (is_new and joins_default_queue(workload.metadata.namespace, snapshot)):
        return workload.queue
    diagnostics.note(f"the pods name no queue, so Kueue puts them in the namespace's LocalQueue {DEFAULT_QUEUE}")
    return DEFAULT_QUEUE


def _whole_job(job: Job, gang: Gang | None, diagnostics: Diagnostics) -> Job | None:
    """Add the gang. A single template stands for as many pods as its group needs."""
    first, *others = job.pod_sets
    annotations = first.pod.template.metadata.annotations
    size = _count_in(annotations.group_size, "kueue.x-k8s.io/pod-group-total-count") if job.local_queue else None
    size = max(size or 0, gang.min_member if gang else 0)
    if size > job.pods and not others:
        job = dataclasses.replace(job, pod_sets=[first._replace(pods=size)])
    elif size > job.pods:
        diagnostics.mark_inexact(
            f"the pod group requires {size:,} pods, but only this workload's {job.pods:,} are counted"
        )
    if job.pods > MAX_PODS_OF_JOB:
        raise InputError(f"one job has {job.pods:,} pods, and the limit is {MAX_PODS_OF_JOB:,}")
    return dataclasses.replace(job, gang=gang) if job.pods and (job.local_queue or gang) else None


def job_of_template(pod: NextPod, snapshot: Snapshot, diagnostics: Diagnostics) -> Job | None:
    """Return the job of which a probe's template, or a bare Pod, is one pod."""
    meta = pod.template.metadata
    workload = Workload(replace(Workload().metadata, namespace=meta.namespace), WorkloadSpec(pod.template))
    job = Job(
        WorkloadKey(meta.namespace, "Pod", meta.name),
        [JobPodSet(_MAIN, pod, ("", None), 1)],
        _local_queue(workload, snapshot, diagnostics, is_new=True),
        workload.label_of_jobs(kueue.PRIORITY_CLASS),
    )
    return _whole_job(job, gang_of(meta, pod.template.spec, snapshot, diagnostics), diagnostics)


def _as_submitted(job: Job, snapshot: Snapshot) -> Job:
    """Undo what Kueue and the job's progress have changed in a stored job. Its Workload has the original."""
    queued = queued_job_of(job.key, snapshot)
    originals = {one.name: one for one in unpack(queued.pod_sets, tuple[kueue.PodSet, ...])} if queued else {}
    found = [originals.get(pod_set.name) for pod_set in job.pod_sets]
    if not (queued and all(found)):
        return job
    pod_sets, written = [], set[str]()
    for pod_set, original in zip(job.pod_sets, filter(None, found), strict=True):
        template, spec = pod_set.pod.template, original.template.spec
        restored = replace(template.spec, node_selector=spec.node_selector, tolerations=spec.tolerations)
        pod = dataclasses.replace(pod_set.pod, template=replace(template, spec=restored))
        pod_sets.append(pod_set._replace(pod=pod, pods=original.count))
        written.update(spec.node_selector)
    known = kueue_of(snapshot)
    flavors = [known.flavors[name] for name, _ in queued.usage if name in known.flavors]
    added = {key for flavor in flavors for key in (*flavor.node_labels, *known.levels.get(flavor.topology_name, ()))}
    return dataclasses.replace(job, pod_sets=pod_sets, added_by_kueue=frozenset(added - written))


def job_of(adapter: Adapter, diagnostics: Diagnostics, *, is_stored: bool = True) -> Job | None:
    """Return one job of a workload; None if it has no queue and is no gang."""
    workload, snapshot, adapters = adapter.workload, adapter.snapshot, adapter.pod_sets()
    is_new = adapter.kind is kinds.CRON_JOBS or not adapter.stored
    queue = next(filter(None, (one.workload.queue for one in adapters)), "")
    queue = queue or _local_queue(workload, snapshot, diagnostics, is_new=is_new)
    if not (adapters and (queue or any(one.is_batch for one in adapters))):
        return None
    min_pods = _count_in(workload.annotation(kueue.MIN_PARALLELISM), kueue.MIN_PARALLELISM)
    pod_sets = []
    for one in adapters:
        pod = checked_next_pods(one, diagnostics, is_stored=is_stored)[0]
        pod_sets.append(JobPodSet(one.pod_set or _MAIN, pod, one.controller_of(pod), one.pods_of_job(), min_pods))
    key = WorkloadKey(adapter.namespace, qualified_name(adapter.full_kind), adapter.name)
    job = Job(key, pod_sets, queue, workload.label_of_jobs(kueue.PRIORITY_CLASS))
    template = pod_sets[0].pod.template
    if template.names_gang:
        gang = gang_of(template.metadata, template.spec, snapshot, diagnostics)
    else:
        gang = gang_of_operator(template.metadata, template.spec) if not queue else None
    return _whole_job(_as_submitted(job, snapshot) if is_stored and adapter.IS_JOB else job, gang, diagnostics)


def _topology_request(annotations: Annotations) -> kueue.TopologyRequest:
    return kueue.TopologyRequest(
        annotations.required_topology,
        annotations.preferred_topology,
        annotations.unconstrained_topology == "true",
        annotations.slice_topology,
        annotations.pod_set_group,
    )


def _priority(job: Job, snapshot: Snapshot) -> int | None:
    """Return the job's priority in its queue; None if it names a WorkloadPriorityClass that does not exist."""
    if job.priority_class:
        own = snapshot[kinds.WORKLOAD_PRIORITY_CLASSES].get(job.priority_class)
        return own.value if own else None
    names = (pod_set.pod.template.spec.priority_class_name for pod_set in job.pod_sets)
    of_pods = priority_class(next(filter(None, names), ""), snapshot[kinds.PRIORITY_CLASSES])
    return of_pods.value if of_pods else 0


def _in_kueue(job: Job, snapshot: Snapshot, most: int, turns: Turns | None) -> Admissions:
    if (priority := _priority(job, snapshot)) is None:
        message = f"the WorkloadPriorityClass {job.priority_class} does not exist"
        return Admissions(job.local_queue, stop=Stop(StopReason.MISSING, message, is_never=True))
    pod_sets = [
        kueue.PodSet(
            one.name,
            one.pods,
            one.min_pods,
            kueue.PodSetTemplate(unpack(pack(one.pod.template.spec), PodSpec)),
            _topology_request(one.pod.template.metadata.annotations),
        )
        for one in job.pod_sets
    ]
    namespace = job.key.namespace
    request = Request(namespace, job.local_queue, priority, charge_of(pack(pod_sets), namespace, snapshot))
    return admit_copies(request, snapshot, most, turns)


def with_flavors(spec: TemplateSpec, job: Job, flavors: Sequence[str], snapshot: Snapshot) -> TemplateSpec:
    """Return a pod's spec once Kueue has lifted its gates and added the flavors' labels and tolerations."""
    if not job.local_queue:
        return spec
    selector = {key: value for key, value in spec.node_selector.items() if key not in job.added_by_kueue}
    tolerations = spec.tolerations
    for flavor in map(kueue_of(snapshot).flavors.__getitem__, flavors):
        selector, tolerations = flavor.node_labels | selector, tolerations + flavor.tolerations
    gates = tuple(gate for gate in spec.scheduling_gates if not gate.name.startswith("kueue.x-k8s.io/"))
    return replace(spec, node_selector=selector, tolerations=tuple(dict.fromkeys(tolerations)), scheduling_gates=gates)


def _doubt_about_volcano(queue: str, snapshot: Snapshot) -> MissingData | None:
    """Volcano always has a default queue, so a cluster without any was not read in full."""
    if len(snapshot[kinds.VOLCANO_QUEUES]) or kinds.VOLCANO_QUEUES in snapshot.unreadable:
        return snapshot.unreadable.get(kinds.VOLCANO_QUEUES)
    missing = f"the pods are in the Volcano queue {shown(queue)}, but no queue of Volcano was found"
    return MissingData(missing, reason=UnknownReason.QUEUE)


def doubt_about_queue(job: Job, snapshot: Snapshot) -> MissingData | None:
    """Return why it is not known what the job's queue would admit."""
    if not job.local_queue:
        return _doubt_about_volcano(job.gang.volcano_queue, snapshot) if job.gang and job.gang.volcano_queue else None
    if unreadable := unreadable_of_kueue(snapshot, job.key.namespace):
        return unreadable
    missing = f"the pods name the Kueue queue {shown(job.local_queue)}, but no ClusterQueue or LocalQueue was found"
    return None if has_kueue(snapshot) else MissingData(missing, reason=UnknownReason.QUEUE)


def admissions_of(
    job: Job,
    requests: Sequence[Mapping[str, int]],
    snapshot: Snapshot,
    most: int = MAX_JOBS,
    turns: Turns | None = None,
) -> Admissions:
    """Return the copies of the job that its queue admits. `requests` are those of one real pod of each pod set."""
    counts, volcano_queue = job.counts, job.gang.volcano_queue if job.gang else ""
    if not (job.local_queue or volcano_queue):
        return Admissions("", [Batch(most, counts)])
    if job.local_queue:
        return _in_kueue(job, snapshot, most, turns)
    return admit_in_volcano(volcano_queue, job.total_of(requests), counts, snapshot)
