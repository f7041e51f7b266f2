"""kopf brings changes at once, and the exporter's own list has the last word when it does not."""

import json

from tests.end_to_end.live.cluster import COUNT, NEVER, READY, complaints, records
from tests.end_to_end.live.matching import kopf_watch, lists
from tests.end_to_end.live.objects import probe
from tests.support.proxy import Exchange
from tests.support.waiting import wait_until


def own_lists(each: Exchange) -> bool:
    return lists("capacityprobes")(each) and not each.from_kopf


def test_kopf_alone_applies_a_new_edited_or_deleted_probe(cluster, proxy, serve):
    exporter = serve(NEVER)
    with proxy.fault(own_lists, Exchange.hold):
        cluster.api.create(probe("new"))
        exporter.wait_for(COUNT, 88, probe="new")
        cluster.api.patch("CapacityProbe", "new", {"spec": {"minHeadroom": 5}})
        exporter.wait_for("capacity_probe_required_instances", 5, probe="new")
        cluster.api.delete("CapacityProbe", "new")
        exporter.wait_for(READY, None, probe="new")


def test_kopf_is_started_again_after_it_dies_and_lists_stand_in(cluster, proxy, serve):
    def fail_in_stream(watch: Exchange) -> None:
        watch.begin()
        watch.send(json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 500}}).encode() + b"\n")
        watch.end()

    exporter = serve(NEVER)
    with proxy.fault(kopf_watch, fail_in_stream):
        wait_until(lambda: any(line.startswith("kopf stopped") for line in complaints(exporter)))
        cluster.api.create(probe("meanwhile"))
        exporter.wait_for(COUNT, 88, probe="meanwhile")
        assert exporter.status("/healthz") == 200
    since = len(proxy.requests)
    wait_until(lambda: any(map(kopf_watch, proxy.requests[since:])))
    with proxy.fault(own_lists, Exchange.hold):
        cluster.api.create(probe("afterwards"))
        exporter.wait_for(COUNT, 88, probe="afterwards")
    cluster.assert_as_if_fresh(exporter, 88)
    assert any(each["logger"].startswith("kopf") for each in records(exporter))


def test_a_silent_kopf_is_overruled(cluster, proxy, serve):
    cluster.api.create(probe("goes"))
    with proxy.fault(kopf_watch, lambda each: each.forward(lambda _: b"")) as silent:
        exporter = serve()
        wait_until(lambda: silent)
        cluster.api.delete("CapacityProbe", "goes")
        exporter.wait_for(READY, None, probe="goes")
        cluster.api.create(probe("comes"))
        exporter.wait_for(COUNT, 88, probe="comes")
    cluster.assert_as_if_fresh(exporter, 88)
