"""What the recorded cases do not show: other versions, unknown kinds, and what the answer says."""

import json

import pytest

from exporter.model.kinds import RESOURCE_SLICES
from tests.support.asking import condition, split
from tests.support.checking import check
from tests.support.devices import (
    ATTRIBUTES,
    COMMON_GPU,
    OWN_GPU,
    allocated,
    device,
    device_class,
    gpu_template,
    on_nodes,
    request,
    resource_claim,
    resource_slice,
)
from tests.support.objects import GPU, ZONE, container, node, pod, quota, spread, template

V134, V135, V136 = (f"--kubernetes-version={each}" for each in ("1.34.3", "1.35.4", "1.36.2"))
BASE = [node("a", "100", "x"), node("b", "100", "y"), device_class()]
LARGE = f'{ATTRIBUTES}.size == "large"'


def exactly(ask, objects, subject, *flags):
    status = ask.json(objects, subject, *flags)
    assert status["exact"], status["inexactBecause"]
    return status["replicas"]


def with_gpus(count=1, resource=GPU, **spec):
    return pod(
        containers=[container() | {"resources": {"requests": {"cpu": "1"}, "limits": {resource: str(count)}}}], **spec
    )


def test_the_answer_names_the_class_that_runs_out(ask):
    links = resource_slice("a", 2, name="links", driver="link.example")
    link = device_class("link", selectors=[{"cel": {"expression": 'device.driver == "link.example"'}}])
    objects = [node("a", "100"), device_class(), link, links, resource_slice("a", 7)]
    objects.append(gpu_template(request(count=2), request(name="nic", deviceClassName="link")))

    status = ask.status(objects, template=template(**OWN_GPU))
    assert (status["schedulableInstances"], status["limitedBy"]) == (2, "link")
    assert "request nic asks for 1 of class link, 0 free" in ask.run(objects, pod(**OWN_GPU), "--explain").stdout


def test_nodes_short_of_different_classes_are_one_entry_of_the_message(ask):
    link = device_class("link", selectors=[{"cel": {"expression": 'device.driver == "link.example"'}}])
    objects = [*BASE, link, resource_slice("a", 1), resource_slice("b", 1, driver="link.example")]
    objects.append(gpu_template(request(), request(name="nic", deviceClassName="link")))
    assert ask.json(objects, pod(**OWN_GPU))["failReason"]["failMessage"].endswith(": 2 cannot allocate all claims.")


@pytest.mark.parametrize(("claims", "words"), [(OWN_GPU, 'template "gpu" not found'), (COMMON_GPU, "could not find")])
def test_a_missing_claim_or_template_stops_the_pod(ask, claims, words):
    status = ask.json([*BASE, resource_slice("a", 2)], pod(**claims))
    assert (status["replicas"], status["exact"]) == (0, True)
    assert words in status["failReason"]["failMessage"]


def test_a_claim_is_reserved_for_at_most_256_pods(ask):
    objects = [*BASE, resource_slice("all", 1, allNodes=True)]
    objects.append(allocated("common", None, "gpu-0", pool="all", users=[f"p{each}" for each in range(250)]))
    status = ask.json(objects, pod(**COMMON_GPU))
    assert (status["replicas"], status["exact"]) == (6, True)
    assert status["failReason"]["failMessage"].startswith('running PreBind plugin "DynamicResources"')


def test_copies_follow_an_unallocated_claim_as_far_as_its_devices_reach(ask):
    objects = [node("a", "2", "x"), node("b", "3", "x"), node("c", "9", "y"), device_class(), resource_claim("common")]
    status = ask.json([*objects, resource_slice("x", 1, **on_nodes(ZONE, "x"))], pod(**COMMON_GPU))
    assert (split(status), status["exact"]) == ({"a": 2, "b": 3}, True)


def test_hundreds_of_racks_with_a_pool_each_are_exact_beside_a_spread(ask):
    nodes = [node(f"n{each}", "100", "xy"[each % 2], labels={"rack": f"r{each // 2}"}) for each in range(400)]
    slices = [resource_slice(f"r{each}", 5, **on_nodes("rack", f"r{each}")) for each in range(200)]
    objects = [*nodes, device_class(), *slices, gpu_template(request(count=2))]
    assert exactly(ask, objects, pod(**OWN_GPU)) == 400
    assert ask.count(objects, pod(**OWN_GPU, **spread())) == 400


def test_many_nodes_that_compete_for_one_pool_get_a_total_that_is_reached(ask):
    nodes = [node(f"n{each}", "100") for each in range(30)]
    slices = [resource_slice("all", 10, allNodes=True), *(resource_slice(f"n{each}", 2) for each in range(30))]
    status = ask.json([*nodes, device_class(), *slices, gpu_template()], pod(**OWN_GPU))
    assert (status["replicas"], status["exact"]) == (70, False)
    assert status["atMostInstances"] >= 70


