"""The overview: whether anything needs attention, and the worst probes. The rest is in collapsed rows."""

from grafana_foundation_sdk.builders import common, dashboard, stat, table
from grafana_foundation_sdk.models.common import GraphThresholdsStyleMode

from exporter.probes.verdict import MEANINGS, State
from grafana import exporter_health, pools, probe, scenarios
from grafana.panels import (
    BAR,
    COLOURED_TEXT,
    EXPORTER,
    AnyPanel,
    Query,
    board,
    colours,
    figure,
    fixed_colour,
    graph,
    grid,
    hidden_variable,
    mapping,
    ranking,
    settings,
    timeline,
    variable,
    with_panels,
)
from grafana.probes import IDENTITY, STATE_COLOURS, STATES, STATES_EXPLAINED, Probes

UID = "capacity-exporter-overview"
MOST_ROWS = 200
_MOST_LINES = 8
_LEGEND = "{{cluster}} {{probe_namespace}}/{{probe}}"
# Backticks keep the backslashes by which Grafana makes the search plain text.
_PROBES = Probes(f'{EXPORTER}, probe_namespace=~"$probe_namespace", probe=~`.*${{search:regex}}.*`')
_PENDING_PODS = (
    "max by (cluster, pod_namespace, reason, resource) "
    f'(capacity_pending_pods{{{EXPORTER}, pod_namespace=~"$probe_namespace"}})'
)


def build() -> dashboard.Dashboard:
    built = board("Capacity / Overview", UID, "Which workloads have too little headroom, and why.")
    built.with_variable(variable("probe_namespace", "Namespace", f"capacity_probe_ready{{{EXPORTER}}}", ".*"))
    built.with_variable(dashboard.TextBoxVariable("search").label("Search"))
    built.with_variable(hidden_variable("worst", _PROBES.worst(_MOST_LINES), "probe"))
    collapsed: dict[str, list[AnyPanel]] = {
        "Causes": _causes(),
        "Pending pods": _pending_pods(),
        "Batch queues": _queues(),
        "Scenarios": [*scenarios.panels()],
        "Node pools": [*pools.panels()],
        "Exporter": exporter_health.panels(),
    }
    return with_panels(built, [exporter_health.status(), *_totals(), _table(), *_history()], collapsed)


def _totals() -> list[stat.Panel]:
    def total(title: str, description: str, count: str, known_from: str, colour: str) -> stat.Panel:
        """It is a green 0 only while `known_from` has a series, so that a dead exporter never reads as healthy."""
        built = figure(title, description, Query(f"{count} or 0 * count({known_from})")).no_value("Unknown")
        return built.thresholds(colours("purple", (0, "green"), (1, colour)))

    def probes(title: str, colour: str, *states: State) -> stat.Panel:
        in_state, meanings = _PROBES.in_state("|".join(states)), " ".join(f"{s}: {MEANINGS[s]}" for s in states)
        if states[0].is_short:
            in_state, meanings = (
                f"{in_state} unless {_PROBES.minor}",
                f"{meanings} Probes with the severity Info are not counted.",
            )
        return total(
            title,
            f"The number of probes in these states. {meanings}",
            f"count({in_state})",
            exporter_health.CURRENT,
            colour,
        )

    of_job = 'cluster=~"$cluster", job=~"$job"'
    firing = f'alertname=~"Capacity.+", alertstate="firing", severity!="info", namespace=~"$probe_namespace", {of_job}'
    return [
        probes("Short", "red", State.EXHAUSTED, State.REFUSED, State.LOW),
        probes("At risk", "orange", State.AT_RISK),
        probes("No answer", "purple", State.NOT_READY, State.UNKNOWN),
        total(
            "Pending pods",
            "Pods that stay Pending because the scheduler cannot place them.",
            f"sum({_PENDING_PODS})",
            f"capacity_pending_last_evaluation_timestamp_seconds{{{EXPORTER}}}",
            "orange",
        ),
        total(
            "Alerts firing",
            "The exporter's warning and critical alerts. This is Unknown if the data source lacks the alert rules.",
            f"count(ALERTS{{{firing}}})",
            f"job:capacity_exporter_current:group{{{of_job}}}",
            "red",
        ),
    ]


