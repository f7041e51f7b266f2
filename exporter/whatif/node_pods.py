"""The pods that come with a new node: static pods, and one of each DaemonSet that would run there."""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from exporter.admission.chain import admit
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.observed import Revision, siblings_of
from exporter.cluster.columns import NONE, Ints
from exporter.cluster.devices.pod_claims import extended_resources
from exporter.cluster.nodes import NodeTable
from exporter.cluster.pods import DAEMON, STATIC, PodTable
from exporter.cluster.snapshot import Snapshot
from exporter.fit.filters.taint_toleration import untolerated
from exporter.model.kinds import DAEMON_SETS, LIMIT_RANGES, RUNTIME_CLASSES
from exporter.model.meta import Labels, Owner, pack, unpack
from exporter.model.objects import Node
from exporter.model.pod import NodeAffinity, Pod, PodMeta, PodSpec, Template
from exporter.model.quantity import to_units
from exporter.model.requests import effective_requests
from exporter.model.selectors import Requirement, equalities
from exporter.model.workloads import POD_GENERATION, REVISION_HASH, TEMPLATE_GENERATION, Workload
from exporter.workloads.adapters.daemon_set import DAEMON_TOLERATIONS, awaited_node

_REVISION_LABELS = (POD_GENERATION, REVISION_HASH)


def _pod(namespace: str, labels: Labels, spec: PodSpec, owner: Owner) -> Pod:
    # The affinity of a daemon that is Pending names the node that it waits for.
    spec = replace(spec, affinity=replace(spec.affinity, node_affinity=NodeAffinity()))
    return Pod(PodMeta("", namespace, labels, owner_references=(owner,)), spec)


def _copy_of(table: PodTable, row: int) -> Pod:
    kind, _, name = table.label_set_of(row).owner.partition("/")
    return _pod(*table.labels_of(row), table.shape_of(row).spec, Owner(kind or "Node", name, controller=True))


def _runs_on(spec: PodSpec, node: Node) -> bool:
    """The DaemonSet controller's test, which leaves room to the scheduler."""
    table, required = NodeTable([node]), spec.affinity.node_affinity.required
    return (
        spec.node_name in ("", node.metadata.name)
        and spec.node_selector.items() <= node.metadata.labels.items()
        and (required is None or bool(table.matching_any(required.node_selector_terms)[0]))
        and not any(untolerated(node.spec.taints, spec.tolerations))
    )


def _rows_by_daemon_set(table: PodTable) -> dict[tuple[str, str], Ints]:
    rows = np.flatnonzero(table.flags & DAEMON)
    grouped: dict[tuple[str, str], list[Ints]] = {}
    for number in np.unique(table.label_set[rows]).tolist():
        alike = rows[table.label_set[rows] == number]
        namespace, _, owner, _ = table.label_set_of(int(alike[0]))
        grouped.setdefault((namespace, owner.partition("/")[2]), []).append(alike)
    return {key: np.concatenate(members) for key, members in sorted(grouped.items())}


def _next_pod(daemon_set: Workload, rows: Ints, snapshot: Snapshot, diagnostics: Diagnostics) -> Pod:
    """The pod that the DaemonSet would create for a node. `rows` are its pods."""
    meta, template, table = daemon_set.metadata, daemon_set.template, snapshot.pods.table
    if generation := daemon_set.annotation(TEMPLATE_GENERATION):
        rows = np.intersect1d(rows, table.selected([meta.namespace], equalities({POD_GENERATION: generation})))
    template = Template(
        replace(template.metadata, name=meta.name, namespace=meta.namespace),
        replace(template.spec, tolerations=template.spec.tolerations + DAEMON_TOLERATIONS),
    )
    siblings = siblings_of(table, rows, Revision.CURRENT if generation else Revision.UNPROVEN)
    # Only what admission does to the pod matters here. A refusal may be mended, so to lean low it is passed over.
    largest = max(
        (admitted.spec for admitted in admit(template, snapshot, Diagnostics(), siblings)),
        key=lambda spec: sorted(effective_requests(spec).items()),
    )
    for kind in (LIMIT_RANGES, *([RUNTIME_CLASSES] if largest.runtime_class_name else [])) if not len(rows) else ():
        diagnostics.require_kind(kind)
    spec = unpack(pack(largest), PodSpec)
    return _pod(meta.namespace, template.metadata.labels, spec, Owner("DaemonSet", meta.name, controller=True))


