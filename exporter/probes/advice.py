"""The least change that would give a probe what it lacks. It quotes no template and names no pod."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exporter.admission.diagnostics import Diagnostics, RefusedError
from exporter.admission.quota import charges, name_of, quotas_of
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.model.pod import Pod, PodMeta
from exporter.model.quantity import ZERO, format_units, is_bytes
from exporter.model.requests import added
from exporter.pending.diagnosis import refused_rows
from exporter.pending.more_nodes import ZONE, models_for, more_nodes
from exporter.pending.remedies import least
from exporter.probes.answer import Answer
from exporter.probes.evaluation import Evaluation
from exporter.probes.result import Result
from exporter.probes.spec import Probe
from exporter.probes.verdict import PEAK, Cause, Shortage, shortage_of
from exporter.whatif.backlog import NO_ROWS
from exporter.whatif.domain_loss import DomainLosses
from exporter.whatif.steps import finish

_MOST_PODS = 5_000  # for which nodes are worked out


class Step(NamedTuple):
    text: str
    command: str = ""


def details_command(probe: Probe) -> str:
    """It needs rights of the reader's own, and so may quote the template."""
    if probe.is_discovered:
        return f"capacity-exporter check -n {probe.namespace} --workload {probe.name} --verbose"
    return f"kubectl describe cprobe -n {probe.namespace} {probe.name}"


def _read_the_refusal(probe: Probe) -> Step:
    return Step("Read the refusal, and correct the pod template or that policy:", details_command(probe))


def _more_nodes(evaluation: Evaluation, snapshot: Snapshot, copies: int, waiting: Ints = NO_ROWS) -> str:
    """With which these pods that have no node, and so many new copies, would all be placed. Empty if none help."""
    if not 0 < copies + len(waiting) <= _MOST_PODS:
        return ""
    what_if, pod = WhatIf(snapshot), evaluation.pod
    new = what_if.create_pods([Pod(PodMeta("", pod.namespace, pod.labels), pod.spec)] * copies)
    rows = [*new, *waiting.tolist()]
    with suppress(OverBudgetError):
        if (remedy := more_nodes(what_if.snapshot, rows)) and remedy.places == len(rows):
            parts = (f"{count} node{'s' * (count > 1)} like {name}" for name, count in remedy.details["nodes"].items())
            return " and ".join(parts)
    return ""


def _lacking_pods(evaluation: Evaluation, answer: Answer) -> tuple[int, Ints]:
    """The new copies that are required once the workload's Pending pods are placed, and those pods."""
    snapshot = evaluation.cleared
    waiting = refused_rows(snapshot, answer.demand.rows)
    waiting = waiting[snapshot.pods.node[waiting] < 0]
    return max(answer.demand.required(snapshot, len(waiting)).values(), default=0), waiting


