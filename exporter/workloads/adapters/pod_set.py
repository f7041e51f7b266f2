"""One pod set of an operator's workload, which is counted and scaled as a workload of its own would be."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.observed import Revision, siblings_of
from exporter.cluster.columns import NO_ROWS, Ints
from exporter.model.kinds import STORAGE_CLASSES
from exporter.model.workloads import PodSet, WorkloadSpec
from exporter.workloads.adapter import Adapter, Factory
from exporter.workloads.adapters.deployment import RollingAdapter
from exporter.workloads.controller import Update, one_at_a_time
from exporter.workloads.revisions import NextPod, Revisions
from exporter.workloads.running_pods import commonest


class Source(Enum):
    """Where a pod set's template comes from."""

    WRITTEN = auto()  # the workload has it
    BUILT = auto()  # we put it together as the operator would
    RUNNING = auto()  # a pod that the operator has built
    LEARNT = auto()  # a pod, and nothing else is known of the workload


class Change(Enum):
    """What a manifest does to a pod set's running pods."""

    NONE = auto()
    RESTART = auto()  # they are replaced by pods of the same size, as for a new image
    TEMPLATE = auto()


class PodSetAdapter(RollingAdapter):
    def __init__(
        self,
        whole: Adapter,
        pod_set: PodSet,
        rows: Ints,
        source: Source,
        pods_at: Callable[[int], int],
        *,
        change: Change = Change.NONE,
        surge: int = 0,
    ) -> None:
        """`pods_at` says how many pods the set has when the `whole` workload has so many replicas."""
        snapshot, claims = whole.snapshot, pod_set.volume_claim_templates
        # An operator's claims name no class as a rule, so files without any would hide what else stops its pods.
        self._lacks_storage = bool(
            claims and STORAGE_CLASSES in snapshot.omitted and not len(snapshot[STORAGE_CLASSES])
        )
        spec = WorkloadSpec(
            pod_set.template,
            replicas=pods_at(whole.wanted_pods() or 0),
            volume_claim_templates=() if self._lacks_storage else claims,
            scheduling=whole.workload.spec.scheduling,
            surge=surge,
        )
        super().__init__(whole.kind, replace(whole.workload, spec=spec), whole.snapshot)
        self._whole, self.rows, self.stored, self.pod_set = whole, rows, None, pod_set.name
        self.is_learnt, self.has_rollouts = source is Source.LEARNT, whole.has_rollouts
        self._source, self._pods_at, self._change, self._count = source, pods_at, change, pod_set.count

    @property
    def whole(self) -> Adapter:
        return self._whole

    def pods_at(self, replicas: int) -> int:
        return self._pods_at(replicas)

    def pods_of_job(self) -> int:
        return self._count

    @property
    def is_edited(self) -> bool:
        return self._change is Change.TEMPLATE

    def as_stored(self) -> Adapter | None:
        return self if len(self.rows) else None

    def outdated_rows(self) -> Ints:
        return NO_ROWS if self._change is Change.NONE else self.rows

    @property
    def caveat(self) -> str:
        if self._source is Source.LEARNT:
            return f"the figures come from the workload's pods, and not from the {self.kind.name} itself"
        if self._source is Source.BUILT and not len(self.rows):
            return (
                f"no pod of this {self.kind.name} runs, "
                "so the exporter approximates the pod that the operator would create"
            )
        return ""

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        if self._lacks_storage:
            diagnostics.mark_inexact(
                "the files have no StorageClass or PersistentVolume, so the workload's claims are not counted"
            )
        if self.caveat and self._source is Source.BUILT:
            diagnostics.mark_inexact(self.caveat, leans_low=True)  # a first install could otherwise never pass a gate
        elif self.caveat:
            diagnostics.note(self.caveat)
        if self._source in (Source.RUNNING, Source.LEARNT):
            table = self.snapshot.pods.table
            return [NextPod(self.workload.template, siblings_of(table, commonest(table, self.rows), Revision.CURRENT))]
        return [revisions.next_pod({}, Revision.OTHER if self.is_edited else Revision.UNPROVEN)]

    def roll_out(self, replicas: int, outdated: Ints, new: Factory, old: Factory, diagnostics: Diagnostics) -> Update:
        """Without a surge, an operator restarts one pod at a time, and each keeps its claims."""
        if self.workload.spec.surge:
            return super().roll_out(replicas, outdated, new, old, diagnostics)
        table = self.snapshot.pods.table
        staying, surplus = np.split(np.array(sorted(outdated.tolist(), key=table.name_of), np.int64), [replicas])
        added, rows = new().rows(replicas - len(staying)), new().in_place_of(staying)
        return Update(added, surplus, partial(one_at_a_time, staying, rows, NO_ROWS), rows)
