"""What people are told of a cluster, healthy and with one fault at a time, by the shipped rules and routes.

Everything is real but the kubelets, the provisioner and the autoscalers. A minute of the rules lasts half a second.
"""

import os
import re
import signal
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

import pytest
import yaml

from deploy.generate import DEPLOY
from exporter.discover.peak import PEAK_SCENARIO
from tests.end_to_end.budget import objects, prompted
from tests.end_to_end.budget.cluster import RunningCluster
from tests.end_to_end.budget.replay import Replay
from tests.end_to_end.deploy.helm import grant_queue_rights
from tests.support.alertmanager import Alertmanager
from tests.support.controlplane import ControlPlane
from tests.support.exporter import Exporter
from tests.support.prometheus import Prometheus
from tests.support.queue_definitions import install_kueue_stand_ins
from tests.support.waiting import wait_until
from tests.support.web import fetch

_PATIENCE = 1200  # the scenarios take many seconds of CPU, and on a busy machine many times as long


def hurried(path):
    return re.sub(r"\b(\d+)m\b", lambda match: f"{int(match[1]) * 500}ms", path.read_text())


class Told(NamedTuple):
    firing: list[dict]  # the labels of Prometheus's alerts above info
    notifications: list[dict]  # those with an alert above info
    page: dict

    def only(self, cause, where):
        """The text of the one notification, which the page agrees with."""
        about = {"alertname": "CapacityShortage", "cause": cause, "where": where}
        assert [each["groupLabels"] for each in self.notifications] == [about]
        assert [(each["cause"], each["where"]) for each in self.page["causes"]] == [(cause, where)]
        alerts = [each for each in self.notifications[0]["alerts"] if each["labels"]["severity"] != "info"]
        for each in self.page["causes"][0]["probes"]:
            (alert,) = (one for one in alerts if one["labels"]["namespace"] == each["namespace"])
            assert f"{each['name']} lacks" in alert["annotations"]["description"]
        return " ".join(each["annotations"]["description"] for each in alerts)


