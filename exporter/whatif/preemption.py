"""Preemption as a what-if: evict the pods that the scheduler could evict for a pod, then count as usual.

The scheduler preempts on one node at a time, and only if the pod then passes every filter on that very node. For most
pods that comes to evicting everything of lower priority. Rules about other pods spare some:

- A pod with affinity to `app=db` loses its reason to be in a zone if the only `db` pod there is a victim. So nothing is
  evicted on that pod's node.
- A pod with anti-affinity to `app=db` by zone gets into the zone only by making room on the node of its `db` pod. With
  `db` pods on two nodes, or on one that would not take the pod anyway, they stay and keep the zone shut.
"""

from __future__ import annotations

import numpy as np

from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.devices.pod_claims import device_users, served_by_devices
from exporter.cluster.pods import STATIC
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf, pods_on
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters.inter_pod_affinity import (
    affinity_rows,
    existing_anti_affinity_rows,
    nodes_beside,
    selected_rows,
)


def _bound_below(snapshot: Snapshot, priority: int) -> Ints:
    rows = np.flatnonzero(snapshot.pods.table.priority < priority)
    return np.compress(snapshot.pods.node.take(rows) != NONE, rows)


def _next_lower(snapshot: Snapshot, priority: int) -> int | None:
    """Return the highest priority below this one that a pod on a node has."""
    rows = _bound_below(snapshot, priority)
    return int(snapshot.pods.table.priority.take(rows).max()) if len(rows) else None


def possible_victims(snapshot: Snapshot, below: int, spared: Mask | None = None) -> Ints:
    """Return the bound pods of lower priority. A static pod is no victim: its kubelet runs it whatever the API says."""
    rows = _bound_below(snapshot, below)
    may_go = snapshot.pods.table.flags.take(rows) & STATIC == 0
    return np.compress(may_go if spared is None else may_go & ~spared[rows], rows)


def _evicting(snapshot: Snapshot, up_to: int, spared: Mask | None = None) -> Snapshot:
    what_if = WhatIf(snapshot)
    what_if.evict(possible_victims(snapshot, up_to + 1, spared), frees_devices=False)
    return what_if.snapshot


def _nodes_with_needed_victims(state: CycleState, cleared: Snapshot) -> Mask:
    """Return the nodes that would lose the last pod in their domain that the pod has affinity to."""
    rows, terms = affinity_rows(state), state.pod.spec.affinity.pod_affinity.required
    still_near = np.all([nodes_beside(cleared.pods, term.topology_key, rows) for term in terms], axis=0)
    needed: Mask = (state.snapshot.pods.count(rows) > 0) & ~still_near
    return needed


def _in_the_way(state: CycleState) -> list[tuple[str, Ints]]:
    """The pods that anti-affinity, either way round, keeps the pod from, where a domain has several nodes."""

    def is_wide(key: str) -> bool:
        return not state.nodes.topology(key).is_per_node

    own = state.pod.spec.affinity.pod_anti_affinity.required
    found = [(term.topology_key, selected_rows(state, term)) for term in own if is_wide(term.topology_key)]
    return found + [(key, rows) for key, rows in existing_anti_affinity_rows(state).items() if is_wide(key)]


def _shielded(snapshot: Snapshot, key: str, rows: Ints, room: Ints) -> Ints:
    """Return the pods in the way that no preemption on a single node would clear out of their domain."""
    topology, hosts = snapshot.nodes.topology(key), np.minimum(snapshot.pods.count(rows), 1)
    stays_shut = (topology.sum(hosts) > 1) | (topology.sum(hosts * (room == 0)) > 0)
    stays_shut[NONE] = False
    shielded: Ints = rows[np.append(stays_shut[topology.domain], False)[snapshot.pods.node[rows]]]
    return shielded


def without_victims(state: CycleState, below: int, spared: Mask | None = None) -> Fit | None:
    """Return the pod's fit once the pods of priority below this are evicted; None if there are none."""
    snapshot = state.snapshot
    if (up_to := snapshot.pods.memo.get((_next_lower, below), lambda: _next_lower(snapshot, below))) is None:
        return None
    if spared is None:
        cleared = snapshot.pods.memo.get((_evicting, up_to), lambda: _evicting(snapshot, up_to))  # all probes share it
    else:
        cleared = _evicting(snapshot, up_to, spared)
    in_the_way, has_affinity = _in_the_way(state), bool(state.pod.spec.affinity.pod_affinity.required)
    if not (in_the_way or has_affinity):
        return Fit(state.on(cleared))
    staying = pods_on(
        snapshot, _nodes_with_needed_victims(state, cleared) if has_affinity else snapshot.nodes.everywhere(False)
    )
    staying |= False if spared is None else spared
    while True:  # a domain that stays shut leaves its nodes no room, which can shield pods under another key
        fit = Fit(state.on(_evicting(snapshot, up_to, staying) if staying.any() else cleared))
        shielded = [_shielded(snapshot, key, rows, fit.room) for key, rows in in_the_way]
        evicted = [rows[fit.state.snapshot.pods.node[rows] == NONE] for rows in shielded]
        if not any(map(len, evicted)):
            return fit
        staying[np.concatenate(evicted)] = True


def doubt_freed_devices(state: CycleState, cleared: Snapshot) -> None:
    """Mark the count as too low where victims hold devices. None is preempted for those, but each frees them."""
    pod, pods = state.pod, state.snapshot.pods
    if (users := device_users(cleared)) is None or not (
        pod.spec.resource_claims or served_by_devices(cleared, pod.requests)
    ):
        return
    holders = np.flatnonzero((pods.node != cleared.pods.node) & users[pods.table.shape])
    if len(holders) and (Fit(state.on(cleared)).room > Fit(state).room)[pods.node[holders]].any():
        state.diagnostics.mark_inexact("the devices of preempted pods are not counted as free", leans_low=True)
