"""`plan --nodes-needed`: which nodes to add so that a scenario fits."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from exporter.advice.attempts import NOTHING_LEFT_OUT, LeftOut, RecordingPlayer
from exporter.advice.node_choices import NodeChoice, in_other_domains
from exporter.advice.node_lists import Offer
from exporter.advice.nodes_needed import MAX_NODES_NEEDED, Clones, nodes_needed
from exporter.model.config import AUTOSCALER
from exporter.pools.pool import Limit, PoolState
from exporter.scenarios.evaluation import Plan
from exporter.trials.outcome import Outcome, outcome_of
from exporter.trials.playing import NO_LOSS, Player, case_of
from exporter.trials.verdict import FITS, SHORT
from exporter.whatif.clones import own_name_labels
from exporter.whatif.steps import finish


class Excess(NamedTuple):
    """A pool's limit that the list would exceed."""

    limit: Limit
    by: int  # in the units of its resource
    is_beside_autoscaler: bool  # the autoscaler is counted on, and may use all that the limit has left


@dataclass(frozen=True)
class ShoppingList:
    choices: Sequence[NodeChoice]
    nodes: Mapping[NodeChoice, int] = field(default_factory=dict)  # if no number would do, the most that was tried
    is_enough: bool = True
    is_shortest: bool = True
    doubts: Sequence[str] = ()  # by which it may not be enough
    left_out: LeftOut = NOTHING_LEFT_OUT
    excesses: Sequence[Excess] = ()
    still: Outcome | None = None  # with these nodes, if they are not enough
    lost_with: str = ""  # the domain whose loss is short of room, if it takes every one of the choices
    instead: ShoppingList | None = None  # with nodes in other domains, where a loss or a spread rules these out

    @property
    def total(self) -> int:
        return sum(self.nodes.values())


def _offers(choices: Sequence[NodeChoice]) -> list[Offer]:
    """A type whose price is not known is taken to cost as much as the dearest that is."""
    dearest, groups = max(choice.price or 0 for choice in choices), dict[Hashable, int]()
    return [
        Offer(
            choice.name,
            choice.model,
            dearest if choice.price is None else choice.price,
            groups.setdefault((choice.pool, choice.size), len(groups)),
        )
        for choice in choices
    ]


def _excesses(nodes: Mapping[NodeChoice, int], plan: Plan) -> list[Excess]:
    """Return the limits that these nodes would exceed. Pools that share a limit each have a copy of it."""
    counts_on_pools = AUTOSCALER in plan.question.count_on(plan.demands.snapshot.config)
    costs, limits = Counter[Hashable](), dict[tuple[str, str], tuple[Limit, bool]]()
    for choice, count in nodes.items():
        own = {
            (limit.pool, limit.name): (limit, counts_on_pools and group.state is PoolState.GROWING)
            for group in reversed(choice.groups)
            for limit in group.limits
        }
        costs.update({key: count * limit.cost(choice.model.node) for key, (limit, _) in own.items()})
        limits |= own
    return [
        Excess(limit, by, is_shared and limit.left > 0)
        for key, (limit, is_shared) in limits.items()
        if (by := costs[key] - (0 if is_shared else limit.left)) > 0
    ]


def _only_domain(choices: Sequence[NodeChoice], key: str) -> str:
    """Return the domain to lose that all the choices are in, or nothing."""
    nodes = [choice.model.node for choice in choices]
    domains = {"" if key in own_name_labels(node) else node.metadata.labels.get(key, "") for node in nodes}
    return domains.pop() if len(domains) == 1 else ""


def _never_lost(nodes: Iterable[NodeChoice], plan: Plan) -> Iterator[str]:
    """Yield a doubt for each template without the label to lose, if every real node has that."""
    key = plan.disruptions.lose
    for choice in nodes if key and plan.demands.snapshot.nodes.topology(key).labelled.all() else ():
        if key not in choice.model.node.metadata.labels:
            yield (
                f"the template of pool {choice.pool} lacks the label {key}, "
                "so its new nodes are assumed to survive every loss"
            )


def _shopping_list(plan: Plan, choices: Sequence[NodeChoice], without: RecordingPlayer) -> ShoppingList:
    plan = plan.with_models({choice.name: choice.model for choice in choices})
    # A node for every pod that needs one is enough if any number is, and one more for a node that is lost.
    most = min(len(plan.demands.snapshot.pods.node) + 2, MAX_NODES_NEEDED)

    def player_with(clones: Clones) -> Player:
        plan.progress("Trying more nodes", sum(clones.values()), min(most * len(choices), MAX_NODES_NEEDED))
        return plan.of_room_only().player(plan.start(clones))

    clones, lacking, is_shortest, doubts, left_out = nodes_needed(
        player_with, _offers(choices), most, in_any_order=True, is_thorough=True, without=without
    )
    nodes = {choice: clones[choice.name] for choice in choices if choice.name in clones}
    if lacking:
        worst, domain = finish(outcome_of(player_with(clones))), _only_domain(choices, plan.disruptions.lose or "")
        return ShoppingList(choices, nodes, False, still=worst, lost_with=domain * (domain == worst.lost_domain))
    doubts = [*doubts, *_never_lost(nodes, plan)]
    return ShoppingList(choices, nodes, True, is_shortest, doubts, left_out, _excesses(nodes, plan))


def size_scenario(
    plan: Plan, choices: Sequence[NodeChoice], without: RecordingPlayer, outcome: Outcome
) -> ShoppingList:
    """Return the fewest nodes with which no pod lacks room. `without` has played it with none, to this outcome.

    What a loss leaves down however many nodes there are, as a spread over the lost zone does, is left out.
    """
    if outcome.verdict == FITS:
        return ShoppingList(choices)
    domain, short = _only_domain(choices, plan.disruptions.lose or ""), without.short_of_room
    if (
        domain
        and outcome.verdict == SHORT
        and outcome.lost_domain
        and case_of(domain) in short
        and NO_LOSS not in short
    ):
        found = ShoppingList(choices, is_enough=False, lost_with=domain)
    else:
        found = _shopping_list(plan, choices, without)
    if not found.is_enough and len(wider := in_other_domains(choices, plan)) > len(choices):
        instead = _shopping_list(plan, wider, without)
        return dataclasses.replace(found, instead=instead) if instead.is_enough or found.lost_with else found
    return found
