"""TaintToleration: every NoSchedule and NoExecute taint needs a toleration."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import Mask
from exporter.cluster.nodes import NodeTable
from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import NodeMask, Reason, Rule
from exporter.model.pod import Taint, Toleration

UNTOLERATED = Reason("UntoleratedTaint", "node(s) had untolerated taint(s)")
REASONS = (UNTOLERATED,)


def untolerated(taints: tuple[Taint, ...], tolerations: tuple[Toleration, ...]) -> Iterator[Taint]:
    for taint in taints:
        if taint.effect != "PreferNoSchedule" and not any(toleration.tolerates(taint) for toleration in tolerations):
            yield taint


def tolerated_nodes(state: CycleState) -> Mask:
    tolerations = state.pod.spec.tolerations
    state.budget.spend(len(state.nodes.taint_sets[0]) * len(tolerations) // 200)

    def compute(nodes: NodeTable) -> Mask:
        sets, column = nodes.taint_sets
        return np.array([not any(untolerated(taints, tolerations)) for taints in sets], np.bool_)[column]

    return state.nodes.column(("tolerated", tolerations), compute)


def rules(state: CycleState) -> Iterator[Rule]:
    def describe(node: int) -> str:
        return ", ".join(map(str, untolerated(state.nodes.objects[node].spec.taints, state.pod.spec.tolerations)))

    yield NodeMask(UNTOLERATED, tolerated_nodes(state), describe)
