"""Adds nodes for pods that have none, as an autoscaler does: estimate, add, place, and again for those left.

Which pool grows is a heuristic. Every node is within its pool's limits, and every placement is valid.
"""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints, Mask, Memo
from exporter.cluster.nodes import NodeTable
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.filters import PLUGINS
from exporter.fit.samples import SAMPLES_PER_TEMPLATE, SampledFit
from exporter.pools.autoscaler import Autoscaler
from exporter.pools.node_templates import size_of
from exporter.whatif.batches import Batch, batches
from exporter.whatif.placer import PodPlacer
from exporter.whatif.pod_infos import BY_SIZE
from exporter.whatif.steps import Steps

_MOST_ROUNDS = 64  # each places a good share of the pods that are left
_CAREFUL_ROUNDS = 8  # then each asks for twice as many nodes, for pods whose rules keep whole batches apart
_FEW_BATCHES = 64  # with more, the first estimate goes by the pods' sizes alone

Place = Callable[[Ints], Steps[object]]


@dataclass
class _WaitingPods:
    """What the waiting pods that the same templates would take need together."""

    fewest_nodes: Ints  # per template, for the batch that needs most
    requests: Counter[str] = field(default_factory=Counter)


_Needs = dict[tuple[int, ...], _WaitingPods]  # by their templates, the preferred first
_Free = Callable[[str], Ints]  # of a resource, on a new node of each template


