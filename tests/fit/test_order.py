"""Counts under two spread constraints."""

import pytest

from tests.conformance.generator.large import generate_large
from tests.support.objects import HOST, WEB, ZONE, near, node, pod, running, spread


def spread_over(**skews):
    keys = {"zone": ZONE, "host": HOST, "kind": "kind"}
    constraints = [spread(keys[name], maxSkew=skew)["topologySpreadConstraints"][0] for name, skew in skews.items()]
    return pod(topologySpreadConstraints=constraints)


UNEVEN_ZONES = [node("a1", "8", "a"), node("b1", "8", "b"), node("b2", "8", "b"), node("b3", "8", "b")]


def test_zone_and_hostname_are_exact_with_a_hostname_skew_of_one(ask):
    status = ask.json(UNEVEN_ZONES, spread_over(zone=1, host=1))

    assert (status["replicas"], status["atMostInstances"], status["exact"]) == (3, 3, True)


def test_they_are_exact_with_any_skew_where_a_full_node_holds_the_minimum(ask):
    status = ask.json([*UNEVEN_ZONES, node("full", "0", "a")], spread_over(zone=1, host=3))

    assert (status["replicas"], status["exact"]) == (7, True)


def crossing(scale, **more):
    """Zone a has both kinds of node, and b only spot. Spot copies in zone a leave b with none to take."""
    cells = (("a-spot", "a", "spot", 64), ("a-fixed", "a", "fixed", 16), ("b-spot", "b", "spot", 16))
    return [
        node(name, str(cpu * scale), zone, pods=110 * scale, labels={"kind": kind}, **more)
        for name, zone, kind, cpu in cells
    ]


def test_the_emptiest_node_is_filled_first_even_where_that_is_a_dead_end(ask):
    status = ask.json(crossing(1), spread_over(zone=1, kind=1))

    assert (status["replicas"], status["atMostInstances"], status["exact"]) == (1, 33, False)


def test_the_first_copy_may_go_to_a_fuller_zone_if_a_pod_there_wants_it_near(ask):
    cluster, probed = [node("small", "4", "a"), node("large", "32", "b")], pod(**near(ZONE, WEB))

    assert ask.count([*cluster, running("client", "small")], probed) == 32
    assert ask.count([*cluster, running("client", "small", **near(ZONE, WEB))], probed) == 3


def test_a_node_that_the_scheduler_avoids_does_not_cause_the_dead_end(ask):
    cluster = crossing(1)
    cluster[0]["spec"]["taints"] = [{"key": "pricey", "effect": "PreferNoSchedule"}]

    assert ask.json(cluster, spread_over(zone=1, kind=1))["replicas"] == 33


@pytest.mark.parametrize("seed", range(4))
def test_in_bulk_the_count_is_hardly_higher_than_one_by_one(ask, monkeypatch, seed):
    case = generate_large(seed, nodes=(90, 100))
    one_by_one = ask.count(case.cluster, case.pod)
    monkeypatch.setattr("exporter.fit.scored_order._MOST_COPIES", 0)

    assert ask.count(case.cluster, case.pod) <= 1.05 * one_by_one
