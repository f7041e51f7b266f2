"""The table of probes that `check --all` and `demo` print, and the lines that explain it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from exporter.model.words import agreeing, as_sentence, counted, counted_with, first_few
from exporter.outputs.document import Table
from exporter.outputs.summaries import worst_first
from exporter.probes.answer import ONE_PER_NODE, Answer
from exporter.probes.result import Result
from exporter.probes.verdict import MEANINGS, PEAK, State, shortage_of, state_of

_MOST_NAMED = 3
_NOTHING = "-"
_COLUMNS = ("Probe", "State", "Headroom", "Required", "Fit now", "Pending", "After a loss", "First limit")
_ONLY_IF_FILLED = ("Pending", "After a loss")
_SOURCES = {"spec": "minimum", "hpa": "HPA max", "replicas": "replicas", "surge": "rollout"}


def required_in_words(answer: Answer, source: str) -> str:
    """Return one requirement with its source, as in "34 (HPA max)"."""
    count = answer.required[source]
    if source == "nodes":
        return counted(count, "node")
    why = "next run" if source == "replicas" and answer.demand.is_for_next_run else _SOURCES[source]
    is_whole_job = source == "replicas" and answer.jobs and answer.jobs.pods.job.pods > 1
    return f"{_amount(answer, count)} ({'to start' if is_whole_job else why})"


def _amount(answer: Answer, count: int) -> str:
    if answer.jobs:
        return counted(count, answer.unit)
    return f"{count:,}" if answer.demand.nodes is None else counted(count, "node")


def _headroom(result: Result, answer: Answer) -> str:
    if answer.known_headroom is None:
        return "unknown"
    is_estimate = answer.is_estimate and answer.headroom and answer.counted_on != answer.fit_now
    basis = "at least " if answer.is_lower_bound and answer.headroom else "about " if is_estimate else ""
    has_other_doubts = len(result.doubts) > answer.is_estimate
    return basis + _amount(answer, answer.headroom) + " (not exact)" * has_other_doubts


def _first_limit(result: Result, answer: Answer) -> str:
    if shortage := shortage_of(result):
        return shortage.limited_by + f" ({shortage.instances:,} short at the HPAs' peak)" * (shortage.source == PEAK)
    return _NOTHING if answer.limited_by == ONE_PER_NODE else answer.limit_name


def _row(result: Result) -> dict[str, str]:
    answer, row = result.answer, {"Probe": "/".join(result.probe.key), "State": state_of(result).value}
    if answer is None:
        return row | {"First limit": result.problem}
    source, required = answer.requirement or ("", 0)
    losses = (f"{_amount(answer, loss.instances)} ({loss.domain})" for loss in result.failovers.values())
    return row | {
        "Headroom": _headroom(result, answer),
        "Required": required_in_words(answer, source) if required else "",
        "Fit now": _amount(answer, answer.fit_now),
        "Pending": f"{answer.pending_pods:,}" if answer.pending_pods else "",
        "After a loss": ", ".join(losses),
        "First limit": _first_limit(result, answer),
    }


def probes_table(results: Iterable[Result]) -> Table:
    """Return a row for each probe, the worst first."""
    ranked = worst_first(results)
    rows = list(map(_row, ranked))
    columns = [name for name in _COLUMNS if name not in _ONLY_IF_FILLED or any(row.get(name) for row in rows)]
    subject = "Workload" if all(result.probe.is_discovered for result in ranked) else "Probe"
    return Table([subject, *columns[1:]], [[row.get(name) or _NOTHING for name in columns] for row in rows])


def waiting_in_words(results: Iterable[Result]) -> Iterator[str]:
    """Say why a workload with Pending pods is not short."""
    for result in results:
        if (answer := result.answer) and answer.pending_pods and answer.growth_stop and answer.is_sufficient:
            now = as_sentence(f"{answer.more_fit(answer.fit_now)} now")
            waiting = counted_with(answer.pending_pods, "Pending pod", "is", "are")
            yield f"{'/'.join(result.probe.key)}: {now} {waiting} waiting for the autoscaler."


def legend(results: Sequence[Result]) -> Iterator[str]:
    """Explain the columns, and those of the table's entries that are easily misread."""
    answers = {"/".join(result.probe.key): result.answer for result in results if result.answer}
    yield "HEADROOM is how many more pods fit. A workload is short if that is less than REQUIRED."
    yield "FIRST LIMIT is what would stop further pods on today's nodes. It is no problem while the state is Ok."
    if any(answer.headroom < answer.instances for answer in answers.values()):
        yield "HEADROOM is below FIT NOW if pods from nodes that are down take the room, or if some pods cannot start."
    if any(state_of(result) is State.FULL for result in results):
        yield f"Full: {MEANINGS[State.FULL]}"
    if any(answer.demand.nodes is not None for answer in answers.values()):
        yield "For a DaemonSet, the figures count the nodes on which its pod fits."
    if any(answer.jobs for answer in answers.values()):
        yield "For a job with a queue or a gang, the figures count whole jobs that would get all their pods."
    if learnt := [name for name, answer in answers.items() if answer.demand.is_learnt]:
        whose = agreeing(len(learnt), "its", "their")
        yield f"The figures of {first_few(learnt, _MOST_NAMED)} come from {whose} pods, not from a pod template."
