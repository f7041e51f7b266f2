"""What one exporter makes of probes. The tests share it: none changes the count, and it never runs a second cycle."""

import re
from collections.abc import Iterator

import pytest

from tests.end_to_end.live.cluster import COUNT, EVALUATIONS, EXACT, NEVER, READY, Cluster, condition
from tests.end_to_end.live.objects import OTHER_WORKER, WORKER, case_cluster, probe, template
from tests.support.exporter import Exporter
from tests.support.objects import container
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def cluster(worker_control_plane) -> Iterator[Cluster]:
    cluster = Cluster(worker_control_plane)
    cluster.api.load([*case_cluster(), probe(minHeadroom=10)])
    yield cluster
    worker_control_plane.wipe()


@pytest.fixture(scope="module")
def exporter(cluster) -> Iterator[Exporter]:
    with Exporter("--kubeconfig", cluster.kubeconfig, NEVER) as exporter:
        exporter.wait_until_ready()
        yield exporter


def asking(**requests: object) -> dict:
    return template(containers=[container(**requests)])


def test_the_metrics(exporter):
    metrics = exporter.metrics()
    web = {"probe_namespace": "default", "probe": "web"}
    assert [metrics.value(name, **web) for name in (COUNT, READY, EXACT)] == [88, 1, 1]
    assert metrics.by("node", "capacity_probe_node_schedulable_instances", **web) == {WORKER: 45, OTHER_WORKER: 43}
    assert metrics.by("reason", "capacity_probe_rejected_nodes", **web) == {
        "InsufficientResource": 2,
        "UntoleratedTaint": 3,
    }
    assert metrics.by("resource", "capacity_probe_limited_by", **web) == {"cpu": 1}
    assert metrics.by("source", "capacity_probe_required_instances", **web) == {"spec": 10}
    assert metrics.value("capacity_exporter_objects", kind="Node") == 5
    assert set(metrics.by("kind", "capacity_exporter_synced").values()) == {1}  # the RBAC covers every kind


def test_the_status_and_its_columns(cluster, exporter):
    status = cluster.wait_for_status(observedGeneration=1, schedulableInstances=88, requiredInstances=10)
    assert status["message"] == "0/5 nodes are available: 2 Insufficient cpu, 3 node(s) had untolerated taint(s)."
    assert status["requests"] == {"cpu": "150m", "memory": "100Mi"}
    conditions = {each["type"]: each["status"] for each in status["conditions"]}
    assert conditions == {"Ready": "True", "Exact": "True", "SufficientHeadroom": "True"}

    header, row = map(str.split, cluster.plane.kubectl("get", "cprobe", "web").stdout.splitlines())
    assert header == ["NAME", "STATE", "HEADROOM", "REQUIRED", "LIMITED-BY", "CAUSE", "EVALUATED", "AGE", "PROBLEM"]
    assert row[:5] == ["web", "Ok", "88", "10", "cpu"]
    assert re.fullmatch(r"\d+[sm].*", row[5])


def test_a_scrape_evaluates_nothing(exporter):
    assert {exporter.metrics().value(EVALUATIONS, probe="web", result="success") for _ in range(10)} == {1}


def test_an_edit_is_evaluated_at_once_and_keeps_the_counters(cluster, exporter):
    def counters() -> tuple[dict[str, float], float | None]:
        metrics = exporter.metrics()
        tainted = metrics.value("capacity_probe_rejections_total", probe="edited", reason="UntoleratedTaint")
        return metrics.by("result", EVALUATIONS, probe="edited"), tainted

    cluster.api.create(probe("edited"))
    cluster.wait_for_status("edited", schedulableInstances=88)
    cluster.api.patch("CapacityProbe", "edited", {"spec": {"template": asking(cpu="lots")}})
    assert "schedulableInstances" not in cluster.wait_for_status("edited", observedGeneration=2)
    cluster.api.patch("CapacityProbe", "edited", {"spec": {"template": asking(cpu="300m")}})
    exporter.wait_for(COUNT, 43, probe="edited")
    assert counters() == ({"success": 2, "error": 1}, 6)

    cluster.api.delete("CapacityProbe", "edited")
    wait_until(lambda: 'probe="edited"' not in exporter.metrics().text)
    cluster.api.create(probe("edited"))
    exporter.wait_for(COUNT, 88, probe="edited")
    assert counters() == ({"success": 1, "error": 0}, 3)


@pytest.mark.parametrize(
    ("name", "written", "words"),
    [
        ("quantity", asking(cpu="lots"), ["spec.template.spec.containers[0].resources.requests.cpu", "lots"]),
        ("empty", template(containers=[]), ["spec.template.spec.containers", "at least one"]),
        ("type", template(nodeSelector=["a"]), ["spec.template.spec.nodeSelector"]),
        (
            "typo",
            template(containers=[{"name": "app", "resources": {"reqests": {"cpu": 1}}}]),
            ["spec.template.spec.containers[0].resources.reqests", "did you mean requests"],
        ),
    ],
)
def test_a_bad_probe_says_why_and_the_others_carry_on(cluster, exporter, name, written, words):
    cluster.api.create(probe(name, template=written))
    status = cluster.wait_for_status(name)
    ready = condition(status, "Ready")
    assert (ready["status"], ready["reason"]) == ("False", "InvalidSpec")
    assert [word for word in words if word not in ready["message"]] == []
    assert "schedulableInstances" not in status
    metrics = exporter.metrics()
    assert (metrics.value(READY, probe=name), metrics.value(COUNT, probe=name)) == (0, None)
    assert metrics.value(COUNT, probe="web") == 88


def test_numbers_as_quantities_and_a_newer_field_are_accepted(cluster, exporter):
    cluster.api.load([probe("half", template=asking(cpu=0.5)), probe("one", template=asking(cpu=1))])
    cluster.api.create(probe("newer", template=template(teleportPolicy="Never")))
    assert cluster.wait_for_status("half")["requests"] == {"cpu": "500m"}
    assert cluster.wait_for_status("one")["requests"] == {"cpu": "1"}
    assert "teleportPolicy" in cluster.wait_for_status("newer", schedulableInstances=88)["notes"][0]


def test_groups_and_failover_reach_the_status(cluster, exporter):
    key = "kubernetes.io/hostname"
    cluster.api.create(probe("full", groupBy=[key], survive=[key]))
    status = wait_until(lambda: (status := cluster.status("full")).get("failover") and status)
    assert status["failover"][0]["topologyKey"] == status["groups"][0]["topologyKey"] == key
    assert {"name": WORKER, "schedulableInstances": 45} in status["groups"][0]["domains"]
