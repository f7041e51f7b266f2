"""Node by node: the copies it takes, its free room, and the reason and figures that stop the next."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from exporter.fit.rules import Reason
from exporter.model.quantity import approximate_units
from exporter.probes.answer import REFUSED_BY_ADMISSION
from exporter.probes.evaluation import Evaluation


@dataclass(frozen=True)
class NodeExplanation:
    name: str
    copies: int
    eligible: bool
    free: dict[str, str]  # before any copy
    stopped_by: list[tuple[Reason, str]]  # each with its figures, if it has any

    @property
    def summary(self) -> str:
        return "; ".join(f"{reason.text}: {detail}" if detail else reason.text for reason, detail in self.stopped_by)


def explain(evaluation: Evaluation) -> list[NodeExplanation]:
    """Return each node's copies and what stops the next one, the roomiest nodes first."""
    nodes, fit = evaluation.snapshot.nodes, evaluation.fit
    stops: list[list[tuple[Reason, str]]] = [[] for _ in nodes.names]
    if evaluation.admitted.refusal:
        stops = [[(REFUSED_BY_ADMISSION, "")] for _ in nodes.names]
    else:
        for refusal in fit.refusals:
            describe = refusal.rule.details(fit.solution.placement)
            for row in np.flatnonzero(refusal.nodes).tolist():
                stops[row].append((refusal.reason, describe(row) if describe else ""))
    free = {resource: amounts.tolist() for resource, amounts in evaluation.free.items()}
    explained = [
        NodeExplanation(
            name,
            int(evaluation.copies[row]),
            bool(fit.eligible[row]),
            {resource: approximate_units(resource, amounts[row]) for resource, amounts in free.items()},
            stops[row],
        )
        for row, name in enumerate(nodes.names)
    ]
    return sorted(explained, key=lambda node: (-node.copies, not node.eligible))
