"""What stops a scalable count, and how far it can be trusted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import Ints, Mask, Memo
from exporter.fit.candidate import Candidate
from exporter.fit.device_rules import DeviceCap
from exporter.fit.rules import Reason
from exporter.fit.samples import SampledFit
from exporter.pools.allocation import Allocator
from exporter.pools.pool import Limit, PoolState, PoolSummary
from exporter.pools.pools import Pools
from exporter.pools.scalable import (
    BACKOFF,
    CLUSTER_LIMIT,
    EXPENDABLE,
    NO_POOL,
    POOL_LIMIT,
    UNKNOWN,
    UNLIMITED,
    Scalable,
    Stop,
)

_BY_URGENCY = (UNKNOWN, BACKOFF, UNLIMITED, CLUSTER_LIMIT, POOL_LIMIT, EXPENDABLE)
_WITHIN_LIMITS = {PoolState.UNKNOWN: UNKNOWN, PoolState.BLOCKED: BACKOFF, PoolState.GROWING: UNLIMITED}
# Reasons that another instance type may mend.
_OF_THE_MACHINE = frozenset({"InsufficientResource", "InsufficientDevices", "NodeAffinity"})
_OF_THE_POOL = _OF_THE_MACHINE | {"UntoleratedTaint", "NodeUnschedulable"}
_UNSEEN = "none of its nodes would take the pod, though it may launch others; what they are is not known"


class Filled(NamedTuple):
    """A count, and by template how it came about."""

    total: int
    nodes: Ints
    takes: Mask  # a new node has room for the pod
    is_due: Mask  # the pod's priority is enough for a new node
    refusals: dict[int, Reason]  # the pod's own rules, where one more node would take no further copy


def _at(limit: Limit) -> Stop:
    return Stop(POOL_LIMIT if limit.pool else CLUSTER_LIMIT, limit.pool, limit.name)


def _ranked(stops: Iterable[Stop]) -> tuple[Stop, ...]:
    return tuple(sorted(dict.fromkeys(stops), key=lambda stop: _BY_URGENCY.index(stop.reason)))


def _label_keys_read(pod: Candidate) -> Iterator[str]:
    affinity = pod.spec.affinity
    yield from pod.spec.node_selector
    for term in affinity.node_affinity.required.node_selector_terms if affinity.node_affinity.required else ():
        yield from (requirement.key for requirement in term.match_expressions)
    yield from (affinity_term.topology_key for affinity_term in affinity.pod_anti_affinity.required)


def _own_reason(sampled: SampledFit, filled: Filled) -> str:
    """Return the reason for a count that no pool could raise."""
    if failure := sampled.fit.failure:
        return failure.label
    of_rules = (reason.label for template, reason in filled.refusals.items() if filled.takes[template])
    if reason := next(of_rules, None):
        return reason
    return next(
        (obstacle[0] for obstacle in sampled.obstacles if obstacle and _OF_THE_POOL.isdisjoint(obstacle)), NO_POOL
    )


class Explainer:
    def __init__(self, pools: Pools, allocator: Allocator, barred: Mask) -> None:
        self._pools, self._allocator, self._barred = pools, allocator, barred
        self._memo = Memo(1_024)
        self._varying_keys = frozenset[str]().union(*(template.varying_keys for template in pools.templates))
        # Those that may add other nodes than their templates, each with the numbers of those.
        self._open_pools = {
            pool: [number for number, owner in enumerate(pools.pool_of) if owner is pool]
            for pool in pools.all
            if pool.might_take or (pool.state is not PoolState.GROWING and not pool.templates)
        }

    def explain(self, sampled: SampledFit, filled: Filled) -> Scalable:
        wanted = filled.takes.copy()  # one more node would hold one more copy
        wanted[list(filled.refusals)] = False
        key = filled.nodes.tobytes(), filled.takes.tobytes(), filled.is_due.tobytes(), wanted.tobytes()
        found = self._memo.get(key, lambda: self._by_templates(filled, wanted))
        if unseen := dict(self._by_unseen_nodes(sampled, filled)):
            found = replace(found, stops=_ranked([*unseen.values(), *found.stops]), pools=(*unseen, *found.pools))
        # A new node is taken to publish what one member does, and an autoscaler may not look at devices at all.
        by_devices = filled.nodes.any() and any(isinstance(rule, DeviceCap) for rule in sampled.fit.rules)
        is_estimate = (
            found.is_estimate or sampled.spans_nodes or bool(by_devices) or self._reads_varying_label(sampled, filled)
        )
        return Scalable(filled.total, found.stops or (Stop(_own_reason(sampled, filled)),), is_estimate, found.pools)

    def _by_templates(self, filled: Filled, wanted: Mask) -> Scalable:
        """The part that many pods have in common."""
        pools, exhausted, stops = self._pools, self._allocator.exhausted(filled.nodes), list[Stop]()
        for template in sorted(np.flatnonzero(wanted).tolist(), key=lambda number: -filled.nodes[number]):
            pool = pools.pool_of[template]
            limits = (pools.limits[number] for number in np.flatnonzero(exhausted[:, template]).tolist())
            at_limits = [_at(limit) for limit in limits if limit is not pools.ceiling[pool]]
            if filled.is_due[template]:
                stops += at_limits or [Stop(_WITHIN_LIMITS[pool.state], pool.name)]
            else:
                stops.append(Stop(EXPENDABLE))
        growing = [pools.pool_of[number] for number in np.flatnonzero(filled.nodes).tolist()]
        rivals = (exhausted & (filled.takes & filled.is_due & pools.is_growing)).sum(axis=1).max(initial=0)
        is_estimate = any(
            rivals > 1 or grown.is_estimate or grown.templates[1:] or not grown.templates[0].is_observed
            for grown in growing
        )
        taking = dict.fromkeys(pools.pool_of[number] for number in np.flatnonzero(filled.takes).tolist())
        return Scalable(0, _ranked(stops), is_estimate, tuple(map(pools.summaries.__getitem__, taking)))

    def _by_unseen_nodes(self, sampled: SampledFit, filled: Filled) -> Iterator[tuple[PoolSummary, Stop]]:
        """The pools that have no known node for the pod, and might have one."""
        pod = sampled.fit.state.pod
        for pool, templates in self._open_pools.items():
            if sampled.fit.failure or filled.takes[templates].any() or not pool.is_due_to(pod):
                continue
            if pool.might_take and not pool.might_take(pod):
                continue
            usable = (template for template in templates if not self._barred[template])
            if templates and not any(_OF_THE_MACHINE.issuperset(sampled.obstacles[number]) for number in usable):
                continue
            summary = self._pools.summaries[pool]
            if limit := pool.limit_against(pod.requests):
                if pool.might_take:  # of any other, nothing suggests that it would take the pod
                    yield summary, _at(limit)
            elif pool.state is PoolState.GROWING:
                yield (
                    summary._replace(state=PoolState.UNKNOWN, nodes_left=None, message=_UNSEEN),
                    Stop(UNKNOWN, pool.name),
                )
            else:
                yield summary, Stop(_WITHIN_LIMITS[pool.state], pool.name)

    def _reads_varying_label(self, sampled: SampledFit, filled: Filled) -> bool:
        keys = self._varying_keys and self._varying_keys.intersection(_label_keys_read(sampled.fit.state.pod))
        growing = np.flatnonzero(filled.nodes).tolist() if keys else ()
        return any(keys & self._pools.templates[number].varying_keys for number in growing)
