"""Long work as a generator, so that a caller who has other work can put it aside between steps."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import TypeVar

T = TypeVar("T")
Steps = Generator[None, None, T]
Progress = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many


def silently(_what: str, _done: int, _total: int) -> None:
    pass


def finish(steps: Steps[T]) -> T:
    while True:
        try:
            next(steps)
        except StopIteration as done:
            result: T = done.value
            return result
