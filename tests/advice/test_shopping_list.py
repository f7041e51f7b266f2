"""`plan --nodes-needed` with pools, zones and node types."""

import json

import pytest

from exporter.advice import nodes_needed
from tests.support import devices
from tests.support import objects as o
from tests.support.objects import GPU, ZONE
from tests.support.planning import app, daemon_set, deployment
from tests.support.pools import GROUP, INSTANCE_TYPE, NODE_POOL, capacity_pool, group, node_pool, requirement, status

pytestmark = pytest.mark.usefixtures("few_orders")
GENERAL = ("--nodes-needed", "pool/general")
TAINT = {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}
DESCRIBED = {"allocatable": {"cpu": "8", "memory": "32Gi"}}
TYPES = [
    {"name": "m", "cpu": 4, "memory": "16Gi", "price": 0.2},
    {"name": "cheap", "cpu": 4, "memory": "16Gi", "allocatable": {"cpu": 4}, "price": 0.1, "zones": ["b"]},
    {
        "name": "arm",
        "cpu": 8,
        "memory": "32Gi",
        "allocatable": {"cpu": 8},
        "price": 0.3,
        "labels": {"kubernetes.io/arch": "arm64"},
    },
    {"name": "far", "cpu": 8, "memory": "32Gi", "zones": ["z"]},
]


def node(name, zone, pool="general", kind="m", cpu="4", labels=None, **more):
    return o.node(name, cpu, zone, labels={"pool": pool, INSTANCE_TYPE: kind} | (labels or {}), **more)


def general(zones="abc", **pod):
    """In each zone a node that four pods of `web` fill."""
    return [*(node(zone, zone) for zone in zones), *app("web", " ".join(zones * 4), pod=pod)]


