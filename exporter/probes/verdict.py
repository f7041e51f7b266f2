"""A probe's state, and the cause of its shortage. The page, the dashboards and the alerts all take them from here."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from exporter.fit.filters.node_affinity import MISMATCH
from exporter.fit.filters.node_resources_fit import INSUFFICIENT
from exporter.fit.filters.taint_toleration import UNTOLERATED
from exporter.model.kinds import QUEUE_KINDS
from exporter.model.missing import MissingData, UnknownReason
from exporter.pending.refusal import ADMISSION, QUOTA, STORAGE_CLASS_MISSING, Obstacle, limit_name
from exporter.pools.scalable import BACKOFF, CLUSTER_LIMIT, POOL_LIMIT
from exporter.probes.answer import ONE_PER_NODE, Answer
from exporter.probes.out_of_service import OutOfServiceCause
from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey
from exporter.queues.stops import StopReason
from exporter.whatif.attach_detach import MULTI_ATTACH

PEAK = "peak"  # the source of the requirement that every HorizontalPodAutoscaler reaches its maximum at once
DOMAIN_LOSS = "DomainLoss"  # the cause of a probe that would not survive a loss
QUOTA_REQUESTS = "QuotaRequests"  # the policy that refuses a pod which lacks a request that a quota counts
_OF_QUEUES = {kind.resource for kind in QUEUE_KINDS}
_OF_FULL_NODES = (INSUFFICIENT, "InsufficientDevices")


class State(StrEnum):
    """The worst first."""

    EXHAUSTED = "Exhausted"
    REFUSED = "Refused"
    LOW = "Low"
    AT_RISK = "AtRisk"
    NOT_READY = "NotReady"
    UNKNOWN = "Unknown"
    FULL = "Full"
    OK = "Ok"

    @property
    def is_short(self) -> bool:
        return self in _SHORT


_SHORT = (State.EXHAUSTED, State.REFUSED, State.LOW, State.AT_RISK)
MEANINGS = {
    State.EXHAUSTED: "No more pods fit, but some are required.",
    State.REFUSED: "The API server would refuse the pod.",
    State.LOW: "Fewer pods fit than are required.",
    State.AT_RISK: (
        "Enough pods fit now, but not after a loss that the workload must survive, or with every HPA at its maximum."
    ),
    State.NOT_READY: "The probe has no current answer.",
    State.UNKNOWN: "Something could not be read or worked out, so the headroom may not be enough.",
    State.FULL: "No more pods fit, and none is required, so nothing is wrong.",
    State.OK: "Enough pods fit.",
}


class Cause(StrEnum):
    """Why a probe is short. Each cause has one fix, however many workloads it leaves short."""

    ZONE_DOWN = "ZoneDown"
    NODES_CORDONED = OutOfServiceCause.CORDONED.value
    NODES_UNHEALTHY = OutOfServiceCause.UNHEALTHY.value
    NODES_FULL = "NodesFull"
    POOL_LIMIT = POOL_LIMIT
    CLUSTER_LIMIT = CLUSTER_LIMIT
    POOL_STUCK = "PoolStuck"
    QUOTA = "Quota"
    QUEUE = "Queue"
    ADMISSION = "Admission"
    NO_MATCHING_NODE = "NoMatchingNode"
    UNTOLERATED_TAINT = "UntoleratedTaint"
    PLACEMENT = "Placement"
    OUTDATED_POD = "OutdatedPod"
    UNEXPLAINED = "Unexplained"

    @property
    def is_of_pool(self) -> bool:
        """Whether its `where` is a pool."""
        of_nodes = (Cause.NODES_CORDONED, Cause.NODES_UNHEALTHY, Cause.NODES_FULL)
        return self in (*of_nodes, Cause.POOL_LIMIT, Cause.POOL_STUCK)


_KEPT_OFF_BY = {MISMATCH.label: Cause.NO_MATCHING_NODE, UNTOLERATED.label: Cause.UNTOLERATED_TAINT}


class Shortage(NamedTuple):
    cause: Cause
    where: str  # the zone, pool, quota, kind of policy or probe; empty where there is nothing to name
    limited_by: str  # the resource or the rule
    source: str  # of the requirement
    instances: int  # that are lacking


class Unknown(NamedTuple):
    """Why it cannot be told whether a probe has enough room."""

    reason: UnknownReason
    where: str  # the resource, pool or topology key; empty where there is nothing to name
    is_at_stake: bool = True  # False where only the size of the headroom is unknown, and none is required


def unknown_loss(result: Result, answer: Answer) -> str | None:
    """The first survive key whose loss the probe is not known to survive."""
    for key in result.probe.spec.survive:
        failover = result.failovers.get(key)
        if not failover or failover.fails(answer) or any(isinstance(doubt, MissingData) for doubt in failover.doubts):
            return key
    return None


def _unknown(result: Result, answer: Answer) -> Unknown | None:
    """Return what is unknown about a probe that is not known to be short."""
    pool = answer.growth_stop.pool if answer.growth_stop else ""
    of_headroom = Unknown(UnknownReason.POOL, pool)
    if answer.jobs and not answer.growth_stop:
        of_headroom = Unknown(UnknownReason.QUEUE, answer.jobs.queue)
    if answer.is_undecided:
        return of_headroom
    for missing in answer.missing_data:
        # To wait in a queue is normal, so an unread queue warns only where further jobs are required.
        return Unknown(missing.reason, missing.where, missing.where not in _OF_QUEUES or "spec" in answer.required)
    if (key := unknown_loss(result, answer)) is not None:
        return Unknown(UnknownReason.LOSS, key)
    if result.is_peak_unknown:
        return Unknown(UnknownReason.PEAK, "")
    return of_headroom._replace(is_at_stake=False) if answer.known_headroom is None else None


def unknown_of(result: Result) -> Unknown | None:
    """Return why a probe's state is Unknown; None for any other state."""
    return _unknown(result, result.answer) if result.answer and state_of(result) is State.UNKNOWN else None


