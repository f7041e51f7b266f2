"""Placement in the scheduler's own order: each copy goes to the feasible node that scores highest.

That order fills the emptiest nodes first, whatever their domains, and so can use up a cell that two spread
constraints need later. It often ends far below what a planner would reach.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from exporter.cluster.columns import Ints, Mask
from exporter.fit.budget import Budget
from exporter.fit.rules import DomainRule, Spread
from exporter.fit.scoring import Scores

# The scheduler breaks ties at random. Several trials run side by side, one to a row, and the lowest total is kept.
_MOST_TRIALS, _FEWEST_TRIALS = 32, 4
_MOST_COPIES = 5_000  # what 45 nodes hold
_MOST_WORK = 5_000_000  # copies x nodes x trials
_LEVELS = 24  # of score, into which CellScores sorts the copies


def place_by_score(
    rules: list[DomainRule], room: Ints, at_most: int, limit: int | None, scores: Scores, budget: Budget
) -> Ints | None:
    """Return the copies per node; None where there are too many to place one by one.

    No order places more than `at_most`.
    """
    nodes = np.flatnonzero(room)
    trials = min(_MOST_TRIALS, _MOST_WORK // (len(nodes) * max(at_most, 1)))
    if at_most > _MOST_COPIES or trials < _FEWEST_TRIALS:
        return None
    budget.spend(at_most * len(rules) // 2)

    # One list holds every node's scores for its first, second, ... copy, and then a mark that it is full.
    lengths = np.minimum(room[nodes], at_most) + 1
    starts = lengths.cumsum() - lengths
    listed = scores.of_next(nodes.repeat(lengths), np.arange(lengths.sum()) - starts.repeat(lengths)) + 1
    listed[starts + lengths - 1] = -1
    random = np.random.default_rng(0)
    tie_breaks = random.random((at_most + 1, trials))

    # Flat indexes, and domains as the first axis, halve the time of a step.
    row_starts, position = np.arange(trials) * len(nodes), np.tile(starts, (trials, 1))
    points = listed[position] + random.random(position.shape)
    counters = [_DomainCounts(rule, nodes, trials) for rule in rules]
    for step in range(at_most if limit is None else min(limit, at_most)):
        offered = points * reduce(np.logical_and, [domain_counts.admits() for domain_counts in counters]).T
        chosen = offered.argmax(axis=1)
        at = row_starts + chosen
        if min(offered.take(at).tolist()) <= 0:
            break
        following = position.take(at) + 1
        position.put(at, following)
        points.put(at, listed.take(following) + tie_breaks[step])
        for counter in counters:
            counter.add(chosen)
    else:
        offered = points[:1]
    copies = np.zeros_like(room)
    copies[nodes] = position[offered.max(axis=1).argmin()] - starts  # of the first trial to be refused
    return copies


class _DomainCounts:
    """One rule's counts, by domain and trial."""

    def __init__(self, rule: DomainRule, nodes: Ints, trials: int) -> None:
        self._domain = rule.domain[nodes] % len(rule.have)
        self._counts = np.repeat(rule.have[:, None], trials, axis=1)
        self._counted = rule.counted if isinstance(rule, Spread) and len(rule.counted) else None
        self._cap = (rule.allowance(rule.have) + rule.have - rule.floor(rule.have))[:, None].repeat(trials, axis=1)
        self._offsets, self._trials = self._domain * trials, np.arange(trials)

    def admits(self) -> Mask:
        """Return, by node and trial, whether the rule allows one more copy."""
        counts = self._counts
        if self._counted is not None:
            counts = counts - np.minimum.reduce(counts.take(self._counted, axis=0))
        return (counts < self._cap).take(self._domain, axis=0)

    def add(self, nodes: Ints) -> None:
        """One copy in each trial."""
        at = self._offsets.take(nodes) + self._trials
        self._counts.put(at, self._counts.take(at) + 1)


class CellScores:
    """Says roughly how far down the scores each cell is once it has taken so many copies in bulk."""

    def __init__(self, scores: Scores, cell: Ints, cells: int, copies: Ints, room: Ints) -> None:
        nodes = np.flatnonzero(room)
        first, last = (scores.of_next(nodes, copies[nodes] + more) for more in (0, room[nodes] - 1))
        last = np.minimum(last, first - 1)  # a node's score is taken to fall evenly as it fills
        levels = np.linspace(first.max(), last.min(), _LEVELS)
        above = [np.clip((first - level) / (first - last), 0, 1) * room[nodes] for level in levels]
        self._above = np.array([np.bincount(cell[nodes], weights, cells) for weights in above]).T  # per cell and level

    def best(self, cells: Ints, taken: Ints) -> int:
        above, has = self._above[cells], taken[cells, None]
        within_levels = (has - above[:, :-1]) / np.maximum(np.diff(above), 1e-9)
        return int(cells[np.where(has >= above[:, 1:], 1, np.clip(within_levels, 0, 1)).sum(axis=1).argmin()])
