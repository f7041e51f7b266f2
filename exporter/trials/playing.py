"""Plays a whole question in one order: growth, then drains, then the loss of each domain in turn."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from exporter.cluster.columns import Mask
from exporter.cluster.pods import REPLACEABLE, OwnerKey
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import Topology
from exporter.fit.rules import Reason
from exporter.trials.demands import DELETED_NODES, Disruptions
from exporter.trials.drain import Drainer, evicted_from
from exporter.trials.failure import Failure, worse
from exporter.trials.growth import grow
from exporter.trials.held_back import HeldBack, held_back_by_workload, pods_held_back
from exporter.trials.outages import Outage, Outages
from exporter.trials.pool_limits import added_by_pool
from exporter.trials.screening import domains_at_risk, jobs_at_risk
from exporter.trials.start import TrialStart
from exporter.trials.trial import Trial
from exporter.whatif.orders import PodOrder
from exporter.whatif.placer import MOST_ONE_BY_ONE
from exporter.whatif.steps import Progress, Steps, silently
from exporter.whatif.taint_eviction import not_replaced
from exporter.whatif.ties import NO_CONTROLLER, Ties

KEPT_FAILURES = 4  # each holds a what-if
NO_LOSS = ""  # stands for the case in which every domain is in place
_PODS_PER_STEP = 10_000
_MOST_MOVES_ONCE_SHORT = 100_000  # pods that losses move a few at a time, where the verdict is known without them


@dataclass
class Played:
    """How one order went. Each case is a lost domain's name with a prefix, or NO_LOSS."""

    sizes: dict[str, tuple[int, int, int]] = field(default_factory=dict)  # of every failure
    margins: dict[str, int] = field(default_factory=dict)  # of every failure
    failures: dict[str, Failure] = field(default_factory=dict)  # the largest few, largest first
    least_room: dict[str, int] = field(default_factory=dict)
    pods_tried: dict[str, int] = field(default_factory=dict)
    unplaced_before_loss: int = 0  # not those that only waited for a drained node to come back
    outages: list[Outage] = field(default_factory=list)
    held_back: list[HeldBack] = field(default_factory=list)

    def note(self, case: str, trial: Trial, failure: Failure | None) -> None:
        self.least_room[case], self.pods_tried[case] = trial.placer.least_room, trial.placer.pods_tried
        if failure:
            self.sizes[case], self.margins[case] = failure.size, failure.margin
            ranked = sorted([*self.failures.items(), (case, failure)], key=lambda entry: entry[1].size, reverse=True)
            # No order avoids an outage by design, so one of them settles the verdict even if it is small.
            certain = next((name for name, found in ranked if found.is_outage_by_design), NO_LOSS)
            self.failures = dict(
                entry for rank, entry in enumerate(ranked) if rank < KEPT_FAILURES or entry[0] in (NO_LOSS, certain)
            )


def case_of(domain: str) -> str:
    """Return the case for a lost domain. A label's value may be empty, so a prefix tells it from NO_LOSS."""
    return f"={domain}"


def domain_of(case: str) -> str:
    return case[1:]


@dataclass
class _BeforeLoss:
    """What is known of a trial before any domain is lost. Orders that have moved no pod so far share it."""

    snapshot: Snapshot
    down: Mask  # the pods that are not replaced when their domain is lost
    outages: Outages
    at_risk: Mask | None = None  # the domains whose loss is not proven safe