def state_of(result: Result) -> State:
    state: State | None = result.known_state
    if state is None:
        object.__setattr__(result, "known_state", state := _state(result))
    return state


def _state(result: Result) -> State:
    answer = result.answer
    if answer is None:
        return State.NOT_READY
    if answer.limited_by == ADMISSION:
        return State.REFUSED
    if answer.is_undecided:
        return State.UNKNOWN
    if not answer.is_sufficient:
        return State.LOW if answer.headroom else State.EXHAUSTED
    failing = result.failing_losses.values()
    if result.at_peak or not all(loss.is_undecided for loss in failing):
        return State.AT_RISK
    if _unknown(result, answer):
        return State.UNKNOWN
    return State.OK if answer.headroom else State.FULL


def _of_the_pools(answer: Answer) -> tuple[Cause, str] | None:
    """Return what keeps a counted-on autoscaler from adding nodes. Full nodes are normal under one."""
    if (stop := answer.growth_stop) is None:
        return None
    if stop.reason == BACKOFF or (answer.refused_pods and answer.refused_pods.awaits_node):
        return Cause.POOL_STUCK, stop.pool or answer.pod_nodes.pool
    return (Cause(stop.reason), stop.pool) if stop.reason in (POOL_LIMIT, CLUSTER_LIMIT) else None


def _shortage(result: Result, answer: Answer, obstacle: Obstacle, source: str, lacking: int) -> Shortage:
    return Shortage(*_cause(result, answer, obstacle, source), limit_name(obstacle.reason), source, lacking)


def _cause(result: Result, answer: Answer, obstacle: Obstacle, source: str) -> tuple[Cause, str]:
    reason, nodes = obstacle.reason, answer.pod_nodes
    if reason == QUOTA and answer.quota_wants_requests:
        return Cause.ADMISSION, QUOTA_REQUESTS
    if answer.jobs and reason.label in tuple(StopReason):
        return Cause.QUEUE, answer.jobs.queue
    if reason in (ADMISSION, QUOTA):
        return Cause(reason.label), answer.policy
    if answer.refused_pods and answer.refused_pods.is_unexplained:
        return Cause.UNEXPLAINED, ""
    if answer.refused_pods and answer.refused_pods.is_outdated and not nodes.down_zone:
        return Cause.OUTDATED_POD, "/".join(result.probe.key)
    if reason not in (STORAGE_CLASS_MISSING, MULTI_ATTACH):  # no node or pool would help with those
        if nodes.down_zone:
            return Cause.ZONE_DOWN, nodes.down_zone
        if cause := nodes.out_of_service.of_most_nodes if source == PEAK else answer.out_of_service_cause:
            return Cause(cause), nodes.out_of_service.pool
        if of_pools := _of_the_pools(answer):
            return of_pools
    # A workload that is short only at the peak would fit alone, so others have taken its room.
    if source == PEAK or (reason.label in _OF_FULL_NODES and not obstacle.is_too_large):
        return Cause.NODES_FULL, nodes.pool
    cause_of_own = _KEPT_OFF_BY.get(reason.label) if obstacle.explanation else None
    return cause_of_own or Cause.PLACEMENT, "/".join(result.probe.key)


