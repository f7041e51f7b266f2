"""Kueue's topology-aware scheduling, in which it counts the nodes and chooses among them itself."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints, Mask, sum_by
from exporter.cluster.nodes import NodeTable
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import HOSTNAME
from exporter.fit.budget import Budget
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.filters.node_affinity import selected_nodes
from exporter.fit.filters.taint_toleration import tolerated_nodes
from exporter.model import kueue
from exporter.model.meta import Labels, pack
from exporter.model.quantity import INT64_MAX
from exporter.model.selectors import equalities
from exporter.queues.charge import PodSetCharge


class Leaves(NamedTuple):
    """The lowest domains of a flavor's topology, in the order of their label values."""

    levels: Sequence[str]
    nodes: Ints  # the rows of the nodes that Kueue counts
    leaf_of_node: Ints
    values: list[tuple[str, ...]]  # of each leaf
    domains: list[Ints]  # for each level, the domain that each leaf is in

    def selector(self, leaf: int) -> Labels:
        """Return the node selector with which Kueue pins a pod to a leaf."""
        labels = dict(zip(self.levels, self.values[leaf], strict=True))
        return {HOSTNAME: labels[HOSTNAME]} if self.levels[-1] == HOSTNAME else labels


class Pins(NamedTuple):
    """Where Kueue puts the pods of one pod set."""

    leaves: Leaves
    pods: Mapping[int, int]  # by leaf


def _leaves(nodes: NodeTable, labels: Labels, levels: Sequence[str]) -> Leaves:
    usable = nodes.matching(equalities(labels)) & ~nodes.cordoned & ~nodes.down
    for level in levels:
        usable = usable & nodes.topology(level).labelled
    rows = np.flatnonzero(usable)
    of_node = [tuple(nodes.objects[row].metadata.labels[level] for level in levels) for row in rows.tolist()]
    values = sorted(set(of_node))

    def numbered(keys: list[tuple[str, ...]]) -> Ints:
        numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
        return np.array([numbers[key] for key in keys], np.int64)

    domains = [numbered([value[: depth + 1] for value in values]) for depth in range(len(levels))]
    return Leaves(levels, rows, numbered(of_node), values, domains)


def _smallest_that_holds(room: Ints, among: Ints, pods: int) -> int | None:
    enough = among[room[among] >= pods]
    return int(enough[room[enough].argmin()]) if len(enough) else None


def _filled(room: Ints, among: Ints, pods: int, *, roomiest_first: bool) -> dict[int, int]:
    """Fill domains in turn. If the roomiest go first, the last pods get the smallest domain that holds them."""
    order, taken = among[(-room[among] if roomiest_first else room[among]).argsort(kind="stable")], dict[int, int]()
    order = order[room[order] > 0]
    for position, domain in enumerate(order.tolist()):
        if room[domain] >= pods:
            last = _smallest_that_holds(room, order[position:], pods) if roomiest_first else None
            return taken | {domain if last is None else last: pods}
        taken[domain] = int(room[domain])
        pods -= taken[domain]
    return {}


def _placed(leaves: Leaves, leaf_room: Ints, pods: int, request: kueue.TopologyRequest) -> dict[int, int] | int:
    """Return the pods for each leaf, or else the most pods that would fit."""
    rooms = [sum_by(domain, leaf_room, int(domain.max(initial=-1)) + 1) for domain in leaves.domains]
    level = request.required or request.preferred
    depth, is_constrained = leaves.levels.index(level) if level else len(rooms) - 1, bool(level)
    while (only := _smallest_that_holds(rooms[depth], np.arange(len(rooms[depth])), pods)) is None:
        if request.required:
            return int(rooms[depth].max(initial=0))
        if not (depth and is_constrained):
            break
        depth -= 1
    everywhere = np.arange(len(rooms[depth]))
    chosen = _filled(rooms[depth], everywhere, pods, roomiest_first=is_constrained) if only is None else {only: pods}
    for lower in range(depth + 1, len(rooms)) if chosen else ():
        inside = np.unique(leaves.domains[lower][np.isin(leaves.domains[lower - 1], list(chosen))])
        chosen = _filled(rooms[lower], inside, pods, roomiest_first=is_constrained)
    return chosen or int(leaf_room.sum())


