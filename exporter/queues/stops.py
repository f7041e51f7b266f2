"""Why a queue does not admit a job."""

from enum import StrEnum
from typing import NamedTuple


class StopReason(StrEnum):
    QUOTA = "QueueQuota"
    NO_FLAVOR = "QueueFlavor"  # no flavor suits the pod, or a resource is not covered
    TOPOLOGY = "QueueTopology"
    STRICT_FIFO = "QueueOrder"
    STOPPED = "QueueStopped"
    MISSING = "QueueMissing"
    MISCONFIGURED = "QueueMisconfigured"
    NAMESPACE = "QueueNamespace"
    LIMIT_RANGE = "QueueLimitRange"
    ADMISSION_CHECK = "QueueAdmissionCheck"
    NOT_COUNTED = "QueueNotCounted"  # more jobs may be admitted than were simulated


class Stop(NamedTuple):
    reason: StopReason
    message: str  # in Kueue's own words, where it has any
    is_never: bool = False  # it would not be admitted even if every other job ended
    flavor: str = ""
    resource: str = ""
