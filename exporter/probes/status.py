"""A result as the CapacityProbe's status."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from exporter.probes.answer import Answer
from exporter.probes.result import Result

Status = dict[str, Any]

EVALUATED = "lastEvaluationTime"
SUFFICIENT = "SufficientHeadroom"
_MAX_LISTED = 20
_MAX_MESSAGE = 2_000
_SOURCES = {
    "spec": "spec.minHeadroom",
    "hpa": "the autoscaler's maxReplicas",
    "replicas": "placing the wanted replicas",
    "surge": "a rolling update",
    "nodes": "a pod on each of its nodes",
}


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def shortened(text: str) -> str:
    return text if len(text) <= _MAX_MESSAGE else text[: _MAX_MESSAGE - 3] + "..."


def condition(kind: str, status: str, reason: str, message: str) -> Status:
    return {"type": kind, "status": status, "reason": reason, "message": shortened(message)}


def _sufficiency(answer: Answer) -> Status:
    if objection := answer.objection:
        return condition(
            SUFFICIENT, "False", "Unexplained" if objection.is_unexplained else "PodsRefused", str(objection)
        )
    if answer.is_sufficient and (missing := answer.missing_data):
        return condition(SUFFICIENT, "Unknown", missing[0].reason.value, "; ".join(missing))
    if answer.requirement is None:
        return condition(SUFFICIENT, "True", "NoRequirement", "no headroom is required")
    source, required = answer.requirement
    counting = f" counting on {' and '.join(answer.count_on)}" if answer.counts_on_more else ""
    message = f"room for {answer.headroom}{counting}, and {_SOURCES[source]} requires {required}"
    if answer.is_sufficient:
        return condition(SUFFICIENT, "True", "HeadroomSufficient", message)
    if answer.is_undecided:
        return condition(SUFFICIENT, "Unknown", "PoolUnknown", f"known {message}; {answer.headroom_limit}")
    return condition(SUFFICIENT, "False", "HeadroomLow", f"{message}; limited by {answer.headroom_limit}")


def _conditions(result: Result) -> list[Status]:
    answer = result.answer
    if answer is None:
        unknown = [condition(kind, "Unknown", result.reason, "there is no answer") for kind in ("Exact", SUFFICIENT)]
        return [condition("Ready", "False", result.reason, result.problem), *unknown]
    exact = condition("Exact", "True", "FullyModelled", "every rule that applies is modelled")
    if doubts := result.doubts:
        exact = condition("Exact", "False", "Approximate", "; ".join(doubts))
    return [condition("Ready", "True", "Evaluated", "the count is current"), exact, _sufficiency(answer)]


def _group(key: str, domains: dict[str, int]) -> Status:
    tightest = sorted(domains, key=lambda name: (domains[name], name))[:_MAX_LISTED]
    listed = [{"name": name, "schedulableInstances": domains[name]} for name in sorted(tightest)]
    return {"topologyKey": key, "domains": listed, "omittedDomains": len(domains) - len(listed)}


def content_of(result: Result) -> Status:
    """The status without its times, which is what decides whether it has changed."""
    status: Status = {"observedGeneration": result.probe.generation, "conditions": _conditions(result)}
    answer = result.answer
    if answer is None:
        return status | {"message": shortened(result.problem)}
    fields = answer.fields | {
        "message": shortened(answer.message),
        "notes": [shortened(note) for note in result.notes[:_MAX_LISTED]] or None,
        "groups": [_group(key, domains) for key, domains in answer.domains.items()] or None,
        "pools": (answer.scalable and answer.scalable.pool_fields()[:_MAX_LISTED]) or None,
        "failover": [{"topologyKey": key} | each.fields for key, each in sorted(result.failovers.items())] or None,
    }
    return status | {key: value for key, value in fields.items() if value is not None}


def undated(status: Status) -> Status:
    """Without the times of evaluation, which move even while nothing else does."""
    kept = {key: value for key, value in status.items() if key != EVALUATED}
    return kept | {"failover": [undated(each) for each in kept["failover"]]} if "failover" in kept else kept


def conditions_in(status: Status) -> dict[str, Status]:
    return {each.get("type", ""): each for each in status.get("conditions") or ()}


def with_times(status: Status, stored: Status, as_of: float | None, now: float) -> Status:
    """A condition keeps its transition time until it flips."""
    before = conditions_in(stored)
    for each in status["conditions"]:
        earlier = before.get(each["type"], {})
        kept = earlier.get("lastTransitionTime") if earlier.get("status") == each["status"] else None
        each |= {"lastTransitionTime": kept or timestamp(now), "observedGeneration": status["observedGeneration"]}
    evaluated = timestamp(as_of) if as_of else stored.get(EVALUATED)
    return status | ({EVALUATED: evaluated} if evaluated else {})


def dated(result: Result, stored: Status, now: float) -> Status:
    """The whole status."""
    status = with_times(content_of(result), stored, result.as_of, now)
    for each in status.get("failover", ()):
        each[EVALUATED] = timestamp(result.failovers[each["topologyKey"]].as_of)
    return status
