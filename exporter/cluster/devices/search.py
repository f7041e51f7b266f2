"""The scheduler's search for one pod's devices on one node: in written order, backtracking to a first solution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import factorial
from typing import NamedTuple

from exporter.cel.selector import Match
from exporter.cluster.columns import NONE
from exporter.cluster.devices.effort import Effort
from exporter.cluster.devices.wanted import ALL, Option, Request, Wanted
from exporter.model.devices import MAX_DEVICES_PER_CLAIM

Amounts = tuple[int, ...]  # one for each of a device's capacities, in thousandths
Place = tuple[bool, int, int]  # whether a device's pool comes last, that pool, and its slice

# kube-scheduler gives up on a node after 10 s, and does not prune as this search does.
_STEPS_BEFORE_TIMEOUT = 1_000_000
MAY_TIME_OUT = "the scheduler's search for devices may time out before it finds those that are counted"
_FAULTY_SEARCH = "the device allocator of this Kubernetes version has a bug with {}, which is not modelled"


class CandidateDevice(NamedTuple):
    """A device as the search sees it. Equal items are interchangeable."""

    matches: tuple[int, ...]  # per option
    groups: tuple[int, ...] = ()  # per constraint: a number for the attribute's value, or NONE
    consumes: tuple[tuple[int, int], ...] = ()  # counters, and how much of each
    is_shareable: bool = False
    needs: tuple[Amounts | None, ...] = ()  # per option: what one share takes, or None if it can have none
    error: str = ""  # where a match is ERROR


class Stock(NamedTuple):
    """What is left."""

    is_held: tuple[bool, ...]  # per item. A shareable one is held once it has a share, and may take more
    capacity: tuple[Amounts, ...]  # per item
    counters: tuple[int, ...]


class Problem(NamedTuple):
    """One node's devices, without their names. Nodes with equal problems have the same room."""

    items: tuple[CandidateDevice, ...]
    places: tuple[Place, ...]  # per item
    stock: Stock
    unsettled: str  # why `All` cannot be decided: a pool that is incomplete or invalid
    is_ordered: bool  # pools and slices are searched by name, and each set of devices only once
    checks_first_device: bool  # a fault of 1.34: a request's nth device needs room on its slice's nth as well
    leaks_counters: bool  # a fault before 1.37: a device that a taint or constraint refuses keeps its counters
    doubt_if_leak_matters: str  # where the release may have the fix


class Pick(NamedTuple):
    option: int
    item: int


class AttemptError(Exception):
    """An allocation error that fails the pod's whole scheduling attempt, not just one node."""


