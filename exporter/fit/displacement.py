"""Places the pods of lost nodes on the others, each under its own constraints and by the same filters as a probe.

The order is a heuristic; every placement is valid.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.label_keys import with_label_keys_merged
from exporter.cluster.attachments import record_move
from exporter.cluster.columns import Ints, Mask
from exporter.cluster.pods import REPLACEABLE, TERMINATING
from exporter.cluster.snapshot import Snapshot
from exporter.fit.batches import Batcher
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.cycle_state import Candidate, CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS
from exporter.fit.storage import reach_of
from exporter.model.kinds import PVCS, PVS
from exporter.model.meta import pack

_BY_SIZE = [each for each in PLUGINS if not each.reads_pod_labels]
_BY_LABELS = [each for each in PLUGINS if each.reads_pod_labels]


@dataclass(frozen=True)
class Loss:
    after: Snapshot
    unplaced: int


class Displacer:
    """Keeps what it learns about the pods from one lost domain to the next."""

    def __init__(self, snapshot: Snapshot, checkpoint: Callable[[], object] = lambda: None) -> None:
        self._snapshot = snapshot
        self._table = snapshot.pods.table
        self._checkpoint = checkpoint
        self._batcher = Batcher(snapshot)
        self.replaceable: Mask = self._table.flags & (REPLACEABLE | TERMINATING) == REPLACEABLE

    def lose(self, lost: Mask) -> Loss:
        rows = np.flatnonzero(np.append(lost, False).take(self._snapshot.pods.node) & self.replaceable)
        after = self._snapshot.losing(lost)
        reachable: dict[bytes, bool] = {}
        stranded = [
            row for row in rows[self._batcher.has_volumes[rows]].tolist() if self._is_stranded(row, lost, reachable)
        ]
        unplaced = len(stranded)
        waiting = self._batcher.batches(np.setdiff1d(rows, np.array(stranded, np.int64), assume_unique=True))
        while True:
            left = list(filter(None, self._place_all(after, waiting)))
            # Pods placed since may have opened a way, by affinity or by raising a spread's minimum.
            retried = [batch for batch in left if self._table.shape_of(batch[0]).has_inter_pod_rules]
            if sum(map(len, left)) == sum(map(len, waiting)):
                retried = []
            unplaced += sum(map(len, left)) - sum(map(len, retried))
            if not retried:
                return Loss(after, unplaced)
            waiting = retried

    def _is_stranded(self, row: int, lost: Mask, reachable: dict[bytes, bool]) -> bool:
        """A short cut for the commonest refusal: a volume that only lost nodes can reach."""
        for each in self._table.volumes_of(row):
            if each.persistent_volume_claim and not each.ephemeral:
                name = each.persistent_volume_claim.claim_name
                claim = self._snapshot[PVCS].get(name, self._table.namespace_of(row))
                volume = self._snapshot[PVS].get(claim.spec.volume_name) if claim and claim.is_bound else None
                if volume and volume.spec.node_affinity.required:
                    key = pack(volume.spec.node_affinity)
                    if key not in reachable:
                        reachable[key] = bool((reach_of(self._snapshot.nodes, volume) & ~lost).any())
                    if not reachable[key]:
                        return True
        return False

    def _candidate(self, row: int) -> Candidate:
        shape = self._table.shape_of(row)
        spec = shape.spec
        if volumes := self._table.volumes_of(row):  # a replacement gets a new claim for an ephemeral volume
            fresh = (replace(each, persistent_volume_claim=None) if each.ephemeral else each for each in volumes)
            spec = replace(spec, volumes=tuple(fresh))
        namespace, labels = self._table.labels_of(row)
        if any(each.match_label_keys for each in spec.topology_spread_constraints):  # stored unmerged before 1.34
            spec = with_label_keys_merged(spec, labels)
        return Candidate(namespace, labels, spec, shape.requests, is_displaced=True)

    def _size(self, batch: list[int]) -> Hashable:
        shape = self._table.shape_of(batch[0])
        is_unlike_others = self._batcher.has_volumes[batch[0]] or shape.resizing_requests
        return batch[0] if is_unlike_others else shape.size

    def _place_all(self, after: Snapshot, batches: list[list[int]]) -> Iterator[list[int]]:
        """Places as many of each batch as fit, and yields the rest."""
        for _, run in groupby(batches, self._size):
            alike, room = list(run), None
            for batch in alike:
                self._checkpoint()
                state = CycleState(after, self._candidate(batch[0]), Diagnostics(after.unreadable), Budget())
                try:
                    if room is None and len(alike) > 1:  # worked out once: each of their copies takes one from it
                        room = Fit(state, _BY_SIZE).room
                    fit = Fit(state) if room is None else Fit(state, _BY_LABELS, room)
                    copies = fit.first(len(batch), thorough=False)
                except OverBudgetError:
                    yield batch
                    continue
                if room is not None:
                    room -= copies
                yield self._move(after, batch, copies)

    def _move(self, after: Snapshot, batch: list[int], copies: Ints) -> list[int]:
        used = (copies > 0).nonzero()[0]
        nodes = used.repeat(copies[used])
        placed = batch[: len(nodes)]
        after.pods.move(placed, nodes)
        if self._batcher.has_volumes[batch[0]]:
            record_move(after, placed, nodes.tolist())
        return batch[len(nodes) :]
