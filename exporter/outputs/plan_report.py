"""What `plan` prints."""

from collections.abc import Iterator
from dataclasses import dataclass

from exporter.advice.margin import Margin
from exporter.advice.removable import Removal
from exporter.advice.sizing import ShoppingList
from exporter.gate.verdict import Gate
from exporter.model.conditions import condition, conditions_in, timestamp
from exporter.model.words import as_sentence, counted, first_few
from exporter.outputs.document import Block, Listing, as_markdown, as_text
from exporter.outputs.gate_report import gate_blocks, gate_data
from exporter.outputs.margin_report import margin_blocks, margin_data
from exporter.outputs.removable_report import removal_blocks, removal_data
from exporter.outputs.shopping_report import shopping_blocks, shopping_data
from exporter.outputs.summaries import Json
from exporter.pending.refusal import limit_name
from exporter.scenarios.result import (
    FITS_CONDITION,
    ScenarioResult,
    headline,
    job_in_words,
    replicas_left,
    scenario_figures,
    scenario_status,
    waiting_in_words,
)
from exporter.trials.outcome import EMPTY_DIR, Outcome
from exporter.trials.verdict import FITS
from exporter.whatif.taint_eviction import REPLACEMENT_POLICY, STATEFUL_SET, TOLERATION
from exporter.whatif.ties import NO_CONTROLLER, NODE_SELECTOR, VOLUME

_MOST_LINES = 10  # of each list
_MOST_NAMED = 3
_TIES = {
    VOLUME: "tied by a volume",
    NODE_SELECTOR: "tied by a node selector",
    NO_CONTROLLER: "with no controller",
    STATEFUL_SET: "which a StatefulSet does not replace while the node is unreachable",
    REPLACEMENT_POLICY: "which its Job does not replace while the node is unreachable",
    TOLERATION: "tolerating an unreachable node with no tolerationSeconds",
}
_UNDRAINABLE = {
    NO_CONTROLLER: "Pods with no controller require --force, and are then lost",
    EMPTY_DIR: "Pods with an emptyDir require --delete-emptydir-data, and lose that data",
}


