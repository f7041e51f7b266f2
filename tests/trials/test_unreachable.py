"""What follows from lost nodes staying in the cluster, and which workloads a loss takes down."""

import pytest

from tests.support.objects import (
    DRIVER,
    HOST,
    ZONE,
    apart,
    bound_claim,
    manifest,
    mounting,
    near,
    node,
    quota,
    scenario,
    spread,
)
from tests.support.planning import app, down, job, member, nodes, stateful_set, unready

DELETED = ("--lost-nodes", "Deleted")
WEB = {"app": "web"}


def tied(answer):
    return {each["workload"]: each["cause"] for each in answer["tiedWorkloads"]}


def outages(answer):
    return [(each["domain"], each["workload"], each["left"], each["of"]) for each in answer["outages"]]


def database(on, replicas=None, meta=None):
    members = [member("db", ordinal, name) for ordinal, name in enumerate(on.split())]
    return [stateful_set("db", replicas or len(members), meta=meta), *members]


@pytest.mark.parametrize(
    ("constraint", "remedy"),
    [
        ({}, "Give the constraint nodeTaintsPolicy: Honor."),
        ({"minDomains": 3}, "Give the constraint nodeTaintsPolicy: Honor and a minDomains of 2 or less."),
        ({"minDomains": 3, "nodeTaintsPolicy": "Honor"}, "Give the constraint a minDomains of 2 or less."),
    ],
)
def test_a_spread_counts_the_lost_zone(plan, constraint, remedy):
    answer = plan([*nodes(3), *app("web", "n0 n1 n2", pod=spread(**constraint))], "--lose", ZONE)
    (shortfall,) = answer["shortfalls"]
    assert (answer["verdict"], shortfall["pods"], shortfall["limitedBy"]) == ("Short", 1, "SpreadOverLostDomain")
    assert shortfall["message"].endswith(remedy)


def test_a_spread_does_not_count_a_zone_whose_taints_it_honours_or_whose_nodes_are_deleted(plan):
    assert plan.verdict([*nodes(3), *app("web", "n0 n1 n2", pod=spread())], "--lose", ZONE, *DELETED) == "Fits"
    honouring = app("web", "n0 n1 n2", pod=spread(nodeTaintsPolicy="Honor"))
    assert plan.verdict([*nodes(3), *honouring], "--lose", ZONE) == "Fits"


def test_the_remedy_for_a_spread_is_not_promised_to_be_enough_where_the_nodes_are_full(plan):
    answer = plan([*nodes(3, "1"), *app("web", "n0 n1 n2", pod=spread())], "--lose", ZONE)
    assert answer["shortfalls"][0]["message"].endswith("Honor. The remaining nodes also have too little room.")


def test_sizing_leaves_out_what_no_node_helps_and_says_so(plan):
    cluster = [*nodes(6, "2"), *app("web", "n0 n1 n2", "100m", pod=spread()), *app("api", "n0 n1 n2 n3 n3 n4 n4 n5 n5")]
    answer = plan(cluster, "--lose", f"{ZONE}=a", "--nodes-needed", "n1")
    assert answer["nodesNeeded"] == 2
    assert "More nodes would not help with the rest: if a is lost, 1 pod of 1 workload" in answer["nodesNeededMessage"]


def test_the_lost_pods_hold_their_quota_for_a_while(plan):
    def cluster(hard):
        return [*nodes(3), *app("web", "n0 n0 n1 n2"), quota({"requests.cpu": hard}, {"requests.cpu": "4"})]

    answer = plan(cluster("5"), "--lose", ZONE)
    assert [(each["pods"], each["limitedBy"]) for each in answer["shortfalls"]] == [(1, "Quota")]
    assert "for some minutes" in answer["shortfalls"][0]["message"]
    assert answer["shortDomains"] == [{"name": "a", "unplacedPods": 1}]
    assert plan.verdict(cluster("6"), "--lose", ZONE) == plan.verdict(cluster("4"), "--lose", ZONE, *DELETED) == "Fits"


@pytest.mark.parametrize(("key", "is_outage"), [("pods", False), ("count/pods", True)])
def test_a_quota_on_the_number_of_objects_never_lets_go(plan, key, is_outage):
    answer = plan([*nodes(3), *app("web", "n0 n0"), quota({key: "2"}, {key: "2"})], "--lose", ZONE)
    assert (answer["verdict"], bool(answer["outages"])) == ("Short", is_outage)


def test_a_terminating_pod_still_keeps_its_replacement_out_of_its_zone(plan):
    cluster = [*nodes(6), *app("web", "n0 n1 n2", pod=apart(ZONE, WEB))]
    assert plan.lacking(cluster, "--lose", HOST) == {"deployment/web": (1, "PodAntiAffinity")}
    assert plan.verdict(cluster, "--lose", HOST, *DELETED) == "Fits"


def test_pods_that_must_be_near_each_other_cannot_start_again_in_another_zone(plan):
    cluster = [*nodes(3), *app("web", "n0 n0", pod=near(ZONE, WEB))]
    assert plan.lacking(cluster, "--lose", ZONE) == {"deployment/web": (2, "PodAffinity")}
    assert plan.verdict(cluster, "--lose", ZONE, *DELETED) == "Fits"


