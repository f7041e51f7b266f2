"""Finds the fewest new nodes with which some pods all get a place. `plan`, `pending` and the page all ask this."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from exporter.cluster.columns import UNLIMITED
from exporter.trials.failure import Failure
from exporter.trials.playing import Player
from exporter.trials.verdict import first_failure
from exporter.whatif.steps import finish

MAX_NODES_NEEDED = 5_000
_TRIED_ALONE = 3  # of the models

Clones = dict[str, int]  # by the node that they are like


def least(candidates: range, is_enough: Callable[[int], bool]) -> int:
    """Return the first candidate that is enough, given that the last one is."""
    return candidates[bisect_left(candidates, True, hi=len(candidates) - 1, key=is_enough)]


def least_near(guess: int, lowest: int, highest: int, is_enough: Callable[[int], bool]) -> int:
    """Do the same for the numbers from `lowest` to `highest`, with few tries if the answer is near the guess."""
    guess, step = max(lowest, min(guess, highest)), 1
    while lowest < highest and lowest <= guess <= highest:
        if guess == highest or is_enough(guess):
            highest, guess = guess, guess - step
        else:
            lowest, guess = guess + 1, guess + step
        step *= 2
    return least(range(lowest, highest + 1), is_enough)


def _estimate(failure: Failure, model: str) -> int:
    """Return how many nodes like the model would hold the requests of the pods that wait. It only starts the search."""
    trial, nodes = failure.trial, failure.trial.start.demands.snapshot.nodes
    if not len(failure.unplaced):
        return 1
    pods, waiting = trial.snapshot.pods, np.union1d(failure.unplaced, trial.placer.unbound(trial.start.backlog))
    copies = np.full(len(waiting), UNLIMITED)  # of each pod, on one such node
    for name in (*pods.table.shape_of(failure.unplaced.item(0)).requests, "pods"):
        copies = np.minimum(
            copies, nodes.allocatable(name)[nodes.row(model)] // np.maximum(pods.held(name, waiting), 1)
        )
    return max(1, math.ceil((1 / copies[copies > 0]).sum()))


def nodes_needed(
    player_with: Callable[[Clones], Player],
    models: Sequence[str],
    most: int,
    *,
    in_any_order: bool,
    earlier: Clones | None = None,
) -> tuple[Clones, int]:
    """Return the fewest clones that leave no pod without a place, and 0. It assumes that more nodes never do harm.

    Clones of one model are preferred, and the first models most. If no number up to `most` of each would do, it returns
    the fewest that place as many pods as can be placed, and how many are then left.
    `earlier` is the answer to a similar question, and is tried first.
    """
    known: dict[tuple[int, ...], tuple[int, int]] = {}

    def tried(clones: Clones, *, in_any_order: bool = False) -> tuple[int, int]:
        """Return the pods that lack a place, and a guess at the further nodes for them."""
        if (key := (in_any_order, *(clones.get(model, 0) for model in models))) not in known:
            failure = finish(first_failure(player_with(clones), in_any_order=in_any_order))
            known[key] = (sum(failure.size), _estimate(failure, next(iter(clones), models[0]))) if failure else (0, 0)
        return known[key]

    def fewest(model: str, beside: Clones, guess: int, highest: int, lacking: int = 0) -> int:
        return least_near(guess, 0, highest, lambda count: tried(beside | {model: count})[0] <= lacking)

    def in_every_order(clones: Clones) -> tuple[Clones, int]:
        """The search plays only the first order, which is several times faster. Another may need a few more nodes."""
        if not in_any_order:
            return clones, 0

        def more(extra: int) -> Clones:
            return {model: min(count + extra, most) for model, count in clones.items()}

        extra = least_near(0, 0, most + 1, lambda extra: not tried(more(extra), in_any_order=True)[0])
        return more(extra), tried(more(extra), in_any_order=True)[0]

    if earlier and not tried(earlier)[0] and all(tried(earlier | {model: earlier[model] - 1})[0] for model in earlier):
        return in_every_order(earlier)
    guess = min(sum(earlier.values()) if earlier else max(1, tried({})[1]), most)
    for model in models[:_TRIED_ALONE]:
        if model != models[0] and tried({model: most})[0]:  # what stopped the first is likely to stop this one
            continue
        lacking, further = tried({model: guess})
        if not lacking or not tried({model: min(guess + 2 * further, most)})[0] or not tried({model: most})[0]:
            return in_every_order({model: fewest(model, {}, guess + further, most)})
    mix = dict.fromkeys(models, most)  # as under a spread over zones, which needs nodes in each
    lacking, _ = tried(mix)
    if not models[1:] and in_any_order:
        return mix, lacking
    per_model = least_near(
        -(-guess // len(models)), 0, most, lambda count: tried(dict.fromkeys(models, count))[0] <= lacking
    )
    mix = dict.fromkeys(models, per_model)
    for model in reversed(models):
        mix[model] = fewest(model, mix, per_model - 1, per_model, lacking)
    mix = {model: count for model, count in mix.items() if count}
    return (mix, lacking) if lacking else in_every_order(mix)
