"""Why a node cannot be removed, with the pod, budget, volume or workload that holds it."""

import dataclasses
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from exporter.advice.removable_data import LostData
from exporter.model.words import as_sentence, counted, first_few
from exporter.pending.refusal import limit_name
from exporter.scenarios.result import replicas_left
from exporter.trials.failure import Failure
from exporter.trials.outcome import NOT_REPLACED, shortfalls_in
from exporter.whatif.steps import finish

_MOST_NAMED = 3


class KeptReason(StrEnum):
    CONTROL_PLANE = "ControlPlane"
    DISRUPTION_BUDGET = "DisruptionBudget"
    NO_CONTROLLER = "NoController"
    POD_PENDING = "PodPending"
    OUTAGE = "Outage"
    VOLUME = "Volume"
    JOB_FAILS = "JobFails"
    SCALE_UP = "ScaleUp"
    HEADROOM = "Headroom"
    UNKNOWN = "Unknown"
    SCENARIO = "Scenario"  # it does not fit even with all nodes
    NOT_TRIED = "NotTried"


class Hold(NamedTuple):
    reason: KeptReason
    message: str  # whole sentences. They do not name the node, so that nodes with the same hold share a line


CONTROL_PLANE = Hold(KeptReason.CONTROL_PLANE, "Control-plane nodes are never removed.")
NOT_TRIED = Hold(KeptReason.NOT_TRIED, "The search reached its limit before this node. Select fewer nodes to try it.")


def like(hold: Hold) -> Hold:
    """Return the hold of a node that was not tried, since the search failed on others of its pool and size."""
    return Hold(
        hold.reason,
        f"This node was not tried, because another of the same pool and size could not be removed. {hold.message}",
    )


def of_doubt(doubt: str) -> Hold:
    return Hold(KeptReason.UNKNOWN, f"It is unknown whether the removal is safe: {doubt}.")


def of_volume(claim: LostData) -> Hold:
    name = f"{claim.namespace}/{claim.name}"
    return Hold(KeptReason.VOLUME, f"No other node could mount the volume of PersistentVolumeClaim {name}.")


def of_jobs(jobs: list[tuple[str, str]]) -> Hold:
    names = first_few(list(map("/".join, jobs)), _MOST_NAMED)
    return Hold(KeptReason.JOB_FAILS, f"The evictions would make {names} fail.")


def of_requeued_jobs(jobs: list[tuple[str, str]]) -> Hold:
    names = first_few(list(map("/".join, jobs)), _MOST_NAMED)
    return Hold(KeptReason.JOB_FAILS, f"The evictions would make Kueue stop and requeue {names}.")


def of_scale_up(pools: list[str]) -> Hold:
    return Hold(KeptReason.SCALE_UP, f"The autoscaler would add a node to pool {pools[0]} in its place.")


def _of_pod(failure: Failure, node: str) -> Hold:
    """Name one of the pods that are left without a node, and prefer one that runs on `node` today."""
    start, unplaced = failure.trial.start, failure.unplaced
    evicted = {new: old for old, new in start.demands.replacements.items()}
    today = np.array([evicted.get(row, row) for row in unplaced.tolist()], np.int64)
    position = int((start.snapshot.pods.node[today] == start.snapshot.nodes.row(node)).argmax())
    shortfall, *_ = finish(shortfalls_in(dataclasses.replace(failure, unplaced=unplaced[position : position + 1])))
    name, workload = start.name_of(today.item(position)), f"{shortfall.namespace}/{shortfall.workload}"
    if shortfall.reason == NOT_REPLACED:
        return Hold(KeptReason.NO_CONTROLLER, f"Pod {shortfall.namespace}/{name} has no controller to replace it.")
    pod = f"pod {shortfall.namespace}/{name} of {shortfall.workload}" if name else f"a new pod of {workload}"
    when = f"with {failure.during} out of service, " if failure.during else ""
    pods = failure.size[0]
    total = f" In all, {counted(pods, 'pod')} would stay Pending." if pods > 1 else ""
    sentence = as_sentence(f"{when}{pod} would stay Pending, limited by {limit_name(shortfall.reason)}")
    return Hold(KeptReason.POD_PENDING, sentence + total)


def of_failure(failure: Failure, node: str) -> Hold:
    """Explain a trial that has failed once `node` was among the drained ones."""
    if failure.blocked:
        (namespace, name, why), _ = failure.blocked.most_common(1)[0]
        return Hold(KeptReason.DISRUPTION_BUDGET, f"PodDisruptionBudget {namespace}/{name} blocks the drain: {why}.")
    if len(failure.unplaced):
        return _of_pod(failure, node)
    outage = failure.outages[0]
    workload = f"{outage.namespace}/{outage.workload}"
    return Hold(KeptReason.OUTAGE, f"If {outage.domain} is lost, {workload} has {replicas_left(outage)} left.")
