"""Takes a scenario's jobs through their queues in turn. Each is admitted, waits its turn, or would never run."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from exporter.admission.defaults import with_container_defaults
from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, NONE, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.model import kinds
from exporter.model.kueue import POD_GROUP
from exporter.model.requests import effective_requests
from exporter.model.words import counted, first_few
from exporter.model.workloads import QUEUE_NAME
from exporter.queues.admission import Admissions, Batch, Turns
from exporter.queues.changes import Usage, with_catalogs, with_usage, with_volcano_usage, without_jobs
from exporter.queues.gangs import named_group
from exporter.queues.jobs import Job, admissions_of, doubt_about_queue, job_of, job_of_template
from exporter.queues.kueue import has_kueue, kueue_of
from exporter.queues.running import JobsPods, gated_by_kueue
from exporter.queues.stops import Stop, StopReason
from exporter.queues.workloads import QueuedJob, queued_job_of
from exporter.scenarios.empty_nodes import AdmittedPods, EmptyNodes, refusal_by
from exporter.scenarios.job_pods import Grant
from exporter.scenarios.release import Manifest
from exporter.trials.demands import Demands, HookPhase, WaitingJob
from exporter.trials.pod_maker import NewObjects
from exporter.trials.start import TrialStart
from exporter.workloads.adapter import Adapter
from exporter.workloads.adapters import adapt, is_daemon_set
from exporter.workloads.admitted import admit_pod
from exporter.workloads.naming import WorkloadKey
from exporter.workloads.revisions import NextPod

_MOST_NAMED = 3


def _with_pods(job: Job, counts: Sequence[int]) -> Job:
    pod_sets = [pod_set._replace(pods=pods) for pod_set, pods in zip(job.pod_sets, counts, strict=True)]
    return dataclasses.replace(job, pod_sets=pod_sets)


def _size_of(job: Job) -> list[tuple[int, dict[str, int]]]:
    return [(one.pods, effective_requests(with_container_defaults(one.pod.template.spec))) for one in job.pod_sets]


def _outdated(adapter: Adapter) -> Ints:
    """Return the pods that a manifest's rollout replaces."""
    rolls_out = adapter.has_rollouts and not adapter.workload.spec.paused
    return np.concatenate([NO_ROWS, *(pod_set.outdated_rows() for pod_set in adapter.pod_sets() if rolls_out)])


def pod_of(manifest: Manifest) -> NextPod:
    return NextPod(manifest.workload.template).named(manifest.key.namespace, manifest.key.name)


def _group_of(manifest: Manifest) -> object:
    """Return what the Pods of one job have in common."""
    meta, spec = manifest.workload.template.metadata, manifest.workload.template.spec
    group = meta.labels.get(POD_GROUP) or named_group(meta, spec) or manifest.key
    return manifest.key.namespace, manifest.phase, group, spec.workload_ref


