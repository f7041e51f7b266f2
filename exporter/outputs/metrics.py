"""The table of metrics: the one source of what is exported, and of its reference page."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from sys import intern
from typing import Generic, TypeVar

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from exporter.api.health import KindHealth, Source
from exporter.model.missing import UnknownReason
from exporter.model.quantity import is_bytes
from exporter.pending.audit import Census
from exporter.pools.addable import Scaling
from exporter.pools.pool import PoolState, PoolSummary
from exporter.pools.usage import Amounts, ClusterUsage
from exporter.probes.answer import FIGURES, Answer, Figure
from exporter.probes.result import Result
from exporter.probes.sentences import problem_in_words
from exporter.probes.verdict import State, cause_of, pool_of, shortage_of, state_of, unknown_of
from exporter.queues.census import MAX_MISSING_QUEUES, OTHER_QUEUES, QueueCensus
from exporter.queues.standing import NO_QUEUE
from exporter.scenarios.result import MAX_LISTED, ScenarioResult
from exporter.trials.outcome import Outcome
from exporter.trials.verdict import FITS

T = TypeVar("T")
Sample = tuple[tuple[str, ...], float]
PROBE_LABELS = ("probe_namespace", "probe")
MAX_SCALE_LIMITS = 5  # series of one probe
VERSION = version("capacity-exporter")


@dataclass(frozen=True)
class MetricSpec(Generic[T]):
    name: str
    labels: tuple[str, ...]
    help: str
    samples: Callable[[T], Iterable[Sample]]
    if_discovered: Callable[[T], Iterable[Sample]] | None = None  # a discovered probe has only these samples

    @property
    def is_counter(self) -> bool:
        return self.name.endswith("_total")

    def family(self, samples: Iterable[Sample], leading: tuple[str, ...] = ()) -> Metric:
        make = CounterMetricFamily if self.is_counter else GaugeMetricFamily
        family = make(self.name, self.help, labels=leading + self.labels)
        for labels, value in samples:
            family.add_metric(labels, value)
        return family


@dataclass
class ExporterStats:
    """The exporter's own state."""

    source: Source
    cycle_seconds: float | None = None
    last_cycle: float | None = None
    omitted_node_series: int = 0
    omitted_pools: int = 0
    status_write_errors: int = 0
    discovered_probes: int | None = None  # None without --discover
    discovery_gaps: Sequence[str] = ()
    outdated_crds: Mapping[str, str] = field(default_factory=dict)  # by name, with what is wrong


def _one(value: float | None) -> list[Sample]:
    return [] if value is None else [((), value)]


def _answered(samples: Callable[[Answer], Iterable[Sample]]) -> Callable[[Result], Iterable[Sample]]:
    """Give a metric no series for a probe without an answer, since zero would mean full."""
    return lambda result: samples(result.answer) if result.answer else ()


def _of_figure(figure: Figure) -> MetricSpec[Result]:
    return MetricSpec(figure.metric, (), figure.help, _answered(lambda answer: _one(figure.value(answer))))


def _shortage(result: Result) -> list[Sample]:
    found = shortage_of(result)
    return [((found.cause.value, found.where, found.limited_by, found.source), found.instances)] if found else []


def _unknown(result: Result) -> list[Sample]:
    if not (unknown := unknown_of(result)):
        return []
    severity = "warning" if unknown.is_at_stake and result.probe.spec.severity != "Info" else "info"
    return [((unknown.reason.value, unknown.where, severity), 1)]


def _for_discovered(row: MetricSpec[Result]) -> MetricSpec[Result]:
    """Mark a metric as one that discovered probes have too. There may be thousands, so each has few series."""
    name = row.name.removeprefix("capacity_probe_")
    if name in ("required_instances", "pending_pods"):
        return replace(row, if_discovered=lambda result: [sample for sample in row.samples(result) if sample[1]])
    return replace(row, if_discovered=row.samples) if name in _OF_DISCOVERED else row


def _per_node(result: Result) -> Iterator[Sample]:
    answer = result.answer
    if answer and result.probe.spec.per_node_metrics and "node" not in result.left_out:
        rows = answer.eligible.nonzero()[0]
        names = (answer.node_labels[row][:1] for row in rows.tolist())
        yield from zip(names, answer.copies[rows].tolist(), strict=True)


