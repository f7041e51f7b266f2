"""A running exporter does not say that all is well while it cannot know."""

import copy

import pytest

from tests.end_to_end.live.cluster import COUNT, OFTEN, Cluster, complaints
from tests.end_to_end.live.objects import CRD
from tests.support import objects as o
from tests.support.manifests import read_objects, write_objects
from tests.support.planning import app, nodes
from tests.support.pools import capacity_pool
from tests.support.proxy import FaultProxy
from tests.support.waiting import wait_until
from tests.support.web import fetch

STATE, UNKNOWN, OUTDATED = "capacity_probe_state", "capacity_probe_unknown", "capacity_exporter_outdated_crd"
WEB = {"probe": "deployment/web"}


def test_a_workload_is_unknown_while_autoscalers_may_not_be_listed(control_plane, start_exporter):
    cluster = Cluster(control_plane)
    cluster.api.load([*nodes(2), *app("web", "n0"), o.autoscaler(30)])
    with cluster.without_right("list", "autoscaling", "horizontalpodautoscalers"):
        exporter = start_exporter("--kubeconfig", cluster.kubeconfig, "--discover", OFTEN)
        exporter.wait_for(UNKNOWN, 1, reason="Unreadable", where="horizontalpodautoscalers.autoscaling", **WEB)
        assert exporter.metrics().by("state", STATE, **WEB) == {"Unknown": 1}
        assert "Nothing needs attention" not in fetch(exporter.url).data.decode()


def test_a_workload_whose_pods_pod_security_refuses_is_refused_until_it_may_create_them(control_plane, start_exporter):
    def enforce(level):
        cluster.api.patch("Namespace", "shop", {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}})

    cluster = Cluster(control_plane)
    cluster.api.load([*nodes(2), o.manifest("Namespace", "shop")])
    enforce("restricted")
    control_plane.start_controller_manager("deployment", "replicaset")
    cluster.api.create(o.workload("Deployment", meta={"namespace": "shop"}))
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, "--discover", OFTEN)
    exporter.wait_for(STATE, 1, state="Refused", **WEB)
    exporter.wait_for("capacity_probe_shortage_instances", 1, cause="Admission", where="PodSecurity", **WEB)

    enforce("privileged")
    exporter.wait_for(STATE, 1, state="Ok", **WEB)


def test_the_page_says_at_once_that_the_api_server_is_silent(control_plane, start_exporter):
    def page():
        return fetch(exporter.url).data.decode()

    cluster = Cluster(control_plane)
    cluster.api.load([*nodes(2), *app("web", "n0"), o.autoscaler(3)])
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, "--discover", OFTEN)
    exporter.wait_until_ready()
    assert exporter.metrics().by("scenario", "capacity_scenario_fits")["discovered/hpa-max"] == 1
    wait_until(lambda: "Nothing needs attention" in page(), page)
    assert "The cluster as of 20" in page()
    assert '<meta http-equiv="refresh"' in page()

    cluster.plane.kill_api_server()
    wait_until(lambda: "no news from the API server since" in page(), page)
    assert "Nothing needs attention" not in page()
    assert exporter.metrics().value(COUNT, **WEB) == 7  # long before the answers are stale

    cluster.plane.start_api_server()
    wait_until(lambda: "Nothing needs attention" in page(), page)


@pytest.mark.parametrize("denial", [403, 404])
def test_the_denials_of_an_api_server_that_is_starting_remove_nothing(denial, control_plane, start_exporter):
    """A real server does this for a few milliseconds, and only at some starts."""

    def as_if_starting(exchange):
        exchange.refuse(500 if exchange.path == "/readyz" else denial)

    cluster = Cluster(control_plane)
    cluster.api.load([*nodes(2), *app("web", "n0"), o.scenario(lose=o.ZONE), o.probe(template=o.template())])
    with FaultProxy(control_plane) as proxy:
        kubeconfig = control_plane.write_kubeconfig("proxied", cluster.token, proxy.url)
        exporter = start_exporter("--kubeconfig", kubeconfig, OFTEN)
        exporter.wait_for("capacity_scenario_fits", 1, scenario="peak")
        with proxy.fault(lambda _: True, as_if_starting) as seen:
            wait_until(lambda: sum("capacityscenarios" in each.path for each in seen) >= 2, "two tries")
            metrics = exporter.metrics()
    assert metrics.by("scenario", "capacity_scenario_ready") == {"peak": 1}
    assert metrics.by("probe", "capacity_probe_exact") == {"web": 1}


def without_field(kind, field):
    definitions = copy.deepcopy(read_objects(CRD))
    (version,) = next(each["spec"]["versions"] for each in definitions if each["spec"]["names"]["kind"] == kind)
    spec = version["schema"]["openAPIV3Schema"]["properties"]["spec"]
    del spec["properties"][field]
    spec.pop("x-kubernetes-validations", None)
    return definitions


@pytest.mark.parametrize(
    ("stored", "change", "metric", "before", "after"),
    [
        (o.probe(template=o.template()), {"minHeadroom": 3}, "capacity_probe_required_instances", None, 3),
        (o.scenario(drain={"nodes": ["n0"]}), {"lose": o.ZONE}, "capacity_scenario_fits", 1, 0),
        (
            capacity_pool(nodeSelector={"pool": "w"}, limits={"nodes": 3}),
            {"node": {"allocatable": {"cpu": "4", "memory": "16Gi"}}},
            "capacity_probe_scalable_instances",
            7,
            19,
        ),
    ],
    ids=["probe", "scenario", "pool"],
)
def test_a_field_that_is_set_as_soon_as_its_crd_has_it_is_seen(
    stored, change, metric, before, after, start_control_plane, start_exporter, tmp_path
):
    plane, kind, (field,) = start_control_plane(), stored["kind"], change
    plane.install_crd(write_objects(tmp_path / "crd.yaml", without_field(kind, field)))
    cluster = Cluster(plane)
    cluster.api.load(
        [*nodes(2), *app("web", "n0"), stored, *[o.probe(template=o.template())] * (kind == "CapacityPool")]
    )
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, "--interval=1")
    exporter.wait_until_ready()
    exporter.wait_for(metric, before)
    exporter.wait_for(OUTDATED, 1, crd=f"{kind.lower()}s.capacity-exporter.io")
    assert [each for each in complaints(exporter) if f"lacks spec.{field}" in each and "kubectl apply" in each]

    for definition in read_objects(CRD):
        cluster.api.patch(definition["kind"], definition["metadata"]["name"], {"spec": definition["spec"]})
    wait_until(lambda: field in cluster.api.patch(kind, stored["metadata"]["name"], {"spec": change})["spec"])
    exporter.wait_for(metric, after)
    wait_until(lambda: not exporter.metrics().series(OUTDATED), exporter.logs)
