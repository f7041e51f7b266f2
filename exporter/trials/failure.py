"""What went wrong in a trial."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import Ints
from exporter.trials.outages import Outage
from exporter.trials.trial import Trial

_FAR = 1_000


class Blocking(NamedTuple):
    """A PodDisruptionBudget that refuses an eviction for good."""

    namespace: str
    name: str
    why: str


@dataclass
class Failure:
    trial: Trial  # at the moment when most pods had no node
    unplaced: Ints
    during: str = ""  # the lost domain, or the nodes that were out
    blocked: Counter[Blocking] = field(default_factory=Counter)  # with the evictions that each refused
    outages: Sequence[Outage] = ()

    @property
    def size(self) -> tuple[int, int, int]:
        """Outages count only if no pod is unplaced, so that `plan` and `survive` name the same worst domain."""
        pods = self.trial.count_pods(self.unplaced)
        return pods, self.blocked.total(), 0 if pods else len(self.outages)

    @property
    def is_outage_by_design(self) -> bool:
        return any(outage.is_by_design for outage in self.outages)

    @property
    def margin(self) -> int:
        """By how many pods it failed, which says how likely another order is to succeed."""
        return sum(self.size[:2]) + len(self.outages) + _FAR * self.is_outage_by_design


def failure_of(trial: Trial, during: str = "", excused: Collection[int] = ()) -> Failure | None:
    unplaced = trial.unplaced
    unplaced = unplaced[~np.isin(unplaced, list(excused))] if excused else unplaced
    return Failure(trial.fork(), unplaced, during) if len(unplaced) else None


def worse(earlier: Failure | None, later: Failure | None) -> Failure | None:
    """Return the failure with more pods, with the budgets of both."""
    if not (earlier and later):
        return earlier or later
    most = later if len(later.unplaced) > len(earlier.unplaced) else earlier
    return Failure(most.trial, most.unplaced, most.during, earlier.blocked + later.blocked)
