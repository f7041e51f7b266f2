"""The pods that wait for a node. Wherever a what-if makes room, they take it before copies do."""

from __future__ import annotations

import dataclasses
from functools import cached_property

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints, Memo
from exporter.cluster.pending import Stage
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.whatif.orders import PodOrder
from exporter.whatif.placer import PodPlacer
from exporter.whatif.pod_infos import PodInfos
from exporter.whatif.preemption import doubt_freed_devices, without_victims
from exporter.whatif.steps import finish
from exporter.whatif.taint_eviction import lost_pods


def queued_rows(snapshot: Snapshot) -> Ints:
    """Return the Pending pods that a known scheduler would place if there were room. A nominee has its room already."""
    pending, stages = snapshot.pods.table.pending.items(), (Stage.NOT_TRIED, Stage.REFUSED)
    rows = np.array([row for row, pod in pending if pod.stage in stages and row not in snapshot.nominations], np.int64)
    return np.sort(rows[snapshot.pods.node[rows] == NONE])


def backlog_of(snapshot: Snapshot) -> Backlog:
    return snapshot.memo.get((Backlog, len(snapshot.pods.bound)), lambda: Backlog(snapshot))


class Backlog:
    """The queued pods of one snapshot, and those that will be once they are evicted from nodes that are down.

    It serves every what-if of that snapshot that creates no pods.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        # The snapshot's memo holds this object, and a cycle would keep megabytes alive until a full collection.
        self._snapshot = dataclasses.replace(snapshot, memo=Memo())
        self.lost, table = lost_pods(snapshot), snapshot.pods.table
        self.rows = np.append(queued_rows(snapshot), self.lost.replaced)
        self._priority = table.shapes.priorities[table.shape[self.rows]]
        self._may_preempt = np.array(
            [row not in table.pending or table.pending[row].may_preempt for row in self.rows.tolist()], np.bool_
        )

    @cached_property
    def infos(self) -> PodInfos:
        return PodInfos(self._snapshot, Diagnostics(self._snapshot.unreadable))

    def ahead_of(self, priority: int) -> Ints:
        rows: Ints = self.rows[self._priority >= priority]
        return rows

    def after_evictions(self, snapshot: Snapshot) -> Snapshot:
        """Return the snapshot once the pods on nodes that are down have left them, and have been placed if they can."""

        def evicted() -> Snapshot:
            what_if = WhatIf(snapshot)
            what_if.evict(rows)
            return self.placed(what_if.snapshot, self.lost.replaced)

        rows = snapshot.pods.table.staying(self.lost.rows) if self.lost.stuck else self.lost.replaced
        return snapshot.pods.memo.get(Backlog.after_evictions, evicted) if len(rows) else snapshot

    def placed(self, snapshot: Snapshot, rows: Ints) -> Snapshot:
        """Return a what-if of the snapshot with as many of these pods bound as fit. Probes that ask alike share it."""

        def place() -> Snapshot | None:
            placer = PodPlacer(self.infos, snapshot, PodOrder(0))
            finish(placer.place_queue(rows))
            return placer.what_if.snapshot if len(placer.unbound(rows)) < len(rows) else None

        rows = rows[snapshot.pods.node[rows] == NONE]
        return (snapshot.pods.memo.get((Backlog, rows.tobytes()), place) if len(rows) else None) or snapshot

    def fit_by_preempting(self, state: CycleState, below: int) -> Fit | None:
        """Return a pod's fit once its victims are evicted and the backlog has had its share; None without victims."""
        fit = None if state.pod.spec.preemption_policy == "Never" else without_victims(state, below)
        if fit is None:
            return None
        doubt_freed_devices(state, cleared := fit.state.snapshot)
        if not len(self.rows):
            return fit
        # A preemptor is nominated for the room that it makes, and keeps it from equals that may not preempt.
        after = self.placed(cleared, self.rows[self._priority + self._may_preempt > (state.pod.spec.priority or 0)])
        return fit if after is cleared else Fit(state.on(after))
