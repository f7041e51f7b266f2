"""A result in words: what is short, and what runs out where. They quote no template and name no pod."""

from __future__ import annotations

from exporter.model.missing import UnknownReason
from exporter.probes.answer import Answer
from exporter.probes.failover import Failover
from exporter.probes.result import BAD_ANNOTATION, NOT_SYNCED, STALE, Result
from exporter.probes.verdict import PEAK, Cause, Shortage, State, Unknown, shortage_of, state_of, unknown_of

_PURPOSES = {
    "spec": "as its minimum headroom",
    "hpa": "to reach its autoscaler's maximum",
    "replicas": "to place its replicas",
    "surge": "to roll out an update",
    "nodes": "to run on each of its nodes",
}
_POLICIES = {
    "PriorityClass": "its PriorityClass does not exist, or contradicts it",
    "RuntimeClass": "its RuntimeClass does not exist, or contradicts it",
    "LimitRange": "its resources are outside a LimitRange",
    "Namespace": "its namespace is being deleted, or forbids its node selector or tolerations",
    "Validation": "it is not a valid pod",
    "PodSecurity": "it violates the namespace's Pod Security level",
    "SecurityContextConstraints": "no SecurityContextConstraints allow it",
    "ValidatingAdmissionPolicy": "a ValidatingAdmissionPolicy denies it",
    "Webhook": "an admission webhook denies it, or cannot be reached",
    "ServiceAccount": "its ServiceAccount does not exist",
    "ResourceQuota": "a ResourceQuota denies it",
    "ReplicaFailure": "its workload has the condition ReplicaFailure",
}
_RULES = {
    "NoEligibleNodes": "No node matches its selector, affinity and tolerations.",
    "PodAntiAffinity": "Its anti-affinity leaves it no further node.",
    "ExistingPodsAntiAffinity": "Other pods' anti-affinity leaves it no further node.",
    "PodAffinity": "No further node is near the pods that it has affinity to.",
    "TopologySpread": "Its topology spread leaves it no further node.",
    "HostPortConflict": "Its host port is taken on every node.",
    "ClaimUnavailable": "One of its claims is missing, or cannot be used.",
}
_NO_ANSWER = {
    NOT_SYNCED: "It has not been evaluated yet.",
    STALE: "Its answer is too old to show.",
    "InvalidSpec": "Its spec or its workload is invalid.",
    "WorkloadNotFound": "Its workload does not exist, or may not be read.",
    "TooComplex": "Its pod has too many rules to evaluate.",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _resource(name: str) -> str:
    return "pod slots" if name == "pods" else name


def _is_resource(limited_by: str) -> bool:
    """A rule's name is in CamelCase."""
    return not limited_by[:1].isupper()


def _refusal(policy: str) -> str:
    return f"The API server refuses the pod{f': {_POLICIES[policy]}' if policy in _POLICIES else ''}."


def cause_in_words(cause: Cause, where: str, limited_by: str) -> str:
    match cause:
        case Cause.ZONE_DOWN:
            return f"Zone {where} is down."
        case Cause.NODES_FULL:
            lacking = _resource(limited_by) if _is_resource(limited_by) else "room"
            return f"{f'Pool {where} is' if where else 'The nodes are'} short of {lacking}."
        case Cause.POOL_LIMIT:
            return f"The limit of pool {where} leaves too little room."
        case Cause.CLUSTER_LIMIT:
            return "The autoscaler's limit for the whole cluster leaves too little room."
        case Cause.POOL_STUCK:
            return f"The autoscaler adds no node{f' to pool {where}' if where else ''}."
        case Cause.QUOTA:
            return f"{f'Quota {where}' if where else 'A quota'} admits too few pods."
        case Cause.ADMISSION:
            return _refusal(where)
        case Cause.PLACEMENT:
            if _is_resource(limited_by):
                return f"None of its nodes has as much {limited_by} as it asks for."
            return _RULES.get(limited_by, f"It is stopped by {limited_by}.")
        case Cause.UNEXPLAINED:
            return "The scheduler refuses pods that the exporter would place."


def unknown_in_words(unknown: Unknown) -> str:
    match unknown.reason:
        case UnknownReason.UNREADABLE:
            return f"The cluster's {unknown.where} could not be read."
        case UnknownReason.PARTIAL_DUMP:
            return "The files hold only a part of the cluster."
        case UnknownReason.QUEUE:
            return "Kueue has to admit the pods, and queues are not modelled."
        case UnknownReason.POOL:
            return f"The node size or the limit of {f'pool {unknown.where}' if unknown.where else 'a pool'} is unknown."
        case UnknownReason.LOSS:
            return f"The room that is left after losing one {unknown.where} is unknown."
        case UnknownReason.PEAK:
            return "Whether all HPAs can reach their maximums at once is unknown."


def _room(answer: Answer) -> str:
    at_least = "at least " * answer.is_lower_bound
    room = (
        f"There is room for {at_least}{counted(answer.headroom, 'more pod')}" if answer.headroom else "There is no room"
    )
    source, required = answer.requirement or ("", 0)
    return f"{room}, and it needs {required:,} {_PURPOSES[source]}." if required else f"{room}, and none is required."


def _lack(answer: Answer, shortage: Shortage) -> str:
    if shortage.source == PEAK:
        return f"With every HPA at its maximum, {counted(shortage.instances, 'pod')} would find no room."
    if answer.objection:
        return f"The scheduler finds no node for {counted(answer.objection.pods, 'pod')}."
    if answer.demand.nodes is not None and shortage.source == "nodes":
        return f"Its pod does not fit on {shortage.instances:,} of its {counted(answer.demand.nodes, 'node')}."
    return _room(answer)


def _losses(result: Result, answer: Answer) -> str:
    def after(loss: Failover) -> str:
        is_low = loss.instances < answer.most_required
        room = [f"there would be room for {loss.instances:,} of the {answer.most_required:,} that it needs"] * is_low
        pods = [f"{counted(loss.stranded, 'running pod')} would find no node"] * bool(loss.stranded)
        return f"Without {loss.domain}, {', and '.join(room + pods)}."

    return " ".join(map(after, result.failing_losses.values()))


def in_words(result: Result) -> str:
    answer, state = result.answer, state_of(result)
    if answer is None:
        if result.reason == BAD_ANNOTATION:
            return f"Its workload has a bad {result.problem}{'' if result.problem.endswith('?') else '.'}"
        return _NO_ANSWER.get(result.reason, "Its evaluation failed; see the exporter's log.")
    if state is State.REFUSED:
        return _refusal(answer.policy)
    if shortage := shortage_of(result):
        return f"{_lack(answer, shortage)} {cause_in_words(*shortage[:3])}"
    if state is State.AT_RISK:
        return _losses(result, answer)
    if unknown := unknown_of(result):
        if answer.is_undecided or not unknown.is_at_stake:
            return f"No further room is known, and there may be more: {answer.headroom_limit}."
        return f"{unknown_in_words(unknown)} Going by the rest, t{_room(answer)[1:]}"
    limit = f"quota {answer.policy}".strip() if answer.limit_name == "Quota" else _resource(answer.limit_name)
    return f"{_room(answer)} It is limited by {limit}." if limit != "OnePerNode" else "Its pod fits on all its nodes."