def _node_limits(result: Result) -> Iterator[Sample]:
    answer = result.answer
    if answer and result.probe.spec.per_node_metrics and "node reason" not in result.left_out:
        for node, reason in zip(answer.node_labels, answer.node_limits.by_node(), strict=True):
            yield node + reason, 1


def _per_domain(result: Result) -> Iterator[Sample]:
    if result.answer and "domain" not in result.left_out:
        for key, domains in result.answer.domains.items():
            yield from (((key, name), count) for name, count in domains.items())


def in_base_units(resource: str, units: float) -> float:
    """Convert the scheduler's units, which for cpu are millicores."""
    return units / 1000 if resource == "cpu" else units


def _in_base_units(amounts: Mapping[str, float], *leading: str) -> Iterator[Sample]:
    for resource, amount in amounts.items():
        unit = "core" if resource == "cpu" else "byte" if is_bytes(resource) else "integer"
        yield (*leading, resource, unit), in_base_units(resource, amount)


def _info(result: Result) -> list[Sample]:
    spec = result.probe.spec
    workload = (spec.workload_ref.kind, spec.workload_ref.name) if spec.workload_ref else ("", "")
    return [((intern(result.severity.lower()), *workload), 1)]


def _scale_limits(answer: Answer) -> list[Sample]:
    if (scalable := answer.scalable) is None:
        return []
    distinct = list(dict.fromkeys(stop[:2] for stop in scalable.stops))[:MAX_SCALE_LIMITS]
    return [((*labels, scalable.basis), 1) for labels in distinct]


def _after_losses(result: Result) -> Iterator[Sample]:
    """Yield the count after each loss. An unknown one is left out, since zero would mean full."""
    return (
        ((key,), loss.instances) for key, loss in result.failovers.items() if loss.instances or not loss.is_undecided
    )


def _per_kind(value: Callable[[KindHealth], float | None]) -> Callable[[ExporterStats], Iterable[Sample]]:
    def samples(stats: ExporterStats) -> Iterator[Sample]:
        for kind, health in stats.source.health.items():
            if not health.absent and (found := value(health)) is not None:
                yield (kind.name,), found

    return samples


def _objects(stats: ExporterStats) -> Iterator[Sample]:
    source = stats.source
    return (((kind.name,), source.state.count(kind)) for kind, health in source.health.items() if not health.absent)


_WHY = ("reason", "resource")

_OF_DISCOVERED = (
    *("schedulable_instances", "headroom_instances", "state", "shortage_instances", "unknown", "limited_by"),
    *("info", "ready", "exact", "last_evaluation_timestamp_seconds"),
)

