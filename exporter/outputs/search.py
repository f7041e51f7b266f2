"""What a reader can ask the page for: probes, and the nodes, pools, zones, namespaces and scenarios of a name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, urlencode

from exporter.model.words import counted
from exporter.outputs.concerns import problem_key
from exporter.outputs.result_store import Published
from exporter.outputs.urgency import urgency_of
from exporter.pools.names import node_labels
from exporter.probes.result import Result
from exporter.probes.verdict import pool_of, shortage_of, state_of


@dataclass(frozen=True)
class Filter:
    namespace: str = ""
    search: str = ""  # words, all of which must be found
    problem: str = ""  # selects exactly the probes of one concern

    def finds(self, *texts: str) -> bool:
        text = " ".join(texts).lower()
        return all(word in text for word in self.search.lower().split())

    def matches(self, result: Result) -> bool:
        if self.namespace not in ("", result.probe.namespace) or (self.problem and self.problem != problem_key(result)):
            return False
        if not self.search:
            return True
        answer, urgency = result.answer, urgency_of(result)
        return self.finds(
            "/".join(result.probe.key),
            state_of(result),
            answer.limit_name if answer else result.reason,
            pool_of(result),
            urgency.severity if urgency else "",
            "Pending" if answer and answer.pending_pods else "",
            *(shortage_of(result) or ())[:3],
        )


class Place(NamedTuple):
    """Selects nodes by exact names. An empty one selects all."""

    node: str = ""
    zone: str = ""
    pool: str = ""

    def has(self, labels: tuple[str, str, str]) -> bool:
        return all(wanted in ("", name) for wanted, name in zip(self, labels, strict=True))


class Hit(NamedTuple):
    kind: str
    name: str
    link: str
    detail: str = ""


def _candidates(published: Published, namespaces: list[str]) -> Iterator[Hit]:
    nodes = node_labels(published.snapshot) if published.snapshot else []
    pools, zones = (Counter(labels[part] for labels in nodes if labels[part]) for part in (2, 1))
    for name in {**pools, **dict.fromkeys(pool.name for pool in published.pools)}:
        detail = counted(pools[name], "node") if name in pools else "an autoscaler's node group"
        yield Hit("Pool", name, f"nodes?{urlencode({'pool': name})}", detail)
    for name, count in zones.items():
        yield Hit("Zone", name, f"nodes?{urlencode({'zone': name})}", counted(count, "node"))
    for name in namespaces:
        yield Hit("Namespace", name, f"?{urlencode({'namespace': name})}")
    for name, result in published.scenarios.items():
        yield Hit("Scenario", name, f"scenarios/{quote(name)}", result.outcome.verdict if result.outcome else "")
    for name, zone, pool in nodes:
        detail = " in ".join(filter(None, [pool and f"pool {pool}", zone]))
        yield Hit("Node", name, f"nodes?{urlencode({'node': name})}", detail)


def hits_for(wanted: Filter, published: Published, namespaces: list[str]) -> list[Hit]:
    """Find everything but probes. An exact name comes first, however many others contain it."""
    found = (hit for hit in _candidates(published, namespaces) if wanted.finds(hit.kind, hit.name))
    return sorted(found, key=lambda hit: hit.name.lower() != wanted.search.lower())
