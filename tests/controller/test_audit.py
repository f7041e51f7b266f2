"""When a refused pod that we would place becomes Unexplained."""

from exporter.model.kinds import NODES, PODS
from exporter.pending.audit import Audit
from exporter.whatif.steps import finish
from tests.support.generated.product import state_of, view_of
from tests.support.objects import container, node, pending, running

# The builders leave the namespace empty.
SHORT_OF_CPU = ("", "InsufficientResource", "cpu")
UNEXPLAINED = ("", "Unexplained", "")
SAID = "0/2 nodes are available: 2 Insufficient cpu."


class Watched:
    def __init__(self, *objects):
        self.state, self.audit = state_of([node("a", "1"), node("b", "1"), *objects]), Audit(is_live=True)

    def at(self, seconds):
        return finish(self.audit.look(self.state.snapshot(), seconds)).pods


def test_it_takes_room_that_lasts_and_ends_when_the_room_goes():
    cluster = Watched(running("x", "a"), running("y", "b"), pending("p", said=SAID))
    assert cluster.at(0) == {SHORT_OF_CPU: 1}
    cluster.state.remove(PODS, "", "x")

    assert [cluster.at(each) for each in (1000, 1029, 1030)] == [{SHORT_OF_CPU: 1}, {SHORT_OF_CPU: 1}, {UNEXPLAINED: 1}]
    cluster.state.put(PODS, view_of(running("x", "a")))
    assert cluster.at(1031) == {SHORT_OF_CPU: 1}


def test_room_that_comes_and_goes_in_a_busy_queue_is_no_fault():
    cluster = Watched(running("x", "a"), pending("p", said=SAID))
    for turn in range(6):
        assert cluster.at(30 * turn) == {SHORT_OF_CPU: 1}
        cluster.state.put(PODS, view_of(running("x", "ba"[turn % 2])))


def test_nor_is_a_queue_that_moves():
    cluster = Watched(*(pending(f"p{number}", said=SAID) for number in range(5)))
    for turn in range(4):
        assert cluster.at(30 * turn) == {SHORT_OF_CPU: 5 - turn}
        cluster.state.remove(PODS, "", f"p{turn}")


def test_a_pod_that_has_not_been_tried_on_a_new_node_gets_until_the_schedulers_flush():
    cluster = Watched(running("x", "a"), running("y", "b"), pending("p", said=SAID))
    cluster.state.put(NODES, view_of(node("c")))

    assert [cluster.at(each) for each in (0, 300, 330)] == [{SHORT_OF_CPU: 1}, {SHORT_OF_CPU: 1}, {UNEXPLAINED: 1}]


def test_invented_resources_cannot_multiply_the_series():
    odd = [
        pending(f"p{number}", containers=[container(cpu="0", **{f"example.com/r{number}": "1"})])
        for number in range(40)
    ]
    census = Watched(*odd).at(0)

    assert (len(census), sum(census.values())) == (17, 40)
