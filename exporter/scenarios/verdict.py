"""Fits, Tight or Short: whether every order of placement succeeds, some do, or none does."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from exporter.cluster.columns import UNLIMITED
from exporter.scenarios.failure import Failure
from exporter.scenarios.orders import PodOrder
from exporter.scenarios.playing import NO_LOSS, Played, Player
from exporter.whatif.steps import Progress, Steps

FITS, TIGHT, SHORT = "Fits", "Tight", "Short"
# Work is counted in pods and not in seconds, so that the same cluster always gets the same verdict.
_PODS_IN_ALL_ORDERS = 5_000
_FEWEST_ORDERS, _MOST_ORDERS = 4, 96
_CLOSE_CALLS = 4  # of the domains, which get the further orders


@dataclass(frozen=True)
class Judgement:
    verdict: str
    orders: int
    failure: Failure | None = None
    short_domains: tuple[tuple[str, int], ...] = ()  # with their unplaced pods, in the order that is reported
    lost_domain: str = ""  # in the failure


def _orders_for(played: Played, cases: Collection[int], margin: int) -> int:
    """The closer the call, the more. `margin` is the fewest pods by which any order has failed, or could have."""
    pods = sum(played.moved.get(each, 0) for each in {NO_LOSS, *cases})
    wanted = max(_FEWEST_ORDERS, _MOST_ORDERS // max(margin, 1))
    return max(2, min(wanted, _PODS_IN_ALL_ORDERS // max(pods, 1), 8 * pods * pods))


def _failed(player: Player, verdict: str, orders: int, played: Played, case: int) -> Judgement:
    ranked = sorted(played.sizes.items(), key=lambda each: each[1], reverse=True)
    beyond = played.unplaced_before_loss  # a domain that adds nothing to these is not to blame
    names = player.domain_names
    domains = tuple((names[each], pods) for each, (pods, _) in ranked if each != NO_LOSS and pods > beyond)
    failure = played.failures[case]
    if case != NO_LOSS and NO_LOSS in played.failures:
        failure = dataclasses.replace(failure, blocked=played.failures[NO_LOSS].blocked)
    return Judgement(verdict, orders, failure, domains, "" if case == NO_LOSS else names[case])


def _look_for_success(player: Player, first: Played, progress: Progress) -> Steps[Judgement]:
    margins = {case: sum(first.sizes[case]) for case in first.failures}  # of the cases that have failed every time
    tried = 1
    while tried < (orders := _orders_for(first, margins, max(margins.values()))):
        progress("Trying other orders", tried, orders)
        played = yield from player.play(PodOrder(tried, is_kind=True), margins)
        margins = {case: min(each, sum(played.sizes[case])) for case, each in margins.items() if case in played.sizes}
        tried += 1
        if not margins:
            return _failed(player, TIGHT, tried, first, next(iter(first.failures)))
    return _failed(player, SHORT, tried, first, next(iter(margins)))


def _look_for_failure(player: Player, first: Played, progress: Progress) -> Steps[Judgement]:
    """Every domain gets the hardest order, and the closest calls get the others too."""
    margins, cases = first.least_room, None
    tried, orders = 1, 2
    while tried < orders:
        progress("Trying other orders", tried, orders)
        played = yield from player.play(PodOrder(tried), cases)
        tried += 1
        if played.failures:
            return _failed(player, TIGHT, tried, played, next(iter(played.failures)))
        margins = {case: min(each, margins.get(case, each)) for case, each in played.least_room.items()}
        cases = {NO_LOSS, *sorted(margins.keys() - {NO_LOSS}, key=lambda each: (margins[each], each))[:_CLOSE_CALLS]}
        orders = _orders_for(played, cases, min(margins.values()))
    return Judgement(FITS, tried)


def judge(player: Player, progress: Progress, *, fits_or_not: bool = False) -> Steps[Judgement]:
    """The first order says which verdict is in question, and the others look for one that contradicts it.

    With `fits_or_not`, a scenario that fails in the first order is called Tight without a look at the others.
    """
    first = yield from player.play(PodOrder(0))
    if not first.failures:
        return (yield from _look_for_failure(player, first, progress))
    if fits_or_not:
        return _failed(player, TIGHT, 1, first, next(iter(first.failures)))
    return (yield from _look_for_success(player, first, progress))


def hidden_failures(player: Player, known: Failure, progress: Progress) -> Steps[list[Failure]]:
    """Those of other workloads that some order brings about. For a scenario without drains and losses.

    `judge` stops looking once any workload fails, so one that always does would hide those that only sometimes do.
    """
    setting, found = player.setting, list[Failure]()
    label_sets = setting.table.label_set
    setting.has_failed |= np.isin(label_sets, label_sets[known.unplaced])
    tried, orders, margin = 1, 2, UNLIMITED
    while tried < orders and (setting.required & ~setting.has_failed).any():
        progress("Trying other orders", tried, orders)
        played = yield from player.play(PodOrder(tried))
        if (failure := played.failures.get(NO_LOSS)) and len(
            new := failure.unplaced[~setting.has_failed[failure.unplaced]]
        ):
            found.append(Failure(failure.trial, new))
            setting.has_failed |= np.isin(label_sets, label_sets[new])
        margin = min(margin, played.least_room[NO_LOSS])
        tried, orders = tried + 1, _orders_for(played, (), margin)
    return found
