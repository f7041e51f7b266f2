"""NodeUnschedulable: cordons."""

from __future__ import annotations

from collections.abc import Iterator

from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import NodeMask, Reason, Rule
from exporter.model.pod import CORDON

CORDONED = Reason("NodeUnschedulable", "node(s) were unschedulable")
REASONS = (CORDONED,)


def rules(state: CycleState) -> Iterator[Rule]:
    if not any(toleration.tolerates(CORDON) for toleration in state.pod.spec.tolerations):
        yield NodeMask(CORDONED, ~state.nodes.cordoned)
