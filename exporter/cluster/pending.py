"""What is kept of a pod that has no node yet, besides its row."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum

import msgspec

from exporter.model.pod import Pod, PodCondition
from exporter.model.profile import Schedulers
from exporter.model.trim import POD_SCHEDULED

PodKey = tuple[str, str]  # namespace and name


class Stage(StrEnum):
    GATED = "Gated"
    OTHER_SCHEDULER = "OtherScheduler"
    NOT_TRIED = "NotTried"
    REFUSED = "Refused"  # its scheduler has tried it, and found no node or failed


class Pending(msgspec.Struct, frozen=True, gc=False):
    name: str
    stage: Stage
    message: str  # of the PodScheduled condition: the scheduler rewrites it at each attempt
    since: float | None  # when it was first refused; further attempts leave that alone
    may_preempt: bool

    @classmethod
    def of(cls, pod: Pod, schedulers: Schedulers) -> Pending:
        scheduled = next(
            (condition for condition in pod.status.conditions if condition.type == POD_SCHEDULED), PodCondition()
        )
        # Other errors pass, such as a failed binding. One with a device's selector or pool comes back at each attempt.
        fails_on_devices = scheduled.reason == "SchedulerError" and '"DynamicResources" filter' in scheduled.message
        is_refused = scheduled.reason == "Unschedulable" or fails_on_devices
        if pod.spec.scheduling_gates:
            stage = Stage.GATED
        elif not schedulers.knows(pod.spec):
            stage = Stage.OTHER_SCHEDULER
        else:
            stage = Stage.REFUSED if is_refused else Stage.NOT_TRIED
        since = _seconds(scheduled.last_transition_time)
        may_preempt = pod.spec.preemption_policy != "Never" and schedulers.profile_of(pod.spec).preempts
        return cls(pod.metadata.name, stage, scheduled.message, since, may_preempt)


def _seconds(timestamp: str | None) -> float | None:
    try:
        return datetime.fromisoformat(timestamp or "").timestamp()
    except ValueError:
        return None
