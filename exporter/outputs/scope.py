"""The whole cluster, or one namespace's share of it: its probes, Pending pods, scenarios, pools and quotas."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exporter.admission.quota import name_of, quotas_of
from exporter.cluster.columns import NONE
from exporter.model.config import AUTOSCALER, PLACEHOLDERS, PREEMPTION
from exporter.model.kinds import NAMESPACES, QUOTAS
from exporter.model.quantity import ZERO, Quantity
from exporter.model.words import joined
from exporter.outputs.concerns import Concern, concerns_in
from exporter.outputs.metrics import ExporterStats
from exporter.outputs.result_store import Published
from exporter.outputs.scenario_findings import Finding, findings_in
from exporter.outputs.urgency import Severity
from exporter.outputs.waiting_pods import Waiting, by_probe_key, waiting_pods
from exporter.pending.groups import PendingGroup
from exporter.pools.names import node_pools
from exporter.pools.pool import PoolState, PoolSummary
from exporter.pools.usage import Usage
from exporter.probes.answer import Answer
from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey
from exporter.probes.verdict import Cause, pool_of, shortage_of
from exporter.scenarios.result import ScenarioResult
from exporter.trials.verdict import FITS, SHORT, TIGHT


class QuotaLine(NamedTuple):
    quota: str
    resource: str
    used: Quantity
    hard: Quantity

    @property
    def share(self) -> float:
        return self.used.milli / self.hard.milli if self.hard else 1


class Growth(NamedTuple):
    """An autoscaler's pool, and the problems that its limit causes."""

    pool: PoolSummary
    limits: list[Concern]

    @property
    def label(self) -> str:
        if self.pool.state is not PoolState.GROWING:
            return "Stuck" if self.pool.state is PoolState.BLOCKED else "Unknown"
        return "At its limit" if self.pool.nodes_left == 0 else "Limit too low" if self.limits else "Can grow"

    @property
    def order(self) -> tuple[bool, bool, float]:
        left = self.pool.nodes_left
        return self.pool.state is PoolState.GROWING, not self.limits, math.inf if left is None else left


def _pools_at_limit(concern: Concern) -> set[str]:
    """A problem names only the first limit that it meets, so the pool that its pods lack room in is returned too."""
    if concern.probes and (shortage := shortage_of(first := concern.probes[0])):
        if shortage.cause in (Cause.POOL_LIMIT, Cause.CLUSTER_LIMIT) and first.answer:
            return {shortage.where, first.answer.pod_nodes.pool}
        return {shortage.where} if shortage.cause is Cause.POOL_STUCK else set()
    stopped = [(common.reason.stop, common.reason.pool or "") for common in concern.reasons if common.reason.stop]
    return {stop.pool for stop, _ in stopped} | {pool for stop, pool in stopped if stop.limit}


