"""Tells the pods that a loss leaves without room from those that their own workload or namespace holds back."""

from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

from exporter.cluster.columns import Ints
from exporter.fit.budget import OverBudgetError
from exporter.fit.rules import Reason
from exporter.pending.refusal import ADMISSION, QUOTA, spread_over_lost_domain
from exporter.trials.ordinals import ORDERED_READY
from exporter.trials.trial import Trial
from exporter.whatif.attach_detach import MULTI_ATTACH
from exporter.whatif.steps import Steps

_KINDS_PER_STEP = 50


class HeldBack(NamedTuple):
    """The pods of one workload that stay down after a loss, however much room there is."""

    domain: str
    namespace: str
    workload: str
    reason: Reason
    pods: int


def pods_held_back(trial: Trial, rows: Ints) -> Steps[dict[int, Reason]]:
    """Return those of the lacking pods that no further node would help, with the reason."""
    start, table = trial.start, trial.start.table
    reasons = dict.fromkeys(trial.delayed[trial.is_bound(trial.delayed)].tolist(), QUOTA)
    reasons |= {row: ADMISSION if row in start.demands.refusals else QUOTA for row in trial.unadmitted.tolist()}
    reasons |= dict.fromkeys(trial.held_back.tolist(), ORDERED_READY)
    reasons |= dict.fromkeys(trial.unattached(rows), MULTI_ATTACH)
    of_spread: dict[Hashable, Reason | None] = {}
    for row in rows[start.infos.has_rules[table.shape[rows]]].tolist():
        if (key := (table.label_set.item(row), table.shape.item(row))) not in of_spread:
            if not len(of_spread) % _KINDS_PER_STEP:
                yield
            of_spread[key] = None
            with suppress(OverBudgetError):
                obstacle = spread_over_lost_domain(start.infos.state(row, trial.snapshot))
                of_spread[key] = obstacle.reason if obstacle else None
        if reason := of_spread[key]:
            reasons.setdefault(row, reason)
    return {row: reasons[row] for row in rows.tolist() if row in reasons}


def held_back_by_workload(trial: Trial, reasons: dict[int, Reason], domain: str) -> list[HeldBack]:
    pods = Counter((*trial.start.workload_of(row), reason) for row, reason in reasons.items())
    return [HeldBack(domain, *key, count) for key, count in pods.items()]
