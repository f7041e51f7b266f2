"""What a gate adds to a report: where the workloads stand before and after the release."""

from collections.abc import Iterator

from exporter.gate.standings import Standing
from exporter.gate.verdict import Gate, HeadroomChange, short_already
from exporter.outputs.document import Block, Listing, Table
from exporter.outputs.summaries import Json
from exporter.scenarios.result import headline, scenario_figures, verdict_in_words
from exporter.trials.outcome import Outcome


def _in_words(standing: Standing | None) -> str:
    if standing is None:
        return "new"
    room = "" if standing.headroom is None else f": headroom {standing.headroom:,}"
    return f"{standing.state.value}{room}{f', requires {standing.required:,}' if room and standing.required else ''}"


def _result(change: HeadroomChange) -> str:
    if change.fails:
        return "fails"
    is_well = not (change.after.lacking or change.after.is_unknown)
    return "passes" if is_well else "no worse" if change.after.alerts else "severity Info"


def gate_blocks(gate: Gate, after: Outcome) -> Iterator[Block]:
    if gate.before:
        sides = {"Before": gate.before, "After": after}
        yield Listing("", [f"{when} the release: {verdict_in_words(outcome)}" for when, outcome in sides.items()])
    yield Table(
        ("Subject", "Problem", "Before", "After", "Gate"),
        [(*trouble, "fails" if trouble.after > trouble.before else "no worse") for trouble in gate.troubles],
    )
    yield Table(
        ("Workload", "Before", "After", "Gate"),
        [
            (
                f"{change.namespace}/{change.workload}",
                _in_words(change.before),
                _in_words(change.after),
                _result(change),
            )
            for change in gate.headroom
        ],
    )
    failing = (change for change in gate.headroom if change.fails)
    yield Listing(
        "After the release:", [f"{each.namespace}/{each.workload}: {each.after.explanation}" for each in failing]
    )
    yield from filter(None, [short_already(gate)])


def _fields(standing: Standing | None) -> Json | None:
    if standing is None:
        return None
    return {
        "state": standing.state.value,
        "headroom": standing.headroom,
        "required": standing.required,
        "lacking": standing.lacking,
        "summary": standing.explanation,
    }


def gate_data(gate: Gate) -> Json:
    data: Json = {"verdict": gate.verdict, "message": gate.message}
    if gate.before:
        data["before"] = scenario_figures(gate.before, listed=None) | {"message": headline(gate.before)}
    data["headroom"] = [
        change._asdict() | {"before": _fields(change.before), "after": _fields(change.after)}
        for change in gate.headroom
    ]
    return data