def what_stops(answer: Answer) -> Obstacle:
    """Return what keeps the workload's Pending pods, or else its next pod, from running."""
    if answer.limited_by == ADMISSION:
        return Obstacle(ADMISSION)
    if answer.refused_pods and answer.refused_pods.obstacle:
        return answer.refused_pods.obstacle
    # A pod that waits for a node has been charged to the quota already.
    return Obstacle(QUOTA) if answer.quota == answer.counted_on and not answer.pending_pods else answer.obstacle


def shortage_of(result: Result) -> Shortage | None:
    """Return what a probe lacks now or at the peak, if anything.

    A loss that a probe must survive has alerts of its own.
    """
    answer = result.answer
    if answer is None or state_of(result) not in _SHORT or answer.is_undecided:
        return None
    source, required = answer.requirement if answer.requirement and answer.most_required else ("replicas", 0)
    if answer.limited_by == ADMISSION and (required or answer.demand.replicas):  # no pod would be replaced
        obstacle, lacking = what_stops(answer), required or 1
    elif not answer.is_sufficient:
        obstacle = what_stops(answer)
        lacking = max(required - answer.headroom, answer.refused_pods.pods if answer.refused_pods else 0)
    elif result.at_peak:
        (obstacle, lacking), source = result.at_peak, PEAK
    else:
        return None
    return _shortage(result, answer, obstacle, source, lacking)


def shortage_or_limit_of(result: Result) -> Shortage | None:
    """The shortage; or for a probe that has no room and requires none, what a further pod would meet."""
    answer, shortage = result.answer, shortage_of(result)
    if shortage or answer is None or state_of(result) not in (State.FULL, State.REFUSED):
        return shortage
    if answer.limited_by == ONE_PER_NODE:  # a DaemonSet that selects no node lacks nothing
        return None
    return _shortage(result, answer, what_stops(answer), "", 0)


def cause_of(result: Result) -> str:
    """Return one word for why the state is not Ok; empty if it is."""
    if result.answer is None:
        return result.reason
    if obstacle := shortage_or_limit_of(result):
        return obstacle.cause.value
    if unknown := unknown_of(result):
        return unknown.reason.value
    return DOMAIN_LOSS if result.failing_losses else ""


def pool_of(result: Result) -> str:
    """The pool that it lacks room in, or else the one that has most of its nodes."""
    obstacle = shortage_or_limit_of(result)
    if obstacle and obstacle.cause.is_of_pool:
        return obstacle.where
    return result.answer.pod_nodes.pool if result.answer else ""


class Rank(NamedTuple):
    """Sorts probes with the worst first: by state, and within it by how little there is to spare."""

    urgency: int  # the state's place, except that a shortage which never alerts is not among the worst
    state: int
    looks_intended: bool  # a probe with a likely mistake comes first among its like
    share_of_required: float
    headroom: int
    probe: ProbeKey


def rank(result: Result) -> Rank:
    state, answer = state_of(result), result.answer
    headroom, required = (answer.headroom, max(answer.most_required, 1)) if answer else (0, 1)
    is_minor = state.is_short and result.severity == "Info"
    urgency = _ORDER[State.UNKNOWN if is_minor else state]
    return Rank(
        urgency, _ORDER[state], not (answer and answer.mistakes), headroom / required, headroom, result.probe.key
    )


_ORDER = {state: number for number, state in enumerate(State)}