_PROBE_METRICS: tuple[MetricSpec[Result], ...] = (
    *map(_of_figure, FIGURES),
    MetricSpec(
        "capacity_probe_state",
        ("state",),
        f"Always 1. The state is one of {', '.join(State)}.",
        lambda result: [((state_of(result).value,), 1)],
    ),
    MetricSpec(
        "capacity_probe_shortage_instances",
        ("cause", "where", "limited_by", "source"),
        "How many required pods do not fit; absent if all do. "
        "Probes that need the same fix have the same cause and where labels, so group alerts by them.",
        _shortage,
    ),
    MetricSpec(
        "capacity_probe_unknown",
        ("reason", "where", "severity"),
        f"1 while the state is Unknown. The reason is one of {', '.join(UnknownReason)}; where names the resource, "
        "pool or topology key.",
        _unknown,
    ),
    MetricSpec(
        "capacity_probe_node_schedulable_instances",
        ("node",),
        "How many more pods fit on each eligible node, ignoring quota.",
        _per_node,
    ),
    MetricSpec(
        "capacity_probe_node_limited_by",
        ("node", "zone", "pool", *_WHY),
        "Always 1. The labels say what stops the next pod once the node has taken all that fit.",
        _node_limits,
    ),
    MetricSpec(
        "capacity_probe_nodes",
        ("status", "resource"),
        "The number of nodes by status: HasRoom, or the first reason why the pod does not fit there now.",
        _answered(lambda answer: answer.nodes_now.items()),
    ),
    MetricSpec(
        "capacity_probe_limited_by",
        _WHY,
        "Always 1. The labels name the first limit that more pods would reach: Quota, Admission, "
        "or the reason on most eligible nodes.",
        _answered(lambda answer: [((answer.limited_by.label, answer.limited_by.resource), 1)]),
    ),
    MetricSpec(
        "capacity_probe_scale_limited_by",
        ("reason", "pool", "basis"),
        f"Always 1. Up to {MAX_SCALE_LIMITS} reasons why the autoscaler adds no further room, "
        "such as PoolLimit or Backoff. The basis is Limit, Estimate or AtLeast.",
        _answered(_scale_limits),
    ),
    MetricSpec(
        "capacity_probe_counts_on",
        ("source",),
        "Always 1, for each source of room that the headroom counts on.",
        _answered(lambda answer: (((word,), 1) for word in dict.fromkeys(answer.count_on))),
    ),
    MetricSpec(
        "capacity_probe_info",
        ("severity", "workload_kind", "workload_name"),
        "Always 1. The labels give the probe's workload and the severity of its alerts.",
        _info,
    ),
    MetricSpec(
        "capacity_probe_rejected_nodes",
        _WHY,
        "The number of nodes that reject the pod for each reason, once all the pods that fit are placed. "
        "For the present, use capacity_probe_nodes.",
        _answered(lambda answer: answer.rejected.items()),
    ),
    MetricSpec(
        "capacity_probe_rejections_total",
        _WHY,
        "Nodes that rejected the pod, by their first reason, added up over all evaluations.",
        lambda result: result.rejections.items(),
    ),
    MetricSpec(
        "capacity_probe_evaluations_total",
        ("result",),
        "Evaluations of the probe, by result: success or error.",
        lambda result: [(("success",), result.successes), (("error",), result.errors)],
    ),
    MetricSpec(
        "capacity_probe_ready",
        (),
        "1 if the probe has a current answer. 0 if the probe is invalid, or the exporter is not synced or is stale.",
        lambda result: _one(result.answer is not None),
    ),
    MetricSpec(
        "capacity_probe_exact",
        (),
        "1 if the count is exact. If it is 0, the probe's status says why.",
        lambda result: _one(not result.doubts) if result.answer else (),
    ),
    MetricSpec(
        "capacity_probe_last_evaluation_timestamp_seconds",
        (),
        "The time of the cluster state behind the probe's last answer.",
        lambda result: _one(result.as_of),
    ),
    MetricSpec(
        "capacity_probe_requests",
        ("resource", "unit"),
        "One pod's requests after defaults and admission, in base units.",
        _answered(lambda answer: _in_base_units(answer.requests)),
    ),
    MetricSpec(
        "capacity_probe_required_instances",
        ("source",),
        "The required headroom by source: spec (minHeadroom), hpa (up to maxReplicas), replicas (missing now), "
        "surge (a rolling update) or nodes (one pod on each node).",
        _answered(lambda answer: (((source,), count) for source, count in answer.required.items())),
    ),
    MetricSpec(
        "capacity_probe_domain_schedulable_instances",
        ("topology_key", "domain"),
        "How many more pods fit, by the value of each groupBy label. "
        "An empty domain stands for the nodes without that label.",
        _per_domain,
    ),
    MetricSpec(
        "capacity_probe_failover_instances",
        ("topology_key",),
        "For each survive key, the headroom after the worst loss, once the evicted pods are placed.",
        _after_losses,
    ),
    MetricSpec(
        "capacity_probe_failover_stranded_pods",
        ("topology_key",),
        "For each survive key, the most pods that stay Pending after one loss. "
        "Pods that more room would not help count only for their own workload.",
        lambda result: (((key,), loss.stranded) for key, loss in result.failovers.items()),
    ),
    MetricSpec(
        "capacity_probe_failover_verdict",
        ("topology_key", "verdict"),
        "Always 1. For each survive key, the verdict on the worst loss: Fits, Tight or Short.",
        lambda result: (((key, loss.verdict), 1) for key, loss in result.failovers.items()),
    ),
    MetricSpec(
        "capacity_probe_failover_last_evaluation_timestamp_seconds",
        ("topology_key",),
        "For each survive key, the time of the cluster state behind its figures.",
        lambda result: (((key,), loss.as_of) for key, loss in result.failovers.items()),
    ),
    MetricSpec(
        "capacity_probe_largest_request",
        ("resource", "unit"),
        "The largest request for a resource with which one more pod fits, in base units. "
        "Absent if no amount would fit.",
        _answered(lambda answer: _in_base_units(answer.largest)),
    ),
)
PROBE_METRICS = tuple(map(_for_discovered, _PROBE_METRICS))


