"""Finds a workload, the objects that it owns, and its pods."""

from __future__ import annotations

import numpy as np

from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import Ints
from exporter.cluster.labels import unpack_labels
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError, shown
from exporter.model.meta import Labels
from exporter.model.selectors import Requirement, equalities
from exporter.model.workloads import Workload, WorkloadRef, deployment_name

JOB_NAME = "batch.kubernetes.io/job-name"
CHILD_KINDS = {"Deployment": kinds.REPLICA_SETS, "CronJob": kinds.JOBS}  # through which these make their pods


class WorkloadMissingError(InputError):
    pass


def find_workload(reference: WorkloadRef, namespace: str, snapshot: Snapshot) -> Workload:
    kind = kinds.WORKLOAD_KINDS[reference.kind]
    if kind in snapshot.unreadable:
        raise WorkloadMissingError(f"{kind.resource} may not be listed; grant list and watch on them")
    workload = snapshot[kind].get(reference.name, namespace)
    if workload is None:
        raise WorkloadMissingError(f"there is no {kind.name} {shown(reference.name)} in namespace {namespace}")
    return workload


def _by_owner(catalog: Catalog[Workload]) -> dict[tuple[str, str, str], list[str]]:
    owned: dict[tuple[str, str, str], list[str]] = {}
    for each in catalog:
        if owner := each.metadata.controller:
            owned.setdefault((each.metadata.namespace, owner.kind, owner.name), []).append(each.metadata.name)
    return owned


def children_of(owner_kind: str, owner: Workload, snapshot: Snapshot) -> list[Workload]:
    namespace, kind = owner.metadata.namespace, CHILD_KINDS.get(owner_kind)
    if kind is None:
        return []
    names = snapshot[kind].derived(_by_owner).get((namespace, owner_kind, owner.metadata.name), [])
    return [each for name in names if (each := snapshot[kind].get(name, namespace))]


def _belongs_elsewhere(kind: str, workload: Workload, owner: str, labels: Labels, snapshot: Snapshot) -> bool:
    """For a pod that the workload's selector matches. Selectors overlap, as `web`'s and `web-canary`'s often do."""
    (owner_kind, _, name), meta = owner.partition("/"), workload.metadata
    if owner_kind != (CHILD_KINDS[kind].name if kind in CHILD_KINDS else kind):
        return True
    if found := snapshot[kinds.WORKLOAD_KINDS[owner_kind]].get(name, meta.namespace):
        return kind != "Deployment" or found.metadata.controller is not None
    return kind == "Deployment" and deployment_name(name, labels) not in (None, meta.name)


def pods_of(kind: str, workload: Workload, children: list[Workload], snapshot: Snapshot) -> Ints:
    """The rows of its pods, bound or not, without the terminating. `children` are its ReplicaSets or Jobs."""
    table, meta, selector = snapshot.pods.table, workload.metadata, workload.spec.selector
    child_kind = CHILD_KINDS.get(kind)
    owners = {f"{child_kind.name}/{each.metadata.name}" for each in children} if child_kind else {f"{kind}/{meta.name}"}
    own = {number for owner in owners for number in table.label_sets_of_owner(meta.namespace, owner)}

    # Files that people write or cut down may lack the owners, and so may a cluster's view without ReplicaSets.
    requirements = selector.requirements if selector else equalities(workload.template.metadata.labels)
    if kind in ("Job", "CronJob"):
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
