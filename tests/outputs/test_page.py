"""The page and its JSON, from the installed command; the page as a browser shows it."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.support.binaries import UnavailableError
from tests.support.exporter import Exporter
from tests.support.manifests import write_objects
from tests.support.objects import node, probe, template
from tests.support.web import fetch

SCRIPT = "<script>document.title='owned'</script>"


@pytest.fixture(scope="module")
def demo():
    with Exporter(command="demo") as exporter:
        exporter.process.wait_until(lambda: "Ctrl-C" in exporter.logs(), "the demo's answers")
        yield exporter


@pytest.fixture
def browse(tmp_path):
    """The document once Chromium has loaded it and run whatever it would run."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        raise UnavailableError("Chromium is not on PATH")
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags = [
        "--headless",
        "--no-first-run",
        f"--user-data-dir={tmp_path / 'profile'}",
        *(f"--disable-{each}" for each in quiet),
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] + ["--no-sandbox"] * (os.geteuid() == 0)
    return lambda url: (
        subprocess.run(
            [chromium, *flags, "--dump-dom", url], capture_output=True, text=True, check=True, timeout=120
        ).stdout
    )


def get_json(url):
    return json.loads(fetch(url).data)


def test_json_lists_the_worst_first(demo):
    probes = get_json(f"{demo.url}/api/v1/probes")["probes"]
    assert [each["state"] for each in probes] == ["Full"] * 3 + ["NotReady"] + ["Ok"] * 8
    counts = demo.metrics().by("probe", "capacity_probe_schedulable_instances")
    assert {each["name"]: each["schedulableInstances"] for each in probes if each["ready"]} == counts


def test_the_overview_counts_the_refused_pods(demo):
    expected = [{"namespace": "ml", "reason": "InsufficientResource", "resource": "nvidia.com/gpu", "pods": 2}]
    assert get_json(f"{demo.url}/api/v1/probes")["pendingPods"] == expected
    assert "<b>2</b> in ml: InsufficientResource (nvidia.com/gpu)" in fetch(demo.url + "/").data.decode()
    assert demo.metrics().value("capacity_pending_pods", pod_namespace="ml") == 2


def test_the_pages_and_the_metrics_show_the_pools(demo):
    pools = get_json(f"{demo.url}/api/v1/probes")["pools"]
    assert {each["name"]: each["nodesLeft"] for each in pools} == {"general": 3, "gpu": 3}
    assert demo.metrics().by("pool", "capacity_pool_nodes_left") == {"general": 3, "gpu": 3}
    assert demo.metrics().by("pool", "capacity_pool_ready") == {"general": 1, "gpu": 1}
    assert "Node pools" in fetch(demo.url + "/").data.decode()
    assert "limits.nodes <small>in gpu, basis Estimate" in fetch(demo.url + "/probes/ml/training-scaled").data.decode()


def test_json_explains_each_node(demo):
    web = get_json(f"{demo.url}/api/v1/probes/shop/web")
    assert sum(node["instances"] for node in web["nodes"]) == web["fittingInstances"] == 34
    assert web["nodes"][0]["stoppedBy"][0]["detail"] == "needs 600m cpu, 510m free of 7910m"
    assert web["failover"]["topology.kubernetes.io/zone"]["domain"] == "zone-b"


def test_it_is_read_only_and_knows_its_routes(demo):
    assert [demo.status(path) for path in ("/api/v1/probes/shop/gone", "/probes/shop/gone", "/other")] == [404] * 3
    assert demo.status("/probes/shop/web?page=x") == demo.status("/probes/dev/typo") == 200
    assert fetch(demo.url + "/").headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_no_pod_names_or_template_contents(demo):
    names = [f"{each['namespace']}/{each['name']}" for each in get_json(f"{demo.url}/api/v1/probes")["probes"]]
    paths = ["/", "/api/v1/probes", *(f"{root}/probes/{name}" for name in names for root in ("", "/api/v1"))]
    text = "".join(fetch(demo.url + path).data.decode() for path in paths)
    assert re.findall(r"search-1|finetune-1|web-1|mesh-proxy|registry\.example|reqests|https?://", text) == []


def test_in_a_browser_the_overview_leads_to_a_picture(demo, browse):
    overview = browse(demo.url + "/")
    links = re.findall(r'href="(probes/[^"]+)"', overview)
    assert links[0] == "probes/data/warehouse"
    page = browse(f"{demo.url}/{links[4]}")
    assert page.count("<rect") == 14
    assert "needs 600m cpu, 510m free of 7910m" in page


def test_5000_nodes_stay_usable_and_names_stay_text(tmp_path, start_exporter, browse):
    objects = [node(f"n{number}", number % 64) for number in range(4999)] + [node(SCRIPT, 100)]
    objects.append(probe("p", template=template()))
    exporter = start_exporter("--from", write_objects(tmp_path / "big.yaml", objects))
    exporter.wait_until_ready()
    page = browse(f"{exporter.url}/probes/default/p")
    assert len(page) < 100_000
    assert "5,000 nodes, page 1 of 50" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    found = fetch(f"{exporter.url}/probes/default/p?search=n4998").data.decode()
    assert re.findall(r'<td class="name">([^<]*)', found) == ["n4998"]
    assert "<script" not in fetch(f"{exporter.url}/probes/default/p?search=%22%3E%3Cscript%3E").data.decode()
