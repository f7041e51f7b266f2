"""A cluster whose workloads are run by the real controller manager and scheduler."""

from collections import Counter

from tests.conformance import storage
from tests.support.api import ApiError
from tests.support.checking import check_json
from tests.support.waiting import wait_until

_CONTROLLERS = ("deployment", "replicaset", "statefulset")


class LiveCluster:
    """Plays the absent kubelets and provisioner whenever it waits. Workloads are selected by their `app` label."""

    def __init__(self, plane):
        self.plane = plane
        self.api = plane.api

    def start(self, objects):
        self.api.load(objects)
        self.plane.start_scheduler()
        self.plane.start_controller_manager(*_CONTROLLERS)

    def predict(self, workload, *flags):
        return check_json("--kubeconfig", self.plane.kubeconfig, "--workload", workload, *flags)["status"]

    def pods(self, app=None):
        return self.api.items("Pod", "default", labelSelector=f"app={app}" if app else "")

    def bound(self, app):
        """How many of its pods each node has."""
        return Counter(pod["spec"]["nodeName"] for pod in self.pods(app) if "nodeName" in pod["spec"])

    def scale(self, kind, name, replicas):
        self.api.patch(kind, name, {"spec": {"replicas": replicas}})
        self.settle(name, replicas)

    def fill(self, kind, name, predicted):
        """Scales a workload to two past the prediction, and returns the pods that this bound on each node."""
        before = self.bound(name)
        self.scale(kind, name, before.total() + predicted + 2)
        self.exhaust(name)
        return self.bound(name) - before

    def wait(self, condition, what):
        def holds():
            self._stand_in()
            return condition()

        wait_until(holds, what)

    def settle(self, app, replicas):
        """Waits until there are so many pods, and each runs or has been refused for good."""

        def is_settled():
            pods = self.pods(app)
            return len(pods) == replicas and all(self._is_running(pod) or self._is_refused(pod) for pod in pods)

        self.wait(is_settled, lambda: f"{replicas} pods of {app} to settle: {[p['status'] for p in self.pods(app)]}")

    def exhaust(self, app):
        """Waits until the scheduler refuses the waiting pods with the cluster as it now stands.

        A refusal may be an old one, given while an eviction or a binding was under way. So the waiting pods are
        deleted, until their replacements are refused and nothing else has moved meanwhile.
        """
        replicas = len(self.pods(app))

        def is_stable():
            before = self._placements()
            for pod in self.pods(app):
                if "nodeName" not in pod["spec"]:
                    self._if_unchanged(self._delete, pod)
            self.settle(app, replicas)
            return self._placements() == before

        wait_until(is_stable, f"the scheduler to stop placing {app}")

    def refusals(self, app):
        return [self._scheduled(pod)["message"] for pod in self.pods(app) if "nodeName" not in pod["spec"]]

    def lose(self, key, value):
        """Deletes the nodes of a domain, and then their pods, as the pod garbage collector would."""
        names = [each["metadata"]["name"] for each in self.api.items("Node", labelSelector=f"{key}={value}")]
        self.plane.stop_components()  # so that no scheduler binds to a node that it has yet to see go
        for name in names:
            self.api.delete("Node", name)
        for pod in self.pods():
            if pod["spec"].get("nodeName") in names:
                self._delete(pod)
        self.start([])

    def _placements(self):
        return {pod["metadata"]["uid"]: pod["spec"]["nodeName"] for pod in self.pods() if "nodeName" in pod["spec"]}

    @staticmethod
    def _scheduled(pod):
        return next((each for each in pod["status"].get("conditions", []) if each["type"] == "PodScheduled"), {})

    @staticmethod
    def _is_running(pod):
        return pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]

    def _is_refused(self, pod):
        return self._scheduled(pod).get("reason") == "Unschedulable" and not pod["status"].get("nominatedNodeName")

    def _delete(self, pod):
        meta = pod["metadata"]
        options = {"gracePeriodSeconds": 0, "preconditions": {"resourceVersion": meta["resourceVersion"]}}
        self.api.request("DELETE", self.api.path("Pod", meta["name"]), options)

    def _run(self, pod):
        ready = {"type": "Ready", "status": "True"}
        self.api.patch_status("Pod", pod["metadata"]["name"], {"phase": "Running", "conditions": [ready]})

    @staticmethod
    def _if_unchanged(action, pod):
        try:
            action(pod)
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    def _stand_in(self):
        for pod in self.pods():
            if "deletionTimestamp" in pod["metadata"]:
                self._if_unchanged(self._delete, pod)
            elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
                self._if_unchanged(self._run, pod)
        for claim in self.api.items("PersistentVolumeClaim", "default"):
            if claim["status"]["phase"] == "Pending":
                storage.finish_binding(self.api, "default", claim["metadata"]["name"])
