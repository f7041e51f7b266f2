"""Waits between retries."""

from __future__ import annotations

import random

_FIRST_SECONDS = 0.25
_LONGEST_SECONDS = 10.0


class Backoff:
    def __init__(self) -> None:
        self.failures = 0

    def reset(self) -> None:
        self.failures = 0

    def next_delay(self, at_least: float = 0) -> float:
        """Doubles each time, with jitter so that watches and replicas do not return in step."""
        ceiling = min(_FIRST_SECONDS * 2.0 ** min(self.failures, 16), _LONGEST_SECONDS)
        self.failures += 1
        return at_least + random.uniform(ceiling / 2, ceiling)
