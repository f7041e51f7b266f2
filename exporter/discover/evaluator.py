"""Brief answers for thousands of workloads. Admission is shared between cycles, and the count between like pods."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from exporter.admission.diagnostics import Diagnostics, first_diagnostics
from exporter.admission.quota import NamespaceQuotas
from exporter.cluster.columns import Ints, Mask
from exporter.cluster.devices.pod_claims import served_by_devices
from exporter.cluster.labels import unpack_labels
from exporter.cluster.snapshot import Snapshot
from exporter.discover.division import RoomByDivision
from exporter.model.errors import InputError
from exporter.model.kinds import CRON_JOBS
from exporter.pending.refusal import Obstacle
from exporter.pools.autoscaler import autoscaler_of
from exporter.pools.pools import pools_of
from exporter.probes.answer import Answer
from exporter.probes.evaluation import brief_answer
from exporter.probes.out_of_service import RoomRegained
from exporter.probes.pipeline import evaluate
from exporter.probes.pod_nodes import PodNodes
from exporter.probes.rollout import fit_in_place
from exporter.probes.simulation import NodeRoom, Simulation, WhatIfCluster
from exporter.probes.spec import Probe
from exporter.queues.jobs import joins_default_queue
from exporter.workloads.adapters import is_daemon_set
from exporter.workloads.admission_cache import AdmissionCache
from exporter.workloads.admitted import AdmittedPod, AdmittedPodSet


@dataclass
class _SharedRoom:
    """The room for pods of one size that have no rule about other pods. It keeps no figure per node."""

    room: NodeRoom
    diagnostics: Diagnostics
    nodes: PodNodes
    simulate: Callable[[], Simulation]  # again, for the few that lack room
    requests: Mapping[str, int]
    eligible: Mask  # one for the whole family

    @cached_property
    def obstacle(self) -> Obstacle:
        return self.simulate().obstacle

    @cached_property
    def regained(self) -> RoomRegained:
        return self.simulate().regained

    def pod_nodes(self) -> PodNodes:
        return self.nodes

    def replaces_its_pods(self, rows: Ints) -> bool:
        is_in_place = fit_in_place(self.requests, self.eligible, rows, self.room.headroom.cleared)
        return is_in_place or self.simulate().replaces_its_pods(rows)


class _Cycle:
    """What the workloads share on one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._rooms: dict[Hashable, _SharedRoom] = {}  # by family, what is counted on, and requests
        self._divisions: dict[Hashable, tuple[RoomByDivision | None, Diagnostics]] = {}  # the same without requests
        self._eligible: dict[Hashable, Mask] = {}  # by family
        self._pod_nodes: dict[Hashable, PodNodes] = {}
        self._namespaces: dict[str, tuple[NamespaceQuotas, Diagnostics]] = {}
        pools = pools_of(snapshot)
        with_new_nodes = autoscaler_of(pools, snapshot).snapshot if pools.all else snapshot
        self._anti_affinity = with_new_nodes.pods.table.shapes.anti_affinity

    def of_namespace(self, name: str) -> tuple[NamespaceQuotas, Diagnostics]:
        """Return the namespace's quotas, and what bears on all its answers."""
        if name not in self._namespaces:
            self._namespaces[name] = NamespaceQuotas(name, self.snapshot), first_diagnostics(self.snapshot, [name])
        return self._namespaces[name]

    def depends_on_size_alone(self, pod: AdmittedPod, namespace: str) -> bool:
        if not pod.family or served_by_devices(self.snapshot, pod.requests):
            return False
        labels = unpack_labels(pod.packed_labels)
        return not any(self._anti_affinity.selecting(namespace, self.snapshot.namespace_labels(namespace), labels))

    def shared_room(self, probe: Probe, pod: AdmittedPod) -> _SharedRoom:
        family = pod.family, probe.spec.count_on
        if (key := (family, *pod.requests.items())) not in self._rooms:
            self._rooms[key] = self._divided(probe, pod, family) or self._simulated(probe, pod, family)
        return self._rooms[key]

    def _simulated(self, probe: Probe, pod: AdmittedPod, family: Hashable) -> _SharedRoom:
        simulate = partial(_simulation, probe, pod, self.snapshot, inside := Diagnostics(self.snapshot.unreadable))
        room = (simulation := simulate()).room
        if family not in self._divisions:
            self._divisions[family] = RoomByDivision.of(simulation), inside
        eligible = self._eligible.setdefault(family, simulation.fit.eligible)
        return _SharedRoom(room, inside, simulation.pod_nodes(), simulate, pod.requests, eligible)

    def _divided(self, probe: Probe, pod: AdmittedPod, family: Hashable) -> _SharedRoom | None:
        division, diagnostics = self._divisions.get(family, (None, None))
        if not (division and diagnostics):
            return None
        simulate = partial(_simulation, probe, pod, self.snapshot, diagnostics)
        if (key := (family, division.large_enough_nodes(pod.requests))) not in self._pod_nodes:
            self._pod_nodes[key] = simulate().pod_nodes()
        return _SharedRoom(
            division.room(pod.requests),
            diagnostics,
            self._pod_nodes[key],
            simulate,
            pod.requests,
            self._eligible[family],
        )


