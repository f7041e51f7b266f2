"""CapacityScenarios in a running exporter, with the shipped CRD and RBAC."""

import json

import pytest

from exporter.model.errors import InputError
from exporter.scenarios.spec import read_spec
from tests.end_to_end.live.cluster import OFTEN, Cluster, complaints, condition
from tests.end_to_end.live.matching import anything
from tests.support.api import ApiError
from tests.support.exporter import run
from tests.support.objects import (
    HOST,
    ZONE,
    autoscaler,
    budget,
    node,
    priority_class,
    probe,
    running,
    scenario,
    template,
)
from tests.support.planning import app, deployment, nodes
from tests.support.sandbox import ROOT
from tests.support.waiting import wait_until
from tests.support.web import fetch

FITS, READY, UNPLACED = (f"capacity_scenario_{each}" for each in ("fits", "ready", "unplaced_pods"))


@pytest.fixture
def cluster(control_plane):
    cluster = Cluster(control_plane)
    cluster.api.load([*nodes(2), *app("web", "n0 n1"), autoscaler(8), probe(template=template())])
    return cluster


@pytest.fixture
def serve(cluster, start_exporter):
    return lambda *flags: start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN, *flags)


def status_with(cluster, name="peak", **expected):
    def found():
        status = cluster.api.get("CapacityScenario", name).get("status", {})
        return status if status and expected.items() <= status.items() else None

    return wait_until(found, lambda: f"{expected} in {cluster.api.get('CapacityScenario', name)}")


def untimed(status):
    conditions = [each | {"lastTransitionTime": None, "observedGeneration": None} for each in status["conditions"]]
    return status | {"conditions": conditions, "lastEvaluationTime": None, "observedGeneration": None}


def test_a_scenario_follows_the_cluster_and_its_own_edits(cluster, serve):
    exporter = serve()
    cluster.api.create_when_served(scenario(scale=[{"toHPAMax": True}]))
    exporter.wait_for(FITS, 1, scenario="peak")
    assert condition(status_with(cluster, verdict="Fits"), "Fits")["status"] == "True"

    cluster.api.create(running("lands", "n0", "3"))
    exporter.wait_for(UNPLACED, 3)
    metrics = exporter.metrics()
    assert (metrics.value(FITS), metrics.by("verdict", "capacity_scenario_verdict")) == (0, {"Short": 1})
    labels = {"workload_namespace": "default", "workload": "deployment/web", "resource": "cpu"}
    assert metrics.value("capacity_scenario_workload_unplaced_pods", **labels) == 3
    status_with(cluster, verdict="Short", unplacedPods=3)
    assert cluster.plane.kubectl("get", "cscenario", "--no-headers").stdout.split()[:3] == ["peak", "Short", "3"]
    (listed,) = fetch(f"{exporter.url}/api/v1/probes").json()["scenarios"]
    assert (listed["name"], listed["verdict"]) == ("peak", "Short")
    assert b"default/deployment/web: 3" in fetch(exporter.url).data

    cluster.api.patch("CapacityScenario", "peak", {"spec": {"scale": [{"percent": 150}]}})
    status_with(cluster, verdict="Fits", observedGeneration=2, shortfalls=[])
    cluster.api.delete("CapacityScenario", "peak")
    exporter.wait_for(READY, None)
    assert not complaints(exporter)


def test_the_status_is_what_plan_prints_and_the_server_drops_none_of_it(cluster, serve):
    low = {"priorityClassName": "low"}
    extra = [
        *(node(name, "1", "c") for name in ("n2", "n3")),
        *app("pinned", "n2", pod={"nodeSelector": {ZONE: "c"}}),
        *app("batch", "n0 n0 n0 n1 n1 n1", pod=low),
        *app("api", "n3", "0"),
        running("bare", "n3", owner=None),
        budget(maxUnavailable=0, selector={"matchLabels": {"app": "api"}}),
    ]
    cluster.api.load([priority_class("low", -1), *extra])
    asked = scenario(
        scale=[{"workloadRef": {"kind": "Deployment", "name": "web"}, "replicas": 3}],
        lose=ZONE,
        drain={"nodes": ["n3"], "batch": 1},
    )
    cluster.api.create_when_served(asked)
    serve()
    status = status_with(cluster, verdict="Short")

    printed = run("plan", "--kubeconfig", cluster.kubeconfig, "-f", "-", "-o", "json", stdin=json.dumps(asked))
    expected = json.loads(printed.stdout)
    assert expected.pop("pods")
    assert untimed(status) == untimed(expected)
    assert all(status[each] for each in ("worstDomain", "blockingBudgets", "tiedWorkloads", "undrainablePods"))


