"""The one placer of many pods. It plays kube-scheduler: queue order, filters, scores, volumes and preemption."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import partial
from itertools import pairwise, product
from typing import Protocol, cast

import numpy as np

from exporter.cluster.columns import NO_ROWS, NONE, UNLIMITED, Ints, Mask
from exporter.cluster.nodes import NodeTable
from exporter.cluster.pods import DAEMON
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import OverBudgetError
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.scoring import Scores
from exporter.model.meta import Labels
from exporter.model.selectors import equalities
from exporter.whatif.batches import batches, label_ranks, shape_ranks, size_ranks, unconstrained
from exporter.whatif.bulk import BulkPlacer
from exporter.whatif.bulk_preemption import preempt_in_bulk
from exporter.whatif.lost_domains import closed_spread
from exporter.whatif.orders import Arrival, PodOrder
from exporter.whatif.plain_pods import PlainPods
from exporter.whatif.pod_infos import BY_LABELS, TOO_COMPLEX, PodInfos
from exporter.whatif.preemption import without_victims
from exporter.whatif.steps import Steps
from exporter.whatif.victims import Budgets, Preemption, evictable_on, preempt_for_one, select_victims
from exporter.whatif.volume_bindings import VolumeBindings

MOST_ONE_BY_ONE = 400  # pods that wait together. More are placed in bulk
_MOST_BYSTANDERS_ONE_BY_ONE = 16  # they only have to take their room
_PIECES = 128
_AMPLE_NODES = 100  # a pod that so many nodes would take is no close call, so its room is not worth counting


class Preemptible(Protocol):
    """Whoever lets the placer preempt pods, and deals with the victims."""

    def evict_victims(self, victims: Ints) -> None: ...

    def budgets(self) -> Budgets: ...


def _split(rows: Ints, keys: Ints) -> list[Ints]:
    """Split rows that are sorted by their keys into runs of equal keys."""
    return (
        [rows[start:end] for start, end in pairwise([0, *(np.flatnonzero(np.diff(keys)) + 1).tolist(), len(rows)])]
        if len(rows)
        else []
    )


def _nodes_scored(nodes: int) -> int:
    """Return after how many feasible nodes the scheduler stops looking, with the default percentageOfNodesToScore."""
    return max(100, nodes * max(5, 50 - nodes // 125) // 100)


class PodPlacer:
    """Places pods in one what-if. It keeps what the filters cannot see: new volumes, and DaemonSet pods' nodes."""

    def __init__(
        self, infos: PodInfos, snapshot: Snapshot, order: PodOrder, homes: Mapping[int, str] | None = None
    ) -> None:
        self.infos, self._table, self.what_if, self.order = infos, infos.table, WhatIf(snapshot), order
        self.volumes = VolumeBindings()
        # By row, the node that a DaemonSet's pod is for.
        self.homes = ChainMap[int, str]({}, cast("dict[int, str]", homes or {}))
        self.within: Labels = {}  # the labels of the only nodes that pods may go to
        self.pods_tried = 0  # a measure of the work
        self.least_room = UNLIMITED  # that any pod found, which says how close it was
        self._plain_pods = PlainPods(infos)
        self._bulk = BulkPlacer(infos, self._plain_pods)
        self._refused: set[Hashable] = set()  # the identities of pods that have found no node in this pass
        self._closed: set[Hashable] = set()  # identities; see `behind_closed_spread`
        self._closed_on = snapshot.nodes

    def fork(self, order: PodOrder) -> PodPlacer:
        """Return an independent copy. This placer must make another move before it binds again."""
        other = copy.copy(self)
        other.what_if, other.order = WhatIf(self.what_if.snapshot), order
        other.pods_tried, other.least_room = 0, UNLIMITED
        other.volumes, other.homes = self.volumes.copy(), self.homes.copy()
        other._closed = set(self._closed)
        return other

    def take_over(self, fork: PodPlacer) -> None:
        """Keep the moves that a fork has made."""
        self.what_if, self.volumes, self.least_room, self._closed = fork.what_if, fork.volumes, fork.least_room, set()

    def evict(self, rows: Ints) -> None:
        self.what_if.evict(rows)
        self._closed = set()
        for row in rows[self._table.has_volumes[rows]].tolist() if self.volumes else ():
            self.volumes.release(self.infos.unbound_claims(row))

    def behind_closed_spread(self, rows: Ints, *, looks: bool = True) -> Mask:
        """Return which pods have no node to go to because their spread constraint counts a lost domain.

        That stays so until a pod leaves or a node joins. Without `looks`, only pods that were found earlier count.
        """
        snapshot, is_closed = self.what_if.snapshot, np.zeros(len(rows), np.bool_)
        if snapshot.nodes is not self._closed_on:
            self._closed, self._closed_on = set(), snapshot.nodes
        if not (self._closed or (looks and snapshot.nodes.down.any())):
            return is_closed
        still_open = set[Hashable]()
        for position in np.flatnonzero(self.infos.has_rules[self._table.shape[rows]]).tolist():
            identity = self._table.identity(row := rows.item(position))
            if looks and identity not in self._closed and identity not in still_open:
                still_open.add(identity)
                with suppress(OverBudgetError):
                    if closed_spread(self.infos.state(row, snapshot)):
                        self._closed.add(identity)
            is_closed[position] = identity in self._closed
        return is_closed

    def fit(self, row: int) -> tuple[Fit, Mask]:
        """Return the filters' verdict on a pod, and the nodes that it is held to by what they cannot see."""
        claims, snapshot = self.infos.unbound_claims(row), self.what_if.snapshot
        snapshot = self.volumes.as_seen_by(claims, snapshot) if claims else snapshot
        return Fit(self.infos.state(row, snapshot)), self.held_to(row, snapshot.nodes)

    def held_to(self, row: int, nodes: NodeTable) -> Mask:
        allowed = nodes.named([self.homes[row]]) if row in self.homes else nodes.matching(equalities(self.within))
        for terms in self.volumes.reaches(self.infos.unbound_claims(row)):
            allowed &= nodes.matching_any(terms, fields=False)
        return allowed

    def shuffled(self, rows: Ints) -> Ints:
        return self.order.shuffled(self.what_if.snapshot.pods.in_fixed_order(rows))

    def unbound(self, rows: Ints) -> Ints:
        unbound: Ints = rows[self.what_if.snapshot.pods.node[rows] == NONE]
        return unbound

    def place_queue(self, rows: Ints, preemptible: Preemptible | None = None) -> Steps[None]:
        """Place pods that are queued together: the highest priority first, and bystanders before their equals."""
        while len(rows):
            priority, is_bystander = self._table.priority[rows], self.infos.is_bystander[rows]
            for level in np.unique(priority)[::-1]:
                yield from self.place(rows[(priority == level) & is_bystander], preemptible)
                yield from self.place(rows[(priority == level) & ~is_bystander], preemptible)
            # Pods placed since may have opened a way, by affinity or by raising a spread's minimum.
            left = self.unbound(rows)
            rows = (
                left[self.infos.has_rules[self._table.shape[left]]]
                if len(left) < len(rows) and not preemptible
                else NO_ROWS
            )

    def place(self, rows: Ints, preemptible: Preemptible | None = None) -> Steps[None]:
        """Give each pod one attempt, in the order in which they arrive. Without `preemptible`, none preempts."""
        if self._closed and (is_closed := self.behind_closed_spread(rows, looks=False)).any():
            rows = rows[~is_closed]
        if not len(rows):
            return
        self.pods_tried, self._refused = self.pods_tried + len(rows), set()
        is_daemon = self._table.flags[rows] & DAEMON != 0
        if is_daemon.any():
            is_daemon[is_daemon] = [row in self.homes for row in rows[is_daemon].tolist()]
        daemons, rows = map(self.what_if.snapshot.pods.in_fixed_order, (rows[is_daemon], rows[~is_daemon]))
        if len(rows) > _MOST_BYSTANDERS_ONE_BY_ONE and self.infos.is_bystander[rows].all():
            yield from self._place_many(rows, preemptible)
            rows = NO_ROWS
        for piece in self.order.arrange([*self._daemon_arrivals(daemons), *self._arrivals(rows)]):
            yield
            if piece.item(0) in self.homes:
                yield from self._place_daemons(piece, preemptible)
            elif len(piece) == 1:
                self._place_one(piece.item(), preemptible)
            else:
                yield from self._place_many(piece, preemptible)

    def _daemon_arrivals(self, rows: Ints) -> list[Arrival]:
        if not len(rows):
            return []
        alike = label_ranks(self._table, rows) * len(rows) + shape_ranks(self._table, rows)
        return [Arrival([run], lambda: 0) for run in _split(rows[alike.argsort(kind="stable")], np.sort(alike))]

    def _arrivals(self, rows: Ints) -> list[Arrival]:
        """Group the pods by workload, or by size where there are many."""
        size, workload, is_many = (
            size_ranks(self._table, rows),
            label_ranks(self._table, rows),
            len(rows) > MOST_ONE_BY_ONE,
        )
        keys = size * 2 + unconstrained(self.infos.snapshot, rows) if is_many else size * len(rows) + workload
        order, most = np.lexsort((workload, keys)), -(-len(rows) // _PIECES) if is_many else 1
        return [
            Arrival(
                [run[start : start + most] for start in range(0, len(run), most)],
                partial(self.infos.room_at_start, run.item(0)),
            )
            for run in _split(rows[order], keys[order])
        ]

    def _place_one(self, row: int, preemptible: Preemptible | None) -> None:
        identity = self._table.identity(row)
        if identity in self._refused and row not in self.homes:
            return
        try:
            state, nodes = self._feasible_nodes(row)
        except OverBudgetError:
            self.infos.state(row, self.what_if.snapshot).diagnostics.mark_inexact(TOO_COMPLEX)
            self._refused.add(identity)
            return
        if len(nodes):
            node = self._best_of(nodes, row, state)
        elif preemptible and self._may_preempt(state.pod) and (found := self._preemption(row, state, preemptible)):
            node = found.node
            preemptible.evict_victims(found.victims)
        else:
            self._refused.add(identity)
            return
        if claims := self.infos.unbound_claims(row):
            self.volumes.bind(claims, state, node)
        self.what_if.bind([row], [node])

    def _feasible_nodes(self, row: int) -> tuple[CycleState, Ints]:
        """Return the nodes that pass the filters, and lower `least_room` to the room that they have."""
        snapshot, infos = self.what_if.snapshot, self.infos
        feasible = None if row in self.homes or self.within else self._plain_pods.feasible(row, snapshot)
        if feasible is None:
            fit, allowed = self.fit(row)
            state, nodes = fit.state, np.flatnonzero(fit.feasible & allowed)
            room = int(fit.room[nodes].sum())
        else:
            state = infos.state(row, snapshot)
            by_labels = Fit(state, BY_LABELS, feasible * UNLIMITED) if infos.depends_on_other_pods.item(row) else None
            room = len(nodes := (by_labels.feasible if by_labels else feasible).nonzero()[0])
            if room < _AMPLE_NODES:
                most = by_labels.room[nodes] if by_labels else UNLIMITED
                room = int(np.minimum(self._plain_pods.room(row, snapshot, nodes), most).sum(dtype=float))
        if not infos.is_bystander.item(row):
            self.least_room = min(self.least_room, room)
        return state, nodes

    def _best_of(self, nodes: Ints, row: int, state: CycleState) -> int:
        if len(nodes) == 1:
            return int(nodes[0])
        nodes = self.order.sample(nodes, _nodes_scored(len(state.nodes)))
        points = Scores(state).of_next(nodes) + self.infos.preferences(row).of(state.snapshot.pods, nodes)
        return int(nodes[self.order.best(points)])

    def _may_preempt(self, pod: Candidate) -> bool:
        return pod.spec.preemption_policy != "Never" and (pod.spec.priority or 0) > self.infos.priorities[0]

    def _preemption(self, row: int, state: CycleState, preemptible: Preemptible) -> Preemption | None:
        allowed, by_resources = self.held_to(row, state.nodes), self.infos.needs_only_resources(row)
        return preempt_for_one(state, allowed, preemptible.budgets(), self.order, by_resources=by_resources)

    def _place_many(self, rows: Ints, preemptible: Preemptible | None) -> Steps[None]:
        infos, table = self.infos, self._table
        # Claims must be bound as their pods are placed, and a preference can send pods to the nodes that others need.
        singly, has_volumes = infos.has_preferences[rows] & ~infos.is_bystander[rows], table.has_volumes[rows]
        singly[has_volumes] |= np.array(
            [bool(infos.unbound_claims(row)) for row in rows[has_volumes].tolist()], np.bool_
        )
        singly |= bool(self.within)
        if not infos.is_bystander[rows].all():
            self.least_room = 0  # not known
        yield from self._bulk.place(self.what_if, rows[~singly])
        left = self.unbound(rows[~singly])
        is_closed = self.behind_closed_spread(left)  # without preemption too, so that later passes skip these pods
        left = left[~is_closed] if preemptible else NO_ROWS
        one_by_one = []
        for batch in batches(infos.snapshot, left[table.priority[left] > infos.priorities[0]]):
            assert preemptible
            if infos.needs_only_resources(batch[0]):
                yield from self._preempt_for_many(np.array(batch), preemptible)
            else:
                one_by_one += batch
        if preemptible and one_by_one:
            choosy, budgets = np.array(one_by_one), preemptible.budgets()
            yield from preempt_in_bulk(
                infos, self._bulk, self.what_if, self.order, choosy, budgets, preemptible.evict_victims
            )
            one_by_one = self.unbound(choosy).tolist()
        for row in (*one_by_one, *rows[singly].tolist()):
            yield
            self._place_one(row, preemptible)

    def _preempt_for_many(self, rows: Ints, preemptible: Preemptible) -> Steps[None]:
        """Preempt for like pods. Victims that no budget covers go first, and among those the lowest priority."""
        first, budgets = rows.item(0), preemptible.budgets()
        levels = [priority + 1 for priority in self.infos.priorities if priority < self._table.priority[first]]
        for spared, below in product([budgets.covered, None] if budgets.covered.any() else [None], levels):
            yield
            state = self.infos.state(first, self.what_if.snapshot)
            if len(rows) and self._may_preempt(state.pod) and (fit := without_victims(state, below, spared)):
                copies = fit.first(len(rows), thorough=False)
                evictable = evictable_on(state.snapshot, copies > 0, below, spared)
                preemptible.evict_victims(select_victims(state, copies, self.shuffled(evictable), budgets).rows)
                nodes = np.arange(len(copies)).repeat(copies)
                self.what_if.bind(rows[: len(nodes)].tolist(), nodes)
                rows = rows[len(nodes) :]

    def _place_daemons(self, rows: Ints, preemptible: Preemptible | None) -> Steps[None]:
        """Place one DaemonSet's pods. Each has its own node, so they do not compete."""
        first, snapshot = rows.item(0), self.what_if.snapshot
        if not self.infos.is_bystander[rows].all():
            self.least_room = min(self.least_room, 1)  # a pod that has only one node is always a close call
        if not (self._table.has_volumes[first] or self.infos.uses_devices(first)):
            homes, state = (
                snapshot.nodes.rows(self.homes[row] for row in rows.tolist()),
                self.infos.state(first, snapshot),
            )
            fits = np.append(Fit(state).feasible, False)[homes]
            self.what_if.bind(rows[fits].tolist(), homes[fits])
            rows = rows[~fits] if preemptible and self._may_preempt(state.pod) else NO_ROWS
        for row in rows.tolist():
            yield
            self._place_one(row, preemptible)
