"""Writes the scenarios' statuses, by the rules for the probes'. There are few, so they need no queue."""

import threading
import time
from collections.abc import Mapping
from http import HTTPStatus

import structlog

from exporter.api.backoff import Backoff
from exporter.api.connection import ApiError
from exporter.api.probe_api import ProbeApi
from exporter.cluster.state import ClusterState
from exporter.controller.status_writer import REFRESH_SECONDS, WRITES_PER_SECOND, is_outdated, is_stored
from exporter.model.conditions import NOT_SYNCED, STALE, Status
from exporter.model.kinds import SCENARIOS
from exporter.outputs.metrics import ExporterStats
from exporter.scenarios.result import ScenarioResult, scenario_content, scenario_status

log = structlog.get_logger()


class ScenarioWriter:
    def __init__(self, api: ProbeApi, state: ClusterState, stats: ExporterStats) -> None:
        self._api = api
        self._state = state
        self._stats = stats
        self._offered = threading.Event()
        self._results: Mapping[str, ScenarioResult] = {}
        self._written: dict[str, tuple[str, Status, float]] = {}  # by name: the uid, the content, and when
        self._logged: int | None = None

    def offer(self, results: Mapping[str, ScenarioResult]) -> None:
        self._results = {name: each for name, each in results.items() if not each.scenario.is_discovered}
        self._offered.set()

    def run(self) -> None:
        backoff = Backoff()
        while True:
            self._offered.wait()
            self._offered.clear()
            self._written = {name: each for name, each in self._written.items() if name in self._results}
            errors = [error for each in self._results.values() if (error := self._attempt(each))]
            if errors:
                time.sleep(backoff.next_delay(max(each.retry_after for each in errors)))
                self._offered.set()
            else:
                backoff.reset()

    def _attempt(self, result: ScenarioResult) -> ApiError | None:
        try:
            self._write(result)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            self._stats.status_write_errors += 1
            if self._logged != error.status:
                self._logged, is_forbidden = error.status, error.status == HTTPStatus.FORBIDDEN
                what = "grant patch on them, as deploy/rbac.yaml does" if is_forbidden else str(error)
                log.warning(f"cannot write capacityscenarios/status: {what}", scenario=result.scenario.name)
            return error
        return None

    def _write(self, result: ScenarioResult) -> None:
        scenario, content, now = result.scenario, scenario_content(result), time.time()
        uid, written, at = self._written.get(scenario.name, ("", {}, 0))
        if result.reason == NOT_SYNCED or (
            (uid, written) == (scenario.uid, content) and time.monotonic() - at < REFRESH_SECONDS
        ):
            return
        stored = self._state.catalog(SCENARIOS).get(scenario.name)
        if not stored or (stored.metadata.uid, stored.metadata.generation) != (scenario.uid, scenario.generation):
            return  # a result for the newer spec is on its way
        before = stored.status or {}
        status = scenario_status(result, before, now)
        is_dated = result.outcome is not None or result.reason == STALE
        if is_dated and before.get("observedGeneration") == scenario.generation and is_outdated(status, before, now):
            return
        if not is_stored(status, before, now, REFRESH_SECONDS):
            self._api.write_scenario_status(scenario.name, scenario.uid, scenario.generation, status)
            time.sleep(1 / WRITES_PER_SECOND)
        self._written[scenario.name] = scenario.uid, content, time.monotonic()
