"""Cluster Autoscaler's status, its ties to nodes, and the limits over all its groups."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exporter.model.autoscaling import StatusConfigMap
from exporter.model.kinds import AUTOSCALER_STATUS
from exporter.model.meta import convert
from exporter.pools.status import read_status
from tests.support.objects import GPU, ZONE, manifest, owned_by, priority_class
from tests.support.pools import (
    GROUP,
    app,
    capacity_pool,
    capacity_quota,
    full,
    go_time,
    group,
    members,
    status,
    status_map,
    text_status,
)

NO_LIMITS = "--max-nodes-total=0"
GKE = "https://www.googleapis.com/compute/v1/projects/p/zones/{}/instanceGroups/{}-grp"
AZURE = "azure:///subscriptions/0/resourceGroups/mc/providers/Microsoft.Compute/"
UUID = "1ac5e0f2-77aa-4b7c-9d21-0123456789ab"
CAPACITY = "capacity.cluster-autoscaler.kubernetes.io"


def cluster_api(kind, name):
    named = {"owner-kind": kind, "owner-name": name, "cluster-namespace": "fleet"}
    return {f"cluster.x-k8s.io/{key}": value for key, value in named.items()}


# For a pool's name: its group's name, and what marks a node of it.
PLATFORMS = {
    "aks": lambda pool: (
        f"aks-{pool}-1029-vmss",
        {"providerID": f"{AZURE}virtualMachineScaleSets/AKS-{pool}-1029-VMSS/virtualMachines/0"},
    ),
    "aks with plain VMs": lambda pool: (
        f"{pool}/m",
        {"providerID": f"{AZURE}virtualMachines/vm0", "labels": {"kubernetes.azure.com/agentpool": pool}},
    ),
    "gke": lambda pool: (GKE.format("z", f"gke-c-{pool}-1a2b"), {"providerID": f"gce://p/z/gke-c-{pool}-1a2b-x7k2"}),
    "eks": lambda pool: (f"eks-{pool}-{UUID}", {"labels": {"eks.amazonaws.com/nodegroup": pool}}),
    "eksctl": lambda pool: (
        f"eksctl-shop-nodegroup-{pool}-NodeGroup-1A2B3C",
        {"labels": {"alpha.eksctl.io/nodegroup-name": pool, "alpha.eksctl.io/cluster-name": "shop"}},
    ),
    "digitalocean": lambda pool: (pool, {"labels": {GROUP: pool}}),
    "hetzner": lambda pool: (pool, {"name": f"{pool}-5f3a9c0de1b27788", "providerID": "hcloud://123"}),
    "a MachineDeployment": lambda pool: (
        f"MachineDeployment/fleet/{pool}",
        {"annotations": cluster_api("MachineSet", f"{pool}-x7k2p")},
    ),
    "a MachineSet": lambda pool: (f"MachineSet/fleet/{pool}", {"annotations": cluster_api("MachineSet", pool)}),
    "a MachinePool": lambda pool: (f"MachinePool/fleet/{pool}", {"annotations": cluster_api("MachinePool", pool)}),
    "openshift": lambda pool: (
        f"MachineSet/openshift-machine-api/{pool}",
        {"annotations": {"machine.openshift.io/machine": f"openshift-machine-api/{pool}-x7k2p"}},
    ),
}


def marked(default_name, size="M", *, name=None, annotations=None, **marks):
    node, pod = full(name or default_name, size, **marks)
    node["metadata"]["annotations"] = annotations or {}
    return [node, pod]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_each_platform_ties_by_whole_names(ask, platform):
    (web, web_marks), (web_2, web_2_marks) = map(PLATFORMS[platform], ("web", "web-2"))
    cluster = [*marked("one", **web_marks), *marked("two", **web_2_marks), status(group(web, 1, 2), group(web_2, 1, 4))]

    assert ask(cluster, None, NO_LIMITS)[:2] == (12, "Limit")
    assert ask(cluster)[1] == ("Limit" if platform.startswith(("aks", "gke", "digitalocean")) else "Estimate")
    assert sorted((each["nodes"], each["nodesLeft"]) for each in ask.pools(cluster).values()) == [(1, 1), (1, 3)]


def test_machine_objects_outrank_the_names(ask):
    in_fleet, in_openshift = {"namespace": "fleet"}, {"namespace": "openshift-machine-api"}
    cluster = [
        *marked("one", annotations=cluster_api("MachineSet", "adopted")),
        *marked("two", annotations={"machine.openshift.io/machine": "openshift-machine-api/adopted"}),
        manifest(
            "MachineSet",
            "adopted",
            in_fleet | owned_by("MachineDeployment", "md"),
            apiVersion="cluster.x-k8s.io/v1beta1",
        ),
        manifest(
            "Machine", "adopted", in_openshift | owned_by("MachineSet", "ms"), apiVersion="machine.openshift.io/v1beta1"
        ),
        status(group("MachineDeployment/fleet/md", 1, 2), group("MachineSet/openshift-machine-api/ms", 1, 3)),
    ]

    assert ask(cluster, None, NO_LIMITS)[:2] == (9, "Limit")


def test_cluster_api_describes_a_group_at_zero(ask):
    said = {
        "cpu": "4",
        "memory": "16Gi",
        "gpu-type": GPU,
        "gpu-count": "2",
        "labels": "pool=gpu",
        "taints": "a=b:NoSchedule",
    }
    meta = {"namespace": "fleet", "annotations": {f"{CAPACITY}/{key}": value for key, value in said.items()}}
    deployment = manifest("MachineDeployment", "gpu", meta, apiVersion="cluster.x-k8s.io/v1beta1")
    cluster = [*full("other"), deployment, status(group("MachineDeployment/fleet/gpu", 0, 3))]
    tolerant = app(more={GPU: "1"}, nodeSelector={"pool": "gpu"}, tolerations=[{"key": "a", "value": "b"}])

    assert ask(cluster, tolerant)[:2] == (6, "Estimate")
    assert ask(cluster, app(more={GPU: "1"})) == (0, "Limit", {"NoPool"})
    deployment["metadata"]["annotations"][f"{CAPACITY}/memory"] = "lots"
    assert "group: MachineDeployment/fleet/gpu` and a node" in ask.problem(cluster)


def test_openshift_gives_a_group_at_zero_its_limits_and_its_cutoff(ask):
    annotations = {"machine.openshift.io/vCPU": "4", "machine.openshift.io/memoryMb": "16384"}
    meta = {"namespace": "openshift-machine-api", "annotations": annotations}
    limits = {"resourceLimits": {"cores": {"min": 0, "max": 12}}, "podPriorityThreshold": -1}
    cluster = [
        *full("other"),
        manifest("MachineSet", "ms", meta, apiVersion="machine.openshift.io/v1beta1"),
        manifest("ClusterAutoscaler", "default", apiVersion="autoscaling.openshift.io/v1", spec=limits),
        status(group("MachineSet/openshift-machine-api/ms", 0, 9), namespace="openshift-machine-api"),
        priority_class("low", -5),
    ]

    assert ask(cluster) == (6, "Estimate", {"cores-total"})
    assert ask(cluster, app(priorityClassName="low"))[0] == 0
    assert ask(cluster, app(priorityClassName="low"), "--expendable-pods-priority-cutoff=-5")[0] == 6


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (lambda: status(group("a", 2, 5), minutes_ago=11), "was last written at"),
        (lambda: text_status(group("a", 2, 5), minutes_ago=11), "was last written at"),
        (
            lambda: status_map(status(group("a", 2, 5))["data"]["status"].partition("time:")[0], written="?"),
            "does not say when",
        ),
        (lambda: status_map(f"time: {go_time()}\nautoscalerStatus: Initializing\n"), "is starting"),
        (lambda: status_map(f"Cluster-autoscaler status at {go_time()}:\nInitializing"), "is starting"),
        (lambda: status_map("nodeGroups: [{"), "status is in an unknown format"),
        (lambda: status_map(""), "status is in an unknown format"),
        (lambda: status(group("a", 2, "many")), "cannot be read"),
        (lambda: status_map(text_status(group("a", 2, 55))["data"]["status"].partition("5))")[0]), "cannot be read"),
        (lambda: status_map("") | {"data": {"status": 5}}, "data.status: Expected `str`, got `int`"),
        (
            lambda: status(group(f"eks-{UUID}", 2, 5)),
            f"0 could be matched to this node group; declare a CapacityPool with `group: eks-{UUID}`",
        ),
        (lambda: status(group("a", 7, 9)), "reports 7 nodes, but 2 could be matched"),
        (lambda: status(group("a", 2, 5), group("a", 2, 6)), "match another node group too"),
    ],
)
def test_what_cannot_be_known_is_neither_zero_nor_plenty(ask, source, words):
    assert words in ask.problem([*members("a", 2), source()])


def test_the_status_may_be_in_flow_style_with_null_times_and_windows_line_ends(ask):
    lines = [
        f"time: {go_time()[:19]} +0000 UTC",
        "autoscalerStatus: Running",
        "nodeGroups:",
        "- scaleUp: {status: NoActivity, backoffInfo: {}, lastTransitionTime: null}",
        "  health: {status: Healthy, nodeCounts: {registered: {total: 1}},",
        '    lastProbeTime: "2026-03-02T09:15:04Z", cloudProviderTarget: 1, maxSize: 3}',
        "  name: a",
    ]

    assert ask([*members("a"), status_map("\r\n".join(lines), written="?")]) == (6, "Limit", {"a maxSize"})


def test_an_old_status_can_be_believed(ask):
    cluster = [*members("a", 2), status(group("a", 2, 5), minutes_ago=60)]

    assert ask(cluster, None, "--max-status-age=0")[0] == ask(cluster, None, "--max-status-age=1h30m")[0] == 9
    assert ask(cluster, None, "--max-status-age=3000")[0] is None


def test_the_known_part_stands_beside_an_unknown_pool(ask):
    cluster = [*members("a"), status(group("a", 1, 2), group("empty", 0, 5))]

    assert ask(cluster) == (3, "AtLeast", {"a maxSize", "empty Unknown"})


def test_an_unknown_pool_that_cannot_serve_changes_nothing(ask):
    at_its_limit = [*members("a"), status(group("a", 1, 2), group("empty", 0, 0), group("untied", 3, 3))]
    tainted = members("a", taints=[{"key": "gpu", "effect": "NoSchedule"}])

    assert ask(at_its_limit) == (3, "Limit", {"a maxSize"})
    assert ask([*tainted, status(group("a", 1, 5), minutes_ago=20)]) == (0, "Limit", {"NoPool"})


@pytest.mark.parametrize("write", [status, text_status])
@pytest.mark.parametrize(("cluster_wide", "own"), [("Unhealthy", "Healthy"), ("Healthy", "Unhealthy")])
def test_an_unhealthy_cluster_or_group_does_not_grow(ask, write, cluster_wide, own):
    cluster = [*members("a"), write(group("a", 1, 5, health=own), health=cluster_wide)]

    assert ask(cluster) == (0, "Limit", {"a Backoff"})


def test_a_backoff_gives_its_code_and_not_the_clouds_message(ask):
    pool = ask.pools([*members("a"), status(group("a", 1, 5, scale_up="Backoff"))])["a"]

    assert (pool["state"], pool["nodesLeft"]) == ("Blocked", 4)
    assert "QUOTA_EXCEEDED" in pool["message"]
    assert "1234" not in pool["message"]


@pytest.mark.parametrize(("nodes", "target", "left", "on_order"), [(3, 2, 2, 0), (3, 9, 0, 6), (7, 7, 0, 0)])
def test_the_larger_of_the_target_and_the_members_counts(ask, nodes, target, left, on_order):
    cluster = [*members("a", nodes), status(group("a", nodes, 5, target=target))]

    assert (ask.pools(cluster)["a"]["nodesLeft"], ask(cluster)[0]) == (left, 3 * (left + on_order))


def on_gke(*maximums):
    cluster, groups = [], []
    for zone, most in zip("abc", maximums, strict=False):
        base = f"gke-c-web-{zone}1b2"
        cluster += full(f"{base}-x7k2", zone=zone, providerID=f"gce://p/{zone}/{base}-x7k2", labels={"pool": "web"})
        groups.append(group(GKE.format(zone, base), 1, most))
    return [*cluster, status(*groups)]


def test_gke_does_not_always_state_the_real_maximum(ask):
    in_all_zones = capacity_pool("web", nodeSelector={"pool": "web"}, limits={"nodes": 6})

    assert "GKE does not report the pool's real maximum" in ask.problem(on_gke(1000))
    assert ask([*on_gke(1000), capacity_pool(group="gke-c-web-a1b2-grp", limits={"nodes": 3})])[:2] == (6, "Limit")
    assert ask([*on_gke(1000, 1000), in_all_zones])[:2] == (12, "Estimate")
    assert ask(on_gke(6, 6, 6))[:2] == (45, "Estimate")
    assert ask([*on_gke(6, 6, 6), in_all_zones]) == (9, "Estimate", {"web limits.nodes"})


@pytest.mark.parametrize(
    ("flag", "count", "limit"),
    [
        ("--max-nodes-total=5", 3, "max-nodes-total"),
        ("--cores-total=8:27", 6, "cores-total"),
        ("--memory-total=0:112", 9, "memory-total"),
        ("--max-nodes-total=1", 0, "max-nodes-total"),
    ],
)
def test_cluster_limits_count_unmanaged_nodes_and_those_on_order(ask, flag, count, limit):
    cluster = [*members("a", 2), *full("unmanaged"), status(group("a", 2, 50, target=3))]

    assert ask(cluster, None, flag) == (count + 3, "Estimate", {limit})  # with the room of the node on order


@pytest.mark.parametrize("version", ["v1alpha1", "v1beta1"])
def test_a_capacity_quota_caps_the_nodes_that_it_selects(ask, version):
    cluster = [*members("a", zone="a"), *members("b", zone="b"), status(group("a", 1, 9), group("b", 1, 2))]

    assert ask([*cluster, capacity_quota({"cpu": "12"}, {ZONE: "a"}, version=version)])[0] == 6 + 3
    assert ask([*cluster, capacity_quota({"nodes": 3}, version=version)])[::2] == (3, {"CapacityQuota team: nodes"})
    assert ask([*cluster, capacity_quota({"nodes": 3}, valid="False", version=version)])[0] == 27


@pytest.mark.parametrize(
    "flag", ["--cores-total=lots", "--memory-total=9:1", "--max-status-age=soon", "--autoscaler-namespace=a/b"]
)
def test_a_bad_setting_is_named(ask, flag):
    result = ask.run([], "deployment/web", flag)

    assert result.exit_code == 2
    assert flag.partition("=")[0] in result.stderr


def test_only_the_named_config_map_is_read(ask):
    cluster = [
        *members("a"),
        status(group("a", 1, 2), name="ca", namespace="ops"),
        manifest("ConfigMap", "x", data=[1]),
    ]

    assert "pools" not in ask.answer(cluster)
    assert ask(cluster, None, "--status-config-map-name=ca")[0] == 3
    assert "pools" not in ask.answer(cluster, None, "--status-config-map-name=ca", "--autoscaler-namespace=other")


@pytest.mark.parametrize("write", [status, text_status])
def test_new_times_invalidate_nothing(ask, write):
    state = ask.state([write(group("a", 1, 2), minutes_ago=20)])
    before = state.snapshot()

    state.put(AUTOSCALER_STATUS, convert(write(group("a", 1, 2)), StatusConfigMap))
    assert state.snapshot()[AUTOSCALER_STATUS] is before[AUTOSCALER_STATUS]
    assert state.snapshot().pool_sources != before.pool_sources
    state.put(AUTOSCALER_STATUS, convert(write(group("a", 1, 3)), StatusConfigMap))
    assert state.snapshot()[AUTOSCALER_STATUS] is not before[AUTOSCALER_STATUS]


@given(st.sampled_from([status, text_status]), st.integers(0, 1_200), st.integers(0, 40), st.text(max_size=3))
def test_a_damaged_status_never_raises(write, start, length, filling):
    text = write(group("a", 2, 5), group("b", 0, 3, scale_up="Backoff"))["data"]["status"]
    damaged = convert(status_map(text[:start] + filling + text[start + length :]), StatusConfigMap)

    found = read_status(damaged.dated_once())

    assert not (found.problem and found.groups)
