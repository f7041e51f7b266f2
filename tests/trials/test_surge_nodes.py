"""Upgrades in which new nodes join before the old ones are drained."""

from tests.support import pools
from tests.support.objects import HOST, ZONE, apart, bound_claim, budget, mounting, node, running, scenario, spread
from tests.support.planning import app, daemon, daemon_set, member, nodes

ALL = ("--drain-selector", HOST)


def upgrade(batch, surge):
    return *ALL, "--batch", str(batch), "--surge-nodes", str(surge)


def test_a_full_cluster_needs_as_many_surge_nodes_as_it_drains_at_a_time(plan):
    cluster = [*nodes(4, "2"), *app("web", "n0 n0 n1 n1 n2 n2 n3 n3"), budget(maxUnavailable=1)]
    verdicts = [
        plan.verdict(cluster, *upgrade(batch, surge)) for batch, surge in ((1, 0), (1, 1), (2, 1), (2, 2), (1, 9))
    ]
    assert verdicts == ["Short", "Fits", "Short", "Fits", "Fits"]


def test_a_new_node_is_in_the_zone_of_the_one_that_it_replaces(plan):
    cluster = [*nodes(3, "1"), *app("web", "n0 n1 n2", pod=apart(ZONE))]
    assert plan.verdict(cluster, *upgrade(1, 1)) == "Fits"


def test_a_new_node_has_its_daemons(plan):
    def cluster(cpu):
        return [node("n0", "4"), daemon_set("agent", cpu), daemon("agent", "n0"), *app("web", "n0 n0 n0")]

    assert plan.verdict(cluster("1"), *upgrade(1, 1)) == "Fits"
    assert plan.lacking(cluster("2"), *upgrade(1, 1)) == {"deployment/web": (1, "cpu")}


def test_the_old_node_is_deleted_and_so_no_longer_counts_in_a_spread(plan):
    cluster = [*nodes(2), *app("web", "n0 n0 n1 n1", pod=spread(HOST))]
    assert plan.verdict(cluster, *upgrade(1, 1)) == "Fits"


def test_a_local_volume_does_not_come_back_with_a_new_node(plan):
    cluster = [*nodes(2), *bound_claim("disk", {HOST: "n0"}), member("db", 0, "n0", **mounting("disk"))]
    assert plan.verdict(cluster, *upgrade(1, 0)) == "Fits"
    assert plan.lacking(cluster, *upgrade(1, 1)).keys() == {"statefulset/db"}


def test_the_cluster_ends_with_as_many_nodes_as_it_had(plan):
    cluster = [*nodes(3, "2"), *app("web", "n0 n0 n1 n1 n2")]
    assert plan.lacking(cluster, *upgrade(1, 2), "--lose", HOST) == {"deployment/web": (1, "cpu")}


def test_nodes_that_the_autoscaler_adds_meanwhile_stay(plan):
    workers = nodes(3, "2", labels={pools.GROUP: "workers"})
    cluster = [*workers, pools.status(pools.group("workers", 3, 4)), *app("web", "n0 n0 n1 n1 n2 n2")]
    answer = plan(cluster, "--scale", "deploy/web=8", *upgrade(1, 1), "--count-on", "Autoscaler")
    assert (answer["verdict"], answer["addedNodes"]) == ("Fits", [{"pool": "workers", "nodes": 1}])


def test_surge_nodes_need_a_batch(plan):
    cluster = [*nodes(2), running("a", "n0")]
    assert "--surge-nodes needs --batch" in plan.error(cluster, *ALL, "--surge-nodes", "1")
    drain = {"nodes": ["n0"], "surgeNodes": 1}
    assert "spec.drain.surgeNodes: needs batch" in plan.error(cluster, release=[scenario(drain=drain)])
    assert plan.verdict(cluster[:1] + cluster[2:], release=[scenario(drain=drain | {"batch": 1})]) == "Fits"
