"""The cause of each shortage, and that the advised change is the least that mends it."""

import re

import pytest

from tests.support import objects as o
from tests.support import pools
from tests.support.objects import ZONE, node, pending, running, template, workload

WEB = {"kind": "Deployment", "name": "web"}
DOWN = [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]


def member(name, pool="general", cpu="4", zone=None, **more):
    return node(name, cpu, zone, labels={"eks.amazonaws.com/nodegroup": pool}, **more)


def named(name, cpu="1", kind="Deployment", replicas=1, **spec):
    return workload(kind, template(cpu, {"app": name}, **spec), name=name, replicas=replicas)


def causes(discovered, cluster):
    found = discovered.report(cluster)["causes"]
    return {
        (each["cause"], each["where"]): sorted(one["name"].partition("/")[2] for one in each["probes"])
        for each in found
    }


def test_one_full_pool_is_one_cause_whatever_runs_out_and_another_pool_is_another(discovered):
    gpus = named("train")
    gpus["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {o.GPU: "1"}
    cluster = [
        *(member(name) for name in "ab"),
        member("g", "gpu", more={o.GPU: "1"}),
        *(running(name, name, "4") for name in "abg"),
        *(named("web"), named("api", "2"), gpus, named("huge", "64")),
    ]
    assert causes(discovered, cluster) == {
        ("NodesFull", "general"): ["api", "web"],
        ("NodesFull", "gpu"): ["train"],
        ("Placement", "default/deployment/huge"): ["huge"],
    }
    assert (
        "No node that the pod could use has as much cpu as it requests."
        in discovered(cluster)["deployment/huge"]["summary"]
    )


def test_a_rule_is_the_cause_only_if_more_room_would_not_help(discovered):
    cluster = [
        *(member(name, zone=zone) for name, zone in zip("abcde", "xyyzz", strict=True)),
        running("load", "a", "4"),
        named("spread", replicas=5, **o.spread(labels={"app": "spread"})),  # zone x holds the others back
        named("apart", replicas=4, **o.apart(ZONE, {"app": "apart"})),
        *(running(f"apart-{name}", name, "0", {"app": "apart"}, owner=None) for name in "abd"),
    ]
    assert causes(discovered, cluster) == {
        ("NodesFull", "general"): ["spread"],
        ("Placement", "default/deployment/apart"): ["apart"],
    }
    assert discovered(cluster)["deployment/spread"]["shortage"]["limitedBy"] == "cpu"


@pytest.mark.parametrize("lost", [[member("b", zone="zone-b", taints=DOWN)], []], ids=["unreachable", "deleted"])
def test_a_zone_that_is_down_is_the_cause_of_all_that_follows(discovered, lost):
    cluster = [
        member("a", zone="zone-a"),
        *lost,
        *o.bound_claim("data-db-0", {ZONE: "zone-b"}),
        named("db", kind="StatefulSet"),
        pending("db-0", "1", {"app": "db"}, owner=None, **o.mounting("data-db-0")),
        named("web", replicas=8),
    ]
    assert causes(discovered, cluster) == {("ZoneDown", "zone-b"): ["db", "web"]}


def test_a_zone_that_is_down_is_no_cause_for_pods_that_could_never_run_there(discovered):
    nodes = [member("a", zone="zone-a"), member("b", "other", zone="zone-b", taints=DOWN)]
    pinned = named("web", replicas=8, nodeSelector={"eks.amazonaws.com/nodegroup": "general"})
    assert causes(discovered, [*nodes, pinned]) == {("NodesFull", "general"): ["web"]}


def test_a_cordon_is_one_cause_for_every_workload_that_it_leaves_short_now_or_at_the_peak(discovered):
    def cluster(**spec):
        return [
            *(member("a"), member("b", **spec), member("c", **spec)),
            *(named("web", replicas=5), named("apart", replicas=2, **o.apart(labels={"app": "apart"}))),
            *(named(name, replicas=1) for name in ("api", "cart")),
            *(o.autoscaler(3, name=name) for name in ("api", "cart")),
        ]

    assert causes(discovered, cluster()) == {}
    ((cause, short),) = causes(discovered, cluster(unschedulable=True)).items()
    assert cause == ("NodesCordoned", "general")
    assert {"web", "apart"} < set(short)


def test_the_selectors_value_stays_out_of_what_anyone_may_read(advised):
    found, steps = advised([member("a")], template=template(nodeSelector={"team": "secret"}), minHeadroom=1)
    assert found["shortage"]["cause"] == "NoMatchingNode"
    assert "secret" not in f"{found} {steps}"


def test_the_step_for_a_cordon_is_to_uncordon(advised):
    _, (step,) = advised([member("a"), member("b", unschedulable=True)], template=template(), minHeadroom=8)
    assert step.startswith("Uncordon")


def test_a_quota_that_waiting_pods_have_used_up_is_not_the_cause(discovered):
    used_up = o.quota({"pods": "1"}, {"pods": "1"})
    waiting = [running("load", "a", "4"), pending("web-1", "1", {"app": "web"}, owner=None)]
    assert causes(discovered, [member("a"), used_up, named("web")]) == {("Quota", "default/team"): ["web"]}
    assert causes(discovered, [member("a"), used_up, named("web"), *waiting]) == {("NodesFull", "general"): ["web"]}


def test_a_missing_priority_class_is_one_cause_even_while_every_pod_runs(discovered):
    cluster = [member("a"), *(named(name, replicas=4, priorityClassName="gone") for name in ("web", "api"))]
    cluster += [running(f"{app}-{n}", "a", "0", {"app": app}, owner=None) for app in ("web", "api") for n in range(4)]
    assert causes(discovered, cluster) == {("Admission", "PriorityClass"): ["api", "web"]}


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        (pools.group("workers", 1, 9), {}),
        (pools.group("workers", 1, 1), {("PoolLimit", "workers"): ["web"]}),
        (pools.group("workers", 1, 9, scale_up="Backoff"), {("PoolStuck", "workers"): ["web"]}),
    ],
    ids=["growing", "at its limit", "backed off"],
)
def test_under_an_autoscaler_the_cause_is_what_stops_the_pool(discovered, group, expected):
    assert causes(discovered, [*pools.members("workers"), pools.status(group), named("web")]) == expected


