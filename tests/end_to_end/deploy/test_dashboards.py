"""The committed dashboards, with their queries run on a real Prometheus that scrapes the sample cluster."""

import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import pytest

from deploy.generate import DEPLOY
from tests.end_to_end.deploy.dashboards import (
    OVERVIEW,
    PROBE,
    TABLE,
    first_screen,
    panels,
    result,
    selections,
    stats,
    tables,
)
from tests.end_to_end.deploy.promtool import promtool
from tests.support.exporter import Exporter
from tests.support.manifests import Object, write_objects
from tests.support.objects import ZONE, probe, template
from tests.support.prometheus import Prometheus
from tests.support.web import fetch

ROOT = DEPLOY.parent
# As the fixture `few_orders`: the dashboards show whatever the verdicts are.
WITH_FEW_ORDERS = (
    sys.executable,
    "-c",
    "from exporter.cli.main import main; from exporter.trials import verdict; verdict._MOST_ORDERS = 4; main()",
)
BOTH = pytest.mark.parametrize("dashboard", [OVERVIEW, PROBE], ids=["overview", "probe"])


def has_every_verdict(exporter: Exporter) -> bool:
    time.sleep(1)  # a scrape takes CPU from the scenarios
    ready = exporter.metrics().by("scenario", "capacity_scenario_ready")
    return "discovered/hpa-max" in ready and all(ready.values())


@pytest.fixture(scope="module")
def replicas(tmp_path_factory) -> Iterator[list[Exporter]]:
    more = [
        probe("without-a-zone", template=template("150m"), minHeadroom=150, survive=[ZONE]),
        probe("misspelt", template=template(priorityClassName="hihg")),
    ]
    files = ROOT / "exporter" / "cli" / "sample", write_objects(tmp_path_factory.mktemp("probes") / "more.yaml", more)
    flags = "--interval=20", "--max-staleness=3600", "--discover", "--from", *files
    with Exporter(*flags, program=WITH_FEW_ORDERS) as first, Exporter(*flags, program=WITH_FEW_ORDERS) as second:
        for exporter in (first, second):
            # The sample's scenarios take many seconds of CPU, and on a busy machine minutes.
            exporter.process.wait_until(partial(has_every_verdict, exporter), "verdicts", timeout=1200)
        yield [first, second]


@pytest.fixture(scope="module")
def servers(replicas: list[Exporter]) -> Iterator[dict[str, Prometheus]]:
    """By their cluster label. Started together, since each waits some seconds before it scrapes."""
    targets = [exporter.address for exporter in replicas]
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(
                Prometheus(targets, [DEPLOY / "alerts.yaml"], labels={"cluster": name}, interval="4s")
            )
            for name in ("", "east")
        }
        for server in servers.values():
            server.wait_for("count(count_over_time(capacity_exporter_build_info[1m]) > 3)", 2)
            server.wait_for('count(rate(capacity_probe_evaluations_total{probe="without-a-zone"}[1h]) > 0)', 2)
        yield servers


@BOTH
@pytest.mark.parametrize("cluster", ["", "east"])
def test_every_query_returns_data(servers: dict[str, Prometheus], dashboard: Object, cluster: str) -> None:
    """For at least one probe, since not all have a quota or a `survive`; and with the labels that the panel shows.

    Only the trend has none, since there is no history for it.
    """
    prometheus = servers[cluster]
    settings = selections(prometheus, dashboard)
    for panel in panels(dashboard):
        labels, shown = set(), set()
        for target in panel["targets"]:
            rows = []
            for choices in settings:
                rows += result(prometheus, target, choices)
                if rows and set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])) - {"cluster"} <= {
                    label for row in rows for label in row["metric"]
                }:
                    break
            assert bool(rows) != (panel["title"] == "Trend per hour"), f"{panel['title']}: {target['expr']}"
            labels |= {label for row in rows for label in row["metric"]}
            shown |= set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
        if panel["type"] == "table":
            columns = panel["transformations"][-1]["options"]["renameByName"]
            shown = {name for name in columns if not name.startswith("Value")}
            assert labels <= shown, panel["title"]
        assert shown - labels <= (set() if cluster else {"cluster"}), panel["title"]


