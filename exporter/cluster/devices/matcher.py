"""One pod's claims against the device table: which devices each request selects, and which nodes are alike."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from exporter.cel.selector import Field, Match
from exporter.cluster.columns import NONE, Ids, Ints, Mask, Memo
from exporter.cluster.devices.attributes import Matches
from exporter.cluster.devices.effort import Effort, TooCostlyError
from exporter.cluster.devices.resource_pools import PoolView, Traits
from exporter.cluster.devices.search import Amounts
from exporter.cluster.devices.table import DeviceTable
from exporter.cluster.devices.wanted import Option, Wanted
from exporter.model import features
from exporter.model.devices import MAX_DEVICES_PER_CLAIM
from exporter.model.errors import shown
from exporter.model.version import Version

_MOST_OPTIONS = 64
_DEEPEST_SEARCH = 256  # requests and devices of one pod


def _needs(option: Option, traits: Traits) -> Amounts | None:
    requested, capacities = dict(option.capacity), dict(traits.capacities)
    amounts = [capacity.consumed_by(requested.get(name)) for name, capacity in traits.capacities]
    fitting = [
        one
        for one, capacity in zip(amounts, capacities.values(), strict=True)
        if one is not None and one <= capacity.value.milli
    ]
    return tuple(fitting) if requested.keys() <= capacities.keys() and len(fitting) == len(amounts) else None


def matcher_for(table: DeviceTable, wanted: Wanted, effort: Effort) -> Matcher:
    return table.memo.get(wanted, lambda: Matcher(table, wanted, effort))


class Matcher:
    """Matches one pod's requests against the devices.

    It is kept with the table, which it must not refer to: a cycle would keep megabytes alive.
    """

    def __init__(self, table: DeviceTable, wanted: Wanted, effort: Effort) -> None:
        depth = sum(1 + min(option.number or MAX_DEVICES_PER_CLAIM, MAX_DEVICES_PER_CLAIM) for option in wanted.options)
        if (
            len(wanted.options) > _MOST_OPTIONS
            or min(depth, 33 * len(wanted.claims) + len(wanted.requests)) > _DEEPEST_SEARCH
        ):
            raise TooCostlyError
        self.wanted = wanted
        self.doubts: list[str] = []
        self.outcomes = Memo(8_192)  # for those who replay the search
        self.needs = [tuple(_needs(option, traits) for option in wanted.options) for traits in table.distinct_traits]
        self.errors: dict[int, str] = {}
        self.matches: Matches = np.stack(
            [self._matches(table, option, effort) for option in range(len(wanted.options))], 1
        )
        fields = [Field("attributes", *constraint.attribute.partition("/")[::2]) for constraint in wanted.constraints]
        self.groups = (
            np.array([table.attributes.codes(field) for field in fields], np.int32).reshape(len(fields), len(table)).T
        )
        distinct = [constraint.is_distinct for constraint in wanted.constraints]
        if any(distinct) and table.version.has(features.DRA_DISTINCT_FAULT):  # every device's value passes for its own
            own = np.where(self.groups == NONE, NONE, np.arange(len(table), dtype=np.int32)[:, None])
            self.groups = np.where(distinct, own, self.groups)
            self._doubt_if_undecided(table.version, features.DRA_DISTINCT_FAULT, "ignore distinctAttribute")
        if any(map(table.attributes.has_unknown_type, fields)):
            self.doubts.append("a constraint names an attribute of a type that is not modelled")
        self.sees_held = wanted.asks_for_all or any(option.is_admin for option in wanted.options)
        version = table.version
        self.checks_first_device = version.has(features.DRA_FIRST_DEVICE_FAULT) and (
            table.attributes.knows_sharing or wanted.asks_capacity
        )
        if self.checks_first_device and table.has_shareable:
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
            matches[
                np.array([distinct_trait.delays_binding for distinct_trait in table.distinct_traits], np.bool_)[
                    table.trait
                ]
            ] = Match.NO
        for whose, selectors in (
            (f"class {option.device_class}", option.class_selectors),
            (f"claim {claim}", option.selectors),
        ):
            for index, expression in enumerate(selectors):
                verdicts, tested = table.attributes.verdicts(expression, effort), matches == Match.YES
                np.copyto(matches, verdicts.matches, where=tested)
                if not any(verdicts.reasons):
                    continue
                texts = [f"{whose}: selector #{index}: CEL runtime error: {reason}" for reason in verdicts.reasons]
                for device in np.flatnonzero(tested & (matches == Match.ERROR)).tolist():
                    self.errors.setdefault(device, texts[verdicts.reason.item(device)])
                if len(unknown := np.flatnonzero(matches == Match.UNKNOWN)):
                    why = verdicts.why(unknown[0])
                    self.doubts.append(
                        f"{whose}: the selector {shown(expression)} is assumed to match nothing, because {why}"
                    )
                    matches[unknown] = Match.NO

        def by_traits(traits: Traits, needs: tuple[Amounts | None, ...]) -> Match:
            is_tainted = any(
                not any(toleration.tolerates(taint) for toleration in option.tolerations) for taint in traits.taints
            )
            is_barred = is_tainted or (traits.consumes and not version.allows(features.DRA_PARTITIONS))
            return Match.NO if needs[number] is None else Match.BARRED if is_barred else Match.YES

        selected = matches == Match.YES
        np.copyto(
            matches,
            np.array(list(map(by_traits, table.distinct_traits, self.needs)), np.int8)[table.trait],
            where=selected,
        )
        takes_more = np.array(
            [distinct_trait.takes_node_resources for distinct_trait in table.distinct_traits], np.bool_
        )
        if takes_more.any() and (takes_more[table.trait] & selected).any():
            self.doubts.append("devices that also take a node's cpu or memory are not modelled")
        return matches

    def _layouts(self, table: DeviceTable) -> Ids:
        """Per site, and last for none: a number that is equal where the same holds leave the same problem."""
        local = slice(table.first_shared)
        # All else about a plain device is in its matches.
        is_special = [
            distinct_trait.is_shareable or bool(distinct_trait.consumes) or self.checks_first_device
            for distinct_trait in table.distinct_traits
        ]
        traits = np.where(np.array(is_special, np.bool_)[table.trait[local]], table.trait[local], NONE)
        columns: list[Ints | Matches] = [traits[:, None], self.matches[local]]
        site = np.arange(len(table.local)).repeat(np.diff(table.starts))
        for values in self.groups[local].T:  # only which devices have the same value matters
            _, firsts, same = np.unique(site * (len(table) + 1) + values + 1, return_index=True, return_inverse=True)
            columns.append(np.where(values == NONE, NONE, firsts[same] - table.starts[site])[:, None])
        rows = np.hstack(columns, dtype=np.int32)
        packed, width = rows.tobytes(), rows.shape[1] * rows.itemsize
        structures = table.memo.get("structures", lambda: _structures(table))
        numbers: dict[tuple[int, bytes], int] = {}
        keys = zip(
            structures, (packed[start:end] for start, end in pairwise((table.starts * width).tolist())), strict=True
        )
        return np.array([*(numbers.setdefault(key, len(numbers)) for key in keys), NONE], np.int32)


def _structures(table: DeviceTable) -> list[int]:
    """Per site, a number for how its devices are arranged in pools and slices."""
    numbers: dict[object, int] = {}

    def structure(pool: PoolView) -> object:
        slices = tuple((len(device_slice.devices), device_slice.counters) for device_slice in pool.slices)
        return pool.name if pool.is_incomplete or pool.fault else "", slices

    return [numbers.setdefault(tuple(map(structure, pools)), len(numbers)) for pools in table.local]
