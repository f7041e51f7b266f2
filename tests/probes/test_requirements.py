"""The headroom that a workload needs: for its autoscaler, and for a rolling update."""

import pytest

from exporter.model import kinds
from tests.support.asking import condition
from tests.support.objects import HASH, WEB, apart, autoscaler, node, running, template, workload

NODES = [node("n1"), node("n2"), node("n3")]
DEPLOYMENT = {"kind": "Deployment", "name": "web"}
REPLICAS = [running(f"web-{name}", name, labels=WEB | {HASH: "new"}) for name in ("n1", "n2", "n3")]


@pytest.mark.parametrize(("most", "required"), [(20, 14), (6, 0), (4, 0)])
@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "ReplicaSet"])
def test_an_autoscaler_requires_the_rest_of_its_range(ask, kind, most, required):
    pods = [
        running(f"web-{number}", "n1", "0", WEB, owner=kind.replace("Deployment", "ReplicaSet")) for number in range(6)
    ]
    cluster = [*NODES, *pods, workload(kind, replicas=5, status={"replicas": 6}), autoscaler(most, kind)]

    assert ask.json(cluster, f"{kind}/web")["required"] == {"hpa": required, "replicas": 0, "surge": 0}


@pytest.mark.parametrize(
    "other",
    [
        autoscaler(9, name="blog"),
        autoscaler(9, "Deployment"),
        autoscaler(9, "StatefulSet", meta={"namespace": "blog"}),
        autoscaler(9, "StatefulSet", api_version="apps.kruise.io/v1beta1"),
    ],
    ids=["name", "kind", "namespace", "group"],
)
def test_an_autoscaler_of_something_else_requires_nothing(ask, other):
    assert ask.json([*NODES, workload("StatefulSet"), other], "sts/web")["required"] == {"replicas": 1, "surge": 0}


def test_a_manifest_is_credited_with_the_replicas_that_already_run(ask):
    cluster, subject = [*NODES, *REPLICAS, autoscaler(10)], workload("Deployment")

    assert ask.json(cluster, subject)["required"]["hpa"] == 7
    assert ask.json([*cluster, workload("Deployment", replicas=4)], subject)["required"] == {
        "hpa": 7,
        "replicas": 1,  # the manifest leaves the number to the cluster
        "surge": 1,
    }


def test_autoscalers_that_may_not_be_listed_leave_the_requirement_unknown(ask):
    status = ask.status([*NODES, workload("Deployment")], unreadable=[kinds.HPAS], workloadRef=DEPLOYMENT)

    assert status["schedulableInstances"] == 12
    why = "horizontalpodautoscalers.autoscaling could not be listed"
    assert condition(status, "Exact") == ("False", "Approximate", why)
    assert condition(status, "SufficientHeadroom") == ("Unknown", "Unreadable", why)


@pytest.mark.parametrize(
    ("replicas", "strategy", "required"),
    [
        (3, {}, 1),
        (4, {}, 0),
        (0, {}, 0),
        (3, {"type": "Recreate"}, 0),
        (3, {"rollingUpdate": {"maxUnavailable": 1}}, 0),
        (50, {"rollingUpdate": {"maxUnavailable": 0}}, 1),
        (50, {"rollingUpdate": {"maxUnavailable": "0%", "maxSurge": 10}}, 1),
        (9, {"rollingUpdate": {"maxUnavailable": "10%"}}, 1),
        (10, {"rollingUpdate": {"maxUnavailable": "10%"}}, 0),
        (3, {"rollingUpdate": {"maxUnavailable": "10%", "maxSurge": 0}}, 0),  # the controller then lets one go
    ],
)
def test_a_rolling_update_requires_one_pod_when_none_may_be_unavailable(ask, replicas, strategy, required):
    subject = workload("Deployment", replicas=replicas, strategy=strategy)

    assert ask.json([*NODES, subject], "deployment/web")["required"] == {"replicas": replicas, "surge": required}


def test_three_anti_affine_replicas_on_three_nodes_cannot_roll(ask):
    cluster = [*NODES, *REPLICAS, workload("Deployment", template(**apart()), replicas=3)]
    status = ask.status(cluster, workloadRef=DEPLOYMENT)
    result = ask.run(cluster, "deployment/web", "--required")

    assert (status["requiredInstances"], status["requiredBy"]) == (1, "surge")
    assert condition(status, "SufficientHeadroom") == (
        "False",
        "HeadroomLow",
        "no more pods fit, but 1 is required for a rolling update; further pods are limited by PodAntiAffinity",
    )
    assert (result.exit_code, result.stdout) == (1, "0\n\nRequired: 1 (rollout)\n")
    assert ask.run(cluster, "deployment/web").exit_code == 0
    assert ask.run([*cluster, node("n4")], "deployment/web", "--required").exit_code == 0


def test_a_rollout_that_keeps_apart_by_revision_is_told_that_it_may_have_other_room(ask):
    subject = workload("Deployment", template(**apart(matchLabelKeys=[HASH])), replicas=3)
    status = ask.status([*NODES, *REPLICAS, subject], workloadRef=DEPLOYMENT)

    assert (status["schedulableInstances"], status["requiredInstances"]) == (0, 1)
    assert "a new revision's count may differ" in status["notes"][0]


@pytest.mark.parametrize(
    ("least", "most", "source", "required", "sufficient"),
    [
        (12, 5, "spec", 12, "True"),
        (13, 5, "spec", 13, "False"),
        (2, 14, "hpa", 13, "False"),
        (0, 1, "surge", 1, "True"),
    ],
)
def test_the_status_names_the_largest_requirement(ask, least, most, source, required, sufficient):
    placed = running("web-1", "other", labels=WEB)
    cluster = [*NODES, node("other", "1"), placed, workload("Deployment"), autoscaler(most)]
    status = ask.status(cluster, workloadRef=DEPLOYMENT, minHeadroom=least)

    assert (status["requiredBy"], status["requiredInstances"]) == (source, required)
    assert condition(status, "SufficientHeadroom")[0] == sufficient


def test_a_template_requires_nothing_by_itself(ask):
    status = ask.status([*NODES, autoscaler(99)], template=template("5"))

    assert "requiredInstances" not in status
    assert condition(status, "SufficientHeadroom")[:2] == ("True", "NoRequirement")
