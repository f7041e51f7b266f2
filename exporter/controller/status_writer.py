"""Writes statuses and Events in a thread of its own, so that a slow or failing write never delays a count."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

import structlog

from exporter.api.backoff import Backoff
from exporter.api.connection import ApiError
from exporter.api.probe_api import Event, ProbeApi
from exporter.controller.events import EventQueue
from exporter.controller.registry import ProbeRegistry, Stored
from exporter.controller.write_queue import Urgency, WriteQueue
from exporter.model.conditions import EVALUATED, NOT_SYNCED, STALE, Status, conditions_in, timestamp, undated
from exporter.outputs.metrics import ExporterStats
from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey
from exporter.probes.status import SUFFICIENT, content_of, dated

log = structlog.get_logger()

WRITES_PER_SECOND = 20
REFRESH_SECONDS = 300.0
_RECENT_SECONDS = 30  # an equal status this fresh is another replica's, and need not be written again
_CLOCK_SKEW_SECONDS = 60  # a stored time further ahead than this is wrong, not newer
_CONFLICT = (HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY)  # a failed `test` in a JSON patch gives 422


@dataclass(frozen=True)
class _Queued:
    result: Result
    content: Status
    at: float


def _urgency(status: Status, stored: Status) -> Urgency:
    verdicts = [{kind: each.get("status") for kind, each in conditions_in(one).items()} for one in (status, stored)]
    if verdicts[0] != verdicts[1] or status.get("state") != stored.get("state"):
        return Urgency.VERDICT
    figures = [undated(one) | {"conditions": None} for one in (status, stored)]
    return Urgency.REFRESH if figures[0] == figures[1] else Urgency.FIGURES


def is_outdated(status: Status, stored: Status, now: float) -> bool:
    """Whether another replica has looked since."""
    return bool(status.get(EVALUATED, "") < stored.get(EVALUATED, "") <= timestamp(now + _CLOCK_SKEW_SECONDS))


def is_stored(status: Status, stored: Status, now: float, refresh_seconds: float) -> bool:
    is_recent = (
        timestamp(now - min(_RECENT_SECONDS, refresh_seconds / 2)) <= stored.get(EVALUATED, "") <= timestamp(now)
    )
    return status == stored or (is_recent and undated(status) == undated(stored))


class StatusWriter:
    """Writes when this replica's own result changes, never because the stored status differs: replicas do not fight."""

    def __init__(
        self, api: ProbeApi, probes: ProbeRegistry, stats: ExporterStats, refresh_seconds: float = REFRESH_SECONDS
    ) -> None:
        self._api = api
        self._probes = probes
        self._stats = stats
        self._refresh_seconds = refresh_seconds
        self._offered = threading.Event()
        self._results: Mapping[ProbeKey, Result] = {}
        self._queued: dict[ProbeKey, _Queued] = {}
        self._pending = WriteQueue()
        self._retries = WriteQueue()  # apart, so that a write that always fails holds up no new one
        self._events = EventQueue(api)
        self._backoff = Backoff()
        self._next_retry = self._next_write = 0.0
        self._logged: set[tuple[str, int]] = set()

    def offer(self, results: Mapping[ProbeKey, Result]) -> None:
        self._results = {key: each for key, each in results.items() if not each.probe.is_discovered}
        self._offered.set()

    def run(self) -> None:
        while True:
            time.sleep(max(0, self._next_write - time.monotonic()))
            due_at = min(self._events.due_at, self._next_retry if self._retries else time.monotonic() + 1)
            if self._offered.wait(0 if self._pending else due_at - time.monotonic()):
                self._offered.clear()
                self._queue_changes()
            is_retry = bool(self._retries) and time.monotonic() >= self._next_retry
            if time.monotonic() >= self._events.due_at:
                self._post_event()
            elif queue := self._retries if is_retry else self._pending:
                self._attempt(*queue.pop(), is_retry=is_retry)

    def _queue_changes(self) -> None:
        now, results = time.monotonic(), self._results
        self._queued = {key: each for key, each in self._queued.items() if key in results}
        for key, result in results.items():
            last = self._queued.get(key)
            is_due = not last or last.result.probe.uid != result.probe.uid or now - last.at > self._refresh_seconds
            if last and last.result is result and not is_due:
                continue
            content = content_of(result)
            if last and last.content == content and not is_due:
                self._queued[key] = _Queued(result, content, last.at)
            elif stored := self._probes.get(key):
                self._queued[key] = _Queued(result, content, now)
                (self._retries if key in self._retries else self._pending).add(key, _urgency(content, stored.status))

    def _attempt(self, key: ProbeKey, urgency: Urgency, *, is_retry: bool) -> None:
        result, stored = self._results.get(key), self._probes.get(key)
        if not result or not stored or (status := self._status_to_write(result, stored)) is None:
            return
        self._next_write = time.monotonic() + 1 / WRITES_PER_SECOND
        try:
            self._write(result, stored, status)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                self._failed("patch", "capacityprobes/status", key, error)
            if error.status not in (HTTPStatus.NOT_FOUND, *_CONFLICT):  # an invalid status would be refused again
                self._retry_later(key, urgency, error, back_off=is_retry or not self._retries)
        except Exception:
            log.exception("writing a status crashed", probe_namespace=key[0], probe=key[1])
        else:
            if is_retry:
                self._backoff.reset()
                self._logged = {each for each in self._logged if each[0] != "patch"}

    def _retry_later(self, key: ProbeKey, urgency: Urgency, error: ApiError, *, back_off: bool) -> None:
        self._retries.add(key, urgency)
        self._next_write = max(self._next_write, time.monotonic() + error.retry_after)
        if back_off:
            self._next_retry = time.monotonic() + self._backoff.next_delay(error.retry_after)

    def _status_to_write(self, result: Result, stored: Stored) -> Status | None:
        """The status to write, if it adds anything to the stored one."""
        probe, now = result.probe, time.time()
        if (stored.probe.uid, stored.probe.generation) != (probe.uid, probe.generation):
            return None  # a result for the newer spec is on its way
        if result.reason == NOT_SYNCED:  # a starting replica has nothing to add to a working one's status
            return None
        status = dated(result, stored.status, now)
        is_dated = result.answer is not None or result.reason == STALE  # a failed evaluation has no time
        if is_dated and is_outdated(status, stored.status, now):
            self._queued.pop(probe.key, None)  # the next result is considered even if it is the same
            return None
        return None if is_stored(status, stored.status, now, self._refresh_seconds) else status

    def _write(self, result: Result, stored: Stored, status: Status) -> None:
        key = result.probe.key
        try:
            self._probes.observe(self._api.write_status(*key, stored.resource_version, status))
        except ApiError as error:
            if error.status not in _CONFLICT:
                raise
            current = self._api.get(*key)
            if current["metadata"]["resourceVersion"] == stored.resource_version:
                raise
            self._probes.observe(current)
            self._pending.add(key, _urgency(status, current.get("status") or {}))
            return
        self._note_crossing(result, stored.status, status)

    def _note_crossing(self, result: Result, before: Status, after: Status) -> None:
        """The write tested the resourceVersion, so of several replicas exactly one sees the flip."""
        was_low = conditions_in(before).get(SUFFICIENT, {}).get("status") == "False"
        condition = conditions_in(after)[SUFFICIENT]
        is_low, at = condition["status"] == "False", condition["lastTransitionTime"]
        if was_low and is_low and before.get("cause") not in (None, after.get("cause")):
            at = timestamp(time.time())  # it is low for another cause now, which needs another cure
        elif condition["status"] != ("True" if was_low else "False"):
            return
        probe, reason = result.probe, "HeadroomLow" if is_low else "HeadroomRestored"
        self._events.add(Event(*probe.key, probe.uid, is_low, reason, condition["message"], at))

    def _post_event(self) -> None:
        event = self._events.first
        self._next_write = time.monotonic() + 1 / WRITES_PER_SECOND
        try:
            self._events.post(event)
        except ApiError as error:
            self._next_write += error.retry_after
            self._failed("create", "events", (event.namespace, event.name), error)
        except Exception:
            log.exception("posting an Event crashed", probe_namespace=event.namespace, probe=event.name)

    def _failed(self, verb: str, resource: str, key: ProbeKey, error: ApiError) -> None:
        self._stats.status_write_errors += 1
        if (verb, error.status) not in self._logged:
            self._logged.add((verb, error.status))
            forbidden = error.status == HTTPStatus.FORBIDDEN
            what = f"grant {verb} on them, as deploy/rbac.yaml does" if forbidden else str(error)
            log.warning(f"cannot write {resource}: {what}", probe_namespace=key[0], probe=key[1])
