"""The dashboard of one probe: its verdict, its room over time, and every node. The rest is in collapsed rows."""

from grafana_foundation_sdk.builders import bargauge, common, dashboard, stat, table, timeseries
from grafana_foundation_sdk.models.common import (
    BigValueTextMode,
    LegendDisplayMode,
    LegendPlacement,
    StackingMode,
)
from grafana_foundation_sdk.models.dashboard import FieldColorModeId

from grafana import probe_details
from grafana.panels import (
    BAR,
    COLOURED_TEXT,
    DATASOURCE,
    EXPORTER,
    AnyPanel,
    Query,
    bars,
    board,
    colours,
    figure,
    fixed_colour,
    graph,
    grid,
    in_words,
    mapping,
    settings,
    variable,
    with_panels,
)
from grafana.probes import IDENTITY, STATES, STATES_EXPLAINED, Probes

UID = "capacity-exporter-probe"

_IN_NAMESPACE = f'{EXPORTER}, probe_namespace="$probe_namespace"'
_PROBE = Probes(f'{_IN_NAMESPACE}, probe="$probe"')
_HEADROOM_PANEL = 100  # an id that generate.py, which numbers the others, does not reach
_NO_NODES = "Only a CapacityProbe has per-node metrics. For a discovered probe, see the exporter's page."
_REASONS = {
    "HasRoom": ("Has room", "green"),
    "InsufficientResource": ("Insufficient", "orange"),
    "NodeUnschedulable": ("Cordoned", "purple"),
    "UntoleratedTaint": ("Untolerated taint", "#8e8e8e"),
    "NodeAffinity": ("Not selected", "#5c6b7a"),
}


def build() -> dashboard.Dashboard:
    built = board("Capacity / Probe", UID, "How many more pods fit for one probe, on which nodes, and what runs out.")
    built.with_variable(variable("probe_namespace", "Namespace", f"capacity_probe_ready{{{EXPORTER}}}"))
    built.with_variable(variable("probe", "Probe", f"capacity_probe_ready{{{_IN_NAMESPACE}}}"))
    built.annotation(_alerts())
    at_first: list[AnyPanel] = [*_verdict(), _headroom(), _nodes_by_status(), _nodes(), _zones()]
    return with_panels(built, at_first, probe_details.rows(_PROBE))


def _alerts() -> dashboard.AnnotationQuery:
    """The probe's own alerts, and the shortage that it is a part of."""
    firing = 'alertstate="firing", cluster=~"$cluster", job=~"$job", probe_namespace="$probe_namespace"'
    expression = (
        f'ALERTS{{alertname=~"CapacityProbe.+", {firing}, probe="$probe"}} '
        f'or ALERTS{{alertname="CapacityShortage", {firing}}} '
        f"and on (cluster, cause, where) {_PROBE.series('shortage_instances')}"
    )
    built = dashboard.AnnotationQuery().name("Alerts").datasource(DATASOURCE).enable(True).icon_color("red")
    built.filter(dashboard.AnnotationPanelFilter().ids([_HEADROOM_PANEL]))
    return built.expr(expression).step("60s").title_format("{{alertname}}").tag_keys("severity")


def _verdict() -> list[stat.Panel]:
    def count(title: str, description: str, expression: str) -> stat.Panel:
        return figure(title, description, Query(expression), width=3).no_value("Unknown")

    def words(title: str, description: str, series: str, otherwise: str, width: int) -> stat.Panel:
        """Shows the label `text`. Grafana leaves a stat that shows only a name blank when there is no series."""
        query = Query(f'{series} or on () label_replace(vector(-1), "text", "{otherwise}", "", "")', "{{text}}")
        return figure(title, description, query, width=width).text_mode(BigValueTextMode.NAME)

    known = f"0 * {_PROBE.headroom}"
    after_loss = f"{_PROBE.required} - {_PROBE.after_loss} > 0"
    lacks = f"{_PROBE.metric('shortage_instances')} or {after_loss} or {known} unless {_PROBE.in_state('Unknown')}"
    problem = f'label_join({_PROBE.worst(1, "problem")}, "text", "", "problem")'
    problem = f'label_replace({problem}, "text", "None", "text", "")'
    with_room = _PROBE.having('status="HasRoom"').metric("nodes")
    counts = {"usable": with_room, "total": f"sum by ({IDENTITY}) ({_PROBE.metric('nodes', 'status', 'resource')})"}
    # A stat shows only one number, so both become labels of its name.
    usable, total = (f'count_values by ({IDENTITY}) ("{label}", {nodes})' for label, nodes in counts.items())
    usable = f"{usable} * on ({IDENTITY}) group_left (total) {total} * on ({IDENTITY}) group_left () {with_room}"
    return [
        figure(
            "State",
            f"{STATES_EXPLAINED} Missing: the exporter is down, or the probe is gone.",
            Query(f"{_PROBE.state} or on () vector({len(STATES)})"),
            width=3,
        ).mappings(in_words([*STATES, ("Missing", "red")])),
        count(
            "Headroom",
            "How many more pods fit, including the room that the probe counts on. For a job that has a queue or is a "
            "gang, this and the requirement count whole jobs.",
            _PROBE.headroom,
        ),
        count(
            "Required",
            "The headroom that the probe requires. It is the largest of minHeadroom, the pods that the HPA may still "
            "add, the replicas that have no node, and the extra pods of a rollout.",
            f"{_PROBE.required} or 0 * {_PROBE.count}",
        ),
        count(
            "Short by", "How many required pods do not fit: now, at every HPA's maximum, or after a loss.", lacks
        ).thresholds(colours("text", (1, "red"))),
        words(
            "Cause",
            "Why the state is not Ok, or what is probably a mistake in the probe.",
            problem,
            "The exporter is down, or the probe is gone.",
            width=8,
        ).text(common.VizTextDisplayOptions().value_size(16).title_size(16)),
        words(
            "Nodes usable",
            f"The nodes on which one more pod fits now. {_NO_NODES}",
            f'label_join({usable}, "text", " of ", "usable", "total")',
            "Unknown",
            width=4,
        ).thresholds(colours("text", (0, "red"), (1, "text"))),
    ]


