"""Builds a case's cluster, and carries its scenario out as people and their tools would."""

import copy
import random

from tests.conformance.scenarios import pods
from tests.conformance.scenarios.case import Ailment
from tests.conformance.scenarios.cluster import ScenarioCluster, SpoiltError
from tests.conformance.scenarios.loss import cut_off, delete_nodes
from tests.conformance.scenarios.truth import (
    Census,
    Shortfall,
    Truth,
    has_failed,
    is_on_delete,
    is_outdated,
    selects_own_node,
    title,
    workload_of,
)
from tests.support.api import ApiError
from tests.support.manifests import Object
from tests.support.objects import HOST

_APPLIED = ("replicas", "template", "strategy", "updateStrategy")


def apply(cluster: ScenarioCluster, manifest: Object) -> None:
    """A manifest that is silent on `paused` resumes a Deployment."""
    spec = {key: manifest["spec"][key] for key in _APPLIED if key in manifest["spec"]}
    spec |= {"paused": manifest["spec"].get("paused", False)} if manifest["kind"] == "Deployment" else {}
    changes = [{"op": "add", "path": f"/spec/{key}", "value": value} for key, value in spec.items()]
    try:
        path = cluster.api.path(manifest["kind"], pods.name(manifest))
        cluster.api.request("PATCH", path, changes, "application/json-patch+json")
    except ApiError as error:
        if error.status != 404:
            raise
        cluster.api.create(manifest)


def prepare(cluster: ScenarioCluster) -> None:
    case, chance = cluster.case, random.Random(cluster.case.name)
    cluster.settle()
    if case.late:
        cluster.api.load(case.late)
        cluster.settle()
    if case.edits:
        for each in case.edits:
            apply(cluster, each)
        cluster.settle()
    for name in case.paused:
        cluster.api.patch("Deployment", name, {"spec": {"paused": True}})
    for each in case.ailments:
        _afflict(cluster, each, chance)
    cluster.cordon(case.cordoned, on=True)
    if case.paused or case.ailments or case.cordoned:
        cluster.settle()
    cluster.kubelets.keep_ailments()
    cluster.deleted.clear()
    cluster.has_overrun_quota = False


def _afflict(cluster: ScenarioCluster, ailment: Ailment, chance: random.Random) -> None:
    own = sorted((pod for pod in cluster.pods if pods.app(pod) == ailment.app and pods.is_ready(pod)), key=pods.name)
    for pod in chance.sample(own, min(ailment.pods, len(own))):
        if ailment.what != "resized":
            cluster.kubelets.report(pod, ailment.what)
            continue
        cluster.pause()
        room = pods.amount(cluster.api.get("Node", pods.node(pod))["status"]["allocatable"]["cpu"])
        room -= sum(pods.cpu(each) for each in cluster.pods if pods.node(each) == pods.node(pod))
        if ailment.cpu - pods.cpu(pod) > room:
            continue
        resize = [{"op": "add", "path": "/spec/containers/0/resources/requests/cpu", "value": f"{ailment.cpu}m"}]
        try:
            path = f"{cluster.api.path('Pod', pods.name(pod))}/resize"
            cluster.kubelets.report(cluster.api.request("PATCH", path, resize, "application/json-patch+json"), "runs")
        except ApiError as error:
            if error.status not in (403, 404):  # the quota is full, or an earlier resize let a rollout go on
                raise


