"""VolumeRestrictions: inline disks serve one writer per node, and ReadWriteOncePod claims one pod in all."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import UNLIMITED
from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import DomainCap, NodeCap, NodeMask, Reason, Rule

DISK_CONFLICT = Reason("DiskConflict", "node(s) had no available disk")
READ_WRITE_ONCE_POD_CONFLICT = Reason(
    "ClaimInUse",
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod",
)
REASONS = (DISK_CONFLICT, READ_WRITE_ONCE_POD_CONFLICT)


def rules(state: CycleState) -> Iterator[Rule]:
    if not state.pod.spec.volumes:
        return
    table = state.snapshot.pods.table
    if disks := [disk for volume in state.pod.spec.volumes for disk in volume.exclusive_disks]:
        rivals = [
            row
            for disk, read_only in disks
            for row, other_reads in table.volume_users.get(disk, ())
            if not (read_only and other_reads)
        ]
        per_node = UNLIMITED if all(read_only for _, read_only in disks) else 1
        yield NodeCap(DISK_CONFLICT, np.where(state.held(rivals) == 0, per_node, 0))
    if sole := [claim.metadata.name for claim in state.claims.shared if "ReadWriteOncePod" in claim.spec.access_modes]:
        users = [row for name in sole for row, _ in table.volume_users.get(("claim", state.pod.namespace, name), ())]
        in_use = state.snapshot.pods.count(users).any()
        # PreFilter skips the plugin while the claim is free, so a nominated pod holds it only against a pod with disks.
        holders = state.held(users if disks else [])
        yield NodeMask(READ_WRITE_ONCE_POD_CONFLICT, (holders == 0) & (not in_use))
        yield DomainCap.one_each(
            READ_WRITE_ONCE_POD_CONFLICT, "a ReadWriteOncePod claim", np.zeros(len(state.nodes), np.int64), 2
        )
