"""Finds the owners of pods that no workload which we read accounts for."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from exporter.cluster.columns import Ints
from exporter.cluster.pods import LabelSet, PodTable
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.meta import Object
from exporter.model.workload_kinds import FurtherKind, WorkloadKind
from exporter.model.workloads import Workload, WorkloadRef
from exporter.workloads.adapters import adapt, may_be_learnt
from exporter.workloads.adapters.other_kind import INNER_KINDS
from exporter.workloads.naming import BY_NAME, WorkloadKey, kind_named

_WATCHED = tuple(f"{kind.name}/" for kind in (*kinds.WORKLOAD_KINDS.values(), kinds.DAEMON_SETS))


def key_of_unknown_owner(label_set: LabelSet) -> WorkloadKey:
    """Return the workload, with the owner's group only where another kind has the same name."""
    kind, _, name = label_set.owner.partition("/")
    is_ambiguous = kind in BY_NAME and label_set.owner_group not in ("", BY_NAME[kind].group)
    return WorkloadKey(label_set.namespace, f"{kind}.{label_set.owner_group}" if is_ambiguous else kind, name)


def has_watched_owner(label_set: LabelSet) -> bool:
    """Say whether a pod's owner is one of Kubernetes' own workloads, which are always read."""
    return not label_set.owner_group and label_set.owner.startswith(_WATCHED)


def owner_kinds(snapshot: Snapshot) -> list[WorkloadKind]:
    """Return the other projects' kinds that own pods, directly or through one of Kubernetes' own workloads."""
    label_sets = filter(None, snapshot.pods.table.label_sets)
    named = {(each.owner.partition("/")[0], each.owner_group) for each in label_sets if each.owner}
    controllers = (obj.metadata.controller for kind in INNER_KINDS for obj in snapshot[kind].as_view(Object))
    named.update((owner.kind, owner.foreign_group) for owner in filter(None, controllers))
    found = (kind_named(WorkloadRef(kind, api_version=group and f"{group}/v1")) for kind, group in sorted(named))
    return [kind for kind in found if isinstance(kind, FurtherKind)]


def _of_unwatched_owners(table: PodTable) -> Ints:
    label_sets = enumerate(table.label_sets)
    numbers = [number for number, each in label_sets if each and each.owner and not has_watched_owner(each)]
    return table.staying(table.labelled(numbers))


def _of_read_workloads(namespaces: set[str], snapshot: Snapshot) -> Iterator[Ints]:
    """Yield the pods of the other projects' workloads whose own objects say what their pods are like."""
    for kind, catalog in snapshot.catalogs.items():
        if isinstance(kind, FurtherKind) or kind is kinds.REPLICATION_CONTROLLERS:
            for workload in (each for namespace in namespaces for each in catalog.in_namespace(namespace)):
                with suppress(InputError):  # its own probe says what is wrong with it
                    yield from [adapt(kind, workload, snapshot).rows] if workload.describes_pods else ()


def learnt_workloads(snapshot: Snapshot) -> dict[WorkloadKey, int]:
    """Return the workloads of which only the pods are known, each with the row of one pod."""
    table, found = snapshot.pods.table, dict[WorkloadKey, int]()
    rows = _of_unwatched_owners(table)
    namespaces = {
        label_set.namespace for n in set(table.label_set[rows].tolist()) if (label_set := table.label_sets[n])
    }
    rows = np.setdiff1d(rows, np.concatenate([rows[:0], *_of_read_workloads(namespaces, snapshot)]))
    for row in rows[np.unique(table.label_set[rows], return_index=True)[1]].tolist():
        found.setdefault(key_of_unknown_owner(table.label_set_of(row)), row)
    return {key: row for key, row in found.items() if (kind := key.workload_kind) and may_be_learnt(kind)}


def object_of_owner(key: WorkloadKey, group: str, snapshot: Snapshot) -> Workload | None:
    """Return the owner's object, if its kind happens to be read."""
    name = key.kind_without_group
    kind: WorkloadKind | None = WorkloadKey(key.namespace, f"{name}.{group}".rstrip("."), key.name).workload_kind
    return snapshot[kind].get(key.name, key.namespace) if kind else None
