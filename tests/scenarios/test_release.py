"""`plan -f`: manifests that are applied over the cluster."""

import copy
import json

import pytest

from tests.end_to_end.deploy.helm import template as helm_template
from tests.support.checking import run_plan
from tests.support.exporter import run
from tests.support.manifests import write_objects
from tests.support.objects import (
    HOST,
    ZONE,
    apart,
    attach_limit,
    autoscaler,
    claim_template,
    manifest,
    mounting,
    node,
    priority_class,
    quota,
    scenario,
    storage_class,
    template,
    workload,
)
from tests.support.planning import app, daemon, daemon_set, deployment, member, nodes, stateful_set

SURGE = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
IN_PLACE = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
NEW = {"namespace": "new"}


def with_new_image(workload):
    changed = copy.deepcopy(workload)
    changed["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.example/app:2"
    return changed


@pytest.mark.parametrize(
    ("strategy", "verdict"), [(SURGE, "Short"), (IN_PLACE, "Fits"), ({"type": "Recreate"}, "Fits"), ({}, "Fits")]
)
def test_on_a_full_cluster_the_strategy_decides_whether_a_new_image_rolls_out(plan, strategy, verdict):
    web = app("web", "n0 n0 n0 n0", strategy=strategy)
    assert plan.verdict([*nodes(1), *web], release=[with_new_image(web[0])]) == verdict
    assert plan.verdict([*nodes(1), *web], release=[web[0]]) == "Fits"


def test_a_rollout_that_hangs_half_way_is_short_by_the_pods_that_it_never_gets(plan):
    cluster = [*nodes(1, "6"), *app("web", "n0 n0 n0 n0", strategy=SURGE)]
    assert plan.lacking(cluster, release=[deployment("web", 4, "1500m", strategy=SURGE)]) == {
        "deployment/web": (2, "cpu")
    }
    assert plan.verdict(cluster, release=[deployment("web", 4, "1500m", strategy=IN_PLACE)]) == "Fits"


def test_a_surge_hangs_on_anti_affinity_and_on_a_quota(plan):
    web = app("web", "n0 n1", pod=apart(), strategy=SURGE)
    assert plan.verdict([*nodes(3), *web], release=[with_new_image(web[0])]) == "Fits"
    assert plan.verdict([*nodes(2), *web], release=[with_new_image(web[0])]) == "Short"
    used_up = quota({"pods": "2"}, {"pods": "2"})
    assert plan.lacking([*nodes(3), *web, used_up], release=[with_new_image(web[0])]) == {
        "deployment/web": (2, "Quota")
    }


def test_a_stateful_set_rolls_in_place_from_the_last_pod_down_to_its_partition(plan):
    cluster = [*nodes(1), stateful_set("db", 3), *(member("db", each, "n0") for each in range(3))]
    assert plan.lacking(cluster, release=[stateful_set("db", 3, "2")]) == {"statefulset/db": (2, "cpu")}
    for strategy, verdict in (({"rollingUpdate": {"partition": 2}}, "Fits"), ({"type": "OnDelete"}, "Short")):
        assert plan.verdict(cluster, release=[stateful_set("db", 3, "2", updateStrategy=strategy)]) == verdict


def test_a_new_daemon_set_takes_its_share_of_every_node(plan):
    cluster = [*nodes(3), *app("web", "n0 n0 n0 n0")]
    assert plan.lacking(cluster, release=[daemon_set("agent")]) == {"daemonset/agent": (1, "cpu")}
    elsewhere = daemon_set("agent", pod={"nodeSelector": {ZONE: "b"}})
    assert plan.verdict(cluster, release=[elsewhere]) == "Fits"
    assert plan.verdict(cluster, release=[elsewhere, deployment("api", 8)]) == "Short"


def test_a_daemon_set_needs_room_for_two_pods_only_if_it_surges(plan):
    cluster = [*nodes(1), *app("web", "n0 n0 n0"), daemon_set("agent"), daemon("agent", "n0")]
    assert plan.verdict(cluster, release=[with_new_image(daemon_set("agent"))]) == "Fits"
    assert plan.verdict(cluster, release=[with_new_image(daemon_set("agent", updateStrategy=SURGE))]) == "Short"


def test_a_release_brings_its_own_namespace_quota_defaults_and_classes(plan):
    limits = manifest("LimitRange", "all", NEW, spec={"limits": [{"type": "Container", "default": {"memory": "1Gi"}}]})
    ration = manifest("ResourceQuota", "team", NEW, spec={"hard": {"limits.memory": "3Gi"}})
    web = deployment("web", 5, meta=NEW, pod={"priorityClassName": "own"})
    release = [web, limits, ration, manifest("Namespace", "new"), priority_class("own", 5)]
    assert plan.lacking(nodes(3), release=release) == {"deployment/web": (2, "Quota")}
    assert plan.lacking(nodes(3), release=release[:-1]) == {"deployment/web": (5, "Admission")}


def test_a_new_quota_counts_what_already_runs(plan):
    ration = manifest("ResourceQuota", "team", spec={"hard": {"pods": "3"}})
    assert plan.lacking([*nodes(3), *app("old", "n0 n1")], release=[ration, deployment("web", 2)]) == {
        "deployment/web": (1, "Quota")
    }


def test_a_release_brings_its_own_claims(plan):
    claim = manifest("PersistentVolumeClaim", "files", spec=claim_template(mode="ReadWriteOncePod")["spec"])
    one, two = (deployment("web", replicas, pod=mounting("files")) for replicas in (1, 2))
    cluster = [*nodes(2), attach_limit("n0", 5), attach_limit("n1", 5)]
    assert plan.verdict(cluster, release=[one, claim, storage_class()]) == "Fits"
    assert plan.verdict(cluster, release=[two, claim, storage_class()]) == "Short"
    assert plan.verdict(cluster, release=[one]) == "Short"


def test_a_release_brings_its_own_autoscaler(plan):
    scaler = autoscaler(9)
    scaler["spec"]["minReplicas"] = 5
    release = [deployment("web", None), scaler]
    assert plan.lacking(nodes(1), release=release) == {"deployment/web": (1, "cpu")}
    assert plan.lacking(nodes(1), "--scale", "hpa-max", release=release) == {"deployment/web": (5, "cpu")}


def test_a_manifest_without_replicas_keeps_those_that_run(plan):
    cluster = [*nodes(1), *app("web", "n0 n0 n0")]
    assert plan.lacking(cluster, release=[deployment("web", None, "2", strategy={"type": "Recreate"})]) == {
        "deployment/web": (1, "cpu")
    }


@pytest.mark.parametrize(
    ("hook", "verdict"), [(None, "Short"), ("pre-upgrade", "Fits"), ("post-install", "Short"), ("test", "Fits")]
)
def test_a_helm_hook_holds_room_only_while_it_runs(plan, hook, verdict):
    meta = {"annotations": {"helm.sh/hook": hook}} if hook else None
    job = workload("Job", template("2", {"app": "migrate"}), name="migrate", meta=meta)
    assert plan.verdict(nodes(1), release=[job, deployment("web", 3)]) == verdict


def test_manifests_without_a_namespace_go_to_the_one_given(plan):
    cluster = [*nodes(1), *app("web", "n0 n0 n0", meta={"namespace": "shop"})]
    assert plan.verdict(cluster, "-n", "shop", release=[deployment("web", 3)]) == "Fits"
    assert plan.verdict(cluster, release=[deployment("web", 3)]) == "Short"


def test_a_file_may_hold_a_scenario_beside_the_manifests(plan):
    assert plan.verdict(nodes(2), release=[deployment("web", 5)]) == "Fits"
    assert plan.verdict(nodes(2), release=[deployment("web", 5), scenario(lose=HOST)]) == "Short"


def test_our_own_chart_is_read_as_helm_prints_it(plan):
    release = helm_template({})
    linux = {"kubernetes.io/os": "linux"}
    assert plan.verdict(nodes(1, labels=linux), release=release) == "Fits"
    assert plan.lacking(nodes(1, "10m", labels=linux), release=release) == {"deployment/capacity-exporter": (1, "cpu")}


def test_the_defaults_that_the_api_server_fills_in_are_no_change(control_plane):
    """Were they one, the surge would hang."""
    fields = {
        "ports": [{"containerPort": 80}],
        "env": [
            {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "CPU", "valueFrom": {"resourceFieldRef": {"resource": "requests.cpu"}}},
        ],
        "readinessProbe": {"httpGet": {"port": 80}},
        "livenessProbe": {"grpc": {"port": 80}},
        "resources": {"requests": {"cpu": 4.0, "memory": "1024Mi"}},
    }
    volumes = [
        {"name": "a", "configMap": {"name": "a"}},
        {"name": "b", "emptyDir": {"sizeLimit": "1024Mi"}},
        {"name": "c", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
        {"name": "d", "hostPath": {"path": "/var"}},
    ]
    web, *pods = app("web", "n0", "4", pod={"volumes": volumes, "serviceAccountName": "default"}, strategy=SURGE)
    web["spec"]["template"]["spec"]["containers"][0] |= fields
    control_plane.api.load([*nodes(1), web, *pods])

    def exit_code(applied):
        return run_plan("--kubeconfig", control_plane.kubeconfig, "-f", "-", stdin=json.dumps(applied)).exit_code

    assert (exit_code(web), exit_code(with_new_image(web))) == (0, 1)
    saved = run("snapshot", "--kubeconfig", control_plane.kubeconfig).stdout
    for each, expected in ((web, 0), (with_new_image(web), 1)):
        file = write_objects(control_plane.kubeconfig.with_name("web.yaml"), [each])
        assert run_plan("--from", "-", "-f", file, stdin=saved).exit_code == expected


def test_a_daemon_that_grows_can_find_its_node_filled_by_a_rollout_before_its_turn_comes(plan):
    prefers = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["n0"]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": prefers}]}
    cluster = [*nodes(4), daemon_set("agent", "100m"), *(daemon("agent", f"n{number}", "100m") for number in range(4))]
    web = app("web", "n1", "3900m", strategy={"type": "Recreate"})
    moved = deployment("web", 1, "3900m", pod={"affinity": {"nodeAffinity": preferred}}, strategy={"type": "Recreate"})
    cluster[1] = node("n1", "8", "b")
    assert plan.verdict([*cluster, *web], release=[daemon_set("agent", "300m"), moved]) == "Tight"