class Queueing:
    def __init__(
        self, new: NewObjects, manifests: Collection[Manifest], start: Callable[[Demands], TrialStart]
    ) -> None:
        """`start` begins a trial with the nodes that the question may count on."""
        self._new, self._demands, self._manifests, self._start = new, new.demands, manifests, start
        self._snapshot = self._of_volcano = new.demands.snapshot
        self._turns: Turns = {}
        self._usage: list[Usage] = []
        self._victims: list[QueuedJob] = []
        self._grants: list[tuple[Grant, bool]] = []
        self._joined: dict[WorkloadKey, str] = {}  # with the LocalQueue, which Kueue puts in a label
        self._started_pods: set[WorkloadKey] = set()

    @cached_property
    def _empty_nodes(self) -> EmptyNodes:
        return EmptyNodes(self._snapshot, self._start)

    def job_of(self, adapter: Adapter, *, is_manifest: bool) -> Job | None:
        """Return one job of a workload that has a queue or is a gang."""
        if not (has_kueue(self._snapshot) or adapter.is_batch or adapter.workload.spec.pod_sets):
            return None
        if is_daemon_set(adapter.kind) or adapter.workload.has_ended:
            return None
        job = job_of(adapter, found := Diagnostics(self._snapshot.unreadable), is_stored=not is_manifest)
        if job and not (job.local_queue and job.pod_sets[0].pod.template.metadata.annotations.group_size):
            job = _with_pods(job, [pod_set.pods_of_job() for pod_set in adapter.pod_sets()])  # others may fill its gang
        if job:
            self._demands.diagnostics.absorb(found, f"{job.key.namespace}/{job.key.label}: ")
        return job if job and job.pods else None

    def runs_already(self, manifest: Manifest, job: Job) -> bool:
        """Say whether the cluster has admitted this job, so that applying its manifest again changes nothing."""
        if manifest.is_hook or not manifest.key.stored_in(self._snapshot):
            return False
        stored, queued = manifest.key.find(self._snapshot), queued_job_of(manifest.key, self._snapshot)
        # Kueue edits the template of a job that it admits, so only the sizes can be compared.
        same = job_of(stored, Diagnostics()) if (queued.cluster_queue if queued else len(stored.rows)) else None
        return same is not None and (not job.local_queue or _size_of(same) == _size_of(job))

    def _leaving(self) -> Iterator[tuple[QueuedJob, Ints]]:
        """Yield the Workloads that the release replaces or submits again, with their pods."""
        pods, outdated = JobsPods(self._snapshot), [NO_ROWS]
        for manifest in self._manifests:
            if (kind := manifest.key.workload_kind) and manifest.key.stored_in(self._snapshot):
                adapter = adapt(kind, manifest.workload, self._snapshot)
                if not adapter.IS_JOB:
                    outdated.append(_outdated(adapter))
                elif queued := queued_job_of(manifest.key, self._snapshot):
                    job = self.job_of(adapter, is_manifest=True)
                    yield from [pods.of(queued)[:2]] if job and not self.runs_already(manifest, job) else ()
        if replaced := set(np.concatenate(outdated).tolist()):
            for queued, rows, is_of_pods in map(pods.of, kueue_of(self._snapshot).jobs):
                yield from [(queued, rows)] if is_of_pods and not replaced.isdisjoint(rows.tolist()) else ()

    @cached_property
    def _of_kueue(self) -> Snapshot:
        """The cluster in which Kueue admits the scenario's jobs."""
        if not (leaving := dict(self._leaving())):
            return self._snapshot
        what_if = WhatIf(without_jobs(self._snapshot, leaving))
        what_if.evict(np.concatenate(list(leaving.values())))
        return what_if.snapshot

    def _admissions(self, job: Job, pods: AdmittedPods, jobs: int, *, holds_quota: bool) -> Admissions:
        requests = [each[0].requests for each in pods]
        if job.local_queue:
            found = admissions_of(job, requests, self._of_kueue, jobs, self._turns if holds_quota else {**self._turns})
            self._usage += [(found.queue, batch.usage, batch.jobs) for batch in found.batches if holds_quota]
            self._victims += [victim for batch in found.batches for victim in batch.victims if holds_quota]
            return found
        found = admissions_of(job, requests, self._of_volcano, jobs)
        found.batches = [batch._replace(jobs=jobs) for batch in found.batches]
        if found.queue and found.batches and holds_quota:
            self._of_volcano = with_volcano_usage(self._of_volcano, found.queue, job.total_of(requests))
        return found

    def _doubt(self, key: WorkloadKey, doubt: str) -> None:
        self._demands.diagnostics.mark_inexact(f"{key.namespace}/{key.label}: {doubt}")

    def _wait(self, key: WorkloadKey, pods: int, queue: str, stop: Stop) -> None:
        self._demands.waiting.append(WaitingJob(key.namespace, key.label, pods, queue, stop.reason.value, stop.message))

    def _preempt(self, key: WorkloadKey, batches: Sequence[Batch]) -> None:
        if victims := [victim for batch in batches for victim in batch.victims]:
            self._demands.deleted += [found.rows for found in map(JobsPods(self._snapshot).of, victims)]
            names = first_few([f"{victim.namespace}/{victim.key.label}" for victim in victims], _MOST_NAMED)
            self._doubt(key, f"it is admitted only if Kueue preempts {names}")

    def _grant(
        self, key: WorkloadKey, job: Job, pods: AdmittedPods, jobs: int, phase: HookPhase, *, is_proven: bool = False
    ) -> Grant:
        """A hook or a CronJob's run leaves its quota to the others. A job `is_proven` if one like it runs now."""
        grant = Grant(key, job, [Batch(jobs, job.counts)])
        self._joined |= {key: job.local_queue} if job.local_queue else {}
        if doubt := doubt_about_queue(job, self._snapshot):
            self._doubt(key, doubt)
            return grant
        found = self._admissions(job, pods, jobs, holds_quota=phase is HookPhase.MAIN)
        self._preempt(key, found.batches)
        for text in found.doubts:
            self._doubt(key, text)
        grant.batches = found.batches
        for pods_admitted in {sum(batch.counts) for batch in found.batches} - {job.pods}:
            self._demands.diagnostics.note(
                f"Kueue admits {key.namespace}/{key.label} with {pods_admitted:,} of its {job.pods:,} pods"
            )
        if found.jobs < jobs and (stop := found.stop):
            if stop.is_never:
                grant.refusal = refusal_by(stop)
            elif not (is_proven or stop.reason is StopReason.ADMISSION_CHECK):  # a check may bring its own nodes
                grant.refusal = self._empty_nodes.why_never(job, pods)
            if not grant.refusal:
                grant.waiting = jobs - found.jobs
                self._wait(key, grant.waiting * job.pods, found.queue, stop)
        return grant

    def _admitted_pods(self, job: Job) -> AdmittedPods:
        snapshot = self._snapshot
        return [
            list(admit_pod(one.pod, one.controller, snapshot, Diagnostics(snapshot.unreadable))) for one in job.pod_sets
        ]

    def start(self, key: WorkloadKey, job: Job, phase: HookPhase, names: Sequence[WorkloadKey] = ()) -> Ints:
        """Submit one job, and return its pods unless it waits. `names` are those of Pods that are a pod set each."""
        grant = self._grant(key, job, pods := self._admitted_pods(job), 1, phase)
        if grant.waiting:
            return NO_ROWS
        counts = grant.batches[0].counts if grant.batches else job.counts
        rows = [grant.pods(self._new, index, pods[index]).rows(count) for index, count in enumerate(counts)]
        self._demands.pod_names |= {own.item(): name.name for own, name in zip(rows, names, strict=False)}
        if job.local_queue or not job.pod_sets[0].pod.template.names_gang:  # or its PodGroup says how many it needs
            self._grants.append((grant, True))
        return np.concatenate(rows)

    def start_pod(self, manifest: Manifest) -> Ints | None:
        """Submit a Pod with the others of its group, and return their rows; None if it is in no queue or gang."""
        key, found = manifest.key, Diagnostics(self._snapshot.unreadable)
        if key in self._started_pods:
            return NO_ROWS
        if not (job := job_of_template(pod_of(manifest), self._snapshot, found)):
            return None
        self._demands.diagnostics.absorb(found, f"{key.namespace}/{key.label}: ")
        group = [one for one in self._manifests if one.key.kind == "Pod" and _group_of(one) == _group_of(manifest)]
        if job.local_queue and len(group) < job.pods:
            self._doubt(key, f"its group has {job.pods:,} pods, and only {len(group):,} are in the manifests")
        pod_sets = [job.pod_sets[0]._replace(name=one.key.name, pod=pod_of(one), pods=1) for one in group]
        self._started_pods.update(names := [one.key for one in group])
        return self.start(key, dataclasses.replace(job, pod_sets=pod_sets), manifest.phase, names)

    def scale(self, key: WorkloadKey, job: Job, adapter: Adapter, replicas: int, *, is_manifest: bool) -> Grant:
        """Submit a job for each replica that a workload lacks, or has to replace."""
        pod_sets, outdated = adapter.pod_sets(), _outdated(adapter) if is_manifest else NO_ROWS
        gone = np.append(gated_by_kueue(self._snapshot, adapter.rows), outdated if job.local_queue else NO_ROWS)
        missing = [max(0, one.pods_at(replicas) - len(np.setdiff1d(one.rows, gone))) for one in pod_sets]
        if job.local_queue:
            jobs = max(-(-pods // one.pods) for pods, one in zip(missing, job.pod_sets, strict=True) if one.pods)
        else:  # a gang's queue takes all the further pods or none
            job, jobs = _with_pods(job, missing), int(any(missing))
        if not jobs:
            return Grant(key, job, [])
        is_proven = not is_manifest and bool((self._snapshot.pods.node[adapter.rows] != NONE).any())
        grant = self._grant(key, job, pods := self._admitted_pods(job), jobs, HookPhase.MAIN, is_proven=is_proven)
        if job.local_queue:
            self._grants.append((grant, False))  # a rollout may replace a group's pods one by one
        if job.local_queue and len(outdated) and not (grant.refusal or doubt_about_queue(job, self._snapshot)):
            self._check_rollout(grant, pods, surges=any(one.surge(replicas, Diagnostics()) for one in pod_sets))
        return grant

    def _check_rollout(self, grant: Grant, pods: AdmittedPods, *, surges: bool) -> None:
        """The new pods were given the old ones' quota, which a rollout gives up only step by step."""
        key, job = grant.key, grant.job
        if grant.waiting:
            lacking = counted(grant.waiting * job.pods, "more pod")
            self._doubt(key, f"its rollout cannot finish until its queue admits {lacking}")
        elif surges and not (first := admissions_of(job, [one[0].requests for one in pods], self._snapshot, 1)).jobs:
            if first.stop and kueue_of(self._of_kueue).holding.get(first.queue):
                self._wait(key, job.pods, first.queue, first.stop)
            else:
                self._doubt(key, "its rollout cannot start, because its old pods hold all the quota that the queue has")

    def add_to(self, what_if: WhatIf) -> None:
        """Register the jobs as wholes, and show in the queues what they have taken."""
        self._demands.wholes += [whole for grant, is_gang in self._grants for whole in grant.wholes(are_gangs=is_gang)]
        if self._usage:
            after = with_usage(without_jobs(self._of_kueue, self._victims), self._usage)
            changed = {kind: after[kind] for kind in (kinds.CLUSTER_QUEUES, kinds.KUEUE_WORKLOADS)}
            what_if.snapshot = with_catalogs(what_if.snapshot, changed)
        if self._of_volcano is not self._snapshot:
            what_if.create(kinds.VOLCANO_QUEUES, self._of_volcano[kinds.VOLCANO_QUEUES])
        for key, queue in self._joined.items():
            if (kind := key.workload_kind) and (workload := key.stored_in(what_if.snapshot)) and not workload.queue:
                meta = replace(workload.metadata, labels=workload.metadata.labels | {QUEUE_NAME: queue})
                what_if.create(kind, [replace(workload, metadata=meta)])
