"""What placing needs to know of each pod, worked out once for all the what-ifs of one pod table."""

from __future__ import annotations

import dataclasses
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.label_keys import with_label_keys_merged
from exporter.cluster.columns import NO_ROWS, NONE, Ints, Mask, Memo
from exporter.cluster.devices.pod_claims import device_users
from exporter.cluster.nodes import NodeTable
from exporter.cluster.pending import Stage
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import Budget
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS
from exporter.fit.preferences import Preferences
from exporter.fit.storage import reach_of
from exporter.model.kinds import PVCS, PVS
from exporter.model.meta import pack
from exporter.model.pod import Affinity
from exporter.model.volumes import Volume

ClaimKey = tuple[str, str]  # namespace and name
BY_SIZE = [plugin for plugin in PLUGINS if not plugin.reads_pod_labels]
BY_LABELS = [plugin for plugin in PLUGINS if plugin.reads_pod_labels]
TOO_COMPLEX = "a pod has too many scheduling rules to evaluate, so it is assumed to stay Pending"
_LARGEST_BYSTANDER = 8_192  # bytes of a packed shape. Those of real pods have a few hundred


def is_pending(snapshot: Snapshot, row: int) -> bool:
    return row in snapshot.pods.table.pending and snapshot.pods.node.item(row) == NONE


def candidate_of(snapshot: Snapshot, row: int) -> Candidate:
    """Return a Pending pod as the scheduler sees it, or the replacement of a bound one."""
    table = snapshot.pods.table
    shape, (namespace, labels) = table.shape_of(row), table.labels_of(row)
    spec = shape.spec

    def with_one_source(volume: Volume) -> Volume:
        """Give an ephemeral volume a new claim, unless its pod is Pending and has its claim already.

        So does a Pending pod that is yet to get its own.
        """
        if not (volume.ephemeral and (claim := volume.persistent_volume_claim)):
            return volume
        has_claim = is_pending(snapshot, row) and (
            table.pending[row].stage is Stage.REFUSED or snapshot[PVCS].get(claim.claim_name, namespace)
        )
        return replace(volume, ephemeral=None) if has_claim else replace(volume, persistent_volume_claim=None)

    if volumes := table.volumes_of(row):
        spec = replace(spec, volumes=tuple(map(with_one_source, volumes)))
    if any(spread.match_label_keys for spread in spec.topology_spread_constraints):  # stored unmerged before 1.34
        spec = with_label_keys_merged(spec, labels)
    name = table.name_of(row) if is_pending(snapshot, row) else ""
    return Candidate(namespace, labels, spec, shape.requests, table.label_set_of(row).owner, name=name)


def _without_inter_pod_rules(pod: Candidate) -> Candidate:
    affinity = Affinity(pod.spec.affinity.node_affinity)
    return dataclasses.replace(pod, spec=replace(pod.spec, affinity=affinity, topology_spread_constraints=()))