class Scope:
    """Each part is worked out when a page first asks for it."""

    def __init__(
        self, published: Published, stats: ExporterStats, pending: Callable[[], list[PendingGroup]], namespace: str
    ) -> None:
        self.published, self.namespace = published, namespace
        self._stats, self._pending = stats, pending

    @cached_property
    def namespaces(self) -> list[str]:
        snapshot = self.published.snapshot
        named = {namespace for namespace, _ in self.published.results} | {group.namespace for group in self._pending()}
        return sorted(named.union(snapshot[NAMESPACES].names() if snapshot else ()))

    @cached_property
    def results(self) -> list[Result]:
        return [result for result in self.published.most_urgent_first if self.namespace in ("", result.probe.namespace)]

    @cached_property
    def by_workload(self) -> dict[tuple[str, str], Result]:
        """A probe for each workload that has one, by its namespace and kind/name."""
        return {(key.namespace, key.label): result for result in self.results if (key := result.probe.workload)}

    @cached_property
    def waiting(self) -> list[Waiting]:
        return waiting_pods(
            [group for group in self._pending() if self.namespace in ("", group.namespace)], self.results
        )

    @cached_property
    def waiting_by_probe(self) -> dict[ProbeKey, list[Waiting]]:
        return by_probe_key(self.waiting)

    @cached_property
    def concerns(self) -> list[Concern]:
        return concerns_in(self.published, self._stats, self.results, self.waiting, self.namespace, self._own_pools)

    @cached_property
    def scenarios(self) -> list[tuple[ScenarioResult, list[Finding]]]:
        """Each with the objects of this scope that fall short, the worst scenario first."""

        def findings(result: ScenarioResult) -> list[Finding]:
            return findings_in(result.outcome, self.published.snapshot, self.namespace) if result.outcome else []

        def order(result: ScenarioResult) -> tuple[bool, int, int, str]:
            verdict = result.outcome.verdict if result.outcome else None
            severity = list(Severity).index(Severity(result.severity))
            return verdict == FITS, severity, (SHORT, TIGHT, None, FITS).index(verdict), result.scenario.name

        return [(result, findings(result)) for result in sorted(self.published.scenarios.values(), key=order)]

    @cached_property
    def _own_pools(self) -> set[str]:
        """The pools in which the namespace's pods run, or its probes would."""
        if not (self.namespace and (snapshot := self.published.snapshot)):
            return set()
        hosts, pools = snapshot.pods.node[snapshot.pods.table.selected([self.namespace], ())], node_pools(snapshot)
        running = np.unique(pools.domain[hosts[hosts != NONE]]).tolist()
        of_probes = set(map(pool_of, self.results)) - {""}
        return {"" if number == NONE else pools.names[number] for number in running} | of_probes

    @cached_property
    def fullest_pools(self) -> list[Usage]:
        pools = self.published.usage.pools if self.published.usage else []
        own = (usage for usage in pools if not self.namespace or usage.pool in self._own_pools)
        return sorted(own, key=lambda usage: -usage.fullness)

    @cached_property
    def _growth(self) -> list[Growth]:
        limiting = [
            (concern, pools) for concern in self.concerns if (pools := self._with_groups(_pools_at_limit(concern)))
        ]
        growth = (
            Growth(pool, [concern for concern, pools in limiting if pool.name in pools])
            for pool in self.published.pools
        )
        return sorted(growth, key=lambda each: each.order)

    def _with_groups(self, pools: set[str]) -> set[str]:
        """Add the names of the autoscalers' groups behind these pools. A pool often has one for each zone."""
        addable = self.published.usage.addable if self.published.usage else {}
        return pools.union(*(addable[name].groups for name in pools if name in addable))

    def growth_of(self, pools: set[str]) -> list[Growth]:
        names = self._with_groups(pools)
        return [each for each in self._growth if each.pool.name in names]

    @cached_property
    def growth(self) -> list[Growth]:
        if not self.namespace:
            return self._growth
        return self.growth_of(self._own_pools.union(*map(_pools_at_limit, self.concerns)))

    @cached_property
    def quotas(self) -> list[QuotaLine]:
        """The fullest first."""
        snapshot = self.published.snapshot
        lines = (
            QuotaLine(name_of(quota), resource, quota.status.used.get(resource, ZERO), hard)
            for quota in (quotas_of(self.namespace, snapshot) if snapshot else ())
            for resource, hard in quota.status.hard.items()
        )
        return sorted(lines, key=lambda line: -line.share)

    @property
    def can_read_quotas(self) -> bool:
        return bool(self.published.snapshot and QUOTAS not in self.published.snapshot.unreadable)

    @cached_property
    def _has_placeholders(self) -> bool:
        pools = self.published.usage.pools if self.published.usage else []
        return any(amounts.placeholders for usage in pools for amounts in usage.resources.values())

    def counts_on(self, answer: Answer) -> str:
        """Say what a headroom is made of. Of what a probe may count on, only what this cluster has is named."""
        today = answer.fit_now
        if (more := answer.headroom - today) <= 0:
            return "Today's nodes only"
        sources = {
            PLACEHOLDERS: "by preempting placeholder pods"
            * (self._has_placeholders and PREEMPTION not in answer.count_on),
            PREEMPTION: "by preempting pods of lower priority",
            AUTOSCALER: "on nodes that the autoscaler would add" * bool(answer.growth_stop),
        }
        ways = [text for word, text in sources.items() if text and word in answer.count_on]
        return f"{today:,} on today's nodes, and {more:,} more {joined(ways, ' or ') if ways else 'later'}"
