"""NodeDeclaredFeatures: a node's kubelet must declare each feature that the pod needs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import Mask
from exporter.cluster.nodes import NodeTable
from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import NodeMask, Reason, Rule
from exporter.model import features
from exporter.model.pod import PodSpec, TemplateSpec
from exporter.model.version import Version

NOT_DECLARED = Reason("NodeFeatures", "node(s) didn't match Pod's required features")
REASONS = (NOT_DECLARED,)


def _needed(spec: PodSpec, version: Version) -> Iterator[str]:
    if spec.restarts_all_containers and (version.has(features.CONTAINER_RESTART_RULES) or not version.is_known):
        yield features.RESTART_ALL_CONTAINERS.name
    if spec.host_network and not spec.host_users:
        yield features.USER_NAMESPACE_HOST_NETWORK.name
    written = spec.containers + spec.init_containers if isinstance(spec, TemplateSpec) else ()
    if any(container.volume_mounts for container in written) and version.has(
        features.BIND_MOUNT_OPTIONS
    ):  # or they are dropped
        yield features.BIND_MOUNT_OPTIONS.name


def _declaring(nodes: NodeTable, names: frozenset[str]) -> Mask:
    def compute(table: NodeTable) -> Mask:
        return np.array([names.issubset(node.status.declared_features) for node in table.objects], np.bool_)

    return nodes.column(("declares", names), compute)


def rules(state: CycleState) -> Iterator[Rule]:
    version, gate = state.snapshot.version, features.NODE_DECLARED_FEATURES
    if not (needed := frozenset(_needed(state.pod.spec, version))):
        return
    allowed = _declaring(state.nodes, needed)
    if version.has(gate) or (version.allows(gate) and allowed.any()):
        yield NodeMask(NOT_DECLARED, allowed, lambda _node: f"the pod requires {', '.join(sorted(needed))}")
