"""What a scenario comes to: who falls short, by how many pods, and what stops each."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NONE, Memo
from exporter.cluster.pods import DAEMON, HAS_EMPTY_DIR, REPLACEABLE
from exporter.fit.budget import OverBudgetError
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS, Plugin
from exporter.fit.rules import NodeMask, Reason
from exporter.model.words import agreeing, as_sentence, counted
from exporter.pending.diagnosis import refused_rows
from exporter.pending.refusal import (
    ADMISSION,
    QUOTA,
    SPREAD_OVER_LOST_DOMAIN,
    UNEXPLAINED,
    Obstacle,
    limit_name,
    why_refused,
)
from exporter.pending.suitable_nodes import large_enough_nodes, meant_for
from exporter.pending.wording import OTHER
from exporter.pools.names import pool_of_most
from exporter.queues.stops import StopReason
from exporter.trials.demands import Refused, WaitingJob
from exporter.trials.drain import evicted_from
from exporter.trials.failure import Failure
from exporter.trials.held_back import HeldBack
from exporter.trials.ordinals import ORDERED_READY
from exporter.trials.outages import Outage
from exporter.trials.playing import Player
from exporter.trials.pool_limits import PoolReport, added_by_pool, report_on_pools
from exporter.trials.start import TrialStart
from exporter.trials.trial import Trial
from exporter.trials.verdict import FITS, TIGHT, judge
from exporter.trials.wholes import TOO_FEW_FOR_GANG
from exporter.whatif.attach_detach import MULTI_ATTACH
from exporter.whatif.batches import unconstrained
from exporter.whatif.steps import Steps
from exporter.whatif.taint_eviction import NODE_UNREACHABLE, why_stuck
from exporter.whatif.ties import NO_CONTROLLER
from exporter.workloads.naming import WorkloadKey, key_of_owner

ROLLOUT = Reason("Rollout", "")
NOT_REPLACED = Reason(NO_CONTROLLER, "")
EMPTY_DIR = "EmptyDir"
_NOT_OF_ROOM = (
    *(QUOTA, ADMISSION, ROLLOUT, ORDERED_READY, MULTI_ATTACH, NODE_UNREACHABLE, SPREAD_OVER_LOST_DOMAIN),
    *(TOO_FEW_FOR_GANG, *(Reason(reason.value, "") for reason in StopReason)),
)
_NOT_READY = "the rollout waits for a pod that is not ready"
_HELD_BACK = (
    "the StatefulSet creates no pod while one with a lower ordinal is not ready, or while the old pod still exists"
)
_UNATTACHED = (
    "the pod cannot start, because its ReadWriteOnce volume is attached to another node (Multi-Attach). "
    "Give the workload one replica and the strategy Recreate, or a ReadWriteMany volume"
)
_DELAYED = (
    "a ResourceQuota refuses the replacements for some minutes, since it still counts the pods on the lost nodes. "
    "Raise the quota by the size of those pods"
)


class JobsDown(NamedTuple):
    """The jobs of one workload that are of no use, because they lack pods."""

    jobs: int
    pods: int  # that they have in all
    have_run: bool
    fitting: int | None  # of those pods, where a gang was tried and holds no room


@dataclass(frozen=True)
class Shortfall:
    """The pods of one workload that find no node."""

    namespace: str
    workload: str
    pods: int
    obstacle: Obstacle
    message: str
    pool: str  # that has most of the nodes which suit them; empty where room is not what they lack
    preempted: int  # of the pods
    is_undecided: bool = False  # an unknown pool may have room for them
    jobs: JobsDown | None = None

    @property
    def reason(self) -> Reason:
        return self.obstacle.reason


class Tied(NamedTuple):
    namespace: str
    workload: str
    cause: str
    pods: int
    is_lone_replica: bool
    stops_job: bool = False


class BlockingBudget(NamedTuple):
    namespace: str
    name: str
    pods: int
    why: str


class Problem(NamedTuple):
    """One object's part in a scenario's failure."""

    namespace: str
    subject: str  # kind/name, of a workload, a PodDisruptionBudget or a pod that has no controller
    reason: str
    pods: int


class NamedPod(NamedTuple):
    namespace: str
    name: str  # empty for a pod that is yet to be created
    workload: str
    cause: str


@dataclass(frozen=True)
class Outcome:
    """A verdict and its explanation. It holds no snapshot, and its lists have the largest entry first."""

    verdict: str
    is_by_order: bool  # for Tight: rather than by a doubt
    orders: int
    workloads: int
    unplaced_pods: int
    lost_domain: str
    nodes_out: str  # in a drain by batches, when most pods had no node
    shortfalls: list[Shortfall]
    short_domains: Sequence[tuple[str, int]]
    blocking_budgets: list[BlockingBudget]
    tied: list[Tied]
    undrainable: list[NamedPod]
    pods: list[NamedPod]  # the unplaced
    doubts: list[str]
    notes: list[str]
    added_nodes: Mapping[str, int] = field(default_factory=dict)  # by pool, in the failure or else in the first order
    is_undecided: bool = False  # an unknown pool may have room for every pod that has none
    scaled: Sequence[WorkloadKey] = ()
    # The shortfalls that no order of placement avoids. The other pods that may stay Pending are nobody's in particular.
    certain: Sequence[Shortfall] = ()
    tight_pools: Mapping[str, int] = field(default_factory=dict)  # with those other pods
    outages: Sequence[Outage] = ()  # with the least left first
    failed_jobs: Sequence[tuple[str, str]] = ()  # by namespace and kind/name: they fail because their pods are evicted
    held_back: Sequence[HeldBack] = ()  # after any loss, in the first order
    problems: Sequence[Problem] = ()  # of a discovered scenario, one for each object to blame
    waiting: Sequence[WaitingJob] = ()
    requeued_jobs: Sequence[str] = ()  # as namespace/kind/name


def _cause_on_node(trial: Trial, row: int) -> Refused:
    """Return what is wrong with a pod that has a node."""
    if trial.unattached(np.array([row])):
        return Obstacle(MULTI_ATTACH), _UNATTACHED
    return (Obstacle(QUOTA), _DELAYED) if row in trial.delayed else (Obstacle(ROLLOUT), _NOT_READY)


def _cause(trial: Trial, row: int, is_unadmitted: bool) -> Refused:
    start = trial.start
    if refusal := start.demands.refusals.get(row):
        return start.demands.obstacles.get(row, Obstacle(ADMISSION)), refusal
    if cause := start.lost.stuck.get(row):
        return Obstacle(NODE_UNREACHABLE), why_stuck(cause)
    if trial.is_bound(np.array([row]))[0]:
        return _cause_on_node(trial, row)
    if row in trial.held_back:
        return Obstacle(ORDERED_READY), _HELD_BACK
    if not start.table.flags[row] & (REPLACEABLE | DAEMON) and not trial.exists[row] and start.name_of(row):
        return Obstacle(NOT_REPLACED), "the pod is evicted, and no controller replaces it"
    if is_unadmitted:
        return Obstacle(QUOTA), trial.quotas.refusal(row) or "exceeded quota"
    if message := start.unexplained.get(row):
        return Obstacle(
            UNEXPLAINED
        ), f"the scheduler cannot place such pods today, although the exporter finds room for them: {message}"
    if (gang := start.wholes.gang_of(row)) and (miss := trial.misses.get(gang)):
        if not len(miss.unplaced):
            needs = f"the PodGroup requires {counted(gang.fewest, 'pod')}, but has only {miss.fitting:,}"
            return Obstacle(TOO_FEW_FOR_GANG), needs
        row = miss.unplaced.item()  # this pod may fit, and only wait for that one
    try:
        fit, allowed = trial.placer.fit(row)
    except OverBudgetError as error:
        return Obstacle(OTHER), str(error)
    if not trial.exists[row] and row not in trial.stands_for and (fit.feasible & allowed).any():
        return Obstacle(ROLLOUT), _NOT_READY
    if not allowed.all():  # only these nodes' reasons count
        elsewhere = NodeMask(
            Reason("NodeAffinity", "node(s) were not the pod's own node, or could not reach its volume"), allowed
        )
        fit = Fit(fit.state, (Plugin("", lambda _: [elsewhere], decides_eligibility=True), *PLUGINS))
    obstacle = why_refused(fit, None if allowed.all() or not allowed.any() else allowed)
    return obstacle, f"{fit.message} {as_sentence(obstacle.explanation)}" if obstacle.explanation else fit.message


def _causes(failure: Failure) -> Steps[dict[int, Refused]]:
    """Return what stops each unplaced pod. A pod that a hung rollout never creates shares its siblings' cause."""
    trial, start = failure.trial, failure.trial.start
    unadmitted, causes = set(trial.unadmitted.tolist()), {}
    unadmitted.update(row for row in trial.stands_for if not trial.quotas.room_for(row))
    known: dict[Hashable, Refused] = {}
    by_workload: dict[tuple[str, str], Refused] = {}
    is_uncreated = ~trial.exists | np.isin(np.arange(len(trial.exists)), trial.held_back)
    is_uncreated[list(start.lost.stuck)] = False
    rows, is_bound = (
        failure.unplaced[is_uncreated[failure.unplaced].argsort(kind="stable")],
        trial.snapshot.pods.node != NONE,
    )
    for row, is_unconstrained in zip(rows.tolist(), unconstrained(start.snapshot, rows).tolist(), strict=True):
        workload, exists = start.workload_of(row), not is_uncreated[row]
        is_special = (
            is_bound[row]
            or row in start.lost.stuck
            or row in unadmitted
            or row in start.unexplained
            or row in trial.placer.homes
            or start.wholes.gang_of(row)
        )
        key: Hashable = (
            workload,
            start.table.identity(row),
            row in unadmitted,
            exists,
            is_bound[row],
            row in start.lost.stuck,
        )
        if is_unconstrained and exists and not is_special:
            key = start.table.shape_of(row).size
        if not exists and workload in by_workload:
            known[key] = by_workload[workload]
        elif key not in known:
            yield
            known[key] = _cause(trial, row, row in unadmitted)
        causes[row] = by_workload[workload] = known[key]
    return causes


