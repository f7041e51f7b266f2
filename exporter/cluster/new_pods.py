"""Rows for the pods that a what-if creates."""

import dataclasses
from array import array
from collections.abc import Container

import numpy as np
from msgspec.structs import replace

from exporter.cluster.columns import NONE, Ints
from exporter.cluster.labels import LabelIndex
from exporter.cluster.pods import (
    NOMINATED,
    TERMINATING,
    PodTable,
    flags_of,
    label_set_of,
    packed_volumes_of,
    shape_source_of,
)
from exporter.cluster.shapes import Shape, ShapeSource, ShapeTable
from exporter.model.meta import pack, unpack
from exporter.model.pod import Pod
from exporter.model.trim import trimmed


class NewPods:
    """Extends a table. Every present row keeps its number, and the new ones are on no node."""

    def __init__(self, table: PodTable) -> None:
        self._table = table
        self._label_sets, self._shapes = list(table.label_sets), dict(table.shapes.shapes)
        self._label_numbers = {label_set: number for number, label_set in enumerate(table.label_sets)}
        self._shape_numbers = {shape.packed: number for number, shape in self._shapes.items()}
        self._next_shape = table.shapes.slots - 1
        self._labels: dict[str, dict[int, bytes]] = {}
        self._volumes: dict[int, bytes] = {}
        self._columns = array("i")  # node, label set, shape and flags of one row after another

    def __len__(self) -> int:
        return len(self._columns) // 4

    @property
    def has_volumes(self) -> bool:
        return bool(self._volumes)

    def add(self, pod: Pod, copies: int = 1) -> range:
        """Add copies of a pod, given as the API server would store it. Returns the rows."""
        pod = trimmed(pod)
        flags, label_set = flags_of(pod), label_set_of(pod)
        if label_set not in self._label_numbers:
            self._label_numbers[label_set] = len(self._label_sets)
            self._labels.setdefault(label_set.namespace, {})[len(self._label_sets)] = label_set.packed
            self._label_sets.append(label_set)
        source = shape_source_of(pod, flags)
        return self._add(self._label_numbers[label_set], source, flags, packed_volumes_of(pod), copies)

    def add_like(self, row: int, without_selectors: Container[str]) -> int:
        """Add a copy of one of the table's pods, without some keys of its node selector. Returns the row."""
        table, source = self._table, unpack(self._table.shape_of(row).packed, ShapeSource)
        selector = {key: value for key, value in source.spec.node_selector.items() if key not in without_selectors}
        source = replace(source, spec=replace(source.spec, node_selector=selector))
        flags = table.flags.item(row) & ~NOMINATED
        return self._add(table.label_set.item(row), source, flags, table.packed_volumes.get(row), 1)[0]

    def _add(self, label_set: int, source: ShapeSource, flags: int, volumes: bytes | None, copies: int) -> range:
        if (packed := pack(source)) not in self._shape_numbers:
            self._shape_numbers[packed], self._shapes[self._next_shape] = self._next_shape, Shape.of(source, packed)
            self._next_shape += 1
        first = len(self._table.shape) + len(self)
        rows = range(first, first + copies)
        if volumes:
            self._volumes.update(dict.fromkeys(rows, volumes))
        self._columns.extend((NONE, label_set, self._shape_numbers[packed], flags) * copies)
        return rows

    def add_terminating(self, rows: Ints) -> Ints:
        """Add a Terminating copy of each of the table's pods, without its volumes. Returns the rows."""
        table, first = self._table, len(self._table.shape) + len(self)
        columns = np.full(len(rows), NONE), table.label_set[rows], table.shape[rows], np.full(len(rows), TERMINATING)
        self._columns.extend(np.column_stack(columns).ravel().tolist())
        return np.arange(first, first + len(rows))

    def table(self) -> PodTable:
        before, labels = self._table, dict(self._table.labels)
        for namespace, added in self._labels.items():
            labels[namespace] = LabelIndex(labels[namespace].packed | added if namespace in labels else added)
        added_columns = np.array(self._columns, np.int32).reshape(-1, 4).T
        node, label_set, shape, flags = map(
            np.append, (before.node, before.label_set, before.shape, before.flags), added_columns
        )
        has_new_shapes = len(self._shapes) > len(before.shapes.shapes)
        return dataclasses.replace(
            before,
            extends=before,
            node=node,
            label_set=label_set,
            shape=shape,
            flags=flags,
            label_sets=self._label_sets,
            labels=labels,
            shapes=ShapeTable(self._shapes, self._next_shape) if has_new_shapes else before.shapes,
            packed_volumes=before.packed_volumes | self._volumes if self._volumes else before.packed_volumes,
        )
