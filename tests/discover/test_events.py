"""Events on discovered workloads, with a real API server, the shipped RBAC, and a team that has only `view`."""

import json
import time
from types import SimpleNamespace

import pytest

from exporter.controller.workload_verdicts import period_of
from tests.end_to_end.live.cluster import OFTEN, WRITE_ERRORS, Cluster, complaints
from tests.support import objects as o
from tests.support.manifests import write_objects
from tests.support.proxy import FaultProxy
from tests.support.team import team_kubeconfig
from tests.support.waiting import wait_until

LOW, RESTORED = "HeadroomLow", "HeadroomRestored"
SHOP = {"namespace": "shop"}
HOG = o.running("rival-pod", "a", "4", meta={"namespace": "rival"}, owner=None)


@pytest.fixture
def cluster(control_plane):
    cluster = Cluster(control_plane)
    cluster.api.load([o.node("a"), o.workload("Deployment", meta=SHOP)])
    return cluster


@pytest.fixture
def serve(cluster, start_exporter):
    """Starts an exporter behind a proxy of its own, which has its requests."""
    proxies = []

    def start(*flags):
        proxies.append(proxy := FaultProxy(cluster.plane).__enter__())
        kubeconfig = cluster.plane.write_kubeconfig(f"replica-{len(proxies)}", cluster.token, proxy.url)
        return SimpleNamespace(
            proxy=proxy, exporter=start_exporter("--kubeconfig", kubeconfig, "--discover", OFTEN, *flags)
        )

    yield start
    for proxy in proxies:
        proxy.__exit__(None, None, None)


def is_event(exchange):
    return exchange.resource == "events" and "dryRun" not in exchange.query


def wait_for_posts(replica, *reasons):
    """Until this replica has had an answer to these posts. A renewal, which may fall into any test, is left out."""

    def posted():
        answered = (each for each in replica.proxy.requests if is_event(each) and each.status in (201, 409))
        return without_renewals([json.loads(each.body)["reason"] for each in answered])

    wait_until(lambda: posted() == list(reasons), lambda: f"{reasons}, not {posted()}")


def without_renewals(reasons):
    return [reason for reason, before in zip(reasons, [None, *reasons], strict=False) if reason != before]


def reasons(cluster, name="web"):
    return [event["reason"] for event in cluster.events(name)]


def test_the_team_sees_a_shortage_and_its_end_on_its_workload(cluster, serve):
    team = team_kubeconfig(cluster.plane)
    cluster.api.load([HOG, o.workload("Deployment", o.template("0"), name="tiny", meta=SHOP)])
    replica = serve()
    wait_for_posts(replica, LOW)
    for command in (("describe", "deployment/web"), ("events", "--for", "deployment/web")):
        shown = cluster.plane.kubectl("-n", "shop", *command, kubeconfig=team).stdout
        assert "no more pods fit, but 1 is required for missing replicas; further pods are limited by cpu" in shown
        assert "The nodes are short of cpu." in shown
        assert "rival" not in shown

    cluster.api.delete("Pod", "rival-pod", "rival")
    wait_for_posts(replica, LOW, RESTORED)
    last = cluster.events()[-1]
    assert (last["type"], last["message"]) == ("Normal", "4 more pods fit, and 1 is required for missing replicas")
    assert (reasons(cluster, "tiny"), complaints(replica.exporter)) == ([], [])


def test_two_replicas_and_a_restart_post_each_event_once_and_a_shortage_that_returns_has_the_last_word(cluster, serve):
    first_period = period_of(("shop", "deployment/web"), time.time())
    cluster.api.load([HOG])
    one, other = serve(), serve()
    wait_for_posts(one, LOW)
    wait_for_posts(other, LOW)
    other.exporter.stop()
    wait_for_posts(other := serve(), LOW)

    cluster.api.delete("Pod", "rival-pod", "rival")
    for replica in (one, other):
        wait_for_posts(replica, LOW, RESTORED)
        replica.exporter.stop()
    cluster.api.load([HOG])
    wait_for_posts(serve(), LOW)
    assert without_renewals(reasons(cluster)) == [LOW, RESTORED, LOW]
    assert len(reasons(cluster)) <= 3 + period_of(("shop", "deployment/web"), time.time()) - first_period


def test_a_shortage_that_can_no_longer_be_judged_is_not_restored(cluster, serve):
    cluster.api.load([HOG])
    wait_for_posts(replica := serve(), LOW)
    annotations = {"capacity-exporter.io/min-headroom": "seven"}
    cluster.api.patch("Deployment", "web", {"metadata": {"annotations": annotations}}, "shop")
    cluster.api.delete("Pod", "rival-pod", "rival")
    wait_for_posts(replica, LOW, "HeadroomUnknown")
    assert "min-headroom: expected a number" in cluster.events()[-1]["message"]


