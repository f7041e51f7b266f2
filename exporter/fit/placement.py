"""Places copies under a set of rules: by division where nodes are independent, in closed form under one rule."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from exporter.cluster.columns import NONE, Ints, cells_of, sum_by
from exporter.fit.bounds import bounds_of, total_under
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.contested_placement import CONTESTED, place_contested
from exporter.fit.filling import take_evenly
from exporter.fit.rules import (
    SPANNING,
    Contest,
    DomainCap,
    DomainRule,
    FirstPodAnchor,
    Placement,
    Rule,
    Spread,
)
from exporter.fit.scored_order import place_by_score
from exporter.fit.scoring import Scores
from exporter.fit.static_pv_placement import binds_contested_pvs, place_binding_pvs
from exporter.fit.stepwise import Order, Stepper, has_nominees, under_one

_TRIED_FIRST_CELLS = 16  # of the places where the first copy can land
_REFINING_STEPS = 10_000


@dataclass(frozen=True)
class Solution:
    placement: Placement
    doubt: str = ""  # why another order might give another total
    split_is_unique: bool = True
    bound: int | None = None  # what no order exceeds, where that may be more than the total

    @property
    def total(self) -> int:
        return int(self.placement.copies.sum())

    @property
    def at_most(self) -> int:
        return self.total if self.bound is None else self.bound


def _binds(rule: DomainRule, room: Ints) -> bool:
    if isinstance(rule, Spread) and len(rule.counted) == 1:
        return False
    domain_room = sum_by(rule.domain, room, len(rule.have))
    return has_nominees(rule) or bool((domain_room > np.maximum(rule.allowance(rule.have), 0)).any())


def _implies(outer: DomainRule, inner: DomainRule, room: Ints) -> bool:
    """Whether keeping to one cap keeps to another, as one copy per region is at most one per zone."""
    if not (isinstance(outer, DomainCap) and isinstance(inner, DomainCap)):
        return False
    nodes = np.flatnonzero((room > 0) & (inner.domain != NONE))
    inside, outside = inner.domain[nodes], outer.domain[nodes]
    around = np.full(len(inner.most), NONE)
    around[inside] = outside
    return bool((around[inside] == outside).all() and (outer.most[outside] <= inner.most[inside]).all())


def _binding(rules: list[DomainRule], room: Ints) -> list[DomainRule]:
    kept: list[DomainRule] = []
    for rule in rules:
        if _binds(rule, room) and not any(_implies(other, rule, room) for other in kept):
            kept = [*(other for other in kept if not _implies(rule, other, room)), rule]
    return kept


def _is_forced(rule: DomainRule, room: Ints, copies: Ints) -> bool:
    """Whether each domain is either empty, full, or has a single node to choose."""
    slots = len(rule.have)
    partly = (sum_by(rule.domain, copies, slots) > 0) & (sum_by(rule.domain, room - copies, slots) > 0)
    return bool(sum_by(rule.domain, np.minimum(room, 1), slots)[partly].max(initial=0) <= 1)


def total_under_one_rule(rules: list[Rule], room: Ints) -> int | None:
    """The closed form's total, where a single rule spans nodes."""
    spanning = [rule for rule in rules if isinstance(rule, SPANNING)]
    if len(spanning) == 1 and isinstance(rule := spanning[0], DomainRule) and not has_nominees(rule):
        return total_under(rule, room)
    return None


