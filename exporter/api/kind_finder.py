"""Finds out whether the workload kinds that probes name are installed and allowed. Only then is one watched.

Anyone who may write a probe may name any kind, so one that is not gets no thread and no retries of its own.
"""

from __future__ import annotations

import queue
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NoReturn

from exporter.api.connection import ApiError, Connection
from exporter.api.discovery import Discovery
from exporter.api.listing import latest_resource_version
from exporter.cluster.snapshot import NOT_READ_YET
from exporter.cluster.state import ClusterState
from exporter.model.errors import InputError
from exporter.model.kinds import REPLICATION_CONTROLLERS, Kind
from exporter.model.workload_kinds import FurtherKind, missing_right, not_installed

_SECONDS_BETWEEN_LOOKS = 2  # at one kind. It is looked at again only when a cycle asks for it
_MOST_REMEMBERED = 4_096


class KindFinder:
    def __init__(
        self,
        connection: Connection,
        state: ClusterState,
        watch: Callable[[Kind[Any]], None],
        on_news: Callable[[], None],
    ) -> None:
        self._connection, self._state, self._watch, self._on_news = connection, state, watch, on_news
        self._asked_at: dict[Kind[Any], float] = {}
        self._watched: set[Kind[Any]] = set()
        self._queue: queue.SimpleQueue[Kind[Any] | str] = queue.SimpleQueue()
        self._looked_up: set[str] = set()
        self._by_resource: dict[str, Kind[Any]] = {REPLICATION_CONTROLLERS.resource: REPLICATION_CONTROLLERS}

    def kind_of(self, resource: str) -> Kind[Any] | None:
        if resource not in self._by_resource:
            self._queue.put(resource)
            if resource in self._looked_up:
                raise InputError(f"the cluster has no {resource}")
        return self._by_resource.get(resource)

    def ask(self, kind: Kind[Any]) -> None:
        if kind not in self._asked_at:
            self._state.set_unavailable(kind, NOT_READ_YET)
        elif time.monotonic() - self._asked_at[kind] < _SECONDS_BETWEEN_LOOKS:
            return
        self._asked_at.pop(kind, None)
        self._asked_at[kind] = time.monotonic()
        if len(self._asked_at) > _MOST_REMEMBERED:
            del self._asked_at[oldest := next(iter(self._asked_at))]
            self._state.set_unavailable(oldest, None)
        self._queue.put(kind)

    def run(self) -> NoReturn:
        while True:
            asked = {self._queue.get()}
            asked.update(self._queue.get() for _ in range(self._queue.qsize()))
            discovery, has_news = Discovery(self._connection), False
            for kind in asked - self._watched:
                if isinstance(kind, str):
                    has_news |= self._look_up(kind, discovery)
                elif problem := self._look(kind, discovery):
                    has_news |= self._state.set_unavailable(kind, problem)
            if has_news:
                self._on_news()

    def _look_up(self, resource: str, discovery: Discovery) -> bool:
        with suppress(ApiError):  # the next cycle asks again
            for kind in discovery.kinds_called(*resource.partition(".")[::2]):
                self._by_resource[resource] = kind
            self._looked_up.add(resource)
        return resource in self._by_resource

    def _look(self, kind: Kind[Any], discovery: Discovery) -> str | None:
        """Why it cannot be watched."""
        served: Kind[Any] | None = kind
        try:
            if not (served := discovery.served_as(kind) if isinstance(kind, FurtherKind) else kind):
                return not_installed(kind)
            latest_resource_version(self._connection, served)
        except ApiError as error:
            if served and error.status == HTTPStatus.FORBIDDEN:
                return missing_right(served)
            return (
                f"{kind.name}s cannot be read: "
                f"{f'HTTP {error.status}' if error.status else 'no answer from the API server'}"
            )
        self._watched.add(kind)
        self._watch(served)
        return None
