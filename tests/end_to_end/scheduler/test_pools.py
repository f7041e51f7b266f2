"""Answers about growth, against the real controllers and scheduler. The test adds the nodes, as an autoscaler would."""

import json

import pytest

from tests.support.checking import run_plan
from tests.support.live_cluster import LiveCluster
from tests.support.objects import spread, template, workload
from tests.support.pools import GROUP, group, machine, status

MOST = {"a": 4, "b": 4, "c": 2}


def new_nodes(counts):
    return [
        machine(f"{zone}{n}", zone=zone, labels={GROUP: zone}) for zone in counts for n in range(1, counts[zone] + 1)
    ]


@pytest.fixture
def live(control_plane):
    """A node in each zone. `web` is spread over them, and has three pods more than they hold."""
    cluster = LiveCluster(control_plane)
    nodes = [machine(zone, zone=zone, labels={GROUP: zone}) for zone in MOST]
    web = workload("Deployment", template(**spread()), replicas=12)
    cluster.start([*nodes, web, status(*(group(zone, 1, most) for zone, most in MOST.items()))])
    cluster.settle("web", 12)
    return cluster


def test_the_scheduler_places_the_backlog_and_then_the_scalable_count(live):
    answer = live.predict("deployment/web")
    assert (answer["pendingPods"], answer["scaleLimitedBy"]["pool"]) == (3, "c")

    live.api.load(new_nodes({zone: most - 1 for zone, most in MOST.items()}))
    live.wait(lambda: live.bound("web").total() == 12, "the backlog to be placed")

    assert live.fill("Deployment", "web", answer["scalableInstances"]).total() == answer["scalableInstances"] == 8


def test_the_nodes_that_a_scenario_adds_are_enough(live):
    def plan(replicas):
        flags = f"--scale=deployment/web={replicas}", "--count-on=Autoscaler", "--output=json"
        return json.loads(run_plan("--kubeconfig", live.plane.kubeconfig, *flags).stdout)

    fits, short = plan(20), plan(21)
    assert (fits["verdict"], short["verdict"], short["unplacedPods"]) == ("Fits", "Short", 1)

    live.api.load(new_nodes({each["pool"]: each["nodes"] for each in fits["addedNodes"]}))
    live.wait(lambda: live.bound("web").total() == 12, "the backlog to be placed")
    live.fill("Deployment", "web", 8)
    assert live.bound("web").total() == 20
