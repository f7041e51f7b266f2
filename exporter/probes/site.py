"""Where a pod's nodes are, in the words by which people know them, and what keeps the pod off them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NONE, Mask
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import Topology
from exporter.fit.cycle_state import CycleState
from exporter.fit.filters.node_affinity import MISMATCH, selected_nodes
from exporter.fit.filters.taint_toleration import UNTOLERATED, tolerated_nodes
from exporter.fit.rules import Reason
from exporter.model.kinds import PVCS, PVS
from exporter.model.meta import Labels
from exporter.model.requests import is_extended
from exporter.pending.diagnosis import refused_rows
from exporter.pending.more_nodes import ZONE, meant_for, room_if_empty
from exporter.pools.pools import pools_of
from exporter.probes.out_of_service import DOWN_TAINTS, OutOfService, cordoned_for, tainted_with, unhealthy_for

# As in karpenter.sh/nodepool, eks.amazonaws.com/nodegroup, cloud.google.com/gke-nodepool, agentpool and plain pool.
_POOL_LABEL = re.compile(r"(.*/)?((gke-)?node-?pool|node-?group(-name)?|agentpool|pool(-name)?|instancegroup)")
_ROLE = "node-role.kubernetes.io/"


class Site(NamedTuple):
    pool: str = ""  # that most of the nodes are in; empty where they name none
    down_zone: str = ""  # where the pod could otherwise run
    is_too_large: bool = False  # none of its nodes would take the pod even if it were empty
    out_of_service: OutOfService = OutOfService()
    kept_off_by: Reason | None = None  # its node selector or a taint, where that leaves it no node at all


def _pool_names(snapshot: Snapshot) -> Topology:
    """A label is preferred to an autoscaler's group, of which one pool often has one for each zone."""
    nodes = snapshot.nodes
    keys = sorted(filter(_POOL_LABEL.fullmatch, nodes.label_keys))
    groups = {row: pool.name for pool in reversed(pools_of(snapshot).all) for row in pool.members.tolist()}
    roles = sorted(key for key in nodes.label_keys if key.startswith(_ROLE))

    def name(row: int, labels: Labels) -> str | None:
        by_role = (key.removeprefix(_ROLE) for key in roles if key in labels)
        return next(filter(None, map(labels.get, keys)), None) or groups.get(row) or next(by_role, None)

    return Topology.of(name(row, each.metadata.labels) for row, each in enumerate(nodes.objects))


def _zones_of_waiting_volumes(snapshot: Snapshot) -> Iterator[str]:
    table = snapshot.pods.table
    for row in table.packed_volumes.keys() & refused_rows(snapshot).tolist():
        for named in filter(None, (each.persistent_volume_claim for each in table.volumes_of(row))):
            claim = snapshot[PVCS].get(named.claim_name, table.namespace_of(row))
            volume = claim and snapshot[PVS].get(claim.spec.volume_name)
            required = volume and volume.spec.node_affinity.required
            for term in required.node_selector_terms if required and not required.node_selector_terms[1:] else ():
                zonal = (
                    each for each in term.match_expressions if each.key.endswith("/zone") and each.operator == "In"
                )
                yield from (each.values[0] for each in zonal if len(each.values) == 1)


def _down_zones(snapshot: Snapshot) -> dict[str, Mask | None]:
    """Those with most of their nodes down, and those nodes. None where a cloud has deleted them and left the disks."""
    zones, is_down = snapshot.nodes.topology(ZONE), tainted_with(snapshot.nodes, DOWN_TAINTS)
    mostly = np.flatnonzero((zones.sum(np.where(is_down, 1, -1)) > 0)[:NONE]).tolist()
    gone = set(_zones_of_waiting_volumes(snapshot)).difference(zones.names) if zones.names else ()
    return {zones.names[each]: is_down & (zones.domain == each) for each in mostly} | dict.fromkeys(sorted(gone))


def _pools(cluster: Snapshot) -> Topology:
    return cluster.memo.get(_pool_names, lambda: _pool_names(cluster))


def pool_of_most(nodes: Mask, cluster: Snapshot) -> str:
    """The pool that has most of these nodes; empty if most are in none."""
    pools = _pools(cluster)
    counts = np.bincount(pools.domain[nodes] + 1, minlength=1)  # the first is of the nodes in no pool
    return "" if (most := int(counts.argmax())) == 0 else pools.names[most - 1]


def node_labels(cluster: Snapshot) -> list[tuple[str, str, str]]:
    """Each node's name, zone and pool."""

    def values(topology: Topology) -> list[str]:
        return list(np.append(topology.values, "")[topology.domain])

    def compute() -> list[tuple[str, str, str]]:
        nodes = cluster.nodes
        return list(zip(nodes.names, values(nodes.topology(ZONE)), values(_pools(cluster)), strict=True))

    return cluster.memo.get(node_labels, compute)


def _kept_off_by(state: CycleState, usable: Mask, large_enough: Mask) -> Reason | None:
    """For a pod that none of its `usable` nodes is large enough for."""
    nodes, selected = state.nodes, selected_nodes(state)
    if selected is not None and len(nodes) and not selected.any():
        return MISMATCH
    wanted = nodes.everywhere() if selected is None else selected
    tainted = wanted & ~tolerated_nodes(state)
    if not usable.any():
        return UNTOLERATED if len(nodes) and np.array_equal(tainted, wanted) else None
    # A pod that asks for a GPU is meant for the nodes that have one. One that is merely too large is not.
    asks_for_devices = bool(state.pod.spec.resource_claims) or any(
        is_extended(name) and not nodes.allocatable(name)[usable].any() for name in state.pod.requests
    )
    return UNTOLERATED if asks_for_devices and (tainted & large_enough).any() else None


def site_of(state: CycleState, among: Mask, cluster: Snapshot) -> Site:
    """`among` are the nodes that lack room for the pod."""
    if state.nodes is not cluster.nodes:  # a what-if with other nodes
        return Site()
    down = cluster.memo.get(_down_zones, lambda: _down_zones(cluster))
    down_zone = next((zone for zone, nodes in down.items() if nodes is None or (nodes & meant_for(state)).any()), "")
    large_enough, cordoned, unhealthy = room_if_empty(state) > 0, cordoned_for(state), unhealthy_for(state)
    out, out_of_service = cordoned | unhealthy, OutOfService()
    if out.any():
        out &= meant_for(state)
    usable = among | out
    suitable = usable & large_enough
    if (out := out & large_enough).any():
        counts = (int(np.count_nonzero(nodes)) for nodes in (out, out & cordoned, out & unhealthy, suitable))
        out_of_service = OutOfService._make((*counts, pool_of_most(out, cluster)))
    if suitable.any():
        return Site(pool_of_most(suitable, cluster), down_zone, False, out_of_service)
    return Site("", down_zone, bool(usable.any()), kept_off_by=_kept_off_by(state, usable, large_enough))
