"""--podspec with all that `helm template` or `kustomize build` prints."""

import subprocess

import pytest

from tests.support.binaries import binary
from tests.support.checking import check
from tests.support.manifests import write_objects
from tests.support.objects import (
    autoscaler,
    claim_template,
    manifest,
    mounting,
    node,
    pod,
    priority_class,
    probe,
    rollout,
    running,
    storage_class,
    template,
    volume,
    workload,
)

CLUSTER = [node("a", "4", "a"), node("b", "4", "b"), running("resident", "a")]
WEB, DB = workload("Deployment"), workload("StatefulSet", template("2", {"app": "db"}), name="db")


def limit(hard, **meta):
    return manifest("ResourceQuota", "team", meta, spec={"hard": hard})


def hook(obj, when, key="helm.sh/hook"):
    return obj | {"metadata": obj["metadata"] | {"annotations": {key: when}}}


CLAIM = manifest("PersistentVolumeClaim", "data", spec=claim_template(mode="ReadWriteMany")["spec"])
ONLY_IN_B = volume("disk", {"topology.kubernetes.io/zone": "b"}, mode="ReadWriteMany")
RUNTIME = manifest(
    "RuntimeClass", "kata", apiVersion="node.k8s.io/v1", handler="k", overhead={"podFixed": {"cpu": "1"}}
)
DEFAULTS = manifest("LimitRange", "defaults", spec={"limits": [{"type": "Container", "default": {"memory": "8Gi"}}]})


@pytest.mark.parametrize(
    ("spec", "others", "count"),
    [
        ({}, [limit({"pods": "3"})], 2),
        ({}, [limit({"pods": "3"}, namespace="other")], 7),
        ({}, [hook(limit({"pods": "3"}), "test")], 7),
        ({}, [DEFAULTS], 4),
        ({"priorityClassName": "high"}, [priority_class("high", 10)], 7),
        ({"runtimeClassName": "kata"}, [RUNTIME], 3),
        (mounting("data"), [CLAIM, storage_class("kubernetes.io/no-provisioner"), ONLY_IN_B], 4),
    ],
)
def test_its_own_objects_apply(spec, others, count, ask):
    status = ask.json(CLUSTER, [*others, workload("Deployment", template(**spec))])
    assert (status["replicas"], status["exact"]) == (count, True)


def test_they_replace_the_clusters_own(ask):
    assert ask.json([*CLUSTER, autoscaler(50), limit({"pods": "2"})], [WEB, autoscaler(3), limit({"pods": "5"})])[
        "required"
    ] == {"hpa": 3, "replicas": 1, "surge": 1}
    assert ask.count([*CLUSTER, limit({"pods": "2"})], [WEB, limit({"pods": "5"})]) == 4


def test_they_move_with_the_workload(ask):
    placed = workload("Deployment", meta={"namespace": "shop"})
    for others in ([limit({"pods": "3"}, namespace="shop")], [limit({"pods": "3"})]):
        assert ask.count(CLUSTER, [placed, *others]) == ask.count(CLUSTER, [placed, *others], "-n", "trial") == 3


def test_hooks_are_not_the_workload_unless_there_is_nothing_else(ask):
    migration = workload("Job", template("3"), name="migrate")
    hooks = [hook(pod("2"), "test"), hook(migration, "pre-install,pre-upgrade")]
    assert ask.run(CLUSTER, [*hooks, WEB]).stdout == "7\n"
    assert ask.count(CLUSTER, [hook(migration, "PreSync", "argocd.argoproj.io/hook"), WEB]) == 7
    assert ask.count(CLUSTER, hooks[1:]) == ask.count(CLUSTER, [*hooks, WEB], "--workload", "job/migrate") == 2


def test_among_several_one_is_picked(ask):
    refused = ask.run(CLUSTER, [WEB, DB, rollout(name="canary")])
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "deployment/web, statefulset/db and rollout/canary. Pick one with --workload" in refused.stderr
    assert "capacity-exporter plan -f" in refused.stderr
    for word in ("sts/db", "statefulsets.apps/db", "db"):
        picked = ask.run(CLUSTER, [WEB, DB], "--workload", word)
        assert (picked.stdout, "statefulset/db alone, without deployment/web" in picked.stderr) == ("3\n", True)
    assert "which are deployment/web and statefulset/db" in ask.run(CLUSTER, [WEB, DB], "--workload", "sts/web").stderr


def test_one_name_in_two_namespaces(ask):
    both = [workload("Deployment", template(cpu), meta={"namespace": name}) for name, cpu in (("a", "1"), ("b", "2"))]
    assert "--workload KIND/NAME and -n" in ask.run(CLUSTER, both, "--workload", "web").stderr
    assert ask.count(CLUSTER, both, "--workload", "web", "-n", "b") == 3


def test_a_deployment_beside_kinds_that_were_once_passed_over_is_still_the_one(ask):
    result = ask.run(CLUSTER, [workload("DaemonSet", name="agent"), WEB])
    assert (result.stdout, "without daemonset/agent" in result.stderr) == ("7\n", True)


def test_a_probe_finds_its_workload_in_the_manifest(ask):
    asking = probe("check", workloadRef={"kind": "StatefulSet", "name": "db"}, minHeadroom=5)
    assert ask.json(CLUSTER, [WEB, DB, asking], "--workload", "capacityprobe/check")["requiredInstances"] == 5


def test_what_helm_create_renders(tmp_path):
    def helm(*arguments):
        return subprocess.run(
            [binary("helm"), *arguments], cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    helm("create", "shop")
    rendered = helm("template", "shop", "--set=resources.requests.cpu=1,autoscaling.enabled=true")
    flags = ("--podspec", "-", "--from", write_objects(tmp_path / "cluster.yaml", CLUSTER), "--required")
    for start in ("", "Pulled: registry.example/shop:1\nDigest: sha256:ab\n"):
        result = check(*flags, stdin=start + rendered)
        assert (result.exit_code, result.stdout) == (1, "7\n\nRequired: 100 (HPA max), 1 (replicas), 1 (rollout)\n")
        assert result.stderr.startswith("\nOnce the manifests are applied:\nShort: ")


def test_a_dry_run_says_that_the_server_lacks_the_manifests_limit_range(control_plane, tmp_path):
    control_plane.api.load(CLUSTER)
    path = write_objects(tmp_path / "app.yaml", [DEFAULTS, WEB])
    result = check("--podspec", path, "--kubeconfig", control_plane.kubeconfig, "--dry-run=server")
    assert "not exact: the dry run cannot include the manifest's own LimitRange" in result.stderr


def test_a_claim_template_of_an_early_version_is_refused_and_not_misread(ask):
    early = manifest("ResourceClaimTemplate", "gpu", apiVersion="resource.k8s.io/v1alpha3")
    assert "v1, v1beta2 or v1beta1 is needed" in ask.run(CLUSTER, [early, WEB]).stderr
