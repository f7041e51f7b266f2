"""What `plan --margin` prints."""

from collections.abc import Iterator

from exporter.advice.margin import TODAY, Ending, Margin
from exporter.model.words import as_sentence, counted, named
from exporter.outputs.left_out import left_out_in_words
from exporter.outputs.summaries import Json
from exporter.pending.refusal import QUOTA, limit_name

_NAMED = 3


def _what_happens(ending: Ending) -> str:
    when = f", if {ending.lost_domain} is lost" if ending.lost_domain else ""
    when += ", depending on the order of placement" * ending.is_by_order
    if not ending.shortfalls:
        return f"the drain is blocked by {named('PodDisruptionBudget', list(ending.budgets), _NAMED)}{when}"
    first = ending.shortfalls[0]
    runs = "may run" if ending.is_by_order else "runs"
    if first.reason == QUOTA:
        return f"namespace {first.namespace} {runs} out of quota{when}"
    if resource := first.reason.resource:
        where = f"pool {first.pool}" if first.pool else "the cluster"
        return f"{where} {runs} out of {'pod slots' if resource == 'pods' else resource}{when}"
    return f"{first.namespace}/{first.workload} is limited by {limit_name(first.reason)}{when}"


def _is_unknown(ending: Ending) -> bool:
    return bool(ending.shortfalls) and all(shortfall.is_undecided for shortfall in ending.shortfalls)


def _first_sentence(margin: Margin) -> str:
    ending, replicas = margin.ending, "today's replicas"
    replicas += " (for workloads that the scenario does not already scale)" * margin.is_beside_rules
    if not margin.percent:
        assert ending
        if ending.doubt:
            return f"The scenario is not known to fit at any percentage of {replicas}, because {ending.doubt}."
        cause = _what_happens(ending)
        if ending.percent > 1:
            return (
                f"The scenario does not fit with {ending.percent}% of {replicas}, "
                f"and no lower percentage would help: {cause}."
            )
        return f"The scenario does not fit even with {ending.percent}% of {replicas}: {cause}."
    fits = "the scenario has enough room" if any(margin.left_out) else "the scenario fits"
    fits = f"in the simulation, {fits}" if margin.doubts else fits
    amount = f"{margin.percent:,}% of {replicas}"
    if ending is None:
        return as_sentence(f"{fits} even with {amount}, which is the most that is tried")
    if ending.doubt or _is_unknown(ending):
        why = ending.doubt or "only a pool whose node size or limit is unknown may have room"
        return as_sentence(f"{fits} up to at least {amount}. Beyond that the verdict is unknown, because {why}")
    only = "only " * (margin.percent < TODAY)
    return as_sentence(f"{fits} {only}up to {amount}. Beyond that, {_what_happens(ending)}")


def _sentences(margin: Margin) -> Iterator[str]:
    yield _first_sentence(margin)
    if margin.doubts and margin.percent:
        yield f"That is not certain: {margin.doubts[0]}."
    if (ending := margin.ending) and ending.shortfalls:
        first = ending.shortfalls[0]
        pods = f"{first.namespace}/{first.workload} lacks {counted(first.pods, 'pod')}"
        yield as_sentence(f"At {ending.percent:,}%, {pods}: {first.message}")
    if ending and margin.percent and not ending.doubt and not margin.is_exact:
        yield "The percentages in between were not tried, since the scenario is large."
    if margin.has_other_pending_pods:
        yield "The margin leaves out the pods that are Pending now, since it does not scale their workloads."
    if any(margin.left_out):
        yield f"The margin ignores what more room would not fix: {left_out_in_words(margin.left_out)}."


def margin_blocks(margin: Margin) -> list[str]:
    return list(_sentences(margin))


def margin_data(margin: Margin) -> Json:
    """The percentage is null unless `plan` would say Fits, but for what a loss takes down at any size."""
    return {"marginPercent": None if margin.doubts else margin.percent, "marginMessage": " ".join(_sentences(margin))}