def test_what_is_not_replaced_while_its_node_is_unreachable_is_named_with_the_cause(plan):
    lasting = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
    cluster = [
        *nodes(3, "16"),
        *database("n0 n1 n2"),
        *app("stays", "n0 n1 n2", pod={"tolerations": [lasting]}),
        *app("leaves", "n0 n1 n2", pod={"tolerations": [lasting | {"tolerationSeconds": 6000}]}),
        *bound_claim("disk"),
        *app("wiki", "n0", pod=mounting("disk")),
        *bound_claim("share", mode="ReadWriteMany"),
        *app("files", "n0", pod=mounting("share")),
        *job("waits", "n0", podReplacementPolicy="Failed"),
        *job("retries", "n0"),
    ]
    answer = plan(cluster, "--lose", ZONE)
    assert (answer["verdict"], answer["outages"]) == ("Fits", [])
    assert tied(answer) == {
        "statefulset/db": "StatefulSet",
        "deployment/stays": "Toleration",
        "deployment/wiki": "Volume",
        "job/waits": "PodReplacementPolicy",
    }
    assert [each["workload"] for each in answer["tiedWorkloads"] if each.get("loneReplica")] == ["deployment/wiki"]
    assert tied(plan(cluster, "--lose", ZONE, *DELETED)) == {}


def test_a_volume_that_is_not_attached_does_not_stay_with_the_lost_node(plan):
    driver = manifest("CSIDriver", DRIVER, spec={"attachRequired": False}) | {"apiVersion": "storage.k8s.io/v1"}
    assert (
        tied(plan([*nodes(3), driver, *bound_claim("disk"), *app("wiki", "n0", pod=mounting("disk"))], "--lose", ZONE))
        == {}
    )


@pytest.mark.parametrize(
    ("on", "least", "expected"),
    [
        ("n0 n1 n2", None, []),
        ("n0 n0 n1", None, [("a", "statefulset/db", 1, 3)]),
        ("n0 n1", None, []),
        ("n0 n0 n1 n2", None, []),
        ("n1", None, []),
        ("n1", "1", [("b", "statefulset/db", 0, 1)]),
        ("n0 n1", "2", [("a", "statefulset/db", 1, 2), ("b", "statefulset/db", 1, 2)]),
        ("n0 n0 n0", "0", []),
        ("n0 n0 n0", "none", [("a", "statefulset/db", 0, 3)]),
    ],
)
def test_fewer_than_half_of_the_replicas_or_than_the_annotation_says_is_an_outage(plan, on, least, expected):
    meta = {"annotations": {"capacity-exporter.io/min-available": least}} if least else None
    answer = plan([*nodes(3), *database(on, meta=meta)], "--lose", ZONE)
    assert (outages(answer), answer["verdict"]) == (expected, "Short" if expected else "Fits")
    assert any("min-available is not a number" in note for note in answer["notes"]) == (least == "none")


def test_a_replica_that_is_not_ready_is_not_left_and_a_loss_that_changes_nothing_is_no_outage(plan):
    db, first, second, third = database("n0 n1 n2")
    answer = plan([*nodes(3), db, first, unready(second), unready(third)], "--lose", ZONE)
    assert outages(answer) == [("a", "statefulset/db", 0, 3)]


def test_replacements_that_lack_room_make_an_outage_too(plan):
    answer = plan([node("n0", "4", "a"), node("n1", "1", "b"), *app("web", "n0 n0 n0 n0")], "--lose", ZONE)
    assert (outages(answer), answer["unplacedPods"]) == ([("a", "deployment/web", 1, 4)], 3)


def test_an_outage_on_one_of_many_nodes_is_not_screened_out(plan):
    answer = plan([*nodes(60), *database("n7 n7")], "--lose", HOST)
    assert answer["message"] == "if n7 is lost, default/statefulset/db has 0 of 2 replicas left"


def test_one_domain_can_be_lost_alone(plan):
    cluster = [*nodes(3), *database("n0 n0 n0")]
    elsewhere = plan(cluster, "--lose", f"{ZONE}=b")
    assert (elsewhere["verdict"], elsewhere["tiedPods"]) == ("Fits", 0)
    assert plan.verdict(cluster, release=[scenario(lose=f"{ZONE}=a")]) == "Short"
    assert plan.verdict(cluster, release=[scenario(lose=f"{ZONE}=a", lostNodes="Deleted")]) == "Fits"
    assert f"no node has the label {HOST}=n11; did you mean n1?" in plan.error(cluster, "--lose", f"{HOST}=n11")
    assert "--lost-nodes needs --lose" in plan.error(cluster, *DELETED)
    assert "spec.lostNodes" in plan.error(cluster, release=[scenario(lose=ZONE, lostNodes="Gone")])


def test_the_pods_of_a_node_that_is_down_take_their_room_before_the_scenario(plan):
    lost, *others = nodes(3)
    cluster = [down(lost), *others, *app("web", "n0 n0 n0 n0 n1 n2"), *app("api", "n1")]
    assert plan.verdict(cluster) == plan.verdict(cluster, "--scale", "deploy/api=2") == "Fits"
    assert plan.lacking(cluster, "--scale", "deploy/api=3") == {"deployment/api": (1, "cpu")}


def test_with_no_question_the_pods_of_a_node_that_is_down_count(plan):
    lost, *others = nodes(3, "2")
    cluster = [down(lost), *others, *app("web", "n0 n1 n1 n2"), *database("n0 n2")]
    assert plan.lacking(cluster) == {"deployment/web": (1, "cpu"), "statefulset/db": (1, "NodeUnreachable")}


def test_a_release_does_not_replace_a_pod_that_is_terminating_on_a_node_that_is_down(plan):
    lost, *others = nodes(3)
    db, stuck, second = database("n0 n1")
    stuck["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
    assert plan.lacking([down(lost), *others, db, stuck, second], release=[db]) == {
        "statefulset/db": (1, "OrderedReady")
    }
