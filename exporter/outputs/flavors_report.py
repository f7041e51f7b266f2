"""What `pools` and the page say of each flavor's quota against its nodes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import groupby

from exporter.model.words import agreeing, as_sentence, joined, named
from exporter.outputs.document import as_text, table
from exporter.outputs.metrics import in_base_units
from exporter.outputs.pools_report import addable_in_words, readable
from exporter.outputs.summaries import Json
from exporter.queues.flavor_room import FlavorRoom, FlavorRooms, Verdict

FLAVOR_COLUMNS = ("Flavor", "Nodes", "Resource", "Quota", "Nodes hold", "Can add", "Result")
_NODES_HOLD = (
    "QUOTA is Kueue's nominal quota in all ClusterQueues and Cohorts. NODES HOLD is what is allocatable on the "
    "flavor's nodes, less what pods outside Kueue request and what is free on cordoned or unready nodes."
)
_MOST_NAMED = 5


def _data(row: FlavorRoom) -> Json:
    can_add = int(row.can_add) if row.can_add is not None and math.isfinite(row.can_add) else None
    excess = {Verdict.EXCEEDS: row.excess, Verdict.UNKNOWN: None, Verdict.NOT_OFFERED: None}.get(row.verdict, 0)
    amounts = {"quota": row.quota, "allocatable": row.allocatable, "nodesHold": row.room}
    amounts_or_unknown = amounts | {"addable": can_add, "excess": excess}
    return {
        "flavors": list(row.flavors),
        "resource": row.resource,
        "nodes": row.nodes,
        **{name: amount and in_base_units(row.resource, amount) for name, amount in amounts_or_unknown.items()},
        "scaling": row.addable.scaling.value,
        "sharesNodesWith": list(row.shares_with),
        "verdict": row.verdict.value,
    }


def flavors_data(rooms: FlavorRooms) -> Json:
    """Return the keys that Kueue adds to the JSON of `pools`. A cluster without it gets none."""
    if not any(rooms):
        return {}
    return {"flavorQuotas": list(map(_data, rooms.rows)), "flavorNotes": list(_gaps(rooms))}


def flavor_cells(row: FlavorRoom) -> list[str]:
    """Return a row's text under FLAVOR_COLUMNS."""
    result = {
        Verdict.FITS: "fits",
        Verdict.FITS_AFTER_GROWTH: "fits once pools grow",
        Verdict.EXCEEDS: f"{readable(row.resource, row.excess)} too much",
        Verdict.UNKNOWN: "exceeds today's nodes",
        Verdict.NO_LIMIT: "taken as no limit",
        Verdict.NOT_OFFERED: "on no node",
    }[row.verdict]
    amounts = (readable(row.resource, amount) for amount in (row.quota, row.room))
    more = addable_in_words(row.addable, row.resource)
    return [" + ".join(row.flavors), f"{row.nodes:,}", row.resource, *amounts, more, result]


def _findings(rooms: FlavorRooms) -> Iterator[str]:
    def key(row: FlavorRoom) -> tuple[tuple[str, ...], Verdict]:
        return row.flavors, row.verdict

    for (flavors, verdict), alike in groupby(sorted(rooms.rows, key=key), key):
        rows, subject = list(alike), named("flavor", list(flavors), _MOST_NAMED)
        resources, first = joined([row.resource for row in rows]), rows[0]
        has = agreeing(len(flavors), "has", "share nodes, and together have")
        more = f"{subject} {has} more quota for {resources} than {agreeing(len(flavors), 'its', 'their')} nodes"
        if verdict is Verdict.EXCEEDS and not (first.nodes or first.can_add):
            yield f"no node has the labels of {subject}, so the jobs that Kueue admits there stay Pending"
        elif verdict is Verdict.EXCEEDS:
            grown = ", even after the autoscaler has added nodes" * any(row.can_add for row in rows)
            yield f"{more} can hold{grown}. Kueue can admit jobs that stay Pending: lower the quota, or add nodes"
        elif verdict is Verdict.UNKNOWN:
            yield f"{more} hold today, and it is unknown how far they can grow: {first.addable.problem}"
        elif verdict is Verdict.NOT_OFFERED:
            derived = "unless Kueue derives that from other resources or from device claims"
            yield f"{subject} has quota for {resources}, which no node offers. Its jobs stay Pending, {derived}"


def _gaps(rooms: FlavorRooms) -> Iterator[str]:
    if missing := list(rooms.missing):
        subject, number = named("ResourceFlavor", missing, _MOST_NAMED), len(missing)
        does, it = agreeing(number, "does", "do"), agreeing(number, "it", "one")
        yield f"{subject} {does} not exist, so a ClusterQueue that names {it} admits no job."
    if rooms.doubt:
        yield as_sentence(f"Kueue's quota is not {'fully ' * bool(rooms.rows)}compared with the nodes: {rooms.doubt}")


def flavor_findings(rooms: FlavorRooms) -> list[str]:
    return [*map(as_sentence, _findings(rooms)), *_gaps(rooms)]


def flavor_remarks(rooms: FlavorRooms) -> Iterator[str]:
    """Yield what a reader must know beside the table."""
    if rooms.rows:
        yield _NODES_HOLD
    if sharing := sorted({row.flavors[0] for row in rooms.rows if row.shares_with}):
        yield as_sentence(f"{named('flavor', sharing, _MOST_NAMED)} share nodes, so their rows do not add up")


def flavors_text(rooms: FlavorRooms) -> str:
    listing = table(FLAVOR_COLUMNS, map(flavor_cells, rooms.rows)) if rooms.rows else ""
    return f"{listing}\n\n{as_text([*flavor_remarks(rooms), *flavor_findings(rooms)])}".strip()
