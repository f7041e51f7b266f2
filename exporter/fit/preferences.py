"""The scores from a pod's preferences, from other pods' affinity for it, and from the default spreading of replicas."""

import math

import numpy as np

from exporter.cluster.columns import NONE, Ints
from exporter.cluster.occupancy import Occupancy
from exporter.fit.cycle_state import CycleState
from exporter.fit.filters.inter_pod_affinity import selected_rows
from exporter.fit.scoring import Floats


class Preferences:
    """NodeAffinity, PodTopologySpread and InterPodAffinity as score plugins."""

    def __init__(self, state: CycleState, replicas: Ints) -> None:
        """`replicas` are the rows of the pods that have this one's controller."""
        spec, self._weights = state.pod.spec, state.profile.scoring.weights
        self._node_terms = spec.affinity.node_affinity.preferred
        self._spreads = [
            (each.topology_key, each.max_skew, state.selected([state.pod.namespace], each.label_selector.requirements))
            for each in spec.topology_spread_constraints
            if each.when_unsatisfiable == "ScheduleAnyway" and each.label_selector
        ]
        if not spec.topology_spread_constraints and len(replicas) > 1:
            self._spreads = [
                (each.topology_key, each.max_skew, replicas)
                for each in state.profile.default_spread
                if each.when_unsatisfiable == "ScheduleAnyway"
            ]
        self._pod_terms = [
            (term.topology_key, weight, selected_rows(state, term)) for weight, term in spec.affinity.preferred_terms
        ]
        table = state.snapshot.pods.table
        self._pod_terms += [
            (each.term.topology_key, each.weight, table.shaped([each.shape]))
            for each in state.selecting(table.shapes.scoring)
        ]

    def of(self, pods: Occupancy, nodes: Ints) -> Floats:
        """Each plugin scales its points among the feasible nodes, which these are."""

        def beside(key: str, rows: Ints) -> Ints:
            topology = pods.nodes.topology(key)
            counts = topology.count(pods.node[rows])
            counts[NONE] = 0
            return counts[topology.domain[nodes]]

        points = np.zeros(len(nodes))
        if self._node_terms:
            raw = np.sum(
                [each.weight * pods.nodes.matching_any([each.preference])[nodes] for each in self._node_terms], 0
            )
            points += self._weights.get("NodeAffinity", 0) * raw / max(raw.max(), 1)
        if self._spreads:
            raw = np.zeros(len(nodes))
            for key, skew, rows in self._spreads:
                domains = min(len(nodes), len(pods.nodes.topology(key).values))
                raw += beside(key, rows) * math.log(domains + 2) + (skew - 1 if domains else 0)
            points -= self._weights.get("PodTopologySpread", 0) * raw / max(raw.max(), 1)
        if self._pod_terms:
            raw = np.sum([weight * beside(key, rows) for key, weight, rows in self._pod_terms], 0)
            points += self._weights.get("InterPodAffinity", 0) * raw / max(np.ptp(raw), 1)
        return 100 * points
