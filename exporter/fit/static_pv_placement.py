"""Places copies one by one while their claims compete for the same statically provisioned PersistentVolumes.

The PVs cannot be divided between nodes beforehand, because another rule may keep some of those nodes empty. With three
free PVs that zones a and b both reach, and anti-affinity by zone, a share of 3 and 0 would count one copy where the
scheduler places two. So each copy binds its PVs as it is placed. That takes at most as many steps as there are free
PVs; copies whose volumes are provisioned instead go in bulk.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from exporter.cluster.columns import Ints
from exporter.fit.budget import Budget
from exporter.fit.rules import DomainCap, DomainRule


class Binding(Enum):
    """How one copy's claims fare in a node group."""

    STATIC = auto()  # it bound a free PV
    PROVISIONED = auto()  # none is left for it, and its volumes are provisioned, as every later copy's there will be
    FAILED = auto()  # it gets no volume, and nor will any later copy there


@dataclass(kw_only=True)
class StaticPVCap(DomainCap):
    """A rule under which each node group has free PVs for at most so many copies.

    Where groups compete for PVs, `new_binder` is set and `most` is only one way to divide them. A binder starts with
    all PVs free, and each call binds one copy's claims in the given group.
    """

    new_binder: Callable[[], Callable[[int], Binding]] | None

    def restrict(self, room: Ints) -> None:
        if not self.new_binder:
            super().restrict(room)


def binds_contested_pvs(rule: DomainRule) -> bool:
    return isinstance(rule, StaticPVCap) and rule.new_binder is not None


def place_binding_pvs(
    rules: list[DomainRule],
    room: Ints,
    limit: int | None,
    budget: Budget,
    in_bulk: Callable[[list[DomainRule], Ints, int | None], Ints],
) -> Ints:
    pv_cap = next(filter(binds_contested_pvs, rules))
    assert isinstance(pv_cap, StaticPVCap)
    assert pv_cap.new_binder
    bind = pv_cap.new_binder()
    others = [rule for rule in rules if rule is not pv_cap]
    copies, room = np.zeros_like(room), room.copy()
    binds_static = np.ones(len(room), np.bool_)  # the nodes on which the next copy may still bind a free PV
    while (left := None if limit is None else limit - int(copies.sum())) != 0:
        budget.spend(1)
        now = [replace(rule, have=rule.counts(copies)) for rule in others]
        usable = room > copies
        for rule in now:
            usable &= rule.node_allowance(rule.have) > 0
        if not usable.any():
            break
        nodes = np.flatnonzero(usable & binds_static)
        if not len(nodes):
            copies += in_bulk(now, (room - copies) * ~binds_static, left)
            continue
        node = nodes[copies[nodes].argmin()]
        outcome = bind(int(pv_cap.domain[node]))
        if outcome is Binding.STATIC:
            copies[node] += 1
        elif outcome is Binding.FAILED:
            room[pv_cap.domain == pv_cap.domain[node]] = 0
            np.maximum(room, copies, out=room)
        else:
            binds_static &= pv_cap.domain != pv_cap.domain[node]
    return copies
