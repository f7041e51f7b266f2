"""Does the quota match the nodes? As `pools` and the page tell it."""

import json
from pathlib import Path

import pytest

from exporter.outputs.pages import Pages
from tests.pools.test_usage import Pools, scraped
from tests.support import objects as o
from tests.support import queues as q
from tests.support.checking import run_pools
from tests.support.pools import agent, capacity_pool, group, members, node_pool, requirement, status

A100 = {"pool": "a100"}
CASES = Path(__file__).parents[1] / "cases" / "queues"


def gpu_nodes(count=2, labels=A100, prefix="gpu", **more):
    return [o.node(f"{prefix}-{n}", "32", labels=labels, more={o.GPU: "4"}, **more) for n in range(count)]


def a100(**quotas):
    quotas = {o.GPU if name == "gpu" else name: amount for name, amount in quotas.items()}
    return [q.flavor("a100", A100), q.cluster_queue("team", q.group(a100=quotas))]


class Flavors(Pools):
    def rows(self, objects, *fields):
        listed = json.loads(self.run(objects, "-o", "json").stdout)["flavorQuotas"]
        return {("+".join(row["flavors"]), row["resource"]): tuple(row[name] for name in fields) for row in listed}

    def only(self, objects, *fields):
        (row,) = self.rows(objects, *fields).values()
        return row

    def text(self, objects):
        return " ".join(self.run(objects).stdout.split())


@pytest.fixture
def flavors(tmp_path):
    return Flavors(tmp_path)


def test_a_cluster_without_kueue_is_told_nothing(flavors):
    assert json.loads(flavors.run(gpu_nodes(), "-o", "json").stdout).keys() == {"pools", "complete", "notes"}
    assert "flavor" not in flavors.text(gpu_nodes()).lower()


@pytest.mark.parametrize(("case", "verdict"), [("quota-above-nodes", "Exceeds"), ("plain-quota", "Fits")])
def test_the_recorded_clusters(case, verdict):
    listed = json.loads(run_pools("--from", CASES / case / "cluster.yaml", "-o", "json").stdout)["flavorQuotas"]
    assert [row["verdict"] for row in listed if row["resource"] == "cpu"] == [verdict]


def test_quota_is_summed_over_queues_and_cohorts(flavors):
    other = q.cluster_queue("other", q.group(a100={o.GPU: 3}), cohortName="all")
    cohort = q.kueue("Cohort", "all", spec={"resourceGroups": [q.group(a100={o.GPU: 2})]})
    cluster = [*gpu_nodes(), *gpu_nodes(3, {"pool": "t4"}, "t4"), *a100(gpu=5), other]
    assert flavors.only(cluster, "nodes", "quota", "nodesHold", "verdict") == (2, 8, 8, "Fits")
    assert flavors.only([*cluster, cohort], "quota", "excess", "verdict") == (10, 2, "Exceeds")
    text = flavors.text([*cluster, cohort])
    assert f"a100 2 {o.GPU} 10 8 - 2 too much" in text
    assert f"Flavor a100 has more quota for {o.GPU} than its nodes can hold." in text


def test_only_pods_outside_kueue_take_from_the_nodes(flavors):
    job_set = q.workload(q.job("set"), admitted_by="team", in_flavor="a100")
    job_set["metadata"]["ownerReferences"][0] |= {"kind": "JobSet", "apiVersion": "jobset.x-k8s.io/v1alpha2"}
    of_kueue = [
        *q.admitted(q.job(cpu="8"), ["gpu-0", "gpu-1"], in_flavor="a100"),
        job_set,
        o.running("of-set", "gpu-0", "2", owner=None, meta=o.owned_by("Job", "set-workers-0")),
        o.running("gated", "gpu-0", "2", {"kueue.x-k8s.io/managed": "true"}),
    ]
    outside = [o.running("logs", "gpu-0", "1", owner="DaemonSet"), o.running("web", "gpu-1", "4")]
    placeholder = o.running("pause", "gpu-1", "10", priority=-10)
    cluster = [*gpu_nodes(), *a100(cpu=64), *of_kueue, *outside, placeholder]
    assert flavors.only(cluster, "allocatable", "nodesHold", "excess") == (64, 59, 5)


def test_a_cordoned_node_holds_only_its_jobs_and_the_control_plane_none(flavors):
    control = o.node("control", "8", taints=[{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}])
    nodes = [o.node("a", "8"), o.node("b", "8", unschedulable=True), control]
    assert flavors.only([*nodes, *q.queue(16), *q.admitted(q.job(), ["a", "b"])], "nodes", "nodesHold") == (2, 9)


