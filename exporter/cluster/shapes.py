"""Shapes: what the replicas of a workload have in common, worked out once for all of them."""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cached_property
from hashlib import blake2b

import msgspec
import numpy as np
from msgspec.structs import replace

from exporter.cluster.columns import Ints, Mask, Memo
from exporter.cluster.idle_terms import MANY_TERMS, count_terms, without_idle_terms
from exporter.cluster.terms import ShapeTerm, TermIndex
from exporter.model.meta import View, pack, unpack
from exporter.model.pod import (
    UNREACHABLE,
    Affinity,
    AffinityTerm,
    HostPort,
    NodeAffinity,
    PodSpec,
    PodStatus,
    Requirements,
    Taint,
    Toleration,
)
from exporter.model.quantity import INT64_MAX
from exporter.model.requests import assumed_requests, effective_requests
from exporter.model.resizes import RESIZE_RULES, ResizeRule, held_requests

_NOTHING = Requirements()
_LOST = Taint(UNREACHABLE, effect="NoExecute")
ASSUMED = ("assumed cpu", "assumed memory")  # a shape's `assumed`, summed per node as if they were resources


class ShapeSource(View, frozen=True):
    """What a shape is made from. Packed, this is the shape's identity."""

    spec: PodSpec
    namespace: str = ""  # set only where pod affinity or claims depend on it, so that other shapes span namespaces
    resize: PodStatus | None = None
    volcano_group: str = ""  # from an annotation, of which the table keeps no others


def without_requests(spec: PodSpec) -> tuple[PodSpec, list[bytes]]:
    """The spec without its requests, its ports and its rules about other pods.

    Fields are taken out by name, so one that is added to the views later keeps unlike pods apart by default.
    """
    containers = {
        pack(replace(container, name="", resources=_NOTHING, ports=(), restart_policy=""))
        for container in spec.containers + spec.init_containers
    }
    rest = replace(
        spec,
        containers=(),
        init_containers=(),
        stated_resources=None,
        overhead={},
        host_network=False,
        affinity=Affinity(NodeAffinity(spec.affinity.node_affinity.required)),
        topology_spread_constraints=(),
        priority=spec.priority or 0,
        priority_class_name="",
        preemption_policy="",
        runtime_class_name="",
        active_deadline_seconds=None,
    )
    return rest, sorted(containers)


class Shape(msgspec.Struct, frozen=True, gc=False):
    packed: bytes
    namespace: str
    priority: int
    requests: dict[str, int]
    resizing_requests: dict[ResizeRule, dict[str, int]] | None  # what it holds instead, by the version's rule
    ports: tuple[HostPort, ...]
    ports_with_sidecars: tuple[HostPort, ...]
    anti_affinity: tuple[AffinityTerm, ...]
    size: bytes  # equal for shapes that a node has the same room for, were it not for other pods' labels and volumes
    has_inter_pod_rules: bool  # affinity, anti-affinity or a spread constraint that is required
    assumed: tuple[int, int]  # the cpu and memory that scoring adds for containers that ask for none
    prefers_nodes: bool  # for their labels, or for the pods near them
    has_scored_terms: bool
    attracts_pods: bool
    has_resource_claims: bool
    has_many_terms: bool
    selects_nodes: bool  # by a node selector or required node affinity
    lasting_toleration: Toleration | None  # by which it is never evicted from an unreachable node
    volcano_group: str
    is_in_group: bool  # a PodGroup of Volcano or of Kubernetes. Coscheduling's is named in a label

    @classmethod
    def of(cls, source: ShapeSource, packed: bytes) -> Shape:
        spec, affinity = source.spec, source.spec.affinity
        requests, ports = effective_requests(spec), spec.host_ports(of_sidecars=True)
        resizing = {rule: held_requests(spec, source.resize, rule) for rule in RESIZE_RULES} if source.resize else None
        held, claimed_in = resizing and list(resizing.values()), source.namespace if spec.resource_claims else ""
        amounts = [
            sorted((name, min(amount, INT64_MAX)) for name, amount in one.items()) for one in (requests, *(held or ()))
        ]
        size = pack((amounts, ports, claimed_in, without_requests(spec)))
        toleration = next((toleration for toleration in spec.tolerations if toleration.tolerates(_LOST)), None)
        return cls(
            packed,
            source.namespace,
            spec.priority or 0,
            requests,
            resizing,
            spec.host_ports(of_sidecars=False),
            ports,
            affinity.pod_anti_affinity.required,
            blake2b(size, digest_size=16).digest(),
            bool(affinity.pod_affinity.required or affinity.pod_anti_affinity.required or spec.hard_spread),
            assumed_requests(spec),
            bool(affinity.node_affinity.preferred or affinity.pod_affinity.preferred),
            bool(affinity.scored_terms),
            any(weight > 0 for weight, _ in affinity.scored_terms),
            bool(spec.resource_claims),
            count_terms(spec) > MANY_TERMS,
            bool(spec.node_selector or affinity.node_affinity.required),
            toleration if toleration and toleration.toleration_seconds is None else None,
            source.volcano_group,
            bool(source.volcano_group or spec.is_in_gang),
        )

    def on_nodes_with(self, label_keys: Container[str]) -> Shape:
        """The shape without the terms that change nothing on such nodes."""
        source = unpack(self.packed, ShapeSource)
        source = replace(source, spec=without_idle_terms(source.spec, label_keys))
        return Shape.of(source, pack(source))

    @property
    def spec(self) -> PodSpec:
        return replace(unpack(self.packed, ShapeSource).spec, priority=self.priority)


