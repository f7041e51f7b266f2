"""NodeResourcesFit: each requested resource, and a pod slot, against what is allocatable and unclaimed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ints, sum_by
from exporter.cluster.devices.pod_claims import served_by_devices
from exporter.cluster.snapshot import Snapshot
from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import Detail, NodeCap, Placement, Reason, Rule
from exporter.model.features import OVERHEAD_COUNTED_TWICE
from exporter.model.quantity import INT64_MAX, approximate_units, format_units
from exporter.model.resizes import resize_rule

INSUFFICIENT = "InsufficientResource"
_CHECKED_FIRST = {"pods": 0, "cpu": 1, "memory": 2, "ephemeral-storage": 3}  # in the scheduler's order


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


def may_doubt_overhead(snapshot: Snapshot) -> bool:
    return bool(snapshot.pods.table.shapes.resizing) and snapshot.version.is_undecided(OVERHEAD_COUNTED_TWICE)


def _doubt_doubled_overhead(state: CycleState, resource: str, needed: int) -> None:
    """Mark the answer as not exact if a node would take a further copy were its pods' overhead counted once."""
    pods, version = state.snapshot.pods, state.snapshot.version
    if not (may_doubt_overhead(state.snapshot) and (rule := resize_rule(version))):
        return
    shapes, rows = pods.table.shapes, pods.table.shaped(pods.table.shapes.resizing.keys())
    surplus = shapes.requests(resource, rule) - shapes.requests(resource, rule._replace(doubles_overhead=False))
    freed = sum_by(pods.node[rows], surplus[pods.table.shape[rows]], len(state.nodes) + 1)[:NONE]
    free = free_amounts(state, resource)
    if ((free + freed) // needed > free // needed).any():
        doubt = version.doubt_about(OVERHEAD_COUNTED_TWICE, "count a running pod's overhead twice")
        state.diagnostics.mark_inexact(doubt, leans_low=True)


def checked_requests(state: CycleState, node: int | None = None) -> dict[str, int]:
    """Return the requests, but for those that the profile ignores, or that devices serve on this node or all."""
    served = served_by_devices(state.snapshot, state.pod.requests)
    elsewhere = {
        name
        for name, by_devices in served.items()
        if (by_devices.nodes.all() if node is None else by_devices.nodes[node])
    }
    return {
        name: amount
        for name, amount in state.pod.requests.items()
        if not (name in elsewhere or state.profile.ignores(name))
    }


def rules(state: CycleState) -> Iterator[Rule]:
    served = served_by_devices(state.snapshot, state.pod.requests)
    requests = {"pods": 1, **checked_requests(state)}
    for resource in sorted(requests, key=lambda name: (_CHECKED_FIRST.get(name, len(_CHECKED_FIRST)), name)):
        needed = requests[resource]
        reason = Reason(INSUFFICIENT, "Too many pods" if resource == "pods" else f"Insufficient {resource}", resource)
        free = free_amounts(state, resource)
        most = free if needed == 1 else free // needed if needed <= INT64_MAX else np.zeros_like(free)
        if resource in served:
            most = np.where(served[resource].nodes, UNLIMITED, most)
        _doubt_doubled_overhead(state, resource, min(needed, INT64_MAX))
        yield ResourceCap(reason, most, needed=needed, free=free, allocatable=state.nodes.allocatable(resource))
