"""A driver's pool as one node sees it: which slices count, and whether they are all there and agree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from exporter.model.devices import Capacity, Reach
from exporter.model.pod import Taint

Counters = tuple[tuple[str, str, int], ...]  # each with its set's name, its own, and an amount in thousandths


class Traits(NamedTuple):
    """What the search reads of a device, besides its attributes. Many devices have the same."""

    taints: tuple[Taint, ...]
    capacities: tuple[tuple[str, Capacity], ...]
    consumes: Counters
    is_shareable: bool
    binds_to_node: bool
    delays_binding: bool
    takes_node_resources: bool


class Slice(NamedTuple):
    name: str
    generation: int
    expected_slices: int
    devices: range  # their numbers in the table
    positions: dict[str, int]  # by device name; shared by all slices that have the same names
    reach: Reach | None  # None where each device has its own
    counters: Counters


class PoolView(NamedTuple):
    name: str  # DRIVER/POOL
    slices: Sequence[Slice]  # those that reach the node, by name
    all_slices: Sequence[Slice]  # of that generation. A device that another node holds uses counters too
    is_incomplete: bool
    fault: str  # why it is invalid
    delays_binding: bool

    def owner_of(self, counter_set: str, user: Slice) -> Slice | None:
        """Return the slice that has a counter set. Until 1.35 that is the slice of its devices, and then any other."""
        return next(
            (
                device_slice
                for device_slice in (user, *self.all_slices)
                if any(one[0] == counter_set for one in device_slice.counters)
            ),
            None,
        )


def _faults(view: PoolView, traits: Sequence[Traits], *, as_a_whole: bool) -> Iterator[str]:
    names = (
        view.slices[0].positions
        if len(view.slices) == 1
        else {name for device_slice in view.slices for name in device_slice.positions}
    )
    if len(names) < sum(len(device_slice.devices) for device_slice in view.slices):
        yield "duplicate device name"
    sets = [name for all_slice in view.all_slices for name in {one[0] for one in all_slice.counters}]
    if as_a_whole and len(set(sets)) < len(sets):
        yield "duplicate counter set name"
    known = {one[:2] for all_slice in view.all_slices for one in all_slice.counters}
    for consumes in {traits[device].consumes for device_slice in view.slices for device in device_slice.devices}:
        yield from (
            f"counter {name} not found in counter set {of}" for of, name, _ in consumes if (of, name) not in known
        )


def view_of(
    name: str, reaching: Sequence[Slice], every: Sequence[Slice], traits: Sequence[Traits], *, as_a_whole: bool
) -> PoolView | None:
    """Return a pool as one node sees it; None if a newer generation has moved it elsewhere.

    Judged `as_a_whole`, slices out of reach count.
    """
    generation = max(device_slice.generation for device_slice in reaching)
    slices = [device_slice for device_slice in reaching if device_slice.generation == generation]
    whole = slices
    if as_a_whole and len(slices) != slices[0].expected_slices:
        if any(device_slice.generation > generation for device_slice in every):
            return None
        whole = [device_slice for device_slice in every if device_slice.generation == generation]
    delays = any(traits[device].delays_binding for device_slice in slices for device in device_slice.devices)
    view = PoolView(name, slices, whole, len(whole) != slices[0].expected_slices, "", delays)
    if view.is_incomplete and as_a_whole:
        return view
    return view._replace(fault=next(_faults(view, traits, as_a_whole=as_a_whole), ""))
