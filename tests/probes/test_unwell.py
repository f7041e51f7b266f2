"""Probes while nodes are down, and of workloads that could not replace their own pods."""

import pytest

from tests.support import pools
from tests.support.asking import condition
from tests.support.objects import HOST, ZONE, apart, bound_claim, mounting, near, node, quota, spread, template
from tests.support.planning import app, down, member, nodes, stateful_set

WEB = {"kind": "Deployment", "name": "web"}
DB = {"kind": "StatefulSet", "name": "db"}
ONE_BY_ONE = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}


def without_zone_a(count=3, cpu="4", **more):
    return [down(each) if number % 3 == 0 else each for number, each in enumerate(nodes(count, cpu, **more))]


def brief(probe):
    return probe["verdict"], (probe["shortage"] or {}).get("cause"), (probe["shortage"] or {}).get("source")


def test_the_pods_of_nodes_that_are_down_lower_every_headroom_and_leave_the_count(ask):
    status = ask.status([*without_zone_a(), *app("web", "n0 n0 n0 n1")], template=template(), minHeadroom=5)
    assert (status["schedulableInstances"], status["headroomInstances"]) == (7, 4)
    assert (status["state"], status["cause"]) == ("Low", "ZoneDown")


def test_workloads_that_would_each_fit_alone_share_the_room(discovered):
    cluster = [
        *without_zone_a(2),
        *app("web", "n0 n0", strategy=ONE_BY_ONE),
        *app("api", "n0 n0 n1", strategy=ONE_BY_ONE),
    ]
    assert sorted(map(brief, discovered(cluster).values())) == [
        ("Exhausted", "ZoneDown", "replicas"),
        ("Full", None, None),
    ]


def test_a_node_that_is_down_is_no_shortage_where_its_pods_have_room(discovered):
    assert brief(discovered([*without_zone_a(), *app("web", "n0 n1")])["deployment/web"]) == ("Ok", None, None)


def test_the_pools_of_a_zone_that_is_down_add_no_nodes(discovered):
    def cluster(*groups):
        members = [
            each | {"metadata": each["metadata"] | {"labels": each["metadata"]["labels"] | {pools.GROUP: name}}}
            for each, name in zip(without_zone_a(2, "2"), "ab", strict=True)
        ]
        return [*members, pools.status(*groups), *app("web", "n0 n0 n1 n1")]

    assert (
        discovered(cluster(pools.group("a", 1, 9), pools.group("b", 1, 1)))["deployment/web"]["verdict"] == "Exhausted"
    )
    assert discovered(cluster(pools.group("a", 1, 1), pools.group("b", 1, 9)))["deployment/web"]["verdict"] == "Ok"


@pytest.mark.parametrize("is_terminating", [False, True])
def test_a_stateful_set_lacks_its_pod_however_much_room_there_is(ask, is_terminating):
    lost, *others = nodes(6)
    stuck = member("db", 0, "n0")
    stuck["metadata"] |= {"deletionTimestamp": "2020-01-01T00:00:00Z"} if is_terminating else {}
    status = ask.status([down(lost), *others, stateful_set("db", 2), stuck, member("db", 1, "n1")], workloadRef=DB)
    assert (status["state"], status["cause"]) == ("Exhausted", "NodesUnhealthy")
    assert condition(status, "SufficientHeadroom")[1] == "PodsLost"


