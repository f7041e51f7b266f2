"""Pools from the groups in Cluster Autoscaler's status."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import ZONE
from exporter.fit.filling import to_emptiest
from exporter.model.autoscaling import StatusConfigMap
from exporter.model.kinds import AUTOSCALER_STATUS
from exporter.model.objects import Node
from exporter.model.words import counted
from exporter.pools.declared import Declaration
from exporter.pools.last_seen import forget_all_but, remember, remembered
from exporter.pools.machines import Machines
from exporter.pools.node_templates import best_templates
from exporter.pools.pool import CLUSTER_AUTOSCALER, NODES, Limit, NodeTemplate, Ordered, Pool, PoolState
from exporter.pools.starting import starting_nodes
from exporter.pools.status import AutoscalerStatus, NodeGroup, read_status, seconds_of
from exporter.pools.ties import Key, is_hosted, is_on_gke, keys_of_group, keys_of_node, short_name

MAX_GROUPS = 500
_GKE_NO_MAXIMUM = 1_000  # what auto-provisioned groups state
_LAG = 0.1  # the status is up to a loop behind the nodes, so its counts may be off by this share
_ALL_UNHEALTHY = "the autoscaler finds too many of the cluster's nodes unready, and adds no nodes"


def _statuses(catalog: Catalog[StatusConfigMap]) -> dict[tuple[str, str], AutoscalerStatus]:
    return {
        (status_config_map.metadata.namespace, status_config_map.metadata.name): read_status(status_config_map)
        for status_config_map in catalog
    }


def _staleness(key: tuple[str, str], snapshot: Snapshot) -> str:
    max_age, written = snapshot.config.autoscaler.max_status_age, snapshot.pool_sources.status_times.get(key, "")
    if not max_age or snapshot.now - (seconds_of(written) or -np.inf) <= max_age:
        return ""
    when = f"was last written at {written[:19]} {written[-5:]}" if written else "does not say when it was written"
    return f"the autoscaler's status {when}; check that it runs, or for a saved cluster set --max-status-age=0"


def _declare(group: NodeGroup, what: str) -> str:
    return f"declare a CapacityPool with `group: {short_name(group.name)}` and {what}"


def _in_emptiest_zones(nodes: int, templates: tuple[NodeTemplate, ...], members: list[Node]) -> Iterator[Ordered]:
    """Share a group's nodes on order among its zones, as the cloud does. Each is of the zone's smallest size."""
    smallest = {template.node.metadata.labels.get(ZONE): template.node for template in reversed(templates)}
    if not smallest:
        yield Ordered(Node(), nodes)
    elif nodes:
        present = Counter(member.metadata.labels.get(ZONE) for member in members)
        yield from map(Ordered, smallest.values(), to_emptiest([present[zone] for zone in smallest], 1, nodes))


class _NodeGroups:
    def __init__(self, groups: tuple[NodeGroup, ...], snapshot: Snapshot, declared: Mapping[str, Declaration]) -> None:
        self._groups, self._nodes, self._machines = groups, snapshot.nodes, Machines(snapshot)
        self._snapshot = snapshot
        self.declarations = [declared.get(group.name) or declared.get(short_name(group.name)) for group in groups]
        self._members: list[list[int]] = [[] for _ in groups]
        self._removed = Counter[int]()
        self._tie()
        self._groups_per_node = Counter(row for rows in self._members for row in rows)

    def _tie(self) -> None:
        by_key: dict[Key, list[int]] = defaultdict(list)
        for number, (group, declaration) in enumerate(zip(self._groups, self.declarations, strict=True)):
            if declaration and (members := declaration.members) is not None:
                self._members[number] = members.tolist()
            else:
                for key in keys_of_group(group.name):
                    by_key[key].append(number)

        def groups_of(node: Node) -> set[int]:
            return {number for key in keys_of_node(node, self._machines) for number in by_key.get(key, ())}

        for row, node in enumerate(self._nodes.objects if by_key else ()):
            for number in groups_of(node):
                self._members[number].append(row)
        for node in self._snapshot.pool_sources.removed_nodes:
            selecting = (n for n, one in enumerate(self.declarations) if one and one.selects(node))
            self._removed.update(groups_of(node).union(selecting))

    def _fault_in_tie(self, group: NodeGroup, rows: list[int]) -> str:
        if any(self._groups_per_node[row] > 1 for row in rows):
            return f"some of the pool's nodes match another node group too; {_declare(group, 'a nodeSelector')}"
        fewest, most = sorted((group.registered, group.target))
        if fewest - int(fewest * _LAG) <= len(rows) <= most + int(most * _LAG) and (rows or not group.registered):
            return ""
        found = (
            f"the autoscaler reports {counted(group.registered, 'node')}, "
            f"but {len(rows)} could be matched to this node group"
        )
        return f"{found}; {_declare(group, 'a nodeSelector')}"

    def _templates(self, group: NodeGroup, members: list[Node], declared: Node | None) -> tuple[NodeTemplate, ...]:
        earlier = () if declared else remembered(group.name, self._snapshot)
        templates = best_templates(members, declared or self._machines.node_of(group.name), earlier)
        if any(template.is_observed for template in templates):
            remember(group.name, templates, self._snapshot)
        return templates

    def pool(self, number: int) -> Pool:
        group, declaration, rows = self._groups[number], self.declarations[number], self._members[number]
        pool = Pool(short_name(group.name)[:253] or "(unnamed)", CLUSTER_AUTOSCALER, members=np.array(rows, np.int64))
        if not group.is_readable:
            return pool.unknown("the pool's entry in the autoscaler's status cannot be read")
        if removed := self._removed[number]:
            group = replace(group, target=max(0, group.target - removed), registered=max(0, group.registered - removed))
        fault = self._fault_in_tie(group, rows)
        members, joined = [self._nodes.objects[row] for row in rows], group.registered if fault else len(rows)
        templates = () if fault else self._templates(group, members, declaration.node if declaration else None)
        on_order = max(0, group.target - joined)
        ordered = tuple(_in_emptiest_zones(max(0, on_order - group.overdue), templates, members))
        limit = Limit.after("maxSize", NODES, group.max_size - joined, [Ordered(Node(), on_order)], pool=pool.name)
        unready = starting_nodes(self._snapshot, rows, are_new=True)
        pool = replace(
            pool,
            templates=templates,
            ordered=ordered,
            starting=unready
            if len(unready) <= group.not_started
            else starting_nodes(self._snapshot, rows, are_new=False),
            limits=(limit,),
            picks_zone=False,
            is_hosted=is_hosted(group.name, members),
        )
        if fault:
            return pool.unknown(fault)
        if group.hindrance:
            return replace(pool, state=PoolState.BLOCKED, problem=group.hindrance)
        if not templates and limit.left:
            return pool.unknown(f"the pool has no node from which to learn its node size; {_declare(group, 'a node')}")
        return pool


def _on_gke(pools: list[Pool], groups: tuple[NodeGroup, ...]) -> Iterator[Pool]:
    """Mark GKE's pools. There a stated maximum need not be the real one, unless a CapacityPool adds a limit."""

    def node_pool(group: NodeGroup) -> tuple[str, int]:
        return short_name(group.name).rsplit("-", 2)[0], group.max_size  # BASE ends with a hash for each zone

    zones = Counter(map(node_pool, groups))
    for pool, group in zip(pools, groups, strict=True):
        if not is_on_gke(group.name) or pool.limits[1:]:
            yield pool
        elif group.max_size == _GKE_NO_MAXIMUM:
            yield replace(pool, if_uncapped=f"GKE does not report the pool's real maximum; {_declare(group, 'limits')}")
        elif zones[node_pool(group)] > 1:
            caveat = (
                "if the pool's maxSize is one total for all zones, declare that in a CapacityPool over the node pool"
            )
            yield replace(pool, is_estimate=True, caveat=caveat)
        else:
            yield pool


