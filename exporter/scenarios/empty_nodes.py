"""Tells a job that only has to wait its turn from one that could not run even if it had the cluster to itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.rules import Reason
from exporter.pending.refusal import Obstacle
from exporter.queues.admission import Batch
from exporter.queues.changes import with_idle_queues
from exporter.queues.jobs import Job, admissions_of
from exporter.queues.stops import Stop
from exporter.scenarios.job_pods import Grant
from exporter.trials.demands import Demands, Disruptions, HookPhase, Refused
from exporter.trials.drain import evicted_from
from exporter.trials.outcome import Outcome, outcome_of
from exporter.trials.playing import Player
from exporter.trials.pod_maker import NewObjects
from exporter.trials.start import TrialStart
from exporter.trials.verdict import SHORT
from exporter.whatif.steps import finish
from exporter.workloads.admitted import AdmittedPod

_MOST_COPIES = 200  # that are admitted to see which flavors the job can get

AdmittedPods = Sequence[Sequence[AdmittedPod]]  # for each pod set


def refusal_by(stop: Stop) -> Refused:
    return Obstacle(Reason(stop.reason.value, "")), f"the queue would never admit the job: {stop.message}"


class EmptyNodes:
    def __init__(self, snapshot: Snapshot, start: Callable[[Demands], TrialStart]) -> None:
        self._snapshot, self._start = snapshot, start
        self._movable = evicted_from(snapshot, snapshot.nodes.everywhere())

    @cached_property
    def _idle(self) -> Snapshot:
        what_if = WhatIf(with_idle_queues(self._snapshot))
        what_if.evict(self._movable)
        return what_if.snapshot

    def _needed_by(self, job: Job) -> Ints:
        """Return the pods that the job must run beside."""
        table, specs = self._snapshot.pods.table, (pod_set.pod.template.spec for pod_set in job.pod_sets)
        selectors = (term.label_selector for spec in specs for term in spec.affinity.pod_affinity.required)
        return np.concatenate([NO_ROWS, *(table.selected(table.labels, one.requirements) for one in selectors if one)])

    def _outcome(self, job: Job, pods: AdmittedPods, batch: Batch) -> Outcome:
        deleted = np.setdiff1d(self._movable, self._needed_by(job))
        demands = Demands(self._snapshot, Diagnostics(), deleted=[deleted], ignores_backlog=True)
        new, grant, what_if = NewObjects(demands), Grant(job.key, job, [batch]), WhatIf(self._snapshot)
        rows = [grant.pods(new, index, pods[index]).rows(count) for index, count in enumerate(batch.counts)]
        demands.required, demands.created[HookPhase.MAIN] = rows, rows
        new.add_to(what_if)
        demands.snapshot = what_if.snapshot
        return finish(outcome_of(Player(self._start(demands), Disruptions())))

    def why_never(self, job: Job, pods: AdmittedPods) -> Refused | None:
        """Return why a waiting job would not run with any of the flavors that it can get."""
        batches = [Batch(1, job.counts)]
        if job.local_queue:
            found = admissions_of(job, [each[0].requests for each in pods], self._idle, _MOST_COPIES)
            if not (batches := found.batches):
                return refusal_by(found.stop) if found.stop and found.stop.is_never else None
        refusals = []
        for batch in {str(batch.flavors): batch._replace(jobs=1) for batch in reversed(batches)}.values():
            if (outcome := self._outcome(job, pods, batch)).verdict != SHORT:
                return None
            refusals.append(outcome.shortfalls[0])
        why = "the job waits in its queue, and would not get all its pods even on empty nodes"
        return refusals[-1].obstacle, f"{why}: {refusals[-1].message}"
