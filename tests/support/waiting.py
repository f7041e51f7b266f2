"""Waiting for a condition, so that no test depends on how fast the machine is."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 180.0  # seconds; only a failing test waits this long


def wait_until(
    condition: Callable[[], T], what: str | Callable[[], str] = "a condition", timeout: float = PATIENCE
) -> T:
    """Returns the condition's first true value. A callable `what` is asked only on failure."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value
