"""What `pending` prints."""

from __future__ import annotations

from exporter.advice.need import Remedy
from exporter.cluster.pending import Stage
from exporter.cluster.snapshot import Snapshot
from exporter.model.config import AUTOSCALER
from exporter.model.errors import printable
from exporter.model.quantity import format_units
from exporter.model.words import agreeing, as_sentence, counted, first_few
from exporter.outputs.summaries import Json
from exporter.pending.groups import PREEMPTING, REFUSED, RETRYING, UNEXPLAINED_STATE, PendingGroup
from exporter.pending.uncreated import Uncreated
from exporter.pending.wording import without_tail

_NAMED_PODS = 3
_NOT_CREATED = "NotCreated"
_HEADLINES = {
    REFUSED: "unschedulable",
    UNEXPLAINED_STATE: "unschedulable, although the exporter finds room",
    PREEMPTING: "waiting for preempted pods to terminate",
    RETRYING: "waiting for the scheduler to try again, now that there is room",
    _NOT_CREATED: "not created: refused by the API server",
    Stage.NOT_TRIED: "not yet tried by the scheduler",
    Stage.GATED: "held back by a scheduling gate",
    Stage.OTHER_SCHEDULER: "waiting for another scheduler",
}


def _remedy_data(remedy: Remedy) -> Json:
    return {"kind": remedy.kind, "text": remedy.condition, "places": remedy.places, **remedy.details}


def uncreated_data(uncreated: Uncreated, remedy: Remedy | None) -> Json:
    return {
        "namespace": uncreated.workload.namespace,
        "workload": uncreated.workload.label,
        "count": uncreated.refused,
        "pods": [],
        "state": _NOT_CREATED,
        "refused": False,
        "reason": uncreated.reason.label,
        "resource": None,
        "message": uncreated.message,
        "problem": None,
        "schedulerMessage": None,
        "requests": {name: format_units(name, amount) for name, amount in uncreated.pod.requests.items()},
        "remedies": [_remedy_data(remedy)] if remedy else [],
    }


def group_data(snapshot: Snapshot, group: PendingGroup, remedies: list[Remedy] | None) -> Json:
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
        "problem": as_sentence(group.explanation) if group.explanation else None,
        "schedulerMessage": without_tail(table.pending[first].message) or None,
        "requests": {name: format_units(name, amount) for name, amount in table.shape_of(first).requests.items()},
        "remedies": None if remedies is None else list(map(_remedy_data, remedies)),
    }


def group_details(group: Json) -> list[str]:
    count, names = group["count"], group["pods"]
    lines = [f"Pods: {first_few(names, _NAMED_PODS)}"] if names else []
    ours, theirs = group["message"], group["schedulerMessage"]
    if ours:
        lines.append(ours)
    if group["problem"]:
        lines.append(group["problem"])
    if theirs and theirs != ours and group["state"] != Stage.GATED:
        lines.append(f"The scheduler last said: {theirs}")
    if group["state"] == UNEXPLAINED_STATE:
        lines.append("Look for a scheduler profile, an extender or a device claim, and check that the scheduler runs.")
    pods = agreeing(count, "the pod", "the pods")
    for remedy in group["remedies"] or ():
        share = f"{remedy['places']:,} of the pods" if remedy["places"] < count else pods.capitalize()
        if remedy["kind"] == AUTOSCALER:
            lines.append(f"Nothing needs to change: {pods} will fit once {remedy['text']}.")
        else:
            lines.append(
                f"{share} would {'be created' if group['state'] == _NOT_CREATED else 'fit'} if {remedy['text']}."
            )
    if group["state"] == REFUSED and not group["remedies"]:
        is_tried = group["remedies"] is not None
        lines.append(
            f"No single change makes {pods} fit: not a smaller request, a toleration, one rule less or more nodes."
            if is_tried
            else "To see what would make a pod fit, run `capacity-exporter pending` with its name."
        )
    return lines


def group_text(group: Json) -> str:
    count, names = group["count"], group["pods"]
    subject = f"{group['namespace']}/{group['workload'] or (names[0] if count == 1 else '(no controller)')}"
    headline = f"{subject}: {counted(count, 'pod')} {_HEADLINES[group['state']]}"
    return "\n".join(map(printable, [headline, *(f"  {line}" for line in group_details(group))]))
