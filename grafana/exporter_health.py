"""The overview's panels about the exporter itself."""

from grafana_foundation_sdk.builders import stat, timeseries
from grafana_foundation_sdk.models.common import BigValueTextMode

from grafana.panels import EXPORTER, AnyPanel, Query, colours, figure, graph, in_words


def _own(name: str) -> str:
    return f"capacity_exporter_{name}{{{EXPORTER}}}"


CURRENT = f"{_own('stale')} == 0"


def status() -> stat.Panel:
    """Of several clusters, the worst counts. As for the alert, one whose exporter has gone is missed for a day."""
    running = f"max by (cluster) (2 - {_own('stale')})"
    seen = f"max by (cluster) (last_over_time({_own('stale')}[1d]))"
    description = (
        "Down: Prometheus cannot scrape any replica. Stale: no replica has a current view of the cluster. "
        "In both cases, the headroom is unknown."
    )
    built = figure("Exporter", description, Query(f"min({running} or 0 * {seen}) or vector(0)"))
    return built.mappings(in_words([("Down", "red"), ("Stale", "red"), ("Up", "green")])).thresholds(
        colours("red", (2, "green"))
    )


def panels() -> list[AnyPanel]:
    return [*_health(), *_costs()]


def _health() -> list[stat.Panel]:
    zero_is_good = colours("text", (0, "green"), (1, "orange"))
    return [
        figure("Replicas up", "Exporters that answer scrapes.", Query(f"count({_own('build_info')})"))
        .no_value("0")
        .thresholds(colours("red", (1, "green"))),
        figure(
            "Not exact",
            "Probes whose count depends on a rule that the exporter does not model. Their status names the rule.",
            Query(f"sum(1 - min by (cluster, probe_namespace, probe) (capacity_probe_exact{{{EXPORTER}}}))"),
        ),
        figure(
            "Kinds not synced",
            "Kinds of object that the exporter has not listed yet, or has no right to list. Its log names them.",
            Query(f"sum(1 - min by (kind) ({_own('synced')}))"),
        ).thresholds(zero_is_good),
        figure(
            "Since the last cycle",
            "The time since the slowest replica evaluated every probe. It should be below --interval plus one scrape.",
            Query(f"time() - min({_own('last_cycle_timestamp_seconds')})"),
            unit="s",
        ),
        figure(
            "Per-node series left out",
            "Per-node series that are not exported because of --max-node-series. The counts are not affected.",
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
            "The exporter's resident memory, which grows with the number of nodes and pods.",
            Query(
                f"process_resident_memory_bytes{{{EXPORTER}}} and on (cluster, job, instance) {_own('build_info')}",
                replica,
            ),
            unit="bytes",
            width=6,
        ),
        graph(
            "Objects held",
            "The cluster's objects that the exporter holds in memory, by kind.",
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
