"""Plays a whole scenario in one order: growth, then drains, then the loss of each domain in turn."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from exporter.cluster.columns import Mask
from exporter.cluster.pods import REPLACEABLE
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.topology import Topology
from exporter.scenarios.demands import TooLargeError
from exporter.scenarios.drain import Drainer, evicted_from, mask_of
from exporter.scenarios.failure import Failure, failure_of, worse
from exporter.scenarios.growth import grow
from exporter.scenarios.orders import PodOrder
from exporter.scenarios.pool_limits import added_by_pool
from exporter.scenarios.scheduling import MOST_ONE_BY_ONE
from exporter.scenarios.screening import domains_at_risk
from exporter.scenarios.setting import Disruptions, Setting
from exporter.scenarios.trial import Trial
from exporter.whatif.steps import Progress, Steps
from exporter.whatif.ties import NO_CONTROLLER, Ties

MAX_MOVES = 100_000  # pods that are displaced a few at a time, in one order
KEPT_FAILURES = 4  # each holds a what-if
NO_LOSS = -1  # stands for the scenario with every domain in place


@dataclass
class Played:
    """By lost domain, or NO_LOSS."""

    sizes: dict[int, tuple[int, int]] = field(default_factory=dict)  # of every failure
    failures: dict[int, Failure] = field(default_factory=dict)  # the largest few, largest first
    least_room: dict[int, int] = field(default_factory=dict)
    moved: dict[int, int] = field(default_factory=dict)
    unplaced_before_loss: int = 0  # not those that only waited for a drained node to come back

    def note(self, case: int, trial: Trial, failure: Failure | None) -> None:
        self.least_room[case], self.moved[case] = trial.least_room, trial.moved
        if failure:
            self.sizes[case] = failure.size
            ranked = sorted([*self.failures.items(), (case, failure)], key=lambda each: each[1].size, reverse=True)
            self.failures = dict(
                each for index, each in enumerate(ranked) if index < KEPT_FAILURES or each[0] == NO_LOSS
            )


def _check_moves(pods: int, what: str, advice: str) -> None:
    if pods > MAX_MOVES:
        raise TooLargeError(f"{what} moves {pods:,} pods a few at a time; the limit is {MAX_MOVES:,}, so {advice}")


class Player:
    def __init__(self, setting: Setting, disruptions: Disruptions, progress: Progress) -> None:
        self.setting = setting
        self.disruptions = disruptions
        self._cases: dict[str, int] = {}  # by domain. An autoscaler adds other domains in each order
        self.added_nodes: dict[str, int] = {}  # by pool: the most that any case of the first order needs
        self._progress = progress
        self._drainer = Drainer(setting, progress) if disruptions.drains else None
        self._ties = Ties(setting.snapshot, disruptions.lose) if disruptions.lose else None
        self._tied: dict[int, str] = {}
        self._screened: tuple[Snapshot, Mask, Mask] | None = None
        for each in disruptions.drains:
            if each.batch and len(each.nodes) > each.batch:
                pods = len(evicted_from(setting.snapshot, mask_of(each.nodes, setting.snapshot.nodes)))
                if pods * each.batch <= MOST_ONE_BY_ONE * len(each.nodes):
                    _check_moves(pods, "the drain", "drain fewer nodes, or more at a time")

    @property
    def domain_names(self) -> list[str]:
        """By case."""
        return list(self._cases)

    @property
    def tied(self) -> dict[int, str]:
        """As the first order found them."""
        return (self._drainer.tied if self._drainer else {}) | self._tied

    def play(self, order: PodOrder, cases: Collection[int] | None = None) -> Steps[Played]:
        """Only these cases, if some are named."""
        trial, played = Trial(self.setting, order), Played()
        failure = yield from grow(trial)
        for each in self.disruptions.drains:
            assert self._drainer
            failure = worse(failure, (yield from self._drainer.drain(trial, each)))
        played.note(NO_LOSS, trial, failure)
        self._note_added_nodes(trial)
        played.unplaced_before_loss = trial.count_pods(trial.unplaced)
        if (key := self.disruptions.lose) and (cases is None or set(cases) != {NO_LOSS}):
            yield from self._lose_each(trial, key, cases, played)
        return played

    def _note_added_nodes(self, trial: Trial) -> None:
        if not trial.order.number:
            self.added_nodes = max(self.added_nodes, added_by_pool(trial.scale_up), key=lambda each: sum(each.values()))

    def _screen(self, trial: Trial, topology: Topology, *, is_wanted: bool) -> Steps[tuple[Mask, Mask]]:
        """The pods that stay down with their domain, and the domains that are not proven safe."""
        if self._screened and self._screened[0] is trial.snapshot:
            return self._screened[1:]
        assert self._ties
        rows, flags = evicted_from(trial.snapshot, topology.labelled), self.setting.table.flags
        tied = dict.fromkeys(rows[flags[rows] & REPLACEABLE == 0].tolist(), NO_CONTROLLER)
        for start in range(0, len(rows), 10_000):
            yield
            tied = self._ties.among(rows[start : start + 10_000], trial.reaches_of_new_volumes) | tied
        if not trial.order.number:
            self._tied = tied
        down = np.zeros(len(flags), np.bool_)
        down[list(tied)] = True
        if not is_wanted:
            return down, np.ones(len(topology.values), np.bool_)
        at_risk = yield from domains_at_risk(trial, topology, rows[~down[rows]], self._progress)
        if trial.snapshot is self.setting.snapshot:
            self._screened = trial.snapshot, down, at_risk
        return down, at_risk

    def _lose_each(self, trial: Trial, key: str, cases: Collection[int] | None, played: Played) -> Steps[None]:
        topology = trial.snapshot.nodes.topology(key)
        case_of = [self._cases.setdefault(name, len(self._cases)) for name in topology.names]
        domain_of = {case: domain for domain, case in enumerate(case_of)}
        down, at_risk = yield from self._screen(trial, topology, is_wanted=cases is None)
        domains = (
            np.flatnonzero(at_risk).tolist()
            if cases is None
            else [domain_of[each] for each in cases if each in domain_of]
        )
        displaced = topology.count(trial.snapshot.pods.node[evicted_from(trial.snapshot, topology.labelled)])[domains]
        moves = int(displaced[displaced <= MOST_ONE_BY_ONE].sum())
        if played.sizes and moves > MAX_MOVES:
            self.setting.diagnostics.note("no domain was lost, as pods lack room already")
            return
        _check_moves(moves, "losing each domain that is at risk", "lose a key with larger domains")
        for done, domain in enumerate(domains):
            self._progress("Losing domains", done, len(domains))
            after = trial.fork(trial.order.for_part(domain))
            if after.scale_up:
                after.scale_up.barred |= after.scale_up.autoscaler.pools.in_domain(key, topology.names[domain])
            after.remove_nodes(topology.domain == domain, down)
            yield from after.settle()
            played.note(case_of[domain], after, failure_of(after, topology.names[domain]))
            self._note_added_nodes(after)
