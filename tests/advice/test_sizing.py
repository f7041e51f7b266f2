"""--nodes-needed."""

import pytest

from tests.support.objects import HOST, ZONE, quota
from tests.support.planning import app, daemon, deployment, nodes


@pytest.mark.parametrize(("replicas", "needed"), [(3, 0), (4, 1), (6, 1), (7, 2), (40, 13)])
def test_the_fewest_clones_allow_for_their_daemon_pods(plan, replicas, needed):
    cluster = [*nodes(1), daemon("agent", "n0"), *app("web", "n0")]
    scale = ("--scale", f"deploy/web={replicas}")
    assert plan(cluster, *scale, "--nodes-needed", "n0")["nodesNeeded"] == needed
    if needed:
        assert plan.verdict(cluster, *scale, "--add-nodes", f"n0:{needed}") == "Fits"


def test_the_clones_must_outlast_a_loss_too(plan):
    cluster = [*nodes(2), *app("web", "n0 n0 n0 n0 n1 n1 n1")]
    assert plan(cluster, "--lose", HOST, "--nodes-needed", "n0")["nodesNeeded"] == 1
    assert plan(cluster, "--lose", ZONE, "--nodes-needed", "n0")["nodesNeeded"] is None


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ([deployment("web", 0, "5")], "deployment/web (cpu)"),
        ([deployment("web", 0), quota({"pods": "1"})], "deployment/web (Quota)"),
        ([deployment("web", 0, pod={"nodeSelector": {"disk": "ssd"}})], "deployment/web (NodeAffinity)"),
    ],
)
def test_where_no_number_would_do_it_says_why(plan, more, cause):
    answer = plan([*nodes(1), *more], "--scale", "deploy/web=2", "--nodes-needed", "n0")
    assert answer["nodesNeeded"] is None
    assert cause in answer["nodesNeededMessage"]
