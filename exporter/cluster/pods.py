"""Pods as rows of small numbers. Names of nodes, label sets and shapes are each held once."""

from __future__ import annotations

import sys
import zlib
from array import array
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from exporter.cluster.columns import NONE, Ids, Ints, Mask, RowIndex
from exporter.cluster.interner import Interner
from exporter.cluster.labels import LabelIndex, lookups_for, unpack_labels
from exporter.cluster.nodes import NodeTable
from exporter.cluster.pending import Pending
from exporter.cluster.shapes import Shape, ShapeSource, ShapeTable
from exporter.model.meta import Labels, Object, pack, unpack
from exporter.model.pod import AffinityTerm, NodeAffinity, Pod
from exporter.model.profile import Schedulers
from exporter.model.selectors import Requirement
from exporter.model.trim import says_unready, trimmed
from exporter.model.volumes import ClaimName, Volume

TERMINATING, NOMINATED, REPLACEABLE, DAEMON, STATIC = 1, 2, 4, 8, 16
EDITED = 32  # its spec is no longer what admission made of it
UNREADY, HAS_EMPTY_DIR = 64, 128
NOT_STARTED = 256  # it has a node, and its phase is still Pending
HAS_HOST_PATH = 512
OwnerKey = tuple[str, str]  # a namespace, and a controller in it as KIND/NAME


class LabelSet(NamedTuple):
    """What the replicas of one controller share in their metadata."""

    namespace: str
    packed: bytes
    owner: str  # KIND/NAME; empty for none
    owner_group: str = ""  # where the owner is of another project's kind


