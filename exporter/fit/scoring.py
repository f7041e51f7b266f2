"""How the pod's profile ranks the nodes that pass the filters. It matters only where order decides the total."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.shapes import ASSUMED
from exporter.fit.cycle_state import CycleState
from exporter.model.profile import BY_RATIO, LEAST_ALLOCATED, SYSTEM_SPREAD

Floats = NDArray[np.float64]

_SCORED = ("cpu", "memory")
_ASSUMED = dict(zip(_SCORED, ASSUMED, strict=True))
_ROUNDING = 1e-9  # the scheduler divides integers, so an exact quotient must not fall just short
_NODES_ALWAYS_SCORED = 100  # of more feasible nodes than this, the scheduler scores only a sample
_CLOSE = 5  # points by which a score that is not modelled, such as ImageLocality's, may well turn the ranking


class Scores:
    """NodeResourcesFit, BalancedAllocation and TaintToleration, for any number of copies on a node."""

    def __init__(self, state: CycleState) -> None:
        self._state = state
        self._scoring = state.profile.scoring

    @property
    def are_complete(self) -> bool:
        """Whether these scores decide. They do not if the pod has preferences, or other pods have some for it.

        Those outweigh these scores.
        """
        spec = self._state.pod.spec
        kinds = (spec.affinity.node_affinity, spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
        has_soft_spread = len(spec.hard_spread) < len(spec.topology_spread_constraints)
        has_soft_default = self._state.profile.default_spread not in (
            SYSTEM_SPREAD,
            self._state.profile.hard_default_spread,
        )
        if has_soft_spread or has_soft_default or not self._scoring.is_known or any(kind.preferred for kind in kinds):
            return False
        pods = self._state.snapshot.pods
        shapes = {filed.shape for filed in self._state.selecting(pods.table.shapes.scoring)}
        return not (pods.node[pods.table.shaped(shapes)] != NONE).any()

    def _for_taints(self, nodes: Ints) -> Floats | int:
        (sets, column), weight = self._state.nodes.taint_sets, self._scoring.weights.get("TaintToleration", 0)
        if not self._state.nodes.has_soft_taints:
            return 100 * weight
        tolerations = self._state.pod.spec.tolerations
        soft = ([taint for taint in taints if taint.effect == "PreferNoSchedule"] for taints in sets)
        per_set = [sum(not any(it.tolerates(taint) for it in tolerations) for taint in taints) for taints in soft]
        avoided = np.array(per_set)[column[nodes]]
        points: Floats = weight * (100.0 - 100 * avoided // max(1, avoided.max(initial=0)))
        return points

    def _for_resources(self, shares: list[tuple[Floats, Ints | int]]) -> Floats:
        """Return NodeResourcesFit's points.

        Each resource comes as the share of it that would be requested, with its weight.
        """
        scoring = self._scoring
        total: Floats | int = 0
        weights: Ints | int = 0
        for share, weight in shares:
            if scoring.strategy == LEAST_ALLOCATED:
                points = np.floor(100 + _ROUNDING - 100 * share)
            else:
                points = np.floor(100 * share + _ROUNDING)
            if scoring.strategy == BY_RATIO:
                points = np.floor(np.interp(points, *np.transpose(scoring.shape)) * 10)
                weight = weight * (points > 0)
            total, weights = total + points * weight, weights + weight
        mean = total / np.maximum(weights, 1)
        return np.asarray(np.round(mean) if scoring.strategy == BY_RATIO else np.floor(mean))

    def _share(self, resource: str, nodes: Ints, copies: Ints | int, assumed: str = "") -> Floats:
        """Return the share of a resource that would be requested on each node, with what is `assumed` of it."""
        pods, pod = self._state.snapshot.pods, self._state.pod
        requested = pods.used(resource).take(nodes) + (copies + 1.0) * float(pod.requests.get(resource, 0))
        if assumed:
            own = pod.assumed_requests[ASSUMED.index(assumed)]
            requested += pods.used(assumed).take(nodes) + (copies + 1.0) * own
        share: Floats = np.minimum(requested / pods.nodes.divisor(resource).take(nodes), 1.0)
        return share

    def of_next(self, nodes: Ints, copies: Ints | int = 0) -> Floats:
        """Return each node's score for one more copy, when it has so many already. A node may be named repeatedly."""
        state, weights = self._state, self._scoring.weights
        requested = {name: self._share(name, nodes, copies) for name in _SCORED}
        assumes = ASSUMED[0] in state.snapshot.pods.table.shapes.resources or any(state.pod.assumed_requests)
        shares: list[tuple[Floats, Ints | int]] = []
        for name, weight in self._scoring.resources:
            # An extended resource counts only for a pod that asks for it, and any only on a node that has it.
            if name in _SCORED and not assumes:
                share = requested[name]
            elif name in (*_SCORED, "ephemeral-storage") or name in state.pod.requests:
                share = self._share(name, nodes, copies, _ASSUMED.get(name, ""))
            else:
                continue
            has_it = 1 if state.nodes.all_have(name) else np.minimum(state.nodes.allocatable(name)[nodes], 1)
            shares.append((share, weight * has_it))
        points = weights.get("NodeResourcesFit", 0) * self._for_resources(shares) if shares else np.zeros(len(nodes))
        if not state.pod.requests.keys().isdisjoint(_SCORED):
            balance = np.floor(100 * (1 - abs(requested["cpu"] - requested["memory"]) / 2))
            points += weights.get("NodeResourcesBalancedAllocation", 0) * balance
        return points + self._for_taints(nodes)

    def packed(self, room: Ints, limit: int) -> Ints:
        """Place copies for a profile that prefers full nodes: the best node is filled, and then the next."""
        nodes, copies = np.flatnonzero(room), np.zeros_like(room)
        nodes = nodes[(-self.of_next(nodes)).argsort(kind="stable")]
        copies[nodes] = np.diff(np.minimum(room[nodes].cumsum(), limit), prepend=0)
        return copies

    def likely_first(self, nodes: Ints) -> Mask:
        """Which of these feasible nodes may get the first copy."""
        if len(nodes) > _NODES_ALWAYS_SCORED or not self.are_complete:
            return np.ones(len(nodes), np.bool_)
        points = self.of_next(nodes)
        likely: Mask = points >= points.max() - _CLOSE
        return likely
