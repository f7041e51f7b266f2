"""Label selectors and node selectors."""

from __future__ import annotations

import re
from collections.abc import Mapping

from exporter.model.meta import Labels, LabelValues, View
from exporter.model.quantity import INT64_MAX

_INTEGER = re.compile(r"[+-]?\d{1,63}", re.ASCII)


def as_integer(text: str) -> int | None:
    """The 64-bit integer that a label spells, if it spells one."""
    if _INTEGER.fullmatch(text) and -INT64_MAX - 1 <= int(text) <= INT64_MAX:
        return int(text)
    return None


class Requirement(View, frozen=True):
    key: str = ""
    operator: str = ""
    values: LabelValues = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value, or None for no such label, meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                number, bound = as_integer(value), as_integer(self.values[0])
                if number is None or bound is None:
                    return False
                return number > bound if self.operator == "Gt" else number < bound
        return False


def equalities(labels: Labels) -> tuple[Requirement, ...]:
    return tuple(Requirement(key, "In", (value,)) for key, value in labels.items())


class LabelSelector(View, frozen=True):
    match_labels: Labels = {}
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        return equalities(self.match_labels) + self.match_expressions

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.accepts(labels.get(requirement.key)) for requirement in self.match_expressions
        )


class NodeSelectorTerm(View, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(View, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()
