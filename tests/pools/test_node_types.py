"""The file of --node-types, and what Karpenter buys from it."""

import json

import pytest

from tests.support.objects import GPU, ZONE, apart, spread, workload
from tests.support.pools import INSTANCE_TYPE, NODE_POOL, agent, app, full, members, node_pool, requirement

ARCH = "kubernetes.io/arch"


def entry(name, cpu, gibibytes, price, **more):
    return {"name": name, "cpu": cpu, "memory": f"{gibibytes}Gi", "price": price, **more}


TYPES = [entry("S", 2, 8, 0.1), entry("M", 4, 16, 0.2), entry("L", 8, 32, 0.4)]


@pytest.fixture
def types(tmp_path):
    def flag(entries=TYPES):
        (path := tmp_path / "types.yaml").write_text(entries if isinstance(entries, str) else json.dumps(entries))
        return f"--node-types={path}"

    return flag


def pool(limits, *requirements, name="k", zone=None, **spec):
    """It has one full node of 4 CPUs and 16Gi."""
    return [*members(name, zone=zone, key=NODE_POOL), node_pool(name, limits, *requirements, **spec)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("- {name: a, cpu: 2, memory: 4Gi}\n- {name: b, cpu: two, memory: 4Gi}", "entry 2 ('b'): cpu: 'two' is not a"),
        ("- {name: a, cpu: 2}", "entry 1 ('a'): memory: is required"),
        ("- {cpu: 2, memory: 4Gi}", "entry 1: name: is required"),
        ("- {name: a, cpu: 0, memory: 4Gi}", "cpu: must be above 0"),
        ("- {name: a, cpu: 2, memory: 16}", "memory: 16 is only that many bytes"),
        ("- {name: a, cpu: 2, memory: 4Gi, prize: 1}", "'prize' is not valid; did you mean price?"),
        ("- {name: a, cpu: 2, memory: 4Gi, price: $0.40}", "price: expected a number"),
        ("- {name: a, cpu: 2, memory: 4Gi, price: .nan}", "price"),
        ("- {name: a, cpu: 2, memory: 4Gi, price: -1}", "price: expected a number of at least 0"),
        ("- {name: a, cpu: 2, memory: 4Gi, nvidia.com/gpu: -1}", "nvidia.com/gpu: must not be negative"),
        ("- {name: a, cpu: 2, memory: 4Gi, zones: zone-a}", "zones: expected a list"),
        ("- {name: a, cpu: 2, memory: 4Gi, labels: {generation: 5}}", "labels.generation: expected text"),
        ("- {name: a, cpu: 2, memory: 4Gi, allocatable: {cpu: 3}}", "allocatable.cpu: 3 is more than the capacity"),
        ("- {name: a, cpu: 2, memory: 4Gi}\n- {name: a, cpu: 2, memory: 4Gi}", "entry 2 ('a'): name: an earlier entry"),
        ("- name: a\n  cpu: 2\n  memory: 4Gi\n  name: b", "line 4: key 'name' appears twice"),
        ("- m5.large", "entry 1: expected a map"),
        ("name: a", "expected a list with an entry for each type"),
        ("", "the file lists no node type"),
        (json.dumps([entry(f"t{number}", 2, 4, 1) for number in range(2_001)]), "more than 2,000 node types"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_names_the_entry_and_the_field(ask, types, text, said):
    result = ask.run(full("one"), "deployment/web", types(text))

    assert (result.exit_code, result.stdout) == (2, "")
    assert said in result.stderr
    assert "types.yaml" in result.stderr


def test_the_cheapest_type_that_holds_the_pods_is_bought_not_the_one_that_was_seen(ask, types):
    answer = ask.answer(pool({"cpu": "20"}), None, types())

    assert (answer["scalableInstances"], answer["scaleBasis"]) == (8, "Estimate")  # one on each S
    assert answer["scalableAtMostInstances"] == 15
    assert ask(pool({"cpu": "20"}), None, types([entry("S", 2, 8, 0.3), *TYPES[1:]]))[0] == 12  # M is cheaper


def test_a_pace_between_one_and_all_can_be_the_worst(ask, types):
    """Three pods at a time get the type that wastes the memory limit."""
    catalogue = [entry("S", 2, 4, 0.1), entry("wide", 4, 32, 0.15), entry("L", 8, 16, 0.4)]

    assert ask(pool({"memory": "80Gi"}), None, types(catalogue)) == (6, "Estimate", {"k limits.memory"})


def test_min_values_leaves_the_end_of_a_limit_unused(ask, types):
    varied = requirement(INSTANCE_TYPE, operator="Exists") | {"minValues": 3}

    assert ask(pool({"cpu": "20"}, varied), None, types())[0] == 5  # while an L would still fit
    assert ask(pool({"cpu": "20"}, varied), app("3"), types()) == (0, "Estimate", {"k MinValues"})


def test_a_type_is_sold_only_in_its_zones(ask, types):
    cluster, catalogue = (
        [*pool({"cpu": "20"}, zone="a"), *full("other", zone="b")],
        [TYPES[1], TYPES[2] | {"zones": ["a"]}],
    )

    assert [ask(cluster, app("6", nodeSelector={ZONE: zone}), types(catalogue))[0] for zone in "ab"] == [2, 0]


def test_nodes_go_to_the_zones_that_hold_a_spread_back(ask, types):
    roomy = [each for number in range(2) for each in full(f"roomy-{number}", "L", zone="b", free=6)]
    cluster = [*pool({"nodes": 5}, requirement(INSTANCE_TYPE, "M"), zone="a"), *roomy]

    assert ask(cluster, app(**spread()), types())[0] == 24  # all four in zone a
    assert ask(cluster, app(**apart(ZONE)), types())[0] == 2


def test_a_type_gets_the_daemon_sets_that_select_it(ask, types):
    catalogue = [entry("x86", 4, 16, 0.2), entry("arm", 4, 16, 0.2, labels={ARCH: "arm64"})]
    heavy = agent("2", nodeSelector={ARCH: "arm64"})
    heavy["metadata"]["name"] = "heavy"
    cluster = [*pool({"nodes": 3}, requirement(INSTANCE_TYPE, "x86", "arm")), heavy]

    assert [ask(cluster, app(nodeSelector={ARCH: arch}), types(catalogue))[0] for arch in ("amd64", "arm64")] == [6, 2]


def test_a_pool_has_nodes_left_while_any_of_its_types_fits_the_limit(ask, types):
    flag = types([*TYPES, entry("huge-arm", 64, 256, 3, labels={ARCH: "arm64"})])

    assert [ask.pools(pool({"cpu": cpus}), flag)["k"]["nodesLeft"] for cpus in (20, 7, 5)] == [4, 1, 0]


def test_a_pool_at_zero_grows_and_only_by_the_types_that_it_allows(ask, types):
    catalogue = [*TYPES, entry("G", 4, 16, 1, labels={"karpenter.k8s.aws/instance-category": "g"}) | {GPU: 2}]
    only_gpus = requirement("karpenter.k8s.aws/instance-category", "g")
    cluster = [*full("other"), node_pool("gpu", {GPU: "5"}, only_gpus)]

    assert ask(cluster, app(more={GPU: "1"}), types(catalogue)) == (4, "Estimate", {f"gpu limits.{GPU}"})
    assert "no entry of --node-types meets" in ask.problem(
        [node_pool("k", {"cpu": 8}, requirement(INSTANCE_TYPE, "XL"))], types()
    )


def test_a_label_that_the_pool_tests_and_no_entry_has_is_named(ask, types):
    (note,) = ask.answer(
        pool({"cpu": "20"}, requirement("karpenter.k8s.aws/instance-hypervisor", "nitro")), None, types()
    )["notes"]

    assert "requires karpenter.k8s.aws/instance-hypervisor, which no entry of --node-types has" in note


def test_a_scenario_fills_the_heaviest_pool_first_and_then_the_next(plan, types):
    only_m = requirement(INSTANCE_TYPE, "M")
    cluster = [*pool({"cpu": "12"}, only_m, name="a", weight=10), node_pool("b", {"cpu": "40"}, only_m), agent()]
    cluster += [node_pool("c", {"cpu": "4"}, only_m), workload("Deployment", app(), replicas=0)]

    def added(replicas):
        answer = plan(cluster, f"--scale=deployment/web={replicas}", "--count-on=Autoscaler", types())
        return {each["pool"]: each["nodes"] for each in answer["addedNodes"]}

    assert (added(6), added(9), added(15)) == ({"a": 2}, {"a": 2, "c": 1}, {"a": 2, "c": 1, "b": 2})


def test_a_pool_without_limits_buys_for_all_waiting_pods_at_once(plan, types):
    cluster = [*pool(None), agent(), workload("Deployment", app(), replicas=0)]
    answer = plan(cluster, "--scale=deployment/web=70", "--count-on=Autoscaler", types())

    assert (answer["verdict"], answer["addedNodes"]) == ("Fits", [{"pool": "k", "nodes": 10}])
