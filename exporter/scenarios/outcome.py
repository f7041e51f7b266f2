"""What a scenario comes to: who falls short, by how many pods, and what stops each."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exporter.cluster.pods import DAEMON, HAS_EMPTY_DIR, REPLACEABLE
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS, Plugin
from exporter.fit.filters.node_resources_fit import INSUFFICIENT, checked_requests
from exporter.fit.rules import NodeMask, Reason
from exporter.pending.diagnosis import UNEXPLAINED, cause_of_refusal, refused_rows
from exporter.probes.answer import ADMISSION, QUOTA
from exporter.scenarios.drain import evicted_from, mask_of
from exporter.scenarios.failure import Failure
from exporter.scenarios.playing import Player
from exporter.scenarios.pool_limits import PoolReport, added_by_pool, report_on_pools
from exporter.scenarios.selection import WorkloadKey
from exporter.scenarios.setting import Setting
from exporter.scenarios.trial import Trial
from exporter.scenarios.verdict import FITS, TIGHT, Judgement
from exporter.whatif.steps import Steps
from exporter.whatif.ties import NO_CONTROLLER

ROLLOUT = Reason("Rollout", "")
NOT_REPLACED = Reason(NO_CONTROLLER, "")
EMPTY_DIR = "EmptyDir"
_ELSEWHERE = Reason("NodeAffinity", "node(s) were not its own, or out of its volume's reach")


@dataclass(frozen=True)
class Shortfall:
    namespace: str
    workload: str
    pods: int
    reason: Reason
    message: str
    preempted: int  # of the pods
    is_undecided: bool = False  # an unknown pool may have room for them


class Tied(NamedTuple):
    namespace: str
    workload: str
    cause: str
    pods: int


class BlockingBudget(NamedTuple):
    namespace: str
    name: str
    pods: int


class NamedPod(NamedTuple):
    namespace: str
    name: str  # empty for a pod that is yet to be created
    workload: str
    cause: str


@dataclass(frozen=True)
class Outcome:
    """Free of the snapshot that it came from. Lists have the largest first."""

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
    in_other_orders: Sequence[Shortfall] = ()  # of further workloads, where they were looked for


def limit_name(reason: Reason) -> str:
    return reason.resource or reason.label


def _cause(trial: Trial, row: int, is_unadmitted: bool) -> tuple[Reason, str]:
    setting = trial.setting
    if refusal := setting.demands.refusals.get(row):
        return ADMISSION, refusal
    if not setting.table.flags[row] & (REPLACEABLE | DAEMON) and not trial.exists[row] and setting.name_of(row):
        return NOT_REPLACED, "it is evicted, and no controller replaces it"
    if is_unadmitted:
        return QUOTA, trial.quotas.refusal(row) or "exceeded quota"
    if message := setting.unexplained.get(row):
        return UNEXPLAINED, f"the scheduler refuses such pods although they would fit: {message}"
    fit, allowed = trial.fit(row)
    if not trial.exists[row] and row not in trial.stands_for and (fit.feasible & allowed).any():
        return ROLLOUT, "the rollout waits for a pod that is not ready"
    if not allowed.all():  # only these nodes' reasons count
        fit = Fit(
            fit.state, (Plugin("", lambda _: [NodeMask(_ELSEWHERE, allowed)], decides_eligibility=True), *PLUGINS)
        )
    reason, nodes = cause_of_refusal(fit), fit.state.nodes
    if reason.label == INSUFFICIENT:  # above all, one that not even an empty node has enough of
        lacking = (
            name
            for name, amount in checked_requests(fit.state).items()
            if nodes.allocatable(name)[fit.eligible].max(initial=0) < amount
        )
        reason = reason._replace(resource=next(lacking, reason.resource))
    return reason, fit.message


def _causes(failure: Failure) -> Steps[dict[int, tuple[Reason, str]]]:
    """Pods that a hung rollout never creates are stopped by what stops those that it did."""
    trial, setting = failure.trial, failure.trial.setting
    unadmitted, causes = set(trial.unadmitted.tolist()), {}
    unadmitted.update(row for row in trial.stands_for if not trial.quotas.room_for(row))
    known: dict[Hashable, tuple[Reason, str]] = {}
    by_workload: dict[tuple[str, str], tuple[Reason, str]] = {}
    rows = failure.unplaced[(~trial.exists[failure.unplaced]).argsort(kind="stable")]
    for row, is_unconstrained in zip(
        rows.tolist(), setting.rescheduler.batcher.unconstrained(rows).tolist(), strict=True
    ):
        workload = setting.table.namespace_of(row), setting.workload_of(row)
        is_plain = (
            is_unconstrained
            and trial.exists[row]
            and not (row in unadmitted or row in setting.unexplained or row in trial.homes)
        )
        key = (
            setting.table.shape_of(row).size
            if is_plain
            else (workload, setting.identity(row), row in unadmitted, trial.exists[row])
        )
        if not trial.exists[row] and workload in by_workload:
            known[key] = by_workload[workload]
        elif key not in known:
            yield
            known[key] = _cause(trial, row, row in unadmitted)
        causes[row] = by_workload[workload] = known[key]
    return causes


def _shortfalls(failure: Failure, causes: dict[int, tuple[Reason, str]], pools: PoolReport) -> list[Shortfall]:
    causes = causes | pools.causes
    setting, by_workload = failure.trial.setting, defaultdict(list)
    for row in causes:
        by_workload[setting.table.namespace_of(row), setting.workload_of(row)].append(row)
    found = []
    for (namespace, workload), rows in by_workload.items():
        counts = Counter(map(causes.__getitem__, rows))
        reason, message = min(counts, key=lambda each: (-counts[each], each))
        pods, preempted = failure.trial.count_pods(np.array(rows)), int(failure.trial.preempted[rows].sum())
        is_undecided = pools.may_have_room or (namespace, workload) in pools.open_ended
        found.append(Shortfall(namespace, workload, pods, reason, message, preempted, is_undecided))
    return sorted(found, key=lambda each: (-each.pods, each.namespace, each.workload))


def shortfalls_in(failure: Failure) -> Steps[list[Shortfall]]:
    causes = yield from _causes(failure)
    return _shortfalls(failure, causes, (yield from report_on_pools(failure, causes)))


def _named(setting: Setting, row: int, cause: str) -> NamedPod:
    return NamedPod(setting.table.namespace_of(row), setting.name_of(row), setting.workload_of(row), cause)


def _undrainable(player: Player) -> list[NamedPod]:
    """Those that `kubectl drain` refuses without --force, which loses the pod, or --delete-emptydir-data."""
    setting, names = player.setting, [name for each in player.disruptions.drains for name in each.nodes]
    rows = evicted_from(setting.snapshot, mask_of(names, setting.snapshot.nodes))
    flags = setting.table.flags[rows]
    bare, with_data = (
        rows[flags & REPLACEABLE == 0],
        rows[flags & (REPLACEABLE | HAS_EMPTY_DIR) == REPLACEABLE | HAS_EMPTY_DIR],
    )
    return [
        *sorted(_named(setting, row, NO_CONTROLLER) for row in bare.tolist()),
        *sorted(_named(setting, row, EMPTY_DIR) for row in with_data.tolist()),
    ]


def outcome_of(player: Player, judgement: Judgement, *, with_pods: bool) -> Steps[Outcome]:
    setting, failure = player.setting, judgement.failure
    causes = (yield from _causes(failure)) if failure else {}
    yield
    tied = Counter(
        (setting.table.namespace_of(row), setting.workload_of(row), cause) for row, cause in player.tied.items()
    )
    blocked = (
        [BlockingBudget(each.namespace, each.name, pods) for each, pods in failure.blocked.items()] if failure else []
    )
    doubts, notes = setting.open_doubts, list(setting.diagnostics.notes)
    if others := np.count_nonzero(~setting.required[refused_rows(setting.demands.snapshot)]):
        notes.append(
            f"{others} other pod(s) are Pending already; they take room first, and are not counted as unplaced"
        )
    pools = (yield from report_on_pools(failure, causes)) if failure else PoolReport()
    is_undecided = pools.may_have_room and not blocked
    return Outcome(
        verdict=TIGHT if is_undecided or (doubts and judgement.verdict == FITS) else judgement.verdict,
        is_by_order=judgement.verdict == TIGHT and not is_undecided,
        orders=judgement.orders,
        workloads=setting.demands.workloads,
        unplaced_pods=failure.size[0] if failure else 0,
        lost_domain=judgement.lost_domain,
        nodes_out=failure.during if failure and not judgement.lost_domain else "",
        shortfalls=_shortfalls(failure, causes, pools) if failure else [],
        short_domains=judgement.short_domains,
        blocking_budgets=sorted(blocked, key=lambda each: (-each.pods, each)),
        tied=sorted((Tied(*key, pods) for key, pods in tied.items()), key=lambda each: (-each.pods, each)),
        undrainable=_undrainable(player),
        pods=sorted(_named(setting, row, limit_name(reason)) for row, (reason, _) in causes.items())
        if with_pods
        else [],
        doubts=doubts,
        notes=[*pools.notes, *notes],
        added_nodes=added_by_pool(failure.trial.scale_up) if failure else player.added_nodes,
        is_undecided=is_undecided,
        scaled=setting.demands.scaled,
    )
