"""What `pools` prints, and what the page shows of how full the pools are."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from exporter.cluster.topology import ZONE
from exporter.model.quantity import is_bytes
from exporter.model.requests import is_extended
from exporter.model.words import agreeing, as_sentence, first_few, named
from exporter.outputs.document import as_text, table
from exporter.outputs.metrics import in_base_units
from exporter.outputs.summaries import Json
from exporter.pools.addable import Addable, Scaling
from exporter.pools.usage import CORE_RESOURCES, Amounts, ClusterUsage, Usage

BY_NODE = "node"  # in place of a label's key
NO_POOL, NO_LABEL = "(no pool)", "(none)"
UNUSABLE = (
    "UNUSABLE is the part of FREE that would be left over if each node were filled with pods like those in its pool."
)
_FIELDS = ("allocatable", "requested", "free", "unusable")
_BYTE_UNITS = (("Pi", 2**50), ("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))
_COLUMNS = (
    "Pool",
    "Part",
    "Nodes",
    "Price/hour",
    "Resource",
    "Allocatable",
    "Requested",
    "Free",
    "Unusable",
    "Can add",
)
_MOST_NAMED = 5


def _usage_data(usage: Usage, by: str | None, addable: Addable) -> Json:
    """Return one entry of the JSON. `by` is the label by which the pools are split, or BY_NODE, or None."""
    data: Json = {"name": usage.pool, "zone": usage.zone if by else None}
    if by == BY_NODE:
        data["node"] = usage.part
    elif by and by != ZONE:
        data["labels"] = {by: usage.part}
    data |= {"nodes": usage.nodes, "outOfServiceNodes": usage.out_of_service}
    for field in _FIELDS:
        data[field] = {name: in_base_units(name, getattr(amounts, field)) for name, amounts in usage.resources.items()}
    data["pricePerHour"] = usage.price_per_hour
    if not by:  # limits are of the whole pool
        data |= {"scaling": addable.scaling.value, "groups": list(addable.groups), "addable": None}
        if (most := addable.amounts) is not None:
            finite = (name for name in usage.resources if math.isfinite(most[name]))
            data["addable"] = {name: in_base_units(name, int(most[name])) for name in finite}
    return data


def pools_data(cluster: ClusterUsage, by: str | None) -> Json:
    listed = [_usage_data(usage, by, cluster.addable[usage.pool]) for usage in (cluster.parts if by else cluster.pools)]
    return {"pools": listed, "complete": not cluster.doubts, "notes": [*cluster.doubts, *cluster.notes]}


def readable(resource: str, units: float) -> str:
    """Format an amount to about three digits. Sums over nodes are seldom round in Kubernetes' own notation."""
    suffix, size = "", 1000 if resource == "cpu" else 1
    if is_bytes(resource):
        suffix, size = next((unit for unit in _BYTE_UNITS if units >= unit[1]), ("", 1))
    amount = units / size
    text = f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"
    return text + suffix


def _percent(part: int, whole: int) -> str:
    """Format a share. It is 0% or 100% only if that is exact, since either would otherwise hide something."""
    if not whole:
        return "-"
    rounded = round(100 * part / whole)
    return f"{min(max(rounded, 1), 99) if 0 < part < whole else rounded}%"


class Line(NamedTuple):
    """One resource of a pool, as people read it."""

    resource: str
    amounts: Amounts
    addable: str

    def text(self, field: str) -> str:
        return readable(self.resource, getattr(self.amounts, field))

    def with_share(self, field: str) -> str:
        return f"{self.text(field)} ({_percent(getattr(self.amounts, field), self.amounts.allocatable)})"


def addable_in_words(addable: Addable, resource: str) -> str:
    if addable.amounts is None or addable.scaling in (Scaling.FIXED, Scaling.BLOCKED):
        return "-" if addable.scaling is Scaling.FIXED else addable.scaling.lower()
    most = addable.amounts[resource]
    return readable(resource, most) if math.isfinite(most) else "no limit"


def lines_of(usage: Usage, addable: Addable) -> Iterator[Line]:
    """Yield the resources worth reading. Idle GPUs are among them, and disk space that no pod requests is not."""
    for resource, amounts in usage.resources.items():
        if resource in CORE_RESOURCES or amounts.requested or (is_extended(resource) and amounts.allocatable):
            yield Line(resource, amounts, addable_in_words(addable, resource))


def price_in_words(usage: Usage) -> str:
    return "unknown" if usage.price_per_hour is None else f"{usage.price_per_hour:,.3f}"


def remarks_on(cluster: ClusterUsage) -> Iterator[str]:
    """Yield what a reader must know beside the table."""
    out = [
        f"{usage.out_of_service:,} in {f'pool {usage.pool}' if usage.pool else 'no pool'}"
        for usage in cluster.pools
        if usage.out_of_service
    ]
    if out:
        yield f"Cordoned or unready nodes, whose free room is all unusable: {first_few(out, _MOST_NAMED)}."
    by_problem: dict[tuple[Scaling, str], list[str]] = {}
    for usage in cluster.pools:
        if (addable := cluster.addable[usage.pool]).problem:
            by_problem.setdefault((addable.scaling, addable.problem), []).append(usage.pool or NO_POOL)
    for (scaling, problem), names in by_problem.items():
        pools = named("pool", names, _MOST_NAMED)
        stuck = f"{pools} {agreeing(len(names), 'is', 'are')} stuck"
        what = stuck if scaling is Scaling.BLOCKED else f"it is unknown how far {pools} can grow"
        yield as_sentence(f"{what}: {problem}")
    yield from map(as_sentence, cluster.notes)


def pools_text(cluster: ClusterUsage, by: str | None) -> str:
    if not cluster.pools:
        return "The cluster has no nodes."
    usages = cluster.parts if by else cluster.pools
    rows = [
        {
            "Pool": usage.pool or NO_POOL,
            "Part": usage.part or NO_LABEL,
            "Nodes": "" if number else f"{usage.nodes:,}",
            "Price/hour": "" if number else price_in_words(usage),
            "Resource": line.resource,
            "Allocatable": line.text("allocatable"),
            "Requested": line.with_share("requested"),
            "Free": line.text("free"),
            "Unusable": line.with_share("unusable"),
            "Can add": line.addable,
        }
        for usage in usages
        for number, line in enumerate(lines_of(usage, cluster.addable[usage.pool]))
    ]
    is_shown = {
        "Part": bool(by),
        "Nodes": by != BY_NODE,
        "Price/hour": any(usage.price_per_hour is not None for usage in usages),
        "Can add": not by and any(row["Can add"] != "-" for row in rows),
    }
    columns = [column for column in _COLUMNS if is_shown.get(column, True)]
    header = [(by or "").rpartition("/")[2] if column == "Part" else column for column in columns]
    listing = table(header, ([row[column] for column in columns] for row in rows))
    return f"{listing}\n\n{as_text([UNUSABLE, *remarks_on(cluster)])}"
