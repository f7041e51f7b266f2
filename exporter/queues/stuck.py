"""Says which admitted jobs are stuck, rather than about to get their pods."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import numpy as np

from exporter.cluster.columns import NONE, Ints
from exporter.cluster.pending import Stage
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import OverBudgetError
from exporter.fit.rules import Reason
from exporter.model.errors import InputError
from exporter.pending.diagnosis import (
    MAX_KINDS,
    Diagnosis,
    cause_of,
    diagnose,
    has_outwaited_autoscaler,
    has_waited,
    is_overdue,
    refused_rows,
)
from exporter.pending.refusal import UNEXPLAINED, why_refused
from exporter.pending.uncreated import Uncreated, uncreated_of
from exporter.pending.wording import stated_cause, without_tail
from exporter.pools.autoscaler import autoscaler_of
from exporter.pools.outlook import outlook_for
from exporter.pools.pools import pools_of
from exporter.queues.gangs import is_in_pod_group
from exporter.queues.standing import JobState, Why
from exporter.whatif.backlog import backlog_of
from exporter.whatif.orders import PodOrder
from exporter.whatif.placer import PodPlacer
from exporter.whatif.steps import finish
from exporter.workloads.naming import WorkloadKey

_MOST_GANGS_PLACED = 100  # in one snapshot; the others' causes are read from their scheduler's messages


def _stuck(reason: Reason, message: str) -> Why:
    return Why(JobState.STUCK, reason.label, message, reason.resource)


def is_placed_as_gang(snapshot: Snapshot, row: int) -> bool:
    """Whether the scheduler may refuse a pod that fits, because the others of its group do not."""
    table = snapshot.pods.table
    return is_in_pod_group(table, row) or table.pending[row].stage is Stage.OTHER_SCHEDULER


def refused_of_job(key: WorkloadKey, snapshot: Snapshot) -> list[Uncreated]:
    """Return the pod sets of a job that lack pods which the API server refuses."""
    with suppress(InputError):  # a job that cannot be read has an error where it is asked about
        pod_sets = key.find(snapshot).pod_sets() if key.workload_kind else []
        return list(filter(None, (uncreated_of(key, pod_set, snapshot) for pod_set in pod_sets)))
    return []


def why_uncreated(refused: list[Uncreated]) -> Why | None:
    return _stuck(refused[0].reason, refused[0].message) if refused else None


class StuckPods:
    """Judges the Pending pods of jobs. What it works out for one job serves the others."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._pending = snapshot, snapshot.pods.table.pending
        self._gangs_left = _MOST_GANGS_PLACED

    @cached_property
    def _diagnoses(self) -> dict[int, Diagnosis]:
        found = diagnose(self._snapshot, refused_rows(self._snapshot), MAX_KINDS)
        return {row: diagnosis for diagnosis in found for row in diagnosis.rows}

    def _is_refused(self, row: int) -> bool:
        pod = self._pending[row]
        is_refused = pod.stage is Stage.REFUSED or (pod.stage is Stage.OTHER_SCHEDULER and bool(pod.message))
        return is_refused and row not in self._snapshot.nominations

    def _lasting(self, rows: Iterable[int]) -> list[int]:
        """Return the pods that a scheduler has gone on refusing. A nominee is waiting for its victims."""
        return [row for row in rows if self._is_refused(row) and has_waited(self._snapshot, row)]

    @cached_property
    def _once_grown(self) -> Snapshot:
        """The cluster once the autoscaler has served the Pending pods, whichever scheduler has refused them."""
        snapshot, backlog = self._snapshot, backlog_of(self._snapshot)
        others = [row for row, pod in self._pending.items() if pod.stage is Stage.OTHER_SCHEDULER]
        waiting = np.append(backlog.rows, np.array(sorted(filter(self._is_refused, others)), np.int64))
        return outlook_for(autoscaler_of(pools_of(snapshot), snapshot), snapshot, backlog, waiting).snapshot

    def _awaits_autoscaler(self, rows: list[int], needed: int) -> bool:
        snapshot = self._snapshot
        if not pools_of(snapshot).are_visible or any(has_outwaited_autoscaler(snapshot, row) for row in rows):
            return False
        return int((self._once_grown.pods.node[rows] != NONE).sum()) >= needed

    def _as_stated(self, row: int) -> Why:
        message = self._pending[row].message
        return _stuck(stated_cause(message), without_tail(message))

    def _one_by_one(self, rows: list[int]) -> Why | None:
        for row in rows:
            diagnosis = self._diagnoses[row]
            if diagnosis.feasible is None or is_overdue(self._snapshot, row):
                message = diagnosis.message or without_tail(self._pending[row].message)
                return _stuck(cause_of(self._snapshot, row, diagnosis), message)
        return None

    def _together(self, rows: list[int], needed: int) -> Why:
        """Return why so many of these pods are not placed together. It is Unexplained if they fit."""
        self._gangs_left -= 1
        if self._gangs_left >= 0:
            placer = PodPlacer(backlog_of(self._snapshot).infos, self._snapshot, PodOrder(0))
            finish(placer.place_queue(np.array(rows)))
            if len(rows) - len(left := placer.unbound(np.array(rows))) >= needed:
                return _stuck(UNEXPLAINED, self._as_stated(rows[0]).message)
            with suppress(OverBudgetError):
                fit, _ = placer.fit(left.item(0))
                return _stuck(why_refused(fit).reason, fit.message)
        return self._as_stated(rows[0])

    def why(self, rows: Ints, spare: int = 0) -> Why | None:
        """Return why a job's Pending pods stay so; None if they may yet get nodes. A gang can do without `spare`."""
        if (needed := len(lasting := self._lasting(rows.tolist())) - spare) <= 0:
            return None
        is_gang = any(is_placed_as_gang(self._snapshot, row) for row in lasting)
        why = self._together(lasting, needed) if is_gang else self._one_by_one(lasting)
        return None if why and why.reason != UNEXPLAINED.label and self._awaits_autoscaler(lasting, needed) else why
