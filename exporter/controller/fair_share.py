"""Shares out turns so that none who wait get less than any other."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class FairShare(Generic[K]):
    """Gives the next turn to whoever has used least. Idleness earns nothing: a newcomer starts level with the least.

    If namespace a's turn took 2 s while b has turns of 10 ms waiting, b gets 200 of them before a's next.
    """

    def __init__(self) -> None:
        self._used: dict[K, float] = {}
        self._least = 0.0

    def next(self, waiting: Mapping[K, float]) -> K:
        return self.in_order(waiting)[0]

    def in_order(self, waiting: Mapping[K, float]) -> list[K]:
        """Return the waiting keys in the order of their turns. Equal keys keep their order.

        `waiting` gives each key's handicap, which is how far the other keys may get ahead of that key.
        """
        used = {key: amount for key, amount in self._used.items() if amount > self._least or key in waiting}
        self._used = dict.fromkeys(waiting, self._least) | used
        self._least = min(map(self._used.__getitem__, waiting))
        return sorted(waiting, key=lambda key: self._used[key] + waiting[key])

    def charge(self, key: K, amount: float) -> None:
        self._used[key] += amount