def _smaller_request(evaluation: Evaluation, answer: Answer, resource: str) -> Iterator[Step]:
    """Up to a half. Less than that would be another pod."""
    pod, unit = evaluation.pod, 2**20 if is_bytes(resource) else 1
    asked = pod.requests.get(resource, 0)

    def is_enough(amount: int) -> bool:
        smaller = replace(pod, requests=pod.requests | {resource: amount})
        return Fit(CycleState(evaluation.cleared, smaller, Diagnostics(), Budget())).total() >= answer.most_required

    amounts = range((asked - 1) // unit * unit, asked // 2, -unit)
    if resource in ("cpu", "memory") and amounts and not answer.objection and is_enough(amounts[-1]):
        before, after = (format_units(resource, each) for each in (asked, least(amounts, is_enough)))
        yield Step(f"Lower the pod's {resource} request, all containers together, from {before} to {after}.")


def _less_required(answer: Answer, shortage: Shortage) -> Iterator[Step]:
    """Only where that alone would do."""
    others = (count for source, count in answer.required.items() if source != shortage.source)
    if answer.objection or max(others, default=0) > answer.headroom:
        return
    if shortage.source == "hpa" and answer.demand.max_replicas:
        yield Step(f"Lower the autoscaler's maximum to {answer.demand.max_replicas - shortage.instances:,} replicas.")
    elif shortage.source == "surge" and answer.demand.surge == 1 and not answer.demand.surges_at_once:
        yield Step("Set maxUnavailable: 1 in its update strategy, so that an old pod makes way for the first new one.")
    elif shortage.source == "spec" and answer.headroom:
        yield Step(f"Lower its minimum headroom to {answer.headroom:,}.")


def _quota_changes(evaluation: Evaluation, copies: int) -> Iterator[str]:
    """All of them are needed."""
    pod, snapshot = evaluation.pod, evaluation.snapshot
    try:
        charged = charges(quotas_of(pod.namespace, snapshot), pod.namespace, pod.spec, snapshot, Diagnostics())
    except RefusedError:
        yield "Give every container the requests and limits that the quota counts."
        return
    for quota, costs in charged:
        hard, used = quota.status.hard, quota.status.used
        needed = {key: used.get(key, ZERO) + cost * copies for key, cost in added(*costs).items() if key in hard}
        if raised := [f"{key} from {hard[key]} to {amount}" for key, amount in needed.items() if amount > hard[key]]:
            yield f"In quota {name_of(quota)}, raise {' and '.join(sorted(raised))}."


def _for_quota(evaluation: Evaluation, answer: Answer) -> Iterator[Step]:
    changes = list(_quota_changes(evaluation, answer.most_required))
    if changes and evaluation.room.counted.instances < answer.most_required:
        nodes = _more_nodes(evaluation, evaluation.cleared, *_lacking_pods(evaluation, answer))
        changes.append(f"Add {nodes} as well." if nodes else "The nodes have too little room as well.")
    if changes:
        yield Step(" ".join(changes))


def _at_peak(evaluation: Evaluation, shortage: Shortage) -> Iterator[Step]:
    counting = ",".join(evaluation.snapshot.config.workload_count_on)
    command = f"capacity-exporter plan --scale hpa-max --count-on={counting}"
    model = None if shortage.cause is Cause.QUOTA else next(iter(models_for(evaluation.snapshot, evaluation.pod)), None)
    if model:
        yield Step("Lower some maximum, or add nodes. See how many:", f"{command} --nodes-needed {model}")
    else:
        yield Step("Lower some maximum, or raise the limit in the way. See what stops each workload:", command)


def _for_shortage(evaluation: Evaluation, answer: Answer, shortage: Shortage) -> Iterator[Step]:
    probe, cause = evaluation.probe, shortage.cause
    pending = f"capacity-exporter pending -n {probe.namespace}"
    if shortage.source == PEAK:
        yield from _at_peak(evaluation, shortage)
    elif cause is Cause.ADMISSION:
        yield _read_the_refusal(probe)
    elif cause is Cause.UNEXPLAINED:
        yield Step("Read the scheduler's own words:", pending)
    elif cause is Cause.QUOTA:
        yield from _for_quota(evaluation, answer)
        yield from _less_required(answer, shortage)
    elif cause is Cause.ZONE_DOWN:
        yield Step("Bring the zone's nodes back.", f"kubectl get nodes -l {ZONE}={shortage.where}")
    elif cause is Cause.NODES_CORDONED:
        cordoned = "kubectl get nodes --field-selector spec.unschedulable=true"
        yield Step("Uncordon the nodes whose maintenance is done. List them:", cordoned)
    elif cause is Cause.NODES_UNHEALTHY:
        taints = "kubectl get nodes -o 'custom-columns=NAME:.metadata.name,TAINTS:.spec.taints[*].key'"
        yield Step("Repair or replace the nodes that have a node.kubernetes.io taint. List them:", taints)
    elif cause is Cause.NO_MATCHING_NODE:
        yield Step("Correct the node selector, or label the nodes. See which label is missing:", details_command(probe))
    elif cause is Cause.UNTOLERATED_TAINT:
        yield Step("Add a toleration, or select other nodes. See which taint it is:", details_command(probe))
    elif answer.demand.nodes is not None:
        yield Step("Make room on the nodes that refuse its pod, or give it a priority with which it preempts others.")
    else:
        yield from _for_nodes(evaluation, answer, shortage)


def _for_nodes(evaluation: Evaluation, answer: Answer, shortage: Shortage) -> Iterator[Step]:
    cause, (copies, waiting) = shortage.cause, _lacking_pods(evaluation, answer)
    nodes = _more_nodes(evaluation, evaluation.cleared, copies, waiting)
    if copies + len(waiting) > _MOST_PODS and cause is Cause.NODES_FULL:
        nodes = f"nodes with room for {shortage.instances:,} more of its pods"
    is_past_quota = answer.quota is not None and answer.quota < copies
    quota = "".join(f" {each}" for each in _quota_changes(evaluation, copies)) if is_past_quota else ""
    is_free = shortage.source == "surge"  # it costs no node
    if is_free:
        yield from _less_required(answer, shortage)
    if cause is Cause.POOL_STUCK:
        yield Step(
            "Look in the autoscaler's log for the cloud's quota, a type out of stock, or nodes that do not join."
        )
    elif cause in (Cause.POOL_LIMIT, Cause.CLUSTER_LIMIT):
        yield Step(f"Raise {answer.growth_stop}{f', to allow {nodes} more than today' if nodes else ''}.{quota}")
    elif nodes:
        yield Step(f"Add {nodes}.{quota}")
    if not is_past_quota:
        yield from _smaller_request(evaluation, answer, shortage.limited_by)
    if not is_free:
        yield from _less_required(answer, shortage)
    if answer.pending_pods:
        yield Step(
            "See what would place its Pending pods:", f"capacity-exporter pending -n {evaluation.probe.namespace}"
        )
    elif not nodes:
        yield Step("See what each node refuses it for, and relax that rule:", details_command(evaluation.probe))


def _after_losses(evaluation: Evaluation, result: Result, answer: Answer) -> Iterator[Step]:
    for key, failover in result.failing_losses.items():
        losses, domain, command = (
            DomainLosses(evaluation.snapshot, key),
            failover.domain,
            f"capacity-exporter plan --lose {key}",
        )
        if domain not in losses.topology.codes:  # it has gone since the figure was worked out
            continue
        loss = finish(losses.lose(losses.topology.codes[domain]))
        stranded, required = np.setdiff1d(loss.unplaced, loss.tied), answer.most_required
        if nodes := _more_nodes(evaluation, loss.after, required, stranded):
            yield Step(f"Add {nodes}, to get through the loss of {domain}.")
        elif failover.instances < required and (nodes := _more_nodes(evaluation, loss.after, required)):
            yield Step(f"Add at least {nodes}, and see which pods need other nodes:", command)
        else:
            yield Step(f"Add room outside {domain}, and see who lacks it:", command)


def next_steps(result: Result, evaluation: Evaluation) -> list[Step]:
    """Alternatives, the likeliest first. `result` has the evaluation's answer."""
    answer = result.answer
    assert answer
    if shortage := shortage_of(result):
        return list(_for_shortage(evaluation, answer, shortage))
    if evaluation.admitted.refusal:
        return [_read_the_refusal(result.probe)]
    return list(_after_losses(evaluation, result, answer))
