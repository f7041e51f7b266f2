"""The overview: every probe and scenario, worst first, and the exporter's health."""

from grafana_foundation_sdk.builders import common, dashboard, stat, table, timeseries
from grafana_foundation_sdk.models.common import BigValueTextMode

from grafana import detail, pools, scenarios
from grafana.panels import (
    EXPORTER,
    NO_OR_YES,
    Query,
    board,
    colours,
    figure,
    graph,
    grid,
    in_words,
    ranking,
    settings,
    variable,
)
from grafana.probes import IDENTITY, STATES, Probes

UID = "capacity-exporter-overview"

_PROBES = Probes(f'{EXPORTER}, probe_namespace=~"$probe_namespace"')
_LEGEND = "{{cluster}} {{probe_namespace}}/{{probe}}"
_MOST_LINES = 20


def build() -> dashboard.Dashboard:
    built = board("Capacity / Overview", UID, "How many more of each probe's pod would fit.", many_clusters=True)
    built.with_variable(variable("probe_namespace", "Namespace", f"capacity_probe_ready{{{EXPORTER}}}", ".+"))
    for panel in (*_totals(), _table(), *_trends()):
        built.with_panel(panel)
    built.with_row(dashboard.Row("Scenarios"))
    for panel in scenarios.panels():
        built.with_panel(panel)
    built.with_row(dashboard.Row("Node pools"))
    for panel in pools.panels():
        built.with_panel(panel)
    built.with_row(dashboard.Row("Pending pods"))
    for panel in _pending():
        built.with_panel(panel)
    built.with_row(dashboard.Row("Exporter"))
    for panel in (*_health(), *_costs()):
        built.with_panel(panel)
    return built


def _totals() -> list[stat.Panel]:
    ready = _PROBES.metric("ready")

    def total(title: str, description: str, condition: str, colour: str) -> stat.Panel:
        # Zero only while probes are reported, so that a dead exporter never reads as "all is well".
        query = Query(f"count({condition}) or 0 * count({ready})")
        return figure(title, description, query, width=6).thresholds(colours("green", (1, colour)))

    return [
        figure("Probes", "CapacityProbes in the selection.", Query(f"count({ready})"), width=6),
        total("Short of room", "Probes below their requirement.", f"{_PROBES.headroom()} < {_PROBES.required}", "red"),
        total("No answer", "Probes that are not ready. Their status says why.", f"{ready} == 0", "purple"),
        total(
            "Not exact",
            "Probes whose count leans on something that is not modelled. Their status names it.",
            f"{_PROBES.metric('exact')} == 0",
            "orange",
        ),
    ]


def _table() -> table.Panel:
    limit = f'label_join({_PROBES.largest("limited_by", "reason", "resource")}, "limit", " ", "reason", "resource")'
    expressions = [
        _PROBES.state,
        _PROBES.headroom(),
        _PROBES.largest("required_instances", "source"),
        _PROBES.spare(),
        f"max by ({IDENTITY}, limit) ({limit})",
        f"3600 * deriv({_PROBES.headroom()}[1h:]) and {_PROBES.headroom()}",
        _PROBES.metric("exact"),
    ]
    columns = {
        "Value #A": "State",
        "cluster": "Cluster",
        "probe_namespace": "Namespace",
        "probe": "Probe",
        "Value #B": "Headroom",
        "Value #C": "Required",
        "source": "Required by",
        "Value #D": "Spare",
        "limit": "Limited by",
        "Value #F": "Trend per hour",
        "Value #G": "Exact",
    }
    description = (
        "Headroom is how many more copies of the pod would be scheduled, with what its probe counts on, "
        "and Spare is that less the requirement. "
        "Full means no room, but no requirement either. Each probe sees all the free room, so the rows do not add up."
    )
    link = {
        "title": "Open this probe",
        "url": f"/d/{detail.UID}?${{datasource:queryparam}}&${{__url_time_range}}"
        "&var-cluster=${__data.fields.Cluster}&var-probe_namespace=${__data.fields.Namespace}"
        "&var-probe=${__data.fields.Probe}",
    }
    coloured = {"custom.cellOptions": {"type": "color-text"}}
    return (
        grid("Probes, worst first", description, expressions, columns, width=24, height=11)
        .sort_by([common.TableSortByFieldState().display_name(name).desc(False) for name in ("State", "Spare")])
        .filterable(True)
        .override_by_name("State", settings({"mappings": in_words(STATES), **coloured}))
        .override_by_name("Probe", settings({"links": [link]}))
        .override_by_name("Spare", settings({"thresholds": colours("red", (0, "text")).build(), **coloured}))
        .override_by_name("Limited by", settings({"custom.minWidth": 220}))
        .override_by_name("Trend per hour", settings({"decimals": 1}))
        .override_by_name("Exact", settings({"mappings": in_words(NO_OR_YES), **coloured}))
    )


