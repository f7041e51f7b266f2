"""NodeUnschedulable: cordons."""

from __future__ import annotations

from collections.abc import Iterator

from exporter.fit.rules import Only, Reason, Rule
from exporter.fit.scene import Scene
from exporter.model.pod import Taint

CORDONED = Reason("NodeUnschedulable", "node(s) were unschedulable")
_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


def rules(scene: Scene) -> Iterator[Rule]:
    if not any(toleration.tolerates(_CORDON) for toleration in scene.pod.spec.tolerations):
        yield Only(CORDONED, ~scene.nodes.cordoned)