@pytest.mark.parametrize("cluster", ["", "east"])
def test_through_grafanas_transformations_the_overview_agrees_with_the_page(servers, replicas, cluster) -> None:
    (choices,) = selections(servers[cluster], OVERVIEW)
    shown, page = tables(servers[cluster], OVERVIEW, choices), fetch(f"{replicas[0].url}/api/v1/probes").json()

    def cells(title, *columns):
        return [tuple(row[each] for each in columns) for row in shown[title]["rows"]]

    def text(value):
        return "" if value is None else str(value)

    probes = shown[TABLE]
    assert probes["columns"] == [
        *("State", *["Cluster"] * bool(cluster), "Namespace", "Probe", "Headroom", "Required", "Requirement met"),
        *("After a loss", "Why", "Choice"),
    ]
    assert probes["linked"] == ["Probe"]
    assert cells(TABLE, "Namespace", "Probe", "State", "Headroom") == [
        (each["namespace"], each["name"], each["verdict"], text(each.get("headroomInstances")))
        for each in page["probes"]
    ]
    assert {row["State"] for row in probes["rows"]} >= {"Exhausted", "Refused", "AtRisk", "NotReady", "Ok"}
    for row, each in zip(probes["rows"], page["probes"], strict=True):
        required, losses = each.get("requiredInstances"), each.get("failover", {}).values()
        assert row["Required"] == text(required or None)
        assert row["Requirement met"] == (f"{min(each['headroomInstances'] / required, 1):.0%}" if required else "")
        assert row["After a loss"] == text(min((loss["schedulableInstances"] for loss in losses), default=None))
        assert (row["Why"] == "Enough pods fit.") == (row["State"] == "Ok")
        assert row["Choice"] == (cluster or "All")
    why = dict(cells(TABLE, "Probe", "Why"))
    assert why["cache"] == "The pod's anti-affinity excludes every remaining node."
    assert re.fullmatch(r"If zone-. is lost, fewer pods fit than are required\.", why["without-a-zone"])
    assert sorted(cells("Causes", "Cause", "Where", "Probes")) == sorted(
        (each["cause"], each["where"], str(len(each["probes"]))) for each in page["causes"]
    )
    assert [row["Verdict"] for row in shown["Scenarios, worst first"]["rows"]] == [
        e["verdict"] for e in page["scenarios"]
    ]
    assert sorted(cells("Pools", "Pool", "Ready", "Nodes left")) == [("general", "Yes", "3"), ("gpu", "Yes", "3")]
    assert sorted(
        cells("Requests and runway", "Pool", "Resource", "Requested", "Scaling", "Weeks of runway")
    ) == sorted(
        (pool["name"], name, f"{amount / pool['allocatable'][name]:.0%}", pool["scaling"], "Unknown")
        for pool in page["poolUsage"]["pools"]
        for name, amount in pool["requested"].items()
    )
    assert cells("Unschedulable now", "Namespace", "Resource", "Pods") == [("ml", "nvidia.com/gpu", "2")]
    pods = [int(row["Pods"]) for row in shown["Workloads that would be short"]["rows"]]
    assert pods == sorted((one["pods"] for each in page["scenarios"] for one in each["shortfalls"]), reverse=True)


@pytest.mark.parametrize("cluster", ["", "east"])
def test_a_probes_first_screen_has_its_verdict_and_every_node(servers, replicas, cluster) -> None:
    (choices,) = selections(servers[cluster], PROBE, probe_namespace="default", probe="without-a-zone")
    shown, page = (
        tables(servers[cluster], PROBE, choices),
        fetch(f"{replicas[0].url}/api/v1/probes/default/without-a-zone").json(),
    )
    nodes, (loss,) = page["nodes"], page["failover"].values()

    assert stats(servers[cluster], PROBE, choices) == {
        "State": ("AtRisk", "orange"),
        "Headroom": (str(page["headroomInstances"]), "text"),
        "Required": ("150", "text"),
        "Short by": (str(150 - loss["schedulableInstances"]), "red"),
        "Cause": (f"If {loss['domain']} is lost, fewer pods fit than are required.", "text"),
        "Nodes usable": (f"{sum(node['instances'] > 0 for node in nodes)} of 14", "text"),
    }
    rows = shown["Nodes"]["rows"]
    assert [(row["Node"], int(row["Pods that fit"])) for row in rows] == sorted(
        ((node["name"], node["instances"]) for node in nodes), key=lambda node: (-node[1], node[0])
    )
    stops = {row["Node"]: (row["Zone"], row["Pool"], row["What stops the next pod"], row["Resource"]) for row in rows}
    assert stops["worker-a1"] == ("zone-a", "general", "Insufficient resource", "cpu")
    assert stops["worker-c3"] == ("zone-c", "general", "Cordoned", "")
    assert stops["gpu-b1"] == ("zone-b", "gpu", "Untolerated taint", "")
    (zones,) = (panel["targets"][0] for panel in first_screen(PROBE) if panel["type"] == "bargauge")
    assert {row["metric"]["zone"]: int(row["value"][1]) for row in result(servers[cluster], zones, choices)} == {
        zone: sum(int(row["Pods that fit"]) for row in rows if row["Zone"] == zone)
        for zone in ("zone-a", "zone-b", "zone-c")
    }
    assert [list(row.values())[-3:] for row in shown["What stops growth"]["rows"]] == [
        ["PoolLimit", "general", "Estimate"]
    ]


