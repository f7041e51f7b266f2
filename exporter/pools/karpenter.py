"""Pools from Karpenter's NodePools. No object lists the instance types, so only those that were launched are known."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.model.autoscaling import NodeClaim, NodePool
from exporter.model.kinds import NODE_CLAIMS, NODE_POOLS
from exporter.model.objects import Node, NodeMeta, NodeStatus
from exporter.model.quantity import ZERO, to_units
from exporter.pools.declared import Declaration
from exporter.pools.node_templates import is_healthy, templates_of
from exporter.pools.offering import NODE_POOL_LABEL, Offering
from exporter.pools.pool import KARPENTER, Limit, NodeTemplate, Ordered, Pool, PoolState, amount_of


def _claimed_nodes(claims: Catalog[NodeClaim]) -> dict[str, list[Node]]:
    """By pool, those that have not joined. One that is not launched yet has no size."""
    by_pool: dict[str, list[Node]] = defaultdict(list)
    for claim in claims:
        if name := claim.metadata.labels.get(NODE_POOL_LABEL):
            status = NodeStatus(claim.status.allocatable, claim.status.capacity)
            by_pool[name].append(Node(NodeMeta(labels=claim.metadata.labels), status=status))
    return dict(by_pool)


def _limits(node_pool: NodePool, members: list[Node], ordered: tuple[Ordered, ...]) -> Iterator[Limit]:
    for resource, most in sorted(node_pool.spec.limits.items()):
        joined = sum(amount_of(node, resource) for node in members if not node.metadata.deletion_timestamp)
        claimed = sum(amount_of(order.node, resource) for order in ordered)
        # The status includes the claims, and lags. Either count may be ahead of the other.
        stated = to_units(resource, node_pool.status.resources.get(resource, ZERO))
        unused = to_units(resource, most) - max(joined, stated - claimed)
        yield Limit.after(f"limits.{resource}", resource, unused, ordered, pool=node_pool.metadata.name)


def _seen(offering: Offering, members: list[Node], others: list[Node]) -> tuple[NodeTemplate, ...]:
    """Return templates from the healthy members, and from other nodes only where there is none."""
    healthy = list(filter(is_healthy, members))
    for nodes in (healthy, others, members):
        allowed = (node for node in nodes if node.status.allocatable and offering.allows(node))
        if templates := templates_of(allowed, is_observed=nodes is healthy, variant=offering.variant_of):
            return templates
    return ()


def _judged(pool: Pool, node_pool: NodePool) -> Pool:
    ready, joining = map(node_pool.status.condition, ("Ready", "NodeRegistrationHealthy"))
    for condition, problem in ((ready, "the NodePool is not Ready"), (joining, "its nodes fail to join")):
        if condition.status == "False":
            reason = f" ({condition.reason[:100]})" if condition.reason else ""
            return replace(pool, state=PoolState.BLOCKED, problem=problem + reason)
    if ready.status != "True":
        return pool.unknown("Karpenter has not marked the NodePool Ready")
    if not (pool.templates or pool.is_at_limit):
        return pool.unknown(f"it has no node to copy; declare a CapacityPool with `group: {pool.name}` and a node")
    return pool


def karpenter_pools(snapshot: Snapshot, declared: Mapping[str, Declaration]) -> Iterator[Pool]:
    """Yield Karpenter's NodePools as pools. `declared` is by group. A pool that one completes has its name."""
    nodes = snapshot.nodes
    for node_pool in snapshot[NODE_POOLS]:
        name = node_pool.metadata.name
        if node_pool.metadata.deletion_timestamp or node_pool.spec.replicas is not None:
            continue
        rows = nodes.topology(NODE_POOL_LABEL).members.get(name, [])
        members = [nodes.objects[row] for row in rows]
        claimed = snapshot[NODE_CLAIMS].derived(_claimed_nodes).get(name, [])
        ordered, declaration = tuple(Ordered(node, 1) for node in claimed), declared.get(name)
        offering, described = Offering(node_pool), declaration.node if declaration else None
        seen = _seen(offering, members, [described] if described else claimed)
        is_closed = offering.is_limited_to([node_template.node for node_template in seen])
        pool = Pool(
            name,
            KARPENTER,
            members=np.array(rows, np.int64),
            ordered=ordered,
            templates=tuple(
                node_template for template in seen for node_template in offering.in_each_zone(template, nodes)
            ),
            limits=tuple(_limits(node_pool, members, ordered)),
            is_estimate=not is_closed,
            might_take=None if is_closed else offering.might_take,
        )
        pool = _judged(pool, node_pool)
        yield declaration.complete(pool) if declaration else pool
