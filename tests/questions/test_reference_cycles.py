"""An answer's arrays are large, and few enough that the garbage collector would come for them late."""

import gc

import pytest

from exporter.fit.cycle_state import CycleState
from tests.support.devices import COMMON_GPU, OWN_GPU, device_class, gpu_template, resource_claim, resource_slice
from tests.support.objects import ZONE, apart, node, running, spread, template


@pytest.fixture
def without_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def states_alive():
    return sum(type(each) is CycleState for each in gc.get_objects())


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
