"""`plan --margin`: the largest percentage of today's replicas at which a scenario still fits.

Each try is the scenario with the rule of `--scale N%`, so the two always agree. The search assumes that fewer replicas
never need more room, but only a trial accepts a percentage.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.advice.attempts import MOST_WORK, NOTHING_LEFT_OUT, Attempt, LeftOut, RecordingPlayer
from exporter.advice.nodes_needed import least
from exporter.cluster.columns import NO_ROWS, NONE
from exporter.cluster.snapshot import Snapshot
from exporter.pending.refusal import QUOTA, Obstacle
from exporter.scenarios.evaluation import Plan, prepare
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.selection import scale_targets
from exporter.scenarios.spec import MAX_PERCENT
from exporter.trials.demands import MAX_NEW_PODS, TooLargeError
from exporter.trials.failure import Failure
from exporter.trials.held_back import HeldBack
from exporter.trials.outcome import Shortfall, shortfalls_in
from exporter.whatif.steps import finish
from exporter.workloads.admission_cache import AdmissionCache

TODAY = 100
_WORK_PER_WORKLOAD = 25  # to resolve it; see MOST_WORK
_PACKED = 0.9  # of the free resources, as a first guess
_DELAYED = "a ResourceQuota still counts the pods on the lost nodes, and refuses their replacements for some minutes"


class Ending(NamedTuple):
    """The lowest percentage that was tried and does not fit, and why."""

    percent: int
    shortfalls: Sequence[Shortfall] = ()
    budgets: Sequence[str] = ()  # that block a drain
    lost_domain: str = ""
    is_by_order: bool = False  # another order of placement succeeded
    doubt: str = ""  # if set, it may fit after all


@dataclass(frozen=True)
class Margin:
    percent: int | None  # None if no percentage fits
    ending: Ending | None  # None if the most that can be tried fits
    doubts: Sequence[str] = ()  # by which even today's replicas may not fit
    left_out: LeftOut = NOTHING_LEFT_OUT
    is_beside_rules: bool = False  # other workloads have the replicas that the scenario's own rules give them
    is_exact: bool = True  # the next percentage is known not to fit
    has_other_pending_pods: bool = False  # of workloads that it does not scale


class _Try(NamedTuple):
    percent: int
    failure: Failure | None = None
    is_loss: bool = False
    delayed: Sequence[HeldBack] = ()
    new_doubts: Sequence[str] = ()
    left_out: LeftOut = NOTHING_LEFT_OUT
    work: int = 0

    @property
    def fits(self) -> bool:
        return not (self.failure or self.delayed or self.new_doubts)

    @property
    def is_only_blocked(self) -> bool:
        """Whether a PodDisruptionBudget blocks the drain although no pod lacks room. Fewer replicas will not help."""
        return bool(self.failure and not len(self.failure.unplaced))

    def ending(self) -> Ending:
        if failure := self.failure:
            budgets = [f"{budget.namespace}/{budget.name}" for budget in failure.blocked]
            shortfalls, domain = finish(shortfalls_in(failure)), failure.during if self.is_loss else ""
            return Ending(self.percent, shortfalls, budgets, domain, failure.trial.order.number > 0)
        if self.new_doubts:
            return Ending(self.percent, doubt=self.new_doubts[0])
        domain, namespace, workload, reason, pods = self.delayed[0]
        return Ending(
            self.percent, [Shortfall(namespace, workload, pods, Obstacle(reason), _DELAYED, "", 0)], (), domain
        )


class _Search:
    def __init__(self, question: ScenarioQuestion, cluster: Snapshot, unscaled: RecordingPlayer) -> None:
        assert question.margin
        self._question, self._cluster, self._scope = question, cluster, question.margin
        self._admissions, self._work, self._progress = AdmissionCache(), unscaled.work, unscaled.progress
        demands = unscaled.start.demands
        today = finish(scale_targets([self._scope], demands.snapshot, Diagnostics()))
        free = today.keys() - demands.scaled if question.spec.scale else today.keys()
        self._is_beside_rules = 0 < len(free) < len(today)
        self._is_last = not free  # of several rules for a workload, the last holds
        self._replicas = Counter(today[key].replicas for key in free or today)
        self._today = self._plan(TODAY)
        self._doubts = list(
            dict.fromkeys(unscaled.start.diagnostics.open_doubts + self._today.demands.diagnostics.open_doubts)
        )

    def _new_pods(self, percent: int) -> int:
        return sum(workloads * (-(-now * percent // TODAY) - now) for now, workloads in self._replicas.items())

    def _same_as(self, percent: int) -> range:
        """Return the percentages that give every workload the same replicas, which are rounded up."""
        if not (replicas := [(now, -(-now * percent // TODAY)) for now in self._replicas if now]):
            return range(MAX_PERCENT + 1)
        lowest = max((then - 1) * TODAY // now + 1 for now, then in replicas)
        return range(max(lowest, 0), min(MAX_PERCENT, *(then * TODAY // now for now, then in replicas)) + 1)

    def _most_with(self, new_pods: float) -> int:
        """Return the largest percentage that adds no more than so many pods."""
        return least(range(TODAY, MAX_PERCENT + 2), lambda percent: self._new_pods(percent) > new_pods) - 1

    def _plan(self, percent: int) -> Plan:
        rule, spec = replace(self._scope, percent=percent), self._question.spec
        spec = replace(spec, scale=(*spec.scale, rule) if self._is_last else (rule, *spec.scale))
        question = dataclasses.replace(self._question, spec=spec, is_sizing=False)
        return finish(prepare(question, self._cluster, admissions=self._admissions)).of_room_only()

    def _try(self, percent: int) -> _Try:
        self._progress("Trying a percentage", percent, MAX_PERCENT)
        try:
            plan = self._today if percent == TODAY else self._plan(percent)
        except TooLargeError as error:
            return _Try(percent, new_doubts=[str(error)])
        attempt = Attempt(plan.player())
        self._work += (work := attempt.work + _WORK_PER_WORKLOAD * plan.demands.workloads)
        return _Try(
            percent,
            attempt.failure,
            any(attempt.failed.failures),
            # Unlike a spread over the lost domain, this comes with more replicas.
            [held for excused in attempt.excused for held in excused.held_back if held.reason == QUOTA],
            [doubt for doubt in attempt.start.diagnostics.open_doubts if doubt not in self._doubts],
            attempt.left_out,
            work,
        )

    def margin(self, *, may_fail_today: bool) -> Margin:
        """Step away from a guess until one percentage fits and another does not, and then bisect."""
        highest = self._most_with(MAX_NEW_PODS)
        guess = min(highest, self._most_with(_PACKED * _room_for_growth(self._today) * self._new_pods(2 * TODAY)))
        best: _Try | None = None
        worst: _Try | None = None
        below, above = -1, highest + 1  # the answer is not below the one, and is below the other
        percent, step = TODAY if may_fail_today else guess, max(2, (guess - TODAY) // 10)
        while above - below > 1 and not (best and worst and self._work + best.work > MOST_WORK):
            tried, same = self._try(percent), self._same_as(percent)
            if tried.fits:
                below = min(same[-1], highest)
                best = tried._replace(percent=below)
            elif best or not tried.is_only_blocked:
                above, worst = same[0], tried._replace(percent=same[0])
            elif percent < TODAY:
                below = same[-1]
            else:
                return Margin(None, tried.ending())
            if worst and (best or above <= TODAY):
                percent = (below + above) // 2
            elif best and below < guess:
                percent = guess
            else:
                percent, step = below + step if best else max(TODAY, above - step), 3 * step
            percent = max(below + 1, min(percent, above - 1))
        ending = worst.ending() if worst else None
        if not worst and below < MAX_PERCENT:
            ending = Ending(below + 1, doubt="a higher percentage has too many pods to simulate")
        if not best:
            return Margin(None, ending)
        return Margin(best.percent, ending, self._doubts, best.left_out, self._is_beside_rules, above - below == 1)


def _room_for_growth(plan: Plan) -> float:
    """Return how many times over the free resources would hold the pods of this plan, if they left no gaps."""
    pods, disruptions = plan.demands.snapshot.pods, plan.disruptions
    rows, nodes = np.concatenate([NO_ROWS, *plan.demands.required]), pods.nodes
    stays = ~nodes.named(name for drain in disruptions.drains if not drain.batch for name in drain.nodes)
    topology, times = nodes.topology(disruptions.lose or ""), MAX_PERCENT / TODAY
    for resource in ("cpu", "memory", "pods"):
        room = nodes.allocatable(resource) * stays.astype(float)
        lost = np.bincount(topology.domain - NONE, room * disruptions.lost_among(nodes)).max()
        if held := pods.held(resource, rows).sum(dtype=float):
            times = min(times, (room.sum() - lost - pods.used(resource).sum(dtype=float)) / held)
    return max(0, times)


def find_margin(question: ScenarioQuestion, cluster: Snapshot, unscaled: RecordingPlayer) -> Margin:
    """Scale the workloads of `question.margin`, except those that the question's other rules scale.

    If those rules leave no workload, the percentage takes their place. `unscaled` has played the question as it stands.
    """
    # More replicas can unblock a PodDisruptionBudget, and a margin must not hide that today's are blocked.
    may_fail_today = bool(unscaled.short_of_room or question.spec.drain)
    margin = _Search(question, cluster, unscaled).margin(may_fail_today=may_fail_today)
    has_others = question.is_about_waiting_pods and unscaled.short_of_room and (margin.percent or 0) >= TODAY
    return dataclasses.replace(margin, has_other_pending_pods=bool(has_others))
