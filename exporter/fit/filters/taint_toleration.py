"""TaintToleration: every NoSchedule and NoExecute taint needs a toleration."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import Mask
from exporter.fit.rules import Only, Reason, Rule
from exporter.fit.scene import Scene
from exporter.model.pod import Taint, Toleration

UNTOLERATED = Reason("UntoleratedTaint", "node(s) had untolerated taint(s)")


def _untolerated(taints: tuple[Taint, ...], tolerations: tuple[Toleration, ...]) -> Iterator[Taint]:
    for taint in taints:
        if taint.effect != "PreferNoSchedule" and not any(each.tolerates(taint) for each in tolerations):
            yield taint


def tolerated_nodes(scene: Scene) -> Mask:
    tolerations = scene.pod.spec.tolerations
    sets, column = scene.nodes.taint_sets
    scene.budget.spend(len(sets) * len(tolerations) // 200)

    def compute() -> Mask:
        return np.array([not any(_untolerated(taints, tolerations)) for taints in sets], np.bool_)[column]

    return scene.nodes.memo.get(("tolerated", tolerations), compute)


def rules(scene: Scene) -> Iterator[Rule]:
    def describe(node: int) -> str:
        return ", ".join(map(str, _untolerated(scene.nodes.objects[node].spec.taints, scene.pod.spec.tolerations)))

    yield Only(UNTOLERATED, tolerated_nodes(scene), describe)
