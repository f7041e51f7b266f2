"""Which pod is on which node, and what that leaves free."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from exporter.cluster.columns import NONE, Ids, Ints, sum_by
from exporter.cluster.nodes import NodeTable
from exporter.cluster.pods import PodTable
from exporter.model.quantity import INT64_MAX
from exporter.model.version import Version


class Occupancy:
    """An assignment of the pod table's rows to nodes. What-if questions are other assignments of the same rows."""

    def __init__(self, nodes: NodeTable, table: PodTable, node: Ids, version: Version) -> None:
        self.nodes = nodes
        self.table = table
        self.node = node  # per row; NONE for a pod that is nowhere
        self._version = version
        self._used: dict[str, Ints] = {}
        self._free: dict[str, Ints] = {}
        self._moved: list[int] = []  # rows that the sums do not include yet

    def reassigned(self, node: Ids) -> Occupancy:
        return Occupancy(self.nodes, self.table, node, self._version)

    def count(self, rows: Ints | list[int]) -> Ints:
        """How many of these pods each node has."""
        return sum_by(self.node[rows], 1, len(self.nodes) + 1)[:NONE]

    def used(self, resource: str) -> Ints:
        """Per node, in the scheduler's units; `pods` counts the pods themselves."""
        if resource != "pods" and resource not in self.table.shapes.resources:
            return np.zeros(len(self.nodes), np.int64)
        self._catch_up()
        if resource not in self._used:
            self._used[resource] = self._sum(resource, slice(None))
        return self._used[resource]

    def free(self, resource: str) -> Ints:
        """Never below zero, even on an overcommitted node."""
        if resource != "pods" and resource not in self.table.shapes.resources:
            return self.nodes.allocatable(resource)
        self._catch_up()
        if resource not in self._free:
            self._free[resource] = np.maximum(self.nodes.allocatable(resource) - self.used(resource), 0)
        return self._free[resource]

    def move(self, rows: list[int], destinations: Ints) -> None:
        """Put pods that are nowhere on nodes with room for them. Only for an occupancy that no snapshot shares."""
        self.node[rows] = destinations
        self._moved += rows

    def _catch_up(self) -> None:
        if not self._moved:
            return
        rows, self._moved = np.array(self._moved, np.int64), []
        destinations = self.node[rows]
        for resource, used in self._used.items():
            np.add.at(used, destinations, self._requests(resource, rows))
            if resource in self._free:
                left = self.nodes.allocatable(resource)[destinations] - used[destinations]
                self._free[resource][destinations] = np.maximum(left, 0)

    def without(self, rows: Ints) -> Occupancy:
        """A private copy with these pods gone. Its sums are adjusted rather than made again."""
        self._catch_up()
        node = self.node.copy()
        node[rows] = NONE
        other = self.reassigned(node)
        for resource, used in list(self._used.items()):
            if used.max(initial=0) < INT64_MAX:  # a sum that was capped cannot be subtracted from
                other._used[resource] = used - self._sum(resource, rows)
        return other

    def _requests(self, resource: str, rows: Ints | slice) -> Ints | int:
        if resource == "pods":
            return 1
        per_shape = self.table.shapes.requests(resource, resizes=self._version.counts_resizes)
        return per_shape.take(self.table.shape[rows])

    def _sum(self, resource: str, rows: Ints | slice) -> Ints:
        node, amounts = self.node[rows], self._requests(resource, rows)
        slots = len(self.nodes) + 1
        if int(np.max(amounts, initial=0)) * len(node) <= INT64_MAX:
            return sum_by(node, amounts, slots)[:NONE]
        exact: NDArray[Any] = np.zeros(slots, object)  # a pod bound by hand can ask for any amount
        np.add.at(exact, node, np.asarray(amounts).astype(object))
        capped: Ints = np.minimum(exact, INT64_MAX).astype(np.int64)
        return capped[:NONE]
