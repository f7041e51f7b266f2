"""The fast path for plain pods changes no outcome."""

import numpy as np

from exporter.trials.demands import Disruptions, Drain
from exporter.trials.losses import demands_of_losses
from exporter.trials.playing import Player
from exporter.trials.start import TrialStart
from exporter.whatif.orders import PodOrder
from exporter.whatif.plain_pods import PlainPods
from exporter.whatif.steps import finish
from tests.support.generated import cases
from tests.support.generated.product import snapshot_of
from tests.support.generated.seeds import batches, naming


def nodes_after_an_upgrade(snapshot):
    player = Player(
        TrialStart(finish(demands_of_losses(snapshot)), ()), Disruptions([Drain(snapshot.nodes.names, batch=2)])
    )
    trial, _ = finish(player.before_losses(PodOrder(2)))
    return trial.snapshot.pods.node.tolist(), trial.placer.least_room


@batches(150, 50)
def test_every_pod_ends_on_the_same_node_with_it_and_without(seeds, monkeypatch):
    real, answered = PlainPods.feasible, []
    for seed in seeds:
        with naming(seed), monkeypatch.context() as patch:
            snapshot = snapshot_of(cases.lived_in(seed).cluster)
            patch.setattr(PlainPods, "feasible", lambda *asked: answered.append(real(*asked)) or answered[-1])
            with_it = nodes_after_an_upgrade(snapshot)
            patch.setattr(PlainPods, "feasible", lambda *_: None)
            patch.setattr(PlainPods, "too_large", lambda _, rows, __: np.zeros(len(rows), np.bool_))
            assert nodes_after_an_upgrade(snapshot) == with_it
    assert sum(answer is not None for answer in answered) > len(seeds)
