"""The statuses that wait to be written, in the order that is fair to namespaces and puts verdicts first."""

from __future__ import annotations

from enum import IntEnum

from exporter.controller.fair_share import FairShare
from exporter.controller.status_targets import ObjectKey


class Urgency(IntEnum):
    """How urgent a write is: by how many writes another namespace may get ahead, so that none starves."""

    VERDICT = 0  # a condition flips
    FIGURES = 2
    REFRESH = 100  # only the times move


class WriteQueue:
    def __init__(self) -> None:
        self._waiting: dict[str, dict[Urgency, dict[ObjectKey, None]]] = {}  # no entry is ever empty
        self._urgency: dict[ObjectKey, Urgency] = {}
        self._namespaces: FairShare[str] = FairShare()

    def __len__(self) -> int:
        return len(self._urgency)

    def __contains__(self, key: ObjectKey) -> bool:
        return key in self._urgency

    def add(self, key: ObjectKey, urgency: Urgency) -> None:
        """Queue a status. One that is already waiting with this urgency keeps its place."""
        if self._urgency.get(key) is not urgency:
            if key in self._urgency:
                self._remove(key)
            self._urgency[key] = urgency
            self._waiting.setdefault(key[0], {}).setdefault(urgency, {})[key] = None

    def pop(self) -> tuple[ObjectKey, Urgency]:
        most_urgent = {namespace: min(waiting) for namespace, waiting in self._waiting.items()}
        namespace = self._namespaces.next(most_urgent)
        self._namespaces.charge(namespace, 1)
        key = next(iter(self._waiting[namespace][most_urgent[namespace]]))
        return key, self._remove(key)

    def _remove(self, key: ObjectKey) -> Urgency:
        urgency, waiting = self._urgency.pop(key), self._waiting[key[0]]
        del waiting[urgency][key]
        if not waiting[urgency]:
            del waiting[urgency]
        if not waiting:
            del self._waiting[key[0]]
        return urgency
