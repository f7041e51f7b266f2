"""Finds the nodes that a pod is meant for, and those that are large enough for it, however full they are."""

import numpy as np

from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.devices.pod_claims import served_by_devices
from exporter.cluster.what_if import WhatIf
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS
from exporter.fit.filters.node_affinity import selected_nodes
from exporter.fit.filters.node_resources_fit import checked_requests
from exporter.fit.filters.taint_toleration import untolerated
from exporter.model.quantity import INT64_MAX
from exporter.whatif.clones import is_passing


def _room_by_devices(state: CycleState) -> Ints:
    """Return each node's room for the pod if all its devices were free."""
    emptied = WhatIf(state.snapshot)
    emptied.evict(np.flatnonzero(state.snapshot.pods.node != NONE))
    return Fit(state.on(emptied.snapshot), [plugin for plugin in PLUGINS if plugin.name == "DynamicResources"]).room


def meant_for(state: CycleState) -> Mask:
    """Return the nodes that would be eligible for the pod if they were healthy, and not cordoned."""
    (sets, column), selected, tolerations = state.nodes.taint_sets, selected_nodes(state), state.pod.spec.tolerations
    usable = np.array([all(map(is_passing, untolerated(taints, tolerations))) for taints in sets], np.bool_)[column]
    return usable if selected is None else usable & selected


def room_if_empty(state: CycleState) -> Ints:
    """Return how many copies each node would take if it were empty, going by its resources and devices alone."""
    snapshot, nodes, pod = state.snapshot, state.nodes, state.pod
    copies = nodes.allocatable("pods")
    served, spec = served_by_devices(snapshot, pod.requests), state.pod.spec
    for resource, amount in checked_requests(state).items():
        most = np.minimum(copies, nodes.allocatable(resource) // min(amount, INT64_MAX))
        copies = np.where(served[resource].nodes, copies, most) if resource in served else most
    if spec.resource_claims or served:
        copies = np.minimum(copies, _room_by_devices(state))
    return copies


def large_enough_nodes(state: CycleState) -> Mask:
    """Return the nodes that would take a copy if they were empty."""
    if state.pod.spec.resource_claims or served_by_devices(state.snapshot, state.pod.requests):
        return room_if_empty(state) > 0
    large_enough = state.nodes.allocatable("pods") > 0
    for resource, amount in checked_requests(state).items():
        large_enough &= state.nodes.allocatable(resource) >= min(amount, INT64_MAX)
    return large_enough