@dataclass(frozen=True)
class PodTable:
    """The pods, as immutable columns. Rows that hold no pod have NONE in every column."""

    node: Ids  # into node_names: the node that the pod names. Where it is in a snapshot is the Occupancy's to say
    label_set: Ids
    shape: Ids
    flags: Ids
    node_names: list[str | None]
    label_sets: list[LabelSet | None]
    labels: dict[str, LabelIndex]
    shapes: ShapeTable
    packed_volumes: dict[int, bytes]  # by row, for the few pods with claims or disks
    pending: dict[int, Pending]  # by row, for those that had no node when the table was made
    keys: list[str]  # NAMESPACE/NAME by row. The pods that a what-if creates have none
    extends: PodTable | None = None  # the table that has its first rows

    def name_of(self, row: int) -> str:
        return self.keys[row].partition("/")[2] if row < len(self.keys) else ""

    def label_set_of(self, row: int) -> LabelSet:
        label_set = self.label_sets[self.label_set.item(row)]
        assert label_set is not None
        return label_set

    def labels_of(self, row: int) -> tuple[str, Labels]:
        namespace, packed = self.label_set_of(row)[:2]
        return namespace, unpack_labels(packed)

    def namespace_of(self, row: int) -> str:
        return self.label_set_of(row).namespace

    def shape_of(self, row: int) -> Shape:
        return self.shapes.shapes[self.shape.item(row)]

    def volumes_of(self, row: int) -> tuple[Volume, ...]:
        """Return a pod's volumes. An ephemeral one has both its template and the name of the claim made from it."""
        packed = self.packed_volumes.get(row)
        return unpack(packed, tuple[Volume, ...]) if packed else ()

    def selected(self, namespaces: Iterable[str], requirements: Collection[Requirement]) -> Ints:
        return self.labelled(self.selected_label_sets(namespaces, requirements))

    def labelled(self, label_sets: Collection[int]) -> Ints:
        return self._by_label_set.rows(label_sets)

    def label_sets_of_owner(self, namespace: str, owner: str) -> list[int]:
        if namespace not in self._by_owner:
            by_owner: dict[str, list[int]] = {}
            for number in self.labels[namespace].packed if namespace in self.labels else ():
                if label_set := self.label_sets[number]:
                    by_owner.setdefault(label_set.owner, []).append(number)
            self._by_owner[namespace] = by_owner
        return self._by_owner[namespace].get(owner, [])

    @cached_property
    def namespaces_where_pods_own_pods(self) -> set[str]:
        return {each.namespace for each in self.label_sets if each and each.owner.startswith("Pod/")}

    @cached_property
    def _by_owner(self) -> dict[str, dict[str, list[int]]]:
        """The label sets by namespace and owner, filled for one namespace at a time."""
        return {}

    def selected_label_sets(self, namespaces: Iterable[str], requirements: Collection[Requirement]) -> list[int]:
        lookups = lookups_for(requirements)
        numbers: list[int] = []
        for namespace in namespaces:
            if index := self.labels.get(namespace):
                numbers += index.select(lookups)
        return numbers

    def maybe_selected(self, term: AffinityTerm, owner: Shape) -> list[int]:
        """The label sets that a term selects, if its namespaceSelector is taken to match every namespace."""
        if term.label_selector is None:
            return []
        if term.namespace_selector and owner.has_many_terms:
            return list(self._labels_of_all_namespaces.select(lookups_for(term.label_selector.requirements)))
        namespaces = self.labels if term.namespace_selector else term.namespaces or (owner.namespace,)
        return self.selected_label_sets(namespaces, term.label_selector.requirements)

    @cached_property
    def _labels_of_all_namespaces(self) -> LabelIndex:
        """One index of all label sets. It is made anew after each change, which pays only for many terms."""
        return LabelIndex({number: packed for label in self.labels.values() for number, packed in label.packed.items()})

    @cached_property
    def selected_by_anti_affinity(self) -> Mask:
        """Per label set, whether the required anti-affinity of any pod may select it."""
        selected = np.zeros(len(self.label_sets), np.bool_)
        for shape in self.shapes.shapes.values():
            for term in shape.anti_affinity:
                selected[self.maybe_selected(term, shape)] = True
        return selected

    def identity(self, row: int) -> Hashable:
        """Return a key that is equal for pods on which every filter gives the same verdict."""
        return self.label_set.item(row), self.shape.item(row), self.packed_volumes.get(row)

    def replicas_of(self, row: int) -> Ints:
        """Return the pods that have the same controller as this one."""
        namespace, _, owner, _ = self.label_set_of(row)
        return self.labelled(self.label_sets_of_owner(namespace, owner) if owner else ())

    def by_owner(self, rows: Ints, kinds: str | tuple[str, ...] = "") -> dict[OwnerKey, Ints]:
        """Group pods by their controller. `kinds` are the prefixes of those that are wanted, such as "Job/"."""
        rows = rows[self.label_set[rows].argsort(kind="stable")]
        numbers, starts = np.unique(self.label_set[rows], return_index=True)
        grouped: dict[OwnerKey, list[Ints]] = {}
        for number, (start, end) in zip(numbers.tolist(), pairwise([*starts.tolist(), len(rows)]), strict=True):
            if (label_set := self.label_sets[number]) and label_set.owner and label_set.owner.startswith(kinds):
                grouped.setdefault((label_set.namespace, label_set.owner), []).append(rows[start:end])
        return {key: np.concatenate(runs) if runs[1:] else runs[0] for key, runs in grouped.items()}

    def staying(self, rows: Ints) -> Ints:
        """Return those of the rows that are not terminating."""
        staying: Ints = rows[self.flags[rows] & TERMINATING == 0]
        return staying

    def shaped(self, shapes: Collection[int]) -> Ints:
        return self._by_shape.rows(shapes)

    @cached_property
    def _by_label_set(self) -> RowIndex:
        return RowIndex(self.label_set, len(self.label_sets), self.extends._by_label_set if self.extends else None)

    @cached_property
    def _by_shape(self) -> RowIndex:
        return RowIndex(self.shape, self.shapes.slots, self.extends._by_shape if self.extends else None)

    @cached_property
    def nominated(self) -> Ints:
        return np.flatnonzero((self.flags & NOMINATED != 0) & (self.shape >= 0))

    @cached_property
    def priority(self) -> Ints:
        return self.shapes.priorities[self.shape]

    @cached_property
    def _digests(self) -> tuple[Ints, Ints]:
        """Per label set and per shape."""
        of_shapes = np.zeros(self.shapes.slots, np.int64)
        of_shapes[list(self.shapes.shapes)] = [zlib.crc32(shape.size) for shape in self.shapes.shapes.values()]
        return np.array(
            [*(zlib.crc32(pack(label_set and label_set[:3])) << 31 for label_set in self.label_sets), 0]
        ), of_shapes

    def sort_keys(self, rows: Ints) -> Ints:
        """Return a digest of each pod's content. The rows themselves depend on the order of events."""
        (of_labels, of_shapes), has_volumes = self._digests, self.has_volumes[rows]
        keys: Ints = of_labels[self.label_set[rows]] ^ of_shapes[self.shape[rows]]
        keys += self.flags[rows] & ~(NOMINATED | EDITED | NOT_STARTED | HAS_HOST_PATH)
        if has_volumes.any():
            keys[has_volumes] ^= np.array([zlib.crc32(self.packed_volumes[row]) for row in rows[has_volumes].tolist()])
        return keys

    @cached_property
    def has_volumes(self) -> Mask:
        has_volumes = np.zeros(len(self.shape), np.bool_)
        has_volumes[list(self.packed_volumes)] = True
        return has_volumes

    @cached_property
    def volume_users(self) -> dict[tuple[str, ...], list[tuple[int, bool]]]:
        """The rows that use each inline disk or ("claim", namespace, name), and whether they only read it."""
        users: dict[tuple[str, ...], list[tuple[int, bool]]] = {}
        for row in self.packed_volumes:
            for volume in self.volumes_of(row):
                for disk, read_only in volume.exclusive_disks:
                    users.setdefault(disk, []).append((row, read_only))
                if volume.persistent_volume_claim and not volume.ephemeral:
                    claim = ("claim", self.namespace_of(row), volume.persistent_volume_claim.claim_name)
                    users.setdefault(claim, []).append((row, False))
        return users


