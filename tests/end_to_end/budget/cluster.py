"""Runs the invented cluster with the real controllers and scheduler, and plays its kubelets and provisioner."""

import time
from collections import Counter
from contextlib import suppress

from tests.conformance import storage
from tests.end_to_end.budget import objects
from tests.support.api import ApiError
from tests.support.objects import ZONE
from tests.support.waiting import wait_until

_CONTROLLERS = ("deployment", "replicaset", "statefulset", "daemonset", "job", "disruption", "resourcequota")
_QUIET_SECONDS = 2.5  # the scheduler's backoff is a second here


class RunningCluster:
    def __init__(self, plane):
        self.plane, self.api = plane, plane.api
        self.silent_nodes = set()  # whose kubelets start and stop no pod

    def start(self):
        self.api.load([*objects.nodes(), *objects.POLICIES])
        self.plane.start_scheduler(eager=True)
        self.plane.start_controller_manager(*_CONTROLLERS)
        wait_until(lambda: all(each["status"] for each in self.api.items("ResourceQuota")), "the quotas' usage")
        self.api.load([*objects.WORKLOADS, *objects.PROBES, *objects.QUEUES])
        self.settle()

    def waiting(self):
        """The workloads that have a pod without a node."""
        return {pod["metadata"]["labels"]["app"] for pod in self.api.items("Pod") if "nodeName" not in pod["spec"]}

    def settle(self):
        """Until every pod is made, and runs or has been refused, and nothing has moved for a while."""
        seen, since = None, time.monotonic()

        def is_at_rest():
            nonlocal seen, since
            pods = self.api.items("Pod")
            now = {(pod["metadata"]["uid"], pod["spec"].get("nodeName")) for pod in pods}
            if self._stand_in(pods) or now != seen:
                seen, since = now, time.monotonic()
            time.sleep(0.3)
            return time.monotonic() - since > _QUIET_SECONDS and self._have_controllers_caught_up(pods)

        wait_until(is_at_rest, "the cluster to come to rest", timeout=300)

    def lose(self, zone):
        """As the node lifecycle controller marks nodes that stop answering, and their pods."""
        unreachable = [
            {"key": "node.kubernetes.io/unreachable", "effect": each} for each in ("NoSchedule", "NoExecute")
        ]
        for node in self.api.items("Node", labelSelector=f"{ZONE}={zone}"):
            self.silent_nodes.add(name := node["metadata"]["name"])
            self.api.patch_status("Node", name, {"conditions": [{"type": "Ready", "status": "Unknown"}]})
            self.api.patch("Node", name, {"spec": {"taints": [*node["spec"].get("taints", ()), *unreachable]}})
        for meta in self._pods_on(self.silent_nodes):
            unready = {"conditions": [{"type": "Ready", "status": "False"}]}
            self.api.patch_status("Pod", meta["name"], unready, meta["namespace"])

    def evict_from(self, nodes):
        """The pods stay Terminating until their kubelet stops them."""
        for meta in self._pods_on(nodes):
            if meta["ownerReferences"][0]["kind"] != "DaemonSet":
                self.api.request("DELETE", self.api.path("Pod", meta["name"], meta["namespace"]))

    def _pods_on(self, nodes):
        return [pod["metadata"] for pod in self.api.items("Pod") if pod["spec"].get("nodeName") in nodes]

    def delete_workload(self, namespace, name):
        """There is no garbage collector."""
        self.api.delete("Deployment", name, namespace)
        for kind in ("ReplicaSet", "Pod"):
            for each in self.api.items(kind, namespace, labelSelector=f"app={name}"):
                self._delete(each, kind)

    def _have_controllers_caught_up(self, pods):
        """On a busy machine, quiet may only mean that they have not had their turn."""
        made = Counter(pod["metadata"]["labels"]["app"] for pod in pods)
        stuck = {None, *self.silent_nodes}
        waiting = {pod["metadata"]["labels"]["app"] for pod in pods if pod["spec"].get("nodeName") in stuck}
        for kind in ("Deployment", "StatefulSet", "DaemonSet"):
            for each in self.api.items(kind):
                name, status = each["metadata"]["name"], each["status"]
                if status.get("observedGeneration") != each["metadata"]["generation"]:
                    return False
                is_held_up = kind == "StatefulSet" and name in waiting  # it makes its pods in order
                if made[name] < each["spec"].get("replicas", status.get("desiredNumberScheduled")) and not is_held_up:
                    return False
        # A Job replaces an evicted pod only after its backoff of ten seconds or more.
        staying = {pod["metadata"]["labels"]["app"] for pod in pods if "deletionTimestamp" not in pod["metadata"]}
        started = (each for each in self.api.items("Job") if not each["spec"]["suspend"])
        if any(each["metadata"]["name"] not in staying for each in started):
            return False
        return all(each["status"].get("hard") == each["spec"]["hard"] for each in self.api.items("ResourceQuota"))

    def _delete(self, body, kind="Pod"):
        with suppress(ApiError):  # it has gone already
            self.api.delete(kind, body["metadata"]["name"], body["metadata"]["namespace"])

    def _stand_in(self, pods):
        """Returns whether anything is under way."""
        is_busy = False
        for pod in pods:
            meta, status = pod["metadata"], pod["status"]
            if (pod["spec"].get("nodeName") or status.get("nominatedNodeName")) in self.silent_nodes:
                continue
            if "deletionTimestamp" in meta:
                self._delete(pod)
            elif "nodeName" in pod["spec"] and status["phase"] == "Pending":
                running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                with suppress(ApiError):
                    self.api.patch_status("Pod", meta["name"], running, meta["namespace"])
            elif status["phase"] == "Running" or (status.get("conditions") and not status.get("nominatedNodeName")):
                continue
            is_busy = True
        for claim in self.api.items("PersistentVolumeClaim"):
            if claim["status"]["phase"] == "Pending":
                is_busy |= storage.finish_binding(self.api, claim["metadata"]["namespace"], claim["metadata"]["name"])
        return is_busy
