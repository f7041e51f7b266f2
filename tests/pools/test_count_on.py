"""The headroom, the conditions and `survive` of a probe that counts on the autoscaler."""

import pytest

from exporter.model import kinds
from exporter.model.config import AutoscalerConfig, ClusterConfig
from exporter.outputs.exposition import Renderer
from exporter.pools import pools as pools_module
from exporter.probes.result import Result
from tests.pools.asking import COUNTING
from tests.support.asking import condition, probe_with
from tests.support.objects import (
    HOST,
    WEB,
    ZONE,
    apart,
    autoscaler,
    near,
    node,
    pending,
    priority_class,
    probe,
    quota,
    running,
    spread,
    workload,
)
from tests.support.pools import GROUP, agent, ago, app, capacity_quota, full, group, machine, members, status

BESIDE_AGENT = apart(HOST, {"app": "agent"}, namespaces=["kube-system"])["affinity"]["podAntiAffinity"]
WEB_REF = {"workloadRef": {"kind": "Deployment", "name": "web"}}


def one_pool(most=3, **more):
    return [agent(), *members("a"), status(group("a", 1, most, **more))]


def zones(*maximums):
    """In each zone a node with three pods that fill it."""
    cluster = [agent()]
    for zone in "abc"[: len(maximums)]:
        cluster += [machine(zone, zone=zone, labels={GROUP: zone}), *(running(f"{zone}{n}", zone) for n in range(3))]
    return [*cluster, status(*(group(zone, 1, most) for zone, most in zip("abc", maximums, strict=False)))]


def waiting(count, minutes=1, labels=WEB, **spec):
    return [pending(f"p{number}", labels=labels, since=ago(minutes).isoformat(), **spec) for number in range(count)]


def series(ask, cluster, **spec):
    snapshot = ask.state(cluster).snapshot()
    result = Result(probe_with(**spec)).evaluated(snapshot).with_all_failovers(snapshot)
    lines = Renderer().render([result])._plain.decode().replace('probe="probe",probe_namespace="default"', "")
    return [each for each in lines.splitlines() if not each.startswith("#")]


def test_the_headroom_uses_the_pools_only_when_asked(ask):
    plain, counting = (ask.status(one_pool(), template=app(), minHeadroom=6, **each) for each in ({}, COUNTING))
    by_flag = ask.status(one_pool(), template=app(), minHeadroom=7, config=ClusterConfig(count_on=("Autoscaler",)))

    assert [each["scalableInstances"] for each in (plain, counting, by_flag)] == [6, 6, 6]
    assert [each["schedulableInstances"] for each in (plain, counting, by_flag)] == [0, 0, 0]
    assert [each["headroomInstances"] for each in (plain, counting, by_flag)] == [0, 6, 6]
    assert [condition(each, "SufficientHeadroom")[0] for each in (plain, counting)] == ["False", "True"]
    assert condition(by_flag, "SufficientHeadroom")[2].endswith(
        "7 are required as the minimum headroom; pool a is then at its limit (maxSize)"
    )
    assert counting["scaleLimitedBy"] == {"reason": "PoolLimit", "pool": "a", "limit": "maxSize"}
    listed = {"name": "a", "source": "ClusterAutoscaler", "state": "Growing", "nodes": 1, "nodesLeft": 2}
    assert counting["pools"] == [listed | {"limitedBy": "maxSize"}]


@pytest.mark.parametrize(("required", "exit_code"), [(6, 0), (7, 1)])
def test_check_gates_on_it(ask, required, exit_code):
    result = ask.run(one_pool(), probe(template=app(), minHeadroom=required), "--required", "--count-on=autoscaler")

    assert result.exit_code == exit_code
    assert "adds all the nodes that it can, 6 more pods fit. Pool a is then at its limit (maxSize)." in result.stdout


def test_a_cluster_with_no_pool_or_no_rights_sees_no_change(ask):
    cluster = [node("a")]
    plain = ask.status(cluster, template=app())

    assert not {"scalableInstances", "scaleLimitedBy", "scaleBasis", "pools", "notes"} & plain.keys()
    assert ask.status(cluster, template=app(), unreadable=(*kinds.POOL_KINDS, kinds.DAEMON_SETS)) == plain


def test_counting_on_no_pool_is_told(ask):
    found = ask.status([node("a")], template=app(), minHeadroom=5, **COUNTING)

    assert (found["headroomInstances"], condition(found, "SufficientHeadroom")[0]) == (4, "False")
    assert "no autoscaled pool was found" in found["notes"][0]


@pytest.mark.parametrize("kind", kinds.POOL_SOURCES)
def test_a_refusal_is_unknown_to_a_probe_that_counts_on_it(ask, kind):
    found = ask.status(full("a"), template=app(), minHeadroom=5, unreadable=[kind], **COUNTING)

    assert not {"headroomInstances", "scalableInstances"} & found.keys()
    assert condition(found, "SufficientHeadroom")[:2] == ("Unknown", "PoolUnknown")
    assert condition(found, "Exact")[0] == "True"
    assert "is not allowed to read" in found["notes"][0]


