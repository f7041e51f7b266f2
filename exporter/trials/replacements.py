"""Reserves rows for the replacements of evicted pods, and for the pods that stay Terminating on unreachable nodes.

An evicted pod's row usually stands for its replacement too. A row of its own is needed only where the pod's controller
would make another pod than the one that runs.
"""

from __future__ import annotations

import dataclasses
from contextlib import suppress

import numpy as np

from exporter.admission.classes import priority_class
from exporter.admission.defaults import with_container_defaults
from exporter.admission.diagnostics import Diagnostics, RefusedError
from exporter.admission.limit_ranger import check_bounds, with_limit_range_defaults
from exporter.admission.observed import Revision
from exporter.cluster.columns import NO_ROWS, Ints, Mask, Memo
from exporter.cluster.new_pods import NewPods
from exporter.cluster.pods import DAEMON, EDITED, REPLACEABLE, STATIC, TERMINATING, UNREADY, OwnerKey
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf, pods_on
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.meta import Meta, View, unpack
from exporter.model.objects import LimitRange, Namespace
from exporter.model.requests import effective_requests
from exporter.model.workloads import TEMPLATE_HASH, WorkloadStatus
from exporter.trials.admitted_jobs import add_admitted_jobs
from exporter.trials.demands import Demands
from exporter.trials.pod_maker import NewObjects, PodMaker
from exporter.whatif.steps import Steps
from exporter.workloads.adapter import Adapter
from exporter.workloads.adapters import adapt
from exporter.workloads.adapters.learnt import LearntAdapter
from exporter.workloads.adapters.pod_sets import PodSetsAdapter
from exporter.workloads.adapters.stateful_set import ordinal_of
from exporter.workloads.admitted import admit_pod, checked_next_pods
from exporter.workloads.naming import WorkloadKey, key_of_owner, key_of_pod, workload_of_pod
from exporter.workloads.vertical_autoscaler import has_vertical_autoscalers, vertical_autoscaler_of

OWNER_KINDS = (kinds.DEPLOYMENTS, kinds.REPLICA_SETS, kinds.STATEFUL_SETS, kinds.JOBS)
_OWNERS_PER_STEP = 200


class _PodSpec(View, frozen=True):
    node_name: str = ""
    priority_class_name: str = ""
    runtime_class_name: str = ""


class _Template(View, frozen=True):
    metadata: Meta = Meta()
    spec: _PodSpec = _PodSpec()


class _Spec(View, frozen=True):
    template: _Template = _Template()


class ControllerSummary(View, frozen=True):
    """The few fields that tell whether a controller needs a closer look. They decode faster than a whole Workload."""

    spec: _Spec = _Spec()
    status: WorkloadStatus = WorkloadStatus()

    @property
    def has_refused_pods(self) -> bool:
        return any(condition.says_pods_are_refused for condition in self.status.conditions)


