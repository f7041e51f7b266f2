"""Every published device, numbered. Those of one node's own pools are neighbours, and the other pools' come last."""

from __future__ import annotations

from array import array
from collections.abc import Hashable, Iterator
from typing import TypeVar

import numpy as np

from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import NONE, Ids, Ints, Memo
from exporter.cluster.devices.attributes import Attributes
from exporter.cluster.devices.resource_pools import Counters, PoolView, Slice, Traits, view_of
from exporter.cluster.nodes import NodeTable
from exporter.model import features
from exporter.model.devices import Device, DeviceCounter, DeviceTaintRule, Reach, ResourceSlice, SliceHead, SliceSpec
from exporter.model.meta import Object
from exporter.model.pod import Taint
from exporter.model.version import Version

PoolKey = tuple[str, str]  # the driver, and the pool's name
T = TypeVar("T", bound=Hashable)

_BARRING = ("NoSchedule", "NoExecute")
_EVERYWHERE = Reach(all_nodes=True)


class _Head(Object, frozen=True):
    spec: SliceHead = SliceHead()


def _amounts(counter_set: str, counters: dict[str, DeviceCounter]) -> Iterator[tuple[str, str, int]]:
    return ((counter_set, name, device_counter.value.milli) for name, device_counter in counters.items())


