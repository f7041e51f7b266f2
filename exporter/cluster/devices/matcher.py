"""One pod's claims against the device table: which devices each request selects, and each node's search problem."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from exporter.cel.selector import Field, Match
from exporter.cluster.columns import NONE, Ids, Ints, Mask, Memo
from exporter.cluster.devices.attributes import Matches
from exporter.cluster.devices.effort import Effort, TooCostlyError
from exporter.cluster.devices.resource_pools import PoolView, Slice, Traits
from exporter.cluster.devices.search import Amounts, Item, Pick, Place, Problem, Stock
from exporter.cluster.devices.table import DeviceTable
from exporter.cluster.devices.wanted import ALL, Option, Wanted
from exporter.model import features
from exporter.model.devices import MAX_DEVICES_PER_CLAIM, Reach
from exporter.model.errors import shown
from exporter.model.version import Version

_MOST_OPTIONS = 64
_DEEPEST_SEARCH = 256  # requests and devices of one pod


class Take(NamedTuple):
    """A hold on a device."""

    device: int  # counted from its site's first, so that like nodes have equal takes
    is_share: bool = False
    amounts: Amounts = ()


Use = tuple[Take, ...]  # all that is held at one site, or of the shared pools, in sorted order


class Shelf(NamedTuple):
    """The pools that one node reaches, or some of them."""

    site: int = NONE
    outreach: int | None = None


class Posed(NamedTuple):
    problem: Problem
    devices: list[int]  # per item, its number in the table
    reaches: list[Reach | None]  # per item


def _needs(option: Option, traits: Traits) -> Amounts | None:
    requested, capacities = dict(option.capacity), dict(traits.capacities)
    amounts = [each.consumed_by(requested.get(name)) for name, each in traits.capacities]
    fitting = [
        one
        for one, each in zip(amounts, capacities.values(), strict=True)
        if one is not None and one <= each.value.milli
    ]
    return tuple(fitting) if requested.keys() <= capacities.keys() and len(fitting) == len(amounts) else None


def matcher_for(table: DeviceTable, wanted: Wanted, effort: Effort) -> Matcher:
    return table.memo.get(wanted, lambda: Matcher(table, wanted, effort))


class Matcher:
    """It is kept with the table, which it must not refer to: a cycle would keep megabytes alive."""

    def __init__(self, table: DeviceTable, wanted: Wanted, effort: Effort) -> None:
        depth = sum(1 + min(each.number or MAX_DEVICES_PER_CLAIM, MAX_DEVICES_PER_CLAIM) for each in wanted.options)
        if (
            len(wanted.options) > _MOST_OPTIONS
            or min(depth, 33 * len(wanted.claims) + len(wanted.requests)) > _DEEPEST_SEARCH
        ):
            raise TooCostlyError
        self.wanted = wanted
        self.doubts: list[str] = []
        self.outcomes = Memo(8_192)  # for those who replay the search
        self._needs = [tuple(_needs(option, each) for option in wanted.options) for each in table.distinct_traits]
        self._errors: dict[int, str] = {}
        self.matches: Matches = np.stack([self._matches(table, each, effort) for each in range(len(wanted.options))], 1)
        fields = [Field("attributes", *each.attribute.partition("/")[::2]) for each in wanted.constraints]
        self._groups = (
            np.array([table.attributes.codes(each) for each in fields], np.int32).reshape(len(fields), len(table)).T
        )
        distinct = [each.is_distinct for each in wanted.constraints]
        if any(distinct) and table.version.has(features.DRA_DISTINCT_FAULT):  # every device's value passes for its own
            own = np.where(self._groups == NONE, NONE, np.arange(len(table), dtype=np.int32)[:, None])
            self._groups = np.where(distinct, own, self._groups)
            self._doubt_if_undecided(table.version, features.DRA_DISTINCT_FAULT, "ignore distinctAttribute")
        if any(map(table.attributes.has_unknown_type, fields)):
            self.doubts.append("a constraint names an attribute of a type that is not modelled")
        self._sees_held = any(each.is_admin or each.number == ALL for each in wanted.options)
        version, asks_capacity = table.version, any(each.capacity for each in wanted.options)
        self._checks_first_device = version.has(features.DRA_FIRST_DEVICE_FAULT) and (
            table.attributes.knows_sharing or asks_capacity
        )
        if self._checks_first_device and table.has_shareable:
            self._doubt_if_undecided(version, features.DRA_FIRST_DEVICE_FAULT, "stop at a slice's first full device")
        self.layout = self._layouts(table)
        # Per site, and last for none: whether it has any device whose being held could matter.
        matching = np.append(0, self.matches[: table.first_shared].any(axis=1).cumsum())
        self.has_candidates: Mask = np.append(np.diff(matching[table.starts]) > 0, False)

    def _doubt_if_undecided(self, version: Version, fault: features.Feature, what: str) -> None:
        if version.is_undecided(fault):
            self.doubts.append(version.doubt_about(fault, what))

    def _matches(self, table: DeviceTable, number: int, effort: Effort) -> Matches:
        option, version = self.wanted.options[number], table.version
        claim = self.wanted.claims[option.claim].name
        matches = np.full(len(table), Match.YES, np.int8)
        if not version.allows(features.DRA_BINDING_CONDITIONS):
            matches[np.array([each.delays_binding for each in table.distinct_traits], np.bool_)[table.trait]] = Match.NO
        for whose, selectors in (
            (f"class {option.device_class}", option.class_selectors),
            (f"claim {claim}", option.selectors),
        ):
            for index, expression in enumerate(selectors):
                verdicts, tested = table.attributes.verdicts(expression, effort), matches == Match.YES
                np.copyto(matches, verdicts.matches, where=tested)
                if not any(verdicts.reasons):
                    continue
                texts = [f"{whose}: selector #{index}: CEL runtime error: {each}" for each in verdicts.reasons]
                for device in np.flatnonzero(tested & (matches == Match.ERROR)).tolist():
                    self._errors.setdefault(device, texts[verdicts.reason.item(device)])
                if len(unknown := np.flatnonzero(matches == Match.UNKNOWN)):
                    why = verdicts.why(unknown[0])
                    self.doubts.append(f"{whose}: the selector {shown(expression)} is taken to match nothing, as {why}")
                    matches[unknown] = Match.NO

        def by_traits(traits: Traits, needs: tuple[Amounts | None, ...]) -> Match:
            is_tainted = any(not any(each.tolerates(taint) for each in option.tolerations) for taint in traits.taints)
            is_barred = is_tainted or (traits.consumes and not version.allows(features.DRA_PARTITIONS))
            return Match.NO if needs[number] is None else Match.BARRED if is_barred else Match.YES

        selected = matches == Match.YES
        np.copyto(
            matches,
            np.array(list(map(by_traits, table.distinct_traits, self._needs)), np.int8)[table.trait],
            where=selected,
        )
        takes_more = np.array([each.takes_node_resources for each in table.distinct_traits], np.bool_)
        if takes_more.any() and (takes_more[table.trait] & selected).any():
            self.doubts.append("devices that also take a node's cpu or memory are not modelled")
        return matches

    def _layouts(self, table: DeviceTable) -> Ids:
        """Per site, and last for none: a number that is equal where the same holds leave the same problem."""
        local = slice(table.first_shared)
        # All else about a plain device is in its matches.
        is_special = [
            each.is_shareable or bool(each.consumes) or self._checks_first_device for each in table.distinct_traits
        ]
        traits = np.where(np.array(is_special, np.bool_)[table.trait[local]], table.trait[local], NONE)
        columns: list[Ints | Matches] = [traits[:, None], self.matches[local]]
        site = np.arange(len(table.local)).repeat(np.diff(table.starts))
        for values in self._groups[local].T:  # only which devices have the same value matters
            _, firsts, same = np.unique(site * (len(table) + 1) + values + 1, return_index=True, return_inverse=True)
            columns.append(np.where(values == NONE, NONE, firsts[same] - table.starts[site])[:, None])
        rows = np.hstack(columns, dtype=np.int32)
        packed, width = rows.tobytes(), rows.shape[1] * rows.itemsize
        structures = table.memo.get("structures", lambda: _structures(table))
        numbers: dict[tuple[int, bytes], int] = {}
        keys = zip(
            structures, (packed[start:end] for start, end in pairwise((table.starts * width).tolist())), strict=True
        )
        return np.array([*(numbers.setdefault(each, len(numbers)) for each in keys), NONE], np.int32)

    def pose(self, table: DeviceTable, shelf: Shelf, local: Use, shared: Use, *, shared_first: bool = False) -> Posed:
        return _Posing(self, table, shelf, local, shared).posed(shared_first=shared_first)

    def takes(
        self, table: DeviceTable, shelf: Shelf, posed: Posed, picks: Sequence[Pick]
    ) -> Iterator[tuple[int, bool, Take]]:
        """For each hold: its claim, whether its device is a local one, and the take."""
        for number, item in picks:
            option, device, found = self.wanted.options[number], posed.devices[item], posed.problem.items[item]
            if not option.is_admin:
                is_local = device < table.first_shared
                amounts = found.needs[number] or () if found.is_shareable else ()
                first = table.starts.item(shelf.site) if is_local else 0
                yield option.claim, is_local, Take(device - first, found.is_shareable, amounts)


def _structures(table: DeviceTable) -> list[int]:
    """Per site, a number for how its devices are arranged in pools and slices."""
    numbers: dict[object, int] = {}

    def structure(pool: PoolView) -> object:
        slices = tuple((len(each.devices), each.counters) for each in pool.slices)
        return pool.name if pool.is_incomplete or pool.fault else "", slices

    return [numbers.setdefault(tuple(map(structure, pools)), len(numbers)) for pools in table.local]


class _Posing:
    """Leaves out the devices that cannot matter, so that more nodes have equal problems."""

    def __init__(self, matcher: Matcher, table: DeviceTable, shelf: Shelf, local: Use, shared: Use) -> None:
        self._matcher, self._table, self._shelf = matcher, table, shelf
        self._holds: dict[int, list[Take]] = {}
        for first, use in ((table.starts.item(shelf.site), local), (0, shared)):
            for take in use:
                self._holds.setdefault(first + take.device, []).append(take)
        self._items: list[Item] = []
        self._places: list[Place] = []
        self._devices: list[int] = []
        self._reaches: list[Reach | None] = []
        self._is_held: list[bool] = []
        self._capacity: list[Amounts] = []
        self._counters: dict[tuple[str, str, str], int] = {}  # numbered, by slice, set and name
        self._left: list[int] = []
        self._values: dict[tuple[int, int], int] = {}

    def posed(self, *, shared_first: bool) -> Posed:
        table, shelf = self._table, self._shelf
        local = table.local[shelf.site] if shelf.site != NONE else []
        shared = table.shared(shelf.outreach) if shelf.outreach is not None else []
        is_ordered, skips_faulty = map(table.version.has, (features.DRA_ORDERED_SEARCH, features.DRA_WHOLE_POOLS))
        pools = [*shared, *local]
        if is_ordered or not shared_first:
            pools.sort(key=lambda each: each.name.split("/", 1))
        unsettled = ""
        for pool in sorted(pools, key=lambda each: each.delays_binding):
            if pool.is_incomplete or pool.fault:
                state = "being updated" if pool.is_incomplete else "invalid"
                unsettled = unsettled or f"resource pool {pool.name} is currently {state}"
                if skips_faulty:
                    continue
            self._add_pool(pool)
        stock = Stock(tuple(self._is_held), tuple(self._capacity), tuple(self._left))
        checks_first_device = self._matcher._checks_first_device and any(each.needs for each in self._items)
        asks_for_all = any(each.number == ALL for each in self._matcher.wanted.options)
        problem = Problem(
            tuple(self._items), tuple(self._places), stock, unsettled * asks_for_all, is_ordered, checks_first_device
        )
        return Posed(problem, self._devices, self._reaches)

    def _add_pool(self, pool: PoolView) -> None:
        number = self._places[-1][1] + 1 if self._places else 0
        if pool.fault:  # it fails a search that gets this far
            failing = Item(
                (Match.ERROR,) * len(self._matcher.wanted.options), error=f"pool {pool.name} is invalid: {pool.fault}"
            )
            self._append(failing, (pool.delays_binding, number, 0), NONE, None, is_held=False)
            return
        known = len(self._counters)
        for position, each in enumerate(pool.slices):
            self._add_slice(pool, each, (pool.delays_binding, number, position))
        for each in pool.all_slices if len(self._counters) > known else ():
            for device in filter(self._holds.__contains__, self._identities(pool, each)):
                for counter_set, name, amount in self._table.traits[device].consumes:
                    owner = pool.owner_of(counter_set, each)
                    if owner and (key := (owner.name, counter_set, name)) in self._counters:
                        self._left[self._counters[key]] -= amount

    def _identities(self, pool: PoolView, of: Slice) -> Sequence[int]:
        """The numbers under which holds on a slice's devices are recorded."""
        driver, _, name = pool.name.partition("/")
        if all(each.generation == of.generation for each in self._table.pools[driver, name]):
            return of.devices
        return [self._table.find((driver, name), each) or 0 for each in of.positions]

    def _add_slice(self, pool: PoolView, of: Slice, place: Place) -> None:
        matcher, table = self._matcher, self._table
        rows = matcher.matches[of.devices.start : of.devices.stop].tolist()
        keeps_all = matcher._checks_first_device and any(map(any, rows))
        asks_capacity = any(each.capacity for each in matcher.wanted.options)
        is_short = any((each.number or MAX_DEVICES_PER_CLAIM) > len(of.devices) for each in matcher.wanted.options)
        if keeps_all and not (asks_capacity or is_short):
            keeps_all = any(table.traits[each].is_shareable for each in of.devices)
        groups = matcher._groups[of.devices.start : of.devices.stop].tolist()
        for device, identity, matches, values in zip(of.devices, self._identities(pool, of), rows, groups, strict=True):
            reach = of.reach or table.own_reach[device]
            if not of.reach and reach not in table.reaches(self._shelf.outreach or 0):
                matches = [Match.ERROR if each == Match.ERROR else Match.NO for each in matches]
            traits, holds = table.traits[device], self._holds.get(identity, ())
            is_taken = bool(holds) and any(not (each.is_share and traits.is_shareable) for each in holds)
            if not (keeps_all or (any(matches) and (matcher._sees_held or not is_taken))):
                continue
            is_shareable = traits.is_shareable and not is_taken
            has_capacity = is_shareable or keeps_all
            item = Item(
                tuple(matches),
                tuple(map(self._group, enumerate(values))),
                tuple((self._counter(pool, of, *each[:2]), each[2]) for each in traits.consumes)
                if traits.consumes
                else (),
                is_shareable,
                matcher._needs[table.trait.item(device)] if has_capacity else (),
                matcher._errors.get(device, ""),
            )
            self._append(item, place, identity, None if traits.binds_to_node else reach, is_held=bool(holds))
            if has_capacity:
                shares = [each.amounts for each in holds if each.is_share]
                whole = (each.value.milli for _, each in traits.capacities)
                self._capacity[-1] = tuple(
                    amount - sum(each[index] for each in shares if index < len(each))
                    for index, amount in enumerate(whole)
                )

    def _append(self, item: Item, place: Place, device: int, reach: Reach | None, *, is_held: bool) -> None:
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
            self._left.append(next((each[2] for each in owner.counters if each[:2] == (counter_set, name)), 0))
        return self._counters[key]
