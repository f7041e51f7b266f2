"""matchLabelKeys and mismatchLabelKeys, which the API server turns into requirements on the pod's own values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from exporter.admission.defaults import SpecT
from exporter.model.features import SPREAD_KEYS_MERGED
from exporter.model.meta import Labels
from exporter.model.pod import REQUIRED, AffinityTerm, PodAffinity, PodSpec, SpreadConstraint
from exporter.model.selectors import Requirement
from exporter.model.version import Version

TermT = TypeVar("TermT", AffinityTerm, SpreadConstraint)
_Expressions = tuple[Requirement, ...]


def _rewritten(spec: SpecT, labels: Labels, combine: Callable[[_Expressions, _Expressions], _Expressions]) -> SpecT:
    """Rewrite the selectors that have label keys.

    `combine` gets a selector's expressions, and those that its term's keys stand for.
    """

    affinity = spec.affinity
    if not (spec.topology_spread_constraints or affinity.pod_affinity.required or affinity.pod_anti_affinity.required):
        return spec

    def rewrite(term: TermT, mismatching: tuple[str, ...] = ()) -> TermT:
        selector = term.label_selector
        if selector is None or not (term.match_label_keys or mismatching):
            return term
        own = tuple(
            Requirement(key, operator, (labels[key],))
            for operator, keys in (("In", term.match_label_keys), ("NotIn", mismatching))
            for key in keys
            if key in labels
        )
        expressions = combine(selector.match_expressions, own)
        return replace(term, label_selector=replace(selector, match_expressions=expressions))

    def rewrite_terms(affinity: PodAffinity) -> PodAffinity:
        return replace(affinity, required=tuple(rewrite(term, term.mismatch_label_keys) for term in affinity.required))

    return replace(
        spec,
        topology_spread_constraints=tuple(rewrite(constraint) for constraint in spec.topology_spread_constraints),
        affinity=replace(
            spec.affinity,
            pod_affinity=rewrite_terms(spec.affinity.pod_affinity),
            pod_anti_affinity=rewrite_terms(spec.affinity.pod_anti_affinity),
        ),
    )


def with_label_keys_merged(spec: SpecT, labels: Labels) -> SpecT:
    return _rewritten(spec, labels, lambda written, own: written + own)


def with_label_keys_unmerged(spec: SpecT, labels: Labels) -> SpecT:
    """A stored pod as it was written. The API server would refuse it as it is."""
    return _rewritten(
        spec, labels, lambda stored, own: tuple(requirement for requirement in stored if requirement not in own)
    )


def _named_twice(term: AffinityTerm | SpreadConstraint, path: str, unmerged: Labels | None = None) -> Iterator[str]:
    if term.match_label_keys and term.label_selector:
        named = Counter(requirement.key for requirement in term.label_selector.requirements)
        for index, key in enumerate(term.match_label_keys):
            if named[key] > (1 if unmerged is None else key in unmerged):
                yield f'{path}[{index}]: Invalid value: "{key}": exists in both matchLabelKeys and labelSelector'


def label_key_errors(merged: PodSpec, labels: Labels, version: Version) -> Iterator[str]:
    for field, affinity in (
        ("podAffinity", merged.affinity.pod_affinity),
        ("podAntiAffinity", merged.affinity.pod_anti_affinity),
    ):
        for index, term in enumerate(affinity.required):
            yield from _named_twice(term, f"spec.affinity.{field}.{REQUIRED}[{index}]")
    # Before the API server merged a constraint's keys, it refused any that the selector named, label or no label.
    unmerged = None if version.has(SPREAD_KEYS_MERGED) else labels
    for index, constraint in enumerate(merged.topology_spread_constraints):
        yield from _named_twice(constraint, f"spec.topologySpreadConstraints[{index}]", unmerged)
