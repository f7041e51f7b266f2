"""How many copies one node's devices serve: the search, repeated until it fails. It is not the best packing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, groupby, islice, permutations, product
from typing import NamedTuple

from exporter.cel.selector import Match
from exporter.cluster.columns import UNLIMITED
from exporter.cluster.devices.effort import Effort, TooCostlyError
from exporter.cluster.devices.search import AttemptError, Pick, Place, Problem, Search, Stock, after
from exporter.cluster.devices.wanted import ALL, Request, Wanted
from exporter.model.devices import MAX_DEVICES_PER_CLAIM

_MOST_ORDERS = 24
_STEPS_PER_NODE = 500_000
TOO_COSTLY = "the search for devices was cut short, so the count may be too low"
UNTRIED_ORDERS = (
    "the devices that a pod gets depend on the order of their resource pools, and there are too many orders to try"
)


class AllocationOutcome(NamedTuple):
    least: int
    most: int
    mean: float  # where the order of pools is random, and each is as likely
    lacking: int = 0  # the option that runs out
    spare: int = 0  # the free devices that it then has
    error: str = ""  # what the attempt after the `least` copies fails with
    doubt: str = ""


NO_LIMIT = AllocationOutcome(UNLIMITED, UNLIMITED, UNLIMITED)


def _candidates(problem: Problem, option: int) -> frozenset[int]:
    return frozenset(
        number for number, candidate_device in enumerate(problem.items) if candidate_device.matches[option] == Match.YES
    )


def _as_groups(wanted: Wanted, problem: Problem, requests: Sequence[Request]) -> dict[int, frozenset[int]] | None:
    """Each option's candidates, where those are plain devices and any two options have the same or none in common."""
    options = list(chain(*requests))
    if any(
        candidate_device.consumes or candidate_device.needs or candidate_device.error
        for candidate_device in problem.items
    ):
        return None
    if any(wanted.options[option].is_admin or wanted.options[option].number == ALL for option in options):
        return None
    groups = {option: _candidates(problem, option) for option in options}
    distinct = set(groups.values())
    return groups if sum(map(len, distinct)) == len(frozenset().union(*distinct)) else None


def _is_order_free(wanted: Wanted, problem: Problem, requests: Sequence[Request]) -> bool:
    constraints = {wanted.options[option].constraints for option in chain(*requests)}
    if constraints != {()}:  # one matchAttribute over all requests only splits the node into several
        if len(constraints) > 1 or len(shared := constraints.pop()) > 1 or wanted.constraints[shared[0]].is_distinct:
            return False
        if any(request[1:] for request in requests):
            return False
    return _as_groups(wanted, problem, requests) is not None


def orders_of(
    wanted: Wanted, problem: Problem, requests: Sequence[Request], *, whatever_the_count: bool = False
) -> list[Sequence[int]]:
    """The orders in which the scheduler may go through the items, as far as that can matter. At most one too many."""
    written = range(len(problem.items))
    if problem.is_ordered or len(set(problem.places)) < 2:
        return [written]
    if not whatever_the_count and _is_order_free(wanted, problem, requests):
        return [written]
    by_slice = {place: list(items) for place, items in groupby(written, problem.places.__getitem__)}
    pools = [list(places) for _, places in groupby(by_slice, lambda place: place[:2])]
    early, late = ([pool for pool in pools if pool[0][0] == is_late] for is_late in (False, True))

    def some(things: Sequence[list[Place]]) -> list[tuple[list[Place], ...]]:
        return list(islice(permutations(things), _MOST_ORDERS + 1))

    orders = (
        [item for place in chain(*arranged) for item in by_slice[place]]
        for first, last in product(some(early), some(late))
        for arranged in product(*(islice(permutations(alike), _MOST_ORDERS + 1) for alike in (*first, *last)))
    )
    return list(islice(orders, _MOST_ORDERS + 1))


