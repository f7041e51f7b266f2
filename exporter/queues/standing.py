"""Where one job stands: it waits its turn, can never start, is stuck, or runs."""

from __future__ import annotations

from enum import StrEnum

import msgspec
import structlog

from exporter.cluster.columns import NO_ROWS, Ints
from exporter.queues.stops import Stop
from exporter.workloads.naming import WorkloadKey

log = structlog.get_logger()

NO_QUEUE = "(none)"  # no object can have this name
# Reasons beside those of StopReason and of the scheduler's filters.
BACKOFF, ABOUT_TO_START, NOT_KNOWN = "QueueBackoff", "QueueAboutToAdmit", "QueueUnknown"
GANG_INCOMPLETE, GANG_NOT_PLACED = "GangIncomplete", "GangNotPlaced"


class JobState(StrEnum):
    """The gravest first."""

    STUCK = "Stuck"  # admitted, with pods that fit no node or may not be created
    NEVER = "Never"  # no quota could ever admit it
    WAITING = "Waiting"
    RUNNING = "Running"  # or about to


class Why(msgspec.Struct, frozen=True, gc=False):
    state: JobState
    reason: str = ""
    message: str = ""  # it may quote the job's template
    resource: str = ""
    flavor: str = ""

    @classmethod
    def of(cls, stop: Stop) -> Why:
        state = JobState.NEVER if stop.is_never else JobState.WAITING
        return cls(state, stop.reason.value, stop.message, stop.resource, stop.flavor)


RUNS = Why(JobState.RUNNING)
QUEUE_NOT_READ = Why(JobState.WAITING, NOT_KNOWN, "the job's queue is not among the objects that could be read")


def not_evaluated(namespace: str, name: str) -> Why:
    """Log the exception that is being handled. One job must not spoil other answers, even through a fault of ours."""
    log.exception("classifying a job failed", job_namespace=namespace, job=name)
    return Why(JobState.WAITING, NOT_KNOWN, "the job could not be evaluated; see the log")


class Standing(msgspec.Struct, frozen=True, eq=False, gc=False):
    key: WorkloadKey  # the job, or the workload of pods that are queued one by one
    queue: str  # the ClusterQueue or Volcano queue, or else the queue that it names
    why: Why
    rows: Ints = NO_ROWS  # its pods that have no node
    uncreated: int = 0  # its pods that the API server refuses

    @property
    def state(self) -> JobState:
        return self.why.state
