"""Finds the affinity terms of other pods that select a given pod, without testing each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from exporter.model.meta import Labels
from exporter.model.pod import AffinityTerm

_MOST_ENTRIES = 8  # of one term in the index. A term may list thousands of namespaces and of values

_Label = tuple[str, str | None]  # a key, and a value or None for any


class ShapeTerm(NamedTuple):
    shape: int
    namespace: str  # of the pods that have the term
    term: AffinityTerm
    weight: int = 0


def _demanded_labels(term: AffinityTerm) -> Sequence[_Label | None]:
    """Return labels of which every selected pod has one. None stands for any pod."""
    assert term.label_selector
    for requirement in term.label_selector.requirements:
        if requirement.operator == "In" and len(requirement.values) <= _MOST_ENTRIES:
            return [(requirement.key, value) for value in set(requirement.values)]
    present = (
        match_expression.key
        for match_expression in term.label_selector.match_expressions
        if match_expression.operator in ("In", "Exists")
    )
    return [(key, None) if (key := next(present, None)) else None]


class TermIndex:
    """Affinity terms, filed under the namespace and one label that they demand; None for none, or many."""

    def __init__(self, terms: Iterable[ShapeTerm]) -> None:
        self._filed: dict[tuple[str | None, _Label | None], list[ShapeTerm]] = {}
        for filed in terms:
            term = filed.term
            if term.label_selector is None:
                continue
            labels, namespaces = _demanded_labels(term), term.namespaces or (filed.namespace,)
            is_in_any = term.namespace_selector or len(namespaces) * len(labels) > _MOST_ENTRIES
            for key in product([None] if is_in_any else set(namespaces), labels):
                self._filed.setdefault(key, []).append(filed)
        self._keys = {label[0] for _, label in self._filed if label}

    def selecting(self, namespace: str, namespace_labels: Labels, labels: Labels) -> Iterator[ShapeTerm]:
        if not self._filed:
            return
        named = [(name, value) for name in labels if name in self._keys for value in (labels[name], None)]
        for key in product((namespace, None), (*named, None)):
            for filed in self._filed.get(key, ()):
                if filed.term.selects(filed.namespace, namespace, namespace_labels, labels):
                    yield filed
