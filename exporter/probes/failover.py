"""`survive`: what is left for a probe once the domain that hurts it most is lost."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import MAX_STEPS, Budget
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.model.config import AUTOSCALER
from exporter.pools.outlook import Outlook
from exporter.probes.answer import Answer
from exporter.probes.headroom import victims_below
from exporter.probes.job_runs import run_jobs
from exporter.queues.jobs import admissions_of
from exporter.trials.losses import DomainLosses, Loss
from exporter.trials.outages import Outage
from exporter.trials.outcome import Outcome
from exporter.trials.verdict import FITS, SHORT
from exporter.whatif.steps import Steps
from exporter.workloads.naming import WorkloadKey

# Work is estimated in units of one pod's placement, so that the same cluster always gets the same shortlist.
_WORK_FOR_ALL_DOMAINS = 12_000
_WORK_FOR_SHORTLIST = 8_000  # in a cluster that large, each placement costs more
_WORK_PER_DOMAIN = 10
_WORK_PER_COUNT = 3
_WORK_PER_SHORTLISTED_COUNT = 8  # probes' shortlists differ, so a loss's snapshot is often made again for one count
_ALWAYS_TRIED = 3  # the usual number of zones
_ALL_TRIED_WITH_POOLS = 8  # the ranking knows only today's nodes, and a small zone may have the largest pool
_LONGEST_SHORTLIST = 200


class ShortAfterLoss(NamedTuple):
    """A loss after which less is left than is then required. Replicas that it strands add to the requirement."""

    domain: str
    instances: int
    required: int


@dataclass(frozen=True)
class Failover:
    domain: str
    instances: int
    unplaced: int
    tried: int  # of `domains`
    domains: int
    doubts: tuple[str, ...]  # besides those of the plain count
    as_of: float
    count_before: int  # the plain count that it was worked out beside
    shortfall: ShortAfterLoss | None = None  # the largest, over the domains tried
    is_undecided: bool = False  # some loss leaves too little, and for each of those an unknown pool may have more
    # As `plan --lose` gives them. The domain that leaves most pods without a node need not be the worst for the count.
    verdict: str = FITS
    stranded: int = 0
    stranded_domain: str = ""
    # If a loss fails only the probe's own workload, the three fields above describe that failure, and these say why.
    held_by: str = ""  # the reason why its pods stay down, however much room there is
    outage: Outage | None = None

    @property
    def fields(self) -> dict[str, object]:
        fields: dict[str, object] = {
            "domain": self.domain,
            "schedulableInstances": self.instances,
            "unplacedPods": self.unplaced,
        }
        stranded = {"verdict": self.verdict, "strandedPods": self.stranded, "strandedDomain": self.stranded_domain}
        stranded |= {"strandedBy": self.held_by} if self.held_by else {}
        if outage := self.outage:
            stranded["outage"] = {"domain": outage.domain, "left": outage.left, "of": outage.of}
        return fields | stranded if self.stranded else fields

    def fails(self, answer: Answer) -> bool:
        """Say whether the loss fails the probe, as the alerts see it."""
        return self.instances < answer.most_required or bool(self.stranded)

    def beside(self, answer: Answer) -> Failover:
        """The figure to show with a newer count. If that has fallen, a loss cannot be promised to leave more."""
        is_outdated = answer.counted_on < min(self.count_before, self.instances)
        return replace(self, instances=answer.counted_on) if is_outdated else self


def _worst_first(answer: Answer, losses: DomainLosses) -> Ints:
    """The domains, by the copies that they hold plus those that their pods would crowd out."""
    pods, topology = losses.snapshot.pods, losses.topology
    crowding = pods.used("pods").astype(float)
    for resource, amount in answer.requests.items():
        crowding = np.maximum(crowding, pods.used(resource) / float(amount))
    harm = np.zeros(topology.slots)
    np.add.at(harm, topology.domain, answer.copies + crowding * answer.eligible)
    return np.argsort(-harm[:NONE], kind="stable")


def _domains_to_try(answer: Answer, losses: DomainLosses, sharers: int) -> list[int]:
    """All domains if that is cheap, and otherwise those likeliest to hurt, for as long as the work lasts.

    A domain costs its pods' placement, and one count for each probe that shares the work. Shortlists overlap only in
    part, so the placement counts twice where there are several. With 30 pods to a node, a lone probe tries every node
    of a 250-node cluster, and 166 of a larger one. Each of 2 probes tries 83 of those, and each of 100 tries 9.
    """
    placing, ranked = losses.displaced_pods + _WORK_PER_DOMAIN, _worst_first(answer, losses)
    are_few_zones = AUTOSCALER in answer.count_on and len(ranked) <= _ALL_TRIED_WITH_POOLS
    if not are_few_zones and (placing + sharers * _WORK_PER_COUNT).sum() > _WORK_FOR_ALL_DOMAINS:
        work = (placing[ranked] * min(sharers, 2) + sharers * _WORK_PER_SHORTLISTED_COUNT).cumsum()
        ranked = ranked[: np.clip(work.searchsorted(_WORK_FOR_SHORTLIST), _ALWAYS_TRIED, _LONGEST_SHORTLIST)]
    domains: list[int] = ranked.tolist()
    return domains


class _CountAfterLoss(NamedTuple):
    """A probe's count after one loss. The fields are in such an order that the least is the worst."""

    instances: int
    minus_unplaced: int
    fitting: int
    domain: str
    required: int
    is_lower_bound: bool


