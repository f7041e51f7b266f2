"""python -m tests.support.sandbox: a sample cluster, the exporter and Prometheus on loopback, until Ctrl-C."""

import json
import shlex
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.api import Object
from tests.support.binaries import UnavailableError, binary
from tests.support.controlplane import ControlPlane
from tests.support.exporter import COMMAND, Exporter
from tests.support.manifests import read_objects
from tests.support.prometheus import Prometheus, hurried

ROOT = Path(__file__).parents[2]


def for_real_controllers(objects: list[Object]) -> list[Object]:
    """The sample lacks most of its pods' owners, so the controllers would delete some pods and create others again."""
    objects, replica_sets = json.loads(json.dumps(objects)), {}  # the copy shares nothing, unlike YAML's aliases
    deployments = {found["metadata"]["name"]: found for found in objects if found["kind"] == "Deployment"}
    for meta in (found["metadata"] for found in objects if found["kind"] == "Pod"):
        owner = next(iter(meta.get("ownerReferences", ())), {"name": "", "apiVersion": ""})
        owner["apiVersion"] += "alpha0"  # the garbage collector spares a pod whose owner it cannot look up
        if deployment := deployments.get((name := owner["name"]).rpartition("-")[0]):
            del meta["ownerReferences"]  # the controllers adopt the pod and its ReplicaSet by their labels
            spec, labels = deployment["spec"], meta["labels"]
            replica_sets[name] = {
                "apiVersion": "apps/v1",
                "kind": "ReplicaSet",
                "metadata": {"name": name, "namespace": meta["namespace"], "labels": labels},
                "spec": {
                    "replicas": spec["replicas"],
                    "selector": {"matchLabels": labels},
                    "template": spec["template"] | {"metadata": {"labels": labels}},
                },
            }
    return [*objects, *replica_sets.values()]


def start(stack: ExitStack) -> str:
    """Starts everything, and returns what to tell the user."""
    kubectl = binary("kubectl")
    plane = stack.enter_context(ControlPlane())
    plane.install_crd(ROOT / "deploy/crd.yaml")
    without_kueue = sorted(path for path in (ROOT / "exporter/cli/sample").glob("*.yaml") if "queues" not in path.name)
    plane.api.load(for_real_controllers(read_objects(*without_kueue)))
    plane.start_scheduler()
    # Enough for `kubectl create deployment`, `scale` and `delete` to move the counts.
    plane.start_controller_manager("deployment", "replicaset", "garbagecollector", "resourcequota", "namespace")
    exporter = stack.enter_context(Exporter("--kubeconfig", plane.kubeconfig, "--interval", "2", "--discover"))
    rules = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "alerts.yaml"
    rules.write_text(hurried(ROOT / "deploy/alerts.yaml", minute_ms=1000))
    prometheus = stack.enter_context(Prometheus([exporter.address], [rules]))
    exporter.wait_until_ready()
    programs = shlex.quote(f"{kubectl.parent}:{COMMAND.parent}")
    return f"""
The sandbox is up: a real API server and scheduler, with nodes that are only API objects.

  Page        {exporter.url}/
  Alerts      {prometheus.url}/alerts
  Prometheus  {prometheus.url}
  Metrics     {exporter.url}/metrics
  Log         {exporter.process.log}

Paste these two lines into another terminal, and then follow docs/tutorial.md:

  export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}
  export PATH={programs}:"$PATH"

Alerts wait seconds here where they would wait minutes. No kubelet confirms that a pod has stopped, so a deleted pod
holds its room until you run `kubectl delete pod --force`.
Press Ctrl-C to stop the sandbox and delete everything in it."""


def main() -> None:
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            print(start(stack), flush=True)
            threading.Event().wait()
    except UnavailableError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
