"""`plan --nodes-needed`: how many more nodes a scenario needs."""

from dataclasses import dataclass

from exporter.advice.nodes_needed import MAX_NODES_NEEDED, Clones, nodes_needed
from exporter.scenarios.evaluation import Plan
from exporter.trials.outcome import Outcome, outcome_of
from exporter.trials.playing import Player
from exporter.trials.verdict import FITS, first_failure
from exporter.whatif.steps import finish


@dataclass(frozen=True)
class NodesNeeded:
    like: str
    count: int | None  # None if no number would do
    tried: int = 0  # then the most that was tried
    still: Outcome | None = None  # with so many, unless it is Fits


def size_scenario(plan: Plan, like: str, without: Outcome) -> NodesNeeded:
    """Return the fewest clones with which no pod lacks room. `without` is the outcome with none.

    What a loss leaves down however many nodes there are, as a spread over the lost zone does, is left out.
    """

    def player_with(clones: Clones) -> Player:
        plan.progress(f"Trying more nodes like {like}", clones.get(like, 0), most)
        return plan.of_room_only().player(plan.start(clones))

    if without.verdict == FITS:
        return NodesNeeded(like, 0)
    # A node for every pod that needs one is enough if any number is, and one more for a node that is lost.
    most = min(len(plan.demands.snapshot.pods.node) + 2, MAX_NODES_NEEDED)
    clones, lacking = nodes_needed(player_with, [like], most, in_any_order=True)
    if lacking or without.doubts:
        return NodesNeeded(like, None, clones[like], finish(outcome_of(player_with(clones))))
    if plan.disruptions.lose and finish(first_failure(plan.player(start := plan.start(clones)), in_any_order=False)):
        return NodesNeeded(like, clones[like], still=finish(outcome_of(plan.player(start))))
    return NodesNeeded(like, clones[like])
