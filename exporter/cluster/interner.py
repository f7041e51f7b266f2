"""Numbers for values that many pods share."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class Interner(Generic[K]):
    """Numbers distinct values. It counts references, so a value and its number are released with their last pod."""

    def __init__(self) -> None:
        self.keys: list[K | None] = []
        self._numbers: dict[K, int] = {}
        self._references: list[int] = []
        self._released: list[int] = []

    def __len__(self) -> int:
        return len(self._numbers)

    def find(self, key: K) -> int | None:
        return self._numbers.get(key)

    def acquire(self, key: K) -> tuple[int, bool]:
        """The key's number, and whether the key is new."""
        number = self._numbers.get(key)
        if number is not None:
            self._references[number] += 1
            return number, False
        if self._released:
            number = self._released.pop()
            self.keys[number], self._references[number] = key, 1
        else:
            number = len(self.keys)
            self.keys.append(key)
            self._references.append(1)
        self._numbers[key] = number
        return number, True

    def release(self, number: int) -> bool:
        """Drop one reference, and say whether it was the last."""
        self._references[number] -= 1
        if self._references[number]:
            return False
        key = self.keys[number]
        assert key is not None
        del self._numbers[key]
        self.keys[number] = None
        self._released.append(number)
        return True
