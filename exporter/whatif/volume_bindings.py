"""The volumes that claims get during a trial: which static PVs are taken, and where each claim can be used."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import ZONE
from exporter.fit.claims import Unbound
from exporter.fit.cycle_state import CycleState
from exporter.fit.storage import FreePVs, PVTopology, new_volume_labels, suitable_volumes
from exporter.model.kinds import PVS
from exporter.model.selectors import NodeSelectorTerm, equalities
from exporter.whatif.pod_infos import ClaimKey
from exporter.whatif.ties import Terms


class VolumeBinding(NamedTuple):
    volume: str  # the static PV; empty for a provisioned one
    reach: Terms  # none for every node
    outlives_pod: bool


class VolumeBindings:
    """The PVs that a trial has bound to claims. A claim stays unbound in the what-if.

    So a pod that mounts it again is offered its PV, and held to its reach.
    """

    def __init__(self) -> None:
        self._bound: dict[ClaimKey, VolumeBinding] = {}
        self._taken: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self._bound)

    def copy(self) -> VolumeBindings:
        other = VolumeBindings()
        other._bound, other._taken = dict(self._bound), self._taken
        return other

    def reaches(self, claims: list[ClaimKey]) -> list[Terms]:
        return [binding.reach for claim in claims if (binding := self._bound.get(claim)) and binding.reach]

    def lasting_reaches(self, claims: list[ClaimKey]) -> list[Terms]:
        """Return the node affinities that the pod's replacement would be held to."""
        return self.reaches([claim for claim in claims if claim in self._bound and self._bound[claim].outlives_pod])

    def as_seen_by(self, claims: list[ClaimKey], snapshot: Snapshot) -> Snapshot:
        hidden = self._taken.difference(self._bound[claim].volume for claim in claims if claim in self._bound)
        if not hidden:
            return snapshot
        return dataclasses.replace(snapshot, catalogs={**snapshot.catalogs, PVS: snapshot[PVS].without(hidden)})

    def bind(self, claims: list[ClaimKey], state: CycleState, node: int) -> None:
        for key, unbound in zip(claims, state.claims.unbound, strict=False):
            if key not in self._bound:
                binding = self._bound[key] = _binding(unbound, state.on(self.as_seen_by([], state.snapshot)), node)
                self._taken |= {binding.volume} if binding.volume else set()

    def release(self, claims: list[ClaimKey]) -> None:
        """Release a pod's ephemeral volumes. Its PV is not offered again, as that takes a person or a while."""
        for key in claims:
            if key in self._bound and not self._bound[key].outlives_pod:
                del self._bound[key]


def _binding(unbound: Unbound, state: CycleState, node: int) -> VolumeBinding:
    # A StatefulSet's claim template has a name, and an ephemeral volume's may not.
    outlives_pod = bool(unbound.claim.metadata.name)
    if suitable_volumes(state, unbound):
        pvs = PVTopology(state, [unbound])
        for index in FreePVs(pvs).pick(int(pvs.node_group[node]))[0]:
            volume = pvs.volumes[index]
            required = volume.spec.node_affinity.required
            return VolumeBinding(volume.metadata.name, required.node_selector_terms if required else (), outlives_pod)
    labels = new_volume_labels(state, [unbound], node)
    if labels is None:  # no CSINode says. Most volumes that one node mounts at a time are zonal
        zone = state.nodes.objects[node].metadata.labels.get(ZONE)
        labels = ((ZONE, zone),) if zone and "ReadWriteMany" not in unbound.claim.spec.access_modes else ()
    return VolumeBinding("", (NodeSelectorTerm(equalities(dict(labels))),) if labels else (), outlives_pod)