class Search:
    """Finds the devices for one copy."""

    def __init__(self, wanted: Wanted, problem: Problem, stock: Stock, order: Sequence[int], effort: Effort) -> None:
        self.doubt = ""
        self._wanted, self._problem, self._items, self._order, self._effort = (
            wanted,
            problem,
            problem.items,
            order,
            effort,
        )
        self._before = stock
        self._capacity, self._counters = list(stock.capacity), list(stock.counters)
        self._picks: list[Pick] = []
        self._users: dict[int, list[int]] = {}  # by item: the claims that have picked it
        self._values: list[list[int]] = [[] for _ in wanted.constraints]
        self._sizes = [0] * len(wanted.claims)
        self._requests: Sequence[Request] = ()
        self._all: dict[int, list[int]] = {}
        self._wasted = 0  # the steps that the scheduler would take in vain
        self._leaks = 0

    def run(self, requests: Sequence[Request]) -> list[Pick] | None:
        self._requests = requests
        self._effort.spend(len(self._items) + 10)
        self._check_requests()
        picks = self._picks if self._from_request(0) else None
        if picks is not None and self._wasted > _STEPS_BEFORE_TIMEOUT:
            self.doubt = MAY_TIME_OUT
        if self._leaks and self._problem.doubt_if_leak_matters and not self._mended_search_gives(picks):
            self.doubt = self._problem.doubt_if_leak_matters
        return picks

    def _mended_search_gives(self, picks: list[Pick] | None) -> bool:
        mended = self._problem._replace(leaks_counters=False)
        try:
            return Search(self._wanted, mended, self._before, self._order, self._effort).run(self._requests) == picks
        except AttemptError:
            return False

    def _error(self, option: Option, text: str) -> AttemptError:
        return AttemptError(f"claim {self._wanted.claims[option.claim].name}, request {option.name}: {text}")

    def _check_requests(self) -> None:
        least = [0] * len(self._sizes)
        for request in self._requests:
            for number in request:
                if (option := self._wanted.options[number]).number == ALL:
                    self._all[number] = self._all_devices(number, option)
            least[option.claim] += min(
                len(self._all.get(index, ())) + self._wanted.options[index].number for index in request
            )
            if least[option.claim] > MAX_DEVICES_PER_CLAIM:
                name, limit = self._wanted.claims[option.claim].name, f"the claim limit of {MAX_DEVICES_PER_CLAIM}"
                raise AttemptError(f"claim {name}: number of requested devices {least[option.claim]} exceeds {limit}")

    def _all_devices(self, number: int, option: Option) -> list[int]:
        if self._problem.unsettled:
            raise self._error(option, f"asks for all devices, but {self._problem.unsettled}")
        for candidate_device in self._items:
            if candidate_device.matches[number] == Match.ERROR:
                raise AttemptError(candidate_device.error)
        selected = (
            device for device in self._order if self._items[device].matches[number] in (Match.YES, Match.BARRED)
        )
        return [device for device in selected if self._has_capacity(number, device)]

    def _from_request(self, position: int) -> bool:
        if position == len(self._requests):
            return True
        for rank, number in enumerate(self._requests[position]):
            option = self._wanted.options[number]
            self._effort.spend(len(self._items) // 4 + 1)
            if self._sizes[option.claim] + option.number + len(self._all.get(number, ())) > MAX_DEVICES_PER_CLAIM:
                continue
            if option.number != ALL:
                if self._take_some(position, number, option):
                    return True
                continue
            if rank and self._all[number][1:] and not self._problem.is_ordered:
                self.doubt = _FAULTY_SEARCH.format("All in a later alternative")
            if self._take_all(position, number, option):
                return True
        return False

    def _take_all(self, position: int, number: int, option: Option) -> bool:
        undos = []
        for ordinal, item in enumerate(self._all[number]):
            if not self._is_free(option, item):
                break
            if self._items[item].matches[number] == Match.BARRED:
                self._refuse(number, item)
                break
            if self._has_counters(item) and not self._meets_constraints(option, item):
                raise self._error(option, "cannot add a device because a claim constraint would not be satisfied")
            if not (undo := self._take(number, option, item, ordinal)):
                break
            undos.append(undo)
        else:
            if undos and self._from_request(position + 1):
                return True
        for undo in reversed(undos):
            undo()
        return False

    def _take_some(self, position: int, number: int, option: Option) -> bool:
        items, leaks = self._items, self._problem.leaks_counters
        passed_over = (Match.NO,) if leaks else (Match.NO, Match.BARRED)
        tested = (device for device in self._order if items[device].matches[number] not in passed_over)
        candidates = [device for device in tested if self._is_free(option, device)]
        if len(candidates) < option.number and not (
            leaks or any(items[candidate].is_shareable or items[candidate].error for candidate in candidates)
        ):
            self._wasted += 2 ** len(candidates) if self._problem.is_ordered else factorial(len(candidates))
            return False
        is_distinct = any(self._wanted.constraints[constraint].is_distinct for constraint in option.constraints)
        if is_distinct and option.number > (2 if position + 1 == len(self._requests) else 1):
            self.doubt = _FAULTY_SEARCH.format("distinctAttribute over several devices of one request")
        return self._take_from(position, number, candidates, 0, 0)

    def _take_from(self, position: int, number: int, candidates: list[int], start: int, ordinal: int) -> bool:
        option = self._wanted.options[number]
        if ordinal == option.number:
            return self._from_request(position + 1)
        in_vain: dict[object, int] = {}  # the kinds of device that led nowhere, and at what cost to the scheduler
        # Before 1.36 the scheduler starts over for each device, which changes the outcome only by leaking again.
        starts_over = self._problem.leaks_counters and not self._problem.is_ordered
        for index in range(0 if starts_over else start, len(candidates)):
            self._effort.spend(2)
            device = self._items[item := candidates[index]]
            if device.matches[number] == Match.ERROR:
                raise AttemptError(device.error)
            if starts_over and not self._is_free(option, item):
                continue
            kind = device, self._before.is_held[item], self._capacity[item], item in self._users, self._leaks
            if kind in in_vain and not self._problem.checks_first_device:
                self._wasted += in_vain[kind]
                continue
            if device.matches[number] == Match.BARRED or not self._meets_constraints(option, item):
                self._refuse(number, item)
                continue
            if not (undo := self._take(number, option, item, ordinal)):
                continue
            before, may_repeat = self._wasted, device.is_shareable and not self._problem.is_ordered
            if self._take_from(position, number, candidates, index + (not may_repeat), ordinal + 1):
                return True
            undo()
            self._wasted += 1 if self._problem.is_ordered or starts_over else factorial(ordinal + 1)
            in_vain[kind] = self._wasted - before
        return False

    def _is_free(self, option: Option, item: int) -> bool:
        if self._items[item].is_shareable:
            return True
        users = self._users.get(item, ())
        return option.claim not in users if option.is_admin else not (users or self._before.is_held[item])

    def _has_capacity(self, number: int, item: int) -> bool:
        if not (needs := self._items[item].needs):
            return True
        amounts = needs[number]
        return amounts is not None and all(map(int.__le__, amounts, self._capacity[item]))

    def _counters_for(self, item: int) -> tuple[tuple[int, int], ...]:
        """Return the counters that a device would consume. A shareable one takes them with its first share."""
        is_counted = self._items[item].is_shareable and (self._before.is_held[item] or item in self._users)
        return () if is_counted else self._items[item].consumes

    def _has_counters(self, item: int) -> bool:
        return all(amount <= self._counters[counter] for counter, amount in self._counters_for(item))

    def _refuse(self, number: int, item: int) -> None:
        """Refuse a device for a taint or a constraint, which the scheduler checks after taking its counters."""
        if self._problem.leaks_counters and self._has_capacity(number, item) and self._has_counters(item):
            for counter, amount in self._counters_for(item):
                self._counters[counter] -= amount
                self._leaks += amount

    def _meets_constraints(self, option: Option, item: int) -> bool:
        for number in option.constraints:
            value, earlier = self._items[item].groups[number], self._values[number]
            if value == NONE or (earlier and (value in earlier) == self._wanted.constraints[number].is_distinct):
                return False
        return True

    def _passes_faulty_check(self, number: int, option: Option, item: int, ordinal: int) -> bool:
        places = self._problem.places
        if not self._items[item].needs:  # its slice is long enough, and has nothing to run out of
            return True
        other = places.index(places[item]) + ordinal
        is_in_slice = other < len(places) and places[other] == places[item]
        if is_in_slice and self._has_capacity(number, other):
            return True
        # Past the slice's end the scheduler crashes. And it does not undo all that it did for a refused device.
        device = self._items[item]
        if (
            not is_in_slice
            or option.constraints
            or device.consumes
            or (self._wanted.options[1:] and not device.is_shareable)
        ):
            self.doubt = _FAULTY_SEARCH.format("consumable capacity")
        return False

    def _take(self, number: int, option: Option, item: int, ordinal: int) -> Callable[[], None] | None:
        """Returns how to put the device back, or None if there is no room on it."""
        device, counters, capacity = self._items[item], self._counters_for(item), self._capacity[item]
        if not (self._has_capacity(number, item) and self._has_counters(item)):
            return None
        if self._problem.checks_first_device and not self._passes_faulty_check(number, option, item, ordinal):
            return None
        if device.is_shareable:
            self._capacity[item] = tuple(map(int.__sub__, capacity, device.needs[number] or ()))
            if device.consumes:
                self.doubt = _FAULTY_SEARCH.format("shareable devices that consume counters")
        for counter, amount in counters:
            self._counters[counter] -= amount
        for constraint in option.constraints:
            self._values[constraint].append(device.groups[constraint])
        self._users.setdefault(item, []).append(option.claim)
        self._sizes[option.claim] += 1
        self._picks.append(Pick(number, item))

        def undo() -> None:
            self._capacity[item] = capacity
            for counter, amount in counters:
                self._counters[counter] += amount
            for constraint in option.constraints:
                self._values[constraint].pop()
            self._users[item].pop()
            if not self._users[item]:
                del self._users[item]
            self._sizes[option.claim] -= 1
            self._picks.pop()

        return undo


def after(wanted: Wanted, problem: Problem, stock: Stock, picks: list[Pick], times: int = 1) -> Stock:
    """Return the stock once so many copies hold these picks. Admin access holds nothing."""
    is_held, capacity, counters = list(stock.is_held), list(stock.capacity), list(stock.counters)
    for option, item in picks:
        if wanted.options[option].is_admin:
            continue
        device = problem.items[item]
        for counter, amount in () if is_held[item] else device.consumes:
            counters[counter] -= amount
        is_held[item] = True
        if device.is_shareable:
            capacity[item] = tuple(
                left - times * needed for left, needed in zip(capacity[item], device.needs[option] or (), strict=True)
            )
    return Stock(tuple(is_held), tuple(capacity), tuple(counters))
