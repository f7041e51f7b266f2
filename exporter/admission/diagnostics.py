"""What an evaluation learns on the way, besides the count."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import Kind
from exporter.model.missing import MissingData


class RefusedError(Exception):
    """The API server would refuse the pod. That is an answer: zero, for this reason."""

    def __init__(self, message: str, by: str) -> None:
        """`by` is the kind of policy, or a quota's name. Unlike the message, it quotes nothing of the template."""
        super().__init__(message)
        self.by = by


def aggregate(messages: list[str]) -> str:
    """Join several errors as the API server does."""
    distinct = list(dict.fromkeys(messages))
    return distinct[0] if len(distinct) == 1 else f"[{', '.join(distinct)}]"


@dataclass
class Diagnostics:
    unreadable: Mapping[Kind[Any], MissingData] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # each makes the answer not exact
    notes: list[str] = field(default_factory=list)  # worth telling; the answer stands
    cautious: frozenset[str] = frozenset()  # those of the doubts that were settled by assuming the worst

    def copy(self) -> Diagnostics:
        return Diagnostics(self.unreadable, list(self.doubts), list(self.notes), self.cautious)

    def mark_inexact(self, cause: str, *, leans_low: bool = False) -> None:
        if leans_low:
            self.cautious |= {cause}
        if cause not in self.doubts:
            self.doubts.append(cause)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def absorb(self, other: Diagnostics, prefix: str = "") -> None:
        """Add another's doubts and notes. `prefix` says whom the doubts are about."""
        for doubt in other.doubts:
            self.mark_inexact(prefix + doubt if prefix else doubt, leans_low=doubt in other.cautious)
        for text in other.notes:
            self.note(text)

    def blank(self) -> Diagnostics:
        """Return an empty one for the same snapshot, for a step whose findings may not all apply."""
        return Diagnostics(self.unreadable)

    @property
    def open_doubts(self) -> list[str]:
        """The doubts by which an answer may be too high."""
        return [doubt for doubt in self.doubts if doubt not in self.cautious]

    def require_kind(self, kind: Kind[Any]) -> bool:
        """Record that the answer depends on this kind, and say whether it could be read."""
        if kind in self.unreadable:
            self.mark_inexact(self.unreadable[kind])
        return kind not in self.unreadable


def first_diagnostics(snapshot: Snapshot, namespaces: Container[str] | None, doubts: Sequence[str] = ()) -> Diagnostics:
    """Return what bears on every answer in these namespaces, or with None in any."""
    warning = snapshot.version.warning
    return Diagnostics(snapshot.unreadable, [*doubts, *snapshot.doubts_in(namespaces)], [warning] if warning else [])
