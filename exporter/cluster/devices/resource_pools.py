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
        """Until 1.35 a counter set is in the slice of its devices, and from then on in any other."""
        return next(
            (each for each in (user, *self.all_slices) if any(one[0] == counter_set for one in each.counters)), None
        )


def _faults(view: PoolView, traits: Sequence[Traits], *, as_a_whole: bool) -> Iterator[str]:
    names = (
        view.slices[0].positions if len(view.slices) == 1 else {name for each in view.slices for name in each.positions}
    )
    if len(names) < sum(len(each.devices) for each in view.slices):
        yield "duplicate device name"
    sets = [name for each in view.all_slices for name in {one[0] for one in each.counters}]
    if as_a_whole and len(set(sets)) < len(sets):
        yield "duplicate counter set name"
    known = {one[:2] for each in view.all_slices for one in each.counters}
    for consumes in {traits[device].consumes for each in view.slices for device in each.devices}:
        yield from (
            f"counter {name} not found in counter set {of}" for of, name, _ in consumes if (of, name) not in known
        )


def view_of(
    name: str, reaching: Sequence[Slice], every: Sequence[Slice], traits: Sequence[Traits], *, as_a_whole: bool
) -> PoolView | None:
    """None for a pool that a newer generation has moved elsewhere. Judged `as_a_whole`, slices out of reach count."""
    generation = max(each.generation for each in reaching)
    slices = [each for each in reaching if each.generation == generation]
    whole = slices
    if as_a_whole and len(slices) != slices[0].expected_slices:
        if any(each.generation > generation for each in every):
            return None
        whole = [each for each in every if each.generation == generation]
    delays = any(traits[device].delays_binding for each in slices for device in each.devices)
    view = PoolView(name, slices, whole, len(whole) != slices[0].expected_slices, "", delays)
    if view.is_incomplete and as_a_whole:
        return view
    return view._replace(fault=next(_faults(view, traits, as_a_whole=as_a_whole), ""))