def _pool_of(start: TrialStart, row: int) -> str:
    cluster = start.demands.snapshot

    def found() -> str:
        state = start.infos.state(row, cluster)
        return pool_of_most(meant_for(state) & large_enough_nodes(state), cluster)

    return cluster.memo.get(_pool_of, lambda: Memo(4_096)).get(start.table.shape_of(row).size, found)


def _jobs_down(trial: Trial, lacking: list[int]) -> JobsDown | None:
    """Return the jobs that are down for lack of these pods."""
    wholes = dict.fromkeys(filter(None, map(trial.start.wholes.of, lacking))) if trial.start.wholes else {}
    running = {whole: np.setdiff1d(whole.rows[trial.exists[whole.rows]], lacking) for whole in wholes}
    if not (down := [whole for whole, rows in running.items() if trial.is_bound(rows).sum() < whole.fewest]):
        return None
    rows, miss = np.concatenate([whole.rows for whole in down]), trial.misses.get(down[0])
    pods = np.count_nonzero(trial.exists[rows] | np.isin(rows, [*lacking, *trial.gone_with_nodes]))
    fitting = miss.fitting if miss and len(miss.unplaced) and not down[1:] else None
    return JobsDown(len(down), int(pods), trial.has_run(rows), fitting)


def _shortfalls(failure: Failure, causes: dict[int, Refused], pools: PoolReport) -> list[Shortfall]:
    causes = causes | pools.causes
    trial, by_workload, found = failure.trial, defaultdict(list), []
    for row in causes:
        by_workload[trial.start.workload_of(row)].append(row)
    for workload, rows in by_workload.items():
        counts = Counter(map(causes.__getitem__, rows))
        obstacle, message = min(counts, key=lambda cause: (cause[0].reason == TOO_FEW_FOR_GANG, -counts[cause], cause))
        pods, preempted = trial.count_pods(np.array(rows)), int(trial.preempted[rows].sum())
        pool = "" if obstacle.reason in _NOT_OF_ROOM else _pool_of(trial.start, rows[0])
        is_undecided = pools.may_have_room or workload in pools.open_ended
        found.append(
            Shortfall(*workload, pods, obstacle, message, pool, preempted, is_undecided, _jobs_down(trial, rows))
        )
    return sorted(found, key=lambda shortfall: (-shortfall.pods, shortfall.namespace, shortfall.workload))