def _rank(result: Result) -> list[Sample]:
    state, answer = state_of(result), result.answer
    if answer and state is State.OK and not answer.mistakes:  # as nearly all are
        return [((state.value, "", answer.pod_nodes.pool, ""), 0)]
    return [((state.value, cause_of(result), pool_of(result), problem_in_words(result)), 0)]


# It is apart from the others because its value depends on all probes: the renderer fills that in.
RANK: MetricSpec[Result] = MetricSpec(
    "capacity_probe_rank",
    ("state", "cause", "pool", "problem"),
    "The probe's rank, where lower is worse, so bottomk gives the worst probes. "
    "The problem label says in a sentence what is wrong.",
    _rank,
    _rank,
)


def _judged(samples: Callable[[Outcome], Iterable[Sample]]) -> Callable[[ScenarioResult], Iterable[Sample]]:
    return lambda result: samples(result.outcome) if result.outcome else ()


def _outage_replicas(outcome: Outcome) -> Iterator[Sample]:
    for outage in outcome.outages[:MAX_LISTED]:
        labels = outage.domain, outage.namespace, outage.workload
        yield from (((*labels, "left"), outage.left), ((*labels, "wanted"), outage.of))


SCENARIO_METRICS: tuple[MetricSpec[ScenarioResult], ...] = (
    MetricSpec(
        "capacity_scenario_fits",
        (),
        "1 if the verdict is Fits, and 0 if it is Tight or Short. Absent when unknown.",
        _judged(lambda outcome: _one(outcome.verdict == FITS)),
    ),
    MetricSpec(
        "capacity_scenario_verdict",
        ("verdict",),
        "Always 1. The verdict is Fits, Tight or Short.",
        _judged(lambda outcome: [((outcome.verdict,), 1)]),
    ),
    MetricSpec(
        "capacity_scenario_unplaced_pods",
        (),
        "Pods that stay Pending, in the worst loss or order of placement that was found.",
        _judged(lambda outcome: _one(outcome.unplaced_pods)),
    ),
    MetricSpec(
        "capacity_scenario_workload_unplaced_pods",
        ("workload_namespace", "workload", *_WHY),
        f"Pods that stay Pending, and why, for the {MAX_LISTED} worst workloads. "
        "Absent if the order of placement decides which workload is hit.",
        _judged(
            lambda outcome: (
                (
                    (shortfall.namespace, shortfall.workload, shortfall.reason.label, shortfall.reason.resource),
                    shortfall.pods,
                )
                for shortfall in outcome.certain[:MAX_LISTED]
            )
        ),
    ),
    MetricSpec(
        "capacity_scenario_tight_pods",
        ("pool",),
        "Pods that stay Pending in only some orders of placement, by pool.",
        _judged(lambda outcome: (((pool,), pods) for pool, pods in outcome.tight_pools.items())),
    ),
    MetricSpec(
        "capacity_scenario_blocking_budgets",
        (),
        "PodDisruptionBudgets that block the drain.",
        _judged(lambda outcome: _one(len(outcome.blocking_budgets))),
    ),
    MetricSpec(
        "capacity_scenario_outages",
        (),
        "Workloads that a loss leaves with too few replicas, counted once for each such loss.",
        _judged(lambda outcome: _one(len(outcome.outages))),
    ),
    MetricSpec(
        "capacity_scenario_outage_replicas",
        ("domain", "workload_namespace", "workload", "state"),
        f"For the {MAX_LISTED} worst outages, the replicas that are left and those that are wanted.",
        _judged(_outage_replicas),
    ),
    MetricSpec(
        "capacity_scenario_problem_pods",
        ("workload_namespace", "object", "reason"),
        "For discovered/zone-loss and discovered/upgrade, the affected pods of each workload, "
        "PodDisruptionBudget or bare pod that fails the scenario.",
        _judged(lambda outcome: ((problem[:3], problem.pods) for problem in outcome.problems)),
    ),
    MetricSpec(
        "capacity_scenario_tied_pods",
        (),
        "Pods that cannot move off the lost nodes, added up over all losses. They do not count against the verdict.",
        _judged(lambda outcome: _one(sum(tied.pods for tied in outcome.tied))),
    ),
    MetricSpec(
        "capacity_scenario_info",
        ("severity",),
        "Always 1. The label gives the severity of the scenario's alert.",
        lambda result: [((result.severity.lower(),), 1)],
    ),
    MetricSpec(
        "capacity_scenario_ready",
        (),
        "1 if the scenario has a current verdict. 0 if it is invalid, names a missing object, or is stale.",
        lambda result: _one(result.outcome is not None),
    ),
    MetricSpec(
        "capacity_scenario_last_evaluation_timestamp_seconds",
        (),
        "The time of the cluster state behind the scenario's last verdict.",
        lambda result: _one(result.as_of),
    ),
)

