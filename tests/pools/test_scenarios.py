"""Scenarios that count on the autoscaler."""

import pytest

from tests.support.objects import (
    HASH,
    HOST,
    ZONE,
    apart,
    attach_limit,
    claim_template,
    owned_by,
    pending,
    quota,
    running,
    spread,
    storage_class,
)
from tests.support.planning import app, daemon_set, deployment, stateful_set
from tests.support.pools import GROUP, agent, ago, group, machine, status

COUNTING = "--count-on=Autoscaler"


def cluster(*maximums, more_groups=(), **pod):
    """In each zone a node that three pods of `web` fill."""
    zones = "abc"[: len(maximums)]
    nodes = [machine(zone, zone=zone, labels={GROUP: zone}) for zone in zones]
    groups = [group(zone, 1, most) for zone, most in zip(zones, maximums, strict=True)]
    return [agent(), *nodes, *app("web", " ".join(zones * 3), pod=pod), status(*groups, *more_groups)]


def added(answer):
    return {each["pool"]: each["nodes"] for each in answer.get("addedNodes", ())}


def test_pools_grow_to_their_limits_and_no_further(plan):
    fits = plan(cluster(4), "--scale=deployment/web=8", COUNTING)
    short = plan(cluster(4), "--scale=deployment/web=14", COUNTING)

    assert plan.verdict(cluster(4), "--scale=deployment/web=8") == "Short"
    assert (fits["verdict"], added(fits)) == ("Fits", {"a": 2})
    assert (short["verdict"], short["unplacedPods"], added(short)) == ("Short", 2, {"a": 3})
    assert short["shortfalls"][0]["message"].endswith(
        "No further node is added for the pod: pool a is then at its limit (maxSize)."
    )


def test_workloads_share_the_new_nodes(plan):
    release = [deployment("one", 3), deployment("two", 3)]

    assert plan.verdict(cluster(3), COUNTING, release=release) == "Fits"
    assert plan(cluster(2), COUNTING, release=release)["unplacedPods"] == 3


def test_a_releases_daemon_set_runs_on_the_new_nodes(plan):
    release = [deployment("api", 3, "1200m")]

    assert plan.verdict(cluster(2), COUNTING, release=release) == "Fits"
    assert plan.verdict(cluster(2), COUNTING, release=[*release, daemon_set("logs", "500m")]) == "Short"


def test_many_pods_get_their_nodes_in_bulk(plan):
    answer = plan(cluster(200, 200, 200, **spread()), "--scale=deployment/web=1800", COUNTING)

    assert (answer["verdict"], added(answer)) == ("Fits", dict.fromkeys("abc", 199))


def test_a_spread_needs_each_zones_pool(plan):
    flags = "--scale=deployment/web=18", COUNTING

    assert plan.verdict(cluster(2, 2, 2, **spread()), *flags) == "Fits"
    assert plan.lacking(cluster(9, 9, 1, **spread()), *flags)["deployment/web"][0] == 7


def test_anti_affinity_takes_a_node_for_each_pod(plan):
    release = [deployment("cache", 5, "100m", pod=apart(HOST, {"app": "cache"}))]

    assert added(plan(cluster(9), COUNTING, release=release)) == {"a": 4}


@pytest.mark.parametrize(("maximums", "verdict", "domain"), [((2, 2), "Fits", None), ((1, 9), "Short", "b")])
def test_a_lost_zones_pools_add_nothing(plan, maximums, verdict, domain):
    answer = plan(cluster(*maximums), f"--lose={ZONE}", COUNTING)

    assert (answer["verdict"], answer.get("worstDomain")) == (verdict, domain)


def test_added_nodes_can_be_lost_too(plan):
    flags = "--scale=deployment/web=6", f"--lose={HOST}", COUNTING

    assert (plan.verdict(cluster(3), *flags), plan.verdict(cluster(2), *flags)) == ("Fits", "Short")


def test_an_upgrade_gets_a_spare_node(plan):
    flags = f"--drain-selector={HOST}", "--batch=1", COUNTING
    answer = plan(cluster(2, 1, 1), *flags)

    assert (answer["verdict"], added(answer)) == ("Fits", {"a": 1})
    assert plan.verdict(cluster(1, 1, 1), *flags) == "Short"


def test_a_pool_that_is_drained_for_good_does_not_replace_itself(plan):
    assert plan.verdict(cluster(9, 1), f"--drain-selector={GROUP}=a", COUNTING) == "Short"
    assert plan.verdict(cluster(9, 1), "--drain=a", COUNTING) == "Fits"
    assert added(plan(cluster(9, 2), f"--drain-selector={GROUP}=a", COUNTING)) == {"b": 1}


def test_a_volume_made_in_the_trial_holds_its_pod_to_its_zone(plan):
    release = [stateful_set("db", 1, "3", volumeClaimTemplates=[claim_template()])]
    storage = [storage_class(), attach_limit("a", 9), attach_limit("b", 9)]
    flags = f"--lose={HOST}", "--lost-nodes=Deleted", COUNTING

    assert plan.verdict([*cluster(3, 3), *storage], *flags, release=release) == "Fits"
    assert plan.verdict([*cluster(2, 3), *storage], *flags, release=release) != "Fits"


def test_an_unknown_pool_is_neither_short_nor_fitting(plan):
    unknown = cluster(2, more_groups=[group("empty", 0, 5)])
    answer = plan(unknown, "--scale=deployment/web=9", COUNTING)

    assert (answer["verdict"], answer["conditions"][1]["status"]) == ("Tight", "Unknown")
    assert "group: empty" in answer["notes"][0]
    assert plan.verdict(unknown, "--scale=deployment/web=6", COUNTING) == "Fits"
    assert plan.verdict([*unknown, quota({"pods": "1"})], "--scale=deployment/web=9", COUNTING) == "Short"


@pytest.mark.parametrize(("minutes", "verdict"), [(1, "Fits"), (16, "Short")])
def test_pods_that_have_waited_too_long_get_no_node(plan, minutes, verdict):
    labels, owner = {"app": "web", HASH: "7d9c6b"}, owned_by("ReplicaSet", "web-7d9c6b")
    stuck = pending("web-9", labels=labels, meta=owner, since=ago(minutes).isoformat())

    assert plan.verdict([*cluster(9), stuck], "--scale=deployment/web=9", COUNTING) == verdict
    unknown = cluster(1, more_groups=[group("empty", 0, 5)])
    assert plan.verdict([*unknown, stuck], "--scale=deployment/web=9", COUNTING) == verdict.replace("Fits", "Tight")


def test_counting_on_the_autoscaler_excuses_no_placeholder(plan):
    objects = [*cluster(1, 9), running("spare", "a", "950m", priority=-20)]

    assert plan(objects, "--drain=a", COUNTING)["shortfalls"][0]["message"].endswith(
        "too low for the autoscaler to add a node."
    )
    assert plan.verdict(objects, "--drain=a", COUNTING, "--count-on=Placeholders") == "Fits"


def test_a_pool_in_a_release_is_not_applied(plan):
    answer = plan(cluster(1), COUNTING, release=[deployment("api", 1), status(group("a", 1, 9))])

    assert answer["verdict"] == "Short"
    assert "is not applied" in answer["notes"][0]
