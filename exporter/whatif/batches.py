"""Groups pods that can be placed as copies of each other, and puts the groups in order."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.snapshot import Snapshot


def _ranks(values: dict[int, Any], size: int) -> Ints:
    """Equal values get equal ranks. Content decides, so the order in which events arrived plays no part."""
    rank = {value: number for number, value in enumerate(sorted(set(values.values())))}
    ranks = np.zeros(size, np.int64)
    ranks[list(values)] = [rank[value] for value in values.values()]
    return ranks


def _selected_by_anti_affinity(snapshot: Snapshot, to_come: Ints | None) -> Mask:
    """Per label set, whether the anti-affinity of a bound, Pending or future pod may select it."""
    table = snapshot.pods.table
    present = np.zeros(table.shapes.slots, np.bool_)
    present[table.shape[snapshot.pods.node != NONE]] = present[table.shape[list(table.pending)]] = True
    if to_come is not None:
        present[table.shape[to_come]] = True
    selected = np.zeros(len(table.label_sets), np.bool_)
    for number, shape in table.shapes.shapes.items():
        for term in shape.anti_affinity if present[number] else ():
            selected[table.maybe_selected(term, shape)] = True
    return selected


class Batcher:
    """A batch is a group of pods on which every filter gives the same verdict, so they can be placed as copies.

    A pod is *unconstrained* if it has no volumes and no affinity, anti-affinity or spread, and no other pod's
    anti-affinity selects it. Only its size then matters, so 300 pods of 40 Deployments that all ask for 100m and 128Mi
    are one batch. Any other pod is batched only with those that have its labels, its shape and its volumes.
    """

    def __init__(self, snapshot: Snapshot, to_come: Ints | None = None) -> None:
        table = self._table = snapshot.pods.table
        shapes, slots = table.shapes.shapes, table.shapes.slots
        self.has_volumes = np.zeros(len(table.shape), np.bool_)
        self.has_volumes[list(table.packed_volumes)] = True
        self.selected_by_anti_affinity = _selected_by_anti_affinity(snapshot, to_come)
        self.label_rank = _ranks(
            {n: each[:2] for n, each in enumerate(table.label_sets) if each}, len(table.label_sets)
        )
        self._shape_rank = _ranks({number: shape.packed for number, shape in shapes.items()}, slots)
        self.size_rank = _ranks({number: shape.size for number, shape in shapes.items()}, slots)
        self._has_rules = snapshot.has_inter_pod_rules

    def unconstrained(self, rows: Ints) -> Mask:
        table = self._table
        has_rules = self._has_rules[table.shape[rows]] | self.selected_by_anti_affinity[table.label_set[rows]]
        return ~(has_rules | self.has_volumes[rows])

    def batches(self, rows: Ints) -> list[list[int]]:
        """In the order of placement: higher priority first, then the constrained, then larger requests.

        Constrained batches of one size follow each other, so that the nodes' room for that size is worked out once.
        """
        if not len(rows):
            return []
        table = self._table
        label_set, shape, has_volumes = table.label_set[rows], table.shape[rows], self.has_volumes[rows]
        unconstrained = self.unconstrained(rows)
        size, volumes = self.size_rank[shape], self._volume_ranks(rows)
        workload = self.label_rank[label_set] * table.shapes.slots + self._shape_rank[shape]
        # Pods with the same `identity` and `volumes` are one batch. Sorting by those puts its pods side by side.
        identity = np.where(unconstrained, -1 - size, workload)
        order = np.lexsort((workload, volumes, identity))
        starts = np.flatnonzero(np.append(True, (np.diff(identity[order]) != 0) | (np.diff(volumes[order]) != 0)))
        ordered = rows[order].tolist()
        batches = [ordered[start:end] for start, end in pairwise([*starts.tolist(), len(rows)])]
        cpu, memory = (table.shapes.requests(name)[shape] for name in ("cpu", "memory"))
        run = np.where(unconstrained | has_volumes, NONE, size)
        last_key_first = (volumes, workload, run, -memory, -cpu, unconstrained, -table.shapes.priorities[shape])
        return [batches[index] for index in np.lexsort([key[order[starts]] for key in last_key_first]).tolist()]

    def _volume_ranks(self, rows: Ints) -> Ints:
        """Per pod, a number for its volumes; 0 for none."""
        positions = np.flatnonzero(self.has_volumes[rows])
        packed = map(self._table.packed_volumes.__getitem__, rows[positions].tolist())
        ranks: Ints = _ranks(dict(zip(positions.tolist(), packed, strict=True)), len(rows)) + self.has_volumes[rows]
        return ranks
