"""Waits between retries."""

from __future__ import annotations

import random


class Backoff:
    def __init__(self, first: float = 0.25, longest: float = 10) -> None:
        self.failures = 0
        self._first = first
        self._longest = longest

    def reset(self) -> None:
        self.failures = 0

    def next_delay(self, at_least: float = 0) -> float:
        """Doubles each time, with jitter so that watches and replicas do not return in step."""
        ceiling = min(self._first * 2.0 ** min(self.failures, 16), self._longest)
        self.failures += 1
        return at_least + random.uniform(ceiling / 2, ceiling)
