"""PodDisruptionBudgets, as the disruption controller counts them, and as evictions and preemption obey them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NONE, Ids, Ints, Mask
from exporter.cluster.pods import NOT_STARTED, UNREADY
from exporter.cluster.snapshot import Snapshot
from exporter.model.amounts import scaled
from exporter.model.budgets import PodDisruptionBudget
from exporter.model.kinds import BUDGETS
from exporter.model.selectors import LabelSelector
from exporter.model.words import counted
from exporter.trials.operators import ANNOTATE, NOT_RUNNING, Instances, Operator, Operators
from exporter.trials.workloads import Workloads

_UNSCALABLE = ("Job", "DaemonSet")  # the controller cannot ask these how many pods they want
_JOB_REMEDY = ". Narrow the budget's selector so that it matches no pod of a Job, not even a finished one"


@dataclass(frozen=True, eq=False)
class DisruptionBudget:
    stored: PodDisruptionBudget
    rows: Ints  # all that it selects, created or not, or may select after a switchover
    scales: list[tuple[Ints, int | None]]  # the pods of each workload that it counts, and the replicas if known
    unseen: int  # how many more pods its status expects than we would
    unready: int  # pods that its status does not count as healthy, although they do not say so
    fault: str  # why the controller cannot count it, so that it allows no disruption
    cluster: Instances | None  # whose primary or standbys it selects, where an operator switches over
    is_of_primary: bool


def _expected_pods(scales: list[tuple[Ints, int | None]], exists: Callable[[Ints], Mask]) -> int:
    present = ((int(np.count_nonzero(exists(rows))), replicas) for rows, replicas in scales)
    return sum(pods if replicas is None or not pods else replicas for pods, replicas in present)


class BudgetIndex:
    """Finds the budgets that select a pod. A namespace's budgets are read when one of its pods is first asked about."""

    def __init__(self, snapshot: Snapshot, workloads: Workloads) -> None:
        self._snapshot, self.table, self._workloads = snapshot, snapshot.pods.table, workloads
        self._namespaces = {namespace for namespace, _ in snapshot[BUDGETS].qualified_names()}
        self._by_namespace: dict[str, dict[int, list[DisruptionBudget]]] = {}
        self.operators = Operators(snapshot, workloads)

    def _read(self, budget: PodDisruptionBudget, selector: LabelSelector) -> DisruptionBudget:
        meta, spec, status, table = budget.metadata, budget.spec, budget.status, self.table
        rows = table.staying(table.selected([meta.namespace], selector.requirements))
        real = rows[rows < len(table.keys)]
        ready = np.count_nonzero((self._snapshot.pods.node[real] != NONE) & (table.flags[real] & UNREADY == 0))
        cluster, is_of_primary = self.operators.switching_over(budget) or (None, False)
        rows = cluster.rows if cluster else rows
        fault = next((failure.message or "it has the condition SyncFailed" for failure in status.sync_failures), "")
        scales: list[tuple[Ints, int | None]] = [(rows, None)]
        today = scales
        if spec.max_unavailable is not None or isinstance(spec.min_available, str):
            workloads = self._workloads.among(rows)  # the controller expects no pod that has no controller
            scales = [(own, self._workloads.replicas_of(key)) for key, own in workloads.items()]
            today = [(own, self._workloads.replicas_today(key)) for key, own in workloads.items()]
            for kind in {key.kind for key in workloads}.intersection(_UNSCALABLE):
                fault = fault or f"it selects pods of a {kind}, which has no scale subresource"
        elif spec.min_available is None:
            fault = "it has neither minAvailable nor maxUnavailable"
        is_counted = status.expected_pods and not fault
        unseen = status.expected_pods - _expected_pods(today, lambda own: own < len(table.keys)) if is_counted else 0
        unready = max(0, int(ready) - status.current_healthy) if is_counted else 0
        return DisruptionBudget(budget, rows, scales, unseen, unready, fault, cluster, is_of_primary)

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


