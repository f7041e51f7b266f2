"""Tells the workloads that lack room in every order of placement from those that were only unlucky in one.

A scenario is Short as soon as one workload never fits. The others that fail beside it must not be blamed for that.
"""

import dataclasses
from collections import Counter

from exporter.fit.filters.node_resources_fit import INSUFFICIENT
from exporter.pending.refusal import QUOTA
from exporter.trials.outcome import Outcome, Shortfall, pods_by_pool, shortfalls_in
from exporter.trials.playing import NO_LOSS, Player
from exporter.trials.verdict import SHORT, orders_for
from exporter.whatif.orders import PodOrder
from exporter.whatif.steps import Steps

_MARGIN = 6  # gives 16 orders in a small cluster


def _shortages(shortfall: Shortfall) -> set[tuple[str, ...]]:
    """Return what the workload competes for. Which of the competitors loses depends on the order."""
    own = shortfall.namespace, shortfall.workload
    if shortfall.reason == QUOTA:
        return {own, (QUOTA.label, "", shortfall.namespace)}
    is_full = shortfall.reason.label == INSUFFICIENT and not shortfall.obstacle.is_too_large
    return {own, (shortfall.pool,)} if is_full else {own}


def with_certain_shortfalls(player: Player, outcome: Outcome) -> Steps[Outcome]:
    """Play further orders of a scenario without losses. A shortage is certain only if all of them have it."""
    if outcome.verdict != SHORT:
        return outcome
    seen, tried, orders = [outcome.shortfalls], 0, 2
    while tried < orders:
        played = yield from player.play(PodOrder(1 + tried // 2, is_kind=bool(tried % 2)))
        seen.append((yield from shortfalls_in(played.failures[NO_LOSS])) if played.failures else [])
        tried, orders = tried + 1, orders_for(played, (), _MARGIN)
    lasting = set.intersection(*(set().union(*map(_shortages, shortfalls)) for shortfalls in seen))
    tight = Counter[str]()
    for shortfalls in seen:
        tight |= pods_by_pool(shortfall for shortfall in shortfalls if lasting.isdisjoint(_shortages(shortfall)))
    certain = [shortfall for shortfall in outcome.shortfalls if not lasting.isdisjoint(_shortages(shortfall))]
    return dataclasses.replace(outcome, certain=certain, tight_pools=tight)
