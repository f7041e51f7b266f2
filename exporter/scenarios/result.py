"""Where a scenario stands, and that as its status: what the metrics, the page and `plan` are all made from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from exporter.fit.budget import OverBudgetError
from exporter.model.conditions import NOT_SYNCED, Status, condition, shortened, with_times
from exporter.model.errors import InputError, NotFoundError
from exporter.model.words import agreeing, counted, first_few, named
from exporter.pending.refusal import limit_name
from exporter.scenarios.spec import Scenario
from exporter.trials.demands import TooLargeError, WaitingJob
from exporter.trials.ordinals import ORDERED_READY
from exporter.trials.outages import Outage
from exporter.trials.outcome import Outcome, Shortfall
from exporter.trials.verdict import FITS, TIGHT
from exporter.whatif.attach_detach import MULTI_ATTACH
from exporter.whatif.taint_eviction import NODE_UNREACHABLE

MAX_LISTED = 20
_NAMED_POOLS = _NAMED_JOBS = 3
_NEVER_PENDING = (NODE_UNREACHABLE, MULTI_ATTACH, ORDERED_READY)
FITS_CONDITION = "Fits"


@dataclass(frozen=True)
class ScenarioResult:
    scenario: Scenario
    outcome: Outcome | None = None
    reason: str = NOT_SYNCED  # CamelCase; why there is no outcome
    problem: str = "the scenario has not been evaluated yet"
    as_of: float | None = None  # the time of the snapshot that last gave an outcome

    @property
    def severity(self) -> str:
        """The severity to alert with. Nobody is paged for a shortfall that an unknown pool may cover."""
        return "Info" if self.outcome and self.outcome.is_undecided else self.scenario.spec.severity

    def withheld(self, reason: str, problem: str) -> ScenarioResult:
        return ScenarioResult(self.scenario, None, reason, problem, self.as_of)


def reason_for(error: InputError) -> str:
    if isinstance(error, NotFoundError):
        return "NotFound"
    return "TooComplex" if isinstance(error, TooLargeError | OverBudgetError) else "InvalidSpec"


def tight_in_words(pool: str, pods: int) -> str:
    where = f"pool {pool}" if pool else "the cluster"
    return f"{where} may lack room for up to {counted(pods, 'pod')}, depending on the order of placement"


def replicas_left(outage: Outage) -> str:
    return f"{outage.left:,} of {counted(outage.of, 'replica')}"


def outages_in_words(outages: Sequence[Outage], *, is_by_order: bool = False) -> str:
    worst = min(outages, key=lambda outage: outage.left / max(outage.of, 1))
    others = len({outage[1:3] for outage in outages}) - 1
    more = f", and {counted(others, 'more workload')} can have an outage" if others else ""
    has = "may have" if is_by_order else "has"
    return f"if {worst.domain} is lost, {worst.namespace}/{worst.workload} {has} {replicas_left(worst)} left{more}"


def job_in_words(shortfall: Shortfall, *, is_named: bool = False, is_by_order: bool = False) -> str:
    """Return what the pods that a workload lacks mean for its jobs."""
    assert shortfall.jobs
    (jobs, pods, have_run, fitting), lacking = shortfall.jobs, shortfall.pods
    of_job = f" of {shortfall.namespace}/{shortfall.workload}" * is_named
    all_pods = f"{'the' if is_named else 'its'} {counted(pods, 'pod')}{of_job}"
    stay = "may stay" if is_by_order else agreeing(lacking, "stays", "stay")
    if jobs > 1:
        effect = "stop" if have_run else "do not start"
        return f"{counted(lacking, 'pod')}{of_job} {stay} Pending, so {jobs:,} whole jobs {effect}"
    if have_run:
        return f"{min(lacking, pods):,} of {all_pods} {stay} Pending, so the whole job stops"
    if fitting:
        fit = "may fit" if is_by_order else agreeing(fitting, "fits", "fit")
        return f"only {fitting:,} of {all_pods} {fit}, so the job does not start"
    return f"{all_pods} {'may' if is_by_order else agreeing(pods, 'does', 'do')} not start"


def waiting_in_words(job: WaitingJob) -> str:
    waits = f"{counted(job.pods, 'pod')} {agreeing(job.pods, 'waits', 'wait')} in queue {job.queue}"
    return f"{job.namespace}/{job.workload}: {waits}: {job.message}"


def _but_waiting(outcome: Outcome) -> str:
    names = [f"{job.namespace}/{job.workload}" for job in outcome.waiting]
    waits = agreeing(len(names), "waits in its queue", "wait in their queues")
    return f"{first_few(names, _NAMED_JOBS)} {waits}, and otherwise " if names else ""


def _pods_lacking(outcome: Outcome) -> str:
    unplaced, of_jobs = counted(outcome.unplaced_pods, "pod"), [each for each in outcome.shortfalls if each.jobs]
    if of_jobs and not outcome.shortfalls[1:]:
        return job_in_words(of_jobs[0], is_named=True, is_by_order=outcome.is_by_order)
    jobs = sum(each.jobs.jobs for each in of_jobs if each.jobs)
    down = f", so {counted(jobs, 'whole job')} cannot run" if jobs else ""
    if outcome.is_by_order:
        pools = [pool for pool in outcome.tight_pools if pool]
        return f"{unplaced} may stay Pending" + f" in {named('pool', pools, _NAMED_POOLS)}" * bool(pools) + down
    verb = agreeing(outcome.unplaced_pods, "stays", "stay")
    state = "down" if any(shortfall.reason in _NEVER_PENDING for shortfall in outcome.shortfalls) else "Pending"
    return f"{unplaced} of {counted(len(outcome.shortfalls), 'workload')} {verb} {state}{down}"


def headline(outcome: Outcome) -> str:
    """Return the sentence that follows the verdict."""
    unplaced = counted(outcome.unplaced_pods, "pod")
    if outcome.verdict == FITS:
        tied, added = sum(entry.pods for entry in outcome.tied), sum(outcome.added_nodes.values())
        but = f", except {tied:,} that {agreeing(tied, 'is', 'are')} tied to the lost nodes" if tied else ""
        grown = f" once the autoscaler adds about {counted(added, 'node')}" if added else ""
        jobs = len(outcome.failed_jobs)
        failing = f", {'and' if but else 'but'} {counted(jobs, 'Job')} may fail" if jobs else ""
        if outcome.requeued_jobs:
            requeued = first_few(list(outcome.requeued_jobs), _NAMED_JOBS)
            failing += f", {'and' if but or jobs else 'but'} Kueue may have to restart {requeued}"
        stopped = len({entry[:2] for entry in outcome.tied if entry.stops_job})
        but += f", which stops {counted(stopped, 'whole job')}" if stopped else ""
        return f"{_but_waiting(outcome)}every pod finds a node{grown}{but}{failing}"
    if outcome.is_undecided:
        return f"no known node has room for {unplaced}; a pool may grow, but its node size or limit is unknown"
    if outcome.verdict == TIGHT and not outcome.is_by_order:
        found = f"{_but_waiting(outcome)}every pod finds a node in the simulation"
        return f"{found}, but that is not certain: {outcome.doubts[0]}"
    parts, budgets = [], len(outcome.blocking_budgets)
    if outcome.unplaced_pods:
        when = f"if {outcome.lost_domain} is lost, " if outcome.lost_domain else ""
        when += f"during the drain of {outcome.nodes_out}, " if outcome.nodes_out else ""
        parts.append(when + _pods_lacking(outcome))
    if outcome.outages:
        parts.append(outages_in_words(outcome.outages, is_by_order=outcome.is_by_order))
    if budgets:
        verb = "may block" if outcome.is_by_order else agreeing(budgets, "blocks", "block")
        parts.append(f"{counted(budgets, 'PodDisruptionBudget')} {verb} the drain")
    return ", and ".join(parts) + ", depending on the order of placement" * outcome.is_by_order


def verdict_in_words(outcome: Outcome) -> str:
    """Return the verdict of a scenario that is only compared with, as in "Fits (every pod finds a node)."."""
    return f"{outcome.verdict} ({headline(outcome)})."


def scenario_figures(outcome: Outcome, listed: int | None = MAX_LISTED) -> Status:
    """The fields that name no pod and quote no template, and so are on the page too."""
    return {
        "verdict": outcome.verdict,
        "unplacedPods": outcome.unplaced_pods,
        "worstDomain": outcome.lost_domain or None,
        "shortfalls": [
            {
                "namespace": shortfall.namespace,
                "workload": shortfall.workload,
                "pods": shortfall.pods,
                "limitedBy": limit_name(shortfall.reason),
            }
            for shortfall in outcome.shortfalls[:listed]
        ],
        "tightPools": [{"pool": pool, "pods": pods} for pool, pods in outcome.tight_pools.items()][:listed] or None,
        "shortDomains": [{"name": name, "unplacedPods": pods} for name, pods in outcome.short_domains[:listed]],
        "blockingBudgets": [
            {"namespace": blocking_budget.namespace, "name": blocking_budget.name}
            for blocking_budget in outcome.blocking_budgets[:listed]
        ],
        "outages": [
            {field: getattr(outage, field) for field in ("domain", "namespace", "workload", "left", "of")}
            for outage in outcome.outages[:listed]
        ],
        "failedJobs": [{"namespace": namespace, "workload": job} for namespace, job in outcome.failed_jobs[:listed]],
        "tiedPods": sum(tied.pods for tied in outcome.tied),
        "addedNodes": [{"pool": name, "nodes": count} for name, count in outcome.added_nodes.items()][:listed] or None,
    }


def _conditions(result: ScenarioResult) -> list[Status]:
    if (outcome := result.outcome) is None:
        return [
            condition("Ready", "False", result.reason, result.problem),
            condition(FITS_CONDITION, "Unknown", result.reason, "there is no answer"),
        ]
    reason = "NotModelled" if outcome.verdict == TIGHT and not outcome.is_by_order else outcome.verdict
    fits, reason = ("Unknown", "PoolUnknown") if outcome.is_undecided else (str(outcome.verdict == FITS), reason)
    return [
        condition("Ready", "True", "Evaluated", "the verdict is current"),
        condition(FITS_CONDITION, fits, reason, headline(outcome)),
    ]


def scenario_content(result: ScenarioResult, listed: int | None = MAX_LISTED) -> Status:
    """The status without its times, which is what decides whether it has changed."""
    status: Status = {"observedGeneration": result.scenario.generation, "conditions": _conditions(result)}
    if (outcome := result.outcome) is None:
        return status | {"message": shortened(result.problem)}
    fields: Status = scenario_figures(outcome, listed) | {
        "message": shortened(headline(outcome)),
        "tiedWorkloads": [
            {"namespace": tied.namespace, "workload": tied.workload, "cause": tied.cause, "pods": tied.pods}
            | ({"loneReplica": True} if tied.is_lone_replica else {})
            for tied in outcome.tied[:listed]
        ],
        "undrainablePods": [
            {"namespace": named_pod.namespace, "name": named_pod.name, "cause": named_pod.cause}
            for named_pod in outcome.undrainable[:listed]
        ],
        "notes": [
            shortened(text)
            for text in (*outcome.doubts, *map(waiting_in_words, outcome.waiting), *outcome.notes)[:listed]
        ],
    }
    for entry, shortfall in zip(fields["shortfalls"], outcome.shortfalls, strict=False):
        entry |= {"message": shortened(shortfall.message)} | (
            {"preemptedPods": shortfall.preempted} if shortfall.preempted else {}
        )
    for entry, budget in zip(fields["blockingBudgets"], outcome.blocking_budgets, strict=False):
        entry["message"] = shortened(budget.why)
    return {key: value for key, value in fields.items() if value is not None} | status


def scenario_status(result: ScenarioResult, stored: Status, now: float, listed: int | None = MAX_LISTED) -> Status:
    return with_times(scenario_content(result, listed), stored, result.as_of, now)
