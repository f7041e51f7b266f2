"""Remembers each workload's admitted pod from cycle to cycle, for as long as all that it was made from is the same."""

from __future__ import annotations

import dataclasses
from collections.abc import Container, Hashable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from exporter.admission.chain import before_quota
from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints
from exporter.cluster.labels import Lookup, lookups_for
from exporter.cluster.pods import EDITED, PodTable
from exporter.cluster.shapes import Shape, ShapeSource
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.meta import View, pack
from exporter.model.pod import TemplateSpec
from exporter.model.requests import effective_requests
from exporter.model.selectors import LabelSelector
from exporter.model.workload_kinds import WorkloadKind
from exporter.model.workloads import Workload
from exporter.probes.demand import Demand, autoscaled_to
from exporter.probes.resolve import resolve
from exporter.probes.spec import Probe, ProbeKey
from exporter.probes.workloads import names_owned


class Stored(View, frozen=True):
    spec: TemplateSpec
    owner: str
    owner_selector: LabelSelector | None


class AdmittedPod(NamedTuple):
    """Packed, since one is kept for every workload."""

    stored: bytes
    labels: bytes
    likeness: bytes  # equal for pods that the nodes have the same room for; empty if that depends on whose pod it is
    extended_resources: tuple[str, ...]
    refusal: str | None
    refused_by: str
    doubts: tuple[str, ...]
    notes: tuple[str, ...]


class _Remembered(NamedTuple):
    inputs: int  # a hash of all that the rest was made from
    lookups: list[Lookup]  # of the workload's selector
    demand: Demand
    pods: tuple[AdmittedPod, ...]


class Admissions:
    """Only for Deployments and StatefulSets, which most workloads are. Other kinds' pods depend on more."""

    def __init__(self) -> None:
        self._remembered: dict[ProbeKey, _Remembered] = {}

    def keep_only(self, probes: Container[ProbeKey]) -> None:
        self._remembered = {key: each for key, each in self._remembered.items() if key in probes}

    def of(
        self, probe: Probe, kind: WorkloadKind, policies: int, snapshot: Snapshot
    ) -> tuple[Demand, tuple[AdmittedPod, ...]]:
        """`policies` is a hash of what admission reads in the probe's namespace, before quota."""
        if kind not in (kinds.DEPLOYMENTS, kinds.STATEFUL_SETS):
            return _admitted(probe, snapshot)[1:]
        (namespace, label), table = probe.key, snapshot.pods.table
        name = label.partition("/")[2]
        children = names_owned(kinds.REPLICA_SETS, namespace, kind.name, name, snapshot)
        owners = [f"ReplicaSet/{each}" for each in children] if kind is kinds.DEPLOYMENTS else [f"{kind.name}/{name}"]
        own = {number for owner in owners for number in table.label_sets_of_owner(namespace, owner)}
        rows = table.staying(np.sort(table.labelled(own)))
        inputs = hash(
            (
                snapshot[kind].packed(name, namespace),
                *(snapshot[kinds.REPLICA_SETS].packed(each, namespace) for each in children),
                autoscaled_to(kind, namespace, name, snapshot),
                probe.spec.min_headroom,
                policies,
                _census(table, rows),
            )
        )
        known, index = self._remembered.pop(probe.key, None), table.labels.get(namespace)
        # Where the selector matches pods of another owner or of none, whose they are takes a closer look.
        if not (known and known.inputs == inputs and (not index or own >= index.select(known.lookups))):
            workload, demand, pods = _admitted(probe, snapshot)
            spec = workload.spec
            if spec.volume_claim_templates or not spec.selector or not np.array_equal(demand.rows, rows):
                return demand, pods  # the claims that earlier replicas have left bear on such a pod
            known = _Remembered(inputs, lookups_for(spec.selector.requirements), demand, pods)
        elif not np.array_equal(known.demand.rows, rows):
            known = known._replace(demand=dataclasses.replace(known.demand, rows=rows))
        self._remembered[probe.key] = known
        return known.demand, known.pods


def _census(table: PodTable, rows: Ints) -> Hashable:
    """All that these pods can teach about admission. Replacing one by its like leaves it as it is."""
    alike: dict[tuple[int, int, int], int] = {}
    for row in rows.tolist():
        key = table.label_set.item(row), table.shape.item(row), table.flags.item(row) & EDITED
        alike[key] = alike.get(key, 0) + 1
    return frozenset(
        (table.label_sets[labels], table.shapes.shapes[shape].packed, edited, count)
        for (labels, shape, edited), count in alike.items()
    )


def _likeness(spec: TemplateSpec, snapshot: Snapshot) -> bytes:
    shape = Shape.of(ShapeSource(replace(spec, volumes=())), b"")
    has_rules = shape.has_inter_pod_rules or snapshot.config.schedulers.spread_by_default
    if has_rules or shape.has_resource_claims or any(each.is_scheduled for each in spec.volumes):
        return b""
    return shape.size + pack((spec.preemption_policy, spec.host_network))


def _admitted(probe: Probe, snapshot: Snapshot) -> tuple[Workload, Demand, tuple[AdmittedPod, ...]]:
    diagnostics = Diagnostics(snapshot.unreadable)
    subject = resolve(probe, snapshot, diagnostics)
    assert subject.workload
    return (
        subject.workload,
        subject.demand,
        tuple(
            AdmittedPod(
                pack(Stored(each.spec, *subject.owner_of(pod.template))),
                pack(each.labels),
                b"" if each.refusal else _likeness(each.spec, snapshot),
                tuple(name for name in effective_requests(each.spec) if "/" in name),
                each.refusal,
                each.refused_by,
                tuple(each.diagnostics.doubts),
                tuple(each.diagnostics.notes),
            )
            for pod in subject.pods
            for each in map(pod.unless_refused, before_quota(pod.template, snapshot, diagnostics, pod.siblings))
        ),
    )
