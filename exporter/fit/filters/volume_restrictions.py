"""VolumeRestrictions: inline disks serve one writer per node, and ReadWriteOncePod claims one pod in all."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import UNLIMITED
from exporter.fit.rules import Only, PerDomain, PerNode, Reason, Rule
from exporter.fit.scene import Scene

DISK_TAKEN = Reason("DiskConflict", "node(s) had no available disk")
CLAIM_TAKEN = Reason(
    "ClaimInUse",
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod",
)


def rules(scene: Scene) -> Iterator[Rule]:
    if not scene.pod.spec.volumes:
        return
    table = scene.snapshot.pods.table
    if disks := [disk for volume in scene.pod.spec.volumes for disk in volume.exclusive_disks]:
        rivals = [
            row
            for disk, read_only in disks
            for row, other_reads in table.volume_users.get(disk, ())
            if not (read_only and other_reads)
        ]
        each = UNLIMITED if all(read_only for _, read_only in disks) else 1
        yield PerNode(DISK_TAKEN, np.where(scene.held(rivals) == 0, each, 0))
    if sole := [claim.metadata.name for claim in scene.claims.shared if "ReadWriteOncePod" in claim.spec.access_modes]:
        users = [row for name in sole for row, _ in table.volume_users.get(("claim", scene.pod.namespace, name), ())]
        in_use = scene.snapshot.pods.count(users).any()
        # PreFilter skips the plugin while the claim is free, so a nominated pod holds it only against a pod with disks.
        holders = scene.held(users if disks else [])
        yield Only(CLAIM_TAKEN, (holders == 0) & (not in_use))
        yield PerDomain.one_each(CLAIM_TAKEN, "a ReadWriteOncePod claim", np.zeros(len(scene.nodes), np.int64), 2)
