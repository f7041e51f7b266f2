"""A result in words: what is short, and what runs out where. They quote no value of a template and name no pod."""

from __future__ import annotations

from exporter.model.conditions import NOT_SYNCED, STALE
from exporter.model.missing import UnknownReason
from exporter.model.words import agreeing, as_sentence, counted
from exporter.pending.refusal import NO_LABEL, STORAGE_CLASS_MISSING
from exporter.probes.answer import ONE_PER_NODE, Answer
from exporter.probes.failover import Failover
from exporter.probes.result import BAD_ANNOTATION, Result
from exporter.probes.verdict import (
    PEAK,
    QUOTA_REQUESTS,
    Cause,
    Shortage,
    State,
    Unknown,
    shortage_or_limit_of,
    state_of,
    unknown_of,
    what_stops,
)
from exporter.queues.stops import StopReason
from exporter.trials.verdict import TIGHT

_PURPOSES = {
    "spec": "as the minimum headroom",
    "hpa": "to reach the HPA's maximum",
    "replicas": "for missing replicas",
    "surge": "for a rolling update",
}
_POLICIES = {
    "PriorityClass": "its PriorityClass does not exist, or conflicts with the pod's spec",
    "RuntimeClass": "its RuntimeClass does not exist, or conflicts with the pod's spec",
    "LimitRange": "its resources are outside a LimitRange",
    "Namespace": "its namespace is being deleted, or forbids the pod's node selector or tolerations",
    "Validation": "it is not a valid pod",
    "PodSecurity": "it violates the namespace's Pod Security level",
    "SecurityContextConstraints": "no SecurityContextConstraints allow it",
    "ValidatingAdmissionPolicy": "a ValidatingAdmissionPolicy denies it",
    "Webhook": "an admission webhook denies it, or cannot be reached",
    "ServiceAccount": "its ServiceAccount does not exist",
    "ResourceQuota": "a ResourceQuota denies it",
    QUOTA_REQUESTS: "a container states no request or limit for a resource that a ResourceQuota counts",
    "ReplicaFailure": "its workload has the condition ReplicaFailure",
}
_QUEUE_STOPS = {
    StopReason.QUOTA: "Queue {} has too little quota for the next job.",
    StopReason.NO_FLAVOR: "Queue {} has no flavor for the job's resources, node selector and tolerations.",
    StopReason.TOPOLOGY: "Queue {} finds no topology domain with room for the next job.",
    StopReason.STRICT_FIFO: "Queue {} is StrictFIFO, and is blocked by an earlier job that does not fit.",
    StopReason.STOPPED: "Queue {} is stopped.",
    StopReason.MISSING: "Queue {}, or the priority class that the job names, does not exist.",
    StopReason.MISCONFIGURED: "Queue {} is inactive, because something that it names is missing or forms a cycle.",
    StopReason.NAMESPACE: "Queue {} does not accept jobs from this namespace.",
    StopReason.LIMIT_RANGE: "Queue {} does not admit the job, because its pods are outside a LimitRange.",
    StopReason.ADMISSION_CHECK: "Queue {} admits the next job only if an admission check passes.",
    StopReason.NOT_COUNTED: "Queue {} may admit more jobs than were counted.",
}
_RULES = {
    "NoEligibleNodes": "No node matches the pod's node selector, affinity and tolerations.",
    "PodAntiAffinity": "The pod's anti-affinity excludes every remaining node.",
    "ExistingPodsAntiAffinity": "Other pods' anti-affinity excludes every remaining node.",
    "PodAffinity": "No remaining node satisfies the pod's required pod affinity.",
    "TopologySpread": "The pod's topology spread constraints exclude every remaining node.",
    "SpreadOverLostDomain": "The pod's topology spread constraint still counts nodes that are down.",
    "MultiAttach": (
        "The pod's ReadWriteOnce volume is attached to one node, and the next pod may be scheduled on another."
    ),
    "HostPortConflict": "The pod's host port is taken on every node.",
    STORAGE_CLASS_MISSING.label: "One of the pod's claims names a StorageClass that does not exist.",
    "ClaimUnavailable": "One of the pod's claims is missing, or cannot be used.",
}
_HELD_BY = {
    "SpreadOverLostDomain": "its topology spread constraint still counts the lost nodes",
    "Quota": "a quota refuses the replacements",
    "Admission": "the API server refuses the replacements",
    "OrderedReady": "the StatefulSet waits for a pod that is not ready",
    "MultiAttach": "the replacements cannot all attach their ReadWriteOnce volume",
}
_FAILED = "The evaluation failed; see the exporter's log."
_NO_ANSWER = {
    NOT_SYNCED: "The probe has not been evaluated yet.",
    STALE: "The last answer is too old to show.",
    "InvalidSpec": "The probe's spec or its workload is invalid.",
    "WorkloadNotFound": "The workload does not exist, or the exporter is not allowed to read it.",
    BAD_ANNOTATION: "The workload has an invalid capacity-exporter.io annotation.",
    "TooComplex": "The pod has too many scheduling rules to evaluate.",
}


