"""The collapsed rows of a probe's dashboard. Each graph shows something that the headroom's own does not."""

from grafana_foundation_sdk.builders import stat

from grafana.panels import NO_OR_YES, AnyPanel, Query, figure, graph, grid, in_words, ranking, settings
from grafana.probes import IDENTITY, Probes


def rows(probe: Probes) -> dict[str, list[AnyPanel]]:
    return {
        "Rejections": _rejections(probe),
        "Quota and preemption": _quota_and_preemption(probe),
        "Node pools": _pools(probe),
        "Losses and groups": _losses_and_groups(probe),
        "The pod and its answer": _pod(probe),
    }


def _rejections(probe: Probes) -> list[AnyPanel]:
    refusals = f"rate({probe.series('rejections_total')}[$__rate_interval])"
    successes = probe.having('result="success"').series("evaluations_total")
    evaluations = f"rate({successes}[$__rate_interval])"
    average = f"{refusals} / ignoring (reason, resource, result) group_left () ({evaluations} > 0)"
    return [
        graph(
            "Rejections per evaluation",
            "From capacity_probe_rejections_total: the average number of nodes that would refuse a copy, by reason. "
            "It also has the refusals that come and go between two scrapes.",
            Query(f"max by (cluster, reason, resource) ({average})", "{{cluster}} {{reason}} {{resource}}"),
        ),
        ranking(
            "Once the cluster is filled",
            "What the scheduler would say of the first copy that does not fit. A node can have several reasons.",
            f"max by (cluster, reason, resource) ({probe.series('rejected_nodes')})",
            {"cluster": "Cluster", "reason": "Reason", "resource": "Resource", "Value": "Nodes"},
            width=12,
        ),
    ]


def _quota_and_preemption(probe: Probes) -> list[AnyPanel]:
    quota = probe.metric("quota_instances")
    return [
        graph(
            "Quota against nodes",
            "What the namespace's quotas admit, and what the nodes can take. The count is the smaller.",
            Query(quota, "{{cluster}} The quota admits"),
            Query(f"{probe.metric('fitting_instances')} and {quota}", "{{cluster}} The nodes take"),
        ).no_value("No quota is reported"),
        graph(
            "Gained by preemption",
            "How many more copies would fit if pods of lower priority, such as placeholders, were evicted.",
            Query(f"{probe.metric('preempting_instances')} - {probe.count}", "{{cluster}} More copies"),
        ),
    ]


def _pools(probe: Probes) -> list[AnyPanel]:
    columns = {"cluster": "Cluster", "reason": "Reason", "pool": "Pool", "basis": "Basis"}
    return [
        graph(
            "Gained once the pools have grown",
            "How many more copies would fit on the nodes that the autoscaler may still add.",
            Query(f"{probe.metric('scalable_instances')} - {probe.count}", "{{cluster}} More copies"),
        ).no_value("No autoscaler's pool is reported"),
        grid(
            "What stops growth",
            "The basis is Limit if that many fit once the cloud delivers, Estimate if it may be off either way, and "
            "AtLeast if a pool is unknown or has no limit.",
            [f"max by ({', '.join(columns)}) ({probe.series('scale_limited_by')})"],
            columns,
            width=12,
            height=7,
        ),
    ]


def _losses_and_groups(probe: Probes) -> list[AnyPanel]:
    stranded = probe.metric("failover_stranded_pods", "topology_key")
    groups = probe.metric("domain_schedulable_instances", "topology_key", "domain")
    return [
        graph(
            "Pods that a loss would leave without a node",
            "Pods of the lost domain, in any namespace, that fit on no other node and are not tied to it by design.",
            Query(stranded, "{{cluster}} Losing one {{topology_key}}"),
        ).no_value("Needs survive in the probe"),
        graph(
            "Copies by group",
            "The nodes' copies, added up for each value of the probe's groupBy keys.",
            Query(groups, "{{cluster}} {{topology_key}}={{domain}}"),
        ).no_value("Needs groupBy in the probe"),
    ]


def _pod(probe: Probes) -> list[AnyPanel]:
    def amounts(title: str, description: str, name: str) -> stat.Panel:
        query = Query(probe.metric(name, "resource", "unit"), "{{resource}} ({{unit}})")
        in_bytes = settings({"unit": "bytes"})
        return figure(title, description, query, width=12).override_by_regexp(r".*\(byte\)", in_bytes)

    headroom = probe.series("headroom_instances")
    trend = f"3600 * max by ({IDENTITY}) (deriv({headroom}[1h]) and {headroom} and {headroom} offset 1h)"
    return [
        amounts("Effective requests", "What one copy asks for, after defaults and admission.", "requests"),
        amounts(
            "Largest request that fits",
            "The most that one more copy could ask for, all else unchanged. Far below the free total, it shows "
            "fragmentation. A resource is left out if no amount of it would fit.",
            "largest_request",
        ).no_value("None"),
        figure(
            "Exact",
            "No if the count leans on something that is not modelled. The probe's status says what.",
            Query(probe.metric("exact")),
        ).mappings(in_words(NO_OR_YES)),
        figure(
            "At most",
            "No order of placement gives more copies on today's nodes.",
            Query(probe.metric("at_most_instances")),
            width=5,
        ),
        figure(
            "Pending pods",
            "The workload's pods that the scheduler has refused. `capacity-exporter pending` gives the remedies.",
            Query(probe.metric("pending_pods")),
            width=5,
        ).no_value("None reported"),
        figure("Trend per hour", "The slope of the headroom over the last hour.", Query(trend), width=5)
        .decimals(1)
        .no_value("Needs an hour of history"),
        figure(
            "Age of the answer",
            "The time since the snapshot that the answer comes from.",
            Query(f"time() - {probe.metric('last_evaluation_timestamp_seconds')}"),
            unit="s",
            width=5,
        ),
    ]
