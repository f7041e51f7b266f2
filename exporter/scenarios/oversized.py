"""Keeps one workload's absurd number of replicas from spoiling the scenario for all others.

Any namespace's users choose its replicas and its HPAs' maximums. So a namespace in which a workload grows beyond reason
gets its new pods after all others. Some of that workload's pods are simulated, and the rest are counted by division.
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.quota import quota_allowance
from exporter.cluster.columns import NONE, UNLIMITED, Ints, Memo
from exporter.cluster.nodes import NodeTable
from exporter.model.pod import PodSpec
from exporter.model.quantity import INT64_MAX
from exporter.model.requests import effective_requests
from exporter.pools.pools import pools_of
from exporter.trials.demands import MAX_NEW_PODS, Demands
from exporter.workloads.naming import WorkloadKey

# A namespace may add so many pods, and so many more for each that it runs, before its pods are placed last.
_PODS_PER_NAMESPACE, _PODS_PER_RUNNING_POD = 10_000, 10
MAX_LATE_PODS = 2_000


def _room_when_empty(nodes: NodeTable, requests: dict[str, int]) -> Ints:
    """Return each empty node's room. It goes by cpu, memory and pod slots alone, so no placement gives more."""
    room = nodes.allocatable("pods")
    for resource in ("cpu", "memory"):
        if amount := requests.get(resource):
            room = np.minimum(room, nodes.allocatable(resource) // min(amount, INT64_MAX))
    return room


class GrowthLimits:
    def __init__(self, demands: Demands, *, counts_on_pools: bool, may_add_nodes: bool) -> None:
        """With `may_add_nodes`, no number of pods is known to be more than the cluster holds."""
        self._demands, self._snapshot = demands, demands.snapshot
        self._counts_on_pools, self._may_add_nodes = counts_on_pools, may_add_nodes
        self._allotted = Counter[str]()  # by namespace
        self._left, self._late_left = MAX_NEW_PODS, MAX_LATE_PODS
        self._most_by_size, self._shares = Memo(4_096), Memo(4_096)

    @cached_property
    def _pool_nodes(self) -> tuple[NodeTable, Ints]:
        """A node of each kind that the pools may add, and at most how many of it."""
        pools = pools_of(self._snapshot)
        return NodeTable(pools.samples), pools.most_nodes() + pools.ordered_nodes

    def _most_pods(self, spec: PodSpec) -> int:
        """Return the most such pods that the cluster could hold if it were empty, and its pools had grown."""
        requests = effective_requests(spec)

        def counted() -> int:
            most = _room_when_empty(self._snapshot.nodes, requests).sum(dtype=float)
            if self._counts_on_pools:
                nodes, counts = self._pool_nodes
                most += _room_when_empty(nodes, requests).astype(float) @ counts
            return int(most)

        return self._most_by_size.get((requests.get("cpu"), requests.get("memory")), counted)

    def _share_of(self, namespace: str) -> int:
        def counted() -> int:
            pods = self._snapshot.pods
            running = int(np.count_nonzero(pods.node[pods.table.selected([namespace], ())] != NONE))
            return _PODS_PER_NAMESPACE + _PODS_PER_RUNNING_POD * running

        return self._shares.get(namespace, counted)

    def allot(self, key: WorkloadKey, wanted: int, spec: PodSpec, *, is_refused: bool) -> int:
        """Returns how many of a workload's `wanted` new pods are simulated."""
        most, allowed = UNLIMITED, self._left
        if not self._may_add_nodes:
            most = self._most_pods(spec)
            allowed = min(allowed, most, self._share_of(key.namespace) - self._allotted[key.namespace])
        if wanted > allowed:
            # Pods that are never admitted take nobody's room. One of them shows what refuses the rest.
            allowance = quota_allowance(key.namespace, spec, self._snapshot, Diagnostics())
            admitted = 0 if is_refused else min(wanted, allowance.copies if allowance else wanted)
            if admitted > allowed:
                return self._late(key, admitted, most)
            wanted = min(wanted, admitted + 1)
        self._allotted[key.namespace] += wanted
        self._left -= wanted
        return wanted

    def _late(self, key: WorkloadKey, admitted: int, most: int) -> int:
        name, diagnostics = f"{key.namespace}/{key.label}", self._demands.diagnostics
        consequence = "so its namespace gets only the room that the others leave"
        if admitted <= most:
            diagnostics.mark_inexact(f"{name} grows by too many pods to simulate, {consequence}")
        elif most:
            diagnostics.note(f"{name} would have more pods than the cluster could hold, {consequence}")
        if most:  # pods that no node could take get in nobody's way
            self._demands.late_namespaces.add(key.namespace)
        simulated = min(admitted, most + 1, self._late_left)
        self._late_left -= simulated
        return simulated