CLUSTER_METRICS: tuple[MetricSpec[Census], ...] = (
    MetricSpec(
        "capacity_pending_pods",
        ("pod_namespace", *_WHY),
        "Unschedulable pods, by namespace and reason. The reason is Unexplained if the exporter finds room for them.",
        lambda census: census.pods.items(),
    ),
    MetricSpec(
        "capacity_pending_last_evaluation_timestamp_seconds",
        (),
        "The time of the cluster state in which the unschedulable pods were counted.",
        lambda census: _one(census.as_of),
    ),
)

QUEUE_METRICS: tuple[MetricSpec[tuple[QueueCensus, Census]], ...] = (
    MetricSpec(
        "capacity_queue_jobs",
        ("queue", "state"),
        "Jobs that do not run, by ClusterQueue or Volcano queue. The state is Waiting (for its turn), Never (no quota "
        "could ever admit it) or Stuck (admitted, with pods that fit no node or may not be created). "
        f"Of queues that do not exist, {MAX_MISSING_QUEUES} are named and the rest are {OTHER_QUEUES}. "
        f"A gang without a queue has {NO_QUEUE}.",
        lambda both: both[0].counts.items(),
    ),
    MetricSpec(
        "capacity_queue_pending_pods",
        ("pod_namespace", *_WHY),
        "The part of capacity_pending_pods that belongs to the jobs in capacity_queue_jobs.",
        lambda both: both[1].of_jobs.items(),
    ),
)


def _by_zone(name: str, text: str, amount: Callable[[Amounts], int | None]) -> MetricSpec[ClusterUsage]:
    def samples(usage: ClusterUsage) -> Iterator[Sample]:
        for part in usage.parts:
            known = {key: value for key, amounts in part.resources.items() if (value := amount(amounts)) is not None}
            yield from _in_base_units(known, part.pool, part.part or "")

    return MetricSpec(name, ("pool", "zone", "resource", "unit"), text, samples)


def _addable(usage: ClusterUsage) -> Iterator[Sample]:
    for pool in usage.pools:
        if (amounts := usage.addable[pool.pool].amounts) is not None:
            yield from _in_base_units({resource: amounts[resource] for resource in pool.resources}, pool.pool)


USAGE_METRICS: tuple[MetricSpec[ClusterUsage], ...] = (
    _by_zone(
        "capacity_pool_allocatable",
        "The allocatable resources of the pool's nodes, including cordoned and unready ones, in base units.",
        lambda amounts: amounts.allocatable,
    ),
    _by_zone(
        "capacity_pool_requested",
        "What the pods on the pool's nodes request, as the scheduler counts it, in base units.",
        lambda amounts: amounts.requested,
    ),
    _by_zone(
        "capacity_pool_unusable",
        "What would stay free if each node were filled with pods like those in its pool. "
        "All free room on cordoned or unready nodes is unusable.",
        lambda amounts: amounts.unusable,
    ),
    _by_zone(
        "capacity_pool_placeholder_requested",
        "What the pool's pods of negative priority request. Absent if they request nothing.",
        lambda amounts: amounts.placeholders or None,
    ),
    MetricSpec(
        "capacity_pool_addable",
        ("pool", "resource", "unit"),
        "The allocatable resources that the autoscaler can still add to the pool: +Inf without a limit, "
        "and absent if unknown. A shared limit counts in full for each pool.",
        _addable,
    ),
    MetricSpec(
        "capacity_pool_scaling",
        ("pool", "state"),
        f"Always 1. The state says whether the pool can grow: {', '.join(Scaling)}.",
        lambda usage: (((pool.pool, usage.addable[pool.pool].scaling.value), 1) for pool in usage.pools),
    ),
)