def test_what_is_not_there_gives_no_verdict_and_harms_no_other(cluster, serve):
    cluster.api.create_when_served(scenario(scale=[{"selector": {"matchLabels": {"app": "api"}}, "replicas": 1}]))
    cluster.api.create(scenario("other", lose=HOST))
    exporter = serve()
    exporter.wait_for(FITS, 1, scenario="other")
    ready = condition(status_with(cluster), "Ready")
    assert (ready["status"], ready["reason"]) == ("False", "NotFound")
    assert "matches the selector" in ready["message"]
    assert (exporter.metrics().value(READY, scenario="peak"), exporter.metrics().value(FITS, scenario="peak")) == (
        0,
        None,
    )

    cluster.api.create(deployment("api", 0))
    exporter.wait_for(FITS, 1, scenario="peak")
    cluster.api.delete("Deployment", "api")
    exporter.wait_for(FITS, None, scenario="peak")
    wait_until(lambda: "verdict" not in status_with(cluster))


def test_a_drain_is_not_promised_without_the_right_to_read_budgets(cluster, serve):
    cluster.api.create_when_served(scenario(drain={"nodes": ["n0"]}))
    with cluster.without_right("list", "policy", "poddisruptionbudgets"):
        exporter = serve()
        assert "poddisruptionbudgets" in status_with(cluster, verdict="Tight")["message"]
    exporter.wait_for(FITS, 1)
    cluster.api.create(budget(maxUnavailable=0))
    exporter.wait_for("capacity_scenario_blocking_budgets", 1)


def test_a_verdict_goes_absent_while_the_cluster_is_out_of_reach(cluster, proxy, proxied, start_exporter):
    cluster.api.create_when_served(scenario(lose=HOST))
    exporter = start_exporter("--kubeconfig", proxied, OFTEN, "--max-staleness=1")
    exporter.wait_for(FITS, 1)
    with proxy.fault(anything, lambda exchange: exchange.refuse(503)):
        exporter.wait_for(FITS, None)
        assert exporter.metrics().value(READY) == 0
    exporter.wait_for(FITS, 1)


def test_scenarios_are_followed_from_when_their_definition_is_installed(start_control_plane, start_exporter):
    plane, folder = start_control_plane(), ROOT / "deploy" / "chart" / "crds"
    plane.install_crd(folder / "capacityprobes.yaml")
    cluster = Cluster(plane)
    cluster.api.load(nodes(2))
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)
    exporter.wait_until_ready()
    plane.install_crd(folder / "capacityscenarios.yaml")
    cluster.api.create_when_served(scenario(lose=HOST))
    exporter.wait_for(FITS, 1)
    missing = "The CRD capacitypools.capacity-exporter.io is not installed. Run `kubectl apply -f deploy/crd.yaml`"
    both = f"The CRD capacityscenarios.capacity-exporter.io is not installed. {missing}"
    wait_until(lambda: missing in complaints(exporter))
    assert set(complaints(exporter)) <= {both, missing}


@pytest.mark.parametrize(
    "spec",
    [
        {"scale": [{}]},
        {"scale": [{"percent": 150, "toHPAMax": True}]},
        {"scale": [{"percent": 10_001}]},
        {"scale": [{"replicas": -1}]},
        {"scale": [{"percent": 1}] * 65},
        {"scale": [{"percent": 1, "workloadRef": {"kind": "Job", "name": "a"}}]},
        {"drain": {"batch": 1}},
        {"drain": {"nodes": ["a"], "batch": 0}},
        {"severity": "High"},
        {"countOn": ["Luck"]},
    ],
)
def test_the_api_server_refuses_what_the_reader_does(cluster, spec):
    cluster.api.create_when_served(scenario("fine", scale=[{"percent": 10_000}] * 64, drain={"nodeSelector": {}}))
    with pytest.raises(ApiError, match="422"):
        cluster.api.create(scenario(**spec))
    with pytest.raises(InputError):
        read_spec(spec)
