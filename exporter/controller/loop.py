"""The evaluation loop: a new or edited probe at once, all of them every interval, each published when ready."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import structlog

from exporter.api.health import Source
from exporter.controller.discovering import Discovering
from exporter.controller.registry import ProbeRegistry
from exporter.controller.results import Results
from exporter.controller.scenario_work import ScenarioWork
from exporter.controller.work import Work
from exporter.discover.disruptions import disruptions_of
from exporter.discover.finder import DiscoveryScope, with_discovered
from exporter.discover.peak import PEAK_SCENARIO, peak_replicas
from exporter.model.conditions import NOT_SYNCED, STALE
from exporter.model.workload_kinds import WorkloadKind, is_read_on_demand
from exporter.outputs.result_store import ResultStore
from exporter.pending.audit import Audit
from exporter.probes.result import Result
from exporter.probes.spec import Probe, ProbeKey
from exporter.scenarios.result import ScenarioResult

log = structlog.get_logger()

_TICK_SECONDS = 0.25  # how soon a change in the source's health, or a figure's expiry, is noticed
_WORK_PER_PUBLICATION = 8  # while there is work, publishing takes at most an eighth as long
_REMEMBERED_SHARE = 0.8
_SHORTEST_WAIT_SECONDS = 0.1
_MOST_OWED_SECONDS = 0.5
_READY_AFTER_SECONDS = 30  # one slow namespace must not keep the others' figures out of the Service
_PROBLEMS = {
    NOT_SYNCED: "the cluster has not been read yet",
    STALE: "the exporter has had no news from the API server for longer than --max-staleness",
}


@dataclass(frozen=True)
class Settings:
    interval: float = 30
    max_node_series: int = 50_000
    max_staleness: float = 300
    discover: DiscoveryScope | None = None

    @property
    def max_age(self) -> float:
        """How old a figure's snapshot may be. One that is merely waiting for the next cycle is not too old."""
        return max(self.max_staleness, 2 * self.interval, 5)


@dataclass
class _Round:
    """The time until every probe has been counted once. Under load it spans several cycles."""

    started: float
    uncounted: set[ProbeKey]


