"""Predictions against the real controller manager and scheduler."""

import pytest

from tests.support.asking import split
from tests.support.checking import check
from tests.support.live_cluster import LiveCluster
from tests.support.objects import (
    HASH,
    HOST,
    ZONE,
    apart,
    attach_limit,
    autoscaler,
    claim_template,
    near,
    node,
    priority_class,
    running,
    spread,
    storage_class,
    template,
    volume,
    workload,
)
from tests.support.waiting import wait_until

NODES = [node("a1", "4", "a"), node("b1", "3", "b"), node("c1", "2", "c")]
CLASSES = [
    priority_class("placeholder", -10),
    priority_class("high", 100),
    priority_class("patient", 100, preemptionPolicy="Never"),
]


@pytest.fixture
def live(control_plane):
    return LiveCluster(control_plane)


def deployment(name, replicas, cpu="1", **spec):
    return workload("Deployment", template(cpu, {"app": name}, **spec), name=name, replicas=replicas)


def stateful_set(name, replicas, *claims, **spec):
    templates = [claim_template(each) for each in claims]
    fields = {"replicas": replicas, "podManagementPolicy": "Parallel", "volumeClaimTemplates": templates}
    return workload("StatefulSet", template("1", {"app": name}, **spec), name=name, **fields)


def start_rollout(live):
    live.api.patch("Deployment", "web", {"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}})


def test_a_deployment_scales_as_far_as_predicted_and_short_of_its_autoscaler(live):
    live.start([*NODES, running("other", "a1", "1500m", owner=None), deployment("web", 2, "700m"), autoscaler(12)])
    live.settle("web", 2)
    wait_until(lambda: live.api.get("Deployment", "web")["status"].get("replicas") == 2, "the Deployment's status")
    predicted = live.predict("deployment/web")

    assert (predicted["replicas"], predicted["exact"], predicted["required"]["hpa"]) == (7, True, 10)
    live.scale("Deployment", "web", 12)
    live.exhaust("web")
    assert live.bound("web").total() == 2 + predicted["replicas"]
    assert len(live.refusals("web")) == predicted["required"]["hpa"] - predicted["replicas"]
    assert all(each.startswith(predicted["failReason"]["failMessage"]) for each in live.refusals("web"))


def test_match_label_keys_counts_the_current_revision_alone(live):
    leftovers = [
        running(f"old-{n}", "c1", "10m", {"app": "old", "tier": "x", HASH: "old"}, owner=None) for n in range(3)
    ]
    of = template("1", {"app": "web", "tier": "x"}, **spread(labels={"tier": "x"}, matchLabelKeys=[HASH]))
    live.start([*NODES, *leftovers, workload("Deployment", of, replicas=3)])
    live.settle("web", 3)
    predicted = live.predict("deployment/web")

    assert (split(predicted), predicted["exact"]) == ({"a1": 1, "b1": 1}, True)
    assert live.fill("Deployment", "web", predicted["replicas"]) == split(predicted)


def test_a_stateful_set_scales_until_its_attachments_run_out(live):
    limits = [attach_limit("a1", 5), attach_limit("b1", 3), attach_limit("c1", 9)]
    live.start([*NODES, *limits, storage_class(), stateful_set("db", 1, "data", "logs")])
    live.settle("db", 1)
    predicted = live.predict("statefulset/db")

    assert (predicted["replicas"], predicted["exact"]) == (4, True)
    assert live.fill("StatefulSet", "db", predicted["replicas"]) == split(predicted)


def test_a_stateful_set_scales_until_its_local_volumes_run_out(live):
    volumes = [volume(f"{name}-{n}", {HOST: name}) for name, count in (("a1", 2), ("c1", 3)) for n in range(count)]
    live.start([*NODES, *volumes, storage_class("kubernetes.io/no-provisioner"), stateful_set("db", 0, "data")])
    predicted = live.predict("statefulset/db")

    assert (split(predicted), predicted["exact"]) == ({"a1": 2, "c1": 2}, True)
    assert live.fill("StatefulSet", "db", predicted["replicas"]) == split(predicted)


def test_a_rollout_hangs_exactly_while_its_surge_requirement_is_not_met(live):
    def revisions():
        return {pod["metadata"]["labels"][HASH] for pod in live.pods("web") if "nodeName" in pod["spec"]}

    def verdict():
        return check("--kubeconfig", live.plane.kubeconfig, "--workload", "deployment/web", "--required")

    live.start([*NODES, deployment("web", 3, **apart())])
    live.settle("web", 3)
    old = revisions()
    assert (verdict().exit_code, verdict().stdout) == (1, "0\n\nRequired: 1 (rollout)\n")

    start_rollout(live)
    live.settle("web", 4)
    live.exhaust("web")
    assert (revisions(), len(live.refusals("web"))) == (old, 1)

    live.api.create(node("d1"))
    live.wait(lambda: not revisions() & old and len(live.pods("web")) == 3, "the rollout to finish")
    assert (verdict().exit_code, verdict().stdout) == (0, "1\n\nRequired: 1 (rollout)\n")


def test_a_rollout_that_requires_no_surge_finishes_on_full_nodes(live):
    live.start([*NODES, node("d1"), deployment("web", 4, **apart())])
    live.settle("web", 4)
    predicted, old = live.predict("deployment/web"), {pod["metadata"]["name"] for pod in live.pods("web")}

    assert (predicted["replicas"], predicted["required"]) == (0, {"replicas": 0, "surge": 0})
    start_rollout(live)
    live.wait(lambda: not old & {pod["metadata"]["name"] for pod in live.pods("web")}, "the old pods to go")
    live.settle("web", 4)
    live.exhaust("web")
    assert live.bound("web").total() == 4


def test_preemption_frees_as_much_as_predicted_and_nothing_for_a_patient_pod(live):
    pods = [
        running("spare", "a1", "2500m", owner=None, priorityClassName="placeholder"),
        running("plain", "b1", "2", owner=None),
        running("vital", "c1", "1", owner=None, priorityClassName="high"),
    ]
    workloads = [deployment(name, 0, priorityClassName=name) for name in ("high", "patient")]
    live.start([*CLASSES, *NODES, *pods, *workloads])
    urgent, patient = (live.predict(f"deployment/{name}", "--preempting") for name in ("high", "patient"))

    assert (urgent["replicas"], urgent["preemptingInstances"], patient["preemptingInstances"]) == (3, 8, 3)
    assert live.fill("Deployment", "patient", 3).total() == patient["preemptingInstances"]
    live.scale("Deployment", "patient", 0)
    assert live.fill("Deployment", "high", 8).total() == urgent["preemptingInstances"]


def test_preemption_follows_the_rules_between_pods(live):
    def low(name, on, cpu, app):
        return running(name, on, cpu, {"app": app}, owner=None, priorityClassName="placeholder")

    nodes = [node(f"{zone}{number}", "2", zone) for zone in "abc" for number in (1, 2)]
    pods = [
        low("alone", "a1", "100m", "rival"),
        *(low(f"pair-{on}", on, "100m", "rival") for on in ("b1", "b2")),
        running("fixed", "c1", "10m", {"app": "rival"}, owner=None, priorityClassName="high"),
        low("anchor", "c1", "1500m", "db"),
        low("spare", "c2", "1500m", "spare"),
    ]
    workloads = [
        deployment("shy", 0, **apart(ZONE, {"app": "rival"})),
        deployment("fond", 0, **near(ZONE, {"app": "db"})),
    ]
    live.start([*CLASSES, *nodes, *pods, *workloads])

    for name, expected in ("shy", 4), ("fond", 2):
        predicted = live.predict(f"deployment/{name}", "--preempting")
        assert (predicted["replicas"], predicted["preemptingInstances"]) == (0, expected)
        assert live.fill("Deployment", name, expected).total() == expected


@pytest.mark.parametrize(("key", "expected"), [(ZONE, ("a", 4, 3)), (HOST, ("a1", 7, 2))], ids=["zone", "host"])
def test_losing_the_named_domain_leaves_what_was_predicted(live, key, expected):
    """Every pod asks for one CPU, so what is left does not depend on where each goes."""
    nodes = [node("a1", "9", "a"), node("a2", "4", "a"), node("b1", "5", "b"), node("c1", "4", "c")]
    replicas = {"db": 1, "pinned": 1, "apart": 3, "plain": 3}
    workloads = [
        stateful_set("db", 1, "data"),
        deployment("pinned", 1, nodeSelector={HOST: "a1"}),
        deployment("apart", 3, **apart(ZONE, {"app": "apart"})),
        deployment("plain", 0),  # scaled last, or it could push zone a's pod of `apart` from a2 to a1
        deployment("web", 0),
    ]
    disks = [storage_class("kubernetes.io/no-provisioner"), volume("local", {HOST: "a1"})]
    unreplaced = [running("agent", "a1", owner="DaemonSet"), running("loose", "a1", owner=None)]
    live.start([*nodes, *disks, *unreplaced, *workloads])
    for name, count in replicas.items():
        if name == "plain":
            live.scale("Deployment", name, count)
        live.settle(name, count)
    predicted = live.predict("deployment/web", "--survive", key)["failover"][key]

    live.lose(key, predicted["domain"])
    for name, count in replicas.items():
        live.settle(name, count)
    unplaced = sum(len(live.refusals(name)) for name in replicas)
    left = live.fill("Deployment", "web", predicted["schedulableInstances"]).total()

    assert (predicted["domain"], predicted["schedulableInstances"], predicted["unplacedPods"]) == expected
    assert (left, unplaced) == expected[1:]


def test_new_nodes_leave_what_was_predicted_after_their_daemons_and_the_backlog(control_plane):
    cluster, leaving = LiveCluster(control_plane), {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
    cluster.start([node("a", "4"), workload("Deployment", replicas=7)])
    cluster.settle("web", 7)
    control_plane.start_controller_manager("daemonset")
    cluster.api.create(workload("DaemonSet", template("500m", {"app": "crowded-out"}), name="crowded-out"))
    cluster.settle("crowded-out", 1)
    cluster.api.patch("Node", "a", {"spec": {"taints": [leaving]}})
    cluster.api.create(workload("DaemonSet", template("1", {"app": "kept-away"}), name="kept-away"))
    predicted = cluster.predict("deployment/web", "--add-nodes", "a:3")

    # Daemons come first on a real node, since they tolerate the taints that it starts with.
    for name in ("b", "c", "d"):
        cluster.api.create(node(name, "4", unschedulable=True))
    cluster.wait(lambda: cluster.bound("kept-away").total() == cluster.bound("crowded-out").total() == 3, "the daemons")
    for name in ("b", "c", "d"):
        cluster.api.patch("Node", name, {"spec": {"unschedulable": False}})
    cluster.wait(lambda: cluster.bound("web").total() == 7, "the backlog")

    assert (predicted["replicas"], predicted["exact"], predicted["required"]["replicas"]) == (3, True, 0)
    assert cluster.fill("Deployment", "web", 3).total() == 3
