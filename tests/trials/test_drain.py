"""Drains, for good and in batches."""

import json

import pytest

from tests.support.checking import run_plan
from tests.support.exporter import run
from tests.support.objects import HOST, ZONE, bound_claim, budget, mounting, near, node, quota, running
from tests.support.planning import app, daemon, member, nodes, replica_set, stateful_set

UPGRADE = ("--drain-selector", HOST, "--batch")


def blocking(answer):
    return [each["name"] for each in answer["blockingBudgets"]]


def test_nodes_that_go_for_good_leave_less_room_than_nodes_that_come_back(plan):
    cluster = [*nodes(3), *app("web", "n0 n0 n1 n1 n2 n2")]
    assert plan.verdict(cluster, "--drain", "n0") == "Fits"
    assert plan.lacking(cluster, "--drain", "n0,node/n1") == {"deployment/web": (2, "cpu")}
    assert plan.verdict(cluster, *UPGRADE, "1") == "Fits"
    assert plan.lacking(cluster, *UPGRADE, "2") == {"deployment/web": (2, "cpu")}


def test_daemon_pods_are_not_moved_and_hold_their_room_on_a_node_that_comes_back(plan):
    cluster = [*nodes(2), daemon("agent", "n0", "2"), *app("web", "n1 n1")]
    assert plan.verdict(cluster, "--drain", "n0") == "Fits"
    assert plan.verdict(cluster, *UPGRADE, "1") == "Fits"
    assert plan.verdict([*cluster, *app("api", "n1")], *UPGRADE, "1") == "Short"


@pytest.mark.parametrize(
    ("limit", "blocks"),
    [
        ({"minAvailable": 2}, False),
        ({"minAvailable": 3}, True),
        ({"minAvailable": "66%"}, False),
        ({"minAvailable": "67%"}, True),
        ({"maxUnavailable": "1%"}, False),
        ({"maxUnavailable": 0}, True),
    ],
)
def test_a_budget_lets_pods_go_one_after_another_or_blocks_and_is_named(plan, limit, blocks):
    answer = plan([*nodes(2), *app("web", "n0 n0 n0"), budget(**limit)], "--drain", "n0")
    assert (answer["verdict"], blocking(answer), answer["unplacedPods"]) == (
        ("Short", ["web"], 0) if blocks else ("Fits", [], 0)
    )


def test_a_budget_blocks_once_a_replacement_finds_no_place(plan):
    answer = plan([node("n0"), node("n1", "1"), *app("web", "n0 n0 n0"), budget(maxUnavailable=1)], "--drain", "n0")
    assert (answer["verdict"], blocking(answer), answer["unplacedPods"]) == ("Short", ["web"], 2)


def test_a_pod_that_is_not_ready_uses_up_the_budget(plan):
    web = app("web", "n0 n1")
    web[2]["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    cluster = [*nodes(2), *web, budget(maxUnavailable=1)]
    assert blocking(plan(cluster, "--drain", "n0")) == ["web"]
    assert plan.verdict(cluster, "--drain", "n1") == "Fits"


def test_a_pod_under_two_budgets_cannot_be_evicted(plan):
    budgets = [budget(name, maxUnavailable=5) for name in ("one", "two")]
    assert blocking(plan([*nodes(2), *app("web", "n0"), *budgets], "--drain", "n0")) == ["one", "two"]


def test_a_scale_before_the_drain_gives_a_budget_room(plan):
    cluster = [*nodes(2), *app("web", "n0"), budget(minAvailable=1)]
    assert plan.verdict(cluster, "--drain", "n0") == "Short"
    assert plan.verdict(cluster, "--drain", "n0", "--scale", "200%") == "Fits"


def test_pods_that_kubectl_refuses_are_named_and_a_lost_one_is_short(plan):
    cluster = [*nodes(2), *app("cache", "n0", pod={"volumes": [{"name": "tmp", "emptyDir": {}}]})]
    answer = plan(cluster, "--drain", "n0")
    assert (answer["verdict"], answer["undrainablePods"]) == (
        "Fits",
        [{"namespace": "default", "name": "cache-0", "cause": "EmptyDir"}],
    )
    cluster.append(running("debug", "n0", owner=None))
    assert plan.lacking(cluster, "--drain", "n0") == {"pods": (1, "NoController")}
    assert (
        "Pods with no controller require --force, and are then lost: default/debug"
        in plan.run(cluster, "--drain", "n0").stdout
    )


def test_a_pod_on_a_local_volume_waits_out_an_upgrade_but_not_a_removal(plan):
    cluster = [*nodes(2), *bound_claim("disk", {HOST: "n0"}), member("db", 0, "n0", **mounting("disk"))]
    answer = plan(cluster, *UPGRADE, "1")
    assert (answer["verdict"], answer["tiedPods"]) == ("Fits", 1)
    assert plan.verdict(cluster, "--drain", "n0") == "Short"


def test_pods_that_a_quota_refuses_now_can_take_what_an_eviction_frees(plan):
    cluster = [*nodes(2), *app("web", "n0 n1"), quota({"pods": "2"}, {"pods": "2"})]
    message = 'pods "api-7d9c6b-x" is forbidden: exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2'
    refused = {"conditions": [{"type": "ReplicaFailure", "status": "True", "message": message}]}
    assert plan.verdict(cluster, "--drain", "n0") == "Fits"
    assert plan.verdict([*cluster, replica_set("api", 1, status=refused)], "--drain", "n0") == "Tight"
    assert plan.verdict([*cluster, stateful_set("db", 1)], "--drain", "n0") == "Tight"


def test_an_evicted_pod_is_not_replaced_under_a_quota_that_was_lowered(plan):
    cluster = [*nodes(2), *app("web", "n0 n1"), quota({"pods": "1"}, {"pods": "2"})]
    assert plan.lacking(cluster, "--drain", "n0") == {"deployment/web": (1, "Quota")}


def test_a_snapshot_that_was_saved_without_budgets_cannot_promise_a_drain(control_plane):
    control_plane.api.load([*nodes(2), *app("web", "n0")])
    saved = json.loads(run("snapshot", "--kubeconfig", control_plane.kubeconfig).stdout)
    assert run_plan("--from", "-", "--drain", "n0", stdin=json.dumps(saved)).stdout.startswith("Fits")
    del saved["hasBudgets"]
    assert run_plan("--from", "-", "--drain", "n0", stdin=json.dumps(saved)).stdout.startswith("Tight")


def test_a_replacement_can_be_drawn_to_a_pod_that_is_yet_to_be_evicted(plan):
    """If all of n0's pods left at once, `cache` would always follow `web-1` to zone b."""
    cluster = [
        *(node("n0", "8", "a"), node("n1", "8", "a"), node("n2", "4", "b")),
        *app("cache", "n0"),
        *app("web", "n0 n2", "3", pod=near(ZONE, {"app": "cache"})),
    ]
    assert plan.verdict(cluster, "--drain", "n0") == "Tight"


def test_all_pods_with_an_empty_dir_share_one_line(plan):
    cluster = [*nodes(2), *app("cache", "n0 " * 12, "100m", pod={"volumes": [{"name": "tmp", "emptyDir": {}}]})]
    (line,) = (line for line in plan.run(cluster, "--drain", "n0").stdout.splitlines() if "default/cache" in line)
    assert line.startswith("  Pods with an emptyDir require --delete-emptydir-data")
    assert line.endswith(" and 9 more")