class DeviceTable:
    """All the cluster's devices, numbered. A pool is *local* if all its slices name one node, which is then its *site*.

    Any other pool is *shared*.
    """

    def __init__(self, slices: Catalog[ResourceSlice], rules: Catalog[DeviceTaintRule], version: Version) -> None:
        self.version = version
        self.attributes = Attributes()
        self.traits: list[Traits] = []  # per device
        self.pools: dict[PoolKey, list[Slice]] = {}
        self.site_of_pool: dict[PoolKey, str] = {}  # of the local ones
        self.sites: dict[str, int] = {}  # numbered, by the node's name
        self.local: list[list[PoolView]] = []  # by site
        self.own_reach: dict[int, Reach] = {}  # of the devices in slices with perDeviceNodeSelection
        self.memo = Memo(128)
        self._token = object()  # keys the columns of node tables, which may outlive this table
        self._known: dict[Hashable, object] = {}
        self._positions: dict[tuple[str, ...], dict[str, int]] = {}
        self._shared_by_reach: dict[Reach, dict[PoolKey, set[str]]] = {}
        self._reached: dict[int, tuple[Reach, ...]] = {}
        self._views = Memo(8_192)
        honours_rules = version.allows(features.DRA_TAINT_RULES)
        self._rules = [rule.spec for rule in rules if honours_rules and rule.spec.device_selector]
        self.has_selecting_rules = any(
            rule.device_selector and (rule.device_selector.selectors or rule.device_selector.device_class_name)
            for rule in self._rules
        )
        self.starts = self._fill(slices)  # each site's first device, and then the first shared one
        numbers: dict[Traits, int] = {}
        by_identity = {
            id(known): numbers.setdefault(known, len(numbers))
            for known in self._known.values()
            if isinstance(known, Traits)
        }
        self.distinct_traits = list(numbers)
        self.trait: Ids = np.array([by_identity[id(trait)] for trait in self.traits], np.int32)
        self.has_shareable = any(traits.is_shareable for traits in self.distinct_traits)
        self.attributes.knows_sharing = self.has_shareable or version.has(features.DRA_CONSUMABLE_CAPACITY)
        self.attributes.finish()
        self._known, self._positions = {}, {}

    def __len__(self) -> int:
        return len(self.traits)

    @property
    def first_shared(self) -> int:
        return self.starts.item(-1)

    def _once(self, value: T) -> T:
        return self._known.setdefault(value, value)  # type: ignore[return-value]

    def _fill(self, slices: Catalog[ResourceSlice]) -> Ints:
        members: dict[PoolKey, list[tuple[str, int, str]]] = {}
        for head in slices.as_view(_Head):
            spec = head.spec
            if not spec.per_device_node_selection or self.version.allows(features.DRA_PARTITIONS):
                key = self._once(spec.driver), spec.pool.name
                members.setdefault(key, []).append((head.metadata.name, spec.pool.generation, spec.node_name))
        by_site: dict[str, list[PoolKey]] = {}
        for key, listed in sorted(members.items()):
            nodes = {node for _, _, node in listed}
            by_site.setdefault(nodes.pop() if len(nodes) == 1 else "", []).append(key)
        shared, starts = by_site.pop("", []), array("q", [0])
        for site, keys in by_site.items():
            for key in keys:
                newest = max(generation for _, generation, _ in members[key])
                self._add_pool(
                    key, [slices.get(name) for name, generation, _ in members[key] if generation == newest], site
                )
            self.sites[site] = len(self.local)
            self.local.append(list(filter(None, (self._view(key, self.pools[key]) for key in keys))))
            starts.append(len(self))
        for key in shared:
            self._add_pool(key, [slices.get(name) for name, _, _ in members[key]], "")
        return np.asarray(starts)

    def _add_pool(self, key: PoolKey, slices: list[ResourceSlice | None], site: str) -> None:
        self.pools[key] = [
            self._slice(resource_slice.metadata.name, resource_slice.spec) for resource_slice in filter(None, slices)
        ]
        if site:
            self.site_of_pool[key] = site
            return
        for device_slice in self.pools[key]:
            # A pool's counters bear on every node that reaches one of its devices.
            is_only_counters = device_slice.counters and not device_slice.devices
            for reach in (
                [device_slice.reach]
                if device_slice.reach
                else {self.own_reach[device] for device in device_slice.devices}
            ):
                if not is_only_counters or not self.version.has(features.DRA_WHOLE_POOLS):
                    self._shared_by_reach.setdefault(reach, {}).setdefault(key, set()).add(device_slice.name)

    def _slice(self, name: str, spec: SliceSpec) -> Slice:
        first, names = len(self), tuple(each.name for each in spec.devices)
        for device in spec.devices:
            if spec.per_device_node_selection:
                self.own_reach[len(self)] = self._once(device.reach)
            self.traits.append(self._once(self._traits(spec, device)))
            self.attributes.add(spec.driver, device)
        if names not in self._positions:
            self._positions[names] = {device_name: position for position, device_name in enumerate(names)}
        counters: Counters = tuple(
            one for counter_set in spec.shared_counters for one in _amounts(counter_set.name, counter_set.counters)
        )
        return Slice(
            name,
            spec.pool.generation,
            spec.pool.resource_slice_count,
            range(first, len(self)),
            self._positions[names],
            None if spec.per_device_node_selection else spec.reach,
            self._once(counters),
        )

    def _taints(self, spec: SliceSpec, device: Device) -> Iterator[Taint]:
        yield from device.taints
        for rule in self._rules:
            if chosen := rule.device_selector:
                pairs = (chosen.driver, spec.driver), (chosen.pool, spec.pool.name), (chosen.device, device.name)
                if all(wanted in (None, actual) for wanted, actual in pairs):
                    yield rule.taint

    def _traits(self, spec: SliceSpec, device: Device) -> Traits:
        taints = self._taints(spec, device) if self.version.allows(features.DRA_TAINTS) else ()
        return Traits(
            tuple(taint for taint in taints if taint.effect in _BARRING),
            tuple(device.capacity.items()),
            tuple(
                one
                for consumption in device.consumes_counters
                for one in _amounts(consumption.counter_set, consumption.counters)
            ),
            device.allow_multiple_allocations and self.version.allows(features.DRA_CONSUMABLE_CAPACITY),
            device.binds_to_node,
            bool(device.binding_conditions),
            bool(device.node_allocatable_resource_mappings or device.node_allocatable_resources),
        )

    def _view(self, key: PoolKey, reaching: list[Slice]) -> PoolView | None:
        as_a_whole = self.version.has(features.DRA_WHOLE_POOLS)
        return view_of("/".join(key), reaching, self.pools[key], self.traits, as_a_whole=as_a_whole)

    def find(self, key: PoolKey, name: str) -> int | None:
        """Return a device's number. Of several slices or generations that have the name, the first stands for all."""
        return next(
            (
                device_slice.devices[device_slice.positions[name]]
                for device_slice in self.pools.get(key, ())
                if name in device_slice.positions
            ),
            None,
        )

    def site_rows(self, nodes: NodeTable) -> Ids:
        """Each node's site, which for a clone is its original's; NONE for a node without local pools."""
        return nodes.column(
            ("site", self._token),
            lambda table: np.array([self.sites.get(original, NONE) for original in table.originals], np.int32),
        )

    @property
    def has_shared_pools(self) -> bool:
        return bool(self._shared_by_reach)

    def outreach(self, nodes: NodeTable) -> Ints:
        """Per node, a number that is equal for those that reach the same shared slices and devices."""

        def compute(table: NodeTable) -> Ints:
            reached: list[tuple[int, ...]] = [()] * len(table)
            reaches = list(self._shared_by_reach)
            for number, reach in enumerate(reaches):
                if reach.node_selector:
                    rows = np.flatnonzero(table.matching_any(reach.node_selector.node_selector_terms)).tolist()
                else:
                    rows = [row] if (row := table.row(reach.node_name)) != NONE else []
                for row in rows:
                    reached[row] += (number,)
            for reached_pools in set(reached):
                self._reached[hash(reached_pools)] = (_EVERYWHERE, *map(reaches.__getitem__, reached_pools))
            return np.array(list(map(hash, reached)), np.int64)

        return nodes.column(("outreach", self._token), compute)

    def reaches(self, outreach: int) -> tuple[Reach, ...]:
        return self._reached[outreach]

    def shared(self, outreach: int) -> list[PoolView]:
        def gathered() -> list[PoolView]:
            names: dict[PoolKey, set[str]] = {}
            for reach in self.reaches(outreach):
                for key, reaching in self._shared_by_reach.get(reach, {}).items():
                    names.setdefault(key, set()).update(reaching)
            views = (
                self._view(key, [device_slice for device_slice in self.pools[key] if device_slice.name in names[key]])
                for key in sorted(names)
            )
            return list(filter(None, views))

        return self._views.get(outreach, gathered)
