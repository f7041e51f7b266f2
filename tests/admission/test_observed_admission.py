"""What a workload's pods show of webhooks, and the admission that flags and OpenShift's objects add."""

from pathlib import Path

import pytest

from tests.support.checking import check_json
from tests.support.objects import (
    GPU,
    HASH,
    REQUIRED,
    WEB,
    ZONE,
    apart,
    container,
    manifest,
    node,
    pod,
    quota,
    revision,
    running,
    spread,
    template,
    workload,
)

INPUTS = Path(__file__).parents[1] / "samples"
TAINT = {"key": "pool", "value": "batch", "effect": "NoSchedule"}
NODES = [node("a", "4", "a"), node("b", "8", "b"), node("batch", "16", "b", taints=[TAINT])]
NOT_READY = {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}


def deployed(*pods, of=None, **spec):
    """A Deployment whose current ReplicaSet has these pods, on a node that takes no more."""
    of = of or template()
    own = [
        running(f"web-{number}", "home", **{"cpu": "1", "labels": WEB | {HASH: "v1"}} | each)
        for number, each in enumerate(pods)
    ]
    return [*NODES, node("home", "0"), workload("Deployment", of, **spec), revision(1, "v1", of), *own]


@pytest.mark.parametrize(
    ("folder", "workload_name", "count", "note"),
    [
        ("live-pods-ask-more", "ledger", 2, "a request of 1 cpu for container c"),
        ("live-pods-placed-differently", "render", 3, "a toleration of nvidia.com/gpu:NoSchedule"),
    ],
)
def test_a_dump_without_replica_sets(folder, workload_name, count, note):
    status = check_json("--workload", f"deployment/{workload_name}", "--from", INPUTS / folder)["status"]

    assert (status["replicas"], status["exact"]) == (count, True)
    assert note in status["notes"][0]


@pytest.mark.parametrize(
    ("changed", "count", "note"),
    [
        ({"cpu": "2"}, 6, "a request of 2 cpu"),
        ({"cpu": "500m"}, 24, "a request of 500m cpu"),
        ({"containers": [container(**{GPU: "1"})]}, 0, f"a request of 1 {GPU}"),
        ({"nodeSelector": {ZONE: "a"}}, 4, f"the node selector {ZONE}=a"),
        ({"tolerations": [TAINT]}, 28, "a toleration of pool=batch:NoSchedule"),
        (apart(), 2, "other pod anti-affinity"),
        (spread(), 9, "other spread constraints"),
        ({"runtimeClassName": "kata", "overhead": {"cpu": "1"}}, 6, "RuntimeClass kata"),
        ({"priorityClassName": "high", "priority": 9}, 12, "priority 9"),
        (
            {
                "affinity": {
                    "nodeAffinity": {
                        REQUIRED: {
                            "nodeSelectorTerms": [
                                {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}
                            ]
                        }
                    }
                }
            },
            8,
            "other node affinity",
        ),
    ],
)
def test_each_change_is_learnt_and_noted(ask, changed, count, note):
    status = ask.json(deployed(changed), "deployment/web")

    assert (status["replicas"], status["exact"]) == (count, True)
    assert note in status["notes"][0]


