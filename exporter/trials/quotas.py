"""What the quotas have left, as the pods of a scenario come and go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics, RefusedError
from exporter.admission.quota import charges, quotas_of
from exporter.cluster.columns import UNLIMITED, Ints, Mask, Memo
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import CLUSTER_QUOTAS, QUOTAS
from exporter.model.objects import ResourceQuota
from exporter.model.quantity import Quantity, approximate_units
from exporter.model.requests import added
from exporter.trials.demands import QuotaKey

Cost = dict[QuotaKey, int]  # in thousandths
_OBJECT_COUNT = "count/pods"  # counts a pod for as long as the object exists


class QuotaCosts:
    """What each pod costs, which all trials share."""

    def __init__(self, snapshot: Snapshot, diagnostics: Diagnostics, raised: Mapping[QuotaKey, Quantity]) -> None:
        self.room: Cost = {}
        self.apply = any(any(snapshot[kind].qualified_names()) for kind in (QUOTAS, CLUSTER_QUOTAS))
        self._snapshot, self._diagnostics, self._raised = snapshot, diagnostics, raised
        self._quotas: dict[str, list[ResourceQuota]] = {}
        self._costs = Memo(4_096)

    def of(self, row: int) -> Cost | str:
        """Return what a pod costs the quotas, or why no such pod is admitted at all."""
        table = self._snapshot.pods.table
        namespace = table.namespace_of(row)
        if namespace not in self._quotas:
            self._quotas[namespace] = quotas_of(namespace, self._snapshot)
        if not self._quotas[namespace]:
            return {}
        key = namespace, table.shape.item(row), table.packed_volumes.get(row)
        return self._costs.get(key, lambda: self._cost(row, self._quotas[namespace]))

    def grouped(self, rows: Ints) -> Iterator[tuple[Ints, Cost | str]]:
        """Yield the positions of like pods among these, with what each costs. Pods that cost nothing are left out."""
        if not (self.apply and len(rows)):
            return
        table = self._snapshot.pods.table
        alike = table.label_set[rows].astype(np.int64) * table.shapes.slots + table.shape[rows]
        alike = np.where(table.has_volumes[rows], -1 - rows, alike)
        order = alike.argsort(kind="stable")
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(alike[order])) + 1).tolist(), len(rows)]):
            if cost := self.of(rows.item(order.item(start))):
                yield order[start:end], cost

    def total(self, rows: Ints) -> Counter[QuotaKey]:
        total = Counter[QuotaKey]()
        for positions, cost in self.grouped(rows):
            for limit, amount in () if isinstance(cost, str) else cost.items():
                total[limit] += amount * len(positions)
        return total

    def _cost(self, row: int, quotas: list[ResourceQuota]) -> Cost | str:
        table, total = self._snapshot.pods.table, Counter[QuotaKey]()
        spec = replace(table.shape_of(row).spec, volumes=table.volumes_of(row))
        try:
            found = charges(quotas, table.namespace_of(row), spec, self._snapshot, self._diagnostics)
        except RefusedError as refusal:
            return str(refusal)
        for quota, costs in found:
            hard, used = quota.status.hard, quota.status.used
            for key, amount in added(*costs).items():
                if amount and key in hard:
                    limit = quota.metadata.namespace, quota.metadata.name, key
                    self.room[limit] = self._raised.get(limit, hard[key]).milli - used.get(key, hard[key]).milli
                    total[limit] += amount.milli
        return total


class QuotaLedger:
    def __init__(self, costs: QuotaCosts) -> None:
        self._costs = costs
        self._spent = Counter[QuotaKey]()
        self._held = Counter[QuotaKey]()  # of that, by pods that cannot finish terminating

    @property
    def spent(self) -> Mapping[QuotaKey, int]:
        """By how many thousandths the usage has grown since the trial began."""
        return self._spent

    def copy(self) -> QuotaLedger:
        other = QuotaLedger(self._costs)
        other._spent, other._held = self._spent.copy(), self._held
        return other

    def refusal(self, row: int) -> str | None:
        if isinstance(cost := self._costs.of(row), str):
            return cost
        for limit, amount in cost.items():
            if amount > (left := self._costs.room[limit] - self._spent[limit]):
                needed, free = (_readable(limit[2], figure) for figure in (amount, max(left, 0)))
                return f"exceeded quota: {limit[1]}, which has {free} {limit[2]} left, and each pod requires {needed}"
        return None

    def room_for(self, row: int) -> int:
        """How many more such pods the quotas admit."""
        if isinstance(cost := self._costs.of(row), str):
            return 0
        left = ((self._costs.room[limit] - self._spent[limit]) // amount for limit, amount in cost.items())
        return max(0, min(left, default=UNLIMITED))

    def refusing_groups(self, rows: Ints, groups: Ints, *, are_held: bool) -> set[int]:
        """Return the groups whose pods could not all be replaced, as when a quota has been lowered or came later.

        With `are_held`, the old pods still count while their replacements are created.
        """
        refusing, pods_under = set[int](), dict[QuotaKey, list[tuple[Ints, int]]]()
        for positions, cost in self._costs.grouped(rows):
            if isinstance(cost, str):
                refusing.update(groups[positions].tolist())
                continue
            for limit, amount in cost.items():
                pods_under.setdefault(limit, []).append((groups[positions], amount * are_held))
        for limit, charged in pods_under.items():
            found, position = np.unique(np.concatenate([own for own, _ in charged]), return_inverse=True)
            amounts = np.array([amount for _, amount in charged], float).repeat([len(own) for own, _ in charged])
            left = self._costs.room[limit] - self._spent[limit]
            refusing.update(found[np.bincount(position, amounts) > float(left)].tolist())
        return refusing

    def admit(self, rows: Ints) -> Mask:
        """Charges for as many as fit, in this order, and says which."""
        admitted = np.ones(len(rows), np.bool_)
        for index, row in enumerate(rows.tolist() if self._costs.apply else ()):
            cost, room = self._costs.of(row), self._costs.room
            if isinstance(cost, str) or any(
                amount > room[limit] - self._spent[limit] for limit, amount in cost.items()
            ):
                admitted[index] = False
            elif cost:
                self._spent.update(cost)
        return admitted

    def release(self, rows: Ints) -> None:
        self._spent.subtract(self._costs.total(rows))

    def hold(self, rows: Ints) -> None:
        """Charge again for pods that were released, but stay Terminating."""
        self._held = self._costs.total(rows)
        self._spent.update(self._held)

    def release_held(self) -> None:
        """Stop counting pods that have overstayed their grace period, as the quota controller does when it resyncs."""
        self._spent.subtract({limit: cost for limit, cost in self._held.items() if limit[2] != _OBJECT_COUNT})
        self._held = Counter()


def _readable(key: str, milli: int) -> str:
    is_in_bytes = key.endswith(("memory", "storage")) or "hugepages-" in key
    return approximate_units("memory", milli // 1000) if is_in_bytes else str(Quantity(milli))
