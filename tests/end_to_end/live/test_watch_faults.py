"""Lists and watches that go wrong. The cluster changes meanwhile, and the answer must catch up."""

import json
import time
from itertools import pairwise

import pytest

from exporter.api.backoff import Backoff
from tests.end_to_end.live.cluster import COUNT, EXACT, NEVER, READY, WATCH_ERRORS, complaints, records, wait_for_cycles
from tests.end_to_end.live.matching import anything, lists, reads, watches
from tests.end_to_end.live.objects import OTHER_WORKER, WORKER, node, pod, probe
from tests.support.proxy import Exchange
from tests.support.waiting import wait_until


def drop(_: Exchange) -> None:
    pass


def expire(watch: Exchange) -> None:
    """The API server's own 410. Only the probes' history is sure to start later than version 1."""
    watch.path = "/apis/capacity-exporter.io/v1alpha1/capacityprobes"
    watch.query = {"watch": "true", "resourceVersion": "1"}
    watch.forward()


def test_objects_deleted_or_recreated_while_a_watch_expires_leave_no_ghosts(cluster, proxy, serve):
    exporter, api = serve(), cluster.api
    api.load([node("goes"), pod("goes"), pod("returns"), probe("goes"), probe("returns")])
    exporter.wait_for(COUNT, 78, probe="goes")
    exporter.wait_for(COUNT, 78, probe="returns")
    kinds = ("pods", "nodes", "capacityprobes")

    with proxy.fault(watches(*kinds), expire) as expired:
        with proxy.fault(reads(*kinds), drop):
            for kind in ("Pod", "Node", "CapacityProbe"):
                api.delete(kind, "goes")
            api.delete("Pod", "returns")
            api.delete("CapacityProbe", "returns")
            api.load([pod("returns", OTHER_WORKER, "300m"), probe("returns", minHeadroom=7)])
        cluster.assert_as_if_fresh(exporter, 86)  # by lists alone: no watch has worked since
    assert {"pods", "nodes"} <= {each.resource for each in expired}
    assert 'probe="goes"' not in exporter.metrics().text


