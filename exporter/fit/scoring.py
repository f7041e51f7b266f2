"""How the pod's profile ranks the nodes that pass the filters. It matters only where order decides the total."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.shapes import ASSUMED
from exporter.fit.cycle_state import CycleState
from exporter.model.profile import BY_RATIO, LEAST_ALLOCATED, SYSTEM_SPREAD
from exporter.model.requests import assumed_requests

Floats = NDArray[np.float64]

_SCORED = ("cpu", "memory")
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
        """False if the pod has preferences, or other pods have some for it. Those outweigh these scores."""
        spec = self._state.pod.spec
        kinds = (spec.affinity.node_affinity, spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
        has_soft_spread = len(spec.hard_spread) < len(spec.topology_spread_constraints)
        has_soft_default = self._state.profile.default_spread not in (
            SYSTEM_SPREAD,
            self._state.profile.hard_default_spread,
        )
        if has_soft_spread or has_soft_default or not self._scoring.is_known or any(each.preferred for each in kinds):
            return False
        pods = self._state.snapshot.pods
        shapes = {each.shape for each in self._state.selecting(pods.table.shapes.scoring)}
        return not (pods.node[pods.table.shaped(shapes)] != NONE).any()

    @cached_property
    def _for_taints(self) -> Floats:
        (sets, column), most = self._state.nodes.taint_sets, 100 * self._scoring.weights.get("TaintToleration", 0)
        if not any(taint.effect == "PreferNoSchedule" for taints in sets for taint in taints):
            return np.full(len(column), float(most))
        tolerations = self._state.pod.spec.tolerations
        avoided = np.array(
            [
                sum(
                    taint.effect == "PreferNoSchedule" and not any(each.tolerates(taint) for each in tolerations)
                    for taint in taints
                )
                for taints in sets
            ]
        )[column]
        points: Floats = np.floor(most * (1 - avoided / max(1, avoided.max(initial=0))))
        return points

    def _for_resources(self, shares: list[tuple[Floats, Ints]]) -> Floats:
        """Each resource has the share that would be requested, and per node its weight."""
        scoring, total, weights = self._scoring, np.zeros(len(shares[0][0])), np.zeros(len(shares[0][0]))
        for share, weight in shares:
            percent = 100 * np.minimum(share, 1)
            points = np.floor((100 - percent if scoring.strategy == LEAST_ALLOCATED else percent) + _ROUNDING)
            if scoring.strategy == BY_RATIO:
                points = np.floor(np.interp(points, *np.transpose(scoring.shape)) * 10)
                weight = weight * (points > 0)
            total, weights = total + points * weight, weights + weight
        mean = total / np.maximum(weights, 1)
        return np.round(mean) if scoring.strategy == BY_RATIO else np.floor(mean)

    def of_next(self, nodes: Ints, copies: Ints) -> Floats:
        """Each node's score for one more copy, when it has so many already. A node may be named more than once."""
        pods, pod, weights = self._state.snapshot.pods, self._state.pod, self._scoring.weights
        assumed = dict(zip(_SCORED, zip(assumed_requests(pod.spec), ASSUMED, strict=True), strict=True))

        def share(resource: str, *, with_assumed: bool) -> Floats:
            requested = pods.used(resource)[nodes] + (copies + 1.0) * float(pod.requests.get(resource, 0))
            if with_assumed and resource in assumed:
                requested += pods.used(assumed[resource][1])[nodes] + (copies + 1.0) * assumed[resource][0]
            return np.asarray(requested / np.maximum(pods.nodes.allocatable(resource)[nodes], 1))

        # An extended resource counts only for a pod that asks for it, and any only on a node that has it.
        shares = [
            (share(name, with_assumed=True), weight * np.minimum(pods.nodes.allocatable(name)[nodes], 1))
            for name, weight in self._scoring.resources
            if name in (*_SCORED, "ephemeral-storage") or name in pod.requests
        ]
        points: Floats = self._for_taints[nodes]
        if shares:
            points += weights.get("NodeResourcesFit", 0) * self._for_resources(shares)
        if not pod.requests.keys().isdisjoint(_SCORED):
            cpu, memory = (np.minimum(share(name, with_assumed=False), 1) for name in _SCORED)
            points += weights.get("NodeResourcesBalancedAllocation", 0) * np.floor(100 * (1 - abs(cpu - memory) / 2))
        return points

    def packed(self, room: Ints, limit: int) -> Ints:
        """For a profile that prefers full nodes: the best node is filled, and then the next."""
        nodes, copies = np.flatnonzero(room), np.zeros_like(room)
        nodes = nodes[(-self.of_next(nodes, np.zeros_like(nodes))).argsort(kind="stable")]
        copies[nodes] = np.diff(np.minimum(room[nodes].cumsum(), limit), prepend=0)
        return copies

    def likely_first(self, nodes: Ints) -> Mask:
        """Which of these feasible nodes may get the first copy."""
        if len(nodes) > _NODES_ALWAYS_SCORED or not self.are_complete:
            return np.ones(len(nodes), np.bool_)
        points = self.of_next(nodes, np.zeros_like(nodes))
        likely: Mask = points >= points.max() - _CLOSE
        return likely
