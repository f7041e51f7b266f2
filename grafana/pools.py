"""The overview's panels for node pools. They are about the whole cluster, whichever namespaces are chosen."""

from grafana_foundation_sdk.builders import table, timeseries

from grafana.panels import COLOURED_TEXT, EXPORTER, NO_OR_YES, Query, graph, grid, in_words, settings


def _metric(name: str) -> str:
    return f"max by (cluster, pool, source) (capacity_pool_{name}{{{EXPORTER}}})"


def panels() -> list[table.Panel | timeseries.Panel]:
    none = "No autoscaler's pool is known"
    pools = grid(
        "Pools",
        "Ready: known, and stopped by nothing but its limits. Nodes left is empty for a pool that is unknown or has "
        "no limit. The status of a probe that counts on a pool says why it is not ready.",
        [_metric("ready"), _metric("nodes_left")],
        {"Value #A": "Ready", "cluster": "Cluster", "pool": "Pool", "source": "Source", "Value #B": "Nodes left"},
        width=12,
        height=7,
        order=[("Value #A", False)],
    )
    return [
        pools.override_by_name("Ready", settings({"mappings": in_words(NO_OR_YES), **COLOURED_TEXT})),
        graph(
            "Nodes left",
            "What each pool's limits, and the cluster's, still allow. Nodes on order are not among them.",
            Query(_metric("nodes_left"), "{{cluster}} {{pool}}"),
        ).no_value(none),
    ]
