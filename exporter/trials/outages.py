"""Finds the workloads that a loss leaves with too few replicas to serve."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import Ints, Mask
from exporter.cluster.pods import REPLACEABLE, TERMINATING
from exporter.cluster.topology import Topology
from exporter.model.selectors import as_integer
from exporter.model.workloads import MIN_AVAILABLE
from exporter.trials.trial import Trial
from exporter.workloads.naming import WorkloadKey

_BATCH_KINDS = ("Job",)


class Outage(NamedTuple):
    domain: str
    namespace: str
    workload: str
    left: int  # ready replicas, once replacements are placed
    of: int
    is_by_design: bool  # no room would help, since too many of its pods are not replaced at all


class _Service(NamedTuple):
    replicas: int
    needed: int  # of them, to serve
    rows: Ints  # created or not


class Outages:
    """Compares a trial before a loss with the same trial after it."""

    def __init__(self, before: Trial) -> None:
        self._before, self._start, self._table = before, before.start, before.start.table
        self._workloads, self._was_ready = before.start.workloads, self._ready(before)
        self._services: dict[WorkloadKey, _Service] = {}

    @staticmethod
    def _ready(trial: Trial) -> Mask:
        return trial.exists & trial.is_ready(np.arange(len(trial.exists)))

    def _by_workload(self, rows: Ints) -> dict[WorkloadKey, Ints]:
        rows = rows[(self._table.flags[rows] & REPLACEABLE != 0) & ~self._start.expendable[rows]]
        return {key: own for key, own in self._workloads.among(rows).items() if key.kind not in _BATCH_KINDS}

    def _service(self, key: WorkloadKey) -> _Service:
        if key not in self._services:
            rows, stored = self._workloads.rows_of(key), key.stored_in(self._start.snapshot)
            replicas = self._workloads.replicas_of(key)
            if replicas is None:  # a StatefulSet's pod counts even while it is stuck on a node that is down
                is_there = self._before.exists[rows] | (rows < len(self._table.keys))
                replicas = int(np.count_nonzero(is_there & (self._table.flags[rows] & TERMINATING == 0)))
            text = stored.annotation(MIN_AVAILABLE).strip() if stored else ""
            if (needed := as_integer(text)) is None or needed < 0:
                needed = -(-replicas // 2) if replicas > 1 else 0
                if text:
                    self._start.diagnostics.note(
                        f"{key.namespace}/{key.label}: {MIN_AVAILABLE} is not a number of pods, so it is ignored"
                    )
            self._services[key] = _Service(replicas, needed, rows)
        return self._services[key]

    def lone_replicas(self, rows: Ints) -> set[tuple[str, str]]:
        """Return the workloads that have no other replica than one of these pods."""
        alone = (key for key, own in self._by_workload(rows).items() if len(own) == 1)
        return {(key.namespace, key.label) for key in alone if self._service(key).replicas == 1}

    def domains_by_design(self, topology: Topology, down: Ints) -> Iterator[int]:
        """Yield the domains whose loss is an outage even if all other pods than those that stay `down` are replaced."""
        hosts = self._before.snapshot.pods.node
        for key, rows in self._by_workload(down[self._was_ready[down]]).items():
            service = self._service(key)
            ready = np.count_nonzero(self._was_ready[service.rows])
            lost = Counter(topology.domain[hosts[rows]].tolist())
            yield from (domain for domain, pods in lost.items() if ready - pods < service.needed)

    def after(self, trial: Trial, domain: str) -> list[Outage]:
        is_ready, outages = self._ready(trial), []
        for key, rows in self._by_workload(np.flatnonzero(self._was_ready & ~is_ready)).items():
            service = self._service(key)
            before, left = (int(np.count_nonzero(ready[service.rows])) for ready in (self._was_ready, is_ready))
            if left < min(before, service.needed):
                is_by_design = before - np.count_nonzero(np.isin(rows, trial.gone_with_nodes)) < service.needed
                outages.append(Outage(domain, key.namespace, key.label, left, service.replicas, bool(is_by_design)))
        return outages
