"""How many pods a PodDisruptionBudget expects, and what it says when it blocks a drain."""

import pytest

from tests.support.objects import HASH, budget, owned_by, pending, running
from tests.support.planning import app, deployment, job, nodes, unready

DRAIN = ("--drain", "n0")
WEB = {"app": "web"}


def why(plan, cluster, *flags):
    return [each["message"] for each in plan([*nodes(3), *cluster], *DRAIN, *flags)["blockingBudgets"]]


def test_it_expects_the_replicas_of_the_controller_and_not_its_pods(plan):
    _, *pods = app("web", "n0 n1")
    surging = pending("web-new", "99", WEB | {HASH: "new"}, meta=owned_by("ReplicaSet", "web-new"))
    assert why(plan, [deployment("web", 2), *pods, surging, budget(maxUnavailable=1)]) == []
    assert why(plan, [deployment("web", 3), *pods, budget(maxUnavailable=1)]) == [
        "the budget requires 2 healthy pods and has 2"
    ]


def test_it_expects_the_replicas_that_the_scenario_gives(plan):
    status = {"expectedPods": 1, "currentHealthy": 1}
    cluster = [*app("web", "n0"), budget(minAvailable="50%", status=status)]
    assert why(plan, cluster) == ["the budget requires 1 healthy pod and has 1"]
    assert why(plan, cluster, "--scale", "deploy/web=2") == []


def test_pods_without_a_controller_are_not_expected_so_it_allows_nothing(plan):
    cluster = [running("a", "n0", labels=WEB, owner=None), running("b", "n1", labels=WEB, owner=None)]
    assert "none of its pods has a controller" in why(plan, [*cluster, budget(maxUnavailable=1)])[0]
    assert why(plan, [*cluster, budget(minAvailable=1)]) == []


def test_a_running_job_breaks_it(plan):
    (message,) = why(plan, [*job("web", "n0 n1"), budget(maxUnavailable=1)])
    assert "it selects pods of a Job, which has no scale subresource" in message


@pytest.mark.parametrize(("policy", "blocks"), [("IfHealthyBudget", True), ("AlwaysAllow", False)])
def test_one_that_fails_to_sync_lets_only_unready_pods_go_and_only_by_its_policy(plan, policy, blocks):
    web, first, second = app("web", "n0 n1")
    status = {"conditions": [{"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed", "message": "x"}]}
    broken = budget(maxUnavailable=1, unhealthyPodEvictionPolicy=policy, status=status)
    assert why(plan, [web, first, second, broken]) == ["the budget allows no disruption, because x"]
    assert bool(why(plan, [web, unready(first), second, broken])) == blocks


def test_no_budget_is_asked_about_a_pod_that_has_not_started(plan):
    web, pod = app("web", "n0")
    budgets = [budget(minAvailable=1), budget("second", maxUnavailable=0)]
    assert why(plan, [web, unready(pod, "Pending"), *budgets]) == []
    assert len(why(plan, [web, unready(pod), *budgets])) == 2


def test_further_replicas_of_a_revision_that_is_never_ready_do_not_satisfy_it(plan):
    web, pod = app("web", "n0")
    assert why(plan, [web, unready(pod), budget(minAvailable=1)], "--scale", "deploy/web=3") != []
