"""One probe's room on each node, grouped by what stops the next pod."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from exporter.outputs.summaries import Json

_NAMED_BARS = 12  # up to here each node of a group has a line with its name
_SEPARATE_BARS = 120  # up to here each node has its own bar; beyond, nodes of equal room merge into steps


@dataclass(frozen=True)
class Bar:
    start: int
    nodes: int
    instances: int
    label: str


@dataclass(frozen=True)
class NodeGroup:
    title: str
    nodes: int
    instances: int
    bars: list[Bar]


class NodeChart(NamedTuple):
    groups: list[NodeGroup]
    widest: int  # the nodes of the largest group
    tallest: int

    @property
    def has_names(self) -> bool:
        return self.widest <= _NAMED_BARS

    @property
    def gap(self) -> float:
        return 0.12 if self.widest <= _SEPARATE_BARS else 0


def _title(node: Json) -> str:
    return ", ".join(stop["message"] for stop in node["stoppedBy"]) or "nothing"


class NodeFilter(NamedTuple):
    search: str = ""
    stopped_by: str = ""  # a group's whole title, since one title can be a part of another

    def matches(self, node: Json) -> bool:
        title = _title(node)
        return self.stopped_by in ("", title) and self.search.lower() in f"{node['name']} {title}".lower()


def _bars(nodes: list[Json], *, separate: bool) -> list[Bar]:
    bars: list[Bar] = []
    start = 0
    for _, run in groupby(nodes, key=lambda node: node["name" if separate else "instances"]):
        alike = list(run)
        label = alike[0]["name"] if len(alike) == 1 else f"{len(alike):,} nodes, each"
        bars.append(Bar(start, len(alike), alike[0]["instances"], label))
        start += len(alike)
    return bars


def node_chart(nodes: list[Json]) -> NodeChart:
    by_title: dict[str, list[Json]] = {}
    for node in nodes:
        by_title.setdefault(_title(node), []).append(node)
    widest = max(map(len, by_title.values()), default=0)
    groups = [
        NodeGroup(
            title,
            len(members),
            sum(node["instances"] for node in members),
            _bars(members, separate=widest <= _SEPARATE_BARS),
        )
        for title, members in by_title.items()
    ]
    groups.sort(key=lambda group: (-group.instances, -group.nodes))
    return NodeChart(groups, widest, max((node["instances"] for node in nodes), default=0) or 1)