class _Replacements:
    def __init__(self, new: NewObjects) -> None:
        self._new, self._demands, self._snapshot = new, new.demands, new.demands.snapshot
        self._table, self._known = self._snapshot.pods.table, Memo(32_768)

    def _policies(self, namespace: str) -> tuple[bool, list[LimitRange]]:
        """Return whether a namespace is being deleted, and its LimitRanges."""

        def read() -> tuple[bool, list[LimitRange]]:
            stored = self._snapshot[kinds.NAMESPACES].get(namespace) or Namespace()
            return bool(stored.metadata.deletion_timestamp), self._snapshot[kinds.LIMIT_RANGES].in_namespace(namespace)

        return self._known.get(namespace, read)

    def _has_other_classes(self, spec: _PodSpec, row: int) -> bool:
        """Say whether a class has been deleted or made anew. Every cluster has PriorityClasses, but files may not."""
        classes, runtimes = self._snapshot[kinds.PRIORITY_CLASSES], self._snapshot[kinds.RUNTIME_CLASSES]
        if not len(classes):
            return False
        if spec.runtime_class_name and not runtimes.packed(spec.runtime_class_name, ""):
            return True
        name = spec.priority_class_name
        found = self._known.get((priority_class, name), lambda: priority_class(name, classes))
        return bool(name) and (found is None or found.value != self._table.shape_of(row).priority)

    def _has_other_limits(self, key: WorkloadKey, limit_ranges: list[LimitRange], rows: Ints) -> bool:
        """Say whether a LimitRange now refuses the template, or gives it more than its pods were given."""
        workload = key.stored_in(self._snapshot)
        assert workload
        spec = with_limit_range_defaults(with_container_defaults(workload.template.spec), limit_ranges, Diagnostics())
        try:
            check_bounds(spec, limit_ranges)
        except RefusedError:
            return True
        return self._snapshot.pods.any_holds_less(rows, effective_requests(spec))

    def _is_resized(self, key: WorkloadKey) -> bool:
        workload = key.stored_in(self._snapshot) if has_vertical_autoscalers(key.namespace, self._snapshot) else None
        return bool(workload and vertical_autoscaler_of(key.kind, workload.metadata, self._snapshot))

    def _differing(self, key: WorkloadKey, packed: bytes, rows: Ints) -> tuple[Ints, Ints]:
        """Return the pods whose replacements may differ from them, and those of them that are of an older revision."""
        owner, table = unpack(packed, ControllerSummary), self._table
        template, (is_closing, limit_ranges) = owner.spec.template, self._policies(key.namespace)
        outdated = NO_ROWS
        if owner.status.update_revision:
            outdated = np.intersect1d(rows, key.find(self._snapshot).outdated_rows())
        if (
            is_closing
            or template.spec.node_name
            or owner.has_refused_pods
            or self._is_resized(key)
            # An edit of a Deployment's template makes another ReplicaSet. These kinds take it silently.
            or (key.kind.startswith("Replica") and TEMPLATE_HASH not in template.metadata.labels)
            or self._has_other_classes(template.spec, rows.item(0))
            or (limit_ranges and self._has_other_limits(key, limit_ranges, rows))
        ):
            return rows, outdated
        edited = rows[table.flags[rows] & EDITED != 0]
        return np.union1d(edited, outdated) if len(outdated) else edited, outdated

    def _maker(self, key: WorkloadKey, adapter: Adapter, row: int) -> PodMaker:
        snapshot, diagnostics = self._snapshot, Diagnostics(self._snapshot.unreadable)
        pods = checked_next_pods(adapter, diagnostics)
        if (self._table.flags[adapter.rows] & EDITED).all():  # then they do not show what admission made of it
            pods = [
                dataclasses.replace(pod, siblings=[seen._replace(revision=Revision.OTHER) for seen in pod.siblings])
                for pod in pods
            ]
        admitted = [one for pod in pods for one in admit_pod(pod, adapter.controller_of(pod), snapshot, diagnostics)]
        owner = self._table.label_set_of(row).owner
        self._demands.keys.setdefault((key.namespace, owner), key_of_pod(self._table, row))
        return PodMaker(self._new, key, admitted, owner, tells_doubts=False)

    def _add_operators_pods(self, key: WorkloadKey, adapter: Adapter, rows: Ints) -> None:
        """An operator builds the same pod again, with the same claims. Only a vertical autoscaler makes it differ."""
        if adapter.vertical_autoscaler:
            for pod_set in adapter.pod_sets():
                if len(own := np.intersect1d(rows, pod_set.rows)):
                    made = self._maker(key, pod_set, own.item(0)).in_place_of(own)
                    self._demands.replacements.update(zip(own.tolist(), made.tolist(), strict=True))

    def add(self, owner: OwnerKey, rows: Ints) -> None:
        key, table = key_of_owner(*owner), self._table
        if (kind := key.workload_kind) and kind not in OWNER_KINDS and (workload := key.known_in(self._snapshot)):
            adapter = adapt(kind, workload, self._snapshot)
            if isinstance(adapter, LearntAdapter | PodSetsAdapter):
                self._add_operators_pods(key, adapter, rows)
                return
        packed = kind and self._snapshot[kind].packed(key.name, key.namespace)
        if not packed and self._is_resized(top := key_of_pod(table, rows.item(0))):  # its ReplicaSet is not known
            key, packed = top, self._snapshot[kinds.DEPLOYMENTS].packed(top.name, top.namespace)
        if not packed:
            if kind and kind.api_version and (table.flags[rows] & EDITED).any():
                self._demands.diagnostics.mark_inexact(
                    f"{key.namespace}/{workload_of_pod(table, rows.item(0))}: a pod has been edited or resized, "
                    f"and the {key.kind} that would replace it is not known"
                )
            return
        rows, outdated = self._differing(key, packed, rows)
        if not len(rows):
            return
        adapter = key.find(self._snapshot)
        maker, ordinals = self._maker(key, adapter, rows.item(0)), [ordinal_of(table, row) for row in rows.tolist()]
        if kind is kinds.STATEFUL_SETS and None not in ordinals:
            made = maker.with_ordinals([ordinal or 0 for ordinal in ordinals])
        else:
            made = maker.rows(len(rows))
        self._demands.replacements.update(zip(rows.tolist(), made.tolist(), strict=True))
        is_unready = table.flags[rows] & UNREADY != 0
        if len(outdated):
            is_unready[np.isin(rows, outdated)] = are_never_ready(adapter.up_to_date_rows(), self._snapshot)
        self._demands.unready.append(made[is_unready])