@pytest.mark.parametrize(("version", "count"), [(V134, 5), (V135, 3)])
def test_an_incomplete_pool_is_used_only_before_1_35(ask, version, count):
    objects = [*BASE, resource_slice("a", 2, of=2), resource_slice("b", 3), gpu_template()]
    assert exactly(ask, objects, pod(**OWN_GPU), version) == count


@pytest.mark.parametrize(("version", "count"), [(V134, 5), (V135, 3)])
def test_from_1_35_a_generation_is_judged_over_all_nodes(ask, version, count):
    old = resource_slice("p", 2, name="old", nodeName="a", of=2)
    new = resource_slice("p", [device(f"new-{each}") for each in range(3)], name="new", nodeName="b", generation=2)
    assert exactly(ask, [*BASE, old, new, gpu_template()], pod(**OWN_GPU), version) == count


def test_from_1_35_an_invalid_pool_costs_only_its_own_devices(ask):
    twice = [resource_slice("a", 1, name=each, of=2) for each in ("one", "two")]
    objects = [*BASE, *twice, resource_slice("b", 3), gpu_template()]
    assert exactly(ask, objects, pod(**OWN_GPU), V135) == 3
    assert "duplicate device name" in ask.json(objects, pod(**OWN_GPU), V134)["failReason"]["failMessage"]


@pytest.mark.parametrize(("first", "count"), [("large", 1), ("small", 2)])
def test_from_1_36_pools_are_searched_by_name(ask, first, count):
    def pool(size):
        return resource_slice(
            "1" if size == first else "2", [device(f"d{each}", size=size) for each in range(2)], nodeName="a"
        )

    objects = [*BASE, pool("large"), pool("small"), gpu_template(request(), request(LARGE, name="large"))]
    assert exactly(ask, objects, pod(**OWN_GPU), V136) == count
    before = ask.json(objects, pod(**OWN_GPU), V135)
    assert (before["replicas"], before["atMostInstances"], before["exact"]) == (1, 2, False)


def test_counters_may_be_in_a_slice_of_their_own(ask):
    def part(name, amount):
        return device(name, {"consumesCounters": [{"counterSet": "card", "counters": {"memory": {"value": amount}}}]})

    counters = resource_slice(
        "a", [], name="counters", of=2, sharedCounters=[{"name": "card", "counters": {"memory": {"value": "40Gi"}}}]
    )
    parts = resource_slice("a", [part("big", "20Gi"), *(part(f"small-{each}", "10Gi") for each in range(4))], of=2)
    objects = [*BASE, counters, parts, gpu_template()]
    assert exactly(ask, objects, pod(**OWN_GPU), V136) == 3
    assert exactly(ask, [*objects, allocated("held", "a", "small-3")], pod(**OWN_GPU), V136) == 2


def card(*parts):
    """Each part takes the whole card."""
    whole = {"consumesCounters": [{"counterSet": "card", "counters": {"memory": {"value": "40Gi"}}}]}
    counters = [{"name": "card", "counters": {"memory": {"value": "40Gi"}}}]
    return [
        resource_slice("a", [], name="counters", of=2, sharedCounters=counters),
        resource_slice("a", [each | whole for each in parts], of=2),
    ]


HOT = device("hot", {"taints": [{"key": "hot", "effect": "NoSchedule"}]}, numa=0)


@pytest.mark.parametrize(
    ("parts", "version", "count", "is_exact"),
    [
        ([HOT, device("cool", numa=0)], "1.36.2", 0, True),
        ([HOT, device("cool", numa=0)], "1.36.9", 0, False),
        ([HOT, device("cool", numa=0)], "1.37.0", 1, True),
        ([device("cool", numa=0), HOT], "1.36.9", 1, True),
        ([device("without-numa"), device("cool", numa=0)], "1.36.2", 0, True),
        ([device("without-numa"), device("cool", numa=0)], "1.37.0", 1, True),
    ],
)
def test_before_1_37_a_refused_device_keeps_its_counters(ask, parts, version, count, is_exact):
    claim = gpu_template(constraints=[{"matchAttribute": "gpu.example.com/numa"}])
    status = ask.json([*BASE, *card(*parts), claim], pod(**OWN_GPU), f"--kubernetes-version={version}")
    assert (status["replicas"], status["exact"]) == (count, is_exact)


def shareable(count):
    more = {"allowMultipleAllocations": True, "capacity": {"bandwidth": {"value": "10G"}}}
    return resource_slice("a", [device(f"port-{each}", more) for each in range(count)])


