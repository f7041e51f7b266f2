"""The kinds of node that `--nodes-needed` may add: like one node, or of a pool in each of its zones and of any type."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from exporter.cluster.columns import NONE
from exporter.cluster.devices.pod_claims import allocations_of
from exporter.cluster.nodes import CLONE_MARK, original_of
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import ZONE
from exporter.model.errors import InputError, NotFoundError, shown
from exporter.model.node_types import INSTANCE_TYPE, NodeType
from exporter.model.objects import Node
from exporter.model.words import did_you_mean, first_few
from exporter.pools.karpenter.guessed_types import GUESS_MARK
from exporter.pools.names import node_labels, pools_of_group
from exporter.pools.node_templates import best_templates, is_healthy
from exporter.pools.pool import NodeTemplate, Pool
from exporter.pools.pools import pools_of
from exporter.pools.typed_nodes import TYPE_LABEL, node_of_type, price_of
from exporter.scenarios.evaluation import Plan
from exporter.scenarios.node_selection import select_nodes
from exporter.whatif.clones import NodeModel, own_name_labels

FLAG, POOL_PREFIX = "--nodes-needed", "pool/"
_MOST_CHOICES, _NAMED_POOLS = 300, 10


@dataclass(frozen=True, eq=False)
class NodeChoice:
    name: str  # by which it is cloned
    model: NodeModel
    like: str  # the node that it was made from, if the cluster has that
    pool: str  # empty for a node that is in none
    is_one_node: bool  # it was asked for by the name of a node, and not of a pool
    price: float | None  # per hour
    groups: tuple[Pool, ...]  # the autoscalers' pools whose limits it counts against
    domain: str = ""  # KEY=VALUE of the label to lose, where that is not the zone and a pool has several values

    @property
    def zone(self) -> str:
        return _zone_of(self.model.node)

    @property
    def type(self) -> str:
        return _type_of(self.model.node)

    @property
    def size(self) -> Hashable:
        """What tells it from the other choices of its pool and zone."""
        status = self.model.node.status
        return self.type or (status.whole("cpu"), round(status.whole("memory") / 2**30))


def _type_of(node: Node) -> str:
    return node.metadata.labels.get(INSTANCE_TYPE, "")


def _zone_of(node: Node) -> str:
    return node.metadata.labels.get(ZONE, "")


def _with_zone(node: Node, zone: str) -> Node:
    return replace(node, metadata=replace(node.metadata, labels=node.metadata.labels | {ZONE: zone}))


class _Chooser:
    def __init__(self, cluster: Snapshot, lost_key: str | None) -> None:
        self._cluster, self._nodes, self._lost_key = cluster, cluster.nodes, lost_key or ZONE
        self._pool_names = [pool for _, _, pool in node_labels(cluster)]
        # Each autoscaler's group, with the names of the pools that it grows and its own.
        self._groups = {group: {group.name, *pools_of_group(group, cluster)} for group in pools_of(cluster).all}

    def _place(self, node: Node) -> tuple[str | None, str | None]:
        """Return a node's zone and domain. A model that lacked the label to lose would never be lost."""
        labels, key = node.metadata.labels, self._lost_key
        return labels.get(ZONE), None if key in own_name_labels(node) else labels.get(key)

    def _groups_of(self, pool: str, node: Node) -> tuple[Pool, ...]:
        if (row := self._nodes.row(original_of(node.metadata.name))) != NONE:
            return tuple(group for group in self._groups if row in group.members)
        zone = _zone_of(node)
        return tuple(
            group
            for group, names in self._groups.items()
            if pool in names and any(_zone_of(template.node) in ("", zone) for template in group.templates)
        )

    def one_node(self, name: str) -> NodeChoice:
        if name in self._pool_names and self._nodes.row(name) == NONE:
            raise NotFoundError(f"{FLAG}: there is no node {shown(name)}; did you mean {POOL_PREFIX}{name}?")
        select_nodes([name], None, self._nodes, FLAG)
        node, pool = self._nodes.objects[row := self._nodes.row(name)], self._pool_names[row]
        price = price_of(node, self._cluster.config.node_types)
        return NodeChoice(name, NodeModel(node, {}), name, pool, True, price, self._groups_of(pool, node))

    def _members(self, pool: str) -> list[Node]:
        """Return the nodes of a pool. The name of an autoscaler's group also selects that group's own."""
        rows = {row for row, name in enumerate(self._pool_names) if name == pool}
        rows.update(*(group.members.tolist() for group in self._groups if group.name == pool))
        return [self._nodes.objects[row] for row in sorted(rows)]

    def _declared(self, pool: str, members: list[Node]) -> Iterator[Node]:
        """Yield the nodes that the autoscalers would add to a pool. One that names no zone may be had in each."""
        zones = [] if members else self._nodes.topology(ZONE).names
        for node in (each.node for group, names in self._groups.items() if pool in names for each in group.templates):
            if _zone_of(node) or not members:
                yield from [_with_zone(node, zone) for zone in zones if not _zone_of(node)] or [node]

    def _merged(self, nodes: list[Node]) -> list[NodeTemplate]:
        by_domain: dict[str | None, list[Node]] = {}
        for node in nodes:
            by_domain.setdefault(None if self._lost_key == ZONE else self._place(node)[1], []).append(node)
        return [template for alike in by_domain.values() for template in best_templates(alike, None)]

    def _templates(self, pool: str, *, of_any_type: bool) -> list[NodeTemplate]:
        """Return a template for each size that a pool has, in each place. Its own nodes are preferred as models."""
        members = [node for node in self._members(pool) if node.status.allocatable]
        seen = self._merged(list(filter(is_healthy, members)) or members)
        known = {(_type_of(template.node), _zone_of(template.node)) for template in seen}
        types = {name for name, _ in known}
        can_be_lost = any(self._lost_key in node.metadata.labels for node in members)

        def is_wanted(node: Node) -> bool:
            is_usual = _type_of(node) in types if members else not _type_of(node).startswith(GUESS_MARK)
            is_new = (_type_of(node), _zone_of(node)) not in known
            return (of_any_type or is_usual) and is_new and (self._lost_key in node.metadata.labels or not can_be_lost)

        return [*self._merged(list(filter(is_wanted, self._declared(pool, members)))), *seen]

    def _no_such_pool(self, pool: str) -> InputError:
        known = sorted(set(self._pool_names).union(*self._groups.values()) - {""})
        if pool in known:
            return InputError(
                f"{FLAG}: pool {pool} has no node from which to learn its node size. "
                "Describe one in the spec.node of a CapacityPool, "
                f"or, if it is a Karpenter NodePool, name a type, as in {POOL_PREFIX}{pool}:TYPE"
            )
        listed = (
            f"the pools are {first_few(known, _NAMED_POOLS)}" if known else "no node has a pool label, so name a node"
        )
        return NotFoundError(f"{FLAG}: there is no pool {shown(pool)}{did_you_mean(pool, known, otherwise=listed)}")

    def _node_type(self, name: str, templates: list[NodeTemplate]) -> NodeType:
        """Return a type as --node-types lists it, or else as a node of that type has it."""
        if listed := self._cluster.config.node_types.get(name):
            return listed
        nodes = [node for node in (*(each.node for each in templates), *self._nodes.objects) if node.status.allocatable]
        if node := next((node for node in nodes if _type_of(node) == name), None):
            labels, status = node.metadata.labels, node.status
            own = {key: value for key, value in labels.items() if TYPE_LABEL.fullmatch(key) or key.endswith("/arch")}
            return NodeType(name, status.allocatable | status.capacity, status.allocatable, labels=own)
        known = {*self._cluster.config.node_types, *map(_type_of, nodes)}
        advice = did_you_mean(name, known, 0.85, otherwise="give its size in the file of --node-types")
        raise NotFoundError(f"{FLAG}: no node has the type {shown(name)}, and --node-types does not list it{advice}")

    def _retyped(self, pool: str, type_name: str, templates: list[NodeTemplate]) -> Iterator[tuple[Node, NodeTemplate]]:
        """Yield a node of the type for each of the pool's places, with the template that it was made from."""
        node_type = self._node_type(type_name, templates)
        # The last for each place stands: one of this type, or else the pool's largest node.
        by_place = {
            self._place(each.node): each
            for each in sorted(templates, key=lambda each: _type_of(each.node) == type_name)
        }
        offered = [
            each for (zone, _), each in by_place.items() if not (zone and node_type.zones) or zone in node_type.zones
        ]
        if not offered:
            zones = ", ".join(node_type.zones)
            raise InputError(f"{FLAG}: type {type_name} is offered only in {zones}, and pool {pool} is not there")
        for template in offered:
            if _type_of(template.node) != type_name and _has_own_devices(template.node, self._cluster):
                raise InputError(
                    f"{FLAG}: the nodes of pool {pool} publish their devices in ResourceSlices, "
                    f"and those of type {type_name} are not known. Name a node of that type instead"
                )
            yield node_of_type(node_type, template.node), template

    def of_pool(self, pool: str, type_name: str = "") -> Iterator[NodeChoice]:
        if not (templates := self._templates(pool, of_any_type=bool(type_name))):
            raise self._no_such_pool(pool)
        nodes = (
            list(self._retyped(pool, type_name, templates)) if type_name else [(each.node, each) for each in templates]
        )
        places = {self._place(node) for node, _ in nodes}
        has_domains = len(places) > len({zone for zone, _ in places})
        for node, template in sorted(nodes, key=lambda entry: _zone_of(entry[0])):
            row, (zone, domain) = self._nodes.row(original := original_of(node.metadata.name)), self._place(node)
            labels = {} if row == NONE else self._nodes.objects[row].metadata.labels
            model = NodeModel(node, {key: labels[key] for key in template.varying_keys if key in labels})
            yield NodeChoice(
                original + CLONE_MARK + "/".join(filter(None, dict.fromkeys([pool, _type_of(node), zone, domain]))),
                model,
                "" if row == NONE else original,
                pool,
                False,
                price_of(node, self._cluster.config.node_types),
                self._groups_of(pool, node),
                f"{self._lost_key}={domain}" if has_domains and domain else "",
            )

    def named(self, text: str) -> Iterator[NodeChoice]:
        if not text.startswith(POOL_PREFIX):
            yield self.one_node(text.removeprefix("node/"))
            return
        pool, has_type, type_name = text.removeprefix(POOL_PREFIX).partition(":")
        if not pool or (has_type and not type_name):
            raise InputError(f"{FLAG}: expected a node's name, pool/NAME or pool/NAME:TYPE, not {shown(text)}")
        yield from self.of_pool(pool, type_name)


