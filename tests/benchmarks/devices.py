"""What 8 devices on every node cost, half of them held: in CPU time, and in the memory of a running exporter."""

import random
import statistics
import time
from collections.abc import Iterator

from exporter.api.listing import decode_object
from exporter.cli import runtime
from exporter.cluster.state import ClusterState
from exporter.model.kinds import CLUSTER_KINDS, RESOURCE_CLAIMS, RESOURCE_SLICES
from exporter.probes.pipeline import evaluate
from exporter.probes.spec import read_probe
from tests.benchmarks import cluster, manifests
from tests.benchmarks.engine import cpu_seconds, state_of
from tests.benchmarks.figures import memory_mib, report
from tests.benchmarks.filling import Filler
from tests.benchmarks.live import CRD, patiently, relist, scrape
from tests.benchmarks.manifests import APP, NAMESPACE, NODE
from tests.support import devices
from tests.support.controlplane import ControlPlane
from tests.support.exporter import Exporter

_KINDS = {kind.name: kind for kind in CLUSTER_KINDS}
_DEVICES, _PROBES = 8, 200
_OF = devices.ATTRIBUTES
_LARGE = f'device.capacity["{devices.GPU_DRIVER}"].memory.isGreaterThan(quantity("30Gi"))'
_ONE, _TWO = devices.request(f'{_OF}.type == "gpu"'), devices.request(_LARGE, count=2)
_BEST_FIRST = [_TWO["exactly"] | {"name": "large"}, _ONE["exactly"] | {"name": "any", "count": 3}]
_CLAIMS = {
    "one device": {"requests": [_ONE]},
    "two by a selector": {"requests": [_TWO]},
    "two on one PCIe root": {
        "requests": [_TWO],
        "constraints": [{"matchAttribute": "resource.kubernetes.io/pcieRoot"}],
    },
    "first available": {"requests": [{"name": "main", "firstAvailable": _BEST_FIRST}]},
}


def gpus(memory: str) -> dict:
    """With the attributes that NVIDIA's driver publishes."""

    def gpu(number: int) -> dict:
        found = devices.device(
            f"gpu-{number}",
            {"capacity": {"memory": {"value": memory}}},
            type="gpu",
            architecture="Ampere",
            brand="Nvidia",
            productName=f"NVIDIA A100-SXM4-{memory}",
            uuid=f"GPU-{NODE}-5d3e-4c1a-9b7f-0a6d1f7be00{number}",
            pciBusID=f"0000:{number}7:00.0",
            **{"resource.kubernetes.io/pcieRoot": f"pci0000:{number // 2}0"},
        )
        versions = {"cudaComputeCapability": "8.0.0", "cudaDriverVersion": "13.0.0", "driverVersion": "580.82.7"}
        found["attributes"] |= {name: {"version": each} for name, each in versions.items()}
        return found

    return devices.resource_slice(NODE, [gpu(each) for each in range(_DEVICES)], name=f"{NODE}-gpu.example.com-x7k2p")


def holder(number: int) -> dict:
    claim = devices.held_by(f"{APP}-7d9c6b5f4-{NODE}-{number}", NODE, f"gpu-{number}")
    claim["metadata"]["namespace"] = NAMESPACE
    return claim


def claim_template(number: int) -> dict:
    asked = list(_CLAIMS.values())[number]
    more = {key: each for key, each in asked.items() if key != "requests"}
    return devices.gpu_template(*asked["requests"], name=f"gpu-{number}", meta={"namespace": NAMESPACE}, **more)


def _stamps(nodes: int) -> Iterator[cluster.Stamp]:
    chance = random.Random(nodes)
    yield cluster.Stamp((devices.device_class,), {})
    for name in sorted({cluster.namespace_of(app, nodes) for app in range(nodes)}):
        yield from (cluster.Stamp((claim_template, each), {NAMESPACE: name}) for each in range(len(_CLAIMS)))
    for node in range(nodes):
        values = cluster.on_node(node) | {NAMESPACE: cluster.namespace_of(node, nodes), APP: f"gpu-{node:05}"}
        yield cluster.Stamp((gpus, chance.choice(("24Gi", "40Gi", "80Gi"))), values)
        yield from (cluster.Stamp((holder, each), values) for each in range(_DEVICES) if chance.random() < 0.5)


