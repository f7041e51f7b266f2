"""What-ifs that follow one another, and the doubts that arise inside them."""

import pytest

from exporter.model.kinds import PVCS
from tests.support.asking import condition
from tests.support.objects import (
    HOST,
    ZONE,
    apart,
    bound_claim,
    mounting,
    node,
    pod,
    priority_class,
    running,
    spread,
    template,
)

PAIR = [node("a1", "8", "a"), node("b1", "4", "b")]


def test_preemption_and_survive_see_the_nodes_that_were_excluded_and_added(ask):
    cluster = [*PAIR, node("c1", "4", "c"), priority_class("high", 10), running("agent", "b1", owner="DaemonSet")]
    flags = ("--exclude-nodes", "c1", "--add-nodes", "b1:2", "--survive", ZONE)
    status = ask.json(cluster, pod(priorityClassName="high"), *flags)

    assert (status["replicas"], status["preemptingInstances"]) == (8 + 3 * 3, 8 + 3 * 4)
    assert status["failover"][ZONE] == {"domain": "b", "schedulableInstances": 8, "unplacedPods": 0}


@pytest.mark.parametrize(
    ("spec", "doubt"),
    [({"resourceClaims": [{"name": "gpu"}]}, "resourceClaims"), ({"schedulerName": "volcano"}, "another scheduler")],
)
@pytest.mark.parametrize("rules", [{}, spread(labels={"app": "other"})], ids=["alone", "spread"])
def test_a_displaced_pod_that_is_not_modelled_makes_survive_inexact(ask, spec, doubt, rules):
    cluster = [*PAIR, running("a-plain", "a1", **rules), running("odd", "a1", **spec, **rules)]
    status = ask.json(cluster, pod(), "--survive", ZONE)

    assert ask.json(cluster, pod())["exact"]
    assert not status["exact"]
    [because] = status["inexactBecause"]
    assert because.startswith(f"survive {ZONE}: ")
    assert doubt in because
    assert condition(ask.status(cluster, template=template(), survive=[ZONE]), "Exact") == (
        "False",
        "Approximate",
        because,
    )


def test_a_kind_that_only_a_displaced_pod_needs_reaches_the_answer(ask):
    cluster = [*PAIR, *bound_claim("data"), running("db", "a1", **mounting("data"))]
    exactness = [
        condition(ask.status(cluster, unreadable=[PVCS], template=template(), survive=keys), "Exact")[::2]
        for keys in ([], [ZONE])
    ]

    assert exactness[0][0] == "True"
    assert exactness[1] == ("False", f"survive {ZONE}: persistentvolumeclaims could not be listed")


def test_a_doubt_that_only_preemption_raises_is_a_note(ask):
    """The nodes are full, so the plain count is surely 0. Once they are cleared, zones and racks interact."""
    places = (("a", "1"), ("a", "2"), ("b", "1"))
    nodes = [node(zone + rack, "4", zone, labels={"rack": rack}) for zone, rack in places]
    cluster = [
        *nodes,
        priority_class("high", 10),
        *(running(f"p{zone}{rack}", zone + rack, "4") for zone, rack in places),
    ]
    rules = apart(ZONE)
    rules["affinity"]["podAntiAffinity"] = {
        when: [*terms, *apart("rack")["affinity"]["podAntiAffinity"][when]]
        for when, terms in rules["affinity"]["podAntiAffinity"].items()
    }
    status = ask.json(cluster, pod(priorityClassName="high", **rules))

    assert (status["replicas"], status["exact"], status["preemptingInstances"]) == (0, True, 1)
    [note] = status["notes"]
    assert note.startswith("the count with preemption is not exact: the count can depend on the order")


def test_the_json_of_check_says_that_only_a_shortlist_was_tried(ask):
    nodes = [node(f"n{number}") for number in range(1000)]

    assert ask.json(nodes, pod(), "--survive", HOST)["notes"] == [
        f"survive {HOST}: the headroom was counted only for the losses that are likely to be the worst"
    ]
