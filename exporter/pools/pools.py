"""A snapshot's pools, with their templates and limits as arrays."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain, repeat
from typing import NamedTuple

import numpy as np
import structlog
from numpy.typing import NDArray

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints, Mask
from exporter.cluster.nodes import CLONE_MARK
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import ZONE
from exporter.model.node_types import INSTANCE_TYPE
from exporter.model.objects import Node, NodeMeta
from exporter.model.selectors import LabelSelector
from exporter.pools.discovery import refused_pools, visible_pools
from exporter.pools.karpenter.candidates import Amounts
from exporter.pools.pool import NODES, Limit, NodeTemplate, Pool, PoolState, PoolSummary
from exporter.pools.samples import pods_of_new_nodes, sample_of
from exporter.pools.starting import with_daemons_to_come
from exporter.pools.typed_nodes import ARCH
from exporter.whatif.clones import clone_of, own_name_labels

log = structlog.get_logger()

MAX_FUTURE_NODES = 5_000
MAX_TEMPLATES = 1_000
_NEW_NODE_MARK = f"{CLONE_MARK}new-"


def new_node(like: Node, serial: int) -> Node:
    return clone_of(like, f"{like.metadata.name}{_NEW_NODE_MARK}{serial}")


def is_new_node(name: str) -> bool:
    """Say whether a what-if's node is one that a pool has added."""
    return _NEW_NODE_MARK in name


def pools_of(snapshot: Snapshot) -> Pools:
    """Return the real cluster's pools. A what-if has the pools of the cluster that it started from."""

    def found() -> Pools:
        try:
            return Pools(visible_pools(snapshot), refused_pools(snapshot), snapshot)
        except Exception as error:  # an autoscaler's object must not take today's counts down, even through our fault
            log.exception("reading the pools failed")
            problem = f"reading the pools failed with {type(error).__name__}; see the log"
            return Pools([Pool("all", "").unknown(problem)], [], snapshot)

    return snapshot.memo.get(Pools, found)


def _within_limit(pools: list[Pool]) -> list[Pool]:
    totals = np.cumsum([len(pool.templates) for pool in pools]).tolist()
    problem = f"all pools together have over {MAX_TEMPLATES:,} kinds of node"
    return [
        pool if total <= MAX_TEMPLATES else Pool(pool.name, pool.source, members=pool.members).unknown(problem)
        for pool, total in zip(pools, totals, strict=True)
    ]


class Arrival(NamedTuple):
    """A node that is on order, and the template whose DaemonSet pods it gets."""

    template: int
    node: Node