class Site:
    def __init__(self, cluster, exporter, folder):
        self.cluster, self.api, self.exporter = cluster, cluster.api, exporter
        self._rules = folder / "rules.yaml"
        self._rules.write_text(hurried(DEPLOY / "alerts.yaml"))

    @contextmanager
    def changed(self, kind, path, spec, before):
        namespace, name = path.split("/")
        self.api.patch(kind, name, {"spec": spec}, namespace)
        try:
            yield
        finally:
            self.api.patch(kind, name, {"spec": before}, namespace)

    def report_of_autoscaler(self, most_workers=9):
        status = objects.autoscaler_status(most_workers)
        self.api.patch("ConfigMap", status["metadata"]["name"], status, "kube-system")

    def told(self):
        """Prometheus starts once the cluster is at rest: its seconds of moving would be minutes to the rules."""
        self.cluster.settle()
        self._wait_for_new_figures()
        for _ in range(3):
            told, was_every_scrape_in_time = self._listen()
            if was_every_scrape_in_time:  # a late one is an outage of a minute to the rules
                break
        return told

    def recorded(self):
        """The exporter's metrics, once the cluster has come to rest."""
        self.cluster.settle()
        self._wait_for_new_figures()
        return fetch(f"{self.exporter.url}/metrics").data.decode()

    def told_through(self, *states):
        """Returns the notifications above info, each with its minute. `states` are metrics, each with its minutes."""
        for _ in range(3):
            with Replay(states) as replay, self._monitoring(replay.address) as (server, alertmanager):
                minutes = []

                def has_ended(replay=replay, minutes=minutes, sent=alertmanager.notifications):
                    minutes += [replay.scrapes] * (len(sent) - len(minutes))
                    return replay.scrapes >= len(replay.bodies)

                wait_until(has_ended, "the last scrape")
                told = zip(minutes, alertmanager.notifications, strict=False)
                told = [(minute, each) for minute, each in told if each["commonLabels"].get("severity") != "info"]
                if server.value("min_over_time(up[1h])") == 1:
                    break
        return told

    @contextmanager
    def _monitoring(self, target):
        with (
            Alertmanager(yaml.safe_load(hurried(DEPLOY / "alertmanager.yaml"))) as alertmanager,
            Prometheus([target], [self._rules], interval="500ms", alerting=alertmanager.address) as server,
        ):
            yield server, alertmanager

    def _listen(self):
        with self._monitoring(self.exporter.address) as (server, alertmanager):
            server.wait_for("count(capacity_exporter_build_info offset 7s)", 1)  # longer than nodeStartTime

            def all_told():
                alerts = server.get("alerts")["alerts"]
                is_decided = all(each["state"] == "firing" for each in alerts)
                return (
                    is_decided and len(alertmanager.alerts()) >= len(alerts) and alertmanager.has_told_all and [alerts]
                )

            (alerts,) = wait_until(all_told, lambda: str(server.get("alerts")))
            assert {rule["health"] for rule in server.get("rules")["groups"][0]["rules"]} == {"ok"}
            told = Told(
                [each["labels"] for each in alerts if each["labels"]["severity"] != "info"],
                [each for each in alertmanager.notifications if each["commonLabels"].get("severity") != "info"],
                fetch(f"{self.exporter.url}/api/v1/probes").json(),
            )
            return told, server.value("min_over_time(up[1h])") == 1

    def _wait_for_new_figures(self):
        since = time.time()

        def are_new(metrics, subject, **labels):
            series = metrics.series(f"capacity_{subject}_last_evaluation_timestamp_seconds", **labels)
            return min((value for _, value in series), default=0) > since

        def has_new_probes():
            time.sleep(0.5)  # a scrape takes CPU from the exporter
            metrics = self.exporter.metrics()
            return are_new(metrics, "probe") and are_new(metrics, "pending")

        def has_new_peak():
            time.sleep(0.5)
            metrics = self.exporter.metrics()
            are_all_answered = all(metrics.by("scenario", "capacity_scenario_ready").values())
            return are_all_answered and are_new(metrics, "scenario", scenario=PEAK_SCENARIO.name)

        self.exporter.process.wait_until(has_new_probes, "new counts", _PATIENCE)  # the peak is worked out from them
        os.kill(self.exporter.process.pid, signal.SIGUSR1)
        self.exporter.process.wait_until(has_new_peak, "a new peak", _PATIENCE)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ControlPlane() as plane:
        plane.install_crd(DEPLOY / "crd.yaml")
        install_kueue_stand_ins(plane)
        plane.kubectl("apply", "-f", DEPLOY / "namespace.yaml", "-f", DEPLOY / "rbac.yaml")
        grant_queue_rights(plane)
        cluster = RunningCluster(plane)
        cluster.start()
        kubeconfig = plane.service_account_kubeconfig("capacity-exporter", "capacity-exporter")
        flags = "--kubeconfig", kubeconfig, "--discover", "--interval=5", "--max-staleness=86400"
        with Exporter(*flags, program=[sys.executable, "-P", prompted.__file__]) as exporter:
            yield Site(cluster, exporter, tmp_path_factory.mktemp("budget"))


@pytest.fixture(autouse=True)
def _autoscaler_is_alive(site):
    site.report_of_autoscaler()


def test_while_it_is_healthy_nothing_fires_above_info(site):
    told = site.told()

    assert site.cluster.waiting() == {"placeholder"}
    assert (told.firing, told.notifications, told.page["causes"]) == ([], [], [])
    followed = [each for each in told.page["probes"] if each["workload"]]
    assert len(objects.NAMED) == len(followed) == 52
    assert {(e["namespace"], "{kind}/{name}".format(**e["workload"]).lower()) for e in followed} == objects.NAMED
    assert {(each["queue"], each["state"], each["reason"]): each["count"] for each in told.page["queuedJobs"]} == {
        ("shared", "Waiting", "QueueQuota"): 12,
        ("ordered", "Waiting", "QueueQuota"): 1,
        ("ordered", "Waiting", "QueueOrder"): 3,
    }
    assert {each["verdict"] for each in followed if each["severity"] != "Info"} == {"Ok", "Full"}
    # The Pending placeholders have the severity Info, as has anything that the loss of a zone would do.
    assert re.search(r"<h1>No warnings, but \d minor problems?</h1>", fetch(site.exporter.url).data.decode())


def test_an_exhausted_quota(site):
    with site.changed("ResourceQuota", "payments/team", *({"hard": {"requests.cpu": n}} for n in ("3500m", "10"))):
        told = site.told()

    text = told.only("Quota", "payments/team")
    assert "Quota payments/team admits too few pods. In namespace payments, 4 workloads are affected." in text
    assert "cronjob/settlement lacks room for 1 pod for its next run (limited by Quota)." in text
    assert "deployment/ledger lacks room for 1 pod to roll out an update (limited by Quota)." in text
    assert "CapacityProbeHeadroomExhausted" in {each["alertname"] for each in told.firing}