def _headroom() -> timeseries.Panel:
    dashed = {"custom.lineStyle": {"fill": "dash", "dash": [10, 10]}}
    return (
        graph(
            "Headroom",
            "The dashed line is the requirement. The probe is short while its headroom is below that line, and at risk "
            "while only the headroom after a loss is below it. Red bands show when an alert fired. A gap means that "
            "the probe had no answer.",
            Query(_PROBE.headroom, "{{cluster}} Headroom"),
            Query(_PROBE.required, "{{cluster}} Required"),
            Query(_PROBE.metric("failover_instances", "topology_key"), "{{cluster}} After losing one {{topology_key}}"),
        )
        .id(_HEADROOM_PANEL)
        .override_by_query("A", settings(fixed_colour("green") | {"custom.fillOpacity": 10}))
        .override_by_query("B", settings(fixed_colour("red") | dashed))
        .override_by_query("C", settings(fixed_colour("blue")))
    )


def _nodes_by_status() -> timeseries.Panel:
    nodes = _PROBE.metric("nodes", "status", "resource")
    for reason, (words, _) in _REASONS.items():
        nodes = f'label_replace({nodes}, "status", "{words}", "status", "{reason}")'
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.TABLE)
    built = (
        graph(
            "Nodes by status",
            "Each node is counted once: either it has room, or under the first reason why the pod does not fit on it.",
            Query(nodes, "{{cluster}} {{status}} {{resource}}"),
        )
        .stacking(common.StackingConfig().mode(StackingMode.NORMAL))
        .fill_opacity(60)
        .line_width(0)
        .decimals(0)
        .legend(legend.placement(LegendPlacement.RIGHT).calcs(["last"]))
        .no_value(_NO_NODES)
    )
    # Green must mean room, and the palette would give it to whichever reason comes first.
    built.color_scheme(dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color("blue"))
    for words, colour in (*_REASONS.values(), ("Insufficient memory", "yellow"), ("Insufficient pods", "red")):
        built.override_by_regexp(f".*{words}.*", settings(fixed_colour(colour)))
    return built


def _limits_with_copies(*labels: str) -> str:
    """Every node with its copies. A node that is not eligible has no series of copies."""
    node = f"{IDENTITY}, node"
    limits = f"topk by ({node}) (1, {_PROBE.metric('node_limited_by', 'node', *labels)})"
    copies = _PROBE.metric("node_schedulable_instances", "node")
    return f"({limits} * on ({node}) group_left () {copies} or 0 * {limits} or on ({node}) {copies})"


def _nodes() -> table.Panel:
    labels = {"zone": "Zone", "pool": "Pool", "reason": "What stops the next pod", "resource": "Resource"}
    shown = ", ".join(("cluster", "node", *labels))
    place = {"cluster": "Cluster", "node": "Node", "zone": "Zone", "pool": "Pool"}
    reasons = mapping(_REASONS | {"InsufficientResource": ("Insufficient resource", "orange")})
    return (
        grid(
            "Nodes",
            "How many more pods fit on each node, ignoring quota, and what stops the next pod. This is empty if the "
            f"probe turns off perNodeMetrics, or if its series exceed --max-node-series. {_NO_NODES}",
            [f"max by ({shown}) ({_limits_with_copies(*labels)})"],
            place | {"Value": "Pods that fit"} | labels,
            width=24,
            height=10,
            order=[("Value", True), ("node", False)],
        )
        .filterable(True)
        .override_by_name("Node", settings({"custom.width": 340}))
        .override_by_name("Pods that fit", settings(BAR | {"thresholds": colours("red", (1, "green")).build()}))
        .override_by_name(labels["reason"], settings({"mappings": reasons, "custom.width": 260, **COLOURED_TEXT}))
    )


def _zones() -> bargauge.Panel:
    by_zone = f"sum by (cluster, zone) ({_limits_with_copies('zone')})"
    query = Query(f'label_replace({by_zone}, "zone", "No zone", "zone", "")', "{{cluster}} {{zone}}")
    return bars(
        "Pods that fit, by zone", "How many more pods fit in each zone, ignoring quota.", query, 24, 4
    ).no_value("Unknown")
