"""`serve --discover` against a real API server."""

import json
from collections import Counter

from tests.end_to_end.deploy import helm
from tests.end_to_end.live.cluster import COUNT, NAME, OFTEN, READY, Cluster, complaints
from tests.support import objects as o
from tests.support.checking import check
from tests.support.exporter import run
from tests.support.manifests import write_objects
from tests.support.objects import node, template, workload
from tests.support.waiting import wait_until
from tests.support.web import fetch


def wait_for_probes(exporter, *expected):
    def names():
        return {f"{labels['probe_namespace']}/{labels['probe']}" for labels, _ in exporter.metrics().series(READY)}

    wait_until(lambda: names() == set(expected), lambda: f"{expected}, not {names()}")


def test_a_probe_comes_is_tuned_is_replaced_and_goes_with_its_workload(control_plane, start_exporter, tmp_path):
    def annotate(value):
        annotations = {"capacity-exporter.io/min-headroom": value}
        cluster.api.patch("Deployment", "web", {"metadata": {"annotations": annotations}})

    cluster = Cluster(control_plane)
    cluster.api.create(node("a"))
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, "--discover", OFTEN)
    exporter.wait_for("capacity_exporter_discovered_probes", 0)

    cluster.api.create(workload("Deployment"))
    exporter.wait_for(COUNT, 4, probe="deployment/web", probe_namespace="default")
    annotate("7")
    exporter.wait_for("capacity_probe_shortage_instances", 3, cause="NodesFull", source="spec", limited_by="cpu")

    served = fetch(f"{exporter.url}/api/v1/probes").json()["probes"]
    assert run("snapshot", "--kubeconfig", cluster.kubeconfig, "-o", tmp_path / "snapshot.json").returncode == 0
    for source in (("--kubeconfig", cluster.kubeconfig), ("--from", tmp_path / "snapshot.json")):
        (once,) = json.loads(check("--all", "-A", "-o", "json", *source).stdout)["probes"]
        assert served == [
            {key: once[key] for key in served[0]} | {"lastEvaluationTime": served[0]["lastEvaluationTime"]}
        ]

    annotate("seven")
    exporter.wait_for(READY, 0, probe="deployment/web")
    assert "min-headroom: expected a number" in fetch(f"{exporter.url}/probes/default/deployment/web").data.decode()

    cluster.api.create(o.probe("mine", workloadRef={"kind": "Deployment", "name": "web"}))
    wait_for_probes(exporter, "default/mine")
    cluster.api.delete("CapacityProbe", "mine")
    wait_for_probes(exporter, "default/deployment/web")
    cluster.api.delete("Deployment", "web")
    wait_for_probes(exporter)
    assert set(complaints(exporter)) == {"probe is not ready"}


def test_the_chart_narrows_it_and_widens_it_to_further_kinds(start_control_plane, start_exporter, tmp_path):
    plane = start_control_plane()
    values = {
        "discover": {"enabled": True, "namespaceSelector": "env in (prod,stage)", "selector": "tier!=batch"},
        "rbac": {"workloadKinds": ["proxies.example.com"]},
    }
    rendered, in_shop = helm.template(values), {"namespace": "shop"}
    plane.install_crd(helm.CHART.parent / "crd.yaml")
    plane.api.load(
        [
            *(each for each in rendered if "Role" in each["kind"] or each["kind"] == "ServiceAccount"),
            o.manifest("Namespace", "shop", {"labels": {"env": "prod"}}),
            workload("Deployment", meta=in_shop),
            workload("Deployment", name="etl", meta=in_shop | {"labels": {"tier": "batch"}}),
            workload("Deployment"),
        ]
    )
    flags = [each for each in helm.mounted_arguments(rendered, tmp_path) if each.startswith("--config")]
    exporter = start_exporter("--kubeconfig", plane.service_account_kubeconfig("ops", NAME), OFTEN, *flags)
    wait_for_probes(exporter, "shop/deployment/web")
    wait_until(lambda: "the cluster has no proxies.example.com" in exporter.logs(), exporter.logs)

    definition = o.definition("Proxy", "example.com/v2", "Namespaced", plural="proxies")
    plane.install_crd(write_objects(tmp_path / "crd.yaml", [definition]))
    plane.api.create_when_served(o.custom("Proxy", "example.com/v2", meta=in_shop))
    plane.api.patch("Namespace", "default", {"metadata": {"labels": {"env": "stage"}}})
    wait_for_probes(exporter, "shop/deployment/web", "shop/proxy.example.com/web", "default/deployment/web")


def test_a_kind_that_may_not_be_listed_is_not_passed_over_in_silence(control_plane, start_exporter):
    cluster = Cluster(control_plane)
    cluster.api.load([node("a"), workload("Deployment")])
    with cluster.without_right("list", "apps", "statefulsets"):
        exporter = start_exporter("--kubeconfig", cluster.kubeconfig, "--discover", OFTEN)
        exporter.wait_until_ready()
        assert "no probe: statefulsets.apps could not be listed" in fetch(exporter.url).data.decode()
        assert check("--all", "--required", "--kubeconfig", cluster.kubeconfig).exit_code == 2


def test_it_has_9_series_and_at_most_15(start_exporter, tmp_path):
    meta = {"annotations": {"capacity-exporter.io/min-headroom": "9"}}
    cluster = [
        *(node(f"n{number}") for number in range(30)),
        workload("Deployment", template("1", {"app": "quiet"}), name="quiet", replicas=0),
        *(
            workload("Deployment", template("5"), meta=meta),
            o.autoscaler(9),
            o.pending("web-1", "5", o.WEB, owner=None),
        ),
    ]
    exporter = start_exporter("--discover", "--from", write_objects(tmp_path / "cluster.yaml", cluster))
    exporter.wait_until_ready()
    series = Counter(each.labels.get("probe") for each in exporter.metrics().samples)
    assert (series["deployment/quiet"], series["deployment/web"]) == (9, 15)


def test_a_selector_without_discover_is_refused():
    done = run("serve", "--discover-selector=a=b")
    assert (done.returncode, "--discover, which is not given" in done.stderr) == (2, True)
