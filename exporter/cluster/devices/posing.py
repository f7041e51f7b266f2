"""A node's devices and the holds on them, as a problem for the search."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from exporter.cel.selector import Match
from exporter.cluster.columns import NONE
from exporter.cluster.devices.matcher import Matcher
from exporter.cluster.devices.resource_pools import PoolView, Slice
from exporter.cluster.devices.search import Amounts, CandidateDevice, Pick, Place, Problem, Stock
from exporter.cluster.devices.table import DeviceTable
from exporter.cluster.devices.wanted import Wanted
from exporter.model import features
from exporter.model.devices import MAX_DEVICES_PER_CLAIM, Reach


class DeviceHold(NamedTuple):
    """A hold on a device."""

    device: int  # counted from its site's first, so that like nodes have equal holds
    is_share: bool = False
    amounts: Amounts = ()


DeviceHolds = tuple[DeviceHold, ...]  # all that is held at one site, or of the shared pools, in sorted order


class ReachablePools(NamedTuple):
    """The pools that one node reaches, or some of them."""

    site: int = NONE
    outreach: int | None = None


class Posed(NamedTuple):
    problem: Problem
    devices: list[int]  # per item, its number in the table
    reaches: list[Reach | None]  # per item


def pose(
    matcher: Matcher,
    table: DeviceTable,
    reachable: ReachablePools,
    local: DeviceHolds,
    shared: DeviceHolds,
    *,
    shared_first: bool = False,
) -> Posed:
    return _Posing(matcher, table, reachable, local, shared).posed(shared_first=shared_first)


def takes(
    wanted: Wanted, table: DeviceTable, reachable: ReachablePools, posed: Posed, picks: Sequence[Pick]
) -> Iterator[tuple[int, bool, DeviceHold]]:
    """Yield each hold with its claim, and whether its device is a local one."""
    for number, item in picks:
        option, device, found = wanted.options[number], posed.devices[item], posed.problem.items[item]
        if not option.is_admin:
            is_local = device < table.first_shared
            amounts = found.needs[number] or () if found.is_shareable else ()
            first = table.starts.item(reachable.site) if is_local else 0
            yield option.claim, is_local, DeviceHold(device - first, found.is_shareable, amounts)


class _Posing:
    """Leaves out the devices that cannot matter, so that more nodes have equal problems."""

    def __init__(
        self, matcher: Matcher, table: DeviceTable, reachable: ReachablePools, local: DeviceHolds, shared: DeviceHolds
    ) -> None:
        self._matcher, self._table, self._reachable = matcher, table, reachable
        self._holds: dict[int, list[DeviceHold]] = {}
        for first, use in ((table.starts.item(reachable.site), local), (0, shared)):
            for take in use:
                self._holds.setdefault(first + take.device, []).append(take)
        self._items: list[CandidateDevice] = []
        self._places: list[Place] = []
        self._devices: list[int] = []
        self._reaches: list[Reach | None] = []
        self._is_held: list[bool] = []
        self._capacity: list[Amounts] = []
        self._counters: dict[tuple[str, str, str], int] = {}  # numbered, by slice, set and name
        self._left: list[int] = []
        self._values: dict[tuple[int, int], int] = {}

    def posed(self, *, shared_first: bool) -> Posed:
        table, reachable = self._table, self._reachable
        local = table.local[reachable.site] if reachable.site != NONE else []
        shared = table.shared(reachable.outreach) if reachable.outreach is not None else []
        is_ordered, skips_faulty = map(table.version.has, (features.DRA_ORDERED_SEARCH, features.DRA_WHOLE_POOLS))
        pools = [*shared, *local]
        if is_ordered or not shared_first:
            pools.sort(key=lambda pool_view: pool_view.name.split("/", 1))
        unsettled = ""
        for pool in sorted(pools, key=lambda pool_view: pool_view.delays_binding):
            if pool.is_incomplete or pool.fault:
                state = "being updated" if pool.is_incomplete else "invalid"
                unsettled = unsettled or f"resource pool {pool.name} is currently {state}"
                if skips_faulty:
                    continue
            self._add_pool(pool)
        stock = Stock(tuple(self._is_held), tuple(self._capacity), tuple(self._left))
        checks_first_device = self._matcher.checks_first_device and any(
            candidate_device.needs for candidate_device in self._items
        )
        problem = Problem(
            tuple(self._items),
            tuple(self._places),
            stock,
            unsettled if self._matcher.wanted.asks_for_all else "",
            is_ordered,
            checks_first_device,
            *self._counter_fault(),
        )
        return Posed(problem, self._devices, self._reaches)

    def _counter_fault(self) -> tuple[bool, str]:
        """Whether a refused device can keep counters here, and the doubt if the release may have the fix."""
        version, fault = self._table.version, features.DRA_COUNTER_FAULT
        may_be_refused = (
            candidate_device
            for candidate_device in self._items
            if candidate_device.groups or Match.BARRED in candidate_device.matches
        )
        if not (version.has(fault) and any(candidate_device.consumes for candidate_device in may_be_refused)):
            return False, ""
        return True, version.doubt_about(fault, "keep a refused device's counters") * version.is_undecided(fault)

    def _add_pool(self, pool: PoolView) -> None:
        number = self._places[-1][1] + 1 if self._places else 0
        if pool.fault:  # it fails a search that gets this far
            failing = CandidateDevice(
                (Match.ERROR,) * len(self._matcher.wanted.options), error=f"pool {pool.name} is invalid: {pool.fault}"
            )
            self._append(failing, (pool.delays_binding, number, 0), NONE, None, is_held=False)
            return
        known = len(self._counters)
        for position, device_slice in enumerate(pool.slices):
            self._add_slice(pool, device_slice, (pool.delays_binding, number, position))
        for device_slice in pool.all_slices if len(self._counters) > known else ():
            for device in filter(self._holds.__contains__, self._identities(pool, device_slice)):
                for counter_set, name, amount in self._table.traits[device].consumes:
                    owner = pool.owner_of(counter_set, device_slice)
                    if owner and (key := (owner.name, counter_set, name)) in self._counters:
                        self._left[self._counters[key]] -= amount

    def _identities(self, pool: PoolView, of: Slice) -> Sequence[int]:
        """The numbers under which holds on a slice's devices are recorded."""
        driver, _, name = pool.name.partition("/")
        if all(device_slice.generation == of.generation for device_slice in self._table.pools[driver, name]):
            return of.devices
        return [self._table.find((driver, name), position) or 0 for position in of.positions]

    def _add_slice(self, pool: PoolView, of: Slice, place: Place) -> None:
        matcher, table = self._matcher, self._table
        rows = matcher.matches[of.devices.start : of.devices.stop].tolist()
        keeps_all = matcher.checks_first_device and any(map(any, rows))
        is_short = any((option.number or MAX_DEVICES_PER_CLAIM) > len(of.devices) for option in matcher.wanted.options)
        if keeps_all and not (matcher.wanted.asks_capacity or is_short):
            keeps_all = any(table.traits[device].is_shareable for device in of.devices)
        groups = matcher.groups[of.devices.start : of.devices.stop].tolist()
        for device, identity, matches, values in zip(of.devices, self._identities(pool, of), rows, groups, strict=True):
            reach = of.reach or table.own_reach[device]
            if not of.reach and reach not in table.reaches(self._reachable.outreach or 0):
                matches = [Match.ERROR if match == Match.ERROR else Match.NO for match in matches]
            traits, holds = table.traits[device], self._holds.get(identity, ())
            is_taken = bool(holds) and any(not (hold.is_share and traits.is_shareable) for hold in holds)
            if not (keeps_all or (any(matches) and (matcher.sees_held or not is_taken))):
                continue
            is_shareable = traits.is_shareable and not is_taken
            has_capacity = is_shareable or keeps_all
            item = CandidateDevice(
                tuple(matches),
                tuple(map(self._group, enumerate(values))),
                tuple((self._counter(pool, of, *consume[:2]), consume[2]) for consume in traits.consumes)
                if traits.consumes
                else (),
                is_shareable,
                matcher.needs[table.trait.item(device)] if has_capacity else (),
                matcher.errors.get(device, ""),
            )
            self._append(item, place, identity, None if traits.binds_to_node else reach, is_held=bool(holds))
            if has_capacity:
                shares = [hold.amounts for hold in holds if hold.is_share]
                whole = (capacity.value.milli for _, capacity in traits.capacities)
                self._capacity[-1] = tuple(
                    amount - sum(share[index] for share in shares if index < len(share))
                    for index, amount in enumerate(whole)
                )

    def _append(self, item: CandidateDevice, place: Place, device: int, reach: Reach | None, *, is_held: bool) -> None:
        self._items.append(item)
        self._places.append(place)
        self._devices.append(device)
        self._reaches.append(reach)
        self._is_held.append(is_held)
        self._capacity.append(())

    def _group(self, value: tuple[int, int]) -> int:
        return NONE if value[1] == NONE else self._values.setdefault(value, len(self._values))

    def _counter(self, pool: PoolView, user: Slice, counter_set: str, name: str) -> int:
        owner = pool.owner_of(counter_set, user) or user
        if (key := (owner.name, counter_set, name)) not in self._counters:
            self._counters[key] = len(self._left)
            self._left.append(next((counter[2] for counter in owner.counters if counter[:2] == (counter_set, name)), 0))
        return self._counters[key]
