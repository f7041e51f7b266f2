"""Results as the JSON that the page is made from.

Anyone who can reach /metrics can read this, so it has no text that may quote a template or name a pod: those stay in
the probe's status, behind RBAC.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from exporter.pending.audit import Census
from exporter.probes.answer import ADMISSION, QUOTA, Answer
from exporter.probes.explain import NodeExplanation
from exporter.probes.result import Result
from exporter.probes.status import EVALUATED, timestamp
from exporter.scenarios.result import ScenarioResult, scenario_figures
from exporter.scenarios.verdict import FITS, SHORT, TIGHT

Json = dict[str, Any]

# The texts of these reasons quote the pod's claims.
_WITHOUT_QUOTES = {
    "ClaimUnavailable": "a claim of the pod is unavailable",
    "DeviceClassMissing": "a claim of the pod names a DeviceClass that does not exist",
    "SchedulerError": "the scheduler's attempt to place the pod ends in an error",
}


def _message(answer: Answer) -> str:
    if answer.limited_by == ADMISSION:
        return "Admission refuses the pod."
    if answer.limited_by == QUOTA:
        return "A ResourceQuota refuses the next copy."
    text = next((_WITHOUT_QUOTES[label] for label, _ in answer.rejected if label in _WITHOUT_QUOTES), "")
    return f"{text[0].upper()}{text[1:]}." if text else answer.message


def state_of(result: Result) -> str:
    answer = result.answer
    if answer is None:
        return "NotReady"
    if answer.is_undecided or answer.known_headroom is None:
        return "Unknown"
    return "Full" if not answer.headroom else "Ok" if answer.is_sufficient else "Low"


def _severity(result: Result) -> tuple[object, ...]:
    answer = result.answer
    required = answer.requirement[1] if answer and answer.requirement else 0
    if answer is None:
        return 1, 0, 0, result.probe.key
    return 2 if answer.is_sufficient else 0, answer.headroom / max(required, 1), answer.headroom, result.probe.key


def worst_first(results: Iterable[Result]) -> list[Result]:
    """Those short of their requirement, then those with no answer, then the rest by how little they have to spare."""
    return sorted(results, key=_severity)


def figures(result: Result) -> Json:
    """What the page's JSON and that of `check` have in common."""
    assert result.answer
    return result.answer.fields | {
        "exact": not result.doubts,
        "countOn": list(result.answer.count_on),
        "groups": result.answer.domains,
        "failover": {key: each.fields for key, each in result.failovers.items()},
    }


def summary(result: Result) -> Json:
    probe, answer = result.probe, result.answer
    workload = probe.spec.workload_ref
    common = {
        "namespace": probe.namespace,
        "name": probe.name,
        "state": state_of(result),
        "ready": answer is not None,
        "severity": probe.spec.severity,
        "workload": {"kind": workload.kind, "name": workload.name} if workload else None,
        EVALUATED: timestamp(result.as_of) if result.as_of else None,
    }
    if answer is None:
        return common | {"reason": result.reason}
    dated = {key: each.fields | {EVALUATED: timestamp(each.as_of)} for key, each in result.failovers.items()}
    return (
        common
        | figures(result)
        | {"message": _message(answer), "failover": dated, "contradicted": bool(answer.objection)}
    )


def scenario_summaries(results: Iterable[ScenarioResult]) -> list[Json]:
    """The worst first."""

    def summarised(result: ScenarioResult) -> Json:
        common = {
            "name": result.scenario.name,
            "ready": result.outcome is not None,
            "severity": result.scenario.spec.severity,
            EVALUATED: timestamp(result.as_of) if result.as_of else None,
        }
        return common | (scenario_figures(result.outcome) if result.outcome else {"reason": result.reason})

    order = (SHORT, TIGHT, None, FITS)
    return sorted(map(summarised, results), key=lambda each: (order.index(each.get("verdict")), each["name"]))


def pending_summary(census: Census | None) -> list[Json] | None:
    """The largest first. None while they are not known."""
    if census is None:
        return None
    ranked = sorted(census.pods.items(), key=lambda each: -each[1])
    return [dict(zip(("namespace", "reason", "resource"), key, strict=True), pods=pods) for key, pods in ranked]


def node_summary(node: NodeExplanation) -> Json:
    stops = [
        {
            "reason": reason.label,
            "resource": reason.resource,
            "message": _WITHOUT_QUOTES.get(reason.label, reason.text),
            "detail": detail,
        }
        for reason, detail in node.stopped_by
    ]
    return {
        "name": node.name,
        "instances": node.copies,
        "eligible": node.eligible,
        "free": node.free,
        "stoppedBy": stops,
    }
