"""Pods that leave free their devices, pods that are placed take them, and clones get their node's slices."""

import random

import numpy as np
import pytest

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.model.config import ClusterConfig
from exporter.model.meta import pack, unpack
from exporter.model.pod import Pod, PodMeta, PodSpec
from exporter.model.version import Version
from exporter.probes.pipeline import evaluate
from exporter.probes.spec import read_probe
from tests.conformance.generator import generate_with_devices
from tests.support.asking import condition
from tests.support.devices import (
    COMMON_GPU,
    OWN_GPU,
    allocated,
    device_class,
    gpu_template,
    held_by,
    made_for,
    on_nodes,
    request,
    resource_claim,
    resource_slice,
)
from tests.support.generated.seeds import scaled
from tests.support.objects import (
    GPU,
    ZONE,
    container,
    node,
    pending,
    pod,
    priority_class,
    probe,
    quota,
    running,
    template,
)
from tests.support.planning import app, daemon_set, deployment
from tests.support.pools import capacity_pool

NO_DEVICE = "0/2 nodes are available: 2 cannot allocate all claims."


def two_zones_sharing(devices):
    nodes = node("a", "100", "x"), node("b", "100", "y")
    return [*nodes, device_class(), gpu_template(), resource_slice("all", devices, allNodes=True)]


def gpu_nodes(devices=2, **zones):
    slices = [resource_slice(each, devices) for each in zones]
    return [*(node(name, "100", zone) for name, zone in zones.items()), *slices, device_class(), gpu_template()]


def holder(name, on, *devices, pool=None, **spec):
    return [running(name, on, **OWN_GPU, **spec), held_by(name, None if pool else on, *devices, pool=pool)]


def after_loss(ask, objects, **claims):
    (figure,) = ask.status(objects, template=template(**claims), survive=[ZONE])["failover"]
    return figure["schedulableInstances"], figure["unplacedPods"]


def test_displaced_pods_take_the_devices_that_are_left(ask):
    objects = [
        *gpu_nodes(4, a="x", b="y"),
        *holder("one", "a", "gpu-0"),
        *holder("two", "a", "gpu-1"),
        *holder("three", "b", "gpu-0"),
    ]
    assert ask.count(objects, pod(**OWN_GPU)) == 5
    assert after_loss(ask, objects, **OWN_GPU) == (1, 0)


def test_a_displaced_pod_without_a_device_is_unplaced(ask):
    objects = [*gpu_nodes(1, a="x", b="y"), *holder("one", "a", "gpu-0"), *holder("two", "b", "gpu-0")]
    assert after_loss(ask, objects)[1] == 1


def test_a_lost_pod_frees_its_device_in_a_pool_that_spans_zones(ask):
    objects = two_zones_sharing(3)
    objects += [*holder("one", "a", "gpu-0", pool="all"), *holder("two", "b", "gpu-1", pool="all")]
    assert after_loss(ask, objects, **OWN_GPU) == (1, 0)


def test_a_claim_that_pods_share_moves_with_them_and_takes_one_device(ask):
    users = [running(each, "a", **COMMON_GPU) for each in ("one", "two")]
    objects = [*gpu_nodes(3, a="x", b="y"), *users, allocated("common", "a", "gpu-0", users=["one", "two"])]
    assert after_loss(ask, objects, **OWN_GPU) == (2, 0)


def test_a_claim_stays_while_one_of_its_pods_does(ask):
    objects = two_zones_sharing(2)
    objects += [running("one", "a", owner=None, **COMMON_GPU), running("two", "b", owner=None, **COMMON_GPU)]
    objects.append(allocated("common", None, "gpu-0", pool="all", users=["one", "two"]))
    assert ask.count(objects, pod(**OWN_GPU), "--exclude-nodes=a") == 1
    assert ask.count([*objects, node("c")], pod(**OWN_GPU), "--exclude-nodes=a,b") == 2


def test_a_clone_has_its_nodes_devices_all_free(ask):
    objects = [*gpu_nodes(4, a="x"), *holder("one", "a", "gpu-0", "gpu-1", "gpu-2")]
    assert ask.count(objects, pod(**OWN_GPU), "--add-nodes=a:2") == 1 + 2 * 4
    assert ask.count([*objects, daemon_set("agent", pod=OWN_GPU)], pod(**OWN_GPU), "--add-nodes=a:2") == 1 + 2 * 3


def test_a_clone_adds_nothing_to_a_shared_pool(ask):
    objects = [node("a", "100", "x"), device_class(), gpu_template(), resource_slice("x", 3, **on_nodes(ZONE, "x"))]
    assert ask.count(objects, pod(**OWN_GPU), "--add-nodes=a:2") == 3


def test_pending_pods_take_a_clones_devices_first(ask):
    waiting = [pending(f"waiting-{each}", said=NO_DEVICE, **OWN_GPU) for each in range(3)]
    objects = [*gpu_nodes(2, a="x"), *holder("one", "a", "gpu-0", "gpu-1"), *waiting]
    status = ask.json(objects, pod(**OWN_GPU), "--add-nodes=a:2")
    assert (status["replicas"], status["exact"]) == (1, True)


