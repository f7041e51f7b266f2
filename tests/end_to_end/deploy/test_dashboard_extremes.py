"""The dashboards on a healthy cluster, with a dead exporter, and with thousands of probes."""

import re

import pytest

from deploy.generate import rules
from grafana.overview import MOST_ROWS
from tests.end_to_end.deploy.dashboards import (
    OVERVIEW,
    PROBE,
    TABLE,
    fill,
    first_screen,
    result,
    selections,
    stats,
    tables,
)
from tests.end_to_end.deploy.scenario import Scenario
from tests.support.manifests import write_objects
from tests.support.objects import ZONE, node, probe, template, workload


@pytest.mark.usefixtures("helm_on_path")
def test_the_first_screens_are_full_and_green_while_all_is_well_and_red_once_the_exporter_is_dead(
    start_exporter, start_prometheus, tmp_path
):
    cluster = [
        *(node(name, zone=name) for name in "abc"),
        probe(template=template(), minHeadroom=2, survive=[ZONE], severity="Critical"),
        probe("minor", template=template(), minHeadroom=99, severity="Info"),
    ]
    exporter = start_exporter("--from", write_objects(tmp_path / "cluster.yaml", cluster))
    (tmp_path / "rules.yaml").write_text(rules("prometheusRule.alerts.CapacityProbeHeadroomLow.for=1s"))
    prometheus = start_prometheus([exporter.address], [tmp_path / "rules.yaml"])
    prometheus.wait_for('count(ALERTS{alertstate="firing"} offset 1s and on () capacity_probe_failover_instances)', 1)
    (everything,), (web,) = selections(prometheus, OVERVIEW), selections(prometheus, PROBE, probe="web")
    totals = ("Short", "At risk", "No answer", "Pending pods", "Alerts firing")

    assert stats(prometheus, OVERVIEW, everything) == {"Exporter": ("Up", "green")} | dict.fromkeys(
        totals, ("0", "green")
    )
    assert [text for text, _ in stats(prometheus, PROBE, web).values()] == ["Ok", "12", "2", "0", "None", "3 of 3"]
    for dashboard, choices in ((OVERVIEW, everything), (PROBE, web)):
        for panel in first_screen(dashboard):
            assert all(result(prometheus, target, choices) for target in panel["targets"]), panel["title"]
    (alerts,) = PROBE["annotations"]["list"]
    assert not result(prometheus, alerts, web)
    (marked,) = result(prometheus, alerts, web | {"probe": "minor"})
    assert marked["metric"]["alertname"] == "CapacityProbeHeadroomLow"

    exporter.process.kill()
    prometheus.wait_for("count(job:capacity_exporter_current:group)", None)
    shown = stats(prometheus, OVERVIEW, everything)
    assert shown == {"Exporter": ("Down", "red")} | dict.fromkeys(totals, ("Unknown", "purple"))
    state, *others = stats(prometheus, PROBE, web).values()
    assert state == ("Missing", "red")
    assert [text for text, _ in others if not re.match("Unknown|The exporter is down", text)] == []


def test_of_several_clusters_one_whose_exporter_is_dead_is_red(tmp_path):
    s = Scenario(tmp_path)
    s.exporter("capacity_exporter_stale", "0x30", cluster="east")
    s.exporter("capacity_exporter_stale", "0x9 1x9 stale", cluster="west")
    query = fill(first_screen(OVERVIEW)[0]["targets"][0]["expr"], {"cluster": ".*", "job": ".+", "instance": ".+"})
    for minute, up_stale_or_down in ((5, 2), (15, 1), (30, 0)):
        s.expect_value(query, [minute], up_stale_or_down)
    assert not s.failures()


def test_among_thousands_the_table_has_the_worst_and_a_search_finds_the_rest(
    start_exporter, start_prometheus, tmp_path
):
    """None of these requires any room, so one query is empty, which changes what Grafana joins the others on."""
    many = [
        workload("Deployment", template(f"{10 + n}m"), name=f"app.{n}", replicas=0, meta={"namespace": f"team-{n % 9}"})
        for n in range(2_000)
    ]
    exporter = start_exporter(
        "--discover",
        "--interval=3600",
        "--from",
        write_objects(tmp_path / "c.json", [node("a", "900", pods=10**6), *many]),
    )
    exporter.wait_until_ready()
    prometheus = start_prometheus([exporter.address], interval="20s")  # which is also how long a scrape may take
    prometheus.wait_for("count(capacity_probe_state)", 2_000)
    (choices,) = selections(prometheus, OVERVIEW)

    rows = tables(prometheus, OVERVIEW, choices)[TABLE]["rows"]
    assert len(rows) == MOST_ROWS
    assert [int(row["Headroom"]) for row in rows] == sorted(900_000 // (10 + n) for n in range(2_000))[: len(rows)]
    assert all(row["State"] == "Ok" and row["Why"] == "Enough pods fit." for row in rows)
    (found,) = tables(prometheus, OVERVIEW, choices | {"search": r"app\.0"})[TABLE]["rows"]
    assert (found["Namespace"], found["Probe"], found["Headroom"]) == ("team-0", "deployment/app.0", "90000")
