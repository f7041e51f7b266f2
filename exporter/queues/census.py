"""The jobs that do not run, counted by queue and grouped by why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.pending.refusal import ADMISSION, QUOTA, UNEXPLAINED
from exporter.queues import standing
from exporter.queues.standing import JobState, Standing
from exporter.queues.stops import StopReason
from exporter.queues.waiting import readable_queues, standings

EXPORTED_STATES = (JobState.WAITING, JobState.NEVER, JobState.STUCK)
OTHER_QUEUES = "(other)"
MAX_MISSING_QUEUES = 20  # that have series of their own. Whoever submits a job can invent a name
_NAMED_AFTER_PODS = (kinds.PODS.name, kinds.KUEUE_WORKLOADS.name, kinds.POD_GROUPS.name)
_FOR_NOW, _FOR_EVER = "Other jobs hold the quota.", "The job requests more than the queue could ever give."
_SUMMARIES: dict[str, str] = {
    StopReason.NO_FLAVOR: "No flavor of the queue suits the job's pods.",
    StopReason.TOPOLOGY: "No topology domain has room for the job's pods.",
    StopReason.STRICT_FIFO: "The queue is StrictFIFO, and its first job does not fit.",
    StopReason.STOPPED: "The queue, or the LocalQueue that leads to it, is stopped.",
    StopReason.MISSING: "The queue does not exist.",
    StopReason.MISCONFIGURED: "The queue is inactive, because of a mistake in its configuration.",
    StopReason.NAMESPACE: "The queue does not select the job's namespace.",
    StopReason.LIMIT_RANGE: "The job's requests break a LimitRange or its own limits.",
    StopReason.ADMISSION_CHECK: "The job has quota, and waits for an admission check.",
    standing.BACKOFF: "The job was evicted, and will be queued again.",
    standing.ABOUT_TO_START: "The job fits in the quota, and is about to be admitted.",
    standing.NOT_KNOWN: "The job or its queue could not be evaluated.",
    standing.GANG_INCOMPLETE: "The gang has fewer pods than its group requires.",
    standing.GANG_NOT_PLACED: "The gang's pods wait to be placed together.",
    QUOTA.label: "A ResourceQuota keeps the job's pods from being created.",
    ADMISSION.label: "The API server refuses the job's pods.",
    UNEXPLAINED.label: "The scheduler cannot place the job's pods, although the exporter finds room.",
}


class JobGroup(NamedTuple):
    """Jobs of one namespace and queue that do not run for the same reason."""

    state: JobState
    namespace: str
    queue: str
    reason: str
    resource: str
    flavor: str
    jobs: list[Standing]

    @property
    def fields(self) -> dict[str, object]:
        optional = {"resource": self.resource or None, "flavor": self.flavor or None}
        common = {"namespace": self.namespace, "queue": self.queue, "state": self.state.value, "reason": self.reason}
        return common | optional | {"count": len(self.jobs)}

    @property
    def summary(self) -> str:
        """Why they do not run, in a sentence that quotes no template."""
        if self.reason == StopReason.QUOTA:
            return _FOR_EVER if self.state is JobState.NEVER else _FOR_NOW
        if self.reason == standing.GANG_NOT_PLACED and self.resource:
            return f"Too little {self.resource} is free for all the gang's pods, until other jobs end."
        lacking = f"No node has enough {self.resource} for some of the job's pods." if self.resource else ""
        return _SUMMARIES.get(self.reason) or lacking or "The scheduler cannot place some of the job's pods."

    @property
    def public_names(self) -> list[str]:
        """The jobs as kind/name, without those whose names would give away a pod's."""
        keys = dict.fromkeys(job.key for job in self.jobs)
        return [key.label for key in keys if key.kind_without_group not in _NAMED_AFTER_PODS]


def job_groups(jobs: Iterable[Standing]) -> list[JobGroup]:
    """Group the jobs that do not run: the gravest first, and then the largest."""
    groups: dict[tuple[JobState, str, str, str, str, str], list[Standing]] = {}
    for job in jobs:
        if (why := job.why).state is not JobState.RUNNING:
            groups.setdefault(
                (why.state, job.key.namespace, job.queue, why.reason, why.resource, why.flavor), []
            ).append(job)
    found = (JobGroup(*key, alike) for key, alike in groups.items())
    return sorted(found, key=lambda group: (list(JobState).index(group.state), -len(group.jobs), group[:-1]))


@dataclass(frozen=True, eq=False)
class QueueCensus:
    """It holds no snapshot."""

    groups: list[JobGroup]
    counts: dict[tuple[str, str], int]  # by queue and state

    @property
    def rows(self) -> set[int]:
        """The Pending pods of these jobs."""
        return {row for group in self.groups for job in group.jobs if len(job.rows) for row in job.rows.tolist()}


def queue_census(snapshot: Snapshot) -> QueueCensus | None:
    """Return None for a cluster that has no queues or gangs, or whose queues may not be read."""
    queues, groups = dict.fromkeys(sorted(readable_queues(snapshot))), job_groups(standings(snapshot))
    if not (queues or groups):
        return None
    # In name order, so that a series does not come and go with the number of its jobs.
    missing = sorted({group.queue for group in groups} - queues.keys())
    queues |= dict.fromkeys(missing[:MAX_MISSING_QUEUES])
    jobs = Counter[tuple[str, JobState]]()
    for group in groups:
        jobs[group.queue if group.queue in queues else OTHER_QUEUES, group.state] += len(group.jobs)
    names = [*queues, *[OTHER_QUEUES] * (len(missing) > MAX_MISSING_QUEUES)]
    return QueueCensus(groups, {(name, state.value): jobs[name, state] for name in names for state in EXPORTED_STATES})