def test_a_pod_that_is_being_scaled_away_is_not_missed(ask):
    leaving = member("db", 1, "n0")
    leaving["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
    cluster = [*without_zone_a(), stateful_set("db", 1), member("db", 0, "n1"), leaving]
    assert ask.status(cluster, workloadRef=DB)["state"] == "Ok"


def test_nodes_that_are_joining_do_not_make_their_zone_look_down(discovered):
    joining = [down(node(f"new{number}", "1", "a"), "not-ready") for number in range(3)]
    assert brief(discovered([node("n0", "1", "a"), *joining, *app("web", "n0")])["deployment/web"])[1] != "ZoneDown"


def test_only_its_own_probe_fails_for_a_spread_a_quota_or_an_outage(ask):
    db = [stateful_set("db", 2), member("db", 0, "n0"), member("db", 1, "n0")]
    cluster = [*nodes(3, "16"), *app("web", "n0 n1 n2", pod=spread()), *app("api", "n0"), *db]

    def failover(objects, **spec):
        status = ask.status(objects, survive=[ZONE], **spec)
        return status["state"], {key: status["failover"][0].get(key) for key in ("strandedBy", "outage")}

    well = "Ok", {"strandedBy": None, "outage": None}
    assert (
        failover(cluster, template=template(labels={"app": "new"}))
        == failover(cluster, workloadRef=WEB | {"name": "api"})
        == well
    )
    assert failover(cluster, workloadRef=WEB) == ("AtRisk", {"strandedBy": "SpreadOverLostDomain", "outage": None})
    assert failover(cluster, workloadRef=DB) == (
        "AtRisk",
        {"strandedBy": None, "outage": {"domain": "a", "left": 0, "of": 2}},
    )
    cluster = [*nodes(3), *app("web", "n0 n0 n1"), *app("api", "n2"), quota({"pods": "5"}, {"pods": "4"})]
    assert failover(cluster, workloadRef=WEB)[1]["strandedBy"] == "Quota"
    assert failover(cluster, workloadRef=WEB | {"name": "api"}) == well


def cordoned(of):
    return of | {"spec": {"unschedulable": True}}


@pytest.mark.parametrize(
    ("cluster", "pod", "cause"),
    [
        (nodes(2, "1"), {}, None),
        (nodes(2), apart(), None),
        (nodes(2, "1"), spread(), None),
        ([*nodes(2), quota({"pods": "2"}, {"pods": "2"})], {}, None),
        ([*nodes(2), quota({"pods": "1"}, {"pods": "2"})], {}, "Quota"),
        ([*nodes(2), quota({"limits.cpu": "9"})], {}, "Admission"),
        ([cordoned(node("n0", "1")), node("n1", "1")], {}, "NodesCordoned"),
        ([node("n0", "500m"), node("n1", "1")], {}, "NodesFull"),
        ([node("n0", "1", "a"), node("n1", "1", "a"), node("n2", "500m", "b")], spread(), "NodesFull"),
    ],
)
def test_without_room_a_rollout_needs_each_old_pods_place(discovered, ask, plan, cluster, pod, cause):
    web = app("web", "n0 n1", pod=pod, strategy=ONE_BY_ONE)
    probe = discovered([*cluster, *web])["deployment/web"]
    assert brief(probe) == (("Exhausted", cause, "surge") if cause else ("Full", None, None))
    assert ask.status([*cluster, *web], workloadRef=WEB)["state"] == probe["verdict"]
    (restarted, *_) = app("web", "n0 n1", pod=pod, strategy=ONE_BY_ONE)
    restarted["spec"]["template"]["metadata"]["annotations"] = {"kubectl.kubernetes.io/restartedAt": "now"}
    assert plan.verdict([*cluster, *web], release=[restarted]) == ("Short" if cause else "Fits")


def test_a_next_pod_that_may_not_attach_its_volume_is_no_headroom(advised):
    def cluster(pod=None, **spec):
        return [*nodes(2), *bound_claim("disk"), *app("web", "n0", pod=mounting("disk") | (pod or {}), **spec)]

    probe, steps = advised(cluster(), workloadRef=WEB)
    assert (probe["verdict"], probe["limitedBy"], probe["schedulableInstances"]) == ("Exhausted", "MultiAttach", 7)
    assert steps[0].startswith("Set maxUnavailable: 1")
    assert advised(cluster(strategy={"type": "Recreate"}), workloadRef=WEB)[0]["verdict"] == "Full"
    assert advised(cluster(near(HOST, {"app": "web"})), workloadRef=WEB)[0]["headroomInstances"] == 3
