"""Follows the refused pods from snapshot to snapshot: counts them by cause, and finds those that we cannot explain."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from exporter.cluster.pending import PodKey
from exporter.cluster.snapshot import Snapshot
from exporter.fit.rules import Reason
from exporter.pending.diagnosis import (
    MAX_KINDS,
    RETRY_SECONDS,
    Diagnosis,
    cause_of,
    diagnose,
    key_of,
    predates_a_node,
    refused_rows,
)
from exporter.whatif.steps import Steps

_MAX_RESOURCES = 16  # label values in one namespace, whose users can invent any
_FLUSH_SECONDS = 300  # after which the scheduler tries a pod again even if no event seemed to concern it


@dataclass(frozen=True, eq=False)
class Census:
    pods: dict[tuple[str, str, str], int]  # by namespace, reason and resource
    as_of: float
    of_jobs: dict[tuple[str, str, str], int]  # those of them whose job is counted in its queue


@dataclass(frozen=True, eq=False)
class _Vacancy:
    """Room that some refused pods could have taken at every look since a certain time."""

    since: float
    nodes: NDArray[np.object_]
    pods: int


class Audit:
    """Tells refused pods that stay Pending beside room from those that merely wait their turn.

    In a busy queue there is often room at one look and again at the next, while the scheduler is not at fault.

    So a pod is overdue only if one and the same node has had room for it throughout, and no like pod has moved on.
    """

    def __init__(self, *, is_live: bool) -> None:
        self.overdue: frozenset[PodKey] | None = frozenset() if is_live else None
        self._vacancies: dict[PodKey, _Vacancy] = {}

    def look(self, snapshot: Snapshot, at: float, of_jobs: Container[int] = ()) -> Steps[Census]:
        """Take a census of the Pending pods. `at` is when the snapshot was taken, on a monotonic clock."""
        diagnoses = []
        for diagnosis in diagnose(snapshot, refused_rows(snapshot), MAX_KINDS):
            diagnoses.append(diagnosis)
            yield
        if self.overdue is not None:
            self._follow(snapshot, diagnoses, at, self.overdue)
        judged, table = dataclasses.replace(snapshot, overdue=self.overdue), snapshot.pods.table
        causes = {
            row: (table.namespace_of(row), cause_of(judged, row, found)) for found in diagnoses for row in found.rows
        }
        labels = _bounded_labels(Counter(causes.values()))
        pods = Counter(sorted(map(labels.__getitem__, causes.values())))
        in_jobs = Counter(labels[cause] for row, cause in causes.items() if row in of_jobs)
        return Census(dict(pods), snapshot.as_of, dict(in_jobs))

    def forget(self) -> None:
        """Forget earlier looks. After a gap, nothing is known to have lasted."""
        self._vacancies = {}

    def _follow(
        self, snapshot: Snapshot, diagnoses: list[Diagnosis], at: float, were_overdue: frozenset[PodKey]
    ) -> None:
        vacancies, overdue = {}, set()
        for diagnosis in diagnoses:
            if diagnosis.feasible is None:
                continue
            by_vacancy: dict[_Vacancy | None, dict[PodKey, int]] = {}
            for row in diagnosis.rows:
                by_vacancy.setdefault(self._vacancies.get(key := key_of(snapshot, row)), {})[key] = row
            for earlier, rows in by_vacancy.items():
                is_proven = not were_overdue.isdisjoint(rows)
                vacancy = _Vacancy(at, snapshot.nodes.by_name.values[diagnosis.feasible], len(rows))
                if earlier and is_proven:
                    vacancy = dataclasses.replace(vacancy, since=earlier.since)
                elif earlier and len(rows) == earlier.pods:
                    lasting = earlier.nodes[np.append(diagnosis.feasible, False)[snapshot.nodes.rows(earlier.nodes)]]
                    vacancy = _Vacancy(earlier.since, lasting, len(rows)) if len(lasting) else vacancy
                for key, row in rows.items():
                    vacancies[key] = vacancy
                    patience = RETRY_SECONDS + (_FLUSH_SECONDS if predates_a_node(snapshot, row) else 0)
                    if key in were_overdue or at - vacancy.since >= patience:
                        overdue.add(key)
        self._vacancies, self.overdue = vacancies, frozenset(overdue)


def _bounded_labels(causes: Counter[tuple[str, Reason]]) -> dict[tuple[str, Reason], tuple[str, str, str]]:
    labels = {}
    named: Counter[str] = Counter()
    for (namespace, reason), _ in sorted(causes.items(), key=lambda entry: (-entry[1], entry[0])):
        named[namespace] += bool(reason.resource)
        resource = reason.resource if named[namespace] <= _MAX_RESOURCES else ""
        labels[namespace, reason] = namespace, reason.label, resource
    return labels
