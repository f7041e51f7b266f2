"""The counts of jobs whose pods are in a PodGroup of Volcano, coscheduling or Kubernetes."""

import pytest

from tests.queues.test_counts import NODES, counts
from tests.support import objects as o
from tests.support import queues as q

VOLCANO = "scheduling.volcano.sh/v1beta1"


def custom(kind, version, name="train", **fields):
    return o.manifest(kind, name, **fields) | {"apiVersion": version}


def member(cpu="3", meta=None, **spec):
    template = o.template(cpu, **spec)
    return q.job(pods=3, queue="", template=template | {"metadata": template["metadata"] | (meta or {})})


def volcano_queue(name="team", status=None, **spec):
    return custom("Queue", VOLCANO, name, spec=spec, status=status or {})


def in_volcano(cpu="3"):
    group = custom("PodGroup", VOLCANO, spec={"minMember": 3, "queue": "team"})
    return group, member(cpu, {"annotations": {"scheduling.k8s.io/group-name": "train"}})


def in_kubernetes(cpu="3", **spec):
    spec = {"schedulingPolicy": {"gang": {"minCount": 3}}} | spec
    return custom("PodGroup", "scheduling.k8s.io/v1alpha2", spec=spec), member(
        cpu, schedulingGroup={"podGroupName": "train"}
    )


GANGS = {
    "volcano": in_volcano(),
    "coscheduling": (
        custom("PodGroup", "scheduling.x-k8s.io/v1alpha1", spec={"minMember": 3}),
        member(meta={"labels": {"scheduling.x-k8s.io/pod-group": "train"}}),
    ),
    "kubernetes 1.36": in_kubernetes(),
    "kubernetes 1.35": (
        custom(
            "Workload",
            "scheduling.k8s.io/v1alpha1",
            spec={"podGroups": [{"name": "all", "policy": {"gang": {"minCount": 3}}}]},
        ),
        member(workloadRef={"name": "train", "podGroup": "all"}),
    ),
}


@pytest.mark.parametrize(("group", "job"), GANGS.values(), ids=GANGS)
def test_room_for_four_pods_is_room_for_one_gang_of_three(ask, group, job):
    status = ask.json([*NODES, volcano_queue(), group], job)
    assert (counts(status), status["replicas"], status["exact"]) == ((1, 1), 3, True)


@pytest.mark.parametrize(("group", "job"), GANGS.values(), ids=GANGS)
def test_a_group_that_is_missing_is_not_exact(ask, group, job):
    status = ask.json(NODES, job)
    assert any("the pods name the group 'train'" in doubt for doubt in status["inexactBecause"])


def test_a_group_with_the_basic_policy_is_no_gang(ask):
    group, job = in_kubernetes(schedulingPolicy={"basic": {}})
    status = ask.json([*NODES, group], job)
    assert (status["replicas"], "runnableJobs" in status) == (4, False)


def test_a_gang_stays_in_one_domain_of_its_topology_constraint(ask):
    group, job = in_kubernetes("1", schedulingConstraints={"topology": [{"key": o.ZONE}]})
    assert counts(ask.json([*NODES, group], job)) == (4, 4)  # each zone has room for 8 pods, and 16 would hold 5 gangs


@pytest.mark.parametrize(
    ("queues", "admitted", "is_exact"),
    [
        ([volcano_queue(capability={"cpu": "10"})], 3, True),
        ([volcano_queue(capability={"cpu": "10"}, status={"allocated": {"cpu": "4"}})], 2, True),
        ([volcano_queue(status={"state": "Closed"})], 0, True),
        ([volcano_queue(capability={"cpu": "10"}), volcano_queue("other", weight=3)], 3, False),
        ([volcano_queue(parent="above"), volcano_queue("above", capability={"cpu": "4"})], 1, False),
    ],
    ids=["capability", "allocated", "closed", "shares", "the parent's capability"],
)
def test_a_volcano_queue_limits_its_jobs(ask, queues, admitted, is_exact):
    group, job = in_volcano("1")
    status = ask.json([*NODES, *queues, group], job)
    assert (counts(status), status["exact"], status["queue"]) == ((admitted, admitted), is_exact, "team")


def test_a_volcano_job_is_all_its_tasks(ask):
    tasks = [
        {"name": name, "replicas": pods, "template": o.template(cpu)}
        for name, pods, cpu in [("a", 1, "1"), ("b", 2, "3")]
    ]
    job = custom("Job", "batch.volcano.sh/v1alpha1", spec={"queue": "team", "schedulerName": "volcano", "tasks": tasks})
    status = ask.json([*NODES, volcano_queue(capability={"cpu": "22"})], job)
    assert (status["admittedJobs"], status["podsPerJob"]) == (3, 3)
    assert 1 <= status["runnableJobs"] <= 2  # two leave no spare node, so the second depends on where the first went


def test_files_without_any_volcano_queue_leave_the_answer_unknown(ask, plan):
    group, job = in_volcano()
    assert "no queue of Volcano was found" in ask.json([*NODES, group], job)["inexactBecause"][0]
    assert ask.run([*NODES, group], job, "--min=1").exit_code == 2
    assert plan.verdict([*NODES, group], release=[job]) == "Tight"