class Run:
    """Stops at the first step that fails, as a pipeline or an upgrade would."""

    def __init__(self, cluster: ScenarioCluster, domain: str) -> None:
        self._cluster, self._case, self._api = cluster, cluster.case, cluster.api
        self._domain = domain
        self._chance = random.Random(self._case.name)
        self._start = Census(cluster)
        self._cloned: set[str] = set()
        self._truth = Truth()

    def carry_out(self) -> Truth:
        case, cluster, truth = self._case, self._cluster, self._truth
        steps = [self._change] * bool(case.changed) + [self._lose] * bool(case.lose)
        steps = steps or [lambda names=names: self._drain(names) for names in case.batches]
        for step in steps:
            if truth.fits:
                created = len(cluster.created)
                step()
                truth.steps += 1
                truth.most_moved = max(truth.most_moved, len(cluster.created) - created)
        truth.is_complete = truth.steps == len(steps) and not truth.blocking_budgets
        if case.batch and truth.fits:  # a pod that waited for its own node must have got it back
            self._count(lambda now: now.lost_since(self._start, []))
        if cluster.has_overrun_quota and truth.fits:
            raise SpoiltError("the quota let in more than it allows")
        self._note_the_rest()
        return truth

    def _count(self, shortfalls) -> Census:
        """`shortfalls` finds them in a census."""
        self._cluster.settle()
        if shortfalls(now := Census(self._cluster)):
            self._cluster.retry_refused_pods()
            now = Census(self._cluster)
        self._truth.shortfalls = shortfalls(now)
        self._note_waiting(now.active)
        return now

    def _note_waiting(self, active: list[Object]) -> None:
        waiting = {workload_of(pod) for pod in active if pods.is_active(pod) and not pods.is_taken_up(pod)}
        self._truth.waiting = sorted(waiting | set(self._truth.waiting))

    def _note_the_rest(self) -> None:
        cluster, truth = self._cluster, self._truth
        failed_before = [name for name, each in self._start.workloads.items() if has_failed(each)]
        jobs = {f"job/{pods.name(each)}" for each in cluster.mirror["Job"] if has_failed(each)}
        truth.failed_jobs = sorted(jobs.difference(failed_before))
        disrupted = list(filter(pods.disruption, cluster.deleted.values()))
        original = set(map(pods.uid, self._start.placed))
        truth.moved_twice = sorted({workload_of(pod) for pod in disrupted if pods.uid(pod) not in original})
        truth.preempted = sorted({workload_of(pod) for pod in disrupted if "Preemption" in pods.disruption(pod)})
        truth.budgets = {
            pods.name(budget): [
                name for name, each in self._start.workloads.items() if _selects(budget, pods.name(each))
            ]
            for budget in cluster.mirror["PodDisruptionBudget"]
        }

    def _change(self) -> None:
        case, names = self._case, list(map(title, self._case.changed))
        for each in self._chance.sample(case.changed, len(case.changed)):
            if case.kind == "roll":
                apply(self._cluster, each)
            else:
                self._api.patch(each["kind"], pods.name(each), {"spec": {"replicas": each["spec"]["replicas"]}})
        while case.kind == "roll" and self._delete_outdated(list(filter(is_on_delete, case.changed))):
            pass

        def shortfalls(now: Census) -> dict[str, Shortfall]:
            others = {name: each for name, each in now.lost_since(self._start, []).items() if name not in names}
            return others | now.unfinished(names, is_release=case.kind == "roll")

        self._count(shortfalls)

    def _delete_outdated(self, workloads: list[Object]) -> bool:
        """The next pod of each OnDelete workload whose replacements so far are ready. False if there was none."""
        if workloads:
            self._cluster.settle()
        due = []
        for workload in workloads:
            own = {pods.ordinal(pod): pod for pod in self._cluster.pods if workload_of(pod) == title(workload)}
            outdated = [number for number, pod in own.items() if is_outdated(pod, workload)]
            replaced = [
                pods.ordinal(pod) for pod in self._cluster.deleted.values() if pods.app(pod) == pods.name(workload)
            ]
            awaited = [number for number in replaced if number < workload["spec"]["replicas"]]
            if outdated and all(number in own and pods.is_ready(own[number]) for number in awaited):
                due.append(own[max(outdated)])
        for pod in due:
            self._api.request("DELETE", self._api.path("Pod", pods.name(pod)))
        return bool(due)

    def _drain(self, names: list[str]) -> None:
        case, cluster = self._case, self._cluster
        self._add_clones(case.drained[case.drained.index(names[0]) :][: case.surge_nodes])
        before = Census(cluster)
        cluster.cordon(names, on=True)
        cluster.settle()
        refused = self._evict_all(names)
        if refused:
            cluster.retry_refused_pods()
            refused = self._evict_all(names)
        budgets = cluster.mirror["PodDisruptionBudget"]
        blocking = {pods.name(each) for each in budgets for pod in refused if _selects(each, pods.app(pod))}
        self._truth.blocking_budgets = sorted(blocking)

        returning = [name for name in names if case.batch and name not in self._cloned]
        if not case.batch and not refused:
            delete_nodes(cluster, set(names))
        waiting = [pod for pod in before.placed if pods.node(pod) in returning and selects_own_node(pod)]
        self._count(lambda now: now.lost_since(before, waiting))
        if case.batch and self._truth.fits:
            if replaced := self._cloned.intersection(names):
                delete_nodes(cluster, replaced)
            cluster.cordon(returning, on=False)
            cluster.settle()

    def _add_clones(self, names: list[str]) -> None:
        """Cordoned at first, since a real node gets its DaemonSet pods before it is ready for others."""
        names = [name for name in names if name not in self._cloned]
        self._cloned.update(names)
        for original in (*self._case.cluster, *self._case.late):
            if original["kind"] in ("Node", "CSINode") and pods.name(original) in names:
                clone, name = copy.deepcopy(original), f"{pods.name(original)}-new"
                clone["metadata"]["name"] = name
                if clone["kind"] == "Node":
                    clone["metadata"]["labels"][HOST], clone["spec"]["unschedulable"] = name, True
                self._api.create(clone)
        if names:
            self._cluster.settle()
            self._cluster.cordon([f"{name}-new" for name in names], on=False)
            self._cluster.settle()

    def _evict_all(self, names: list[str]) -> list[Object]:
        """Tries again as `kubectl drain` does, and returns the pods whose eviction is refused at rest."""
        while True:
            left = [
                pod
                for pod in self._cluster.pods
                if pods.node(pod) in names and pods.owner_kind(pod) != "DaemonSet" and not pods.is_stopping(pod)
            ]
            refused = [pod for pod in self._chance.sample(left, len(left)) if not self._evict(pod)]
            if len(refused) == len(left):
                return refused
            self._cluster.settle()
            self._note_waiting(self._cluster.pods)

    def _evict(self, pod: Object) -> bool:
        name, options = pods.name(pod), {"preconditions": {"uid": pods.uid(pod)}}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options}
        try:
            self._api.request("POST", f"{self._api.path('Pod', name)}/eviction", eviction)
        except ApiError as error:
            if error.status == 429 or "more than one PodDisruptionBudget" in error.message:
                return False
            if error.status not in (404, 409):
                raise
        return True

    def _lose(self) -> None:
        cluster, selector = self._cluster, f"{self._case.lose}={self._domain}"
        lost, before = set(map(pods.name, self._api.items("Node", labelSelector=selector))), Census(cluster)
        excused = before.down_by_design(lost)
        if self._case.lost_nodes == "Deleted":
            delete_nodes(cluster, lost)
        else:
            cut_off(cluster, lost)
        after = self._count(lambda now: now.lost_since(before, excused))
        self._truth.domain, self._truth.services = self._domain, after.services(before)


def _selects(budget: Object, app: str) -> bool:
    return app in budget["spec"]["selector"]["matchExpressions"][0]["values"]
