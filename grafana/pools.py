"""The overview's panels for node pools. They are about the whole cluster, whichever namespaces are chosen."""

from grafana_foundation_sdk.builders import table, timeseries

from grafana.panels import (
    BAR,
    COLOURED_TEXT,
    EXPORTER,
    NO_OR_YES,
    Query,
    colours,
    graph,
    grid,
    in_words,
    mapping,
    settings,
)

_BY = "cluster, pool, resource"
_UNKNOWN, _YEAR = -1, 52  # weeks of runway


def _metric(name: str) -> str:
    return f"max by (cluster, pool, source) (capacity_pool_{name}{{{EXPORTER}}})"


def _total(name: str) -> str:
    return f"max by ({_BY}) (sum without (zone) (capacity_pool_{name}{{{EXPORTER}}}))"


def _share(name: str) -> str:
    """Of the allocatable amount, for the resources that pods request."""
    return f"{_total(name)} / ({_total('allocatable')} > 0) and {_total('requested')} > 0"


def _runway() -> table.Panel:
    recorded = 'pool_resource:capacity_pool_runway_weeks:min{cluster=~"$cluster", job=~"$job"}'
    requested = f"({_share('requested')})"
    weeks = f"clamp_max(min by ({_BY}) ({recorded}), {_YEAR}) and {requested} or 0 * {requested} + {_UNKNOWN}"
    scaling = f"topk by (cluster, pool) (1, max by (cluster, pool, state) (capacity_pool_scaling{{{EXPORTER}}}))"
    queries = [
        f"({query}) * on (cluster, pool) group_left (state) {scaling}"
        for query in (weeks, requested, _share("unusable"))
    ]
    columns = {"cluster": "Cluster", "pool": "Pool", "resource": "Resource", "Value #B": "Requested"}
    columns |= {"Value #C": "Unusable", "state": "Scaling", "Value #A": "Weeks of runway"}
    description = (
        "Requested and Unusable are shares of what today's nodes can allocate. The runway is the time until the pool "
        "is full and at its limit, if requests keep growing as they did last week. It is Unknown until the alert rules "
        "have been loaded for ten days, and while the pool's limit is unknown."
    )
    words = mapping({str(_UNKNOWN): ("Unknown", "purple"), "0": ("Full", "red"), str(_YEAR): ("Over a year", "green")})
    by_urgency = colours("red", (4, "orange"), (12, "green")).build()
    share = BAR | {"max": 1, "unit": "percentunit", "decimals": 0}
    return (
        grid("Requests and runway", description, queries, columns, 14, 9, [("Value #A", False)])
        .override_by_name("Requested", settings(share | {"thresholds": colours("blue").build()}))
        .override_by_name("Unusable", settings(share | {"thresholds": colours("orange").build()}))
        .override_by_name(
            "Weeks of runway", settings({"mappings": words, "decimals": 1, "thresholds": by_urgency, **COLOURED_TEXT})
        )
    )


def panels() -> list[table.Panel | timeseries.Panel]:
    none = "No autoscaled pool was found"
    pools = grid(
        "Pools",
        "A pool is Ready if its node size and limit are known and only its limits stop it from growing. Nodes left is "
        "empty if the pool is unknown or has no limit. To see why a pool is not ready, read the status of a probe that "
        "counts on it.",
        [_metric("ready"), _metric("nodes_left")],
        {"Value #A": "Ready", "cluster": "Cluster", "pool": "Pool", "source": "Source", "Value #B": "Nodes left"},
        width=12,
        height=7,
        order=[("Value #A", False)],
    )
    return [
        _runway(),
        graph(
            "Requested",
            "The share of today's nodes that pods request, for each pool's fullest resource.",
            Query(f"max by (cluster, pool) ({_share('requested')})", "{{cluster}} {{pool}}"),
            unit="percentunit",
            width=10,
        ).height(9),
        pools.override_by_name("Ready", settings({"mappings": in_words(NO_OR_YES), **COLOURED_TEXT})),
        graph(
            "Nodes left",
            "How many more nodes the pool's and the cluster's limits allow, besides those already being added.",
            Query(_metric("nodes_left"), "{{cluster}} {{pool}}"),
        ).no_value(none),
    ]
