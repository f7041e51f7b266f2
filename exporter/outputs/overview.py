"""The probes' shortages, gathered by cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from exporter.probes.result import Result
from exporter.probes.sentences import cause_in_words
from exporter.probes.verdict import Cause, Shortage, Unknown, shortage_of, unknown_of


@dataclass(frozen=True)
class CommonCause:
    cause: Cause
    where: str
    short: list[tuple[Result, Shortage]]  # whoever lacks most comes first

    @property
    def sentence(self) -> str:
        limits = Counter(shortage.limited_by for _, shortage in self.short)
        return cause_in_words(self.cause, self.where, limits.most_common(1)[0][0])

    @property
    def fields(self) -> dict[str, object]:
        probes = [{"namespace": result.probe.namespace, "name": result.probe.name} for result, _ in self.short]
        return {"cause": self.cause.value, "where": self.where, "summary": self.sentence, "probes": probes}


def by_cause(worst_first: Iterable[Result]) -> list[CommonCause]:
    """Group probes by cause as the alerts do, in the order of their worst probes. What never alerts is left out."""
    groups: dict[tuple[Cause, str], list[tuple[Result, Shortage]]] = {}
    for result in worst_first:
        if result.severity != "Info" and (shortage := shortage_of(result)):
            groups.setdefault((shortage.cause, shortage.where), []).append((result, shortage))
    return [CommonCause(*key, sorted(short, key=lambda entry: -entry[1].instances)) for key, short in groups.items()]


def by_unknown(worst_first: Iterable[Result]) -> dict[Unknown, list[Result]]:
    """The probes whose state is Unknown, by the reason."""
    groups: dict[Unknown, list[Result]] = {}
    for result in worst_first:
        if unknown := unknown_of(result):
            groups.setdefault(unknown, []).append(result)
    return groups
