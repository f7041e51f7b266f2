"""Fits, Tight or Short: whether every order of placement succeeds, some do, or none does."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from exporter.trials.failure import Failure
from exporter.trials.held_back import HeldBack
from exporter.trials.outages import Outage
from exporter.trials.playing import NO_LOSS, Played, Player, domain_of
from exporter.whatif.orders import PodOrder
from exporter.whatif.placer import MOST_ONE_BY_ONE
from exporter.whatif.steps import Steps

FITS, TIGHT, SHORT = "Fits", "Tight", "Short"
# Work is counted in pods and not in seconds, so that the same cluster always gets the same verdict.
_PODS_IN_ALL_ORDERS, _PODS_IF_SOME_WAITED = 5_000, 20_000
_FEWEST_ORDERS, _MOST_ORDERS = 4, 96
_CLOSE_CALLS = 4  # of the domains, which get the further orders


@dataclass(frozen=True)
class Judgement:
    verdict: str
    orders: int
    failure: Failure | None = None
    short_domains: tuple[tuple[str, int], ...] = ()  # with their unplaced pods, in the order that is reported
    lost_domain: str = ""  # in the failure
    outages: Sequence[Outage] = ()  # in that order, or else in the first
    held_back: Sequence[HeldBack] = ()


def orders_for(played: Played, cases: Collection[str], margin: int) -> int:
    """Return how many orders to try. `margin` is the fewest pods by which any order has failed, or could have."""
    pods = sum(played.pods_tried.get(case, 0) for case in {NO_LOSS, *cases})
    wanted = max(_FEWEST_ORDERS, _MOST_ORDERS // max(margin, 1))
    # A margin of 0 means that a pod had to wait for room, so a rare order may leave that pod Pending for good.
    # Pods that are placed in bulk report 0 too, but only because their margin is not known.
    budget = _PODS_IF_SOME_WAITED if not margin and pods <= MOST_ONE_BY_ONE else _PODS_IN_ALL_ORDERS
    return max(2, min(wanted, budget // max(pods, 1), 8 * pods * pods))


def _failed(verdict: str, orders: int, played: Played, case: str | None = None) -> Judgement:
    case = next(iter(played.failures)) if case is None else case
    ranked = sorted(played.sizes.items(), key=lambda entry: entry[1], reverse=True)
    beyond = played.unplaced_before_loss  # a domain that adds nothing to these is not to blame
    domains = tuple((domain_of(lost), pods) for lost, (pods, *_) in ranked if lost != NO_LOSS and pods > beyond)
    failure = played.failures[case]
    if case != NO_LOSS and NO_LOSS in played.failures:
        failure = dataclasses.replace(failure, blocked=played.failures[NO_LOSS].blocked)
    return Judgement(verdict, orders, failure, domains, domain_of(case), played.outages)


def _look_for_success(player: Player, first: Played) -> Steps[Judgement]:
    margins = {case: failure.margin for case, failure in first.failures.items()}  # of those that failed every time
    tried = 1
    while tried < (orders := orders_for(first, margins, max(margins.values()))):
        player.progress("Trying other orders", tried, orders)
        played = yield from player.play(PodOrder(tried, is_kind=True), margins)
        margins = {case: min(margin, played.margins[case]) for case, margin in margins.items() if case in played.sizes}
        tried += 1
        if not margins:
            return _failed(TIGHT, tried, first)
    return _failed(SHORT, tried, first, next(iter(margins)))


def _look_for_failure(player: Player, first: Played, *, until_failure: bool) -> Steps[Judgement]:
    """Give every domain the hardest order, and the closest calls the other orders too."""
    margins, cases = first.least_room, None
    tried, orders = 1, 2
    while tried < orders:
        player.progress("Trying other orders", tried, orders)
        played = yield from player.play(PodOrder(tried), cases, until_failure=until_failure)
        tried += 1
        if played.failures:
            return _failed(TIGHT, tried, played)
        margins = {case: min(room, margins.get(case, room)) for case, room in played.least_room.items()}
        cases = [NO_LOSS, *sorted(margins.keys() - {NO_LOSS}, key=lambda case: (margins[case], case))[:_CLOSE_CALLS]]
        orders = orders_for(played, cases, min(margins.values()))
    return Judgement(FITS, tried)


def judge(player: Player) -> Steps[Judgement]:
    """Return the verdict. The first order says which is in question, and the others try to contradict it."""
    first = yield from player.play(PodOrder(0))
    if first.failures:
        judgement = yield from _look_for_success(player, first)
    else:
        judgement = yield from _look_for_failure(player, first, until_failure=False)
    return dataclasses.replace(judgement, outages=judgement.outages or first.outages, held_back=first.held_back)


def first_failure(player: Player, *, in_any_order: bool = True) -> Steps[Failure | None]:
    """Return a failure as soon as one is found, for a caller who need not tell Tight from Short."""
    first = yield from player.play(PodOrder(0), until_failure=True)
    if first.failures or not in_any_order:
        return next(iter(first.failures.values()), None)
    return (yield from _look_for_failure(player, first, until_failure=True)).failure