def _resource(name: str) -> str:
    return "pod slots" if name == "pods" else name


def _is_resource(limited_by: str) -> bool:
    """Say whether a limit is a resource. A rule's name is in CamelCase."""
    return not limited_by[:1].isupper()


def _refusal(policy: str) -> str:
    return f"The API server refuses the pod{f': {_POLICIES[policy]}' if policy in _POLICIES else ''}."


def cause_in_words(cause: Cause, where: str, limited_by: str) -> str:
    match cause:
        case Cause.ZONE_DOWN:
            return f"Zone {where} is down."
        case Cause.NODES_CORDONED:
            return f"Nodes{f' of pool {where}' if where else ''} are cordoned."
        case Cause.NODES_UNHEALTHY:
            return f"Nodes{f' of pool {where}' if where else ''} are not ready or under pressure."
        case Cause.NODES_FULL:
            lacking = _resource(limited_by) if _is_resource(limited_by) else "room"
            return f"{f'Pool {where} is' if where else 'The nodes are'} short of {lacking}."
        case Cause.POOL_LIMIT:
            return f"Pool {where} reaches its limit before enough pods fit."
        case Cause.CLUSTER_LIMIT:
            return "The cluster reaches the autoscaler's limit before enough pods fit."
        case Cause.POOL_STUCK:
            return f"{f'Pool {where}' if where else 'A pool'} is stuck: the autoscaler is not adding nodes to it."
        case Cause.QUOTA:
            return f"{f'Quota {where}' if where else 'A quota'} admits too few pods."
        case Cause.QUEUE:
            return _QUEUE_STOPS[StopReason(limited_by)].format(where)
        case Cause.ADMISSION:
            return _refusal(where)
        case Cause.NO_MATCHING_NODE:
            return "No node has the labels that the pod's node selector or affinity requires."
        case Cause.UNTOLERATED_TAINT:
            return "The nodes that the pod could use have a taint that it does not tolerate."
        case Cause.PLACEMENT:
            if _is_resource(limited_by):
                return f"No node that the pod could use has as much {limited_by} as it requests."
            return _RULES.get(limited_by, f"The pod cannot be scheduled because of {limited_by}.")
        case Cause.OUTDATED_POD:
            return (
                "The StatefulSet is waiting for a Pending pod of an earlier revision, "
                "and will not replace that pod by itself."
            )
        case Cause.UNEXPLAINED:
            return "The scheduler cannot place some pods, although the exporter finds room for them."


def unknown_in_words(unknown: Unknown) -> str:
    match unknown.reason:
        case UnknownReason.UNREADABLE:
            return f"The cluster's {unknown.where} could not be read."
        case UnknownReason.PARTIAL_DUMP:
            return "The files describe only a part of the cluster."
        case UnknownReason.QUEUE:
            queue = f"queue {unknown.where}" if unknown.where else "the queue"
            return f"It is unknown whether {queue} would admit the job."
        case UnknownReason.POOL:
            return f"The node size or the limit of {f'pool {unknown.where}' if unknown.where else 'a pool'} is unknown."
        case UnknownReason.LOSS:
            return f"The headroom after the loss of one {unknown.where} is unknown."
        case UnknownReason.PEAK:
            return "It is unknown whether all HPAs can reach their maximums at the same time."