def test_limits_that_cannot_be_read_are_not_taken_for_none(ask):
    found = ask.status([*one_pool(), capacity_quota({"nodes": 1})], template=app(), unreadable=[kinds.CAPACITY_QUOTAS])

    assert (found.get("scalableInstances"), found["scaleBasis"]) == (None, "AtLeast")


def test_a_fault_in_reading_the_pools_leaves_todays_count(ask, monkeypatch):
    monkeypatch.setattr(pools_module, "visible_pools", lambda _: 1 / 0)
    found = ask.status([node("a")], template=app())

    assert (found["schedulableInstances"], found["scaleBasis"]) == (4, "AtLeast")


def test_a_shortfall_that_an_unknown_pool_may_cover_never_pages(ask):
    known, unknown = one_pool(), [agent(), *members("a"), status(group("a", 1, 3), group("empty", 0, 5))]

    def severity(cluster, required, **spec):
        lines = series(ask, cluster, template=app(), minHeadroom=required, severity="Critical", **spec)
        return next(each for each in lines if each.startswith("capacity_probe_info")).split('"')[1]

    assert severity(unknown, 7, **COUNTING) == "info"
    assert severity(unknown, 6, **COUNTING) == severity(unknown, 7) == severity(known, 7, **COUNTING) == "critical"
    assert severity([*unknown, quota({"pods": "2"})], 7, **COUNTING) == "critical"


def test_the_series_name_each_thing_that_binds(ask):
    cluster = [agent(), *members("a"), *members("b"), status(group("a", 1, 4), group("b", 1, 4, scale_up="Backoff"))]

    assert {
        "capacity_probe_scalable_instances{} 9.0",
        'capacity_probe_scale_limited_by{basis="Limit",pool="a",,reason="PoolLimit"} 1.0',
        'capacity_probe_scale_limited_by{basis="Limit",pool="b",,reason="Backoff"} 1.0',
        'capacity_probe_counts_on{,source="Autoscaler"} 1.0',
    } <= set(series(ask, cluster, template=app(), **COUNTING))


@pytest.mark.parametrize(("pods", "priority", "count"), [(2, 0, 4), (6, 0, 0), (9, 0, 0), (6, -1, 6)])
def test_the_backlog_gets_its_nodes_first(ask, pods, priority, count):
    found = ask.status([*one_pool(), *waiting(pods, labels={"app": "other"}, priority=priority)], template=app())

    assert found["scalableInstances"] == count


def test_a_backlog_that_no_new_node_would_take_uses_none(ask):
    assert ask([*one_pool(), pending("huge", "9"), pending("choosy", nodeSelector={"a": "b"})])[:2] == (6, "Limit")


def test_a_backlog_spread_over_zones_gets_nodes_in_each(ask):
    cluster = [*zones(3, 3, 3), *waiting(9, **spread())]

    assert ask(cluster, app(**spread()))[0] == 9


def test_pending_pods_that_all_keep_apart_get_a_node_each(ask):
    loners = [
        pending(f"p{n}", "100m", {"kind": "loner", "app": f"a{n}"}, **apart(HOST, {"kind": "loner"}))
        for n in range(150)
    ]

    assert ask([*one_pool(151), *loners], app(**apart(HOST, {"kind": "loner"})))[0] == 0
    assert ask([*one_pool(152), *loners], app(**apart(HOST, {"kind": "loner"})))[0] == 3


def test_pending_pods_need_no_gpu_node_while_others_are_left(ask):
    cluster = [*members("gpu", more={"example.com/gpu": "1"}), *members("l", size="L"), *waiting(5)]

    assert (
        ask([*cluster, status(group("gpu", 1, 2), group("l", 1, 2))], app("3", more={"example.com/gpu": "1"}))[0] == 1
    )


def test_the_workloads_own_pending_pods_are_not_required_twice(ask):
    cluster = [*one_pool(4, target=2), workload("Deployment", app(), replicas=3), autoscaler(9), *waiting(3)]
    found = ask.status(cluster, **WEB_REF, **COUNTING)

    assert (found["headroomInstances"], found["requiredInstances"]) == (6, 6)
    assert condition(found, "SufficientHeadroom")[0] == "True"


def test_pods_that_have_waited_too_long_for_a_node_outrank_the_count(ask):
    cluster = [*one_pool(9), workload("Deployment", app(), replicas=3), *waiting(3, minutes=16)]
    patient = ClusterConfig(autoscaler=AutoscalerConfig(max_node_provision_time=1_200))
    found = ask.status(cluster, **WEB_REF, **COUNTING)

    assert (found["headroomInstances"], found["scalableInstances"]) == (0, 21)
    assert condition(found, "SufficientHeadroom")[:2] == ("False", "PodsRefused")
    assert "has added no node" in condition(found, "SufficientHeadroom")[2]
    assert ask.status(cluster, **WEB_REF, **COUNTING, config=patient)["headroomInstances"] == 21


