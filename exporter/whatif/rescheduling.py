"""Finds nodes for Pending pods and for the replacements of displaced ones, each under its own constraints.

The order is a heuristic; every placement is valid.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.label_keys import with_label_keys_merged
from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import NONE, Ints, Mask, Memo
from exporter.cluster.devices.pod_claims import device_users
from exporter.cluster.nodes import NodeTable
from exporter.cluster.pending import Stage
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS
from exporter.fit.storage import reach_of
from exporter.model.kinds import ATTACHMENTS, PVCS, PVS
from exporter.model.meta import pack
from exporter.model.pod import Affinity
from exporter.model.volumes import PersistentVolume, Volume
from exporter.whatif.batches import Batcher
from exporter.whatif.spread_placer import SpreadOnly, SpreadPlacer, spread_only
from exporter.whatif.steps import Steps

Batch = list[int]

BY_SIZE = [each for each in PLUGINS if not each.reads_pod_labels]
_LARGEST_BYSTANDER = 8_192  # bytes of a packed shape. Those of real pods have a few hundred
_BY_LABELS = [each for each in PLUGINS if each.reads_pod_labels]


def _unclaimed(volumes: Catalog[PersistentVolume]) -> set[str]:
    return {each.metadata.name for each in volumes if each.status.phase != "Bound" and each.spec.claim_ref is None}


def _without_free_pvs(snapshot: Snapshot) -> Snapshot:
    """Nothing records which static PVs earlier replacements bound. To lean low, replacements are offered none."""

    def in_use() -> Catalog[PersistentVolume]:
        named = {each.spec.volume_name for each in snapshot[PVCS]}
        named.update(each.spec.source.persistent_volume_name for each in snapshot[ATTACHMENTS])
        return snapshot[PVS].without(snapshot[PVS].derived(_unclaimed) - named)

    if not snapshot[PVS].derived(_unclaimed):
        return snapshot
    volumes = snapshot.object_memo.get(_without_free_pvs, in_use)
    return dataclasses.replace(snapshot, catalogs={**snapshot.catalogs, PVS: volumes})


def is_pending(snapshot: Snapshot, row: int) -> bool:
    return row in snapshot.pods.table.pending and snapshot.pods.node.item(row) == NONE


def candidate_of(snapshot: Snapshot, row: int) -> Candidate:
    """A Pending pod as the scheduler sees it, or the replacement of a bound one."""
    table = snapshot.pods.table
    shape, (namespace, labels) = table.shape_of(row), table.labels_of(row)
    spec = shape.spec

    def with_one_source(volume: Volume) -> Volume:
        """A replacement gets a new claim for an ephemeral volume. So does a Pending pod that is yet to get its own."""
        if not (volume.ephemeral and (claim := volume.persistent_volume_claim)):
            return volume
        has_claim = is_pending(snapshot, row) and (
            table.pending[row].stage is Stage.REFUSED or snapshot[PVCS].get(claim.claim_name, namespace)
        )
        return replace(volume, ephemeral=None) if has_claim else replace(volume, persistent_volume_claim=None)

    if volumes := table.volumes_of(row):
        spec = replace(spec, volumes=tuple(map(with_one_source, volumes)))
    if any(each.match_label_keys for each in spec.topology_spread_constraints):  # stored unmerged before 1.34
        spec = with_label_keys_merged(spec, labels)
    name = table.name_of(row) if is_pending(snapshot, row) else ""
    return Candidate(namespace, labels, spec, shape.requests, table.label_set_of(row).owner, name=name)


def doubt_unmodelled(pod: Candidate, noun: str, snapshot: Snapshot, diagnostics: Diagnostics) -> None:
    if not snapshot.config.schedulers.knows(pod.spec):
        diagnostics.mark_inexact(f"{noun} has another scheduler, and was placed as the default one would")
    if pod.spec.is_in_gang:
        diagnostics.mark_inexact(f"{noun} is placed as one of a group, which is not modelled")


def _without_inter_pod_rules(pod: Candidate) -> Candidate:
    affinity = Affinity(pod.spec.affinity.node_affinity)
    return dataclasses.replace(pod, spec=replace(pod.spec, affinity=affinity, topology_spread_constraints=()))


class Rescheduler:
    """Made for the snapshot in which the pods still have their nodes. It serves any number of what-ifs of that."""

    def __init__(self, snapshot: Snapshot, to_come: Ints | None = None, asked_about: Mask | None = None) -> None:
        """`to_come` are the rows of created pods that are on no node yet. See `is_bystander` for `asked_about`."""
        self._asked_about = asked_about
        self._snapshot = snapshot
        self._table = snapshot.pods.table
        self.batcher = Batcher(snapshot, to_come)
        self._has_rules, self._device_users = snapshot.has_inter_pod_rules, device_users(snapshot)
        self._simplified = Memo(64)
        self._spread_only: dict[int, SpreadOnly | None] = {}  # by label set and shape

    def place(self, what_if: WhatIf, rows: Ints, diagnostics: Diagnostics) -> Steps[list[int]]:
        """Binds as many of these pods as fit, and returns the others."""
        unplaced = self.stranded(what_if.snapshot, what_if.snapshot.nodes, rows)
        waiting = self.batcher.batches(np.setdiff1d(rows, np.array(unplaced, np.int64), assume_unique=True))
        while waiting:
            left: list[Batch] = []
            for _, same_size in groupby(waiting, self._size):
                left += filter(None, (yield from self._place_same_size(what_if, list(same_size), diagnostics)))
            # Pods placed since may have opened a way, by affinity or by raising a spread's minimum.
            progressed, waiting = sum(map(len, left)) < sum(map(len, waiting)), []
            for batch in left:
                if progressed and self._has_rules[self._table.shape[batch[0]]]:
                    waiting.append(batch)
                else:
                    unplaced += batch
        return unplaced

    def is_bystander(self, row: int) -> bool:
        """A Pending pod that the question is not about. It takes room, but must not spoil the answer in other ways."""
        return is_pending(self._snapshot, row) and not (self._asked_about is not None and self._asked_about[row])

    def candidate(self, row: int) -> Candidate:
        """A bystander with a great many rules about other pods takes room as if it had none."""
        if self.is_bystander(row) and len(self._table.shape_of(row).packed) > _LARGEST_BYSTANDER:
            return self._simplified.get(row, lambda: _without_inter_pod_rules(candidate_of(self._snapshot, row)))
        return candidate_of(self._snapshot, row)

    def diagnostics_for(self, row: int, diagnostics: Diagnostics) -> Diagnostics:
        return Diagnostics(diagnostics.unreadable) if self.is_bystander(row) else diagnostics

    def batches(self, rows: Ints) -> list[Batch]:
        return self.batcher.batches(rows)

    def has_room_by_size(self, row: int) -> bool:
        """Whether some node would take the pod, were it not for the labels of the pods there."""
        try:
            state = CycleState(self._snapshot, self.candidate(row), Diagnostics(), Budget())
            return bool(Fit(state, BY_SIZE).room.any())
        except OverBudgetError:
            return True

    def stranded(self, snapshot: Snapshot, nodes: NodeTable, rows: Ints) -> list[int]:
        """A short cut for the commonest refusal: a bound volume that none of these nodes can reach."""
        reachable: dict[bytes, bool] = {}

        def is_reachable(namespace: str, claim_name: str) -> bool:
            claim = snapshot[PVCS].get(claim_name, namespace)
            volume = snapshot[PVS].get(claim.spec.volume_name) if claim and claim.is_bound else None
            if not (volume and volume.spec.node_affinity.required):
                return True
            if (key := pack(volume.spec.node_affinity)) not in reachable:
                reachable[key] = bool(reach_of(nodes, volume).any())
            return reachable[key]

        return [
            row
            for row in rows[self.batcher.has_volumes[rows]].tolist()
            if not all(
                is_reachable(self._table.namespace_of(row), each.persistent_volume_claim.claim_name)
                for each in self._table.volumes_of(row)
                if each.persistent_volume_claim and not each.ephemeral
            )
        ]

    def _size(self, batch: Batch) -> Hashable:
        """Equal for batches whose pods each take exactly one from a node's room for the others."""
        shape = self._table.shape_of(batch[0])
        return batch[0] if self._brings_claims(batch[0]) or shape.resizing_requests else shape.size

    def _brings_claims(self, row: int) -> bool:
        """For volumes or devices, by which one pod can take room from other nodes than its own."""
        return row in self._table.packed_volumes or self.uses_devices(row)

    def uses_devices(self, row: int) -> bool:
        return self._device_users is not None and self._device_users.item(self._table.shape.item(row))

    def _noun(self, row: int) -> str:
        return "a Pending pod" if is_pending(self._snapshot, row) else "a displaced pod"

    def _state(self, what_if: WhatIf, row: int, diagnostics: Diagnostics) -> CycleState:
        pod, snapshot, diagnostics = self.candidate(row), what_if.snapshot, self.diagnostics_for(row, diagnostics)
        doubt_unmodelled(pod, self._noun(row), snapshot, diagnostics)
        if pod.spec.volumes and not is_pending(self._snapshot, row):
            snapshot = _without_free_pvs(snapshot)
        return CycleState(snapshot, pod, diagnostics, Budget())

    def _as_spread_only(self, row: int) -> SpreadOnly | None:
        label_set = self._table.label_set.item(row)
        if self._brings_claims(row) or self.batcher.selected_by_anti_affinity[label_set]:
            return None
        key = label_set * self._table.shapes.slots + self._table.shape.item(row)
        if key not in self._spread_only:
            self._spread_only[key] = None
            if self._has_rules[self._table.shape.item(row)]:
                state = CycleState(self._snapshot, self.candidate(row), inside := Diagnostics(), Budget())
                self._spread_only[key] = None if inside.doubts else spread_only(state)
        return self._spread_only[key]

    def _place_same_size(self, what_if: WhatIf, batches: list[Batch], diagnostics: Diagnostics) -> Steps[list[Batch]]:
        """Returns what is left of each batch."""
        by_filters: list[Batch] = []
        by_constraints: dict[bytes, list[tuple[Batch, SpreadOnly]]] = {}
        for batch in batches:
            if workload := self._as_spread_only(batch[0]):
                by_constraints.setdefault(workload.constraints, []).append((batch, workload))
            else:
                by_filters.append(batch)
        left = yield from self._place_by_filters(what_if, by_filters, diagnostics)
        for alike in by_constraints.values():
            left += yield from self._place_spread(what_if, alike, diagnostics)
        return left

    def _place_by_filters(self, what_if: WhatIf, batches: list[Batch], diagnostics: Diagnostics) -> Steps[list[Batch]]:
        left, room = [], None
        for batch in batches:
            yield
            state = self._state(what_if, batch[0], diagnostics)
            try:
                if room is None and len(batches) > 1:
                    room = Fit(state, BY_SIZE).room
                copies = (Fit(state) if room is None else Fit(state, _BY_LABELS, room)).first(
                    len(batch), thorough=False
                )
            except OverBudgetError:
                state.diagnostics.mark_inexact(
                    f"{self._noun(batch[0])}'s rules are too complex, so it counts as unplaced"
                )
                left.append(batch)
                continue
            if room is not None:
                room -= copies
            used = (copies > 0).nonzero()[0]
            nodes = used.repeat(copies[used])
            what_if.bind(batch[: len(nodes)], nodes)
            left.append(batch[len(nodes) :])
        return left

    def _place_spread(
        self, what_if: WhatIf, alike: list[tuple[Batch, SpreadOnly]], diagnostics: Diagnostics
    ) -> Steps[list[Batch]]:
        state = self._state(what_if, alike[0][0][0], diagnostics)
        try:
            placer = SpreadPlacer(state, Fit(state, BY_SIZE).room)
        except OverBudgetError:
            return (yield from self._place_by_filters(what_if, [batch for batch, _ in alike], diagnostics))
        left = []
        for batch, workload in alike:
            yield
            nodes = placer.place(workload, len(batch), what_if.snapshot)
            what_if.bind(batch[: len(nodes)], nodes)
            if len(nodes) < len(batch):
                left.append(batch[len(nodes) :])
        return left if placer.is_exhaustive else (yield from self._place_by_filters(what_if, left, diagnostics))