class PodInfos:
    """Describes the pods of a snapshot in which those that will be displaced still have their nodes.

    A *bystander* is a Pending pod that the question is not about. It takes room, but doubts about it are not reported.
    """

    def __init__(self, snapshot: Snapshot, diagnostics: Diagnostics, asked_about: Mask | None = None) -> None:
        self.snapshot, self.table, self.diagnostics = snapshot, snapshot.pods.table, diagnostics
        self.is_bystander = np.zeros(len(self.table.shape), np.bool_)
        self.is_bystander[list(self.table.pending)] = True
        self.is_bystander &= snapshot.pods.node == NONE if asked_about is None else ~asked_about
        self.has_rules, self._device_users = snapshot.has_inter_pod_rules, device_users(snapshot)
        self._candidates, self._claims = Memo(128), Memo(128)
        self._preferences, self._rooms = Memo(32_768), Memo(32_768)  # these are small

    def keep_more_candidates(self) -> None:
        """Spend some megabytes on a question that places the same workloads' pods again and again."""
        self._candidates = Memo(4_096)

    @cached_property
    def priorities(self) -> list[int]:
        """The priorities that occur, lowest first."""
        return sorted({shape.priority for shape in self.table.shapes.shapes.values()})

    @cached_property
    def depends_on_other_pods(self) -> Mask:
        """Per row, whether the pod has a required rule about other pods, or another's anti-affinity selects it."""
        table = self.table
        selected = np.append(table.selected_by_anti_affinity, False)
        depends: Mask = self.has_rules[table.shape] | selected[table.label_set]
        return depends

    @cached_property
    def has_preferences(self) -> Mask:
        """Per row, whether the pod's preferences, or others' affinity for it, favour some nodes over roomier ones."""
        table = self.table
        selected = np.zeros(len(table.label_sets) + 1, np.bool_)
        for scored in table.shapes.scored_terms(attracting_only=True):
            selected[table.maybe_selected(scored.term, table.shapes.shapes[scored.shape])] = True
        has_preferences: Mask = table.shapes.prefers_nodes[table.shape] | selected[table.label_set]
        return has_preferences

    def candidate(self, row: int) -> Candidate:
        """Return the pod for the filters. A bystander with a great many rules takes room as if it had none."""

        def described() -> Candidate:
            pod = candidate_of(self.snapshot, row)
            if is_bystander:
                return (
                    _without_inter_pod_rules(pod) if len(self.table.shape_of(row).packed) > _LARGEST_BYSTANDER else pod
                )
            if not self.snapshot.config.schedulers.knows(pod.spec):
                self.diagnostics.mark_inexact(
                    "a pod uses another scheduler, and was placed by the default scheduler's rules"
                )
            return pod

        is_bystander = self.is_bystander.item(row)
        return self._candidates.get((self.table.identity(row), is_bystander), described)

    def state(self, row: int, snapshot: Snapshot) -> CycleState:
        diagnostics = self.diagnostics.blank() if self.is_bystander.item(row) else self.diagnostics
        return CycleState(snapshot, self.candidate(row), diagnostics, Budget())

    def preferences(self, row: int) -> Preferences:
        def made() -> Preferences:
            is_spread = self.table.label_set_of(row).owner.startswith(("Replica", "StatefulSet/"))
            return Preferences(self.state(row, self.snapshot), self.table.replicas_of(row) if is_spread else NO_ROWS)

        return self._preferences.get(self.table.identity(row), made)

    def room_at_start(self, row: int) -> int:
        """Return how many such pods the snapshot's nodes would take, which says how easily one is placed."""

        def counted() -> int:
            fit = Fit(self.state(row, self.snapshot))
            return int(fit.room[fit.feasible].sum())

        key = self.table.shape_of(row).size if self.needs_only_resources(row) else self.table.identity(row)
        return self._rooms.get(key, counted)

    def uses_devices(self, row: int) -> bool:
        return self._device_users is not None and self._device_users.item(self.table.shape.item(row))

    def needs_only_resources(self, row: int) -> bool:
        """Say whether other pods can keep this one off a node only by using up its resources."""
        has_claims = row in self.table.packed_volumes or self.uses_devices(row)
        return not (has_claims or self.depends_on_other_pods.item(row) or self.table.shape_of(row).ports_with_sidecars)

    def unbound_claims(self, row: int) -> list[ClaimKey]:
        """Return the claims that all replicas share and then the pod's own, in the order of `PodClaims.unbound`."""

        def found() -> list[ClaimKey]:
            namespace, shared, own = self.table.namespace_of(row), [], []
            for stored, volume in zip(self.table.volumes_of(row), self.candidate(row).spec.volumes, strict=True):
                if not (mounted := stored.persistent_volume_claim):
                    continue
                if volume.ephemeral:
                    own.append((namespace, mounted.claim_name))
                elif (claim := self.snapshot[PVCS].get(mounted.claim_name, namespace)) and not claim.is_bound:
                    shared.append((namespace, mounted.claim_name))
            return [*dict.fromkeys(shared), *own]

        return self._claims.get(self.table.identity(row), found) if row in self.table.packed_volumes else []

    def out_of_reach(self, nodes: NodeTable, rows: Ints) -> Mask:
        """Return which of the pods have a bound volume that none of these nodes can reach."""
        snapshot, reachable = self.snapshot, dict[bytes, bool]()

        def is_reachable(namespace: str, claim_name: str) -> bool:
            claim = snapshot[PVCS].get(claim_name, namespace)
            volume = snapshot[PVS].get(claim.spec.volume_name) if claim and claim.is_bound else None
            if not (volume and volume.spec.node_affinity.required):
                return True
            if (key := pack(volume.spec.node_affinity)) not in reachable:
                reachable[key] = bool(reach_of(nodes, volume).any())
            return reachable[key]

        out_of_reach: Mask = self.table.has_volumes[rows]
        out_of_reach[out_of_reach] = [
            not all(
                is_reachable(self.table.namespace_of(row), volume.persistent_volume_claim.claim_name)
                for volume in self.table.volumes_of(row)
                if volume.persistent_volume_claim and not volume.ephemeral
            )
            for row in rows[out_of_reach].tolist()
        ]
        return out_of_reach
