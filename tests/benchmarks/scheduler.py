"""The real kube-scheduler fills a 500-node cluster, and we answer the same question."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from exporter.api.connection import Connection
from exporter.api.credentials import Login
from exporter.api.once import read_cluster
from exporter.model.config import ClusterConfig
from exporter.model.kinds import FIT_KINDS
from exporter.probes.pipeline import evaluate
from exporter.probes.spec import read_probe
from tests.benchmarks import cluster
from tests.benchmarks.engine import cpu_seconds
from tests.benchmarks.figures import report
from tests.benchmarks.filling import Filler
from tests.support.controlplane import ControlPlane
from tests.support.objects import manifest

_NODES = 500
_SPARE_COPIES = 5


def _is_refused(pod: dict) -> bool:
    return any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", []))


def schedule(plane: ControlPlane, pods: list[dict]) -> tuple[float, int]:
    """The seconds that the scheduler takes over these pods, and how many it binds."""
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(plane.api.create, (each | {"metadata": _marked(each["metadata"])} for each in pods)))
    plane.start_scheduler(preemption=False)
    while not all(map(_is_refused, plane.api.items("Pod", fieldSelector="spec.nodeName=", limit="10"))):
        time.sleep(5)  # seldom, so as not to slow it: the times come from the pods
    decided = [pod["status"]["conditions"][0] for pod in plane.api.items("Pod", labelSelector="new")]
    moments = [datetime.fromisoformat(each["lastTransitionTime"]).timestamp() for each in decided]
    return max(moments) - min(moments), sum(each["status"] == "True" for each in decided)


def _marked(metadata: dict) -> dict:
    return metadata | {"labels": metadata.get("labels", {}) | {"new": ""}}


def run(nodes: int) -> None:
    nodes = min(nodes, _NODES)
    with ControlPlane() as plane:
        Filler(plane).fill(list(cluster.stamps(nodes)))
        body = cluster.probe(1500, nodes, "per-node")
        probe = read_probe(body)
        state = read_cluster(Connection(Login(str(plane.kubeconfig))), ClusterConfig(), FIT_KINDS, lambda *_: None)
        first = cpu_seconds(lambda: evaluate(probe, state.snapshot()).answer)
        snapshot = state.snapshot()
        ours = statistics.median(cpu_seconds(lambda: evaluate(probe, snapshot).answer) for _ in range(101))
        predicted = evaluate(probe, snapshot).answer.instances

        spec = body["spec"]["template"]["spec"]
        theirs, bound = schedule(
            plane, [manifest("Pod", f"copy-{each}", spec=spec) for each in range(predicted + _SPARE_COPIES)]
        )
    assert bound == predicted, f"the scheduler bound {bound}, and we said {predicted}"
    report(f"kube-scheduler binds the same {bound:,} copies on {nodes} nodes", theirs, "s")
    report("  against our evaluation", theirs / ours, "times", at_least=10_000)
    report("  against a new snapshot and its first evaluation", theirs / first, "times")
