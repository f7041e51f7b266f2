"""Why a stuck job's pods fit no node although resources are free, and which pods would have to move."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, NONE, Ints, Mask
from exporter.cluster.pods import REPLACEABLE, TERMINATING
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import OverBudgetError
from exporter.model.quantity import approximate_units, format_units
from exporter.model.words import counted, counted_with
from exporter.pending.diagnosis import fit_of
from exporter.queues.gangs import is_in_pod_group
from exporter.queues.job_pods import owners_of, without_any_group
from exporter.queues.standing import Standing
from exporter.queues.waiting import standings
from exporter.trials.demands import Demands
from exporter.trials.disruption import BudgetStatuses
from exporter.trials.start import TrialStart
from exporter.trials.trial import Trial
from exporter.whatif.orders import PodOrder
from exporter.whatif.placer import PodPlacer
from exporter.whatif.steps import finish
from exporter.whatif.victims import select_victims

MAX_MOVES = 50
_MOST_NODES, _MOST_ATTEMPTS = 200, 12  # for one pod of the job


def _is_free(resource: str, amount: int) -> str:
    if resource.endswith("/gpu"):
        return f"{counted_with(amount, 'GPU', 'is', 'are')} free"
    return f"{approximate_units(resource, amount)} {resource} is free"


def shortage_in_words(job: Standing, snapshot: Snapshot) -> str:
    """Compare what is free on the job's nodes with what its Pending pods request. Empty if no resource is the cause."""
    resource, table = job.why.resource, snapshot.pods.table
    asked = {row: amount for row in job.rows.tolist() if (amount := table.shape_of(row).requests.get(resource))}
    if not asked:
        return ""
    try:
        eligible = fit_of(snapshot, max(asked, key=asked.__getitem__)).eligible
    except OverBudgetError:
        return ""
    free, each, total = snapshot.pods.free(resource)[eligible].tolist(), max(asked.values()), sum(asked.values())
    is_free, in_all = _is_free(resource, sum(free)), format_units(resource, total)
    if max(free, default=0) < each <= sum(free):
        too_little = f", and the {counted(len(asked), 'Pending pod')} request {in_all} in all" * (sum(free) < total)
        return f"{is_free}, but no node has {format_units(resource, each)}{too_little}"
    if sum(free) < total:
        pods = counted_with(len(asked), "Pending pod", "requests", "request")
        return f"{is_free} on the nodes that the job can use, and its {pods} {in_all}"
    if each * len(asked) == total and (room := sum(amount // each for amount in free)) < len(asked):
        return f"{is_free}, but in pieces that hold only {room:,} of the {len(asked):,} Pending pods"
    return ""


class Move(NamedTuple):
    namespace: str
    pod: str
    source: str  # the node
    target: str  # where the simulation placed its replacement


class Mover:
    """Looks for a few pods whose eviction lets a job's Pending pods fit, and which then fit on other nodes.

    A pod may move if a controller would replace it, its budget allows that, and it is not one of a gang's several pods.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._trial = trial = Trial(TrialStart(Demands(snapshot, Diagnostics()), (), preempts=False), PodOrder(0))
        self._snapshot, self._table = trial.snapshot, trial.snapshot.pods.table
        self._budgets = BudgetStatuses(trial.start.budgets, trial.exists, trial.is_ready, trial.snapshot)
        self._jobs = {without_any_group(job.key) for job in standings(snapshot)}
        self._is_in_gang, self._is_held = cache(self._looks_like_gang), cache(self._is_held_by_budget)

    def _looks_like_gang(self, label_set: int) -> bool:
        row = self._table.labelled([label_set]).item(0)
        if is_in_pod_group(self._table, row):
            return True
        owners = owners_of(self._table.label_set_of(row), self._snapshot)
        return not self._jobs.isdisjoint(owners) and len(self._table.replicas_of(row)) > 1

    def _is_held_by_budget(self, row: int) -> bool:
        return bool(self._budgets.refusals(np.array([row])))

    def _may_move(self, row: int) -> bool:
        return not (self._is_in_gang(self._table.label_set.item(row)) or self._is_held(row))

    def _after(self, placer: PodPlacer, evicted: Ints, rows: Ints) -> PodPlacer | None:
        """Evict pods, and place the job's pods and then the evicted ones. Returns None if any stays Pending."""
        (placer := placer.fork(placer.order)).evict(evicted)
        for group in (rows, evicted):
            finish(placer.place_queue(group))
            if len(placer.unbound(group)):
                return None
        return placer

    def _closest_nodes(self, placer: PodPlacer, row: int, evictable: Ints) -> Mask:
        """Return the nodes that evictions could open for a pod, or those of them that lack least."""
        (emptied := placer.fork(placer.order)).evict(evictable)
        (fit, allowed), pods = emptied.fit(row), placer.what_if.snapshot.pods
        nodes, lacking = np.flatnonzero(fit.feasible & allowed), np.zeros(len(allowed))
        for resource, amount in fit.state.pod.requests.items():
            lacking += (1 - pods.free(resource) / amount).clip(0) if amount else 0
        closest = pods.nodes.everywhere(False)
        closest[nodes[lacking[nodes].argsort(kind="stable")[:_MOST_NODES]]] = True
        return closest

    def _choices(self, placer: PodPlacer, row: int, evictable: Ints) -> Iterator[Ints]:
        """Yield sets of pods whose eviction may open one node for a pod, the smallest first."""
        pods, state = placer.what_if.snapshot.pods, placer.infos.state(row, placer.what_if.snapshot)
        on_closest = evictable[self._closest_nodes(placer, row, evictable)[pods.node[evictable]]]
        movable = np.array(list(filter(self._may_move, on_closest.tolist())), np.int64)
        nodes = self._closest_nodes(placer, row, movable)
        movable = pods.in_fixed_order(movable[nodes[pods.node[movable]]])
        size = sum(pods.held(name, movable) / amount for name, amount in state.pod.requests.items() if amount)
        by_size, sets = movable[np.argsort(size + np.zeros(len(movable)), kind="stable")], {}
        # Large pods make a short list, and small ones find other nodes more easily. Only all may lift a rule.
        spared_in_turn = (by_size[::-1], by_size)
        victims = [select_victims(state, nodes.astype(np.int64), order, self._budgets).rows for order in spared_in_turn]
        for rows in (*victims, movable):
            for node in np.unique(pods.node[rows]).tolist():
                own = rows[pods.node[rows] == node]
                sets[frozenset(own.tolist())] = own
        yield from sorted(sets.values(), key=len)[:_MOST_ATTEMPTS]

    def _evictions_for(self, rows: Ints) -> Ints | None:
        """Open a node for one Pending pod after another."""
        placer, table, evicted = self._trial.placer.fork(PodOrder(0)), self._table, NO_ROWS
        is_replaced = table.flags & (REPLACEABLE | TERMINATING) == REPLACEABLE
        evictable = np.setdiff1d(np.flatnonzero(is_replaced & (self._snapshot.pods.node != NONE)), rows)
        finish(placer.place_queue(rows))
        while len(left := placer.unbound(rows)):
            attempts = ((one, self._after(placer, one, left[:1])) for one in self._choices(placer, left[0], evictable))
            victims, after = next((attempt for attempt in attempts if attempt[1]), (NO_ROWS, None))
            if after is None or len(evicted := np.union1d(evicted, victims)) > MAX_MOVES:
                return None
            finish((placer := after).place_queue(left[1:]))
        return evicted

    def moves_for(self, job: Standing) -> list[Move]:
        """Return moves that a simulation has confirmed, of which none can be left out; nothing if none were found."""
        start, rows = self._trial.placer, self._trial.placer.unbound(job.rows)
        try:
            if (evicted := self._evictions_for(rows)) is None or not (end := self._after(start, evicted, rows)):
                return []
            for row in evicted.tolist():
                if without := self._after(start, fewer := evicted[evicted != row], rows):
                    evicted, end = fewer, without
        except OverBudgetError:
            return []
        names, before, after = self._snapshot.nodes.names, self._snapshot.pods.node, end.what_if.snapshot.pods.node
        return sorted(
            Move(self._table.namespace_of(row), self._table.name_of(row), names[before[row]], names[after[row]])
            for row in evicted.tolist()
        )
