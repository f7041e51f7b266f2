"""Pending pods as `pending` lists them: like pods together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from exporter.cluster.columns import Ints
from exporter.cluster.pending import Stage
from exporter.cluster.snapshot import Snapshot
from exporter.fit.rules import Reason
from exporter.pending.diagnosis import MAX_KINDS, Diagnosis, cause_of, diagnose, key_of, refused_rows
from exporter.pending.refusal import UNEXPLAINED
from exporter.workloads.naming import workload_of_pod

REFUSED, UNEXPLAINED_STATE, RETRYING, PREEMPTING = "Refused", "Unexplained", "Retrying", "Preempting"
_ORDER = (UNEXPLAINED_STATE, REFUSED, PREEMPTING, RETRYING, Stage.NOT_TRIED, Stage.GATED, Stage.OTHER_SCHEDULER)


@dataclass
class PendingGroup:
    namespace: str
    workload: str  # KIND/NAME, in lower case; empty for pods that have no controller
    state: str
    reason: Reason | None  # None unless the scheduler has refused them
    message: str  # what the scheduler would say now; empty where that is not a refusal
    explanation: str = ""  # of a mistake that the message does not show
    rows: list[int] = field(default_factory=list)


def _state(snapshot: Snapshot, row: int, diagnosis: Diagnosis, reason: Reason) -> str:
    if row in snapshot.nominations:
        return PREEMPTING
    if diagnosis.feasible is None:
        return REFUSED
    return UNEXPLAINED_STATE if reason == UNEXPLAINED else RETRYING


def grouped(snapshot: Snapshot, rows: Ints, jobs: Mapping[int, object] | None = None) -> list[PendingGroup]:
    """The gravest first, and then the largest. Pods that have different `jobs` are kept apart."""
    table, refused = snapshot.pods.table, refused_rows(snapshot, rows)
    groups: dict[tuple[object, ...], PendingGroup] = {}

    def add(row: int, state: str, reason: Reason | None = None, message: str = "", explanation: str = "") -> None:
        key = table.namespace_of(row), workload_of_pod(table, row), state, reason, message, explanation
        groups.setdefault(
            (*key, table.shape.item(row), jobs.get(row) if jobs else None), PendingGroup(*key)
        ).rows.append(row)

    for diagnosis in diagnose(snapshot, refused, MAX_KINDS):
        for row in diagnosis.rows:
            reason = cause_of(snapshot, row, diagnosis)
            add(
                row,
                _state(snapshot, row, diagnosis, reason),
                reason,
                diagnosis.message,
                diagnosis.obstacle.explanation if diagnosis.obstacle else "",
            )
    for row in np.setdiff1d(rows, refused).tolist():
        add(row, table.pending[row].stage)
    for group in groups.values():
        group.rows.sort(key=lambda row: table.pending[row].name)
    return sorted(
        groups.values(),
        key=lambda pending_group: (
            _ORDER.index(pending_group.state),
            -len(pending_group.rows),
            key_of(snapshot, pending_group.rows[0]),
        ),
    )