def label_set_of(pod: Pod) -> LabelSet:
    owner = pod.metadata.owner
    # Every static pod is owned by its own node, which would make each a label set of its own.
    name = sys.intern(f"{owner.kind}/{owner.name}") if owner and owner.kind != "Node" else ""
    group = sys.intern(owner.foreign_group) if owner and "." in owner.api_version else ""
    return LabelSet(sys.intern(pod.metadata.namespace), pack(pod.metadata.labels), name, group)


def flags_of(pod: Pod) -> int:
    flags = TERMINATING if pod.metadata.deletion_timestamp else 0
    if pod.metadata.generation > 1 or pod.status.container_statuses or pod.status.init_container_statuses:
        flags |= EDITED
    if pod.status.conditions and any(map(says_unready, pod.status.conditions)):
        flags |= UNREADY
    if pod.spec.node_name and pod.status.phase == "Pending":
        flags |= NOT_STARTED
    for volume in pod.spec.volumes[-2:]:  # where trimming leaves them
        flags |= HAS_EMPTY_DIR if volume.empty_dir else HAS_HOST_PATH if volume.host_path else 0
    owner = pod.metadata.owner
    if owner and owner.kind == "DaemonSet":
        return flags | DAEMON
    if pod.metadata.annotations.mirror is not None or (owner and owner.kind == "Node"):
        return flags | STATIC
    return flags | REPLACEABLE if owner else flags


