"""Results as the JSON that the page is made from.

Anyone who can reach /metrics can read this, so it has no text that may quote a template or name a pod: those stay in
the probe's status, behind RBAC.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from exporter.model.conditions import EVALUATED, timestamp
from exporter.pending.audit import Census
from exporter.pending.refusal import ADMISSION, QUOTA
from exporter.probes.answer import Answer
from exporter.probes.explain import NodeExplanation
from exporter.probes.result import Result
from exporter.probes.sentences import cause_in_words, in_words
from exporter.probes.verdict import Cause, rank, shortage_of, state_of, unknown_of
from exporter.queues.census import JobGroup, QueueCensus
from exporter.scenarios.result import ScenarioResult, scenario_figures
from exporter.trials.verdict import FITS, SHORT, TIGHT

Json = dict[str, Any]
_NAMED_JOBS = 10  # of a group

# The texts of these reasons quote the pod's claims.
_WITHOUT_QUOTES = {
    "ClaimUnavailable": "a claim of the pod is unavailable",
    "DeviceClassMissing": "a claim of the pod names a DeviceClass that does not exist",
    "SchedulerError": "the scheduler's attempt to place the pod ends in an error",
}


def _message(answer: Answer) -> str:
    if answer.limited_by == ADMISSION:
        return cause_in_words(Cause.ADMISSION, answer.policy, "")
    if answer.limited_by == QUOTA:
        return f"{f'Quota {answer.policy}' if answer.policy else 'A quota'} refuses the next pod."
    text = next((_WITHOUT_QUOTES[label] for label, _ in answer.rejected if label in _WITHOUT_QUOTES), "")
    return f"{text[0].upper()}{text[1:]}." if text else answer.message


def worst_first(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=rank)


def figures(result: Result) -> Json:
    """What the page's JSON and that of `check` have in common."""
    assert result.answer
    return result.answer.fields | {
        **({"headroomUnit": "jobs"} if result.answer.jobs else {}),
        "exact": not result.doubts,
        "learntFromPods": result.answer.demand.is_learnt,
        "countOn": list(result.answer.count_on),
        "groups": result.answer.domains,
        "failover": {key: loss.fields for key, loss in result.failovers.items()},
    }


def summary(result: Result) -> Json:
    probe, answer = result.probe, result.answer
    workload, state, shortage = probe.spec.workload_ref, state_of(result), shortage_of(result)
    unknown = unknown_of(result)
    common = {
        "namespace": probe.namespace,
        "name": probe.name,
        "verdict": state.value,
        "summary": in_words(result),
        "shortage": shortage
        and dict(zip(("cause", "where", "limitedBy", "source", "instances"), shortage, strict=True)),
        "unknown": unknown and {"reason": unknown.reason.value, "where": unknown.where},
        "discovered": probe.is_discovered,
        "ready": answer is not None,
        "severity": probe.spec.severity,
        "workload": {"kind": workload.kind, "name": workload.name} if workload else None,
        EVALUATED: timestamp(result.as_of) if result.as_of else None,
    }
    if answer is None:
        return common | {"reason": result.reason}
    dated = {key: loss.fields | {EVALUATED: timestamp(loss.as_of)} for key, loss in result.failovers.items()}
    return (
        common
        | figures(result)
        | {"message": _message(answer), "failover": dated, "contradicted": bool(answer.refused_pods)}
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
        if (outcome := result.outcome) is None:
            return common | {"reason": result.reason}
        problems = [
            dict(zip(("namespace", "object", "reason", "pods"), found, strict=True)) for found in outcome.problems
        ]
        return common | scenario_figures(outcome) | ({"problems": problems} if problems else {})

    def urgency(summarised: Json) -> tuple[int, bool, str]:
        return (
            (SHORT, TIGHT, None, FITS).index(summarised.get("verdict")),
            summarised["severity"] == "Info",
            summarised["name"],
        )

    return sorted(map(summarised, results), key=urgency)


def pending_summary(census: Census | None) -> list[Json] | None:
    """The largest first. None while they are not known."""
    if census is None:
        return None
    ranked = sorted(census.pods.items(), key=lambda entry: -entry[1])
    return [dict(zip(("namespace", "reason", "resource"), key, strict=True), pods=pods) for key, pods in ranked]


def queue_summary(queues: QueueCensus | None) -> Json:
    """Return the field for the jobs that do not run, which a cluster without queues does not have."""

    def summarised(group: JobGroup) -> Json:
        return group.fields | {"summary": group.summary, "names": group.public_names[:_NAMED_JOBS]}

    return {"queuedJobs": list(map(summarised, queues.groups))} if queues else {}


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