def _requirement(answer: Answer) -> str:
    """Return a clause such as "2 are required for a rolling update". Replicas that do not fit today come first."""
    source, required = answer.requirement or ("", 0)
    if not required:
        return "none is required"
    purposes = _PURPOSES | ({"replicas": "for the next run"} if answer.demand.is_for_next_run else {})
    if answer.jobs and answer.jobs.pods.job.pods > 1:
        purposes["replicas"] = "for the job itself"
    missing, also = answer.required.get("replicas", 0), ""
    if missing > answer.headroom:
        also = f", and {required:,} {purposes[source]}" if required > missing else ""
        source, required = "replicas", missing
    return f"{required:,} {agreeing(required, 'is', 'are')} required {purposes[source]}{also}"


def headroom_in_words(answer: Answer, counting: str = "") -> str:
    """Return a clause that compares the headroom with the requirement. `counting` says what it counts on."""
    if (nodes := answer.demand.nodes) is not None:
        fits = f"the DaemonSet's pod fits on {answer.headroom:,} of its {counted(nodes, 'node')}{counting}"
        return (
            fits if answer.most_required == nodes else f"{fits}, but a minimum of {answer.most_required:,} is required"
        )
    fit = "at least " * bool(answer.is_lower_bound and answer.headroom) + answer.more_fit(answer.headroom)
    return f"{fit}{counting}, {'but' if answer.headroom < answer.most_required else 'and'} {_requirement(answer)}"


def known_headroom_in_words(answer: Answer) -> str:
    """Return a clause for a headroom that an unknown pool may add to."""
    if answer.headroom:
        return headroom_in_words(answer)
    return (
        "no more jobs are known to run" if answer.jobs else "no more pods fit on today's nodes"
    ) + f", but {_requirement(answer)}" * bool(answer.most_required)


def peak_in_words(pods: int) -> str:
    return f"with every HPA at its maximum, {counted(pods, 'pod')} would not fit"


def _lack(answer: Answer, shortage: Shortage) -> str:
    if shortage.source == PEAK:
        return peak_in_words(shortage.instances)
    if answer.refused_pods and answer.refused_pods.is_lost:
        return str(answer.refused_pods)
    if answer.refused_pods:
        return f"the scheduler cannot place {counted(answer.refused_pods.pods, 'pod')}"
    if answer.demand.nodes is not None and shortage.source == "nodes":
        return (
            f"the DaemonSet's pod does not fit on {shortage.instances:,} of its {counted(answer.demand.nodes, 'node')}"
        )
    return headroom_in_words(answer) + ", so this is not a shortage" * (not shortage.instances)


def obstacle_in_words(answer: Answer, shortage: Shortage, *, with_counts: bool = True) -> str:
    """The cause. Nodes that are out of service are mentioned even where they are not the cause, as they would help."""
    cause, out = cause_in_words(*shortage[:3]), answer.pod_nodes.out_of_service
    if not out.nodes or not (shortage.cause.is_of_pool or shortage.cause in (Cause.CLUSTER_LIMIT, Cause.PLACEMENT)):
        return cause
    if out.nodes == {Cause.NODES_CORDONED: out.cordoned, Cause.NODES_UNHEALTHY: out.unhealthy}.get(shortage.cause):
        return f"{cause[:-1]}: {out.nodes:,} of the {out.suitable:,} that the pod could use." if with_counts else cause
    ways = " or ".join(["cordoned"] * bool(out.cordoned) + ["unhealthy"] * bool(out.unhealthy))
    if not with_counts:
        return f"{cause} Some nodes that the pod could use are {ways}."
    return (
        f"{cause} Of the {counted(out.suitable, 'node')} that the pod could use, "
        f"{out.nodes:,} {agreeing(out.nodes, 'is', 'are')} {ways}."
    )


def _unknown(result: Result, unknown: Unknown) -> str:
    why = result.missing_failovers.get(unknown.where, "") if unknown.reason is UnknownReason.LOSS else ""
    return as_sentence(f"survive: {why}") if why.startswith(NO_LABEL) else unknown_in_words(unknown)


def stranded_in_words(loss: Failover, domain: str) -> str:
    if outage := loss.outage:
        return (
            f"If {outage.domain} is lost, the workload has {outage.left:,} of its {counted(outage.of, 'replica')} left."
        )
    pods = counted(loss.stranded, "pod")
    if loss.held_by:
        return f"If {domain} is lost, the workload lacks {pods}, because {_HELD_BY[loss.held_by]}."
    if loss.verdict == TIGHT:
        return f"If {domain} is lost, {pods} may stay Pending, depending on the order of placement."
    return f"If {domain} is lost, {pods} {agreeing(loss.stranded, 'stays', 'stay')} Pending."