@pytest.mark.parametrize("ending", [drop, Exchange.end], ids=["reset", "closed in good order"])
def test_an_event_cut_in_the_middle_is_asked_for_again(cluster, proxy, serve, ending):
    def cut_mid_line(watch: Exchange) -> None:
        def half(line: bytes) -> bytes:
            watch.send(line[: len(line) // 2])
            ending(watch)
            raise ConnectionAbortedError

        watch.forward(half)

    exporter = serve()
    with proxy.fault(watches("pods"), cut_mid_line) as cut:
        cluster.api.create(pod("lands"))
        wait_until(lambda: len(cut) >= 2)
        assert exporter.metrics().value(COUNT) == 88
    cluster.assert_as_if_fresh(exporter, 78)
    assert [each.query["limit"] for each in proxy.seen(lists("pods"))].count("500") == 1  # no relist was needed
    assert exporter.metrics().value("capacity_exporter_decode_errors_total", kind="Pod") == 0


def test_a_silent_watch_is_noticed_and_makes_the_counts_absent(cluster, proxy, serve):
    def say_nothing(watch: Exchange) -> None:
        watch.begin()
        watch.hold()

    exporter = serve("--max-staleness=2")
    with proxy.fault(reads("pods"), say_nothing, cut=False) as silent:  # no error ever gives it away
        wait_until(lambda: silent)
        cluster.api.create(pod("lands"))
        wait_until(lambda: exporter.metrics().value(WATCH_ERRORS, kind="Pod"))
        exporter.wait_for(READY, 0)
        assert exporter.metrics().value(COUNT) is None
    cluster.assert_as_if_fresh(exporter, 78)


def test_a_relist_that_hangs_makes_the_counts_absent(cluster, proxy, serve):
    exporter = serve("--max-staleness=1")
    with proxy.fault(lists("pods"), Exchange.hold) as hanging, proxy.fault(watches("pods"), expire, cut=False):
        wait_until(lambda: hanging)
        exporter.wait_for(READY, 0)
        assert len(hanging) == 1  # without waiting for the list to time out
        cluster.api.create(pod("lands"))
    cluster.assert_as_if_fresh(exporter, 78)


def test_a_half_finished_list_is_never_evaluated(cluster, proxy, serve):
    def first_page_only(page: Exchange) -> None:
        if "continue" in page.query:
            page.hold()
        page.query["limit"] = "1"
        page.forward()

    def waits_for_second_page(pages: list[Exchange]) -> bool:
        return any("continue" in each.query for each in pages)

    with proxy.fault(lists("pods"), first_page_only) as pages:
        exporter = serve(wait=False)
        wait_until(lambda: waits_for_second_page(pages))
        exporter.wait_for(READY, 0)
        assert (exporter.metrics().value(COUNT), exporter.status("/readyz")) == (None, 503)
        assert cluster.status() == {}
    exporter.wait_for(COUNT, 88)

    with proxy.fault(lists("pods"), first_page_only) as pages, proxy.fault(watches("pods"), expire):
        wait_until(lambda: waits_for_second_page(pages))
        cluster.api.create(pod("lands"))
        wait_for_cycles(exporter)
        assert exporter.metrics().value(COUNT) == 88  # the last whole list
    cluster.assert_as_if_fresh(exporter, 78)


def test_retry_after_is_obeyed(cluster, proxy, serve):
    exporter = serve()
    with proxy.fault(reads("pods"), lambda each: each.refuse(429, {"Retry-After": "2"})) as refused:
        cluster.api.create(pod("lands"))
        wait_until(lambda: len(refused) >= 2)
    assert refused[1].at - refused[0].at >= 2
    cluster.assert_as_if_fresh(exporter, 78)


def test_server_errors_are_retried_ever_more_slowly_and_logged_once(cluster, proxy, serve):
    exporter = serve()
    with proxy.fault(reads("pods"), lambda each: each.refuse(503)) as refused:
        cluster.api.create(pod("lands"))
        wait_until(lambda: len(refused) >= 4)
        assert exporter.metrics().value(COUNT) == 88  # within --max-staleness
    pauses = [later.at - earlier.at for earlier, later in pairwise(refused[:4])]
    assert all(pause >= least for pause, least in zip(pauses, (0.125, 0.25, 0.5), strict=True))
    cluster.assert_as_if_fresh(exporter, 78)
    assert sum("HTTP 503" in each for each in complaints(exporter)) == 1


def test_pauses_have_jitter_and_a_ceiling():
    backoff = Backoff()
    pauses = [backoff.next_delay() for _ in range(2000)]
    assert pauses[0] <= 0.25
    assert all(5 <= pause <= 10 for pause in pauses[6:])
    assert len(set(pauses[6:])) > 1000


def test_a_kind_that_fails_alone_from_the_start_is_done_without(proxy, serve):
    with proxy.fault(reads("limitranges"), lambda each: each.refuse(500)):
        exporter = serve()
        assert exporter.metrics().value(EXACT) == 0
        assert complaints(exporter) == ["cannot read limitranges: HTTP 500: refused by the proxy"]


def test_an_error_inside_a_watch_and_a_line_that_is_not_json_lose_nothing(cluster, proxy, serve):
    error = json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 500, "message": "etcd is down"}})
    exporter = serve()
    with proxy.fault(watches("pods"), lambda each: each.forward(lambda _: error.encode() + b"\n")):
        cluster.api.create(pod("first"))
        wait_until(lambda: "etcd is down" in exporter.logs())
    exporter.wait_for(COUNT, 78)
    with proxy.fault(watches("pods"), lambda each: each.forward(lambda _: b"<html>\n")):
        cluster.api.create(pod("second"))
        cluster.assert_as_if_fresh(exporter, 68)


