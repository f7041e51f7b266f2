"""What the overview leads with: everything that needs attention, worst first, each with the next step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from exporter.advice.next_steps import Step, details_command
from exporter.discover.peak import PEAK_SCENARIO
from exporter.model.conditions import NOT_SYNCED, STALE
from exporter.model.words import counted
from exporter.outputs.metrics import ExporterStats
from exporter.outputs.overview import by_cause, by_unknown
from exporter.outputs.result_store import Published
from exporter.pools.pool import PoolState
from exporter.probes.result import Result
from exporter.probes.sentences import in_words, unknown_in_words
from exporter.probes.verdict import State, shortage_of, state_of
from exporter.scenarios.result import ScenarioResult, headline, tight_in_words
from exporter.trials.verdict import FITS, SHORT, TIGHT

PENDING, BLOCKED, SET_UP = "Pending", PoolState.BLOCKED.value, "Setup"
# Pods that have no node come before what only may happen, and that before what is not known.
_ORDER = (
    *(State.EXHAUSTED, State.REFUSED, PENDING, State.LOW, State.AT_RISK, SHORT, BLOCKED, TIGHT),
    *(SET_UP, State.NOT_READY, State.UNKNOWN),
)


@dataclass(frozen=True)
class Concern:
    state: str
    text: str
    probes: Sequence[Result] = ()  # the steps are for the first
    steps: Sequence[Step] = ()
    search: str = ""  # that finds all the probes


class Attention(NamedTuple):
    headline: str
    concerns: list[Concern]


def _of_probes(results: list[Result]) -> Iterator[Concern]:
    for common_cause in by_cause(results):
        probes = [result for result, _ in common_cause.short]
        state = min(map(state_of, probes), key=_ORDER.index)
        text = f"{common_cause.sentence} {len(probes):,} probes fall short." if probes[1:] else in_words(probes[0])
        yield Concern(state, text, probes, search=f"{common_cause.cause} {common_cause.where}".strip())
    without_answer: dict[str, list[Result]] = {}
    for result in results:
        state = state_of(result)
        if state is State.NOT_READY:
            without_answer.setdefault(result.reason, []).append(result)
        elif state.is_short and result.severity != "Info" and not shortage_of(result):
            yield Concern(state, in_words(result), [result])
    for reason, probes in without_answer.items():
        has_details = reason not in (NOT_SYNCED, STALE) and not (
            probes[0].probe.is_discovered and probes[0].probe.problem
        )
        steps = [Step("Read the cause:", details_command(probes[0].probe))] * has_details
        text = f"{len(probes):,} probes have no answer: {reason}." if probes[1:] else in_words(probes[0])
        yield Concern(State.NOT_READY, text, probes, steps, f"{State.NOT_READY} {reason}")
    for unknown, probes in by_unknown(results).items():
        text = in_words(probes[0])
        if probes[1:]:
            text = f"{unknown_in_words(unknown)} So it is unknown whether {len(probes):,} probes have enough room."
        steps = [Step("Read why:", details_command(probes[0].probe))]
        yield Concern(State.UNKNOWN, text, probes, steps, State.UNKNOWN)


def _of_scenario(result: ScenarioResult) -> Iterator[Concern]:
    scenario, outcome = result.scenario, result.outcome
    command = f"kubectl describe cscenario {scenario.name}"
    if scenario.is_discovered and scenario is not PEAK_SCENARIO:  # its alerts are info, and the page has a table
        return
    if scenario.is_discovered:
        command = "capacity-exporter plan --scale hpa-max"
    if outcome is None:
        text = f"Scenario {scenario.name} has no verdict: {result.reason}."
        if result.reason != NOT_SYNCED:
            yield Concern(State.NOT_READY, text, steps=[Step("Read the cause:", command)])
    elif scenario.is_discovered:
        for pool, pods in outcome.tight_pools.items():
            text = f"With every HPA at its maximum, {tight_in_words(pool, pods)}."
            yield Concern(TIGHT, text, steps=[Step("Nothing is short now. See an order that fails:", command)])
    elif outcome.verdict != FITS and result.severity != "Info":
        # A doubt may quote a template.
        words = headline(outcome) if outcome.verdict == SHORT or outcome.is_by_order else "a fit cannot be promised"
        yield Concern(
            outcome.verdict,
            f"In scenario {scenario.name}, {words}.",
            steps=[Step("See who lacks room, and why:", command)],
        )


def _of_pending_pods(published: Published, results: list[Result], namespace: str) -> Iterator[Concern]:
    """Yield concerns for Pending pods, except those of a workload that is listed with its cause already."""
    untold: dict[str, int] = {}
    for (name, _, _), pods in published.census.pods.items() if published.census else ():
        untold[name] = untold.get(name, 0) + pods
    told = {
        (result.probe.namespace, result.probe.spec.workload_ref): result.answer
        for result in results
        if shortage_of(result)
    }
    for (name, _), answer in told.items():
        untold[name] = untold.get(name, 0) - ((answer and answer.pending_pods) or 0)
    for name, pods in sorted(untold.items(), key=lambda entry: -entry[1]):
        if pods > 0 and namespace in ("", name):
            step = Step("See what would place them:", f"capacity-exporter pending -n {name}")
            yield Concern(PENDING, f"The scheduler finds no node for {counted(pods, 'pod')} in {name}.", steps=[step])


def _of_the_cluster(published: Published, stats: ExporterStats) -> Iterator[Concern]:
    for result in published.scenarios.values():
        yield from _of_scenario(result)
    for pool in published.pools:
        if pool.state is not PoolState.GROWING:
            what = "cannot grow" if pool.state is PoolState.BLOCKED else "is unknown"
            yield Concern(pool.state.value, f"Pool {pool.name} {what}: {pool.message}.")
    for text in stats.discovery_gaps:
        yield Concern(SET_UP, f"Some workloads have no probe: {text}.")
    if stats.outdated_crds:
        step = Step("Helm does not upgrade CRDs. From this release's source, run:", "kubectl apply -f deploy/crd.yaml")
        yield Concern(SET_UP, " ".join(stats.outdated_crds.values()), steps=[step])


def attention(published: Published, stats: ExporterStats, results: list[Result], namespace: str) -> Attention:
    """Return what the page lists as needing attention. `results` are the namespace's, or all, worst first."""
    concerns = [*_of_probes(results), *_of_pending_pods(published, results, namespace)]
    concerns += () if namespace else _of_the_cluster(published, stats)
    short = sum(state_of(result).is_short and result.severity != "Info" for result in results)
    if stats.source.silent_since():
        lead = "The cluster's present state is unknown"
    elif short:
        lead = f"{short:,} of {counted(len(results), 'probe')} {'falls' if short == 1 else 'fall'} short"
    elif concerns:
        lead = f"{counted(len(concerns), 'thing')} {'need' if concerns[1:] else 'needs'} attention"
    elif published.snapshot is None:
        lead = "The cluster has not been read yet"
    else:
        lead = "Nothing needs attention" if results else "There are no probes"
    return Attention(lead, sorted(concerns, key=lambda concern: _ORDER.index(concern.state)))
