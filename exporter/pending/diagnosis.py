"""What stops each pod that the scheduler has refused, going by our own filters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints, Mask
from exporter.cluster.pending import PodKey, Stage
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import NO_ELIGIBLE_NODES, Fit
from exporter.fit.filters.node_affinity import MISMATCH, selected_nodes
from exporter.fit.rules import Reason
from exporter.pending.wording import nodes_tried, stated_cause
from exporter.whatif.backlog import backlog_of
from exporter.whatif.rescheduling import candidate_of

UNEXPLAINED = Reason("Unexplained", "")

# When room appears, the scheduler tries a refused pod again after a backoff of at most 10 s.
RETRY_SECONDS = 30


@dataclass(frozen=True)
class Diagnosis:
    """Of pods on which every filter gives the same verdict."""

    rows: list[int]
    feasible: Mask | None = None  # the nodes where we would place such a pod; None for none
    reason: Reason | None = None  # what stops it; None where we cannot say
    message: str = ""


def refused_rows(snapshot: Snapshot, among: Ints | None = None) -> Ints:
    pending = snapshot.pods.table.pending
    rows = pending if among is None else pending.keys() & among.tolist() if pending else ()
    return np.array(sorted(row for row in rows if pending[row].stage is Stage.REFUSED), np.int64)


def key_of(snapshot: Snapshot, row: int) -> PodKey:
    table = snapshot.pods.table
    return table.namespace_of(row), table.pending[row].name


def fit_of(snapshot: Snapshot, row: int) -> Fit:
    return Fit(CycleState(snapshot, candidate_of(snapshot, row), Diagnostics(snapshot.unreadable), Budget()))


def cause_of_refusal(fit: Fit) -> Reason:
    """Where no node is eligible, it is what keeps the pod off the nodes that it asks for."""
    reason = fit.failure or fit.limited_by
    if reason != NO_ELIGIBLE_NODES or not len(fit.room):
        return reason._replace(text="")
    selected = selected_nodes(fit.state)
    if selected is not None and not selected.any():
        return MISMATCH._replace(text="")
    wanted = [
        (int((each.nodes if selected is None else each.nodes & selected).sum()), each.reason) for each in fit.refusals
    ]
    return max(wanted)[1]._replace(text="")


def diagnose(snapshot: Snapshot, rows: Ints, most: int) -> Iterator[Diagnosis]:
    """Runs the filters for at most so many kinds of pod. A nominee is left alone: it is waiting for its victims."""
    table, backlog = snapshot.pods.table, backlog_of(snapshot)

    def verdict(row: int) -> tuple[Mask | None, Reason | None, str]:
        try:
            fit = fit_of(snapshot, row)
            return (fit.feasible, None, "") if fit.feasible.any() else (None, cause_of_refusal(fit), fit.message)
        except OverBudgetError:
            return None, None, ""

    is_nominee = np.array([row in snapshot.nominations for row in rows.tolist()], np.bool_)
    batches = backlog.rescheduler.batches(rows[~is_nominee]) if not is_nominee.all() else []
    for batch in batches[:most]:
        row = batch[0]
        key = table.label_set.item(row), table.shape.item(row), table.packed_volumes.get(row)
        yield Diagnosis(batch, *backlog.verdicts.get(key, partial(verdict, row)))
    if others := [*rows[is_nominee].tolist(), *(row for batch in batches[most:] for row in batch)]:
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
    """For a refused pod that we would place: whether the scheduler has had its chance to agree."""
    if snapshot.overdue is not None:
        return key_of(snapshot, row) in snapshot.overdue
    return has_waited(snapshot, row) and not predates_a_node(snapshot, row)


def cause_of(snapshot: Snapshot, row: int, diagnosis: Diagnosis) -> Reason:
    """A pod that is about to be retried keeps the cause that the scheduler last gave, so that its alert holds."""
    if diagnosis.feasible is not None and is_overdue(snapshot, row):
        return UNEXPLAINED
    return diagnosis.reason or stated_cause(snapshot.pods.table.pending[row].message)


def unexplained_pods(snapshot: Snapshot, rows: Ints, most: int) -> frozenset[PodKey]:
    placeable = (each for each in diagnose(snapshot, rows, most) if each.feasible is not None)
    return frozenset(key_of(snapshot, row) for each in placeable for row in each.rows if is_overdue(snapshot, row))