class ScaleUp:
    """The autoscaler's doings in one what-if."""

    def __init__(self, autoscaler: Autoscaler) -> None:
        self.autoscaler, self._pools = autoscaler, autoscaler.pools
        self.added = np.zeros(len(self._pools.templates), np.int64)
        self.barred = autoscaler.in_lost_zones.copy()  # as in a zone that is lost
        self._next_serial = 1

    def copy(self) -> ScaleUp:
        other = copy.copy(self)
        other.added, other.barred = self.added.copy(), self.barred.copy()
        return other

    @property
    def _can_add(self) -> Mask:
        can_add: Mask = (self._pools.most_nodes(self._pools.costs @ self.added) > 0) & ~self.barred
        return can_add & bool(self.added.sum() < self.autoscaler.most_nodes)

    def serve(self, placer: PodPlacer, rows: Ints, place: Place) -> Steps[bool]:
        """Add nodes for these pods, and return whether any was added. `place` binds the pods that fit."""
        before = self.added.sum()
        for done in range(_MOST_ROUNDS):
            if not (len(rows := placer.unbound(rows)) and self._can_add.any()):
                break
            if not done:
                usable = NodeTable(
                    self._pools.new_node(template, 0) for template in np.flatnonzero(self._can_add).tolist()
                )
                rows = rows[~placer.infos.out_of_reach(usable, rows)]
            if not (waiting := batches(placer.infos.snapshot, rows)):
                break
            is_rough = not done and len(waiting) > _FEW_BATCHES
            needs, free = yield from self._needs(placer, waiting, by_size=is_rough)
            templates = self._share_out(needs, free, min(2 ** max(0, done - _CAREFUL_ROUNDS), len(waiting)))
            if not (templates and (yield from self._try(placer.what_if, templates, rows, place))) and not is_rough:
                break
        return bool(self.added.sum() > before)

    def _try(self, what_if: WhatIf, templates: list[int], rows: Ints, place: Place) -> Steps[bool]:
        """Nodes that get no pod are taken back. Returns whether any stays."""
        start = len(what_if.snapshot.nodes)
        self.autoscaler.add_nodes(what_if, templates, self._next_serial)
        self._next_serial += len(templates)
        yield from place(rows)
        hosts = what_if.snapshot.pods.node[rows]
        used = np.unique(hosts[hosts >= start]).astype(np.int64)
        if len(used) < len(templates):
            what_if.keep_appended(start, used)
        np.add.at(self.added, np.array(templates)[used - start], 1)
        return bool(len(used))

    def _needs(self, placer: PodPlacer, waiting: list[Batch], *, by_size: bool) -> Steps[tuple[_Needs, _Free]]:
        snapshot = placer.what_if.snapshot
        sampled, table, can_add = self.autoscaler.with_samples(snapshot), snapshot.pods.table, self._can_add
        samples = slice(len(snapshot.nodes), None, SAMPLES_PER_TEMPLATE)
        needs: _Needs = {}
        known = Memo(4_096)
        for batch in waiting:
            row, shape = batch[0], table.shape_of(batch[0])

            def options(row: int = row) -> tuple[tuple[int, ...], Ints]:
                pod = placer.infos.candidate(row)
                usable = can_add & (self._pools.cutoffs <= (pod.spec.priority or 0))
                usable &= placer.held_to(row, sampled.nodes)[samples]
                return self._options(pod, sampled, usable, by_size=by_size)

            yield
            is_shared = by_size and row not in table.packed_volumes
            templates, room = known.get(shape.size, options) if is_shared else options()
            if templates:
                need = needs.setdefault(templates, _WaitingPods(np.zeros_like(room)))
                need.fewest_nodes = np.maximum(need.fewest_nodes, -(-len(batch) // np.maximum(room, 1)))
                need.requests.update(
                    {name: amount * len(batch) for name, amount in (shape.requests | {"pods": 1}).items()}
                )
        return needs, lambda resource: sampled.pods.free(resource)[samples]

    def _options(
        self, pod: Candidate, sampled: Snapshot, usable: Mask, *, by_size: bool
    ) -> tuple[tuple[int, ...], Ints]:
        """The templates to grow for the pod, those that would take it at once first, and their room for it."""
        try:
            state = CycleState(sampled, pod, Diagnostics(), Budget())
            room, takes_one = SampledFit(state, len(usable), BY_SIZE if by_size else PLUGINS).at_first(usable)
        except OverBudgetError:
            return (), np.zeros(len(usable), np.int64)
        sizes = {number: size_of(self._pools.templates[number].node) for number in np.flatnonzero(room).tolist()}
        # GPU nodes are the last resort for a pod that asks for none.
        wasted = {number: len(set(devices).difference(pod.requests)) for number, (_, _, devices, _) in sizes.items()}
        if not takes_one.any():
            return (), room
        least = min(wasted[size] for size in sizes if takes_one[size])
        chosen = (size for size in sizes if wasted[size] <= least)
        return tuple(sorted(chosen, key=lambda number: (not takes_one[number], sizes[number], number))), room

    def _share_out(self, needs: _Needs, free: _Free, times: int) -> list[int]:
        """The templates of the nodes to add: so many `times` those that would do if the pods packed perfectly.

        Each need takes nodes from its templates by turns, which spreads them over the zones.
        """
        pools, chosen = self._pools, list[int]()
        left = (pools.left + pools.on_order - pools.costs @ self.added).tolist()
        costs: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for limit, template in zip(*(indexes.tolist() for indexes in pools.costs.nonzero()), strict=True):
            costs[template].append((limit, pools.costs.item(limit, template)))
        most = self.autoscaler.most_nodes - int(self.added.sum())
        for templates, need in needs.items():
            loads = (float(amount) / np.maximum(free(name), 1) for name, amount in need.requests.items())
            nodes_needed = np.ceil(np.max([need.fewest_nodes, *loads], axis=0)).tolist()
            covered, refused = 0.0, set[int]()
            for template in cycle(templates):
                if covered > times - 1e-9 or len(refused) == len(templates) or len(chosen) == most:
                    break
                if any(left[limit] < cost for limit, cost in costs[template]):
                    refused.add(template)
                    continue
                for limit, cost in costs[template]:
                    left[limit] -= cost
                chosen.append(template)
                covered += 1 / nodes_needed[template]
        return chosen
