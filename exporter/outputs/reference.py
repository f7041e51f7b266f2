"""Rewrites the tables of the metric reference: `python -m exporter.outputs.reference docs/metrics.md`."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from exporter.outputs.metrics import (
    CLUSTER_METRICS,
    EXPORTER_METRICS,
    POOL_METRICS,
    PROBE_METRICS,
    QUEUE_METRICS,
    RANK,
    SCENARIO_METRICS,
    USAGE_METRICS,
    MetricSpec,
)

_HEADER = "| Name | Labels | Meaning |"
_TABLE = re.compile(rf"^{re.escape(_HEADER)}(\n\|.*)*", re.MULTILINE)
_IN_ORDER: tuple[Iterable[MetricSpec[Any]], ...] = (
    (*PROBE_METRICS, RANK),
    SCENARIO_METRICS,
    USAGE_METRICS,
    POOL_METRICS,
    (*CLUSTER_METRICS, *QUEUE_METRICS),
    EXPORTER_METRICS,
)


def _table(rows: Iterable[MetricSpec[Any]]) -> str:
    lines = [_HEADER, "|---|---|---|"]
    for row in rows:
        labels = ", ".join(f"`{label}`" for label in row.labels)
        name = f"`{row.name}`{' †' * bool(row.if_discovered)}"
        lines.append(f"| {name} | {labels} | {row.help} |")
    return "\n".join(lines)


def with_current_tables(page: str) -> str:
    tables = list(map(_table, _IN_ORDER))
    page = _TABLE.sub(lambda _: tables.pop(0), page)
    assert not tables, "the page lacks a table"
    return page


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_tables(path.read_text()))
