"""The scores from a pod's preferences, from other pods' affinity for it, and from the default spreading of replicas."""

import math

import numpy as np

from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.nodes import NodeTable
from exporter.cluster.occupancy import Occupancy
from exporter.cluster.topology import HOSTNAME
from exporter.fit.cycle_state import CycleState
from exporter.fit.filters.inter_pod_affinity import selected_rows
from exporter.fit.scoring import Floats
from exporter.model.profile import SYSTEM_SPREAD
from exporter.model.selectors import NodeSelectorTerm


def _preferred(nodes: NodeTable, term: NodeSelectorTerm) -> Mask:
    return nodes.column(("preferred", term), lambda table: table.matching_any([term]))


def _pods_beside(pods: Occupancy, key: str, rows: Ints, nodes: Ints) -> Ints:
    """Return how many of these pods are in the domain of each of these nodes."""
    topology = pods.nodes.topology(key)
    counts = np.bincount(topology.slot_of_node.take(pods.node.take(rows)), minlength=topology.slots)
    counts[NONE] = 0
    return counts.take(topology.domain.take(nodes))


class Preferences:
    """NodeAffinity, PodTopologySpread and InterPodAffinity as score plugins."""

    def __init__(self, state: CycleState, replicas: Ints) -> None:
        """`replicas` are the rows of the pods that have this one's controller."""
        spec, self._weights = state.pod.spec, state.profile.scoring.weights
        self._node_terms = spec.affinity.node_affinity.preferred
        self._spreads = [
            (
                constraint.topology_key,
                constraint.max_skew,
                state.selected([state.pod.namespace], constraint.label_selector.requirements),
            )
            for constraint in spec.topology_spread_constraints
            if constraint.when_unsatisfiable == "ScheduleAnyway" and constraint.label_selector
        ]
        is_defaulted = not spec.topology_spread_constraints
        # A node that lacks a constraint's topology key scores 0, except under the scheduler's built-in constraints.
        self._needs_all_labels = not (is_defaulted and state.profile.default_spread is SYSTEM_SPREAD)
        self._is_alone = is_defaulted and len(replicas) == 1  # so only a missing label changes a score
        if is_defaulted and len(replicas):
            self._spreads = [
                (constraint.topology_key, constraint.max_skew, replicas)
                for constraint in state.profile.default_spread
                if constraint.when_unsatisfiable == "ScheduleAnyway"
            ]
        self._pod_terms = [
            (term.topology_key, weight, selected_rows(state, term)) for weight, term in spec.affinity.preferred_terms
        ]
        table = state.snapshot.pods.table
        self._pod_terms += [
            (filed.term.topology_key, filed.weight, table.shaped([filed.shape]))
            for filed in state.selecting(table.shapes.scoring)
        ]

    def of(self, pods: Occupancy, nodes: Ints) -> Floats:
        """Return the points of these nodes. Each plugin scales its points among them, and rounds as upstream does."""
        points = np.zeros(len(nodes))
        if self._node_terms:
            raw = sum(term.weight * _preferred(pods.nodes, term.preference).take(nodes) for term in self._node_terms)
            points += self._weights.get("NodeAffinity", 0) * (100 * raw // max(np.max(raw), 1))
        if self._spreads:
            points += self._weights.get("PodTopologySpread", 0) * self._for_spread(pods, nodes)
        if self._pod_terms:
            raw = sum(weight * _pods_beside(pods, key, rows, nodes) for key, weight, rows in self._pod_terms)
            points += self._weights.get("InterPodAffinity", 0) * (100 * (raw - np.min(raw)) // max(np.ptp(raw), 1))
        return points

    def _for_spread(self, pods: Occupancy, nodes: Ints) -> Floats:
        topologies = (pods.nodes.topology(key) for key, _, _ in self._spreads)
        has_labels = [topology.labelled.take(nodes) for topology in topologies if not topology.is_everywhere]
        if not has_labels:
            return np.zeros(len(nodes)) if self._is_alone else self._spread_among(pods, nodes)
        points, is_scored = np.zeros(len(nodes)), np.all(has_labels, axis=0) | (not self._needs_all_labels)
        if is_scored.any():
            points[is_scored] = self._spread_among(pods, nodes[is_scored])
        return points

    def _spread_among(self, pods: Occupancy, nodes: Ints) -> Floats:
        raw = np.zeros(len(nodes))
        for key, max_skew, rows in self._spreads:
            topology = pods.nodes.topology(key)
            domain = topology.domain.take(nodes)
            domains = len(nodes) if key == HOSTNAME else np.count_nonzero(np.bincount(domain + 1))
            added = _pods_beside(pods, key, rows, nodes) * math.log(domains + 2) + (max_skew - 1)
            raw += added if topology.is_everywhere else added * (domain != NONE)
        raw = np.rint(raw)
        most = raw.max()
        points: Floats = (100 * (most + raw.min()) - 100 * raw) // most if most else raw + 100
        return points
