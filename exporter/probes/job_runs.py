"""How many of the jobs that a queue admits would get all their pods, up to the first that would not."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from exporter.admission.chain import Admitted
from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, UNLIMITED, Ints, sum_by
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.rules import SPANNING
from exporter.model.config import AUTOSCALER
from exporter.model.meta import Labels, pack
from exporter.model.requests import effective_requests
from exporter.pending.refusal import ADMISSION, QUOTA, Obstacle, why_refused
from exporter.pools.pools import Pools
from exporter.queues.admission import Batch
from exporter.queues.jobs import Job, with_flavors
from exporter.trials.demands import Demands
from exporter.trials.pod_maker import NewObjects, PodMaker
from exporter.trials.start import TrialStart
from exporter.trials.trial import Trial
from exporter.whatif.orders import PodOrder
from exporter.whatif.placer import MOST_ONE_BY_ONE
from exporter.whatif.steps import finish
from exporter.workloads.admitted import as_admitted_pod

_MOST_PODS, _MOST_PINNED_PODS = 20_000, 1_000  # in a trial. Each pinned pod takes a pass over the nodes
_ORDERS, _MOST_PODS_FOR_ALL_ORDERS = 4, 100
_DEPENDS_ON_ORDER = "the number of jobs that run depends on where the scheduler puts their pods"

RoomFor = Callable[[Fit], int]  # how many pods like this one fit, with whatever the question counts on


@dataclass(frozen=True)
class JobPods:
    """A job, and each pod set's pod as the API server would store it."""

    job: Job
    admitted: Sequence[Admitted]

    @property
    def requests(self) -> list[dict[str, int]]:
        return [effective_requests(pod.spec) for pod in self.admitted]

    def of(self, index: int, batch: Batch | None, snapshot: Snapshot, pin: Labels | None = None) -> Admitted:
        """Return a pod set's pod once the queue has given it its flavors."""
        flavors = batch.flavors[index] if batch and batch.flavors else ()
        spec = with_flavors(self.admitted[index].spec, self.job, flavors, snapshot)
        spec = replace(spec, node_selector=spec.node_selector | (pin or {}))
        return dataclasses.replace(self.admitted[index], spec=spec)

    def fit(self, index: int, batch: Batch, snapshot: Snapshot, diagnostics: Diagnostics) -> Fit:
        pod, controller = self.of(index, batch, snapshot), self.job.pod_sets[index].controller
        candidate = Candidate(self.job.key.namespace, pod.labels, pod.spec, effective_requests(pod.spec), *controller)
        return Fit(CycleState(snapshot, candidate, diagnostics, Budget()))


class Failed(NamedTuple):
    """The first job that is admitted and does not get all its pods."""

    batch: Batch
    pod_set: int
    obstacle: Obstacle
    message: str  # the scheduler's, or the API server's


class Runs(NamedTuple):
    jobs: int
    per_node: Ints  # the pods of those jobs
    failed: Failed | None = None
    is_lower_bound: bool = False  # only so many were simulated


def _refused(pods: JobPods, batch: Batch) -> Failed | None:
    refusals = ((index, pod.refusal) for index, pod in enumerate(pods.admitted) if batch.counts[index])
    return next((Failed(batch, index, Obstacle(ADMISSION), text) for index, text in refusals if text), None)


