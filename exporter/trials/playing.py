"""Plays a whole question in one order: growth, then drains, then the loss of each domain in turn."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from exporter.cluster.columns import Mask
from exporter.cluster.pods import REPLACEABLE
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import Topology
from exporter.trials.demands import Disruptions
from exporter.trials.drain import Drainer, evicted_from
from exporter.trials.failure import Failure, failure_of, worse
from exporter.trials.growth import grow
from exporter.trials.pool_limits import added_by_pool
from exporter.trials.screening import domains_at_risk
from exporter.trials.start import TrialStart
from exporter.trials.trial import Trial
from exporter.whatif.orders import PodOrder
from exporter.whatif.placer import MOST_ONE_BY_ONE
from exporter.whatif.steps import Progress, Steps, silently
from exporter.whatif.ties import NO_CONTROLLER, Ties

KEPT_FAILURES = 4  # each holds a what-if
NO_LOSS = ""  # stands for the case in which every domain is in place
_MOST_MOVES_ONCE_SHORT = 100_000  # pods that losses move a few at a time, where the verdict is known without them


@dataclass
class Played:
    """How one order went. Each case is a lost domain's name with a prefix, or NO_LOSS."""

    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)  # of every failure
    failures: dict[str, Failure] = field(default_factory=dict)  # the largest few, largest first
    least_room: dict[str, int] = field(default_factory=dict)
    pods_tried: dict[str, int] = field(default_factory=dict)
    unplaced_before_loss: int = 0  # not those that only waited for a drained node to come back

    def note(self, case: str, trial: Trial, failure: Failure | None) -> None:
        self.least_room[case], self.pods_tried[case] = trial.placer.least_room, trial.placer.pods_tried
        if failure:
            self.sizes[case] = failure.size
            ranked = sorted([*self.failures.items(), (case, failure)], key=lambda entry: entry[1].size, reverse=True)
            self.failures = dict(
                entry for rank, entry in enumerate(ranked) if rank < KEPT_FAILURES or entry[0] == NO_LOSS
            )


def case_of(domain: str) -> str:
    """Return the case for a lost domain. A label's value may be empty, so a prefix tells it from NO_LOSS."""
    return f"={domain}"


def domain_of(case: str) -> str:
    return case[1:]


class Player:
    def __init__(self, start: TrialStart, disruptions: Disruptions, progress: Progress = silently) -> None:
        self.start, self.disruptions, self.progress = start, disruptions, progress
        self.added_nodes: dict[str, int] = {}  # by pool: the most that any case of the first order needs
        self.on_loss: Callable[[str, Trial], None] = lambda _domain, _trial: None  # hears of each loss that is played
        self._drainer = Drainer(start, progress) if disruptions.drains else None
        self._ties = Ties(start.snapshot, disruptions.lose) if disruptions.lose else None
        self._tied_to_domain: dict[int, str] = {}
        self._screened: tuple[Snapshot, Mask, Mask | None] | None = None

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
        self._note_added_nodes(trial)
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
            self.start.diagnostics.note("no domain was lost, as pods lack room already")
            return played
        if until_failure:  # the fullest domain is the likeliest to fail
            domains = [domains[index] for index in (-displaced).argsort(kind="stable")]
        for done, domain in enumerate(domains):
            self.progress("Losing domains", done, len(domains))
            after, name = (yield from self.lose(trial, domain)), topology.names[domain]
            played.note(case_of(name), after, failure_of(after, name))
            self._note_added_nodes(after)
            if played.failures and until_failure:
                break
        return played

    def lose(self, trial: Trial, domain: int) -> Steps[Trial]:
        """Return a fork of the trial that has lost a domain, and has settled again."""
        key = self.disruptions.lose or ""
        topology, down = trial.snapshot.nodes.topology(key), (yield from self._staying_down(trial))
        after = trial.fork(trial.order.for_part(domain))
        if after.scale_up:
            after.scale_up.barred |= after.scale_up.autoscaler.pools.in_domain(key, topology.names[domain])
        after.remove_nodes(topology.domain == domain, down)
        yield from after.settle()
        self.on_loss(topology.names[domain], after)
        return after

    def _note_added_nodes(self, trial: Trial) -> None:
        if not trial.order.number:
            self.added_nodes = max(
                self.added_nodes, added_by_pool(trial.scale_up), key=lambda added: sum(added.values())
            )

    def _staying_down(self, trial: Trial) -> Steps[Mask]:
        """Return which pods are not replaced when their domain is lost."""
        if not (self._screened and self._screened[0] is trial.snapshot):
            assert self._ties
            labelled, flags = (
                trial.snapshot.nodes.topology(self.disruptions.lose or "").labelled,
                self.start.table.flags,
            )
            rows = evicted_from(trial.snapshot, labelled)
            tied = dict.fromkeys(rows[flags[rows] & REPLACEABLE == 0].tolist(), NO_CONTROLLER)
            for first in range(0, len(rows), 10_000):
                yield
                tied = (
                    self._ties.among(trial.snapshot.pods, rows[first : first + 10_000], trial.reaches_of_new_volumes)
                    | tied
                )
            if not trial.order.number:
                self._tied_to_domain = tied
            down = np.zeros(len(flags), np.bool_)
            down[list(tied)] = True
            self._screened = trial.snapshot, down, None
        return self._screened[1]

    def _domains_at_risk(self, trial: Trial, topology: Topology) -> Steps[list[int]]:
        """Return the domains whose loss is not proven safe."""
        down = yield from self._staying_down(trial)
        if (named := self.disruptions.domains) is not None:
            return [domain for domain, name in enumerate(topology.names) if name in named]
        assert self._screened
        if (at_risk := self._screened[2]) is None:
            rows = evicted_from(trial.snapshot, topology.labelled)
            at_risk = yield from domains_at_risk(trial, topology, rows[~down[rows]], self.progress)
            self._screened = trial.snapshot, down, at_risk
        domains: list[int] = np.flatnonzero(at_risk).tolist()
        return domains
