"""The committed dashboards, with their queries run on a real Prometheus that scrapes the sample cluster."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

import pytest

from deploy.generate import DEPLOY
from grafana.probes import STATES
from tests.deploy.promtool import promtool
from tests.support.exporter import Exporter
from tests.support.manifests import Object
from tests.support.prometheus import Prometheus

ROOT = DEPLOY.parent
OVERVIEW, DETAIL = (
    json.loads((ROOT / "grafana" / f"capacity-exporter-{name}.json").read_text()) for name in ("overview", "probe")
)
BOTH = pytest.mark.parametrize("dashboard", [OVERVIEW, DETAIL], ids=["overview", "probe"])
Choices = Mapping[str, str]


@pytest.fixture(scope="module")
def replicas() -> Iterator[list[Exporter]]:
    with Exporter("--interval", "1", command="demo") as first, Exporter("--interval", "1", command="demo") as second:
        for exporter in (first, second):
            exporter.process.wait_until(
                lambda e=exporter: e.metrics().series("capacity_probe_failover_instances"), "answers"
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
    return re.sub(r"\$(\w+)", lambda match: {"__rate_interval": "1m", **choices}[match[1]], text)


def selections(prometheus: Prometheus, dashboard: Object, cluster: str) -> list[Choices]:
    """Every setting of the variables that Grafana would offer, taking "All" where there is one."""
    settings: list[Choices] = [{}]
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        extended = []
        for choices in settings:
            values = prometheus.get(f"label/{label}/values", **{"match[]": fill(series, choices)})
            assert values or (label, cluster) == ("cluster", ""), variable["query"]
            offered = [variable["allValue"]] if variable["includeAll"] else values or [""]
            extended += [{**choices, variable["name"]: value} for value in offered]
        settings = extended
    return settings


def result(prometheus: Prometheus, target: Object, choices: Choices) -> list[Object]:
    query, now = fill(target["expr"], choices), time.time()
    if target["instant"]:
        return prometheus.get("query", query=query)["result"]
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


def test_the_table_agrees_with_one_replica(servers: dict[str, Prometheus], replicas: list[Exporter]) -> None:
    (table,) = (panel for panel in panels(OVERVIEW) if panel["title"] == "Probes, worst first")
    (choices,) = selections(servers[""], OVERVIEW, "")
    titles = table["transformations"][-1]["options"]["renameByName"]
    columns = {}
    for target in table["targets"]:
        rows = result(servers[""], target, choices)
        cells = {(row["metric"]["probe_namespace"], row["metric"]["probe"]): float(row["value"][1]) for row in rows}
        assert len(cells) == len(rows), "a probe would take two rows"
        columns[titles.get(f"Value #{target['refId']}")] = cells

    metrics = replicas[0].metrics()
    for labels, ready in metrics.series("capacity_probe_ready"):
        key = labels["probe_namespace"], labels["probe"]
        count = metrics.value("capacity_probe_headroom_instances", **labels)
        required = max(metrics.by("source", "capacity_probe_required_instances", **labels).values(), default=None)
        assert (columns["Headroom"].get(key), columns["Required"].get(key)) == (count, required)
        if not ready:
            state = "No answer"
        elif count < (required or 0):
            state = "Low" if count else "Exhausted"
        else:
            state = "OK" if count else "Full"
        assert STATES[int(columns["State"][key])][0] == state
        assert columns["Spare"].get(key) == (count - (required or 0) if ready else None)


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
    assert named - exported == set()


def test_promtool_finds_no_fault_in_a_scrape(replicas: list[Exporter]) -> None:
    done = promtool("check", "metrics", stdin=replicas[0].metrics().text)
    assert (done.returncode, done.stdout) == (0, "")
