"""A release is judged by what is left to do, whether or not it changes the template."""

import copy

import pytest

from tests.support.objects import HASH, HOST, bound_claim, mounting, near, node, owned_by, pending, running
from tests.support.planning import (
    app,
    daemon,
    daemon_set,
    deployment,
    member,
    nodes,
    replica_set,
    stateful_set,
    unready,
)

REVISION = "controller-revision-hash"
NEW = {"labels": {"app": "web", HASH: "new"}, "meta": owned_by("ReplicaSet", "web-new")}
WEB = {"app": "web"}


def under_way(cpu, **spec):
    """A Deployment whose two pods of 1 cpu are to be replaced by pods of this size."""
    _, *old = app("web", "n0 n0")
    return [
        deployment("web", 2, cpu, **spec),
        *old,
        replica_set("web", 2),
        replica_set("web", 1, cpu, value="new", number=2),
    ]


def labelled(pod, **labels):
    pod["metadata"]["labels"] |= labels
    return pod


def test_a_retried_release_fails_as_it_did_the_first_time(plan):
    cluster = [node("n0", "4"), *under_way("3"), pending("web-new-0", "3", **NEW)]
    assert plan.lacking(cluster, release=[deployment("web", 2, "3")]) == {"deployment/web": (2, "cpu")}
    assert plan.verdict([node("n1", "4"), *cluster], release=[deployment("web", 2, "3")]) == "Fits"


def test_a_rollout_that_has_started_well_can_still_hang(plan):
    cluster = [node("n0", "5"), *under_way("3"), running("web-new-0", "n0", "3", **NEW)]
    assert plan.lacking(cluster, release=[deployment("web", 2, "3")]) == {"deployment/web": (1, "cpu")}


def test_a_rollback_keeps_the_pods_of_its_revision(plan):
    cluster = [node("n0", "2"), *under_way("3"), pending("web-new-0", "3", **NEW)]
    assert plan.verdict(cluster, release=[deployment("web", 2)]) == "Fits"


def test_a_rollout_that_waits_for_a_pod_that_is_never_ready_hangs(plan):
    cluster = [node("n0", "16"), *under_way("2"), unready(running("web-new-0", "n0", "2", **NEW))]
    assert plan.lacking(cluster, release=[deployment("web", 2, "2")]) == {"deployment/web": (2, "Rollout")}
    assert plan.verdict(cluster, release=[deployment("web", 2, "3")]) == "Fits"


def test_a_pending_pod_is_no_more_ready_than_its_siblings_once_it_has_a_node(plan):
    crashing = [unready(running("web-new-0", "n0", "2", **NEW)), pending("web-new-1", "2", **NEW)]
    surge = {"strategy": {"rollingUpdate": {"maxSurge": 2, "maxUnavailable": 1}}}
    cluster = [node("n0", "16"), *under_way("2", **surge), *crashing]
    assert plan.lacking(cluster, release=[deployment("web", 2, "2", **surge)]) == {"deployment/web": (2, "Rollout")}


def test_a_hung_rollout_is_scaled_in_proportion_and_keeps_its_surge(plan):
    """6 replicas and a surge of 2 are 5 old pods of 1 cpu and 3 new ones of 2."""
    hung = [*under_way("2"), unready(running("web-new-0", "n0", "2", **NEW))]
    assert plan.verdict([node("n0", "11"), *hung], "--scale", "deploy/web=6") == "Fits"
    assert plan.lacking([node("n0", "10"), *hung], "--scale", "deploy/web=6") == {"deployment/web": (1, "cpu")}


def test_a_paused_deployment_is_judged_as_resumed_unless_its_manifest_pauses_it(plan):
    cluster = [node("n0", "4"), *under_way("3", paused=True)[:-1]]
    for manifest, verdict, note in (
        (deployment("web", 2, "3"), "Short", "simulated as if it were resumed"),
        (deployment("web", 2, "3", paused=True), "Fits", "its rollout is not simulated"),
    ):
        answer = plan(cluster, release=[manifest])
        assert answer["verdict"] == verdict
        assert note in answer["notes"][0]


@pytest.mark.parametrize(("stored", "written", "verdict"), [("1", "2", "Short"), ("1", "1", "Fits"), ("1", "", "Fits")])
def test_only_another_time_of_restart_starts_a_rollout(plan, stored, written, verdict):
    def restarted(workload, time):
        workload = copy.deepcopy(workload)
        annotations = {"kubectl.kubernetes.io/restartedAt": time} if time else {}
        workload["spec"]["template"]["metadata"]["annotations"] = annotations
        return workload

    web, *pods = app("web", "n0 n0")
    cluster = [node("n0", "2"), restarted(web, stored), restarted(replica_set("web", 2), stored), *pods]
    assert plan.verdict(cluster, release=[restarted(web, written)]) == verdict


