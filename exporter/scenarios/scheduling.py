"""One pass of the scheduler over some pods of a trial, in the trial's order."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from exporter.cluster.columns import Ints
from exporter.cluster.pods import DAEMON
from exporter.fit.engine import Fit
from exporter.fit.scoring import Scores
from exporter.scenarios.orders import Lot
from exporter.whatif.backlog import NO_ROWS
from exporter.whatif.preemption import without_victims
from exporter.whatif.steps import Steps
from exporter.whatif.victims import evictable_by_node, levels_below, preempt_for_one, victims_by_resources

if TYPE_CHECKING:
    from exporter.scenarios.trial import Trial

MOST_ONE_BY_ONE = 400  # pods in one pass. More are placed in pieces, each pod to one of the roomiest nodes
_PIECES = 128


def _split(rows: Ints, keys: Ints) -> list[Ints]:
    """The rows are sorted by their keys."""
    return np.split(rows, np.flatnonzero(np.diff(keys)) + 1) if len(rows) else []


class Pass:
    def __init__(self, trial: Trial) -> None:
        self._trial, self._setting, self._table = trial, trial.setting, trial.setting.table
        self._refused: set[Hashable] = set()

    def place(self, rows: Ints) -> Steps[None]:
        for piece in self._trial.order.arrange(self._lots(rows)) if len(rows) else ():
            yield
            if int(piece[0]) in self._trial.homes:
                yield from self._place_daemons(piece)
            elif len(piece) == 1:
                self._place_one(int(piece[0]))
            else:
                yield from self._place_many(piece)

    def _lots(self, rows: Ints) -> list[Lot]:
        """A workload's pods, or among many those of one size."""
        setting, table, homes = self._setting, self._table, self._trial.homes
        batcher, lots = setting.rescheduler.batcher, []
        is_daemon = table.flags[rows] & DAEMON != 0
        is_daemon[is_daemon] = [row in homes for row in rows[is_daemon].tolist()]
        daemons, rows = rows[is_daemon], rows[~is_daemon]
        alike = table.label_set[daemons].astype(np.int64) * table.shapes.slots + table.shape[daemons]
        lots += [Lot([each], lambda: 0) for each in _split(daemons[alike.argsort()], np.sort(alike))]
        size, workload = batcher.size_rank[table.shape[rows]], batcher.label_rank[table.label_set[rows]]
        is_many = len(rows) > MOST_ONE_BY_ONE
        keys = size * 2 + batcher.unconstrained(rows) if is_many else size * len(table.label_sets) + workload
        order, most = np.lexsort((workload, keys)), -(-len(rows) // _PIECES) if is_many else 1
        for lot in _split(rows[order], keys[order]):
            pieces = [lot[start : start + most] for start in range(0, len(lot), most)]
            lots.append(Lot(pieces, partial(setting.room, int(lot[0]))))
        return lots

    def _place_one(self, row: int) -> None:
        trial, identity = self._trial, self._setting.identity(row)
        if identity in self._refused and row not in trial.homes:
            return
        fit, allowed = trial.fit(row)
        nodes = np.flatnonzero(fit.feasible & allowed)
        if not (self._setting.has_failed[row] or self._setting.rescheduler.is_bystander(row)):
            trial.least_room = min(trial.least_room, int(fit.room[nodes].sum()))
        if len(nodes) > 1:
            points = Scores(fit.state).of_next(nodes, np.zeros_like(nodes)) + trial.order.noise(len(nodes))
            trial.bind_one(
                row,
                int(nodes[(points + self._setting.preferences(row).of(trial.snapshot.pods, nodes)).argmax()]),
                fit.state,
            )
        elif len(nodes):
            trial.bind_one(row, int(nodes[0]), fit.state)
        elif found := preempt_for_one(fit.state, allowed, self._setting.priorities, trial.order.shuffled):
            trial.preempt(found.victims)
            trial.bind_one(row, found.node, fit.state)
        else:
            self._refused.add(identity)

    def _place_many(self, rows: Ints) -> Steps[None]:
        trial, setting, table = self._trial, self._setting, self._table
        rescheduler = setting.rescheduler
        # Claims must be bound as their pods are placed, and a preference can send pods to the nodes that others need.
        singly = setting.is_drawn[rows]
        has_volumes = rescheduler.batcher.has_volumes[rows]
        singly[has_volumes] |= np.array(
            [bool(setting.unbound_claims(row)) for row in rows[has_volumes].tolist()], np.bool_
        )
        trial.least_room = 0  # not known
        left = np.array((yield from rescheduler.place(trial.what_if, rows[~singly], setting.diagnostics)), np.int64)
        for batch in rescheduler.batches(left[table.priority[left] > setting.priorities[0]]):
            yield
            first = batch[0]
            if (
                rescheduler.batcher.unconstrained(np.array(batch[:1]))[0]
                and not table.shape_of(first).ports_with_sidecars
                and not rescheduler.uses_devices(first)
            ):
                yield from self._preempt_for_many(np.array(batch))
            else:
                for row in batch:
                    yield
                    self._place_one(row)
        for row in rows[singly].tolist():
            yield
            self._place_one(row)

    def _preempt_for_many(self, rows: Ints) -> Steps[None]:
        """For pods that only resources keep out. Victims of the lowest priority go first."""
        trial, setting = self._trial, self._setting
        for below in levels_below(setting.state(int(rows[0]), trial.snapshot).pod, setting.priorities):
            yield
            state = setting.state(int(rows[0]), trial.snapshot)
            if len(rows) and (fit := without_victims(state, below)):
                copies, victims = fit.first(len(rows), thorough=False), []
                for node, on_node in evictable_by_node(trial.snapshot, copies > 0, below):
                    found = victims_by_resources(state, node, int(copies[node]), trial.order.shuffled(on_node))
                    copies[node] *= found is not None
                    victims += found or []
                trial.preempt(np.array(victims, np.int64))
                nodes = np.arange(len(copies)).repeat(copies)
                trial.what_if.bind(rows[: len(nodes)].tolist(), nodes)
                rows = rows[len(nodes) :]

    def _place_daemons(self, rows: Ints) -> Steps[None]:
        """Each has its own node, so they do not compete."""
        trial, setting = self._trial, self._setting
        homes = trial.snapshot.nodes.rows(trial.homes[row] for row in rows.tolist())
        if setting.rescheduler.batcher.has_volumes[rows[0]] or setting.rescheduler.uses_devices(int(rows[0])):
            left = rows
        else:
            fits = np.append(Fit(setting.state(int(rows[0]), trial.snapshot)).feasible, False)[homes]
            trial.what_if.bind(rows[fits].tolist(), homes[fits])
            left = rows[~fits] if levels_below(setting.candidate(int(rows[0])), setting.priorities) else NO_ROWS
        for row in left.tolist():
            yield
            self._place_one(row)