def too_few_after_loss(answer: Answer, domain: str, fitting: int, required: int) -> str:
    return (
        f"If {domain} is lost, {answer.more_fit(fitting)}, but {required:,} {agreeing(required, 'is', 'are')} required."
    )


def losses_in_words(result: Result, answer: Answer) -> str:
    sentences = []
    for loss in result.failing_losses.values():
        if loss.instances < answer.most_required:
            sentences.append(too_few_after_loss(answer, loss.domain, loss.instances, answer.most_required))
        if loss.stranded:
            sentences.append(stranded_in_words(loss, loss.stranded_domain))
    return " ".join(sentences)


def _loss_problem(loss: Failover, answer: Answer) -> str:
    if loss.outage:
        return f"If {loss.outage.domain} is lost, the workload has too few replicas left."
    if loss.held_by:
        return f"If {loss.stranded_domain} is lost, the workload lacks pods, because {_HELD_BY[loss.held_by]}."
    if loss.instances < answer.most_required:
        return f"If {loss.domain} is lost, fewer {answer.unit}s fit than are required."
    return f"If {loss.stranded_domain} is lost, some evicted pods {'may ' * (loss.verdict == TIGHT)}stay Pending."


def _problem(result: Result) -> str:
    if result.answer is None:
        return _NO_ANSWER.get(result.reason, _FAILED)
    if obstacle := shortage_or_limit_of(result):
        at_peak = "With every HPA at its maximum, some of the workload's pods would not fit. " * (
            obstacle.source == PEAK
        )
        return at_peak + obstacle_in_words(result.answer, obstacle, with_counts=False)
    if unknown := unknown_of(result):
        return _unknown(result, unknown)
    return " ".join(_loss_problem(loss, result.answer) for loss in result.failing_losses.values())


def with_mistakes(text: str, result: Result) -> str:
    return " ".join((text, *map(as_sentence, result.answer.mistakes if result.answer else ()))).strip()


def problem_in_words(result: Result) -> str:
    """What is wrong, or nothing. It has no count, so that as a label it changes only when the cause does."""
    return with_mistakes(_problem(result), result)


def in_words(result: Result) -> str:
    """The figures, and what is wrong."""
    return with_mistakes(_summary(result), result)


def _summary(result: Result) -> str:
    answer, state = result.answer, state_of(result)
    if answer is None:
        if result.reason == BAD_ANNOTATION:
            return f"The workload has an invalid {result.problem}{'' if result.problem.endswith('?') else '.'}"
        return _NO_ANSWER.get(result.reason, _FAILED)
    if state is State.REFUSED:
        return _refusal(answer.policy)
    if obstacle := shortage_or_limit_of(result):
        return f"{as_sentence(_lack(answer, obstacle))} {obstacle_in_words(answer, obstacle)}"
    if state is State.AT_RISK:
        return losses_in_words(result, answer)
    headroom = headroom_in_words(answer)
    if unknown := unknown_of(result):
        if answer.is_undecided or not unknown.is_at_stake:
            return f"{as_sentence(known_headroom_in_words(answer))} {as_sentence(answer.headroom_limit)}"
        return f"{_unknown(result, unknown)} Apart from that, {headroom}."
    if answer.limited_by == ONE_PER_NODE:
        return "The DaemonSet's pod fits on all its nodes."
    limit = f"quota {answer.policy}".strip() if answer.limit_name == "Quota" else _resource(answer.limit_name)
    limit = f"queue {answer.jobs.queue}" if answer.jobs and limit in tuple(StopReason) else limit
    return f"{as_sentence(headroom)} The first limit that more {answer.unit}s would reach is {limit}."


def explanation_of(result: Result) -> str:
    """Return the label, taint, size or StorageClass that keeps the pod off its nodes. It quotes the template."""
    found = shortage_or_limit_of(result)
    is_own_fault = found and found.cause in (Cause.NO_MATCHING_NODE, Cause.UNTOLERATED_TAINT, Cause.PLACEMENT)
    explanation = what_stops(result.answer).explanation if result.answer and is_own_fault else ""
    return explanation and as_sentence(explanation)
