"""A real Kueue on loopback, without its webhooks, beside the real job controller and scheduler."""

import copy
import json
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import trustme

from tests.support import objects as o
from tests.support.api import ApiError
from tests.support.controlplane import ControlPlane
from tests.support.exporter import environment
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.queues import API
from tests.support.waiting import wait_until

_QUIET_SECONDS = 1.2  # also puts each job's creation in a second of its own, by which Kueue orders them
_MOST_COPIES = 40
_KINDS = ("ClusterQueue", "LocalQueue", "Cohort", "ResourceFlavor", "Topology", "WorkloadPriorityClass", "Workload")


def holds(found, kind):
    return any(c["type"] == kind and c["status"] == "True" for c in found.get("status", {}).get("conditions", ()))


class RealKueue:
    def __init__(self, plane):
        self.plane, self.api = plane, plane.api

    def _items(self, kind):
        version = API if kind in _KINDS else o.manifest(kind, "")["apiVersion"]
        items = self.api.request("GET", self.api.path(kind, "", None, version))["items"]
        return [{"apiVersion": version, "kind": kind} | item for item in items]

    def objects(self):
        return [found for kind in ("Namespace", "Node", "Pod", "Job", *_KINDS) for found in self._items(kind)]

    def _is_busy(self, workloads, jobs, pods):
        admitted = {w["metadata"]["ownerReferences"][0]["uid"] for w in workloads if holds(w, "Admitted")}
        owners = [pod["metadata"].get("ownerReferences", [{}])[0].get("uid") for pod in pods]
        lacks_pods = any(
            owners.count(job["metadata"]["uid"]) < job["spec"]["parallelism"]
            for job in jobs
            if job["metadata"]["uid"] in admitted
        )
        is_untried = any(not (pod["spec"].get("nodeName") or pod["status"].get("conditions")) for pod in pods)
        return len(workloads) < len(jobs) or lacks_pods or is_untried

    def settle(self):
        """Wait until no Workload, Job or pod has changed for a while."""
        seen, since = None, time.monotonic()

        def is_quiet():
            nonlocal seen, since
            found = [self._items(kind) for kind in ("Workload", "Job", "Pod")]
            versions = [item["metadata"]["resourceVersion"] for items in found for item in items]
            if versions != seen or self._is_busy(*found):
                seen, since = versions, time.monotonic()
            return time.monotonic() - since > _QUIET_SECONDS

        wait_until(is_quiet, "Kueue and the scheduler to settle", timeout=60)

    def load(self, cluster, jobs):
        self.api.load(cluster)
        wait_until(lambda: all(holds(queue, "Active") for queue in self._items("ClusterQueue")), "active queues")
        self.settle()
        for job in jobs:
            self.api.create(job)
            self.settle()

    def submit_copies(self, job):
        """Submit copies until one is not admitted. Return what a recorded case's expected.json holds."""
        runs = []
        while len(runs) < _MOST_COPIES:
            (new := copy.deepcopy(job))["metadata"]["name"] += f"-{len(runs)}"
            uid = self.api.create(new)["metadata"]["uid"]
            self.settle()

            def own(kind, uid=uid):
                return [i for i in self._items(kind) if i["metadata"].get("ownerReferences", [{}])[0].get("uid") == uid]

            if not holds(workload := own("Workload")[0], "Admitted"):
                break
            runs.append(all(pod["spec"].get("nodeName") for pod in own("Pod")))
        conditions = workload.get("status", {}).get("conditions", ())
        said = next((found["message"] for found in conditions if found["type"] == "QuotaReserved"), None)
        return {"admitted": len(runs), "running": [*runs, False].index(False), "each_runs": runs, "waits_because": said}

    def clear(self):
        for kind in ("Job", "Workload", "Pod", "Node", *_KINDS):
            for found in self._items(kind):
                meta = found["metadata"]
                path = self.api.path(kind, meta["name"], meta.get("namespace"), found["apiVersion"])
                with suppress(ApiError):  # a controller may have deleted it
                    self.api.request("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
                    self.api.request("PATCH", path, {"metadata": {"finalizers": None}}, "application/merge-patch+json")
        if any(map(self._items, ("Job", "Workload", "Pod", "ClusterQueue"))):
            self.clear()


@contextmanager
def real_kueue(manager: Path, crds: Path):
    with ControlPlane() as plane:
        plane.kubectl("apply", "--server-side", "-f", crds)
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        plane.start_scheduler(eager=True, preemption=False)
        plane.start_controller_manager("job")
        issued = trustme.CA().issue_cert("127.0.0.1")
        issued.private_key_pem.write_to_path(plane.folder / "tls.key")
        issued.cert_chain_pems[0].write_to_path(plane.folder / "tls.crt")
        config = {
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "health": {"healthProbeBindAddress": f"127.0.0.1:{free_port()}"},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": free_port(), "certDir": str(plane.folder)},
            "internalCertManagement": {"enable": False},
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"qps": 1000, "burst": 1000},
            "integrations": {"frameworks": ["batch/job"]},
            "featureGates": {"VisibilityOnDemand": False},
        }
        (plane.folder / "kueue.json").write_text(json.dumps(config))
        command = [manager, f"--config={plane.folder / 'kueue.json'}", f"--kubeconfig={plane.kubeconfig}"]
        process = Process(command, plane.folder / "kueue.log", environment({"KUBECONFIG": str(plane.kubeconfig)}))
        try:
            process.wait_until(lambda: "Starting workers" in process.logs(), "Kueue to start")
            yield RealKueue(plane)
        finally:
            process.kill()
