"""The placer's fast path for many pods: whole batches at a time, to the roomiest nodes that pass the filters.

It ignores the scores, but every placement is valid. Pods with unbound claims are not for it.
"""

from collections.abc import Hashable
from itertools import groupby

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.whatif.batches import Batch, batches
from exporter.whatif.plain_pods import PlainPods
from exporter.whatif.pod_infos import BY_LABELS, BY_SIZE, TOO_COMPLEX, PodInfos
from exporter.whatif.spread_placer import SpreadOnly, SpreadPlacer, spread_only
from exporter.whatif.steps import Steps


class BulkPlacer:
    def __init__(self, infos: PodInfos, plain_pods: PlainPods) -> None:
        self._infos, self._table, self._plain_pods = infos, infos.table, plain_pods
        self._spread_only: dict[Hashable, SpreadOnly | None] = {}  # by the pods' identity

    def place(self, what_if: WhatIf, rows: Ints) -> Steps[None]:
        """Bind as many of these pods as fit."""
        rows = rows[~self._plain_pods.too_large(rows, what_if.snapshot)]
        waiting = batches(self._infos.snapshot, rows[~self._infos.out_of_reach(what_if.snapshot.nodes, rows)])
        while waiting:
            left: list[Batch] = []
            for _, same_size in groupby(waiting, self._size):
                left += filter(None, (yield from self._place_same_size(what_if, list(same_size))))
            # Pods placed since may have opened a way, by affinity or by raising a spread's minimum.
            has_progressed = sum(map(len, left)) < sum(map(len, waiting))
            waiting = [batch for batch in left if has_progressed and self._infos.has_rules[self._table.shape[batch[0]]]]

    def _size(self, batch: Batch) -> Hashable:
        """Return a key that is equal for batches whose pods each take exactly one from a node's room for the others."""
        shape = self._table.shape_of(batch[0])
        return batch[0] if self._has_claims(batch[0]) or shape.resizing_requests else shape.size

    def _has_claims(self, row: int) -> bool:
        """Say whether the pod has volumes or devices, by which it can take room from other nodes than its own."""
        return row in self._table.packed_volumes or self._infos.uses_devices(row)

    def _as_spread_only(self, row: int) -> SpreadOnly | None:
        table = self._table
        if (
            not self._infos.has_rules[table.shape.item(row)]
            or self._has_claims(row)
            or table.selected_by_anti_affinity[table.label_set.item(row)]
        ):
            return None
        if (key := table.identity(row)) not in self._spread_only:
            state = CycleState(self._infos.snapshot, self._infos.candidate(row), inside := Diagnostics(), Budget())
            self._spread_only[key] = None if inside.doubts else spread_only(state)
        return self._spread_only[key]

    def _place_same_size(self, what_if: WhatIf, same_size: list[Batch]) -> Steps[list[Batch]]:
        """Place the batches, and return what is left of each."""
        feasible = self._plain_pods.feasible(same_size[0][0], what_if.snapshot)
        if feasible is not None and not feasible.any():
            return same_size
        by_filters: list[Batch] = []
        by_constraints: dict[bytes, list[tuple[Batch, SpreadOnly]]] = {}
        for batch in same_size:
            if workload := self._as_spread_only(batch[0]):
                by_constraints.setdefault(workload.constraints, []).append((batch, workload))
            else:
                by_filters.append(batch)
        left = yield from self._place_by_filters(what_if, by_filters)
        for alike in by_constraints.values():
            left += yield from self._place_spread(what_if, alike)
        return left

    def _place_by_filters(self, what_if: WhatIf, same_size: list[Batch]) -> Steps[list[Batch]]:
        left, room = [], None
        for batch in same_size:
            yield
            state = self._infos.state(batch[0], what_if.snapshot)
            try:
                if room is None and len(same_size) > 1:
                    room = Fit(state, BY_SIZE).room
                copies = (Fit(state) if room is None else Fit(state, BY_LABELS, room)).first(len(batch), thorough=False)
            except OverBudgetError:
                state.diagnostics.mark_inexact(TOO_COMPLEX)
                left.append(batch)
                continue
            if room is not None:
                room -= copies
            used = (copies > 0).nonzero()[0]
            nodes = used.repeat(copies[used])
            what_if.bind(batch[: len(nodes)], nodes)
            left.append(batch[len(nodes) :])
        return left

    def _place_spread(self, what_if: WhatIf, alike: list[tuple[Batch, SpreadOnly]]) -> Steps[list[Batch]]:
        state = self._infos.state(alike[0][0][0], what_if.snapshot)
        try:
            placer = SpreadPlacer(state, Fit(state, BY_SIZE).room)
        except OverBudgetError:
            return (yield from self._place_by_filters(what_if, [batch for batch, _ in alike]))
        left = []
        for batch, workload in alike:
            yield
            nodes = placer.place(workload, len(batch), what_if.snapshot)
            what_if.bind(batch[: len(nodes)], nodes)
            if len(nodes) < len(batch):
                left.append(batch[len(nodes) :])
        return left if placer.is_exhaustive else (yield from self._place_by_filters(what_if, left))
