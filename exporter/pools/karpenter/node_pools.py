"""Pools from Karpenter's NodePools and NodeClaims."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import HOSTNAME
from exporter.model.autoscaling import NodeClaim, NodePool
from exporter.model.kinds import NODE_CLAIMS, NODE_POOLS
from exporter.model.node_types import INSTANCE_TYPE
from exporter.model.objects import Node, NodeMeta, NodeStatus
from exporter.model.quantity import ZERO, to_units
from exporter.model.words import first_few
from exporter.pools.declared import Declaration
from exporter.pools.karpenter.known_types import nodes_by_type, table_of
from exporter.pools.karpenter.labels import INITIALIZED, NODE_POOL
from exporter.pools.karpenter.requirements import listed
from exporter.pools.karpenter.templates import templates_of_pool
from exporter.pools.karpenter.type_table import TypeTable
from exporter.pools.node_templates import described_node, is_healthy
from exporter.pools.pool import KARPENTER, Limit, Ordered, Pool, PoolState, amount_of
from exporter.pools.starting import starting_nodes
from exporter.whatif.node_pods import NodePods

_TEMPLATES_OF_ALL = 120  # NodePools together get no more, unless their zones and DaemonSets alone need them


def _claimed_nodes(claims: Catalog[NodeClaim]) -> dict[str, list[Node]]:
    """Return, by pool, the nodes that are launched and have not joined. A claim has no size before it is launched."""
    by_pool: dict[str, list[Node]] = defaultdict(list)
    for claim in claims:
        if (name := claim.metadata.labels.get(NODE_POOL)) and claim.status.allocatable:
            labels = {key: value for key, value in claim.metadata.labels.items() if key != HOSTNAME}
            status = NodeStatus(claim.status.allocatable, claim.status.capacity)
            by_pool[name].append(Node(NodeMeta(labels=labels), status=status))
    return dict(by_pool)


def _limits(
    node_pool: NodePool, members: list[Node], ordered: tuple[Ordered, ...], snapshot: Snapshot
) -> Iterator[Limit]:
    name = node_pool.metadata.name
    removed = [node for node in snapshot.pool_sources.removed_nodes if node.metadata.labels.get(NODE_POOL) == name]
    for resource, most in sorted(node_pool.spec.limits.items()):
        joined = sum(amount_of(node, resource) for node in members if not node.metadata.deletion_timestamp)
        claimed = sum(amount_of(order.node, resource) for order in ordered)
        # The status includes the claims, and lags. Either count may be ahead of the other.
        stated = to_units(resource, node_pool.status.resources.get(resource, ZERO))
        stated -= sum(amount_of(node, resource) for node in removed)
        unused = to_units(resource, most) - max(joined, stated - claimed)
        yield Limit.after(f"limits.{resource}", resource, unused, ordered, pool=name)


def _caveat(table: TypeTable, snapshot: Snapshot) -> str:
    if keys := table.untold_keys:
        return (
            f"the NodePool requires {first_few(keys, 3)}, which no entry of --node-types has, "
            "so every entry is assumed to match"
        )
    names = set(listed(table.pool.of(INSTANCE_TYPE)) or ()).difference(known.name for known in table.types)
    if names and table.types and not snapshot.config.node_types:
        return (
            f"the size of {first_few(sorted(names), 3)} is not known; "
            "list the NodePool's instance types in --node-types"
        )
    return ""


def _judged(pool: Pool, node_pool: NodePool, snapshot: Snapshot) -> Pool:
    ready, joining = map(node_pool.status.condition, ("Ready", "NodeRegistrationHealthy"))
    for condition, problem in ((ready, "the NodePool is not Ready"), (joining, "the NodePool's nodes fail to join")):
        if condition.status == "False":
            reason = f" ({condition.reason[:100]})" if condition.reason else ""
            return replace(pool, state=PoolState.BLOCKED, problem=problem + reason)
    if ready.status != "True":
        return pool.unknown("Karpenter has not marked the NodePool Ready")
    if pool.templates or pool.is_at_limit:
        return pool
    if snapshot.config.node_types:
        return pool.unknown("no entry of --node-types meets the NodePool's requirements in a zone that it allows")
    declare = f"declare a CapacityPool with `group: {pool.name}` and a node"
    return pool.unknown(f"none of the NodePool's instance types is known; list them in --node-types, or {declare}")


def karpenter_pools(snapshot: Snapshot, declared: Mapping[str, Declaration]) -> Iterator[Pool]:
    """Yield Karpenter's NodePools as pools. `declared` is by group. A pool that one completes has its name."""
    growing = [one for one in snapshot[NODE_POOLS] if not one.metadata.deletion_timestamp and one.spec.replicas is None]
    if not growing:
        return
    nodes, of_daemon_sets = snapshot.nodes, NodePods(snapshot, Diagnostics()).requirements
    in_cluster = nodes_by_type(nodes.objects)
    for node_pool in growing:
        name = node_pool.metadata.name
        rows = np.array(nodes.topology(NODE_POOL).members.get(name, []), np.int64)
        members, declaration = [nodes.objects[row] for row in rows.tolist()], declared.get(name)
        startup_keys = frozenset(taint.key for taint in node_pool.spec.template.spec.startup_taints)
        unready = [
            row for row, node in zip(rows.tolist(), members, strict=True) if INITIALIZED not in node.metadata.labels
        ]
        claimed = snapshot[NODE_CLAIMS].derived(_claimed_nodes).get(name, [])
        ordered, healthy = tuple(Ordered(node, 1) for node in claimed), list(filter(is_healthy, members))
        described = declaration.node if declaration and not healthy else None
        # A node that is not healthy may not have reported its GPUs yet, and a claim's sizes are an estimate.
        observed = nodes_by_type(healthy)
        own = (
            nodes_by_type([described])
            if described
            else nodes_by_type(claimed or ([] if healthy else members)) | observed
        )
        table = table_of(node_pool, own, in_cluster, snapshot.config.node_types, is_declared=described is not None)
        like = next(iter(healthy), None) or described or next(iter(members), None) or described_node({}, (), {}, nodes)
        limits, most = tuple(_limits(node_pool, members, ordered, snapshot)), _TEMPLATES_OF_ALL // len(growing)
        pool = Pool(
            name,
            KARPENTER,
            members=rows,
            ordered=ordered,
            starting=starting_nodes(snapshot, unready, startup_keys, are_new=True),
            templates=tuple(templates_of_pool(table, like, observed, limits, nodes, of_daemon_sets, most)),
            limits=limits,
            is_estimate=not (table.is_complete and len(table) == 1 and table.types[0].name in observed),
            caveat=_caveat(table, snapshot),
            types=table,
            weight=node_pool.spec.weight,
        )
        pool = _judged(pool, node_pool, snapshot)
        yield declaration.complete(pool) if declaration else pool
