"""Drops the affinity terms and spread constraints that change nothing, from a pod that has very many.

The API server takes a pod with 10,000 of them, and every question would pay for each.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import TypeVar

from msgspec.structs import replace

from exporter.model.meta import pack
from exporter.model.pod import PodAffinity, PodSpec

T = TypeVar("T")

MANY_TERMS = 16


def count_terms(spec: PodSpec) -> int:
    affinities = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    return len(spec.topology_spread_constraints) + sum(len(each.required) + len(each.preferred) for each in affinities)


def without_idle_terms(spec: PodSpec, node_label_keys: Container[str]) -> PodSpec:
    """Without repeats, and with only the first few terms over topology keys that no node has.

    One such term keeps the pod off every node, or off none, just as all of them do.
    """

    def kept(terms: tuple[T, ...], key_of: Callable[[T], str]) -> tuple[T, ...]:
        distinct = {pack(term): term for term in terms}.values()
        on_no_node = [term for term in distinct if key_of(term) not in node_label_keys]
        return (*(term for term in distinct if key_of(term) in node_label_keys), *on_no_node[:MANY_TERMS])

    def shortened(affinity: PodAffinity) -> PodAffinity:
        return PodAffinity(
            kept(affinity.required, lambda term: term.topology_key),
            kept(affinity.preferred, lambda term: term.pod_affinity_term.topology_key),
        )

    affinity, hard = spec.affinity, tuple(spec.hard_spread)
    soft = tuple(each for each in spec.topology_spread_constraints if each.when_unsatisfiable != "DoNotSchedule")
    return replace(
        spec,
        affinity=replace(
            affinity,
            pod_affinity=shortened(affinity.pod_affinity),
            pod_anti_affinity=shortened(affinity.pod_anti_affinity),
        ),
        topology_spread_constraints=kept(hard, lambda each: each.topology_key)
        + kept(soft, lambda each: each.topology_key),
    )
