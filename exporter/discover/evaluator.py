"""Brief answers for thousands of workloads. Admission is shared between cycles, and the fit between like pods."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from exporter.admission.chain import POLICY_KINDS
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.quota import quota_allowance, quotas_of
from exporter.cluster.devices.pod_claims import served_by_devices
from exporter.cluster.snapshot import Snapshot
from exporter.discover.admissions import Admissions, AdmittedPod, Stored
from exporter.fit.candidate import Candidate
from exporter.fit.rules import Reason
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.meta import Labels, pack, unpack
from exporter.model.requests import effective_requests
from exporter.model.workload_kinds import is_daemon_set, kind_named
from exporter.pools.autoscaler import autoscaler_of
from exporter.pools.pools import pools_of
from exporter.probes.answer import Answer
from exporter.probes.demand import Demand
from exporter.probes.evaluation import brief_answer
from exporter.probes.out_of_service import RoomRegained, room_regained
from exporter.probes.pipeline import evaluate, first_diagnostics
from exporter.probes.simulation import Premise, Room, Simulation
from exporter.probes.site import Site
from exporter.probes.spec import Probe


@dataclass
class _SharedRoom:
    """The room of pods that are alike, and have no rule about other pods."""

    room: Room
    diagnostics: Diagnostics
    where: Site
    namespace: str  # of the first of them
    pod: AdmittedPod

    @cached_property
    def regained(self) -> RoomRegained:
        return room_regained(_candidate(self.namespace, self.pod), self.room.counted.cleared)

    def site(self) -> Site:
        return self.where

    def root_reason(self) -> Reason:
        return self.room.scarcest or self.room.limited_by


class _Namespace(NamedTuple):
    policies: int  # a hash of what admission reads there before quota
    may_have_quota: bool
    diagnostics: Diagnostics


class _Cycle:
    """What the workloads share on one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.rooms: dict[Hashable, _SharedRoom] = {}
        self._namespaces: dict[str, _Namespace] = {}
        of_all = [list(snapshot[kind]) for kind in POLICY_KINDS if not kind.namespaced and kind is not kinds.NAMESPACES]
        self._policies = pack((of_all, repr(snapshot.config), sorted(kind.resource for kind in snapshot.unreadable)))
        pools = pools_of(snapshot)
        with_new_nodes = autoscaler_of(pools, snapshot).snapshot if pools.all else snapshot
        self._anti_affinity = with_new_nodes.pods.table.shapes.anti_affinity

    def of_namespace(self, name: str) -> _Namespace:
        if name not in self._namespaces:
            own = self.snapshot[kinds.NAMESPACES].get(name), self.snapshot[kinds.LIMIT_RANGES].in_namespace(name)
            may_have_quota = not self.snapshot.unreadable.keys().isdisjoint((kinds.QUOTAS, kinds.CLUSTER_QUOTAS))
            has_quota = bool(quotas_of(name, self.snapshot))
            self._namespaces[name] = _Namespace(
                hash((self._policies, pack(own), bool(self.snapshot.nominees(0)), has_quota)),
                may_have_quota or has_quota,
                first_diagnostics(self.snapshot, [name]),
            )
        return self._namespaces[name]

    def is_like_others(self, pod: AdmittedPod, namespace: str) -> bool:
        if not pod.likeness or served_by_devices(self.snapshot, pod.extended_resources):
            return False
        labels = unpack(pod.labels, Labels)
        return not any(self._anti_affinity.selecting(namespace, self.snapshot.namespace_labels(namespace), labels))


class Evaluator:
    """Its answers are those of `evaluate(probe, snapshot).brief`."""

    def __init__(self) -> None:
        self.admissions = Admissions()
        self._cycle: _Cycle | None = None

    def release(self) -> None:
        """Lets go of the snapshot."""
        self._cycle = None

    def answer(self, probe: Probe, snapshot: Snapshot) -> Answer:
        if probe.problem:
            raise InputError(probe.problem)
        kind = probe.spec.workload_ref and kind_named(probe.spec.workload_ref)
        if not kind or is_daemon_set(kind):
            return evaluate(probe, snapshot).brief
        if self._cycle is None or self._cycle.snapshot is not snapshot:
            self._cycle = _Cycle(snapshot)
        cycle = self._cycle
        demand, pods = self.admissions.of(probe, kind, cycle.of_namespace(probe.namespace).policies, snapshot)
        answers = [_answer(probe, demand, each, cycle) for each in pods]
        return min(answers, key=lambda each: (each.counted_on, each.instances)) if answers[1:] else answers[0]


def _candidate(namespace: str, pod: AdmittedPod) -> Candidate:
    stored, labels = unpack(pod.stored, Stored), unpack(pod.labels, Labels)
    requests = effective_requests(stored.spec)
    return Candidate(namespace, labels, stored.spec, requests, stored.owner, stored.owner_selector)


def _simulation(probe: Probe, pod: AdmittedPod, snapshot: Snapshot, diagnostics: Diagnostics) -> Simulation:
    candidate = _candidate(probe.namespace, pod)
    return Simulation(candidate, probe.count_on(snapshot.config), snapshot, Premise(snapshot), diagnostics, pod.refusal)


def _answer(probe: Probe, demand: Demand, pod: AdmittedPod, cycle: _Cycle) -> Answer:
    namespace = cycle.of_namespace(probe.namespace)
    snapshot, allowance, diagnostics = cycle.snapshot, None, namespace.diagnostics.copy()
    diagnostics.extend(pod.doubts, pod.notes)
    if namespace.may_have_quota and not pod.refusal:
        allowance = quota_allowance(probe.namespace, unpack(pod.stored, Stored).spec, snapshot, diagnostics)
    if not cycle.is_like_others(pod, probe.namespace):
        own = _simulation(probe, pod, snapshot, diagnostics)
        return brief_answer(own.room, demand, allowance, pod.refused_by, own, snapshot, diagnostics)
    if (key := (pod.likeness, probe.spec.count_on)) not in cycle.rooms:
        first = _simulation(probe, pod, snapshot, inside := Diagnostics(snapshot.unreadable))
        cycle.rooms[key] = _SharedRoom(first.room, inside, first.site(), probe.namespace, pod)
    shared = cycle.rooms[key]
    diagnostics.extend(shared.diagnostics.doubts, shared.diagnostics.notes)
    return brief_answer(shared.room, demand, allowance, "", shared, snapshot, diagnostics)
