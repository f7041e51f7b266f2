"""Keeps the series whose number users control within a budget."""

from __future__ import annotations

import heapq
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey

MAX_DOMAIN_SERIES = 50_000

# Namespace, kind and probe. In this order, a namespace loses all its nodes' reasons before any of their copies.
SeriesKey = tuple[str, str, str]


def node_series(result: Result) -> dict[str, int]:
    """The number of per-node series of each kind, by its name in `Result.left_out`."""
    if not (result.answer and result.probe.spec.per_node_metrics):
        return {}
    return {"node": int(np.count_nonzero(result.answer.eligible)), "node reason": len(result.answer.node_labels)}


def _domain_series(result: Result) -> int:
    return sum(map(len, result.answer.domains.values())) if result.answer else 0


def over_budget(series: Mapping[SeriesKey, int], budget: int) -> set[SeriesKey]:
    """The series that are left out: again and again those with the last key in the namespace that has most."""
    by_namespace: dict[str, list[SeriesKey]] = {}
    for key in sorted(key for key, count in series.items() if count):
        by_namespace.setdefault(key[0], []).append(key)
    heaviest = [(-sum(series[key] for key in keys), namespace) for namespace, keys in by_namespace.items()]
    heapq.heapify(heaviest)
    excess = sum(series.values()) - budget
    dropped = set()
    while excess > 0:
        weight, namespace = heapq.heappop(heaviest)
        key = by_namespace[namespace].pop()
        dropped.add(key)
        excess -= series[key]
        heapq.heappush(heaviest, (weight + series[key], namespace))
    return dropped


def within_budgets(results: Mapping[ProbeKey, Result], max_node_series: int) -> dict[ProbeKey, Result]:
    written = {key: result for key, result in results.items() if not result.probe.is_discovered}
    per_node = {
        (namespace, kind, name): count
        for (namespace, name), result in written.items()
        for kind, count in node_series(result).items()
    }
    per_domain = {(namespace, "domain", name): _domain_series(result) for (namespace, name), result in written.items()}
    left_out: dict[ProbeKey, tuple[str, ...]] = dict.fromkeys(written, ())
    dropped = over_budget(per_node, max_node_series) | over_budget(per_domain, MAX_DOMAIN_SERIES)
    for namespace, kind, name in sorted(dropped):
        left_out[namespace, name] += (kind,)
    changed = (key for key, result in written.items() if result.left_out != left_out[key])
    return {**results, **{key: replace(written[key], left_out=left_out[key]) for key in changed}}
