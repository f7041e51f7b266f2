"""Finds a workload, the objects that it owns, and its pods."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import Ints
from exporter.cluster.labels import unpack_labels
from exporter.cluster.snapshot import NOT_READ_YET, Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError, shown
from exporter.model.kinds import Kind
from exporter.model.meta import Labels, Object
from exporter.model.missing import FORBIDDEN
from exporter.model.rollouts import ROLLOUT_HASH
from exporter.model.selectors import Requirement, equalities
from exporter.model.workload_kinds import (
    BY_NAME,
    CHILD_KINDS,
    DEPLOYMENT_CONFIGS,
    KNATIVE_SERVICES,
    POD_TEMPLATES,
    ROLLOUTS,
    FurtherKind,
    WorkloadKind,
    is_read_on_demand,
    kind_named,
    kinds_behind,
    missing_right,
)
from exporter.model.workloads import Workload, deployment_name

JOB_NAME = "batch.kubernetes.io/job-name"


class WorkloadMissingError(InputError):
    pass


class KindNotReadError(WorkloadMissingError):
    """The exporter has only just been asked for it."""


def why_unreadable(kind: Kind[Any], snapshot: Snapshot) -> str:
    """Empty for a kind that has been read."""
    if problem := snapshot.unavailable.get(kind):
        return f"the cluster's {kind.name}s have not been read yet" if problem == NOT_READ_YET else problem
    if kind not in snapshot.unreadable:
        return ""
    if is_read_on_demand(kind):  # the snapshot's own has the plural that discovery gave
        return missing_right(next(each for each in snapshot.unreadable if each == kind))
    why = snapshot.unreadable[kind]
    return f"{why}; grant list and watch on them" if why.endswith(FORBIDDEN) else why


def _stored(kind: WorkloadKind, name: str, namespace: str, snapshot: Snapshot) -> Workload:
    if problem := why_unreadable(kind, snapshot):
        raise (KindNotReadError if snapshot.unavailable.get(kind) == NOT_READ_YET else WorkloadMissingError)(problem)
    workload = snapshot[kind].get(name, namespace)
    if workload is None:
        raise WorkloadMissingError(f"there is no {kind.name} {shown(name)} in namespace {namespace}")
    if workload.spec.fault:
        raise InputError(f"{kind.name} {name} cannot be read: {workload.spec.fault}")
    return workload


def with_own_template(workload: Workload, snapshot: Snapshot) -> Workload:
    """A Rollout may have another object's."""
    reference, meta = workload.spec.workload_ref, workload.metadata
    if reference is None:
        return workload
    kind = kind_named(reference)
    if not kind or kind not in (kinds.DEPLOYMENTS, kinds.REPLICA_SETS, POD_TEMPLATES):
        raise InputError(f"Rollout {meta.name}: spec.workloadRef must name a Deployment, ReplicaSet or PodTemplate")
    return workload.with_template_of(_stored(kind, reference.name, meta.namespace, snapshot))


def find_workload(kind: WorkloadKind, name: str, namespace: str, snapshot: Snapshot) -> Workload:
    return with_own_template(_stored(kind, name, namespace, snapshot), snapshot)


def _by_owner(catalog: Catalog[Workload]) -> dict[tuple[str, str, str], list[str]]:
    owned: dict[tuple[str, str, str], list[str]] = {}
    for each in catalog.as_view(Object):
        if owner := each.metadata.controller:
            owned.setdefault((each.metadata.namespace, owner.kind, owner.name), []).append(each.metadata.name)
    return owned


def names_owned(kind: WorkloadKind, namespace: str, owner_kind: str, owner: str, snapshot: Snapshot) -> list[str]:
    return snapshot[kind].derived(_by_owner).get((namespace, owner_kind, owner), [])


def _owned(kind: WorkloadKind, owner_kind: str, owner: Workload, snapshot: Snapshot) -> list[Workload]:
    namespace = owner.metadata.namespace
    names = names_owned(kind, namespace, owner_kind, owner.metadata.name, snapshot)
    return [each for name in names if (each := snapshot[kind].get(name, namespace))]


def children_of(kind: WorkloadKind, owner: Workload, snapshot: Snapshot) -> list[Workload]:
    return _owned(CHILD_KINDS[kind], kind.name, owner, snapshot) if kind in CHILD_KINDS else []


def _pod_owners(kind: WorkloadKind, workload: Workload, children: list[Workload], snapshot: Snapshot) -> Iterator[str]:
    if kind in CHILD_KINDS:
        yield from (f"{CHILD_KINDS[kind].name}/{each.metadata.name}" for each in children)
        return
    yield f"{kind.name}/{workload.metadata.name}"
    for inner in kinds_behind(kind)[1:]:  # an operator often makes a Deployment or a StatefulSet
        for each in _owned(inner, kind.name, workload, snapshot):
            yield from _pod_owners(inner, each, children_of(inner, each, snapshot), snapshot)


def _belongs_elsewhere(kind: WorkloadKind, workload: Workload, owner: str, labels: Labels, snapshot: Snapshot) -> bool:
    """For a pod that the workload's selector matches. Selectors overlap, as `web`'s and `web-canary`'s often do."""
    (owner_kind, _, name), meta = owner.partition("/"), workload.metadata
    if kind == KNATIVE_SERVICES:
        return False
    if kind == DEPLOYMENT_CONFIGS:
        return not re.fullmatch(rf"ReplicationController/{re.escape(meta.name)}-\d+", owner)
    if kind == ROLLOUTS:
        return owner != f"ReplicaSet/{meta.name}-{labels.get(ROLLOUT_HASH)}"
    if isinstance(kind, FurtherKind):  # it may make its pods through further kinds of its own
        return owner_kind in (kind.name, *BY_NAME) or workload.spec.selector is None
    direct = CHILD_KINDS.get(kind, kind)
    if owner_kind != direct.name:
        return True
    if found := snapshot[direct].get(name, meta.namespace):
        return kind is not kinds.DEPLOYMENTS or found.metadata.controller is not None
    return kind is kinds.DEPLOYMENTS and (
        ROLLOUT_HASH in labels or deployment_name(name, labels) not in (None, meta.name)
    )


def pods_of(kind: WorkloadKind, workload: Workload, children: list[Workload], snapshot: Snapshot) -> Ints:
    """The rows of its pods, bound or not, without the terminating. `children` are its ReplicaSets or Jobs."""
    table, meta, selector = snapshot.pods.table, workload.metadata, workload.spec.selector
    owners = _pod_owners(kind, workload, children, snapshot)
    own = {number for owner in owners for number in table.label_sets_of_owner(meta.namespace, owner)}

    # Files that people write or cut down may lack the owners, and so may a cluster's view without ReplicaSets.
    requirements = selector.requirements if selector else equalities(workload.template.metadata.labels)
    if kind in (kinds.JOBS, kinds.CRON_JOBS):
        jobs = Requirement(JOB_NAME, "In", tuple(each.metadata.name for each in children or [workload]))
        own.update(table.selected_label_sets([meta.namespace], [jobs]))
        requirements = selector.requirements if selector else ()
    ownerless = set()
    for number in table.selected_label_sets([meta.namespace] if requirements else [], requirements):
        if number not in own and (label_set := table.label_sets[number]):
            if not label_set.owner:
                ownerless.add(number)
            elif not _belongs_elsewhere(kind, workload, label_set.owner, unpack_labels(label_set.packed), snapshot):
                own.add(number)
    return table.staying(np.sort(table.labelled(own or ownerless)))
