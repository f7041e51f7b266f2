"""Each probe's latest result, with the age of every figure in it."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import structlog

from exporter.cluster.snapshot import Snapshot
from exporter.discover.evaluator import Evaluator
from exporter.discover.peak import with_peak
from exporter.model.conditions import STALE
from exporter.pending.audit import Census
from exporter.probes.failover import Failover
from exporter.probes.result import Result, full_answer
from exporter.probes.series_budget import within_budgets
from exporter.probes.spec import Probe, ProbeKey
from exporter.queues.census import QueueCensus
from exporter.trials.outcome import Outcome

log = structlog.get_logger()

_NOT_YET = "the probe has not been evaluated yet"
_TOO_OLD = (
    "the probe was not evaluated within --max-staleness, because its namespace's probes take more than their share of "
    "the exporter's time; simplify them, or raise --max-staleness"
)


@dataclass(frozen=True, eq=False)
class Taken:
    snapshot: Snapshot
    at: float  # monotonic


class Results:
    def __init__(self, max_age: float) -> None:
        self.has_changed = True
        self.census: Census | None = None
        self.queues: QueueCensus | None = None  # which is taken with the census
        self._census_at = 0.0
        self.evaluator = Evaluator()  # of the discovered probes
        self._max_age = max_age
        self._results: dict[ProbeKey, Result] = {}
        self._counted_at: dict[ProbeKey, float] = {}  # when the snapshot behind each figure was taken
        self._survived_at: dict[tuple[ProbeKey, str], float] = {}

    def of(self, probe: Probe) -> Result | None:
        """Return a probe's result; None unless it is for this very version of the probe."""
        result = self._results.get(probe.key)
        return result if result and result.probe is probe else None

    def all(self) -> Collection[Result]:
        return self._results.values()

    def counted_at(self, probe: Probe) -> float | None:
        return self._counted_at.get(probe.key)

    def follow(self, probes: Mapping[ProbeKey, Probe]) -> None:
        """Track these probes. An edited one keeps its earlier result until it is evaluated, so there is no gap."""
        before, self._results = self._results, {}
        for key, probe in probes.items():
            is_known = key in before and before[key].probe.uid == probe.uid
            self._results[key] = before[key] if is_known else Result(probe, problem=_NOT_YET)
            self.has_changed |= not is_known
        self.has_changed |= len(before) != len(probes)
        self._counted_at = {key: at for key, at in self._counted_at.items() if key in probes}
        self.evaluator.admissions.keep_only(probes)

    def withhold(self, probes: Mapping[ProbeKey, Probe], reason: str, problem: str) -> None:
        self.census, self.queues, self.has_changed = None, None, True
        for key, probe in probes.items():
            self._put(self._results[key].for_probe(probe).withheld(reason, problem))

    def count(self, probe: Probe, taken: Taken) -> Result:
        before = self._results[probe.key]
        answer_to = self.evaluator.answer if probe.is_discovered else full_answer
        self._put(after := before.for_probe(probe).evaluated(taken.snapshot, answer_to))
        self._counted_at[probe.key] = taken.at
        _log_evaluation(before, after)
        return after

    def put_failover(self, probe: Probe, key: str, outcome: Failover | str, taken: Taken) -> None:
        """Record a `survive` figure. `outcome` is the figure, or why there is none."""
        result = self.of(probe)
        if not (result and result.answer) or taken.at < self._survived_at.get((probe.key, key), 0):
            return
        if isinstance(outcome, Failover):
            self._put(result.with_failover(key, outcome))
            self._survived_at[probe.key, key] = taken.at
        else:
            self._put(result.without_failover(key, outcome))

    def put_census(self, census: Census, queues: QueueCensus | None, taken: Taken) -> None:
        self.census, self.queues, self._census_at, self.has_changed = census, queues, taken.at, True

    def mark_peak(self, outcome: Outcome | None) -> None:
        self._results = with_peak(self._results, outcome)

    def expire(self) -> None:
        oldest = time.monotonic() - self._max_age
        if self.census and self._census_at < oldest:
            self.census, self.queues, self.has_changed = None, None, True
        counted = self._counted_at.items() if min(self._counted_at.values(), default=oldest) < oldest else ()
        for key in [key for key, at in counted if at < oldest and self._results[key].answer]:
            before = self._results[key]
            self._put(before.withheld(STALE, _TOO_OLD))
            _log_evaluation(before, self._results[key])
        for key, topology_key in [figure for figure, at in self._survived_at.items() if at < oldest]:
            del self._survived_at[key, topology_key]
            if key in self._results and topology_key in self._results[key].failovers:
                self._put(self._results[key].without_failover(topology_key, _TOO_OLD))

    def to_publish(self, max_node_series: int) -> dict[ProbeKey, Result]:
        """A result that has not changed is the same object as last time, which lets its readers skip it."""
        self.expire()
        self._results, self.has_changed = within_budgets(self._results, max_node_series), False
        return dict(self._results)

    def _put(self, result: Result) -> None:
        self._results[result.probe.key], self.has_changed = result, True


def _log_evaluation(before: Result, after: Result) -> None:
    if after.answer and after.probe.is_discovered:  # there may be thousands
        return
    names = {"probe_namespace": after.probe.namespace, "probe": after.probe.name}
    if after.answer:
        emit = log.debug if before.answer else log.info
        emit("evaluated", **names, instances=after.answer.instances, exact=not after.doubts)
    elif after.problem != before.problem:
        log.warning("probe is not ready", **names, reason=after.reason, problem=after.problem)
