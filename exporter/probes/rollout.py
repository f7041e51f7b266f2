"""Whether a workload that has no room for a further pod can still replace the pods that it has.

An update that may take a pod down first needs no spare room, as long as each new pod can have an old one's place.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from exporter.admission.quota import Allowance
from exporter.cluster.columns import NONE, Ints, Mask
from exporter.cluster.snapshot import Snapshot


def _bound(rows: Ints, snapshot: Snapshot) -> Ints:
    bound: Ints = rows[snapshot.pods.node[rows] != NONE]
    return bound


def quota_readmits(allowance: Allowance, requests: Mapping[str, int], rows: Ints, snapshot: Snapshot) -> bool:
    """Say whether a quota that admits no further pod would admit one in the place of each of these."""
    return not (allowance.refuses_replacements or snapshot.pods.any_holds_less(rows, requests))


def fit_in_place(requests: Mapping[str, int], eligible: Mask, rows: Ints, snapshot: Snapshot) -> bool:
    """Say whether each of these pods' nodes would take the new pod for the old, going by the nodes and resources."""
    pods, rows = snapshot.pods, _bound(rows, snapshot)
    hosts = pods.node[rows]

    def has_room(name: str, amount: int) -> bool:
        return bool(
            np.all(
                pods.used(name)[hosts] - pods.held(name, rows) <= pods.nodes.allocatable(name)[hosts] - float(amount)
            )
        )

    return bool(eligible[hosts].all()) and all(has_room(*request) for request in {"pods": 1, **requests}.items())
