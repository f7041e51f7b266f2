"""An API server that is slow, busy, frozen or verbose, but not dead."""

import gzip
import json
import os
import signal
import time
from itertools import count

import yaml

from exporter.api.listing import MAX_PAGE_BYTES
from exporter.model.conditions import timestamp
from tests.end_to_end.live.cluster import COUNT, EVALUATIONS, OFTEN, Cluster, complaints, records, wait_for_more
from tests.end_to_end.live.matching import anything, lists, watches
from tests.end_to_end.live.objects import SMALL_POD, case_cluster, pod, probe
from tests.support.exporter import run
from tests.support.proxy import Exchange
from tests.support.waiting import wait_until
from tests.support.web import fetch


def test_watches_resume_while_every_request_takes_five_seconds(cluster, proxy, serve):
    def delayed(each: Exchange) -> None:
        time.sleep(5)
        each.forward()

    exporter = serve()
    with proxy.fault(anything, delayed):  # which cuts the watches once
        cluster.api.create(pod("lands"))
        exporter.wait_for(COUNT, 78)
        wait_until(
            lambda: {each["kind"] for each in records(exporter) if each["event"] == "watch recovered"} >= {"Node"}
        )
    assert [each.query["limit"] for each in proxy.seen(lists("pods"))].count("500") == 1  # resumed, not listed again


def test_a_long_list_ends_although_every_fourth_page_is_refused(cluster, proxy, proxied, serve):
    numbers = count(1)

    def short_or_refused(page: Exchange) -> None:
        if next(numbers) % 4 == 0:
            return page.refuse(429)
        page.query["limit"] = "1"
        return page.forward()

    cluster.api.load([pod(f"p{number}", cpu="150m") for number in range(12)])
    with proxy.fault(lists("pods"), short_or_refused) as pages:
        exporter = serve(wait=False)
        exporter.wait_for(COUNT, 76)
        assert sum("continue" not in each.query for each in pages) == 1
        assert sum(each.status == 429 for each in pages) >= 4
        assert run("check", "--kubeconfig", proxied, "--podspec", SMALL_POD).stdout == "76\n"
    assert complaints(exporter) == []


def test_lists_ask_for_gzip_unless_the_kubeconfig_says_not_to(proxy, proxied, serve):
    def zipped(page: Exchange) -> None:
        pods = [pod("only-zipped"), *(each for each in case_cluster() if each["kind"] == "Pod")]
        body = gzip.compress(json.dumps({"metadata": {"resourceVersion": "1"}, "items": pods}).encode())
        page.begin(headers={"Content-Encoding": "gzip"})
        page.send(body)
        page.end()

    serve()
    assert all(each.accepts_gzip for each in proxy.seen(lists("pods", "nodes")))
    assert not any(each.accepts_gzip for each in wait_until(lambda: proxy.seen(watches("pods"))))
    with proxy.fault(lists("pods"), zipped):
        assert run("check", "--kubeconfig", proxied, "--podspec", SMALL_POD).stdout == "78\n"

    config = yaml.safe_load(proxied.read_text())
    config["clusters"][0]["cluster"]["disable-compression"] = True
    proxied.write_text(yaml.safe_dump(config))
    with proxy.fault(lists("pods"), Exchange.forward) as pages:
        assert run("check", "--kubeconfig", proxied, "--podspec", SMALL_POD).stdout == "88\n"
    assert [each.accepts_gzip for each in pages] == [False]


def test_pages_shrink_to_suit_large_objects_and_lose_none(cluster, proxy, proxied):
    large = [pod(f"large-{number}", cpu="150m") for number in range(40)]
    for each in large:
        each["metadata"]["annotations"] = {"blob": "x" * 250_000}
    cluster.api.load(large)
    sizes = {}

    def measured(page: Exchange) -> None:
        page.forward(lambda body: sizes.update({page: len(body)}) or body)

    with proxy.fault(lists("pods"), measured) as pages:
        assert run("check", "--kubeconfig", proxied, "--podspec", SMALL_POD).stdout == "48\n"
    start = max(index for index, each in enumerate(pages) if "continue" not in each.query)
    assert sizes[pages[0]] > MAX_PAGE_BYTES >= max(sizes[each] for each in pages[start:])


def test_figures_keep_the_time_at_which_the_api_server_froze(control_plane, start_exporter):
    plane = control_plane
    cluster = Cluster(plane)
    cluster.api.load([*case_cluster(), probe(survive=["kubernetes.io/hostname"])])
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)
    names = [f"capacity_probe_{each}last_evaluation_timestamp_seconds" for each in ("", "failover_")]

    def times() -> list[float]:
        metrics = exporter.metrics()
        return [metrics.value(each) or 0 for each in names]

    exporter.wait_until_ready()
    started = time.time()
    wait_until(lambda: min(times()) > started + 1)  # they advance on a quiet cluster
    os.kill(plane.api_server.pid, signal.SIGSTOP)
    try:
        wait_for_more(lambda: exporter.metrics().value(EVALUATIONS, result="success"), 5, "cycles")
        frozen = times()
        wait_for_more(lambda: exporter.metrics().value(EVALUATIONS, result="success"), 15, "cycles")
        assert times() == frozen
        assert timestamp(frozen[0]) in fetch(f"{exporter.url}/probes/default/web").data.decode()
    finally:
        os.kill(plane.api_server.pid, signal.SIGCONT)
    wait_until(lambda: min(times()) > frozen[0] + 2)
