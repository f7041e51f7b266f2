"""Webhooks, optional plugins and add-on quotas, on a real API server."""

import json

import pytest

from tests.conformance.oracle import let_admission_catch_up
from tests.support.checking import check, check_json
from tests.support.live_cluster import LiveCluster
from tests.support.manifests import write_objects
from tests.support.objects import (
    GPU,
    HOST,
    ZONE,
    claim_template,
    container,
    manifest,
    node,
    pod,
    probe,
    quota,
    storage_class,
    template,
    workload,
)
from tests.support.waiting import wait_until
from tests.support.webhook import Webhook

NODES = [node("a", "8", "a"), node("b", "8", "b")]
PLUGINS = "ExtendedResourceToleration,PodTolerationRestriction,PodNodeSelector"


def resize_and_pin(created):
    """It goes by an annotation and the image, which the exporter's own views do not keep."""
    if "example.com/deny" in created["metadata"].get("annotations", {}):
        return "not on a Friday"
    if not created["spec"]["containers"][0]["image"].startswith("registry.example/"):
        return []
    return [
        {"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "2"},
        {"op": "add", "path": "/spec/nodeSelector", "value": {ZONE: "a"}},
    ]


@pytest.fixture
def webhook(control_plane):
    with Webhook(control_plane, resize_and_pin) as hook:
        yield hook


@pytest.fixture
def dry_run(control_plane, tmp_path):
    def run(subject, *flags, kubeconfig=control_plane.kubeconfig):
        named = (
            ("--workload", subject)
            if isinstance(subject, str)
            else ("--podspec", write_objects(tmp_path / "p.yaml", [subject]))
        )
        return check("--kubeconfig", kubeconfig, *named, "--dry-run=server", *flags)

    return run


def test_a_dry_run_counts_the_mutated_pod_and_creates_nothing(control_plane, webhook, dry_run):
    mounted = template()
    mounted["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    stateful = workload("StatefulSet", mounted, volumeClaimTemplates=[claim_template()], replicas=0)
    stored = [workload(kind) for kind in ("Deployment", "ReplicaSet", "Job", "CronJob")]
    control_plane.api.load([*NODES, storage_class(), stateful, *stored])
    named = [f"{kind}/web" for kind in ("deploy", "sts", "rs", "job", "cj")]

    for subject in (pod(), probe(template=template()), stateful, *stored, *named):
        result = dry_run(subject)
        assert (result.stdout, f"the node selector {ZONE}=a" in result.stderr) == ("4\n", True), result.stderr
    assert control_plane.api.items("Pod") == []


def test_a_denial_is_an_answer_and_a_missing_right_is_none(control_plane, webhook, dry_run):
    control_plane.api.load([*NODES, manifest("ServiceAccount", "viewer")])
    control_plane.kubectl("create", "clusterrole", "lister", "--verb=list", "--resource=*.*")
    control_plane.kubectl(
        "create", "clusterrolebinding", "lister", "--clusterrole=lister", "--serviceaccount=default:viewer"
    )
    denied = pod()
    denied["metadata"]["annotations"] = {"example.com/deny": "yes"}

    status = json.loads(dry_run(denied, "-o", "json").stdout)["status"]
    assert (status["replicas"], status["limitedBy"]) == (0, "Admission")
    assert status["failReason"]["failMessage"].endswith("denied the request: not on a Friday")
    viewer = control_plane.service_account_kubeconfig("default", "viewer")
    wait_until(lambda: 'cannot create resource "pods"' in dry_run(pod(), kubeconfig=viewer).stderr, "the binding")
    assert dry_run(pod(), kubeconfig=viewer).exit_code == 2


@pytest.mark.parametrize(("hard", "count"), [("5", 2), ("1", 0)])
def test_a_quota_is_charged_for_the_mutated_pod(control_plane, webhook, dry_run, hard, count):
    control_plane.api.load([*NODES, quota({"requests.cpu": hard})])

    def answer():
        status = json.loads(dry_run(pod(), "-o", "json").stdout)["status"]
        return status["replicas"], status["limitedBy"]

    assert answer() == (count, "Quota")


def test_a_dry_run_needs_a_server(ask):
    assert ask.run(NODES, pod(), "--dry-run=server").exit_code == 2


def test_what_the_webhook_does_is_learnt_from_the_pods_and_is_what_the_scheduler_places(control_plane, webhook):
    cluster = LiveCluster(control_plane)
    cluster.start([*NODES, workload("Deployment", replicas=1)])
    cluster.settle("web", 1)
    predicted = cluster.predict("deployment/web")

    assert (predicted["replicas"], predicted["exact"]) == (3, True)
    assert cluster.predict("deployment/web", "--dry-run=server")["replicas"] == 3
    assert webhook.pods[-1]["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet"
    assert cluster.fill("Deployment", "web", 3) == {"a": 3}


def test_a_paused_deployment_is_scaled_as_predicted(control_plane):
    cluster = LiveCluster(control_plane)
    cluster.start([*NODES, workload("Deployment", template("2"), replicas=1)])
    cluster.settle("web", 1)
    cluster.api.patch("Deployment", "web", {"spec": {"paused": True, "template": template("500m")}})

    assert [cluster.predict("deployment/web", *flags)["replicas"] for flags in ((), ["--dry-run=server"])] == [7, 7]
    assert cluster.fill("Deployment", "web", 7).total() == 7


def test_the_optional_plugins_do_what_the_api_server_s_do(start_control_plane, tmp_path):
    plane = start_control_plane(flags=[f"--enable-admission-plugins={PLUGINS}"])
    team = {"key": "team", "operator": "Equal", "value": "red", "effect": "NoSchedule"}
    built_in = [
        {"operator": "Exists", "key": f"node.kubernetes.io/{each}"}
        for each in ("not-ready", "unreachable", "memory-pressure")
    ]
    annotations = {
        "plain": {},
        "defaults": {"defaultTolerations": json.dumps([team])},
        "selector": {"node-selector": f"{HOST}=gpu"},
        "strict": {"tolerationsWhitelist": json.dumps([team])},
        "allowing": {"tolerationsWhitelist": json.dumps([team, *built_in])},
        "open": {"tolerationsWhitelist": "[]"},
    }
    taints = {"gpu": GPU, "team": "team", "short": "node.kubernetes.io/memory-pressure", "other": "other"}
    plane.api.load(
        [
            node("free", "1", more={GPU: "1"}, pods=1),
            *(
                node(
                    name,
                    "99",
                    more={GPU: "99"},
                    pods=2 ** (number + 1),
                    taints=[{"key": key, "value": "red", "effect": "NoSchedule"}],
                )
                for number, (name, key) in enumerate(taints.items())
            ),
            *(
                manifest(
                    "Namespace",
                    name,
                    {"annotations": {f"scheduler.alpha.kubernetes.io/{key}": text for key, text in each.items()}},
                )
                for name, each in annotations.items()
            ),
        ]
    )
    let_admission_catch_up(plane)
    with_gpu = container() | {"resources": {"limits": {GPU: "1"}}}
    implicit = {key: value for key, value in team.items() if key != "operator"}
    pods = [pod(), pod("0"), pod(containers=[with_gpu]), pod(tolerations=[team]), pod(tolerations=[implicit])]

    counts = set()
    for namespace in annotations:
        for each in pods:
            asked = (
                "--kubeconfig",
                plane.kubeconfig,
                "-n",
                namespace,
                "--podspec",
                write_objects(tmp_path / "p.yaml", [each]),
            )
            ours, theirs = (
                check_json(*asked, flag)["status"] for flag in (f"--admission-plugins={PLUGINS}", "--dry-run=server")
            )
            assert (ours["replicas"], ours["failReason"]) == (theirs["replicas"], theirs["failReason"]), (
                namespace,
                each,
            )
            counts.add(ours["replicas"])
    assert len(counts) >= 6