def cluster_autoscaler_pools(snapshot: Snapshot, declared: Mapping[str, Declaration]) -> Iterator[Pool]:
    """Yield Cluster Autoscaler's node groups as pools. `declared` is by group.

    A pool that one completes has its name.
    """
    statuses = snapshot[AUTOSCALER_STATUS].derived(_statuses)
    if names := {group.name for status in statuses.values() for group in status.groups}:
        forget_all_but(names, snapshot)
    for key, status in statuses.items():
        staleness = _staleness(key, snapshot)
        problem = status.problem or (
            f"the autoscaler has over {MAX_GROUPS} node groups" if status.groups[MAX_GROUPS:] else ""
        )
        if problem or (staleness and not status.groups):
            yield Pool(key[1], CLUSTER_AUTOSCALER).unknown(problem or staleness)
            continue
        groups = _NodeGroups(status.groups, snapshot, declared)
        pools = [
            declaration.complete(groups.pool(number)) if declaration else groups.pool(number)
            for number, declaration in enumerate(groups.declarations)
        ]
        for pool in _on_gke(pools, status.groups):
            if staleness:
                yield replace(pool, state=PoolState.UNKNOWN, problem=staleness, limits=(), ordered=(), starting=())
            elif not status.is_healthy:
                yield replace(pool, state=PoolState.BLOCKED, problem=_ALL_UNHEALTHY)
            else:
                yield pool
