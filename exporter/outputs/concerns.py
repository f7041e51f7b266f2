"""What the overview leads with: everything that needs attention, the most urgent first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from exporter.advice.step import Step, details_command
from exporter.discover.peak import PEAK_SCENARIO
from exporter.model.conditions import NOT_SYNCED, STALE
from exporter.model.words import agreeing, as_sentence, counted, joined
from exporter.outputs.metrics import ExporterStats
from exporter.outputs.obstacles import FIX_FOR_STUCK_POOL
from exporter.outputs.overview import CommonCause
from exporter.outputs.queued_jobs import blocked_in_words, blocked_jobs, outside_queues, without_probes_of
from exporter.outputs.result_store import Published
from exporter.outputs.scenario_findings import (
    CommonReason,
    Finding,
    by_reason,
    findings_in,
    is_only_doubted,
    verdict_in_words,
)
from exporter.outputs.scenario_sizing import plan_command
from exporter.outputs.urgency import Severity, Urgency, When, of_pending_pods, urgency_of
from exporter.outputs.waiting_pods import Waiting, by_probe_key
from exporter.pools.pool import PoolState
from exporter.probes.result import BAD_ANNOTATION, Result
from exporter.probes.sentences import in_words, unknown_in_words
from exporter.probes.verdict import State, shortage_of, state_of, unknown_of
from exporter.queues.census import JobGroup
from exporter.scenarios.result import ScenarioResult, tight_in_words
from exporter.trials.outcome import Outcome
from exporter.trials.verdict import FITS, TIGHT

_NOUNS = {Severity.CRITICAL: "critical problem", Severity.WARNING: "warning", Severity.INFO: "minor problem"}
_MORE_TIME = Step("Give the exporter more CPU, or raise --max-staleness, so that the evaluation ends in time.")


@dataclass(frozen=True)
class Concern:
    urgency: Urgency
    state: str  # of the probe or scenario, if it is about one
    text: str
    title: str = ""  # where it is not about one probe or scenario
    steps: Sequence[Step] = ()  # where they need no simulation
    probes: Sequence[Result] = ()  # the most urgent first. The steps are for that one
    waiting: Sequence[Waiting] = ()
    scenario: ScenarioResult | None = None
    reasons: Sequence[CommonReason] = ()  # of the scenario


def problem_key(result: Result) -> str:
    """Return what the probes of one concern have in common. As in the alerts, that includes the severity."""
    if (urgency := urgency_of(result)) is None:
        return ""
    if shortage := shortage_of(result):
        return f"{urgency.severity}/{shortage.cause}/{shortage.where}"
    if unknown := unknown_of(result):
        return f"{urgency.severity}/{State.UNKNOWN}/{unknown.reason}/{unknown.where}"
    return f"{urgency.severity}/{'/'.join(result.probe.key) if result.answer else result.reason}"


def plain_steps(result: Result) -> list[Step]:
    """Return the step for a problem for which no simulation finds a fix."""
    if not urgency_of(result) or result.reason in (NOT_SYNCED, BAD_ANNOTATION):  # the sentence says all there is to say
        return []
    return [_MORE_TIME if result.reason == STALE else Step("Read the details:", details_command(result.probe))]


def _of_alike_probes(probes: list[Result], waiting: list[Waiting]) -> Concern:
    first, urgencies = probes[0], list(filter(None, map(urgency_of, probes)))
    urgency = urgencies[0]._replace(pods=sum(each.pods for each in urgencies if each.when is urgencies[0].when))
    title, text, steps = "", in_words(first), []
    if first.answer is None:
        title, steps = f"{len(probes):,} probes have no answer.", plain_steps(first)
    elif unknown := unknown_of(first):
        title = f"{unknown_in_words(unknown)} That affects {len(probes):,} probes."
        steps = plain_steps(first)
    elif probes[1:]:
        short = [(result, shortage) for result in probes if (shortage := shortage_of(result))]
        title = f"{CommonCause(*short[0][1][:2], short).sentence} That affects {len(probes):,} probes."
    return Concern(urgency, state_of(first), text, title if probes[1:] else "", steps, probes, waiting)


def _of_probes(results: list[Result], waiting: list[Waiting]) -> Iterator[Concern]:
    alike: dict[str, list[Result]] = {}
    for result in results:
        if key := problem_key(result):
            alike.setdefault(key, []).append(result)
    by_probe = by_probe_key(waiting)
    for probes in alike.values():
        yield _of_alike_probes(probes, by_probe.get(probes[0].probe.key, []) if shortage_of(probes[0]) else [])


def _of_pending_pods(waiting: list[Waiting]) -> Iterator[Concern]:
    """Yield a concern for each namespace and reason, except for the workloads that are listed with a shortage."""
    alike: dict[object, list[Waiting]] = {}
    for each in waiting:
        if not any(map(shortage_of, each.probes)):
            alike.setdefault((each.group.namespace, each.group.reason), []).append(each)
    for groups in alike.values():
        pods = sum(each.pods for each in groups)
        title = f"{counted(pods, 'pod')} in {groups[0].group.namespace} {agreeing(pods, 'is', 'are')} Pending."
        yield Concern(of_pending_pods(pods), "", "", title, waiting=groups)


def _of_blocked_jobs(group: JobGroup) -> Concern:
    """CapacityQueueJobsBlocked is a warning, whoever the jobs belong to."""
    pods = sum(len(job.rows) + job.uncreated or 1 for job in group.jobs)
    step = Step("See the reason in full, and what would help:", f"capacity-exporter pending -n {group.namespace}")
    return Concern(Urgency(Severity.WARNING, When.NOW, pods), group.state, *blocked_in_words(group), [step])


def steps_without_verdict(result: ScenarioResult, published: Published) -> list[Step]:
    scenario = result.scenario
    if result.reason in (NOT_SYNCED, STALE):
        return [_MORE_TIME] * (result.reason == STALE)
    if scenario.is_discovered:
        return [Step("Ask the same question yourself:", plan_command(scenario, published.snapshot, []))]
    return [Step("Read the cause:", f"kubectl describe cscenario {scenario.name}")]


def no_verdict_in_words(result: ScenarioResult) -> str:
    """The result's own problem may quote a template."""
    return {
        NOT_SYNCED: "The scenario has not been evaluated yet.",
        STALE: "The scenario's last verdict is too old to show.",
        "InvalidSpec": "The scenario's spec is invalid.",
        "NotFound": "The scenario names a node, a label or a workload that does not exist.",
        "TooComplex": "The scenario is too large to evaluate.",
    }.get(result.reason, "Evaluating the scenario failed. The exporter's log says why.")


