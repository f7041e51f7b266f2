"""The least change that would give a probe what it lacks. The steps quote no template and name no pod."""

import dataclasses
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from exporter.advice.cluster_changes import models_for, more_room, uncordon
from exporter.advice.job_steps import JobAdviser
from exporter.advice.need import Need, Remedy
from exporter.advice.pod_changes import pod_remedies
from exporter.advice.quota_changes import PodsToAdmit, RaisedQuotas, raised_quotas
from exporter.advice.step import Step, details_command
from exporter.cluster.columns import NO_ROWS, NONE
from exporter.cluster.topology import ZONE
from exporter.fit.candidate import Candidate
from exporter.model.config import AUTOSCALER
from exporter.model.errors import InputError
from exporter.model.quantity import parse_quantity, to_units
from exporter.model.words import counted
from exporter.pending.diagnosis import refused_rows
from exporter.pending.refusal import STORAGE_CLASS_MISSING
from exporter.probes.answer import Answer
from exporter.probes.evaluation import Evaluation
from exporter.probes.job_evaluation import JobEvaluation
from exporter.probes.pipeline import evaluate
from exporter.probes.result import Result
from exporter.probes.spec import Probe
from exporter.probes.verdict import PEAK, QUOTA_REQUESTS, Cause, Shortage, shortage_of, what_stops
from exporter.scenarios.evaluation import prepare
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.release import Manifest, Release
from exporter.scenarios.spec import ScenarioSpec
from exporter.trials.demands import Disruptions
from exporter.trials.verdict import first_failure
from exporter.whatif.attach_detach import MULTI_ATTACH
from exporter.whatif.steps import finish
from exporter.workloads.revisions import FRESH

_MOST_PODS = 5_000  # for which a trial is run
_FEW_DOMAINS = 20
_OWN_REMEDIES = {  # by what holds a workload's pods back after a loss
    "": (
        "Spread the replicas over more zones or nodes, or set capacity-exporter.io/min-available. "
        "See what keeps them together:"
    ),
    "SpreadOverLostDomain": (
        "Set nodeTaintsPolicy: Honor in the pod's topology spread constraint. See what else the loss would do:"
    ),
    "Quota": "A quota still counts the pods on lost nodes, so raise it by what those pods request. See which quota:",
}


_READ_THE_LOG = Step(
    "Read the autoscaler's log. Look for an exceeded cloud quota, an instance type that is out of stock, "
    "or nodes that fail to join."
)


def _read_the_refusal(probe: Probe) -> Step:
    return Step(
        "Correct the pod template, or the policy that refuses it. See the API server's message:", details_command(probe)
    )


def _wanted(pod: Candidate, answer: Answer) -> PodsToAdmit:
    """Return the pods that a workload still has to get past its quota. Pending pods are charged already."""
    required, waiting = answer.required, answer.pending_pods or 0
    replicas, at_peak = (max(0, required.get(source, 0) - waiting) for source in ("replicas", "hpa"))
    return PodsToAdmit(pod, replicas, at_peak, max(required.get(source, 0) for source in ("spec", "surge", "nodes")))


