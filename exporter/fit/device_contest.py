"""Copies on different nodes that compete for the same devices, so that each one's pick bears on the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from exporter.cluster.columns import Ints
from exporter.cluster.devices.allocations import Hold, Holdings
from exporter.cluster.devices.effort import Effort, TooCostlyError
from exporter.cluster.devices.moves import NodeDevices
from exporter.cluster.devices.replay import orders_of
from exporter.cluster.devices.search import AttemptError
from exporter.cluster.nodes import NodeTable
from exporter.fit.device_supply import Supply

_STEPS_FOR_EVERY_ORDER = 300_000
_MOST_NODES, _MOST_ORDERS = 16, 24  # for trying every order

_State = tuple[tuple[int, ...], tuple[Hold, ...]]  # the copies on each node, and what they hold


class DeviceContest:
    def __init__(self, supply: Supply, nodes: NodeTable) -> None:
        self._matcher, self._holdings, self._nodes = supply.matcher, supply.holdings, nodes
        wanted = supply.matcher.wanted
        self._requests = wanted.requests, wanted.of_later_copies(wanted.requests)

    def new_taker(self) -> Callable[[int], bool]:
        """Return a function that gives one copy its devices on a node, if it can.

        Shared ones go first, which leans low.
        """
        holdings, effort, placed = self._holdings.copy(), Effort(), False

        def take(node: int) -> bool:
            nonlocal placed
            try:
                effort.spend(50)
                there = NodeDevices(self._matcher, holdings, self._nodes, node, shared_first=True)
                picks = there.search(self._requests[placed], effort)
            except (AttemptError, TooCostlyError):
                return False
            holdings.add(there.holds(picks or ()))
            placed |= picks is not None
            return picks is not None

        return take

    def extremes(self, room: Ints) -> tuple[Ints, int] | None:
        """The lowest placement that any order ends in, and the highest total. None if there are too many orders."""
        nodes, effort = np.flatnonzero(room).tolist(), Effort(_STEPS_FOR_EVERY_ORDER)
        if len(nodes) > _MOST_NODES:
            return None
        states: set[_State] = {((0,) * len(nodes), ())}
        endings: list[tuple[int, ...]] = []
        try:
            while states:
                following: set[_State] = set()
                for state in sorted(states):
                    following |= (found := set(self._next(state, nodes, room, effort)))
                    if not found:
                        endings.append(state[0])
                states = following
        except (AttemptError, TooCostlyError):
            return None
        copies = np.zeros_like(room)
        copies[nodes] = endings[0]
        return copies, sum(endings[-1])

    def _next(self, state: _State, nodes: list[int], room: Ints, effort: Effort) -> Iterator[_State]:
        copies, holds = state
        holdings: Holdings = self._holdings.copy()
        holdings.add(holds)
        requests = self._requests[any(copies)]
        for position, node in enumerate(nodes):
            if copies[position] < room[node]:
                effort.spend(50 + 3 * len(holds))
                there = NodeDevices(self._matcher, holdings, self._nodes, node)
                orders = orders_of(self._matcher.wanted, there.posed.problem, requests, whatever_the_count=True)
                if len(orders) > _MOST_ORDERS:
                    raise TooCostlyError
                for order in orders:
                    if (picks := there.search(requests, effort, order)) is not None:
                        more = (*copies[:position], copies[position] + 1, *copies[position + 1 :])
                        yield more, tuple(sorted((*holds, *there.holds(picks))))
