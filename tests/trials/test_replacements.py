"""What a controller makes in the place of an evicted pod, if anything."""

import pytest

from tests.support.objects import HOST, ZONE, bound_claim, container, manifest, mounting, node, priority_class
from tests.support.planning import app, job, member, nodes, replica_set, stateful_set, unready

DRAIN = ("--drain", "n0")
REVISION = "controller-revision-hash"


def resized(cpu, template_cpu):
    web, pod = app("web", "n0", cpu)
    pod["metadata"]["generation"] = 2
    return [web, pod, replica_set("web", 1, template_cpu)]


@pytest.mark.parametrize("question", [DRAIN, ("--lose", HOST), (*DRAIN, "--batch", "1")])
def test_a_pod_that_was_resized_comes_back_at_its_templates_size(plan, question):
    cluster = [node("n0", "4"), node("n1", "2")]
    assert plan.lacking([*cluster, *resized("1", "3")], *question).keys() == {"deployment/web"}
    assert plan.verdict([*cluster, *resized("3", "1")], *question) == "Fits"


def test_a_resized_pod_whose_controller_is_not_known_is_a_doubt_only_if_it_is_evicted(plan):
    cluster = [*nodes(3), *resized("1", "3")[:2]]
    assert (plan.verdict(cluster, *DRAIN), plan.verdict(cluster, "--drain", "n1")) == ("Tight", "Fits")


def test_a_template_that_names_its_node_waits_for_that_node(plan):
    cluster = [*nodes(3), *app("web", "n0"), replica_set("web", 1, pod={"nodeName": "n0"})]
    assert "tied to the node n0 by name" in plan(cluster, *DRAIN)["shortfalls"][0]["message"]
    for question in ((*DRAIN, "--batch", "1"), ("--lose", ZONE)):
        answer = plan(cluster, *question)
        assert (answer["verdict"], answer["tiedPods"]) == ("Fits", 1)


def limits(**item):
    return manifest("LimitRange", "limits", spec={"limits": [{"type": "Container", **item}]})


def test_a_replacement_passes_todays_admission(plan):
    web = [*nodes(2), *app("web", "n0")]
    refused = {"deployment/web": (1, "Admission")}
    assert plan.lacking([*web, replica_set("web", 1), limits(max={"cpu": "500m"})], *DRAIN) == refused
    of_lost_class = replica_set("web", 1, pod={"priorityClassName": "gone"})
    assert plan.lacking([*web, of_lost_class, priority_class("other", 1)], *DRAIN) == refused
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "a webhook denies it"}
    assert plan.lacking([*web, replica_set("web", 1, status={"conditions": [failure]})], *DRAIN) == refused


def test_a_replacement_gets_todays_defaults(plan):
    web = [*nodes(2), *app("web", "n0"), replica_set("web", 1, pod={"containers": [container() | {"resources": {}}]})]
    assert plan.verdict([*web, limits(defaultRequest={"cpu": "1"})], *DRAIN) == "Fits"
    assert plan.lacking([*web, limits(defaultRequest={"cpu": "5"})], *DRAIN) == {"deployment/web": (1, "cpu")}


@pytest.mark.parametrize(
    ("strategy", "verdict"),
    [
        ({"type": "OnDelete"}, "Short"),
        ({"rollingUpdate": {"partition": 0}}, "Short"),
        ({"rollingUpdate": {"partition": 1}}, "Fits"),
    ],
)
def test_a_stateful_sets_pod_comes_back_in_the_new_revision_unless_it_is_below_the_partition(plan, strategy, verdict):
    old = member("db", 0, "n0")
    old["metadata"]["labels"][REVISION] = "db-old"
    db = stateful_set("db", 1, "5", updateStrategy=strategy, status={"updateRevision": "db-new"})
    assert plan.verdict([*nodes(2), db, old], *DRAIN) == verdict


@pytest.mark.parametrize(
    ("policy", "ill", "verdict"), [("OrderedReady", 0, "Short"), ("OrderedReady", 2, "Fits"), ("Parallel", 0, "Fits")]
)
def test_an_ordered_set_creates_no_pod_above_one_that_is_not_ready(plan, policy, ill, verdict):
    pods = [member("db", ordinal, on) for ordinal, on in enumerate(("n1", "n0", "n2"))]
    pods[ill] = unready(pods[ill])
    cluster = [*nodes(3), stateful_set("db", 3, podManagementPolicy=policy), *pods]
    assert plan.verdict(cluster, *DRAIN) == verdict
    assert plan.verdict(cluster, "--scale", "sts/db=4") == ("Fits" if policy == "Parallel" else "Short")


def test_an_ordered_set_waits_for_a_pod_that_its_volume_keeps_down(plan):
    pods = [member("db", 0, "n0", **mounting("disk")), member("db", 1, "n3")]
    pods += [member("db", ordinal, "n1") for ordinal in (2, 3)]
    cluster = [*nodes(30), *bound_claim("disk", {ZONE: "a"}), stateful_set("db", 4), *pods]
    assert plan.lacking(cluster, "--lose", f"{ZONE}=a", "--lost-nodes", "Deleted") == {
        "statefulset/db": (1, "OrderedReady")
    }


def on_disruption(action):
    return {"podFailurePolicy": {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}}


def on_exit(operator, *values):
    rule = {"action": "FailJob", "onExitCodes": {"operator": operator, "values": values}}
    return {"podFailurePolicy": {"rules": [rule]}}


@pytest.mark.parametrize(
    ("spec", "fails"),
    [
        ({}, False),
        ({"backoffLimit": 1}, True),
        ({"backoffLimit": 2}, False),
        ({"backoffLimit": 2, "status": {"failed": 1}}, True),
        ({"backoffLimit": 0} | on_disruption("Ignore"), False),
        (on_disruption("FailJob"), True),
        (on_exit("In", 42), False),
        (on_exit("NotIn", 42), True),
        ({"backoffLimitPerIndex": 0}, True),
        ({"backoffLimitPerIndex": 1}, False),
    ],
)
def test_evictions_count_against_a_jobs_limits(plan, spec, fails):
    cluster = [*nodes(40), *job("export", "n0 n0 n1", **spec)]
    for question in (DRAIN, ("--lose", HOST, "--lost-nodes", "Deleted")):
        answer = plan(cluster, *question)
        assert (answer["verdict"], answer["failedJobs"]) == (
            "Fits",
            [{"namespace": "default", "workload": "job/export"}] * fails,
        )


def test_a_job_that_fails_gives_up_the_room_of_its_other_pods(plan):
    def cluster(limit):
        return [*nodes(2, "2"), *app("web", "n0"), *job("export", "n0 n1 n1", backoffLimit=limit)]

    assert (plan.verdict(cluster(0), *DRAIN), plan.verdict(cluster(1), *DRAIN)) == ("Fits", "Short")
