"""Finds the pods that stay down after a loss because of their own workload or quota, and not for lack of room."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import Ints
from exporter.fit.rules import Reason
from exporter.pending.refusal import ADMISSION, QUOTA, SPREAD_OVER_LOST_DOMAIN
from exporter.trials.ordinals import ORDERED_READY
from exporter.trials.trial import Trial
from exporter.whatif.attach_detach import MULTI_ATTACH
from exporter.whatif.steps import Steps

_PODS_PER_STEP = 500


class HeldBack(NamedTuple):
    """The pods of one workload that stay down after a loss, however much room there is."""

    domain: str
    namespace: str
    workload: str
    reason: Reason
    pods: int


def pods_held_back(trial: Trial, rows: Ints) -> Steps[dict[int, Reason]]:
    """Return those of the lacking pods that no further node would help, with the reason."""
    reasons = dict.fromkeys(trial.delayed[trial.is_bound(trial.delayed)].tolist(), QUOTA)
    reasons |= {row: ADMISSION if row in trial.start.demands.refusals else QUOTA for row in trial.unadmitted.tolist()}
    reasons |= dict.fromkeys(trial.held_back.tolist(), ORDERED_READY)
    reasons |= dict.fromkeys(trial.unattached(rows), MULTI_ATTACH)
    for some in np.array_split(rows, 1 + len(rows) // _PODS_PER_STEP):
        yield
        closed = some[trial.placer.behind_closed_spread(some)]
        reasons = dict.fromkeys(closed.tolist(), SPREAD_OVER_LOST_DOMAIN) | reasons
    return {row: reasons[row] for row in rows.tolist() if row in reasons}


def held_back_by_workload(trial: Trial, reasons: dict[int, Reason], domain: str) -> list[HeldBack]:
    pods = Counter((*trial.start.workload_of(row), reason) for row, reason in reasons.items())
    return [HeldBack(domain, *key, count) for key, count in pods.items()]
