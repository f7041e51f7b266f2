"""Added nodes as a what-if: imaginary copies of a real one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from itertools import count, islice

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, NONE, Ints
from exporter.cluster.new_pods import NewPods
from exporter.cluster.nodes import CLONE_MARK
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import HOSTNAME
from exporter.cluster.what_if import WhatIf
from exporter.model.errors import InputError, shown
from exporter.model.objects import Node, NodeMeta, NodeSpec
from exporter.model.pod import Pod, Taint
from exporter.model.words import did_you_mean
from exporter.whatif.node_pods import NodePods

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
    taints = tuple(taint for taint in original.spec.taints if not is_passing(taint))
    return Node(NodeMeta(name, labels=labels), NodeSpec(taints=taints), original.status)


def add_clones(what_if: WhatIf, source: Snapshot, clones: Mapping[str, int], diagnostics: Diagnostics) -> None:
    """Append so many nodes like each named one, healthy and empty but for their static and DaemonSet pods.

    The originals are looked up in `source`, so that a node which the what-if has removed can be replaced by its clones.
    The models take turns. Bulk placement breaks ties by row, and would otherwise fill one zone before the next.
    """
    nodes, pods, start = list[Node](), list[tuple[Pod, Ints]](), len(what_if.snapshot.nodes)
    turns = np.concatenate([NO_ROWS, *(np.arange(wanted) / max(wanted, 1) for wanted in clones.values())])
    order = turns.argsort(kind="stable")
    rows = start + order.argsort()
    for name, wanted in clones.items():
        if (row := source.nodes.row(name)) == NONE:
            raise InputError(f"there is no node {shown(name)} to clone{did_you_mean(name, source.nodes.names)}")
        numbered = (f"{name}{CLONE_MARK}{number}" for number in count(1))
        names = islice((clone for clone in numbered if what_if.snapshot.nodes.row(clone) == NONE), wanted)
        hosts = rows[len(nodes) : len(nodes) + wanted]
        nodes += (clone_of(source.nodes.objects[row], clone) for clone in names)
        if wanted:
            own_pods, found = source.memo.get((NodePods, name), partial(_pods_of_clone, source, nodes[-wanted], row))
            pods += ((pod, hosts) for pod in own_pods)
            diagnostics.absorb(found)
    if nodes:
        what_if.append_nodes([nodes[index] for index in order.tolist()])
    if pods:
        new = NewPods(what_if.snapshot.pods.table)
        pod_rows = [row for pod, hosts in pods for row in new.add(pod, len(hosts))]
        what_if.take_in(new)
        what_if.bind(pod_rows, np.concatenate([hosts for _, hosts in pods]))


def _pods_of_clone(source: Snapshot, clone: Node, original: int) -> tuple[list[Pod], Diagnostics]:
    diagnostics = Diagnostics(source.unreadable)
    return NodePods(source, diagnostics).of_new_node(clone, original), diagnostics
