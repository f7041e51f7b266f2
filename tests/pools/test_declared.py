"""CapacityPools, and what a new node is taken to be like."""

import pytest

from tests.support.objects import (
    GPU,
    HOST,
    ZONE,
    attach_limit,
    claim_template,
    owned_by,
    running,
    spread,
    storage_class,
)
from tests.support.pools import agent, app, capacity_pool, full, group, members, status

WORKERS = {"pool": "w"}
NODE = {"allocatable": {"cpu": "3900m", "memory": "14Gi"}}


def workers(count=1, **more):
    return members("w", count, key="pool", **more)


def declared(nodes=3, **spec):
    return capacity_pool(**{"nodeSelector": WORKERS, "limits": {"nodes": nodes}} | spec)


def test_a_declared_pool_grows_to_its_limits(ask):
    assert ask([*workers(), declared()]) == (6, "Limit", {"workers limits.nodes"})
    assert ask([*workers(), declared(limits={"nodes": 9, "memory": "40Gi"})]) == (3, "Limit", {"workers limits.memory"})
    assert ask([*workers(), declared()], None, "--max-nodes-total=2")[0] == 3


def test_the_declared_node_is_only_for_an_empty_pool(ask):
    huge = {"allocatable": {"cpu": "64", "memory": "256Gi"}}

    assert ask([*workers(), declared(node=huge)])[0] == 6
    assert ask([*full("other"), declared(node=NODE)], app(nodeSelector=WORKERS))[:2] == (9, "Estimate")
    assert "describe one in the CapacityPool's spec.node" in ask.problem([*full("other"), declared()])


def test_a_declared_node_has_the_clusters_platform_and_a_name_of_its_own(ask):
    linux = {"kubernetes.io/os": "linux"}
    cluster = [*full("other", labels=linux), declared(node=NODE)]

    assert ask(cluster, app(nodeSelector=linux, **spread(HOST)))[0] == 3


def test_it_ties_a_group_whose_limits_and_state_still_apply(ask):
    completed = declared(9, group="asg")

    assert ask([*workers(), status(group("asg", 1, 3)), completed], None, "--max-nodes-total=0") == (
        6,
        "Limit",
        {"workers maxSize"},
    )
    assert ask([*workers(), status(group("asg", 1, 30)), completed])[0] == 24
    assert ask([*workers(), status(group("asg", 1, 3, scale_up="Backoff")), completed])[0] == 0
    assert "no pool named 'asg' was discovered" in ask.problem([*workers(), completed])


def test_the_same_nodes_never_grow_twice(ask):
    discovered = [*members("a", labels=WORKERS), status(group("a", 1, 3))]
    everything = capacity_pool("all", nodeSelector={}, limits={"nodes": 3})

    assert ask([*discovered, declared(3)])[0] == 6
    assert ask([*discovered, declared(2)]) == (3, "Limit", {"workers limits.nodes"})
    assert ask([*workers(), *full("other"), declared(9), everything]) == (3, "Limit", {"all limits.nodes"})


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"limits": {"node": 3}}, "spec.limits: 'node' is not valid; did you mean nodes?"),
        ({"limits": {"nodes": -1}}, "spec.limits.nodes: must not be negative"),
        ({"limits": {"nodes": 2.5}}, "must be a whole number"),
        ({"limits": {"memory": 64}}, "did you leave out the unit"),
        ({"limits": {}}, "nodeSelector and limits are required"),
        ({"limit": {"nodes": 3}}, "did you mean limits?"),
        ({"nodeSelector": {"matchLabels": WORKERS}}, "expected text, got a map"),
        ({"taints": []}, "taints belongs under spec.node"),
        ({"node": {"allocatable": {"cpu": "4"}}}, "cpu and memory are required"),
        ({"node": NODE | {"labels": {"pool": "x"}}}, "contradicts spec.nodeSelector"),
        ({"node": NODE | {"taints": [{"key": "a", "effect": "NoSchedul"}]}}, "did you mean NoSchedule?"),
    ],
)
def test_a_slip_makes_the_pool_unknown_and_is_named(ask, spec, words):
    assert words in ask.problem([*workers(), declared(**spec)])


