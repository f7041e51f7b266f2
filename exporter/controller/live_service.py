"""The service against an API server."""

from __future__ import annotations

import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

import structlog

from exporter.api.connection import ApiError, Connection
from exporter.api.crd_check import NOT_INSTALLED, outdated_crds
from exporter.api.health import ApiServer
from exporter.api.live import LiveSource
from exporter.api.probe_api import ProbeApi
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.controller.status_writer import StatusWriter
from exporter.controller.supervisor import Supervisor
from exporter.controller.workload_events import WorkloadEvents
from exporter.model.config import ClusterConfig
from exporter.model.kinds import PROBES
from exporter.outputs.http import Protection
from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey

log = structlog.get_logger()

_SHORTEST_HEARTBEAT_SECONDS, _LONGEST_HEARTBEAT_SECONDS = 1, 5


class LiveService(Service):
    def __init__(self, connection: Connection, settings: Settings, config: ClusterConfig) -> None:
        self.source = LiveSource(connection, settings.max_staleness, config)
        super().__init__(self.source, settings)
        self._connection, api = connection, ProbeApi(connection)
        self.store.api_server = ApiServer(connection.access.server)
        self.supervisor = Supervisor(api, self.probes, settings.interval, self.store.api_server)
        self.writer = StatusWriter(api, self.probes, self.source.state, self.store.stats)
        self.workload_events = WorkloadEvents(api, self.store, settings.interval)
        self.loop.on_published = self._published
        self.loop.on_scenarios_published = self.writer.offer_scenarios
        self.source.on_listed = self._relisted
        self.probes.on_change = self._probes_changed

    def _published(self, results: Mapping[ProbeKey, Result]) -> None:
        self.writer.offer_probes(results)
        self.workload_events.results_changed()

    def _probes_changed(self) -> None:
        """Note news of a probe as a sign of life. A new probe's figures must not be dated before its creation."""
        self.source.note_answer()
        self.loop.probes_changed()

    def _relisted(self) -> None:
        """Look again after a new list. In the gap, kopf may have missed deletions and the counts may have moved."""
        if self.source.is_synced:
            self.supervisor.list_soon()
            self.loop.cycle_soon()

    def start(self, listener: socket.socket, protection: Protection) -> None:
        super().start(listener, protection)
        self.source.start()
        period = min(max(self.settings.interval, _SHORTEST_HEARTBEAT_SECONDS), _LONGEST_HEARTBEAT_SECONDS)
        self.spawn("heartbeat", lambda: self.source.ask_for_signs_of_life(period))
        self.spawn("kinds", self.source.finder.run)
        self.spawn("probes", self.supervisor.run)
        self.spawn("status", self.writer.run)
        if self.settings.discover:
            self.spawn("workload events", self.workload_events.run)
        self.spawn("definitions", self._watch_definitions)

    def _watch_definitions(self) -> NoReturn:
        stats = self.store.stats
        while True:
            with suppress(ApiError):  # the watches report an outage
                before, stats.outdated_crds = stats.outdated_crds, outdated_crds(self._connection)
                is_told = stats.outdated_crds.get(PROBES.resource, "").endswith(NOT_INSTALLED)  # by the supervisor
                if stats.outdated_crds and stats.outdated_crds != before and not is_told:
                    log.warning(f"{' '.join(stats.outdated_crds.values())} Run `kubectl apply -f deploy/crd.yaml`")
            time.sleep(self.supervisor.period)