class TopologyRoom:
    """The nodes' free resources as Kueue sees them, while jobs are admitted and evicted."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._evicted = np.empty(0, np.int64)
        self._free: dict[tuple[int, str], Ints] = {}  # by the identity of the leaves, and resource
        self._leaves: dict[bytes, Leaves] = {}

    def copy(self) -> TopologyRoom:
        other = copy.copy(self)
        other._free = dict(self._free)  # the arrays are replaced, and never changed
        return other

    def leaves(self, labels: Labels, levels: Sequence[str]) -> Leaves:
        if (key := pack((labels, levels))) not in self._leaves:
            self._leaves[key] = _leaves(self._snapshot.nodes, labels, levels)
        return self._leaves[key]

    def _by_leaf(self, leaves: Leaves, per_node: Ints) -> Ints:
        return sum_by(leaves.leaf_of_node, per_node[leaves.nodes], len(leaves.values))

    def _held(self, leaves: Leaves, resource: str, rows: Ints) -> Ints:
        pods = self._snapshot.pods
        return self._by_leaf(leaves, sum_by(pods.node[rows], pods.held(resource, rows), len(pods.nodes) + 1))

    def _free_of(self, leaves: Leaves, resource: str) -> Ints:
        if (key := (id(leaves), resource)) not in self._free:
            free = self._by_leaf(leaves, self._snapshot.pods.free(resource))
            self._free[key] = free + self._held(leaves, resource, self._evicted)
        return self._free[key]

    def evict(self, rows: Ints) -> None:
        by_identity = {id(leaves): leaves for leaves in self._leaves.values()}
        self._evicted = np.append(self._evicted, rows)
        for (leaves, resource), free in self._free.items():
            self._free[leaves, resource] = free + self._held(by_identity[leaves], resource, rows)

    def _eligible(self, leaves: Leaves, pod_set: PodSetCharge, flavor: kueue.ResourceFlavorSpec) -> Mask:
        """Kueue looks at taints and node affinity only if each leaf is one node."""
        if leaves.levels[-1] != HOSTNAME:
            return np.ones(len(leaves.values), np.bool_)
        spec = replace(pod_set.placement, tolerations=pod_set.placement.tolerations + flavor.tolerations)
        state = CycleState(self._snapshot, Candidate("", {}, spec, {}), Diagnostics(), Budget())
        eligible = (
            tolerated_nodes(state) if (selected := selected_nodes(state)) is None else tolerated_nodes(state) & selected
        )
        return self._by_leaf(leaves, eligible.astype(np.int64)) > 0

    def take(
        self,
        pod_set: PodSetCharge,
        pods: int,
        flavor: kueue.ResourceFlavorSpec,
        levels: Sequence[str],
        *,
        if_empty: bool = False,
    ) -> Pins | int:
        """Take the room for a pod set, or return how many of its pods would fit. `if_empty` asks about idle nodes."""
        leaves = self.leaves(flavor.node_labels, levels)
        requests = {name: min(amount, INT64_MAX) for name, amount in pod_set.requests.items()} | {"pods": 1}
        allocatable = self._snapshot.nodes.allocatable
        free = {
            name: self._by_leaf(leaves, allocatable(name)) if if_empty else self._free_of(leaves, name)
            for name in requests
        }
        room = np.min([free[name] // amount for name, amount in requests.items()], axis=0)
        placed = _placed(leaves, room * self._eligible(leaves, pod_set, flavor), pods, pod_set.topology)
        if isinstance(placed, int):
            return placed
        taken = sum_by(np.array(list(placed)), np.array(list(placed.values())), len(leaves.values))
        if not if_empty:
            self._free |= {(id(leaves), name): free[name] - taken * amount for name, amount in requests.items()}
        return Pins(leaves, placed)