@pytest.mark.parametrize(
    ("flags", "count", "is_exact"), [([V134], 3, True), (["--kubernetes-version=1.34.20"], 3, False), ([V135], 6, True)]
)
def test_1_34_stops_at_a_slices_first_full_device(ask, flags, count, is_exact):
    objects = [*BASE, shareable(2), gpu_template(request(capacity={"requests": {"bandwidth": "3G"}}))]
    status = ask.json(objects, pod(**OWN_GPU), *flags, "--feature-gates=DRAConsumableCapacity=true")
    assert (status["replicas"], status["exact"]) == (count, is_exact)


def test_tiny_shares_are_divided_and_not_replayed(ask):
    objects = [node("a", "1000000", pods=10**6), device_class(), shareable(2)]
    objects.append(gpu_template(request(capacity={"requests": {"bandwidth": "100k"}})))
    assert exactly(ask, objects, pod(**OWN_GPU), V136) == 200_000


@pytest.mark.parametrize(("version", "count"), [(V134, 2), (V135, 1)])
def test_distinct_attribute_is_compared_from_1_35(ask, version, count):
    devices = [device(f"gpu-{number}", card=card) for number, card in enumerate("aaab")]
    asked = gpu_template(request(), request(name="second"), constraints=[{"distinctAttribute": "gpu.example.com/card"}])
    objects = [*BASE, resource_slice("a", devices), asked]
    assert exactly(ask, objects, pod(**OWN_GPU), version, "--feature-gates=DRAConsumableCapacity=true") == count


def test_a_hopeless_request_is_refused_without_a_search(ask):
    assert exactly(ask, [*BASE, resource_slice("a", 15), gpu_template(request(count=16))], pod(**OWN_GPU)) == 0


def test_a_solution_that_the_scheduler_may_not_reach_in_time_is_not_exact(ask):
    alternatives = [request(count=count)["exactly"] | {"name": f"x{count}"} for count in (16, 15)]
    objects = [*BASE, resource_slice("a", 15), gpu_template({"name": "main", "firstAvailable": alternatives})]
    assert "may time out" in ask.json(objects, pod(**OWN_GPU))["inexactBecause"][0]
    assert exactly(ask, objects, pod(**OWN_GPU), V136) == 1