@pytest.mark.parametrize(("partition", "verdict"), [(1, "Fits"), (0, "Short")])
def test_lowering_the_partition_rolls_out_the_rest(plan, partition, verdict):
    def db(partition):
        strategy = {"rollingUpdate": {"partition": partition}}
        return stateful_set("db", 2, "3", updateStrategy=strategy, status={"updateRevision": "new"})

    pods = [
        labelled(member("db", 0, "n0"), **{REVISION: "old"}),
        labelled(member("db", 1, "n0", "3"), **{REVISION: "new"}),
    ]
    assert plan.verdict([node("n0", "4"), db(1), *pods], release=[db(partition)]) == verdict


def test_an_unready_pod_below_the_partition_says_nothing_about_the_new_revision(plan):
    def db(cpu):
        strategy = {"rollingUpdate": {"partition": 1}}
        return stateful_set("db", 3, cpu, updateStrategy=strategy, podManagementPolicy="Parallel")

    pods = [unready(member("db", 0, "n0")), member("db", 1, "n0"), member("db", 2, "n0")]
    assert plan.verdict([node("n0", "8"), db("1"), *pods], release=[db("2")]) == "Fits"


def test_an_evicted_pod_that_comes_back_as_a_crashing_revision_holds_back_the_higher_ones(plan):
    old = [
        labelled(member("db", ordinal, name), **{REVISION: "old"}) for ordinal, name in enumerate(["n1", "n0", "n0"])
    ]
    cluster = [node("n0", "8"), node("n1", "8"), stateful_set("db", 4, status={"updateRevision": "new"}), *old]
    new = labelled(member("db", 3, "n1"), **{REVISION: "new"})
    assert plan.verdict([*cluster, new], "--drain", "n0") == "Fits"
    answer = plan([*cluster, unready(new)], "--drain", "n0")
    assert answer["verdict"] == "Tight"  # db-2 comes back if it is evicted and replaced before db-1 is
    assert [(each["workload"], each["pods"], each["limitedBy"]) for each in answer["shortfalls"]] == [
        ("statefulset/db", 1, "OrderedReady")
    ]


@pytest.mark.parametrize("strategy", ["OnDelete", "RollingUpdate"])
def test_a_daemon_sets_outdated_pods_are_replaced(plan, strategy):
    meta = {"annotations": {"deprecated.daemonset.template.generation": "2"}}
    agent = daemon_set("agent", "3", updateStrategy={"type": strategy}, meta=meta)
    pods = [labelled(daemon("agent", name), **{"pod-template-generation": "1"}) for name in ("n0", "n1")]
    cluster = [*nodes(2), agent, *pods, *app("web", "n1 n1")]
    assert plan.lacking(cluster, release=[agent]) == {"daemonset/agent": (1, "cpu")}


def test_a_drain_that_makes_room_lets_a_hung_rollout_go_on(plan):
    """Its first larger pod takes the surge node, and its second the place that the other workload's pod needs."""
    cluster = [
        node("n0", "4"),
        *under_way("3"),
        pending("web-new-0", "3", **NEW),
        node("n1", "4"),
        *app("api", "n1", "2"),
    ]
    assert plan.verdict(cluster, "--drain", "n1", "--batch", "1", "--surge-nodes", "1") == "Short"


def wiki(image="1", pod=None, **spec):
    of = app("web", "n0", pod=mounting("disk") | (pod or {}), **spec)
    of[0]["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return of


def test_a_surge_pod_on_another_node_cannot_attach_the_volume(plan):
    cluster = [*nodes(2), *bound_claim("disk"), *wiki()]
    assert plan.lacking(cluster, release=wiki("2")[:1]) == {"deployment/web": (1, "MultiAttach")}
    assert plan.lacking(cluster, "--scale", "deploy/web=2") == {"deployment/web": (1, "MultiAttach")}
    assert plan.verdict(cluster, release=wiki("2", strategy={"type": "Recreate"})[:1]) == "Fits"
    assert plan.verdict(cluster, release=wiki("2", near(HOST, WEB))[:1]) == "Fits"
    assert (
        plan.verdict([*nodes(2), *bound_claim("disk", mode="ReadWriteMany"), *wiki()], release=wiki("2")[:1]) == "Fits"
    )
