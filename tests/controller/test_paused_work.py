"""What `survive` holds on to while it is put aside, as it is in every namespace whose turn it is not."""

import gc

from exporter.cluster.occupancy import Occupancy
from exporter.pools.pools import pools_of
from exporter.probes.failover import worst_loss
from exporter.probes.pipeline import evaluate
from exporter.probes.spec import read_probe
from exporter.trials import losses as loss_module
from exporter.whatif.steps import finish
from tests.support.generated.product import snapshot_of
from tests.support.objects import HOST, node, probe, running, template

NODES = 30


def what_ifs_alive(snapshot):
    gc.collect()
    return sum(type(each) is Occupancy and each.table is snapshot.pods.table for each in gc.get_objects()) - 1


def test_paused_probes_keep_no_what_if_of_their_own_and_finish_with_the_same_figure(monkeypatch):
    monkeypatch.setattr(loss_module, "_KEPT_SNAPSHOTS", 2)
    nodes = [node(f"n{number}", "8") for number in range(NODES)]
    pods = [running(f"p{number}-{cpu}", f"n{number}", cpu) for number in range(NODES) for cpu in ("1", "2")]
    snapshot = snapshot_of(nodes + pods)
    probes = [probe("p", "default", template=template(nodeSelector={HOST: f"n{number}"})) for number in range(NODES)]
    answers = [evaluate(read_probe(each), snapshot).answer for each in probes]
    expected = [
        finish(worst_loss(each, None, loss_module.DomainLosses(snapshot, HOST, (), pools_of(snapshot))))
        for each in answers
    ]
    losses = loss_module.DomainLosses(snapshot, HOST, (), pools_of(snapshot))
    paused = [worst_loss(each, None, losses) for each in answers]

    for _ in range(3):
        for steps in paused:
            next(steps)
        assert what_ifs_alive(snapshot) <= 2 + 1  # those kept, and the one being simulated
    assert [finish(steps) for steps in paused] == expected