def _inferred(rows: Ints, original: int, node: Node, snapshot: Snapshot, diagnostics: Diagnostics) -> Iterator[Pod]:
    """The same, from the pods of a DaemonSet whose object is not known."""
    table, hosts = snapshot.pods.table, snapshot.pods.node[rows]
    model = None if original == NONE else snapshot.nodes.objects[original]
    waiting = (row for row in rows[hosts == NONE].tolist() if row in table.pending)
    awaiting = [row for row in waiting if model and awaited_node(table, row) == model.metadata.name]
    there = np.array([*(rows[hosts == original].tolist() if model else ()), *awaiting], np.int64)
    if len(staying := table.staying(there)):
        there = staying
    if len(there):
        # During an update with surge, a node has the old pod and the new.
        pods = [_copy_of(table, row) for row in there.tolist()]
        yield from {
            pack(sorted(label for label in pod.metadata.labels.items() if label[0] not in _REVISION_LABELS)): pod
            for pod in pods
        }.values()
    elif _runs_on((pod := _copy_of(table, int(rows[0]))).spec, node) and not (model and _runs_on(pod.spec, model)):
        # At most a passing taint kept it off an original. Its pods do not show its node affinity, so it may not come.
        diagnostics.mark_inexact(
            f"DaemonSet {pod.metadata.owner_references[0].name} was not read, and is assumed to run on the added nodes",
            leans_low=True,
        )
        yield pod


def _that_fit(pods: list[Pod], node: Node, by_devices: Container[str]) -> Iterator[Pod]:
    """A daemon that is too large for even the new node stays Pending there, and holds nothing."""
    free = {name: to_units(name, amount) for name, amount in node.status.allocatable.items()}
    for pod in pods:
        asked = (effective_requests(pod.spec) | {"pods": 1}).items()
        requests = {name: amount for name, amount in asked if free.get(name) or name not in by_devices}
        if all(amount <= free.get(name, 0) for name, amount in requests.items()):
            free |= {name: free[name] - amount for name, amount in requests.items()}
            yield pod


class NodePods:
    """Gives a new node its DaemonSet and static pods. Each DaemonSet's pod is admitted only once."""

    def __init__(self, snapshot: Snapshot, diagnostics: Diagnostics) -> None:
        self._snapshot, self._diagnostics = snapshot, diagnostics
        self._admitted: dict[tuple[str, str], Pod] = {}

    @cached_property
    def _daemon_sets(self) -> dict[tuple[str, str], Workload]:
        return {
            (workload.metadata.namespace, workload.metadata.name): workload for workload in self._snapshot[DAEMON_SETS]
        }

    @cached_property
    def _rows(self) -> dict[tuple[str, str], Ints]:
        return _rows_by_daemon_set(self._snapshot.pods.table)

    @cached_property
    def requirements(self) -> list[Requirement]:
        """All that any DaemonSet requires of a node's labels."""
        table = self._snapshot.pods.table
        specs: list[PodSpec] = [workload.template.spec for workload in self._daemon_sets.values()]
        specs += (table.shape_of(rows.item(0)).spec for rows in self._rows.values())
        required = filter(None, (spec.affinity.node_affinity.required for spec in specs))
        of_affinity = (rule for one in required for term in one.node_selector_terms for rule in term.match_expressions)
        return list(dict.fromkeys((*of_affinity, *(rule for spec in specs for rule in equalities(spec.node_selector)))))

    @cached_property
    def keys(self) -> list[str]:
        """The labels by which DaemonSets choose their nodes."""
        return sorted({requirement.key for requirement in self.requirements})

    @cached_property
    def _static(self) -> Ints:
        return np.flatnonzero((self._snapshot.pods.table.flags & STATIC != 0) & (self._snapshot.pods.node != NONE))

    def _declared(self, node: Node) -> Iterator[Pod]:
        for key, workload in self._daemon_sets.items():
            if not workload.metadata.deletion_timestamp and _runs_on(workload.template.spec, node):
                if key not in self._admitted:
                    rows = self._rows.get(key, np.empty(0, np.int64))
                    self._admitted[key] = _next_pod(workload, rows, self._snapshot, self._diagnostics)
                if _runs_on(self._admitted[key].spec, node):  # admission may have added a node selector
                    yield self._admitted[key]

    def of_new_node(self, node: Node, original: int) -> list[Pod]:
        """Return the pods that a new node starts with.

        `node` is a clone of the snapshot's node in the row `original`, or with NONE of no node.
        """
        snapshot, table = self._snapshot, self._snapshot.pods.table
        daemons = list(self._declared(node))
        for key in sorted(self._rows.keys() - self._daemon_sets.keys()):
            daemons += _inferred(self._rows[key], original, node, snapshot, self._diagnostics)
        daemons.sort(key=lambda pod: (-(pod.spec.priority or 0), -effective_requests(pod.spec).get("cpu", 0)))
        static = self._static[snapshot.pods.node[self._static] == original]
        return list(
            _that_fit(
                [*(_copy_of(table, row) for row in static.tolist()), *daemons], node, extended_resources(snapshot)
            )
        )