class ShapeTable:
    """The distinct pod specs, immutable.

    Per-shape arrays have a spare last slot, for rows of the pod table that hold no pod.
    """

    def __init__(self, shapes: dict[int, Shape], slots: int) -> None:
        self.shapes = shapes
        self.slots = slots + 1
        self._memo = Memo()

    def _column(self, values: list[int]) -> Ints:
        column = np.zeros(self.slots, np.int64)
        column[list(self.shapes)] = values
        return column

    @cached_property
    def priorities(self) -> Ints:
        return self._column([max(-INT64_MAX, min(shape.priority, INT64_MAX)) for shape in self.shapes.values()])

    @cached_property
    def prefers_nodes(self) -> Mask:
        return self._column([shape.prefers_nodes for shape in self.shapes.values()]).astype(np.bool_)

    @cached_property
    def selects_nodes(self) -> Mask:
        return self._column([shape.selects_nodes for shape in self.shapes.values()]).astype(np.bool_)

    @cached_property
    def has_inter_pod_rules(self) -> Mask:
        return self._column([shape.has_inter_pod_rules for shape in self.shapes.values()]).astype(np.bool_)

    @cached_property
    def in_groups(self) -> list[int]:
        return [number for number, shape in self.shapes.items() if shape.is_in_group]

    def tolerating_loss(self, *, knows_seconds: bool) -> Mask:
        """Return the shapes that stay on an unreachable node for ever. Only NoExecute can have tolerationSeconds."""

        def tolerating() -> Mask:
            tolerations = (shape.lasting_toleration for shape in self.shapes.values())
            lasts = [bool(found and (knows_seconds or not found.effect)) for found in tolerations]
            return self._column(list(map(int, lasts))).astype(np.bool_)

        return self._memo.get(("tolerating loss", knows_seconds), tolerating)

    @cached_property
    def resources(self) -> set[str]:
        return (
            set(ASSUMED if any(any(shape.assumed) for shape in self.shapes.values()) else ())
            .union(*(requests for shape in self.resizing.values() for requests in shape.values()))
            .union(*(shape.requests for shape in self.shapes.values()))
        )

    @cached_property
    def resizing(self) -> dict[int, dict[ResizeRule, dict[str, int]]]:
        return {number: shape.resizing_requests for number, shape in self.shapes.items() if shape.resizing_requests}

    def requests(self, resource: str, resizes: ResizeRule | None = None) -> Ints:
        def held(shape: Shape) -> int:
            if resource in ASSUMED:
                return shape.assumed[ASSUMED.index(resource)]
            requests = shape.resizing_requests[resizes] if resizes and shape.resizing_requests else shape.requests
            return min(requests.get(resource, 0), INT64_MAX)

        return self._memo.get((resource, resizes), lambda: self._column(list(map(held, self.shapes.values()))))

    def asking_for_devices(self, extended_resources: frozenset[str]) -> Mask:
        def asking() -> Mask:
            shapes = self.shapes.values()
            asks = [shape.has_resource_claims or not extended_resources.isdisjoint(shape.requests) for shape in shapes]
            return self._column(list(map(int, asks))).astype(np.bool_)

        return self._memo.get(extended_resources, asking)

    def host_ports(self, *, of_sidecars: bool) -> dict[tuple[str, int], list[tuple[str, int]]]:
        """Return, for each protocol and port, the addresses that it is held on and by which shape."""

        def index() -> dict[tuple[str, int], list[tuple[str, int]]]:
            holders: dict[tuple[str, int], list[tuple[str, int]]] = {}
            for number, shape in self.shapes.items():
                for port in shape.ports_with_sidecars if of_sidecars else shape.ports:
                    holders.setdefault((port.protocol, port.port), []).append((port.address, number))
            return holders

        return self._memo.get(of_sidecars, index)

    @cached_property
    def anti_affinity(self) -> TermIndex:
        """The required terms."""
        shapes = self.shapes.items()
        return TermIndex(
            ShapeTerm(number, shape.namespace, term) for number, shape in shapes for term in shape.anti_affinity
        )

    def scored_terms(self, *, attracting_only: bool = False) -> Iterator[ShapeTerm]:
        """Yield the terms that affect other pods' scores. They are decoded on demand, since few questions need them."""
        for number, shape in self.shapes.items():
            if shape.attracts_pods or (shape.has_scored_terms and not attracting_only):
                for weight, term in shape.spec.affinity.scored_terms:
                    if weight > 0 or not attracting_only:
                        yield ShapeTerm(number, shape.namespace, term, weight)

    @cached_property
    def scoring(self) -> TermIndex:
        return TermIndex(self.scored_terms())

    @cached_property
    def selects_namespaces(self) -> bool:
        """Whether any running pod's anti-affinity depends on namespace labels."""
        terms = (term for shape in self.shapes.values() for term in shape.anti_affinity)
        return any(term.namespace_selector and term.namespace_selector.requirements for term in terms)
