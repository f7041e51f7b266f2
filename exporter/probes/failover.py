"""`survive`: what is left for each probe once the domain that hurts it most is lost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints, sum_by
from exporter.cluster.nodes import Topology
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.cycle_state import CycleState
from exporter.fit.displacement import Displacer
from exporter.fit.engine import Fit
from exporter.probes.evaluation import Answer
from exporter.probes.spec import ProbeKey

# Work is estimated in units of one pod's placement, so that the same cluster always gets the same shortlist.
_WORK_FOR_ALL_DOMAINS = 12_000
_WORK_FOR_SHORTLIST = 8_000  # in a cluster that large, each placement costs more
_WORK_PER_DOMAIN = 10
_WORK_PER_COUNT = 3
_ALWAYS_TRIED = 3  # the usual number of zones


@dataclass(frozen=True)
class Failover:
    domain: str
    instances: int
    unplaced: int
    tried: int  # of `domains`
    domains: int


def _likely_harm(answer: Answer, snapshot: Snapshot, topology: Topology) -> Ints:
    """The domains, worst first by the copies that they hold plus those that their pods would crowd out."""
    crowding = snapshot.pods.used("pods").astype(float)
    for resource, amount in answer.requests.items():
        crowding = np.maximum(crowding, snapshot.pods.used(resource) / float(amount))
    harm = np.zeros(topology.slots)
    np.add.at(harm, topology.domain, answer.copies + crowding * answer.eligible)
    return np.argsort(-harm[:NONE], kind="stable")


def _plan(
    answers: Mapping[ProbeKey, Answer], snapshot: Snapshot, topology: Topology, pods: Ints
) -> dict[int, list[ProbeKey]]:
    """Which domains to lose, and whom to count again after each."""
    domains = len(topology.names)
    everything = int(pods.sum()) + domains * (_WORK_PER_DOMAIN + len(answers) * _WORK_PER_COUNT)
    if domains <= _ALWAYS_TRIED or everything <= _WORK_FOR_ALL_DOMAINS:
        return {domain: list(answers) for domain in range(domains)}
    ranked = {key: _likely_harm(answer, snapshot, topology).astype(np.int32) for key, answer in answers.items()}
    plan: dict[int, list[ProbeKey]] = {}
    work = 0
    for rank in range(domains):
        votes = Counter(int(order[rank]) for order in ranked.values())
        for domain, _ in sorted(votes.items(), key=lambda each: (-each[1], each[0])):
            if domain not in plan and (len(plan) < _ALWAYS_TRIED or work + pods[domain] < _WORK_FOR_SHORTLIST):
                plan[domain] = []
                work += int(pods[domain]) + _WORK_PER_DOMAIN
        for key, order in ranked.items():
            if order[rank] in plan:
                plan[int(order[rank])].append(key)
                work += _WORK_PER_COUNT
        if len(plan) >= _ALWAYS_TRIED and (work + pods.min() >= _WORK_FOR_SHORTLIST or rank >= 200):
            break
    counted = {key for keys in plan.values() for key in keys}
    for key in ranked.keys() - counted:  # its own candidates did not make the list: take the worst that did
        plan[int(ranked[key][np.isin(ranked[key], list(plan))][0])].append(key)
    return plan


def simulate_domain_loss(
    snapshot: Snapshot, key: str, answers: Mapping[ProbeKey, Answer], checkpoint: Callable[[], object] = lambda: None
) -> dict[ProbeKey, Failover]:
    """Each lost domain's pods are placed once, for all the probes. `checkpoint` is called often, and may block."""
    topology = snapshot.nodes.topology(key)
    displacer = Displacer(snapshot, checkpoint)
    pods = topology.sum(sum_by(snapshot.pods.node[displacer.replaceable], 1, len(snapshot.nodes) + 1)[:NONE])[:NONE]
    outcomes: dict[ProbeKey, list[tuple[int, int, int, str]]] = {probe: [] for probe in answers}
    for domain, probes in _plan(answers, snapshot, topology, pods).items():
        loss = displacer.lose(topology.domain == domain)
        for probe in probes:
            checkpoint()
            answer = answers[probe]
            try:
                state = (
                    CycleState(loss.after, answer.pod, Diagnostics(snapshot.unreadable), Budget())
                    if answer.pod
                    else None
                )
                fitting = Fit(state).total() if state else 0
            except OverBudgetError:
                outcomes.pop(probe, None)
            else:
                outcome = answer.within_quota(fitting), -loss.unplaced, fitting, topology.names[domain]
                outcomes.get(probe, []).append(outcome)
    failovers = {}
    for probe, tried in outcomes.items():
        if tried:
            instances, unplaced, _, name = min(tried)
            failovers[probe] = Failover(name, instances, -unplaced, len(tried), len(topology.names))
    return failovers