def test_the_runways_rules_count_a_real_scrape_to_the_pools_limit(servers) -> None:
    """The GPU node has 4 GPUs, and its pool may add 3 nodes. Memory is the least unusable, at 11.75Gi of 60Gi."""
    usable = servers["east"].value('pool_resource:capacity_pool_usable:sum{pool="gpu", resource="nvidia.com/gpu"}')
    assert usable == pytest.approx(16 * (1 - 11.75 / 60))


def test_the_table_links_to_the_probe_dashboard() -> None:
    (url,) = re.findall(r'"url": "(/d/[^"]*)"', json.dumps(OVERVIEW))
    assert url.startswith(f"/d/{PROBE['uid']}?")
    assert set(re.findall(r"var-(\w+)=", url)) <= {variable["name"] for variable in PROBE["templating"]["list"]}
    (table,) = (panel for panel in panels(OVERVIEW) if panel["title"] == TABLE)
    titles = table["transformations"][-1]["options"]["renameByName"]
    for label, column in re.findall(r"var-(\w+)=\$\{__data\.fields\.(\w+)\}", url):
        assert titles["choice" if label == "cluster" else label] == column


@BOTH
def test_a_dashboard_can_be_provisioned_anywhere(dashboard: Object) -> None:
    assert (dashboard["id"], dashboard["editable"], "__inputs" in dashboard) == (None, False, False)
    assert dashboard["templating"]["list"][0]["name"] == "datasource"
    rows = [panel for panel in dashboard["panels"] if panel["type"] == "row"]
    assert len({panel["id"] for panel in (*rows, *panels(dashboard))}) == len(rows) + len(panels(dashboard))
    assert all(row["collapsed"] for row in rows)
    for panel in panels(dashboard):
        assert panel["description"]
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24
        for target in panel["targets"]:
            assert panel["datasource"]["uid"] == target["datasource"]["uid"] == "${datasource}"
            for selector in re.findall(r"(?<!:)\b(?:capacity|process)_\w+(\{.*?\})?", target["expr"]):
                assert 'job=~"$job", instance=~"$instance"' in selector, panel["title"]


def test_no_alert_or_panel_names_a_metric_that_is_not_exported(replicas: list[Exporter]) -> None:
    exported = {sample.name for sample in replicas[0].metrics().samples}
    pages = [ROOT / "docs" / f"{name}.md" for name in ("alerts", "metrics", "install")]
    text = "\n".join(path.read_text() for path in [DEPLOY / "alerts.yaml", *(ROOT / "grafana").glob("*.json"), *pages])
    named = set(re.findall(r"(?<!:)\b(?:capacity_(?:probe|exporter|pool)|process)_\w+", text))  # not recorded ones
    assert len(named) > 20
    assert named - exported == {"capacity_exporter_outdated_crd", "capacity_probe_unknown"}  # see live/test_unknown.py


def test_promtool_finds_no_fault_in_a_scrape(replicas: list[Exporter]) -> None:
    done = promtool("check", "metrics", stdin=replicas[0].metrics().text)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_documented_queries_answer(servers) -> None:
    queries = re.findall(r"```promql\n(.*?)```", (ROOT / "docs" / "metrics.md").read_text(), re.DOTALL)
    assert len(queries) >= 5
    assert [query for query in queries if not servers[""].query(query)] == []
