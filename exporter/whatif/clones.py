"""Added nodes as a what-if: imaginary copies of a real one."""

from __future__ import annotations

import difflib
import re
from itertools import count, islice

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE
from exporter.cluster.nodes import CLONE_MARK
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.model.errors import InputError, shown
from exporter.model.objects import Node, NodeMeta, NodeSpec
from exporter.model.pod import Taint
from exporter.whatif.node_pods import NodePods

HOSTNAME = "kubernetes.io/hostname"
# A node may be named after its zone or its pool, and its clones are still in that one.
_SHARED_LABEL = re.compile(r"(topology|failure-domain\.beta|node)\.kubernetes\.io/|.*(pool|group)", re.IGNORECASE)

# Taints that describe one machine's passing state, which a new one would not share, or would lose once it has started.
_PASSING_TAINT = re.compile(
    r"""node\.kubernetes\.io/(not-ready|unreachable|unschedulable|network-unavailable|out-of-service|\w+-pressure)
    | node\.cloudprovider\.kubernetes\.io/.*
    | (ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler
    | (ignore|startup|status)-taint\.cluster-autoscaler\.kubernetes\.io/.*
    | karpenter\.sh/(disrupted|disruption|unregistered)
    | node\.cluster\.x-k8s\.io/(uninitialized|outdated-revision)
    | readiness\.k8s\.io/.*
    | .*/(agent-)?not-ready  # of a CNI or CSI driver, such as Cilium's
    | cloud\.google\.com/impending-node-termination
    | aws-node-termination-handler/.*
    | NodeWithImpairedVolumes""",
    re.VERBOSE,
)


def is_passing(taint: Taint) -> bool:
    return bool(_PASSING_TAINT.fullmatch(taint.key))


def own_name_labels(node: Node) -> list[str]:
    """The keys under which the node is a domain of its own. One that was only described has no name, and one key."""
    meta = node.metadata
    if not meta.name:
        return [HOSTNAME]
    names = (meta.name, meta.labels.get(HOSTNAME))
    return [key for key, value in meta.labels.items() if value in names and not _SHARED_LABEL.match(key)]


def clone_of(original: Node, name: str) -> Node:
    labels = original.metadata.labels | dict.fromkeys(own_name_labels(original), name)
    taints = tuple(each for each in original.spec.taints if not is_passing(each))
    return Node(NodeMeta(name, labels=labels), NodeSpec(taints=taints), original.status)


def add_clones(what_if: WhatIf, source: Snapshot, name: str, clones: int, diagnostics: Diagnostics) -> list[str]:
    """Add nodes like the named one, healthy and empty but for their static and DaemonSet pods. Returns the names.

    The original is looked up in `source`, so that a node which the what-if has removed can be replaced by its clones.
    """
    row = source.nodes.row(name)
    if row == NONE:
        close = difflib.get_close_matches(name, source.nodes.names, n=1)
        raise InputError(f"there is no node {shown(name)} to clone" + (f"; did you mean {close[0]}?" if close else ""))
    numbered = (f"{name}{CLONE_MARK}{number}" for number in count(1))
    names = list(islice((each for each in numbered if what_if.snapshot.nodes.row(each) == NONE), clones))
    nodes = [clone_of(source.nodes.objects[row], each) for each in names]
    what_if.add_nodes(nodes)
    pods = NodePods(source, diagnostics).of_new_node(nodes[0], row) if nodes else []
    what_if.bind(what_if.create_pods(pods * clones), what_if.snapshot.nodes.rows(names).repeat(len(pods)))
    return names
