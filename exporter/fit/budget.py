"""A bound on the work of one evaluation."""

from __future__ import annotations

from exporter.model.errors import InputError

# Steps rather than seconds, so that the verdict is the same on every run and under CPU throttling.
# One step is about one pass over the nodes.
MAX_STEPS = 50_000


class OverBudgetError(InputError):
    pass


class Budget:
    def __init__(self, steps: int = MAX_STEPS) -> None:
        self._steps = steps
        self.spent = 0

    def spend(self, steps: int) -> None:
        self.spent += steps
        if self.spent > self._steps:
            raise OverBudgetError(
                f"the evaluation needs more than {self._steps} steps; "
                "use fewer spread constraints, affinity terms or volumes"
            )
