"""CapacityPools: a pool that nothing reveals, what a discovered one lacks, or a cap over several."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exporter.cluster.columns import Ints, Mask
from exporter.cluster.nodes import NodeTable
from exporter.cluster.snapshot import Snapshot
from exporter.model.errors import InputError
from exporter.model.meta import Labels, View
from exporter.model.objects import CustomObject, Node
from exporter.model.pod import Taint
from exporter.model.quantity import Resources, to_units
from exporter.model.selectors import LabelSelector
from exporter.pools.node_templates import best_templates, described_node
from exporter.pools.pool import CAPACITY_POOL, NODES, Limit, Ordered, Pool, amounts_of
from exporter.pools.starting import starting_nodes
from exporter.schema.reader import Reader, check_size, child, invalid
from exporter.schema.resources import NODE_RESOURCES, check_resources
from exporter.schema.values import check_labels, check_syntax, one_of

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_HOMES = {
    **dict.fromkeys(("labels", "taints", "allocatable"), "spec.node"),
    **dict.fromkeys(("cpu", "memory"), "spec.node.allocatable or spec.limits"),
    "nodes": "spec.limits",
}


class DeclaredNode(View, frozen=True):
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()
    allocatable: Resources = {}


class PoolSpec(View, frozen=True):
    """The CRD's `spec`, field for field."""

    group: str = ""
    node_selector: Labels | None = None
    limits: Resources = {}
    node: DeclaredNode | None = None


def read_spec(data: object) -> PoolSpec:
    check_size(data, "spec")
    spec = Reader(_HOMES).read({} if data is None else data, PoolSpec, "spec")
    if not spec.group and (spec.node_selector is None or not spec.limits):
        raise invalid("spec", "nodeSelector and limits are required, unless group names a discovered pool")
    check_labels(spec.node_selector or {}, "spec.nodeSelector")
    check_resources(spec.limits, (NODES, *NODE_RESOURCES), "spec.limits")
    if node := spec.node:
        check_labels(node.labels, "spec.node.labels")
        for key, value in (spec.node_selector or {}).items():
            if node.labels.get(key, value) != value:
                raise invalid(child("spec.node.labels", key), "contradicts spec.nodeSelector")
        for index, taint in enumerate(node.taints):
            check_syntax("label key", taint.key, f"spec.node.taints[{index}].key")
            one_of(taint.effect, _EFFECTS, f"spec.node.taints[{index}].effect")
        check_resources(node.allocatable, NODE_RESOURCES, "spec.node.allocatable")
        if not (node.allocatable.get("cpu") and node.allocatable.get("memory")):
            raise invalid("spec.node.allocatable", "cpu and memory are required")
    return spec


@dataclass(frozen=True, eq=False)
class Declaration:
    name: str
    spec: PoolSpec
    problem: str
    nodes: NodeTable  # the cluster's

    @classmethod
    def of(cls, stored: CustomObject, nodes: NodeTable) -> Declaration:
        """Read a CapacityPool. It never fails: one that cannot be read makes its pool unknown."""
        try:
            spec, problem = read_spec(stored.spec), ""
        except InputError as error:
            group = stored.spec.get("group") if isinstance(stored.spec, dict) else None
            spec, problem = PoolSpec(group if isinstance(group, str) else ""), f"the CapacityPool is invalid: {error}"
        return cls(stored.metadata.name, spec, problem, nodes)

    @cached_property
    def selected(self) -> Mask:
        return self.nodes.matching(self.selector.requirements)

    @property
    def members(self) -> Ints | None:
        return None if self.spec.node_selector is None else np.flatnonzero(self.selected)

    @property
    def node(self) -> Node | None:
        if (node := self.spec.node) is None:
            return None
        return described_node((self.spec.node_selector or {}) | node.labels, node.taints, node.allocatable, self.nodes)

    @cached_property
    def selector(self) -> LabelSelector:
        return LabelSelector(self.spec.node_selector or {})

    def selects(self, node: Node) -> bool:
        return self.spec.node_selector is not None and self.selector.matches(node.metadata.labels)

    def limits(self, members: Ints, ordered: tuple[Ordered, ...], over: LabelSelector | None = None) -> list[Limit]:
        return [
            Limit.after(
                f"limits.{resource}",
                resource,
                to_units(resource, most) - int(amounts_of(self.nodes, resource)[members].sum()),
                ordered,
                pool=self.name,
                selector=over,
            )
            for resource, most in sorted(self.spec.limits.items())
        ]

    def complete(self, pool: Pool) -> Pool:
        """Complete a discovered pool, which takes this name. Its own limits and state still apply."""
        own = (replace(limit, pool=self.name) for limit in pool.limits)
        pool = replace(pool, name=self.name, limits=(*own, *self.limits(pool.members, pool.ordered)))
        return pool.unknown(self.problem) if self.problem else pool

    def as_pool(self, snapshot: Snapshot) -> Pool:
        if (members := self.members) is None:
            return Pool(self.name, CAPACITY_POOL).unknown(self.problem)
        templates = best_templates([self.nodes.objects[row] for row in members.tolist()], self.node)
        limits, starting = tuple(self.limits(members, ())), starting_nodes(snapshot, members.tolist(), are_new=False)
        pool = Pool(self.name, CAPACITY_POOL, members=members, starting=starting, templates=templates, limits=limits)
        return (
            pool
            if templates
            else pool.unknown(
                "the pool has no node from which to learn its node size; describe one in the CapacityPool's spec.node"
            )
        )