class Player:
    def __init__(self, start: TrialStart, disruptions: Disruptions, progress: Progress = silently) -> None:
        self.start, self.disruptions, self.progress = start, disruptions, progress
        self.added_nodes: dict[str, int] = {}  # by pool: the most that any case of the first order needs
        self.on_loss: Callable[[str, Trial], None] = lambda _domain, _trial: None  # hears of each loss that is played
        self._drainer = Drainer(start, progress) if disruptions.drains else None
        self._ties = Ties(start.snapshot, disruptions.lose, start.demands.replacements) if disruptions.lose else None
        self._tied_to_domain: dict[int, str] = {}
        self._before_loss: _BeforeLoss | None = None
        self.lone_replicas: set[tuple[str, str]] = set()  # the workloads of one pod, which is tied to its domain
        self.failed_jobs: set[OwnerKey] = set()  # in any order that was played
        self.requeued_jobs: set[tuple[str, str]] = set()  # likewise

    @property
    def tied(self) -> dict[int, str]:
        """The pods that go down with their node or domain by design, with the cause, as the first order found them."""
        return (self._drainer.tied if self._drainer else {}) | self._tied_to_domain

    def before_losses(self, order: PodOrder) -> Steps[tuple[Trial, Failure | None]]:
        trial = Trial(self.start, order)
        failure = yield from grow(trial)
        for drain in self.disruptions.drains:
            assert self._drainer
            failure = worse(failure, (yield from self._drainer.drain(trial, drain)))
        return trial, failure

    def play(
        self, order: PodOrder, cases: Collection[str] | None = None, *, until_failure: bool = False
    ) -> Steps[Played]:
        """Play only these cases if some are named, and otherwise all that could fail."""
        played, (trial, failure) = Played(), (yield from self.before_losses(order))
        played.note(NO_LOSS, trial, failure)
        self._take_notes(trial)
        played.unplaced_before_loss = trial.count_pods(trial.unplaced)
        if not (key := self.disruptions.lose) or (failure and until_failure):
            return played
        topology = trial.snapshot.nodes.topology(key)
        if cases is None:
            domains = yield from self._domains_at_risk(trial, topology)
        else:
            domains = [topology.codes[domain_of(case)] for case in cases if case and domain_of(case) in topology.codes]
        displaced = topology.count(trial.snapshot.pods.node)[domains]
        if failure and displaced[displaced <= MOST_ONE_BY_ONE].sum() > _MOST_MOVES_ONCE_SHORT:
            self.start.diagnostics.note("no loss was simulated, because some pods do not fit even with all nodes")
            return played
        if until_failure:  # the fullest domain is the likeliest to fail
            domains = [domains[index] for index in (-displaced).argsort(kind="stable")]
        for done, domain in enumerate(domains):
            self.progress("Simulating losses", done, len(domains))
            after, name = (yield from self.lose(trial, domain)), topology.names[domain]
            played.note(case_of(name), after, (yield from self._failure_after(trial, after, name, played)))
            self._take_notes(after)
            if played.failures and until_failure:
                break
        return played

    def lose(self, trial: Trial, domain: int) -> Steps[Trial]:
        """Return a fork of the trial that has lost a domain, and has settled again."""
        key = self.disruptions.lose or ""
        topology, down = trial.snapshot.nodes.topology(key), (yield from self._known_before_loss(trial)).down
        after = trial.fork(trial.order.for_part(domain))
        if after.scale_up:
            after.scale_up.barred |= after.scale_up.autoscaler.pools.in_domain(key, topology.names[domain])
        if self.disruptions.lost_nodes == DELETED_NODES:
            after.remove_nodes(topology.domain == domain, down)
            yield from after.settle()
        else:
            after.make_unreachable(topology.domain == domain, down)
            yield from after.settle()
            refused = np.setdiff1d(after.unadmitted, trial.unadmitted)
            after.quotas.release_held()
            if len(refused):
                yield from after.settle()
                after.delayed = refused[after.required[refused]]
        self.on_loss(topology.names[domain], after)
        return after

    def _failure_after(self, before: Trial, after: Trial, domain: str, played: Played) -> Steps[Failure | None]:
        unplaced = np.union1d(after.unplaced, after.delayed)
        outages = (yield from self._known_before_loss(before)).outages.after(after, domain)
        played.outages += outages
        own: dict[int, Reason] = {}
        if len(unplaced) and (self.disruptions.of_room_only or not after.order.number):
            own = yield from pods_held_back(after, np.setdiff1d(unplaced, before.unplaced))
            played.held_back += held_back_by_workload(after, own, domain)
        if self.disruptions.of_room_only:
            # A replacement that is refused for good is a pod that the cluster cannot place, like one without room.
            excused = np.setdiff1d(np.array(list(own), np.int64), after.unadmitted)
            unplaced, outages = np.setdiff1d(unplaced, excused), []
        return Failure(after.fork(), unplaced, domain, outages=outages) if len(unplaced) or outages else None

    def _take_notes(self, trial: Trial) -> None:
        self.failed_jobs.update(trial.failed_jobs)
        self.requeued_jobs.update(trial.requeued)
        if not trial.order.number:
            self.added_nodes = max(
                self.added_nodes, added_by_pool(trial.scale_up), key=lambda added: sum(added.values())
            )

    def _known_before_loss(self, trial: Trial) -> Steps[_BeforeLoss]:
        if self._before_loss and self._before_loss.snapshot is trial.snapshot:
            return self._before_loss
        assert self._ties
        snapshot, flags = trial.snapshot, self.start.table.flags
        rows = evicted_from(snapshot, self.disruptions.lost_among(snapshot.nodes))
        rows, tied = rows[trial.exists[rows]], dict[int, str]()
        for some in np.array_split(rows, 1 + len(rows) // _PODS_PER_STEP):
            yield
            if self.disruptions.lost_nodes != DELETED_NODES:
                tied |= not_replaced(snapshot, some)
            tied |= self._ties.among(snapshot.pods, some, trial.reaches_of_new_volumes)
        tied |= dict.fromkeys(rows[flags[rows] & REPLACEABLE == 0].tolist(), NO_CONTROLLER)
        down = np.zeros(len(flags), np.bool_)
        down[list(tied)] = True
        self._before_loss = _BeforeLoss(snapshot, down, outages := Outages(trial))
        if not trial.order.number:
            self._tied_to_domain, self.lone_replicas = tied, outages.lone_replicas(np.flatnonzero(down))
        return self._before_loss

    def _domains_at_risk(self, trial: Trial, topology: Topology) -> Steps[list[int]]:
        """Return the domains whose loss is not proven safe."""
        known = yield from self._known_before_loss(trial)
        if (named := self.disruptions.domains) is not None:
            return [domain for domain, name in enumerate(topology.names) if name in named]
        if known.at_risk is None:
            rows = evicted_from(trial.snapshot, topology.labelled)
            rows, are_held = rows[~known.down[rows]], self.disruptions.lost_nodes != DELETED_NODES
            at_risk = yield from domains_at_risk(trial, topology, rows, known.down, are_held, self.progress)
            at_risk[list(known.outages.domains_by_design(topology, np.flatnonzero(known.down)))] = True
            self.failed_jobs.update(jobs_at_risk(trial, topology, rows))
            known.at_risk = at_risk
        domains: list[int] = np.flatnonzero(known.at_risk).tolist()
        return domains
