"""What `plan --removable` adds to the report."""

from collections.abc import Iterator, Sequence
from itertools import starmap

from exporter.advice.removable import Removal, Saving, ZoneLoss
from exporter.advice.removable_data import EPHEMERAL_VOLUME, HOST_PATH, LOCAL_VOLUME, ZONAL_VOLUME, LostData
from exporter.advice.removable_holds import Hold
from exporter.model.words import counted, first_few, joined
from exporter.outputs.document import Block, Listing, Table
from exporter.outputs.summaries import Json
from exporter.scenarios.result import headline, scenario_figures, verdict_in_words
from exporter.trials.outcome import EMPTY_DIR
from exporter.whatif.ties import NO_CONTROLLER

_MOST_NAMED = 3
_HOURS_PER_MONTH = 730
_LOSSES = {  # the gravest first
    LOCAL_VOLUME: "its local PersistentVolume",
    ZONAL_VOLUME: "its PersistentVolume remains, but no node could mount it",
    NO_CONTROLLER: "the pod itself, which no controller replaces",
    HOST_PATH: "whatever it wrote to a hostPath volume",
    EPHEMERAL_VOLUME: "its ephemeral volume",
    EMPTY_DIR: "its emptyDir; kubectl drain requires --delete-emptydir-data",
}


def _zone_loss_data(loss: ZoneLoss) -> Json:
    sides = loss._asdict().items()
    return {when: scenario_figures(outcome, listed=None) | {"message": headline(outcome)} for when, outcome in sides}


def removal_data(removal: Removal) -> Json:
    saving = removal.saving
    allocatable = {**saving.allocatable, "cpu": saving.allocatable["cpu"] / 1000}
    return {
        "removableNodes": list(removal.nodes),
        "keptNodes": [
            {"name": name, "reason": hold.reason.value, "message": hold.message} for name, hold in removal.kept.items()
        ],
        "removal": {
            "keepsHeadroom": removal.keeps_headroom,
            "saving": {
                "allocatable": allocatable,
                "pricePerHour": saving.price_per_hour,
                "unpricedNodes": saving.unpriced_nodes,
            },
            "lostData": [
                {
                    field: getattr(lost, field) or None
                    for field in ("node", "namespace", "kind", "name", "workload", "cause")
                }
                for lost in removal.lost_data
            ],
            "failedJobs": [{"namespace": namespace, "workload": job} for namespace, job in removal.failed_jobs],
            "addedNodes": [{"pool": pool, "nodes": nodes} for pool, nodes in removal.added_nodes.items()],
            "zoneLoss": _zone_loss_data(removal.zone_loss) if removal.zone_loss else None,
            "notes": list(removal.notes),
        },
    }


def _amount_in_words(resource: str, units: int) -> str:
    if resource not in ("cpu", "memory"):
        return f"{units:,} {resource}"
    amount, unit = (units / 1000, "cpu") if resource == "cpu" else (units / 2**30, "GiB of memory")
    return f"{f'{amount:,.1f}'.removesuffix('.0')} {unit}"


def _saving_in_words(saving: Saving) -> str:
    resources = joined(list(starmap(_amount_in_words, saving.allocatable.items())))
    if (price := saving.price_per_hour) is None:
        return f"That saves {resources}. Give --node-types with prices to see what these nodes cost."
    unpriced = f", plus {counted(saving.unpriced_nodes, 'node')} of unknown price" if saving.unpriced_nodes else ""
    return (
        f"That saves {resources}, which cost {price:,.2f} an hour ({price * _HOURS_PER_MONTH:,.0f} a month){unpriced}."
    )


def _lost_data_lines(lost_data: Sequence[LostData]) -> Iterator[str]:
    """Yield a line for each workload and cause, and one for all DaemonSets, since nearly every node has such data."""
    groups: dict[tuple[int, str, str], list[LostData]] = {}
    for lost in lost_data:
        if not lost.is_of_node:
            subject = f"{lost.namespace}/{lost.workload or f'{lost.kind.lower()}/{lost.name}'}"
            groups.setdefault((list(_LOSSES).index(lost.cause), subject, lost.cause), []).append(lost)
    for (_, subject, cause), own in sorted(groups.items()):
        where = [f"{lost.name} on {lost.node}" if lost.workload else f"on {lost.node}" for lost in own]
        yield f"{subject} ({first_few(where, _MOST_NAMED)}): {_LOSSES[cause]}"
    if of_nodes := sorted({f"{lost.namespace}/{lost.workload or lost.name}" for lost in lost_data if lost.is_of_node}):
        yield (
            f"{first_few(of_nodes, _MOST_NAMED)}: "
            "the hostPath or emptyDir data of the DaemonSet or static pod on each removed node"
        )


def _kept_table(removal: Removal) -> Table:
    names: dict[Hold, list[str]] = {}
    for name, hold in removal.kept.items():
        names.setdefault(hold, []).append(name)
    largest_first = sorted(names.items(), key=lambda entry: -len(entry[1]))
    rows = [(first_few(own, _MOST_NAMED), hold.reason.value, hold.message) for hold, own in largest_first]
    return Table(("Kept nodes", "Reason", "Message"), rows)


def removal_blocks(removal: Removal) -> Iterator[Block]:
    if removal.nodes:
        kept = "taking any workload's required headroom" if removal.keeps_headroom else "leaving pods Pending"
        nodes = counted(len(removal.nodes), "node")
        yield (
            f"{nodes} can be removed{' together' * (len(removal.nodes) > 1)} without {kept}: {', '.join(removal.nodes)}"
        )
        yield _saving_in_words(removal.saving)
        if not removal.keeps_headroom:
            yield "Headroom was not checked, so workloads may lack room to scale or to roll out afterwards."
    else:
        yield "None of the selected nodes can be removed."
    added = [f"pool {pool}: {counted(nodes, 'node')}" for pool, nodes in removal.added_nodes.items()]
    yield Listing("Nodes that the autoscaler would add instead (their cost is not deducted):", added)
    yield Listing("Data that would be lost:", list(_lost_data_lines(removal.lost_data)))
    yield Listing("Jobs that the evictions would make fail:", list(map("/".join, removal.failed_jobs)))
    if loss := removal.zone_loss:
        sides = {"With all nodes": loss.before, "After the removal": loss.after}
        lines = [f"{when}: {verdict_in_words(outcome)}" for when, outcome in sides.items()]
        yield Listing("The loss of a zone:", lines)
    yield _kept_table(removal)
    yield from removal.notes
