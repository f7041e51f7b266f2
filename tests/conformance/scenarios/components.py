"""The scheduler and the controller manager of a case, and what their metrics tell of the work that they have left."""

import functools
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.conformance.scenarios.case import ScenarioCase
from tests.conformance.scenarios.mirror import connect
from tests.support.objects import manifest
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.waiting import wait_until

_CONTROLLERS = {
    "Deployment": ("deployment", "replicaset"),
    "StatefulSet": ("statefulset",),
    "DaemonSet": ("daemonset",),
    "Job": ("job",),
    "PodDisruptionBudget": ("disruption",),
    "ResourceQuota": ("resourcequota",),
    "StorageClass": ("attachdetach",),
}
# Each would only make a scrape dearer.
_UNREAD_METRICS = (
    *("kubernetes_feature_enabled", "workqueue_queue_duration_seconds", "scheduler_plugin_execution_duration_seconds"),
    *("scheduler_framework_extension_point_duration_seconds", "scheduler_queueing_hint_execution_duration_seconds"),
    *(f"rest_client_{each}" for each in ("request_duration_seconds", "rate_limiter_duration_seconds")),
    *(f"rest_client_{each}" for each in ("request_size_bytes", "response_size_bytes")),
)


_WRITTEN = ("pods", "pods/status", "pods/binding", "nodes", "nodes/status", "resourcequotas/status")
_RULES = (
    {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
    {"apiGroups": ["apps", "batch", "policy", "storage.k8s.io"], "resources": ["*"], "verbs": ["*"]},
    {"apiGroups": [""], "resources": [*_WRITTEN, "persistentvolumeclaims", "persistentvolumes"], "verbs": ["*"]},
)
_USER = "components"


def _authorise(plane) -> Path:
    """A kubeconfig with which they may write all but Events, which would be a third of the API server's work."""
    version = {"apiVersion": "rbac.authorization.k8s.io/v1"}
    binding = {"roleRef": {"kind": "ClusterRole", "name": _USER}, "subjects": [{"kind": "User", "name": _USER}]}
    plane.api.create(manifest("ClusterRole", _USER, rules=_RULES, **version))
    plane.api.create(manifest("ClusterRoleBinding", _USER, **binding, **version))
    review = {"spec": {"user": _USER, "resourceAttributes": {"verb": "create", "resource": "pods"}}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_until(lambda: plane.api.request("POST", reviews, review)["status"]["allowed"], "the role to apply")
    config, path = json.loads(plane.kubeconfig.read_text()), plane.folder / f"{_USER}.kubeconfig"
    config["users"][0]["user"]["as"] = _USER
    path.write_text(json.dumps(config))
    return path


@functools.cache
def _ports(_plane_port: int) -> tuple[int, int]:
    """A port stays reserved for good, so a plane's cases share two."""
    return free_port(), free_port()


class Components:
    def __init__(self, plane, case: ScenarioCase) -> None:
        self._plane, self._connections = plane, {}
        self._scheduler_port, self._manager_port = _ports(plane.port)
        self._kubeconfig = _authorise(plane)
        controllers = [name for kind, names in _CONTROLLERS.items() if case.has(kind) for name in names]
        self._manager = self.start_controllers(controllers, *self._serving(self._manager_port))
        self._scheduler = self._start_scheduler()

    def __str__(self) -> str:
        """For a case that never comes to rest."""
        queued = self._sum(self._metrics(self._scheduler, self._scheduler_port), "scheduler_pending_pods")
        return f"{dict(queued)}\n{self._scheduler.logs()[-600:]}\n{self._manager.logs()[-600:]}"

    def close(self) -> None:
        self._manager.kill()
        self._scheduler.kill()
        for each in self._connections.values():
            each.close()

    def start_controllers(self, controllers: list[str], *flags: str) -> Process:
        """A controller manager, which the caller must end."""
        return self._start(
            "kube-controller-manager",
            f"{controllers[0]}.log",
            *(f"--kubeconfig={self._kubeconfig}", f"--controllers={','.join(controllers)}", "--leader-elect=false"),
            *("--kube-api-qps=5000", "--kube-api-burst=5000", f"--flex-volume-plugin-dir={self._plane.folder}/flex"),
            *flags,
        )

    @contextmanager
    def scheduler_stopped(self) -> Iterator[None]:
        self._scheduler.kill()
        yield
        self._scheduler = self._start_scheduler()

    def controllers_work(self) -> int | None:
        """How many items the controllers have ever queued, or None while they have not finished them all."""
        text = self._metrics(self._manager, self._manager_port)
        added, done = (
            self._sum(text, name) for name in ("workqueue_adds_total", "workqueue_work_duration_seconds_count")
        )
        return added.total() if added == done and added["deployment"] else None

    def scheduler_work(self, unbound_pods: int) -> int | None:
        """How many events and attempts the scheduler has been through, or None unless it has refused all these pods."""
        text = self._metrics(self._scheduler, self._scheduler_port)
        events = self._sum(text, "scheduler_event_handling_duration_seconds_count")
        # A pod that has preempted others may be left counted as gated.
        queued = self._sum(text, "scheduler_pending_pods")
        if not events or queued["active"] or queued["backoff"] or queued.total() != unbound_pods:
            return None
        return events.total() + self._sum(text, "scheduler_schedule_attempts_total").total()

    def _start_scheduler(self) -> Process:
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self._kubeconfig), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False},
            "podMaxBackoffSeconds": 1,
        }
        path = self._plane.folder / "scheduler.json"
        path.write_text(json.dumps(config))
        return self._start("kube-scheduler", "scheduler.log", f"--config={path}", *self._serving(self._scheduler_port))

    def _start(self, program: str, log: str, *flags: str) -> Process:
        beside_api_server = Path(self._plane.api_server.popen.args[0]).with_name(program)
        (self._plane.folder / log).unlink(missing_ok=True)
        return Process([beside_api_server, "--secure-port=0", *flags], self._plane.folder / log)

    def _serving(self, port: int) -> list[str]:
        return [
            *(f"--secure-port={port}", "--bind-address=127.0.0.1", "--authorization-always-allow-paths=/metrics"),
            *(f"--tls-cert-file={self._plane.ca_file}", f"--tls-private-key-file={self._plane.key_file}"),
            f"--disabled-metrics={','.join(_UNREAD_METRICS)}",
        ]

    def _metrics(self, process: Process, port: int) -> str:
        """Empty while it starts."""
        if not process.running:
            raise RuntimeError(f"{process.name} has exited:\n{process.logs()[-2000:]}")
        if port not in self._connections:
            self._connections[port] = connect(self._plane, port)
        try:
            self._connections[port].request("GET", "/metrics")
            return self._connections[port].getresponse().read().decode()
        except OSError:
            self._connections[port].close()
            return ""

    @staticmethod
    def _sum(text: str, metric: str) -> Counter[str]:
        """By the value of its first label."""
        found = Counter[str]()
        for label, value in re.findall(rf'\n{metric}{{\w+="([^"]*)".*}} (\S+)', text):
            found[label] += int(float(value))
        return found
