"""A result as the CapacityProbe's status."""

from __future__ import annotations

from exporter.model.conditions import EVALUATED, Status, condition, shortened, timestamp, with_times
from exporter.probes.answer import Answer
from exporter.probes.result import Result
from exporter.probes.sentences import (
    explanation_of,
    headroom_in_words,
    known_headroom_in_words,
    losses_in_words,
    obstacle_in_words,
    peak_in_words,
    problem_in_words,
    with_mistakes,
)
from exporter.probes.verdict import PEAK, cause_of, shortage_or_limit_of, state_of, unknown_loss

SUFFICIENT = "SufficientHeadroom"
SURVIVES = "SurvivesLoss"
_MAX_LISTED = 20


def _problem(result: Result) -> str:
    """Return the status's problem. Unlike the metrics' label, it may quote the template and give counts."""
    answer, obstacle = result.answer, shortage_or_limit_of(result)
    if answer is None:
        return result.problem
    if not obstacle or obstacle.source == PEAK:
        return problem_in_words(result)
    return with_mistakes(explanation_of(result) or obstacle_in_words(answer, obstacle), result)


def _with_hidden_cause(message: str, result: Result, answer: Answer) -> str:
    """What runs out does not show a cordon, a misspelt label or a missing toleration, so the problem is added."""
    is_hidden = answer.pod_nodes.out_of_service.nodes or explanation_of(result)
    return f"{message.removesuffix('.')}. {_problem(result)}" if is_hidden else message


def _sufficiency(result: Result, answer: Answer) -> Status:
    if refused_pods := answer.refused_pods:
        reason = "Unexplained" if refused_pods.is_unexplained else "PodsLost" if refused_pods.is_lost else "PodsRefused"
        return condition(SUFFICIENT, "False", reason, _with_hidden_cause(str(refused_pods), result, answer))
    if answer.is_sufficient and (missing := answer.missing_data):
        return condition(SUFFICIENT, "Unknown", missing[0].reason.value, "; ".join(missing))
    if answer.requirement is None:
        return condition(SUFFICIENT, "True", "NoRequirement", "no headroom is required")
    counting = f" (counting on {' and '.join(answer.count_on)})" if answer.counts_on_more and answer.count_on else ""
    message = headroom_in_words(answer, counting)
    if answer.is_sufficient:
        return condition(SUFFICIENT, "True", "HeadroomSufficient", message)
    if answer.is_undecided:
        message = known_headroom_in_words(answer)
        return condition(SUFFICIENT, "Unknown", "PoolUnknown", f"{message}; {answer.headroom_limit}")
    message += f"; {answer.headroom_limit}"
    return condition(SUFFICIENT, "False", "HeadroomLow", _with_hidden_cause(message, result, answer))


def _survival(result: Result, answer: Answer) -> Status:
    keys = result.probe.spec.survive
    if not all(loss.is_undecided for loss in result.failing_losses.values()):
        return condition(SURVIVES, "False", "ShortAfterLoss", losses_in_words(result, answer))
    if (key := unknown_loss(result, answer)) is not None:
        why = result.missing_failovers.get(key, "the headroom after the loss is unknown")
        return condition(SURVIVES, "Unknown", "LossUnknown", f"survive {key}: {why}")
    if missing := answer.missing_data:
        return condition(SURVIVES, "Unknown", missing[0].reason.value, "; ".join(missing))
    return condition(
        SURVIVES, "True", "EnoughAfterLoss", f"the headroom is enough if any one {' or any one '.join(keys)} is lost"
    )


def _conditions(result: Result) -> list[Status]:
    answer, must_survive = result.answer, bool(result.probe.spec.survive)
    if answer is None:
        kinds = ("Exact", SUFFICIENT, *[SURVIVES] * must_survive)
        unknown = [condition(kind, "Unknown", result.reason, "there is no answer") for kind in kinds]
        return [condition("Ready", "False", result.reason, result.problem), *unknown]
    exact = condition("Exact", "True", "FullyModelled", "every rule that applies is modelled")
    if doubts := result.doubts:
        exact = condition("Exact", "False", "Approximate", "; ".join(doubts))
    conditions = [condition("Ready", "True", "Evaluated", "the count is current"), exact, _sufficiency(result, answer)]
    if must_survive:
        conditions.append(_survival(result, answer))
    if result.at_peak:
        conditions.append(condition("FitsAtPeak", "False", "ShortAtPeak", peak_in_words(result.at_peak[1])))
    return conditions


def _group(key: str, domains: dict[str, int]) -> Status:
    tightest = sorted(domains, key=lambda name: (domains[name], name))[:_MAX_LISTED]
    listed = [{"name": name, "schedulableInstances": domains[name]} for name in sorted(tightest)]
    return {"topologyKey": key, "domains": listed, "omittedDomains": len(domains) - len(listed)}


def content_of(result: Result) -> Status:
    """The status without its times, which is what decides whether it has changed."""
    status: Status = {"observedGeneration": result.probe.generation, "conditions": _conditions(result)}
    verdict = {"state": state_of(result).value, "cause": cause_of(result), "problem": shortened(_problem(result))}
    status |= {field: text for field, text in verdict.items() if text}
    answer = result.answer
    if answer is None:
        return status | {"message": shortened(result.problem)}
    fields = answer.fields | {
        "message": shortened(answer.message),
        "notes": [shortened(note) for note in result.notes[:_MAX_LISTED]] or None,
        "groups": [_group(key, domains) for key, domains in answer.domains.items()] or None,
        "pools": (answer.scalable and answer.scalable.pool_fields()[:_MAX_LISTED]) or None,
        "failover": [{"topologyKey": key} | loss.fields for key, loss in sorted(result.failovers.items())] or None,
    }
    return status | {key: value for key, value in fields.items() if value is not None}


def dated(result: Result, stored: Status, now: float) -> Status:
    """The whole status."""
    status = with_times(content_of(result), stored, result.as_of, now)
    for loss in status.get("failover", ()):
        loss[EVALUATED] = timestamp(result.failovers[loss["topologyKey"]].as_of)
    return status
