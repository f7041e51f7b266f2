"""The overview's panels for scenarios. They are about the whole cluster, whichever namespaces are chosen."""

from grafana_foundation_sdk.builders import table, timeseries

from grafana.panels import COLOURED_TEXT, EXPORTER, Query, Words, graph, grid, in_words, ranking, settings

VERDICTS: Words = [("Short", "red"), ("Tight", "orange"), ("NotReady", "purple"), ("Fits", "green")]


def _metric(name: str, *labels: str, where: str = "") -> str:
    return f"max by ({', '.join(['cluster, scenario', *labels])}) (capacity_scenario_{name}{{{EXPORTER}{where}}})"


def _verdict() -> str:
    """An index into VERDICTS."""
    short, tight, fits = (_metric("verdict", where=f', verdict="{each}"') for each in ("Short", "Tight", "Fits"))
    conditions = [short, tight, f"{_metric('ready')} == 0", fits]
    return "\nor ".join(f"({condition}) * 0 + {index}" for index, condition in enumerate(conditions))


def panels() -> list[table.Panel | timeseries.Panel]:
    identity = {"cluster": "Cluster", "scenario": "Scenario"}
    figures = {"Value #B": "Stay Pending", "Value #C": "Blocking budgets", "Value #D": "Tied pods"}
    workloads = {"workload_namespace": "Namespace", "workload": "Workload", "reason": "Reason", "resource": "Resource"}
    verdicts = grid(
        "Scenarios, worst first",
        "Whether all workloads fit together. Tight means that this is not certain, usually because it depends on the "
        "order in which pods are scheduled. Tied pods are expected to go down with their own zone or node, for example "
        "because their volume is there, and they do not affect the verdict.",
        [_verdict(), *map(_metric, ("unplaced_pods", "blocking_budgets", "tied_pods"))],
        {"Value #A": "Verdict"} | identity | figures,
        width=12,
        height=7,
        order=[("Value #A", False)],
    )
    return [
        verdicts.override_by_name("Verdict", settings({"mappings": in_words(VERDICTS), **COLOURED_TEXT})),
        graph(
            "Pods that would stay Pending",
            "How many pods would stay Pending in each scenario.",
            Query(_metric("unplaced_pods"), "{{cluster}} {{scenario}}"),
        ),
        ranking(
            "Workloads that would be short",
            "The workloads whose pods would stay Pending, and what stops each of them.",
            _metric("workload_unplaced_pods", *workloads),
            identity | workloads | {"Value": "Pods"},
            width=24,
        ),
    ]
