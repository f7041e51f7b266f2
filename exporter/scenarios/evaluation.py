"""The pipeline for one scenario, which `serve` and `plan` both run: resolve, admit, play, judge."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import Ints
from exporter.cluster.nodes import NodeTable
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.config import AUTOSCALER
from exporter.model.errors import NotFoundError
from exporter.model.kinds import Kind
from exporter.model.pod_autoscalers import HPA
from exporter.pending.uncreated import uncreated_pods
from exporter.pools.pools import pools_of
from exporter.queues.standing import GANG_NOT_PLACED, NO_QUEUE, JobState
from exporter.queues.stops import StopReason
from exporter.queues.waiting import standings
from exporter.scenarios.node_selection import select_loss, select_nodes
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.resolving import resolve_demands
from exporter.scenarios.selection import kinds_scaled
from exporter.scenarios.spec import ScenarioSpec
from exporter.trials.demands import Demands, Disruptions, Drain, WaitingJob
from exporter.trials.outcome import Outcome, outcome_of
from exporter.trials.playing import Player
from exporter.trials.replacements import OWNER_KINDS
from exporter.trials.start import TrialStart
from exporter.whatif.backlog import queued_rows
from exporter.whatif.clones import NodeModel
from exporter.whatif.steps import Progress, Steps, silently
from exporter.whatif.taint_eviction import lost_pods
from exporter.workloads.adapters import kinds_behind
from exporter.workloads.admission_cache import AdmissionCache


def kinds_needed(spec: ScenarioSpec, autoscalers: Catalog[HPA]) -> list[Kind[Any]]:
    """Return the kinds that the scenario reads, besides those of the fit."""
    scaled = (
        behind for rule in spec.scale for kind in kinds_scaled(rule, autoscalers) for behind in kinds_behind(kind)
    )
    owners = OWNER_KINDS if spec.drain or spec.lose else ()
    daemon_sets = [kinds.DAEMON_SETS] if spec.drain and spec.drain.surge_nodes else []
    return [*dict.fromkeys((*scaled, *owners, *daemon_sets)), *[kinds.HPAS] * bool(spec.scale), kinds.VPAS]


@dataclass(frozen=True)
class Plan:
    """A question whose workloads are resolved. It can be judged with further nodes, or fewer."""

    question: ScenarioQuestion
    demands: Demands
    disruptions: Disruptions
    progress: Progress
    is_of_waiting_pods: bool = False  # the question's `replicas` are then those of the pods that cannot be created

    def start(self, more_clones: Mapping[str, int] | None = None) -> TrialStart:
        clones = Counter(self.question.clones) + Counter(more_clones or {})
        surged = [name for drain in self.disruptions.drains if drain.surge_nodes for name in drain.nodes]
        snapshot = self.demands.snapshot
        count_on = self.question.count_on(snapshot.config)
        is_named = self.question.spec.count_on is not None or snapshot.config.count_on
        if AUTOSCALER in count_on and not (is_named or pools_of(snapshot).all):  # then nobody misses a pool
            count_on = tuple(word for word in count_on if word != AUTOSCALER)
        return TrialStart(self.demands, count_on, clones, surged=surged)

    def with_models(self, models: Mapping[str, NodeModel]) -> Plan:
        return dataclasses.replace(self, demands=dataclasses.replace(self.demands, node_models=models))

    def of_room_only(self) -> Plan:
        return dataclasses.replace(self, disruptions=dataclasses.replace(self.disruptions, of_room_only=True))

    def player(self, start: TrialStart | None = None, removed: Sequence[str] = ()) -> Player:
        """Return the player of this scenario.

        `removed` are nodes that are drained for good before the scenario's own drain.
        """
        drains = (Drain(list(removed)), *self.disruptions.drains) if removed else self.disruptions.drains
        return Player(start or self.start(), dataclasses.replace(self.disruptions, drains=drains), self.progress)


def _disruptions(spec: ScenarioSpec, nodes: NodeTable) -> Disruptions:
    key, domains = select_loss(spec.lose, nodes) if spec.lose else (None, None)
    drains: tuple[Drain, ...] = ()
    if drain := spec.drain:
        names = select_nodes(drain.nodes, drain.node_selector, nodes, "drain")
        drains = (Drain(names, drain.batch, drain.node_selector, drain.surge_nodes),)
    return Disruptions(drains, key, domains, spec.lost_nodes)


def _not_waiting_their_turn(cluster: Snapshot, demands: Demands) -> Ints:
    """Return the Pending pods, but for the gangs that wait in a Volcano queue, which are noted as waiting."""
    rows = queued_rows(cluster)
    for job in standings(cluster) if len(cluster[kinds.VOLCANO_POD_GROUPS]) else ():
        is_turn = job.state is JobState.WAITING and job.why.reason in (GANG_NOT_PLACED, StopReason.QUOTA)
        if is_turn and job.queue != NO_QUEUE and len(own := np.intersect1d(rows, job.rows)):
            demands.waiting.append(
                WaitingJob(job.key.namespace, job.key.label, len(own), job.queue, job.why.reason, job.why.message)
            )
            rows = np.setdiff1d(rows, own)
    return rows


def prepare(
    question: ScenarioQuestion,
    cluster: Snapshot,
    progress: Progress = silently,
    admissions: AdmissionCache | None = None,
    *,
    of_waiting_pods: bool = True,
) -> Steps[Plan]:
    """Resolve the question's nodes and workloads. This and all that follows raise InputError where there is no answer.

    A question that asks for nothing else is about the pods that are Pending, lost or cannot be created, unless
    `of_waiting_pods` is off.
    """
    if not len(cluster.nodes):
        raise NotFoundError("the cluster has no nodes")
    disruptions = _disruptions(question.spec, cluster.nodes)
    of_waiting_pods &= question.is_about_waiting_pods
    if of_waiting_pods:
        uncreated = yield from uncreated_pods(cluster)
        question = dataclasses.replace(question, replicas={found.workload: found.replicas for found in uncreated})
    disrupted = disruptions.nodes_among(cluster.nodes) | question.is_removing
    demands = yield from resolve_demands(question, cluster, disrupted, progress, admissions)
    if of_waiting_pods:
        demands.required += _not_waiting_their_turn(cluster, demands), lost_pods(cluster).rows
    yield
    return Plan(question, demands, disruptions, progress, of_waiting_pods)


def evaluate_scenario(
    spec: ScenarioSpec, cluster: Snapshot, admissions: AdmissionCache | None = None
) -> Steps[Outcome]:
    player = (yield from prepare(ScenarioQuestion(spec), cluster, admissions=admissions)).player()
    yield
    return (yield from outcome_of(player))
