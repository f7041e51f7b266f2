"""The cause is the real one, and the advice is the least change that works."""

import pytest

from tests.support import objects as o
from tests.support import pools
from tests.support.planning import app, deployment, nodes

WEB = {"kind": "Deployment", "name": "web"}
SURGE_ONLY = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
MAKE_WAY = (
    "Set maxUnavailable: 1 in the update strategy, so that an old pod is removed before the first new one starts."
)


@pytest.mark.parametrize(("hard", "is_offered"), [("1", True), ("500m", False)])
def test_max_unavailable_is_offered_only_if_the_new_pod_would_then_be_admitted(advised, hard, is_offered):
    quota = o.quota({"requests.cpu": hard}, {"requests.cpu": "1"})
    _, steps = advised([*nodes(1), quota, *app("web", "n0", strategy=SURGE_ONLY)], workloadRef=WEB)
    assert steps[0] == f"In quota default/team, raise requests.cpu from {hard} to 2."
    assert (MAKE_WAY in steps) == is_offered


def test_the_fewest_cordons_are_lifted_and_no_node_is_added(advised, ask):
    cluster = [*nodes(3, unschedulable=True), o.node("open", "1")]
    _, steps = advised(cluster, template=o.template("2"), minHeadroom=3)
    assert steps == ["Uncordon n0 and n1. kubectl uncordon n0 n1"]
    (group,) = ask.pending([*cluster, o.pending("web-0", "3")])
    assert [remedy["kind"] for remedy in group["remedies"] if "Request" not in remedy["kind"]] == ["Uncordon"]


@pytest.mark.parametrize(
    ("most", "count_on", "step"),
    [
        (1, ["Autoscaler"], "Raise maxSize of pool workers to allow 1 node"),
        (1, [], "Raise maxSize of pool workers to allow 1 node"),
        (5, [], "Add Autoscaler to the probe's countOn, because the autoscaler adds about 1 node to pool workers"),
    ],
)
def test_nobody_is_told_to_add_a_node_that_the_autoscaler_decides_on(advised, ask, most, count_on, step):
    cluster = [*pools.members("workers"), pools.status(pools.group("workers", 1, most))]
    _, steps = advised(cluster, template=o.template("1"), minHeadroom=2, countOn=count_on)
    assert steps[0].startswith(step)
    assert not any(text.startswith("Add 1 node") for text in steps)
    (group,) = ask.pending([*cluster, o.pending("web-0", since=pools.ago().isoformat())])
    assert [remedy["kind"] for remedy in group["remedies"]] == ["PoolLimit" if most == 1 else "Autoscaler"]


@pytest.mark.parametrize(
    ("cpu", "spec", "problem"),
    [
        ("1", {"nodeSelector": {"pool": "genral"}}, "pool=genral; did you mean general?"),
        ("1", o.mounting("data"), "StorageClass 'disks' does not exist"),
        ("9", {}, "requests 9 cpu, and the largest node that it could use has 4"),
    ],
)
def test_a_mistake_is_named_alike_by_check_pending_and_plan(ask, plan, cpu, spec, problem):
    claim = o.manifest("PersistentVolumeClaim", "data", spec=o.claim_template()["spec"])
    other_class = o.manifest("StorageClass", "ssd", provisioner=o.DRIVER)
    cluster = [*nodes(2, labels={"pool": "general"}), claim, other_class]
    assert problem in ask.status(cluster, template=o.template(cpu, **spec), minHeadroom=1)["problem"]
    assert problem in ask.pending([*cluster, o.pending("web-0", cpu, **spec)])[0]["problem"]
    assert problem in plan.run(cluster, release=[deployment("web", 1, cpu, pod=spec)]).stdout


def short_of_quota(count):
    """So many workloads that each run one of their two replicas, under a quota that is used up."""
    cluster = [*nodes(2, "16"), o.quota({"requests.cpu": str(count)}, {"requests.cpu": str(count)})]
    for number in range(count):
        workload, pod = app(f"app{number}", "n0", strategy={"type": "Recreate"})
        workload["spec"]["replicas"] = 2
        cluster += [workload, pod]
    return cluster


def test_the_advised_quota_covers_every_workload_that_is_short_under_it(advised):
    first, *others = ({"workloadRef": {"kind": "Deployment", "name": f"app{number}"}} for number in range(7))
    _, steps = advised(short_of_quota(7), others, **first)
    assert steps == ["In quota default/team, raise requests.cpu from 7 to 14."]


def test_pods_that_a_quota_keeps_from_being_created_are_in_pending_and_in_a_bare_plan(ask, plan):
    groups = ask.pending(short_of_quota(3))
    assert [(group["workload"], group["state"], group["count"], group["reason"]) for group in groups] == [
        (f"deployment/app{number}", "NotCreated", 1, "Quota") for number in range(3)
    ]
    assert {group["remedies"][0]["quotas"][0]["hard"] for group in groups} == {"6"}
    assert plan.lacking(short_of_quota(3)) == {f"deployment/app{number}": (1, "Quota") for number in range(3)}


def test_nodes_for_a_spread_behind_other_pending_pods_are_no_more_than_all_of_them_need(ask):
    def waiting(name, count, **spec):
        meta, labels = o.owned_by("ReplicaSet", name), {"app": name}
        return [o.pending(f"{name}-{number}", "3", labels, meta=meta, **spec) for number in range(count)]

    cluster = [*nodes(3), *app("full", "n0 n1 n2", "4"), *waiting("batch", 30), *waiting("web", 3, **o.spread())]
    (group,) = (group for group in ask.pending(cluster) if group["count"] == 3)
    (remedy,) = (remedy for remedy in group["remedies"] if remedy["kind"] == "MoreNodes")
    assert remedy["nodes"] == {"n0": 11, "n1": 11, "n2": 11}


def test_beside_a_larger_quota_a_cordon_is_lifted_rather_than_a_node_added(advised):
    cluster = [o.node("n0", "1"), *(o.node(name, unschedulable=True) for name in ("n1", "n2")), *app("web", "n0")]
    _, steps = advised([*cluster, o.quota({"requests.cpu": "1"}, {"requests.cpu": "1"})], workloadRef=WEB)
    assert steps[0] == "In quota default/team, raise requests.cpu from 1 to 2. Uncordon n1 as well."