def _has_own_devices(node: Node, cluster: Snapshot) -> bool:
    return original_of(node.metadata.name) in allocations_of(cluster).table.sites


def node_choices(texts: Sequence[str], plan: Plan) -> list[NodeChoice]:
    """Return the choices that the values of --nodes-needed stand for, in their order."""
    if not texts:
        return []
    chooser = _Chooser(plan.demands.snapshot, plan.disruptions.lose)
    choices = {choice.name: choice for text in texts for choice in chooser.named(text)}
    if len(choices) > _MOST_CHOICES:
        raise InputError(
            f"{FLAG}: the arguments name {len(choices):,} kinds of node, but at most {_MOST_CHOICES} can be compared"
        )
    return list(choices.values())


def in_other_domains(choices: Sequence[NodeChoice], plan: Plan) -> list[NodeChoice]:
    """Return the choices with each single node replaced by the nodes of its pool and size, wherever those are."""
    chooser, wider = _Chooser(plan.demands.snapshot, plan.disruptions.lose), dict[str, NodeChoice]()
    for choice in choices:
        of_pool = (
            list(chooser.of_pool(choice.pool)) if choice.is_one_node and choice.model.node.status.allocatable else []
        )
        alike = [other for other in of_pool if other.size == choice.size]
        wider |= {other.name: other for other in (alike if alike[1:] else of_pool) or [choice]}
    return list(wider.values())[:_MOST_CHOICES]
