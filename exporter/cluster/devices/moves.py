"""What a what-if's moves do to devices: a pod that leaves frees them, and one that is bound takes them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from exporter.cluster.columns import NONE, Ints
from exporter.cluster.devices.allocations import SHARED, Allocations, Hold, Holdings
from exporter.cluster.devices.effort import Effort, TooCostlyError
from exporter.cluster.devices.matcher import Matcher, matcher_for
from exporter.cluster.devices.pod_claims import (
    EXTENDED_CLAIM,
    allocations_of,
    claimed_from_devices,
    claims_of,
    device_users,
    extended_claim,
)
from exporter.cluster.devices.posing import Posed, ReachablePools, pose, takes
from exporter.cluster.devices.search import AttemptError, Pick, Search
from exporter.cluster.devices.wanted import Request, UnusableClaimError, wanted_for
from exporter.cluster.nodes import NodeTable
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import DEVICE_CLASSES
from exporter.model.selectors import NodeSelector, NodeSelectorTerm, Requirement


class NodeDevices:
    """The search for one copy's devices on one node, as things stand."""

    def __init__(
        self, matcher: Matcher, holdings: Holdings, nodes: NodeTable, node: int, *, shared_first: bool = False
    ) -> None:
        table, self._matcher, self._name = holdings.table, matcher, nodes.names[node]
        outreach = table.outreach(nodes).item(node) if table.has_shared_pools else None
        self._table, self._reachable = table, ReachablePools(table.site_rows(nodes).item(node), outreach)
        self.posed: Posed = pose(
            matcher, table, self._reachable, holdings.at(self._name), holdings.at(SHARED), shared_first=shared_first
        )

    def search(
        self, requests: Sequence[Request], effort: Effort, order: Sequence[int] | None = None
    ) -> list[Pick] | None:
        problem = self.posed.problem
        effort.spend(10 * len(problem.items))
        order = range(len(problem.items)) if order is None else order
        return Search(self._matcher.wanted, problem, problem.stock, order, effort).run(requests)

    def holds(self, picks: Sequence[Pick], of_claim: int | None = None) -> tuple[Hold, ...]:
        taken = takes(self._matcher.wanted, self._table, self._reachable, self.posed, picks)
        return tuple(
            (self._name if is_local else SHARED, take) for claim, is_local, take in taken if of_claim in (None, claim)
        )

    def reach(self, picks: Sequence[Pick], of_claim: int) -> NodeSelector | None:
        """The nodes on which the claim can then be used; None for all."""
        reaches = [
            self.posed.reaches[item] for option, item in picks if self._matcher.wanted.options[option].claim == of_claim
        ]
        if any(reach is None or reach.node_name for reach in reaches):
            return NodeSelector((NodeSelectorTerm((), (Requirement("metadata.name", "In", (self._name,)),)),))
        terms = [
            term
            for reach in reaches
            if reach and reach.node_selector
            for term in reach.node_selector.node_selector_terms
        ]
        both = NodeSelectorTerm(
            *(
                tuple(one for term in terms for one in getattr(term, part))
                for part in ("match_expressions", "match_fields")
            )
        )
        return NodeSelector((both,)) if terms else None


def _of_device_users(snapshot: Snapshot, rows: Ints | list[int]) -> Ints:
    """Return the positions, among the rows, of the pods that use devices."""
    users = device_users(snapshot)
    return np.empty(0, np.int64) if users is None else np.flatnonzero(users[snapshot.pods.table.shape[rows]])


def after_leaving(snapshot: Snapshot, rows: Ints) -> Allocations | None:
    rows = rows[_of_device_users(snapshot, rows)]
    if not len(rows := rows[snapshot.pods.node[rows] != NONE]):
        return snapshot.allocations
    allocations, table = allocations_of(snapshot).copy(), snapshot.pods.table
    for row in rows.tolist():
        allocations.let_go(row, table.namespace_of(row), table.name_of(row))
    return allocations


def after_binding(snapshot: Snapshot, rows: list[int], nodes: Ints | list[int]) -> Allocations | None:
    """A pod for which its node has no devices holds none."""
    if not len(positions := _of_device_users(snapshot, rows)):
        return snapshot.allocations
    allocations = allocations_of(snapshot).copy()
    for position in positions.tolist():
        with suppress(UnusableClaimError, AttemptError, TooCostlyError):
            _bind(snapshot, allocations, rows[position], int(nodes[position]))
    return allocations


def _bind(snapshot: Snapshot, allocations: Allocations, row: int, node: int) -> None:
    table, effort = snapshot.pods.table, Effort()
    shape, namespace, pod_name = table.shape_of(row), table.namespace_of(row), table.name_of(row)
    allocations.let_go(row, namespace, pod_name)
    spec, unallocated = shape.spec, []
    for claim, devices in claims_of(snapshot, namespace, spec, pod_name if row in table.pending else ""):
        found = allocations.of((namespace, claim.name)) if claim.is_shared else None
        if found and (
            found.users or not found.reach or snapshot.nodes.matching_any(found.reach.node_selector_terms)[node]
        ):
            allocations.reserve((namespace, claim.name), row)
            continue
        if found:
            allocations.release((namespace, claim.name))
        unallocated.append((claim, devices))
    if served := {
        name: by_devices
        for name, by_devices in claimed_from_devices(snapshot, spec, shape.requests).items()
        if by_devices.nodes[node]
    }:
        unallocated.append((EXTENDED_CLAIM, extended_claim(snapshot, spec, shape.requests, served)))
    if not (wanted := wanted_for(unallocated, snapshot[DEVICE_CLASSES])).requests:
        return
    there = NodeDevices(matcher_for(allocations.table, wanted, effort), allocations.holdings, snapshot.nodes, node)
    picks = there.search(wanted.requests, effort)
    for number, claim in enumerate(wanted.claims if picks else ()):
        key = namespace, claim.name if claim.is_shared else f"{row}/{claim.name}"
        allocations.allocate(
            key, there.holds(picks or (), number), there.reach(picks or (), number) if claim.is_shared else None
        )
        allocations.reserve(key, row)
