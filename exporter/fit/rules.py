"""The few shapes that every filter's verdict takes. Filters build them; placement and messages only see these."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ints, Mask, sum_by


class Reason(NamedTuple):
    label: str  # from the fixed set that metrics use
    text: str  # the scheduler's words
    resource: str = ""

    @property
    def is_error(self) -> bool:
        """Whether the reason ends the scheduling attempt. The scheduler's message then lists no nodes."""
        return self.text.startswith("running ")


SCHEDULER_ERROR = "SchedulerError"


class PodUnschedulableError(Exception):
    """The pod fails as a whole, before any node is looked at."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Placement(NamedTuple):
    copies: Ints  # per node
    first: int = NONE  # the node of the first copy, where the others must follow it


Detail = Callable[[int], str]


@dataclass
class Rule:
    reason: Reason

    def restrict(self, room: Ints) -> None:
        """Lower `room` to the number of copies that each node may take, whatever happens on the others."""

    def finalize(self, room: Ints) -> Rule:
        """The rule's final form, once the room that all other rules leave is known."""
        return self

    def refused(self, placement: Placement) -> Mask:
        """The nodes that refuse one more copy."""
        raise NotImplementedError

    def refusals(self, placement: Placement) -> Iterator[tuple[Reason, Mask]]:
        yield self.reason, self.refused(placement)

    def details(self, placement: Placement) -> Detail | None:
        """Gives the figures behind a node's refusal, for people."""
        return None


@dataclass
class NodeMask(Rule):
    """A rule that allows some nodes, however many copies are placed."""

    allowed: Mask
    describe: Detail | None = None

    @property
    def ever_allowed(self) -> Mask:
        return self.allowed

    def refused(self, placement: Placement) -> Mask:
        return ~self.allowed

    def details(self, placement: Placement) -> Detail | None:
        return self.describe


@dataclass
class NodeCap(Rule):
    """A rule under which each node takes at most so many copies."""

    most: Ints
    describe: Detail | None = None
    widest: Ints | None = None  # where `most` is one outcome of several: what none exceeds

    def restrict(self, room: Ints) -> None:
        np.minimum(room, self.most, out=room)

    def refused(self, placement: Placement) -> Mask:
        return placement.copies >= self.most

    def details(self, placement: Placement) -> Detail | None:
        return self.describe


@dataclass(kw_only=True)
class Contest(NodeCap):
    """A cap under which nodes compete. `most` is each node's room if it were alone.

    What a copy takes there may be lost to other nodes.
    """

    among: Mask  # the nodes that compete
    new_taker: Callable[[], Callable[[int], bool]]  # each call of a taker places one copy on a node, if it can
    extremes: Callable[[Ints], tuple[Ints, int] | None]  # given the room: the lowest placement and the highest total
    uncontested: Callable[[], Ints]  # the room that each node is sure of

    def refused(self, placement: Placement) -> Mask:
        """Return the nodes that refuse a copy. Placement goes on until no node can take one more."""
        return self.among if placement.copies.any() else super().refused(placement)


@dataclass
class DomainRule(Rule):
    """Counts copies per domain. Per-domain arrays end with a slot for nodes in no domain, which are unrestricted."""

    key: str
    domain: Ints  # per node
    have: Ints  # per domain, before any copy

    def counts(self, copies: Ints) -> Ints:
        return self.have + sum_by(self.domain, copies, len(self.have))

    def floor(self, counts: Ints) -> int:
        """The count against which the domains are measured."""
        return 0

    def allowance(self, counts: Ints) -> Ints:
        """How many more each domain may take as things stand. Copies placed elsewhere never lower it."""
        raise NotImplementedError

    def node_allowance(self, counts: Ints, nodes: Ints | slice = slice(None)) -> Ints:
        return self.allowance(counts)[self.domain[nodes]]

    def settled_allowance(self, counts: Ints, room: Ints) -> Ints:
        """How many more each domain takes in the end, given its room, if this is the only rule across nodes."""
        return np.clip(self.allowance(counts), 0, room)

    def refused(self, placement: Placement) -> Mask:
        return self.node_allowance(self.counts(placement.copies)) <= 0