def are_never_ready(rows: Ints, snapshot: Snapshot) -> bool:
    """Say whether a revision's pods all run without being ready, so that a further one would be no better."""
    rows = rows[np.append(~snapshot.nodes.down, False)[snapshot.pods.node[rows]]]
    return bool(len(rows) and (snapshot.pods.table.flags[rows] & UNREADY).all())


def reserve_replacements(new: NewObjects, nodes: Mask) -> Steps[None]:
    """Reserve rows for the replacements of these nodes' pods, where they differ from the pods."""
    snapshot, replacements, new.is_limited = new.demands.snapshot, _Replacements(new), False
    is_disrupted, table = pods_on(snapshot, nodes), snapshot.pods.table
    is_disrupted[add_admitted_jobs(new, is_disrupted)] = False
    rows = np.flatnonzero(is_disrupted)
    rows = rows[table.flags[rows] & (REPLACEABLE | TERMINATING) == REPLACEABLE]
    for count, (owner, own) in enumerate(table.by_owner(rows).items()):
        if not count % _OWNERS_PER_STEP:
            yield
        with suppress(InputError):  # a template that makes no sense has an error where it is asked about
            replacements.add(owner, own)


def _seen_from_other_nodes(snapshot: Snapshot) -> Ints:
    """Return the pods whose presence matters on other nodes too, by a required affinity or anti-affinity."""
    table, label_sets, shapes = snapshot.pods.table, set[int](), set[int]()
    for number, shape in table.shapes.shapes.items():
        wide = [term for term in shape.anti_affinity if not snapshot.nodes.topology(term.topology_key).is_per_node]
        shapes.update([number] if wide else ())
        for term in (*wide, *(shape.spec.affinity.pod_affinity.required if shape.attracts_pods else ())):
            label_sets.update(table.maybe_selected(term, shape))
    rows = np.union1d(table.labelled(label_sets), table.shaped(shapes))
    seen: Ints = rows[table.flags[rows] & (DAEMON | STATIC | TERMINATING) == 0]
    return seen


def reserve_terminating_pods(demands: Demands) -> None:
    """Reserve rows for the pods that stay Terminating on unreachable nodes. Only affinity still sees them."""
    if len(rows := _seen_from_other_nodes(demands.snapshot)):
        new, what_if = NewPods(demands.snapshot.pods.table), WhatIf(demands.snapshot)
        demands.terminating = dict(zip(rows.tolist(), new.add_terminating(rows).tolist(), strict=True))
        what_if.take_in(new)
        demands.snapshot = what_if.snapshot


def reserve_for_losses(demands: Demands) -> Steps[None]:
    """Reserve all the rows that the loss of any node needs."""
    yield from reserve_replacements(new := NewObjects(demands), demands.snapshot.nodes.everywhere())
    new.add_to(what_if := WhatIf(demands.snapshot))
    demands.snapshot = what_if.snapshot
    reserve_terminating_pods(demands)
