"""Added nodes as a what-if: imaginary copies of a real one."""

from __future__ import annotations

import difflib
from itertools import count, islice

import numpy as np
from msgspec.structs import replace

from exporter.cluster.columns import NONE
from exporter.cluster.pods import DAEMON, TERMINATING
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.model.errors import InputError, shown
from exporter.model.kinds import CSI_NODES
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


def _clone(original: Node, name: str) -> Node:
    meta = original.metadata
    own_names = (meta.name, meta.labels.get(_HOSTNAME))
    labels = {key: name if value in own_names else value for key, value in meta.labels.items()}
    taints = tuple(each for each in original.spec.taints if not each.key.startswith(_PASSING_TAINTS))
    return Node(Meta(name, labels=labels), NodeSpec(taints=taints), original.status)


def _daemon_pods(snapshot: Snapshot, node: int) -> list[Pod]:
    table = snapshot.pods.table
    pods = []
    for row in np.flatnonzero((snapshot.pods.node == node) & (table.flags & (DAEMON | TERMINATING) == DAEMON)).tolist():
        namespace, labels = table.labels_of(row)
        meta = Meta("", namespace, labels, owner_references=(Owner("DaemonSet", controller=True),))
        pods.append(Pod(meta, table.shape_of(row).spec))
    return pods


def add_clones(what_if: WhatIf, source: Snapshot, name: str, clones: int) -> None:
    """Add nodes like the named one, healthy and empty but for its DaemonSet pods.

    The original is looked up in `source`, so that a node which the what-if has removed can be replaced by its clones.
    """
    row = source.nodes.row(name)
    if row == NONE:
        close = difflib.get_close_matches(name, source.nodes.names, n=1)
        raise InputError(f"there is no node {shown(name)} to clone" + (f"; did you mean {close[0]}?" if close else ""))
    numbered = (f"{name}+{number}" for number in count(1))  # no real node has a plus in its name
    names = list(islice((each for each in numbered if what_if.snapshot.nodes.row(each) == NONE), clones))
    what_if.add_nodes(_clone(source.nodes.objects[row], each) for each in names)
    if csi_node := source[CSI_NODES].get(name):
        what_if.create(CSI_NODES, (replace(csi_node, metadata=replace(csi_node.metadata, name=each)) for each in names))
    daemons = _daemon_pods(source, row)
    what_if.bind(what_if.create_pods(daemons * clones), what_if.snapshot.nodes.rows(names).repeat(len(daemons)))