class _Division:
    """Counts the jobs of one template by division. The room of each choice of flavors is used up separately."""

    def __init__(self, pods: JobPods, snapshot: Snapshot, diagnostics: Diagnostics, room_for: RoomFor) -> None:
        self._pods, self._snapshot, self._diagnostics, self._room_for = pods, snapshot, diagnostics, room_for
        self._fits: dict[bytes, Fit] = {}
        self._by_flavors: dict[tuple[str, ...], Fit] = {}
        self._taken: dict[Fit, int] = {}
        self._pinned = np.zeros(len(snapshot.nodes), np.int64)

    def _fit(self, batch: Batch) -> Fit:
        """Flavors that change nothing about the pod share their room."""
        if (flavors := tuple(*batch.flavors)) not in self._by_flavors:
            fit = self._pods.fit(0, batch, self._snapshot, self._diagnostics)
            self._by_flavors[flavors] = self._fits.setdefault(pack(fit.state.pod.spec), fit)
        return self._by_flavors[flavors]

    def applies_to(self, batches: Sequence[Batch]) -> bool:
        if self._pods.admitted[1:] or any(len(batch.evicted) for batch in batches):
            return False
        fits, pins = set(map(self._fit, batches)), [pins for batch in batches for pins in batch.pins if pins]
        gang = self._pods.job.gang
        if len(fits) == 1 and not (pins or (gang and gang.topology_key)):
            return True
        is_by_node = not any(isinstance(rule, SPANNING) for fit in fits for rule in fit.rules)
        is_pinned_to_nodes = all(len(found.leaves.nodes) == len(found.leaves.values) for found in pins)
        are_apart = sum(fit.eligible.astype(np.int64) for fit in fits) <= 1
        return is_by_node and is_pinned_to_nodes and bool(np.all(are_apart)) and not self._pods.admitted[0].spec.volumes

    def _jobs_with_room(self, batch: Batch, fit: Fit) -> int:
        gang, size = self._pods.job.gang, batch.counts[0]
        if batch.pins and (pins := batch.pins[0]):
            by_leaf = sum_by(np.array(list(pins.pods)), np.array(list(pins.pods.values())), len(pins.leaves.values))
            pinned = self._pinned + sum_by(pins.leaves.nodes, by_leaf[pins.leaves.leaf_of_node], len(self._pinned))
            if ((pinned > self._pinned) & (pinned > fit.room)).any():
                return 0
            self._pinned = pinned
            return 1
        if gang and gang.topology_key:
            return int((self._snapshot.nodes.topology(gang.topology_key).sum(fit.room)[:-1] // size).sum())
        return (self._room_for(fit) - self._taken.get(fit, 0)) // size

    def count(self, batches: Sequence[Batch]) -> Runs:
        allowance, jobs, failed = self._pods.admitted[0].allowance, 0, None
        within_quota = allowance.copies if allowance else UNLIMITED
        for batch in batches:
            fit, size = self._fit(batch), batch.counts[0]
            with_room = self._jobs_with_room(batch, fit) if within_quota >= size else 0
            running = min(batch.jobs, with_room, within_quota // size)
            jobs, within_quota = jobs + running, within_quota - running * size
            self._taken[fit] = self._taken.get(fit, 0) + running * size * (not batch.pins)
            if running < batch.jobs:
                if allowance and within_quota < size:
                    failed = Failed(batch, 0, Obstacle(QUOTA), allowance.refusal)
                else:
                    failed = Failed(batch, 0, why_refused(fit), fit.message)
                break
        return Runs(jobs, sum((fit.first(pods) for fit, pods in self._taken.items() if pods), self._pinned), failed)


class _Copies(NamedTuple):
    """The rows for some copies of one batch."""

    batch: Batch
    rows: list[Ints]  # for each pod set, with a line for each copy

    def of(self, first: int, copies: int) -> Ints:
        return np.concatenate([rows[first : first + copies].ravel() for rows in self.rows])


def _reserved(pods: JobPods, batches: Sequence[Batch], new: NewObjects, *, may_gain_room: bool) -> Iterator[_Copies]:
    snapshot, job = new.demands.snapshot, pods.job

    def rows(index: int, batch: Batch, count: int, pin: Labels | None = None) -> Ints:
        stored = as_admitted_pod(pods.of(index, batch, snapshot, pin), job.pod_sets[index].controller, snapshot)
        return PodMaker(new, job.key, [stored], tells_doubts=False).rows(count)

    for batch in batches:
        size = sum(batch.counts)
        if len(new.pods) and len(new.pods) + size > (_MOST_PINNED_PODS if batch.pins else _MOST_PODS):
            return
        copies = min(batch.jobs, max(1, (_MOST_PODS - len(new.pods)) // size))
        for index, count in enumerate(batch.counts) if copies > 1 and not may_gain_room else ():
            if count:
                copies = min(copies, 1 + pods.fit(index, batch, snapshot, Diagnostics()).at_most() // count)
        by_set = []
        for index, count in enumerate(batch.counts):
            if batch.pins and (pins := batch.pins[index]):
                made = [rows(index, batch, there, pins.leaves.selector(leaf)) for leaf, there in pins.pods.items()]
            else:
                made = [rows(index, batch, count * copies)] if count else [NO_ROWS]
            by_set.append(np.concatenate(made).reshape(copies, count))
        yield _Copies(batch, by_set)
        if copies < batch.jobs:
            return


def _why_not(trial: Trial, copies: _Copies, number: int) -> Failed:
    unbound = ((index, trial.placer.unbound(rows[number])) for index, rows in enumerate(copies.rows))
    index, row = next((index, rows.item(0)) for index, rows in unbound if len(rows))
    if row in trial.unadmitted and (refusal := trial.quotas.refusal(row)):
        return Failed(copies.batch, index, Obstacle(QUOTA), refusal)
    fit, _ = trial.placer.fit(row)
    return Failed(copies.batch, index, why_refused(fit), fit.message)


def _played(start: TrialStart, order: PodOrder, reserved: Sequence[_Copies]) -> Runs:
    """Start the jobs one at a time. Past some hundreds of pods, start ever more at once, and fewer after a failure."""
    trial, jobs, placed, failed = Trial(start, order), 0, [NO_ROWS], None
    for copies in reserved:
        done, step, is_growing = 0, 1, True
        while done < len(copies.rows[0]) and not failed:
            attempt, rows = trial.fork(), copies.of(done, step := min(step, len(copies.rows[0]) - done))
            attempt.delete(copies.batch.evicted)
            finish(attempt.settle())
            attempt.required[rows] = True
            attempt.create(rows)
            finish(attempt.settle())
            if attempt.is_bound(rows).all():
                trial, done = attempt, done + step
                placed.append(rows)
                step *= 2 if is_growing and sum(map(len, placed)) > MOST_ONE_BY_ONE else 1
            elif step > 1:
                step, is_growing = step // 2, False
            else:
                failed = _why_not(attempt, copies, done)
        jobs += done
    per_node = trial.snapshot.pods.count(np.concatenate(placed))
    return Runs(jobs, per_node[: len(start.demands.snapshot.nodes)], failed)


def _by_trials(
    pods: JobPods, batches: Sequence[Batch], snapshot: Snapshot, diagnostics: Diagnostics, pools: Pools | None
) -> Runs:
    new, what_if = NewObjects(demands := Demands(snapshot, Diagnostics(snapshot.unreadable))), WhatIf(snapshot)
    may_gain_room = bool(pools) or any(len(batch.evicted) for batch in batches)
    reserved = list(_reserved(pods, batches, new, may_gain_room=may_gain_room))
    new.add_to(what_if)
    demands.snapshot = what_if.snapshot
    start = TrialStart(demands, (AUTOSCALER,) if pools else (), pools=pools, preempts=False)
    found = [_played(start, PodOrder(0), reserved)]
    if found[0].per_node.sum() <= _MOST_PODS_FOR_ALL_ORDERS:
        found += [_played(start, PodOrder(number), reserved) for number in range(1, _ORDERS)]
    fewest = min(found, key=lambda runs: runs.jobs)
    if fewest.failed and (fewest.jobs or any(runs.jobs for runs in found)) and fewest.failed.obstacle.reason != QUOTA:
        diagnostics.mark_inexact(_DEPENDS_ON_ORDER, leans_low=True)
    if pods.job.gang and pods.job.gang.topology_key:
        diagnostics.mark_inexact("the group's topology constraint is not modelled for such pods, so fewer jobs may run")
    if not fewest.failed and fewest.jobs < sum(batch.jobs for batch in batches):
        diagnostics.mark_inexact(f"only the pods of the first {fewest.jobs:,} jobs were placed", leans_low=True)
        return fewest._replace(is_lower_bound=True)
    return fewest


def run_jobs(
    pods: JobPods,
    batches: Sequence[Batch],
    snapshot: Snapshot,
    diagnostics: Diagnostics,
    room_for: RoomFor = Fit.total,
    pools: Pools | None = None,
) -> Runs:
    """Place the admitted jobs in turn. With `pools`, which `room_for` must count on too, the autoscaler adds nodes."""
    if not batches or (refused := _refused(pods, batches[0])):
        return Runs(0, np.zeros(len(snapshot.nodes), np.int64), refused if batches else None)
    division = _Division(pods, snapshot, diagnostics, room_for)
    if division.applies_to(batches):
        return division.count(batches)
    return _by_trials(pods, batches, snapshot, diagnostics, pools)