def test_a_history_that_was_rewound_is_listed_again(cluster, proxy, serve):
    """After etcd is restored, a watch from the version that the exporter holds would stay silent."""

    def from_the_future(line: bytes) -> bytes:
        page = json.loads(line)
        page["metadata"]["resourceVersion"] = str(10**9)
        return json.dumps(page).encode()

    with proxy.fault(lists("pods"), lambda each: each.forward(from_the_future)):
        exporter = serve()
        wait_until(lambda: proxy.seen(watches("pods")))
    cluster.api.create(pod("lands"))
    proxy.cut(watches("pods"))
    cluster.assert_as_if_fresh(exporter, 78)


def test_a_pod_before_its_node_and_names_used_again_count_rightly(cluster, serve):
    exporter, api = serve(), cluster.api
    api.create(pod("early", "late", "300m"))
    exporter.wait_for("capacity_exporter_objects", 3, kind="Pod")
    wait_for_cycles(exporter)
    assert exporter.metrics().value(COUNT) == 88
    api.create(node("late"))
    exporter.wait_for(COUNT, 96)

    api.delete("Node", "late")
    api.create(node("late", cpu="3"))
    exporter.wait_for(COUNT, 106)
    api.delete("Pod", "early")
    api.create(pod("early", WORKER, "150m"))
    exporter.wait_for(COUNT, 107)
    api.patch_status("Pod", "early", {"phase": "Succeeded"})
    cluster.assert_as_if_fresh(exporter, 108)


def test_an_undecodable_object_makes_answers_inexact_and_stops_nothing(cluster, proxy, serve):
    def spoil(each: Exchange) -> None:
        each.forward(lambda line: line.replace(b'"cpu":"151m"', b'"cpu":"lots"'))

    cluster.api.create(pod("listed", cpu="151m"))
    with proxy.fault(reads("pods"), spoil):
        exporter = serve()
        assert exporter.metrics().value(EXACT) == 0
        cluster.api.load([pod("watched", cpu="151m"), pod("good")])
        exporter.wait_for(COUNT, 78)
        metrics = exporter.metrics()
        assert metrics.value("capacity_exporter_decode_errors_total", kind="Pod") == 2
        assert metrics.value(WATCH_ERRORS, kind="Pod") == 0
        logged = [each["name"] for each in records(exporter) if each["event"] == "cannot decode an object"]
        assert logged == ["listed", "watched"]
        assert "2 of the cluster's pods could not be decoded" in str(cluster.wait_for_status(schedulableInstances=78))
        cluster.api.delete("Pod", "listed")
        cluster.api.delete("Pod", "watched")
        exporter.wait_for(EXACT, 1)
    cluster.assert_as_if_fresh(exporter, 78)


def test_past_max_staleness_the_counts_are_absent_but_the_exporter_is_healthy(cluster, proxy, serve):
    exporter = serve("--max-staleness=1", NEVER)
    with proxy.fault(anything, drop):
        cluster.api.create(pod("lands"))
        time.sleep(1)  # so that pods too are past the limit
        exporter.wait_for(READY, 0)
        metrics = exporter.metrics()
        assert metrics.value("capacity_exporter_stale") == 1
        assert [each.name for each in metrics.samples if each.name.endswith("_instances")] == []
        assert (exporter.status("/healthz"), exporter.status("/readyz")) == (200, 200)
    assert wait_until(lambda: exporter.metrics().value(COUNT)) == 78  # the old count never comes back
    cluster.assert_as_if_fresh(exporter, 78)
    cluster.wait_for_status(schedulableInstances=78)


def test_a_quiet_cluster_is_never_stale(proxy, serve):
    exporter = serve("--max-staleness=0.01")

    def watched_for_a_while() -> bool:
        metrics = exporter.metrics()
        # A starved API server can really miss a watch's deadline, which is then counted.
        assert metrics.value(COUNT) == 88 or any(metrics.by("kind", WATCH_ERRORS).values())
        return len(proxy.seen(watches("pods"))) > 4

    wait_until(watched_for_a_while)
    ends = [each.at for each in proxy.seen(watches("pods"))]
    assert ends[-1] - ends[0] >= 3
