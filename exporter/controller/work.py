"""The counts and `survive` figures that are due, worked off in turns that the namespaces share equally."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import structlog

from exporter.cluster.snapshot import Snapshot
from exporter.controller.fair_share import FairShare
from exporter.controller.results import Results, Taken
from exporter.controller.surveys import Survey, Surveys
from exporter.model.errors import InputError
from exporter.probes.evaluation import evaluate
from exporter.probes.failover import Failover, worst_loss
from exporter.probes.result import losable_keys
from exporter.probes.spec import Probe, ProbeKey
from exporter.whatif.steps import Steps

log = structlog.get_logger()

_TURN_SECONDS = 0.01  # a turn ends with the first count or step that passes this
_COUNTS, _SURVIVE = "counts", "survive"
_HANDICAP_SECONDS_PER_FIGURE, _MAX_HANDICAP_SECONDS = 0.03, 1.5
_SHORTEST_CYCLE_SECONDS = 0.25
_PACED_SECONDS_PER_NAMESPACE = 0.5


@dataclass
class Backlog:
    """One namespace's work, oldest first. Its counts and its `survive` figures get equal time."""

    edited: dict[ProbeKey, float] = field(default_factory=dict)  # with when; these go before the other counts
    counts: dict[ProbeKey, None] = field(default_factory=dict)
    failovers: dict[tuple[ProbeKey, str], None] = field(default_factory=dict)
    under_way: tuple[Probe, Steps[None]] | None = None
    lanes: FairShare[str] = field(default_factory=FairShare)
    longest_turn: float = 0  # since it last had nothing to do

    @property
    def handicap(self) -> float:
        """A namespace with a long backlog lets short ones get a little ahead: they finish sooner, and it no later."""
        return min((len(self.counts) + len(self.failovers)) * _HANDICAP_SECONDS_PER_FIGURE, _MAX_HANDICAP_SECONDS)

    @property
    def waiting_lanes(self) -> dict[str, float]:
        is_waiting = {_COUNTS: self.edited or self.counts, _SURVIVE: self.under_way or self.failovers}
        return {lane: 0 for lane, waits in is_waiting.items() if waits}


