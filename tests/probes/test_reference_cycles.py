"""An answer's arrays are large, and few enough that the garbage collector would come for them late."""

import dataclasses
import gc

import pytest
from msgspec.structs import replace

from exporter.advice.next_steps import next_steps
from exporter.cluster.snapshot import Snapshot
from exporter.discover.evaluator import Evaluator
from exporter.discover.finder import DiscoveryScope, Finder
from exporter.discover.peak import evaluate_peak, peak_replicas
from exporter.fit.cycle_state import CycleState
from exporter.probes.pipeline import evaluate
from exporter.probes.result import Result
from exporter.whatif.steps import finish
from tests.discover.test_sharing import World
from tests.support.devices import COMMON_GPU, OWN_GPU, device_class, gpu_template, resource_claim, resource_slice
from tests.support.objects import ZONE, apart, node, running, spread, template


@pytest.fixture
def without_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def states_alive():
    return sum(type(each) in (CycleState, Snapshot) for each in gc.get_objects())


@pytest.mark.parametrize("rules", [{}, spread(), apart(), OWN_GPU, COMMON_GPU])
def test_an_answer_is_freed_as_soon_as_it_is_dropped(ask, without_collector, rules):
    objects = [node("a", zone="x"), node("b", zone="y"), running("one", "a"), running("two", "b")]
    objects += [
        device_class(),
        resource_slice("a", 2),
        resource_slice("b", 2),
        gpu_template(),
        resource_claim("common"),
    ]
    before = states_alive()

    assert ask.status(objects, template=template(**rules), survive=[ZONE])["schedulableInstances"] > 0
    assert states_alive() == before


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.usefixtures("few_orders")
def test_what_is_kept_between_cycles_holds_no_snapshot(without_collector, seed):
    def cycle(snapshot):
        probes = finder.probes(snapshot).values()
        results = [Result(each).evaluated(snapshot, evaluator.answer) for each in probes]
        evaluator.release()
        kept = [results, finish(evaluate_peak(peak_replicas(results), snapshot))]
        for each in probes:
            probe = dataclasses.replace(each, name="own", spec=replace(each.spec, min_headroom=9, survive=(ZONE,)))
            evaluation = evaluate(probe, snapshot)
            result = Result(probe).answered(evaluation.answer, snapshot).with_all_failovers(snapshot)
            kept += [result, next_steps(result, evaluation)]
        return kept

    before, world, finder, evaluator, kept = states_alive(), World(seed), Finder(DiscoveryScope()), Evaluator(), []
    for _ in range(4):
        for _ in range(10):
            world.change()
        kept.append(cycle(world.state.snapshot(1)))
    del world.state
    assert states_alive() == before
