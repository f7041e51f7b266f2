"""What `plan --nodes-needed` prints."""

from collections.abc import Hashable, Iterator

from exporter.advice.node_choices import FLAG, POOL_PREFIX, NodeChoice
from exporter.advice.nodes_needed import MAX_NODES_NEEDED
from exporter.advice.sizing import Excess, ShoppingList
from exporter.model.quantity import format_units
from exporter.model.words import counted, first_few, joined, named
from exporter.outputs.left_out import left_out_in_words
from exporter.outputs.summaries import Json
from exporter.pending.refusal import limit_name
from exporter.pools.pool import NODES
from exporter.scenarios.result import headline

_NAMED = 3
_MAY_BE_LONGER = "There were too many combinations to try them all, so a shorter list may exist."


def _price(choice: NodeChoice, count: int) -> float | None:
    return None if choice.price is None else round(choice.price * count, 6)


def _money(amount: float) -> str:
    return f"{amount:,.2f}" if amount >= 1 or round(amount, 2) == amount else f"{amount:.3g}"


def _like(choice: NodeChoice) -> str:
    return f"like {choice.like}"


def _place(choice: NodeChoice) -> str:
    return " with ".join(filter(None, [choice.zone, choice.domain]))


def _of_one_kind(alike: list[NodeChoice], shopping: ShoppingList) -> str:
    """Describe the nodes of one pool and size, as in "3 m5.large nodes in each zone of pool general"."""
    first, counts = alike[0], [shopping.nodes.get(choice, 0) for choice in alike]
    if first.is_one_node:
        return f"{counted(counts[0], 'more node')} {_like(first)}"
    has_sizes = any(other.pool == first.pool and other.size != first.size for other in shopping.choices)
    noun = f"{first.type} node".lstrip()
    is_unnamed = not first.pool or (has_sizes and not first.type)
    like = f" {_like(first)}" if is_unnamed and first.like else ""
    pool, nodes = f" of pool {first.pool}" if first.pool else "", counted(next(filter(None, counts)), noun) + like
    if not all(map(_place, alike)):
        return f"{counted(sum(counts), noun)}{like}{pool}"
    zones = {other.zone for other in shopping.choices if other.pool == first.pool}
    if len(set(counts)) == 1 < len(alike) == len(zones) and not first.domain:
        return f"{nodes} in each zone{pool}"
    (_, place), *others = ((count, _place(choice)) for choice, count in zip(alike, counts, strict=True) if count)
    return joined([f"{nodes}{pool} in {place}", *(f"{count:,} in {place}" for count, place in others)])


def _in_words(shopping: ShoppingList) -> str:
    kinds: dict[Hashable, list[NodeChoice]] = {}
    for choice in shopping.choices:
        kinds.setdefault(choice.name if choice.is_one_node else (choice.pool, choice.size), []).append(choice)
    parts = [_of_one_kind(alike, shopping) for alike in kinds.values() if any(map(shopping.nodes.get, alike))]
    if not shopping.nodes:
        return "no more nodes"
    if not any(choice.is_one_node for choice in shopping.nodes) or parts[1:]:
        return f"{counted(shopping.total, 'more node')}: {joined(parts, ', and ')}"
    return parts[0]


def _cost(shopping: ShoppingList) -> Iterator[str]:
    prices = [_price(choice, count) for choice, count in shopping.nodes.items()]
    if known := [price for price in prices if price is not None]:
        total = _money(round(sum(known), 6))
        unpriced = sum(count for choice, count in shopping.nodes.items() if choice.price is None)
        yield (
            f"That costs {total} an hour" + f", and {counted(unpriced, 'node')} of unknown price" * bool(unpriced) + "."
        )


def _excess(excess: Excess) -> str:
    limit = excess.limit
    name = f"{limit.name} of pool {limit.pool}" if limit.pool else limit.name
    by = counted(excess.by, "node") if limit.resource == NODES else format_units(limit.resource, excess.by)
    if excess.is_beside_autoscaler:
        return f"The autoscaler may add nodes as well, so raise {name} by up to {by}."
    return f"That exceeds {name} by {by}, so raise that limit first."


def _what_stops_it(shopping: ShoppingList) -> str:
    still = shopping.still
    assert still
    causes = [f"{each.namespace}/{each.workload} ({limit_name(each.reason)})" for each in still.shortfalls]
    stopped = f" Still short: {first_few(causes, _NAMED)}." if causes else ""
    pools = sorted({each.pool for each in still.shortfalls} - {"", *(choice.pool for choice in shopping.choices)})
    unnamed = f" Such pods run in {named('pool', pools, _NAMED)}, which {FLAG} does not name." if pools else ""
    return f"Even with {counted(shopping.total, 'more node')}, {headline(still)}.{stopped}{unnamed}"


def _why_no_number(shopping: ShoppingList) -> Iterator[str]:
    kinds = dict.fromkeys(
        f"of pool {choice.pool}" if choice.pool and not choice.is_one_node else _like(choice)
        for choice in shopping.choices
    )
    is_at_most = shopping.total + len(shopping.choices) > MAX_NODES_NEEDED
    start = f"No number{f' up to {MAX_NODES_NEEDED:,}' * is_at_most} of nodes {joined(list(kinds), ' or ')} is enough"
    if shopping.lost_with:
        yield f"{start}, since they would all be lost with {shopping.lost_with}."
    else:
        yield f"{start}. {_what_stops_it(shopping)}"
    if instead := shopping.instead:
        yield from _sentences(instead)
        if instead.is_enough and (pools := dict.fromkeys(choice.pool for choice in instead.nodes)) and all(pools):
            yield f"To ask for that list, use {' '.join(f'{FLAG} {POOL_PREFIX}{pool}' for pool in pools)}."
    elif shopping.lost_with:
        yield f"Give {FLAG} a node or a pool that is elsewhere."


def _sentences(shopping: ShoppingList) -> Iterator[str]:
    if not shopping.is_enough:
        yield from _why_no_number(shopping)
        return
    nodes = _in_words(shopping)
    if not (shopping.nodes or shopping.doubts):
        yield "No more nodes are needed." if not any(shopping.left_out) else "The scenario has enough room."
    elif shopping.doubts:
        yield (
            f"In the simulation, the scenario has enough room with {nodes}. That is not certain: {shopping.doubts[0]}."
        )
    else:
        yield f"The scenario {'has enough room' if any(shopping.left_out) else 'fits'} with {nodes}."
    yield from _cost(shopping)
    yield from map(_excess, shopping.excesses)
    if not shopping.is_shortest:
        yield _MAY_BE_LONGER
    if any(shopping.left_out):
        yield f"More nodes would not help with the rest: {left_out_in_words(shopping.left_out)}."


def shopping_blocks(shopping: ShoppingList) -> list[str]:
    return [" ".join(_sentences(shopping))]


def shopping_data(shopping: ShoppingList) -> Json:
    """Where no list is known to be enough, the figures are null, since an empty list would say that none is needed."""
    nodes = [
        {
            "pool": choice.pool or None,
            "zone": choice.zone or None,
            "type": choice.type or None,
            "count": count,
            "pricePerHour": _price(choice, count),
        }
        | ({"like": choice.like} if choice.like else {})
        | ({"domain": choice.domain} if choice.domain else {})
        for choice, count in shopping.nodes.items()
    ]
    is_known = shopping.is_enough and not shopping.doubts
    return {
        "nodesNeeded": shopping.total if is_known else None,
        "nodesToAdd": nodes if is_known else None,
        "nodesNeededMessage": " ".join(_sentences(shopping)),
    }
