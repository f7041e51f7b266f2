"""Evaluates the scenarios one at a time, in turns that are taken only while no probe waits."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import structlog

from exporter.api.health import Source
from exporter.cluster.catalog import Catalog
from exporter.controller.results import Taken
from exporter.discover.disruptions import IsWatched, evaluate_disruption
from exporter.discover.peak import PEAK_SCENARIO, evaluate_peak
from exporter.model.conditions import NOT_SYNCED, STALE
from exporter.model.errors import InputError
from exporter.model.kinds import HPAS, SCENARIOS, Kind
from exporter.model.objects import CustomObject
from exporter.scenarios.evaluation import evaluate_scenario, kinds_needed
from exporter.scenarios.result import ScenarioResult, reason_for
from exporter.scenarios.spec import Scenario, ScenarioSpec, read_scenario
from exporter.trials.outcome import Outcome
from exporter.whatif.steps import Steps
from exporter.workloads.admission_cache import AdmissionCache
from exporter.workloads.naming import WorkloadKey

log = structlog.get_logger()

MAX_SCENARIOS = 32
_TURN_SECONDS = 0.01
_SHARE = 0.1  # of the time, that a slow scenario may take
# Discovery's zone loss and upgrade are the slowest questions and the least urgent.
_BACKGROUND_SHARE, _BACKGROUND_PATIENCE = 0.02, 4  # their interval and their greatest age are so many times longer
_TOO_SLOW = "the scenario was not evaluated within --max-staleness; make it smaller, or raise --max-staleness"


@dataclass
class _ScheduledScenario:
    scenario: Scenario
    result: ScenarioResult  # of an earlier generation until this one is evaluated, so that an edit leaves no gap
    not_before: float  # for its snapshot. All times are monotonic
    due_at: float = 0
    taken_at: float = 0  # of the snapshot behind the result
    has_timed_out: bool = False  # it then gets only the time that the other scenarios leave
    is_background: bool = False  # discovered/zone-loss or discovered/upgrade, which yield to the others too

    @property
    def lane(self) -> int:
        """Of the scenarios that are due, those of a lower lane get every turn."""
        return 2 if self.has_timed_out else int(self.is_background)

    @property
    def patience(self) -> int:
        return _BACKGROUND_PATIENCE if self.is_background else 1


@dataclass
class _Running:
    entry: _ScheduledScenario
    taken: Taken
    steps: Steps[Outcome]
    seconds: float = 0


class ScenarioWork:
    def __init__(
        self,
        source: Source,
        snapshot_since: Callable[[float], Taken],
        interval: float,
        max_age: float,
        admissions: AdmissionCache | None = None,
    ) -> None:
        self.has_changed = False
        self._source = source
        self._snapshot_since, self._admissions = snapshot_since, admissions
        self._interval, self._max_age = interval, max_age
        self._catalog: Catalog[CustomObject] | None = None
        self._entries: dict[str, _ScheduledScenario] = {}
        self._running: dict[int, _Running] = {}  # by lane
        self._peak: Mapping[WorkloadKey, int] = {}
        self._disruptions: Sequence[Scenario] = ()
        self._is_watched: IsWatched = lambda _namespace, _subject, _snapshot: True
        self._listed_by: dict[Kind[Any], float] = {}  # an earlier snapshot may lack that kind's objects

    def ask_of_peak(self, replicas: Mapping[WorkloadKey, int]) -> bool:
        """The scenario exists while any workload may grow. Returns whether it has become due for a new workload."""
        before, self._peak = self._peak, replicas
        if bool(before) != bool(replicas):
            self._catalog = None
            self.follow()
        if has_news := not replicas.keys() <= before.keys():
            self._entries[PEAK_SCENARIO.name].due_at = 0
        return has_news

    def ask_of_disruptions(self, scenarios: Sequence[Scenario], is_watched: IsWatched) -> None:
        before, self._disruptions, self._is_watched = self._disruptions, scenarios, is_watched
        if before != scenarios:
            self._catalog = None
            self.follow()

    @property
    def awaits_peak(self) -> bool:
        entry = self._entries.get(PEAK_SCENARIO.name)
        return entry is not None and entry.result.reason == NOT_SYNCED

    def to_publish(self) -> dict[str, ScenarioResult]:
        self.has_changed = False
        return {name: entry.result for name, entry in self._entries.items()}

    def follow(self) -> None:
        """Make new and edited scenarios due at once, and drop old verdicts."""
        now, catalog = time.monotonic(), self._source.state.catalog(SCENARIOS)
        if catalog is not self._catalog:
            self._catalog, before, self._entries = catalog, self._entries, {}
            for number, stored in enumerate(catalog):
                scenario = read_scenario(stored) if number < MAX_SCENARIOS else _beyond_limit(stored)
                self._entries[scenario.name] = _carried_over(before.get(scenario.name), scenario, now)
            for scenario in (*[PEAK_SCENARIO] * bool(self._peak), *self._disruptions):
                self._entries[scenario.name] = before.get(scenario.name) or _ScheduledScenario(
                    scenario, ScenarioResult(scenario), 0, is_background=scenario is not PEAK_SCENARIO
                )
            self.has_changed |= any(
                self._entries.get(name) is not before.get(name) for name in {*before, *self._entries}
            )
        for entry in self._entries.values():
            if entry.result.outcome and now - entry.taken_at > self._max_age * entry.patience:
                self._put(entry, entry.result.withheld(STALE, _TOO_SLOW))
        self._running = {
            lane: running
            for lane, running in self._running.items()
            if self._entries.get(running.entry.scenario.name) is running.entry
        }

    def withhold(self, reason: str, problem: str) -> None:
        self._running = {}
        for entry in self._entries.values():
            entry.due_at, entry.not_before = 0, time.monotonic()
            if (entry.result.reason, entry.result.scenario) != (reason, entry.scenario):
                entry.result, self.has_changed = (
                    ScenarioResult(entry.scenario, None, reason, problem, entry.result.as_of),
                    True,
                )

    @property
    def has_first_answers(self) -> bool:
        return all(scenario.due_at for scenario in self._entries.values())

    def take_turn(self, *, may_start: bool = True) -> bool:
        """Advance one scenario, and return whether there was anything to do."""
        for lane in range(3):
            if running := self._running.get(lane) or (self._start_next(lane) if may_start else None):
                self._running[lane] = running
                break
        else:
            return False
        started, result = time.monotonic(), self._advance(running)
        running.seconds += time.monotonic() - started
        if result:
            entry = self._running.pop(lane).entry
            entry.has_timed_out = result.outcome is None and result.problem == _TOO_SLOW
            share = _BACKGROUND_SHARE if entry.is_background else _SHARE
            wait = max(
                self._interval * entry.patience, min(running.seconds / share, self._max_age * entry.patience / 3)
            )
            entry.due_at = time.monotonic() + wait - (0 if entry.has_timed_out else running.seconds)
            entry.taken_at = running.taken.at
            self._put(entry, result)
        return True

    def _start_next(self, lane: int) -> _Running | None:
        now = time.monotonic()
        for entry in sorted(
            self._entries.values(), key=lambda scenario: (scenario.due_at, scenario.scenario is not PEAK_SCENARIO)
        ):
            if entry.due_at > now:
                break
            if entry.lane != lane:
                continue
            needed = kinds_needed(entry.scenario.spec, self._source.state.catalog(HPAS))
            for kind in needed:
                if self._source.follow(kind):
                    self._listed_by.setdefault(kind, time.monotonic())
                else:
                    self._listed_by.pop(kind, None)
            if not all(wanted in self._listed_by for wanted in needed):
                continue
            listed = (self._listed_by[wanted] for wanted in needed)
            taken = self._snapshot_since(max(entry.not_before, now - self._interval, *listed))
            if entry.scenario is PEAK_SCENARIO:
                return _Running(entry, taken, evaluate_peak(self._peak, taken.snapshot, self._admissions))
            if entry.is_background:
                steps = evaluate_disruption(entry.scenario, taken.snapshot, self._is_watched, self._admissions)
                return _Running(entry, taken, steps)
            return _Running(entry, taken, evaluate_scenario(entry.scenario.spec, taken.snapshot, self._admissions))
        return None

    def _advance(self, running: _Running) -> ScenarioResult | None:
        """The result, once there is one."""
        scenario, until = running.entry.scenario, time.monotonic() + _TURN_SECONDS
        failed = ScenarioResult(scenario, as_of=running.entry.result.as_of).withheld
        if scenario.problem:
            return failed("InvalidSpec", scenario.problem)
        if time.monotonic() - running.taken.at > self._max_age * running.entry.patience:
            return failed("TooComplex", _TOO_SLOW)
        try:
            while time.monotonic() < until:
                next(running.steps)
        except StopIteration as done:
            return ScenarioResult(scenario, done.value, "", "", running.taken.snapshot.as_of)
        except InputError as error:
            return failed(reason_for(error), str(error))
        except Exception as error:  # one scenario must not take the probes down, even through a fault of ours
            log.exception("evaluation failed", scenario=scenario.name)
            return failed("InternalError", f"the evaluation failed with {type(error).__name__}; see the exporter's log")
        return None

    def _put(self, entry: _ScheduledScenario, result: ScenarioResult) -> None:
        before, entry.result, self.has_changed = entry.result, result, True
        if result.outcome:
            is_news = not before.outcome or before.outcome.verdict != result.outcome.verdict
            (log.info if is_news else log.debug)(
                "evaluated", scenario=result.scenario.name, verdict=result.outcome.verdict
            )
        elif result.problem != before.problem:
            log.warning(
                "scenario is not ready", scenario=result.scenario.name, reason=result.reason, problem=result.problem
            )


def _beyond_limit(stored: CustomObject) -> Scenario:
    problem = f"there are too many scenarios: only the first {MAX_SCENARIOS} in alphabetical order are evaluated"
    return Scenario(stored.metadata.name, ScenarioSpec(), problem, stored.metadata.uid, stored.metadata.generation)


def _carried_over(known: _ScheduledScenario | None, scenario: Scenario, now: float) -> _ScheduledScenario:
    if known and known.scenario == scenario:
        return known
    if known and known.scenario.uid == scenario.uid:
        return _ScheduledScenario(scenario, known.result, now, taken_at=known.taken_at)
    return _ScheduledScenario(scenario, ScenarioResult(scenario), now)
