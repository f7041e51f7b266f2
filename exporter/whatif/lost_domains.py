"""Finds the spread constraint that leaves a pod no node, because it still counts a domain whose nodes are down."""

from typing import NamedTuple

from msgspec.structs import replace

from exporter.fit.cycle_state import CycleState
from exporter.fit.filters.pod_topology_spread import counted_domains, counted_nodes, pods_per_domain
from exporter.model.pod import SpreadConstraint


class ClosedSpread(NamedTuple):
    constraint: SpreadConstraint
    living_domains: int


def closed_spread(state: CycleState) -> ClosedSpread | None:
    """Return a constraint by which every living domain is as far ahead of a lost one as it may be."""
    nodes, pod = state.nodes, state.pod
    for constraint in pod.spec.hard_spread if nodes.down.any() else ():
        counted, topology = counted_nodes(state, constraint), nodes.topology(constraint.topology_key)
        whatever_taints = counted
        if constraint.node_taints_policy == "Honor":
            whatever_taints = counted | (counted_nodes(state, replace(constraint, node_taints_policy="")) & nodes.down)
        living = topology.domains_of(counted & ~nodes.down)
        if not 0 < len(living) < len(topology.domains_of(whatever_taints)):
            continue
        have, least = pods_per_domain(state, constraint, counted), counted_domains(state, constraint, counted)
        is_counted = bool(constraint.label_selector and constraint.label_selector.matches(pod.labels))
        if have[living].min() + is_counted - (have[least].min() if len(least) else 0) > constraint.max_skew:
            return ClosedSpread(constraint, len(living))
    return None
