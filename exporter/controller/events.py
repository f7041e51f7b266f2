"""The Events that wait to be posted. A status flips only once, so an Event that is lost is never made again."""

from __future__ import annotations

import math
import time
from collections import deque
from http import HTTPStatus

from exporter.sources.backoff import Backoff
from exporter.sources.connection import ApiError
from exporter.sources.probe_api import Event, ProbeApi

_MAX_WAITING = 1_000
_MAX_ATTEMPTS = 10


class EventQueue:
    """In order, so that a probe's Events never overtake each other. Past its size, the oldest are dropped."""

    def __init__(self, api: ProbeApi) -> None:
        self._api = api
        self._waiting: deque[Event] = deque(maxlen=_MAX_WAITING)
        self._backoff = Backoff()
        self._next_attempt = 0.0

    def add(self, event: Event) -> None:
        self._waiting.append(event)

    @property
    def due_at(self) -> float:
        return self._next_attempt if self._waiting else math.inf

    @property
    def first(self) -> Event:
        return self._waiting[0]

    def post_first(self) -> None:
        """Raises ApiError, and keeps the Event if the failure may pass."""
        event = self._waiting.popleft()
        try:
            self._api.post_event(event)
        except ApiError as error:
            may_pass = error.status in (0, HTTPStatus.TOO_MANY_REQUESTS) or error.status >= 500
            if may_pass and self._backoff.failures + 1 < _MAX_ATTEMPTS:
                self._waiting.appendleft(event)
                self._next_attempt = time.monotonic() + self._backoff.next_delay(error.retry_after)
            else:
                self._backoff.reset()
            raise
        self._backoff.reset()