def test_a_slip_in_a_completion_does_not_leave_the_group_uncapped(ask):
    cluster = [*members("a"), status(group("a", 1, 50)), capacity_pool(group="a", limits={"node": 2})]

    assert "did you mean nodes?" in ask.problem(cluster)


def test_a_slip_in_the_kind_is_an_error(ask):
    result = ask.run([declared() | {"kind": "CapacityPol"}], "deployment/web")

    assert (result.exit_code, "did you mean CapacityPool?" in result.stderr) == (2, True)


def test_two_versions_of_one_pool_make_it_unknown(ask):
    assert "CapacityPool workers: differs from the object of the same name" in ask.problem(
        [*workers(), declared(3), declared(30)]
    )


def test_absurd_sizes_do_not_overflow(ask):
    node = {"allocatable": dict.fromkeys(("cpu", "memory", "pods"), "9E")}
    count, basis, _ = ask([*full("other"), declared(limits={"nodes": "9E", "cpu": "9E"}, node=node)], app("1m", "1Mi"))

    assert (count > 10**9, basis) == (True, "Estimate")


def test_a_new_node_brings_its_static_pods_and_the_daemon_sets_that_select_it(ask):
    static = running("proxy", "w-m-x-0", "1", meta=owned_by("Node", "w-m-x-0"))
    elsewhere = agent("2", nodeSelector={"pool": "other"})
    elsewhere["metadata"]["name"] = "elsewhere"

    assert ask([*workers(), static, elsewhere, declared()])[0] == 4


def test_daemon_pods_stand_in_for_a_daemon_set_that_is_not_known(ask):
    daemon = running("logs-1", "w-m-x-0", "1", meta=owned_by("DaemonSet", "logs"))

    assert ask([*workers(), daemon, declared()])[:2] == (4, "Limit")


def test_passing_taints_and_unhealthy_members_are_not_copied(ask):
    leaving = [{"key": "DeletionCandidateOfClusterAutoscaler", "effect": "NoSchedule"}]
    broken = full(
        "broken", "L", labels=WORKERS, taints=[{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]
    )

    assert ask([*workers(taints=leaving), *broken, declared(4)])[:2] == (6, "Limit")
    assert ask([*broken, declared(3)])[:2] == (14, "Estimate")


def test_what_was_done_to_one_member_by_hand_is_not_copied(ask):
    special = full("special", labels=WORKERS | {"disk": "ssd"})
    cluster = [*special, *workers(), declared(4)]

    assert ask(cluster)[:2] == (6, "Limit")
    assert ask(cluster, app(nodeSelector={"disk": "ssd"}))[0] == 0
    avoiding = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "disk", "operator": "DoesNotExist"}]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": avoiding}}
    assert ask(cluster, app(affinity=affinity))[:2] == (6, "Estimate")


def test_the_least_allocatable_of_a_type_counts(ask):
    cluster = [*workers(2), declared(3)]
    cluster[2]["status"]["allocatable"]["cpu"] = "3100m"

    assert ask(cluster)[0] == 2


def test_a_pool_over_several_zones_or_sizes_is_an_estimate(ask):
    assert ask([*workers(zone="a"), *workers(zone="b"), declared(6)], app(nodeSelector={ZONE: "a"}))[1] == "Estimate"
    assert ask([*workers(), *workers(size="L"), declared(4)])[:2] == (6, "Estimate")


def test_a_new_node_has_its_originals_devices_and_attach_limit(ask):
    volumes = [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": claim_template()["spec"]}}}]
    cluster = [*workers(zone="a", more={GPU: "1"}), declared(11), storage_class()]

    assert ask(cluster, app(more={GPU: "1"}))[0] == 10
    assert ask(cluster, app(volumes=volumes))[0] == 30
    assert ask([*cluster, attach_limit("w-m-a-0", 2)], app(volumes=volumes))[0] == 20
