"""PodDisruptionBudgets, as the disruption controller counts them, and as evictions and preemption obey them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ids, Ints, Mask
from exporter.cluster.pods import UNREADY
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import BUDGETS
from exporter.model.selectors import LabelSelector
from exporter.model.workloads import BudgetSpec, PodDisruptionBudget, scaled

_UNSCALABLE = ("Job/", "DaemonSet/")  # the controller cannot ask these how many pods they want


@dataclass(frozen=True, eq=False)
class DisruptionBudget:
    namespace: str
    name: str
    spec: BudgetSpec
    rows: Ints  # all that it selects, created or not
    unseen: int  # pods that its status expects, and that do not exist
    unready: int  # pods that its status does not count as healthy, although they do not say so
    is_broken: bool


class BudgetIndex:
    """Finds the budgets that select a pod. A namespace's budgets are read when one of its pods is first asked about."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self.table = snapshot, snapshot.pods.table
        self._namespaces = {namespace for namespace, _ in snapshot[BUDGETS].qualified_names()}
        self._by_namespace: dict[str, dict[int, list[DisruptionBudget]]] = {}

    def _read(self, budget: PodDisruptionBudget, selector: LabelSelector) -> DisruptionBudget:
        meta, spec, status, table = budget.metadata, budget.spec, budget.status, self.table
        rows = table.staying(table.selected([meta.namespace], selector.requirements))
        real = rows[rows < len(table.keys)]
        ready = np.count_nonzero((self._snapshot.pods.node[real] != NONE) & (table.flags[real] & UNREADY == 0))
        needs_scale = spec.max_unavailable is not None or isinstance(spec.min_available, str)
        return DisruptionBudget(
            meta.namespace,
            meta.name,
            spec,
            rows,
            unseen=max(0, status.expected_pods - len(real)),
            unready=max(0, int(ready) - status.current_healthy) if status.expected_pods else 0,
            # A budget that states no amount allows no eviction either.
            is_broken=any(table.label_set_of(row).owner.startswith(_UNSCALABLE) for row in rows.tolist())
            if needs_scale
            else spec.min_available is None,
        )

    def _in_namespace(self, namespace: str) -> dict[int, list[DisruptionBudget]]:
        if namespace not in self._by_namespace:
            by_row = self._by_namespace[namespace] = {}
            for stored in self._snapshot[BUDGETS].in_namespace(namespace):
                if stored.spec.selector is not None:
                    budget = self._read(stored, stored.spec.selector)
                    for row in budget.rows.tolist():
                        by_row.setdefault(row, []).append(budget)
        return self._by_namespace[namespace]

    def of(self, rows: Ints) -> Iterator[tuple[int, list[DisruptionBudget]]]:
        """Yield the position of each of these pods that has budgets, with those."""
        for position, row in enumerate(rows.tolist() if self._namespaces else ()):
            if budgets := self._in_namespace(self.table.namespace_of(row)).get(row):
                yield position, budgets

    @cached_property
    def covered(self) -> Mask:
        covered = np.zeros(len(self.table.shape), np.bool_)
        covered[[row for namespace in self._namespaces for row in self._in_namespace(namespace)]] = True
        return covered


class BudgetStatuses:
    """The budgets at one moment of a trial."""

    def __init__(self, index: BudgetIndex, exists: Mask, is_ready: Callable[[Ints], Mask]) -> None:
        self._index, self._exists, self._is_ready = index, exists, is_ready
        self._known: dict[DisruptionBudget, tuple[int, int]] = {}

    @property
    def covered(self) -> Mask:
        return self._index.covered

    def _health(self, budget: DisruptionBudget) -> tuple[int, int]:
        """Return how many of the budget's pods are healthy, and how many must be."""
        if budget not in self._known:
            spec, rows = budget.spec, budget.rows[self._exists[budget.rows]]
            expected = len(rows) + budget.unseen
            if budget.is_broken:
                desired = UNLIMITED
            elif spec.max_unavailable is not None:
                desired = max(0, expected - scaled(spec.max_unavailable, expected, round_up=True))
            else:
                desired = scaled(spec.min_available or 0, expected, round_up=True)
            self._known[budget] = int(self._is_ready(rows).sum()) - budget.unready, desired
        return self._known[budget]

    def violating(self, rows: Ints, hosts: Ids) -> Mask:
        violating, spent = np.zeros(len(rows), np.bool_), Counter[tuple[int, DisruptionBudget]]()
        for position, budgets in self._index.of(rows):
            for budget in budgets:
                if budget.spec.selector and budget.spec.selector.requirements:  # the scheduler skips an empty selector
                    (healthy, desired), on_node = self._health(budget), (hosts.item(position), budget)
                    spent[on_node] += 1
                    violating[position] |= spent[on_node] > healthy - desired
        return violating

    def refusals(self, rows: Ints) -> dict[int, list[DisruptionBudget]]:
        """Ask the eviction API for these pods in turn. Return those that it refuses, each with its budgets."""
        refused, are_ready = {}, self._is_ready(rows)
        for position, budgets in self._index.of(rows):
            budget, is_ready = budgets[0], are_ready.item(position)
            healthy, desired = self._health(budget)
            may_go_unready = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" or healthy >= desired > 0
            if budgets[1:]:  # the API server evicts no pod that has several
                refused[rows.item(position)] = budgets
            elif is_ready or not may_go_unready:
                if healthy > desired:
                    self._known[budget] = healthy - is_ready, desired
                else:
                    refused[rows.item(position)] = budgets
        return refused
