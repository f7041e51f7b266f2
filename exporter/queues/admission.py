"""Admits copies of a job one after another, as Kueue would, once the jobs that wait already have had their turn."""

from __future__ import annotations

import copy
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NO_ROWS, Ints, Memo
from exporter.cluster.snapshot import Snapshot
from exporter.model import kueue
from exporter.model.conditions import timestamp
from exporter.queues.charge import Charge, PodSetCharge
from exporter.queues.flavors import Assignment, FlavorAssigner, Mode
from exporter.queues.kueue import ClusterQueue, charge_of_job, kueue_of
from exporter.queues.preemption import Preemptor, Victim
from exporter.queues.quota_tree import Amounts, FlavorResource, Ledger, Member
from exporter.queues.stops import Stop, StopReason
from exporter.queues.topology import Pins, TopologyRoom
from exporter.queues.workloads import QueuedJob

MAX_JOBS = 1_000_000  # a queue that would admit this many is taken to have no limit
_MOST_ONE_BY_ONE = 2_000  # copies that each need a topology, victims or a smaller size of their own
_MOST_COMPARED = 16


class Request(NamedTuple):
    namespace: str
    local_queue: str
    priority: int
    charge: Charge


class Batch(NamedTuple):
    """Copies in a row that are admitted alike."""

    jobs: int
    counts: Sequence[int]  # the pods of each pod set, which partial admission lowers
    flavors: Sequence[Sequence[str]] = ()  # of each pod set
    pins: Sequence[Pins | None] = ()  # of each pod set, for a single copy
    evicted: Ints = NO_ROWS  # the pods of the jobs that are preempted for it
    usage: Amounts = {}  # of one copy  # noqa: RUF012
    victims: Sequence[QueuedJob] = ()


@dataclass
class Admissions:
    queue: str  # the ClusterQueue, or else the queue that the job names
    batches: list[Batch] = field(default_factory=list)
    stop: Stop | None = None  # None if nothing limits the copies
    doubts: list[str] = field(default_factory=list)  # each is settled by admitting fewer copies, or by preemption

    @property
    def jobs(self) -> int:
        return sum(batch.jobs for batch in self.batches)


class _Decision(NamedTuple):
    assignment: Assignment
    room: TopologyRoom  # afterwards
    victims: Sequence[Victim] = ()
    evicted: Ints = NO_ROWS
    pins: Sequence[Pins | None] = ()


class _BlockedHead(NamedTuple):
    """The first job of a StrictFIFO queue, which does not fit. Kueue keeps quota for it from the jobs behind it."""

    job: QueuedJob
    queue: Member
    borrowing: int
    reserved: Amounts


def _flavors_of(assigned: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(assigned))


def _reserved_for(assignment: Assignment, queue: ClusterQueue, used: dict[FlavorResource, int]) -> Amounts:
    if assignment.mode is not Mode.NO_VICTIMS or queue.spec.preemption.reclaim_within_cohort == "Any":
        return {}
    reserved = {}
    for key, amount in assignment.usage.items():
        nominal, limit, _ = queue.quota(key)
        unused = nominal - used[key] + ((limit or 0) if assignment.borrowing else 0)
        reserved[key] = amount if assignment.borrowing and limit is None else max(0, min(amount, unused))
    return reserved


