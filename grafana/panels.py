"""The parts that both dashboards are made of, so that every panel has a description, a unit and the same look."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import NamedTuple, TypeVar

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    prometheus,
    stat,
    statetimeline,
    table,
    timeseries,
)
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

TAG = "capacity-exporter"
EXPORTER = 'cluster=~"$cluster", job=~"$job", instance=~"$instance"'
DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")

AnyPanel = stat.Panel | table.Panel | timeseries.Panel | statetimeline.Panel | bargauge.Panel
Panel = TypeVar("Panel", stat.Panel, table.Panel, timeseries.Panel, statetimeline.Panel, bargauge.Panel)
Words = Sequence[tuple[str, str]]
"""The text and colour that stand for 0, 1, 2 and so on."""

COLOURED_TEXT = {"custom.cellOptions": {"type": "color-text"}}
BAR = {"custom.cellOptions": {"type": "gauge", "mode": "basic"}, "min": 0}
NO_OR_YES: Words = [("No", "orange"), ("Yes", "green")]


class Query(NamedTuple):
    expr: str
    legend: str = ""


def board(title: str, uid: str, description: str) -> dashboard.Dashboard:
    """A dashboard with the variables that choose the exporters."""
    build = "capacity_exporter_build_info"
    # ".*" also matches series without a cluster label, as in a single cluster's Prometheus.
    cluster = variable("cluster", "Cluster", build, everything=".*")
    return (
        dashboard.Dashboard(title)
        .uid(uid)
        .description(description)
        .tags([TAG])
        .readonly()
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .time("now-6h", "now")
        .refresh("1m")
        .link(dashboard.DashboardLink("Capacity").type(model.DashboardLinkType.DASHBOARDS).tags([TAG]).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(cluster)
        .with_variable(variable("job", "Job", f'{build}{{cluster=~"$cluster"}}', everything=".+"))
        .with_variable(
            variable("instance", "Instance", f'{build}{{cluster=~"$cluster", job=~"$job"}}', everything=".+")
        )
    )


def with_panels(
    built: dashboard.Dashboard, at_first: Sequence[AnyPanel], collapsed: Mapping[str, Sequence[AnyPanel]]
) -> dashboard.Dashboard:
    """Grafana runs the queries of a collapsed row only when it is opened."""
    for panel in at_first:
        built.with_panel(panel)
    for title, panels in collapsed.items():
        row = dashboard.Row(title).collapsed(True)
        for panel in panels:
            row.with_panel(panel)
        built.with_row(row)
    return built


def variable(name: str, label: str, series: str, everything: str | None = None) -> dashboard.QueryVariable:
    """A choice of one value of the label `name`; or, given the pattern for `everything`, of several."""
    built = _query_variable(name, f"label_values({series}, {name})").label(label)
    return _with_all(built).all_value(everything) if everything else built


def hidden_variable(name: str, expression: str, label: str) -> dashboard.QueryVariable:
    """All the values that a label has in the result of an expression."""
    built = _query_variable(name, f"query_result({expression})").regex(f'/[{{ ]{label}="([^"]+)"/')
    return _with_all(built).hide(model.VariableHide.HIDE_VARIABLE)


def _with_all(built: dashboard.QueryVariable) -> dashboard.QueryVariable:
    return built.multi(True).include_all(True).current(model.VariableOption(selected=True, text="All", value="$__all"))


def _query_variable(name: str, query: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .datasource(DATASOURCE)
        .query(query)
        .definition(query)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def graph(title: str, description: str, *queries: Query, unit: str = "short", width: int = 12) -> timeseries.Panel:
    panel = _describe(timeseries.Panel(), title, description, unit, width, 7)
    return (
        panel.targets([target.range() for target in _targets(queries)])
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .line_interpolation(options.LineInterpolation.STEP_AFTER)
        .line_width(2)
        .show_points(options.VisibilityMode.NEVER)
        .axis_soft_min(0)
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI).sort(options.SortOrder.DESCENDING))
        .legend(common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST))
    )


def figure(title: str, description: str, query: Query, unit: str = "none", width: int = 4) -> stat.Panel:
    """The value now. An instant query, so that an unknown answer never shows as the last known one."""
    return (
        _describe(stat.Panel(), title, description, unit, width, 3)
        .targets([target.instant() for target in _targets([query])])
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(options.BigValueGraphMode.NONE)
        .text_mode(options.BigValueTextMode.VALUE_AND_NAME if query.legend else options.BigValueTextMode.VALUE)
        .thresholds(colours("text"))
    )


def timeline(title: str, description: str, query: Query, words: Words) -> statetimeline.Panel:
    return (
        _describe(statetimeline.Panel(), title, description, "none", 12, 7)
        .targets([target.range() for target in _targets([query])])
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("text"))
        .mappings(in_words(words))
        .show_value(options.VisibilityMode.AUTO)
        .merge_values(True)
        .legend(common.VizLegendOptions().show_legend(False))
    )


def bars(title: str, description: str, query: Query, width: int, height: int) -> bargauge.Panel:
    return (
        _describe(bargauge.Panel(), title, description, "none", width, height)
        .targets([target.instant() for target in _targets([query])])
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
        .display_name("${__series.name}")  # or a lone bar would have no name
        .min(0)
        .thresholds(colours("red", (1, "green")))
    )


def grid(
    title: str,
    description: str,
    expressions: Sequence[str],
    columns: Mapping[str, str],
    width: int,
    height: int,
    order: Sequence[tuple[str, bool]] = (),
) -> table.Panel:
    """The queries' results, joined on their labels. `columns` titles, in order, the labels and values to show.

    `order` has the fields to sort by, which need not be shown, each with whether the largest comes first.
    """
    # Grafana's sort takes one field and is stable, so the most significant goes last.
    sorts = [("sortBy", {"sort": [{"field": field, "desc": is_falling}]}) for field, is_falling in reversed(order)]
    values = [f"Value #{letter}" for letter in ascii_uppercase[: len(expressions)]] if expressions[1:] else ["Value"]
    organize = {
        "excludeByName": {name: True for name in ["Time", *values] if name not in columns},
        "indexByName": {name: index for index, name in enumerate(columns)},
        "renameByName": dict(columns),
    }
    steps = [("merge", {}), *sorts, ("organize", organize)]
    targets = _targets([Query(expression) for expression in expressions])
    return (
        _describe(table.Panel(), title, description, "none", width, height)
        .targets([target.instant().format(PromQueryFormat.TABLE) for target in targets])
        .transformations([model.DataTransformerConfig(name, options=step) for name, step in steps])
        .thresholds(colours("text"))
    )


def ranking(title: str, description: str, expression: str, columns: Mapping[str, str], width: int) -> table.Panel:
    """A table of one query, largest first, with its values as bars."""
    bar = settings(BAR | {"thresholds": colours("blue").build()})
    built = grid(title, description, [expression], columns, width, 7, [("Value", True)])
    return built.override_by_name(columns["Value"], bar)


def colours(base: str, *steps: tuple[float, str]) -> dashboard.ThresholdsConfig:
    """`base`, and from each step's value upwards its colour."""
    thresholds = [model.Threshold(None, base), *(model.Threshold(value, colour) for value, colour in steps)]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(thresholds)


def in_words(words: Words) -> list[model.ValueMapping]:
    return mapping({str(number): word for number, word in enumerate(words)})


def mapping(words: Mapping[str, tuple[str, str]]) -> list[model.ValueMapping]:
    """The text and the colour to show for each value."""
    results = {
        value: model.ValueMappingResult(text, colour, index=index)
        for index, (value, (text, colour)) in enumerate(words.items())
    }
    return [model.ValueMap(results)]


def fixed_colour(colour: str) -> dict[str, object]:
    return {"color": {"mode": "fixed", "fixedColor": colour}}


def settings(values: Mapping[str, object]) -> list[model.DynamicConfigValue]:
    """The properties of a field override."""
    return [model.DynamicConfigValue(name, value) for name, value in values.items()]


def _describe(panel: Panel, title: str, description: str, unit: str, width: int, height: int) -> Panel:
    return panel.title(title).description(description).datasource(DATASOURCE).unit(unit).span(width).height(height)


def _targets(queries: Sequence[Query]) -> list[prometheus.Dataquery]:
    return [
        prometheus.Dataquery().ref_id(letter).datasource(DATASOURCE).expr(query.expr).legend_format(query.legend)
        for letter, query in zip(ascii_uppercase, queries, strict=False)
    ]
