"""The counts, `survive` figures and census of Pending pods that are due, in turns that namespaces share equally."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import structlog

from exporter.cluster.snapshot import Snapshot
from exporter.controller.fair_share import FairShare
from exporter.controller.results import Results, Taken
from exporter.controller.surveys import Survey, Surveys
from exporter.model.errors import InputError
from exporter.pending.audit import Audit
from exporter.probes.failover import Failover, worst_loss
from exporter.probes.pipeline import evaluate
from exporter.probes.result import losable_keys
from exporter.probes.spec import Probe, ProbeKey
from exporter.queues.census import queue_census
from exporter.whatif.steps import Steps, finish

log = structlog.get_logger()

_TURN_SECONDS = 0.025  # a turn ends with the first count or step that passes this
_COUNTS, _SURVIVE, _PENDING = "counts", "survive", "pending"
_CLUSTER = ""  # takes its turns like a namespace
_HANDICAP_SECONDS_PER_FIGURE, _MAX_HANDICAP_SECONDS = 0.03, 1.5
_SHORTEST_CYCLE_SECONDS = 0.25
_PACED_SECONDS_PER_NAMESPACE = 0.5


@dataclass
class Agenda:
    """One namespace's work, oldest first. Its counts and its `survive` figures get equal time."""

    edited: dict[ProbeKey, float] = field(default_factory=dict)  # with when; these go before the other counts
    counts: dict[ProbeKey, None] = field(default_factory=dict)
    failovers: dict[tuple[ProbeKey, str], None] = field(default_factory=dict)
    under_way: tuple[Probe, Steps[None]] | None = None
    census: Steps[None] | None = None  # only the cluster's agenda has one
    lanes: FairShare[str] = field(default_factory=FairShare)
    longest_turn: float = 0  # since it last had nothing to do

    @property
    def handicap(self) -> float:
        """How far short agendas may get ahead of this one. They finish sooner, and it no later."""
        return min((len(self.counts) + len(self.failovers)) * _HANDICAP_SECONDS_PER_FIGURE, _MAX_HANDICAP_SECONDS)

    @property
    def waiting_lanes(self) -> dict[str, float]:
        is_waiting = {
            _COUNTS: self.edited or self.counts,
            _SURVIVE: self.under_way or self.failovers,
            _PENDING: self.census,
        }
        return {lane: 0 for lane, waits in is_waiting.items() if waits}