def _probe(number: int, nodes: int, claim: int | None, **more) -> dict:
    probe = cluster.probe(number, nodes, "per-node", **more)
    if claim is not None:
        probe["spec"]["template"]["spec"]["resourceClaims"] = [
            {"name": "gpu", "resourceClaimTemplateName": f"gpu-{claim}"}
        ]
    return probe


def _milliseconds(state: ClusterState, nodes: int, claim: int | None, probes: int = 41) -> list[float]:
    snapshot, asked = state.snapshot(), [read_probe(_probe(number, nodes, claim)) for number in range(probes)]
    answers = []
    times = [1000 * cpu_seconds(lambda each=each: answers.append(evaluate(each, snapshot).answer)) for each in asked]
    assert all(each.instances and not each.doubts for each in answers)
    return times


def _time(nodes: int, stamps: list[cluster.Stamp]) -> None:
    runtime.tune_for_serving()
    state = state_of(nodes)
    before = statistics.median(_milliseconds(state, nodes, None, 201))
    objects = [(_KINDS[each.kind], decode_object(each.json, _KINDS[each.kind])) for each in stamps]
    for kind, each in objects:
        state.put(kind, each)
    report(
        "A probe without claims, against a cluster without devices",
        statistics.median(_milliseconds(state, nodes, None, 201)) / before,
        "times",
    )
    report("The first probe with a claim, which indexes the devices", _milliseconds(state, nodes, 0, 1)[0], "CPU ms")
    for number, what in enumerate(_CLAIMS):
        first, *others = _milliseconds(state, nodes, number)
        report(f"A probe that claims {what}", statistics.median(others), "CPU ms", at_most=10)
        report("  the first with this claim", first, "CPU ms")
    for changed in (RESOURCE_CLAIMS, RESOURCE_SLICES):
        meta = next(each for kind, each in objects if kind is changed).metadata
        state.remove(changed, meta.namespace, meta.name)
        report(f"The first probe after a {changed.name} changes", _milliseconds(state, nodes, 1, 1)[0], "CPU ms")
    state_of.cache_clear()


def _memory(plane: ControlPlane, filler: Filler, stamps: list[cluster.Stamp], name: str) -> tuple[float, float]:
    with Exporter("--kubeconfig", plane.kubeconfig, "--interval", "10") as exporter:
        patiently(lambda: scrape(exporter).count(b"capacity_probe_failover_instances{") == 20, "survive")
        time.sleep(12)
        resident = memory_mib(exporter.process.pid, "VmRSS")
        relist(exporter, filler, stamps, name)
        return resident, memory_mib(exporter.process.pid, "VmHWM")


def run(nodes: int) -> None:
    added = list(_stamps(nodes))
    _time(nodes, added)
    with ControlPlane(flags=["--watch-cache=false"]) as plane:
        plane.install_crd(CRD)
        filler, stamps = Filler(plane), list(cluster.stamps(nodes))
        filler.fill(stamps)
        figures = []
        for name in ("before", "device"):
            for number in range(_PROBES):
                claim = number % len(_CLAIMS) if figures and number % 2 else None
                plane.api.create(_probe(number, nodes, claim, **({"survive": [manifests.ZONE]} if number < 20 else {})))
            figures.append(_memory(plane, filler, stamps, name))
            plane.kubectl("delete", "capacityprobes", "--all", "--all-namespaces", "--wait=false")
            filler.fill(added)
    for what, without, with_devices in zip(("Memory", "Peak memory through a relist"), *figures, strict=True):
        report(
            f"{what}: {without:,.0f} MiB without devices, and with them more by",
            with_devices - without,
            "MiB",
            at_most=60,
        )
