"""NodeName: a pod that names its node."""

from __future__ import annotations

from collections.abc import Iterator

from exporter.fit.rules import Only, Reason, Rule
from exporter.fit.scene import Scene
from exporter.model.selectors import Requirement

OTHER_NODE = Reason("NodeAffinity", "node(s) didn't match the requested node name")


def rules(scene: Scene) -> Iterator[Rule]:
    if name := scene.pod.spec.node_name:
        yield Only(OTHER_NODE, scene.nodes.by_name.accepted(Requirement("", "In", (name,))))
