"""Carries a scenario out with the real controllers and scheduler, and says whether the pods found their places."""

import random
import time
from collections import Counter

from tests.conformance.scenarios.generator import ScenarioCase
from tests.support.api import ApiError
from tests.support.live_cluster import LiveCluster
from tests.support.objects import ZONE
from tests.support.waiting import wait_until

_CONTROLLERS = ("deployment", "replicaset", "statefulset", "daemonset", "disruption", "resourcequota")
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
# The scheduler's backoff is a second here.
_QUIET_SECONDS = 3


def _app(pod):
    return pod["metadata"]["labels"]["app"]


class ScenarioCluster(LiveCluster):
    def __init__(self, plane, case: ScenarioCase):
        super().__init__(plane)
        self._case = case
        self._chance = random.Random(case.name)
        self._deleted_at = {}
        self._listed = None  # the pods, read once for each look
        self._excused = Counter()  # by workload: pods that had no node before, or are tied to a lost zone

    def start(self, objects):
        self.api.load(objects)
        self.plane.start_scheduler(eager=True)
        self.plane.start_controller_manager(*_CONTROLLERS)

    def pods(self, app=None):
        if self._listed is None:
            self._listed = super().pods()
        return [each for each in self._listed if app in (None, _app(each))]

    def prepare(self):
        self.start(self._case.cluster)
        self._reaches(lambda: not self._missing())
        self._excused = self._missing()

    def carry_out(self, domain):
        """Whether every pod that the scenario asks for, or takes off its node, runs in the end."""
        case, is_fine = self._case, True
        if case.changed:
            for each in self._chance.sample(case.changed, len(case.changed)):
                self._apply(each)
            is_fine = self._all_run()
        for start in range(0, len(case.drained), case.batch or 1_000):
            is_fine = is_fine and self._drain(case.drained[start : start + (case.batch or 1_000)])
        if case.lose and is_fine:
            if case.lose == ZONE:
                lost = {
                    each["metadata"]["name"] for each in self.api.items("Node", labelSelector=f"{case.lose}={domain}")
                }
                self._excused += Counter(
                    _app(pod) for pod in self.pods() if pod["spec"].get("nodeName") in lost and self._has_claim(pod)
                )
            self.lose(case.lose, domain)
            is_fine = self._all_run()
        return is_fine

    @staticmethod
    def _has_claim(pod):
        return any("persistentVolumeClaim" in each for each in pod["spec"].get("volumes", ()))

    def _apply(self, manifest):
        name = manifest["metadata"]["name"]
        self._excused.pop(name, None)
        try:
            self.api.patch(
                manifest["kind"],
                name,
                {"spec": {key: manifest["spec"][key] for key in ("replicas", "template") if key in manifest["spec"]}},
            )
        except ApiError as error:
            if error.status != 404:
                raise
            self.api.create(manifest)

    def _missing(self):
        """By workload, the wanted pods of its present template that do not run. One that is mid-rollout lacks one."""
        pods, missing = self.pods(), Counter()
        for each in (workload for kind in _WORKLOADS for workload in self.api.items(kind, "default")):
            name, wanted = each["metadata"]["name"], each["spec"].get("replicas") or len(self.api.items("Node"))
            container = each["spec"]["template"]["spec"]["containers"][0]
            own = [pod for pod in pods if _app(pod) == name]
            current = [
                pod
                for pod in own
                if all(pod["spec"]["containers"][0][key] == container[key] for key in ("image", "resources"))
            ]
            missing[name] = max(wanted - sum(map(self._is_running, current)), len(current) < len(own))
        return +missing

    def _all_run(self):
        return self._reaches(lambda: not self._missing() - self._excused)

    def _reaches(self, condition):
        """False once the cluster has been at rest for a while without it."""
        seen, since = None, time.monotonic()

        def outcome():
            nonlocal seen, since
            self._listed = None
            self._stand_in()
            pods = self.pods()
            is_at_rest = all(self._is_running(pod) or self._is_refused(pod) for pod in pods)
            now = {(pod["metadata"]["uid"], pod["spec"].get("nodeName")) for pod in pods}
            if now != seen or not is_at_rest or not self._controllers_have_looked():
                seen, since = now, time.monotonic()
                time.sleep(0.1)
                return None
            # Measured before the condition, which may evict pods, and takes seconds for that on a busy machine.
            is_quiet = time.monotonic() - since > _QUIET_SECONDS
            if condition():
                return [True]
            time.sleep(0.2)
            self._end_backoffs()
            return is_quiet and [False]

        return wait_until(outcome, lambda: f"the cluster to come to rest: {self._missing()}", timeout=300)[0]

    def _end_backoffs(self):
        """After a quota's refusals a controller waits for up to 17 minutes. An edit makes it try again at once."""
        if any(manifest["kind"] == "ResourceQuota" for manifest in self._case.cluster):
            for kind in ("ReplicaSet", "StatefulSet", "DaemonSet"):
                for owner in self.api.items(kind, "default"):
                    nudge = {"metadata": {"annotations": {"example.com/nudged": str(time.monotonic())}}}
                    self.api.patch(kind, owner["metadata"]["name"], nudge)

    def _controllers_have_looked(self):
        watched = (each for kind in (*_WORKLOADS, "PodDisruptionBudget") for each in self.api.items(kind, "default"))
        ready = Counter(_app(pod) for pod in self.pods() if self._is_running(pod))
        return all(
            each["status"].get("observedGeneration") == each["metadata"]["generation"]
            and each["status"].get("currentHealthy", ready[each["metadata"]["name"]]) == ready[each["metadata"]["name"]]
            for each in watched
        ) and all(each["status"] for each in self.api.items("ResourceQuota", "default"))

    def _delete(self, pod):
        uid, is_stopping = pod["metadata"]["uid"], "deletionTimestamp" in pod["metadata"]
        if (
            not is_stopping
            or time.monotonic() - self._deleted_at.setdefault(uid, time.monotonic()) >= self._case.lingering
        ):
            super()._delete(pod)

    def _cordon(self, names, *, on):
        """The node lifecycle controller would add the taint."""
        for name in names:
            self.api.patch("Node", name, {"spec": {"unschedulable": on, "taints": [_CORDON] if on else None}})
        time.sleep(0.3)  # for the scheduler to see it

    def _evict(self, pod):
        name = pod["metadata"]["name"]
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name},
            "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}},
        }
        try:
            self.api.request("POST", f"{self.api.path('Pod', name)}/eviction", eviction)
        except ApiError as error:
            if error.status not in (404, 409, 429):
                raise

    def _drain(self, names):
        def are_empty():
            left = [pod for pod in self.pods() if pod["spec"].get("nodeName") in names and _app(pod) != "agent"]
            for pod in self._chance.sample(left, len(left)):
                self._evict(pod)
            return not left

        self._cordon(names, on=True)
        if not self._reaches(are_empty):
            return False
        if not self._case.batch:
            for name in names:
                self.api.delete("Node", name)
            for pod in self.pods("agent"):
                if pod["spec"].get("nodeName") in names:
                    self._if_unchanged(self._delete, pod)
            return self._all_run()
        is_fine = self._all_run()
        self._cordon(names, on=False)
        if is_fine and self._excused:  # the backlog takes its share of the nodes that have come back
            self._reaches(lambda: not self._missing())
            self._excused &= self._missing()
        return is_fine