def test_a_learnt_priority_preempts_and_a_learnt_limit_is_charged(ask):
    limited = [container() | {"resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "4"}}}]
    cluster = [*deployed({"priorityClassName": "high", "priority": 9, "containers": limited}), running("low", "a", "4")]

    assert ask.json(cluster, "deployment/web")["preemptingInstances"] == 12
    assert ask.count([*cluster, quota({"limits.cpu": "9"})], "deployment/web") == 2


def test_a_toleration_that_admission_strips_is_not_counted_on(ask):
    assert ask.count(deployed({"tolerations": [NOT_READY]}, of=template(tolerations=[TAINT])), "deployment/web") == 12


@pytest.mark.parametrize(
    ("pods", "count"),
    [
        ([{}, {}, {"cpu": "2"}], 6),
        ([{"tolerations": [TAINT]}, {"tolerations": [TAINT]}, {}], 12),
        ([{"nodeSelector": {ZONE: "b"}}, {"nodeSelector": {ZONE: "b"}}, {"nodeSelector": {ZONE: "a"}}], 4),
        ([{}, {}, {"containers": [container(), container("proxy")]}], 6),
    ],
)
def test_where_the_pods_disagree_the_count_leans_low(ask, pods, count):
    status = ask.json(deployed(*pods), "deployment/web")

    assert (status["replicas"], status["exact"]) == (count, False)


def test_an_old_revision_teaches_nothing(ask):
    old = [revision(0, "v0", template("4")), running("old", "home", "4", WEB | {HASH: "v0"})]

    assert ask.count([*deployed({}), *old], "deployment/web") == 12


def test_a_manifest_that_edits_the_workload_is_taken_at_its_word(ask):
    for cluster in (deployed({}), [each for each in deployed({}) if each["kind"] != "ReplicaSet"]):
        assert [ask.count(cluster, workload("Deployment", template(cpu))) for cpu in ("500m", "2")] == [24, 6]


def test_smaller_pods_are_believed_only_if_they_are_known_to_be_as_admitted(ask):
    without_replica_set = [each for each in deployed({"cpu": "500m"}) if each["kind"] != "ReplicaSet"]
    for cluster in (without_replica_set, deployed({"cpu": "500m", "meta": {"generation": 2}})):
        status = ask.json(cluster, "deployment/web")
        assert (status["replicas"], status["exact"]) == (12, False)


def test_a_default_that_has_been_raised_outranks_the_pods(ask):
    bare = template() | {"spec": {"containers": [{"name": "main", "image": "app"}]}}
    limits = manifest(
        "LimitRange", "defaults", spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "2"}}]}
    )

    assert ask.count([*deployed({}, of=bare), limits], "deployment/web") == 6


@pytest.mark.parametrize(("running_cpu", "edited_cpu", "count"), [("2", "1", 6), ("1", "2", 12)])
def test_a_paused_deployment_scales_its_running_revision(ask, running_cpu, edited_cpu, count):
    cluster = [
        *NODES,
        workload("Deployment", template(edited_cpu), paused=True),
        revision(1, "v1", template(running_cpu)),
    ]
    status = ask.json(cluster, "deployment/web")

    assert (status["replicas"], status["exact"]) == (count, True)
    assert "paused" in status["notes"][0]


def test_one_that_was_paused_in_mid_rollout_scales_both(ask):
    revisions = [revision(1, "v1", template("2")), revision(2, "v2", template("1")), revision(0, "v0", template("4"))]
    revisions[2]["spec"]["replicas"] = 0
    status = ask.json([*NODES, workload("Deployment", paused=True), *revisions], "deployment/web")

    assert (status["replicas"], status["exact"]) == (6, False)


def cluster_quota(selector, namespaces=()):
    total = {"hard": {"requests.cpu": "10"}, "used": {"requests.cpu": "7"}}
    spec = {"selector": selector, "quota": {"hard": total["hard"]}}
    status = {"total": total, "namespaces": [{"namespace": each, "status": total} for each in namespaces] or None}
    return manifest("ClusterResourceQuota", "team", spec=spec, status=status) | {"apiVersion": "quota.openshift.io/v1"}


@pytest.mark.parametrize(
    ("selector", "count"),
    [
        ({"labels": {"matchLabels": {"team": "red"}}, "annotations": None}, 3),
        ({"labels": None, "annotations": {"openshift.io/requester": "ada"}}, 3),
        ({"labels": {"matchLabels": {"team": "red"}}, "annotations": {"openshift.io/requester": "bo"}}, 12),
        ({"labels": {"matchLabels": {"team": "blue"}}}, 12),
    ],
)
def test_a_cluster_resource_quota_binds_the_namespaces_that_it_selects(ask, selector, count):
    meta = {"labels": {"team": "red"}, "annotations": {"openshift.io/requester": "ada"}}

    assert ask.count([*NODES, manifest("Namespace", "default", meta), cluster_quota(selector)], pod()) == count


def test_without_the_namespace_its_status_says_whom_it_binds(ask):
    status = ask.json([*NODES, cluster_quota({"annotations": {"a": "b"}}, ["default"])], pod())

    assert (status["replicas"], status["limitedBy"]) == (3, "Quota")
    assert status["failReason"]["failMessage"].startswith("exceeded quota: team, ")


def test_an_unknown_admission_plugin_is_refused(ask):
    result = ask.run(NODES, pod(), "--admission-plugins", "PodNodeSelector,Tolerations")

    assert (result.exit_code, "'Tolerations' is not one of" in result.stderr) == (2, True)
