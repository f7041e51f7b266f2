"""Workloads that grow at once, in the same room."""

import pytest

from tests.support.objects import (
    HASH,
    HOST,
    ZONE,
    attach_limit,
    autoscaler,
    bound_claim,
    claim_template,
    manifest,
    near,
    node,
    owned_by,
    pending,
    priority_class,
    quota,
    storage_class,
    volume,
)
from tests.support.planning import app, deployment, nodes, stateful_set

SHOP = {"namespace": "shop"}
LOW, HIGH = {"priorityClassName": "low", "priority": -5}, {"priorityClassName": "high", "priority": 100}
CLASSES = [priority_class("low", -5), priority_class("high", 100)]


def test_workloads_that_each_fit_alone_are_short_together(plan):
    cluster = [*nodes(2), *app("web", "n0"), *app("api", "n1"), autoscaler(6), autoscaler(6, name="api")]
    assert plan.verdict(cluster, "--scale", "deployment/web=hpa-max") == "Fits"
    assert plan.verdict(cluster, "--scale", "deployment/api=hpa-max") == "Fits"

    answer = plan(cluster, "--scale", "hpa-max")
    assert (answer["verdict"], answer["unplacedPods"], len(answer["pods"])) == ("Short", 4, 4)
    assert sum(each["pods"] for each in answer["shortfalls"]) == 4
    assert {each["limitedBy"] for each in answer["shortfalls"]} == {"cpu"}


@pytest.mark.parametrize(("to", "unplaced"), [("100%", 0), ("133%", 0), ("134%", 1), ("200%", 2), ("deploy/web=9", 5)])
def test_a_percentage_is_rounded_up(plan, to, unplaced):
    assert plan([*nodes(1), *app("web", "n0 n0 n0")], "--scale", to)["unplacedPods"] == unplaced


def test_namespaces_and_selectors_choose_the_workloads(plan):
    cluster = [*nodes(1, "3"), *app("web", "n0", meta=SHOP), *app("api", "n0", meta=SHOP), *app("db", "n0")]

    def scaled(*flags):
        return {each.partition("/")[2] for each in plan.lacking(cluster, "--scale", "200%", *flags)}

    assert scaled() == {"web", "api", "db"}
    assert scaled("-n", "shop") == {"web", "api"}
    assert scaled("-l", "app in (web,db)") == {"web", "db"}
    assert scaled("-n", "shop", "-l", "app!=web") == {"api"}


def test_of_several_rules_for_a_workload_the_last_holds_and_scaling_down_makes_room(plan):
    cluster = [*nodes(1), *app("web", "n0"), *app("batch", "n0 n0 n0")]
    assert plan.verdict(cluster, "--scale", "400%,deployment/batch=0") == "Fits"
    assert plan.verdict(cluster, "--scale", "deployment/batch=0,400%") == "Short"


def test_order_decides_whether_small_pods_leave_a_node_for_the_large_one(plan):
    cluster = [*nodes(2), deployment("small", 0), deployment("large", 0, "4")]
    answer = plan(cluster, "--scale", "deploy/small=4,deploy/large=1")
    assert (answer["verdict"], answer["shortfalls"][0]["workload"]) == ("Tight", "deployment/large")
    assert plan.verdict(cluster, "--scale", "deploy/small=1,deploy/large=1") == "Fits"
    assert plan.verdict(cluster, "--scale", "deploy/small=5,deploy/large=1") == "Short"


def test_pods_that_fit_anywhere_may_take_the_only_node_of_one_that_selects(plan):
    picky = deployment("picky", 0, "3", pod={"nodeSelector": {HOST: "n0"}})
    cluster = [*nodes(3), deployment("any", 0, "2"), picky]
    assert plan.verdict(cluster, "--scale", "deploy/any=1,deploy/picky=1") == "Tight"


