"""At binding, the API server copies a node's zone and region labels to the pod. A selector may tell the difference."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from exporter.cluster.columns import Mask, cells_of
from exporter.fit.cycle_state import CycleState
from exporter.model.features import POD_TOPOLOGY_LABELS
from exporter.model.meta import Labels
from exporter.model.selectors import LabelSelector

_COPIED = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
BOUND_LABELS = "a selector names the zone or region label, which each pod gets from its node only once it is scheduled"


def nodes_where(state: CycleState, selector: LabelSelector | None, test: Callable[[Labels], bool]) -> Mask | None:
    """The nodes on which a bound copy's labels pass the test. None where the selector sees no change."""
    if selector is None or not state.snapshot.version.has(POD_TOPOLOGY_LABELS):
        return None
    if not any(requirement.key in _COPIED for requirement in selector.requirements):
        return None
    members, cell = cells_of([state.nodes.topology(key).domain for key in _COPIED])
    labels = (state.nodes.objects[row].metadata.labels for row in members.tolist())
    passes = [test(state.pod.labels | {key: label[key] for key in _COPIED if key in label}) for label in labels]
    return np.array(passes, np.bool_)[cell]


def doubt_bound_labels(state: CycleState, selector: LabelSelector | None) -> None:
    """Mark the answer as not exact if a selector reads labels that a pod gets only when it is bound."""
    matches = nodes_where(state, selector, selector.matches) if selector else None
    if selector and matches is not None and (matches != selector.matches(state.pod.labels)).any():
        state.diagnostics.mark_inexact(BOUND_LABELS)
