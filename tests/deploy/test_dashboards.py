"""The committed dashboards, with their queries run on a real Prometheus that scrapes the sample cluster."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from deploy.generate import DEPLOY
from grafana.probe_tables import MOST_ROWS
from tests.deploy.grafana_tables import as_shown
from tests.deploy.promtool import promtool
from tests.support.exporter import Exporter
from tests.support.manifests import Object, write_objects
from tests.support.objects import ZONE, node, probe, template, workload
from tests.support.prometheus import Prometheus
from tests.support.web import fetch

ROOT = DEPLOY.parent
OVERVIEW, DETAIL = (
    json.loads((ROOT / "grafana" / f"capacity-exporter-{name}.json").read_text()) for name in ("overview", "probe")
)
BOTH = pytest.mark.parametrize("dashboard", [OVERVIEW, DETAIL], ids=["overview", "probe"])
Choices = dict[str, str]
_BUILT_IN = {"__rate_interval": "1m", "search": ""}


@pytest.fixture(scope="module")
def replicas(tmp_path_factory) -> Iterator[list[Exporter]]:
    more = [
        probe("without-a-zone", template=template("150m"), minHeadroom=150, survive=[ZONE]),
        probe("misspelt", template=template(priorityClassName="hihg")),
    ]
    files = ROOT / "exporter" / "cli" / "sample", write_objects(tmp_path_factory.mktemp("probes") / "more.yaml", more)
    flags = "--interval=1", "--discover", "--from", *files
    with Exporter(*flags) as first, Exporter(*flags) as second:
        for exporter in (first, second):
            exporter.wait_for("capacity_scenario_ready", 1, scenario="discovered/hpa-max")
            exporter.process.wait_until(
                lambda e=exporter: all(e.metrics().by("scenario", "capacity_scenario_ready").values()), "verdicts"
            )
        yield [first, second]


@pytest.fixture(scope="module")
def servers(replicas: list[Exporter]) -> Iterator[dict[str, Prometheus]]:
    """By their cluster label. Started together, since each waits some seconds before it scrapes."""
    targets = [exporter.address for exporter in replicas]
    with ExitStack() as stack:
        servers = {name: stack.enter_context(Prometheus(targets, labels={"cluster": name})) for name in ("", "east")}
        for server in servers.values():
            server.wait_for("count(count_over_time(capacity_exporter_build_info[1m]) > 3)", 2)
        yield servers


def panels(dashboard: Object) -> list[Object]:
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def fill(text: str, choices: Choices) -> str:
    return re.sub(r"\$(\w+)|\$\{(search):regex\}", lambda match: (_BUILT_IN | choices)[match[1] or match[2]], text)


def selections(prometheus: Prometheus, dashboard: Object, cluster: str) -> list[Choices]:
    """Every setting of the variables that Grafana would offer, taking "All" where there is one."""
    settings: list[Choices] = [{}]
    for variable in (each for each in dashboard["templating"]["list"] if each["type"] == "query"):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        extended = []
        for choices in settings:
            values = prometheus.get(f"label/{label}/values", **{"match[]": fill(series, choices)})
            assert values or (label, cluster) == ("cluster", ""), variable["query"]
            offered = [variable["allValue"]] if variable["includeAll"] else values or [""]
            extended += [{**choices, variable["name"]: value} for value in offered]
        settings = extended
    return settings


def result(prometheus: Prometheus, target: Object, choices: Choices, now: float = 0) -> list[Object]:
    query, now = fill(target["expr"], choices), now or time.time()
    if target["instant"]:
        return prometheus.get("query", query=query, time=str(now))["result"]
    return prometheus.get("query_range", query=query, start=str(now - 60), end=str(now), step="1")["result"]


@BOTH
@pytest.mark.parametrize("cluster", ["", "east"])
def test_every_query_returns_data(servers: dict[str, Prometheus], dashboard: Object, cluster: str) -> None:
    """For at least one probe, since not all have a quota or a `survive`; and with the labels that the panel shows."""
    prometheus = servers[cluster]
    settings = selections(prometheus, dashboard, cluster)
    for panel in panels(dashboard):
        labels, shown = set(), set()
        for target in panel["targets"]:
            rows = [row for choices in settings for row in result(prometheus, target, choices)]
            assert rows, f"{panel['title']}: {target['expr']}"
            labels |= {label for row in rows for label in row["metric"]}
            shown |= set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
        if panel["type"] == "table":
            columns = panel["transformations"][-1]["options"]["renameByName"]
            shown = {name for name in columns if not name.startswith("Value")}
            assert labels <= shown, panel["title"]
        assert shown - labels <= (set() if cluster else {"cluster"}), panel["title"]


def tables(prometheus: Prometheus, dashboard: Object, choices: Choices) -> dict[str, Object]:
    """By title, as Grafana shows them."""
    listed, now = [panel for panel in panels(dashboard) if panel["type"] == "table"], time.time()
    results = [[result(prometheus, target, choices, now) for target in panel["targets"]] for panel in listed]
    return dict(
        zip((panel["title"] for panel in listed), as_shown(list(zip(listed, results, strict=True))), strict=True)
    )


@pytest.mark.parametrize("cluster", ["", "east"])
def test_through_grafanas_transformations_the_overview_agrees_with_the_page(servers, replicas, cluster) -> None:
    (choices,) = selections(servers[cluster], OVERVIEW, cluster)
    shown, page = tables(servers[cluster], OVERVIEW, choices), fetch(f"{replicas[0].url}/api/v1/probes").json()

    def cells(title, *columns):
        return [tuple(row[each] for each in columns) for row in shown[title]["rows"]]

    def text(value):
        return "" if value is None else str(value)

    probes = shown["Probes, worst first"]
    assert probes["columns"] == [
        *("State", *["Cluster"] * bool(cluster), "Namespace", "Probe", "Headroom", "Required", "Required by"),
        *("Why", "Severity", "Trend per hour", "Exact"),
    ]
    assert probes["linked"] == ["Probe"]
    assert [row["State"] for row in probes["rows"]] == [each["verdict"] for each in page["probes"]]
    assert {row["State"] for row in probes["rows"]} >= {"Exhausted", "Refused", "AtRisk", "NotReady", "Ok"}
    assert sorted(cells("Probes, worst first", "Namespace", "Probe", "State", "Headroom")) == sorted(
        (each["namespace"], each["name"], each["verdict"], text(each.get("headroomInstances")))
        for each in page["probes"]
    )
    by_name = {(row["Namespace"], row["Probe"]): row for row in probes["rows"]}
    for each in page["probes"]:
        row = by_name[each["namespace"], each["name"]]
        assert int(row["Required"] or 0) == (each.get("requiredInstances") or 0)
        assert (each["shortage"] or {"cause": each.get("limitedBy", "")})["cause"] in row["Why"]
    assert sorted(cells("Causes", "Cause", "Where", "Probes")) == sorted(
        (each["cause"], each["where"], str(len(each["probes"]))) for each in page["causes"]
    )
    assert [row["Verdict"] for row in shown["Scenarios, worst first"]["rows"]] == [
        e["verdict"] for e in page["scenarios"]
    ]
    assert sorted(cells("Pools", "Pool", "Ready", "Nodes left")) == [("general", "Yes", "3"), ("gpu", "Yes", "3")]
    assert cells("Refused now", "Namespace", "Resource", "Pods") == [("ml", "nvidia.com/gpu", "2")]
    pods = [int(row["Pods"]) for row in shown["What falls short"]["rows"]]
    assert pods == sorted((one["pods"] for each in page["scenarios"] for one in each["shortfalls"]), reverse=True)


def test_through_grafanas_transformations_a_probes_tables_have_its_figures(servers, replicas) -> None:
    (everything,) = selections(servers[""], OVERVIEW, "")
    shown = tables(servers[""], DETAIL, everything | {"probe_namespace": "shop", "probe": "web"})
    nodes = fetch(f"{replicas[0].url}/api/v1/probes/shop/web").json()["nodes"]

    rows = shown["Room per node"]["rows"]
    assert [int(row["Copies"]) for row in rows] == [each["instances"] for each in nodes if each["eligible"]]
    rejected = replicas[0].metrics().series("capacity_probe_rejected_nodes", probe="web")
    assert sorted(tuple(row.values()) for row in shown["Rejections now"]["rows"]) == sorted(
        (labels["reason"], labels["resource"], f"{nodes:.0f}") for labels, nodes in rejected
    )
    assert shown["What stops growth"]["rows"] == [{"Reason": "PoolLimit", "Pool": "general", "Basis": "Estimate"}]


def test_among_thousands_the_table_has_the_worst_and_a_search_finds_the_rest(
    start_exporter, start_prometheus, tmp_path
):
    """None of these requires any room, so one query is empty, which changes what Grafana joins the others on."""
    many = [
        workload("Deployment", template(f"{10 + n}m"), name=f"app.{n}", replicas=0, meta={"namespace": f"team-{n % 9}"})
        for n in range(2_000)
    ]
    exporter = start_exporter(
        "--discover", "--from", write_objects(tmp_path / "c.json", [node("a", "900", pods=10**6), *many])
    )
    exporter.wait_until_ready()
    prometheus = start_prometheus([exporter.address], interval="2s")
    prometheus.wait_for("count(capacity_probe_state)", 2_000)
    (choices,) = selections(prometheus, OVERVIEW, "")

    rows = tables(prometheus, OVERVIEW, choices)["Probes, worst first"]["rows"]
    assert MOST_ROWS <= len(rows) < MOST_ROWS + 10
    assert [int(row["Headroom"]) for row in rows] == sorted(900_000 // (10 + n) for n in range(2_000))[: len(rows)]
    assert all(row["State"] == "Ok" and row["Why"] == "InsufficientResource cpu" for row in rows)
    (found,) = tables(prometheus, OVERVIEW, choices | {"search": r"app\.0"})["Probes, worst first"]["rows"]
    assert (found["Namespace"], found["Probe"], found["Headroom"]) == ("team-0", "deployment/app.0", "90000")


def test_the_table_links_to_the_probe_dashboard() -> None:
    (url,) = re.findall(r'"url": "(/d/[^"]*)"', json.dumps(OVERVIEW))
    assert url.startswith(f"/d/{DETAIL['uid']}?")
    assert set(re.findall(r"var-(\w+)=", url)) <= {variable["name"] for variable in DETAIL["templating"]["list"]}
    (table,) = (panel for panel in panels(OVERVIEW) if panel["title"] == "Probes, worst first")
    titles = table["transformations"][-1]["options"]["renameByName"]
    for label, column in re.findall(r"var-(\w+)=\$\{__data\.fields\.(\w+)\}", url):
        assert titles[label] == column


@BOTH
def test_a_dashboard_can_be_provisioned_anywhere(dashboard: Object) -> None:
    assert (dashboard["id"], dashboard["editable"], "__inputs" in dashboard) == (None, False, False)
    assert dashboard["templating"]["list"][0]["name"] == "datasource"
    assert len({panel["id"] for panel in dashboard["panels"]}) == len(dashboard["panels"])
    for panel in panels(dashboard):
        assert panel["description"]
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24
        for target in panel["targets"]:
            assert panel["datasource"]["uid"] == target["datasource"]["uid"] == "${datasource}"
            for selector in re.findall(r"\b(?:capacity|process)_\w+(\{.*?\})?", target["expr"]):
                assert 'job=~"$job", instance=~"$instance"' in selector, panel["title"]


def test_no_alert_or_panel_names_a_metric_that_is_not_exported(replicas: list[Exporter]) -> None:
    exported = {sample.name for sample in replicas[0].metrics().samples}
    pages = [ROOT / "docs" / f"{name}.md" for name in ("alerts", "dashboards", "install")]
    text = "\n".join(path.read_text() for path in [DEPLOY / "alerts.yaml", *(ROOT / "grafana").glob("*.json"), *pages])
    named = set(re.findall(r"(?<!:)\b(?:capacity_probe|capacity_exporter|process)_\w+", text))  # not recorded ones
    assert len(named) > 20
    assert named - exported == {"capacity_exporter_outdated_crd", "capacity_probe_unknown"}  # see live/test_unknown.py


def test_promtool_finds_no_fault_in_a_scrape(replicas: list[Exporter]) -> None:
    done = promtool("check", "metrics", stdin=replicas[0].metrics().text)
    assert (done.returncode, done.stdout) == (0, "")
