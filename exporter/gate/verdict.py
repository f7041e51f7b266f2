"""The gate's verdict, from whether the release rolls out and from each workload's headroom afterwards."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from exporter.cluster.snapshot import Snapshot
from exporter.gate.baseline import Trouble, is_worse, new_doubts, troubles, without_release
from exporter.gate.standings import Standing, Standings, StandingsByOrder, standing_key, surveyor_for
from exporter.model.words import counted, first_few
from exporter.probes.spec import Probe, ProbeKey
from exporter.scenarios.evaluation import Plan
from exporter.scenarios.result import headline, tight_in_words
from exporter.trials.outcome import Outcome, outcome_of
from exporter.trials.verdict import FITS, SHORT, TIGHT
from exporter.whatif.steps import finish

# Work is counted in workloads and not in seconds, so that the same cluster always gets the same verdict.
_WORKLOADS_IN_ALL_ORDERS, _FEWEST_ORDERS, _MOST_ORDERS = 2_000, 2, 24
_MOST_NAMED = 3
_BEST_FIRST = (FITS, TIGHT, SHORT)


@dataclass(frozen=True)
class GateRules:
    requires_headroom: bool = False
    only_new: bool = False
    probes: Sequence[Probe] = ()  # written ones, which take the place of their workloads' discovered probes
    subject: ProbeKey | None = None  # a workload that must not be short, whatever it was before


class HeadroomChange(NamedTuple):
    namespace: str
    workload: str
    before: Standing | None  # None for a new workload
    after: Standing
    fails: bool


@dataclass(frozen=True)
class Gate:
    verdict: str
    message: str  # follows the verdict
    before: Outcome | None = None  # of the same question without the release, where only new trouble counts
    troubles: Sequence[Trouble] = ()
    headroom: Sequence[HeadroomChange] = ()  # of the release's workloads and those that are short, failing ones first


@dataclass
class _Findings:
    """What fails the gate in one order."""

    changes: list[HeadroomChange]
    doubts: list[str] = field(default_factory=list)

    @property
    def short(self) -> list[HeadroomChange]:
        return [change for change in self.changes if change.fails and change.after.lacking]


def _fails(key: ProbeKey, before: Standing | None, after: Standing, rules: GateRules, *, is_own: bool) -> bool:
    if key == rules.subject:
        return bool(after.lacking or after.is_unknown)
    # A placeholder's Pending pods raise no alert, but a release whose own stay Pending has not rolled out.
    if is_own and after.unplaced > (before.unplaced if rules.only_new and before else 0):
        return True
    if not (rules.only_new and before):
        return after.alerts and bool(after.lacking or after.is_unknown)
    return after.alerts and (after.is_worse_than(before) or (after.is_unknown and (is_own or not before.is_unknown)))


def _findings(before: Standings, after: Standings, own: set[ProbeKey], rules: GateRules) -> _Findings:
    changes = [
        HeadroomChange(*key, earlier, later, _fails(key, earlier, later, rules, is_own=key in own))
        for key, later in after.workloads.items()
        for earlier in [before.workloads.get(key)]
        if key in own or later.lacking or later.is_unknown
    ]
    changes.sort(key=lambda change: (not change.fails, change[:2] not in own))
    unknown = [
        f"{change.namespace}/{change.workload}" for change in changes if change.fails and change.after.is_unknown
    ]
    doubts = [f"the headroom of {first_few(unknown, _MOST_NAMED)} is unknown"] * bool(unknown) + after.gaps
    doubts += (
        f"with every HPA at its maximum, {tight_in_words(pool, pods)}"
        for pool, pods in after.tight_pools.items()
        if not rules.only_new or pods > before.tight_pools.get(pool, 0)
    )
    return _Findings(changes, doubts)


def _judge_headroom(plan: Plan, baseline: Plan, rules: GateRules) -> tuple[str, _Findings]:
    """Return whether the workloads have their headroom in every order, in some or in none, and one order's findings."""
    surveyor, own = surveyor_for(rules.probes), set(map(standing_key, plan.demands.released))
    before, after = StandingsByOrder(baseline.player(), surveyor), StandingsByOrder(plan.player(), surveyor)
    first = _findings(earlier := before.in_order(0), later := after.in_order(0), own, rules)
    orders = max(_FEWEST_ORDERS, min(_MOST_ORDERS, _WORKLOADS_IN_ALL_ORDERS // max(len(later.workloads), 1)))
    doubtful = first
    for number in range(1, orders):
        plan.progress("Counting the headroom afterwards", number, orders)
        is_kind = bool(first.short)  # the further orders try to contradict the first
        earlier = before.in_order(number, is_kind=is_kind) if rules.only_new else earlier
        found = _findings(earlier, after.in_order(number, is_kind=is_kind), own, rules)
        if bool(found.short) != bool(first.short):
            return TIGHT, found if found.short else first
        if found.doubts and not doubtful.doubts:
            doubtful = found
    return (SHORT, first) if first.short else (TIGHT if doubtful.doubts else FITS, doubtful)


def _headroom_in_words(verdict: str, findings: _Findings, rules: GateRules) -> str:
    if short := [f"{change.namespace}/{change.workload}" for change in findings.short]:
        lack = "may lack" if verdict == TIGHT else "lack" if short[1:] else "lacks"
        by_order = ", depending on the order of placement" * (verdict == TIGHT)
        return f"afterwards {first_few(short, _MOST_NAMED)} {lack} the required headroom{by_order}"
    if findings.doubts:
        return findings.doubts[0]
    return "no workload's shortage grows" if rules.only_new else "every workload then has its required headroom"


def _judge_rollout(plan: Plan, before: Outcome | None, after: Outcome) -> tuple[str, str]:
    """Return the verdict on the pods themselves, and its sentence. With `before`, only what is new counts."""
    if before is None or after.verdict == FITS or is_worse(before, after):
        return after.verdict, headline(after)
    if doubts := new_doubts(plan, before, after):
        return (
            TIGHT,
            f"the release leaves no additional pods Pending in the simulation, but that is not certain: {doubts[0]}",
        )
    return FITS, "the release leaves no additional pods Pending"


def judge_gate(plan: Plan, outcome: Outcome, cluster: Snapshot, rules: GateRules) -> Gate:
    """Judge a release whose own `outcome` is known."""
    baseline = without_release(plan, cluster)
    before = finish(outcome_of(baseline.player())) if rules.only_new and not rules.subject else None
    verdict, message = _judge_rollout(plan, before, outcome)
    changes: list[HeadroomChange] = []
    if rules.requires_headroom:
        of_headroom, findings = _judge_headroom(plan, baseline, rules)
        changes, words = findings.changes, _headroom_in_words(of_headroom, findings, rules)
        if verdict == FITS and any(change.after.unplaced for change in findings.short):
            message = "every pod finds a node except some of negative priority"
        if verdict != SHORT and (of_headroom != FITS or verdict == FITS):
            message = f"{message}, {'but' if verdict == FITS != of_headroom else 'and'} {words}"
        verdict = max(verdict, of_headroom, key=_BEST_FIRST.index)
    return Gate(verdict, message, before, troubles(before, outcome) if before else (), changes)


def short_already(gate: Gate) -> str:
    """Return a sentence about the shortages that are not the release's doing; empty if there is none."""
    workloads = sum(bool(change.after.lacking and change.after.alerts) and not change.fails for change in gate.headroom)
    return f"{counted(workloads, 'workload')} would be short without this release too." if workloads else ""
