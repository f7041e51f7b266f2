"""PodTopologySpread: the constraints with `whenUnsatisfiable: DoNotSchedule`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import NONE, Ints, Mask
from exporter.fit.bound_labels import doubt_bound_labels
from exporter.fit.cycle_state import CycleState
from exporter.fit.filters.node_affinity import selected_nodes
from exporter.fit.filters.taint_toleration import tolerated_nodes
from exporter.fit.rules import NodeMask, Placement, Reason, Rule, Spread
from exporter.model.pod import SpreadConstraint

CONSTRAINTS_NOT_MATCH = Reason("TopologySpread", "node(s) didn't match pod topology spread constraints")
NODE_LABEL_NOT_MATCH = Reason("TopologySpread", f"{CONSTRAINTS_NOT_MATCH.text} (missing required label)")
REASONS = (CONSTRAINTS_NOT_MATCH, NODE_LABEL_NOT_MATCH)


def counted_nodes(state: CycleState, constraint: SpreadConstraint) -> Mask:
    """The nodes whose pods a constraint counts. A node must have the key of every constraint to count for any."""
    counted = state.nodes.everywhere()
    for spread_constraint in state.pod.spec.hard_spread:
        counted &= state.nodes.topology(spread_constraint.topology_key).labelled
    if constraint.node_affinity_policy == "Honor" and (selected := selected_nodes(state)) is not None:
        counted &= selected
    if constraint.node_taints_policy == "Honor":
        counted &= tolerated_nodes(state)
    return counted


def counted_domains(state: CycleState, constraint: SpreadConstraint, counted: Mask) -> Ints:
    """The domains whose emptiest sets the minimum. With fewer than minDomains there are none, and it stays at zero."""
    key = constraint.topology_key
    domains = state.snapshot.memo.get(
        ("domains", key, counted.tobytes()), lambda: state.nodes.topology(key).domains_of(counted)
    )
    return domains[:0] if len(domains) < (constraint.min_domains or 1) else domains


def _doubt_uncounted_copies(state: CycleState, constraint: SpreadConstraint) -> None:
    """Mark the answer as not exact if a disabled filter lets copies land where a constraint does not count."""
    for plugin, policy, accepted in (
        ("NodeAffinity", constraint.node_affinity_policy, selected_nodes),
        ("TaintToleration", constraint.node_taints_policy, tolerated_nodes),
    ):
        mask = accepted(state) if policy == "Honor" and plugin not in state.profile.filters else None
        if mask is not None and not mask.all():
            state.diagnostics.mark_inexact(
                f"with no {plugin} filter, "
                "pods can be placed on nodes that their topology spread constraint does not count"
            )


def pods_per_domain(state: CycleState, constraint: SpreadConstraint, counted: Mask) -> Ints:
    """Return how many of the pods that a constraint selects each domain has on the counted nodes."""
    pods, requirements = (
        state.snapshot.pods,
        constraint.label_selector.requirements if constraint.label_selector else (),
    )
    hosts = pods.node[pods.table.staying(state.selected([state.pod.namespace] if requirements else [], requirements))]
    hosts = hosts[hosts != NONE]
    return state.nodes.topology(constraint.topology_key).count(hosts[counted[hosts]])


def _rule(state: CycleState, constraint: SpreadConstraint, counted: Mask) -> Rule:
    pod, selector = state.pod, constraint.label_selector
    topology = state.nodes.topology(constraint.topology_key)
    doubt_bound_labels(state, selector)
    requirements = selector.requirements if selector else ()
    have, nominated = pods_per_domain(state, constraint, counted), None
    if state.nominees and selector:
        matching = state.selected([pod.namespace], requirements)  # {} matches every nominee
        nominated = state.nominees.count(matching) * counted
    rule = Spread(
        CONSTRAINTS_NOT_MATCH,
        constraint.topology_key,
        topology.domain,
        have,
        constraint.max_skew,
        counted_domains(state, constraint, counted),
        nominated if nominated is not None and nominated.any() else None,
        step=int(selector is not None and selector.matches(pod.labels)),
    )
    if rule.step and requirements:
        _doubt_uncounted_copies(state, constraint)
        return rule
    # Copies are never counted, so each node is simply open or shut.
    nowhere = Placement(np.zeros(len(state.nodes), np.int64))
    return NodeMask(CONSTRAINTS_NOT_MATCH, ~rule.refused(nowhere), rule.details(nowhere))


def rules(state: CycleState) -> Iterator[Rule]:
    for constraint in state.pod.spec.hard_spread:
        yield NodeMask(NODE_LABEL_NOT_MATCH, state.nodes.topology(constraint.topology_key).labelled)
        yield _rule(state, constraint, counted_nodes(state, constraint))
