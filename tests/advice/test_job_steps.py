"""Next steps for a probe that counts whole jobs."""

import pytest

from tests.support import objects as o
from tests.support import queues as q
from tests.support.gangs import gang, volcano_queue
from tests.support.planning import nodes

TRAIN = {"workloadRef": {"kind": "Job", "name": "train"}}


def steps(advised, cluster, jobs=1, job=None):
    return advised([*cluster, job or q.job(pods=4)], minHeadroom=jobs, **TRAIN)[1]


def test_the_quota_is_raised_by_what_the_jobs_lack(advised):
    assert steps(advised, [*nodes(3), *q.queue(5)], 2) == [
        "In ClusterQueue team, raise the nominalQuota of cpu in flavor standard from 5 to 8.",
        "Lower the minimum headroom to 1 job.",
    ]
    assert steps(advised, [*nodes(1), *q.queue(5)], 3)[0].endswith("from 5 to 12. Add 2 nodes like n0 as well.")


def test_the_jobs_that_wait_get_a_raised_quota_first(advised):
    cluster = [*nodes(3), *q.queue(4), *q.admitted(q.job("old", 4), ["n0"] * 4), q.workload(q.job("next", 3))]
    assert "from 4 to 11." in steps(advised, cluster)[0]


def test_every_resource_that_is_short_is_raised(advised):
    cluster = [*nodes(3), q.flavor(), q.cluster_queue("team", q.group(standard={"cpu": 2, "pods": 3})), q.local_queue()]
    assert (
        "cpu in flavor standard from 2 to 4 and the nominalQuota of pods in flavor standard from 3 to 4."
        in steps(advised, cluster)[0]
    )


def test_a_volcano_queues_capability_is_raised(advised):
    group, template = gang("volcano", 4)
    found = steps(advised, [*nodes(3), volcano_queue(cpu="3"), *group], job=q.job(pods=4, queue="", template=template))
    assert found == ["In the Volcano queue default, raise the capability of cpu from 3 to 4."]


@pytest.mark.parametrize(
    ("queue", "step"),
    [
        (q.queue(9, stopPolicy="Hold"), "Set the stopPolicy of ClusterQueue team to None"),
        ([*q.queue(9)[:2], q.local_queue(stopPolicy="Hold")], "Set the stopPolicy of LocalQueue default/jobs to None"),
        (q.queue(9)[:2], "Create the LocalQueue default/jobs"),
        ([q.local_queue()], "Create the ClusterQueue team"),
        (q.queue(9)[1:], "Correct ClusterQueue team: it names the ResourceFlavor standard, which does not exist"),
    ],
)
def test_a_queue_that_admits_nothing_has_its_own_fix(advised, queue, step):
    (found,) = steps(advised, [*nodes(3), *queue])
    assert found.startswith(step)


def test_nodes_are_added_to_the_flavors_pool_for_whole_jobs(advised):
    pools = [o.node("cpu", "64"), o.node("gpu", "2", labels={"pool": "gpu"})]
    assert steps(advised, [*pools, *q.queue(99)[1:], q.flavor(labels={"pool": "gpu"})], 2) == ["Add 3 nodes like gpu."]


def test_nodes_are_added_for_a_topology(advised):
    queue = [*q.queue(99)[1:], q.flavor(topologyName="racks"), q.topology(o.HOST)]
    assert steps(advised, [*nodes(1, "2"), *queue])[0].startswith("Add 1 node like n0")


def test_cordons_are_lifted_for_a_whole_job(advised):
    cluster = [o.node("a", "2"), *(o.node(name, "1", unschedulable=True) for name in "bcd"), *q.queue(99)]
    assert steps(advised, cluster)[0] == "Uncordon b and c. kubectl uncordon b c"


def test_a_resource_quota_is_raised_for_all_pods_of_the_jobs(advised):
    cluster = [*nodes(3), *q.queue(99), o.quota({"requests.cpu": "3"}, {"requests.cpu": "0"})]
    assert steps(advised, cluster, 2)[0].endswith("raise requests.cpu from 3 to 8.")
