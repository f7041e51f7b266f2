"""Finds the label sets that a selector matches."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import msgspec

from exporter.model.meta import Labels
from exporter.model.selectors import Requirement

unpack_labels = msgspec.msgpack.Decoder(Labels).decode


class LabelIndex:
    """The distinct label sets of one namespace's pods, by number. A key is indexed when a selector first names it."""

    def __init__(self, packed: dict[int, bytes]) -> None:
        self.packed = packed
        self._by_key: dict[str, dict[str, list[int]]] = {}

    @cached_property
    def _keys(self) -> set[str]:
        keys: set[str] = set()
        for packed in self.packed.values():
            keys.update(unpack_labels(packed))
        return keys

    def _by_value(self, key: str) -> dict[str, list[int]]:
        if key not in self._keys:
            return {}
        if key not in self._by_key:
            by_value: dict[str, list[int]] = {}
            for number, packed in self.packed.items():
                if (value := unpack_labels(packed).get(key)) is not None:
                    by_value.setdefault(value, []).append(number)
            self._by_key[key] = by_value
        return self._by_key[key]

    def select(self, requirements: Iterable[Requirement]) -> set[int]:
        wanted: set[int] | None = None
        unwanted: set[int] = set()
        for requirement in requirements:
            by_value = self._by_value(requirement.key)
            values = requirement.values if requirement.operator in ("In", "NotIn") else by_value
            named = {number for value in values for number in by_value.get(value, ())}
            if requirement.operator in ("NotIn", "DoesNotExist"):
                unwanted |= named
            else:
                wanted = named if wanted is None else wanted & named
        return (set(self.packed) if wanted is None else wanted) - unwanted
