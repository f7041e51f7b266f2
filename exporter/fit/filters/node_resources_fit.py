"""NodeResourcesFit: each requested resource, and a pod slot, against what is allocatable and unclaimed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exporter.cluster.columns import Ints
from exporter.fit.rules import Detail, PerNode, Placement, Reason, Rule
from exporter.fit.scene import Scene
from exporter.model.quantity import INT64_MAX, approximate_units, format_units

INSUFFICIENT = "InsufficientResource"


@dataclass(kw_only=True)
class Enough(PerNode):
    needed: int
    free: Ints
    allocatable: Ints

    def details(self, placement: Placement) -> Detail:
        resource = self.reason.resource
        needs = f"needs {format_units(resource, self.needed)} {'pod slot' if resource == 'pods' else resource}"

        def describe(node: int) -> str:
            left = approximate_units(resource, int(self.free[node]) - self.needed * int(placement.copies[node]))
            return f"{needs}, {left} free of {approximate_units(resource, int(self.allocatable[node]))}"

        return describe


def free_amounts(scene: Scene, resource: str) -> Ints:
    free = scene.snapshot.pods.free(resource)
    return np.maximum(free - scene.nominees.used(resource), 0) if scene.nominees else free


def rules(scene: Scene) -> Iterator[Rule]:
    for resource, needed in {"pods": 1, **scene.pod.requests}.items():
        reason = Reason(INSUFFICIENT, "Too many pods" if resource == "pods" else f"Insufficient {resource}", resource)
        free = free_amounts(scene, resource)
        most = free if needed == 1 else free // needed if needed <= INT64_MAX else np.zeros_like(free)
        yield Enough(reason, most, needed=needed, free=free, allocatable=scene.nodes.allocatable(resource))
