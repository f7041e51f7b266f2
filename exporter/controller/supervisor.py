"""Lists the probes now and then, and keeps kopf running while they can be listed."""

from __future__ import annotations

import threading
import time
from http import HTTPStatus

import structlog

from exporter.api.backoff import Backoff
from exporter.api.connection import ApiError
from exporter.api.health import ApiServer
from exporter.api.listing import advice
from exporter.api.probe_api import ProbeApi
from exporter.controller.operator import Operator
from exporter.controller.registry import ProbeRegistry, Stored
from exporter.model.kinds import PROBES

log = structlog.get_logger()

_SHORTEST_PERIOD, _LONGEST_PERIOD = 2.0, 60.0
_STEADY_SECONDS = 30  # kopf has recovered once it has run this long


class Supervisor:
    def __init__(self, api: ProbeApi, probes: ProbeRegistry, interval: float, server: ApiServer) -> None:
        self._api = api
        self._probes = probes
        self.period = min(max(2 * interval, _SHORTEST_PERIOD), _LONGEST_PERIOD)
        self._wake = threading.Event()
        self.operator = Operator(api.connection, probes, self.list_soon)
        self._started_at = self._may_start_at = 0.0
        self._restarts = Backoff(first=1, longest=300)
        self._events_at_last_list = 0
        self._retries = Backoff()
        self._server = server

    def list_soon(self) -> None:
        self._wake.set()

    def run(self) -> None:
        while True:
            self._wake.clear()
            try:
                self._supervise(self._list())
            except ApiError as error:
                self._failed(error)
                time.sleep(self._retries.next_delay(error.retry_after))
            except Exception:
                log.exception("listing the probes crashed")
                time.sleep(self._retries.next_delay())
            else:
                self._retries.reset()
                # kopf may stay down for long, as with a kubeconfig that it cannot use; lists then stand in.
                self._wake.wait(self.period if self.operator.is_running else _SHORTEST_PERIOD)

    def _list(self) -> bool:
        """Returns whether the list had news that kopf had not brought."""
        listed: list[Stored] = []
        version = ""
        for version, bodies in self._api.pages():  # noqa: B007 (read after the loop)
            listed += map(self._probes.read, bodies)
        if self._server.failure is not None:
            log.info("probes can be listed again")
            self._server.failure = None
        changed = self._probes.replace(listed, version)
        self._probes.is_complete = True
        return changed

    def _supervise(self, list_had_news: bool) -> None:
        # kopf can sit idle for good, without an error, if it started at an unlucky moment.
        if list_had_news and self.operator.events_seen == self._events_at_last_list:
            self.operator.stop(wait_seconds=2)
        self._events_at_last_list = self.operator.events_seen
        now = time.monotonic()
        if self.operator.is_running:
            if now - self._started_at > _STEADY_SECONDS:
                self._restarts.reset()
        elif now >= self._may_start_at:
            self._started_at, self._may_start_at = now, now + self._restarts.next_delay()
            self.operator.start()

    def _failed(self, error: ApiError) -> None:
        if self._server.failure != error.status:
            self._server.failure = error.status
            log.warning(advice(error, PROBES), kind=PROBES.name)
        if error.status == HTTPStatus.NOT_FOUND:
            self._probes.replace([])
            self.operator.stop(wait_seconds=2)
