"""Where the copies can follow a shared claim whose volume is yet to be provisioned."""

import pytest

from tests.support.objects import (
    HOST,
    ZONE,
    attach_limit,
    claim_template,
    manifest,
    mounting,
    node,
    pod,
    storage_class,
)

NODES = [node("a1", "2", "a"), node("a2", "3", "a"), node("b1", "4", "b"), node("b2", "4", "b")]
CLAIM = manifest("PersistentVolumeClaim", "data", spec=claim_template(mode="ReadWriteMany")["spec"])


def registered(keys):
    csi_nodes = [attach_limit(each["metadata"]["name"], 9) for each in NODES]
    for each in csi_nodes:
        each["spec"]["drivers"][0]["topologyKeys"] = keys
    return csi_nodes


@pytest.mark.parametrize(
    ("csi_nodes", "count"),
    [(registered(None), 13), (registered([ZONE]), 8), (registered([HOST]), 4), ([], 4)],
    ids=["anywhere", "the emptiest node's zone", "the emptiest node", "not a CSI driver"],
)
def test_the_volume_reaches_as_far_as_its_driver_s_topology(ask, csi_nodes, count):
    status = ask.json([*NODES, storage_class(), CLAIM, *csi_nodes], pod(**mounting("data")))

    assert (status["replicas"], status["exact"]) == (count, False)


def test_where_the_first_node_is_a_toss_up_the_tightest_choice_counts(ask):
    cluster = [*NODES, node("c1", "4", "c"), storage_class(), CLAIM, *registered([ZONE]), attach_limit("c1", 9)]

    assert ask.count(cluster, pod(**mounting("data"))) == 4


def test_the_upper_bound_allows_for_a_volume_that_reaches_beyond_where_it_can_be_made(ask):
    in_zone_a = [{"matchLabelExpressions": [{"key": ZONE, "values": ["a"]}]}]
    status = ask.json([*NODES, storage_class(allowedTopologies=in_zone_a), CLAIM], pod(**mounting("data")))

    assert (status["replicas"], status["atMostInstances"]) == (3, 13)
