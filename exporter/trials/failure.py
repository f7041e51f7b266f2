"""What went wrong in a trial."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from exporter.cluster.columns import Ints
from exporter.trials.disruption import DisruptionBudget
from exporter.trials.trial import Trial


@dataclass
class Failure:
    trial: Trial  # at the moment when most pods had no node
    unplaced: Ints
    during: str = ""  # the lost domain, or the nodes that were out
    blocked: Counter[DisruptionBudget] = field(default_factory=Counter)  # with the evictions that each refused

    @property
    def size(self) -> tuple[int, int]:
        return self.trial.count_pods(self.unplaced), self.blocked.total()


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