@pytest.mark.parametrize("status", [403, 503])
def test_an_event_that_is_refused_is_posted_later(cluster, serve, status):
    replica = serve()
    with replica.proxy.fault(lambda each: each.resource == "events", lambda each: each.refuse(status)):
        cluster.api.load([HOG])
        replica.exporter.wait_until_ready()
        wait_until(lambda: replica.exporter.metrics().value(WRITE_ERRORS) >= 2, "two attempts")
    wait_for_posts(replica, LOW)
    (complaint,) = complaints(replica.exporter)
    assert complaint.startswith("cannot write events")


def test_a_status_does_not_wait_for_an_event_that_hangs(cluster, serve):
    replica = serve()
    with replica.proxy.fault(lambda each: each.resource == "events", lambda each: each.hold()) as held:
        cluster.api.load([HOG])
        wait_until(lambda: held, "an Event")
        cluster.api.create(o.probe("small", template=o.template()))
        cluster.wait_for_status("small", schedulableInstances=0)
        assert replica.exporter.metrics().value(WRITE_ERRORS) == 0  # so the Event has not timed out


def test_every_kind_is_named_so_that_describe_finds_the_event(start_control_plane, start_exporter, tmp_path):
    cluster = Cluster(plane := start_control_plane())
    definition = o.definition("Proxy", "example.com/v2", "Namespaced", plural="proxies")
    plane.install_crd(write_objects(tmp_path / "crd.yaml", [definition]))
    rule = {"apiGroups": ["example.com"], "resources": ["proxies"], "verbs": ["list", "watch"]}
    rules = cluster.api.get("ClusterRole", "capacity-exporter")["rules"]
    cluster.api.patch("ClusterRole", "capacity-exporter", {"rules": [*rules, rule]})
    own, name = ("StatefulSet", "DaemonSet", "Job", "ReplicaSet"), "w" * 49 + "-long"
    cluster.api.load([o.node("a"), *(o.workload(kind, o.template("5"), name=name) for kind in own)])
    cluster.api.create_when_served(o.custom("Proxy", "example.com/v2", o.template("5"), name=name))
    start_exporter("--kubeconfig", cluster.kubeconfig, "--discover", "--discover-kinds=proxies.example.com", OFTEN)

    def warned():
        return {each["involvedObject"]["kind"] for each in cluster.events(name) if each["reason"] == LOW}

    wait_until(lambda: warned() == {*own, "Proxy"}, lambda: f"more than {warned()}")
    for kind in warned():
        assert LOW in plane.kubectl("describe", f"{kind}/{name}").stdout
        assert LOW in plane.kubectl("events", "--for", f"{kind}/{name}").stdout


@pytest.mark.parametrize(
    ("kind", "api_version"), [("Cluster", "postgresql.cnpg.io/v1"), ("StrimziPodSet", "core.strimzi.io/v1beta2")]
)
def test_an_owner_that_may_not_be_read_gets_its_event_through_its_pods(
    start_control_plane, start_exporter, tmp_path, kind, api_version
):
    cluster = Cluster(plane := start_control_plane())
    plane.install_crd(write_objects(tmp_path / "crd.yaml", [o.definition(kind, api_version, "Namespaced")]))
    cluster.api.create_when_served(o.manifest(kind, "db", apiVersion=api_version))
    uid = cluster.api.request("GET", cluster.api.path(kind, "db", api_version=api_version))["metadata"]["uid"]
    owner = {"apiVersion": api_version, "kind": kind, "name": "db", "uid": uid, "controller": True}
    meta = {"ownerReferences": [owner]}
    cluster.api.load([o.node("a"), o.running("db-1", "a", "3", meta=meta), o.pending("db-2", "3", meta=meta)])
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, "--discover", OFTEN)
    wait_until(lambda: reasons(cluster, "db"), exporter.logs)
    assert LOW in plane.kubectl("describe", f"{kind}/db").stdout
    assert LOW in plane.kubectl("events", "--for", f"{kind}/db").stdout

    cluster.api.create(o.node("b", "16"))
    cluster.api.delete("Pod", "db-2")
    wait_until(lambda: without_renewals(reasons(cluster, "db")) == [LOW, RESTORED], lambda: str(cluster.events("db")))
    assert complaints(exporter) == []
