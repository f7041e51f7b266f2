"""Lists one kind and then watches it, for as long as the exporter runs."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Any

import msgspec
import structlog

from exporter.cluster.state import ClusterState
from exporter.model.kinds import NODES, Kind
from exporter.sources.backoff import Backoff
from exporter.sources.connection import ApiError, Connection, Failure, as_it_arrives, decode
from exporter.sources.health import KindHealth
from exporter.sources.listing import (
    Undecodable,
    advice,
    decode_object,
    identity_of,
    pages,
    selector_query,
    server_version,
    store_page,
)

log = structlog.get_logger()

_LONGEST_WATCH_SECONDS = 60
_GRACE_SECONDS = 3  # how long past its own timeout a watch may stay silent
_FAILURES_BEFORE_DOING_WITHOUT = 6


class _Event(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    pending: list[bytes] = []
    for chunk in chunks:
        if not any(pending) and 0 < chunk.find(b"\n") == len(chunk) - 1:  # the usual case: one whole event
            yield chunk
            continue
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0] = b"".join([*pending, whole[0]])
            pending.clear()
            yield from filter(None, whole)
        pending.append(rest)
    if any(pending):
        raise ApiError("the watch was cut in the middle of an event")


class Reflector:
    def __init__(
        self,
        kind: Kind[Any],
        connection: Connection,
        state: ClusterState,
        max_staleness: float,
        on_listed: Callable[[], None],
    ) -> None:
        self.health = KindHealth()
        self._kind = kind
        self._connection = connection
        self._state = state
        self._max_staleness = max_staleness
        self._on_listed = on_listed
        # Only a watch that ends on time proves that a quiet connection is alive.
        self._watch_seconds = int(max(1, min(max_staleness / 3, _LONGEST_WATCH_SECONDS)))
        self._version: str | None = None
        self._backoff = Backoff()
        self._last_status: int | None = None
        self._logged: int | None = None
        self._fails_alone = False
        self._just_expired = False

    def run(self) -> None:
        while True:
            try:
                # A resumed watch never says when it has caught up, so only a list can end staleness.
                if self._version is None or self.health.is_stale(self._max_staleness):
                    self._list()
                elif self._backoff.failures:
                    self._check_history()
                if self._version is not None:
                    self._watch()
            except ApiError as error:
                time.sleep(self._failed(error))
            except Exception as error:  # a fault of ours must show as staleness, not as a thread that is gone
                log.exception("watch crashed", kind=self._kind.name)
                self._version = None
                time.sleep(self._failed(ApiError(repr(error))))

    def _list(self) -> None:
        if self._kind is NODES:
            self._state.version = server_version(self._connection)
        store = self._state.successor(self._kind)
        for page in pages(self._connection, self._kind):
            for each in store_page(page, self._kind, store):
                self._report(each)
        self._state.replace(self._kind, store)
        self._version = page.metadata.resource_version
        self.health.touch()
        self.health.synced, self.health.unreadable = True, False
        self._on_listed()

    def _check_history(self) -> None:
        """After etcd is restored from a backup our version lies in the future, and a watch from it stays silent."""
        page = next(pages(self._connection, self._kind, size=1, timeout=self._watch_seconds + _GRACE_SECONDS))
        ours, theirs = self._version or "", page.metadata.resource_version
        if ours.isdecimal() and theirs.isdecimal() and int(theirs) < int(ours):
            self._version = None
        elif self._kind is NODES:  # an upgrade restarts the API server
            self._state.version = server_version(self._connection)

    def _watch(self) -> None:
        seconds = 1 if self._backoff.failures else self._watch_seconds  # a short one confirms a recovery soon
        query = selector_query(self._kind) | {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
        }
        started, events = time.monotonic(), 0
        with self._connection.open(self._kind.path(), query, timeout=seconds + _GRACE_SECONDS) as response:
            for events, line in enumerate(_lines(as_it_arrives(response)), 1):  # noqa: B007 (read after the loop)
                self._apply(line)
                self._in_touch()
        if not events and time.monotonic() - started < seconds / 2:
            raise ApiError("the watch ended early")
        self._in_touch()

    def _in_touch(self) -> None:
        self.health.touch()
        self._backoff.reset()
        self._fails_alone = self._just_expired = False
        self._last_status = None
        if self._logged is not None:
            log.info("watch recovered", kind=self._kind.name)
            self._logged = None

    def _apply(self, line: bytes) -> None:
        try:
            event = decode(line, _Event)
        except ApiError:
            self.health.decode_errors += 1
            self._version = None  # whatever it said is lost, so only a list can tell
            raise
        if event.type == "ERROR":
            failure = decode(bytes(event.object), Failure)
            raise ApiError(f"the watch failed: {failure.message}", failure.code)
        identity = identity_of(event.object)
        if event.type == "DELETED":
            self._state.remove(self._kind, identity.namespace, identity.name)
        elif event.type != "BOOKMARK":
            obj = decode_object(event.object, self._kind)
            if isinstance(obj, Undecodable):
                self._report(obj)
                self._state.put_undecodable(self._kind, obj.namespace, obj.name)
            else:
                self._state.put(self._kind, obj)
        self._version = identity.resource_version or self._version

    def _report(self, obj: Undecodable) -> None:
        self.health.decode_errors += 1
        log.warning("cannot decode an object", kind=self._kind.name, **obj._asdict())

    def _failed(self, error: ApiError) -> float:
        """Record a failure, and say how long to wait."""
        self.health.watch_errors += 1
        if error.status == HTTPStatus.GONE:
            self._version = None
            if not self._just_expired:  # routine, unless it keeps happening
                self._just_expired = True
                self.health.lose_touch(_GRACE_SECONDS)  # in case the list hangs
                return 0
        self.health.lose_touch()
        # A starting API server briefly forbids everything, and an outage need not be told once for each kind.
        is_forbidden = error.status == HTTPStatus.FORBIDDEN
        if (is_forbidden and self._last_status == error.status) or (self._kind.essential and not is_forbidden):
            self._log(error)
        self._last_status = error.status
        if not self._kind.essential and not self.health.unreadable:
            self._consider_doing_without(error)
        return self._backoff.next_delay(error.retry_after)

    def _log(self, error: ApiError) -> None:
        if self._logged != error.status:
            self._logged = error.status
            log.warning(advice(error, self._kind), kind=self._kind.name)

    def _consider_doing_without(self, error: ApiError) -> None:
        """A kind that fails while nodes can be read is given up, so that it only makes inexact what needs it."""
        is_denied = error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND) and not self.health.synced
        never_came = not self.health.synced and self._backoff.failures >= _FAILURES_BEFORE_DOING_WITHOUT
        if not (is_denied or never_came or self.health.is_stale(self._max_staleness)):
            return
        try:  # a starting API server refuses everything for a moment, so it takes two failures beside a success
            next(pages(self._connection, NODES, size=1, timeout=_GRACE_SECONDS))
        except ApiError:
            self._fails_alone = False
            return
        if self._fails_alone:
            self._log(error)
            self._version = None
            self._state.mark_unreadable(self._kind)
            self.health.unreadable, self.health.synced = True, False
            self._on_listed()
        self._fails_alone = True
