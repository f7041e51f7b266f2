"""What discovery makes of one-off jobs in a queue. There may be thousands, and for them to wait is normal."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from exporter.cluster.snapshot import Snapshot
from exporter.fit.rules import Reason
from exporter.model import kinds
from exporter.model.meta import Object, unpack
from exporter.model.workload_kinds import WorkloadKind
from exporter.pending.refusal import Obstacle
from exporter.probes.answer import Answer
from exporter.queues.job_pods import key_of_owner_reference, owners_from
from exporter.queues.standing import JobState, Standing
from exporter.queues.stops import Stop, StopReason
from exporter.queues.waiting import standings
from exporter.queues.workloads import queued_job_of
from exporter.workloads.adapters import adapter_of
from exporter.workloads.naming import WorkloadKey

_IN_TROUBLE = (JobState.NEVER, JobState.STUCK)


def is_one_off(kind: WorkloadKind | None) -> bool:
    return kind is not None and kind is not kinds.CRON_JOBS and adapter_of(kind).IS_JOB


class InQueue(NamedTuple):
    is_in_trouble: bool  # so that it gets a probe unasked


class QueuedJobs:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._not_running = {job.key: job for job in standings(snapshot) if job.state is not JobState.RUNNING}
        self.are_any = bool(self._not_running or len(snapshot[kinds.KUEUE_WORKLOADS]))

    def _has(self, key: WorkloadKey) -> bool:
        is_queued = key in self._not_running or queued_job_of(key, self._snapshot) is not None
        return is_queued and is_one_off(key.workload_kind)

    def job_of(self, key: WorkloadKey, packed: bytes = b"") -> InQueue | None:
        """Return None unless the object, or one above it, has a Kueue Workload or is a gang that does not run."""
        if self._has(key):
            return InQueue(bool(self.in_trouble(key)))
        owner = unpack(packed, Object).metadata.controller if packed else None
        owners = owners_from(key_of_owner_reference(owner, key.namespace), self._snapshot) if owner else ()
        if not (whole := next(filter(self._has, owners), None)):
            return None
        # A JobSet has the probe in place of its Jobs, unless its kind is not read.
        job = self.in_trouble(whole)
        return InQueue(bool(job and job.state is JobState.STUCK and not whole.stored_in(self._snapshot)))

    def in_trouble(self, key: WorkloadKey) -> Standing | None:
        """Return where a job stands, if it can never start or is stuck."""
        job = self._not_running.get(key)
        return job if job and job.state in _IN_TROUBLE else None


def as_it_stands(answer: Answer, job: Standing) -> Answer:
    """Make a probe's answer agree with its job being Never or Stuck, which may rest on Kueue's word and not on ours."""
    if not (answer.is_sufficient or answer.is_undecided):
        return answer
    why, figures = job.why, answer.jobs
    reason = Reason(why.reason, "", why.resource * (job.state is JobState.STUCK))
    if figures and job.state is JobState.NEVER:
        stop = Stop(StopReason(why.reason), why.message, is_never=True, flavor=why.flavor, resource=why.resource)
        figures = figures._replace(admitted=0, queue=job.queue, flavor=why.flavor, stop=stop)
    return replace(
        answer,
        jobs=figures and figures._replace(runnable=0),
        fitting=0,
        counted_on=0,
        is_lower_bound=False,
        limited_by=reason,
        obstacle=Obstacle(reason),
        message=why.message,
        required=answer.required | {"replicas": 1},
    )
