"""The order in which statuses are written."""

from exporter.controller.write_queue import Urgency, WriteQueue


def queue_of(*groups):
    queue = WriteQueue()
    for namespace, count, urgency in groups:
        for number in range(count):
            queue.add((namespace, f"{urgency.name}-{number}"), urgency)
    return queue


def popped(queue, count):
    return [(key[0], urgency) for key, urgency in (queue.pop() for _ in range(count))]


def test_a_verdict_goes_before_changes_and_refreshes_of_any_namespace():
    queue = queue_of(*((f"other-{number}", 3, Urgency.REFRESH) for number in range(300)), ("a", 50, Urgency.FIGURES))
    popped(queue, 20)
    queue.add(("a", "flips"), Urgency.VERDICT)
    queue.add(("b", "flips"), Urgency.VERDICT)

    assert popped(queue, 3) == [("b", Urgency.VERDICT), ("a", Urgency.VERDICT), ("a", Urgency.FIGURES)]


def test_a_waiting_refresh_is_promoted_and_written_once():
    queue = queue_of(("a", 5, Urgency.REFRESH))
    queue.add(("a", "REFRESH-4"), Urgency.VERDICT)

    assert len(queue) == 5
    assert queue.pop() == (("a", "REFRESH-4"), Urgency.VERDICT)


def test_a_namespace_with_endless_verdicts_starves_no_other():
    queue = queue_of(("busy", 2000, Urgency.VERDICT))
    popped(queue, 500)
    for namespace, urgency in (("flips", Urgency.VERDICT), ("changes", Urgency.FIGURES), ("rests", Urgency.REFRESH)):
        queue.add((namespace, "p"), urgency)
    order = [namespace for namespace, _ in popped(queue, 110)]

    assert order.index("flips") == 0
    assert order.index("changes") < 5
    assert "rests" in order
