"""One run of a question in one order: which pods exist, which wait, and what the quotas have left."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from exporter.cluster.columns import NO_ROWS, NONE, Ints, Mask
from exporter.cluster.pods import DAEMON, REPLACEABLE, STATIC, TERMINATING, OwnerKey
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import pods_on
from exporter.model.kinds import BUDGETS
from exporter.pools.scale_up import ScaleUp
from exporter.trials.disruption import BudgetStatuses
from exporter.trials.gang_attempt import GangAttempt, GangMiss
from exporter.trials.quotas import QuotaLedger
from exporter.trials.start import TrialStart
from exporter.trials.wholes import Whole
from exporter.whatif.orders import PodOrder
from exporter.whatif.placer import PodPlacer
from exporter.whatif.steps import Steps
from exporter.whatif.taint_eviction import never_evicted
from exporter.whatif.ties import Terms
from exporter.workloads.controller import Update


class Trial:
    """One run of a question. An evicted pod's row stands for its replacement too, unless that has its own."""

    def __init__(self, start: TrialStart, order: PodOrder) -> None:
        self.start, self._table = start, start.table
        self.placer = PodPlacer(start.infos, start.snapshot, order, start.demands.homes)
        self.quotas = QuotaLedger(start.quota_costs)
        self.scale_up = ScaleUp(start.autoscaler) if start.autoscaler else None
        self.exists, self.required = start.exists.copy(), start.required & ~start.expendable
        self.preempted = np.zeros_like(self.required)
        self._rivals = np.concatenate([NO_ROWS, *start.demands.rivals]) if order.rivals_go_first else NO_ROWS
        self.exists[self._rivals] = True
        self.unadmitted = self._rivals  # a controller keeps asking for these, and admission refuses them
        self.held_back = NO_ROWS  # their StatefulSet waits before it creates them
        self.stalled = NO_ROWS  # they have a node and do not run, and the question needs them to
        self.delayed = NO_ROWS  # replacements that a quota refused while it still counted the lost pods
        self.gone_with_nodes = NO_ROWS  # lost, and not replaced
        self.job_evictions = Counter[OwnerKey]()
        self.controllers: list[tuple[Update, Iterator[bool]]] = []  # that have not finished
        self._evicted = np.zeros_like(self.required)
        self.stands_for: dict[int, int] = {}  # by row, for one that stands for many unplaced pods: how many
        self.misses: dict[Whole, GangMiss] = {}  # of the gangs that did not fit when they were last tried
        self.requeued: frozenset[tuple[str, str]] = frozenset()  # the jobs that Kueue has stopped and started again
        self._new: list[Ints] = []
        self._leaving: list[Ints] = []
        awaited = [row for row in start.table.pending if start.required[row]]
        self._waiting = np.union1d(start.backlog, np.array(awaited, np.int64))
        self._has_new_room = True

    def fork(self, order: PodOrder | None = None) -> Trial:
        """Return an independent copy of a trial that has settled."""
        other = copy.copy(self)
        other.placer, other.quotas = self.placer.fork(order or self.order), self.quotas.copy()
        other.exists, other.required, other.preempted = self.exists.copy(), self.required.copy(), self.preempted.copy()
        other.scale_up, other._new, other._leaving = self.scale_up and self.scale_up.copy(), [], []
        other.job_evictions, other.controllers, other._evicted = self.job_evictions.copy(), [], self._evicted.copy()
        other.misses = dict(self.misses)
        return other

    @property
    def order(self) -> PodOrder:
        return self.placer.order

    @property
    def snapshot(self) -> Snapshot:
        return self.placer.what_if.snapshot

    @property
    def unplaced(self) -> Ints:
        """The required pods that have no node, or cannot run on the one that they have."""
        lacking = self.required & (self.snapshot.pods.node == NONE)
        if self._table.packed_volumes:
            lacking[self.unattached(np.flatnonzero(self.required & self._table.has_volumes))] = True
        lacking[self.stalled] = self.required[self.stalled]
        return np.flatnonzero(lacking)

    def unattached(self, rows: Ints) -> list[int]:
        """Return those of the pods whose node cannot attach their volume, since another node has it."""
        if not len(rows := self.start.shared_disks.sharing(rows)):
            return []
        return self.start.shared_disks.unattached(rows, self.snapshot.pods.node, self._evicted | self.start.unready)

    @property
    def failed_jobs(self) -> list[OwnerKey]:
        return [job for job, evictions in self.job_evictions.items() if self.start.workloads.fails(job, evictions)]

    @property
    def has_waiting_pods(self) -> bool:
        return bool(self._new or self._leaving or len(self._waiting) or len(self.unadmitted) or len(self.held_back))

    @property
    def waiting_on_others(self) -> int:
        """How many pods without a node could get one although no room is freed, or could get past a quota."""
        return int(self.start.infos.has_rules[self._table.shape[self._waiting]].sum()) + len(self.unadmitted)

    def count_pods(self, rows: Ints) -> int:
        return sum(self.stands_for.get(row, 1) for row in rows.tolist()) if self.stands_for else len(rows)

    def nodes_of(self, rows: Ints) -> Ints:
        return self.snapshot.pods.node[rows].astype(np.int64)

    def is_bound(self, rows: Ints) -> Mask:
        bound: Mask = self.snapshot.pods.node[rows] != NONE
        return bound

    def is_ready(self, rows: Ints) -> Mask:
        """Return which pods are ready. The replacement of a pod that is not ready is taken to be no better."""
        ready: Mask = self.is_bound(rows) & ~self.start.unready[rows]
        if self._table.packed_volumes and (unattached := self.unattached(rows)):
            ready &= ~np.isin(rows, unattached)
        return ready

    def shuffled(self, rows: Ints) -> Ints:
        return self.placer.shuffled(rows)

    def at_a_time(self, pods: int) -> int:
        return self.order.at_a_time(pods)

    def budgets(self) -> BudgetStatuses:
        return BudgetStatuses(self.start.budgets, self.exists, self.is_ready)

    def reaches_of_new_volumes(self, row: int) -> Iterable[Terms]:
        return self.placer.volumes.lasting_reaches(self.start.infos.unbound_claims(row))

    def create(self, rows: Ints) -> None:
        self.exists[rows] = True
        self._new.append(rows)

    def delete(self, rows: Ints) -> None:
        if len(rows):
            self.exists[rows] = self.required[rows] = False
            self._leaving.append(rows)

    def evict(self, rows: Ints, *, keeps_rows: bool = False) -> None:
        """Take pods off their nodes at once. Those that a controller replaces need a node again.

        With `keeps_rows`, each replacement is like the old pod, since a rollout knows its pods by their rows.
        """
        if not len(rows):
            return
        flags, wanted = self._table.flags[rows], self.exists[rows]
        if len(daemons := rows[flags & DAEMON != 0]):
            homes = self.snapshot.nodes.by_name.values[self.snapshot.pods.node[daemons]]
            self.placer.homes.update(zip(daemons.tolist(), homes, strict=True))
        self.required[rows[wanted]] = ~self.start.expendable[rows[wanted]]
        self.exists[rows], self._evicted[rows] = False, True
        self._take_off(rows)
        replaced = self._count_against_jobs(rows[wanted & (flags & (REPLACEABLE | DAEMON) != 0)])
        if self.start.demands.replacements and not keeps_rows:
            evicted, replaced = replaced, self.start.replacements_of(replaced)
            is_required, self.required[evicted] = self.required[evicted], False
            self.required[replaced] = is_required
        self.create(replaced)

    def _count_against_jobs(self, evicted: Ints) -> Ints:
        """Return the pods that are still to be replaced. A Job that has had too many evictions deletes all its pods."""
        for job, own in self._table.by_owner(evicted, "Job/").items():
            self.job_evictions[job] += len(own)
            if self.start.workloads.fails(job, self.job_evictions[job]):
                members = self._table.replicas_of(own.item(0))
                self.delete(members[self.exists[members]])
                self.required[members], evicted = False, np.setdiff1d(evicted, own)
        return evicted

    def evict_victims(self, victims: Ints) -> None:
        if not self.start.expendable[victims].all():  # budgets decide who they are
            self.start.diagnostics.require_kind(BUDGETS)
        # A pod that was Pending to begin with is no worse off.
        is_excused = np.isin(victims, self.start.backlog) | self.start.counts_on_preemption
        excused = victims[is_excused & ~self.required[victims]]
        self.evict(victims, keeps_rows=True)
        self.preempted[victims], self.required[excused], self._has_new_room = True, False, True

    def add_surge_nodes(self, replaced: Sequence[str]) -> None:
        assert self.start.surge_nodes
        self.exists[self.start.surge_nodes.join(self.placer.what_if, replaced)] = self._has_new_room = True

    def remove_nodes(self, removed: Mask, down: Mask | None = None) -> None:
        """Delete nodes. Their DaemonSet and static pods go with them, and so do the pods that are to stay `down`."""
        rows = np.flatnonzero(pods_on(self.snapshot, removed))
        goes = self._table.flags[rows] & (DAEMON | STATIC) != 0
        self._give_up(rows[goes if down is None else goes | down[rows]], removed)
        self.evict(rows)
        self.placer.what_if.remove_nodes(removed)

    def make_unreachable(self, lost: Mask, down: Mask) -> None:
        """Lose nodes that stay in the API. The pods that are to stay `down` are not replaced."""
        rows = np.flatnonzero(pods_on(self.snapshot, lost))
        stays = (self._table.flags[rows] & (DAEMON | STATIC | TERMINATING) != 0) | never_evicted(self.snapshot, rows)
        self._give_up(rows[stays | down[rows]], lost)
        self.placer.what_if.make_unreachable(lost)
        self._leave_terminating(rows[~stays])
        self.quotas.hold(rows[~stays])

    def evict_lost_pods(self) -> None:
        """Evict the pods of the nodes that are down already. They count only if the question is about them."""
        rows, was_required = self.start.lost.rows, self.required.copy()
        stays = never_evicted(self.snapshot, rows) | (self._table.flags[rows] & TERMINATING != 0)
        self.exists[list(self.start.lost.stuck)], self.stalled = False, rows[stays]
        self._leave_terminating(rows[~stays], keeps_rows=True)
        self.required[rows] = was_required[rows] & (self.exists[rows] | np.isin(rows, list(self.start.lost.stuck)))

    def _leave_terminating(self, rows: Ints, *, keeps_rows: bool = False) -> None:
        terminating, hosts = self.start.demands.terminating, self.snapshot.pods.node[rows]
        self.evict(rows, keeps_rows=keeps_rows)
        if (is_seen := np.isin(rows, list(terminating))).any():
            left = [terminating[row] for row in rows[is_seen].tolist()]
            self.placer.what_if.bind(left, hosts[is_seen].astype(np.int64))

    def _give_up(self, rows: Ints, nodes: Mask) -> None:
        """Do without these pods, and without the DaemonSet pods that wait for these nodes."""
        self.exists[rows] = self.required[rows] = False
        self.gone_with_nodes = rows
        if homes := self.placer.homes:
            names = set(self.snapshot.nodes.by_name.values[nodes])
            daemons = np.flatnonzero(self.required & (self._table.flags & DAEMON != 0))
            homeless = [row for row in self.placer.unbound(daemons).tolist() if homes.get(row) in names]
            self.exists[homeless] = self.required[homeless] = False

    def cordon(self, nodes: Ints) -> None:
        """Cordon these nodes, and uncordon those of the last call."""
        self.placer.what_if.cordon(nodes)
        self._has_new_room = True

    def _take_off(self, rows: Ints) -> None:
        self.placer.evict(rows)
        self.quotas.release(rows)

    def _let_leave(self) -> bool:
        if not self._leaving:
            return False
        rows, self._leaving = np.concatenate(self._leaving), []
        if (first := self.at_a_time(len(rows))) < len(rows):
            rows, *self._leaving = np.split(self.shuffled(rows), [first])
        # A pod that has no node holds quota only while it waits for one.
        self._take_off(rows[self.is_bound(rows) | np.isin(rows, self._waiting)])
        self._has_new_room = True
        return True

    def _admit(self) -> Ints:
        """Let the controllers create the pods that they want, and return those that are admitted."""
        if not (self._new or len(self.unadmitted) or len(self.held_back)):
            return NO_ROWS
        rows, self._new = np.concatenate([self.unadmitted, self.held_back, *self._new]), []
        rows = rows[self.exists[rows]]
        held_back = self.start.stateful_sets.held_back(rows, self.exists, self.is_ready, self.start.unready)
        self.held_back = np.array(held_back, np.int64)
        rows = self.shuffled(rows[~np.isin(rows, held_back)] if held_back else rows)
        if len(self._rivals):
            rows = rows[np.isin(rows, self._rivals, invert=True).argsort(kind="stable")]
        refusals = self.start.demands.refusals
        admitted = np.array([row not in refusals for row in rows.tolist()], np.bool_)
        admitted[admitted] = self.quotas.admit(rows[admitted])
        self.unadmitted = rows[~admitted]
        return np.compress(admitted, rows)

    def _placeable(self, rows: Ints) -> Ints:
        if not len(rows):
            return rows
        rows = rows[self.exists[rows] & ~self.is_bound(rows)]
        if unexplained := self.start.unexplained:
            rows = rows[~(np.isin(rows, list(unexplained)) & self.required[rows])]
        return rows

    def settle(self, *, pods_stop: bool = True) -> Steps[bool]:
        """Admit and schedule pods until nothing more happens. Return whether anything did."""
        excused = self._waiting[~self.required[self._waiting]]
        has_moved, preemptible = not self.order.pods_linger and self._let_leave(), self if self.start.preempts else None
        while self.has_waiting_pods:
            arrived, waiting = self._admit(), self._placeable(self._waiting)
            if not self._has_new_room:  # only affinity or a spread's minimum can have opened a way
                waiting = waiting[self.start.infos.has_rules[self._table.shape[waiting]]]
            self._has_new_room, self._waiting = False, np.append(self._waiting, arrived)
            yield from self._place(waiting, partial(self.placer.place_queue, preemptible=preemptible))
            has_bound = bool(self.is_bound(waiting).any())
            yield from self._place(self._placeable(arrived), partial(self.placer.place, preemptible=preemptible))
            has_bound |= bool(self.is_bound(arrived).any())
            self._waiting = self.placer.unbound(self._waiting)
            if len(self._waiting):
                self._waiting = np.setdiff1d(self._waiting, np.concatenate([NO_ROWS, *self._new]))
            if not (has_bound or self._new or pods_stop):
                break
            if not (has_bound or self._new or self._let_leave() or (yield from self._add_nodes(preemptible))):
                break
            has_moved = True
        self._count_for_siblings(excused[self.is_bound(excused)])
        return has_moved

    def _place(self, rows: Ints, place: Callable[[Ints], Steps[None]]) -> Steps[None]:
        """Give each gang among these pods one attempt as a whole, at its priority. `place` takes the other pods."""
        priority, is_bystander = self._table.priority, self.start.infos.is_bystander
        gangs, rows = self._in_order(self.start.wholes.gangs_among(rows)), self.start.wholes.outside_gangs(rows)
        for gang in gangs:
            level, goes_last = priority[gang.rows].max(), self.order.gangs_go_last and not is_bystander[gang.rows].any()
            is_ahead = (priority[rows] > level) | ((priority[rows] == level) & (is_bystander[rows] | goes_last))
            yield from place(rows[is_ahead])
            yield from self._place_gang(gang, None)
            rows = rows[~is_ahead]
        yield from place(rows)

    def _in_order(self, gangs: list[Whole]) -> list[Whole]:
        if not gangs[1:]:
            return gangs
        by_row = {gang.rows.item(self._table.sort_keys(gang.rows).argmin()): gang for gang in gangs}
        gangs = [by_row[row] for row in self.shuffled(np.array(list(by_row))).tolist()]
        is_bystander = self.start.infos.is_bystander
        return sorted(gangs, key=lambda gang: (-self._table.priority[gang.rows].max(), ~is_bystander[gang.rows].any()))

    def _place_gang(self, gang: Whole, scale_up: ScaleUp | None) -> Steps[bool]:
        """Bind a gang's waiting pods if it then has its fewest, and say whether any was bound."""
        rows, members = self._placeable(np.intersect1d(gang.rows, self._waiting)), gang.rows[self.exists[gang.rows]]
        if not len(rows):
            return False
        for doubt in gang.doubts if self.required[rows].any() else ():
            self.start.diagnostics.mark_inexact(doubt)
        self.placer.pods_tried += len(rows)
        first = GangAttempt(self.placer, scale_up, self.budgets if self.start.preempts else None)
        attempt, running = (yield from first.with_pods(gang, rows)), members[self.is_bound(members)]
        if attempt.bound(members) < gang.fewest:
            self.misses[gang] = GangMiss(attempt.bound(members), attempt.placer.unbound(rows)[:1])
            return gang.is_pinned and len(running) > 0 and (yield from self._requeue(gang, first, running, rows))
        self.misses.pop(gang, None)
        if not attempt.bound(rows):
            return False
        if gang.is_pinned and not len(running) and self._evicted[gang.rows].any():
            self.requeued |= {self.start.workload_of(rows.item(0))}
        self._keep(attempt)
        return True

    def _requeue(self, gang: Whole, first: GangAttempt, running: Ints, waiting: Ints) -> Steps[bool]:
        """Start a whole job again elsewhere, as Kueue does if it finds no node for one of its pinned pods."""
        rows = np.append(moved := self.start.replacements_of(running), waiting)
        if not (self._table.flags[running] & REPLACEABLE).all():
            return False
        if (attempt := (yield from first.without(running).with_pods(gang, rows))).bound(rows) < gang.fewest:
            return False
        self._keep(attempt)
        self.exists[running] = self.required[running] = False
        self.exists[moved] = self.required[moved] = self._has_new_room = True
        del self.misses[gang]
        self.requeued |= {self.start.workload_of(rows.item(0))}
        return True

    def _keep(self, attempt: GangAttempt) -> None:
        if len(attempt.victims):
            self.evict_victims(attempt.victims)
        self.placer.take_over(attempt.placer)
        self.scale_up = attempt.scale_up or self.scale_up

    def has_run(self, rows: Ints) -> bool:
        """Say whether any of these pods has a node, or has had one."""
        return bool((self._evicted[rows] | self.is_bound(rows)).any())

    def _count_for_siblings(self, placed: Ints) -> None:
        """Let each pod that was Pending already, and now has a node, stand in for an identical one that has none.

        Its workload then runs as many pods as before, whichever of the two the scheduler took first.
        """
        unplaced = self.unplaced if len(placed) else NO_ROWS
        lacking: dict[Hashable, list[int]] = {}
        for row in unplaced[np.isin(self._table.label_set[unplaced], self._table.label_set[placed])].tolist():
            if self._table.flags.item(row) & REPLACEABLE and row not in self.stands_for:
                lacking.setdefault(self._table.identity(row), []).append(row)
        for row in placed.tolist() if lacking else ():
            if not self.required[row] and (siblings := lacking.get(self._table.identity(row))):
                self.required[siblings.pop()], self.required[row] = False, True

    def _add_nodes(self, preemptible: Trial | None) -> Steps[bool]:
        """Give the autoscaler its turn, once the scheduler can do no more. Return whether anything happened."""
        if self.scale_up is None or not len(self._waiting):
            return False
        rows = np.setdiff1d(self._placeable(self._waiting), self.start.unhelped)
        place = partial(self.placer.place_queue, preemptible=preemptible)
        gangs, rows = self._in_order(self.start.wholes.gangs_among(rows)), self.start.wholes.outside_gangs(rows)
        self._has_new_room = yield from self.scale_up.serve(
            self.placer, rows[self._table.flags[rows] & DAEMON == 0], place
        )
        for gang in gangs:
            has_grown = yield from self._place_gang(gang, self.scale_up)
            self._has_new_room |= has_grown
        return self._has_new_room or bool(self._new)