def shape_source_of(pod: Pod, flags: int) -> ShapeSource:
    spec = pod.spec
    affinity = spec.affinity
    if flags & DAEMON and spec.node_name:  # each names its own node, which would make every one a shape of its own
        affinity = replace(affinity, node_affinity=NodeAffinity())
    resizing = pod.status.container_statuses or pod.status.init_container_statuses or pod.status.resources
    scheduler_name = "" if spec.has_default_scheduler else spec.scheduler_name
    is_namespaced = affinity.pod_anti_affinity.required or affinity.scored_terms or spec.resource_claims
    return ShapeSource(
        replace(spec, node_name="", scheduler_name=scheduler_name, volumes=(), affinity=affinity),
        pod.metadata.namespace if is_namespaced else "",
        replace(pod.status, conditions=tuple(filterfalse(says_unready, pod.status.conditions))) if resizing else None,
        pod.metadata.annotations.volcano_group,
    )


def packed_volumes_of(pod: Pod) -> bytes | None:
    if not pod.spec.volumes or not pod.spec.volumes[0].is_scheduled:
        return None
    return pack(
        [
            replace(volume, persistent_volume_claim=ClaimName(f"{pod.metadata.name}-{volume.name}"))
            if volume.ephemeral
            else volume
            for volume in pod.spec.volumes
            if volume.is_scheduled
        ]
    )