def _trends() -> list[timeseries.Panel]:
    # Chosen once, at the end of the range, so that lines don't come and go.
    tightest = f"bottomk({_MOST_LINES}, {_PROBES.spare(' @ end()')})"
    which = f"For the {_MOST_LINES} probes with the least to spare."
    return [
        graph(
            "Headroom",
            f"How many more copies would fit. {which}",
            Query(f"{_PROBES.headroom()} and {tightest}", _LEGEND),
        ),
        graph(
            "Spare",
            f"Headroom less the requirement: below zero is short. {which}",
            Query(f"{_PROBES.spare()} and {tightest}", _LEGEND),
        ),
    ]


def _pending() -> list[table.Panel | timeseries.Panel]:
    selected = f'capacity_pending_pods{{{EXPORTER}, pod_namespace=~"$probe_namespace"}}'
    pods = f"max by (cluster, pod_namespace, reason, resource) ({selected})"
    why = "Unexplained: the exporter would place them. `capacity-exporter pending` gives the remedies."
    columns = {"cluster": "Cluster", "pod_namespace": "Namespace", "reason": "Reason", "resource": "Resource"}
    return [
        ranking(
            "Refused now", f"Pods that the scheduler has refused. {why}", pods, columns | {"Value": "Pods"}, width=12
        ),
        graph(
            "Refused, by cause",
            f"Pods that the scheduler has refused, in the selected namespaces. {why}",
            Query(f"sum by (reason, resource) ({pods})", "{{reason}} {{resource}}"),
        ),
    ]


def _own(name: str) -> str:
    return f"capacity_exporter_{name}{{{EXPORTER}}}"


def _health() -> list[stat.Panel]:
    zero_is_good = colours("green", (1, "orange"))
    return [
        figure("Replicas up", "Exporters that answer scrapes.", Query(f"count({_own('build_info')})"))
        .no_value("0")
        .thresholds(colours("red", (1, "green"))),
        figure(
            "View of the cluster",
            "Stale while any replica has no complete view, or is out of touch with the API server.",
            Query(f"max({_own('stale')})"),
        ).mappings(in_words([("Current", "green"), ("Stale", "red")])),
        figure(
            "Kinds not synced",
            "Kinds of object not listed yet, or that the exporter may not list. Its log names them.",
            Query(f"sum(1 - min by (kind) ({_own('synced')}))"),
        ).thresholds(zero_is_good),
        figure(
            "Since the last cycle",
            "Time since the slowest replica evaluated every probe. Normally below --interval plus one scrape.",
            Query(f"time() - min({_own('last_cycle_timestamp_seconds')})"),
            unit="s",
        ),
        figure(
            "Per-node series left out",
            "Series over the --max-node-series budget. The counts themselves are unaffected.",
            Query(f"max({_own('omitted_node_series')})"),
        ).thresholds(zero_is_good),
        figure(
            "Version", "The versions running.", Query(f"max by (version) ({_own('build_info')})", "{{version}}")
        ).text_mode(BigValueTextMode.NAME),
    ]


def _costs() -> list[timeseries.Panel]:
    replica = "{{cluster}} {{instance}}"
    errors = {
        "watch_errors_total": "watch",
        "decode_errors_total": "decode",
        "status_write_errors_total": "status write",
    }
    return [
        graph(
            "Cycle time",
            "How long evaluating every probe took. It should stay well below --interval.",
            Query(_own("cycle_duration_seconds"), replica),
            unit="s",
            width=6,
        ),
        graph(
            "Memory",
            "Resident memory, which follows the number of nodes and pods.",
            Query(
                f"process_resident_memory_bytes{{{EXPORTER}}} and on (cluster, job, instance) {_own('build_info')}",
                replica,
            ),
            unit="bytes",
            width=6,
        ),
        graph(
            "Objects held",
            "Objects in the exporter's view, by kind.",
            Query(f"max by (cluster, kind) ({_own('objects')}) > 0", "{{cluster}} {{kind}}"),
            width=6,
        ),
        graph(
            "Errors",
            "Failed lists and watches, objects that could not be read, and failed status writes, per second.",
            *(Query(f"sum(rate({_own(name)}[$__rate_interval]))", legend) for name, legend in errors.items()),
            unit="ops",
            width=6,
        ),
    ]
