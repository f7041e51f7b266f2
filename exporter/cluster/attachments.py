"""The CSI volumes that each node has attached, and may attach."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ints, Mask
from exporter.cluster.occupancy import Occupancy
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import ATTACHMENTS, CSI_NODES, PVCS, PVS, STORAGE_CLASSES
from exporter.model.volumes import Attachable


class AttachLimits:
    def __init__(self, snapshot: Snapshot) -> None:
        nodes = self._nodes = snapshot.nodes
        by_driver: dict[str, Ints] = defaultdict(lambda: np.full(len(nodes), UNLIMITED))
        self._migrated: dict[str, Mask] = defaultdict(lambda: nodes.everywhere(False))
        for csi_node in snapshot[CSI_NODES]:
            if (row := nodes.row(csi_node.metadata.name)) == NONE:
                continue
            for driver in csi_node.spec.drivers or ():
                if driver.allocatable.count is not None:
                    by_driver[driver.name][row] = max(0, min(driver.allocatable.count, UNLIMITED))
            for plugin in csi_node.metadata.annotations.migrated_plugins.split(","):
                self._migrated[plugin][row] = True
        self.by_driver = dict(by_driver)

    def counted_on(self, volume: Attachable) -> Mask:
        """An in-tree Portworx volume counts only on nodes that hand its plugin over to CSI."""
        return self._migrated[volume.plugin] if volume.plugin else self._nodes.everywhere()

    def counts(self, volume: Attachable, node: int) -> bool:
        return volume.driver in self.by_driver and (not volume.plugin or bool(self._migrated[volume.plugin][node]))


def attach_limits(snapshot: Snapshot) -> AttachLimits:
    return snapshot.shared_memo.get("attach limits", lambda: AttachLimits(snapshot))


def _of_claim(snapshot: Snapshot, namespace: str, name: str) -> Attachable | None:
    claim = snapshot[PVCS].get(name, namespace)
    if claim is None:
        return None
    if volume := snapshot[PVS].get(claim.spec.volume_name):
        return volume.attachable
    storage_class = snapshot[STORAGE_CLASSES].get(claim.class_name or "")
    return Attachable.provisioned_by(storage_class.provisioner, f"{namespace}/{name}") if storage_class else None


def _pod_volumes(snapshot: Snapshot) -> dict[int, list[Attachable]]:
    table = snapshot.pods.table
    found: dict[int, list[Attachable]] = {}
    for row in table.packed_volumes:
        for volume in table.volumes_of(row):
            claim = volume.persistent_volume_claim
            attachable = _of_claim(snapshot, table.namespace_of(row), claim.claim_name) if claim else volume.migrated
            if attachable:
                found.setdefault(row, []).append(attachable)
    return found


def _volume_attachments(snapshot: Snapshot) -> Iterator[tuple[str, str, int]]:
    for attachment in snapshot[ATTACHMENTS]:
        volume = snapshot[PVS].get(attachment.spec.source.persistent_volume_name)
        node = snapshot.nodes.row(attachment.spec.node_name)
        if volume and volume.spec.csi and node != NONE:
            yield attachment.spec.attacher, volume.spec.csi.volume_handle, node


class Attachments:
    def __init__(self, snapshot: Snapshot, nominees: Occupancy | None) -> None:
        self._nodes = snapshot.nodes
        self._limits = attach_limits(snapshot)
        self._by_pod = snapshot.shared_memo.get("pod volumes", lambda: _pod_volumes(snapshot))
        self._counts: dict[str, Ints] = defaultdict(lambda: np.zeros(len(snapshot.nodes), np.int64))
        self._used: dict[tuple[str, str], tuple[int, ...]] = {}  # the nodes on which a pod uses each volume
        self._left: dict[tuple[str, str], tuple[int, ...]] = {}  # those that have it attached for no pod
        rows = list(self._by_pod)
        for holder in filter(None, (snapshot.pods, nominees)):
            for row, node in zip(rows, holder.node[rows].tolist(), strict=True):
                if node != NONE:
                    self.add(row, node)
        attached = snapshot.shared_memo.get("volume attachments", lambda: set(_volume_attachments(snapshot)))
        for driver, handle, node in attached:
            if node not in self._used.get((driver, handle), ()):
                self._left[driver, handle] = (*self._left.get((driver, handle), ()), node)
                self._counts[driver][node] += 1

    def add(self, row: int, node: int) -> None:
        """Count a pod's volumes on a node."""
        for volume in self._by_pod.get(row, ()):
            key = volume.driver, volume.handle
            users = self._used.get(key, ())
            if node not in users and self._limits.counts(volume, node):
                self._used[key] = (*users, node)
                self._counts[volume.driver][node] += node not in self._left.get(key, ())

    def after_moves(self, before: Occupancy, after: Occupancy) -> Attachments:
        """A copy that also counts the pods that have moved. Nodes that they left are gone, so nothing is taken off."""
        other = copy.copy(self)
        other._counts, other._used = copy.deepcopy(self._counts), dict(self._used)
        for row in np.flatnonzero((after.node != before.node) & (after.node != NONE)).tolist():
            other.add(row, int(after.node[row]))
        return other

    def count(self, driver: str) -> Ints:
        return self._counts[driver]

    def used_on(self, volume: Attachable) -> Mask:
        return self._mask(self._used.get((volume.driver, volume.handle), ()))

    def left_on(self, volume: Attachable) -> Mask:
        return self._mask(self._left.get((volume.driver, volume.handle), ()))

    def _mask(self, nodes: tuple[int, ...]) -> Mask:
        mask = self._nodes.everywhere(False)
        mask[list(nodes)] = True
        return mask


def attachments_of(snapshot: Snapshot, nominees: Occupancy | None) -> Attachments:
    def build() -> Attachments:
        if intact := snapshot.before_loss:
            return attachments_of(intact, nominees).after_moves(intact.pods, snapshot.pods)
        return Attachments(snapshot, nominees)

    return snapshot.memo.get((Attachments, nominees), build)


def record_move(snapshot: Snapshot, rows: list[int], nodes: list[int]) -> None:
    """Keep what has been counted for a what-if snapshot in step with pods that it has just placed."""
    for attachments in snapshot.memo.values_of(Attachments):
        for row, node in zip(rows, nodes, strict=True):
            attachments.add(row, node)
