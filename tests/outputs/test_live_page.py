"""The page in a browser, while a real cluster changes, or its API server is down or refuses the exporter."""

import re
import time
from datetime import datetime

from tests.end_to_end.live.cluster import OFTEN, Cluster
from tests.support.objects import node, probe, quota, template, workload
from tests.support.waiting import wait_until


def wait_for_heading(tab, url, start):
    def heading():
        tab.goto(url)
        return tab.locator("h1").first.inner_text()

    wait_until(lambda: heading().startswith(start), heading)


def since(tab):
    return datetime.fromisoformat(tab.get_attribute(".outage time", "datetime")).timestamp()


def test_advice_is_as_fresh_as_the_figures_beside_it(control_plane, start_exporter, tab):
    def shown():
        tab.goto(f"{exporter.url}/?namespace=default")
        return tab.locator(".quotas td[data-label=Limit]").all_inner_texts(), tab.locator(".step").all_inner_texts()

    cluster = Cluster(control_plane)
    cluster.api.load([node("a"), probe("p", template=template(), minHeadroom=1), quota({"pods": "3"}, {"pods": "3"})])
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN)
    wait_until(lambda: any("from 3 to 4" in step for step in shown()[1]), shown)
    # The probe's state, its cause and what it lacks all stay as they are.
    cluster.api.patch_status("ResourceQuota", "team", {"hard": {"pods": "7"}, "used": {"pods": "7"}})
    _, steps = wait_until(lambda: (found := shown())[0] == ["7"] and found, shown)
    assert "from 7 to 8" in steps[0]


def test_it_says_what_is_unreachable_and_since_when(control_plane, start_exporter, tab):
    cluster = Cluster(control_plane)
    cluster.api.load([node("a"), workload("Deployment"), probe("p", template=template())])
    flags = "--kubeconfig", cluster.kubeconfig, "--discover", "--max-staleness=3", OFTEN
    unreachable, started = f"The API server at {control_plane.url} is unreachable", int(time.time())
    running = start_exporter(*flags)
    wait_for_heading(tab, running.url, "Nothing needs attention")

    control_plane.kill_api_server()
    try:
        killed = time.time()
        late = start_exporter(*flags)
        wait_for_heading(tab, late.url, unreachable)
        assert int(killed) <= since(tab) <= time.time()
        assert re.findall("--discover|no probes|Nothing needs", tab.inner_text("main")) == []

        running.wait_for("capacity_exporter_stale", 1)
        running.wait_for("capacity_probe_ready", 0, probe="p")
        for path in ("/", "/problems", "/pools", "/probes/default/p", "/scenarios/discovered/upgrade", "/?search=web"):
            wait_for_heading(tab, running.url + path, unreachable)
            assert started <= since(tab) <= killed
            assert re.findall("kubectl|Stale|Nothing needs|No problem", tab.inner_text("main")) == []
    finally:
        control_plane.start_api_server()
    wait_for_heading(tab, running.url, "Nothing needs attention")


def test_a_refusal_is_not_called_an_outage(control_plane, start_exporter, tab):
    cluster = Cluster(control_plane)
    stranger = start_exporter("--kubeconfig", control_plane.write_kubeconfig("stranger", "not-a-token"))
    wait_for_heading(tab, stranger.url, f"The API server at {control_plane.url} rejects the exporter's credentials")
    assert "not-a-token" not in tab.content()
    with cluster.without_right("list", "", "pods"):
        exporter = start_exporter("--kubeconfig", cluster.kubeconfig)
        wait_for_heading(tab, exporter.url, "The exporter cannot read pods from the API server")