class EvaluationLoop:
    def __init__(self, source: Source, probes: ProbeRegistry, store: ResultStore, settings: Settings) -> None:
        self.on_published: Callable[[Mapping[ProbeKey, Result]], None] = lambda _: None
        self.on_scenarios_published: Callable[[Mapping[str, ScenarioResult]], None] = lambda _: None
        self.is_settled = False  # whether all that the probes ask is published
        self._source = source
        self._registry = probes
        self._store = store
        self._settings = settings
        self._results = Results(settings.max_age)
        self._work = Work(source.snapshot, self._results, Audit(is_live=source.is_live))
        admissions = self._results.evaluator.admissions if settings.discover else None
        self.scenarios = ScenarioWork(
            source, self._work.snapshot_since, settings.interval, settings.max_age, admissions
        )
        self._discovering = Discovering(source, settings.discover) if settings.discover else None
        self._wake = threading.Event()
        self._probes: Mapping[ProbeKey, Probe] = {}
        self._kinds_on_demand: set[WorkloadKind] = set()
        self._have_probes_changed = True
        self._unavailable_reason: str | None = NOT_SYNCED
        self._round: _Round | None = None
        self._never_counted: set[ProbeKey] = set()
        self._available_since = self._cycle_started = self._next_cycle = self._next_expiry = 0.0
        self._published_at = self._publishing_seconds = self._idle_until = self._owed_to_scenarios = 0.0
        probes.on_change = self.probes_changed
        self._work.on_counted = self._counted

    def cycle_soon(self) -> None:
        self._next_cycle = 0.0
        self._wake.set()

    def probes_changed(self) -> None:
        self._have_probes_changed = True
        self._wake.set()

    def run(self) -> None:
        while True:
            self._wake.clear()
            self.settle()
            until_cycle = _TICK_SECONDS if self._unavailable_reason else self._next_cycle - time.monotonic()
            self._wake.wait(min(_TICK_SECONDS, until_cycle))

    def settle(self) -> None:
        """Work until nothing is due, which under load is never."""
        while self.step():
            pass

    def step(self) -> bool:
        """One turn of work, and whatever is due around it. Returns whether more work is waiting."""
        self._store.beat()
        is_complete = self._registry.is_complete
        if self._work.is_idle:
            self._idle_until = time.monotonic()
        self._follow_probes_and_source()
        has_scenario_work = self._advance_scenarios()
        if self._waits_for_relist:
            self._next_cycle = max(self._next_cycle, time.monotonic() + _TICK_SECONDS)
        elif not self._unavailable_reason and time.monotonic() >= self._next_cycle and self._work.may_start_cycle:
            self._start_cycle()
        if not self._work.is_idle:
            namespace, agenda = self._work.next_turn()
            self._publish_before_turn(agenda.longest_turn)
            started = time.monotonic()
            self._work.take_turn(namespace, agenda)
            self._owed_to_scenarios = min(self._owed_to_scenarios + time.monotonic() - started, _MOST_OWED_SECONDS)
        if time.monotonic() >= self._next_expiry:
            self._next_expiry = time.monotonic() + _TICK_SECONDS
            self._results.expire()
        has_scenario_work |= self._end_round()
        becomes_ready = is_complete and not self._store.is_ready and self._has_first_answers
        if (self._results.has_changed or self.scenarios.has_changed) and (self._work.is_idle or becomes_ready):
            self._publish()
        self._store.is_ready |= becomes_ready
        self.is_settled = self._store.is_ready and self._work.is_idle
        return has_scenario_work or not self._work.is_idle

    @property
    def _waits_for_relist(self) -> bool:
        """Whether new work waits for a list of the pods. It would see old pods, and add to the peak of memory."""
        longest = self._settings.max_age / 3
        return self._source.is_relisting and time.monotonic() - self._cycle_started < longest

    def _advance_scenarios(self) -> bool:
        """Give the scenarios a turn, and return whether they may want more.

        Probes go first. Once they have been busy for a whole interval, `survive` shares its time with the scenarios.
        """
        self.scenarios.follow()
        if reason := self._unavailable_reason:
            self.scenarios.withhold(reason, _PROBLEMS[reason])
            return False
        is_owed = self._owed_to_scenarios > 0 and time.monotonic() - self._idle_until > self._settings.interval
        if not self._work.is_idle and (not is_owed or self._work.has_counts_waiting):
            return not self.scenarios.has_first_answers
        started, had_work = time.monotonic(), self.scenarios.take_turn(may_start=not self._waits_for_relist)
        self._owed_to_scenarios = 0 if self._work.is_idle else self._owed_to_scenarios - (time.monotonic() - started)
        return had_work

    def _follow_probes_and_source(self) -> None:
        reason = NOT_SYNCED if not self._source.is_synced else STALE if self._source.is_stale else None
        if not self._have_probes_changed and reason == self._unavailable_reason:
            return
        self._have_probes_changed = False
        self._follow_probes()
        if reason:
            if reason != self._unavailable_reason:
                log.warning(f"no counts are published, because {_PROBLEMS[reason]}")
            self._work.drop()
            self._round = None
            self._results.withhold(self._probes, reason, _PROBLEMS[reason])
        elif self._unavailable_reason:
            self._available_since = time.monotonic()
            self._start_cycle()
        self._unavailable_reason = reason

    def _follow_probes(self) -> None:
        before, written = self._probes, self._registry.probes()
        self._probes = with_discovered(written, self._discovering.probes) if self._discovering else written
        self._never_counted = {key for key in self._probes if key not in before or key in self._never_counted}
        named = (kind for probe in written.values() for kind in probe.kinds_needed)
        self._kinds_on_demand = set(filter(is_read_on_demand, named))
        self._follow_kinds()
        self._results.follow(self._probes)
        self._work.follow(self._probes)
        if self._discovering:
            self._store.stats.discovered_probes = len(self._probes) - len(written)

    def _follow_kinds(self) -> None:
        """Each cycle asks again, and so notices a kind that has been installed or granted since."""
        for kind in self._kinds_on_demand:
            self._source.follow(kind)

    def _start_cycle(self) -> None:
        self._follow_kinds()
        self._cycle_started = now = time.monotonic()
        self._next_cycle = now + self._settings.interval
        if self._discovering:
            if self._discovering.look(snapshot := self._work.snapshot_since(now).snapshot):
                self._follow_probes()
            self.scenarios.ask_of_disruptions(disruptions_of(snapshot), self._discovering.is_watched)
            self._store.stats.discovery_gaps = self._discovering.gaps
        self._round = self._round or _Round(now, set(self._probes))
        self._work.start_cycle(now)

    def _counted(self, key: ProbeKey) -> None:
        self._never_counted.discard(key)
        if self._round:
            self._round.uncounted.discard(key)

    def _end_round(self) -> bool:
        """End the round once every probe is counted. Probes that are overdue lose their own figures.

        They do not make the whole exporter look stuck.

        Returns whether that brings work for the scenarios.
        """
        if self._round:
            seconds = time.monotonic() - self._round.started
            if not self._round.uncounted or seconds > self._settings.max_age:
                stats, self._round = self._store.stats, None
                stats.cycle_seconds, stats.last_cycle = seconds, time.time()
                if self._discovering:
                    return self.scenarios.ask_of_peak(peak_replicas(self._results.all()))
        return False

    @property
    def _has_first_answers(self) -> bool:
        is_overdue = time.monotonic() - self._available_since > _READY_AFTER_SECONDS
        is_waiting = self._never_counted or self.scenarios.awaits_peak
        return not self._unavailable_reason and (not is_waiting or is_overdue)

    def _publish_before_turn(self, turn_seconds: float) -> None:
        """Publish results before a turn that may be long, but not after every short one."""
        waited = time.monotonic() - max(self._published_at, self._idle_until) + turn_seconds
        if self._results.has_changed and waited >= max(
            _SHORTEST_WAIT_SECONDS, _WORK_PER_PUBLICATION * self._publishing_seconds
        ):
            self._publish()

    def _publish(self) -> None:
        started, latest = time.monotonic(), self._work.latest
        scenarios = self.scenarios.to_publish()
        if self._discovering:
            self._results.mark_peak(peak.outcome if (peak := scenarios.get(PEAK_SCENARIO.name)) else None)
        results = self._results.to_publish(self._settings.max_node_series)
        snapshot = latest.snapshot if latest else None
        self._store.publish(results, snapshot, self._results.census, scenarios, self._results.queues)
        self.on_published(results)
        self.on_scenarios_published(scenarios)
        self._published_at = time.monotonic()
        # A cycle's last publication often has little left to render, and says little about the next one.
        self._publishing_seconds = max(self._published_at - started, _REMEMBERED_SHARE * self._publishing_seconds)
