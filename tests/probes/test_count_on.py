"""The headroom of a probe that counts on placeholders or on preemption."""

import pytest

from exporter.model.config import ClusterConfig
from tests.support.asking import condition
from tests.support.objects import (
    WEB,
    ZONE,
    node,
    pending,
    pod,
    priority_class,
    probe,
    quota,
    running,
    template,
    workload,
)

URGENT = {"priorityClassName": "urgent"}
CLUSTER = [
    priority_class("urgent", 100),
    priority_class("polite", 100, preemptionPolicy="Never"),
    node("a", "6"),
    running("placeholder", "a", "2", priority=-10),
    running("batch", "a", "3", priority=0),
]


@pytest.mark.parametrize(
    ("count_on", "spec", "headroom"),
    [
        ([], URGENT, 1),
        (["Placeholders"], {}, 3),
        (["Placeholders"], URGENT, 3),
        (["Preemption"], URGENT, 6),
        (["Placeholders", "Preemption"], {}, 3),
        (["Preemption"], {"priorityClassName": "polite"}, 1),
    ],
)
def test_the_condition_compares_the_headroom(ask, count_on, spec, headroom):
    status = ask.status(CLUSTER, template=template(**spec), countOn=count_on, minHeadroom=3)

    assert (status["schedulableInstances"], status["headroomInstances"]) == (1, headroom)
    assert condition(status, "SufficientHeadroom")[0] == str(headroom >= 3)


def test_a_probe_s_own_field_outranks_the_flag(ask):
    config = ClusterConfig(count_on=("Placeholders",))

    assert ask.status(CLUSTER, config=config, template=template())["headroomInstances"] == 3
    assert ask.status(CLUSTER, config=config, template=template(), countOn=[])["headroomInstances"] == 1


def test_required_compares_the_headroom_and_min_the_count(ask):
    subject, flag = probe(template=template(), minHeadroom=3), ("--count-on", "placeholders")

    assert [
        ask.run(CLUSTER, subject, *more).exit_code
        for more in (["--required"], ["--required", *flag], ["--min=3", *flag])
    ] == [1, 0, 1]
    assert "Headroom, counting on Placeholders: 3" in ask.run(CLUSTER, subject, *flag).stderr


def test_a_slip_is_named(ask):
    assert "did you mean Placeholders?" in ask.status(CLUSTER, template=template(), countOn=["Placeholder"])["message"]
    assert ask.run(CLUSTER, pod(), "--count-on", "luck").exit_code == 2


def test_a_quota_still_binds(ask):
    status = ask.status([*CLUSTER, quota({"pods": "2"})], template=template(), countOn=["Placeholders"])

    assert status["headroomInstances"] == 2


@pytest.mark.parametrize(("more", "headroom"), [({}, 1), ({"priority": -1}, 3), ({"preemptionPolicy": "Never"}, 3)])
def test_the_backlog_takes_the_placeholders_room_first(ask, more, headroom):
    status = ask.status([*CLUSTER, pending("waiting", "2", **more)], template=template(), countOn=["Placeholders"])

    assert status["headroomInstances"] == headroom


def test_a_scheduler_that_does_not_preempt_for_the_workload_outranks_the_headroom(ask):
    said = "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available: 1 No victims found."
    cluster = [
        *CLUSTER,
        workload("Deployment", template("2"), strategy={"type": "Recreate"}),
        pending("web", "2", WEB, said=said),
    ]
    status = ask.status(cluster, workloadRef={"kind": "Deployment", "name": "web"}, countOn=["Placeholders"])

    assert condition(status, "SufficientHeadroom")[:2] == ("False", "PodsRefused")


def test_after_a_loss_displaced_pods_take_the_placeholders_room_before_copies(ask):
    cluster = [node(zone, "6", zone) for zone in "ab"]
    cluster += [running(f"reserve-{zone}", zone, "4", priority=-10) for zone in "ab"]
    cluster += [running(f"app-{zone}", zone, "2") for zone in "ab"]

    def after_loss(*count_on):
        (failover,) = ask.status(cluster, template=template(), survive=[ZONE], countOn=list(count_on))["failover"]
        return failover["schedulableInstances"], failover["unplacedPods"]

    # Either way the displaced pod preempts a placeholder. Only counting on them excuses the two that stay Pending.
    assert (after_loss(), after_loss("Placeholders")) == ((2, 2), (2, 0))