POOL_LABELS = ("pool", "source")
POOL_METRICS: tuple[MetricSpec[PoolSummary], ...] = (
    MetricSpec(
        "capacity_pool_nodes_left",
        (),
        "How many more of its largest nodes the pool can order within its own and the cluster's limits. "
        "Absent if that is unknown or unlimited.",
        lambda pool: _one(pool.nodes_left),
    ),
    MetricSpec(
        "capacity_pool_ready",
        (),
        "1 if the pool can grow up to its limits. 0 if it is stuck or unknown.",
        lambda pool: _one(pool.state is PoolState.GROWING),
    ),
)

EXPORTER_METRICS: tuple[MetricSpec[ExporterStats], ...] = (
    MetricSpec(
        "capacity_exporter_build_info",
        ("version",),
        "Always 1. The label gives the exporter's version.",
        lambda _: [((VERSION,), 1)],
    ),
    MetricSpec(
        "capacity_exporter_stale",
        (),
        "1 while the exporter has not read the whole cluster, "
        "or has not reached the API server for longer than --max-staleness.",
        lambda stats: _one(stats.source.is_stale or not stats.source.is_synced),
    ),
    MetricSpec(
        "capacity_exporter_synced",
        ("kind",),
        "1 once all objects of a kind have been listed. 0 before that, or if the kind cannot be read.",
        _per_kind(lambda health: health.synced),
    ),
    MetricSpec(
        "capacity_exporter_last_contact_timestamp_seconds",
        ("kind",),
        "When the exporter's copy of a kind was last known to be current.",
        _per_kind(lambda health: health.last_contact or None),
    ),
    MetricSpec(
        "capacity_exporter_objects",
        ("kind",),
        "Objects that the exporter holds in memory. Pods count only if they take room on a node.",
        _objects,
    ),
    MetricSpec(
        "capacity_exporter_watch_errors_total",
        ("kind",),
        "Lists and watches that failed or expired.",
        _per_kind(lambda health: health.watch_errors),
    ),
    MetricSpec(
        "capacity_exporter_decode_errors_total",
        ("kind",),
        "Objects that could not be decoded. The answers that such an object could change are Unknown.",
        _per_kind(lambda health: health.decode_errors),
    ),
    MetricSpec(
        "capacity_exporter_cycle_duration_seconds",
        (),
        "How long the last evaluation of all probes took.",
        lambda stats: _one(stats.cycle_seconds),
    ),
    MetricSpec(
        "capacity_exporter_last_cycle_timestamp_seconds",
        (),
        "When all probes were last evaluated.",
        lambda stats: _one(stats.last_cycle),
    ),
    MetricSpec(
        "capacity_exporter_discovered_probes",
        (),
        "Probes made for workloads that have no CapacityProbe. Absent without --discover.",
        lambda stats: _one(stats.discovered_probes),
    ),
    MetricSpec(
        "capacity_exporter_outdated_crd",
        ("crd",),
        "1 for each CRD that is missing or lacks fields of this release. Apply deploy/crd.yaml.",
        lambda stats: (((name,), 1) for name in stats.outdated_crds),
    ),
    MetricSpec(
        "capacity_exporter_omitted_node_series",
        (),
        "Per-node series left out to stay within --max-node-series.",
        lambda stats: _one(stats.omitted_node_series),
    ),
    MetricSpec(
        "capacity_exporter_omitted_pools",
        (),
        "The pools whose requests are not exported, because there are too many pools, "
        "or pods or nodes could not be read.",
        lambda stats: _one(stats.omitted_pools),
    ),
    MetricSpec(
        "capacity_exporter_status_write_errors_total",
        (),
        "Writes of a status or an Event that failed.",
        lambda stats: _one(stats.status_write_errors),
    ),
)