class _Adviser:
    def __init__(self, result: Result, evaluation: Evaluation, others: Iterable[Result]) -> None:
        assert result.answer
        self._result, self._evaluation, self._others = result, evaluation, others
        self._probe, self._answer, self._cluster = result.probe, result.answer, evaluation.snapshot
        cleared = evaluation.cleared
        waiting = refused_rows(cleared, self._answer.demand.rows)
        waiting = waiting[cleared.pods.node[waiting] == NONE]
        copies = max(self._answer.demand.required(cleared, len(waiting)).values(), default=0)
        self._need = Need(self._cluster, cleared, evaluation.pod, waiting, copies)

    @cached_property
    def _raised(self) -> RaisedQuotas:
        """The quotas that this probe needs, together with every other workload under the same quota."""
        if self._answer.quota is None:
            return RaisedQuotas({}, {})
        wanted = [_wanted(self._evaluation.pod, self._answer)]
        for other in self._others:
            if (
                other.answer
                and other.probe.key != self._probe.key
                and other.answer.policy == self._answer.policy
                and other.answer.most_required
                and not other.answer.jobs
            ):
                with suppress(InputError):
                    wanted.append(_wanted(evaluate(other.probe, self._cluster).pod, other.answer))
        is_in_the_way = self._answer.quota < self._need.copies or self._result.at_peak
        return raised_quotas(wanted, self._cluster) if is_in_the_way else RaisedQuotas({}, {})

    @cached_property
    def _within_quota(self) -> Need:
        return dataclasses.replace(self._need, raised_quotas=self._raised.limits)

    def _enough(self, remedy: Remedy | None) -> Remedy | None:
        return remedy if remedy and remedy.places == self._need.size else None

    @cached_property
    def _more_room(self) -> str:
        """The instruction that gives all the pods a node, or nothing if there is none."""
        if not (0 < self._need.size <= _MOST_PODS and (remedy := self._enough(more_room(self._within_quota)))):
            return ""
        if remedy.kind != AUTOSCALER:
            return remedy.action
        if AUTOSCALER in self._answer.count_on:
            return ""
        return f"Add Autoscaler to the probe's countOn, because {remedy.condition} once pods are Pending"

    def _holds(self, copies: int) -> bool:
        """Confirm that so many more pods would be admitted and placed as things are."""
        on_pools = (AUTOSCALER,) if AUTOSCALER in self._answer.count_on else ()
        return (
            copies > _MOST_PODS
            or dataclasses.replace(self._need, waiting=NO_ROWS, copies=copies, count_on=on_pools).placed() == copies
        )

    def _rolls_out_without_surge(self) -> bool:
        key = self._probe.workload
        if not (key and (workload := key.stored_in(self._cluster))):
            return False
        strategy = replace(
            workload.spec.strategy, rolling_update=replace(workload.spec.strategy.rolling_update, max_unavailable=1)
        )
        edited = replace(workload, spec=replace(workload.spec, strategy=strategy, template_digest=FRESH))
        question = ScenarioQuestion(ScenarioSpec(count_on=self._answer.count_on), Release([Manifest(key, edited)]))
        return not finish(first_failure(finish(prepare(question, self._cluster)).player()))

    def _less_required(self, shortage: Shortage) -> Iterator[Step]:
        """Yield the lower requirement, where that alone would do."""
        answer, demand = self._answer, self._answer.demand
        others = (count for source, count in answer.required.items() if source != shortage.source)
        if answer.refused_pods or max(others, default=0) > answer.headroom:
            return
        if shortage.source == "surge" and demand.surge == 1 and not (demand.surges_at_once or demand.is_of_deployer):
            if self._rolls_out_without_surge():
                yield Step(
                    "Set maxUnavailable: 1 in the update strategy, "
                    "so that an old pod is removed before the first new one starts."
                )
        elif shortage.source == "hpa" and (most := (demand.max_replicas or 0) - shortage.instances) > 0:
            if self._holds(answer.headroom):
                yield Step(f"Lower the HPA's maximum to {counted(most, 'replica')}.")
        elif shortage.source == "spec" and answer.headroom and self._holds(answer.headroom):
            yield Step(f"Lower the minimum headroom to {answer.headroom:,}.")

    def _smaller_request(self) -> Iterator[Step]:
        """Yield less cpu or memory, down to a half. With less than that it would be another pod."""
        if self._answer.refused_pods or self._raised.limits or self._need.size > _MOST_PODS:
            return
        for remedy in filter(self._enough, pod_remedies(self._need, ["SmallerRequest"])):
            smaller = {name: to_units(name, parse_quantity(text)) for name, text in remedy.details["requests"].items()}
            if all(
                name in ("cpu", "memory") and 2 * amount > self._need.pod.requests[name]
                for name, amount in smaller.items()
            ):
                yield Step(f"{remedy.action}.")

    def _for_quota(self) -> Iterator[Step]:
        if not self._raised.limits:
            return
        trial = self._within_quota.trial() if self._need.size <= _MOST_PODS else None
        if trial and len(trial.unadmitted):
            return
        nodes = ""
        if self._evaluation.room.headroom.instances < self._need.size:
            lifted = self._enough(uncordon(self._within_quota)) if self._need.size <= _MOST_PODS else None
            room = lifted.action if lifted else self._more_room
            nodes = f" {room} as well." if room else " The nodes have too little room as well."
        yield Step(self._raised.action + nodes)

    def _for_cordons(self) -> Iterator[Step]:
        if self._need.size <= _MOST_PODS and (remedy := self._enough(uncordon(self._within_quota))):
            yield Step(
                f"{remedy.action}. {self._raised.action}".strip(),
                f"kubectl uncordon {' '.join(remedy.details['uncordon'])}",
            )
        else:
            cordoned = "kubectl get nodes --field-selector spec.unschedulable=true"
            yield Step("Uncordon the nodes whose maintenance is done. List them:", cordoned)

    def _for_nodes(self, shortage: Shortage) -> Iterator[Step]:
        answer, cause = self._answer, shortage.cause
        is_free = shortage.source == "surge"  # to give that up costs no node
        room = "" if cause is Cause.POOL_STUCK else self._more_room
        if not room and cause in (Cause.POOL_LIMIT, Cause.CLUSTER_LIMIT):
            assert answer.growth_stop
            room = f"Raise {answer.growth_stop.limit_in_words}"
        elif not room and cause is Cause.NODES_FULL and self._need.size > _MOST_PODS:
            room = f"Add nodes with room for {counted(shortage.instances, 'more pod')}"
        if is_free:
            yield from self._less_required(shortage)
        if answer.pod_nodes.out_of_service.cordoned and (remedy := self._enough(uncordon(self._within_quota))):
            yield Step(f"{remedy.action}. {self._raised.action}".strip())
        if cause is Cause.POOL_STUCK:
            yield _READ_THE_LOG
        elif room:
            yield Step(f"{room}. {self._raised.action}".strip())
        yield from self._smaller_request()
        if not is_free:
            yield from self._less_required(shortage)
        if answer.pending_pods:
            yield Step(
                "See what would let the Pending pods be scheduled:",
                f"capacity-exporter pending -n {self._probe.namespace}",
            )
        elif not room:
            yield Step(
                "Relax the rule that keeps the pod off the nodes. See which rule it is:", details_command(self._probe)
            )

    def _at_peak(self, shortage: Shortage) -> Iterator[Step]:
        command = (
            f"capacity-exporter plan --scale hpa-max --count-on={','.join(self._cluster.config.workload_count_on)}"
        )
        if shortage.cause is Cause.QUOTA and self._raised.limits:
            yield Step(self._raised.action)
        if shortage.cause is Cause.NODES_FULL and (models := models_for(self._need)):
            yield Step(
                "Lower the maximum of some HPAs, or add nodes. See how many nodes:",
                f"{command} --nodes-needed {models[0]}",
            )
        else:
            yield Step(
                "Lower the maximum of some HPAs, or raise the limit that they reach. See what stops each workload:",
                command,
            )

    def _for_jobs(self, shortage: Shortage) -> list[Step] | None:
        if not isinstance(self._evaluation, JobEvaluation) or shortage.limited_by == STORAGE_CLASS_MISSING.label:
            return None
        if shortage.cause is Cause.POOL_STUCK:
            return [_READ_THE_LOG]
        return JobAdviser(self._probe, self._answer, self._evaluation).for_shortage(shortage)

    def for_shortage(self, shortage: Shortage) -> Iterator[Step]:
        cause, details = shortage.cause, details_command(self._probe)
        if shortage.source == PEAK:
            yield from self._at_peak(shortage)
        elif (of_jobs := self._for_jobs(shortage)) is not None:
            yield from of_jobs
        elif shortage.where == QUOTA_REQUESTS:
            yield Step(
                "Give every container the requests and limits that the quota counts. See which are missing:", details
            )
        elif cause is Cause.ADMISSION:
            yield _read_the_refusal(self._probe)
        elif cause is Cause.UNEXPLAINED:
            yield Step("Read the scheduler's message:", f"capacity-exporter pending -n {self._probe.namespace}")
        elif cause is Cause.QUOTA:
            yield from self._for_quota()
            yield from self._less_required(shortage)
        elif cause is Cause.ZONE_DOWN:
            yield Step("Bring the zone's nodes back.", f"kubectl get nodes -l {ZONE}={shortage.where}")
        elif cause is Cause.OUTDATED_POD:
            pending = f"kubectl get pods -n {self._probe.namespace} --field-selector status.phase=Pending"
            yield Step(
                "Delete the Pending pod, so that the StatefulSet recreates it from the current template. "
                "List the Pending pods:",
                pending,
            )
        elif shortage.limited_by == MULTI_ATTACH.label:
            yield from self._less_required(shortage)
            yield Step("Give the workload one replica and the strategy Recreate, or a ReadWriteMany volume.")
        elif cause is Cause.NODES_CORDONED:
            yield from self._for_cordons()
        elif cause is Cause.NODES_UNHEALTHY:
            taints = "kubectl get nodes -o 'custom-columns=NAME:.metadata.name,TAINTS:.spec.taints[*].key'"
            yield Step("Repair or replace the nodes that have a node.kubernetes.io taint. List them:", taints)
        elif cause is Cause.NO_MATCHING_NODE:
            yield Step("Correct the node selector, or label the nodes. See which label is missing:", details)
        elif cause is Cause.UNTOLERATED_TAINT:
            yield Step("Add a toleration, or select other nodes. See which taint it is:", details)
        elif shortage.limited_by == STORAGE_CLASS_MISSING.label:
            yield Step("Create the StorageClass, or correct its name in the claim. See which it is:", details)
        elif self._answer.demand.nodes is not None:
            yield Step(
                "Make room on the nodes where the DaemonSet's pod does not fit, "
                "or give the pod a priority that lets it preempt others."
            )
        elif cause is Cause.PLACEMENT and what_stops(self._answer).is_too_large:
            yield from self._smaller_request()
            yield Step("Lower the pod's requests, or add larger nodes. Compare the pod with the largest node:", details)
        else:
            yield from self._for_nodes(shortage)

    def after_losses(self) -> Iterator[Step]:
        for key, loss in self._result.failing_losses.items():
            if loss.held_by or (loss.outage and loss.outage.is_by_design):
                yield Step(_OWN_REMEDIES.get(loss.held_by, "See why:"), f"capacity-exporter plan --lose {key}")
                continue
            is_low = loss.instances < self._answer.most_required
            domains = list(dict.fromkeys([loss.domain] * is_low + [loss.stranded_domain] * bool(loss.stranded)))
            # Nodes in one zone do not help when that zone is lost, so where the domains are few, all are tried.
            disruptions = Disruptions(
                lose=key, domains=None if loss.domains <= _FEW_DOMAINS else domains, of_room_only=True
            )
            need = Need(
                self._cluster,
                self._cluster,
                self._evaluation.pod,
                NO_ROWS,
                self._answer.most_required,
                self._answer.count_on,
                disruptions,
            )
            is_simulated = need.size <= _MOST_PODS and not self._answer.jobs  # a Need is of single pods
            if is_simulated and (remedy := more_room(need)) and remedy.kind != AUTOSCALER:
                yield Step(f"{remedy.action}, to survive the loss of {' or '.join(domains)}.")
            else:
                yield Step(
                    f"Add nodes outside {domains[0]}. See which pods would stay Pending:",
                    f"capacity-exporter plan --lose {key}",
                )


def next_steps(result: Result, evaluation: Evaluation, others: Iterable[Result] = ()) -> list[Step]:
    """Return alternative steps, the likeliest first. `others` are the results of all probes."""
    adviser = _Adviser(result, evaluation, others)
    try:
        if shortage := shortage_of(result):
            return list(adviser.for_shortage(shortage))
        return [_read_the_refusal(result.probe)] if evaluation.admitted.refusal else list(adviser.after_losses())
    except InputError:  # a pod in the trial is too complex, or the workload has changed
        return [Step("See what stops the pod:", details_command(result.probe))]