def _table() -> table.Panel:
    headroom = f"max by ({IDENTITY}) ({_PROBES.among_worst('headroom_instances', MOST_ROWS)})"
    required = f"(max by ({IDENTITY}) ({_PROBES.among_worst('required_instances', MOST_ROWS)}) > 0)"
    after_loss = f"min by ({IDENTITY}) ({_PROBES.among_worst('failover_instances', MOST_ROWS)})"
    rows = _PROBES.worst(MOST_ROWS, "state", "problem")
    rows = f'label_replace({rows}, "problem", "{MEANINGS[State.OK]}", "problem", "")'
    # The link needs a field that is there even where no series has a cluster label.
    rows = f'label_replace({rows}, "choice", "$1", "cluster", "(.+)")'
    rows = f'label_replace({rows}, "choice", "All", "cluster", "")'
    share = f"{_PROBES.series('headroom_instances')} / on ({IDENTITY}) group_left () {required}"
    met = f"clamp_max(max by ({IDENTITY}) ({share}), 1)"
    columns = {
        "state": "State",
        "cluster": "Cluster",
        "probe_namespace": "Namespace",
        "probe": "Probe",
        "Value #B": "Headroom",
        "Value #C": "Required",
        "Value #D": "Requirement met",
        "Value #E": "After a loss",
        "problem": "Why",
        "choice": "Choice",
    }
    description = (
        f"The {MOST_ROWS} worst probes. Use Namespace and Search to find the others. Click a probe to see its nodes. "
        f"Each probe counts all the free room as its own, so do not add up the rows. {STATES_EXPLAINED}"
    )
    link = {
        "title": "Open this probe",
        "url": f"/d/{probe.UID}?${{datasource:queryparam}}&${{__url_time_range}}"
        "&var-cluster=${__data.fields.Choice}&var-probe_namespace=${__data.fields.Namespace}"
        "&var-probe=${__data.fields.Probe}",
    }
    met_or_not = colours("transparent", (0, "red"), (1, "green"))  # the first is for a probe that requires nothing
    bar = BAR | {"max": 1, "unit": "percentunit", "decimals": 0, "thresholds": met_or_not.build()}
    overrides: dict[str, dict[str, object]] = {
        "State": {"mappings": mapping(STATE_COLOURS), "custom.width": 100, **COLOURED_TEXT},
        "Cluster": {"custom.width": 110},
        "Namespace": {"custom.width": 120},
        "Probe": {"links": [link], "custom.width": 210},
        **{name: {"custom.width": 100} for name in ("Headroom", "Required", "After a loss")},
        "Requirement met": {"custom.width": 150, **bar},
        "Why": {"custom.minWidth": 320, "custom.inspect": True},
        "Choice": {"custom.hidden": True, "custom.hideFrom.viz": True},  # before and since Grafana 12
    }
    queries = [rows, headroom, required, met, after_loss]
    built = grid("Probes, worst first", description, queries, columns, 24, 8, [("Value #A", False)])
    for name, values in overrides.items():
        built.override_by_name(name, settings(values))
    return built


def _history() -> list[AnyPanel]:
    # With their names in the selector, Prometheus reads the history of these few probes and not of thousands.
    few = _PROBES.having('probe=~"$worst"')
    still_worst = f"bottomk({_MOST_LINES}, min by ({IDENTITY}) ({few.series('rank')} @ end()))"
    which = f"This shows the {_MOST_LINES} probes that are worst now."
    spare = Query(f"({few.headroom} - {few.required} or {few.headroom}) and {still_worst}", _LEGEND)
    return [
        timeline("State", f"{which} {STATES_EXPLAINED}", Query(f"{few.state} and {still_worst}", _LEGEND), STATES),
        graph("Headroom above the requirement", f"Below zero, fewer pods fit than the probe requires. {which}", spare)
        .thresholds(colours("red", (0, "transparent")))
        .thresholds_style(common.GraphThresholdsStyleConfig().mode(GraphThresholdsStyleMode.AREA))
        .axis_soft_min(-5),
    ]


def _causes() -> list[AnyPanel]:
    shortages = _PROBES.metric("shortage_instances", "cause", "where")
    causes = f"count by (cluster, cause, where) ({shortages} unless on ({IDENTITY}) {_PROBES.minor})"
    what = "The probes with too little headroom, grouped by cause. The exporter's page has the next step for each."
    columns = {"cluster": "Cluster", "cause": "Cause", "where": "Where", "Value": "Probes"}
    return [
        ranking("Causes", what, causes, columns, width=12),
        graph("Causes over time", what, Query(causes, "{{cluster}} {{cause}} {{where}}")),
    ]


def _pending_pods() -> list[AnyPanel]:
    what = (
        "Pods that the scheduler cannot place. The reason Unexplained means that the exporter finds room for them. "
        "Run `capacity-exporter pending` to see possible fixes."
    )
    columns = {"cluster": "Cluster", "pod_namespace": "Namespace", "reason": "Reason", "resource": "Resource"}
    by_reason = Query(f"sum by (reason, resource) ({_PENDING_PODS})", "{{reason}} {{resource}}")
    return [
        ranking("Unschedulable now", what, _PENDING_PODS, columns | {"Value": "Pods"}, width=12),
        graph("Unschedulable, by reason", what, by_reason),
    ]


def _queues() -> list[AnyPanel]:
    what = (
        "The jobs of all namespaces that do not run. Waiting: it waits its turn, which is normal. Never: no quota "
        "could admit it. Stuck: it is admitted, but cannot get all its pods. Run `capacity-exporter pending -A` to see "
        "why."
    )
    jobs = f"max by (cluster, queue, state) (capacity_queue_jobs{{{EXPORTER}}}) > 0"
    built = graph("Jobs by queue", what, Query(jobs, "{{cluster}} {{queue}}: {{state}}"), width=24)
    for state, colour in (("Never", "orange"), ("Stuck", "red")):
        built.override_by_regexp(f".*: {state}", settings(fixed_colour(colour)))
    return [built.decimals(0).no_value("No waiting job is reported")]