@dataclass
class DomainCap(DomainRule):
    """A rule under which each domain takes at most so many copies."""

    most: Ints

    @classmethod
    def one_each(cls, reason: Reason, key: str, domain: Ints, slots: int) -> DomainCap:
        most = np.ones(slots, np.int64)
        most[NONE] = UNLIMITED
        return cls(reason, key, domain, np.zeros(slots, np.int64), most)

    def restrict(self, room: Ints) -> None:
        np.minimum(room, self.most[self.domain], out=room)

    def allowance(self, counts: Ints) -> Ints:
        return self.most - counts

    def details(self, placement: Placement) -> Detail:
        return lambda _node: f"the nodes that share this {self.key} take no more such pods"


@dataclass
class Spread(DomainRule):
    """A rule under which no domain may get more than `max_skew` ahead of the emptiest."""

    max_skew: int
    counted: Ints  # the domains that set the minimum; with none it stays at zero
    nominated: Ints | None = None  # per node: matching pods that count only while that node is tested
    step: int = 1  # 0 where copies do not match the selector

    def floor(self, counts: Ints) -> int:
        return int(counts[self.counted].min()) if len(self.counted) else 0

    def allowance(self, counts: Ints) -> Ints:
        return self.floor(counts) + self.max_skew + 1 - self.step - counts

    def node_allowance(self, counts: Ints, nodes: Ints | slice = slice(None)) -> Ints:
        allowance = self.allowance(counts)
        if self.nominated is None:
            return allowance[self.domain[nodes]]
        if len(self.counted):  # nominees raise the emptiest domain's own count, so it is measured against the next
            lowest = self.counted[np.argsort(counts[self.counted], kind="stable")[:2]]
            allowance[lowest[0]] += counts[lowest[1]] - counts[lowest[0]] if len(lowest) > 1 else UNLIMITED // 2
        return allowance[self.domain[nodes]] - self.nominated[nodes]

    def settled_allowance(self, counts: Ints, room: Ints) -> Ints:
        # The domain that fills up lowest pins the minimum; every other stops max_skew above it.
        return np.minimum(np.maximum(self.floor(counts + room) + self.max_skew - counts, 0), room)

    def details(self, placement: Placement) -> Detail:
        counts = self.counts(placement.copies * self.step)
        against = f"matching pods and the emptiest {self.floor(counts)}, with maxSkew {self.max_skew}"
        return lambda node: f"this {self.key} would have {counts[self.domain[node]] + self.step} {against}"


@dataclass
class FirstPodAnchor(Rule):
    """The first copy decides where the others may go, as when a pod has affinity to its own copies.

    `cell` numbers the nodes so that a first copy on any node of one cell leaves the others the same nodes. For
    affinity by zone, the cells are the zones.
    """

    cause: str
    cell: Ints
    reach: Callable[[int], Mask] | None = None  # by first node; None for that node's own cell
    certain: bool = True  # False where the reach is a cautious guess
    excused: Mask | None = None  # nodes whose refusal is left to a later rule

    def reach_from(self, first: int) -> Mask:
        return self.reach(first) if self.reach else np.equal(self.cell, self.cell[first])

    def refused(self, placement: Placement) -> Mask:
        if placement.first == NONE:
            return np.zeros(len(self.cell), np.bool_)
        reach = self.reach_from(placement.first)
        return ~(reach if self.excused is None else reach | self.excused)

    def details(self, placement: Placement) -> Detail:
        return lambda _node: "the first pod is placed elsewhere, and the others must follow it"


SPANNING = (DomainRule, FirstPodAnchor, Contest)  # under which a node's room depends on other nodes


def room_ceiling(node_count: int) -> int:
    """The most copies counted on one node, which keeps every sum within 64 bits."""
    return UNLIMITED // 2 // max(node_count, 1)


def room_under(rules: list[Rule], node_count: int, within: Ints | None = None) -> Ints:
    room = np.full(node_count, room_ceiling(node_count), np.int64) if within is None else within.copy()
    allowed = None
    for rule in rules:
        if isinstance(rule, NodeMask):  # masks are far cheaper to combine among themselves
            allowed = rule.allowed if allowed is None else allowed & rule.allowed
        else:
            rule.restrict(room)
    if allowed is not None:
        room *= allowed
    return room


def feasible_under(rules: list[Rule], room: Ints) -> Mask:
    """The nodes that would take the first copy."""
    empty, feasible = Placement(np.zeros(len(room), np.int64)), room > 0
    for rule in rules:
        feasible &= ~rule.refused(empty)
    return feasible
