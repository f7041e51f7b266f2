"""What stops a scalable count, and how far it can be trusted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import Ints, Mask, Memo
from exporter.fit.candidate import Candidate
from exporter.fit.device_rules import DeviceCap
from exporter.fit.rules import Reason
from exporter.fit.samples import SampledFit
from exporter.pools.allocation import Allocator
from exporter.pools.buying import Order
from exporter.pools.pool import Limit, Pool, PoolState
from exporter.pools.pools import Pools
from exporter.pools.scalable import (
    BACKOFF,
    CLUSTER_LIMIT,
    EXPENDABLE,
    MIN_VALUES,
    NO_POOL,
    POOL_LIMIT,
    UNKNOWN,
    UNLIMITED,
    ZONE_NOT_CHOSEN,
    Scalable,
    Stop,
)

_BY_URGENCY = (UNKNOWN, BACKOFF, UNLIMITED, CLUSTER_LIMIT, POOL_LIMIT, MIN_VALUES, ZONE_NOT_CHOSEN, EXPENDABLE)
_WITHIN_LIMITS = {PoolState.UNKNOWN: UNKNOWN, PoolState.BLOCKED: BACKOFF, PoolState.GROWING: UNLIMITED}
_OF_THE_POOL = frozenset(
    {"InsufficientResource", "InsufficientDevices", "NodeAffinity", "UntoleratedTaint", "NodeUnschedulable"}
)
_SPANS_ZONES = (
    "the pool spans zones, and Cluster Autoscaler cannot choose the zone of a new node, "
    "so its new nodes are not counted for a pod that can run in only some zones; use one node group for each zone"
)


class Filled(NamedTuple):
    """A count, and how it came about. The arrays are by template, and leave out the pools that choose a type."""

    total: int
    nodes: Ints
    takes: Mask  # a new node is sure to have room for the pod
    has_room: Mask  # it has, if it comes up in the template's zone
    is_due: Mask  # the pod's priority is enough for a new node
    refusals: dict[int, Reason]  # the pod's own rules, where one more node would take no further copy
    orders: list[Order]  # of the pools that choose a type
    open_pools: frozenset[Pool]  # those of them that might launch a node for the pod that we do not know


def _at(limit: Limit) -> Stop:
    return Stop(POOL_LIMIT if limit.pool else CLUSTER_LIMIT, limit.pool, limit.name)


def _may_hold_room(pool: Pool) -> bool:
    """Say whether a pool without templates is one of nodes, rather than a cap over other pools."""
    return pool.types is not None or pool.state is not PoolState.GROWING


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
    ordered = {template for order in filled.orders for template in order.offer.templates}
    of_rules = (reason.label for number, reason in filled.refusals.items() if filled.takes[number] or number in ordered)
    if reason := next(of_rules, None):
        return reason
    return next(
        (obstacle[0] for obstacle in sampled.obstacles if obstacle and _OF_THE_POOL.isdisjoint(obstacle)), NO_POOL
    )


class Explainer:
    def __init__(self, pools: Pools, allocator: Allocator) -> None:
        self._pools, self._allocator = pools, allocator
        self._memo = Memo(1_024)
        self._varying_keys = frozenset[str]().union(*(template.varying_keys for template in pools.templates))
        self._without_templates = [pool for pool in pools.all if not pool.templates and _may_hold_room(pool)]
        self._at_limit = list(map(_at, pools.limits))

    def explain(self, sampled: SampledFit, filled: Filled) -> Scalable:
        wanted = filled.takes.copy()  # one more node would hold one more copy
        wanted[list(filled.refusals)] = False
        masks = filled.nodes, filled.takes, filled.has_room, filled.is_due, wanted
        found = self._memo.get(tuple(mask.tobytes() for mask in masks), lambda: self._by_templates(filled, wanted))
        if others := [*self._by_unseen_nodes(sampled), *self._by_orders(sampled, filled)]:
            stops = _ranked([*found.stops, *(stop for _, own in others for stop in own)])
            summaries = [self._pools.summaries[pool] for pool, _ in others]
            found = Scalable(0, stops, found.is_estimate, (*found.pools, *summaries))
        # A new node is taken to publish what one member does, and an autoscaler may not look at devices at all.
        grows = filled.nodes.any() or any(order.new_nodes for order in filled.orders)
        by_devices = grows and any(isinstance(rule, DeviceCap) for rule in sampled.fit.rules)
        is_estimate = found.is_estimate or sampled.spans_nodes or bool(by_devices)
        is_estimate = is_estimate or self._rests_on_types(sampled, filled) or self._reads_varying_label(sampled, filled)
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
        unsure = filled.has_room & ~filled.takes & filled.is_due & (pools.most_nodes() > 0)
        spanning = dict.fromkeys(pools.pool_of[number] for number in np.flatnonzero(unsure).tolist())
        stops += (Stop(ZONE_NOT_CHOSEN, pool.name) for pool in spanning)
        growing = [pools.pool_of[number] for number in np.flatnonzero(filled.nodes).tolist()]
        rivals = (exhausted & (filled.takes & filled.is_due & pools.is_growing)).sum(axis=1).max(initial=0)
        is_estimate = any(
            rivals > 1 or grown.is_estimate or grown.templates[1:] or not grown.templates[0].is_observed
            for grown in growing
        )
        taking = dict.fromkeys(pools.pool_of[number] for number in np.flatnonzero(filled.takes).tolist())
        summaries = [pools.summaries[pool] for pool in taking]
        summaries += (pools.summaries[pool]._replace(message=_SPANS_ZONES) for pool in spanning)
        return Scalable(0, _ranked(stops), is_estimate or bool(spanning), tuple(summaries))

    def _by_orders(self, sampled: SampledFit, filled: Filled) -> Iterator[tuple[Pool, list[Stop]]]:
        """Yield the pools that have a type for the pod, each with what stops it."""
        for offer, bought, _ in filled.orders:
            pool, limits = offer.market.pool, offer.market.limits
            if filled.refusals and all(template in filled.refusals for template in offer.templates):
                yield pool, []
            elif pool.state is not PoolState.GROWING:
                limit = pool.limit_against(sampled.fit.state.pod.requests)
                yield pool, [_at(limit) if limit else Stop(_WITHIN_LIMITS[pool.state], pool.name)]
            else:
                binding = [self._at_limit[limits[at]] for at in bought.binding if limits[at] != limits[-1]]
                # Where not even the ceiling binds, too few types hold the pod.
                yield pool, binding or [Stop(UNLIMITED if bought.binding else MIN_VALUES, pool.name)]

    def _by_unseen_nodes(self, sampled: SampledFit) -> Iterator[tuple[Pool, list[Stop]]]:
        """Yield the pools of which no node is known, and which might have one for the pod."""
        pod = sampled.fit.state.pod
        for pool in () if sampled.fit.failure else self._without_templates:
            if not pool.is_due_to(pod) or (pool.types is not None and not pool.types.pool.might_take(pod)):
                continue
            if not (limit := pool.limit_against(pod.requests)):
                yield pool, [Stop(_WITHIN_LIMITS[pool.state], pool.name)]
            elif pool.types is not None:  # of any other, nothing suggests that it would take the pod
                yield pool, [_at(limit)]

    def _rests_on_types(self, sampled: SampledFit, filled: Filled) -> bool:
        """Say whether the count depends on which types Karpenter has, or on which of them it chooses."""
        if sampled.fit.failure or not (filled.open_pools or filled.orders):
            return False
        requests = sampled.fit.state.pod.requests
        if any(pool.state is PoolState.GROWING and not pool.limit_against(requests) for pool in filled.open_pools):
            return True
        # Pools under a CapacityPool's cap compete for it, and it is taken to cover all of their nodes.
        return any(limit.selector for order in filled.orders for limit in order.offer.market.pool.limits)

    def _reads_varying_label(self, sampled: SampledFit, filled: Filled) -> bool:
        keys = self._varying_keys and self._varying_keys.intersection(_label_keys_read(sampled.fit.state.pod))
        growing = np.flatnonzero(filled.nodes).tolist() if keys else ()
        return any(keys & self._pools.templates[number].varying_keys for number in growing)
