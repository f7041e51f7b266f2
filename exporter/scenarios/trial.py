"""A scenario played through in one order: a what-if, and the pods that are waiting in it."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Iterable

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ints, Mask
from exporter.cluster.nodes import NodeTable
from exporter.cluster.pods import DAEMON, REPLACEABLE, STATIC, TERMINATING, UNREADY
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf, pods_on
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.model.selectors import Requirement
from exporter.pools.scale_up import ScaleUp
from exporter.scenarios.bindings import Bindings
from exporter.scenarios.orders import PodOrder
from exporter.scenarios.quotas import QuotaLedger
from exporter.scenarios.scheduling import Pass
from exporter.scenarios.setting import Setting
from exporter.whatif.backlog import NO_ROWS
from exporter.whatif.steps import Steps
from exporter.whatif.ties import Terms


class Trial:
    """A pod keeps its row when it is evicted, and then stands for its replacement."""

    def __init__(self, setting: Setting, order: PodOrder) -> None:
        self.setting = setting
        self.order = order
        self.what_if = WhatIf(setting.snapshot)
        self.quotas = QuotaLedger(setting.quota_costs)
        self.bindings = Bindings()
        self.homes = ChainMap[int, str]({}, setting.demands.homes)
        self.exists = (setting.table.shape != NONE) & (setting.table.flags & TERMINATING == 0)
        self.exists[setting.not_created] = False
        self.scale_up = ScaleUp(setting.autoscaler) if setting.autoscaler else None
        self.required = setting.required & ~setting.expendable
        self.preempted = np.zeros_like(self.required)
        self.unadmitted = NO_ROWS  # a controller keeps asking for these, and admission refuses them
        self.stands_for: dict[int, int] = {}  # by row, for one that stands for many unplaced pods: how many
        self.moved = 0  # pods that were given to the scheduler, as a measure of the work
        self.least_room = UNLIMITED  # that any pod found, as a measure of how close it was
        self._new: list[Ints] = []
        self._leaving: list[Ints] = []
        awaited = [row for row in setting.table.pending if setting.required[row]]
        self._waiting = np.union1d(setting.backlog, np.array(awaited, np.int64))
        self._has_new_room = True

    def fork(self, order: PodOrder | None = None) -> Trial:
        """Of a trial that has settled, and makes no further move that binds in place."""
        other = copy.copy(self)
        other.order, other.what_if = order or self.order, WhatIf(self.snapshot)
        other.quotas, other.bindings, other.homes = self.quotas.copy(), self.bindings.copy(), self.homes.copy()
        other.exists, other.required, other.preempted = self.exists.copy(), self.required.copy(), self.preempted.copy()
        other.moved, other.least_room, other._new, other._leaving = 0, UNLIMITED, [], []
        other.scale_up = self.scale_up and self.scale_up.copy()
        return other

    @property
    def snapshot(self) -> Snapshot:
        return self.what_if.snapshot

    @property
    def unplaced(self) -> Ints:
        return np.flatnonzero(self.required & (self.snapshot.pods.node == NONE))

    @property
    def waiting_on_others(self) -> int:
        """The pods without a node that could get one although no room is freed, or that could get past a quota."""
        return int(self.snapshot.has_inter_pod_rules[self.setting.table.shape[self._waiting]].sum()) + len(
            self.unadmitted
        )

    def count_pods(self, rows: Ints) -> int:
        if not self.stands_for:
            return len(rows)
        return sum(self.stands_for.get(row, 1) for row in rows.tolist())

    def is_bound(self, rows: Ints) -> Mask:
        bound: Mask = self.snapshot.pods.node[rows] != NONE
        return bound

    def is_ready(self, rows: Ints) -> Mask:
        """The replacement of a pod that is not ready is taken to be no better."""
        ready: Mask = self.is_bound(rows) & (self.setting.table.flags[rows] & UNREADY == 0)
        return ready

    def reaches_of_new_volumes(self, row: int) -> Iterable[Terms]:
        return self.bindings.lasting_reaches(self.setting.unbound_claims(row))

    def fit(self, row: int) -> tuple[Fit, Mask]:
        """The filters' verdict, and the nodes that the pod is held to by what they cannot see."""
        claims = self.setting.unbound_claims(row)
        snapshot = self.bindings.as_seen_by(claims, self.snapshot) if claims else self.snapshot
        return Fit(self.setting.state(row, snapshot)), self._held_to(row, snapshot.nodes)

    def _held_to(self, row: int, nodes: NodeTable) -> Mask:
        allowed = nodes.everywhere()
        for terms in self.bindings.reaches(self.setting.unbound_claims(row)):
            allowed &= nodes.matching_any(terms, fields=False)
        if row in self.homes:
            allowed &= nodes.by_name.accepted(Requirement("", "In", (self.homes[row],)))
        return allowed

    def bind_one(self, row: int, node: int, state: CycleState) -> None:
        if claims := self.setting.unbound_claims(row):
            self.bindings.bind(claims, state, node)
        self.what_if.bind([row], [node])

    def create(self, rows: Ints) -> None:
        self.exists[rows] = True
        self._new.append(rows)

    def delete(self, rows: Ints) -> None:
        if len(rows):
            self.exists[rows] = self.required[rows] = False
            self._leaving.append(rows)

    def displace(self, rows: Ints) -> None:
        """Takes pods off their nodes at once. Those that a controller replaces need a node again."""
        if not len(rows):
            return
        flags, nodes = self.setting.table.flags[rows], self.snapshot.pods.node[rows]
        is_daemon = flags & DAEMON != 0
        self.homes.update(
            zip(rows[is_daemon].tolist(), self.snapshot.nodes.by_name.values[nodes[is_daemon]], strict=True)
            if is_daemon.any()
            else ()
        )
        wanted = self.exists[rows]
        self.required[rows[wanted]] = ~self.setting.expendable[rows[wanted]]
        self.exists[rows] = False
        self._take_off(rows)
        self.create(rows[wanted & (flags & (REPLACEABLE | DAEMON) != 0)])

    def preempt(self, victims: Ints) -> None:
        # A pod that was Pending to begin with is no worse off.
        is_excused = np.isin(victims, self.setting.backlog) | self.setting.counts_on_preemption
        excused = victims[is_excused & ~self.required[victims]]
        self.displace(victims)
        self.preempted[victims], self.required[excused] = True, False
        self._has_new_room = True

    def remove_nodes(self, removed: Mask, down: Mask | None = None) -> None:
        """Their DaemonSet and static pods go with them, and so do the pods that are to stay `down`."""
        rows = np.flatnonzero(pods_on(self.snapshot, removed))
        goes = self.setting.table.flags[rows] & (DAEMON | STATIC) != 0
        gone = rows[goes if down is None else goes | down[rows]]
        self.exists[gone] = self.required[gone] = False
        self.displace(rows)
        names = set(self.snapshot.nodes.by_name.values[removed]) if len(self.unplaced) else set()
        homeless = [row for row in self.unplaced.tolist() if self.homes.get(row) in names] if names else []
        self.exists[homeless] = self.required[homeless] = False
        self.what_if.remove_nodes(removed)

    def cordon(self, nodes: Mask) -> None:
        self.what_if.cordon(nodes)
        self._has_new_room = True

    def _take_off(self, rows: Ints) -> None:
        self.what_if.evict(rows)
        self.quotas.release(rows)
        for row in rows[self.setting.rescheduler.batcher.has_volumes[rows]].tolist():
            self.bindings.release(self.setting.unbound_claims(row))

    def _let_leave(self) -> bool:
        if not self._leaving:
            return False
        rows, self._leaving = np.concatenate(self._leaving), []
        # One that has no node holds quota only while it waits for one.
        self._take_off(rows[self.is_bound(rows) | np.isin(rows, self._waiting)])
        self._has_new_room = True
        return True

    def _admit(self) -> Ints:
        rows = np.concatenate([self.unadmitted, *self._new])
        rows, self._new = self.order.shuffled(rows[self.exists[rows]]), []
        refusals = self.setting.demands.refusals
        admitted = (
            np.array([row not in refusals for row in rows.tolist()], np.bool_)
            if refusals
            else np.ones(len(rows), np.bool_)
        )
        admitted[admitted] = self.quotas.admit(rows[admitted])
        self.unadmitted = rows[~admitted]
        return np.compress(admitted, rows)

    def _placeable(self, rows: Ints) -> Ints:
        rows = rows[self.exists[rows] & ~self.is_bound(rows)]
        if unexplained := self.setting.unexplained:
            rows = rows[~(np.isin(rows, list(unexplained)) & self.required[rows])]
        return np.asarray(rows)

    def settle(self) -> Steps[bool]:
        """Admits and schedules until nothing more happens. Returns whether anything did."""
        has_moved = not self.order.pods_linger and self._let_leave()
        table = self.setting.table
        while True:
            arrived, waiting = self._admit(), self._placeable(self._waiting)
            if not self._has_new_room:  # only affinity or a spread's minimum can have opened a way
                waiting = waiting[self.snapshot.has_inter_pod_rules[table.shape[waiting]]]
            self._has_new_room, self._waiting = False, np.append(self._waiting, arrived)
            has_bound = False
            for rows in (*self._by_priority(waiting), self._placeable(arrived)):
                self.moved += len(rows)
                yield from Pass(self).place(rows)
                has_bound |= bool(self.is_bound(rows).any())
            self._waiting = np.unique(
                self._waiting[
                    ~self.is_bound(self._waiting) & ~np.isin(self._waiting, np.concatenate([NO_ROWS, *self._new]))
                ]
            )
            if not (has_bound or self._new or self._let_leave() or (yield from self._add_nodes())):
                return has_moved
            has_moved = True

    def _add_nodes(self) -> Steps[bool]:
        """The autoscaler's turn, once the scheduler can do no more. Returns whether anything happened."""

        def place(rows: Ints) -> Steps[None]:
            for each in self._by_priority(rows):
                self.moved += len(each)
                yield from Pass(self).place(each)

        if self.scale_up is None or not len(self._waiting):
            return False
        rows = np.setdiff1d(self._placeable(self._waiting), self.setting.unhelped)
        rows = rows[self.setting.table.flags[rows] & DAEMON == 0]
        rescheduler = self.setting.rescheduler
        self._has_new_room = yield from self.scale_up.serve(self.what_if, rows, rescheduler, place, self._held_to)
        return self._has_new_room or bool(self._new)

    def _by_priority(self, rows: Ints) -> list[Ints]:
        """Pods that wait together are taken as the scheduler's queue sorts them."""
        priority = self.setting.table.priority[rows]
        return [rows[priority == each] for each in np.unique(priority)[::-1]] if len(rows) else []
