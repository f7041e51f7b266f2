"""The victims that a trial chooses for one pod are those that the real scheduler evicts."""

import random

import numpy as np
import pytest

from exporter.scenarios.evaluation import prepare
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.spec import ScenarioSpec
from exporter.whatif.orders import PodOrder
from exporter.whatif.steps import finish
from tests.support import objects as o
from tests.support.generated.seeds import scaled
from tests.support.waiting import wait_until

APPS = ("free", "guarded", "fragile")


def crowded(seed):
    """Four full nodes. No two pods have one priority, so start times break no tie."""
    chance, cluster = random.Random(seed), [o.node(f"n{number}", "4") for number in range(4)]
    priorities = iter(chance.sample(range(1, 90), 16))
    for number in range(4):
        for index, cpu in enumerate(chance.choice(("1111", "211", "22", "31"))):
            name, priority = f"n{number}-{index}", next(priorities)
            spec = {"priorityClassName": name, "priority": priority}
            cluster += [o.priority_class(name, priority)]
            cluster += [o.running(name, f"n{number}", cpu, {"app": chance.choice(APPS)}, owner=None, **spec)]
    for app, allowed in (("guarded", 1), ("fragile", 0)):
        healthy = sum(pod["metadata"].get("labels") == {"app": app} for pod in cluster)
        status = {"disruptionsAllowed": allowed, "currentHealthy": healthy, "expectedPods": healthy}
        status |= {"desiredHealthy": max(0, healthy - allowed), "observedGeneration": 1}
        cluster.append(o.budget(app, {"app": app}, status, minAvailable=status["desiredHealthy"]))
    urgent = o.pending("urgent", chance.choice("123"), said=None, owner=None, priorityClassName="top", priority=100)
    return [*cluster, o.priority_class("top", 100)], urgent


@pytest.mark.parametrize("seed", range(scaled(8)))
def test_the_same_pods_are_evicted(seed, control_plane, ask):
    cluster, urgent = crowded(seed)
    snapshot = ask.state([*cluster, urgent]).snapshot()
    player = finish(prepare(ScenarioQuestion(ScenarioSpec()), snapshot)).player()
    trial, _ = finish(player.before_losses(PodOrder(0)))
    predicted = {snapshot.pods.table.name_of(row) for row in np.flatnonzero(trial.preempted).tolist()}

    def evicted():
        pods = control_plane.api.items("Pod", "default")
        return {pod["metadata"]["name"] for pod in pods if "deletionTimestamp" in pod["metadata"]}

    control_plane.api.load(cluster)
    control_plane.start_scheduler()
    control_plane.api.create({key: value for key, value in urgent.items() if key != "status"})
    wait_until(lambda: len(evicted()) >= len(predicted), lambda: f"{predicted}, not {evicted()}")
    assert evicted() == predicted != set()