def pods_by_pool(shortfalls: Iterable[Shortfall]) -> Counter[str]:
    pods = Counter[str]()
    for shortfall in shortfalls:
        pods[shortfall.pool] += shortfall.pods
    return pods


def shortfalls_in(failure: Failure) -> Steps[list[Shortfall]]:
    causes = yield from _causes(failure)
    return _shortfalls(failure, causes, (yield from report_on_pools(failure, causes)))


def _named(start: TrialStart, row: int, cause: str) -> NamedPod:
    namespace, workload = start.workload_of(row)
    return NamedPod(namespace, start.name_of(row), workload, cause)


def _undrainable(player: Player) -> list[NamedPod]:
    """Return the pods that `kubectl drain` refuses without --force, which loses the pod, or --delete-emptydir-data."""
    start, names = player.start, [name for drain in player.disruptions.drains for name in drain.nodes]
    rows = evicted_from(start.snapshot, start.snapshot.nodes.named(names))
    flags = start.table.flags[rows]
    bare, with_data = (
        rows[flags & REPLACEABLE == 0],
        rows[flags & (REPLACEABLE | HAS_EMPTY_DIR) == REPLACEABLE | HAS_EMPTY_DIR],
    )
    return [
        *sorted(_named(start, row, NO_CONTROLLER) for row in bare.tolist()),
        *sorted(_named(start, row, EMPTY_DIR) for row in with_data.tolist()),
    ]


