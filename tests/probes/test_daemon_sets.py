"""A DaemonSet's answer is which of its nodes would take its pod, and it requires all of them."""

import json

from tests.support.asking import condition, split
from tests.support.checking import check
from tests.support.manifests import write_objects
from tests.support.objects import (
    WEB,
    node,
    owned_by,
    pending,
    priority_class,
    probe,
    quota,
    running,
    template,
    workload,
)
from tests.support.waiting import wait_until

LINUX = {"os": "linux"}
NODES = [
    node("roomy", "8", labels=LINUX),
    node("cordoned", "2", labels=LINUX, unschedulable=True),
    node("full", "2", labels=LINUX),
    node("ported", "8", labels=LINUX),
    node("tainted", "8", labels=LINUX, taints=[{"key": "k", "effect": "NoSchedule"}]),
    node("windows", "8"),
]


def with_port(of):
    of["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return of


RESIDENTS = [running("large", "full", "1500m"), with_port(running("ingress", "ported"))]
AGENT = workload("DaemonSet", with_port(template(nodeSelector=LINUX)))


def own(on, cpu="1"):
    return running(f"web-{on}", on, cpu, WEB, meta=owned_by("DaemonSet", "web"))


def test_the_real_controller_and_scheduler_put_it_where_we_say(control_plane, tmp_path):
    control_plane.api.load([*NODES, *RESIDENTS])
    live, manifest = ("--kubeconfig", control_plane.kubeconfig), write_objects(tmp_path / "agent.yaml", [AGENT])
    before = [check("--podspec", manifest, *live, "-o", "json", *each) for each in ((), ("--dry-run=server",))]
    control_plane.start_controller_manager("daemonset")
    control_plane.start_scheduler()
    control_plane.api.create(AGENT)

    def tried():
        found = control_plane.api.items("Pod", labelSelector="app=web")
        return found if len(found) == 4 and all(each["status"].get("conditions") for each in found) else None

    placed = {each["spec"]["nodeName"]: 1 for each in wait_until(tried) if each["spec"].get("nodeName")}
    for result in (*before, check("--workload", "ds/web", *live, "-o", "json")):
        status = json.loads(result.stdout)["status"]
        assert split(status) == placed == {"roomy": 1, "cordoned": 1}
        assert (status["required"], status["headroomInstances"], status["exact"]) == ({"nodes": 4}, 2, True)
        assert status["refusingNodes"] == [
            {"nodeName": "full", "reasons": ["Insufficient cpu"]},
            {"nodeName": "ported", "reasons": ["node(s) didn't have free ports for the requested pod ports"]},
        ]


def test_the_text_names_the_nodes_and_the_gate_needs_them_all(ask):
    short, enough = (ask.run([*NODES, *each], AGENT, "--required") for each in (RESIDENTS, []))
    assert (short.exit_code, enough.exit_code) == (1, 0)
    assert "The DaemonSet's pod fits on 2 of its 4 nodes. It does not fit on ported: node(s) didn't" in short.stdout
    assert "It does not fit on full: Insufficient cpu." in short.stdout
    assert "Required: 4 nodes" in enough.stdout


def test_a_running_pod_makes_way_for_its_successor_unless_it_surges(ask):
    cluster = [node("a", "3"), node("b", "1500m"), own("a"), own("b"), quota({"pods": "2"}, {"pods": "2"})]
    status = ask.status([*cluster, workload("DaemonSet")], workloadRef={"kind": "DaemonSet", "name": "web"})
    assert (status["schedulableInstances"], status["requiredBy"], status["limitedBy"]) == (2, "nodes", "OnePerNode")
    assert condition(status, "SufficientHeadroom")[0] == "True"
    assert split(ask.json(cluster, workload("DaemonSet", template("2")))) == {"a": 1}
    surging = workload("DaemonSet", updateStrategy={"rollingUpdate": {"maxSurge": "10%", "maxUnavailable": 0}})
    assert split(ask.json(cluster[:-1], surging)) == {"a": 1}


def test_a_quota_that_admits_too_few_is_the_limit(ask):
    status = ask.json([node("a"), node("b"), own("a"), quota({"pods": "1"}, {"pods": "1"})], workload("DaemonSet"))
    assert (status["replicas"], status["limitedBy"], status["sufficientHeadroom"]) == (1, "Quota", False)


def test_preemption_counts_each_node_once_and_only_if_it_is_counted_on(ask):
    cluster = [*NODES, RESIDENTS[0], priority_class("high", 10)]
    subject = workload("DaemonSet", template(nodeSelector=LINUX, priorityClassName="high"))
    assert [ask.json(cluster, subject, *each)["headroomInstances"] for each in ((), ("--count-on=Preemption",))] == [
        3,
        4,
    ]


def test_added_nodes_need_it_too(ask):
    waiting = pending(
        "web-x", labels=WEB, meta=owned_by("DaemonSet", "web"), nodeSelector={"kubernetes.io/hostname": "b"}
    )
    cluster = [node("a", "1"), node("b", "500m"), own("a"), waiting, workload("DaemonSet")]
    status = ask.json(cluster, "ds/web", "--add-nodes", "a:2")
    assert (status["replicas"], status["required"], status["pendingPods"]) == (3, {"nodes": 4}, 1)


def test_survive_is_refused(ask):
    assert "does not apply to a DaemonSet" in ask.run(NODES, AGENT, "--survive", "os").stderr


def test_serve_shows_its_nodes(start_exporter, tmp_path):
    asking = probe(workloadRef={"kind": "DaemonSet", "name": "web"})
    exporter = start_exporter("--from", write_objects(tmp_path / "all.yaml", [*NODES, *RESIDENTS, AGENT, asking]))
    exporter.wait_for("capacity_probe_required_instances", 4, source="nodes")
    by_node = exporter.metrics().by("node", "capacity_probe_node_schedulable_instances")
    assert by_node == {"roomy": 1, "cordoned": 1, "full": 0, "ported": 0}
    assert exporter.status("/probes/default/web") == 200
