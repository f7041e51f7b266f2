"""Runs the filters for a pod, places its copies, and says what stops the next one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints, Mask
from exporter.fit.bounds import bounds_of
from exporter.fit.budget import Budget
from exporter.fit.contested_placement import CONTESTED
from exporter.fit.cycle_state import CycleState
from exporter.fit.filters import PLUGINS, Plugin, run_by
from exporter.fit.filters.node_resources_fit import ResourceCap
from exporter.fit.placement import Placer, Solution, total_under_one_rule
from exporter.fit.rules import (
    SPANNING,
    DomainRule,
    FirstPodAnchor,
    NodeCap,
    NodeMask,
    Placement,
    PodUnschedulableError,
    Reason,
    Rule,
    feasible_under,
    room_ceiling,
    room_under,
)
from exporter.fit.scoring import Scores
from exporter.fit.static_pv_placement import StaticPVCap

NO_ELIGIBLE_NODES = Reason("NoEligibleNodes", "no node passes cordons, taints and node affinity")


@dataclass(frozen=True)
class Refusal:
    reason: Reason
    nodes: Mask
    rule: Rule


def _widest(rule: Rule) -> Rule:
    """A volume that is yet to be made may reach every node, even those on which it could not have been made."""
    if isinstance(rule, NodeMask):
        return NodeMask(rule.reason, rule.ever_allowed)
    return NodeCap(rule.reason, rule.widest) if isinstance(rule, NodeCap) and rule.widest is not None else rule


def by_label(rejected: Mapping[Reason, int]) -> dict[tuple[str, str], int]:
    """Add up the nodes of the reasons that differ only in their text."""
    totals: dict[tuple[str, str], int] = {}
    for reason, count in sorted(rejected.items()):
        key = reason.label, reason.resource
        totals[key] = totals.get(key, 0) + count
    return totals


def commonest_reason(rejected: Mapping[Reason, int]) -> Reason:
    """Return the reason that stops most nodes, without its text. Of equals, a device comes first, and then by name."""
    if not (totals := by_label(rejected)):
        return NO_ELIGIBLE_NODES
    label, resource = min(totals, key=lambda key: (-totals[key], "/" not in key[1], key))
    return Reason(label, "", resource)


def refusal_message(rejected: Mapping[Reason, int], nodes: int, failure: Reason | None = None) -> str:
    """Return the scheduler's message for a pod that so many nodes refuse for each reason."""
    if not nodes:
        return "no nodes available to schedule pods"
    by_text: dict[str, int] = {}
    for reason, count in rejected.items():
        if reason.is_error:
            return reason.text
        by_text[reason.text] = by_text.get(reason.text, 0) + count
    reasons = failure.text if failure else ", ".join(sorted([f"{count} {text}" for text, count in by_text.items()]))
    return f"0/{nodes} nodes are available: {reasons}."


