"""VolumeZone: a bound volume's zone and region labels."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import Mask
from exporter.cluster.nodes import NodeTable
from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import NodeMask, Reason, Rule
from exporter.model.selectors import Requirement
from exporter.model.volumes import PersistentVolume

ZONE_CONFLICT = Reason("VolumeZone", "node(s) had no available volume zone")
REASONS = (ZONE_CONFLICT,)
# Each label that a volume may have, and the one to read on a node that lacks it.
_LABELS = {
    f"{prefix}/{name}": f"topology.kubernetes.io/{name}"
    for prefix in ("failure-domain.beta.kubernetes.io", "topology.kubernetes.io")
    for name in ("zone", "region")
}


def nodes_in_zone(nodes: NodeTable, volume: PersistentVolume) -> Mask | None:
    """Return the nodes that a volume's zone and region labels allow; None for a volume without such labels."""
    allowed = None
    for key in _LABELS.keys() & volume.metadata.labels.keys():
        zones = tuple(zone.strip() for zone in volume.metadata.labels[key].split("__"))
        if all(zones):
            own, fallback = (
                nodes.topology(label).accepted(Requirement("", "In", zones)) for label in (key, _LABELS[key])
            )
            matched = np.where(nodes.topology(key).labelled, own, fallback)
            allowed = matched if allowed is None else allowed & matched
    if allowed is None:
        return None
    unlabelled: Mask = ~np.any([nodes.topology(key).labelled for key in _LABELS], axis=0)
    return allowed | unlabelled


def rules(state: CycleState) -> Iterator[Rule]:
    for volume in state.claims.bound if state.pod.spec.volumes else ():
        if (allowed := nodes_in_zone(state.nodes, volume)) is not None:
            yield NodeMask(ZONE_CONFLICT, allowed)
