"""One consistent, immutable view of the cluster."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import NONE, Ids, Mask, Memo
from exporter.cluster.nodes import NodeTable
from exporter.cluster.occupancy import Occupancy
from exporter.cluster.pods import PodTable
from exporter.model.kinds import NAMESPACES, Kind, ObjectT
from exporter.model.meta import Labels
from exporter.model.objects import Namespace
from exporter.model.version import Version

_NAME_LABEL = "kubernetes.io/metadata.name"


def node_rows(nodes: NodeTable, table: PodTable) -> Ids:
    """Each pod's row in the node table; NONE where that node does not exist."""
    return np.array([*map(nodes.row, table.node_names), NONE], np.int32).take(table.node)


def _labels_by_name(namespaces: Catalog[Namespace]) -> dict[str, Labels]:
    return {each.metadata.name: each.metadata.labels | {_NAME_LABEL: each.metadata.name} for each in namespaces}


@dataclass(frozen=True)
class Snapshot:
    nodes: NodeTable
    pods: Occupancy
    catalogs: Mapping[Kind[Any], Catalog[Any]]
    version: Version
    unreadable: frozenset[Kind[Any]]  # kinds that may not be listed, and so look empty
    undecodable: Mapping[Kind[Any], int]
    lost: Mask | None = None  # nodes to treat as deleted
    before_loss: Snapshot | None = None
    before_eviction: Occupancy | None = None  # set where `pods` lacks those that preemption may evict
    memo: Memo = field(default_factory=Memo)  # for what depends on this very occupancy
    shared_memo: Memo = field(default_factory=Memo)  # for what all its what-if variants have in common

    def __getitem__(self, kind: Kind[ObjectT]) -> Catalog[ObjectT]:
        return self.catalogs[kind]

    def namespace_labels(self, namespace: str) -> Labels:
        return self[NAMESPACES].derived(_labels_by_name).get(namespace) or {_NAME_LABEL: namespace}

    def nominees(self, priority: int) -> Occupancy | None:
        """The pending pods that hold room on their nominated nodes against a pod of this priority."""
        table = self.pods.table
        if not len(table.nominated):
            return None
        rows = table.nominated[table.priority[table.nominated] >= priority]

        def assign() -> Occupancy:
            node = np.full_like(table.node, NONE)
            node[rows] = node_rows(self.nodes, table)[rows]
            return self.pods.reassigned(node)

        return self.shared_memo.get(("nominees", len(rows)), assign) if len(rows) else None

    @cached_property
    def _priorities(self) -> list[int]:
        table = self.pods.table
        present = np.zeros(table.shapes.slots, np.bool_)
        present[table.shape[self.pods.node >= 0]] = True
        return sorted(set(table.shapes.priorities[present].tolist()))

    def evicting_below(self, priority: int) -> Snapshot | None:
        """The cluster without its pods of lower priority; None if it has none."""
        lower = [each for each in self._priorities if each < priority]
        if not lower:
            return None

        def evict() -> Snapshot:
            kept = self.pods.without(np.flatnonzero(self.pods.table.priority <= lower[-1]))
            return replace(self, pods=kept, before_eviction=self.pods, memo=Memo())

        return self.memo.get(("evicting", lower[-1]), evict)

    def losing(self, lost: Mask) -> Snapshot:
        """The cluster without these nodes and their pods. Its occupancy is the caller's to change."""
        rows = np.flatnonzero(np.append(lost, False).take(self.pods.node))
        return replace(self, pods=self.pods.without(rows), lost=lost, before_loss=self, memo=Memo())
