"""Writes statuses and Events in a thread of its own, so that a slow or failing write never delays a count."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

import structlog

from exporter.controller.registry import ProbeRegistry, Stored
from exporter.outputs.metrics import Vitals
from exporter.probes.result import NOT_SYNCED, STALE, Result
from exporter.probes.spec import ProbeKey
from exporter.probes.status import SUFFICIENT, Status, conditions_in, content_of, dated, timestamp
from exporter.sources.backoff import Backoff
from exporter.sources.connection import ApiError
from exporter.sources.probe_api import ProbeApi

log = structlog.get_logger()

WRITES_PER_SECOND = 20
REFRESH_SECONDS = 300.0
_RECENT_SECONDS = 30  # an equal status this fresh is another replica's, and need not be written again
_CONFLICT = (HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY)  # a failed `test` in a JSON patch gives 422


@dataclass(frozen=True)
class _Queued:
    uid: str
    content: Status
    at: float


class StatusWriter:
    """Writes when this replica's own result changes, never because the stored status differs: replicas do not fight."""

    def __init__(
        self, api: ProbeApi, probes: ProbeRegistry, vitals: Vitals, refresh_seconds: float = REFRESH_SECONDS
    ) -> None:
        self._api = api
        self._probes = probes
        self._vitals = vitals
        self._refresh_seconds = refresh_seconds
        self._offered = threading.Event()
        self._results: Mapping[ProbeKey, Result] = {}
        self._queued: dict[ProbeKey, _Queued] = {}
        self._pending: dict[ProbeKey, None] = {}  # in order of arrival
        self._backoff = Backoff()
        self._logged: set[tuple[str, int]] = set()

    def offer(self, results: Mapping[ProbeKey, Result]) -> None:
        self._results = results
        self._offered.set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if self._offered.wait(0 if self._pending else 1):
                self._offered.clear()
                self._queue_changes()
            if self._pending:
                key = next(iter(self._pending))
                del self._pending[key]
                started = time.monotonic()
                stop.wait(self._attempt(key) - (time.monotonic() - started))

    def _queue_changes(self) -> None:
        now, results = time.monotonic(), self._results
        self._queued = {key: each for key, each in self._queued.items() if key in results}
        for key, result in results.items():
            content, last = content_of(result), self._queued.get(key)
            if (
                not last
                or (last.uid, last.content) != (result.probe.uid, content)
                or now - last.at > self._refresh_seconds
            ):
                self._queued[key] = _Queued(result.probe.uid, content, now)
                self._pending[key] = None

    def _attempt(self, key: ProbeKey) -> float:
        """Returns how long this attempt holds up the next."""
        result, stored = self._results.get(key), self._probes.get(key)
        if not result or not stored or not self._is_news(result, stored):
            return 0
        try:
            self._write(result, stored)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return 1 / WRITES_PER_SECOND
            self._failed("patch", "capacityprobes/status", key, error)
            if error.status not in _CONFLICT:  # a status that is refused as such would be refused again
                self._pending[key] = None
                return self._backoff.next_delay(error.retry_after)
        except Exception:
            log.exception("writing a status crashed", probe_namespace=key[0], probe=key[1])
        self._backoff.reset()
        return 1 / WRITES_PER_SECOND

    def _is_news(self, result: Result, stored: Stored) -> bool:
        probe = result.probe
        if (stored.probe.uid, stored.probe.generation) != (probe.uid, probe.generation):
            return False  # a result for the newer spec is on its way
        if result.reason == NOT_SYNCED:  # a starting replica has nothing to add to a working one's status
            return False
        status, now = dated(result, stored.status, time.time()), time.time()
        is_recent = stored.status.get("lastEvaluationTime", "") >= timestamp(
            now - min(_RECENT_SECONDS, self._refresh_seconds / 2)
        )
        if result.reason == STALE and stored.status.get("lastEvaluationTime", "") > status.get(
            "lastEvaluationTime", ""
        ):
            return False  # another replica has been in touch since
        undated = {"lastEvaluationTime": None}
        return status != stored.status and not (is_recent and status | undated == stored.status | undated)

    def _write(self, result: Result, stored: Stored) -> None:
        key = result.probe.key
        status = dated(result, stored.status, time.time())
        try:
            self._probes.observe(self._api.write_status(*key, stored.resource_version, status))
        except ApiError as error:
            if error.status not in _CONFLICT:
                raise
            current = self._api.get(*key)
            if current["metadata"]["resourceVersion"] == stored.resource_version:
                raise
            self._probes.observe(current)
            self._pending[key] = None
            return
        self._logged.discard(("patch", HTTPStatus.FORBIDDEN))
        self._post_crossing(result, stored.status, status)

    def _post_crossing(self, result: Result, before: Status, after: Status) -> None:
        """The write tested the resourceVersion, so of several replicas exactly one sees the flip."""
        was_low = conditions_in(before).get(SUFFICIENT, {}).get("status") == "False"
        condition = conditions_in(after)[SUFFICIENT]
        if condition["status"] != ("True" if was_low else "False"):
            return
        probe = result.probe
        try:
            self._api.post_event(
                *probe.key,
                probe.uid,
                warning=not was_low,
                reason="HeadroomRestored" if was_low else "HeadroomLow",
                message=condition["message"],
                at=condition["lastTransitionTime"],
            )
        except ApiError as error:
            self._failed("create", "events", probe.key, error)

    def _failed(self, verb: str, resource: str, key: ProbeKey, error: ApiError) -> None:
        self._vitals.status_write_errors += 1
        if (verb, error.status) not in self._logged:
            self._logged.add((verb, error.status))
            forbidden = error.status == HTTPStatus.FORBIDDEN
            what = f"grant {verb} on them, as deploy/rbac.yaml does" if forbidden else str(error)
            log.warning(f"cannot write {resource}: {what}", probe_namespace=key[0], probe=key[1])
