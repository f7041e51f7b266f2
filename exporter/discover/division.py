"""The evaluator's fast path for pods that differ from a simulated one only in how much they request.

Where nothing but resources limits such pods on their eligible nodes, a node's copies are its free amounts divided by
the requests. Everything else is taken from the pod that was simulated.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Mapping
from functools import reduce

import numpy as np

from exporter.fit.engine import Fit, by_label, commonest_reason, refusal_message
from exporter.fit.filters.node_resources_fit import ResourceCap, may_doubt_overhead
from exporter.fit.rules import NodeMask, Reason
from exporter.fit.scoring import Floats
from exporter.model.config import AUTOSCALER
from exporter.model.profile import FILTERS
from exporter.probes.headroom import Headroom, victims_below
from exporter.probes.simulation import NodeRoom, Simulation
from exporter.whatif.backlog import backlog_of

_EXACT = 2**53  # below this, floats hold whole numbers and round their quotients down exactly


class _FreeAmounts:
    """What the eligible nodes of one snapshot have free. Floats divide several times faster than integers."""

    def __init__(self, fit: Fit) -> None:
        self.snapshot, caps = fit.state.snapshot, [rule for rule in fit.rules if isinstance(rule, ResourceCap)]
        self._free = {cap.reason: cap.free[fit.eligible].astype(float) for cap in caps}

    def quotients(self, requests: Mapping[str, int]) -> dict[Reason, Floats]:
        """Return, per node, how often each request goes into what is free. It is not rounded down yet."""
        return {
            reason: free if reason.resource == "pods" else free / requests[reason.resource]
            for reason, free in self._free.items()
        }


def _copies(quotients: dict[Reason, Floats]) -> Floats:
    return np.floor(reduce(np.minimum, quotients.values()))


class RoomByDivision:
    def __init__(self, simulated: Simulation) -> None:
        fit, self._count_on = simulated.fit, simulated.room.count_on
        self._today, self._ineligible = _FreeAmounts(fit), fit.rejected_among(~fit.eligible)
        self._node_count, below = len(fit.eligible), victims_below(self._count_on, simulated.pod)
        state = fit.state.on(simulated.settled)
        self._settled = None if simulated.settled is simulated.snapshot else _FreeAmounts(Fit(state))
        preempting = None if below is None else backlog_of(simulated.snapshot).fit_by_preempting(state, below)
        self._cleared = preempting and _FreeAmounts(preempting)
        self._node_sizes = {
            name: np.unique(fit.state.nodes.allocatable(name)).tolist() for name in simulated.pod.requests
        }

    @classmethod
    def of(cls, simulated: Simulation) -> RoomByDivision | None:
        """Return None if more than division decides the room for such pods."""
        fit, pools, nodes = simulated.fit, simulated.pools, simulated.snapshot.nodes
        others = [rule for rule in fit.rules if not isinstance(rule, ResourceCap)]
        if (
            fit.failure
            or not len(nodes)
            or fit.state.profile.filters != FILTERS
            or not all(isinstance(rule, NodeMask) and rule.allowed[fit.eligible].all() for rule in others)
            or (AUTOSCALER in simulated.room.count_on and (pools.all or pools.are_visible))
            or may_doubt_overhead(simulated.snapshot)
            or max(nodes.allocatable(name).max(initial=0) for name in simulated.pod.requests or ["cpu"]) >= _EXACT
            or nodes.allocatable("pods").sum(dtype=float) >= _EXACT // len(fit.eligible)
        ):
            return None
        return cls(simulated)

    def room(self, requests: Mapping[str, int]) -> NodeRoom:
        quotients, snapshot = self._today.quotients(requests), self._today.snapshot
        copies = _copies(quotients)
        one_more, fitting = copies + 1, int(copies.sum())
        stopped = {reason: int(np.count_nonzero(quotient < one_more)) for reason, quotient in quotients.items()}
        stopped = {reason: nodes for reason, nodes in stopped.items() if nodes}
        rejected, count, cleared = {**self._ineligible, **stopped}, fitting, snapshot
        if self._settled:
            count, cleared = min(count, int(_copies(self._settled.quotients(requests)).sum())), self._settled.snapshot
        if self._cleared and (total := int(_copies(self._cleared.quotients(requests)).sum())) >= count:
            count, cleared = total, self._cleared.snapshot
        message, headroom = refusal_message(rejected, self._node_count), Headroom(count, cleared, cleared, cleared)
        return NodeRoom(
            fitting, commonest_reason(stopped), message, by_label(rejected), self._count_on, headroom, None, snapshot
        )

    def large_enough_nodes(self, requests: Mapping[str, int]) -> Hashable:
        """Return a key that is equal for requests which the same nodes would take if they were empty."""
        return tuple([bisect_left(sizes, requests[name]) for name, sizes in self._node_sizes.items()])
