"""Other projects' workload kinds are watched only where they are installed and allowed."""

import json

import yaml

from tests.end_to_end.deploy import helm
from tests.end_to_end.live.cluster import COUNT, NAME, OFTEN, READY, Cluster, complaints, condition
from tests.support.exporter import run
from tests.support.manifests import write_objects
from tests.support.objects import autoscaler, custom, definition, node, probe, rollout, running, template, workload
from tests.support.proxy import FaultProxy
from tests.support.waiting import wait_until

PROXY = custom("Proxy", "example.com/v2", template("2"))
DEFINITIONS = [
    definition("Rollout", "argoproj.io/v1alpha1", "Namespaced"),
    definition("Proxy", "example.com/v2", "Namespaced", plural="proxies", shortNames=["px"]),
]
CONTROLLER = workload("ReplicationController", template("4"))
CONTROLLER["spec"]["selector"] = {"app": "web"}
BY_REFERENCE = rollout() | {"spec": {"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}}


def install(cluster, tmp_path):
    cluster.plane.install_crd(write_objects(tmp_path / "crds.yaml", DEFINITIONS))
    for each in (BY_REFERENCE, PROXY):
        cluster.api.create_when_served(each)


def test_serve_follows_a_kind_from_when_it_is_installed_and_granted(plane_for_add_ons, start_exporter, tmp_path):
    def wait_for_problem(name, words):
        wait_until(
            lambda: words in cluster.status(name).get("message", ""), lambda: f"{words} in {cluster.status(name)}"
        )
        assert condition(cluster.status(name), "Ready")["status"] == "False"
        return cluster.status(name)["message"]

    cluster = Cluster(plane_for_add_ons)
    references = {
        "plain": {"kind": "Deployment"},
        "rollout": {"kind": "Rollout"},
        "proxy": {"kind": "Proxy", "apiVersion": "example.com/v1"},
        "old": {"kind": "ReplicationController"},
        "never": {"kind": "Never", "apiVersion": "nowhere.example.com/v1"},
    }
    probes = [probe(name, workloadRef=each | {"name": "web"}) for name, each in references.items()]
    cluster.api.load([node("a", "8"), workload("Deployment"), CONTROLLER, *probes])
    with FaultProxy(cluster.plane) as proxy:
        exporter = start_exporter("--kubeconfig", cluster.plane.write_kubeconfig("p", cluster.token, proxy.url), OFTEN)
        exporter.wait_for(COUNT, 8, probe="plain")
        wait_for_problem("rollout", "the cluster has no namespaced kind 'Rollout'")

        install(cluster, tmp_path)
        rule = (
            wait_for_problem("proxy", "proxies.example.com could not be listed")
            .partition("rule ")[2]
            .partition(" to ")[0]
        )
        wait_for_problem("rollout", "or rollouts.argoproj.io to the chart's rbac.workloadKinds")
        wait_for_problem("old", "replicationcontrollers could not be listed")
        assert not proxy.seen(lambda each: each.is_watch and each.resource in ("rollouts", "proxies"))

        objects = helm.template({"rbac": {"workloadKinds": ["rollouts.argoproj.io", "replicationcontrollers"]}})
        granted = next(each["rules"] for each in objects if each["kind"] == "ClusterRole")
        cluster.api.patch("ClusterRole", NAME, {"rules": [*granted, yaml.safe_load(rule)]})
        for name, count in (("rollout", 8), ("proxy", 4), ("old", 2)):
            cluster.wait_for_status(name, schedulableInstances=count)
        path = "/apis/example.com/v2/namespaces/default/proxies/web"
        cluster.api.request("PATCH", path, {"spec": {"template": template("8")}}, "application/merge-patch+json")
        exporter.wait_for(COUNT, 1, probe="proxy")
        assert exporter.metrics().value(READY, probe="never") == 0
        assert exporter.status("/probes/default/rollout") == exporter.status("/api/v1/probes/default/never") == 200
        assert not proxy.seen(lambda each: "nowhere" in each.path)
        assert all(each.startswith("probe") for each in complaints(exporter)), complaints(exporter)


def test_check_plan_and_a_snapshot_find_them_by_discovery(plane_for_add_ons, tmp_path):
    cluster = Cluster(plane_for_add_ons)
    scaler = autoscaler(5, "Proxy", api_version="example.com/v2")
    cluster.api.load([node("a", "8"), workload("Deployment"), CONTROLLER, scaler])
    install(cluster, tmp_path)
    live, saved = ("--kubeconfig", cluster.plane.kubeconfig), tmp_path / "snapshot.json"
    assert run("snapshot", *live, "-o", saved).stderr == ""
    for source in (live, ("--from", saved), (*live, "--dry-run=server")):
        assert [run("check", "--workload", f"{each}/web", *source).stdout for each in ("ro", "proxies", "rc")] == [
            "8\n",
            "4\n",
            "2\n",
        ]
    assert run("check", "--workload", "px/web", *live).stdout == "4\n"
    for source in (live, ("--from", saved)):
        answer = json.loads(run("plan", "--scale", "hpa-max", *source, "-o", "json").stdout)
        assert [(each["workload"], each["pods"]) for each in answer["shortfalls"]] == [("proxy.example.com/web", 1)]
    as_exporter = ("plan", "--scale", "100%", "--kubeconfig", cluster.kubeconfig)
    assert run(*as_exporter).stdout.startswith("Fits")
    cluster.api.load([running("canary", "a", labels={"rollouts-pod-template-hash": "7d"})])
    unsure = run(*as_exporter)
    assert (unsure.stdout[:5], "Rollouts are not scaled" in unsure.stdout + unsure.stderr) == ("Tight", True)
    denied = run("check", "--workload", "proxy/web", "--kubeconfig", cluster.kubeconfig)
    assert (denied.returncode, "resources: [proxies], verbs: [list, watch]" in denied.stderr) == (2, True)
