"""Brief answers for thousands of workloads. Admission is shared between cycles, and the count between like pods."""

import dataclasses
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial

from exporter.admission.diagnostics import Diagnostics, first_diagnostics
from exporter.admission.quota import quota_allowance, quotas_of
from exporter.cluster.devices.pod_claims import served_by_devices
from exporter.cluster.labels import unpack_labels
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.pending.refusal import Obstacle
from exporter.pools.autoscaler import autoscaler_of
from exporter.pools.pools import pools_of
from exporter.probes.answer import Answer
from exporter.probes.evaluation import brief_answer
from exporter.probes.out_of_service import RoomRegained
from exporter.probes.pipeline import evaluate
from exporter.probes.pod_nodes import PodNodes
from exporter.probes.resolve import doubt_queue
from exporter.probes.simulation import NodeRoom, Simulation, WhatIfCluster
from exporter.probes.spec import Probe
from exporter.workloads.adapters import is_daemon_set
from exporter.workloads.admitted import AdmissionCache, AdmittedPod, AdmittedWorkload


@dataclass
class _SharedRoom:
    """The room for pods of one size that have no rule about other pods. It keeps no figure per node."""

    room: NodeRoom
    diagnostics: Diagnostics
    nodes: PodNodes
    simulate: Callable[[], Simulation]  # again, for the few that lack room

    @cached_property
    def obstacle(self) -> Obstacle:
        return self.simulate().obstacle

    @cached_property
    def regained(self) -> RoomRegained:
        return self.simulate().regained

    def pod_nodes(self) -> PodNodes:
        return self.nodes


class _Cycle:
    """What the workloads share on one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.rooms: dict[Hashable, _SharedRoom] = {}
        self._namespaces: dict[str, tuple[bool, Diagnostics]] = {}
        pools = pools_of(snapshot)
        with_new_nodes = autoscaler_of(pools, snapshot).snapshot if pools.all else snapshot
        self._anti_affinity = with_new_nodes.pods.table.shapes.anti_affinity

    def of_namespace(self, name: str) -> tuple[bool, Diagnostics]:
        """Return whether the namespace may have a quota, and what bears on all its answers."""
        if name not in self._namespaces:
            is_unread = not self.snapshot.unreadable.keys().isdisjoint((kinds.QUOTAS, kinds.CLUSTER_QUOTAS))
            self._namespaces[name] = (
                is_unread or bool(quotas_of(name, self.snapshot)),
                first_diagnostics(self.snapshot, [name]),
            )
        return self._namespaces[name]

    def depends_on_size_alone(self, pod: AdmittedPod, namespace: str) -> bool:
        if not pod.size or served_by_devices(self.snapshot, pod.extended_resources):
            return False
        labels = unpack_labels(pod.packed_labels)
        return not any(self._anti_affinity.selecting(namespace, self.snapshot.namespace_labels(namespace), labels))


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
        workload = self.admissions.of(key, snapshot)
        answers = [_answer(probe, workload, pod, self._cycle) for pod in workload.pods]
        return min(answers, key=lambda answer: (answer.counted_on, answer.instances)) if answers[1:] else answers[0]


def _simulation(probe: Probe, pod: AdmittedPod, snapshot: Snapshot, diagnostics: Diagnostics) -> Simulation:
    count_on = probe.count_on(snapshot.config)
    return Simulation(
        pod.candidate(probe.namespace), count_on, snapshot, WhatIfCluster(snapshot), diagnostics, pod.refusal
    )


def _answer(probe: Probe, workload: AdmittedWorkload, pod: AdmittedPod, cycle: _Cycle) -> Answer:
    (may_have_quota, diagnostics), snapshot, demand = (
        cycle.of_namespace(probe.namespace),
        cycle.snapshot,
        workload.demand,
    )
    diagnostics, allowance = diagnostics.copy(), None
    doubt_queue(workload.queue, probe, diagnostics)
    diagnostics.absorb(workload.diagnostics)
    diagnostics.absorb(pod.diagnostics)
    if probe.spec.min_headroom is not None:
        demand = dataclasses.replace(demand, min_headroom=probe.spec.min_headroom)
    if may_have_quota and not pod.refusal:
        allowance = quota_allowance(probe.namespace, pod.candidate(probe.namespace).spec, snapshot, diagnostics)
    if not cycle.depends_on_size_alone(pod, probe.namespace):
        own = _simulation(probe, pod, snapshot, diagnostics)
        return brief_answer(own.room, demand, allowance, pod.refused_by, own, snapshot, diagnostics)
    if (key := (pod.size, probe.spec.count_on)) not in cycle.rooms:
        simulate = partial(_simulation, probe, pod, snapshot, inside := diagnostics.blank())
        first = simulate()
        cycle.rooms[key] = _SharedRoom(first.room, inside, first.pod_nodes(), simulate)
    shared = cycle.rooms[key]
    diagnostics.absorb(shared.diagnostics)
    return brief_answer(shared.room, demand, allowance, "", shared, snapshot, diagnostics)