@pytest.mark.parametrize(("minutes", "sufficient"), [(1, "Unknown"), (16, "False")])
def test_they_outrank_an_unknown_pool_too(ask, minutes, sufficient):
    cluster = [
        *full("a"),
        status(group("empty", 0, 5)),
        workload("Deployment", app(), replicas=3),
        *waiting(3, minutes),
    ]

    assert condition(ask.status(cluster, **WEB_REF, **COUNTING), "SufficientHeadroom")[0] == sufficient


def test_placeholders_and_new_nodes_add_up(ask):
    cluster = [
        agent(),
        machine("a", labels={GROUP: "a"}),
        running("spare", "a", "3", priority=-5),
        status(group("a", 1, 3)),
    ]
    found = ask.status(cluster, template=app(), countOn=["Placeholders", "Autoscaler"])

    assert (found["headroomInstances"], found["scalableInstances"], found["preemptingInstances"]) == (9, 6, 3)


@pytest.mark.parametrize(
    ("rules", "count", "stops"),
    [
        (apart(HOST), 6, {"a maxSize", "b maxSize", "c maxSize"}),
        (apart(ZONE), 3, {"PodAntiAffinity"}),
        (apart(ZONE, {"app": "other"}), 0, {"PodAntiAffinity"}),
        (near(HOST, WEB), 3, {"PodAffinity"}),
        (near(ZONE, WEB), 6, {"a maxSize"}),
        ({"affinity": {"podAffinity": BESIDE_AGENT}}, 18, {"a maxSize", "b maxSize", "c maxSize"}),
        (spread(minDomains=4), 3, {"TopologySpread"}),
        (spread(HOST, maxSkew=2), 12, {"a maxSize", "b maxSize", "c maxSize"}),
        ({"nodeName": "a"}, 0, {"NoPool"}),
    ],
)
def test_the_pods_own_rules_hold_on_new_nodes(ask, rules, count, stops):
    assert ask(zones(3, 3, 3), app(**rules))[::2] == (count, stops)


def test_a_pool_that_takes_no_copy_adds_no_empty_domain(ask):
    node_in_d = {
        "labels": {ZONE: "d"},
        "taints": [{"key": "x", "effect": "NoSchedule"}],
        "allocatable": {"cpu": 4, "memory": "8Gi"},
    }
    from_zero = {"apiVersion": "capacity-exporter.io/v1alpha1", "kind": "CapacityPool", "metadata": {"name": "d"}}
    from_zero["spec"] = {"nodeSelector": {"pool": "d"}, "limits": {"nodes": 5}, "node": node_in_d}

    assert ask([*zones(3, 3, 3), from_zero], app(**spread()))[0] == 18


def test_it_is_never_less_than_todays_count(ask):
    roomy = [node("a", "40", "a", memory="99Gi"), node("b", "40", "b", memory="99Gi")]
    cluster = [
        *roomy,
        *members("c", zone="c", taints=[{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]),
    ]
    pod = app(**spread(nodeTaintsPolicy="Honor"))

    assert ask([*cluster, status(group("c", 1, 2))], pod)[0] == 80


def test_a_lost_zones_pools_add_nothing_and_its_pods_come_first(ask):
    def after_loss(cluster, **spec):
        (found,) = ask.status(cluster, template=app(), survive=[ZONE], **spec)["failover"]
        return found["domain"], found["schedulableInstances"], found["unplacedPods"]

    assert after_loss(zones(2, 3, 9)) == ("a", 0, 3)
    assert after_loss(zones(2, 3, 9), **COUNTING) == ("c", 6, 0)
    assert after_loss(zones(1, 1, 9), **COUNTING) == ("c", 0, 3)


def test_a_lost_nodes_pool_still_grows(ask):
    (found,) = ask.status(zones(4), template=app(), survive=[HOST], **COUNTING)["failover"]

    assert (found["schedulableInstances"], found["unplacedPods"]) == (6, 0)


def test_a_loss_that_an_unknown_pool_may_cover_has_no_figure_of_zero(ask):
    cluster = [*zones(1, 9)[:-1], status(group("a", 1, 1), group("b", 1, 9), group("empty", 0, 5))]
    lines = series(ask, cluster, template=app(), minHeadroom=2, survive=[ZONE], **COUNTING)

    assert not [each for each in lines if each.startswith("capacity_probe_failover_instances")]
    assert 'severity="info"' in next(each for each in lines if each.startswith("capacity_probe_info"))


def test_expendable_pods_get_no_node_after_a_loss(ask):
    cluster = [*zones(3, 3), running("spare", "a", "950m", priority=-20), priority_class("low", -20)]
    (found,) = ask.status(cluster, template=app("4"), survive=[ZONE], **COUNTING)["failover"]

    assert (found["domain"], found["unplacedPods"]) == ("a", 1)