def test_an_extended_resource_is_taken_from_devices_too(ask):
    asking = {"containers": [container() | {"resources": {"limits": {GPU: "1"}}}]}
    objects = [
        node("a", "9", "x"),
        node("b", "9", "y"),
        device_class(extendedResourceName=GPU),
        resource_slice("a", 3),
        resource_slice("b", 3),
    ]
    objects += [running("one", "a", **asking), held_by("one", "a", "gpu-0")]
    assert after_loss(ask, objects, **asking) == (2, 0)


def test_no_pod_is_preempted_for_its_device(ask):
    objects = [*gpu_nodes(2, a="x"), priority_class("high", 10), *holder("low", "a", "gpu-0")]
    status = ask.status(objects, template=template(priorityClassName="high", **OWN_GPU), countOn=["Preemption"])
    assert (status["headroomInstances"], condition(status, "Exact")[0]) == (1, "True")


def test_a_pools_new_nodes_are_taken_to_have_a_members_devices(ask):
    objects = [
        *gpu_nodes(4, a="x"),
        *holder("one", "a", "gpu-0"),
        capacity_pool(nodeSelector={ZONE: "x"}, limits={"nodes": 3}),
    ]
    objects += [pending(f"waiting-{each}", said=None, **OWN_GPU) for each in range(5)]
    status = ask.status(objects, template=template(**OWN_GPU))
    assert (status["scalableInstances"], status["scaleBasis"]) == (3 + 2 * 4 - 5, "Estimate")


def test_a_pending_pod_is_explained_by_its_class_and_mended_by_a_node_that_has_it(ask):
    objects = [
        node("plain", "200"),
        *gpu_nodes(1, a="x"),
        *holder("one", "a", "gpu-0"),
        pending("waiting", said=NO_DEVICE, **OWN_GPU),
    ]
    (group,) = ask.pending(objects)
    assert (group["reason"], group["resource"]) == ("InsufficientDevices", "gpu")
    assert [each["nodes"] for each in group["remedies"]] == [{"a": 1}]


def test_a_pending_pod_asks_for_what_its_own_claim_says(ask):
    own = resource_claim("waiting-gpu", request(count=3), meta=made_for("waiting"))
    (group,) = ask.pending([*gpu_nodes(2, a="x", b="y"), own, pending("waiting", said=NO_DEVICE, **OWN_GPU)])
    assert (group["state"], group["reason"]) == ("Refused", "InsufficientDevices")


def trainer(on):
    objects = app("train", on, pod=OWN_GPU)
    hosts = on.split()
    return objects + [
        held_by(f"train-{index}", each, f"gpu-{hosts[:index].count(each)}") for index, each in enumerate(hosts)
    ]


def test_a_scenario_runs_out_of_devices(plan):
    objects = [*gpu_nodes(2, a="x", b="y"), *trainer("a b")]
    assert plan.verdict(objects, "--scale", "deployment/train=4") == "Fits"
    assert plan.lacking(objects, "--scale", "deployment/train=6") == {"deployment/train": (2, "gpu")}
    assert plan.verdict(objects, "--lose", ZONE) == "Fits"
    assert plan.lacking(objects, "--scale", "deployment/train=3", "--lose", ZONE) == {"deployment/train": (1, "gpu")}


def test_an_upgrade_gets_the_devices_of_each_node_that_comes_back(plan):
    objects = [*gpu_nodes(2, a="x", b="y", c="z"), *trainer("a a b b")]
    assert plan.verdict(objects, "--drain", "a,b,c", "--batch", "1") == "Fits"
    assert plan.lacking(objects, "--drain", "a,b") == {"deployment/train": (2, "gpu")}


def test_a_release_brings_its_own_template_and_is_charged_for_its_claims(plan):
    cluster = [each for each in gpu_nodes(4, a="x") if each["kind"] != "ResourceClaimTemplate"]
    release = [gpu_template(request(count=2)), deployment("train", 2, pod=OWN_GPU)]
    assert plan.verdict(cluster, release=release) == "Fits"
    assert plan.lacking([*cluster, quota({"gpu.deviceclass.resource.k8s.io/devices": "3"})], release=release) == {
        "deployment/train": (1, "Quota")
    }


@pytest.mark.parametrize("version", ["1.34.3", "1.36.2"])
def test_an_exact_count_is_what_binding_copies_in_any_order_gives(ask, version):
    compared = 0
    for seed in range(scaled(150)):
        case, chance = generate_with_devices(seed), random.Random(seed)
        config = ClusterConfig(
            Version(version, *map(int, version.split(".")[1:]), gates=frozenset((each, True) for each in case.gates))
        )
        snapshot = ask.state(case.cluster, config).snapshot()
        written = probe(namespace="shop", template={key: case.pod[key] for key in ("metadata", "spec")})
        answer = None if case.scheduler else evaluate(read_probe(written), snapshot).answer
        if not answer or answer.doubts:
            continue
        what_if, candidate, placed = WhatIf(snapshot), answer.pod, 0
        stored = Pod(PodMeta("", "shop", candidate.labels), unpack(pack(candidate.spec), PodSpec))
        for row in what_if.create_pods([stored] * (answer.fitting + 1)):
            nodes = np.flatnonzero(Fit(CycleState(what_if.snapshot, candidate, Diagnostics(), Budget())).feasible)
            if not len(nodes):
                break
            what_if.bind([row], [chance.choice(nodes.tolist())])
            placed += 1
        assert placed == answer.fitting, seed
        compared += bool(placed and candidate.spec.resource_claims)
    assert compared >= scaled(30)
