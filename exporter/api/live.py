"""A cluster that is followed through its API server."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

import structlog

from exporter.api.backoff import Backoff
from exporter.api.connection import ApiError, Connection
from exporter.api.discovery import Discovery
from exporter.api.health import KindHealth
from exporter.api.kind_finder import KindFinder
from exporter.api.listing import served_queue_kinds, server_version
from exporter.api.reflector import Reflector
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.state import ClusterState
from exporter.model.config import ClusterConfig
from exporter.model.kinds import DAEMON_SETS, PODS, POOL_KINDS, SCENARIOS, SPREAD_KINDS, WATCHED_KINDS, Kind
from exporter.model.workload_kinds import as_described, is_read_on_demand

log = structlog.get_logger()

_LONGEST_SILENCE_SECONDS = 15  # three heartbeats
_QUEUE_DISCOVERY_SECONDS = 30


class LiveSource:
    is_live = True

    def __init__(self, connection: Connection, max_staleness: float, config: ClusterConfig) -> None:
        self.state = ClusterState(config)
        self.on_listed: Callable[[], None] = lambda: None
        self._connection = connection
        self._max_staleness = max_staleness
        self._heard_at = self._failed_at = self._as_of = 0.0
        self._reflectors = {
            kind: Reflector(kind, connection, self.state, max_staleness, lambda: self.on_listed())
            for kind in (*WATCHED_KINDS, SCENARIOS, *(SPREAD_KINDS if config.schedulers.spread_by_default else ()))
        }
        self.health = {kind: reflector.health for kind, reflector in self._reflectors.items()}
        # These stay out of `health`: a cluster is not stale for want of them, and has no series about them.
        self._of_pools = [
            self._reflectors.setdefault(
                kind, Reflector(kind, connection, self.state, max_staleness, lambda: self.on_listed(), is_quiet=True)
            ).health
            for kind in (*POOL_KINDS, DAEMON_SETS)
        ]
        self._of_queues: list[KindHealth] | None = None  # of those that were installed at the start
        self.finder = KindFinder(connection, self.state, self._add_watch, lambda: self.on_listed())

    def start(self) -> None:
        for kind in list(self._reflectors):
            self._watch(kind)
        threading.Thread(target=self._look_for_queues, name="look for queues", daemon=True).start()

    def _look_for_queues(self) -> NoReturn:
        """Watch the kinds of queues and gangs once they are installed. Until then, one request looks for them all."""
        backoff = Backoff()
        while True:
            served = None
            try:
                served, backoff = served_queue_kinds(Discovery(self._connection)), Backoff()
            except ApiError:  # the watches report an outage
                pass
            except Exception:  # without this thread, the exporter would never become ready
                log.exception("looking for queues crashed")
            added = [self._add_quiet_watch(kind) for kind in served or () if kind not in self._reflectors]
            if self._of_queues is None and (served is not None or self.health[PODS].synced):
                self._of_queues = added
                self.on_listed()
            time.sleep(_QUEUE_DISCOVERY_SECONDS if served is not None else backoff.next_delay())

    def _add_quiet_watch(self, kind: Kind[Any]) -> KindHealth:
        self.state.mark_unreadable(kind, "have not been read yet")
        self._reflectors[kind] = Reflector(
            kind, self._connection, self.state, self._max_staleness, lambda: self.on_listed(), is_quiet=True
        )
        self._watch(kind)
        return self._reflectors[kind].health

    def _watch(self, kind: Kind[Any]) -> None:
        threading.Thread(target=self._reflectors[kind].run, name=f"watch {kind.plural}", daemon=True).start()

    def follow(self, kind: Kind[Any]) -> bool:
        """Watch a kind that is read on demand. It stays out of `health`, so that no probe waits for it."""
        if kind not in self._reflectors and is_read_on_demand(kind):
            self.finder.ask(kind)
            return not self.state.is_awaited(kind)
        self._add_watch(kind)
        return self._reflectors[kind].health.is_known

    def kind_of_resource(self, resource: str) -> Kind[Any] | None:
        return self.finder.kind_of(resource)

    def _add_watch(self, kind: Kind[Any]) -> None:
        if kind not in self._reflectors:
            on_listed = self.on_listed if is_read_on_demand(kind) else lambda: None
            kind = as_described(kind, self.state.config.custom_kinds)
            self._reflectors[kind] = Reflector(kind, self._connection, self.state, self._max_staleness, on_listed)
            self._watch(kind)

    @property
    def is_synced(self) -> bool:
        healths = (*self.health.values(), *self._of_pools, *(self._of_queues or ()))
        return self._of_queues is not None and all(kind_health.is_known for kind_health in healths)

    @property
    def is_stale(self) -> bool:
        return any(kind_health.is_stale(self._max_staleness) for kind_health in self.health.values())

    @property
    def is_relisting(self) -> bool:
        return self.health[PODS].synced and self.health[PODS].is_listing

    def ask_for_signs_of_life(self, period: float) -> NoReturn:
        """Poll the API server.

        On a quiet cluster, watches say nothing for a minute, whether the API server is there or frozen.
        """
        while True:
            time.sleep(period)
            try:
                server_version(self._connection)
                self.note_answer()
            except ApiError:  # the watches log it
                self._failed_at = time.time()

    def note_answer(self) -> None:
        self._heard_at = time.time()

    def _known_until(self) -> float:
        """The API server's last answer, or the last contact for a kind whose watch is down."""
        followed = [kind_health for kind_health in self.health.values() if kind_health.synced]
        heard_at = max([self._heard_at, *(kind_health.last_contact for kind_health in followed)])
        return min([heard_at, *(kind_health.last_contact for kind_health in followed if not kind_health.is_in_touch)])

    def silent_since(self) -> float | None:
        known_until = self._known_until()
        is_silent = self._failed_at > known_until or time.time() - known_until > _LONGEST_SILENCE_SECONDS
        return known_until if known_until and is_silent else None

    def snapshot(self) -> Snapshot:
        known_until = self._known_until()
        self._as_of = min(max(self._as_of, known_until), time.time())  # it goes back only with the clock
        return self.state.snapshot(self._as_of)