class Placer:
    """Places copies of one pod under the filters' rules. With `scores`, follows the scheduler's order and leans low.

    Without, takes any order that may reach `limit`.
    """

    def __init__(
        self, budget: Budget, limit: int | None = None, scores: Scores | None = None, *, leans_low: bool = False
    ) -> None:
        """`leans_low` is for nodes that cannot be scored: it takes the lowest of a few orders."""
        self._budget = budget
        self._for_refining = Budget(_REFINING_STEPS)
        self._limit = limit
        self._scores = scores
        self._thorough = leans_low or scores is not None
        self._contest: Contest | None = None

    def place(self, rules: list[Rule], room: Ints) -> Solution:
        if not (len(room) and room[room.argmax()]):  # several times faster than max() or any()
            return Solution(Placement(room))
        across = [rule for rule in rules if isinstance(rule, DomainRule)]
        anchors = [rule for rule in rules if isinstance(rule, FirstPodAnchor)]
        self._contest = next((rule for rule in rules if isinstance(rule, Contest)), None)
        if anchors:
            return self._anchored(anchors, across, room)
        if len(across) == 1 and binds_contested_pvs(across[0]) and not self._contest:
            copies = under_one(across[0], across[0].have, room, self._limit)
            return Solution(Placement(copies), split_is_unique=False, bound=int(room.sum()))
        return self._across(across, room)

    def _in_bulk(self, rules: list[DomainRule], room: Ints, limit: int | None) -> Ints:
        return Placer(self._budget, limit)._across(rules, room).placement.copies

    def _contested(self, contest: Contest, rules: list[DomainRule], room: Ints) -> Solution:
        """Place copies that compete for devices. On a few nodes every order can be tried."""
        is_alone = not rules and self._limit is None and not room[~contest.among].any()
        if found := contest.extremes(room) if is_alone else None:
            copies, at_most = found
        else:
            copies = place_contested(contest, rules, room, self._limit, self._budget)
            at_most = bounds_of(rules, room, self._budget).at_most if copies.any() else 0
        doubt = CONTESTED if at_most > (copies.sum() if found else 1) else ""
        return Solution(Placement(copies), doubt, split_is_unique=not copies.any(), bound=at_most)

    def _across(self, rules: list[DomainRule], room: Ints) -> Solution:
        if self._contest:
            return self._contested(self._contest, _binding(rules, room), room)
        if any(map(binds_contested_pvs, rules)):
            copies = place_binding_pvs(rules, room, self._limit, self._budget, self._in_bulk)
            others = [rule for rule in rules if not binds_contested_pvs(rule)]
            return Solution(
                Placement(copies), split_is_unique=False, bound=bounds_of(others, room, self._budget).at_most
            )
        if self._thorough or len(rules) > 1:
            rules = _binding(rules, room)
        if not rules:
            return Solution(Placement(take_evenly(room, self._limit)))
        if len(rules) == 1 and not has_nominees(rules[0]):
            copies = under_one(rules[0], rules[0].have, room, self._limit)
            return Solution(Placement(copies), split_is_unique=self._thorough and _is_forced(rules[0], room, copies))
        if not self._thorough:
            return Solution(
                Placement(Stepper(rules, room).run(Order(), self._limit, self._budget)), split_is_unique=False
            )

        at_least, at_most = bounds_of(rules, room, self._budget)
        if at_least == at_most or at_most <= 1:
            copies = Stepper(rules, room).run(Order(), self._limit, self._budget)
            return Solution(Placement(copies), split_is_unique=not copies.any())
        copies = self._in_scored_order(rules, room, at_most, self._scores)
        if not copies.any():
            return Solution(Placement(copies))
        keys = " and ".join(dict.fromkeys(rule.key for rule in rules))
        beside = ", and so do nominated pods" if any(map(has_nominees, rules)) else ""
        doubt = (
            f"the count can depend on the order of placement, because the pods affect each other through {keys}{beside}"
        )
        return Solution(Placement(copies), doubt, split_is_unique=False, bound=at_most)

    def _in_scored_order(self, rules: list[DomainRule], room: Ints, at_most: int, scores: Scores | None) -> Ints:
        """Place copies in the order of the scores. Where that is not known well, take the lowest of a few orders."""
        one_by_one = None
        if scores and not any(map(has_nominees, rules)):
            one_by_one = place_by_score(rules, room, at_most, self._limit, scores, self._budget)
        if one_by_one is not None and scores and scores.are_complete:
            return one_by_one
        stepper = Stepper(rules, room)
        lowest = stepper.run(Order(), self._limit, self._budget) if one_by_one is None else one_by_one
        orders = [Order(scores=scores)] if scores and stepper.cell_count and one_by_one is None else []
        firsts = range(stepper.cell_count if 0 < stepper.cell_count <= _TRIED_FIRST_CELLS and stepper.has_gaps else 0)
        with suppress(OverBudgetError):  # further orders only refine an answer that already stands
            for order in (*orders, Order(piled=True), *(Order(first=first) for first in firsts)):
                copies = stepper.run(order, self._limit, self._for_refining)
                if copies.sum() < lowest.sum():
                    lowest = copies
        return lowest

    def _anchored(self, anchors: list[FirstPodAnchor], across: list[DomainRule], room: Ints) -> Solution:
        usable = room > 0
        for rule in across:
            usable &= binds_contested_pvs(rule) or rule.node_allowance(rule.have) > 0
        nodes = np.flatnonzero(usable)
        if not len(nodes):
            return Solution(Placement(np.zeros_like(room)))
        members, cell = cells_of([rule.cell[nodes] for rule in anchors])
        cell_room = sum_by(cell, room[nodes], len(members))
        likely = np.ones(len(members), np.bool_)  # the cells in which the scheduler may put the first copy
        if self._scores:
            likely = np.bincount(cell[self._scores.likely_first(nodes)], minlength=len(members)) > 0
        by_room = np.lexsort((cell_room if self._thorough else -cell_room, ~likely))
        tried = by_room[: _TRIED_FIRST_CELLS if self._thorough else 1]
        solutions = []
        for first in nodes[members[tried]].tolist():
            reachable = room.copy()
            for anchor in anchors:
                reachable *= anchor.reach_from(first)
            solution = self._across(across, reachable)
            solutions.append(replace(solution, placement=Placement(solution.placement.copies, first)))
        lowest = min(solutions[: int(likely.sum())], key=lambda outcome: outcome.total)

        # Cells that were not tried are known only where a cell's room is its total.
        stays_in_cell = all(rule.reach is None for rule in anchors)
        are_all_tried = len(tried) == len(members)
        known = are_all_tried or (not across and stays_in_cell and cell_room.min() == cell_room.max())
        certain = all(rule.certain for rule in anchors)
        doubt = next((outcome.doubt for outcome in solutions if outcome.doubt), "")
        if not (known and certain and all(outcome.total == lowest.total for outcome in solutions)):
            doubt = f"the count depends on where the first pod is placed, because {anchors[0].cause}"
        if are_all_tried and certain:
            bound = max(outcome.at_most for outcome in solutions)
        else:
            bound = int(
                sum_by(cells_of([rule.cell for rule in anchors])[1], room, len(room)).max()
                if stays_in_cell
                else room.sum()
            )
        is_unique = lowest.split_is_unique and len(members) == 1 and not doubt
        return Solution(lowest.placement, doubt, is_unique, bound)