class Work:
    def __init__(self, take_snapshot: Callable[[], Snapshot], results: Results) -> None:
        self.latest: Taken | None = None
        self.on_counted: Callable[[ProbeKey], object] = lambda _: None
        self._take_snapshot = take_snapshot
        self._results = results
        self._probes: Mapping[ProbeKey, Probe] = {}
        self._surviving: dict[str, Counter[str]] = {}  # by survive key: how many probes of each namespace name it
        self._backlogs: dict[str, Backlog] = {}  # only of the namespaces that have work
        self._parked: set[tuple[ProbeKey, str]] = set()  # until a survey ends
        self._namespaces: FairShare[str] = FairShare()
        self._surveys = Surveys()
        self._cycle_started = 0.0
        self._counting: dict[str, float] = {}  # seconds that each namespace's counts have taken in this cycle

    def follow(self, probes: Mapping[ProbeKey, Probe]) -> None:
        """New and edited probes become due at once."""
        before, self._probes, self._surviving = self._probes, probes, {}
        for key, probe in probes.items():
            if before.get(key) is not probe:
                self._backlog(key).edited[key] = time.monotonic()
            for topology_key in probe.spec.survive:
                self._surviving.setdefault(topology_key, Counter())[probe.namespace] += 1

    def drop(self) -> None:
        """Forget all that is due or under way: it is about a cluster that is out of date."""
        self.latest, self._backlogs, self._parked = None, {}, set()
        self._surveys.release()

    def start_cycle(self) -> None:
        """Every probe becomes due, on a new snapshot. One that is still waiting keeps its place."""
        self._cycle_started, self._counting = time.monotonic(), {}
        self._snapshot_since(self._cycle_started)
        for key in self._probes:
            self._backlog(key).counts[key] = None

    @property
    def is_idle(self) -> bool:
        return not self._backlogs

    @property
    def may_start_cycle(self) -> bool:
        """Whatever --interval says, work that is left over gets as much time as the cycle's counts have had.

        Otherwise the counts of 300 namespaces, due again and again, would leave one's `survive` a 300th of the time.
        Only so much of each namespace's time is matched, or a slow one would set the pace for all.
        """
        counting = sum(min(seconds, _PACED_SECONDS_PER_NAMESPACE) for seconds in self._counting.values())
        return self.is_idle or time.monotonic() - self._cycle_started >= _SHORTEST_CYCLE_SECONDS + 2 * counting

    def next_turn(self) -> tuple[str, Backlog]:
        namespace = self._namespaces.next({name: backlog.handicap for name, backlog in self._backlogs.items()})
        return namespace, self._backlogs[namespace]

    def take_turn(self, namespace: str, backlog: Backlog) -> None:
        lane, started = backlog.lanes.next(backlog.waiting_lanes), time.monotonic()
        step = self._count_next if lane == _COUNTS else self._advance_failover
        while step(backlog) and time.monotonic() - started < _TURN_SECONDS:
            pass
        seconds = time.monotonic() - started
        self._namespaces.charge(namespace, seconds)
        backlog.lanes.charge(lane, seconds)
        backlog.longest_turn = max(backlog.longest_turn, seconds)
        if lane == _COUNTS:
            self._counting[namespace] = self._counting.get(namespace, 0) + seconds
        if not backlog.waiting_lanes:
            del self._backlogs[namespace]
        if self.is_idle:
            self._surveys.release()

    def _backlog(self, key: ProbeKey) -> Backlog:
        return self._backlogs.get(key[0]) or self._backlogs.setdefault(key[0], Backlog())

    def _snapshot_since(self, at: float) -> Taken:
        if self.latest is None or self.latest.at < at:
            self.latest = Taken(self._take_snapshot(), time.monotonic())
        return self.latest

    def _count_next(self, backlog: Backlog) -> bool:
        """Returns whether there was one."""
        key = next(iter(backlog.edited or backlog.counts), None)
        if key is None:
            return False
        backlog.counts.pop(key, None)
        taken = self._snapshot_since(backlog.edited.pop(key, 0))  # an edit is often applied with its workload's
        if (probe := self._probes.get(key)) and self._results.count(probe, taken).answer:
            self._mark_due((key, each) for each in losable_keys(probe, taken.snapshot))
        self.on_counted(key)
        return True

    def _mark_due(self, failovers: Iterable[tuple[ProbeKey, str]]) -> None:
        for key, topology_key in failovers:
            self._backlog(key).failovers[key, topology_key] = None

    def _advance_failover(self, backlog: Backlog) -> bool:
        """Returns whether there was one."""
        if backlog.under_way is None:
            return self._start_failover(backlog)
        probe, steps = backlog.under_way
        if self._probes.get(probe.key) is probe:
            for _ in steps:
                return True
        backlog.under_way = None  # it is done, or the probe has been edited or deleted
        self._mark_due(self._parked)
        self._parked = set()
        return True

    def _start_failover(self, backlog: Backlog) -> bool:
        if not backlog.failovers:
            return False
        key, topology_key = due = next(iter(backlog.failovers))
        del backlog.failovers[due]
        if (probe := self._probes.get(key)) and topology_key in probe.spec.survive:
            if survey := self._surveys.join(key, topology_key, self._snapshot_since(0)):
                backlog.under_way = probe, self._survive(probe, survey)
            else:
                self._parked.add(due)
        return True

    def _survive(self, probe: Probe, survey: Survey) -> Steps[None]:
        if outcome := (yield from self._worst_loss(probe, survey)):
            self._results.put_failover(probe, survey.key, outcome, survey.taken)
        if survey.taken.at < (self._results.counted_at(probe) or 0):  # it is owed a figure as new as its count
            self._mark_due([(probe.key, survey.key)])

    def _worst_loss(self, probe: Probe, survey: Survey) -> Steps[Failover | str | None]:
        """The figure; or why there is none; or None where the probe's plain result says that already."""
        result, snapshot = self._results.of(probe), survey.taken.snapshot
        if not (result and result.answer and survey.losses.topology.names):
            return None
        try:
            answer = result.answer
            if self._results.counted_at(probe) != survey.taken.at:
                answer = evaluate(probe, snapshot).answer
                yield
            namespaces = self._surviving[survey.key]
            return (yield from worst_loss(answer, survey.losses, len(namespaces) * namespaces[probe.namespace]))
        except InputError as error:
            return str(error)
        except Exception as error:  # one probe must not take the others down, even through a fault of ours
            log.exception("the survive simulation failed", probe_namespace=probe.namespace, probe=probe.name)
            return f"the simulation failed with {type(error).__name__}; see the log"