class Pools:
    """All pools of a snapshot. Templates are numbered through them, and every array has an entry for each."""

    def __init__(self, visible: list[Pool], refused: list[Pool], snapshot: Snapshot) -> None:
        self.are_visible = bool(visible)
        self.all = _within_limit([*visible, *refused])
        self.templates = [template for pool in self.all for template in pool.templates]
        self.pool_of = [pool for pool in self.all for _ in pool.templates]
        ends = accumulate(len(pool.templates) for pool in self.all)
        numbered = zip(self.all, ends, strict=True)
        self.templates_of = {pool: range(end - len(pool.templates), end) for pool, end in numbered if pool.templates}
        self.pool_numbers = np.array([self.templates_of[pool].start for pool in self.pool_of], np.int64)
        self.has_types: Mask = np.array([pool.types is not None for pool in self.pool_of], np.bool_)
        # It ends a pool that has no limit of its own.
        self.ceiling = {pool: Limit("", NODES, MAX_FUTURE_NODES, pool=pool.name) for pool in self.templates_of}
        self.limits = list(dict.fromkeys(one for pool, last in self.ceiling.items() for one in (*pool.limits, last)))
        self._limit_numbers = {limit: number for number, limit in enumerate(self.limits)}
        self.costs = np.zeros((len(self.limits), len(self.templates)), np.int64)  # of a template's cheapest node
        for number, (pool, template) in enumerate(zip(self.pool_of, self.templates, strict=True)):
            for row in self.limits_of(pool):
                self.costs[row, number] = _least_cost(self.limits[row], pool, template)
        self.left = np.array([pool_limit.left for pool_limit in self.limits], np.int64)
        self.is_growing: Mask = np.array([pool.state is PoolState.GROWING for pool in self.pool_of], np.bool_)
        cutoffs = (-np.inf if pool.priority_cutoff is None else pool.priority_cutoff for pool in self.pool_of)
        self.cutoffs = np.fromiter(cutoffs, float)
        self.samples = list(map(sample_of, self.pool_of, self.templates))
        self.diagnostics = Diagnostics(snapshot.unreadable)
        self.node_pods, self.overheads = pods_of_new_nodes(self.samples, snapshot, self.diagnostics)
        if any(pool.types is not None and pool.types.has_guesses for pool in self.templates_of):
            self.diagnostics.note(
                "the instance types that Karpenter can launch are an estimate; list the real ones in --node-types"
            )
        self.arrivals = [arrival for pool in self.templates_of for arrival in self._arrivals(pool)][:MAX_FUTURE_NODES]
        self.started = [
            with_daemons_to_come(node, dict(self.overheads[self._template_like(node, pool)]), snapshot)
            for pool in self.templates_of
            for node in pool.starting
        ]

    def limits_of(self, pool: Pool) -> list[int]:
        """Return the numbers of a pool's limits, with its ceiling last."""
        return [self._limit_numbers[limit] for limit in (*pool.limits, self.ceiling[pool])]

    def _template_like(self, node: Node, pool: Pool) -> int:
        def likeness(number: int) -> list[bool]:
            labels = self.templates[number].node.metadata.labels
            return [labels.get(key) == node.metadata.labels.get(key) for key in (ZONE, ARCH, INSTANCE_TYPE)]

        return max(self.templates_of[pool], key=likeness)

    def _arrivals(self, pool: Pool) -> Iterator[Arrival]:
        """Yield a pool's nodes on order. Those of a pool that cannot grow may never come."""
        for node, number in pool.ordered if pool.state is PoolState.GROWING else ():
            like = self.templates[template := self._template_like(node, pool)].node
            labels = (
                like.metadata.labels | node.metadata.labels | dict.fromkeys(own_name_labels(like), like.metadata.name)
            )
            ordered = Node(NodeMeta(like.metadata.name, labels=labels), like.spec, node.status)
            yield from repeat(Arrival(template, ordered), min(number, MAX_FUTURE_NODES))

    @cached_property
    def summaries(self) -> dict[Pool, PoolSummary]:
        return {pool: pool.summary() for pool in self.all}

    @property
    def published(self) -> tuple[PoolSummary, ...]:
        """A cluster that shows no sign of an autoscaler has no series about one."""
        return tuple(self.summaries.values()) if self.are_visible else ()

    @cached_property
    def may_hide_room(self) -> bool:
        """Whether any pool is unknown, and might grow."""
        return any(pool.may_hide_room for pool in self.all)

    def most_nodes(self, spent: Ints | int = 0) -> Ints:
        """Return the most further nodes of each template, if it had its limits to itself."""
        left = np.maximum(self.left - spent, 0)[:, None]
        shares = np.where(self.costs > 0, left // np.maximum(self.costs, 1), MAX_FUTURE_NODES)
        most: Ints = shares.min(axis=0, initial=MAX_FUTURE_NODES) * self.is_growing
        return most

    @cached_property
    def ordered_nodes(self) -> Ints:
        templates = np.array([arrival.template for arrival in self.arrivals], np.int64)
        return np.bincount(templates, minlength=len(self.templates))

    @cached_property
    def nodes_by_limit(self) -> NDArray[np.float64]:
        """How many nodes of each template each limit allows, not rounded. A ceiling is no real limit."""
        is_real = (self.costs > 0) & np.array([bool(limit.name) for limit in self.limits], np.bool_)[:, None]
        return np.where(is_real, self.left[:, None] / np.maximum(self.costs, 1), np.inf)

    @cached_property
    def left_for_requests(self) -> dict[Pool, Amounts]:
        """What each pool's limits leave, less the DaemonSet pods of one node."""

        def left(limit: Limit, templates: range) -> tuple[str, int]:
            overhead = min(dict(self.overheads[number]).get(limit.resource, 0) for number in templates)
            return limit.resource, max(0, limit.left - overhead)

        return {pool: tuple(left(limit, own) for limit in pool.limits) for pool, own in self.templates_of.items()}

    @cached_property
    def _zones_of_groups(self) -> list[list[list[int]]]:
        """For each pool that has several zones and cannot choose among them, the templates in each zone."""
        groups = []
        for pool in (pool for pool in self.templates_of if not pool.picks_zone):
            by_zone: dict[str | None, list[int]] = {}
            for number in self.templates_of[pool]:
                by_zone.setdefault(self.templates[number].node.metadata.labels.get(ZONE), []).append(number)
            groups += [list(by_zone.values())] * (len(by_zone) > 1)
        return groups

    def in_any_zone(self, takes: Mask, barred: Mask) -> Mask:
        """Return `takes` without the templates of pools that might put a new node in a zone where it is of no use."""
        if not self._zones_of_groups:
            return takes
        certain, is_fine = takes.copy(), (takes | barred).tolist()
        for zones in self._zones_of_groups:
            if not all(any(map(is_fine.__getitem__, templates)) for templates in zones):
                certain[list(chain(*zones))] = False
        return certain

    def in_domain(self, key: str, value: str) -> Mask:
        """The templates whose nodes would be lost with this domain. One that names no zone may be in any."""
        is_place = key.endswith(("zone", "region"))

        def is_there(node: Node) -> bool:
            return key not in own_name_labels(node) and node.metadata.labels.get(key, is_place and value) == value

        return np.array([is_there(template.node) for template in self.templates], np.bool_)

    def selected_by(self, selector: LabelSelector) -> Mask:
        nodes = (new_node(template.node, 0) for template in self.templates)
        return np.array([selector.matches(node.metadata.labels) for node in nodes], np.bool_)


def _least_cost(limit: Limit, pool: Pool, template: NodeTemplate) -> int:
    if pool.types is None:
        return limit.cost(template.node)
    return int(pool.types.capacity(limit.resource)[template.types].min())