def test_a_rollout_that_would_hang(site):
    strategies = ({"strategy": {"rollingUpdate": {"maxSurge": n, "maxUnavailable": 1 - n}}} for n in (1, 0))
    with site.changed("Deployment", "platform/gitops-cache", *strategies):
        told = site.told()

    text = told.only("Placement", "platform/deployment/gitops-cache")
    assert "deployment/gitops-cache lacks room for 1 pod to roll out an update (limited by PodAntiAffinity)." in text


def test_hpas_that_cannot_all_be_met(site):
    """Either could reach its maximum alone."""
    with (
        site.changed("HorizontalPodAutoscaler", "search/query", {"maxReplicas": 75}, {"maxReplicas": 9}),
        site.changed("HorizontalPodAutoscaler", "search/suggest", {"maxReplicas": 180}, {"maxReplicas": 8}),
    ):
        told = site.told()

    text = told.only("NodesFull", "general")
    assert "Pool general is short of room." in text
    assert "when every HPA is at its maximum (limited by cpu)" in text
    assert {each["verdict"] for each in told.page["probes"] if each["severity"] != "Info"} == {"AtRisk", "Ok", "Full"}


def test_a_pool_at_its_limit(site):
    site.report_of_autoscaler(most_workers=3)
    told = site.told()

    text = told.only("PoolLimit", "workers")
    assert "Pool workers reaches its limit before enough pods fit." in text
    assert "transcoder lacks" in text
    assert "CapacityPoolCannotGrow" in {each["alertname"] for each in told.firing}


def test_a_full_pool(site):
    site.api.load(objects.app("jobs/backfill", 90, "1", "1Gi"))
    try:
        told = site.told()
        assert "backfill" in site.cluster.waiting()
    finally:
        site.cluster.delete_workload("jobs", "backfill")

    text = told.only("NodesFull", "general")
    assert re.search(r"deployment/backfill lacks room for \d+ pods to run all its replicas \(limited by cpu\)", text)
    assert len({each["namespace"] for each in told.firing}) >= 4


def test_a_routine_rollout_drain_and_scale_up_at_once_tell_nobody(site):
    cluster, healthy = site.cluster, site.recorded()
    restarted = {
        "template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}}}
    }
    cluster.silent_nodes = {each["metadata"]["name"] for each in site.api.items("Node")}  # so that it is seen half done
    for namespace, name in ("shop", "web"), ("payments", "api"), ("platform", "gitops-cache"):
        site.api.patch("Deployment", name, {"spec": restarted}, namespace)
    site.api.patch("Node", "general-0", {"spec": {"unschedulable": True}})
    cluster.evict_from({"general-0"})
    with site.changed("Deployment", "jobs/transcoder", {"replicas": 14}, {"replicas": 6}):
        under_way = site.recorded()
        assert "transcoder" in cluster.waiting()  # for the nodes that the autoscaler would add
        assert any("deletionTimestamp" in each["metadata"] for each in site.api.items("Pod"))
        cluster.silent_nodes = set()
        drained = site.recorded()
    site.api.patch("Node", "general-0", {"spec": {"unschedulable": False}})

    assert site.told_through((healthy, 4), (under_way, 4), (drained, 4), (healthy, 8)) == []


def test_a_lost_zone_is_one_notification_from_its_first_minutes(site):
    """The last, as the zone stays lost."""
    healthy = site.recorded()
    site.cluster.lose("zone-b")
    unreachable = site.recorded()
    site.cluster.evict_from(site.cluster.silent_nodes)
    evicted = site.recorded()

    assert site.told_through((healthy, 4), (unreachable, 1), (healthy, 10)) == []
    ((minute, notification),) = site.told_through((healthy, 4), (unreachable, 5), (evicted, 35))
    assert notification["groupLabels"] == {"alertname": "CapacityShortage", "cause": "ZoneDown", "where": "zone-b"}
    assert minute < 4 + 10  # sooner than any other shortage
    text = " ".join(each["annotations"]["description"] for each in notification["alerts"])
    assert "Zone zone-b is down." in text
    waiting = site.cluster.waiting() - {"placeholder", "transcoder", "thumbnailer", "importer"}  # their pool can grow
    assert waiting >= {"gitops-cache"}
    not_replaced = {"postgres", "kafka", "zookeeper", "alertmanager"}
    assert [name for name in waiting | not_replaced if f"{name} lacks" not in text] == []
    page = fetch(f"{site.exporter.url}/api/v1/probes").json()
    assert [(each["cause"], each["where"]) for each in page["causes"]] == [("ZoneDown", "zone-b")]
