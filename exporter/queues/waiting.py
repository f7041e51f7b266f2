"""Says where every unfinished job stands. `pending`, the metrics, the page and discovery all take it from here."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.conditions import timestamp
from exporter.model.kinds import Kind
from exporter.model.missing import MissingData
from exporter.queues.admission import Scheduler
from exporter.queues.job_pods import POD, UnboundPods, key_of_job
from exporter.queues.kueue import ClusterQueue, charge_of_job, has_kueue, kueue_of
from exporter.queues.kueue_says import stop_in
from exporter.queues.standing import (
    ABOUT_TO_START,
    BACKOFF,
    NO_QUEUE,
    QUEUE_NOT_READ,
    RUNS,
    JobState,
    Standing,
    Why,
    not_evaluated,
)
from exporter.queues.stops import Stop, StopReason
from exporter.queues.stuck import StuckPods, refused_of_job, why_uncreated
from exporter.queues.waiting_gangs import gang_standings
from exporter.queues.workloads import QueuedJob

_OF_QUEUE_ITSELF = (StopReason.MISSING, StopReason.MISCONFIGURED, StopReason.STOPPED)
_EVICTED = Why(JobState.WAITING, BACKOFF, "Kueue has evicted the job, and will queue it again")
_UNDER_CHECKS = Why(
    JobState.WAITING, StopReason.ADMISSION_CHECK.value, "the job has quota, and waits for an admission check"
)
_FITS = Why(JobState.WAITING, ABOUT_TO_START, "the job fits in the quota, so Kueue should be about to admit it")
_BEHIND = Stop(StopReason.STRICT_FIFO, "the ClusterQueue is StrictFIFO, and another job is ahead")
_why_of = lru_cache(maxsize=4_096)(Why.of)  # most jobs of a queue wait for the same reason


def _first_unreadable(of: tuple[Kind[Any], ...], snapshot: Snapshot) -> MissingData | None:
    return next(filter(None, map(snapshot.unreadable.get, of)), None)


class _KueueJobs:
    def __init__(self, snapshot: Snapshot, stuck: StuckPods) -> None:
        self._snapshot, self._kueue, self._stuck = snapshot, kueue_of(snapshot), stuck
        self._now = timestamp(snapshot.now)
        self._refusals: dict[tuple[str, str], Stop | None] = {}
        self._scheduler = Scheduler(snapshot)
        self._first_of: dict[ClusterQueue, QueuedJob] = {}
        self._if_unused: dict[tuple[ClusterQueue, bytes, str], Stop | None] = {}
        self._full: dict[ClusterQueue, Stop] = {}
        # Otherwise a queue or a flavor that seems to be missing may exist.
        self._sees_all_queues = has_kueue(snapshot) and not any(
            kind in snapshot.undecodable for kind in kinds.KUEUE_KINDS if kind is not kinds.KUEUE_WORKLOADS
        )

    def _untried(self, job: QueuedJob, queue: ClusterQueue, *, is_behind: bool) -> Stop | None:
        """Return what stops a job of which Kueue says nothing. Only the first that waits is worked out in full."""
        charge = charge_of_job(job, self._snapshot)
        if (alike := (queue, job.pod_sets, job.namespace)) not in self._if_unused:
            self._if_unused[alike] = self._scheduler.stop_of(queue, charge, if_unused=True)
        if stop := self._if_unused[alike]:
            return stop
        if is_behind:
            return _BEHIND
        if queue not in self._full and (stop := self._scheduler.stop_of(queue, charge)):
            self._full[queue] = stop._replace(message="", is_never=False)
        return stop or self._full.get(queue)

    def _before_admission(self, job: QueuedJob) -> Why:
        if (local := (job.namespace, job.local_queue)) not in self._refusals:
            self._refusals[local] = self._kueue.refusal(*local, self._snapshot)
        ours, theirs = self._refusals[local], stop_in(job.kueue_says)
        if ours and ours.reason in _OF_QUEUE_ITSELF:  # Kueue's message may be from before the queue changed
            if self._sees_all_queues or not ours.is_never or "is inactive" in job.kueue_says:
                return _why_of(ours)
            return _why_of(theirs) if theirs else QUEUE_NOT_READ
        if theirs and theirs.reason is StopReason.MISSING:  # the queue has been made since
            theirs = None
        if queue := self._kueue.queue_behind(*local):
            first = self._first_of.setdefault(queue, job) if job.requeue_at <= self._now and not ours else job
            ours = theirs or ours or self._untried(job, queue, is_behind=queue.is_strict and first is not job)
        if job.requeue_at > self._now and not (ours and ours.is_never):
            return _EVICTED
        return _why_of(ours) if ours else _FITS

    @cached_property
    def _pods_by_owner(self) -> dict[tuple[str, str], Ints]:
        table = self._snapshot.pods.table
        numbers = [n for n, each in enumerate(table.label_sets) if each and each.owner.startswith("Job/")]
        return table.by_owner(table.staying(table.labelled(numbers)))

    def _may_lack_pods(self, job: QueuedJob) -> bool:
        """Rule out most jobs before their own objects are read."""
        if not job.owner or job.owner.kind == POD:
            return False
        pods = self._pods_by_owner.get((job.namespace, f"{job.owner.kind}/{job.owner.name}"), ())
        return len(pods) < sum(pod_set.count for pod_set in charge_of_job(job, self._snapshot).pod_sets)

    def _once_admitted(self, job: QueuedJob, rows: Ints) -> tuple[Why, int]:
        if job.is_evicted or not job.admitted_at:
            return _EVICTED if job.is_evicted else _UNDER_CHECKS, 0
        refused = refused_of_job(job.key, self._snapshot) if self._may_lack_pods(job) else []
        why = (self._stuck.why(rows) if len(rows) else None) or why_uncreated(refused)
        return why or RUNS, sum(found.refused for found in refused)

    def _why(self, job: QueuedJob, rows: Ints) -> tuple[Why, int]:
        """Also return how many of its pods the API server refuses."""
        try:
            return self._once_admitted(job, rows) if job.cluster_queue else (self._before_admission(job), 0)
        except Exception:
            return not_evaluated(job.namespace, job.name), 0

    def standings(self) -> Iterator[Standing]:
        unbound = UnboundPods(self._snapshot)
        for job in self._kueue.jobs:
            if job.is_active and not job.is_finished:
                rows = unbound.of(job)
                why, uncreated = self._why(job, rows)
                queue = job.cluster_queue or self._kueue.name_behind(job.namespace, job.local_queue) or NO_QUEUE
                yield Standing(key_of_job(job, rows, self._snapshot), queue, why, rows, uncreated)


def why_jobs_are_unknown(snapshot: Snapshot) -> list[MissingData]:
    """Return what could not be read of the queues that are installed."""
    return list(filter(None, (_first_unreadable(of, snapshot) for of in (kinds.KUEUE_KINDS, kinds.GANG_KINDS))))


def readable_queues(snapshot: Snapshot) -> list[str]:
    """Return the ClusterQueues and Volcano queues whose jobs are known."""
    of_kueue = [] if _first_unreadable(kinds.KUEUE_KINDS, snapshot) else snapshot[kinds.CLUSTER_QUEUES].names()
    return of_kueue + (
        [] if kinds.VOLCANO_POD_GROUPS in snapshot.unreadable else snapshot[kinds.VOLCANO_QUEUES].names()
    )


def standings(snapshot: Snapshot) -> list[Standing]:
    """Return the jobs that are neither finished nor deactivated. Those of Kueue come in its order."""

    def classified() -> list[Standing]:
        stuck, found = StuckPods(snapshot), list[Standing]()
        if len(snapshot[kinds.KUEUE_WORKLOADS]) and not _first_unreadable(kinds.KUEUE_KINDS, snapshot):
            found += _KueueJobs(snapshot, stuck).standings()
        if any(len(snapshot[kind]) for kind in kinds.GANG_KINDS):
            keys, rows = {job.key for job in found}, {row for job in found for row in job.rows.tolist()}
            found += [gang for gang in gang_standings(snapshot, stuck, rows) if gang.key not in keys]
        return found

    return snapshot.memo.get((standings, len(snapshot.pods.bound)), classified)
