"""From the devices' supply to rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ints, Mask
from exporter.cluster.devices.effort import Effort, TooCostlyError
from exporter.cluster.devices.moves import NodeDevices
from exporter.cluster.devices.search import AttemptError
from exporter.cluster.devices.wanted import Wanted
from exporter.fit.cycle_state import CycleState
from exporter.fit.device_contest import DeviceContest
from exporter.fit.device_supply import Outcomes, Supply
from exporter.fit.rules import (
    SCHEDULER_ERROR,
    Contest,
    Detail,
    DomainCap,
    DomainRule,
    FirstPodAnchor,
    NodeCap,
    Placement,
    PodUnschedulableError,
    Reason,
    Rule,
    feasible_under,
    room_under,
)

CANNOT_ALLOCATE = Reason("InsufficientDevices", "cannot allocate all claims")
NOT_AVAILABLE = Reason("DeviceClaimElsewhere", "resourceclaim not available on the node")

_NODES_ALWAYS_FILTERED = 100  # in a larger cluster, an attempt stops once it has found enough nodes
_ONE_IN_TEN = 1.28  # standard deviations


def _needs(wanted: Wanted, option: int, spare: int) -> str:
    request = wanted.options[option]
    matching = "matching " if request.selectors or request.capacity else ""
    needs = f"asks for {request.number or 'all'} of class {request.device_class}"
    return f"request {request.name} {needs}, {spare} {matching}free"


@dataclass(kw_only=True)
class DeviceCap(NodeCap):
    wanted: Wanted
    outcomes: Outcomes
    among: Mask  # the nodes on which these are the claims
    later: Ints | None = None  # the room for a copy that finds the shared claims allocated

    def refused(self, placement: Placement) -> Mask:
        if self.later is None or placement.first == NONE:
            return super().refused(placement)
        return np.where(placement.copies > 0, placement.copies >= self.most, self.later <= 0)

    def refusals(self, placement: Placement) -> Iterator[tuple[Reason, Mask]]:
        refused, lacking = self.refused(placement) & self.among, self.outcomes.column("lacking")
        for option in sorted({outcome.lacking for outcome in self.outcomes.distinct}):
            yield self.reason._replace(resource=self.wanted.options[option].device_class), refused & (lacking == option)

    def details(self, placement: Placement) -> Detail:
        return lambda node: _needs(self.wanted, self.outcomes.of(node).lacking, self.outcomes.of(node).spare)


@dataclass(kw_only=True)
class SharedDeviceCap(DomainCap):
    wanted: Wanted
    outcomes: Outcomes
    later: Outcomes | None  # for a copy that finds the shared claims allocated

    def refused(self, placement: Placement) -> Mask:
        refused = super().refused(placement)
        if self.later is None or placement.first == NONE:
            return refused
        is_with_first = self.domain == self.domain[placement.first]
        return np.where(is_with_first, refused, refused & (self.later.column("least") <= 0))

    def details(self, placement: Placement) -> Detail:
        outcome = self.outcomes.of
        return lambda node: (
            f"{_needs(self.wanted, outcome(node).lacking, outcome(node).spare)} in the resource pools that "
            "the node shares"
        )


def _until_error(state: CycleState, cap: DeviceCap, room: Ints) -> Rule | None:
    """An error on one node that the earlier filters pass fails the attempt on all nodes."""
    least = cap.outcomes.column("least")
    failing = np.flatnonzero((cap.outcomes.column("error") != "") & cap.among & (room > least))
    if not len(failing):
        return None
    is_open = feasible_under(state.earlier_rules, room)[failing]
    node = int(failing[np.lexsort((~is_open, least[failing]))[0]])
    outcome = cap.outcomes.of(node)
    reason = Reason(SCHEDULER_ERROR, f'running "DynamicResources" filter plugin: {outcome.error}')
    is_certain = outcome.least == outcome.most and len(room) < _NODES_ALWAYS_FILTERED
    if is_certain and not outcome.least and is_open[failing == node].all():
        raise PodUnschedulableError(reason)
    is_alone = np.count_nonzero(room) == 1 and not any(isinstance(rule, DomainRule) for rule in state.earlier_rules)
    most = np.zeros_like(least)
    most[node] = outcome.least
    if is_certain and is_alone:
        return NodeCap(reason, most)
    state.diagnostics.mark_inexact(
        "the count depends on when the scheduler reaches a device or resource pool that makes its allocation fail",
        leans_low=True,
    )
    # An attempt that passes a faulty node by is not held to that node's room.
    return NodeCap(reason, most, widest=np.where(cap.among, cap.outcomes.column("most"), UNLIMITED))


def _under_random_order(state: CycleState, cap: DeviceCap, room: Ints) -> DeviceCap:
    """Lower a cap whose totals are a matter of chance.

    Their sum is taken so low that nine runs in ten would reach it.
    """
    least, most = np.minimum(cap.most, room), np.minimum(cap.outcomes.column("most"), room)
    if not len(nodes := np.flatnonzero((least < most) & cap.among)):
        return cap
    state.diagnostics.mark_inexact(
        "the count depends on the order in which the scheduler searches a node's pools and slices"
    )
    gains = (most - least)[nodes]
    chances = (cap.outcomes.column("mean")[nodes] - least[nodes]) / (cap.outcomes.column("most") - least)[nodes]
    likely = round(float(gains @ chances - _ONE_IN_TEN * np.sqrt(gains**2 @ (chances * (1 - chances)).clip(0))))
    lucky, caps = nodes[gains.cumsum() <= likely], cap.most.copy()
    caps[lucky] = cap.outcomes.column("most")[lucky]
    return replace(cap, most=caps, widest=np.where(cap.among, cap.outcomes.column("most"), UNLIMITED))


def _anchor(state: CycleState, supply: Supply) -> FirstPodAnchor:
    """The first copy allocates the claims that all share, and the others must be within their devices' reach."""
    nodes, wanted, cause = (
        state.nodes,
        supply.matcher.wanted,
        "that pod allocates a ResourceClaim that all the pods share",
    )
    first_only = set(wanted.requests).difference(wanted.of_later_copies(wanted.requests))
    if not first_only.issubset(supply.of_shared_pools):
        return FirstPodAnchor(NOT_AVAILABLE, cause, np.arange(len(nodes)))

    def reach(first: int) -> Mask:
        there, reached = NodeDevices(supply.matcher, supply.holdings, nodes, first), nodes.everywhere()
        try:
            picks = there.search(wanted.requests, Effort()) or ()
        except (AttemptError, TooCostlyError):
            return np.equal(np.arange(len(nodes)), first)
        for number, claim in enumerate(wanted.claims):
            if claim.is_shared and (selector := there.reach(picks, number)):
                reached &= nodes.matching_any(selector.node_selector_terms)
        return reached

    by_node = supply.is_contested or any(traits.binds_to_node for traits in supply.holdings.table.distinct_traits)
    cell = np.arange(len(nodes)) if by_node else supply.outreaches[1]
    return FirstPodAnchor(NOT_AVAILABLE, cause, cell, reach, certain=not supply.is_contested)


