"""How much allocatable room the autoscalers may still add to each pool, before they reach its limits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from exporter.cluster.nodes import NodeTable
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import NODE_POOLS
from exporter.model.meta import Labels
from exporter.model.selectors import LabelSelector
from exporter.pools.karpenter.requirements import by_key
from exporter.pools.names import node_pools, pools_of_group
from exporter.pools.pool import CLUSTER_AUTOSCALER, KARPENTER, Limit, Pool, PoolState
from exporter.pools.pools import pools_of


class Scaling(StrEnum):
    FIXED = "Fixed"  # no autoscaler is known to manage it
    LIMITED = "Limited"
    UNLIMITED = "Unlimited"
    BLOCKED = "Blocked"  # none of its groups can add a node now
    UNKNOWN = "Unknown"


class Addable(NamedTuple):
    scaling: Scaling
    amounts: Mapping[str, float] | None  # in the scheduler's units; infinite without a limit, and None if unknown
    groups: tuple[str, ...] = ()  # the autoscalers' names for the pool's parts
    problem: str = ""  # why it is blocked or unknown


class _Kinds:
    """The kinds of node that one group may add, and what each takes from the group's limits."""

    def __init__(self, group: Pool) -> None:
        # Karpenter may know of far larger types than it ever launches for this pool's pods.
        launched = [template for template in group.templates if template.is_observed and group.source == KARPENTER]
        nodes = [template.node for template in launched or group.templates]
        if not any(limit.selector for limit in group.limits):  # then a size costs the same in every zone
            nodes = list({id(node.status): node for node in nodes}.values())
        self.group, self.nodes = group, NodeTable(nodes)
        self.costs = {limit: np.array([limit.cost(node) for node in nodes], float) for limit in group.limits}

    def take(self, resource: str, left: dict[Limit, float]) -> float:
        """Return how much of a resource the group can add, and take the nodes from what the limits have `left`."""
        counts, sizes = np.full(len(self.nodes), np.inf), self.nodes.allocatable(resource)
        for limit, costs in self.costs.items():
            counts = np.minimum(counts, np.where(costs > 0, left[limit] // np.maximum(costs, 1), np.inf))
        counts[sizes == 0] = 0
        amounts = counts * sizes
        # Karpenter chooses the types that suit the pods. In another group the cloud chooses, so this leans low.
        kind = amounts.argmax() if self.group.source == KARPENTER else amounts.argmin()
        for limit, costs in self.costs.items():
            left[limit] -= counts[kind] * costs[kind] if costs[kind] else 0
        return float(amounts[kind])


def _may_be_behind_any_pool(group: Pool, groups: Sequence[Pool], snapshot: Snapshot) -> bool:
    """Say whether this is an unknown group whose nodes could not be found, rather than one that has none."""
    if not group.may_hide_room or len(group.members) or group.templates:
        return False
    if group.source == CLUSTER_AUTOSCALER and group.limits:
        return not any(other.source == CLUSTER_AUTOSCALER and len(other.members) for other in groups)
    return not (group.source == KARPENTER and snapshot[NODE_POOLS].get(group.name))


def _of_groups(groups: list[Pool], resources: Sequence[str]) -> Addable:
    names = tuple(group.name for group in groups)
    if unknown := next((group for group in groups if group.may_hide_room), None):
        return Addable(Scaling.UNKNOWN, None, names, unknown.problem)
    growing = [_Kinds(group) for group in groups if group.state is PoolState.GROWING and group.templates]

    def amount(resource: str) -> float:
        # Nodes on order are not allocatable yet, so they are still to be added.
        left = {limit: float(limit.left + limit.on_order) for group in groups for limit in group.limits}
        return sum(kinds.take(resource, left) for kinds in growing)

    amounts = {resource: amount(resource) for resource in resources}
    if not growing and (blocked := [group for group in groups if group.state is PoolState.BLOCKED]):
        return Addable(Scaling.BLOCKED, amounts, names, blocked[0].problem)
    return Addable(Scaling.UNLIMITED if amounts.get("cpu") == np.inf else Scaling.LIMITED, amounts, names)


def addable_by_pool(snapshot: Snapshot, resources: Sequence[str]) -> dict[str, Addable]:
    """Return what each pool that has nodes can add. The name is empty for the nodes in no pool.

    A limit that several pools share, such as the cluster's, counts in full for each of them.
    """
    groups, by_pool = pools_of(snapshot).all, defaultdict[str, list[Pool]](list)
    for group in groups:
        for name in pools_of_group(group, snapshot):
            by_pool[name].append(group)
    otherwise = Addable(Scaling.FIXED, dict.fromkeys(resources, 0))
    if lost := next((group for group in groups if _may_be_behind_any_pool(group, groups, snapshot)), None):
        otherwise = Addable(Scaling.UNKNOWN, None, problem=f"{lost.name}: {lost.problem}")
    names = (*node_pools(snapshot).names, "")
    return {name: _of_groups(by_pool[name], resources) if name in by_pool else otherwise for name in names}


def _may_add_labelled(group: Pool, selector: LabelSelector, resource: str, snapshot: Snapshot) -> bool:
    """Say whether a group may add such nodes although none of its templates is one."""
    if types := group.types:  # it chooses the type and the labels of each node
        may_offer = not types.is_complete or resource in types.resources
        return may_offer and types.pool.can_meet(by_key(selector.requirements), {})
    if len(group.members):
        is_offered = snapshot.nodes.matching(selector.requirements) & (snapshot.nodes.allocatable(resource) > 0)
        return bool(is_offered[group.members].any())
    return group.may_hide_room and not group.templates


def addable_with_labels(choices: Sequence[Labels], resource: str, snapshot: Snapshot) -> Addable:
    """Return what may be added on nodes that have one of these sets of labels, less their DaemonSet pods' share."""
    pools, selectors = pools_of(snapshot), [LabelSelector(labels) for labels in choices]
    sizes = NodeTable(template.node for template in pools.templates).allocatable(resource)
    is_wanted = np.any([pools.selected_by(selector) for selector in selectors], axis=0) & (sizes > 0)
    groups = []
    for group in pools.all:
        if wanted := [pools.templates[number] for number in pools.templates_of.get(group, ()) if is_wanted[number]]:
            groups.append(replace(group, templates=tuple(wanted)))
        elif any(_may_add_labelled(group, selector, resource, snapshot) for selector in selectors):
            groups.append(
                replace(group, templates=()).unknown(f"it is unknown which nodes pool {group.name} would add")
            )
    if not groups:
        return Addable(Scaling.FIXED, {resource: 0})
    found = _of_groups(groups, ["cpu", resource])
    taken = (
        dict(pools.overheads[number]).get(resource, 0) / sizes.item(number) for number in np.flatnonzero(is_wanted)
    )
    share = max(0, 1 - max(taken, default=0))
    return found._replace(amounts=found.amounts and {resource: share and round(found.amounts[resource] * share, 0)})
