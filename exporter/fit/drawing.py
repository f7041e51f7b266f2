"""Placement where domains draw on one stock while other rules decide who comes next.

Dividing the stock beforehand would set some aside for domains that those rules then keep empty. So copies go one by one
for as long as they take from it, which its size bounds.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from exporter.cluster.columns import Ints
from exporter.fit.budget import Budget
from exporter.fit.rules import DomainRule, PerDomain


class Draw(Enum):
    TAKEN = auto()
    REFUSED = auto()  # as will be every later copy in that domain
    NEEDLESS = auto()  # copies in that domain do without from here on


@dataclass(kw_only=True)
class FromStock(PerDomain):
    """Where there is a `new_stock`, `most` is only one division of it, which holds if no other rule spans nodes."""

    new_stock: Callable[[], Callable[[int], Draw]] | None

    def restrict(self, room: Ints) -> None:
        if not self.new_stock:
            super().restrict(room)


def is_drawn(rule: DomainRule) -> bool:
    return isinstance(rule, FromStock) and rule.new_stock is not None


def place_drawing(
    rules: list[DomainRule],
    room: Ints,
    limit: int | None,
    budget: Budget,
    in_bulk: Callable[[list[DomainRule], Ints, int | None], Ints],
) -> Ints:
    stocked = next(filter(is_drawn, rules))
    assert isinstance(stocked, FromStock)
    assert stocked.new_stock
    draw = stocked.new_stock()
    others = [rule for rule in rules if rule is not stocked]
    copies, room = np.zeros_like(room), room.copy()
    drawing = np.ones(len(room), np.bool_)
    while (left := None if limit is None else limit - int(copies.sum())) != 0:
        budget.spend(1)
        now = [replace(rule, have=rule.counts(copies)) for rule in others]
        usable = room > copies
        for rule in now:
            usable &= rule.node_allowance(rule.have) > 0
        if not usable.any():
            break
        nodes = np.flatnonzero(usable & drawing)
        if not len(nodes):
            copies += in_bulk(now, (room - copies) * ~drawing, left)
            continue
        node = nodes[copies[nodes].argmin()]
        outcome = draw(int(stocked.domain[node]))
        if outcome is Draw.TAKEN:
            copies[node] += 1
        elif outcome is Draw.REFUSED:
            room[stocked.domain == stocked.domain[node]] = 0
            np.maximum(room, copies, out=room)
        else:
            drawing &= stocked.domain != stocked.domain[node]
    return copies
