"""The exporter's only writes: statuses and Events."""

import json
import time

from tests.end_to_end.live.cluster import (
    COUNT,
    NEVER,
    WRITE_ERRORS,
    complaints,
    condition,
    wait_for_cycles,
    wait_for_more,
)
from tests.end_to_end.live.matching import status_writes
from tests.end_to_end.live.objects import pod, probe
from tests.support.proxy import Exchange
from tests.support.waiting import wait_until

LOW, RESTORED = "HeadroomLow", "HeadroomRestored"


def slowly(write: Exchange) -> None:
    write.hold()
    write.forward()


def test_crossing_min_headroom_posts_an_event_each_way_and_nothing_else_is_written(cluster, proxy, serve):
    api = cluster.api
    before = api.patch("CapacityProbe", "web", {"spec": {"minHeadroom": 80}})
    exporter = serve()
    cluster.wait_for_status(schedulableInstances=88)
    for name, count in (("first", 78), ("second", 68)):
        api.create(pod(name))
        assert condition(cluster.wait_for_status(schedulableInstances=count), "SufficientHeadroom")["status"] == "False"
    api.delete("Pod", "second")
    cluster.wait_for_status(schedulableInstances=78)
    api.delete("Pod", "first")
    cluster.wait_for_events(LOW, RESTORED)
    wait_for_cycles(exporter)

    low, restored = cluster.events()
    assert (low["type"], restored["type"]) == ("Warning", "Normal")
    assert (
        low["message"]
        == "78 more pods fit, but 80 are required as the minimum headroom; further pods are limited by cpu"
    )
    assert LOW in cluster.plane.kubectl("describe", "cprobe", "web").stdout
    writes = sorted((each.method, each.resource) for each in proxy.seen(lambda each: each.method != "GET"))
    assert writes == [("PATCH", "status")] * 5 + [("POST", "events")] * 2
    after = api.get("CapacityProbe", "web")
    assert (after["spec"], after["metadata"].keys()) == (before["spec"], before["metadata"].keys())


def test_a_slow_write_does_not_delay_the_metrics_and_the_latest_value_wins(cluster, proxy, serve):
    with proxy.fault(status_writes, slowly) as held:
        exporter = serve()
        wait_until(lambda: held)
        for name, count in (("first", 78), ("second", 68)):
            cluster.api.create(pod(name))
            exporter.wait_for(COUNT, count)
        assert cluster.status() == {}
    cluster.wait_for_status(schedulableInstances=68)
    later = [each for each in proxy.seen(status_writes) if each not in held]
    assert {json.loads(each.body)[1]["value"]["schedulableInstances"] for each in later} <= {68}


def test_a_failed_write_is_counted_logged_once_and_tried_again(cluster, proxy, serve):
    with proxy.fault(status_writes, lambda each: each.refuse(429, {"Retry-After": "1"})) as refused:
        exporter = serve()
        wait_until(lambda: exporter.metrics().value(WRITE_ERRORS) >= 2)
        cluster.api.create(pod("lands"))
        exporter.wait_for(COUNT, 78)
    assert refused[1].at - refused[0].at >= 1
    cluster.wait_for_status(schedulableInstances=78)
    assert complaints(exporter) == ["cannot write capacityprobes/status: HTTP 429: refused by the proxy"]


def test_an_event_outlasts_a_refusal_and_is_not_doubled_by_a_lost_answer(cluster, proxy, serve):
    def posts(each: Exchange) -> bool:
        return each.method == "POST"

    def lose_the_answer(post: Exchange) -> None:
        post.forward(lambda _line: post.cut() or b"")

    cluster.api.patch("CapacityProbe", "web", {"spec": {"minHeadroom": 100}})
    with proxy.fault(posts, lose_the_answer) as lost:
        with proxy.fault(posts, lambda each: each.refuse(503)) as refused:
            serve()
            wait_until(lambda: refused)
        wait_until(lambda: lost and cluster.events())
    cluster.api.patch("CapacityProbe", "web", {"spec": {"minHeadroom": 1}})
    cluster.wait_for_events(LOW, RESTORED)
    assert 409 in [each.status for each in proxy.seen(posts)]


def test_a_status_that_can_never_be_written_holds_up_no_other(cluster, proxy, serve):
    def doomed(each: Exchange) -> bool:
        return each.path.endswith("/doomed/status")

    cluster.api.create(probe("doomed"))
    with proxy.fault(doomed, lambda each: each.refuse(500)) as refused:
        serve()
        wait_until(lambda: len(refused) >= 2)
        cluster.api.create(probe("later"))
        cluster.wait_for_status("later", schedulableInstances=88)
    cluster.wait_for_status("doomed", schedulableInstances=88)


def test_statuses_and_events_share_one_rate_limit(cluster, proxy, serve):
    with proxy.fault(status_writes, slowly):
        cluster.api.load([probe(f"low-{number}", minHeadroom=100) for number in range(20)])
        serve(NEVER)
        released = time.monotonic()
    wait_until(lambda: len(cluster.api.items("Event")) == 20)
    cluster.wait_for_status()
    writes = proxy.seen(lambda each: each.method != "GET" and each.at > released)
    assert len(writes) >= 40
    assert writes[-1].at - released >= (len(writes) - 4) / 20  # the first and last pair need not wait


def test_two_replicas_neither_fight_nor_double_the_events(cluster, proxy, serve):
    cluster.api.patch("CapacityProbe", "web", {"spec": {"minHeadroom": 80}})
    replicas = serve(), serve()
    cluster.wait_for_status(schedulableInstances=88)

    # Both writes are held until both are under way, so that they really race.
    for change, count in ((lambda: cluster.api.create(pod("p")), 78), (lambda: cluster.api.delete("Pod", "p"), 88)):
        with proxy.fault(status_writes, slowly, cut=False) as racing:
            change()
            wait_until(lambda: len(racing) >= 2)
        cluster.wait_for_status(schedulableInstances=count)
        wait_until(lambda: all(each.status for each in racing))
        assert [each.status for each in racing].count(200) == 1
        for replica in replicas:
            wait_for_cycles(replica)
    cluster.wait_for_events(LOW, RESTORED)
    assert len(proxy.seen(lambda each: each.method == "POST")) == 2
    assert [each.metrics().value(WRITE_ERRORS) for each in replicas] == [0, 0]


def test_replicas_that_disagree_do_not_fight(cluster, proxy, serve):
    """As in a rolling update that changes a flag."""
    serve()
    assert "notes" not in cluster.wait_for_status(schedulableInstances=88)
    newer = serve("--max-node-series=0")
    wait_until(lambda: "notes" in cluster.status())
    wait_for_more(lambda: newer.metrics().value("capacity_exporter_last_cycle_timestamp_seconds"), 2, "seconds")
    assert [each.status for each in proxy.seen(status_writes)].count(200) == 2


def test_a_flipped_verdict_is_written_before_another_namespace_s_changed_figures(cluster, proxy, serve):
    cluster.api.load([probe(f"p{number}", "busy") for number in range(40)] + [probe("flips", "quiet", minHeadroom=80)])
    exporter = serve()
    wait_until(lambda: all("status" in each for each in cluster.api.items("CapacityProbe")))
    with proxy.fault(status_writes, slowly, cut=False) as held:
        cluster.api.create(pod("lands"))
        exporter.wait_for(COUNT, 78, probe="flips")
        wait_until(lambda: held)
    cluster.wait_for_status("flips", "quiet", schedulableInstances=78)
    written = [each.path for each in proxy.seen(status_writes) if each.at >= held[0].at]
    assert any(path.endswith("/flips/status") for path in written[:2])