class Scheduler:
    """Kueue's scheduler for one tree of cohorts. It keeps the quota and the room that its admissions have taken."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._kueue = snapshot, kueue_of(snapshot)
        self._ledger, self._room = self._kueue.ledger.copy(), TopologyRoom(snapshot)
        self._evicted: frozenset[QueuedJob] = frozenset()
        self.heads: dict[Member, _BlockedHead] = {}
        self.about_to_start: list[QueuedJob] = []

    def copy(self) -> Scheduler:
        other = copy.copy(self)
        other._ledger = self._ledger.copy()
        return other

    def _is_exempt(self, resource: str) -> bool:
        return resource in self._kueue.uncharged_resources(self._snapshot)

    def _pinned(self, pod_sets: Sequence[PodSetCharge], decision: _Decision) -> _Decision | tuple[str, Stop]:
        """Choose the nodes of the pod sets whose flavor has a topology, or return the first that has no room."""
        room, pins = decision.room, list[Pins | None]()
        for pod_set, count, assigned in zip(
            pod_sets, decision.assignment.counts, decision.assignment.flavors, strict=True
        ):
            name = next((name for name in assigned.values() if self._kueue.flavors[name].topology_name), None)
            if not (name and count):
                pins.append(None)
                continue
            if room is self._room:
                (room := room.copy()).evict(decision.evicted)
            flavor = self._kueue.flavors[name]
            levels = self._kueue.levels[flavor.topology_name]
            if isinstance(taken := room.take(pod_set, count, flavor, levels), int):
                fit = f"allows to fit only {taken} out of" if taken else "doesn't allow to fit any of"
                is_never = isinstance(room.take(pod_set, count, flavor, levels, if_empty=True), int)
                message = f'topology "{flavor.topology_name}" {fit} {count} pod(s)'
                return pod_set.name, Stop(StopReason.TOPOLOGY, message, is_never, name)
            pins.append(taken)
        return decision._replace(room=room, pins=pins if any(pins) else ())

    def _decide_size(self, queue: ClusterQueue, charge: Charge, counts: list[int], priority: int | None) -> _Decision:
        """Without a priority, the job preempts nothing."""
        assigner = FlavorAssigner(self._kueue, queue, self._ledger, self._is_exempt)
        preemptor = Preemptor(self._kueue, queue, priority or 0, self._ledger, self._evicted)
        if priority is not None and queue.spec.preemption != kueue.Preemption():
            assigner.preempting = preemptor.outlook
        ruled_out: dict[tuple[str, str], Stop] = {}
        while True:  # after a topology has had no room, Kueue's next attempt goes on with the next flavor
            assignment = assigner.assign(charge.pod_sets, counts, ruled_out)
            decision = _Decision(assignment, self._room)
            if Mode.NO_VICTIMS < assignment.mode < Mode.FIT and (victims := preemptor.victims(assignment.usage)):
                evicted = np.concatenate([victim.job.rows(self._snapshot) for victim in victims])
                decision = _Decision(replace(assignment, stop=None), self._room, victims, evicted)
            found = decision if decision.assignment.stop else self._pinned(charge.pod_sets, decision)
            if isinstance(found, _Decision):
                return found
            pod_set, stop = found
            ruled_out[pod_set, stop.flavor] = stop

    def _decide(self, queue: ClusterQueue, charge: Charge, priority: int | None) -> _Decision:
        """Decide on the whole job, or else on the largest part of it that its minCount allows."""
        spare = sum(pod_set.count - pod_set.min_count for pod_set in charge.pod_sets)

        def without(pods: int) -> _Decision:
            counts = [one.count - (one.count - one.min_count) * pods // (spare or 1) for one in charge.pod_sets]
            return self._decide_size(queue, charge, counts, priority)

        whole = without(0)
        if not (whole.assignment.stop and spare):
            return whole
        least = bisect_left(range(spare + 1), True, key=lambda pods: not without(pods).assignment.stop)
        if least <= spare:
            return without(least)
        smallest = without(spare).assignment.stop
        assert smallest
        return whole._replace(
            assignment=replace(whole.assignment, stop=whole.assignment.stop._replace(is_never=smallest.is_never))
        )

    def stop_of(self, queue: ClusterQueue, charge: Charge, *, if_unused: bool = False) -> Stop | None:
        """Return what keeps a job out without preemption: now, or even if no job held any quota."""
        if charge.fault:
            return _of_limit_range(charge)
        scheduler = copy.copy(self)
        scheduler._ledger = Ledger() if if_unused else self._ledger
        return scheduler._decide(queue, charge, None).assignment.stop

    def _admit(self, queue: ClusterQueue, decision: _Decision, copies: int = 1) -> None:
        for victim in decision.victims:
            self._ledger.add(victim.queue, victim.job.usage, -1)
        self._evicted |= {victim.job for victim in decision.victims}
        self._ledger.add(queue, decision.assignment.usage, copies)
        self._room = decision.room

    def settle(self, jobs: Iterable[tuple[QueuedJob, ClusterQueue]]) -> None:
        """Give each waiting job its turn, in Kueue's order. Normally none fits, or Kueue would have admitted it."""
        refused: dict[ClusterQueue, list[Charge]] = {}
        now = timestamp(self._snapshot.now)
        for job, queue in jobs:
            if queue in self.heads or job.requeue_at > now:
                continue
            charge = charge_of_job(job, self._snapshot)
            if charge.fault or any(charge.is_at_least(other) for other in refused.get(queue, ())):
                continue
            decision = self._decide(queue, charge, None)
            if not (assignment := decision.assignment).stop:
                self._admit(queue, decision)
                self.about_to_start.append(job)
            elif queue.is_strict:
                used = {key: self._ledger.used(queue, key) for key in assignment.usage}
                self.heads[queue] = _BlockedHead(
                    job, queue, assignment.borrowing, _reserved_for(assignment, queue, used)
                )
            else:  # the latest few are enough, and keep the comparisons from growing with the queue
                refused[queue] = [
                    charge,
                    *(one for one in refused.get(queue, ())[:_MOST_COMPARED] if not one.is_at_least(charge)),
                ]

    def _next(self, queue: ClusterQueue, request: Request, doubts: list[str]) -> _Decision:
        """Decide on a new job. Kueue serves those that borrow least first, then by priority, and then by age."""
        decision = self._decide(queue, request.charge, request.priority)
        place = decision.assignment.borrowing, -request.priority
        ahead = [
            head
            for head in self.heads.values()
            if head.reserved and head.queue is not queue and (head.borrowing, -head.job.priority) <= place
        ]
        if decision.assignment.stop or not ahead:
            return decision
        with self._ledger.trying((head.queue, head.reserved) for head in ahead):
            behind = self._decide(queue, request.charge, request.priority)
        if behind.assignment.stop or behind.assignment.usage != decision.assignment.usage:
            doubts.append("Kueue keeps quota for the first job of another StrictFIFO queue, which depends on its order")
        return behind

    def _alike(self, queue: ClusterQueue, request: Request, first: _Decision) -> int:
        """Return how many copies in a row get the same decision as the first."""
        usage, whole = first.assignment.usage, [pod_set.count for pod_set in request.charge.pod_sets]
        if first.victims or first.pins or first.assignment.counts != whole:
            return 1
        most = min(
            (self._ledger.available(queue, key) // amount for key, amount in usage.items() if amount), default=MAX_JOBS
        )

        def differs_after(copies: int) -> bool:
            with self._ledger.trying([(queue, usage)], copies):
                later = self._next(queue, request, [])
            return bool(later.victims) or later.assignment != first.assignment

        most = min(most, MAX_JOBS)
        return bisect_left(range(most), True, key=differs_after) if differs_after(most - 1) else most

    def admit_copies(self, queue: ClusterQueue, request: Request, most: int) -> Admissions:
        found, jobs = Admissions(queue.name, doubts=list(self._doubts(queue, request))), 0
        if (head := self.heads.get(queue)) and head.job.priority >= request.priority:
            own = self._decide(queue, request.charge, request.priority).assignment.stop
            found.stop = own if own and own.is_never else _behind(head)
        while not found.stop and jobs < most:
            decision = self._next(queue, request, found.doubts)
            flavors = [_flavors_of(assigned.values()) for assigned in decision.assignment.flavors]
            found.stop = decision.assignment.stop or _of_checks(queue, {name for names in flavors for name in names})
            if not found.stop and len(found.batches) == _MOST_ONE_BY_ONE:
                found.stop = Stop(StopReason.NOT_COUNTED, f"only the first {jobs:,} jobs were counted")
            if not found.stop:
                jobs += (copies := min(most - jobs, self._alike(queue, request, decision)))
                self._admit(queue, decision, copies)
                taken, victims = decision.assignment, [victim.job for victim in decision.victims]
                found.batches.append(
                    Batch(copies, taken.counts, flavors, decision.pins, decision.evicted, taken.usage, victims)
                )
                found.doubts += ["the count rests on Kueue preempting other jobs"] * bool(decision.victims)
        found.doubts += _doubts_about_stop(queue, found.stop)
        return found

    def _doubts(self, queue: ClusterQueue, request: Request) -> Iterable[str]:
        if self.about_to_start:
            yield "waiting jobs fit in the quota, and were taken to be admitted first"
        if queue.status.fair_sharing and queue.parent:
            yield "Kueue's fair sharing is not modelled, so no job of another queue was preempted"
        if queue.spec.admission_scope.admission_mode.startswith("UsageBased") and queue in self.heads:
            yield "Kueue's admission fair sharing, which changes the order of the queue, is not modelled"
        for pod_set in request.charge.pod_sets:
            if pod_set.topology.pod_set_slice_required_topology or pod_set.topology.pod_set_group_name:
                yield "Kueue's slices and groups of pod sets are not modelled, so the count may be too high"
            for resource in pod_set.requests:
                if resource not in queue.group_of and self._is_exempt(resource):
                    yield f"Kueue has admitted jobs without charging for {resource}, so that was taken to be exempt"


def _doubts_about_stop(queue: ClusterQueue, stop: Stop | None) -> list[str]:
    if stop and stop.reason in (StopReason.ADMISSION_CHECK, StopReason.NOT_COUNTED):
        return [stop.message]
    if (
        stop
        and stop.reason is StopReason.TOPOLOGY
        and not stop.is_never
        and queue.spec.preemption != kueue.Preemption()
    ):
        return ["Kueue may preempt jobs to free nodes for the topology, which is not counted on"]
    return []


def _behind(head: _BlockedHead) -> Stop:
    return Stop(StopReason.STRICT_FIFO, f"ClusterQueue {head.queue.name} is StrictFIFO, and its first job does not fit")


def _of_limit_range(charge: Charge) -> Stop:
    return Stop(
        StopReason.LIMIT_RANGE, f"resources didn't satisfy LimitRange constraints: {charge.fault}", is_never=True
    )


def _of_checks(queue: ClusterQueue, flavors: set[str]) -> Stop | None:
    if not (checks := queue.spec.checks_on(flavors)):
        return None
    message = (
        f"the next job has quota, but must pass the admission check {', '.join(checks)}, whose answer is not known"
    )
    return Stop(StopReason.ADMISSION_CHECK, message, flavor=min(flavors, default=""))


def settled(root: Member, snapshot: Snapshot) -> Scheduler:
    """Return the scheduler of one tree of cohorts, once the waiting jobs have had their turn. Do not change it."""

    def by_root() -> dict[Member, list[tuple[QueuedJob, ClusterQueue]]]:
        kueue, queues = kueue_of(snapshot), dict[tuple[str, str], ClusterQueue | None]()
        waiting: dict[Member, list[tuple[QueuedJob, ClusterQueue]]] = {}
        for job in kueue.waiting:
            if (key := (job.namespace, job.local_queue)) not in queues:
                queues[key] = None if kueue.refusal(*key, snapshot) else kueue.queue_behind(*key)
            if queue := queues[key]:
                waiting.setdefault(queue.root, []).append((job, queue))
        return waiting

    waiting, schedulers = snapshot.memo.get(settled, lambda: (by_root(), dict[Member, Scheduler]()))
    if root not in schedulers:
        # The memo holds the scheduler, and a cycle would keep the old snapshot alive until a full collection.
        schedulers[root] = Scheduler(replace(snapshot, memo=Memo()))
        schedulers[root].settle(waiting.get(root, ()))
    return schedulers[root]


Turns = dict[Member, Scheduler]  # by root. Calls that are given the same one share the quota, in turn


def admit_copies(request: Request, snapshot: Snapshot, most: int = MAX_JOBS, turns: Turns | None = None) -> Admissions:
    kueue = kueue_of(snapshot)
    queue, refusal = kueue.queue_behind(*request[:2]), kueue.refusal(*request[:2], snapshot)
    if refusal or not queue or request.charge.fault:
        return Admissions(queue.name if queue else request.local_queue, stop=refusal or _of_limit_range(request.charge))
    if (stop := Scheduler(snapshot).stop_of(queue, request.charge)) and stop.is_never:  # whatever the others do
        return Admissions(queue.name, stop=stop)
    turns = {} if turns is None else turns
    turns[queue.root] = scheduler = (turns.get(queue.root) or settled(queue.root, snapshot)).copy()
    return scheduler.admit_copies(queue, request, most)
