"""Places copies one by one where what one node's copy takes is lost to other nodes."""

from __future__ import annotations

import numpy as np

from exporter.cluster.columns import Ints
from exporter.fit.budget import Budget
from exporter.fit.rules import Contest, DomainRule

CONTESTED = "the count depends on the order of placement, because nodes compete for the same devices"


def place_contested(contest: Contest, rules: list[DomainRule], room: Ints, limit: int | None, budget: Budget) -> Ints:
    """By turns, as the default scores would have it."""
    take, copies, room = contest.new_taker(), np.zeros_like(room), room.copy()
    left = int(room.sum()) if limit is None else limit
    while left:
        budget.spend(1)
        usable = room > copies
        for rule in rules:
            usable &= rule.node_allowance(rule.counts(copies)) > 0
        if not len(nodes := np.flatnonzero(usable)):
            break
        for node in nodes[copies[nodes].argsort(kind="stable")].tolist():
            if contest.among[node] and not take(node):
                room[node] = copies[node]
                continue
            copies[node] += 1
            left -= 1
            if rules or not left:
                break
    return copies
