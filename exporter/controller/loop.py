"""The evaluation loop: a new or edited probe at once, and all of them every interval, on one snapshot."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import structlog

from exporter.cluster.snapshot import Snapshot
from exporter.controller.failover_worker import FailoverWorker
from exporter.controller.registry import ProbeRegistry
from exporter.outputs.result_store import ResultStore
from exporter.probes.result import NOT_SYNCED, STALE, Result
from exporter.probes.series_budget import within_budgets
from exporter.probes.spec import Probe, ProbeKey
from exporter.sources.health import Source

log = structlog.get_logger()

_TICK_SECONDS = 0.25  # how soon a change in the source's health is noticed
_PROBLEMS = {
    NOT_SYNCED: "the cluster has not been read yet",
    STALE: "the exporter has been out of touch with the API server for longer than --max-staleness",
}


@dataclass(frozen=True)
class Settings:
    interval: float = 30
    max_node_series: int = 50_000
    pod_node_selector: bool = False


class EvaluationLoop:
    def __init__(self, source: Source, probes: ProbeRegistry, store: ResultStore, settings: Settings) -> None:
        self.on_posted: Callable[[Mapping[ProbeKey, Result]], None] = lambda _: None
        self.failover = FailoverWorker(self._failover_done)
        self._source = source
        self._probes = probes
        self._store = store
        self._settings = settings
        self._wake = threading.Event()
        self._results: dict[ProbeKey, Result] = {}
        self._snapshot: Snapshot | None = None
        self._unavailable_reason: str | None = NOT_SYNCED
        self._next_cycle = 0.0
        self._has_new_failovers = False
        probes.on_change = self._wake.set

    @property
    def is_settled(self) -> bool:
        """Whether everything that has been asked is on the board."""
        return (
            self._store.is_ready
            and self.failover.is_idle
            and not self._has_new_failovers
            and self.failover.may_run.is_set()
        )

    def cycle_soon(self) -> None:
        self._next_cycle = 0.0
        self._wake.set()

    def _failover_done(self) -> None:
        self._has_new_failovers = True
        self._wake.set()

    def run(self) -> None:
        while True:
            self._wake.clear()
            self.step()
            self._store.beat()
            until_cycle = _TICK_SECONDS if self._unavailable_reason else self._next_cycle - time.monotonic()
            self._wake.wait(min(_TICK_SECONDS, until_cycle))

    def step(self) -> None:
        is_complete = self._probes.is_complete
        probes = self._probes.probes()
        unavailable_reason = NOT_SYNCED if not self._source.is_synced else STALE if self._source.is_stale else None
        edited = {
            key for key, probe in probes.items() if key not in self._results or self._results[key].probe is not probe
        }
        is_cycle = not unavailable_reason and (
            self._unavailable_reason is not None or time.monotonic() >= self._next_cycle
        )
        if (
            is_cycle
            or edited
            or unavailable_reason != self._unavailable_reason
            or len(probes) != len(self._results)
            or self._has_new_failovers
        ):
            self.failover.may_run.clear()
            self._has_new_failovers = False
            if unavailable_reason:
                self._withhold(probes, unavailable_reason)
            else:
                self._evaluate(probes, set(probes) if is_cycle else edited, is_cycle=is_cycle)
            self._unavailable_reason = unavailable_reason
            self._post()
        if is_complete and not unavailable_reason:
            self._store.is_ready = True
        self.failover.may_run.set()

    def _carried_over(self, probe: Probe) -> Result:
        earlier = self._results.get(probe.key)
        return earlier.for_probe(probe) if earlier else Result(probe)

    def _withhold(self, probes: Mapping[ProbeKey, Probe], reason: str) -> None:
        if reason != self._unavailable_reason:
            log.warning(f"counts are withheld: {_PROBLEMS[reason]}")
        self.failover.forget()
        self._snapshot = None
        self._results = {
            key: self._carried_over(each).withheld(reason, _PROBLEMS[reason]) for key, each in probes.items()
        }

    def _evaluate(self, probes: Mapping[ProbeKey, Probe], due: set[ProbeKey], *, is_cycle: bool) -> None:
        started = time.monotonic()
        if is_cycle:
            self._next_cycle = started + self._settings.interval
        if due or self._snapshot is None:
            self._snapshot = self._source.state.snapshot()
        results = {}
        for key, probe in probes.items():
            results[key] = before = self._carried_over(probe)
            if key in due:
                self._store.beat()
                results[key] = before.evaluated(
                    self._snapshot, time.time(), pod_node_selector=self._settings.pod_node_selector
                )
                _log_evaluation(before, results[key])
        self._results = results
        self.failover.offer(self._snapshot, results, due)
        if is_cycle:
            stats = self._store.stats
            stats.cycle_seconds, stats.last_cycle = time.monotonic() - started, time.time()

    def _post(self) -> None:
        with_failovers = {
            key: replace(each, failovers=self.failover.failovers_of(each.probe))
            if each.answer and each.probe.spec.survive
            else each
            for key, each in self._results.items()
        }
        results = within_budgets(with_failovers, self._settings.max_node_series)
        self._store.post(results, self._snapshot)
        self.on_posted(results)


def _log_evaluation(before: Result, after: Result) -> None:
    names = {"probe_namespace": after.probe.namespace, "probe": after.probe.name}
    if after.answer:
        emit = log.debug if before.answer else log.info
        emit("evaluated", **names, instances=after.answer.instances, exact=not after.answer.doubts)
    elif after.problem != before.problem:
        log.warning("probe is not ready", **names, reason=after.reason, problem=after.problem)