def _unlisted_cases(outcome: Outcome) -> str:
    """An outcome names the workloads of its worst case only. Say in which other cases further ones may fall short."""
    if any(domain != outcome.lost_domain for domain, _ in outcome.short_domains):
        return "after another loss"
    if outcome.nodes_out:
        return "at another step of the drain"
    return "in another order of placement" if outcome.is_by_order else ""


def share_in_words(outcome: Outcome, findings: Sequence[Finding], namespace: str) -> str:
    """Say what a scenario does to one namespace. `findings` are that namespace's."""
    if not findings:
        if outcome.verdict == FITS or is_only_doubted(outcome):
            return verdict_in_words(outcome)
        if cases := _unlisted_cases(outcome):
            return f"Nothing in {namespace} falls short in the worst case, but something may {cases}."
        return "Only other namespaces fall short."
    own = [shortfall for shortfall in outcome.shortfalls if shortfall.namespace == namespace]
    if not own:
        return ""  # its first finding says it all
    when = f"If {outcome.lost_domain} is lost, " if outcome.lost_domain else ""
    pods, verb = sum(shortfall.pods for shortfall in own), "might" if outcome.is_by_order else "would"
    return f"{when}{counted(pods, 'pod')} of {counted(len(own), 'workload')} in {namespace} {verb} not run."


