"""The attach-detach controller's rule, which the scheduler does not know: a ReadWriteOnce disk attaches to one node."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from exporter.admission.classes import storage_class_name
from exporter.cluster.columns import NO_ROWS, NONE, Ids, Ints, Mask
from exporter.cluster.snapshot import Snapshot
from exporter.fit.rules import Reason
from exporter.model.kinds import CSI_DRIVERS, PVCS, PVS, STORAGE_CLASSES
from exporter.model.volumes import Attachable, Volume

MULTI_ATTACH = Reason("MultiAttach", "")
_OF_MANY_NODES = frozenset(("ReadWriteMany", "ReadOnlyMany"))


def attaches_to_one_node(claim_name: str, namespace: str, snapshot: Snapshot) -> bool:
    """Say whether a claim's volume, while one node has it, is out of every other node's reach."""
    if (claim := snapshot[PVCS].get(claim_name, namespace)) is None:
        return False
    if volume := snapshot[PVS].get(claim.spec.volume_name):
        modes, disk = volume.spec.access_modes, volume.attachable
    elif storage_class := snapshot[STORAGE_CLASSES].get(storage_class_name(claim, snapshot)):
        modes, disk = claim.spec.access_modes, Attachable.provisioned_by(storage_class.provisioner, "")
    else:
        return False
    if not (modes and disk and _OF_MANY_NODES.isdisjoint(modes)):
        return False
    # A CSI volume is attached unless its CSIDriver says otherwise. A provisioner without one may be no CSI driver.
    driver = snapshot[CSI_DRIVERS].get(disk.driver)
    return driver.spec.attach_required if driver else volume is not None


def named_claims(volumes: tuple[Volume, ...]) -> list[str]:
    """Return the claims that a pod's replacement would mount too."""
    claims = (volume.persistent_volume_claim for volume in volumes if not volume.ephemeral)
    return [claim.claim_name for claim in claims if claim]


class SharedDisks:
    """The claims that several pods mount, although their volumes attach to one node."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    @cached_property
    def _users(self) -> dict[int, list[Ints]]:
        """By row, all users of each such claim that the pod mounts."""
        by_row: dict[int, list[Ints]] = {}
        for (kind, *where), users in self._snapshot.pods.table.volume_users.items():
            if kind == "claim" and users[1:] and attaches_to_one_node(where[1], where[0], self._snapshot):
                rows = np.array([row for row, _ in users], np.int64)
                for row in rows.tolist():
                    by_row.setdefault(row, []).append(rows)
        return by_row

    def sharing(self, rows: Ints) -> Ints:
        """Return those of the pods that share such a claim."""
        rows = rows[self._snapshot.pods.table.has_volumes[rows]]
        return np.array([row for row in rows.tolist() if row in self._users], np.int64) if len(rows) else NO_ROWS

    def unattached(self, rows: Ints, hosts: Ids, came_later: Mask) -> list[int]:
        """Return those of the pods that have a node, and cannot start there because another node has their volume.

        `came_later` are the pods that give way to the others. Among equals, the volume goes to the first row's node.
        """

        def holder(users: Ints) -> int:
            bound = users[hosts[users] != NONE]
            return int(hosts[bound[came_later[bound].argmin()]])

        bound = (row for row in self.sharing(rows).tolist() if hosts[row] != NONE)
        return [row for row in bound if any(holder(users) != hosts[row] for users in self._users[row])]
