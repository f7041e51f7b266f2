"""What `pending` prints."""

from __future__ import annotations

from exporter.cluster.pending import Stage
from exporter.cluster.snapshot import Snapshot
from exporter.model.errors import printable
from exporter.model.quantity import format_units
from exporter.outputs.summaries import Json
from exporter.pending.groups import PREEMPTING, REFUSED, RETRYING, UNEXPLAINED_STATE, Group
from exporter.pending.remedies import Remedy
from exporter.pending.wording import without_tail

_NAMED_PODS = 3
_HEADLINES = {
    REFUSED: "refused",
    UNEXPLAINED_STATE: "refused, although the exporter would place them",
    PREEMPTING: "waiting for pods that they preempted to leave",
    RETRYING: "about to be tried again, and there is room now",
    Stage.NOT_TRIED: "not tried yet",
    Stage.GATED: "held back by a scheduling gate",
    Stage.OTHER_SCHEDULER: "waiting for another scheduler",
}


def group_data(snapshot: Snapshot, group: Group, remedies: list[Remedy] | None) -> Json:
    table, first = snapshot.pods.table, group.rows[0]
    return {
        "namespace": group.namespace,
        "workload": group.workload or None,
        "count": len(group.rows),
        "pods": [table.pending[row].name for row in group.rows],
        "state": str(group.state),
        "refused": group.reason is not None,
        "reason": group.reason.label if group.reason else None,
        "resource": group.reason.resource or None if group.reason else None,
        "message": group.message or None,
        "schedulerMessage": without_tail(table.pending[first].message) or None,
        "requests": {name: format_units(name, amount) for name, amount in table.shape_of(first).requests.items()},
        "remedies": None
        if remedies is None
        else [{"kind": each.kind, "text": each.text, "places": each.places, **each.details} for each in remedies],
    }


def group_text(group: Json) -> str:
    count, names = group["count"], group["pods"]
    subject = f"{group['namespace']}/{group['workload'] or (names[0] if count == 1 else '(no controller)')}"
    lines = [f"{subject}: {count} pod(s) {_HEADLINES[group['state']]}"]
    more = f" and {count - _NAMED_PODS} more" if count > _NAMED_PODS else ""
    lines.append(f"  Pods: {', '.join(names[:_NAMED_PODS])}{more}")
    ours, theirs = group["message"], group["schedulerMessage"]
    if ours:
        lines.append(f"  {ours}")
    if theirs and theirs != ours and group["state"] != Stage.GATED:
        lines.append(f"  The scheduler last said: {theirs}")
    if group["state"] == UNEXPLAINED_STATE:
        lines.append(
            "  Look for a scheduler profile, an extender or a device claim, and check that the scheduler runs."
        )
    for each in group["remedies"] or ():
        share = f"{each['places']} of them" if each["places"] < count else "They"
        lines.append(f"  {share} would fit if {each['text']}.")
    if group["state"] == REFUSED and not group["remedies"]:
        is_tried = group["remedies"] is not None
        lines.append(
            "  No smaller request, toleration, dropped rule or added node would place them by itself."
            if is_tried
            else "  Name one of these pods to see what would place it."
        )
    return "\n".join(map(printable, lines))