def test_a_search_that_explodes_ends_with_no_room_and_a_doubt(ask):
    devices = [device(f"gpu-{each}", card=each // 2) for each in range(30)]
    requests = [request(name=f"r{each}") for each in range(16)]
    objects = [
        *BASE,
        resource_slice("a", devices),
        gpu_template(*requests, constraints=[{"distinctAttribute": "gpu.example.com/card"}]),
    ]
    status = ask.json(objects, pod(**OWN_GPU), V136)
    assert (status["replicas"], status["exact"]) == (0, False)
    assert "was cut short" in status["inexactBecause"][0]


def test_fields_are_dropped_where_their_gate_is_said_to_be_off(ask):
    tainted = device("gpu-0", {"taints": [{"key": "example.com/hot", "effect": "NoSchedule"}]})
    objects = [*BASE, resource_slice("a", [tainted]), gpu_template()]
    stored = [each | {"metadata": each["metadata"] | {"uid": "1"}} for each in objects]

    assert [exactly(ask, objects, pod(**OWN_GPU), *each) for each in ([], [V136], [V134])] == [0, 0, 1]
    assert "DRADeviceTaints are dropped" in ask.run(objects, pod(**OWN_GPU), V134).stderr
    assert exactly(ask, stored, pod(**OWN_GPU), V134) == 0  # an API server kept the field, so the gate is on
    assert exactly(ask, stored, pod(**OWN_GPU), "--feature-gates=DRADeviceTaints=false") == 1


def test_a_taint_without_effect_bars_nothing(ask):
    noted = device("gpu-0", {"taints": [{"key": "example.com/warm", "effect": "None"}]})
    assert exactly(ask, [*BASE, resource_slice("a", [noted]), gpu_template()], pod(**OWN_GPU), V136) == 1


SERVING = [node("a", "4"), device_class(extendedResourceName=GPU), resource_slice("a", 2)]


@pytest.mark.parametrize(
    ("version", "count", "words"), [(V135, 0, f"Insufficient {GPU}"), (V136, 2, "cannot allocate all claims")]
)
def test_from_1_36_a_class_serves_an_extended_resource(ask, version, count, words):
    status = ask.json(SERVING, with_gpus(), version)
    assert (status["replicas"], status["exact"]) == (count, True)
    assert words in status["failReason"]["failMessage"]


def test_every_class_serves_its_implicit_resource(ask):
    objects = [node("a"), device_class(), resource_slice("a", 3)]
    assert exactly(ask, objects, with_gpus(resource="deviceclass.resource.kubernetes.io/gpu"), V136) == 3


def test_a_device_plugin_comes_first_unless_it_has_nothing(ask):
    objects = [*SERVING, *(node(name, more={GPU: amount}) for name, amount in (("b", "1"), ("c", "0")))]
    objects += [resource_slice("b", 4), resource_slice("c", 3)]
    assert split(ask.json(objects, with_gpus(), V136)) == {"a": 2, "b": 1, "c": 3}


@pytest.mark.parametrize(("version", "count"), [(V134, 2), (V135, 3)])
def test_on_1_34_a_pod_with_a_claim_takes_devices_beside_the_plugins(ask, version, count):
    objects = [node("a", "9", more={GPU: "3"}), device_class(extendedResourceName=GPU), resource_slice("a", 4)]
    flags = version, "--feature-gates=DRAExtendedResource=true"
    assert exactly(ask, [*objects, gpu_template()], with_gpus(**OWN_GPU), *flags) == count


def test_of_two_classes_the_newer_serves(ask):
    nothing = [{"cel": {"expression": "false"}}]
    for year, count in ((2020, 2), (2030, 0)):
        other = device_class(
            "other", {"creationTimestamp": f"{year}-01-01T00:00:00Z"}, selectors=nothing, extendedResourceName=GPU
        )
        ours = device_class(meta={"creationTimestamp": "2025-01-01T00:00:00Z"}, extendedResourceName=GPU)
        assert exactly(ask, [node("a"), ours, other, resource_slice("a", 2)], with_gpus(), V136) == count


@pytest.mark.parametrize(
    "key",
    ["requests.deviceclass.resource.kubernetes.io/gpu", f"requests.{GPU}", "gpu.deviceclass.resource.k8s.io/devices"],
)
@pytest.mark.parametrize("subject", [with_gpus(), pod(**OWN_GPU)], ids=["extended", "claim"])
def test_a_quota_counts_a_classs_devices_once_however_they_are_asked_for(ask, key, subject):
    objects = [node("a", "9"), device_class(extendedResourceName=GPU), resource_slice("a", 8), gpu_template()]
    assert exactly(ask, [*objects, quota({key: "3"})], subject, V136) == 3


def test_a_quota_charges_the_most_that_a_claim_could_get(ask):
    limit = quota({"gpu.deviceclass.resource.k8s.io/devices": "70"})
    objects = [*(node(each) for each in "abc"), device_class(), *(resource_slice(each, 1) for each in "abc"), limit]
    assert exactly(ask, [*objects, gpu_template(request(allocationMode="All"))], pod(**OWN_GPU)) == 2


def test_files_without_device_objects_count_without_them_and_say_so(ask):
    status = ask.json([node("a")], pod(**OWN_GPU))
    assert (status["replicas"], status["exact"]) == (4, False)
    assert "are not in the files" in status["inexactBecause"][0]


def test_a_kind_that_may_not_be_listed_is_a_doubt_only_for_pods_with_claims(ask):
    objects = [*BASE, resource_slice("a", 2), gpu_template()]
    claiming, plain = (
        ask.status(objects, unreadable=[RESOURCE_SLICES], template=template(**each)) for each in (OWN_GPU, {})
    )
    assert "resourceslices could not be listed" in condition(claiming, "Exact")[2]
    assert condition(plain, "Exact")[0] == "True"


@pytest.mark.parametrize(
    ("subject", "version", "is_exact"),
    [
        (pod(**OWN_GPU), "v1.34.3", False),
        (pod(), "v1.36.2", True),
        (with_gpus(), "v1.34.3", True),
        (with_gpus(), "v1.36.2", False),
    ],
)
def test_a_snapshot_from_before_devices(tmp_path, subject, version, is_exact):
    header = {"kind": "ClusterSnapshot", "formatVersion": 1, "kubernetesVersion": version}
    (tmp_path / "old.json").write_text(json.dumps(header | {"items": [node("a"), node("b", more={GPU: "1"})]}))
    done = check("--from", tmp_path / "old.json", "--podspec", "-", "-o", "json", stdin=json.dumps(subject))
    assert json.loads(done.stdout)["status"]["exact"] == is_exact
    assert "could not read" not in done.stderr


def test_the_first_api_versions_are_not_taken_for_the_present_one(ask):
    old = resource_slice("a", [{"name": "gpu-0", "basic": {}}]) | {"apiVersion": "resource.k8s.io/v1alpha3"}
    done = ask.run([*BASE, old, gpu_template()], pod(**OWN_GPU))
    assert "resource.k8s.io/v1alpha3" in done.stderr
    assert "not exact" in done.stderr


def test_a_slip_in_a_pods_claim_is_an_error(ask):
    done = ask.run(BASE, pod(resourceClaims=[{"name": "gpu", "resourceClaimTemplate": "gpu"}]))
    assert done.exit_code == 2
    assert "did you mean resourceClaimTemplateName" in done.stderr
