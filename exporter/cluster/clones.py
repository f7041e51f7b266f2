"""Adds imaginary copies of a node to a state."""

from __future__ import annotations

import difflib

import numpy as np
from msgspec.structs import replace

from exporter.cluster.columns import NONE
from exporter.cluster.pods import DAEMON, TERMINATING
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.state import ClusterState
from exporter.model.errors import InputError, shown
from exporter.model.kinds import CSI_NODES, NODES, PODS
from exporter.model.meta import Meta, Owner
from exporter.model.objects import Node, NodeSpec
from exporter.model.pod import Pod

_HOSTNAME = "kubernetes.io/hostname"
# Taints that describe one machine's passing state, which a new one would not share.
_PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
)


def add_clones(state: ClusterState, snapshot: Snapshot, name: str, count: int) -> None:
    """Add nodes like the snapshot's named one, healthy and empty but for its DaemonSet pods."""
    row = snapshot.nodes.row(name)
    if row == NONE:
        close = difflib.get_close_matches(name, snapshot.nodes.names, n=1)
        raise InputError(f"there is no node {shown(name)} to clone" + (f"; did you mean {close[0]}?" if close else ""))
    original, table = snapshot.nodes.objects[row], snapshot.pods.table
    own_names = (name, original.metadata.labels.get(_HOSTNAME))
    spec = NodeSpec(taints=tuple(each for each in original.spec.taints if not each.key.startswith(_PASSING_TAINTS)))
    daemon_rows = np.flatnonzero((snapshot.pods.node == row) & (table.flags & (DAEMON | TERMINATING) == DAEMON))
    daemons = [(*table.labels_of(pod), table.shape_of(pod).spec) for pod in daemon_rows.tolist()]
    csi_node = snapshot[CSI_NODES].get(name)
    for number in range(1, count + 1):
        clone = f"{name}+{number}"  # no real node has a plus in its name
        labels = {key: clone if value in own_names else value for key, value in original.metadata.labels.items()}
        state.put(NODES, Node(Meta(clone, labels=labels), spec, original.status))
        if csi_node:
            state.put(CSI_NODES, replace(csi_node, metadata=replace(csi_node.metadata, name=clone)))
        for index, (namespace, pod_labels, pod_spec) in enumerate(daemons):
            meta = Meta(f"{clone}-{index}", namespace, pod_labels, owner_references=(Owner("DaemonSet", "", True),))
            state.put(PODS, Pod(meta, replace(pod_spec, node_name=clone)))
