"""Where a scenario stands, and that as its status: what the metrics, the page and `plan` are all made from."""

from __future__ import annotations

from dataclasses import dataclass

from exporter.fit.budget import OverBudgetError
from exporter.model.errors import InputError
from exporter.probes.result import NOT_SYNCED
from exporter.probes.status import Status, condition, shortened, with_times
from exporter.probes.workloads import WorkloadMissingError
from exporter.scenarios.demands import TooLargeError
from exporter.scenarios.outcome import Outcome, limit_name
from exporter.scenarios.selection import NotFoundError
from exporter.scenarios.spec import Scenario
from exporter.scenarios.verdict import FITS, TIGHT

MAX_LISTED = 20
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
        """Nobody is paged for a shortfall that an unknown pool may cover."""
        return "Info" if self.outcome and self.outcome.is_undecided else self.scenario.spec.severity

    def withheld(self, reason: str, problem: str) -> ScenarioResult:
        return ScenarioResult(self.scenario, None, reason, problem, self.as_of)


def reason_for(error: InputError) -> str:
    if isinstance(error, NotFoundError | WorkloadMissingError):
        return "NotFound"
    return "TooComplex" if isinstance(error, TooLargeError | OverBudgetError) else "InvalidSpec"


def headline(outcome: Outcome) -> str:
    """The sentence that follows the verdict."""
    if outcome.verdict == FITS:
        tied = sum(each.pods for each in outcome.tied)
        but = f", but for {tied:,} that go down with their own domain by design" if tied else ""
        added = sum(outcome.added_nodes.values())
        return f"every pod finds a node{f' once the pools add about {added:,} node(s)' if added else ''}{but}"
    if outcome.is_undecided:
        return f"{outcome.unplaced_pods:,} pod(s) find no place that is known, and a pool that may have one is unknown"
    if outcome.verdict == TIGHT and not outcome.is_by_order:
        return f"every pod finds a node as far as is modelled, but {outcome.doubts[0]}"
    may = "may " * outcome.is_by_order
    parts = []
    if outcome.unplaced_pods:
        where = f" without {outcome.lost_domain}" if outcome.lost_domain else ""
        where += f" while {outcome.nodes_out} is drained" if outcome.nodes_out else ""
        parts.append(
            f"{outcome.unplaced_pods:,} pod(s) of {len(outcome.shortfalls):,} workload(s) {may}find no place{where}"
        )
    if outcome.blocking_budgets:
        parts.append(f"{len(outcome.blocking_budgets):,} PodDisruptionBudget(s) {may}block the drain")
    return ", and ".join(parts) + ", depending on the order of placement" * outcome.is_by_order


def scenario_figures(outcome: Outcome, listed: int | None = MAX_LISTED) -> Status:
    """The fields that name no pod and quote no template, and so are on the page too."""
    return {
        "verdict": outcome.verdict,
        "unplacedPods": outcome.unplaced_pods,
        "worstDomain": outcome.lost_domain or None,
        "shortfalls": [
            {
                "namespace": each.namespace,
                "workload": each.workload,
                "pods": each.pods,
                "limitedBy": limit_name(each.reason),
            }
            for each in outcome.shortfalls[:listed]
        ],
        "shortDomains": [{"name": name, "unplacedPods": pods} for name, pods in outcome.short_domains[:listed]],
        "blockingBudgets": [
            {"namespace": each.namespace, "name": each.name} for each in outcome.blocking_budgets[:listed]
        ],
        "tiedPods": sum(each.pods for each in outcome.tied),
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
        "tiedWorkloads": [each._asdict() for each in outcome.tied[:listed]],
        "undrainablePods": [
            {"namespace": each.namespace, "name": each.name, "cause": each.cause}
            for each in outcome.undrainable[:listed]
        ],
        "notes": [shortened(each) for each in (*outcome.doubts, *outcome.notes)[:listed]],
    }
    for entry, each in zip(fields["shortfalls"], outcome.shortfalls, strict=False):
        entry |= {"message": shortened(each.message)} | ({"preemptedPods": each.preempted} if each.preempted else {})
    return {key: value for key, value in fields.items() if value is not None} | status


def scenario_status(result: ScenarioResult, stored: Status, now: float, listed: int | None = MAX_LISTED) -> Status:
    return with_times(scenario_content(result, listed), stored, result.as_of, now)
