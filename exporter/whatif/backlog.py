"""The pods that wait for a node. Wherever a what-if makes room, they take it before copies do."""

from __future__ import annotations

import dataclasses
from functools import cached_property

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints, Mask, Memo
from exporter.cluster.pending import Stage
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.whatif.rescheduling import Rescheduler
from exporter.whatif.steps import finish

NO_ROWS = np.empty(0, np.int64)


def backlog_of(snapshot: Snapshot) -> Backlog:
    return snapshot.memo.get((Backlog, len(snapshot.pods.bound)), lambda: Backlog(snapshot))


class Backlog:
    """One snapshot's. It serves every what-if of that snapshot which creates no pods."""

    def __init__(self, snapshot: Snapshot) -> None:
        # The snapshot's memo holds this object, and a cycle would keep megabytes alive until a full collection.
        self._snapshot = dataclasses.replace(snapshot, memo=Memo())
        self._table = table = snapshot.pods.table
        # A nominee has its room already. Gated pods and other schedulers' may never ask the default one for any.
        queued = [row for row, each in table.pending.items() if each.stage in (Stage.NOT_TRIED, Stage.REFUSED)]
        rows = np.array([row for row in queued if row not in snapshot.nominations], np.int64)
        self.rows: Ints = np.sort(rows[snapshot.pods.node[rows] == NONE])
        self.verdicts = Memo(4_096)  # of the filters on these pods, for those who ask

    @cached_property
    def rescheduler(self) -> Rescheduler:
        return Rescheduler(self._snapshot)

    def ahead_of(self, priority: int) -> Ints:
        rows: Ints = self.rows[self._priority >= priority]
        return rows

    def ahead_of_preemptor(self, priority: int) -> Ints:
        """A preemptor is nominated for the room that it makes, and keeps it from equals that may not preempt."""
        ahead: Ints = self.rows[self._priority + self._may_preempt > priority]
        return ahead

    @cached_property
    def _priority(self) -> Ints:
        return self._table.shapes.priorities[self._table.shape[self.rows]]

    @cached_property
    def _may_preempt(self) -> Mask:
        return np.array([self._table.pending[row].may_preempt for row in self.rows.tolist()], np.bool_)

    def helped_by_a_loss(self, priority: int) -> Ints:
        """Losing nodes frees no resources. It helps only pods that others hold back, as a full zone does a spread."""
        rows: Ints = self._with_room[self._table.priority[self._with_room] >= priority]
        return rows

    @cached_property
    def _with_room(self) -> Ints:
        batches = self.rescheduler.batches(self.rows) if len(self.rows) else []
        return np.array(
            [row for each in batches if self.rescheduler.has_room_by_size(each[0]) for row in each], np.int64
        )

    def placed(self, snapshot: Snapshot, rows: Ints, diagnostics: Diagnostics) -> Snapshot:
        """A what-if of the snapshot, with as many of these pods bound as fit. Probes that ask alike share it."""

        def place() -> tuple[Snapshot | None, list[str]]:
            what_if, inside = WhatIf(snapshot), Diagnostics(snapshot.unreadable)
            finish(self.rescheduler.place(what_if, rows, inside))
            return what_if.snapshot if (what_if.snapshot.pods.node[rows] != NONE).any() else None, inside.doubts

        rows = rows[snapshot.pods.node[rows] == NONE]
        if not len(rows):
            return snapshot
        after, doubts = snapshot.pods.memo.get((Backlog, rows.tobytes()), place)
        for doubt in doubts:
            diagnostics.mark_inexact(doubt)
        return after or snapshot
