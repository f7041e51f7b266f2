"""What `--add-nodes` buys."""

from pathlib import Path

import pytest

from tests.support.asking import split
from tests.support.checking import check_json
from tests.support.objects import (
    HOST,
    WEB,
    ZONE,
    apart,
    attach_limit,
    claim_template,
    container,
    node,
    owned_by,
    pod,
    quota,
    running,
    spread,
    storage_class,
    template,
    workload,
)

CLUSTER = [
    node("n1", "4", "a"),
    node("n2", "8", "b"),
    running("agent", "n1", "1", owner="DaemonSet"),
    running("tenant", "n1", "2"),
]


def test_a_clone_is_empty_but_for_its_daemons(ask):
    status = ask.json(CLUSTER, pod(), "--add-nodes", "n1:2")
    result = ask.run(CLUSTER, pod(), "--add-nodes", "n1:2")

    assert split(status) == {"n1": 1, "n2": 8, "n1+1": 3, "n1+2": 3}
    assert (status["replicasWithoutAddedNodes"], status["exact"]) == (9, True)
    assert result.stdout == "15\n"
    assert "The added nodes raise the count by 6, from 9 to 15." in result.stderr


def test_several_nodes_can_be_cloned_at_once(ask):
    assert ask.count(CLUSTER, pod(), "--add-nodes", "n1:1,n2:1", "--add-nodes", "n1:1") == 9 + 3 + 8 + 3


def test_a_node_can_be_replaced_by_its_clones(ask):
    assert ask.count(CLUSTER, pod(), "--exclude-nodes", "n1", "--add-nodes", "n1:2") == 8 + 3 + 3


def test_a_daemon_that_is_being_replaced_is_cloned_once(ask):
    leaving = running("old-agent", "n1", owner="DaemonSet", meta={"deletionTimestamp": "2099-01-01T00:00:00Z"})

    assert split(ask.json([*CLUSTER, leaving], pod(), "--add-nodes", "n1:1"))["n1+1"] == 3


def test_a_cloned_daemon_holds_its_port(ask):
    serving = [container() | {"ports": [{"containerPort": 80, "hostPort": 80}]}]
    cluster = [*CLUSTER, running("ingress", "n2", owner="DaemonSet", containers=serving)]

    assert split(ask.json(cluster, pod(containers=serving), "--add-nodes", "n1:1,n2:1")) == {"n1": 1, "n1+1": 1}


def test_a_clone_is_a_host_of_its_own_in_the_same_zone(ask):
    assert ask.count(CLUSTER, pod(**apart()), "--add-nodes", "n1:3") == 5
    assert ask.count(CLUSTER, pod(**apart(ZONE)), "--add-nodes", "n1:3") == 2


def test_under_a_spread_only_the_tightest_zone_is_worth_growing(ask):
    counts = [ask.count(CLUSTER, pod(**spread()), "--add-nodes", added) for added in ("n1:0", "n2:1", "n1:1")]

    assert counts == [3, 3, 9]


@pytest.mark.parametrize(
    ("key", "count"),
    [
        ("node.kubernetes.io/disk-pressure", 4),
        ("node.cloudprovider.kubernetes.io/shutdown", 4),
        ("status-taint.cluster-autoscaler.kubernetes.io/repair", 4),
        ("node.cilium.io/agent-not-ready", 4),
        ("node.kubernetes.io/role", 0),
        ("ToBeDeletedByClusterAutoscaler", 4),
        ("dedicated", 0),
    ],
)
def test_a_clone_keeps_its_pool_s_taints_but_not_one_machine_s_troubles(ask, key, count):
    sick = node("n1", unschedulable=True, taints=[{"key": key, "effect": "NoSchedule"}])

    assert ask.count([sick], pod(), "--add-nodes", "n1:1") == count


def test_a_clone_has_the_same_attach_limit(ask):
    subject = workload("StatefulSet", volumeClaimTemplates=[claim_template()])

    assert ask.count([node("n1"), attach_limit("n1", 2), storage_class()], subject, "--add-nodes", "n1:2") == 6


def test_nodes_buy_nothing_past_the_quota(ask):
    status = ask.json([*CLUSTER, quota({"pods": "10"})], pod(), "--add-nodes", "n2:5")

    assert (status["replicasWithoutAddedNodes"], status["replicas"], status["fittingInstances"]) == (9, 10, 49)


def test_clones_take_in_the_pods_of_a_lost_zone(ask):
    found = ask.json(CLUSTER, pod(), "--add-nodes", "n1:1", "--survive", ZONE)["failover"][ZONE]

    assert (found["domain"], found["schedulableInstances"]) == ("b", 4)


@pytest.mark.parametrize(
    ("added", "complaint"),
    [
        ("n11:1", "did you mean n1?"),
        ("n1", "expected NODE:COUNT"),
        ("n1:-1", "expected NODE:COUNT"),
        ("n1:10001", "at most"),
    ],
)
def test_a_mistake_is_named(ask, added, complaint):
    result = ask.run(CLUSTER, pod(), "--add-nodes", added)

    assert (result.exit_code, result.stdout) == (2, "")
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("folder", "clones", "count"),
    [("clone-static-pod", 3, 4), ("clone-pending-daemon", 2, 6), ("clone-passing-taint", 1, 4)],
)
def test_a_clone_is_what_a_new_node_would_be(folder, clones, count):
    files = Path(__file__).parents[1] / "samples" / folder
    status = check_json("--podspec", files / "pod.yaml", "--from", files / "cluster.yaml", f"--add-nodes=oak:{clones}")

    assert (status["status"]["replicas"], status["status"]["exact"]) == (count, True)


@pytest.mark.parametrize(
    ("spec", "count"),
    [({}, 3), ({"nodeSelector": {ZONE: "b"}}, 4), ({"nodeSelector": {HOST: "n1"}}, 4), ({"cpu": "5"}, 4)],
    ids=["everywhere", "another zone", "that very host", "too large for the node"],
)
def test_a_daemon_set_that_has_no_pod_on_the_original_runs_where_its_template_says(ask, spec, count):
    cluster = [node("n1", "4", "a"), workload("DaemonSet", template(**spec))]

    assert split(ask.json(cluster, pod(labels={}), "--add-nodes", "n1:1"))["n1+1"] == count


def test_a_new_node_gets_a_daemon_set_s_present_template_and_what_admission_adds(ask):
    def cloned(generation, cpu):
        meta = {"annotations": {"deprecated.daemonset.template.generation": "2"}}
        labels = WEB | {"pod-template-generation": generation}
        daemon = running("agent", "n1", cpu, labels, meta=owned_by("DaemonSet", "web"))
        cluster = [node("n1", "8"), workload("DaemonSet", template("2"), meta=meta), daemon]
        return split(ask.json(cluster, pod(), "--add-nodes", "n1:1"))["n1+1"]

    assert (cloned("1", "1"), cloned("2", "3")) == (6, 5)


def test_a_daemon_that_only_a_passing_taint_keeps_away_is_expected(ask):
    leaving = node("n1", taints=[{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}])
    status = ask.json([leaving, node("n2"), running("agent", "n2", owner="DaemonSet")], pod(), "--add-nodes", "n1:1")

    assert (split(status)["n1+1"], status["exact"]) == (3, False)
