"""The totals between which every order of placement ends, under several rules that span nodes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NONE, Ints, sum_by
from exporter.fit.budget import Budget
from exporter.fit.rules import DomainRule, Spread
from exporter.fit.stepwise import has_nominees

_MOST_LEVELS = 500  # a node seldom takes more pods


class Bounds(NamedTuple):
    at_least: int
    at_most: int


def total_under(rule: DomainRule, room: Ints) -> int:
    return int(rule.settled_allowance(rule.have, sum_by(rule.domain, room, len(rule.have))).sum())


def bounds_of(rules: list[DomainRule], room: Ints, budget: Budget) -> Bounds:
    if len(rules) == 2 and not any(map(has_nominees, rules)):
        for inner, outer in (rules, rules[::-1]):
            if isinstance(inner, Spread) and (nested := _nested(inner, outer, room, budget)):
                return nested
    # A further rule only ever refuses copies, so none gets past what any one rule alone would allow.
    return Bounds(0, min([int(room.sum()), *(total_under(rule, room) for rule in rules)]))


def _nested(inner: Spread, outer: DomainRule, room: Ints, budget: Budget) -> Bounds | None:
    """Bound a spread whose domains each lie within one of another rule's, as hosts do in zones. None if they cross.

    While the emptiest host has `level` pods, the spread is a plain cap of `level` + maxSkew on each host. Then only the
    zones' rule spans nodes, and its closed form gives each zone's copies whatever the order. So the total depends on
    nothing but the level at which placement ends, and rises with it.

    Placement *can* end at a level if some host is full there, or if its zone's copies also fit on the other hosts. It
    *must* end there if a zone gets too few copies to lift all its hosts. With maxSkew 1 the two are the same level.
    """
    nodes = np.flatnonzero(room)
    zone_of = np.full(len(inner.have), NONE)
    zone_of[inner.domain[nodes]] = outer.domain[nodes]
    if (zone_of[inner.domain[nodes]] != outer.domain[nodes]).any():
        return None
    host_room = sum_by(inner.domain, room, len(inner.have))
    hosts = inner.counted if len(inner.counted) else np.flatnonzero(host_room)
    have, host_room, zone = inner.have[hosts], host_room[hosts], zone_of[hosts]
    slots, lowest_full = len(outer.have), int((have + host_room).min())

    at_least, start = None, inner.floor(inner.have)
    for level in range(start, start + _MOST_LEVELS):
        budget.spend(4)
        caps = np.clip(level + inner.max_skew - have, 0, host_room)
        zone_room = sum_by(zone, caps, slots)
        taken = outer.settled_allowance(outer.have, zone_room)
        to_lift = sum_by(zone, np.maximum(level + 1 - have, 0), slots)
        must_end = not len(inner.counted) or level >= lowest_full or (taken < to_lift).any()
        if at_least is None:
            can_stay = (have <= level) & ((zone_room - taken)[zone] >= caps - (level - have))
            at_least = int(taken.sum()) if must_end or can_stay.any() else None
        if must_end:
            return Bounds(at_least or 0, int(taken.sum()))
    return None
