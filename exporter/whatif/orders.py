"""The orders in which trials take a scenario's pods. The same number always gives the same order."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import Ints
from exporter.fit.scoring import Floats


class Arrival(NamedTuple):
    """Pods that arrive together, in the pieces that are placed at a time."""

    pieces: list[Ints]
    room: Callable[[], int]  # for such pods, which says how easily they are placed


class PodOrder:
    """Number 0 mixes all pods evenly. Number 1 is the order likeliest to fail, or with `is_kind` to succeed.

    Failing is likeliest when the pods that fit almost anywhere come first, and take the room that the large or
    choosy ones need. Higher numbers vary how far that holds, and how much the workloads overlap.
    """

    def __init__(self, number: int, *, is_kind: bool = False, stream: int = 0) -> None:
        self.number = number
        self._is_kind = is_kind
        self._random = random = np.random.default_rng([number, stream])
        self._sorting = float(number == 1 or (number % 2 and random.random() ** 0.5))
        self._overlap = 1_000 if not number else 0 if number == 1 else random.choice([0, 0, 0.3, 1, 1_000])
        # Old pods take a while to stop, and rollouts need not keep pace with each other.
        self.pods_linger = not is_kind if number == 1 else number > 1 and random.random() < 0.5
        # A controller goes on as soon as a pod is Terminating, so a rollout can be over before any old pod has stopped.
        self.pods_outlast_steps = self.pods_linger and number > 1
        # A controller that a quota has long refused asks again only now and then.
        self.rivals_go_first = bool(number % 2) and not is_kind
        self.gangs_go_last = bool(number % 2)  # among the pods of their priority
        self._pace = 1 if number < 1 + (not is_kind) else random.choice([1, 0.5, 0.2])

    def for_part(self, stream: int) -> PodOrder:
        """The same kind of order, whose chances do not depend on what was tried before."""
        return PodOrder(self.number, is_kind=self._is_kind, stream=stream + 1)

    def shuffled(self, rows: Ints) -> Ints:
        return self._random.permutation(rows)

    def sample(self, nodes: Ints, most: int) -> Ints:
        """Return the feasible nodes that the scheduler gets to score."""
        return nodes if len(nodes) <= most else nodes.take((self._random.random(most) * len(nodes)).astype(np.intp))

    def at_a_time(self, pods: int) -> int:
        """Of so many pods that are stopping or starting, how many finish before anything else happens."""
        return math.ceil(pods / 4) if self.number % 3 == 2 else pods

    def best(self, points: Floats) -> int:
        """Return the position of the highest score. Scores are whole numbers, and a tie is broken at random."""
        return int((points + self._random.random(len(points))).argmax())

    def taking_a_step(self, controllers: int) -> list[int]:
        """Which of so many controllers act before the scheduler does."""
        acting: list[int] = self._random.permutation(controllers)[: math.ceil(self._pace * controllers)].tolist()
        return acting

    def arrange(self, arrivals: Sequence[Arrival]) -> list[Ints]:
        starts = self._random.random(len(arrivals))
        if self._sorting and arrivals[1:]:
            rooms = np.array([arrival.room() for arrival in arrivals], float)
            ranks = np.lexsort((starts, rooms if self._is_kind else -rooms)).argsort() / len(arrivals)
            starts += self._sorting * (ranks - starts)
        pieces = [piece for arrival in arrivals for piece in arrival.pieces]
        times = starts.repeat([len(arrival.pieces) for arrival in arrivals]) + self._overlap * self._random.random(
            len(pieces)
        )
        return [pieces[index] for index in times.argsort(kind="stable").tolist()]
