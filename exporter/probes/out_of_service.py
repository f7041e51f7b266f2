"""Nodes that are cordoned or unhealthy, and whether they are why a pod lacks room."""

from __future__ import annotations

from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import msgspec
import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Mask
from exporter.cluster.nodes import NodeTable
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters.taint_toleration import untolerated
from exporter.model.pod import CORDON, DOWN_TAINTS, Toleration

_CONDITION_TAINTS = (
    *DOWN_TAINTS,
    *(f"node.kubernetes.io/{name}" for name in ("memory-pressure", "disk-pressure", "pid-pressure")),
    "node.kubernetes.io/network-unavailable",
)
_MOST_COPIES = 1_000_000  # far more than any cluster runs


class OutOfServiceCause(StrEnum):
    """The way in which nodes are out of service."""

    CORDONED = "NodesCordoned"
    UNHEALTHY = "NodesUnhealthy"


class RoomRegained(NamedTuple):
    """How many more copies would fit if nodes were back in service."""

    with_all: int = 0
    by_uncordoning: int = 0


class OutOfService(NamedTuple):
    """How many of the nodes that suit a pod are out of service. A node can be both cordoned and unhealthy."""

    nodes: int = 0
    cordoned: int = 0
    unhealthy: int = 0
    suitable: int = 0  # the nodes that suit the pod, in service or not
    pool: str = ""  # that most of those out of service are in

    @property
    def of_most_nodes(self) -> OutOfServiceCause | None:
        """The commoner of the two causes, if half of the pod's nodes or more are out of service."""
        if not self.nodes or 2 * self.nodes < self.suitable:
            return None
        return OutOfServiceCause.CORDONED if self.cordoned > self.unhealthy else OutOfServiceCause.UNHEALTHY

    def behind_shortage(self, lacking: int, regained: RoomRegained) -> OutOfServiceCause | None:
        """Return them as the cause if they would give half of what is lacking, or are most nodes and give any."""
        if not regained.with_all:
            return self.of_most_nodes if self.nodes == self.suitable else None
        if 2 * regained.with_all < lacking and not self.of_most_nodes:
            return None
        is_cordon = regained.by_uncordoning >= lacking or 2 * regained.by_uncordoning >= regained.with_all
        return OutOfServiceCause.CORDONED if is_cordon else OutOfServiceCause.UNHEALTHY


def tainted_with(nodes: NodeTable, keys: tuple[str, ...], tolerations: tuple[Toleration, ...] = ()) -> Mask:
    """The nodes that have a taint with one of these keys, which the tolerations do not cover."""

    def compute(table: NodeTable) -> Mask:
        taint_sets, column = table.taint_sets
        is_tainted = [any(taint.key in keys for taint in untolerated(taints, tolerations)) for taints in taint_sets]
        return np.array(is_tainted, np.bool_)[column]

    return nodes.column(("tainted with", keys, tolerations), compute)


def cordoned_for(state: CycleState) -> Mask:
    if any(toleration.tolerates(CORDON) for toleration in state.pod.spec.tolerations):
        return state.nodes.everywhere(False)
    return state.nodes.cordoned


def unhealthy_for(state: CycleState) -> Mask:
    return tainted_with(state.nodes, _CONDITION_TAINTS, state.pod.spec.tolerations)


def room_regained(pod: Candidate, snapshot: Snapshot) -> RoomRegained:
    """Count the copies that nodes out of service would add, by letting the pod tolerate their taints."""

    def copies_tolerating(*keys: str) -> int:
        tolerations = (*pod.spec.tolerations, *(Toleration(key, "Exists") for key in keys))
        tolerant = replace(pod, spec=msgspec.structs.replace(pod.spec, tolerations=tolerations))
        fit = Fit(CycleState(snapshot, tolerant, Diagnostics(), Budget()))
        return int(fit.first(_MOST_COPIES, thorough=False).sum())

    try:
        today = copies_tolerating()
        with_all = uncordoned = copies_tolerating(CORDON.key, *_CONDITION_TAINTS)
        if tainted_with(snapshot.nodes, _CONDITION_TAINTS).any():
            uncordoned = copies_tolerating(CORDON.key)
    except OverBudgetError:  # the count itself stands, with a less precise cause
        return RoomRegained()
    return RoomRegained(max(with_all - today, 0), max(uncordoned - today, 0))