class Work:
    def __init__(self, take_snapshot: Callable[[], Snapshot], results: Results, audit: Audit) -> None:
        self.latest: Taken | None = None
        self.on_counted: Callable[[ProbeKey], object] = lambda _: None
        self._take_snapshot = take_snapshot
        self._results = results
        self._audit = audit
        self._probes: Mapping[ProbeKey, Probe] = {}
        self._surviving: dict[str, Counter[str]] = {}  # by survive key: how many probes of each namespace name it
        self._agendas: dict[str, Agenda] = {}  # only of the namespaces that have work
        self._parked: set[tuple[ProbeKey, str]] = set()  # until a survey ends
        self._namespaces: FairShare[str] = FairShare()
        # The namespaces in the order of their turns. They are ranked again once work is added or left unfinished.
        self._line: deque[str] = deque()
        self._surveys = Surveys()
        self._cycle_started = 0.0
        self._version_warning = ""
        self._counting: dict[str, float] = {}  # seconds that each namespace's counts have taken in this cycle

    def follow(self, probes: Mapping[ProbeKey, Probe]) -> None:
        """Make new and edited probes due at once."""
        before, self._probes, self._surviving = self._probes, probes, {}
        for key, probe in probes.items():
            if before.get(key) is not probe:
                # A discovered one has been seen in the latest snapshot already.
                self._agenda(key).edited[key] = 0 if probe.is_discovered else time.monotonic()
            for topology_key in probe.spec.survive:
                self._surviving.setdefault(topology_key, Counter())[probe.namespace] += 1

    def drop(self) -> None:
        """Forget all that is due or under way: it is about a cluster that is out of date."""
        self.latest, self._agendas, self._parked = None, {}, set()
        self._line.clear()
        self._surveys.release()
        self._audit.forget()

    def start_cycle(self, now: float) -> None:
        """Every probe becomes due, on a new snapshot. One that is still waiting keeps its place."""
        self._cycle_started, self._counting = now, {}
        self._line.clear()
        taken = self.snapshot_since(self._cycle_started)
        if not taken.snapshot.pods.table.pending and _CLUSTER not in self._agendas:
            finish(self._take_census(taken))
        else:
            self._agendas.setdefault(_CLUSTER, Agenda(census=self._take_census(taken)))
        for key in self._probes:
            self._agenda(key).counts[key] = None

    @property
    def is_idle(self) -> bool:
        return not self._agendas

    @property
    def has_counts_waiting(self) -> bool:
        return any(agenda.edited or agenda.counts for agenda in self._agendas.values())

    @property
    def may_start_cycle(self) -> bool:
        """Whether a cycle may start. Work that is left over first gets as much time as the counts have had.

        Otherwise the counts of 300 namespaces, due again and again, would leave one's `survive` a 300th of the time.
        Only so much of each namespace's time is matched, or a slow one would set the pace for all.
        """
        counting = sum(min(seconds, _PACED_SECONDS_PER_NAMESPACE) for seconds in self._counting.values())
        return self.is_idle or time.monotonic() - self._cycle_started >= _SHORTEST_CYCLE_SECONDS + 2 * counting

    def next_turn(self) -> tuple[str, Agenda]:
        if not self._line:
            self._line += self._namespaces.in_order({name: agenda.handicap for name, agenda in self._agendas.items()})
        namespace = self._line.popleft()
        return namespace, self._agendas[namespace]

    def take_turn(self, namespace: str, agenda: Agenda) -> None:
        lane, started = agenda.lanes.next(agenda.waiting_lanes), time.monotonic()
        step = {_COUNTS: self._count_next, _SURVIVE: self._advance_failover, _PENDING: self._advance_census}[lane]
        while step(agenda) and time.monotonic() - started < _TURN_SECONDS:
            pass
        seconds = time.monotonic() - started
        self._namespaces.charge(namespace, seconds)
        agenda.lanes.charge(lane, seconds)
        agenda.longest_turn = max(agenda.longest_turn, seconds)
        if lane == _COUNTS:
            self._counting[namespace] = self._counting.get(namespace, 0) + seconds
        if agenda.waiting_lanes:
            self._line.clear()
        else:
            del self._agendas[namespace]
        if self.is_idle:
            self._surveys.release()
            self._results.evaluator.release()

    def _agenda(self, key: ProbeKey) -> Agenda:
        """Return the agenda to which work for this probe is about to be added."""
        self._line.clear()
        return self._agendas.get(key[0]) or self._agendas.setdefault(key[0], Agenda())

    def snapshot_since(self, at: float) -> Taken:
        if self.latest is None or self.latest.at < at:
            self.latest = Taken(replace(self._take_snapshot(), overdue=self._audit.overdue), time.monotonic())
            if (warning := self.latest.snapshot.version.warning) not in ("", self._version_warning):
                log.warning(warning)
            self._version_warning = warning
        return self.latest

    def _advance_census(self, agenda: Agenda) -> bool:
        for _ in agenda.census or ():
            return True
        agenda.census = None
        return False

    def _take_census(self, taken: Taken) -> Steps[None]:
        before, queues = self._audit.overdue or frozenset(), None
        try:
            queues = queue_census(taken.snapshot)
        except Exception:  # one job must not hide the Pending pods, even through a fault of ours
            log.exception("classifying the queued jobs failed")
        try:
            census = yield from self._audit.look(taken.snapshot, taken.at, queues.rows if queues else ())
            self._results.put_census(census, queues, taken)
        except Exception:  # one pod must not take the probes down, even through a fault of ours
            log.exception("explaining the Pending pods failed")
        namespaces = {namespace for namespace, _ in (self._audit.overdue or frozenset()) - before}
        for key, probe in self._probes.items() if namespaces else ():
            if probe.namespace in namespaces and probe.spec.workload_ref:
                self._agenda(key).edited[key] = time.monotonic()

    def _count_next(self, agenda: Agenda) -> bool:
        """Returns whether there was one."""
        key = next(iter(agenda.edited or agenda.counts), None)
        if key is None:
            return False
        agenda.counts.pop(key, None)
        taken = self.snapshot_since(agenda.edited.pop(key, 0))  # an edit is often applied with its workload's
        if (probe := self._probes.get(key)) and self._results.count(probe, taken).answer:
            self._mark_due((key, topology_key) for topology_key in losable_keys(probe, taken.snapshot))
        self.on_counted(key)
        return True

    def _mark_due(self, failovers: Iterable[tuple[ProbeKey, str]]) -> None:
        for key, topology_key in failovers:
            self._agenda(key).failovers[key, topology_key] = None

    def _advance_failover(self, agenda: Agenda) -> bool:
        """Returns whether there was one."""
        if agenda.under_way is None:
            return self._start_failover(agenda)
        probe, steps = agenda.under_way
        if self._probes.get(probe.key) is probe:
            for _ in steps:
                return True
        agenda.under_way = None  # it is done, or the probe has been edited or deleted
        self._mark_due(self._parked)
        self._parked = set()
        return True

    def _start_failover(self, agenda: Agenda) -> bool:
        if not agenda.failovers:
            return False
        key, topology_key = due = next(iter(agenda.failovers))
        del agenda.failovers[due]
        if (probe := self._probes.get(key)) and topology_key in probe.spec.survive:
            if survey := self._surveys.join(key, topology_key, self.snapshot_since(0)):
                agenda.under_way = probe, self._survive(probe, survey)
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
        if not (result and result.answer and snapshot.nodes.topology(survey.key).names):
            return None
        try:
            answer = result.answer
            if self._results.counted_at(probe) != survey.taken.at:
                answer = evaluate(probe, snapshot).answer
                yield
            namespaces = self._surviving[survey.key]
            sharers = len(namespaces) * namespaces[probe.namespace]
            return (yield from worst_loss(answer, probe.workload, survey.losses(answer.count_on), sharers))
        except InputError as error:
            return str(error)
        except Exception as error:  # one probe must not take the others down, even through a fault of ours
            log.exception("the survive simulation failed", probe_namespace=probe.namespace, probe=probe.name)
            return f"the simulation failed with {type(error).__name__}; see the exporter's log"