def rules_for(state: CycleState, supply: Supply, among: Mask) -> Iterator[Rule]:
    """Yield the rules for a pod's claims. `among` are the nodes on which the pod needs just these claims."""
    wanted, outcomes = supply.matcher.wanted, supply.per_node()
    has_shared_claims = wanted.of_later_copies(wanted.requests) != wanted.requests
    later = supply.per_node(of_later_copies=True).column("least") if has_shared_claims else None
    most = np.where(among, outcomes.column("least"), UNLIMITED)
    cap = DeviceCap(CANNOT_ALLOCATE, most, wanted=wanted, outcomes=outcomes, among=among, later=later)
    is_plain = not any(outcome.error or outcome.doubt or outcome.least < outcome.most for outcome in outcomes.distinct)
    room = most if is_plain else room_under(state.earlier_rules, len(most))
    for number in () if is_plain else np.unique(outcomes.which[among & (room > 0)]).tolist():
        if doubt := outcomes.distinct[number].doubt:
            state.diagnostics.mark_inexact(doubt)
    if failing := None if is_plain else _until_error(state, cap, room):
        yield failing
        return
    if supply.is_contested:
        contest, device_class = (
            DeviceContest(supply, state.nodes),
            wanted.options[supply.of_shared_pools[0][0]].device_class,
        )
        yield Contest(
            CANNOT_ALLOCATE._replace(resource=device_class),
            np.where(among, outcomes.column("most"), UNLIMITED),
            lambda _node: f"the devices of class {device_class} that the node can reach are taken",
            among=among,
            new_taker=contest.new_taker,
            extremes=contest.extremes,
            uncontested=lambda: np.where(among, supply.per_node(local_only=True).column("least"), UNLIMITED),
        )
    else:
        yield cap if is_plain else _under_random_order(state, cap, room)
    if shared := supply.per_domain:
        for doubt in filter(None, (outcome.doubt for outcome in shared.distinct)):
            state.diagnostics.mark_inexact(doubt)
        caps = np.array([*(outcome.least for outcome in shared.distinct), UNLIMITED], np.int64)
        option = shared.distinct[0].lacking if shared.distinct else 0
        reason = CANNOT_ALLOCATE._replace(resource=wanted.options[option].device_class)
        domain = np.where(among, shared.which, NONE)
        after_first = supply.by_domain(wanted.of_later_copies(supply.of_shared_pools)) if has_shared_claims else None
        yield SharedDeviceCap(
            reason, "device pool", domain, np.zeros_like(caps), caps, wanted=wanted, outcomes=shared, later=after_first
        )
    if has_shared_claims:
        yield _anchor(state, supply)
