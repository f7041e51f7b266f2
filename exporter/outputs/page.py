"""The page for people: all probes, and one probe's room per node."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

import jinja2

from exporter.model.quantity import approximate_units, parse_quantity, to_units
from exporter.outputs.summaries import Json
from exporter.probes.answer import further_counts

ROWS_PER_PAGE = 100
_LABELLED_BARS = 12  # the columns of .labels in base.html
_SEPARATE_BARS = 120  # up to here each node has its own bar; beyond, nodes of equal room merge into steps

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("exporter.outputs"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["count"] = "{:,}".format
_TEMPLATES.filters["further_counts"] = further_counts
_TEMPLATES.filters["roughly"] = lambda text, name: approximate_units(name, to_units(name, parse_quantity(text)))


@dataclass(frozen=True)
class Bar:
    start: int
    nodes: int
    instances: int
    label: str


@dataclass(frozen=True)
class Group:
    title: str
    nodes: int
    instances: int
    bars: list[Bar]


def _bars(nodes: list[Json], *, separate: bool) -> list[Bar]:
    bars: list[Bar] = []
    start = 0
    for _, run in groupby(nodes, key=lambda node: node["name" if separate else "instances"]):
        alike = list(run)
        label = alike[0]["name"] if len(alike) == 1 else f"{len(alike):,} nodes, each"
        bars.append(Bar(start, len(alike), alike[0]["instances"], label))
        start += len(alike)
    return bars


def _title(node: Json) -> str:
    return ", ".join(stop["message"] for stop in node["stoppedBy"]) or "nothing"


def overview_page(overview: Json) -> str:
    return _TEMPLATES.get_template("overview.html").render(overview, root="./")


def probe_page(probe: Json, search: str, page: int) -> str:
    nodes = probe.get("nodes", [])
    by_title: dict[str, list[Json]] = {}
    for node in nodes:
        by_title.setdefault(_title(node), []).append(node)
    widest = max(map(len, by_title.values()), default=0)
    groups = [
        Group(title, len(each), sum(node["instances"] for node in each), _bars(each, separate=widest <= _SEPARATE_BARS))
        for title, each in by_title.items()
    ]
    found = [node for node in nodes if search.lower() in f"{node['name']} {_title(node)}".lower()]
    pages = max(1, -(-len(found) // ROWS_PER_PAGE))
    page = min(max(page, 1), pages)
    return _TEMPLATES.get_template("probe.html").render(
        root="../../",
        probe=probe,
        groups=sorted(groups, key=lambda group: (-group.instances, -group.nodes)),
        widest=max(widest, _LABELLED_BARS),
        labelled=widest <= _LABELLED_BARS,
        gap=0.12 if widest <= _SEPARATE_BARS else 0,
        tallest=max((node["instances"] for node in nodes), default=0) or 1,
        rows=found[(page - 1) * ROWS_PER_PAGE : page * ROWS_PER_PAGE],
        found=len(found),
        search=search,
        page=page,
        pages=pages,
    )
