"""Sets the room for a pod against its quota and its workload's demand, and gathers the figures into an Answer."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from exporter.admission.chain import Admitted
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.quota import Allowance
from exporter.cluster.columns import UNLIMITED, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.candidate import Candidate
from exporter.fit.filters.node_resources_fit import checked_requests, free_amounts
from exporter.model.config import AUTOSCALER
from exporter.model.requests import effective_requests
from exporter.pending.diagnosis import refused_rows
from exporter.pending.refusal import ADMISSION, QUOTA, Obstacle
from exporter.pools.names import node_labels, pool_of_most
from exporter.pools.scalable import NO_POOL_FOUND, Scalable
from exporter.probes.answer import Answer
from exporter.probes.headroom import RefusedPods, refused_pods_of, stuck_pods_of, victims_below
from exporter.probes.mistakes import likely_mistakes
from exporter.probes.node_reasons import NodeReasons
from exporter.probes.out_of_service import OutOfServiceCause, room_regained
from exporter.probes.pod_nodes import PodNodes
from exporter.probes.resolve import Subject
from exporter.probes.rollout import quota_readmits
from exporter.probes.simulation import NodeRoom, Obstacles, Simulation, WhatIfCluster
from exporter.probes.spec import Probe
from exporter.whatif.attach_detach import MULTI_ATTACH
from exporter.whatif.pod_infos import candidate_of
from exporter.workloads.demand import Demand
from exporter.workloads.revisions import NextPod

MAX_DOMAINS = 500
_NO_NODES = PodNodes()


def _as_admitted(scalable: Scalable | None, allowance: Allowance | None, diagnostics: Diagnostics) -> Scalable | None:
    if scalable is None or scalable.stops[0].reason == ADMISSION.label:
        return scalable
    if diagnostics.doubts:
        scalable = dataclasses.replace(scalable, is_estimate=True)
    return scalable.capped(allowance.copies, QUOTA.label) if allowance else scalable


def _out_of_service_cause(
    pod_nodes: PodNodes, lacking: int, refused_pods: RefusedPods | None, obstacles: Obstacles, cluster: Snapshot
) -> OutOfServiceCause | None:
    if refused_pods and refused_pods.is_lost:
        return OutOfServiceCause.UNHEALTHY
    if not pod_nodes.out_of_service.nodes:
        return None
    if refused_pods:  # a Pending pod may have needs of its own, such as a volume on a cordoned node
        return pod_nodes.out_of_service.behind_shortage(
            1, room_regained(candidate_of(cluster, refused_pods.row), cluster)
        )
    return pod_nodes.out_of_service.behind_shortage(lacking, obstacles.regained)


def brief_answer(
    room: NodeRoom,
    namespace: str,
    requests: Mapping[str, int],
    demand: Demand,
    allowance: Allowance | None,
    refused_by: str,
    obstacles: Obstacles,
    cluster: Snapshot,
    diagnostics: Diagnostics,
) -> Answer:
    """All that the verdict needs."""
    limited_by, message, counted = room.limited_by, room.message, room.headroom
    most = allowance.copies if allowance else UNLIMITED
    if allowance and most <= room.fitting and (demand.nodes is None or most < demand.nodes):
        limited_by, message = QUOTA, allowance.refusal
    is_estimate = bool(counted.scalable and counted.scalable.rests_on_estimated_nodes) and most > room.fitting
    if counted.scalable:
        counted = counted._replace(scalable=_as_admitted(counted.scalable, allowance, diagnostics))
    scalable = _as_admitted(room.scalable, allowance, diagnostics)
    headroom, refused, refused_pods = min(counted.instances, most), refused_rows(cluster, demand.rows), None
    if len(refused):
        # A daemon's pod that waits for its own node is one of the shortfall, and says nothing against the other nodes.
        refused_pods = refused_pods_of(
            headroom * (demand.nodes is None), refused, cluster, room.snapshot, counted, demand.revision
        )
    if refused_pods and refused_pods.is_unexplained:
        diagnostics.mark_inexact(str(refused_pods))
    required = demand.required(counted.required_in)
    refused_pods = stuck_pods_of(demand, namespace, required.get("replicas", 0), cluster) or refused_pods
    is_stranded = False  # whether its next rollout would hang, although an old pod may go first
    is_at_rest = (
        demand.rolls_out and demand.replicas and len(demand.rows) and not (required["replicas"] or demand.surge)
    )
    if is_at_rest and not (headroom or counted.is_lower_bound or limited_by == ADMISSION):
        is_readmitted = not allowance or allowance.copies or quota_readmits(allowance, requests, demand.rows, cluster)
        is_stranded = not (counted.instances or obstacles.replaces_its_pods(demand.rows))
        if is_stranded or not is_readmitted:
            demand, required = dataclasses.replace(demand, surge=1), required | {"surge": 1}
    lacking = max((1, *required.values())) - counted.instances  # no room at all has a cause too, required or not
    is_short = bool(refused_pods) or lacking > 0
    pod_nodes = obstacles.pod_nodes() if is_short or demand.is_of_workload else _NO_NODES  # the peak may leave it short
    obstacle = obstacles.obstacle if is_short else Obstacle(room.limited_by)
    if limited_by.label == obstacle.reason.label:  # of several resources, the one that matters
        limited_by = obstacle.reason
    elif obstacle.reason == MULTI_ATTACH and limited_by != QUOTA:
        limited_by = MULTI_ATTACH
    cause = _out_of_service_cause(pod_nodes, lacking, refused_pods, obstacles, cluster) if is_short else None
    if is_stranded and not cause and cluster.pods.count(demand.rows)[cluster.nodes.cordoned].any():
        cause = OutOfServiceCause.CORDONED
    return Answer(
        fitting=room.fitting,
        quota=allowance.copies if allowance else None,
        counted_on=headroom,
        count_on=room.count_on,
        scalable=scalable,
        growth_stop=counted.scalable.stops[0] if counted.scalable else None,
        is_lower_bound=counted.is_lower_bound,
        basis=counted.scalable.basis if counted.scalable else None,
        is_estimate=is_estimate,
        pending_pods=len(refused) if demand.is_of_workload else None,
        refused_pods=refused_pods,
        demand=demand,
        limited_by=limited_by,
        obstacle=obstacle,
        message=message,
        rejected=room.rejected,
        required=required,
        pod_nodes=pod_nodes,
        out_of_service_cause=cause,
        policy=allowance.quota if allowance else refused_by,
        quota_wants_requests=bool(allowance and allowance.wants_requests),
        doubts=tuple(diagnostics.doubts),
        notes=tuple(diagnostics.notes),
    )


class Evaluation(Simulation):
    """A probe's admitted pod on one snapshot, with every figure. It keeps each node's, which an Answer has few of."""

    counts_growth_unasked = True

    def __init__(
        self,
        probe: Probe,
        next_pod: NextPod,
        subject: Subject,
        admitted: Admitted,
        cluster: Snapshot,
        what_if_cluster: WhatIfCluster,
    ) -> None:
        self.probe, self.template, self.admitted, self._demand = probe, next_pod.template, admitted, subject.demand
        spec = admitted.spec
        pod = Candidate(
            probe.namespace, admitted.labels, spec, effective_requests(spec), *subject.controller_of(next_pod)
        )
        super().__init__(
            pod, probe.count_on(cluster.config), cluster, what_if_cluster, admitted.diagnostics, admitted.refusal
        )

    @property
    def names_count_on(self) -> bool:
        """Whether the probe or a flag has asked for what it counts on, rather than the default for workloads."""
        return bool(self.probe.spec.count_on or self._cluster.config.count_on)

    @cached_property
    def free(self) -> dict[str, Ints]:
        """Per node, before any copy: cpu, memory and whatever else the pod asks for."""
        names = dict.fromkeys(("cpu", "memory", *checked_requests(self.fit.state)))
        return {name: free_amounts(self.fit.state, name) for name in names}

    @cached_property
    def brief(self) -> Answer:
        allowance, refused_by = self.admitted.allowance, self.admitted.refused_by
        return brief_answer(
            self.room,
            self.pod.namespace,
            self.pod.requests,
            self._demand,
            allowance,
            refused_by,
            self,
            self._cluster,
            self._diagnostics,
        )

    @cached_property
    def answer(self) -> Answer:
        brief, priority, (preempting, _) = self.brief, self.pod.spec.priority or 0, self._cleared
        if victims_below(brief.count_on, self.pod) != priority:
            preempting = max(preempting, self._preempting(priority, brief.fitting, asked=False)[0])
        domains = {key: self._domains(key) for key in self.probe.spec.group_by}
        if self.names_count_on and AUTOSCALER in brief.count_on and not self.pools.all:
            self._diagnostics.note(NO_POOL_FOUND)
        mistakes = tuple(self._likely_mistakes())
        for text in filter(None, (brief.obstacle.explanation, *mistakes)):
            self._diagnostics.note(text)
        has_own_nodes = self.snapshot.nodes is self._cluster.nodes  # a what-if with other nodes has no metrics
        pod_nodes = brief.pod_nodes
        if pod_nodes is _NO_NODES and has_own_nodes:
            pod_nodes = PodNodes(pool_of_most(self.copies > 0, self._cluster))
        return replace(
            brief,
            pod_nodes=pod_nodes,
            preempting=brief.within_quota(preempting),
            at_most=0 if self.admitted.refusal else self.fit.at_most(),
            requests=self.pod.requests,
            largest=self.fit.largest_requests(self.free),
            domains=domains,
            nodes_now=self._node_reasons(now=True).counts(),
            mistakes=mistakes,
            node_labels=node_labels(self._cluster) if has_own_nodes else (),
            node_limits=self._node_reasons(now=False),
            copies=self.copies.astype(np.min_scalar_type(self.copies.max(initial=0))),
            eligible=self.fit.eligible,
            pod=None if self.admitted.refusal else self.pod,
            doubts=tuple(self._diagnostics.doubts),
            notes=tuple(self._diagnostics.notes),
        )

    def placed(self, pods: int) -> Ints:
        """Return how many of the first so many copies each node takes."""
        return self.copies if pods == self.brief.fitting else self.fit.first(pods)

    def _likely_mistakes(self) -> Iterable[str]:
        return () if self.admitted.refusal else likely_mistakes(self.pod, self.probe.spec.group_by, self.snapshot.nodes)

    def _node_reasons(self, *, now: bool) -> NodeReasons:
        """Why each node refuses a copy now, or else once all the copies that fit are placed."""
        nodes = self.snapshot.nodes
        if self.admitted.refusal:
            return NodeReasons.first_of([(ADMISSION, nodes.everywhere())], len(nodes))
        refusals = self.fit.refusals_now if now else self.fit.refusals
        return NodeReasons.first_of(((refusal.reason, refusal.nodes) for refusal in refusals), len(nodes))

    def _domains(self, key: str) -> dict[str, int]:
        topology = self.snapshot.nodes.topology(key)
        if len(topology.names) > MAX_DOMAINS:
            self._diagnostics.note(f"groupBy {key} has {len(topology.names)} values, over the limit of {MAX_DOMAINS}")
            return {}
        *sums, unlabelled = topology.sum(self.copies).tolist()
        domains = dict(zip(topology.names, sums, strict=True))
        if not topology.labelled.all():
            domains[""] = domains.get("", 0) + unlabelled
        return dict(sorted(domains.items()))
