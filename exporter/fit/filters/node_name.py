"""NodeName: a pod that names its node."""

from __future__ import annotations

from collections.abc import Iterator

from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import NodeMask, Reason, Rule
from exporter.model.selectors import Requirement

OTHER_NODE = Reason("NodeAffinity", "node(s) didn't match the requested node name")
REASONS = (OTHER_NODE,)


def rules(state: CycleState) -> Iterator[Rule]:
    if name := state.pod.spec.node_name:
        yield NodeMask(OTHER_NODE, state.nodes.by_name.accepted(Requirement("", "In", (name,))))
