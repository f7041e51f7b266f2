"""The placer's fast path for one plain pod: one that has no volumes, devices or host ports.

Such a pod needs only a node that accepts it and has its resources free. Which nodes accept it depends on the nodes
alone, so the filters are asked once for all pods that have the same tolerations and node affinity.
"""

from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import Ints, Mask, Memo
from exporter.cluster.shapes import without_requests
from exporter.cluster.snapshot import Snapshot
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS
from exporter.fit.filters.node_resources_fit import checked_requests, may_doubt_overhead
from exporter.model.meta import pack
from exporter.model.profile import FILTERS
from exporter.model.quantity import INT64_MAX
from exporter.whatif.pod_infos import PodInfos

_BY_NODE = [plugin for plugin in PLUGINS if plugin.reads_only_nodes]


class _Needs(NamedTuple):
    node_rules: bytes
    requests: list[tuple[str, int]]


class PlainPods:
    """Answers as `Fit(state, BY_SIZE)` does. Each method returns None for a pod that is not plain."""

    def __init__(self, infos: PodInfos) -> None:
        self._infos, self._table = infos, infos.table
        self._needs: dict[bytes, _Needs | None] = {}  # by the pods' size
        self._accepting = Memo()
        self._nodes = infos.snapshot.nodes  # for which `_accepting` holds

    def feasible(self, row: int, snapshot: Snapshot) -> Mask | None:
        """Return the nodes that have room for the pod, leaving aside its affinity to other pods and its spread."""
        if (needs := self._needs_of(row, snapshot)) is None:
            return None
        if snapshot.nodes is not self._nodes:
            self._nodes, self._accepting = snapshot.nodes, Memo()
        feasible = self._accepting.get(
            needs.node_rules, lambda: Fit(self._infos.state(row, snapshot), _BY_NODE).feasible
        )
        for resource, amount in needs.requests:
            feasible = feasible & (snapshot.pods.free(resource) >= amount)
        return feasible

    def room(self, row: int, snapshot: Snapshot, nodes: Ints) -> Ints:
        """Return how many copies of a plain pod each of these feasible nodes has the resources for."""
        needs = self._needs_of(row, snapshot)
        assert needs
        copies: Ints = np.min([snapshot.pods.free(name)[nodes] // amount for name, amount in needs.requests], axis=0)
        return copies

    def too_large(self, rows: Ints, snapshot: Snapshot) -> Mask:
        """Return which pods, plain or not, ask for more cpu or memory than any node has free."""
        too_large = np.zeros(len(rows), np.bool_)
        for resource in ("cpu", "memory") if snapshot.config.schedulers.are_default else ():
            most_free = snapshot.pods.free(resource).max(initial=0)
            too_large |= self._table.shapes.requests(resource)[self._table.shape[rows]] > most_free
        return too_large

    def _needs_of(self, row: int, snapshot: Snapshot) -> _Needs | None:
        if row in self._table.packed_volumes or snapshot.nominations or may_doubt_overhead(snapshot):
            return None
        shape = self._table.shape_of(row)
        if shape.size not in self._needs:
            is_plain = not (shape.ports_with_sidecars or self._infos.uses_devices(row))
            self._needs[shape.size] = _plain_needs(self._infos.state(row, snapshot)) if is_plain else None
        return self._needs[shape.size]


def _plain_needs(state: CycleState) -> _Needs | None:
    requests = {"pods": 1, **checked_requests(state)}
    runs_all_filters = set(state.profile.filters) == state.profile.pre_filters == set(FILTERS)
    if not runs_all_filters or max(requests.values()) > INT64_MAX:
        return None
    return _Needs(pack(without_requests(state.pod.spec)), list(requests.items()))
