"""Operators that move their own pods off a cordoned node, behind a budget that allows no eviction.

An operator is recognized by its budget's selector and its pods' labels, so its custom resources need not be read.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NO_ROWS, NONE, Ints
from exporter.cluster.pods import NOT_STARTED, UNREADY
from exporter.cluster.snapshot import Snapshot
from exporter.model.budgets import PodDisruptionBudget
from exporter.model.meta import Labels
from exporter.model.selectors import Requirement, equalities
from exporter.model.workloads import MOVED_BY_OPERATOR, Workload
from exporter.trials.workloads import Workloads
from exporter.workloads.naming import key_of_owner

_OWN_CONTROLLERS = ("", "ReplicaSet", "StatefulSet", "ReplicationController", "Job", "DaemonSet", "CronJob")
_SWITCHES_OVER = "switch a primary on a drained node over to a standby"
_PRIMARY_ROLES, _STANDBY_ROLE = ("primary", "master"), "replica"
_TURNED_OFF, NOT_RUNNING = f'{MOVED_BY_OPERATOR} is "false"', "the operator has no ready pod"
ANNOTATE = f'If an operator moves the pods itself, annotate the budget with {MOVED_BY_OPERATOR}: "true"'


class Operator(NamedTuple):
    name: str
    selects: Labels  # what its budgets' selectors have, with a pattern for each value. These labels tell its instances
    does: str
    role_labels: tuple[str, ...] = ()  # of one that switches over. The others move one pod at a time
    needs_standby: bool = True  # a ready one, on a node that is not being drained
    runs_as: tuple[Requirement, ...] = ()  # the labels of a pod without which it does nothing
    doubt: str = ""

    def has_budget(self, selector: Labels) -> bool:
        return all(key in selector and re.fullmatch(value, selector[key]) for key, value in self.selects.items())


OPERATORS = (
    Operator("CloudNativePG", {"cnpg.io/cluster": ".+"}, _SWITCHES_OVER, ("cnpg.io/instanceRole", "role")),
    Operator(
        "EDB's Postgres operator",
        {"k8s.enterprisedb.io/cluster": ".+"},
        _SWITCHES_OVER,
        ("k8s.enterprisedb.io/instanceRole", "role"),
    ),
    Operator("Zalando's Postgres operator", {"cluster-name": ".+"}, _SWITCHES_OVER, ("spilo-role",)),
    Operator(
        "Strimzi's Drain Cleaner",
        {"strimzi.io/kind": "Kafka", "strimzi.io/name": ".+-(kafka|zookeeper)"},
        "have the pods of a drained node restarted, one at a time",
        needs_standby=False,
        runs_as=equalities({"app": "strimzi-drain-cleaner"}),
    ),
    Operator(
        "Longhorn",
        {"longhorn.io/component": "instance-manager"},
        "delete the budget of a drained node's instance manager",
        needs_standby=False,
        doubt=(
            "Longhorn blocks the drain of a node with a volume's last healthy replica, "
            "and Longhorn's volumes are not read"
        ),
    ),
)
_ANNOTATED = Operator("an operator", {}, f"move the pods that have {MOVED_BY_OPERATOR} on their budget or workload")


@dataclass(eq=False)
class Instances:
    """The pods that stand in for each other, such as those of one Postgres cluster."""

    operator: Operator
    rows: Ints  # created or not
    labelled_primary: Ints = field(default_factory=lambda: NO_ROWS)  # to begin with, where the operator switches over
    excuse: str = ""  # why the operator is not counted on


def _said(annotation: object) -> bool | None:
    return {"true": True, "false": False}.get(str(annotation).strip().lower())


class Operators:
    """Finds the operator behind a budget."""

    def __init__(self, snapshot: Snapshot, workloads: Workloads) -> None:
        self._snapshot, self._table, self._workloads = snapshot, snapshot.pods.table, workloads
        self._clusters: dict[tuple[str, tuple[Requirement, ...]], Instances] = {}

    def _workloads_of(self, row: int) -> list[Workload]:
        """Return the pod's workload and its controller, as far as they are read."""
        owner = self._table.label_set_of(row)
        keys = self._workloads.key_of(row), key_of_owner(owner.namespace, owner.owner)
        return [workload for key in keys if (workload := key.stored_in(self._snapshot))]

    def _workload_says(self, row: int) -> bool | None:
        said = (_said(workload.annotation(MOVED_BY_OPERATOR)) for workload in self._workloads_of(row))
        return next((word for word in said if word is not None), None)

    def may_have_one(self, row: int) -> bool:
        """Say whether a pod, or the workload that makes it, belongs to a kind that is not Kubernetes' own."""
        kinds = [self._table.label_set_of(row).owner.partition("/")[0]]
        kinds += [owner.kind for workload in self._workloads_of(row)[:1] if (owner := workload.metadata.controller)]
        return any(kind not in _OWN_CONTROLLERS for kind in kinds)

    def switching_over(self, budget: PodDisruptionBudget) -> tuple[Instances, bool] | None:
        """For a budget that selects by role, return its cluster's instances, and whether it is the primary's."""
        namespace, selector = budget.metadata.namespace, budget.spec.selector
        labels = selector.match_labels if selector else {}
        for operator in OPERATORS:
            for role in operator.role_labels:
                if selector and labels.get(role) in (*_PRIMARY_ROLES, _STANDBY_ROLE) and operator.has_budget(labels):
                    rest = tuple(sorted((each for each in selector.requirements if each.key != role), key=str))
                    if (key := (namespace, rest)) not in self._clusters:
                        self._clusters[key] = self._cluster(operator, namespace, rest, role)
                    if _said(budget.metadata.annotations.moved_by_operator) is False:
                        self._clusters[key].excuse = _TURNED_OFF
                    return self._clusters[key], labels[role] in _PRIMARY_ROLES
        return None

    def _cluster(self, operator: Operator, namespace: str, of_cluster: tuple[Requirement, ...], role: str) -> Instances:
        """A new instance has no role yet, so its owner identifies it. Poolers and Jobs have other controllers."""
        table = self._table
        rows = table.staying(table.selected([namespace], of_cluster))
        with_role = table.selected([namespace], (*of_cluster, Requirement(role, "Exists")))
        owned = [own for own in table.by_owner(rows).values() if np.isin(own, with_role).any()]
        rows = np.unique(np.concatenate([table.staying(with_role), *owned]))
        primaries = table.selected([namespace], (*of_cluster, Requirement(role, "In", _PRIMARY_ROLES)))
        is_off = any(self._workload_says(own.item(0)) is False for own in owned)
        return Instances(operator, rows, primaries, _TURNED_OFF * is_off)

    def moving(self, budget: PodDisruptionBudget, selected: Ints, row: int) -> Instances | None:
        """Return the instances among which an operator moves this pod of a budget, one at a time."""
        table, selector = self._table, budget.spec.selector
        labels = selector.match_labels if selector else {}
        budget_says = _said(budget.metadata.annotations.moved_by_operator)
        said = self._workload_says(row) if budget_says is None else budget_says
        for operator in OPERATORS:
            if not operator.role_labels and operator.has_budget(labels):
                alike = equalities({key: labels[key] for key in operator.selects})
                excuse = "" if said or operator in self._running else NOT_RUNNING
                rows = table.staying(table.selected([budget.metadata.namespace], alike))
                return Instances(operator, rows, excuse=_TURNED_OFF if said is False else excuse)
        if not said:
            return None
        siblings = table.staying(table.replicas_of(row))
        return Instances(_ANNOTATED, np.union1d(siblings, selected if budget_says else [row]))

    @cached_property
    def _running(self) -> list[Operator]:
        table = self._table

        def has_ready_pod(labels: tuple[Requirement, ...]) -> bool:
            rows = table.staying(table.selected(table.labels, labels))
            return bool(
                ((self._snapshot.pods.node[rows] != NONE) & (table.flags[rows] & (UNREADY | NOT_STARTED) == 0)).any()
            )

        return [operator for operator in OPERATORS if not operator.runs_as or has_ready_pod(operator.runs_as)]
