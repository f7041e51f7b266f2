"""The figures that need no server, in CPU time."""

import statistics
import time
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from exporter.api.health import FixedSource
from exporter.api.listing import decode_object
from exporter.cli import runtime
from exporter.cluster.state import ClusterState
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.model.kinds import CLUSTER_KINDS, DEPLOYMENTS, NODES, PODS
from exporter.model.meta import convert
from exporter.probes.pipeline import evaluate
from exporter.probes.spec import read_probe
from tests.benchmarks import cluster, manifests
from tests.benchmarks.figures import report
from tests.support.objects import owned_by, pending, probe

KINDS = {kind.name: kind for kind in CLUSTER_KINDS}


@lru_cache(maxsize=2)
def state_of(nodes: int, all_spread: bool = False) -> ClusterState:
    return filled_with(cluster.stamps(nodes, {"spread": 1} if all_spread else cluster.ROLES))


def filled_with(stamps) -> ClusterState:
    state = ClusterState()
    for stamp in stamps:
        state.put(KINDS[stamp.kind], decode_object(stamp.json, KINDS[stamp.kind]))
    return state


def disturb(state: ClusterState) -> None:
    """A pod of a new shape comes and goes and a node is replaced, as between two cycles of a real cluster."""
    last = state.snapshot().nodes.objects[-1]
    state.remove(NODES, "", last.metadata.name)
    state.put(NODES, replace(last, metadata=replace(last.metadata, name=f"{last.metadata.name}-new")))
    values = {manifests.NAMESPACE: "team-000"} | cluster.on_node(0)
    pod = decode_object(cluster.Stamp((manifests.pod, "apart", "7m", "7Mi", False), values).json, PODS)
    state.put(PODS, pod)
    state.remove(PODS, pod.metadata.namespace, pod.metadata.name)


def cpu_seconds(action) -> float:
    started = time.process_time()
    action()
    return time.process_time() - started


def one_probe(nodes: int, rules: str) -> list[float]:
    """The times of different probes, each asked once, on one snapshot."""
    snapshot = state_of(nodes).snapshot()
    probes = [read_probe(cluster.probe(number, nodes, rules)) for number in range(21 if "and" in rules else 101)]
    return [cpu_seconds(lambda each=each: evaluate(each, snapshot).answer) for each in probes]


def first_probe(nodes: int) -> float:
    state = state_of(nodes)
    disturb(state)
    return cpu_seconds(lambda: evaluate(read_probe(cluster.probe(0, nodes)), state.snapshot()).answer)


def median_cycle(state: ClusterState, service: Service) -> float:
    seconds = []
    for _ in range(3):
        disturb(state)
        service.loop.cycle_soon()
        seconds.append(cpu_seconds(service.loop.settle))
    return statistics.median(seconds)


def cycle(nodes: int, probes: int) -> float:
    """The loop's whole cycle: a new snapshot, every probe, and the rendered metrics."""
    state = state_of(nodes)
    service = Service(FixedSource(state), Settings())
    service.use_probes(read_probe(cluster.probe(number, nodes)) for number in range(probes))
    seconds = median_cycle(state, service)
    assert all(result.answer for result in service.store.published.results.values())
    return seconds


def survive(nodes: int, key: str, probes: int, *, all_spread: bool = False) -> float:
    """What naming the key adds to the loop's cycle."""
    state = state_of(nodes, True) if all_spread else state_of(nodes)
    seconds = []
    for keys in ([], [key]):
        service = Service(FixedSource(state), Settings(interval=3600))
        service.use_probes(read_probe(cluster.probe(number, nodes, survive=keys)) for number in range(probes))
        service.loop.settle()
        seconds.append(median_cycle(state, service))
    assert all(key in result.failovers for result in service.store.published.results.values())
    return seconds[1] - seconds[0]


def incident(nodes: int) -> None:
    """Probes that follow workloads, before and after each of those has ten pods refused. It leaves them there."""
    state, service = state_of(nodes), Service(FixedSource(state_of(nodes)), Settings(interval=3600))
    followed = list(islice(state.snapshot()[DEPLOYMENTS].qualified_names(), nodes // 5))
    references = ((namespace, {"kind": "Deployment", "name": name}) for namespace, name in followed)
    service.use_probes(read_probe(probe(each["name"], namespace, workloadRef=each)) for namespace, each in references)
    report(f"A cycle of {len(followed):,} probes that follow Deployments", median_cycle(state, service), "CPU s")
    for number, (namespace, name) in enumerate(followed):
        meta, labels = {"namespace": namespace} | owned_by("ReplicaSet", f"{name}-7d9c6b"), {"app": name}
        for index in range(10):
            state.put(PODS, convert(pending(f"{name}-{index}", f"{64_000 + number}m", labels, meta=meta), PODS.view))
    report("  with ten refused pods each, all of different sizes", median_cycle(state, service), "CPU s")
    assert sum(service.store.published.census.pods.values()) == 10 * len(followed)


def run(nodes: int) -> None:
    runtime.tune_for_serving()
    for rules, target in (
        ("per-node", 1),
        ("spread", 10),
        ("anti-affinity", 10),
        ("zone and hostname", 250),
        ("zone and instance type", 250),
    ):
        deciles = statistics.quantiles(one_probe(nodes, rules), n=10)
        report(f"One probe, {rules}, median", 1000 * deciles[4], "ms", at_most=target)
        report("  90th percentile", 1000 * deciles[8], "ms", at_most=target)
    report("A new snapshot and its first probe", 1000 * first_probe(nodes), "ms")
    whole = cycle(nodes, 1000)
    report("A cycle of 1,000 probes", whole, "CPU s", at_most=3)
    report("Ten times the cluster", whole / cycle(max(1, nodes // 10), 1000), "times", at_most=12)
    report("Ten times the probes", whole / cycle(nodes, 100), "times", at_most=12)
    for key, target in ((manifests.ZONE, 4), (manifests.HOSTNAME, 2)):
        report(f"survive {key}, 100 probes", survive(nodes, key, 100), "CPU s", at_most=target)
    spread = survive(nodes, manifests.ZONE, 100, all_spread=True)
    report("survive by zone, with every workload spread over zones", spread, "CPU s", at_most=4)
    tenth = survive(max(1, nodes // 10), manifests.ZONE, 100, all_spread=True)
    report("  Ten times the cluster", spread / tenth, "times", at_most=12)
    incident(nodes)
    state_of.cache_clear()
