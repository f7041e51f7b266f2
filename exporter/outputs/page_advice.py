"""Works out the page's next steps. They are kept for one snapshot only, so they are as fresh as the figures."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

from exporter.advice.next_steps import next_steps
from exporter.advice.step import Step
from exporter.cluster.snapshot import Snapshot
from exporter.model.errors import InputError
from exporter.outputs.result_store import Published
from exporter.outputs.scenario_sizing import Sizing, sized
from exporter.outputs.waiting_pods import Prospect, Waiting, fixes_for, prospect_of, unschedulable_groups
from exporter.pending.groups import PendingGroup
from exporter.probes.evaluation import Evaluation
from exporter.probes.pipeline import evaluate
from exporter.probes.result import Result
from exporter.probes.sentences import in_words
from exporter.scenarios.result import ScenarioResult

T = TypeVar("T")

_SECONDS_PER_LIST = 2.0  # of CPU. The further problems' steps are left to their own pages
_SHARE_OF_TIME, _MOST_SAVED_SECONDS = 0.1, 10.0  # for lists, which reload by themselves in every tab that is open
_MOST_PROSPECTS = 20  # of one problem


def evaluated_again(published: Published, result: Result) -> tuple[Result, Evaluation | None]:
    """Evaluate a probe on the published snapshot. Every node's figures for every probe are too much to keep."""
    if result.answer is None or published.snapshot is None:
        return result, None
    try:
        evaluation = evaluate(result.probe, published.snapshot)
        return result.answered(evaluation.answer, published.snapshot), evaluation
    except InputError:  # it has lost its answer since its own last evaluation
        return result, None


class Allowance:
    """The CPU time that lists of problems may spend on advice, so that evaluation keeps nearly all of it."""

    def __init__(self) -> None:
        self._saved, self._counted_at = _MOST_SAVED_SECONDS, time.monotonic()

    def seconds(self) -> float:
        now = time.monotonic()
        self._saved = min(self._saved + (now - self._counted_at) * _SHARE_OF_TIME, _MOST_SAVED_SECONDS)
        self._counted_at = now
        return min(self._saved, _SECONDS_PER_LIST)

    def spend(self, seconds: float) -> None:
        self._saved -= seconds


class Advice:
    """The advice for one request. With an allowance, whatever has not been worked out in time is None."""

    def __init__(self, published: Published, remembered: dict[Hashable, object], allowance: Allowance | None) -> None:
        self._published, self._remembered, self._allowance = published, remembered, allowance
        self._seconds_left = allowance.seconds() if allowance else float("inf")

    @property
    def _snapshot(self) -> Snapshot:
        assert self._published.snapshot
        return self._published.snapshot

    def _remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._remembered:
            self._remembered[key] = compute()
        return cast("T", self._remembered[key])

    def _if_affordable(self, key: Hashable, compute: Callable[[], T]) -> T | None:
        if self._published.snapshot is None or (key not in self._remembered and self._seconds_left <= 0):
            return None
        started, value = time.thread_time(), self._remember(key, compute)
        self._seconds_left -= (spent := time.thread_time() - started)
        if self._allowance:
            self._allowance.spend(spent)
        return value

    def for_probe(self, result: Result, evaluation: Evaluation | None = None) -> list[Step] | None:
        """Return the steps for these very figures. None if the published snapshot gives other ones."""

        def compute() -> list[Step] | None:
            again, fresh = (result, evaluation) if evaluation else evaluated_again(self._published, result)
            if fresh is None or in_words(again) != in_words(result):
                return None
            return next_steps(again, fresh, self._published.results.values())

        return self._if_affordable((result.probe.key, result.probe.generation, in_words(result)), compute)

    def pending_groups(self) -> list[PendingGroup]:
        if self._published.snapshot is None:
            return []
        return self._remember(PendingGroup, lambda: unschedulable_groups(self._snapshot))

    def prospect(self, waiting: Waiting) -> Prospect:
        return self._remember((Prospect, waiting.group.rows[0]), lambda: prospect_of(waiting.group, self._snapshot))

    def for_pending(self, waiting: Sequence[Waiting]) -> list[Step]:
        """Return the steps for the Pending pods of one namespace. A fix is worked out only if they are all alike."""
        group, steps = waiting[0].group, None
        if len(waiting) <= _MOST_PROSPECTS and all(self.prospect(each).is_helped for each in waiting):
            return [Step("Nothing needs to change, unless the pods stay Pending.")]
        if len(waiting) == 1:
            steps = self._if_affordable((Step, group.rows[0]), lambda: fixes_for(group, self._snapshot))
        command = f"capacity-exporter pending -n {group.namespace}"
        return [*(steps or ())[:1], Step("See the scheduler's message, and what would place the pods:", command)]

    def for_scenario(self, result: ScenarioResult, nodes: list[str]) -> Sizing | None:
        scenario, outcome = result.scenario, result.outcome
        assert outcome
        key = Sizing, scenario.name, scenario.uid, scenario.generation, *nodes
        return self._if_affordable(key, lambda: sized(scenario, outcome, nodes, self._snapshot))


class Adviser:
    def __init__(self) -> None:
        self._remembered: WeakKeyDictionary[Snapshot, dict[Hashable, object]] = WeakKeyDictionary()
        self._allowance = Allowance()

    def advice(self, published: Published, *, is_for_list: bool = False) -> Advice:
        remembered = self._remembered.setdefault(published.snapshot, {}) if published.snapshot else {}
        return Advice(published, remembered, self._allowance if is_for_list else None)
