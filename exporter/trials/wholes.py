"""The jobs of a trial whose pods are of use only together: gangs, and the jobs that Kueue admits."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, NONE, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.rules import Reason
from exporter.model.gangs import COSCHEDULING_GROUP
from exporter.model.kinds import COSCHEDULING_POD_GROUPS, VOLCANO_POD_GROUPS
from exporter.model.meta import Annotations, Meta
from exporter.model.selectors import Requirement
from exporter.queues.gangs import gang_of, named_group
from exporter.workloads.naming import WorkloadKey

POD_GROUP_KIND = "PodGroup"  # in the key of a whole that is known only by the name of its group
TOO_FEW_FOR_GANG = Reason("PodGroup", "")


class Part(NamedTuple):
    rows: Ints  # created or not
    topology_key: str = ""  # they all go to one domain of it


@dataclass(frozen=True, eq=False)
class Whole:
    key: WorkloadKey
    parts: Sequence[Part]
    fewest: int  # of its pods, without which the others are of no use
    is_gang: bool = True  # pods get their nodes only if it then has its fewest
    is_pinned: bool = False  # by Kueue's topology, so that Kueue requeues it if it cannot replace a pod
    doubts: Sequence[str] = ()  # that count once its pods are to be placed

    @cached_property
    def rows(self) -> Ints:
        return np.concatenate([part.rows for part in self.parts])


def _with_replacements(whole: Whole, replacements: Mapping[int, int]) -> Whole:
    def extended(part: Part) -> Part:
        further = np.array([replacements.get(row, row) for row in part.rows.tolist()], np.int64)
        return part._replace(rows=np.union1d(part.rows, further))

    return dataclasses.replace(whole, parts=list(map(extended, whole.parts))) if replacements else whole


def _meta_of(snapshot: Snapshot, row: int) -> Meta:
    table = snapshot.pods.table
    return Meta("", *table.labels_of(row), Annotations(volcano_group=table.shape_of(row).volcano_group))


def _groups(snapshot: Snapshot, end: int) -> Iterator[Ints]:
    """Yield the pods of each PodGroup, among the rows before `end`."""
    table = snapshot.pods.table
    rows = table.shaped(table.shapes.in_groups) if table.shapes.in_groups else NO_ROWS
    if len(snapshot[COSCHEDULING_POD_GROUPS]) or COSCHEDULING_POD_GROUPS in snapshot.unreadable:
        rows = np.union1d(rows, table.selected(table.labels, [Requirement(COSCHEDULING_GROUP, "Exists")]))
    names, groups = dict[Hashable, Hashable](), dict[Hashable, list[int]]()
    for row in table.staying(rows[rows < end]).tolist():
        if (identity := table.identity(row)) not in names:
            meta, spec = _meta_of(snapshot, row), table.shape_of(row).spec
            names[identity] = meta.namespace, named_group(meta, spec), spec.workload_ref
        groups.setdefault(names[identity], []).append(row)
    yield from map(np.array, groups.values())


class Wholes:
    """Finds the whole that a pod is in. It is false if there is none."""

    def __init__(
        self, snapshot: Snapshot, of_queues: Sequence[Whole], replacements: Mapping[int, int], *, with_new_pods: bool
    ) -> None:
        """Pods that are yet to be created join the PodGroups that they name only `with_new_pods`."""
        self._snapshot, table = snapshot, snapshot.pods.table
        self.queued = NO_ROWS  # the pods of the groups that a Volcano queue has not let in
        groups = map(self._gang, _groups(snapshot, len(table.shape) if with_new_pods else len(table.keys)))
        self._all = [_with_replacements(whole, replacements) for whole in (*filter(None, groups), *of_queues)]
        self._wholes, self._gangs = (np.full(len(table.shape) if self._all else 0, NONE, np.int32) for _ in range(2))
        for number, whole in enumerate(self._all):
            self._wholes[whole.rows] = number
            if whole.is_gang:
                self._gangs[whole.rows] = number
        self.has_gangs = any(whole.is_gang for whole in self._all)

    def _gang(self, rows: Ints) -> Whole | None:
        snapshot, found = self._snapshot, Diagnostics(self._snapshot.unreadable)
        meta, spec = _meta_of(snapshot, rows.item(0)), snapshot.pods.table.shape_of(rows.item(0)).spec
        gang, named = gang_of(meta, spec, snapshot, found), named_group(meta, spec)
        if not (gang and named):
            return None
        real, fewest = rows[rows < len(snapshot.pods.table.keys)], gang.min_member
        if (snapshot.pods.node[real] != NONE).any():
            fewest = min(fewest, len(real))  # it has started, so the others have finished
        elif gang.volcano_queue and (group := snapshot[VOLCANO_POD_GROUPS].get(named[1], meta.namespace)):
            self.queued = np.append(self.queued, real) if group.status.phase == "Pending" else self.queued
        if fewest <= 1 and not (gang.topology_key or found.doubts):
            return None
        key = WorkloadKey(meta.namespace, POD_GROUP_KIND, named[1])
        part = Part(rows, gang.topology_key)
        return Whole(key, [part], fewest, doubts=[f"{key.namespace}/{key.label}: {doubt}" for doubt in found.doubts])

    def __bool__(self) -> bool:
        return bool(self._all)

    def of(self, row: int) -> Whole | None:
        return self._all[number] if self._all and (number := self._wholes.item(row)) != NONE else None

    def gang_of(self, row: int) -> Whole | None:
        return self._all[number] if self.has_gangs and (number := self._gangs.item(row)) != NONE else None

    def outside_gangs(self, rows: Ints) -> Ints:
        return np.compress(self._gangs[rows] == NONE, rows) if self.has_gangs else rows

    def gangs_among(self, rows: Ints) -> list[Whole]:
        numbers = np.unique(self._gangs[rows]).tolist() if self.has_gangs else []
        return [self._all[number] for number in numbers if number != NONE]