def _by_division(wanted: Wanted, problem: Problem, requests: Sequence[Request]) -> AllocationOutcome | None:
    options = [wanted.options[request[0]] for request in requests]
    if any(request[1:] for request in requests) or any(option.constraints for option in options):
        return None
    if sum(option.number for option in options) > MAX_DEVICES_PER_CLAIM or not (
        groups := _as_groups(wanted, problem, requests)
    ):
        return None
    needed = Counter[frozenset[int]]()
    for number, group in groups.items():
        needed[group] += wanted.options[number].number
    free = {group: sum(not problem.stock.is_held[device] for device in group) for group in needed}
    copies, lacking = min((free[group] // needed[group], number) for number, group in groups.items())
    return AllocationOutcome(copies, copies, copies, lacking, free[groups[lacking]] - copies * needed[groups[lacking]])


class _Replay:
    def __init__(self, wanted: Wanted, problem: Problem, effort: Effort) -> None:
        self._wanted, self._problem, self._effort = wanted, problem, effort
        self._doubt = ""
        self._endings: list[tuple[int, float, Stock, str]] = []  # copies, chance, what is left, and any error

    def _search(self, stock: Stock, order: Sequence[int], requests: Sequence[Request]) -> list[Pick] | None:
        search = Search(self._wanted, self._problem, stock, order, self._effort)
        picks = search.run(requests)
        self._doubt = self._doubt or search.doubt
        return picks

    def _repeats(self, stock: Stock, picks: list[Pick]) -> int:
        """How many copies in a row get these very picks, which only shares and admin access allow."""
        options, items = self._wanted.options, self._problem.items
        held = [pick for pick in picks if not options[pick.option].is_admin]
        if not held:
            return UNLIMITED
        if len(held) < len(picks) or not all(items[pick.item].is_shareable for pick in held):
            return 1
        once = after(self._wanted, self._problem, stock, picks).capacity
        pairs = (pair for _, item in held for pair in zip(stock.capacity[item], once[item], strict=True))
        repeats = min((before // (before - left) for before, left in pairs if left < before), default=UNLIMITED)
        return 1 if self._problem.checks_first_device and repeats < UNLIMITED else repeats

    def run(self, requests: Sequence[Request]) -> AllocationOutcome:
        wanted, problem, later = self._wanted, self._problem, self._wanted.of_later_copies(requests)
        orders = orders_of(wanted, problem, requests)
        if len(orders) > _MOST_ORDERS:
            orders, self._doubt = [orders[0], orders[0][::-1], orders[-1]], UNTRIED_ORDERS
        states = {(0, problem.stock): 1.0}
        try:
            while states:
                following: dict[tuple[int, Stock], float] = defaultdict(float)
                for ((copies, stock), chance), order in product(states.items(), orders):
                    asked, chance = later if copies else requests, chance / len(orders)
                    try:
                        picks = self._search(stock, order, asked)
                    except AttemptError as error:
                        self._endings.append((copies, chance, stock, str(error)))
                        continue
                    if picks is None:
                        self._endings.append((copies, chance, stock, ""))
                        continue
                    times = self._repeats(stock, picks) if asked == later else 1
                    if times == UNLIMITED:
                        self._endings.append((UNLIMITED, chance, stock, ""))
                        continue
                    times = 1 if orders[1:] else times
                    following[copies + times, after(wanted, problem, stock, picks, times)] += chance
                states = following
        except TooCostlyError:
            self._doubt = TOO_COSTLY
            self._endings += [(copies, chance, stock, "") for (copies, stock), chance in states.items()]
        return self._outcome(requests)

    def _outcome(self, requests: Sequence[Request]) -> AllocationOutcome:
        errors = [ending for ending in self._endings if ending[3]]
        least, _, stock, error = min(errors or self._endings, key=lambda ranked: ranked[0])
        most = max(ending[0] for ending in self._endings)
        if errors and len(errors) < len(self._endings):
            most = max(most, least + 1)  # another order gets past it
        mean = sum(copies * chance for copies, chance, _, _ in self._endings)

        def spare(option: int) -> int:
            return sum(not stock.is_held[device] for device in _candidates(self._problem, option))

        asked = (self._wanted.of_later_copies(requests) if least else ()) or requests
        lacking = min(
            (asked_option[0] for asked_option in asked),
            key=lambda asked_option: spare(asked_option) / (self._wanted.options[asked_option].number or 1),
        )
        return AllocationOutcome(
            min(least, UNLIMITED), min(most, UNLIMITED), mean, lacking, spare(lacking), error, self._doubt
        )


def replay(wanted: Wanted, problem: Problem, requests: Sequence[Request], effort: Effort) -> AllocationOutcome:
    """The first copy asks for all these requests, and the others for those of their own claims."""
    if not requests:
        return NO_LIMIT
    if wanted.of_later_copies(requests) == tuple(requests) and (outcome := _by_division(wanted, problem, requests)):
        return outcome
    effort.spend(1)
    own = Effort(_STEPS_PER_NODE)
    outcome = _Replay(wanted, problem, own).run(requests)
    effort.left -= _STEPS_PER_NODE - own.left  # the outcome is kept, even if it is the last that can be afforded
    return outcome
