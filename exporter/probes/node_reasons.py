"""One reason for each node: the first that the scheduler would give for refusing a copy there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exporter.cluster.columns import Mask
from exporter.fit.rules import Reason

ReasonLabels = tuple[str, str]  # the reason and its resource, as the metrics have them
HAS_ROOM: ReasonLabels = ("HasRoom", "")


class NodeReasons(NamedTuple):
    reasons: tuple[ReasonLabels, ...] = ()
    codes: NDArray[np.uint8] = np.empty(0, np.uint8)  # per node, an index into `reasons`

    @classmethod
    def first_of(cls, refusals: Iterable[tuple[Reason, Mask]], node_count: int) -> NodeReasons:
        """Give each node its first reason. `refusals` are in the scheduler's order.

        A node that is in none of them has room.
        """
        codes, index = {HAS_ROOM: 0}, np.zeros(node_count, np.uint8)
        for reason, nodes in refusals:
            if (undecided := nodes & (index == 0)).any():
                index += undecided * np.uint8(codes.setdefault((reason.label, reason.resource), len(codes)))
        return cls(tuple(codes), index)

    def by_node(self) -> Iterator[ReasonLabels]:
        return map(self.reasons.__getitem__, self.codes.tolist())

    def counts(self) -> dict[ReasonLabels, int]:
        """The number of nodes with each reason. HasRoom is always among them, even with 0."""
        return {reason: int(np.count_nonzero(self.codes == code)) for code, reason in enumerate(self.reasons)}
