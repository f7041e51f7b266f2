"""Groups pods that can be placed as copies of each other, and puts the groups in order."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import numpy as np

from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.snapshot import Snapshot


def _ranks(values: dict[int, Any], size: int) -> Ints:
    """Ties are settled by content, never by number, so that the order in which events arrived plays no part."""
    ranks = np.zeros(size, np.int64)
    ranks[sorted(values, key=values.__getitem__)] = np.arange(len(values))
    return ranks


def _repelled_label_sets(snapshot: Snapshot) -> Mask:
    """Those that some running pod's anti-affinity may select."""
    table = snapshot.pods.table
    repelled = np.zeros(len(table.label_sets), np.bool_)
    for shape in table.shapes.shapes.values():
        for term in shape.anti_affinity:
            if term.label_selector:
                namespaces = table.labels if term.namespace_selector else term.namespaces or (shape.namespace,)
                repelled[table.selected_label_sets(namespaces, term.label_selector.requirements)] = True
    return repelled


class Batcher:
    """Most pods neither mind other pods nor are minded. Those of one size go together, whatever their workload."""

    def __init__(self, snapshot: Snapshot) -> None:
        table = self._table = snapshot.pods.table
        shapes, slots = table.shapes.shapes, table.shapes.slots
        self.has_volumes = np.zeros(len(table.node), np.bool_)
        self.has_volumes[list(table.packed_volumes)] = True
        self._repelled = _repelled_label_sets(snapshot)
        self._label_rank = _ranks({n: each for n, each in enumerate(table.label_sets) if each}, len(table.label_sets))
        self._shape_rank = _ranks({number: shape.packed for number, shape in shapes.items()}, slots)
        sizes: dict[Hashable, int] = {}
        self._size = np.full(slots, NONE)
        for number, shape in shapes.items():
            if not shape.has_inter_pod_rules:
                self._size[number] = sizes.setdefault(shape.size, len(sizes))

    def batches(self, rows: Ints) -> list[list[int]]:
        """Higher priority first, then those with more rules, then the larger."""
        if not len(rows):
            return []
        table = self._table
        label_set, shape, with_volumes = table.label_set[rows], table.shape[rows], self.has_volumes[rows]
        content = self._label_rank[label_set] * table.shapes.slots + self._shape_rank[shape]
        is_free = (self._size[shape] != NONE) & ~self._repelled[label_set] & ~with_volumes
        volumes = np.zeros(len(rows), np.int64)
        packed = [table.packed_volumes[row] for row in rows[with_volumes].tolist()]
        numbers = {each: number for number, each in enumerate(sorted(set(packed)), 1)}
        volumes[with_volumes] = [numbers[each] for each in packed]
        kind = np.where(is_free, -1 - self._size[shape], content)
        order = np.lexsort((content, volumes, kind))
        is_first = (np.diff(kind[order], prepend=kind.min() - 1) != 0) | (np.diff(volumes[order], prepend=-1) != 0)
        ordered, firsts = rows[order].tolist(), order[is_first]
        batches = [ordered[start:end] for start, end in pairwise([*np.flatnonzero(is_first).tolist(), len(rows)])]
        cpu, memory = (table.shapes.requests(name, resizes=False)[shape] for name in ("cpu", "memory"))
        urgency = (volumes, content, -memory, -cpu, is_free, -table.shapes.priorities[shape])
        return [batches[index] for index in np.lexsort([column[firsts] for column in urgency]).tolist()]
