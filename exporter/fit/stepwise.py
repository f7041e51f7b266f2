"""Placement under several rules that span nodes, where the total can depend on the order.

Every step is one that copies placed one by one could have made, and the last ends where no node takes another. Steps
are large because a rule's allowance only ever grows through copies placed elsewhere: what it allows now, it allows
throughout the step.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from exporter.cluster.columns import UNLIMITED, Ints, cells_of, sum_by
from exporter.fit.budget import Budget
from exporter.fit.filling import fill_evenly, fill_piled, take_evenly
from exporter.fit.rules import DomainRule, Spread
from exporter.fit.scored_order import CellScores
from exporter.fit.scoring import Scores

_ROUND_STEPS = 30  # what sharing out one round's copies costs, in passes over the nodes
_AMPLE = 64  # copies in a cell
_STRIDES = 64  # into which the room is cut when following the scores: the cells are ranked anew after each


@dataclass(frozen=True)
class Order:
    """One way to choose among the nodes that would take a copy."""

    piled: bool = False  # fill one node or cell after another, instead of evenly
    first: int | None = None  # the cell, in turn of those that could, that gets the very first copy
    scores: Scores | None = None  # prefer the cell whose next copy scores highest


def has_nominees(rule: DomainRule) -> bool:
    return isinstance(rule, Spread) and rule.nominated is not None


def under_one(
    rule: DomainRule, counts: Ints, room: Ints, limit: int | None, *, piled: bool = False, start: Ints | None = None
) -> Ints:
    """The closed form for a single rule: the copies to add to each node."""
    domain_room = sum_by(rule.domain, room, len(counts))
    take = take_evenly(rule.settled_allowance(counts, domain_room), limit, counts)
    if ((take == domain_room) | (take == 0)).all():
        return np.multiply(room, (take > 0)[rule.domain])
    if np.count_nonzero(domain_room) == np.count_nonzero(room > 0):  # a domain per node
        return np.minimum(room, take[rule.domain])
    return (fill_piled if piled else fill_evenly)(room, rule.domain, take, start)


class Stepper:
    """Places copies in rounds, until no node takes another.

    A rule is *narrow* if each of its domains has one node with room, as with a spread by hostname, and *wide*
    otherwise. Within a round the narrow rules are plain caps on each node, and the wide ones share the copies out.
    """

    def __init__(self, rules: list[DomainRule], room: Ints) -> None:
        self._room = room
        roomy = (room > 0).astype(np.int64)
        narrow = [not has_nominees(rule) and sum_by(rule.domain, roomy, len(rule.have)).max() <= 1 for rule in rules]
        if all(narrow):
            narrow[0] = False
        self._narrow = [rule for rule, is_narrow in zip(rules, narrow, strict=True) if is_narrow]
        self._wide = [rule for rule, is_narrow in zip(rules, narrow, strict=True) if not is_narrow]
        self.cell_count = 0
        if len(self._wide) > 1 or has_nominees(self._wide[0]):
            columns = [rule.domain for rule in self._wide]
            columns += [
                rule.nominated for rule in self._wide if isinstance(rule, Spread) and rule.nominated is not None
            ]
            self._members, self._cell = cells_of(columns)
            self.cell_count = len(self._members)

    @property
    def has_gaps(self) -> bool:
        """Whether some combination of domains has next to no room, so that the very first copy can be a dead end."""
        roomy = sum_by(self._cell, self._room, self.cell_count) >= _AMPLE
        combinations = math.prod(
            np.count_nonzero(sum_by(rule.domain, self._room, len(rule.have))) for rule in self._wide
        )
        return bool(self._narrow or np.count_nonzero(roomy) < combinations or any(map(has_nominees, self._wide)))

    def run(self, order: Order, limit: int | None, budget: Budget) -> Ints:
        copies = np.zeros_like(self._room)
        while (left := None if limit is None else limit - int(copies.sum())) != 0:
            budget.spend(_ROUND_STEPS)
            room, start = self._room - copies, copies
            for rule in self._narrow:
                counts = rule.counts(copies)
                room = np.clip(rule.node_allowance(counts), 0, room)
                start = counts[rule.domain]
            if not room.any():
                break
            start = (start - start[room > 0].min()) * (room > 0)  # only differences matter, and small ones fill faster
            if self.cell_count:
                take = self._by_cell(copies, room, order, left, budget)
                step = (fill_piled if order.piled else fill_evenly)(room, self._cell, take, start)
            else:
                step = under_one(
                    self._wide[0], self._wide[0].counts(copies), room, left, piled=order.piled, start=start
                )
            if not step.any():
                break
            copies += step
        return copies

    def _by_cell(self, copies: Ints, node_room: Ints, order: Order, limit: int | None, budget: Budget) -> Ints:
        """Return the copies per cell, under several rules whose domains hold many nodes.

        A cell is where their domains meet.

        Each turn gives one cell as many copies as every rule allows at that moment. Spread constraints make this
        periodic: with maxSkew 1 over 3 zones and over 2 CPU architectures, there are 6 cells, and after 6 copies every
        count has risen alike and the same turns would follow. Such a period is multiplied for as long as its cells
        have room, so 6,000 copies take about a dozen turns.
        """
        rules, members = self._wide, self._members
        room = sum_by(self._cell, node_room, self.cell_count)
        ranking = CellScores(order.scores, self._cell, self.cell_count, copies, node_room) if order.scores else None
        stride = max(1, int(room.sum()) // _STRIDES) if ranking else UNLIMITED
        domains = [rule.domain[members] for rule in rules]
        counts = [rule.counts(copies) for rule in rules]
        taken = np.zeros_like(room)
        left = UNLIMITED if limit is None else limit
        first = None if copies.any() else order.first
        seen: dict[bytes, Ints] = {}
        floors = [rule.floor(count) for rule, count in zip(rules, counts, strict=True)]

        def add(cells: Ints | slice | int, amounts: Ints | int) -> int:
            taken[cells] += amounts
            for count, domain in zip(counts, domains, strict=True):
                np.add.at(count, domain[cells], amounts)
            return int(np.sum(amounts))

        while left:
            budget.spend(len(rules))
            allowances = np.array(
                [rule.node_allowance(count, members) for rule, count in zip(rules, counts, strict=True)]
            )
            most = np.minimum(allowances.min(axis=0), room - taken)
            usable = (most > 0).nonzero()[0]
            if not len(usable):
                break
            if first is not None:
                cell, amount, first = usable[first % len(usable)], 1, None
            elif ranking:
                cell = ranking.best(usable, taken)
                amount = min(int(most[cell]), max(1, stride // self.cell_count))
            else:
                slack = np.minimum(allowances[:, usable], 2**32).sum(axis=0)
                cell = usable[slack.argmin() if order.piled else slack.argmax()]
                amount = int(most[cell]) if order.piled else max(1, int(most[cell]) // len(usable))
            left -= add(int(cell), min(amount, left))
            before, floors = floors, [rule.floor(count) for rule, count in zip(rules, counts, strict=True)]
            if floors == before:
                continue
            # Back in a state seen before, all rules having risen alike: that stretch can be repeated while room lasts.
            state = b"".join(self._relative(*of_rule).tobytes() for of_rule in zip(rules, counts, floors, strict=True))
            if state in seen:
                period = taken - seen[state]
                used = period > 0
                repeats = min(int(((room - taken)[used] // period[used]).min()), min(left, stride) // int(period.sum()))
                left -= add(slice(None), period * repeats)
                floors = [rule.floor(count) for rule, count in zip(rules, counts, strict=True)]
                seen.clear()
            elif len(seen) * (len(state) + taken.nbytes) < 2**22:
                seen[state] = taken.copy()
        return taken

    @staticmethod
    def _relative(rule: DomainRule, counts: Ints, floor: int) -> Ints:
        """What of a rule's counts decides its future. The unrestricted last slot does not."""
        if isinstance(rule, Spread) and len(rule.counted):
            return counts[rule.counted] - floor
        return counts[:-1]
