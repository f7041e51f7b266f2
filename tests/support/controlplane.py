"""A real Kubernetes control plane on loopback. There are no kubelets: nodes are just API objects."""

import copy
import json
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import urllib3

from tests.support.api import Api, ApiError
from tests.support.binaries import binary
from tests.support.etcd import Etcd
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.server import Server
from tests.support.waiting import PATIENCE

_NAMESPACES = {"default", "kube-node-lease", "kube-public", "kube-system"}
# The API server writes most of these in its own time. Definitions stay because a new one stalls writes for seconds.
_NEVER_WIPED = (
    "/registry/apiextensions.k8s.io/",
    "/registry/apiregistration.k8s.io/",
    "/registry/configmaps/kube-system/extension-apiserver",
    "/registry/configmaps/kube-system/kube-apiserver",
    "/registry/flowschemas/",
    "/registry/ipaddresses/10.0.0.1",
    "/registry/leases/kube-system/",
    "/registry/prioritylevelconfigurations/",
    "/registry/ranges/",
    "/registry/servicecidrs/",
    "/registry/services/specs/default/kubernetes",
)


class ControlPlane(Server):
    """etcd and kube-apiserver, as a context manager. `api`, `kubectl` and `kubeconfig` act as the administrator."""

    def __init__(self, *, kubernetes: str | None = None, flags: Sequence[str] = (), gates: Sequence[str] = ()) -> None:
        """`gates` are turned on in every component."""
        self._kubernetes, self.gates = kubernetes, tuple(gates)
        self._gates = [f"--feature-gates={each}=true" for each in gates]
        self._flags = [*flags, *self._gates]
        if "DRADeviceTaints" in gates:
            self._flags.append("--runtime-config=resource.k8s.io/v1alpha3=true")
        self._program = binary("kube-apiserver", kubernetes)
        self.folder = Path(tempfile.mkdtemp(prefix="control-plane-"))
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_hex(16)
        # The API server makes itself an authority and a certificate for 127.0.0.1, and puts both in this file.
        self.ca_file = self.folder / "certs" / "apiserver.crt"
        self.key_file = self.folder / "certs" / "apiserver.key"
        self.kubeconfig = self.write_kubeconfig("admin", self.token)
        self.api = Api(self.port, self.ca_file, self.token)
        self.etcd: Etcd | None = None
        self.api_server: Process | None = None
        self._components: list[Process] = []
        self._pristine: dict[str, str] = {}

    def start(self) -> None:
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.etcd = Etcd(self.folder)
        self.etcd.wait_until_ready()
        self.start_api_server()
        self._pristine = self.etcd.revisions()

    def close(self) -> None:
        self.stop_components()
        self.kill_api_server()
        if self.etcd:
            self.etcd.stop()
        self.api.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start_api_server(self, timeout: float = PATIENCE) -> None:
        """Starts it, or brings it back with the same address, certificate and objects, and waits until it is ready."""
        self.api_server = Process(
            [
                self._program,
                f"--etcd-servers={self.etcd.url}",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                f"--secure-port={self.port}",
                f"--cert-dir={self.ca_file.parent}",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=10.0.0.0/24",
                f"--token-auth-file={self.folder / 'tokens.csv'}",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                # The serving key doubles as the signing key, which spares the tests a cryptography library.
                f"--service-account-key-file={self.key_file}",
                f"--service-account-signing-key-file={self.key_file}",
                # Nothing here would create a namespace's default account, or lift a new node's not-ready taint.
                "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
                "--allow-privileged",
                *self._flags,
            ],
            self.folder / "kube-apiserver.log",
        )
        self.api_server.wait_until(self._ready, "the API server to start", timeout)

    def kill_api_server(self) -> None:
        if self.api_server:
            self.api_server.kill()

    def restart_api_server(self) -> None:
        self.kill_api_server()
        self.start_api_server()

    def start_scheduler(
        self,
        *flags: str,
        preemption: bool = True,
        profile: dict | None = None,
        eager: bool = False,
        config: dict | None = None,
    ) -> Process:
        """Starts kube-scheduler, by default with its default profile. It picks up waiting pods once it has synced.

        An `eager` one tries a refused pod again within a second of a change, and not within ten.
        """
        config = copy.deepcopy(config or {"profiles": [{"schedulerName": "default-scheduler", **(profile or {})}]})
        for each in () if preemption else config["profiles"]:
            each.setdefault("plugins", {})["postFilter"] = {"disabled": [{"name": "DefaultPreemption"}]}
        config |= {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000},
            **({"podMaxBackoffSeconds": 1} if eager else {}),
            "leaderElection": {"leaderElect": False},
        }
        path = self.folder / "scheduler.json"
        path.write_text(json.dumps(config))
        return self._start_component("kube-scheduler", f"--config={path}", *flags)

    def start_controller_manager(self, *controllers: str) -> Process:
        """Starts only the named controllers, such as "deployment", "replicaset" or "resourcequota"."""
        return self._start_component(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            "--leader-elect=false",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
            f"--flex-volume-plugin-dir={self.folder / 'flex'}",  # it would create the default, under /usr
        )

    def stop_components(self) -> None:
        """Ends the scheduler and the controller manager."""
        while self._components:
            self._components.pop().kill()

    def kubectl(
        self, *arguments: str | Path, stdin: str | None = None, kubeconfig: Path | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        options = [f"--kubeconfig={kubeconfig or self.kubeconfig}", f"--cache-dir={self.folder / 'kubectl'}"]
        done = subprocess.run(
            [binary("kubectl"), *options, *arguments],
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        if check and done.returncode:
            raise RuntimeError(f"kubectl {' '.join(map(str, arguments))} failed:\n{done.stderr}")
        return done

    def install_crd(self, path: Path) -> None:
        """Applies a CustomResourceDefinition, and waits until it is served."""
        self.kubectl("apply", "-f", path)
        self.api_server.wait_until(
            lambda: all(
                any(c["type"] == "Established" and c["status"] == "True" for c in crd["status"].get("conditions") or [])
                for crd in self.api.items("CustomResourceDefinition")
            ),
            "the definition to be established",
        )

    def definitions(self) -> set[str]:
        return {each["metadata"]["name"] for each in self.api.items("CustomResourceDefinition")}

    def remove_definitions(self, names: Sequence[str]) -> None:
        """Deletes all the CustomResourceDefinitions of some groups, and waits until discovery has forgotten those."""
        for name in names:
            self.api.delete("CustomResourceDefinition", name)
        groups = {name.partition(".")[2] for name in names}

        def are_gone() -> bool:
            served = {each["name"] for each in self.api.request("GET", "/apis")["groups"]}
            return groups.isdisjoint(served) and self.definitions().isdisjoint(names)

        self.api_server.wait_until(are_gone, f"{groups} to be served no more")

    def service_account_token(self, namespace: str, name: str) -> str:
        """A new token for an existing ServiceAccount."""
        path = f"{self.api.path('ServiceAccount', name, namespace)}/token"
        return self.api.request("POST", path, {"spec": {"expirationSeconds": 86_400}})["status"]["token"]

    def service_account_kubeconfig(self, namespace: str, name: str) -> Path:
        return self.write_kubeconfig(f"{namespace}.{name}", self.service_account_token(namespace, name))

    def write_kubeconfig(self, name: str, token: str, server: str | None = None) -> Path:
        """`server` is for a proxy in front of the API server, which can serve with `ca_file` and `key_file`."""
        cluster = {"server": server or self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "loopback", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": "loopback", "user": name}}],
            "current-context": name,
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config, indent=2))
        return path

    def wipe(self) -> None:
        """Stops the components and removes every object made since the start, except CustomResourceDefinitions."""
        self.stop_components()
        if not self.api_server.running:
            self.start_api_server()
        # Straight from etcd, which needs no list of kinds and waits for no finalizer. Key by key, because watchers
        # expect each change to have a revision of its own.
        for key, revision in self.etcd.revisions().items():
            if key not in self._pristine:
                if not key.startswith(_NEVER_WIPED):
                    self.etcd.delete(key)
            elif key.startswith("/registry/namespaces/") and revision != self._pristine[key]:
                bare = {"metadata": {"labels": None, "annotations": None}}
                reset = self.api.patch("Namespace", key.rpartition("/")[2], bare)
                self._pristine[key] = reset["metadata"]["resourceVersion"]

    def _start_component(self, name: str, *flags: str) -> Process:
        log = self.folder / f"{name}.log"
        log.unlink(missing_ok=True)
        self._components.append(Process([binary(name, self._kubernetes), "--secure-port=0", *self._gates, *flags], log))
        return self._components[-1]

    def _ready(self) -> bool:
        try:
            self.api.request("GET", "/readyz")
            namespaces = self.api.request("GET", "/api/v1/namespaces")["items"]
        except (ApiError, urllib3.exceptions.HTTPError, OSError):
            return False
        return {namespace["metadata"]["name"] for namespace in namespaces} >= _NAMESPACES