def trainer(replicas):
    workload = deployment("train", replicas, pod={"tolerations": [{"key": "gpu", "operator": "Exists"}]})
    workload["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {GPU: 1}
    return workload


def bought(answer):
    assert answer["nodesNeeded"] == sum(each["count"] for each in answer["nodesToAdd"])
    return {(each["pool"], each["zone"], each["type"]): each["count"] for each in answer["nodesToAdd"]}


def web(replicas):
    return "--scale", f"deploy/web={replicas}"


@pytest.fixture
def types(tmp_path):
    (path := tmp_path / "types.json").write_text(json.dumps(TYPES))
    return "--node-types", path


def test_several_pools_are_bought_from_at_once_and_priced_where_the_price_is_known(plan, types):
    cluster = [*general(), node("g", "b", "gpu", "g", more={GPU: "1"}, **TAINT), trainer(0)]
    flags = (*web(24), "--scale", "deploy/train=2", "--lose", f"{ZONE}=a", *GENERAL, "--nodes-needed", "pool/gpu")
    answer = plan(cluster, *flags, *types)
    assert "in pool gpu, which --nodes-needed does not name" in plan(cluster, *flags[:-2])["nodesNeededMessage"]
    assert bought(answer) == {("general", "b", "m"): 2, ("general", "c", "m"): 2, ("gpu", "b", "g"): 1}
    assert [each["pricePerHour"] for each in answer["nodesToAdd"]] == [0.4, 0.4, None]
    assert answer["nodesNeededMessage"] == (
        "The scenario fits with 5 more nodes: 2 m nodes of pool general in b and 2 in c, "
        "and 1 g node of pool gpu in b. "
        "That costs 0.80 an hour, and 1 node of unknown price."
    )


def test_a_node_in_one_zone_serves_the_loss_of_either_other(plan):
    assert "with 6 more nodes: 2 m nodes in each zone of pool general." in (
        plan.run(general(), *web(24), "--lose", ZONE, *GENERAL).stdout
    )


def test_clones_that_are_lost_with_their_zone_get_a_list_for_the_whole_pool_instead(plan):
    answer = plan(general(), "--lose", ZONE, "--nodes-needed", "a")
    assert (answer["nodesNeeded"], answer["nodesToAdd"]) == (None, None)
    assert answer["nodesNeededMessage"] == (
        "No number of nodes like a is enough, since they would all be lost with a. "
        "The scenario fits with 2 more nodes: 1 m node of pool general in a and 1 in b. "
        "To ask for that list, use --nodes-needed pool/general."
    )
    assert "a node or a pool that is elsewhere" in plan(general("a"), "--lose", ZONE, *GENERAL)["nodesNeededMessage"]


def test_new_nodes_are_lost_with_their_rack_too(plan):
    racks = [node(f"in-{rack}", "a", labels={"rack": rack}) for rack in "xy"]
    answer = plan([*racks, *app("web", "in-x in-y " * 4)], "--lose", "rack", *GENERAL)
    assert {each["domain"]: each["count"] for each in answer["nodesToAdd"]} == {"rack=x": 1, "rack=y": 1}


def test_a_template_that_names_no_rack_is_not_taken_to_outlast_every_rack(plan):
    spare = capacity_pool("spare", nodeSelector={"pool": "spare"}, limits={"nodes": 9}, node=DESCRIBED)
    cluster = [node("a", "a", labels={"rack": "x"}), *app("web", "a"), spare]
    answer = plan(cluster, "--lose", "rack", "--nodes-needed", "pool/spare")
    assert (answer["nodesNeeded"], "lacks the label rack" in answer["nodesNeededMessage"]) == (None, True)


def test_clones_that_a_spread_cannot_use_get_a_list_for_the_whole_pool_too(plan):
    message = plan(general(**o.spread()), *web(18), "--nodes-needed", "a")["nodesNeededMessage"]
    assert "The scenario fits with 3 more nodes: 1 m node in each zone of pool general." in message


def test_a_label_that_one_node_was_given_is_not_promised_on_new_ones(plan):
    cluster = [
        node("a0", "a", labels={"disk": "ssd"}),
        node("a1", "a"),
        deployment("web", 0, pod={"nodeSelector": {"disk": "ssd"}}),
    ]
    assert plan(cluster, *web(5), *GENERAL)["nodesNeeded"] is None
    assert plan(cluster, *web(5), "--nodes-needed", "a0")["nodesNeeded"] == 1


def test_a_new_type_gets_the_daemon_sets_that_select_it(plan, types):
    on_arm = daemon_set("emulator", "2", pod={"nodeSelector": {"kubernetes.io/arch": "arm64"}})
    on_m = daemon_set("tuner", "3", pod={"nodeSelector": {INSTANCE_TYPE: "m"}})
    flags = (*web(4 + 16), "--nodes-needed", "pool/general:arm", *types)
    assert bought(plan([*general("a"), on_m], *flags)) == {("general", "a", "arm"): 2}
    assert bought(plan([*general("a"), on_arm], *flags)) == {("general", "a", "arm"): 3}


def test_of_equally_short_lists_the_cheaper_is_taken_in_the_zones_that_offer_it(plan, types):
    flags = (*web(20), *GENERAL, "--nodes-needed", "pool/general:cheap", *types)
    assert bought(plan(general(), *flags)) == {("general", "b", "cheap"): 2}
    assert bought(plan(general(), *flags, "--nodes-needed", "pool/general:arm")) == {("general", "a", "arm"): 1}


def test_a_type_that_another_pool_has_needs_no_file_and_brings_no_taint(plan):
    cluster = [*general("a"), node("big", "b", "batch", "xl", "16", **TAINT)]
    assert bought(plan(cluster, *web(20), "--nodes-needed", "pool/general:xl")) == {("general", "a", "xl"): 1}


def test_a_pool_without_nodes_is_bought_from_its_template_and_is_lost_with_a_zone(plan):
    cluster = [
        *general("ab"),
        capacity_pool("spare", nodeSelector={"pool": "spare"}, limits={"nodes": 9}, node=DESCRIBED),
    ]
    assert plan(cluster, *web(16), "--nodes-needed", "pool/spare")["nodesNeeded"] == 1
    answer = plan(cluster, "--lose", ZONE, "--nodes-needed", "pool/spare")
    assert bought(answer) == {("spare", "a", None): 1, ("spare", "b", None): 1}


def test_a_node_pool_is_bought_from_in_the_zones_that_it_allows(plan, types):
    pool = node_pool("auto", {"cpu": 8}, requirement(ZONE, "a", "b"))
    cluster = [node("a", "a", labels={NODE_POOL: "auto"}), *app("web", "a a a a"), pool]
    answer = plan(cluster, *web(8), "--lose", f"{ZONE}=a", "--nodes-needed", "pool/auto")
    assert bought(answer) == {("auto", "b", "m"): 2}
    assert "exceeds limits.cpu of pool auto by 4," in answer["nodesNeededMessage"]


def test_a_node_pool_without_nodes_needs_a_known_type(plan, types):
    cluster = [*general("a"), node_pool("auto")]
    assert "name a type, as in pool/auto:TYPE" in plan.error(cluster, *web(9), "--nodes-needed", "pool/auto")
    assert bought(plan(cluster, *web(9), "--nodes-needed", "pool/auto:m")) == {("auto", "a", "m"): 2}
    assert bought(plan(cluster, *web(9), "--nodes-needed", "pool/auto", *types)) == {("auto", "a", "arm"): 1}


@pytest.mark.parametrize(
    ("replicas", "flags", "warning"),
    [
        (8, (), ""),
        (16, (), " That exceeds maxSize of pool one by 2 nodes, so raise that limit first."),
        (
            16,
            ("--count-on=Autoscaler",),
            " The autoscaler may add nodes as well, so raise maxSize of pool one by up to 2 nodes.",
        ),
    ],
)
def test_it_says_when_the_list_exceeds_a_limit(plan, replicas, flags, warning):
    cluster = [node("a", "a", labels={GROUP: "one"}), *app("web", "a a a a"), status(group("one", 1, 2))]
    assert plan(cluster, *web(replicas), *GENERAL, *flags)["nodesNeededMessage"].endswith(f"general in a.{warning}")


def test_a_list_that_rests_on_a_doubt_has_no_figures(plan):
    answer = plan(general(schedulerName="volcano"), *web(13), *GENERAL)
    assert (answer["nodesNeeded"], answer["nodesToAdd"]) == (None, None)
    assert "with 1 more node: 1 m node of pool general in a. That is not certain" in answer["nodesNeededMessage"]


def test_a_search_that_runs_out_of_work_still_gives_a_list_that_fits_and_says_so(plan, monkeypatch):
    monkeypatch.setattr(nodes_needed, "MOST_WORK", 0)
    flags = (*web(40), "--lose", ZONE)
    answer = plan(general(), *flags, *GENERAL)
    assert "a shorter list may exist" in answer["nodesNeededMessage"]
    added = [f"--add-nodes={each['like']}:{each['count']}" for each in answer["nodesToAdd"]]
    assert plan.verdict(general(), *flags, *added) == "Fits"


@pytest.mark.parametrize(
    ("what", "cause"),
    [
        ("pool/genral", "there is no pool 'genral'; did you mean general?"),
        ("pool/x", "the pools are bare and general"),
        ("general", "did you mean pool/general?"),
        ("pool/bare", "pool bare has no node from which to learn its node size"),
        ("pool/general:", "expected a node's name, pool/NAME or pool/NAME:TYPE"),
        ("pool/general:huge", "no node has the type 'huge', and --node-types does not list it"),
        ("pool/general:far", "type far is offered only in z"),
    ],
)
def test_what_cannot_be_bought_is_an_error(plan, types, what, cause):
    cluster = [*general(), capacity_pool("bare", nodeSelector={"pool": "bare"}, limits={"nodes": 3})]
    assert cause in plan.error(cluster, "--nodes-needed", what, *types)


def test_another_type_does_not_inherit_a_nodes_devices(plan, types):
    cluster = [*general("a"), devices.resource_slice("a", 2)]
    assert "ResourceSlices" in plan.error(cluster, "--nodes-needed", "pool/general:arm", *types)