class Fit:
    """One pod against one snapshot. Parts are worked out when first asked for."""

    def __init__(self, state: CycleState, plugins: Iterable[Plugin] = PLUGINS, within: Ints | None = None) -> None:
        """`within` is the room that the plugins left out here are known to leave."""
        self.state = state
        self.failure: Reason | None = None
        self._stages: list[tuple[Plugin, list[Rule]]] = []
        nodes = state.nodes
        try:
            for plugin in run_by(state, plugins):
                self._stages.append((plugin, rules := list(plugin.rules(state))))
                state.earlier_rules += rules
        except PodUnschedulableError as error:
            self.failure = error.reason
        finally:
            state.earlier_rules = []  # rules refer to the state, and the cycle would keep their arrays alive
        barred = [NodeMask(self.failure, nodes.everywhere(False))] if self.failure else []
        self.room = room_under([*barred, *self.rules], len(nodes), within)
        for _, rules in self._stages:
            for index, rule in enumerate(rules):
                if (final := rule.finalize(self.room)) is not rule:
                    rules[index] = final
                    np.minimum(self.room, room_under([final], len(nodes)), out=self.room)

    @property
    def rules(self) -> list[Rule]:
        return [rule for _, rules in self._stages for rule in rules]

    @cached_property
    def solution(self) -> Solution:
        solution = Placer(self.state.budget, scores=Scores(self.state)).place(self.rules, self.room)
        if solution.doubt:
            self.state.diagnostics.mark_inexact(solution.doubt)
        if solution.placement.copies.max(initial=0) >= room_ceiling(len(self.room)):
            self.state.diagnostics.mark_inexact("a node has room for more pods than the exporter counts on one node")
        return replace(solution, split_is_unique=False) if self._is_one_of_several else solution

    @cached_property
    def _is_one_of_several(self) -> bool:
        return any(isinstance(rule, NodeCap) and rule.widest is not None for rule in self.rules)

    def total(self) -> int:
        """The solution's total, without sharing the copies out among the nodes where that can be spared."""
        total = total_under_one_rule(self.rules, self.room)
        return self.solution.total if total is None else total

    def at_most(self) -> int:
        """What no order of placement exceeds."""
        rules = self.rules
        is_certain = not self.solution.total or all(rule.certain for rule in rules if isinstance(rule, FirstPodAnchor))
        if is_certain and not self._is_one_of_several:
            return self.solution.at_most
        widest = [_widest(rule) for rule in rules if not isinstance(rule, StaticPVCap)]
        across = [rule for rule in widest if isinstance(rule, DomainRule)]
        return bounds_of(across, room_under(widest, len(self.room)), self.state.budget).at_most

    def first(self, limit: int, *, thorough: bool = True) -> Ints:
        """Where the first copies go, up to a limit."""
        rules = self.rules
        if self.state.profile.scoring.packs and not any(isinstance(rule, SPANNING) for rule in rules):
            return Scores(self.state).packed(self.room, limit)
        solution = Placer(self.state.budget, limit, Scores(self.state) if thorough else None).place(rules, self.room)
        if solution.doubt == CONTESTED:
            self.state.diagnostics.mark_inexact(CONTESTED)
        return solution.placement.copies

    @cached_property
    def feasible(self) -> Mask:
        """The nodes that would take the first copy."""
        return feasible_under(self.rules, self.room)

    @cached_property
    def eligible(self) -> Mask:
        """The nodes that pass cordon, taints and node affinity."""
        eligible = self.state.nodes.everywhere(
            not self.failure or any(plugin.decides_eligibility for plugin, _ in self._stages)
        )
        for plugin, rules in self._stages:
            for rule in rules if plugin.decides_eligibility else ():
                assert isinstance(rule, NodeMask)
                eligible &= rule.allowed
        return eligible

    @cached_property
    def refusals(self) -> list[Refusal]:
        """Why each node refuses the first copy that does not fit: the first plugin to fail gives the reasons."""
        return self._refusals_after(self._no_copies if self.failure else self.solution.placement)

    @property
    def refusals_now(self) -> list[Refusal]:
        """Why nodes refuse the very first copy. The nodes that are in no refusal would take it."""
        return self._refusals_after(self._no_copies)

    @property
    def _no_copies(self) -> Placement:
        return Placement(np.zeros(len(self.room), np.int64))

    def _refusals_after(self, placement: Placement) -> list[Refusal]:
        found = [] if self.failure else list(self._refusals(placement))
        if failure := self.failure or next((refusal.reason for refusal in found if refusal.reason.is_error), None):
            return [Refusal(failure, self.state.nodes.everywhere(), Rule(failure))]
        return found

    def _refusals(self, placement: Placement) -> Iterator[Refusal]:
        undecided = self.state.nodes.everywhere()
        for plugin, rules in self._stages:
            tested = undecided.copy() if plugin.gives_all_reasons and rules else undecided
            given: dict[Reason, Mask] = {}
            for rule in rules:
                for reason, refused in rule.refusals(placement):
                    nodes = refused & tested
                    if reason in given:
                        nodes &= ~given[reason]
                    if nodes.any():
                        given[reason] = given[reason] | nodes if reason in given else nodes
                        undecided &= ~nodes
                        yield Refusal(reason, nodes, rule)

    @cached_property
    def rejected(self) -> Counter[Reason]:
        return self.rejected_among(None)

    def rejected_among(self, among: Mask | None) -> Counter[Reason]:
        counts: Counter[Reason] = Counter()
        for refusal in self.refusals:
            counts[refusal.reason] += int(np.count_nonzero(refusal.nodes if among is None else refusal.nodes & among))
        return +counts

    @property
    def limited_by(self) -> Reason:
        """The reason that stops most eligible nodes."""
        return commonest_reason(self.rejected_among(self.eligible))

    def without_plugin(self, name: str) -> Fit:
        """Return the same pod's fit if one filter were switched off. What that shows is not reported."""
        state = CycleState(self.state.snapshot, self.state.pod, Diagnostics(), Budget())
        return Fit(state, [plugin for plugin, _ in self._stages if plugin.name != name])

    @property
    def message(self) -> str:
        return refusal_message(self.rejected, len(self.room), self.failure)

    def largest_requests(self, free: dict[str, Ints]) -> dict[str, int]:
        """Return, for each resource, the most that one more copy could ask of it with all else unchanged.

        A resource is left out if no amount of it would do, because something else keeps the copy off every node.
        """
        empty = self._no_copies
        usable = self.state.nodes.everywhere(not self.failure)
        enough: dict[str, Mask] = {}
        for rule in self.rules:
            if isinstance(rule, ResourceCap):
                enough[rule.reason.resource] = rule.most > 0
            else:
                usable &= rule.allowed if isinstance(rule, NodeMask) else ~rule.refused(empty)
        largest = {}
        for resource, amounts in free.items():
            nodes = usable
            for other, mask in enough.items():
                nodes = nodes if other == resource else nodes & mask
            if nodes.any():
                largest[resource] = int((amounts * nodes).max())
        return largest