def _blocking_budgets(failure: Failure | None) -> list[BlockingBudget]:
    evictions, reasons = Counter[tuple[str, str]](), dict[tuple[str, str], str]()
    for (namespace, name, why), pods in failure.blocked.items() if failure else ():
        evictions[namespace, name] += pods
        reasons.setdefault((namespace, name), why)
    budgets = (BlockingBudget(*key, pods, reasons[key]) for key, pods in evictions.items())
    return sorted(budgets, key=lambda budget: (-budget.pods, budget))


def _needs_every_pod(start: TrialStart, row: int) -> bool:
    whole = start.wholes.of(row)
    return whole is not None and whole.fewest >= max(2, int(start.exists[whole.rows].sum()))


def _worst_first(outage: Outage) -> tuple[float, int, Outage]:
    return outage.left / max(outage.of, 1), -outage.of, outage


def outcome_of(player: Player, *, with_pods: bool = False) -> Steps[Outcome]:
    """Judge the question, and explain the verdict."""
    start, judgement = player.start, (yield from judge(player))
    failure, doubts, notes = judgement.failure, start.diagnostics.open_doubts, list(start.diagnostics.notes)
    causes = (yield from _causes(failure)) if failure else {}
    pools = (yield from report_on_pools(failure, causes)) if failure else PoolReport()
    shortfalls = _shortfalls(failure, causes, pools) if failure else []
    yield
    tied = Counter((*start.workload_of(row), cause) for row, cause in player.tied.items())
    of_jobs = {start.workload_of(row) for row in player.tied if _needs_every_pod(start, row)}
    blocked, outages = _blocking_budgets(failure), sorted(judgement.outages, key=_worst_first)
    pending = np.setdiff1d(refused_rows(start.demands.snapshot), start.wholes.queued)
    if others := int(np.count_nonzero(~start.required[pending])):
        notes.append(
            f"the verdict leaves out {counted(others, 'pod')} that {agreeing(others, 'is', 'are')} already Pending; "
            "such pods get any free room first"
        )
    requeued = sorted(map("/".join, player.requeued_jobs))
    notes += (
        f"Kueue may requeue {job}, which then starts again on other nodes when its turn comes" for job in requeued
    )
    is_undecided = pools.may_have_room and not (blocked or any(outage.is_by_design for outage in outages))
    is_by_order = judgement.verdict == TIGHT and not is_undecided
    return Outcome(
        verdict=TIGHT if is_undecided or (doubts and judgement.verdict == FITS) else judgement.verdict,
        is_by_order=is_by_order,
        orders=judgement.orders,
        workloads=start.demands.workloads,
        unplaced_pods=failure.size[0] if failure else 0,
        lost_domain=judgement.lost_domain,
        nodes_out=failure.during if failure and not judgement.lost_domain else "",
        shortfalls=shortfalls,
        short_domains=judgement.short_domains,
        blocking_budgets=blocked,
        tied=sorted(
            (Tied(*key, pods, key[:2] in player.lone_replicas, key[:2] in of_jobs) for key, pods in tied.items()),
            key=lambda entry: (not entry.is_lone_replica, -entry.pods, entry),
        ),
        undrainable=_undrainable(player),
        pods=sorted(_named(start, row, limit_name(cause[0].reason)) for row, cause in causes.items())
        if with_pods
        else [],
        doubts=doubts,
        notes=[*pools.notes, *notes],
        added_nodes=added_by_pool(failure.trial.scale_up) if failure else player.added_nodes,
        is_undecided=is_undecided,
        scaled=start.demands.scaled,
        certain=() if is_by_order else shortfalls,
        tight_pools=pods_by_pool(shortfalls) if is_by_order else {},
        outages=outages,
        failed_jobs=sorted((namespace, key_of_owner(namespace, job).label) for namespace, job in player.failed_jobs),
        held_back=judgement.held_back,
        waiting=start.demands.waiting,
        requeued_jobs=requeued,
    )
