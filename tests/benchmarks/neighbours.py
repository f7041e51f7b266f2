"""What one tenant can do to the others: costly probes, and large objects. The sizes are fixed."""

import os
import re
import time
from pathlib import Path

from tests.benchmarks import cluster, manifests
from tests.benchmarks.figures import memory_mib, report
from tests.benchmarks.filling import Filler
from tests.benchmarks.live import CRD, patiently, scrape
from tests.benchmarks.manifests import HOSTNAME, ZONE
from tests.support import objects
from tests.support.controlplane import ControlPlane
from tests.support.exporter import Exporter
from tests.support.web import answers

_NODES = 500
_RACK, _ROW = "example.com/rack", "example.com/row"


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _costly_probe(number: int) -> dict:
    app = f"costly-{number}"
    spread = [manifests.spread(key, app) for key in (ZONE, _RACK, _ROW, HOSTNAME)]
    template = objects.template(
        f"{50 + number}m", {"app": app}, topologySpreadConstraints=spread, tolerations=[{"operator": "Exists"}]
    )
    return objects.probe(app, "costly", template=template, survive=[HOSTNAME], perNodeMetrics=False)


def _plain_figures(exporter: Exporter) -> list[bytes]:
    series = rb'^capacity_probe_(?:schedulable|failover)_instances\{probe="plain".* (\S+)$'
    return re.findall(series, scrape(exporter), re.MULTILINE)


def costly_probes() -> None:
    with ControlPlane() as plane:
        plane.install_crd(CRD)
        Filler(plane).fill(list(cluster.stamps(_NODES)))
        for number in range(_NODES):
            labels = {_RACK: f"rack-{number % 20}", _ROW: f"row-{number % 7}"}
            plane.api.patch("Node", cluster.on_node(number)[manifests.NODE], {"metadata": {"labels": labels}})
        plain = objects.probe("plain", "tidy", template=objects.template(), survive=[HOSTNAME])
        plane.api.load([*map(_costly_probe, range(60)), plain])
        with Exporter("--kubeconfig", plane.kubeconfig, "--interval", "2") as exporter:
            pid = exporter.process.pid
            patiently(lambda: len(_plain_figures(exporter)) == 2, "the plain probe's figures")
            report("Beside 60 costly probes: start to a count and survive", _cpu_seconds(pid), "CPU s", at_most=8)
            seconds = []
            for number in range(5):
                time.sleep(number * 0.7)
                before, started = _plain_figures(exporter), _cpu_seconds(pid)
                plane.api.create(objects.running(f"lands-{number}", f"node-{number:05}", "8", owner=None))
                patiently(
                    lambda before=before: (
                        [new != old for new, old in zip(_plain_figures(exporter), before, strict=True)] == [True] * 2
                    ),
                    "both figures to follow",
                )
                seconds.append(_cpu_seconds(pid) - started)
            report("  A change to both figures, the worst of 5", max(seconds), "CPU s", at_most=8)


def large_objects() -> None:
    meta = {"annotations": {"example.com/blob": os.urandom(50_000).hex()}}
    with ControlPlane() as plane:
        plane.install_crd(CRD)
        plane.api.load(
            [*(objects.node(f"n{number}", "64") for number in range(50)), objects.probe(template=objects.template())]
        )
        for number in range(1000):
            plane.api.create(objects.running(f"p{number}", f"n{number % 50}", "100m", owner=None, meta=meta))
            for kind in ("Deployment", "ReplicaSet"):
                plane.api.create(objects.workload(kind, name=f"w{number}", meta=meta))
        with Exporter("--kubeconfig", plane.kubeconfig) as exporter:
            patiently(lambda: answers(f"{exporter.url}/readyz"), "the exporter to be ready")
            peak = memory_mib(exporter.process.pid, "VmHWM")
            report("Peak memory with 3,000 objects of 100 kB", peak, "MiB", at_most=180)


def run(_nodes: int) -> None:
    costly_probes()
    large_objects()
