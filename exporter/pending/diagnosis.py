"""What stops each pod that the scheduler has refused, going by our own filters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, Ints, Mask, Memo
from exporter.cluster.pending import PodKey, Stage
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.rules import Reason
from exporter.pending.refusal import UNEXPLAINED, Obstacle, why_refused
from exporter.pending.wording import nodes_tried, stated_cause, without_tail
from exporter.whatif.batches import batches
from exporter.whatif.pod_infos import candidate_of

# When room appears, the scheduler tries a refused pod again after a backoff of at most 10 s.
RETRY_SECONDS = 30
MAX_KINDS = 2_000  # of refused pod, in one pass; the others' causes are read from the scheduler's messages


@dataclass(frozen=True)
class Diagnosis:
    """Our verdict on refused pods that every filter treats alike."""

    rows: list[int]
    feasible: Mask | None = None  # the nodes where we would place such a pod; None for none
    obstacle: Obstacle | None = None  # None where we cannot say
    message: str = ""


def refused_rows(snapshot: Snapshot, among: Ints | None = None) -> Ints:
    pending = snapshot.pods.table.pending
    if not (rows := pending if among is None else pending and pending.keys() & among.tolist()):
        return NO_ROWS
    return np.array(sorted(row for row in rows if pending[row].stage is Stage.REFUSED), np.int64)


def key_of(snapshot: Snapshot, row: int) -> PodKey:
    table = snapshot.pods.table
    return table.namespace_of(row), table.pending[row].name


def fit_of(snapshot: Snapshot, row: int) -> Fit:
    return Fit(CycleState(snapshot, candidate_of(snapshot, row), Diagnostics(snapshot.unreadable), Budget()))


def diagnose(snapshot: Snapshot, rows: Ints, most: int) -> Iterator[Diagnosis]:
    """Run the filters for at most so many kinds of pod. A nominee is left alone: it is waiting for its victims."""

    def verdict(row: int) -> tuple[Mask | None, Obstacle | None, str]:
        try:
            fit = fit_of(snapshot, row)
            return (fit.feasible, None, "") if fit.feasible.any() else (None, why_refused(fit), fit.message)
        except OverBudgetError:
            return None, None, ""

    verdicts = snapshot.pods.memo.get(diagnose, lambda: Memo(4_096))
    is_nominee = np.array([row in snapshot.nominations for row in rows.tolist()], np.bool_)
    alike = batches(snapshot, rows[~is_nominee])
    for batch in alike[:most]:
        yield Diagnosis(batch, *verdicts.get(snapshot.pods.table.identity(batch[0]), partial(verdict, batch[0])))
    if others := [*rows[is_nominee].tolist(), *(row for batch in alike[most:] for row in batch)]:
        yield Diagnosis(others)


def predates_a_node(snapshot: Snapshot, row: int) -> bool:
    """Whether a node has joined since the scheduler last tried the pod."""
    tried = nodes_tried(snapshot.pods.table.pending[row].message)
    return tried is not None and tried < len(snapshot.nodes)


def has_waited(snapshot: Snapshot, row: int) -> bool:
    since = snapshot.pods.table.pending[row].since
    return since is None or snapshot.now - since >= RETRY_SECONDS


def has_outwaited_autoscaler(snapshot: Snapshot, row: int) -> bool:
    """Whether a node for the refused pod would have come by now, if one were to come."""
    since, limit = snapshot.pods.table.pending[row].since, snapshot.config.autoscaler.max_node_provision_time
    return since is not None and 0 < limit < snapshot.now - since


def is_overdue(snapshot: Snapshot, row: int) -> bool:
    """Say whether the scheduler has had its chance to place a refused pod that we would place."""
    if snapshot.overdue is not None:
        return key_of(snapshot, row) in snapshot.overdue
    return has_waited(snapshot, row) and not predates_a_node(snapshot, row)


def cause_of(snapshot: Snapshot, row: int, diagnosis: Diagnosis) -> Reason:
    """A pod that is about to be retried keeps the cause that the scheduler last gave, so that its alert holds."""
    if diagnosis.feasible is not None and is_overdue(snapshot, row):
        return UNEXPLAINED
    return diagnosis.obstacle.reason if diagnosis.obstacle else stated_cause(snapshot.pods.table.pending[row].message)


def unexplained_pods(snapshot: Snapshot, rows: Ints, most: int) -> frozenset[PodKey]:
    placeable = (diagnosis for diagnosis in diagnose(snapshot, rows, most) if diagnosis.feasible is not None)
    return frozenset(
        key_of(snapshot, row) for diagnosis in placeable for row in diagnosis.rows if is_overdue(snapshot, row)
    )


def unexplained_replicas(snapshot: Snapshot) -> dict[int, str]:
    """Return the pods of each controller for which the scheduler refuses one that we would place, with its message."""
    table, refused, found = snapshot.pods.table, refused_rows(snapshot), dict[int, str]()
    keys = unexplained_pods(snapshot, refused, MAX_KINDS)
    for row in refused.tolist() if keys else ():
        if row not in found and key_of(snapshot, row) in keys:
            message = without_tail(table.pending[row].message) or "the scheduler gives no reason"
            found |= dict.fromkeys([row, *table.replicas_of(row).tolist()], message)
    return found