def preferring(kind, key, labels):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": labels}}
    preferred = [{"weight": 50, "podAffinityTerm": term}]
    return {"affinity": {kind: {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}


@pytest.mark.parametrize("one_by_one", [400, 0])
@pytest.mark.parametrize(("namespace", "verdict"), [("default", "Short"), ("other", "Fits")])
@pytest.mark.parametrize("wish", [near(ZONE, {"app": "cache"}), preferring("podAffinity", ZONE, {"app": "cache"})])
def test_running_pods_draw_the_pods_that_their_affinity_selects(
    plan, monkeypatch, wish, namespace, verdict, one_by_one
):
    """web may only go where a cache is, and needs the new one to open the large zone."""
    monkeypatch.setattr("exporter.whatif.placer.MOST_ONE_BY_ONE", one_by_one)
    cluster = [
        *(node("n0", "4", "a"), node("n1", "16", "b")),
        *app("cache", "n0", "100m"),
        *app("client", "n0", "100m", pod=wish, meta={"namespace": namespace}),
        deployment("web", 0, "5", pod=near(ZONE, {"app": "cache"})),
    ]
    assert plan.verdict(cluster, "--scale", "deploy/cache=2,deploy/web=1") == verdict


def test_running_pods_repel_the_pods_that_they_prefer_to_avoid(plan):
    def verdict(**wish):
        cluster = [node("n0", "2"), node("n1", "16"), *app("shy", "n1", "100m", pod=wish), deployment("any", 0)]
        picky = deployment("picky", 0, "2", pod={"nodeSelector": {HOST: "n0"}})
        return plan.verdict([*cluster, picky], "--scale", "deploy/any=1,deploy/picky=1")

    assert (verdict(), verdict(**preferring("podAntiAffinity", HOST, {"app": "any"}))) == ("Fits", "Tight")


def test_new_pods_get_the_namespaces_defaults(plan):
    defaults = manifest(
        "LimitRange", "all", spec={"limits": [{"type": "Container", "defaultRequest": {"memory": "6Gi"}}]}
    )
    assert plan.lacking([*nodes(1), deployment("web", 0), defaults], "--scale", "deploy/web=3") == {
        "deployment/web": (1, "memory")
    }


def test_a_pod_that_admission_refuses_is_named_with_its_own_container(plan):
    ceiling = manifest("LimitRange", "all", spec={"limits": [{"type": "Container", "min": {"cpu": "2"}}]})
    answer = plan([*nodes(3), deployment("web", 0), ceiling], "--scale", "deploy/web=1")
    assert (answer["verdict"], answer["shortfalls"][0]["limitedBy"]) == ("Short", "Admission")
    assert "minimum cpu" in answer["shortfalls"][0]["message"]


def test_workloads_share_a_quota(plan):
    cluster = [*nodes(5), *app("web", "n0"), *app("api", "n1"), quota({"requests.cpu": "6"}, {"requests.cpu": "2"})]
    assert plan.verdict(cluster, "--scale", "300%") == "Fits"
    answer = plan(cluster, "--scale", "400%")
    assert (answer["verdict"], answer["unplacedPods"]) == ("Short", 2)
    assert "exceeded quota: team" in answer["shortfalls"][0]["message"]


def with_claims(name):
    return stateful_set(name, 0, "100m", volumeClaimTemplates=[claim_template()])


def test_workloads_share_static_volumes(plan):
    disks = [storage_class("kubernetes.io/no-provisioner"), *(volume(f"pv{each}") for each in range(3))]
    cluster = [*nodes(2), *disks, with_claims("a"), with_claims("b")]
    assert plan.verdict(cluster, "--scale", "sts/a=2,sts/b=1") == "Fits"
    answer = plan(cluster, "--scale", "sts/a=2,sts/b=2")
    assert (answer["verdict"], answer["unplacedPods"]) == ("Short", 1)


def test_workloads_share_attach_limits(plan):
    limits = [storage_class(), attach_limit("n0", 2), attach_limit("n1", 1)]
    cluster = [*nodes(2), *limits, with_claims("a"), with_claims("b")]
    assert plan.verdict(cluster, "--scale", "sts/a=2,sts/b=1") == "Fits"
    answer = plan(cluster, "--scale", "sts/a=2,sts/b=2")
    assert (answer["verdict"], answer["unplacedPods"]) == ("Short", 1)


def test_a_replica_uses_the_claim_that_an_earlier_one_left(plan):
    cluster = [node("n0", "4", "a"), node("n1", "50m", "b"), storage_class(), with_claims("db")]
    assert plan.verdict([*cluster, *bound_claim("data-db-0", {ZONE: "a"})], "--scale", "sts/db=1") == "Fits"
    assert plan.verdict([*cluster, *bound_claim("data-db-0", {ZONE: "b"})], "--scale", "sts/db=1") == "Short"


def test_the_backlog_takes_room_first(plan):
    cluster = [*nodes(1), *app("web", "n0"), pending("waiting", "2", said=None)]
    assert plan.lacking(cluster, "--scale", "deploy/web=3") == {"deployment/web": (1, "cpu")}


def test_a_scenario_that_asks_nothing_else_is_about_the_pending_pods(plan):
    cluster = [*nodes(1), *app("web", "n0")]
    assert plan.verdict(cluster) == "Fits"
    assert plan.verdict([*cluster, pending("huge", "9")]) == "Short"
    assert plan.verdict([*cluster, pending("huge", "9")], "--scale", "200%") == "Fits"


def test_the_victims_of_preemption_need_a_place_again(plan):
    urgent = deployment("urgent", 0, "4", pod=HIGH | {"nodeSelector": {HOST: "n0"}})
    cluster = [*CLASSES, node("n0"), *app("batch", "n0 n0 n0", pod=LOW), urgent]
    assert plan.verdict([*cluster, node("n1", "3")], "--scale", "deploy/urgent=1") == "Fits"

    cluster.append(node("n1", "2"))
    (shortfall,) = plan(cluster, "--scale", "deploy/urgent=1")["shortfalls"]
    assert (shortfall["workload"], shortfall["pods"], shortfall["preemptedPods"]) == ("deployment/batch", 1, 1)
    for counted in ("Placeholders", "Preemption"):
        assert plan.verdict(cluster, "--scale", "deploy/urgent=1", "--count-on", counted) == "Fits"


def test_counting_on_placeholders_does_not_excuse_other_victims(plan):
    cluster = [*CLASSES, *nodes(1), *app("web", "n0 n0 n0 n0"), deployment("urgent", 0, pod=HIGH)]
    assert plan.lacking(cluster, "--scale", "deploy/urgent=2", "--count-on", "Placeholders") == {
        "deployment/web": (2, "cpu")
    }


@pytest.mark.parametrize(("replicas", "unplaced"), [(300, 0), (600, 200)])
def test_pods_that_are_placed_in_pieces_preempt_too(plan, replicas, unplaced):
    batch = app("batch", " ".join(f"n{each}" for each in range(10) for _ in range(20)), "100m", pod=LOW)
    cluster = [*CLASSES, *nodes(10, "10"), *batch, *(deployment(each, 0, "100m", pod=HIGH) for each in "ab")]
    answer = plan(cluster, "--scale", f"deploy/a={replicas},deploy/b=400")
    assert [(each["workload"], each["pods"]) for each in answer["shortfalls"]] == [
        ("deployment/batch", unplaced)
    ] * bool(unplaced)


def test_what_the_scheduler_has_refused_outranks_the_prediction(plan):
    labels, owner = {"app": "web", HASH: "7d9c6b"}, owned_by("ReplicaSet", "web-7d9c6b")
    refused = pending("web-9", "1", labels, meta=owner, said="0/3 nodes are available: 3 the extender says no.")
    assert plan.lacking([*nodes(3), *app("web", "n0"), refused], "--scale", "deploy/web=3") == {
        "deployment/web": (2, "Unexplained")
    }


def test_what_is_not_modelled_is_never_fits(plan):
    cluster = [*nodes(3), deployment("web", 0, pod={"schedulerName": "volcano"})]
    answer = plan(cluster, "--scale", "deploy/web=1")
    assert (answer["verdict"], answer["conditions"][1]["reason"]) == ("Tight", "NotModelled")
    assert "another scheduler" in answer["message"]
