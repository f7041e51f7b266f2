"""Describes the nodes that suit a pod: their pool, and those of them that are down, cordoned or unhealthy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NONE, Mask
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import ZONE
from exporter.fit.cycle_state import CycleState
from exporter.model.kinds import PVCS, PVS
from exporter.model.pod import UNREACHABLE
from exporter.pending.diagnosis import refused_rows
from exporter.pending.suitable_nodes import large_enough_nodes, meant_for
from exporter.pools.names import pool_of_most
from exporter.probes.out_of_service import OutOfService, cordoned_for, unhealthy_for
from exporter.whatif.taint_eviction import lost_pods


class PodNodes(NamedTuple):
    """The nodes that suit a pod."""

    pool: str = ""  # that most of them are in; empty where they name none
    down_zone: str = ""  # where the pod could otherwise run
    out_of_service: OutOfService = OutOfService()


def _zones_of_waiting_volumes(snapshot: Snapshot) -> Iterator[str]:
    table = snapshot.pods.table
    for row in table.packed_volumes.keys() & refused_rows(snapshot).tolist():
        for named in filter(None, (mounted.persistent_volume_claim for mounted in table.volumes_of(row))):
            claim = snapshot[PVCS].get(named.claim_name, table.namespace_of(row))
            volume = claim and snapshot[PVS].get(claim.spec.volume_name)
            required = volume and volume.spec.node_affinity.required
            for term in required.node_selector_terms if required and not required.node_selector_terms[1:] else ():
                zonal = (
                    requirement
                    for requirement in term.match_expressions
                    if requirement.key.endswith("/zone") and requirement.operator == "In"
                )
                yield from (requirement.values[0] for requirement in zonal if len(requirement.values) == 1)


def _down_zones(snapshot: Snapshot) -> dict[str, Mask | None]:
    """Return the zones with most of their nodes down, and those nodes.

    None where a cloud has deleted them and left the disks.
    """
    nodes, zones = snapshot.nodes, snapshot.nodes.topology(ZONE)
    # A node that is not ready and runs no workload may only just have joined, so it does not outvote a healthy one.
    has_failed = nodes.tainted_with((UNREACHABLE,)) | (snapshot.pods.count(lost_pods(snapshot).rows) > 0)
    healthy = zones.sum(np.where(nodes.down, 0, 1))
    down = np.flatnonzero(((zones.sum(np.where(has_failed, 1, 0)) > healthy) | (healthy == 0))[:NONE]).tolist()
    gone = set(_zones_of_waiting_volumes(snapshot)).difference(zones.names) if zones.names else ()
    return {zones.names[zone]: nodes.down & (zones.domain == zone) for zone in down} | dict.fromkeys(sorted(gone))


def nodes_of_pod(state: CycleState, among: Mask, cluster: Snapshot) -> PodNodes:
    """Describe the nodes that suit a pod. `among` are the nodes that lack room for the pod."""
    if state.nodes is not cluster.nodes:  # a what-if with other nodes
        return PodNodes()
    down = cluster.memo.get(_down_zones, lambda: _down_zones(cluster))
    down_zone = next((zone for zone, nodes in down.items() if nodes is None or (nodes & meant_for(state)).any()), "")
    large_enough, cordoned, unhealthy = large_enough_nodes(state), cordoned_for(state), unhealthy_for(state)
    out, out_of_service = cordoned | unhealthy, OutOfService()
    if out.any():
        out &= meant_for(state)
    suitable = (among | out) & large_enough
    if (out := out & large_enough).any():
        counts = (int(np.count_nonzero(nodes)) for nodes in (out, out & cordoned, out & unhealthy, suitable))
        out_of_service = OutOfService._make((*counts, pool_of_most(out, cluster)))
    return PodNodes(pool_of_most(suitable, cluster), down_zone, out_of_service)
