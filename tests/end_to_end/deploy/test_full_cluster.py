"""The chart's priority, spread and budget, on a full cluster with the real scheduler and controllers."""

import re

import pytest
import yaml

from deploy.generate import CHART, DEPLOY
from tests.end_to_end.deploy.helm import helm, pod_of, template
from tests.support.api import ApiError
from tests.support.live_cluster import LiveCluster
from tests.support.objects import HOST, apart, node, priority_class, running

NAME = "capacity-exporter"
LINUX = {"kubernetes.io/os": "linux"}
CORDON = {"unschedulable": True, "taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]}


class Full(LiveCluster):
    """Each node has 1 cpu, which one pod takes. That pod's priority is given by the node's name."""

    def __init__(self, plane, **priorities):
        super().__init__(plane)
        for name, priority in priorities.items():
            self.api.load([node(name, "1", labels=LINUX), priority_class(name, priority)])
            self.api.load([running(name, name, "1", priorityClassName=name)])
        plane.install_crd(DEPLOY / "crd.yaml")
        plane.start_scheduler(eager=True)
        plane.start_controller_manager("deployment", "replicaset", "disruption")

    def release(self, values):
        done = helm("upgrade", "--install", NAME, CHART, "-n=default", values=values, kubeconfig=self.plane.kubeconfig)
        assert done.returncode == 0, done.stderr

    def exporters(self):
        return [each for each in self.pods() if each["metadata"]["name"].startswith(NAME)]

    def others(self):
        return {each["metadata"]["name"] for each in self.pods() if not each["metadata"]["name"].startswith(NAME)}

    def nodes_once_running(self, replicas):
        """The nodes of the exporters, once the rollout is complete."""

        def is_settled():
            deployment, pods = self.api.get("Deployment", NAME), self.exporters()
            status = deployment["status"]
            found = (status.get("observedGeneration"), status.get("updatedReplicas"), len(pods))
            wanted = (deployment["metadata"]["generation"], replicas, replicas)
            return found == wanted and all(map(self._is_running, pods))

        self.wait(is_settled, lambda: f"the exporters to settle: {[pod['status'] for pod in self.exporters()]}")
        return sorted(pod["spec"]["nodeName"] for pod in self.exporters())

    def wait_until_unschedulable(self, name):
        def is_unschedulable():
            return any(self._is_refused(pod) for pod in self.pods() if pod["metadata"]["name"].startswith(name))

        self.wait(is_unschedulable, f"{name} to stay Pending")

    def evict(self, pod):
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        self.api.request("POST", f"{self.api.path('Pod', name)}/eviction", eviction)

    def wait_for_budget(self, pods):
        def allows_one():
            status = self.api.get("PodDisruptionBudget", NAME)["status"]
            return (status["expectedPods"], status["currentHealthy"], status["disruptionsAllowed"]) == (pods, pods, 1)

        self.wait(allows_one, "the budget to allow an eviction")


def test_the_exporter_preempts_the_least_important_pod_and_no_ordinary_pod_preempts_it(control_plane):
    cluster = Full(control_plane, batch=0, web=1000, vital=2_000_000)
    cluster.release({"priorityClass": {"preemptionPolicy": "Never"}})
    cluster.wait_until_unschedulable(NAME)
    assert cluster.others() == {"batch", "web", "vital"}

    cluster.release({"priorityClass": {"preemptionPolicy": "PreemptLowerPriority"}})
    assert (cluster.nodes_once_running(1), cluster.others()) == (["batch"], {"web", "vital"})

    rival = running("rival", None, "1", priorityClassName="web")
    cluster.api.create(rival | {"status": {}})
    cluster.wait_until_unschedulable("rival")
    assert cluster.nodes_once_running(1) == ["batch"]


def test_two_replicas_take_two_nodes_and_get_through_a_drain_one_at_a_time(control_plane):
    """Once the first has preempted a pod, its node has room for the second, and no other node has."""
    cluster = Full(control_plane, a=0, b=0)
    cluster.release({"replicaCount": 2})
    assert cluster.nodes_once_running(2) == ["a", "b"]
    cluster.release({"replicaCount": 2, "exporter": {"logLevel": "debug"}})
    assert cluster.nodes_once_running(2) == ["a", "b"]

    cluster.wait_for_budget(2)
    cluster.api.patch("Node", "a", {"spec": CORDON})
    on_a, on_b = sorted(cluster.exporters(), key=lambda pod: pod["spec"]["nodeName"])
    cluster.evict(on_a)
    with pytest.raises(ApiError, match="disruption budget"):
        cluster.evict(on_b)
    assert cluster.nodes_once_running(2) == ["b", "b"]

    cluster.api.patch("Deployment", NAME, {"spec": {"replicas": 1}})
    cluster.nodes_once_running(1)
    cluster.wait_for_budget(1)
    cluster.evict(*cluster.exporters())


def kinds(objects):
    return {each["kind"] for each in objects}


@pytest.mark.parametrize(
    ("values", "name", "is_created"),
    [
        ({}, f"{NAME}-1000000", True),
        ({"priorityClassName": "mine"}, "mine", False),
        ({"priorityClass": {"create": False}}, None, False),
        ({"rbac": {"create": False}}, None, False),
        ({"rbac": {"create": False}, "priorityClass": {"create": True, "value": 5}}, f"{NAME}-5", True),
    ],
)
def test_which_class_the_pod_has(values, name, is_created):
    objects = template(values)
    assert pod_of(objects)["spec"].get("priorityClassName") == name
    assert [each["metadata"]["name"] for each in objects if each["kind"] == "PriorityClass"] == [name] * is_created


def test_the_users_own_placement_wins():
    def spread(**values):
        return pod_of(template({"replicaCount": 2} | values))["spec"].get("topologySpreadConstraints")

    own = [{"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "ScheduleAnyway"}]
    assert spread(topologySpreadConstraints=own) == own
    assert spread(**apart(HOST)) is None
    assert spread(spreadReplicas=False) is None
    assert spread(affinity={"nodeAffinity": {}}) == spread() is not None


def test_one_replica_has_no_budget_and_a_budget_can_be_switched_off():
    assert "PodDisruptionBudget" not in kinds(template())
    assert "PodDisruptionBudget" not in kinds(template({"replicaCount": 2, "podDisruptionBudget": {"enabled": False}}))


def test_the_memory_limit_is_above_every_figure_that_was_measured():
    limit = yaml.safe_load((CHART / "values.yaml").read_text())["resources"]["limits"]["memory"]
    measured = re.findall(r"\b(\d+) MiB", (DEPLOY.parent / "docs" / "performance.md").read_text())
    assert int(limit.removesuffix("Mi")) > max(map(int, measured))