class Evaluator:
    """Gives the same answers as `evaluate(probe, snapshot).brief`, many times faster."""

    def __init__(self) -> None:
        self.admissions = AdmissionCache()
        self._cycle: _Cycle | None = None

    def release(self) -> None:
        """Let go of the snapshot."""
        self._cycle = None
        self.admissions.release()

    def answer(self, probe: Probe, snapshot: Snapshot) -> Answer:
        if probe.problem:
            raise InputError(probe.problem)
        key = probe.workload
        if not (key and key.workload_kind) or is_daemon_set(key.workload_kind):
            return evaluate(probe, snapshot).brief
        if self._cycle is None or self._cycle.snapshot is not snapshot:
            self._cycle = _Cycle(snapshot)
        pod_sets = self.admissions.of(key, snapshot)
        is_queued_by_default = key.workload_kind is CRON_JOBS and joins_default_queue(key.namespace, snapshot)
        if is_queued_by_default or any(pod_set.is_batch for pod_set in pod_sets):
            return evaluate(probe, snapshot).brief
        answers = [_answer(probe, pod_set, pod, self._cycle) for pod_set in pod_sets for pod in pod_set.pods]
        return min(answers, key=lambda answer: answer.tightness) if answers[1:] else answers[0]


def _simulation(probe: Probe, pod: AdmittedPod, snapshot: Snapshot, diagnostics: Diagnostics) -> Simulation:
    count_on = probe.count_on(snapshot.config)
    return Simulation(
        pod.candidate(probe.namespace), count_on, snapshot, WhatIfCluster(snapshot), diagnostics, pod.refusal
    )


def _answer(probe: Probe, pod_set: AdmittedPodSet, pod: AdmittedPod, cycle: _Cycle) -> Answer:
    snapshot, demand, allowance = cycle.snapshot, pod_set.demand.with_min_headroom(probe.spec.min_headroom), None
    quotas, diagnostics = cycle.of_namespace(probe.namespace)
    diagnostics = diagnostics.copy()
    diagnostics.absorb(pod_set.diagnostics)
    diagnostics.absorb(pod.diagnostics)
    if not pod.refusal:
        allowance = quotas.allowance(pod.charge, lambda: pod.candidate(probe.namespace).spec, diagnostics)
    if not cycle.depends_on_size_alone(pod, probe.namespace):
        own = _simulation(probe, pod, snapshot, diagnostics)
        return brief_answer(
            own.room, probe.namespace, pod.requests, demand, allowance, pod.refused_by, own, snapshot, diagnostics
        )
    shared = cycle.shared_room(probe, pod)
    diagnostics.absorb(shared.diagnostics)
    return brief_answer(
        shared.room, probe.namespace, pod.requests, demand, allowance, "", shared, snapshot, diagnostics
    )
