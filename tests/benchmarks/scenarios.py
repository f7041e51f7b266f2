"""Scenarios: their CPU time, the longest step that a probe may have to wait for, and the scheduler's time for one."""

import json
import math
import time
from collections.abc import Iterator
from itertools import count, pairwise

from exporter.api.connection import Connection
from exporter.api.credentials import Login
from exporter.api.once import read_cluster
from exporter.cli import runtime
from exporter.cluster.snapshot import Snapshot
from exporter.discover.disruptions import UPGRADE, ZONE_LOSS, evaluate_disruption
from exporter.model.config import ClusterConfig
from exporter.model.kinds import CLUSTER_KINDS
from exporter.scenarios.evaluation import evaluate_scenario
from exporter.scenarios.spec import Scenario, read_spec
from exporter.trials.outcome import Outcome
from tests.benchmarks import cluster, manifests
from tests.benchmarks.engine import disturb, state_of
from tests.benchmarks.figures import report
from tests.benchmarks.filling import Filler
from tests.benchmarks.scheduler import schedule
from tests.support.controlplane import ControlPlane
from tests.support.objects import manifest, owned_by

_COMPARED_NODES = 500
_NEW_PODS_PER_NODE = 20
PEAK = {"scale": [{"percent": 150}]}


def _evaluate(spec: dict | Scenario, snapshot: Snapshot) -> tuple[Outcome, float, float]:
    """With its CPU seconds, and those of its longest step. A Scenario is one of discovery's."""
    is_discovered, times = isinstance(spec, Scenario), [time.process_time()]
    steps = (
        evaluate_disruption(spec, snapshot, lambda *_: True)
        if is_discovered
        else evaluate_scenario(read_spec(spec), snapshot)
    )
    try:
        while True:
            next(steps)
            times.append(time.process_time())
    except StopIteration as done:
        times.append(time.process_time())
        return done.value, times[-1] - times[0], max(later - earlier for earlier, later in pairwise(times))


def _new_pods(workloads: list[cluster.Stamp], percent: int) -> Iterator[dict]:
    """What the controllers would create."""
    for stamp in workloads:
        workload = json.loads(stamp.json)
        meta, template, replicas = workload["metadata"], workload["spec"]["template"], workload["spec"]["replicas"]
        owner = ("ReplicaSet", f"{meta['name']}-7d9c6b") if stamp.kind == "Deployment" else (stamp.kind, meta["name"])
        about = template["metadata"] | {"namespace": meta["namespace"]} | owned_by(*owner)
        for index in range(math.ceil(replicas * percent / 100) - replicas):
            yield manifest("Pod", f"{meta['name']}-new{index}", about, spec=template["spec"])


def against_the_scheduler(nodes: int) -> None:
    stamps = list(cluster.stamps(nodes))
    workloads = [each for each in stamps if each.kind in ("Deployment", "StatefulSet")]
    percent = next(each for each in count(150) if len(list(_new_pods(workloads, each))) >= _NEW_PODS_PER_NODE * nodes)
    pods = list(_new_pods(workloads, percent))
    with ControlPlane() as plane:
        Filler(plane).fill(stamps)
        state = read_cluster(Connection(Login(str(plane.kubeconfig))), ClusterConfig(), CLUSTER_KINDS, lambda *_: None)
        outcome, ours, _ = _evaluate({"scale": [{"percent": percent}]}, state.snapshot())
        theirs, bound = schedule(plane, pods)
    assert (outcome.verdict, bound) == ("Fits", len(pods)), (outcome, bound)
    report(f"kube-scheduler binds {bound:,} pods of {len(workloads):,} workloads on {nodes} nodes", theirs, "s")
    report(f"  against our verdict, from {outcome.orders} orders", theirs / ours, "times", at_least=50)


def of_every_workload(nodes: int) -> None:
    runtime.tune_for_serving()
    state = state_of(nodes)
    for what, spec in (
        ("Every workload at 150%", PEAK),
        ("The loss of each zone", {"lose": manifests.ZONE}),
        ("The loss of each node", {"lose": manifests.HOSTNAME}),
        ("Every workload at 150%, and the loss of each zone", PEAK | {"lose": manifests.ZONE}),
        ("An upgrade of every node, a tenth at a time", {"drain": {"nodeSelector": {}, "batch": nodes // 10}}),
        (ZONE_LOSS.name, ZONE_LOSS),
        (UPGRADE.name, UPGRADE),
    ):
        disturb(state)
        outcome, seconds, longest = _evaluate(spec, state.snapshot())
        report(f"{what}: {outcome.verdict}", seconds, "CPU s", at_most=10 if spec is PEAK else None)
        report("  its longest step", 1000 * longest, "ms")
    state_of.cache_clear()


def run(nodes: int) -> None:
    of_every_workload(nodes)
    against_the_scheduler(min(nodes, _COMPARED_NODES))