def _of_scenario(
    result: ScenarioResult, published: Published, namespace: str, pools: Collection[str]
) -> Iterator[Concern]:
    scenario, outcome, severity = result.scenario, result.outcome, Severity(result.severity)
    if outcome is None:
        if result.reason != NOT_SYNCED:
            is_minor = scenario.is_discovered and scenario is not PEAK_SCENARIO
            urgency = Urgency(Severity.INFO if is_minor else Severity.WARNING, When.UNKNOWN)
            steps = steps_without_verdict(result, published)
            yield Concern(urgency, State.NOT_READY, no_verdict_in_words(result), steps=steps, scenario=result)
    elif scenario is PEAK_SCENARIO:  # what is certain to fall short is told by the workloads' probes
        for pool, pods in outcome.tight_pools.items():
            if not namespace or pool in pools:
                text = f"With every HPA at its maximum, {tight_in_words(pool, pods)}."
                yield Concern(Urgency(severity, When.WHAT_IF, pods), TIGHT, text, scenario=result)
    else:
        findings = findings_in(outcome, published.snapshot, namespace)
        text = share_in_words(outcome, findings, namespace) if namespace else verdict_in_words(outcome)
        if findings:
            pods = sum(each.pods for each in outcome.shortfalls if namespace in ("", each.namespace))
            urgency = Urgency(severity, When.WHAT_IF, pods or findings[0].pods)
            state = "" if outcome.verdict == FITS else outcome.verdict
            yield Concern(urgency, state, text, scenario=result, reasons=by_reason(findings))
        elif is_only_doubted(outcome):
            yield Concern(Urgency(severity, When.UNKNOWN), outcome.verdict, text, scenario=result)
        elif _unlisted_cases(outcome) and severity is not Severity.INFO:
            yield Concern(Urgency(Severity.INFO, When.UNKNOWN), outcome.verdict, text, scenario=result)


def _of_pools(published: Published, results: list[Result], namespace: str) -> Iterator[Concern]:
    """A pool that cannot grow is a warning if a probe counts on it."""
    stops = (result.answer.growth_stop for result in results if result.answer)
    counted_on = {stop.pool for stop in stops if stop}
    for pool in published.pools:
        if pool.state is not PoolState.GROWING and (pool.name in counted_on or not namespace):
            severity, text = Severity.WARNING if pool.name in counted_on else Severity.INFO, as_sentence(pool.message)
            if pool.state is PoolState.BLOCKED:
                title = f"Pool {pool.name} is stuck."
                yield Concern(Urgency(severity, When.HEADROOM), "", text, title, [Step(FIX_FOR_STUCK_POOL)])
            else:
                title = f"It is unknown how far pool {pool.name} can grow."
                yield Concern(Urgency(severity, When.UNKNOWN), "", text, title)


def _of_the_setup(stats: ExporterStats) -> Iterator[Concern]:
    urgency = Urgency(Severity.WARNING, When.UNKNOWN)
    for text in stats.discovery_gaps:
        yield Concern(urgency, "", "", f"Some workloads have no probe: {text}.")
    if stats.outdated_crds:
        step = Step("Helm does not upgrade CRDs. From this release's source, run:", "kubectl apply -f deploy/crd.yaml")
        yield Concern(urgency, "", " ".join(stats.outdated_crds.values()), "A CRD is missing or outdated.", [step])


def concerns_in(
    published: Published,
    stats: ExporterStats,
    results: list[Result],
    waiting: list[Waiting],
    namespace: str,
    pools: Collection[str],
) -> list[Concern]:
    """List the concerns of a namespace, or with none of the cluster. The probes, pods and pools are that one's."""
    blocked = blocked_jobs(published, namespace)
    concerns = [
        *_of_probes(without_probes_of(blocked, results), waiting),
        *_of_pending_pods(outside_queues(waiting, published)),
        *map(_of_blocked_jobs, blocked),
    ]
    for result in published.scenarios.values():
        concerns += _of_scenario(result, published, namespace, pools)
    concerns += (*_of_pools(published, results, namespace), *_of_the_setup(stats))
    return sorted(concerns, key=lambda concern: concern.urgency.order)


def concerns_in_words(concerns: Sequence[Concern]) -> list[str]:
    """Count the concerns of each severity, the worst first."""
    found = Counter(concern.urgency.severity for concern in concerns)
    return [counted(found[severity], noun) for severity, noun in _NOUNS.items() if found[severity]]


def headline_for(concerns: Sequence[Concern]) -> str:
    if urgent := [concern for concern in concerns if concern.urgency.severity is not Severity.INFO]:
        return joined(concerns_in_words(urgent))
    return f"No warnings, but {concerns_in_words(concerns)[0]}" if concerns else ""
