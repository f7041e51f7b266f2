"""A trial sends a pod with a soft spread to the node that the real scheduler picks, also where nodes lack the label."""

import random

import pytest

from exporter.scenarios.evaluation import prepare
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.spec import ScenarioSpec
from exporter.whatif.orders import PodOrder
from exporter.whatif.steps import finish
from tests.support import objects as o
from tests.support.generated.seeds import scaled
from tests.support.waiting import wait_until


def partly_labelled(seed):
    """Five unevenly full nodes, some without a zone, and a pod that has up to three running siblings."""
    chance, rules = random.Random(seed), o.spread(whenUnsatisfiable="ScheduleAnyway") if seed % 2 else {}
    zones = chance.sample(["a", "a", "b", "c", None, None], 5)
    cluster = [o.node(f"n{number}", "8", zone) for number, zone in enumerate(zones)]
    for number, cpu in enumerate(chance.sample(range(500, 6000, 500), 5)):
        cluster.append(o.running(f"other-{number}", f"n{number}", f"{cpu}m", owner=None))
    hosts = [f"n{chance.randrange(5)}" for _ in range(chance.choice((0, 0, 1, 3)))]
    cluster += [o.running(f"web-{number}", host, "500m", o.WEB, **rules) for number, host in enumerate(hosts)]
    cluster.append(o.workload("ReplicaSet", o.template("500m", **rules), name="owner"))
    return cluster, o.pending("new", "500m", o.WEB, said=None, **rules)


@pytest.mark.parametrize("seed", range(scaled(10)))
def test_the_same_node_is_chosen(seed, control_plane, ask):
    cluster, new = partly_labelled(seed)
    snapshot = ask.state([*cluster, new]).snapshot()
    (row,) = snapshot.pods.table.pending
    player = finish(prepare(ScenarioQuestion(ScenarioSpec()), snapshot)).player()
    trials = [finish(player.before_losses(PodOrder(number)))[0] for number in range(12)]  # which break ties differently
    predicted = {snapshot.nodes.names[trial.snapshot.pods.node[row]] for trial in trials}

    def node_of_new():
        (stored,) = (pod for pod in control_plane.api.items("Pod", "default") if pod["metadata"]["name"] == "new")
        return stored["spec"].get("nodeName")

    control_plane.api.load(cluster)
    control_plane.start_scheduler()
    control_plane.api.create({key: value for key, value in new.items() if key != "status"})
    assert wait_until(node_of_new, "the pod to be bound") in predicted
    assert len(predicted) <= 2
