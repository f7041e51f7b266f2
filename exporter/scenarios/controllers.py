"""What the workload controllers do to reach a new size or template, as steps on a trial.

Each step says whether it created or deleted a pod. A pod is taken to be ready as soon as it has a node.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from exporter.cluster.columns import Ints

if TYPE_CHECKING:
    from exporter.scenarios.trial import Trial


class Controller(Protocol):
    def steps(self, trial: Trial) -> Iterator[bool]: ...


def _in_order_of_deletion(rows: Ints, trial: Trial) -> Ints:
    """A ReplicaSet gives up the pods that are not ready first. Among the others, any may be next."""
    rows = trial.order.shuffled(rows)
    return rows[trial.is_ready(rows).argsort(kind="stable")]


@dataclass(frozen=True, slots=True)
class ScaleDown:
    pods: Ints
    by: int

    def steps(self, trial: Trial) -> Iterator[bool]:
        trial.delete(_in_order_of_deletion(self.pods, trial)[: self.by])
        yield True


@dataclass(frozen=True, slots=True)
class Recreate:
    old: Ints
    new: Ints

    def steps(self, trial: Trial) -> Iterator[bool]:
        trial.delete(self.old)
        yield True
        while trial.is_bound(self.old).any():
            yield False
        trial.create(self.new)
        yield True


@dataclass(frozen=True, slots=True)
class RollingDeployment:
    """With 4 replicas, a surge of 1 and 1 unavailable, there are at most 5 pods, and at least 3 stay ready."""

    old: Ints
    added_to_old: Ints  # when the replicas are raised too, the controller first scales the old ReplicaSet
    new: Ints
    surge: int
    unavailable: int

    def steps(self, trial: Trial) -> Iterator[bool]:
        replicas, made = len(self.new), 0
        surplus, old = np.split(_in_order_of_deletion(self.old, trial), [max(0, len(self.old) - replicas)])
        trial.delete(surplus)
        trial.create(self.added_to_old)
        old = np.append(old, self.added_to_old)
        yield True
        while made < replicas or len(old):
            more = max(0, min(replicas - made, replicas + self.surge - made - len(old)))
            trial.create(self.new[made : made + more])
            made += more
            old = _in_order_of_deletion(old, trial)
            ready_new = int(trial.is_ready(self.new[:made]).sum())
            going, old = np.split(old, [max(0, len(old) + ready_new - (replicas - self.unavailable))])
            trial.delete(going)
            yield bool(more or len(going))


@dataclass(frozen=True, slots=True)
class SideBySide:
    """Traffic moves, and old pods go, only once a whole batch of new ones is ready. Blue-green has one batch."""

    old: Ints
    new: Ints
    batch: int

    def steps(self, trial: Trial) -> Iterator[bool]:
        old = self.old
        for start in range(0, len(self.new), self.batch):
            trial.create(batch := self.new[start : start + self.batch])
            yield True
            while not trial.is_ready(batch).all():
                yield False
            going, old = np.split(_in_order_of_deletion(old, trial), [len(batch)])
            trial.delete(going)
        trial.delete(old)
        yield True


@dataclass(frozen=True, slots=True)
class RollingStatefulSet:
    """One pod at a time from the highest ordinal, each once those that it waits for are ready."""

    old: Ints
    new: Ints  # for the same ordinals
    added: Ints  # with ordinals that had no pod
    is_ordered: bool

    def steps(self, trial: Trial) -> Iterator[bool]:
        awaited = np.append(self.added, self.old) if self.is_ordered else self.added
        while not trial.is_ready(awaited).all():
            yield False
        for index in range(len(self.old)):
            yield from Recreate(self.old[index : index + 1], self.new[index : index + 1]).steps(trial)
            while not trial.is_bound(self.new[index : index + 1])[0]:
                yield False


@dataclass(frozen=True, slots=True)
class SurgingDaemonSet:
    """A node's old pod goes once the new one runs beside it."""

    old: Ints
    new: Ints  # for the same nodes

    def steps(self, trial: Trial) -> Iterator[bool]:
        old, new = self.old, self.new
        trial.create(new)
        yield True
        while len(old):
            done = trial.is_bound(new) | ~trial.is_ready(old)
            trial.delete(old[done])
            old, new = old[~done], new[~done]
            yield bool(done.any())
