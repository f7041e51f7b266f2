"""Renders the page's templates."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from time import time
from typing import Any, Generic, NamedTuple, TypeVar

import jinja2

from exporter.model.conditions import timestamp
from exporter.model.quantity import approximate_units, parse_stored_quantity, to_units
from exporter.model.words import as_sentence, counted, counted_with
from exporter.outputs.concerns import no_verdict_in_words, problem_key, share_in_words
from exporter.outputs.flavors_report import FLAVOR_COLUMNS, flavor_cells, flavor_findings, flavor_remarks
from exporter.outputs.obstacles import stop_in_words
from exporter.outputs.pools_report import NO_POOL, UNUSABLE, lines_of, price_in_words, remarks_on
from exporter.outputs.queued_jobs import jobs_in_words, queue_lines
from exporter.outputs.scenario_findings import by_reason, question_in_words, verdict_in_words
from exporter.outputs.urgency import urgency_of
from exporter.probes.answer import further_counts
from exporter.probes.sentences import in_words
from exporter.probes.verdict import MEANINGS, state_of
from exporter.queues.kueue import has_kueue

T = TypeVar("T")

ROWS_PER_PAGE = 100


def _ago(seconds: float) -> str:
    passed = max(0, int(time() - seconds))
    units = ((86_400, "day"), (3_600, "hour"), (60, "minute"))
    size, unit = next(((size, unit) for size, unit in units if passed >= 2 * size), (1, "second"))
    return f"{counted(passed // size, unit)} ago"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("exporter.outputs"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    count="{:,}".format,
    counted=counted,
    counted_with=counted_with,
    as_sentence=as_sentence,
    timestamp=timestamp,
    readable_time=lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC",
    ago=_ago,
    further_counts=further_counts,
    roughly=lambda text, name: approximate_units(name, to_units(name, parse_stored_quantity(text))),
    price=price_in_words,
)
_TEMPLATES.globals.update(
    {
        function.__name__: function
        for function in (
            *(lines_of, remarks_on, state_of, in_words, urgency_of, problem_key, stop_in_words),
            *(by_reason, question_in_words, verdict_in_words, no_verdict_in_words, share_in_words),
            *(flavor_cells, flavor_findings, flavor_remarks, queue_lines, jobs_in_words, has_kueue),
        )
    },
    FLAVOR_COLUMNS=FLAVOR_COLUMNS,
    MEANINGS=MEANINGS,
    NO_POOL=NO_POOL,
    UNUSABLE=UNUSABLE,
)


class Paged(NamedTuple, Generic[T]):
    rows: Sequence[T]
    total: int
    number: int
    pages: int


def page_of(rows: Sequence[T], number: int, size: int = ROWS_PER_PAGE) -> Paged[T]:
    pages = max(1, -(-len(rows) // size))
    number = min(max(number, 1), pages)
    return Paged(rows[(number - 1) * size : number * size], len(rows), number, pages)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def busy_page(root: str) -> str:
    return render("busy", root=root, outage=None, as_of=None)
