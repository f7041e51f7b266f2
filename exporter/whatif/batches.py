"""Groups pods that can be placed as copies of each other, and puts the groups in order."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from exporter.cluster.columns import NONE, Ids, Ints, Mask
from exporter.cluster.pods import PodTable
from exporter.cluster.snapshot import Snapshot

Batch = list[int]


def ranks(numbers: Ids | Ints, content: Callable[[int], Any]) -> Ints:
    """Rank shapes or label sets by their content, so that the order in which events arrived plays no part."""
    distinct, positions = np.unique(numbers, return_inverse=True)
    contents = list(map(content, distinct.tolist()))
    rank = {value: number for number, value in enumerate(sorted(set(contents)))}
    return np.array([rank[value] for value in contents], np.int64)[positions]


def size_ranks(table: PodTable, rows: Ints) -> Ints:
    return ranks(table.shape[rows], lambda number: table.shapes.shapes[number].size)


def shape_ranks(table: PodTable, rows: Ints) -> Ints:
    return ranks(table.shape[rows], lambda number: table.shapes.shapes[number].packed)


def label_ranks(table: PodTable, rows: Ints) -> Ints:
    return ranks(table.label_set[rows], lambda number: (table.label_sets[number] or ())[:2])


def unconstrained(snapshot: Snapshot, rows: Ints) -> Mask:
    """Return which pods have no volumes, affinity, anti-affinity or spread, and are selected by no anti-affinity."""
    table = snapshot.pods.table
    has_rules = snapshot.has_inter_pod_rules[table.shape[rows]] | table.selected_by_anti_affinity[table.label_set[rows]]
    is_unconstrained: Mask = ~(has_rules | table.has_volumes[rows])
    return is_unconstrained


def batches(snapshot: Snapshot, rows: Ints) -> list[Batch]:
    return [batch.tolist() for batch in batch_arrays(snapshot, rows)]


def batch_arrays(snapshot: Snapshot, rows: Ints) -> list[Ints]:
    """Return groups of pods on which every filter gives the same verdict.

    Only the size of an unconstrained pod matters, so 300 pods of 40 Deployments that all ask for 100m and 128Mi are one
    batch. Any other pod is batched only with those that have its labels, its shape and its volumes.

    Higher priority comes first, then the constrained, then larger requests. Constrained batches of one size follow each
    other, so that the nodes' room for that size is worked out once.
    """
    if len(rows) < 2:
        return [rows] * len(rows)
    table = snapshot.pods.table
    shape, has_volumes, is_free = table.shape[rows], table.has_volumes[rows], unconstrained(snapshot, rows)
    size, volumes = size_ranks(table, rows), np.zeros(len(rows), np.int64)
    volumes[has_volumes] = 1 + ranks(rows[has_volumes], table.packed_volumes.__getitem__)
    workload = label_ranks(table, rows) * table.shapes.slots + shape_ranks(table, rows)
    # Pods with the same `identity` and `volumes` are one batch. Sorting by those puts its pods side by side.
    identity = np.where(is_free, -1 - size, workload)
    order = np.lexsort((workload, volumes, identity))
    starts = np.flatnonzero(np.append(True, (np.diff(identity[order]) != 0) | (np.diff(volumes[order]) != 0)))
    ordered = rows[order]
    found = [ordered[start:end] for start, end in pairwise([*starts.tolist(), len(rows)])]
    cpu, memory = (table.shapes.requests(name)[shape] for name in ("cpu", "memory"))
    run = np.where(is_free | has_volumes, NONE, size)
    last_key_first = (volumes, workload, run, -memory, -cpu, is_free, -table.shapes.priorities[shape])
    return [found[index] for index in np.lexsort([key[order[starts]] for key in last_key_first]).tolist()]
