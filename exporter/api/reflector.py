"""Lists one kind and then watches it, for as long as the exporter runs, as client-go's Reflector does."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from http import HTTPStatus
from typing import Any, NoReturn

import structlog

from exporter.api.backoff import Backoff
from exporter.api.connection import ANSWER_SECONDS, ApiError, ApiStatus, Connection, decode, limit_silence
from exporter.api.discovery import Discovery
from exporter.api.health import KindHealth
from exporter.api.listing import (
    Undecodable,
    advice,
    decode_object,
    identity_of,
    latest_resource_version,
    located,
    pages,
    selector_query,
    server_version,
    store_page,
)
from exporter.api.watch_stream import WatchEvent, event_lines
from exporter.cluster.state import ClusterState
from exporter.model.kinds import DEVICE_KINDS, NODES, Kind
from exporter.model.meta import Object
from exporter.model.objects import CustomObject

log = structlog.get_logger()

_LONGEST_WATCH_SECONDS = 60
_PAGE_SECONDS = 3  # a list whose next page takes longer than this no longer holds up the cycles
_GRACE_SECONDS = 3  # how long past its own timeout a watch may stay silent, besides the server's latency
_FAILURES_BEFORE_DOING_WITHOUT = 6
_DISCOVERY_SECONDS = 30


class ReflectorState(Enum):
    """What the reflector does next.

    A list leads to WATCHING. A watch that fails leads to RESUMING, and from there back to WATCHING with no new list,
    unless the history has expired (410 Gone), was rewound, or an event was garbled: those lead to LISTING.

    Past --max-staleness every state leads to LISTING, since a resumed watch never says when it has caught up. An
    optional kind that keeps failing while nodes can be read goes to UNREADABLE.
    """

    LISTING = auto()  # there is no resourceVersion to watch from
    WATCHING = auto()
    RESUMING = auto()  # a watch has failed, and its resourceVersion may still be good
    UNREADABLE = auto()  # answers are given without this kind, while lists go on being tried
    ABSENT = auto()  # the cluster does not have this add-on; it is looked for again now and then


@dataclass
class _Trouble:
    """A run of failures. It ends when a watch delivers an event or lasts its time."""

    backoff: Backoff = field(default_factory=Backoff)
    last_status: int | None = None
    logged_status: int | None = None
    has_expired: bool = False
    has_failed_alone: bool = False  # while nodes could be read


class _GarbledEventError(ApiError):
    """A watch event that cannot be decoded. Whatever it said is lost, so only a list can tell."""


class Reflector:
    def __init__(
        self,
        kind: Kind[Any],
        connection: Connection,
        cluster: ClusterState,
        max_staleness: float,
        on_listed: Callable[[], None],
        *,
        is_quiet: bool = False,
    ) -> None:
        """`is_quiet` is for a kind that the exporter may well have no right to read."""
        self.health = KindHealth()
        self._kind = self._served_as = kind
        self._is_quiet = is_quiet
        self._connection = connection
        self._cluster = cluster
        self._max_staleness = max_staleness
        self._on_listed = on_listed
        self._resource_version = ""
        self._latency = 0.0  # of the last watch's headers
        self._trouble: _Trouble | None = None

    def run(self) -> NoReturn:
        state = ReflectorState.LISTING
        while True:
            if self.health.is_stale(self._max_staleness):
                state = ReflectorState.LISTING
            if state is ReflectorState.ABSENT:
                time.sleep(_DISCOVERY_SECONDS)
            act = {ReflectorState.WATCHING: self._watch, ReflectorState.RESUMING: self._check_history}.get(
                state, self._list
            )
            try:
                state = act()
            except ApiError as error:
                state = self._after_failure(state, error)
            except Exception as error:  # a fault of ours must show as staleness, not as a thread that is gone
                log.exception("watch crashed", kind=self._kind.name)
                state = self._after_failure(state, _GarbledEventError(repr(error)))

    def _list(self) -> ReflectorState:
        if self._kind is NODES:
            self._cluster.version = server_version(self._connection)
        store = self._cluster.successor(self._kind)
        if not (served_as := located(Discovery(self._connection), self._kind, self._cluster.config.autoscaler)):
            self._cluster.replace(self._kind, store)
            was_absent, self._trouble = self.health.absent, None
            self.health.absent, self.health.synced, self.health.unreadable = True, False, False
            if not was_absent:
                self._on_listed()
            return ReflectorState.ABSENT
        self._served_as = served_as
        for page in pages(self._connection, served_as):
            self.health.listing_until = time.monotonic() + _PAGE_SECONDS
            for undecodable in store_page(page, self._kind, store):
                self._report(undecodable)
        self.health.listing_until = 0
        self._cluster.replace(self._kind, store)
        self._resource_version = page.metadata.resource_version
        self.health.touch()
        self.health.synced, self.health.unreadable, self.health.absent = True, False, False
        self._on_listed()
        return ReflectorState.WATCHING

    def _check_history(self) -> ReflectorState:
        """Check that the server knows our resourceVersion.

        After etcd is restored from a backup our version lies in the future, and a watch from it stays silent.
        """
        ours, theirs = self._resource_version, latest_resource_version(self._connection, self._served_as)
        if ours.isdecimal() and theirs.isdecimal() and int(theirs) < int(ours):
            return ReflectorState.LISTING
        if self._kind is NODES:  # an upgrade restarts the API server
            self._cluster.version = server_version(self._connection)
        return ReflectorState.WATCHING

    def _watch_seconds(self) -> int:
        """Return the next watch's timeout.

        Only a watch that ends on time proves that a quiet connection is alive, so a short one confirms a recovery.

        The others vary, so that all kinds and replicas do not reconnect at once.
        """
        longest = 1 if self._trouble else min(self._max_staleness / 3, _LONGEST_WATCH_SECONDS)
        return max(1, int(longest * random.uniform(0.8, 1)))

    def _watch(self) -> ReflectorState:
        seconds = self._watch_seconds()
        query = selector_query(self._served_as) | {
            "watch": "true",
            "resourceVersion": self._resource_version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
        }
        # A slow server is waited for, while the figures' age says how long it has been.
        self.health.lose_touch(grace=seconds + _GRACE_SECONDS + self._latency)
        started, has_events = time.monotonic(), False
        with self._connection.open(self._served_as.path(), query, timeout=seconds + ANSWER_SECONDS) as response:
            self._latency = time.monotonic() - started
            limit_silence(response, seconds + _GRACE_SECONDS + self._latency)
            for line in event_lines(response):
                if not self._apply(line):
                    return ReflectorState.LISTING
                self._in_touch()
                has_events = True
        is_of_crd = self._kind.add_on and self._kind not in DEVICE_KINDS
        if is_of_crd and has_events and time.monotonic() - started < seconds:
            return (
                ReflectorState.LISTING
            )  # a change to a CRD ends its watches, and their last events may have lacked fields
        if not has_events and time.monotonic() - started < seconds / 2:
            raise ApiError("the watch ended early")
        self._in_touch()
        return ReflectorState.WATCHING

    def _in_touch(self) -> None:
        self.health.touch()
        if self._trouble and self._trouble.logged_status is not None:
            log.info("watch recovered", kind=self._kind.name)
        self._trouble = None

    def _apply(self, line: bytes) -> bool:
        """Apply one watch event. Return False for an event that only a list can be trusted with."""
        try:
            event = decode(line, WatchEvent)
        except ApiError as error:
            self.health.decode_errors += 1
            raise _GarbledEventError(str(error)) from error
        if event.type == "ERROR":
            failure = decode(bytes(event.object), ApiStatus)
            raise ApiError(f"the watch failed: {failure.message}", failure.code)
        identity = identity_of(event.object)
        if event.type == "DELETED":
            self._cluster.remove(self._kind, identity.namespace, identity.name)
        elif event.type != "BOOKMARK":
            obj = decode_object(event.object, self._kind)
            if isinstance(obj, Undecodable):
                self._report(obj)
                self._cluster.put_undecodable(self._kind, obj.namespace, obj.name, f"{obj.name}: {obj.problem}")
            elif self._is_own_new_spec(obj):
                return False
            else:
                self._cluster.put(self._kind, obj)
        self._resource_version = identity.resource_version or self._resource_version
        return True

    def _is_own_new_spec(self, obj: Object) -> bool:
        """A watch that was opened before our CRD gained a field drops that field. Such objects are few, so we list."""
        if not isinstance(obj, CustomObject):
            return False
        known = self._cluster.catalog(self._kind).get(obj.metadata.name)
        return not known or known.metadata.generation != obj.metadata.generation

    def _report(self, obj: Undecodable) -> None:
        self.health.decode_errors += 1
        log.warning("cannot decode an object", kind=self._kind.name, **obj._asdict())

    def _after_failure(self, state: ReflectorState, error: ApiError) -> ReflectorState:
        """Waits as long as is due, and returns the next state."""
        trouble = self._trouble = self._trouble or _Trouble()
        self.health.watch_errors += 1
        is_gone = error.status == HTTPStatus.GONE
        is_uninstalled = self._kind.add_on and error.status == HTTPStatus.NOT_FOUND
        if is_gone or is_uninstalled or state is ReflectorState.ABSENT or isinstance(error, _GarbledEventError):
            state = state if state is ReflectorState.UNREADABLE else ReflectorState.LISTING
        elif state is ReflectorState.WATCHING:
            state = ReflectorState.RESUMING
        if is_gone and not trouble.has_expired:  # routine, unless it keeps happening
            trouble.has_expired = True
            self.health.lose_touch(_GRACE_SECONDS)  # in case the list hangs
            return state
        self.health.lose_touch()
        # A starting API server briefly forbids everything, and an outage need not be told once for each kind.
        is_forbidden = error.status == HTTPStatus.FORBIDDEN
        if (is_forbidden and trouble.last_status == error.status) or (self._kind.essential and not is_forbidden):
            self._log(trouble, error)
        trouble.last_status = error.status
        if state is not ReflectorState.UNREADABLE and self._is_hopeless(trouble, error):
            self._log(trouble, error)
            self._do_without()
            state = ReflectorState.UNREADABLE
        time.sleep(trouble.backoff.next_delay(error.retry_after))
        return state

    def _log(self, trouble: _Trouble, error: ApiError) -> None:
        if trouble.logged_status != error.status:
            trouble.logged_status = error.status
            emit = log.debug if self._is_quiet and error.status == HTTPStatus.FORBIDDEN else log.warning
            emit(advice(error, self._kind), kind=self._kind.name)

    def _is_hopeless(self, trouble: _Trouble, error: ApiError) -> bool:
        """Whether an optional kind is denied, never came or has gone stale, and fails twice while nodes can be read.

        Twice, because an API server that is starting refuses everything for a moment.
        """
        is_denied = error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
        never_came = not self.health.synced and (
            is_denied or trouble.backoff.failures >= _FAILURES_BEFORE_DOING_WITHOUT
        )
        if self._kind.essential or not (never_came or self.health.is_stale(self._max_staleness)):
            return False
        had_failed_alone, trouble.has_failed_alone = trouble.has_failed_alone, self._can_read_nodes()
        return had_failed_alone and trouble.has_failed_alone

    def _can_read_nodes(self) -> bool:
        try:
            latest_resource_version(self._connection, NODES)
        except ApiError:
            return False
        return True

    def _do_without(self) -> None:
        """Mark the kind as unreadable. Only the answers that need it become inexact.

        The others need not wait for it.
        """
        self._cluster.mark_unreadable(self._kind)
        self.health.unreadable, self.health.synced, self.health.absent = True, False, False
        self._on_listed()
