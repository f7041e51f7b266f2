"""A scenario as the page explains it: what it asks, who falls short, why, and what to do. It quotes no template."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from exporter.cluster.snapshot import Snapshot
from exporter.discover.disruptions import UPGRADE
from exporter.discover.peak import PEAK_SCENARIO
from exporter.model.config import ClusterConfig
from exporter.model.words import as_sentence, counted, first_few, joined
from exporter.outputs.obstacles import FIX_FOR_STUCK_POOL, Blocker, stop_in_words
from exporter.pending.refusal import SPREAD_OVER_LOST_DOMAIN, Obstacle
from exporter.pools.pools import pools_of
from exporter.pools.scalable import BACKOFF, CLUSTER_LIMIT, POOL_LIMIT, UNKNOWN, Stop
from exporter.probes.verdict import Cause
from exporter.queues.stops import StopReason
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.result import headline, job_in_words, replicas_left
from exporter.scenarios.spec import ScaleRule, Scenario
from exporter.trials.ordinals import ORDERED_READY
from exporter.trials.outcome import ROLLOUT, Outcome, Shortfall
from exporter.trials.verdict import TIGHT
from exporter.trials.wholes import TOO_FEW_FOR_GANG
from exporter.whatif.attach_detach import MULTI_ATTACH
from exporter.whatif.taint_eviction import NODE_UNREACHABLE
from exporter.whatif.ties import NO_CONTROLLER


class Reason(NamedTuple):
    """Why some objects fall short. Those with an equal reason need the same fix."""

    text: str
    fix: str
    pool: str | None = None  # where more nodes may help; empty for the nodes in no pool
    stop: Stop | None = None  # what keeps the autoscaler from adding them


# The reasons that only a scenario has.
_BY_REASON = {
    ROLLOUT.label: Reason("The rollout waits for a pod that is not ready.", "Find out why that pod is not ready."),
    ORDERED_READY.label: Reason(
        "The StatefulSet waits for a pod of a lower ordinal.",
        "Set podManagementPolicy: Parallel, if the application allows it.",
    ),
    NODE_UNREACHABLE.label: Reason(
        "The pod is on an unreachable node, and is not replaced.", "Repair or delete that node."
    ),
    NO_CONTROLLER: Reason("The pod has no controller, so nothing replaces it.", "Run it under a Deployment or a Job."),
    TOO_FEW_FOR_GANG.label: Reason(
        "The gang has fewer pods than its PodGroup's minimum.", "Add pods to the gang, or lower that minimum."
    ),
} | dict.fromkeys(
    StopReason,
    Reason("The job's queue would never admit it.", "Run the scenario with capacity-exporter plan to see why."),
)
_FIXES = {
    SPREAD_OVER_LOST_DOMAIN.label: "Give the workload's topology spread constraint nodeTaintsPolicy: Honor.",
    MULTI_ATTACH.label: "Give the workload one replica and the strategy Recreate, or a ReadWriteMany volume.",
    Cause.QUOTA: "Raise the namespace's quota. More nodes would not help.",
    Cause.ADMISSION: "Correct the pod template, or the policy that refuses it.",
    Cause.UNTOLERATED_TAINT: "Add a toleration, or add nodes without that taint.",
    Cause.NODES_CORDONED: "Drain fewer nodes at a time, or add nodes first.",
    Cause.UNEXPLAINED: "Read the scheduler's message with capacity-exporter pending.",
}
_RELAX = "Relax that rule, or add nodes that satisfy it."


class Finding(NamedTuple):
    """One object's part in a scenario's verdict."""

    namespace: str
    subject: str  # kind/name
    effect: str
    pods: int
    reason: Reason


@dataclass(frozen=True)
class CommonReason:
    reason: Reason
    findings: list[Finding]


_OUTAGE = Reason(
    "Too few replicas are left to serve.",
    "Spread the replicas more widely, and make sure that their replacements have room elsewhere.",
)
_BUDGET = Reason(
    "The budget refuses an eviction however long the drain waits.",
    "Add a replica, or let the budget allow one disruption.",
)


def _possible_stops(snapshot: Snapshot | None) -> list[Stop]:
    """List what could stop the pools. The longest names come first, since one pool's can begin with another's."""
    if snapshot is None:
        return []
    pools = pools_of(snapshot)
    stops = {
        Stop(POOL_LIMIT if limit.pool else CLUSTER_LIMIT, limit.pool, limit.name)
        for limit in pools.limits
        if limit.name
    }
    stops.update(Stop(reason, pool.name) for pool in pools.all for reason in (BACKOFF, UNKNOWN))
    return sorted(stops, key=lambda stop: (-len(str(stop)), stop))


def _fix_for_room(pool: str, stop: Stop | None) -> str:
    if stop is None:
        return f"Add nodes to pool {pool}." if pool else "Add nodes."
    if stop.reason == BACKOFF:
        return FIX_FOR_STUCK_POOL
    if stop.reason == UNKNOWN:
        return "Declare the pool's node size and limit in a CapacityPool."
    return f"Raise {stop.limit_in_words}."


def _reason_for(shortfall: Shortfall, stop: Stop | None, lost_domain: str) -> Reason:
    if own := _BY_REASON.get(shortfall.reason.label):
        return own
    blocker, elsewhere = Blocker.of(shortfall.obstacle, shortfall.pool), f" outside {lost_domain}" * bool(lost_domain)
    if blocker.cause is Cause.NO_MATCHING_NODE:
        text = "No node that is left matches the pod's node selector or affinity."
        return Reason(text, f"Add nodes that the pod can use{elsewhere}, or widen its node selector.")
    if shortfall.obstacle.is_too_large:
        text = f"No node{elsewhere} that the pod could use has enough {blocker.limited_by}, even when it is empty."
        return Reason(text, f"Add nodes that are large enough{elsewhere}, or lower the pod's requests.")
    if fix := _FIXES.get(shortfall.reason.label) or _FIXES.get(blocker.cause):
        return Reason(blocker.sentence, fix)
    fix = _fix_for_room(shortfall.pool, stop) if stop or blocker.cause is Cause.NODES_FULL else _RELAX
    return Reason(f"{blocker.sentence} {stop_in_words(stop)}".strip(), fix, shortfall.pool, stop)


def _all_findings(outcome: Outcome, stops: list[Stop]) -> Iterator[Finding]:
    reasons: dict[object, Reason] = {}
    # A shortfall's message may quote the template, so only the limit that it names is taken from it.
    messages = {shortfall.message for shortfall in outcome.shortfalls}
    phrases = {str(stop): stop for stop in reversed(stops)}
    named = {message: stop for phrase, stop in phrases.items() for message in messages if phrase in message}
    # Of thousands of workloads, only the first have it in their message. They stand for the others in their pool.
    by_pool = {each.pool: named[each.message] for each in outcome.shortfalls if each.message in named}
    for outage in outcome.outages:
        effect = f"{replicas_left(outage)} left if {outage.domain} is lost"
        yield Finding(outage.namespace, outage.workload, effect, outage.of - outage.left, _OUTAGE)
    for shortfall in outcome.shortfalls:
        if (key := (shortfall.obstacle, shortfall.pool, shortfall.message)) not in reasons:
            is_full = Blocker.of(shortfall.obstacle, "").cause is Cause.NODES_FULL
            stop = named.get(shortfall.message) or (by_pool.get(shortfall.pool) if is_full else None)
            reasons[key] = _reason_for(shortfall, stop, outcome.lost_domain)
        effect = job_in_words(shortfall) if shortfall.jobs else f"{counted(shortfall.pods, 'pod')} would not run"
        yield Finding(shortfall.namespace, shortfall.workload, effect, shortfall.pods, reasons[key])
    for held in sorted(outcome.held_back, key=lambda held: -held.pods):  # after other losses than the worst, too
        same = Shortfall(held.namespace, held.workload, held.pods, Obstacle(held.reason), "", "", 0)
        effect = f"{counted(held.pods, 'pod')} would not run if {held.domain} is lost"
        yield Finding(held.namespace, held.workload, effect, held.pods, _reason_for(same, None, held.domain))
    for budget in outcome.blocking_budgets:
        yield Finding(budget.namespace, f"poddisruptionbudget/{budget.name}", "blocks the drain", budget.pods, _BUDGET)
    for problem in outcome.problems:
        if problem.reason == NO_CONTROLLER:  # such pods go together, as in the shortfalls, since the page names no pod
            yield Finding(problem.namespace, "pods", "a pod blocks the drain", 1, _BY_REASON[NO_CONTROLLER])


def findings_in(outcome: Outcome, snapshot: Snapshot | None, namespace: str = "") -> list[Finding]:
    """List the objects that fall short, outages first. Each is listed once for a reason, with its worst case."""
    worst: dict[object, Finding] = {}
    for finding in _all_findings(outcome, _possible_stops(snapshot)):
        if namespace in ("", finding.namespace):
            worst.setdefault((finding.namespace, finding.subject, finding.reason), finding)
    return list(worst.values())


def by_reason(findings: list[Finding]) -> list[CommonReason]:
    """Group findings, the largest first. An outage follows from the other reasons, so it comes after them."""
    groups: dict[Reason, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.reason, []).append(finding)
    common = (CommonReason(*entry) for entry in groups.items())
    return sorted(common, key=lambda group: (group.reason is _OUTAGE, -sum(each.pods for each in group.findings)))


def is_only_doubted(outcome: Outcome) -> bool:
    """Whether it is Tight although no pod has failed to get a node."""
    return outcome.verdict == TIGHT and not (outcome.is_by_order or outcome.is_undecided)


def verdict_in_words(outcome: Outcome) -> str:
    if is_only_doubted(outcome):  # a doubt may quote a template
        return "Every pod gets a node in the simulation, but something that could change that is not modelled."
    return as_sentence(headline(outcome))


def _rule_in_words(rule: ScaleRule) -> str:
    who = "selected workloads" if rule.selector else "all workloads"
    who = f"{rule.workload_ref.kind} {rule.workload_ref.name}" if rule.workload_ref else who
    where = f" in {first_few(list(rule.namespaces), 3)}" if rule.namespaces else ""
    amount = f"{rule.percent}% of today's replicas" if rule.replicas is None else counted(rule.replicas, "replica")
    return f"{who}{where} at {'the HPA maximum' if rule.to_hpa_max else amount}"


def question_in_words(scenario: Scenario) -> str:
    """Say what a scenario simulates."""
    if scenario is PEAK_SCENARIO:
        return "It simulates every HPA at its maximum at the same time."
    if scenario is UPGRADE:
        return "It simulates an upgrade, in which each node is replaced by a new one."
    spec = scenario.spec
    parts = list(map(_rule_in_words, spec.scale[:3])) + ["further scaling rules"] * bool(spec.scale[3:])
    if drain := spec.drain:
        nodes = "the selected nodes" if drain.node_selector is not None else counted(len(drain.nodes), "node")
        parts.append(f"a drain of {nodes}" + (f", {drain.batch:,} at a time" if drain.batch else ""))
    if spec.lose:
        key, _, value = spec.lose.partition("=")
        parts.append(f"the loss of {value}" if value else f"the loss of each {key} in turn")
    return f"It simulates {joined(parts)}." if parts else "It asks whether the pods that are Pending now would fit."


def count_on_of(scenario: Scenario, config: ClusterConfig) -> tuple[str, ...]:
    return config.workload_count_on if scenario.is_discovered else ScenarioQuestion(scenario.spec).count_on(config)
