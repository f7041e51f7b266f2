"""Drops the affinity terms and spread constraints that change nothing, from a pod that has very many.

The API server takes a pod with 10,000 of them, and every question would pay for each.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from typing import TypeVar

from msgspec.structs import replace

from exporter.model.meta import pack
from exporter.model.pod import PodAffinity, PodSpec

T = TypeVar("T")

MANY_TERMS = 16


def count_terms(spec: PodSpec) -> int:
    affinities = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    return len(spec.topology_spread_constraints) + sum(
        len(affinity.required) + len(affinity.preferred) for affinity in affinities
    )


def without_idle_terms(spec: PodSpec, node_label_keys: Container[str]) -> PodSpec:
    """Return the spec without repeated terms, and without those over topology keys that no node has.

    Such a term changes nothing, unless it is one that a node must satisfy. Then one keeps the pod off every node.
    """

    def kept(terms: Iterable[T], key_of: Callable[[T], str], *, must_hold: bool) -> tuple[T, ...]:
        distinct = {pack(term): term for term in terms}.values()
        on_no_node = [term for term in distinct if key_of(term) not in node_label_keys]
        return (*(term for term in distinct if key_of(term) in node_label_keys), *on_no_node[: int(must_hold)])

    def shortened(affinity: PodAffinity, *, attracts: bool) -> PodAffinity:
        return PodAffinity(
            kept(affinity.required, lambda term: term.topology_key, must_hold=attracts),
            kept(affinity.preferred, lambda term: term.pod_affinity_term.topology_key, must_hold=False),
        )

    affinity = spec.affinity
    soft = (
        constraint
        for constraint in spec.topology_spread_constraints
        if constraint.when_unsatisfiable != "DoNotSchedule"
    )
    return replace(
        spec,
        affinity=replace(
            affinity,
            pod_affinity=shortened(affinity.pod_affinity, attracts=True),
            pod_anti_affinity=shortened(affinity.pod_anti_affinity, attracts=False),
        ),
        topology_spread_constraints=kept(spec.hard_spread, lambda constraint: constraint.topology_key, must_hold=True)
        + kept(soft, lambda constraint: constraint.topology_key, must_hold=True),
    )