@pytest.mark.parametrize(("quota", "expected"), [(16, (8, 0, "FitsAfterGrowth")), (20, (8, 4, "Exceeds"))])
def test_quota_for_nodes_that_the_autoscaler_may_add_is_intended(flavors, quota, expected):
    pools = [capacity_pool(name, nodeSelector={"pool": name}, limits={"nodes": 4}) for name in ("a100", "t4")]
    cluster = [*gpu_nodes(), *gpu_nodes(1, {"pool": "t4"}, "t4"), *pools, *a100(gpu=quota)]
    assert flavors.only(cluster, "addable", "excess", "verdict") == expected


def test_a_pool_without_nodes_counts_less_its_daemon_sets(flavors):
    size = {"allocatable": {"cpu": "32", "memory": "64Gi", "pods": "110"}}
    empty = capacity_pool("a100", nodeSelector=A100, limits={"nodes": 2}, node=size)
    cluster = [o.node("a"), empty, agent("2"), *a100(cpu=64)]
    assert flavors.only(cluster, "nodes", "addable", "excess") == (0, 60, 4)


@pytest.mark.parametrize(
    "autoscaler", [status(group("mystery", 0, 5)), node_pool("any", None, requirement("pool", "a100", "t4"))]
)
def test_growth_that_is_not_known_is_no_excess(flavors, autoscaler):
    assert flavors.only([o.node("a"), autoscaler, *a100(gpu=8)], "excess", "verdict") == (None, "Unknown")


def test_a_pool_that_is_stuck_for_now_is_no_reason_to_lower_the_quota(flavors):
    cluster = [*members("workers"), status(group("workers", 1, 5, scale_up="Backoff")), *q.queue(12)]
    assert flavors.only(cluster, "scaling", "verdict") == ("Blocked", "Unknown")


def test_flavors_that_share_nodes_are_also_judged_together(flavors):
    def cluster(reserved):
        quotas = q.group(a100={o.GPU: 8}, reserved={o.GPU: reserved}, anywhere={o.GPU: 4})
        named = [q.flavor("a100", A100), q.flavor("reserved", A100), q.flavor("anywhere")]
        return [*gpu_nodes(), *gpu_nodes(3, {"pool": "t4"}, "t4"), *named, q.cluster_queue("team", quotas)]

    found = flavors.rows(cluster(4), "excess", "sharesNodesWith")
    assert {names: row for (names, _), row in found.items()} == {
        "a100": (0, ["anywhere", "reserved"]),
        "anywhere": (0, ["a100", "reserved"]),
        "reserved": (0, ["a100", "anywhere"]),
        "a100+reserved": (4, []),
    }
    assert "Flavors a100 and reserved share nodes, and together have more quota" in flavors.text(cluster(4))
    assert len(flavors.rows(cluster(0))) == 2


@pytest.mark.parametrize(
    ("quotas", "verdicts"),
    [
        ({"cpu": 1000, "gpu": 8}, ["NoLimit", "Fits"]),
        ({"cpu": 64, "memory": "1Ti"}, ["Fits", "NoLimit"]),
        ({"cpu": 100, "gpu": 8}, ["Exceeds", "Fits"]),
        ({"cpu": 64, "gpu": 100}, ["Fits", "Exceeds"]),
        ({"cpu": 1000}, ["Exceeds"]),
        ({"cpu": 10**6}, ["NoLimit"]),
        ({"cpu": 64, "example.com/credits": 5}, ["Fits", "NotOffered"]),
    ],
)
def test_a_huge_quota_for_a_side_resource_means_no_limit(flavors, quotas, verdicts):
    assert [verdict for (verdict,) in flavors.rows([*gpu_nodes(), *a100(**quotas)], "verdict").values()] == verdicts


def test_a_flavor_without_nodes_and_a_missing_flavor_are_named(flavors):
    text = flavors.text([o.node("a"), *a100(cpu=8, gpu=8), q.cluster_queue("lost", q.group(gone={"cpu": 1}))])
    assert "No node has the labels of flavor a100, so the jobs that Kueue admits there stay Pending." in text
    assert "ResourceFlavor gone does not exist, so a ClusterQueue that names it admits no job." in text


def test_the_page_has_the_same_rows(flavors):
    service = flavors.service([*gpu_nodes(), *a100(gpu=10)])
    scraped(service)
    page = Pages(service.store).pools_html(1)
    assert "2 too much" in page
    assert f"Flavor a100 has more quota for {o.GPU} than its nodes can hold." in page
