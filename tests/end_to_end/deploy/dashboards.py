"""Runs the committed dashboards' variables and queries on a Prometheus, as Grafana would."""

import json
import re
import time

from deploy.generate import DEPLOY
from tests.end_to_end.deploy.grafana_tables import as_shown
from tests.support.manifests import Object
from tests.support.prometheus import Prometheus

OVERVIEW, PROBE = (
    json.loads((DEPLOY.parent / "grafana" / f"capacity-exporter-{name}.json").read_text())
    for name in ("overview", "probe")
)
TABLE = "Probes, worst first"
Choices = dict[str, str]
_BUILT_IN = {"__rate_interval": "1h", "search": ""}


def first_screen(dashboard: Object) -> list[Object]:
    """The panels that load before any row is opened."""
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def panels(dashboard: Object) -> list[Object]:
    return [panel for top in dashboard["panels"] for panel in (top["panels"] if top["type"] == "row" else [top])]


def fill(text: str, choices: Choices) -> str:
    return re.sub(r"\$([a-z_]+)|\$\{(search):regex\}", lambda found: (_BUILT_IN | choices)[found[1] or found[2]], text)


def _offered(prometheus: Prometheus, variable: Object, choices: Choices) -> list[str]:
    if found := re.fullmatch(r"query_result\((.*)\)", variable["query"]):
        # Grafana prints each series, takes the regex's group, and joins all values into a pattern for a string.
        printed = [
            "{" + ", ".join(f'{name}="{value}"' for name, value in labels.items()) + "}"
            for labels, _ in prometheus.query(fill(found[1], choices))
        ]
        values = [re.search(variable["regex"].strip("/"), text)[1] for text in printed]
        return ["|".join(value.replace(".", r"\\.") for value in values)]
    series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
    values = prometheus.get(f"label/{label}/values", **{"match[]": fill(series, choices)})
    assert values or label == "cluster", variable["query"]
    return [variable["allValue"]] if variable["includeAll"] else values


def selections(prometheus: Prometheus, dashboard: Object, **given: str) -> list[Choices]:
    """Every setting of the variables that Grafana would offer, taking "All" where there is one."""
    settings = [given]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query" and variable["name"] not in given:
            settings = [
                choices | {variable["name"]: value}
                for choices in settings
                for value in _offered(prometheus, variable, choices)
            ]
    return settings


def result(prometheus: Prometheus, target: Object, choices: Choices, now: float = 0) -> list[Object]:
    query, now = fill(target["expr"], choices), now or time.time()
    if target.get("instant"):
        return prometheus.get("query", query=query, time=str(now))["result"]
    return prometheus.get("query_range", query=query, start=str(now - 60), end=str(now), step="1")["result"]


def tables(prometheus: Prometheus, dashboard: Object, choices: Choices) -> dict[str, Object]:
    """By title, as Grafana shows them."""
    listed, now = [panel for panel in panels(dashboard) if panel["type"] == "table"], time.time()
    results = [[result(prometheus, target, choices, now) for target in panel["targets"]] for panel in listed]
    shown = as_shown(list(zip(listed, results, strict=True)))
    return {panel["title"]: table for panel, table in zip(listed, shown, strict=True)}


def stats(prometheus: Prometheus, dashboard: Object, choices: Choices) -> dict[str, tuple[str, str]]:
    """The text and the colour of each stat of the first screen, by title."""

    def shown(panel: Object) -> tuple[str, str]:
        field, (target,) = panel["fieldConfig"]["defaults"], panel["targets"]
        base, *steps = field["thresholds"]["steps"]
        if not (rows := result(prometheus, target, choices)):
            return field["noValue"], base["color"]
        ((labels, value),) = ((row["metric"], row["value"][1]) for row in rows)
        for words in (mapping["options"] for mapping in field.get("mappings", ())):
            return words[value]["text"], words[value]["color"]
        colour = [base, *(step for step in steps if step["value"] <= float(value))][-1]["color"]
        return labels["text"] if panel["options"]["textMode"] == "name" else value, colour

    return {panel["title"]: shown(panel) for panel in first_screen(dashboard) if panel["type"] == "stat"}
