"""NodeResourcesFit: each requested resource, and a pod slot, against what is allocatable and unclaimed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exporter.cluster.columns import Ints
from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import Detail, NodeCap, Placement, Reason, Rule
from exporter.model.quantity import INT64_MAX, approximate_units, format_units

INSUFFICIENT = "InsufficientResource"


@dataclass(kw_only=True)
class ResourceCap(NodeCap):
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


def free_amounts(state: CycleState, resource: str) -> Ints:
    free = state.snapshot.pods.free(resource)
    return np.maximum(free - state.nominees.used(resource), 0) if state.nominees else free


def rules(state: CycleState) -> Iterator[Rule]:
    for resource, needed in {"pods": 1, **state.pod.requests}.items():
        reason = Reason(INSUFFICIENT, "Too many pods" if resource == "pods" else f"Insufficient {resource}", resource)
        free = free_amounts(state, resource)
        most = free if needed == 1 else free // needed if needed <= INT64_MAX else np.zeros_like(free)
        yield ResourceCap(reason, most, needed=needed, free=free, allocatable=state.nodes.allocatable(resource))