class _Health(NamedTuple):
    """A budget's status."""

    healthy: int
    desired: int
    allowed: int


class BudgetStatuses:
    """The budgets at one moment of a trial."""

    def __init__(
        self, index: BudgetIndex, exists: Mask, is_ready: Callable[[Ints], Mask], draining: Snapshot | None = None
    ) -> None:
        """`draining` is the cluster during a drain. Operators react to its cordons."""
        self._index, self._exists, self._is_ready, self._draining = index, exists, is_ready, draining
        self._known: dict[DisruptionBudget, _Health] = {}
        self._primaries: dict[Instances, int] = {}
        self._disrupted: set[DisruptionBudget] = set()  # those that have just given up a ready pod
        self.counted_on: dict[str, Operator] = {}  # by name, the operators without which a pod would have stayed

    @property
    def covered(self) -> Mask:
        return self._index.covered

    def _could_take_over(self, rows: Ints) -> Mask:
        """Return which pods are ready, on a node that is not cordoned."""
        able = self._exists[rows] & self._is_ready(rows)
        if self._draining:
            able[able] = ~self._draining.nodes.cordoned[self._draining.pods.node[rows[able]]]
        return able

    def _primary(self, cluster: Instances) -> int:
        """Return the pod that has the role now. It passes to any instance that can take it from one that cannot.

        Which standby gets it is not known, and does not matter: the budgets then count the same numbers of pods.
        """
        if cluster not in self._primaries:
            rows, exists = cluster.rows, self._exists[cluster.rows]
            ranks = (
                np.isin(rows, cluster.labelled_primary),
                exists,
                exists & self._is_ready(rows),
                self._could_take_over(rows),
            )
            self._primaries[cluster] = rows.item(np.lexsort(ranks[:1] if cluster.excuse else ranks)[-1])
        return self._primaries[cluster]

    def _selected(self, budget: DisruptionBudget) -> Ints:
        """Return the pods that a budget selects now."""
        rows: Ints = budget.rows[self._exists[budget.rows]]
        if not (budget.cluster and len(rows)):
            return rows
        return np.compress((rows == self._primary(budget.cluster)) == budget.is_of_primary, rows)

    def _budgets_of(self, rows: Ints) -> Iterator[tuple[int, list[DisruptionBudget]]]:
        """Yield the position of each of these pods that budgets select now, with those."""
        for position, budgets in self._index.of(rows):
            selecting = []
            for budget in budgets:
                cluster, row = budget.cluster, rows.item(position)
                if not cluster or (row == self._primary(cluster)) == budget.is_of_primary:
                    selecting.append(budget)
                elif budget.is_of_primary and row in cluster.labelled_primary and not self._health(budget).allowed:
                    self.counted_on[cluster.operator.name] = cluster.operator
            if selecting:
                yield position, selecting

    def _health(self, budget: DisruptionBudget) -> _Health:
        if budget.fault:  # the controller leaves the rest of the status as it last was
            return _Health(budget.stored.status.current_healthy, budget.stored.status.desired_healthy, 0)
        if budget not in self._known:
            spec, expected = budget.stored.spec, _expected_pods(budget.scales, self._exists.take) + budget.unseen
            if spec.max_unavailable is not None:
                desired = max(0, expected - scaled(spec.max_unavailable, expected, round_up=True))
            else:
                desired = scaled(spec.min_available or 0, expected, round_up=True)
            healthy = int(self._is_ready(self._selected(budget)).sum()) - budget.unready
            self._known[budget] = _Health(healthy, desired, max(0, healthy - desired) if expected > 0 else 0)
        return self._known[budget]

    def violating(self, rows: Ints, hosts: Ids) -> Mask:
        violating, spent = np.zeros(len(rows), np.bool_), Counter[tuple[int, DisruptionBudget]]()
        for position, budgets in self._budgets_of(rows):
            for budget in budgets:
                if (
                    selector := budget.stored.spec.selector
                ) and selector.requirements:  # the scheduler skips an empty selector
                    spent[on_node := (hosts.item(position), budget)] += 1
                    violating[position] |= spent[on_node] > self._health(budget).allowed
        return violating

    def refusals(self, rows: Ints) -> dict[int, list[DisruptionBudget]]:
        """Ask the eviction API for these pods in turn. Return those that it refuses and no operator moves either."""
        rows = rows[self._index.table.flags[rows] & NOT_STARTED == 0]  # no budget is asked about a Pending pod
        refused, are_ready = {}, self._is_ready(rows)
        for position, budgets in self._budgets_of(rows):
            row, is_ready = rows.item(position), are_ready.item(position)
            # The API server evicts no pod that has several budgets.
            if (not budgets[1:] and self._grants(budgets[0], is_ready=is_ready)) or self._is_moved(row, budgets):
                self._disrupted.update(budgets if is_ready else ())
            else:
                refused[row] = budgets
        return refused

    def _grants(self, budget: DisruptionBudget, *, is_ready: bool) -> bool:
        healthy, desired, allowed = self._health(budget)
        may_go_unready = budget.stored.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" or healthy >= desired > 0
        if may_go_unready and not is_ready:
            return True
        if allowed:
            self._known[budget] = _Health(healthy - is_ready, desired, allowed - is_ready)
        return bool(allowed)

    def _instances(self, budget: DisruptionBudget, row: int) -> Instances | None:
        return budget.cluster or self._index.operators.moving(budget.stored, budget.rows, row)

    def _is_moved(self, row: int, budgets: list[DisruptionBudget]) -> bool:
        """Say whether an operator now takes this pod off its node, past its budgets."""
        operators = []
        for budget in budgets:
            instances = None if budget.cluster or budget in self._disrupted else self._instances(budget, row)
            if not instances or self._why_not_moved(budget, instances, row):
                return False
            operators.append(instances.operator)
        for budget in budgets:  # so that no other pod is evicted beside it
            self._known[budget] = self._health(budget)._replace(allowed=0)
        self.counted_on |= {operator.name: operator for operator in operators}
        return True

    def _why_not_moved(self, budget: DisruptionBudget, instances: Instances, row: int) -> str:
        name, others = instances.operator.name, instances.rows[self._exists[instances.rows] & (instances.rows != row)]
        if instances.excuse:
            return f"{name} is not expected to move the pod, because {instances.excuse}"
        if not len(others):
            return f"{name} is not expected to move a pod that has no other replica"
        if instances.operator.needs_standby and not self._could_take_over(others).any():
            return f"{name} has no ready standby outside the nodes that are drained or cordoned"
        if not (budget.cluster or self._is_ready(np.intersect1d(others, budget.rows)).all()):
            return f"{name} moves one pod at a time, and another is not ready"
        return ""

    def why_blocking(self, budget: DisruptionBudget, row: int) -> str:
        """Say why a budget refuses a pod, and why no operator moves that."""
        why = self._why_refusing(budget)
        if not (instances := self._instances(budget, row)):
            return f"{why}. {ANNOTATE}" if self._index.operators.may_have_one(row) else why
        if budget.cluster and not budget.is_of_primary:
            return why
        why = "; ".join(filter(None, (why, self._why_not_moved(budget, instances, row))))
        return f"{why}. {ANNOTATE}" if instances.excuse == NOT_RUNNING else why

    def _why_refusing(self, budget: DisruptionBudget) -> str:
        if budget.fault:
            is_of_job = "jobs.batch" in budget.fault
            return f"the budget allows no disruption, because {budget.fault}" + _JOB_REMEDY * is_of_job
        healthy, desired, allowed = self._health(budget)
        if allowed:
            return (
                "another budget selects the same pods, and the API server refuses to evict a pod that has two budgets"
            )
        if healthy > desired:
            return "the budget allows no disruption, because none of its pods has a controller with replicas"
        return f"the budget requires {counted(desired, 'healthy pod')} and has {max(healthy, 0):,}"
