"""What a person sees with kubectl, and that the README shows the same."""

import re

import yaml

from tests.end_to_end.live.cluster import OFTEN, Cluster
from tests.end_to_end.live.objects import ROOT
from tests.support import objects as o
from tests.support.manifests import read_objects
from tests.support.waiting import wait_until


def rows(table):
    """By name, each as a dictionary by column."""
    header, *lines = table.splitlines()
    columns = [(found[1], *found.span()) for found in re.finditer(r"(\S+) *", header)]
    columns[-1] = (*columns[-1][:2], None)
    cells = [{title: line[start:end].strip() for title, start, end in columns} for line in lines]
    return {row.pop("NAME"): {k: v for k, v in row.items() if k not in ("EVALUATED", "AGE")} for row in cells}


def test_the_readmes_probe_is_real(control_plane, start_exporter):
    section = (ROOT / "README.md").read_text().partition("### Keep room")[2]
    manifest, table, metrics = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    command, _, table = table.partition("\n")
    cluster, name = Cluster(control_plane), yaml.safe_load(manifest)["metadata"]["name"]
    cluster.api.load(read_objects(*sorted((ROOT / "exporter/cli/sample").glob("[1-4]*.yaml"))))
    control_plane.kubectl("apply", "-f", "-", stdin=manifest)
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig)
    cluster.wait_for_status(name, observedGeneration=1)

    assert rows(control_plane.kubectl(*command.split()[2:]).stdout) == rows(table)
    served = re.sub(rf'probe="{name}",probe_namespace="default",?', "", exporter.metrics().text)
    served = served.replace(",}", "}").replace("{}", "").replace(".0\n", "\n")
    assert set(metrics.splitlines()) <= set(served.splitlines())


def test_a_cordon_shows_in_the_columns_and_an_event_and_the_scheduler_agrees(control_plane, start_exporter):
    cluster = Cluster(control_plane)
    nodes = [o.node(f"n{n}", "4", "xy"[n % 2], labels={"pool": "general"}) for n in range(4)]
    cluster.api.load(
        [
            *nodes,
            o.probe(template=o.template(), minHeadroom=9, survive=[o.ZONE]),
            o.probe("typo", template={"spek": {}}),
        ]
    )
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)

    def listed():
        return rows(control_plane.kubectl("get", "cprobe").stdout)

    control_plane.kubectl("wait", "--for=condition=SurvivesLoss=False", "--timeout=90s", "cprobe/web")
    assert (listed()["web"]["STATE"], listed()["web"]["CAUSE"]) == ("AtRisk", "DomainLoss")
    cluster.wait_for_status("typo", state="NotReady")
    assert listed()["typo"]["PROBLEM"] == "spec.template.spek: unknown field; did you mean spec?"

    cluster.api.patch("CapacityProbe", "web", {"spec": {"minHeadroom": 8}})
    control_plane.kubectl("wait", "--for=condition=SurvivesLoss", "--timeout=90s", "cprobe/web")
    cluster.api.patch("CapacityProbe", "web", {"spec": {"minHeadroom": 99}})
    cluster.wait_for_events("HeadroomLow")
    control_plane.kubectl("cordon", "n0", "n1", "n2")
    problem = "Nodes of pool general are cordoned: 3 of the 4 that the pod could use."
    cluster.wait_for_status(problem=problem)
    assert list(listed()["web"].values()) == ["Low", "4", "99", "cpu", "NodesCordoned", problem]
    cluster.wait_for_events("HeadroomLow", "HeadroomLow")
    assert ["Nodes of pool general are cordoned" in event["message"] for event in cluster.events()] == [False, True]

    cluster.api.load([o.running("load", "n3", "4", owner=None), o.pod()])
    control_plane.start_scheduler()
    exporter.wait_for("capacity_probe_nodes", 0, probe="web", status="HasRoom")
    statuses = exporter.metrics().by("status", "capacity_probe_nodes", probe="web")
    assert statuses == {"HasRoom": 0, "InsufficientResource": 1, "NodeUnschedulable": 3}
    (refusal,) = wait_until(lambda: cluster.api.get("Pod", o.pod()["metadata"]["name"])["status"].get("conditions"))
    assert refusal["message"].startswith("0/4 nodes are available: 1 Insufficient cpu, 3 node(s) were unschedulable.")
