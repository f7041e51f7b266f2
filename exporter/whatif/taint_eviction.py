"""What becomes of the pods on an unreachable node.

The taint eviction controller deletes them once their toleration ends, by default after five minutes. No kubelet
confirms that, so they stay Terminating, and only a controller that does not wait for them to go replaces them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NO_ROWS, Ints, Mask
from exporter.cluster.pods import DAEMON, REPLACEABLE, STATIC, TERMINATING
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import pods_on
from exporter.fit.rules import Reason
from exporter.model.kinds import PVCS
from exporter.whatif.attach_detach import attaches_to_one_node, named_claims
from exporter.whatif.ties import NO_CONTROLLER, VOLUME
from exporter.workloads.naming import replacing_by

STATEFUL_SET, REPLACEMENT_POLICY, TOLERATION = "StatefulSet", "PodReplacementPolicy", "Toleration"
NODE_UNREACHABLE = Reason("NodeUnreachable", "")


def never_evicted(snapshot: Snapshot, rows: Ints) -> Mask:
    table = snapshot.pods.table
    tolerating: Mask = table.shapes.tolerating_loss(knows_seconds=snapshot.has_eviction_rules)[table.shape[rows]]
    return tolerating


def _keeps_its_volume(snapshot: Snapshot, row: int) -> bool:
    """Say whether the old pod holds a volume that its replacement needs. It is not detached until that pod is gone."""
    table, namespace = snapshot.pods.table, snapshot.pods.table.namespace_of(row)
    return any(
        attaches_to_one_node(name, namespace, snapshot)
        or ((claim := snapshot[PVCS].get(name, namespace)) and "ReadWriteOncePod" in claim.spec.access_modes)
        for name in named_claims(table.volumes_of(row))
    )


def not_replaced(snapshot: Snapshot, rows: Ints) -> dict[int, str]:
    """Return those of the pods that get no working replacement while their node is unreachable, with the cause."""
    table, causes = snapshot.pods.table, dict[int, str]()
    for owner, own in table.by_owner(rows, ("StatefulSet/", "Job/")).items():
        if owner[1].startswith("StatefulSet/"):
            causes |= dict.fromkeys(own.tolist(), STATEFUL_SET)
        elif replacing_by(owner, snapshot).awaits_deletion:
            causes |= dict.fromkeys(own.tolist(), REPLACEMENT_POLICY)
    causes |= dict.fromkeys(rows[never_evicted(snapshot, rows)].tolist(), TOLERATION)
    causes |= dict.fromkeys(rows[table.flags[rows] & REPLACEABLE == 0].tolist(), NO_CONTROLLER)
    with_volumes = (row for row in rows[table.has_volumes[rows]].tolist() if row not in causes)
    return causes | {row: VOLUME for row in with_volumes if _keeps_its_volume(snapshot, row)}


class LostPods(NamedTuple):
    """The pods on the nodes that are down now."""

    replaced: Ints  # they need room on other nodes
    stuck: dict[int, str]  # the others, with the cause. A StatefulSet's may be Terminating already

    @property
    def rows(self) -> Ints:
        return np.append(self.replaced, np.array(list(self.stuck), np.int64))


_NONE_LOST = LostPods(NO_ROWS, {})


def lost_pods(snapshot: Snapshot) -> LostPods:
    def found() -> LostPods:
        rows, flags = np.flatnonzero(pods_on(snapshot, snapshot.nodes.down)), snapshot.pods.table.flags
        rows = rows[flags[rows] & (DAEMON | STATIC) == 0]
        causes = not_replaced(snapshot, rows)
        stuck = {row: cause for row, cause in causes.items() if cause == STATEFUL_SET or not flags[row] & TERMINATING}
        return LostPods(np.setdiff1d(snapshot.pods.table.staying(rows), np.array(list(stuck), np.int64)), stuck)

    return snapshot.pods.memo.get(lost_pods, found) if snapshot.nodes.down.any() else _NONE_LOST


def why_stuck(cause: str) -> str:
    """Say why a pod on a node that is down has no replacement."""
    why = {
        STATEFUL_SET: "the StatefulSet replaces the pod only once the node or the pod has been deleted",
        REPLACEMENT_POLICY: "the Job replaces the pod only once the node or the pod has been deleted",
        TOLERATION: "the pod tolerates the node's taint with no tolerationSeconds, so it is not evicted",
        VOLUME: "the pod's volume stays attached there until the node or the pod has been deleted",
        NO_CONTROLLER: "no controller replaces the pod",
    }
    return f"the pod's node is down, and {why[cause]}"
