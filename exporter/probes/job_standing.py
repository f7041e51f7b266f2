"""What a probe says of a job in the cluster that can never start, or is stuck."""

from __future__ import annotations

from msgspec.structs import replace

from exporter.cluster.snapshot import Snapshot
from exporter.fit.rules import Reason
from exporter.model.kinds import CRON_JOBS
from exporter.model.workload_kinds import WorkloadKind
from exporter.pending.refusal import Obstacle
from exporter.probes.answer import Answer
from exporter.queues.standing import JobState, Standing
from exporter.queues.stops import Stop, StopReason
from exporter.queues.waiting import standings
from exporter.workloads.adapters import adapter_of
from exporter.workloads.naming import WorkloadKey


def is_one_off(kind: WorkloadKind | None) -> bool:
    return kind is not None and kind is not CRON_JOBS and adapter_of(kind).IS_JOB


def in_trouble(key: WorkloadKey, snapshot: Snapshot) -> Standing | None:
    """Return where a one-off job stands, if it can never start or is stuck."""

    def by_key() -> dict[WorkloadKey, Standing]:
        return {job.key: job for job in standings(snapshot) if job.state in (JobState.NEVER, JobState.STUCK)}

    if not is_one_off(key.workload_kind):
        return None
    return snapshot.memo.get((in_trouble, len(snapshot.pods.bound)), by_key).get(key)


def as_it_stands(answer: Answer, job: Standing) -> Answer:
    """Give no headroom to a job that is Never or Stuck, even if the simulation has found room for it."""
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