def _room_after(loss: Loss, state: CycleState, answer: Answer, losses: DomainLosses) -> tuple[int, Snapshot, bool]:
    """Return the room for a pod, the what-if that it was counted in, and whether there may be more."""
    below = victims_below(answer.count_on, state.pod)
    fit = (None if below is None else losses.backlog.fit_by_preempting(state, below)) or Fit(state)
    fitting, after = fit.total(), fit.state.snapshot
    if not loss.scale_up:
        return fitting, after, False
    outlook = after.pods.memo.get(Outlook, partial(Outlook, loss.scale_up, after))
    scalable, after = outlook.count_at_least(fit.state, fitting)
    is_lower_bound = scalable.is_open_ended and answer.within_quota(scalable.instances + 1) > scalable.instances
    is_lower_bound |= bool(loss.unplaced) and loss.scale_up.autoscaler.pools.may_hide_room
    return scalable.instances, after, is_lower_bound


def _jobs_after(
    loss: Loss, domain: str, answer: Answer, losses: DomainLosses, diagnostics: Diagnostics, budget: Budget
) -> _CountAfterLoss:
    """Count whole jobs. Only a job of one template is counted on the nodes that the pools would add."""
    assert answer.jobs
    pods, are_open = answer.jobs.pods, list[bool]()

    def room_for(fit: Fit) -> int:
        room, _, is_open = _room_after(loss, CycleState(loss.after, fit.state.pod, diagnostics, budget), answer, losses)
        are_open.append(is_open)
        return room

    batches = admissions_of(pods.job, pods.requests, loss.after).batches
    runs = run_jobs(pods, batches, loss.after, diagnostics, room_for)
    may_be_more = any(are_open) if are_open else bool(loss.scale_up)
    is_lower_bound = may_be_more if runs.failed else answer.is_lower_bound
    return _CountAfterLoss(
        runs.jobs, -loss.unplaced - loss.tied, runs.jobs, domain, answer.most_required, is_lower_bound
    )


def _count_after(
    loss: Loss, domain: str, answer: Answer, losses: DomainLosses, diagnostics: Diagnostics, budget: Budget
) -> _CountAfterLoss:
    if answer.jobs:
        return _jobs_after(loss, domain, answer, losses, diagnostics, budget)
    fitting, after, is_lower_bound = 0, loss.after, False
    if pod := answer.pod:
        fitting, after, is_lower_bound = _room_after(loss, CycleState(after, pod, diagnostics, budget), answer, losses)
    required = max(answer.demand.required(after).values(), default=0)
    return _CountAfterLoss(
        answer.within_quota(fitting), -loss.unplaced - loss.tied, fitting, domain, required, is_lower_bound
    )


def _with_own_troubles(failover: Failover, outcome: Outcome, workload: WorkloadKey | None) -> Failover:
    """Add what a loss does to the probe's own workload alone, which fails no other probe."""
    name = workload and (workload.namespace, workload.label)
    outage = next((found for found in outcome.outages if (found.namespace, found.workload) == name), None)
    held_back = [found for found in outcome.held_back if (found.namespace, found.workload) == name]
    if worst := max(held_back, key=lambda found: found.pods, default=None):
        own = replace(failover, stranded=worst.pods, stranded_domain=worst.domain, held_by=worst.reason.label)
    elif outage and outage.is_by_design:
        own = replace(failover, stranded=outage.of - outage.left, stranded_domain=outage.domain)
    else:
        return replace(failover, outage=outage) if failover.stranded else failover
    return replace(own, verdict=SHORT, outage=outage, is_undecided=False)


def worst_loss(
    answer: Answer, workload: WorkloadKey | None, losses: DomainLosses, sharers: int | None = 1
) -> Steps[Failover]:
    """Judge the losses, and count the probe after those likeliest to hurt it. `answer` is for the same nodes.

    The probe gets 1 / `sharers` of the work. With None it is counted after every loss, however long that takes.
    Raises OverBudgetError where a count after a loss is too complex.
    """
    outcome, names = (yield from losses.outcome()), losses.topology.names
    shortlist = [names[domain] for domain in _domains_to_try(answer, losses, sharers)] if sharers else names
    if outcome.lost_domain in losses.topology.codes:
        shortlist = list(dict.fromkeys((outcome.lost_domain, *shortlist)))
    diagnostics, counts, spent = losses.diagnostics.copy(), list[_CountAfterLoss](), 0
    for domain in shortlist:
        if sharers and spent > MAX_STEPS and len(counts) >= _ALWAYS_TRIED:
            break
        yield  # with no loss's snapshot in hand, or each waiting namespace would keep one alive
        budget = Budget()
        counts.append(
            _count_after((yield from losses.after_losing(domain)), domain, answer, losses, diagnostics, budget)
        )
        spent += budget.spent
    worst, shortest = min(counts), min(counts, key=lambda count: (count.instances - count.required, count))
    may_have_more = [count.is_lower_bound for count in counts if count.instances < count.required]
    may_have_more += [outcome.is_undecided] if outcome.unplaced_pods else []
    is_short = shortest.instances < shortest.required
    failover = Failover(
        domain=worst.domain,
        instances=worst.instances,
        unplaced=-worst.minus_unplaced,
        tried=len(counts),
        domains=len(names),
        doubts=tuple(sorted(set(diagnostics.doubts).difference(answer.doubts))),
        as_of=losses.snapshot.as_of,
        count_before=answer.counted_on,
        shortfall=ShortAfterLoss(shortest.domain, shortest.instances, shortest.required) if is_short else None,
        is_undecided=bool(may_have_more) and all(may_have_more),
        verdict=outcome.verdict,
        stranded=outcome.unplaced_pods,
        stranded_domain=outcome.lost_domain,
    )
    return _with_own_troubles(failover, outcome, workload)