def test_a_pool_that_may_grow_and_does_not_is_stuck(discovered):
    cluster = [*pools.members("workers"), pools.status(pools.group("workers", 1, 9)), named("web")]
    waiting = pending("web-1", "1", {"app": "web"}, owner=None)
    assert causes(discovered, [*cluster, waiting]) == {("PoolStuck", "workers"): ["web"]}


def test_a_rule_that_full_nodes_hide_is_still_the_cause(discovered):
    cluster = [member("a"), running("web-1", "a", "4", {"app": "web"}, owner=None), named("web", **o.apart())]
    assert discovered(cluster)["deployment/web"]["summary"].endswith(
        "The pod's anti-affinity excludes every remaining node."
    )


def test_the_pods_that_a_peak_would_preempt_share_its_cause(discovered):
    urgent = named("web", replicas=1, priorityClassName="high")
    api = [named("api", "2", replicas=1), o.autoscaler(1, name="api")]
    labels, owner = {"app": "idle", o.HASH: "abc"}, o.owned_by("ReplicaSet", "idle-abc")
    victim = [named("idle", "1"), running("idle-1", "a", "1", labels, meta=owner)]
    found = causes(discovered, [member("a"), o.priority_class("high", 9), urgent, o.autoscaler(9), *api, *victim])
    assert found == {("NodesFull", "general"): ["api", "idle", "web"]}


def test_one_absurd_maximum_leaves_the_peak_answerable(discovered):
    cluster = [member("a", cpu="10"), *(named(name, replicas=1) for name in ("web", "api")), o.autoscaler(2**31 - 1)]
    done = discovered.run([*cluster, o.autoscaler(5, name="api")])
    assert (done.stderr.count("unknown"), done.stdout.count("Low"), done.stdout.count("AtRisk")) == (0, 1, 1)


def test_hpas_that_fit_only_one_at_a_time_are_at_risk(discovered):
    cluster = [member("a", cpu="10"), *(named(name, replicas=1) for name in ("web", "api"))]
    assert causes(discovered, [*cluster, o.autoscaler(5), o.autoscaler(5, name="api")]) == {}
    probes = discovered([*cluster, o.autoscaler(8), o.autoscaler(8, name="api")]).values()
    at_risk = [each["shortage"] for each in probes if each["verdict"] == "AtRisk"]
    assert sum(each["instances"] for each in at_risk) == 6
    assert {(each["cause"], each["source"]) for each in at_risk} == {("NodesFull", "peak")}


