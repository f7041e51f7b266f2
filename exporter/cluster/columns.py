"""Array types and the few operations on them that every rule shares."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Ids = NDArray[np.int32]
Mask = NDArray[np.bool_]
T = TypeVar("T")

# An index of -1 means "none". Tables that are indexed this way have a spare last slot for it to land in.
NONE = -1
UNLIMITED = 2**62
NO_ROWS: Ints = np.empty(0, np.int64)


def sum_by(index: NDArray[np.integer[Any]], amounts: Ints | int, size: int) -> Ints:
    """Add up amounts per index, in exact integers (bincount would use floats)."""
    sums = np.zeros(size, np.int64)
    np.add.at(sums, index, amounts)
    return sums


def cells_of(columns: list[Ints]) -> tuple[Ints, Ints]:
    """Number the distinct combinations of the columns: a node of each, and each node's number."""
    cell = np.zeros(len(columns[0]), np.int64)
    members = cell[:1]
    for column in columns:
        combined = cell * (int(column.max(initial=0)) + 2) + column + 1
        _, members, cell = np.unique(combined, return_index=True, return_inverse=True)
    return members, cell


class RowIndex:
    """Finds the rows in which a column holds given numbers, each below `size`."""

    _FEW = 64  # beyond this, one pass over the column beats collecting each number's rows

    def __init__(self, column: Ids, size: int, head: RowIndex | None = None) -> None:
        """`head` is the index of the column's first rows, which then need not be sorted again."""
        self._column = column
        self._size = size
        self._head = head

    @cached_property
    def _sorted(self) -> tuple[Ids, Ints]:
        first = len(self._head._column) if self._head else 0
        own = self._column[first:]
        keys = own.astype(np.int64) << 32 | np.arange(first, len(self._column))
        keys.sort()
        return (keys & 0xFFFFFFFF).astype(np.int32), np.bincount(own + 1, minlength=self._size + 1).cumsum()

    def _runs(self, number: int) -> list[Ids]:
        rows, starts = self._sorted
        earlier = self._head._runs(number) if self._head and number < self._head._size else []
        return [*earlier, rows[starts[number] : starts[number + 1]]]

    def rows(self, numbers: Collection[int]) -> Ints:
        if not numbers:
            return np.empty(0, np.int64)
        if len(numbers) <= self._FEW:
            return np.concatenate([run for number in numbers for run in self._runs(number)], dtype=np.int64)
        wanted = np.zeros(self._size + 1, np.bool_)
        wanted[list(numbers)] = True
        return np.flatnonzero(wanted.take(self._column))


class Memo:
    """Remembers values derived from something immutable. Users choose the keys, so it is bounded."""

    def __init__(self, size: int = 256) -> None:
        self._size = size
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        try:
            value: T = self._values[key]
        except KeyError:
            value = compute()
            if len(self._values) >= self._size:
                self._values = {}
            self._values[key] = value
        return value

    def clear(self) -> None:
        self._values = {}
