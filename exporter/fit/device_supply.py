"""How many copies the devices serve on each node. The search is replayed once for each distinct node."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NONE, Ints
from exporter.cluster.devices.allocations import SHARED, Holdings
from exporter.cluster.devices.effort import Effort, TooCostlyError
from exporter.cluster.devices.matcher import Matcher
from exporter.cluster.devices.posing import Posed, ReachablePools, pose
from exporter.cluster.devices.replay import NO_LIMIT, TOO_COSTLY, AllocationOutcome, replay
from exporter.cluster.devices.wanted import Request
from exporter.cluster.nodes import NodeTable

_MIXER = 0x5851F42D4C957F2D  # any large odd number
_NOT_SEARCHED = AllocationOutcome(0, 0, 0, doubt=TOO_COSTLY)


class Outcomes(NamedTuple):
    """What allocation gives on each node, or in each of the domains into which shared pools divide them."""

    distinct: list[AllocationOutcome]
    which: Ints  # per node

    def column(self, field: str) -> Ints:
        return (
            np.array([getattr(outcome, field) for outcome in self.distinct]).take(self.which)
            if self.distinct
            else self.which
        )

    def of(self, node: int) -> AllocationOutcome:
        return self.distinct[self.which.item(node)]


class Supply:
    """The devices that a pod can get. Those of shared pools are counted per domain, and the others per node.

    That holds if no request can be served from both, and nodes reach either the same shared devices or none in common.
    Otherwise nodes compete: `per_node` is then each node's room if it were alone.
    """

    def __init__(self, matcher: Matcher, holdings: Holdings, nodes: NodeTable, effort: Effort) -> None:
        self.matcher, self.holdings, self.effort = matcher, holdings, effort
        self._nodes, self._table, self._wanted = nodes, holdings.table, matcher.wanted
        self.of_shared_pools = self._served_from(slice(self._table.first_shared, None))
        self._is_separable = self._can_separate()
        self.per_domain = self.by_domain(self.of_shared_pools) if self._is_separable and self.of_shared_pools else None
        self._is_separable &= not self.of_shared_pools or self.per_domain is not None

    @property
    def is_contested(self) -> bool:
        options = chain(*self.of_shared_pools)
        return not (self._is_separable or all(self._wanted.options[option].is_admin for option in options))

    def _served_from(self, devices: slice) -> tuple[Request, ...]:
        matches = self.matcher.matches[devices]
        return tuple(request for request in self._wanted.requests if matches[:, request[0] : request[-1] + 1].any())

    @cached_property
    def of_local_pools(self) -> tuple[Request, ...]:
        return self._served_from(slice(self._table.first_shared))

    @cached_property
    def outreaches(self) -> tuple[list[int], Ints]:
        """The distinct ones, and which each node has."""
        distinct, which = np.unique(self._table.outreach(self._nodes), return_inverse=True)
        return distinct.tolist(), which

    def _can_separate(self) -> bool:
        if not self._table.has_shared_pools:
            return True
        options, shared = self._wanted.options, self.of_shared_pools
        pools = chain(*map(self._table.shared, self.outreaches[0]), *(self._table.local if shared else ()))
        if any(pool.fault or (pool.is_incomplete and self._wanted.asks_for_all) for pool in pools):
            return False
        others = [request for request in self._wanted.requests if request not in shared]
        here, there = (
            {one for option in chain(*part) for one in options[option].constraints} for part in (shared, others)
        )
        return not shared or (set(shared).isdisjoint(self.of_local_pools) and here.isdisjoint(there))

    def by_domain(self, requests: Sequence[Request]) -> Outcomes | None:
        """Return the outcome in each domain; None if domains overlap, or one's total is in doubt."""
        domains: dict[frozenset[int], int] = {}
        owners: dict[object, int] = {}  # of each device, and of each pool's counters
        outcomes, numbers = list[AllocationOutcome](), []
        for outreach in self.outreaches[0]:
            posed = pose(self.matcher, self._table, ReachablePools(NONE, outreach), (), self.holdings.at(SHARED))
            self.effort.spend(10 * len(posed.devices))
            pairs = zip(posed.devices, posed.problem.items, strict=True)
            usable = frozenset(device for device, item in pairs if any(item.matches))
            if usable not in domains:
                number = domains[usable] = len(domains)
                pools = self._table.shared(outreach) if posed.problem.stock.counters else ()
                counted = (pool.name for pool in pools if any(one.counters for one in pool.all_slices))
                if any(owners.setdefault(shared_thing, number) != number for shared_thing in (*usable, *counted)):
                    return None
                outcomes.append(self._replayed(posed, requests))
            numbers.append(domains[usable])
        if any(outcome.error or outcome.least < outcome.most for outcome in outcomes):
            return None
        return Outcomes(outcomes, np.array(numbers, np.int64)[self.outreaches[1]])

    def _replayed(self, posed: Posed, requests: Sequence[Request]) -> AllocationOutcome:
        key = requests, hash(posed.problem)  # a problem can take a hundred kilobytes
        return self.matcher.outcomes.get(key, lambda: replay(self._wanted, posed.problem, requests, self.effort))

    def per_node(self, *, of_later_copies: bool = False, local_only: bool = False) -> Outcomes:
        with_shared = not (self._is_separable or local_only)
        requests = tuple(
            request for request in self._wanted.requests if not self.per_domain or request not in self.of_shared_pools
        )
        requests = self._wanted.of_later_copies(requests) if of_later_copies else requests
        if not requests:
            return Outcomes([NO_LIMIT], np.zeros(len(self._nodes), np.int64))
        sites, shared = self._table.site_rows(self._nodes), self.holdings.at(SHARED) if with_shared else ()
        digests = self.holdings.digests(self._nodes) * self.matcher.has_candidates[sites]
        keys = digests * _MIXER + self.matcher.layout[sites]
        outreach = self._table.outreach(self._nodes) if with_shared else None
        if outreach is not None:  # then the names of pools and the values of attributes matter too
            keys = ((keys * _MIXER + sites) * _MIXER + outreach) * _MIXER + hash(shared)
        distinct, members, which = np.unique(keys, return_index=True, return_inverse=True)

        def replayed(node: int) -> AllocationOutcome:
            self.effort.spend(30)
            reachable = ReachablePools(sites.item(node), None if outreach is None else outreach.item(node))
            posed = pose(self.matcher, self._table, reachable, self.holdings.at(self._nodes.names[node]), shared)
            self.effort.left -= 5 * len(posed.devices) + 2 * sum(
                len(candidate_device.consumes) for candidate_device in posed.problem.items
            )
            return self._replayed(posed, requests)

        def outcome(key: int, node: int) -> AllocationOutcome:
            try:
                return self.matcher.outcomes.get((requests, with_shared, key), lambda: replayed(node))
            except TooCostlyError:
                return _NOT_SEARCHED

        return Outcomes(list(map(outcome, distinct.tolist(), members.tolist())), which)