def test_each_advised_change_is_enough_and_one_less_is_not(advised):
    def verdict(nodes=2, cpu="1", most=10):
        cluster = [*(member(f"n{n}") for n in range(nodes)), named("web", cpu, replicas=1), o.autoscaler(most)]
        return advised(cluster, workloadRef=WEB)

    found, steps = verdict()
    assert found["summary"] == (
        "8 more pods fit, but 10 are required to reach the HPA's maximum. Pool general is short of cpu."
    )
    assert steps == [
        "Add 1 node like n0.",
        "Lower the pod's cpu request, all containers together, from 1 to 800m.",
        "Lower the HPA's maximum to 8 replicas.",
    ]
    for enough, too_little in (({"nodes": 3}, {}), ({"cpu": "800m"}, {"cpu": "801m"}), ({"most": 8}, {"most": 9})):
        assert (verdict(**enough)[0]["verdict"], verdict(**too_little)[0]["verdict"]) == ("Ok", "Low")


def test_a_requirement_too_large_to_simulate_still_calls_for_nodes(advised):
    _, steps = advised([member("a")], template=template(), minHeadroom=6_000)
    assert steps == ["Add nodes with room for 5,996 more pods.", "Lower the minimum headroom to 4."]


def test_a_quota_is_named_with_what_to_raise(advised):
    def with_quota(cpu):
        quota = o.quota({"requests.cpu": cpu, "pods": "50"}, {"requests.cpu": "1500m"})
        return advised([member("a", cpu="64"), quota], template=template(), minHeadroom=4)

    found, steps = with_quota("3")
    assert found["message"] == "Quota default/team refuses the next pod."
    assert steps[0] == "In quota default/team, raise requests.cpu from 3 to 5500m."
    assert [with_quota(cpu)[0]["verdict"] for cpu in ("5500m", "5499m")] == ["Ok", "Low"]


@pytest.mark.parametrize(
    ("pods", "step"),
    [
        ("2", "In quota default/team, raise pods from 2 to 9. Add 2 nodes like n0 as well."),
        ("6", "Add 2 nodes like n0. In quota default/team, raise pods from 6 to 9."),
    ],
)
def test_where_the_quota_and_the_nodes_both_fall_short_one_step_mends_both(advised, pods, step):
    def ask(nodes, most):
        cluster = [*(member(f"n{n}") for n in range(nodes)), o.quota({"pods": most}, {"pods": "0"})]
        return advised(cluster, template=template(), minHeadroom=9)

    assert ask(1, pods)[1][:-1] == [step]
    assert [ask(*each)[0]["verdict"] for each in ((3, "9"), (2, "9"), (3, "8"))] == ["Ok", "Low", "Low"]


def test_a_misspelt_priority_class_is_refused_and_the_template_is_not_quoted(advised):
    found, steps = advised([member("a")], template=template(priorityClassName="hihg"))
    assert found["verdict"] == "Refused"
    assert (
        found["summary"]
        == "The API server refuses the pod: its PriorityClass does not exist, or conflicts with the pod's spec."
    )
    assert steps[0].endswith("kubectl describe cprobe -n default probe")
    assert "hihg" not in f"{found} {steps}"


def test_pending_pods_are_part_of_the_replicas_but_not_of_the_headroom_on_top(advised):
    waiting = [pending(f"web-{n}", "1", {"app": "web"}, owner=None) for n in range(3)]
    cluster = [member("a"), running("load", "a", "4"), named("web", replicas=3), *waiting]
    assert advised(cluster, workloadRef=WEB)[1][0] == "Add 1 node like a."
    assert advised(cluster, workloadRef=WEB, minHeadroom=2)[1][0] == "Add 2 nodes like a."


def test_too_little_after_a_loss_is_not_green_and_the_nodes_to_add_are_outside_that_zone(advised):
    nodes = [member("a", cpu="8", zone="x"), member("b", zone="y"), member("c", zone="z")]
    found, (step,) = advised(nodes, template=template(), minHeadroom=11, survive=[ZONE])
    assert found["verdict"] == "AtRisk"
    assert found["summary"] == "If x is lost, 8 more pods fit, but 11 are required."
    assert re.fullmatch(r"Add 1 node like [bc], to survive the loss of x\.", step)


def test_a_pod_that_its_volume_ties_to_the_lost_zone_puts_no_probe_at_risk(advised):
    nodes = [member("a", cpu="16", zone="x"), member("b", zone="y")]
    tied = [*o.bound_claim("data", {ZONE: "x"}), running("db-0", "a", **o.mounting("data"))]
    found, _ = advised([*nodes, *tied], template=template(), survive=[ZONE])
    assert (found["verdict"], found["failover"][ZONE]["unplacedPods"]) == ("Ok", 1)
    found, _ = advised([*nodes, running("large", "a", "4500m")], template=template(), survive=[ZONE])
    assert found["summary"] == "If x is lost, 1 pod stays Pending."
