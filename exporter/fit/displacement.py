"""Places the pods of lost nodes on the others, each under its own constraints and by the same filters as a probe.

The order is a heuristic; every placement is valid.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from exporter.admission.findings import Findings
from exporter.admission.label_keys import with_label_keys_merged
from exporter.cluster.attachments import record_move
from exporter.cluster.columns import Mask
from exporter.cluster.pods import REPLACEABLE, TERMINATING
from exporter.cluster.snapshot import Snapshot
from exporter.fit.batches import Batcher
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.engine import Fit
from exporter.fit.scene import Candidate, Scene
from exporter.fit.storage import reach_of
from exporter.model.kinds import CLAIMS, VOLUMES
from exporter.model.meta import pack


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
            left = [rest for batch in waiting if (rest := self._place(after, batch))]
            # Pods placed since may have opened a way, by affinity or by raising a spread's minimum.
            retried = [batch for batch in left if self._table.shape_of(batch[0]).node_rules is None]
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
                claim = self._snapshot[CLAIMS].get(name, self._table.namespace_of(row))
                volume = self._snapshot[VOLUMES].get(claim.spec.volume_name) if claim and claim.is_bound else None
                if volume and volume.spec.node_affinity.required:
                    key = pack(volume.spec.node_affinity)
                    if key not in reachable:
                        reachable[key] = bool((reach_of(self._snapshot.nodes, volume) & ~lost).any())
                    if not reachable[key]:
                        return True
        return False

    def _place(self, after: Snapshot, batch: list[int]) -> list[int]:
        """Place as many of the batch as fit, and return the rest."""
        self._checkpoint()
        shape = self._table.shape_of(batch[0])
        spec = shape.spec
        if volumes := self._table.volumes_of(batch[0]):  # a replacement gets a new claim for an ephemeral volume
            fresh = (replace(each, persistent_volume_claim=None) if each.ephemeral else each for each in volumes)
            spec = replace(spec, volumes=tuple(fresh))
        namespace, labels = self._table.labels_of(batch[0])
        if any(each.match_label_keys for each in spec.topology_spread_constraints):  # stored unmerged before 1.34
            spec = with_label_keys_merged(spec, labels)
        pod = Candidate(namespace, labels, spec, shape.requests, is_displaced=True)
        try:
            copies = Fit(Scene(after, pod, Findings(after.unreadable), Budget())).first(len(batch), thorough=False)
        except OverBudgetError:
            return batch
        used = (copies > 0).nonzero()[0]
        nodes = used.repeat(copies[used])
        placed = batch[: len(nodes)]
        after.pods.move(np.array(placed, np.int64), nodes)
        if volumes:
            record_move(after, placed, nodes.tolist())
        return batch[len(nodes) :]
