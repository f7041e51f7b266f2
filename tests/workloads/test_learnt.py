"""Workloads of which only the pods are known."""

import pytest

from tests.support import objects as o
from tests.support.planning import nodes, stateful_set

GROUP = "example.com/v1"


def owner(kind="Widget", name="db", api_version=GROUP):
    return {"ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "controller": True}]}


def pods(on, cpu="1", *, prefix="db", meta=None, labels=None, **spec):
    return [
        o.running(name, node, cpu, {"app": "db", "pod": name} | (labels or {}), meta=meta or owner(), **spec)
        for number, node in enumerate(on.split())
        for name in [f"{prefix}-{number}"]
    ]


def test_any_owner_gets_a_probe_that_says_where_its_figures_come_from(discovered, ask):
    cluster = [*nodes(2), *pods("n0 n1")]
    probe = discovered(cluster)["widget/db"]
    assert (probe["verdict"], probe["headroomInstances"], probe["learntFromPods"]) == ("Ok", 6, True)
    assert probe["notes"] == ["the figures come from the workload's pods, and not from the Widget itself"]
    assert "default/widget/db come from its pods" in discovered.run(cluster).stdout
    reference = {"apiVersion": GROUP, "kind": "Widget", "name": "db"}
    status = ask.status(cluster, workloadRef=reference, minHeadroom=7)
    assert (status["schedulableInstances"], status["state"]) == (6, "Low")
    assert "there is no Widget 'x'" in ask.status(cluster, workloadRef=reference | {"name": "x"})["message"]


@pytest.mark.parametrize("typed", ["widget/db", "Widgets/db", "widget.example.com/db"])
def test_the_commands_take_its_name(typed, ask, plan):
    cluster = [*nodes(2), *pods("n0 n1")]
    assert ask.count(cluster, typed) == 6
    assert [plan.verdict(cluster, "--scale", f"{typed}={replicas}") for replicas in (8, 9)] == ["Fits", "Short"]


def test_a_pending_pod_is_a_shortage(discovered):
    cluster = [*nodes(1), *pods("n0", "3"), o.pending("db-1", "3", {"app": "db"}, meta=owner())]
    assert discovered(cluster)["widget/db"]["shortage"]["instances"] == 1
    assert discovered.run(cluster, "--required").exit_code == 1


def test_a_pod_that_waits_for_a_queue_is_none(discovered):
    gated = o.pending("db-1", "3", {"app": "db"}, said=None, meta=owner(), schedulingGates=[{"name": "queue"}])
    assert discovered([*nodes(1), *pods("n0", "3"), gated])["widget/db"]["verdict"] == "Full"


def test_the_tightest_of_several_kinds_of_pod_is_reported(discovered):
    cluster = [*nodes(2), *pods("n0 n1", "100m"), *pods("n0", "2", prefix="large")]
    probe = discovered(cluster)["widget/db"]
    assert (probe["headroomInstances"], "the pods like large-0" in probe["notes"][0]) == (1, True)
    stuck = o.pending("db-9", "100m", meta=owner(), nodeSelector={"disk": "ssd"})
    assert discovered([*cluster, stuck])["widget/db"]["verdict"] == "Exhausted"


def test_the_next_pod_gets_a_claim_of_its_own_unless_the_claim_is_shared(discovered):
    def headroom(claims, mode):
        members = [pods("n0 n0", **o.mounting(claim))[number] for number, claim in enumerate(claims)]
        volumes = [each for claim in set(claims) for each in o.bound_claim(claim, {o.ZONE: "a"}, mode)]
        return discovered([*nodes(2), o.storage_class(), *volumes, *members])["widget/db"]["headroomInstances"]

    assert headroom(["data-0", "data-1"], "ReadWriteOnce") == 6
    assert headroom(["data", "data"], "ReadWriteMany") == 2


def test_anti_affinity_sees_the_labels_that_the_pods_share(discovered):
    assert (
        discovered([*nodes(3), *pods("n0 n1", **o.apart(labels={"app": "db"}))])["widget/db"]["headroomInstances"] == 1
    )


def test_what_admission_filled_in_is_not_refused(discovered):
    cluster = [*nodes(1), *pods("n0", priorityClassName="gone", priority=7)]
    assert discovered(cluster)["widget/db"]["headroomInstances"] == 3
    assert discovered([*cluster, o.priority_class("gone", 9)])["widget/db"]["headroomInstances"] == 3


def test_a_kind_with_the_name_of_a_built_in_one_keeps_its_group(discovered):
    kruise = pods("n0", "2", prefix="kruise", meta=owner("StatefulSet", api_version="apps.kruise.io/v1beta1"))
    found = discovered([*nodes(1, "8"), stateful_set("other", 0), *kruise])
    assert {name: each["headroomInstances"] for name, each in found.items()} == {
        "statefulset.apps.kruise.io/db": 3,
        "statefulset/other": 6,
    }


def test_pods_have_one_probe_however_their_owner_is_known(discovered, ask):
    through_set = [stateful_set("db", 1, meta=owner()), *pods("n0", meta=o.owned_by("StatefulSet", "db"))]
    assert list(discovered([*nodes(1), *through_set])) == ["statefulset/db"]
    reference = {"apiVersion": GROUP, "kind": "Widget", "name": "db"}
    assert ask.status([*nodes(1), *through_set], workloadRef=reference)["schedulableInstances"] == 3
    read = o.custom("Widget", GROUP, o.template(labels={"app": "db"}), name="db", replicas=1)
    assert list(discovered([*nodes(1), read, *pods("n0")])) == ["widget.example.com/db"]


def test_pods_that_a_pod_owns_belong_to_its_owner(discovered):
    executors = pods("n0", "2", prefix="executor", meta=owner("Pod", "db-0", "v1"))
    assert {
        name: each["headroomInstances"] for name, each in discovered([*nodes(1), *pods("n0"), *executors]).items()
    } == {"widget/db": 0}


def test_labels_of_the_pods_tune_the_probe(discovered):
    assert discovered([*nodes(1), *pods("n0", labels={"capacity-exporter.io/ignore": "true"})]) == {}
    tuned = pods("n0", labels={"capacity-exporter.io/min-headroom": "4"})
    assert discovered([*nodes(1), *tuned])["widget/db"]["verdict"] == "Low"


def test_an_autoscaler_needs_no_right_on_its_target(discovered, plan):
    cluster = [*nodes(1), *pods("n0"), o.autoscaler(5, "Widget", "db", GROUP)]
    assert discovered(cluster)["widget/db"]["shortage"]["source"] == "hpa"
    assert plan.lacking(cluster, "--scale", "hpa-max") == {"widget.example.com/db": (1, "cpu")}


@pytest.mark.parametrize(
    ("rule", "verdict"), [({"replicas": 4}, "Fits"), ({"replicas": 5}, "Short"), ({"percent": 200}, "Short")]
)
def test_a_scenario_scales_the_workers_and_leaves_the_head(plan, rule, verdict):
    cluster = [*nodes(1, "5"), *pods("n0 n0"), *pods("n0", "2", prefix="head")]
    scenario = o.scenario(scale=[{"workloadRef": {"kind": "Widget", "name": "db", "apiVersion": GROUP}} | rule])
    answer = plan(cluster, release=[scenario])
    assert (answer["verdict"], "come from the workload's pods" in answer["notes"][0]) == (verdict, True)
