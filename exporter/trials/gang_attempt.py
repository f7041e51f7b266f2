"""Tries a gang's pods on a copy of the placer, so that a gang that does not fit leaves no trace."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NO_ROWS, NONE, Ints
from exporter.fit.budget import OverBudgetError
from exporter.model.meta import Labels
from exporter.pools.scale_up import ScaleUp
from exporter.trials.wholes import Part, Whole
from exporter.whatif.placer import PodPlacer
from exporter.whatif.steps import Steps
from exporter.whatif.victims import Budgets

_MOST_DOMAINS = 8  # that are tried for pods which must stay together


class GangMiss(NamedTuple):
    fitting: int  # of the gang's pods, with those that run
    unplaced: Ints  # a pod that found no node. There is none if the gang has too few pods


@dataclass
class GangAttempt:
    """Its methods return another attempt, and leave this one as it is."""

    placer: PodPlacer
    scale_up: ScaleUp | None  # None if no node may be added
    budgets_now: Callable[[], Budgets] | None  # None if no pod may be preempted
    victims: Ints = field(default_factory=lambda: NO_ROWS)

    def evict_victims(self, victims: Ints) -> None:
        self.placer.evict(victims)
        self.victims = np.append(self.victims, victims)

    def budgets(self) -> Budgets:
        assert self.budgets_now
        return self.budgets_now()

    def bound(self, rows: Ints) -> int:
        return len(rows) - len(self.placer.unbound(rows))

    def _copy(self) -> GangAttempt:
        placer = self.placer.fork(self.placer.order)
        placer.least_room = self.placer.least_room
        return dataclasses.replace(self, placer=placer, scale_up=self.scale_up and self.scale_up.copy())

    def without(self, rows: Ints) -> GangAttempt:
        (other := self._copy()).placer.evict(rows)
        return other

    def _within(self, labels: Labels, rows: Ints) -> Steps[GangAttempt]:
        other, waiting = self._copy(), len(rows) + 1
        placer, other.placer.within = other.placer, labels
        place = partial(placer.place_queue, preemptible=other if self.budgets_now else None)
        while 0 < len(rows) < waiting:  # a pod may have an affinity for one that came after it
            yield from place(rows)
            if other.scale_up:
                yield from other.scale_up.serve(placer, rows, place)
            waiting, rows = len(rows), placer.unbound(rows)
        return other

    def _domains(self, part: Part, rows: Ints) -> Iterator[Labels]:
        """Yield the domain that the part is in, or else the smallest that hold it, and then the roomiest others."""
        snapshot = self.placer.what_if.snapshot
        topology, hosts = snapshot.nodes.topology(part.topology_key), snapshot.pods.node[part.rows]
        if (present := topology.count(hosts[hosts != NONE])[:NONE]).any():
            domains = [int(present.argmax())]
        else:
            try:
                fit, allowed = self.placer.fit(rows.item(0))
                room = topology.sum(np.minimum(fit.room, len(rows)) * allowed)[:NONE]
            except OverBudgetError:
                return
            domains = np.lexsort((abs(room - len(rows)), room < len(rows)))[:_MOST_DOMAINS].tolist()
        yield from ({part.topology_key: topology.names[domain]} for domain in domains)

    def _with_part(self, part: Part, rows: Ints) -> Steps[GangAttempt]:
        best = self
        for labels in self._domains(part, rows) if part.topology_key else [{}]:
            attempt = yield from self._within(labels, rows)
            best = max(best, attempt, key=lambda each: each.bound(rows))
            if best.bound(rows) == len(rows):
                break
        return best

    def with_pods(self, gang: Whole, rows: Ints) -> Steps[GangAttempt]:
        """Bind as many of a gang's pods as fit."""
        attempt = self
        for part in gang.parts:
            if len(own := np.intersect1d(rows, part.rows)):
                attempt = yield from attempt._with_part(part, own)
        return attempt
