"""The count if pods of lower priority give way."""

import pytest

from tests.support.objects import WEB, ZONE, apart, near, node, pod, priority_class, quota, running, template

CLASSES = [
    priority_class("placeholder", -10),
    priority_class("high", 100),
    priority_class("patient", 100, preemptionPolicy="Never"),
]
NODES = [node("n1", zone="a"), node("n2", zone="a")]
CLUSTER = [
    *CLASSES,
    *NODES,
    running("spare", "n1", "3", priorityClassName="placeholder"),
    running("plain", "n2", "2"),
    running("vital", "n2", "1", priorityClassName="high"),
]


def counts(ask, cluster, subject):
    status = ask.json(cluster, subject, "--preempting")
    return status["replicas"], status["preemptingInstances"]


@pytest.mark.parametrize(
    ("name", "preempting"),
    [("placeholder", 2), ("", 5), ("high", 7), ("patient", 2), ("system-cluster-critical", 8)],
)
def test_only_strictly_lower_priority_gives_way_and_never_to_a_patient_pod(ask, name, preempting):
    status = ask.status(CLUSTER, template=template(priorityClassName=name))

    assert counts(ask, CLUSTER, pod(priorityClassName=name)) == (2, preempting)
    assert (status["schedulableInstances"], status["preemptingInstances"]) == (2, preempting)


def test_the_flag_prints_it(ask):
    assert (
        ask.run(CLUSTER, pod(), "--preempting").stdout
        == "2\n\nIf lower-priority pods are preempted, 5 more pods fit.\n"
    )


def test_the_default_class_brings_its_policy(ask):
    default = priority_class("usual", 50, globalDefault=True, preemptionPolicy="Never")

    assert counts(ask, [*CLUSTER, default], pod()) == (2, 2)


def test_quota_applies(ask):
    assert counts(ask, [*CLUSTER, quota({"pods": "4"})], pod()) == (2, 4)


def test_eviction_does_not_lift_a_taint(ask):
    tainted = node("n3", taints=[{"key": "dedicated", "effect": "NoSchedule"}])

    assert counts(ask, [*CLUSTER, tainted, running("far", "n3", priorityClassName="placeholder")], pod()) == (2, 5)


def test_eviction_frees_pod_slots_and_ports(ask):
    serving = template()["spec"]["containers"][0] | {"ports": [{"containerPort": 80, "hostPort": 80}]}
    cluster = [
        *CLASSES,
        node("n1", pods=1),
        node("n2"),
        running("slot", "n1", priorityClassName="placeholder"),
        running("port", "n2", containers=[serving], priorityClassName="placeholder"),
    ]

    assert counts(ask, cluster, pod(containers=[serving])) == (0, 2)


def test_a_repelling_pod_is_evicted_from_the_node_itself(ask):
    rival = running("rival", "n1", labels=WEB, priorityClassName="placeholder")

    assert counts(ask, [*CLASSES, *NODES, rival], pod(**apart())) == (1, 2)


def test_repelling_pods_on_two_nodes_of_a_zone_protect_each_other(ask):
    rivals = [running(name, name, labels={"app": "db"}, priorityClassName="placeholder") for name in ("n1", "n2")]

    assert counts(ask, [*CLASSES, *NODES, *rivals], pod(**apart(ZONE, {"app": "db"}))) == (0, 0)


def test_evicting_a_zone_s_only_repelling_pod_opens_the_whole_zone(ask):
    rival = running("rival", "n1", labels={"app": "db"}, priorityClassName="placeholder")

    assert counts(ask, [*CLASSES, *NODES, rival], pod(**apart(ZONE, {"app": "db"}))) == (0, 8)


def test_a_repelling_pod_stays_if_no_copy_could_take_its_place(ask):
    cluster = [*CLASSES, node("n1", "500m", "a"), NODES[1]]
    rival = running("rival", "n1", "100m", labels={"app": "db"}, priorityClassName="placeholder")

    assert counts(ask, [*cluster, rival], pod(**apart(ZONE, {"app": "db"}))) == (0, 0)


def test_a_pod_that_the_copies_must_be_near_is_not_evicted(ask):
    db = running("db", "n1", "4", labels={"app": "db"}, priorityClassName="placeholder")
    spare = running("spare", "n2", "3", priorityClassName="placeholder")

    assert counts(ask, [*CLASSES, *NODES, db, spare], pod(**near(ZONE, {"app": "db"}))) == (1, 4)


def test_a_refused_pod_evicts_nobody(ask):
    assert counts(ask, CLUSTER, pod(runtimeClassName="missing")) == (0, 0)
