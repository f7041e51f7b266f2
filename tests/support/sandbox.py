"""python -m tests.support.sandbox: a sample cluster, the exporter and Prometheus on loopback, until Ctrl-C."""

import json
import shlex
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.api import Object
from tests.support.binaries import UnavailableError, binary
from tests.support.controlplane import ControlPlane
from tests.support.exporter import COMMAND, Exporter
from tests.support.manifests import read_objects
from tests.support.prometheus import Prometheus, hurried
from tests.support.web import fetch

ROOT = Path(__file__).parents[2]
SAMPLE = sorted(path for path in (ROOT / "exporter/cli/sample").glob("*.yaml") if "queues" not in path.name)  # no Kueue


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


def start(stack: ExitStack) -> Prometheus:
    """Starts everything, and tells the user where it is."""
    kubectl = binary("kubectl")
    plane = stack.enter_context(ControlPlane())
    plane.install_crd(ROOT / "deploy/crd.yaml")
    plane.api.load(for_real_controllers(read_objects(*SAMPLE)))
    plane.start_scheduler()
    # Enough for `kubectl create deployment`, `scale` and `delete` to move the counts.
    plane.start_controller_manager("deployment", "replicaset", "garbagecollector", "resourcequota", "namespace")
    exporter = stack.enter_context(Exporter("--kubeconfig", plane.kubeconfig, "--interval", "2", "--discover"))
    rules = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "alerts.yaml"
    rules.write_text(hurried(ROOT / "deploy/alerts.yaml", minute_ms=1000))
    prometheus = stack.enter_context(Prometheus([exporter.address], [rules]))
    exporter.wait_until_ready()
    programs = shlex.quote(f"{kubectl.parent}:{COMMAND.parent}")
    addresses = f"""
The sandbox is up: a real API server and scheduler, with nodes that are only API objects.

  Page        {exporter.url}/
  All alerts  {prometheus.url}/api/v1/alerts
  Metrics     {exporter.url}/metrics
  Log         {exporter.process.log}

Paste these two lines into another terminal, and then follow docs/tutorial.md:

  export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}
  export PATH={programs}:"$PATH"

Alerts about the namespaces that you create are printed below. They wait seconds where they would wait minutes.
No kubelet confirms that a pod has stopped, so a deleted pod holds its room until you run `kubectl delete pod --force`.
Press Ctrl-C to stop the sandbox and delete everything in it."""
    print(addresses, flush=True)
    return prometheus


def print_alerts(prometheus: Prometheus) -> None:
    """This Prometheus has no web interface. The sample's own alerts would hide the user's, so they are left out."""
    of_sample = {None, *(found["metadata"]["name"] for found in read_objects(*SAMPLE) if found["kind"] == "Namespace")}
    before: dict[str, str] = {}
    while True:
        firing = {
            f"{alert['labels']['alertname']} in {alert['labels']['probe_namespace']}": alert["annotations"][
                "description"
            ]
            for alert in fetch(f"{prometheus.url}/api/v1/alerts").json()["data"]["alerts"]
            if alert["state"] == "firing" and alert["labels"].get("probe_namespace") not in of_sample
        }
        for name in sorted(firing.keys() ^ before.keys()):
            print(f"\nFIRING {name}: {firing[name]}" if name in firing else f"\nRESOLVED {name}", flush=True)
        before = firing
        time.sleep(1)


def main() -> None:
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            print_alerts(start(stack))
    except UnavailableError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