@dataclass(frozen=True)
class PlanReport:
    result: ScenarioResult
    needed: ShoppingList | None = None
    removal: Removal | None = None
    with_autoscaler: Outcome | None = None  # of a scenario that is Short without it
    gate: Gate | None = None
    margin: Margin | None = None

    @property
    def verdict(self) -> str:
        return (self.gate or self.outcome).verdict

    @property
    def message(self) -> str:
        return self.gate.message if self.gate else headline(self.outcome)

    @property
    def outcome(self) -> Outcome:
        assert self.result.outcome
        return self.result.outcome

    def data(self, now: float) -> Json:
        """The status, with nothing left out of its lists."""
        data = scenario_status(self.result, {}, now, listed=None)
        if gate := self.gate:
            data |= gate_data(gate) | {"rollout": {"verdict": self.outcome.verdict, "message": headline(self.outcome)}}
            if gate.verdict != self.outcome.verdict:
                fits = condition(FITS_CONDITION, str(gate.verdict == FITS), gate.verdict, gate.message)
                conditions_in(data)[FITS_CONDITION].update(fits)
        if self.needed:
            data |= shopping_data(self.needed)
        if self.margin:
            data |= margin_data(self.margin)
        if self.removal:
            data |= removal_data(self.removal)
        if grown := self.with_autoscaler:
            data["withAutoscaler"] = scenario_figures(grown, listed=None) | {"message": headline(grown)}
        pods = [
            {"namespace": pod.namespace, "name": pod.name or None, "workload": pod.workload, "limitedBy": pod.cause}
            for pod in self.outcome.pods
        ]
        for entry, shortfall in zip(data["shortfalls"], self.outcome.shortfalls, strict=True):
            entry |= {"jobs": shortfall.jobs.jobs, "podsOfJobs": shortfall.jobs.pods} if shortfall.jobs else {}
        waiting = [
            {"namespace": job.namespace, "workload": job.workload, "pods": job.pods, "queue": job.queue}
            | {"limitedBy": job.reason, "message": job.message}
            for job in self.outcome.waiting
        ]
        return data | {"pods": pods} | ({"waitingJobs": waiting} if waiting else {})

    def _sizing(self) -> Iterator[Block]:
        if self.needed:
            yield from shopping_blocks(self.needed)
        if self.removal:
            yield from removal_blocks(self.removal)

    def text(self) -> str:
        return as_text([f"{self.verdict}: {self.message}.", *self.blocks()])

    def markdown(self) -> str:
        as_of = [f"This is for the cluster as it was at {timestamp(as_of)}." for as_of in [self.result.as_of] if as_of]
        return as_markdown(f"Capacity: {self.verdict}", [as_sentence(self.message), *self.blocks(), *as_of])

    def blocks(self) -> list[Block]:
        """Return all that follows the verdict."""
        outcome = self.outcome
        waiting = Listing("Jobs that wait their turn:", list(map(waiting_in_words, outcome.waiting)))
        if self.gate and self.verdict == FITS != outcome.verdict:  # what fails is not the release's doing
            return [*gate_blocks(self.gate, outcome), waiting, Listing("Notes:", outcome.notes)]
        shortfalls = [
            f"{shortfall.namespace}/{shortfall.workload}: "
            + (job_in_words(shortfall) if shortfall.jobs else counted(shortfall.pods, "pod"))
            + (f" ({shortfall.preempted:,} preempted)" if shortfall.preempted else "")
            + f", limited by {limit_name(shortfall.reason)}"
            for shortfall in outcome.shortfalls
        ]
        lines: list[Block] = [
            *self._sizing(),
            Listing("For example, in one order of placement:" * outcome.is_by_order, shortfalls),
        ]
        if outcome.shortfalls:
            lines.append(f"For {outcome.shortfalls[0].workload}: {outcome.shortfalls[0].message}")
        mistaken = (shortfall for shortfall in outcome.shortfalls[1:_MOST_LINES] if shortfall.obstacle.explanation)
        explained = {shortfall.obstacle.explanation: shortfall.workload for shortfall in mistaken}
        explained.pop(outcome.shortfalls[0].obstacle.explanation if outcome.shortfalls else "", None)
        lines += (f"For {workload}: {as_sentence(explanation)}" for explanation, workload in explained.items())
        if grown := self.with_autoscaler:
            lines.append(f"With --count-on Autoscaler, the verdict would be {grown.verdict}: {headline(grown)}.")
        lines += margin_blocks(self.margin) if self.margin else ()
        others = [
            f"{name}: {counted(pods, 'pod')}" for name, pods in outcome.short_domains if name != outcome.lost_domain
        ]
        budgets = [
            f"{blocking_budget.namespace}/{blocking_budget.name}: {counted(blocking_budget.pods, 'eviction')} refused"
            f"; {blocking_budget.why}"
            for blocking_budget in outcome.blocking_budgets
        ]
        tied = [
            f"{entry.namespace}/{entry.workload}: {counted(entry.pods, 'pod')}, {_TIES[entry.cause]}"
            + ". That is the workload's only replica" * entry.is_lone_replica
            + ", so the whole job stops" * entry.stops_job
            for entry in outcome.tied
        ]
        undrainable = [
            f"{consequence}: {first_few(names, _MOST_NAMED)}"
            for cause, consequence in _UNDRAINABLE.items()
            if (names := [f"{pod.namespace}/{pod.name}" for pod in outcome.undrainable if pod.cause == cause])
        ]
        added = [f"pool {name}: {counted(count, 'node')}" for name, count in outcome.added_nodes.items()]
        outages = [
            f"{outage.namespace}/{outage.workload}: {replicas_left(outage)} left if {outage.domain} is lost"
            for outage in outcome.outages
        ]
        lines += gate_blocks(self.gate, outcome) if self.gate else ()
        lines.append(waiting)
        lines.append(Listing("Outages:", outages))
        lines.append(Listing("Jobs that fail when their pods are evicted:", list(map("/".join, outcome.failed_jobs))))
        lines.append(Listing("Nodes that the autoscaler would add (an estimate):", added))
        lines.append(Listing("Other losses after which pods stay Pending:", others))
        lines.append(Listing("PodDisruptionBudgets that block the drain:", budgets))
        lines.append(Listing("Flags that kubectl drain requires:", undrainable))
        lines.append(Listing("Pods that cannot move off the lost nodes, and are not counted as Pending:", tied))
        lines.append(Listing("Why the verdict is not certain:", outcome.doubts))
        lines.append(Listing("Notes:", outcome.notes))
        return lines