class PodStore:
    def __init__(self, schedulers: Schedulers) -> None:
        self._schedulers = schedulers
        self._rows: dict[str, int] = {}
        self._keys: list[str] = []  # by row
        self._free_rows: list[int] = []
        self._columns = tuple(array("i") for _ in range(4))  # node, label set, shape, flags
        self._volumes: dict[int, bytes] = {}
        self._pending: dict[int, Pending] = {}
        self._roomless = 0  # pods that are neither bound nor nominated
        self._node_names: Interner[str] = Interner()
        self._label_sets: Interner[LabelSet] = Interner()
        self._shape_keys: Interner[bytes] = Interner()
        self._shapes: dict[int, Shape] = {}
        self._labels: dict[str, dict[int, bytes]] = {}
        self._shortened: dict[int, Shape | None] = {}  # the shapes with many terms, as snapshots get them
        self._shortened_for: set[str] = set()  # the nodes' label keys
        self._frozen: PodTable | None = None
        self._frozen_shapes: ShapeTable | None = None
        self._frozen_labels: dict[str, LabelIndex] = {}
        self.earlier: PodStore | None = None

    def __len__(self) -> int:
        """The pods that hold room on a node."""
        return len(self._rows) - self._roomless

    def put(self, obj: Object) -> None:
        pod = trimmed(obj)
        assert isinstance(pod, Pod)
        meta = pod.metadata
        # A scheduler keeps room only for the nominees that it is to place itself.
        node = pod.spec.node_name or (pod.status.nominated_node_name if self._schedulers.knows(pod.spec) else "")
        if pod.status.phase in ("Succeeded", "Failed") or (meta.deletion_timestamp and not node):
            self.remove(meta.namespace, meta.name)
            return
        flags = flags_of(pod) | (NOMINATED if node and not pod.spec.node_name else 0)
        source = shape_source_of(pod, flags)
        # Acquire before releasing, so that whatever stays the same keeps its number.
        values = (
            self._node_names.acquire(node)[0],
            self._acquire_labels(label_set_of(pod)),
            self._acquire_shape(source),
            flags,
        )
        self._roomless += not node
        volumes, pending = packed_volumes_of(pod), None if pod.spec.node_name else Pending.of(pod, self._schedulers)
        key = f"{meta.namespace}/{meta.name}"
        row = self._rows.get(key)
        if row is None:
            if self.earlier is not None and (held := self.earlier._rows.get(key)) is not None:
                key = self.earlier._keys[held]
            row = self._rows[key] = self._new_row()
            self._keys[row] = key
        elif self._release(row) == values and self._volumes.get(row) == volumes and self._pending.get(row) == pending:
            return
        self._write(row, values, volumes, pending)

    def remove(self, namespace: str, name: str) -> None:
        row = self._rows.pop(f"{namespace}/{name}", None)
        if row is not None:
            self._release(row)
            self._write(row, (NONE, NONE, NONE, 0), None, None)
            self._keys[row] = ""
            self._free_rows.append(row)

    def _shapes_for(self, nodes: NodeTable) -> dict[int, Shape]:
        shapes = dict(self._shapes)
        for number, known in self._shortened.items():
            shapes[number] = self._shortened[number] = known or shapes[number].on_nodes_with(nodes.label_keys)
        return shapes

    def freeze(self, nodes: NodeTable) -> PodTable:
        if self._shortened and self._shortened_for != nodes.label_keys:
            self._shortened, self._shortened_for = dict.fromkeys(self._shortened), nodes.label_keys
            self._frozen = self._frozen_shapes = None
        if self._frozen is None:
            if self._frozen_shapes is None:
                self._frozen_shapes = ShapeTable(self._shapes_for(nodes), len(self._shape_keys.keys))
            for namespace in self._labels.keys() - self._frozen_labels.keys():
                self._frozen_labels[namespace] = LabelIndex(dict(self._labels[namespace]))
            node, label_set, shape, flags = (np.array(column, np.int32) for column in self._columns)
            self._frozen = PodTable(
                node,
                label_set,
                shape,
                flags,
                list(self._node_names.keys),
                list(self._label_sets.keys),
                dict(self._frozen_labels),
                self._frozen_shapes,
                dict(self._volumes),
                dict(self._pending),
                list(self._keys),
            )
        return self._frozen

    def _new_row(self) -> int:
        if self._free_rows:
            return self._free_rows.pop()
        for column in self._columns:
            column.append(NONE)
        self._keys.append("")
        return len(self._columns[0]) - 1

    def _write(
        self, row: int, values: tuple[int, int, int, int], volumes: bytes | None, pending: Pending | None
    ) -> None:
        for column, value in zip(self._columns, values, strict=True):
            column[row] = value
        if volumes:
            self._volumes[row] = volumes
        else:
            self._volumes.pop(row, None)
        if pending:
            self._pending[row] = pending
        else:
            self._pending.pop(row, None)
        self._frozen = None

    def _acquire_labels(self, key: LabelSet) -> int:
        if self.earlier is not None and (held := self.earlier._label_sets.find(key)) is not None:
            key = self.earlier._label_sets.keys[held] or key
        number, is_new = self._label_sets.acquire(key)
        if is_new:
            self._labels.setdefault(key.namespace, {})[number] = key.packed
            self._frozen_labels.pop(key.namespace, None)
        return number

    def _acquire_shape(self, source: ShapeSource) -> int:
        packed, shape = pack(source), None
        if self.earlier is not None and (held := self.earlier._shape_keys.find(packed)) is not None:
            shape = self.earlier._shapes[held]
        number, is_new = self._shape_keys.acquire(shape.packed if shape else packed)
        if is_new:
            shape = self._shapes[number] = shape or Shape.of(source, packed)
            if shape.has_many_terms:  # they stay packed until it is known which matter
                self._shapes[number], self._shortened[number] = replace(shape, anti_affinity=()), None
            self._frozen_shapes = None
        return number

    def _release(self, row: int) -> tuple[int, int, int, int]:
        node, label_set, shape, flags = (column[row] for column in self._columns)
        self._roomless -= not self._node_names.keys[node]
        self._node_names.release(node)
        key = self._label_sets.keys[label_set]
        if self._label_sets.release(label_set) and key:
            namespace = key.namespace
            del self._labels[namespace][label_set]
            self._frozen_labels.pop(namespace, None)
            if not self._labels[namespace]:
                del self._labels[namespace]
        if self._shape_keys.release(shape):
            del self._shapes[shape]
            self._shortened.pop(shape, None)
            self._frozen_shapes = None
        return node, label_set, shape, flags
