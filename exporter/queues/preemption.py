"""Which admitted jobs Kueue would evict for a new one, without fair sharing."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from exporter.model.kueue import NEVER
from exporter.queues.flavors import Mode, Suitability
from exporter.queues.kueue import ClusterQueue, Kueue
from exporter.queues.quota_tree import Amounts, FlavorResource, Ledger, Member
from exporter.queues.workloads import QueuedJob

_OF_OWED_QUOTA, _OF_OTHER_QUEUE, _OF_OWN_QUEUE = range(3)  # the order in which candidates are taken


class Victim(NamedTuple):
    job: QueuedJob
    queue: Member
    group: int
    shared_cohort: Member | None = None  # the lowest that has both its queue and the preemptor's
    yields_to_borrower: bool = True


@dataclass
class Preemptor:
    """Finds victims for a job that is newer than all the admitted ones."""

    kueue: Kueue
    queue: ClusterQueue
    priority: int
    ledger: Ledger
    evicted: Container[QueuedJob]

    @property
    def _reclaim_policy(self) -> str:
        """Fair sharing chooses victims in other queues by shares, which are not modelled, so none are counted on."""
        return NEVER if self.queue.status.fair_sharing else self.queue.spec.preemption.reclaim_within_cohort

    def _is_borrowing(self, member: Member, lacking: Collection[FlavorResource]) -> bool:
        return any(self.ledger.exceeds_total(member, key) for key in lacking)

    def _may_evict(self, queue: Member, policy: str, lacking: Collection[FlavorResource]) -> Iterator[QueuedJob]:
        for job in self.kueue.holding.get(queue.name, ()) if policy != NEVER else ():
            is_lower = policy == "Any" or job.priority < self.priority
            if is_lower and job not in self.evicted and any(key in job.usage for key in lacking):
                yield job

    def _borrowers_below(self, member: Member, lacking: Collection[FlavorResource]) -> Iterator[Member]:
        if self._is_borrowing(member, lacking):
            if isinstance(member, ClusterQueue):
                yield member
            for child in member.children:
                yield from self._borrowers_below(child, lacking)

    def _yields_to_borrower(self, job: QueuedJob) -> bool:
        rule = self.queue.spec.preemption.borrow_within_cohort
        is_low_enough = rule.max_priority_threshold is None or job.priority <= rule.max_priority_threshold
        return rule.policy != NEVER and job.priority < self.priority and is_low_enough

    def _candidates(self, usage: Amounts, lacking: Collection[FlavorResource]) -> Iterator[Victim]:
        queue, ledger = self.queue, self.ledger
        for job in self._may_evict(queue, queue.spec.preemption.within_cluster_queue, lacking):
            yield Victim(job, queue, _OF_OWN_QUEUE)
        # A job that fits in the quota of its own branch of the tree is owed that quota by all other branches.
        is_owed = False
        for branch in (queue, *queue.cohorts[:-1]) if queue.parent and self._reclaim_policy != NEVER else ():
            is_owed |= not any(ledger.exceeds_total(branch, key, amount) for key, amount in usage.items())
            usage = {key: max(0, amount - ledger.unused_kept(branch, key)) for key, amount in usage.items()}
            assert branch.parent
            others = (child for child in branch.parent.children if child is not branch)
            for borrower in (found for child in others for found in self._borrowers_below(child, lacking)):
                for job in self._may_evict(borrower, self._reclaim_policy, lacking):
                    group = _OF_OWED_QUOTA if is_owed else _OF_OTHER_QUEUE
                    yield Victim(job, borrower, group, branch.parent, is_owed or self._yields_to_borrower(job))

    def _is_still_candidate(self, victim: Victim, lacking: Collection[FlavorResource], *, borrows: bool) -> bool:
        if victim.shared_cohort is None:
            return True
        path = [victim.queue, *victim.queue.cohorts]
        branch = path[: path.index(victim.shared_cohort)]
        return (victim.yields_to_borrower or not borrows) and all(self._is_borrowing(one, lacking) for one in branch)

    def _fits(self, usage: Amounts, *, borrows: bool) -> bool:
        return all(
            amount <= self.ledger.available(self.queue, key)
            and (borrows or not self.ledger.exceeds_total(self.queue, key, amount))
            for key, amount in usage.items()
        )

    def _attempt(
        self, candidates: list[Victim], usage: Amounts, lacking: Collection[FlavorResource], *, borrows: bool
    ) -> list[Victim]:
        """Evict until the job fits, and then spare those that it does not need gone. The ledger ends as it began."""
        victims: list[Victim] = []
        fits = False
        for victim in candidates:
            if self._is_still_candidate(victim, lacking, borrows=borrows):
                victims.append(victim)
                self.ledger.add(victim.queue, victim.job.usage, -1)
                if fits := self._fits(usage, borrows=borrows):
                    break
        for victim in victims[-2::-1] if fits else ():
            self.ledger.add(victim.queue, victim.job.usage)
            if self._fits(usage, borrows=borrows):
                victims.remove(victim)
            else:
                self.ledger.add(victim.queue, victim.job.usage, -1)
        for victim in victims:
            self.ledger.add(victim.queue, victim.job.usage)
        return victims if fits else []

    def victims(self, usage: Amounts) -> list[Victim]:
        """Return the jobs to evict so that this usage fits; none if no eviction would be enough."""
        queue, ledger = self.queue, self.ledger
        lacking = [key for key, amount in usage.items() if amount > ledger.available(queue, key)]
        candidates = sorted(self._candidates(usage, lacking), key=lambda found: found.job.reserved_at, reverse=True)
        candidates.sort(key=lambda found: (not found.job.is_evicted, found.group, found.job.priority))
        groups = {victim.group for victim in candidates}
        may_not_borrow = queue.spec.preemption.borrow_within_cohort.policy == NEVER
        is_below_nominal = all(ledger.used(queue, key) < queue.quota(key).nominal for key in lacking)
        if groups <= {_OF_OWN_QUEUE} or (may_not_borrow and not is_below_nominal):
            attempts = [True]
        else:
            attempts = [False, True] if may_not_borrow and _OF_OWED_QUOTA not in groups else [True, False]
        found = (self._attempt(candidates, usage, lacking, borrows=borrows) for borrows in attempts)
        return next(filter(None, found), [])

    def outlook(self, key: FlavorResource, amount: int) -> Suitability:
        """Say what preemption would achieve for one resource, which is how Kueue compares flavors."""
        if not (victims := self.victims({key: amount})):
            return Suitability(Mode.NO_VICTIMS)
        mode = Mode.PREEMPT if any(victim.queue is self.queue for victim in victims) else Mode.RECLAIM
        with self.ledger.trying(((victim.queue, victim.job.usage) for victim in victims), -1):
            return Suitability(mode, self.ledger.lender_of(self.queue, key, amount).height)
