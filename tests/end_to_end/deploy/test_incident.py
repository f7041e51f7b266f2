"""Incidents from end to end, with the real controllers, scheduler and Prometheus."""

import json

import pytest

from deploy.generate import rules
from tests.support.checking import run_pending
from tests.support.live_cluster import LiveCluster
from tests.support.objects import REQUIRED, autoscaler, node, probe, workload
from tests.support.waiting import wait_until

ALERTS = ("CapacityProbeHeadroomLow", "CapacityProbeHeadroomExhausted", "CapacityPodsPending")
FOLLOWING = probe(workloadRef={"kind": "Deployment", "name": "web"})
RECREATED = {"type": "Recreate"}


def conditions(plane):
    found = plane.api.get("CapacityProbe", "web").get("status", {}).get("conditions", [])
    return {each["type"]: each for each in found}


@pytest.mark.usefixtures("helm_on_path")
def test_the_alerts_fire_stay_through_the_peak_and_resolve_only_when_the_pods_are_placed(
    installed, exporter_kubeconfig, start_exporter, start_prometheus, tmp_path
):
    installed.kubectl("delete", "deployment", "capacity-exporter", "--namespace=capacity-exporter")
    cluster = LiveCluster(installed)
    cluster.start([node("a", "3"), workload("Deployment", replicas=2, strategy=RECREATED), FOLLOWING])
    cluster.settle("web", 2)
    exporter = start_exporter("--kubeconfig", exporter_kubeconfig, "--interval", "1")
    hurried = rules("prometheusRule.hold=5s", *(f"prometheusRule.alerts.{name}.for=2s" for name in ALERTS))
    (tmp_path / "rules.yaml").write_text(hurried)
    prometheus = start_prometheus([exporter.address], [tmp_path / "rules.yaml"])
    firing = f'count(ALERTS{{alertstate="firing", alertname=~"{"|".join(ALERTS)}"}})'

    def active_since():
        alerts = prometheus.get("alerts")["alerts"]
        return {
            each["labels"]["alertname"]: each["activeAt"] for each in alerts if each["labels"]["alertname"] in ALERTS
        }

    def reaches(waiting):
        prometheus.wait_for("max(capacity_probe_pending_pods)", waiting)
        prometheus.wait_for(
            "min(min_over_time(capacity_pending_pods[7s])) == max(max_over_time(capacity_pending_pods[7s]))", waiting
        )

    prometheus.wait_for("capacity_probe_headroom_instances", 1)
    assert active_since() == {}

    cluster.scale("Deployment", "web", 5)
    prometheus.wait_for(firing, 3)
    began = active_since()

    cluster.api.create(autoscaler(8))
    cluster.scale("Deployment", "web", 8)
    reaches(5)
    assert prometheus.value('capacity_probe_required_instances{source="hpa"}') == 5
    (group,) = json.loads(run_pending("--kubeconfig", installed.kubeconfig, "-o", "json").stdout)["groups"]
    assert (group["workload"], group["count"], group["message"]) == ("deployment/web", 5, group["schedulerMessage"])
    assert [each["nodes"] for each in group["remedies"]] == [{"a": 2}]

    cluster.api.create(node("b", "3"))
    reaches(2)
    assert active_since() == began

    cluster.api.create(node("c", "3"))
    prometheus.wait_for(firing, None)
    assert cluster.bound("web").total() == 8
    assert prometheus.query('count_over_time(capacity_pending_pods{reason="Unexplained"}[1h])') == []


def test_a_scheduler_with_a_rule_that_we_do_not_know_is_believed(installed, exporter_kubeconfig, start_exporter):
    installed.kubectl("delete", "deployment", "capacity-exporter", "--namespace=capacity-exporter")
    licensed = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "licensed", "operator": "Exists"}]}]}
    added = {"name": "NodeAffinity", "args": {"addedAffinity": {REQUIRED: licensed}}}
    installed.api.load([node("a", "3"), workload("Deployment", replicas=2), FOLLOWING])
    installed.start_scheduler(profile={"pluginConfig": [added]})
    installed.start_controller_manager("deployment", "replicaset")
    exporter = start_exporter("--kubeconfig", exporter_kubeconfig, "--interval", "1")

    exporter.wait_for("capacity_pending_pods", 2, reason="Unexplained")
    wait_until(lambda: conditions(installed)["SufficientHeadroom"]["reason"] == "Unexplained", "the status")
    assert "scheduler-enforced node affinity" in conditions(installed)["Exact"]["message"]
    result = LiveCluster(installed).predict("deployment/web")
    assert (result["replicas"], result["headroomInstances"], result["exact"]) == (3, 0, False)

    installed.api.create(node("b", "3", labels={"licensed": "yes"}))
    exporter.wait_for("capacity_probe_exact", 1)
    assert exporter.metrics().series("capacity_pending_pods") == []
