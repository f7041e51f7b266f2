"""How many nodes of each template the limits allow."""

from __future__ import annotations

from functools import partial

import numpy as np

from exporter.cluster.columns import Ints, Mask, Memo
from exporter.fit.filling import take_evenly
from exporter.pools.node_templates import size_of
from exporter.pools.pools import MAX_FUTURE_NODES, Pools

_MOST_ORDERS = 16  # of the sizes that share a limit


def _by_turns(costs: Ints, left: Ints, templates: Ints, counts: Ints) -> None:
    """Gives these templates one node each, again and again, which shares them evenly among zones."""
    while len(templates := templates[(costs[:, templates] <= left[:, None]).all(axis=0)]):
        round_cost = costs[:, templates].sum(axis=1)
        if rounds := int((left[round_cost > 0] // round_cost[round_cost > 0]).min()):
            counts[templates] += rounds
            left -= rounds * round_cost
            continue
        for template in templates.tolist():
            if (costs[:, template] <= left).all():
                counts[template] += 1
                left -= costs[:, template]


def _rivals(costs: Ints, serving: Mask) -> list[Ints]:
    """The templates in groups, between which no limit is shared."""
    group = np.arange(len(serving))
    for sharers in (costs > 0) & serving:
        if sharers.any():
            group[np.isin(group, group[sharers])] = group[sharers].min()
    return [np.flatnonzero(serving & (group == number)) for number in np.unique(group[serving])]


class Allocator:
    """The work depends only on which templates serve, so a thousand probes share a few results."""

    def __init__(self, pools: Pools, left: Ints) -> None:
        self._pools, self._left = pools, left
        self._sizes = [size_of(template.node) for template in pools.templates]
        self._memo = Memo(1_024)

    def _options(self, rivals: Ints) -> Ints:
        """One row for each size that the autoscaler might prefer. What that leaves goes to the others."""
        sizes = sorted({self._sizes[rival] for rival in rivals.tolist()})
        alike = [rivals[[self._sizes[rival] == size for rival in rivals.tolist()]] for size in sizes]
        firsts = np.linspace(0, len(sizes) - 1, min(len(sizes), _MOST_ORDERS)).round().astype(int).tolist()
        options = np.zeros((len(firsts), len(self._sizes)), np.int64)
        for counts, first in zip(options, firsts, strict=True):
            left = self._left.copy()
            for templates in (alike[first], *alike):
                _by_turns(self._pools.costs, left, templates, counts)
        return np.unique(options, axis=0)

    def _choices(self, serving: Mask) -> tuple[Ints, list[Ints]]:
        groups = _rivals(self._pools.costs, serving)
        options = [self._memo.get(group.tobytes(), partial(self._options, group)) for group in groups]
        settled = sum((option[0] for option in options if len(option) == 1), np.zeros(len(serving), np.int64))
        return settled, [option for option in options if len(option) > 1]

    def lowest(self, room: Ints) -> Ints:
        """The nodes of each template, in the order that holds the fewest copies. `room` is 0 for those to leave out."""
        serving = room > 0
        counts, open_choices = self._memo.get(("serving", serving.tobytes()), lambda: self._choices(serving))
        for options in open_choices:
            counts = counts + options[(options @ room).argmin()]
        if counts.sum() <= MAX_FUTURE_NODES:
            return counts
        return self._memo.get(("cut", counts.tobytes()), lambda: take_evenly(counts, MAX_FUTURE_NODES))

    def exhausted(self, counts: Ints) -> Mask:
        """Return, by limit and template, whether one more node would go past the limit."""
        costs = self._pools.costs
        return np.greater(costs, (self._left - costs @ counts)[:, None])
