"""Holds back the pods that a StatefulSet does not create yet."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import Ints, Mask, Memo
from exporter.cluster.pods import TERMINATING, OwnerKey
from exporter.cluster.snapshot import Snapshot
from exporter.fit.rules import Reason
from exporter.whatif.taint_eviction import lost_pods
from exporter.workloads.adapters.stateful_set import ordinal_of
from exporter.workloads.naming import replacing_by

ORDERED_READY = Reason("OrderedReady", "")


class _Members(NamedTuple):
    rows: Ints  # created or not
    ordinals: Ints
    were_there: Mask  # at the start
    is_ordered: bool
    taken: Ints  # the ordinals of pods that cannot finish terminating, since their node is down


class StatefulSets:
    def __init__(self, snapshot: Snapshot, ordinals: Mapping[int, int]) -> None:
        """`ordinals` are those of the rows that a question has added."""
        self._snapshot, self._table, self._ordinals = snapshot, snapshot.pods.table, ordinals
        self._members = Memo(32_768)

    def _read(self, owner: OwnerKey) -> _Members:
        table, stuck = self._table, lost_pods(self._snapshot).stuck
        numbered = {
            row: ordinal
            for row in table.labelled(table.label_sets_of_owner(*owner)).tolist()
            if (ordinal := self._ordinals.get(row, ordinal_of(table, row))) is not None
            and (row in stuck or not table.flags[row] & TERMINATING)
        }
        rows, ordinals = np.array(list(numbered), np.int64), np.array(list(numbered.values()), np.int64)
        taken = np.array([ordinal for row, ordinal in numbered.items() if row in stuck], np.int64)
        return _Members(rows, ordinals, rows < len(table.keys), replacing_by(owner, self._snapshot).is_ordered, taken)

    def members(self, owner: OwnerKey) -> _Members:
        return self._members.get(owner, lambda: self._read(owner))

    def held_back(self, rows: Ints, exists: Mask, is_ready: Callable[[Ints], Mask], unready: Mask) -> list[int]:
        """Return those of the pods that have to wait, mostly for one of a lower ordinal to be ready.

        Pods that are asked for together do not wait for each other, which spares a pass of the scheduler for each.
        """
        held: list[int] = []
        for owner, own in self._table.by_owner(rows, "StatefulSet/").items():
            members = self.members(owner)
            is_asked = np.isin(members.rows, own)
            is_well = exists[members.rows] & (is_ready(members.rows) | (is_asked & ~unready[members.rows]))
            unwell = set(members.ordinals[members.were_there | exists[members.rows]].tolist())
            unwell.difference_update(members.ordinals[is_well].tolist())
            waits = np.isin(members.ordinals, members.taken) if len(members.taken) else np.zeros_like(is_asked)
            if unwell and members.is_ordered:
                waits |= members.ordinals > min(unwell)
            held += members.rows[is_asked & waits].tolist()
        return held
