"""The collapsed rows of a probe's dashboard. Each graph shows something that the headroom's own does not."""

from grafana_foundation_sdk.builders import stat

from grafana.panels import NO_OR_YES, AnyPanel, Query, figure, graph, grid, in_words, ranking, settings
from grafana.probes import IDENTITY, Probes


def rows(probe: Probes) -> dict[str, list[AnyPanel]]:
    return {
        "Rejections": _rejections(probe),
        "Quota and preemption": _quota_and_preemption(probe),
        "Node pools": _pools(probe),
        "Jobs": _jobs(probe),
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
            "The average number of nodes on which the pod does not fit, by reason. Because it comes from the counter "
            "capacity_probe_rejections_total, it includes reasons that come and go between two scrapes.",
            Query(f"max by (cluster, reason, resource) ({average})", "{{cluster}} {{reason}} {{resource}}"),
        ),
        ranking(
            "Why the next pod would not fit",
            "The scheduler's reasons for the first pod that does not fit. A node can have several reasons.",
            f"max by (cluster, reason, resource) ({probe.series('rejected_nodes')})",
            {"cluster": "Cluster", "reason": "Reason", "resource": "Resource", "Value": "Nodes"},
            width=12,
        ),
    ]


def _quota_and_preemption(probe: Probes) -> list[AnyPanel]:
    quota = probe.metric("quota_instances")
    return [
        graph(
            "Quota compared with nodes",
            "How many more pods the namespace's quotas allow, and how many fit on the nodes. The smaller one counts.",
            Query(quota, "{{cluster}} Allowed by quota"),
            Query(f"{probe.metric('fitting_instances')} and {quota}", "{{cluster}} Fit on the nodes"),
        ).no_value("No quota is reported"),
        graph(
            "Gained by preemption",
            "How many extra pods would fit if pods of lower priority, such as placeholders, were preempted.",
            Query(f"{probe.metric('preempting_instances')} - {probe.count}", "{{cluster}} Extra pods"),
        ),
    ]


def _pools(probe: Probes) -> list[AnyPanel]:
    columns = {"cluster": "Cluster", "reason": "Reason", "pool": "Pool", "basis": "Basis"}
    return [
        graph(
            "Gained by autoscaling",
            "How many extra pods would fit on the nodes that the autoscaler may still add.",
            Query(f"{probe.metric('scalable_instances')} - {probe.count}", "{{cluster}} Extra pods"),
        ).no_value("No autoscaled pool was found"),
        grid(
            "What stops growth",
            "What keeps the autoscaler from making room for more pods. The basis says how reliable the count is. "
            "Limit: that many pods fit if the cloud provider delivers the nodes. Estimate: the real number may be "
            "higher or lower. AtLeast: more may fit, because a pool is unknown or has no limit.",
            [f"max by ({', '.join(columns)}) ({probe.series('scale_limited_by')})"],
            columns,
            width=12,
            height=7,
        ),
    ]


def _jobs(probe: Probes) -> list[AnyPanel]:
    return [
        graph(
            "Jobs admitted and runnable",
            "How many more copies of the whole job its queue would admit, and how many of those would also get all "
            "their pods. A job between the two lines would hold quota and not start.",
            Query(probe.metric("admitted_jobs"), "{{cluster}} Admitted"),
            Query(probe.metric("runnable_jobs"), "{{cluster}} Runnable"),
            width=24,
        ).no_value("Only for a job that has a queue or is a gang"),
    ]


def _losses_and_groups(probe: Probes) -> list[AnyPanel]:
    stranded = probe.metric("failover_stranded_pods", "topology_key")
    groups = probe.metric("domain_schedulable_instances", "topology_key", "domain")
    return [
        graph(
            "Pods that stay Pending after a loss",
            "Pods of the lost zone or node, in any namespace, that fit on no other node. Pods that can run only there, "
            "for example because of their volume, are not counted.",
            Query(stranded, "{{cluster}} Losing one {{topology_key}}"),
        ).no_value("Set survive in the probe to see this"),
        graph(
            "Pods that fit, by group",
            "How many more pods fit for each value of the probe's groupBy keys, ignoring quota.",
            Query(groups, "{{cluster}} {{topology_key}}={{domain}}"),
        ).no_value("Set groupBy in the probe to see this"),
    ]


def _pod(probe: Probes) -> list[AnyPanel]:
    def amounts(title: str, description: str, name: str) -> stat.Panel:
        query = Query(probe.metric(name, "resource", "unit"), "{{resource}} ({{unit}})")
        in_bytes = settings({"unit": "bytes"})
        return figure(title, description, query, width=12).override_by_regexp(r".*\(byte\)", in_bytes)

    headroom = probe.series("headroom_instances")
    trend = f"3600 * max by ({IDENTITY}) (deriv({headroom}[1h]) and {headroom} and {headroom} offset 1h)"
    return [
        amounts("Effective requests", "What one pod requests, after defaults and admission.", "requests"),
        amounts(
            "Largest request that fits",
            "The most that one more pod could request of each resource, with its other requests unchanged. If this is "
            "far below the free total, the free room is scattered over many nodes. A resource is left out if the pod "
            "would not fit with any amount of it.",
            "largest_request",
        ).no_value("None"),
        figure(
            "Exact",
            "This is No if the count depends on a rule that the exporter does not model. The probe's status names it.",
            Query(probe.metric("exact")),
        ).mappings(in_words(NO_OR_YES)),
        figure(
            "At most",
            "The most pods that could fit on today's nodes, in whichever order the scheduler fills them.",
            Query(probe.metric("at_most_instances")),
            width=5,
        ),
        figure(
            "Pending pods",
            "The workload's pods that the scheduler cannot place. `capacity-exporter pending` shows possible fixes.",
            Query(probe.metric("pending_pods")),
            width=5,
        ).no_value("None reported"),
        figure("Trend per hour", "How fast the headroom changed over the last hour.", Query(trend), width=5)
        .decimals(1)
        .no_value("Needs an hour of history"),
        figure(
            "Age of the answer",
            "How long ago the cluster was in the state that the answer describes.",
            Query(f"time() - {probe.metric('last_evaluation_timestamp_seconds')}"),
            unit="s",
            width=5,
        ),
    ]
