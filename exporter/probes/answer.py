"""What an evaluation found, and the table of counts from which every output is made."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from exporter.cluster.columns import Mask
from exporter.fit.candidate import Candidate
from exporter.fit.rules import Reason
from exporter.model.missing import MissingData
from exporter.model.quantity import format_units
from exporter.model.words import counted, more_pods_fit
from exporter.pending.refusal import ADMISSION, Obstacle, limit_name
from exporter.pools.scalable import NO_POOL, Scalable, Stop
from exporter.probes.headroom import RefusedPods
from exporter.probes.job_figures import JobFigures
from exporter.probes.node_reasons import NodeReasons, ReasonLabels
from exporter.probes.out_of_service import OutOfServiceCause
from exporter.probes.pod_nodes import PodNodes
from exporter.workloads.demand import Demand

REFUSED_BY_ADMISSION = ADMISSION._replace(text="refused by admission")  # as it is told of a node
ONE_PER_NODE = Reason("OnePerNode", "takes the DaemonSet's pod")
_NOTHING: Mapping[Any, Any] = {}
_NO_LIMITS = NodeReasons()
_NO_COPIES, _NO_NODES = np.empty(0, np.uint8), np.empty(0, np.bool_)


class Answer(Struct, frozen=True, eq=False, gc=False):
    """One probe's figures. It is small enough to keep for thousands of probes, and holds no snapshot."""

    fitting: int
    quota: int | None
    counted_on: int  # the count with what the probe counts on
    count_on: tuple[str, ...]
    scalable: Scalable | None  # None where there is no pool, and in a discovered probe's answer
    growth_stop: Stop | None  # what keeps the pools from adding to `counted_on`, where they are counted on
    is_lower_bound: bool  # `counted_on` is, as it counts on a pool that is unknown or has no limit
    basis: str | None  # of `counted_on`, where it counts on pools
    is_estimate: bool  # `counted_on` rests on a guess at the nodes that the pools would add
    pending_pods: int | None  # None without a workload
    refused_pods: RefusedPods | None
    demand: Demand
    limited_by: Reason
    obstacle: Obstacle  # on the nodes, whatever the quota
    message: str
    rejected: dict[tuple[str, str], int]  # by reason and resource
    required: dict[str, int]  # by source
    pod_nodes: PodNodes
    out_of_service_cause: OutOfServiceCause | None  # where cordoned or unhealthy nodes are why it lacks room
    policy: str  # the tightest quota, or the kind of policy that refuses the pod
    quota_wants_requests: bool
    doubts: tuple[str, ...]
    notes: tuple[str, ...]
    jobs: JobFigures | None = None  # with these, the headroom and the requirement are in jobs, and the counts in pods
    # A brief answer, as for a discovered probe, has none of the rest.
    preempting: int | None = None
    at_most: int | None = None
    requests: Mapping[str, int] = field(default_factory=lambda: _NOTHING)
    largest: Mapping[str, int] = field(default_factory=lambda: _NOTHING)
    domains: Mapping[str, dict[str, int]] = field(default_factory=lambda: _NOTHING)  # by topology key, then domain
    nodes_now: Mapping[ReasonLabels, int] = field(default_factory=lambda: _NOTHING)  # nodes, by their status
    mistakes: tuple[str, ...] = ()  # that its author has probably made; the notes have them too
    node_labels: Sequence[tuple[str, str, str]] = ()  # each node's name, zone and pool
    node_limits: NodeReasons = _NO_LIMITS  # what stops each node's next copy, once it has taken those that it can
    copies: NDArray[np.unsignedinteger[Any]] = _NO_COPIES
    eligible: Mask = _NO_NODES
    pod: Candidate | None = None  # None too if admission refuses it

    @property
    def instances(self) -> int:
        return self.within_quota(self.fitting)

    @property
    def headroom(self) -> int:
        return 0 if self.refused_pods else self.counted_on

    @property
    def most_required(self) -> int:
        return max(self.required.values(), default=0)

    @property
    def is_sufficient(self) -> bool:
        return not self.refused_pods and self.headroom >= self.most_required

    @property
    def is_undecided(self) -> bool:
        """The room that is known falls short, and there may be more."""
        return self.is_lower_bound and not (self.refused_pods or self.is_sufficient)

    @property
    def tightness(self) -> tuple[int, ...]:
        """Sorts the answers for one workload's pods, so that the first is the one to report."""
        is_sure = self.is_sufficient, self.is_undecided, not self.missing_data
        return *is_sure, self.demand.is_of_deployer, self.counted_on, self.instances

    @property
    def counts_on_more(self) -> bool:
        """Whether what the probe counts on makes its headroom another thing than today's count."""
        return self.counted_on != self.fit_now or self.growth_stop is not None

    @property
    def missing_data(self) -> list[MissingData]:
        return [doubt for doubt in self.doubts if isinstance(doubt, MissingData)]

    @property
    def known_headroom(self) -> int | None:
        return None if self.is_lower_bound and not (self.counted_on or self.refused_pods) else self.headroom

    @property
    def headroom_limit(self) -> str:
        """A clause that says why the headroom is no larger."""
        if self.jobs and self.jobs.stop and self.obstacle.reason.label == self.jobs.stop.reason:
            return self.jobs.stop.message
        on_nodes = f"further {self.unit}s are limited by {self.limit_name}"
        if not (stop := self.growth_stop):
            return on_nodes
        return f"{on_nodes}, and {stop}" if stop.reason == NO_POOL else str(stop)

    @property
    def fit_now(self) -> int:
        """Today's count, in the unit of the headroom."""
        return self.jobs.runnable if self.jobs else self.instances

    @property
    def unit(self) -> str:
        """What the headroom and the requirement count."""
        return "job" if self.jobs else "pod"

    def more_fit(self, headroom: int) -> str:
        """Return a clause such as "2 more pods fit"."""
        if not self.jobs:
            return more_pods_fit(headroom)
        return f"{counted(headroom, 'more job')} can run" if headroom else "no more jobs can run"

    def within_quota(self, count: int) -> int:
        return count if self.quota is None else min(count, self.quota)

    @property
    def requirement(self) -> tuple[str, int] | None:
        """The largest requirement and its source."""
        return max(self.required.items(), key=lambda entry: entry[1], default=None)

    @property
    def limit_name(self) -> str:
        return limit_name(self.limited_by)

    @property
    def fields(self) -> dict[str, Any]:
        """What the status, the page's JSON and `check -o json` all have, under the same names. None is unknown."""
        source, required = self.requirement or (None, None)
        return (
            {figure.field: figure.value(self) for figure in FIGURES if self.jobs or figure not in _OF_JOBS}
            | {
                "requiredInstances": required,
                "requiredBy": source,
                "limitedBy": self.limit_name,
                "scalableAtMostInstances": self.scalable and self.scalable.at_most,
                "scaleLimitedBy": self.scalable and self.scalable.stops[0].fields,
                "scaleBasis": self.scalable.basis if self.scalable else self.basis,
                "requests": {name: format_units(name, amount) for name, amount in self.requests.items()},
                "largestRequests": {name: format_units(name, amount) for name, amount in self.largest.items()},
            }
            | (self.jobs.fields if self.jobs else {})
        )


@dataclass(frozen=True)
class Figure:
    """One count. Its row here puts it in the status, the metrics, the JSON, the page and the table of probes."""

    field: str
    metric: str
    help: str
    value: Callable[[Answer], int | None]  # None leaves out its field and its series
    caption: str = ""  # follows the number where it differs from the main count, as in "12 with preemption"
    counts_copies: bool = True  # any other figure is shown where it is not zero


_OF_JOBS = (
    Figure(
        "admittedJobs",
        "capacity_probe_admitted_jobs",
        "How many more copies of the whole job its queue would admit. Only for a job with a queue or a gang.",
        lambda answer: answer.jobs.admitted if answer.jobs else None,
        "jobs admitted",
        counts_copies=False,
    ),
    Figure(
        "runnableJobs",
        "capacity_probe_runnable_jobs",
        "How many of the admitted jobs would also get all their pods, up to the first that would not.",
        lambda answer: answer.jobs.runnable if answer.jobs else None,
        "jobs can run",
        counts_copies=False,
    ),
)
FIGURES = (
    Figure(
        "schedulableInstances",
        "capacity_probe_schedulable_instances",
        "How many more pods fit now, on the nodes and within quota. Absent when unknown.",
        lambda answer: answer.instances,
    ),
    Figure(
        "headroomInstances",
        "capacity_probe_headroom_instances",
        "How many more pods fit, including what the probe counts on. This is compared with the requirement; "
        "absent when unknown.",
        lambda answer: answer.known_headroom,
        "of headroom",
    ),
    Figure(
        "scalableInstances",
        "capacity_probe_scalable_instances",
        "How many more pods fit if the autoscaler adds all the nodes that it can. Absent without a pool, "
        "or when unknown.",
        lambda answer: answer.scalable.known_instances if answer.scalable else None,
        "once pools grow",
    ),
    Figure(
        "atMostInstances",
        "capacity_probe_at_most_instances",
        "The most pods that could fit in any order of placement.",
        lambda answer: answer.at_most and answer.within_quota(answer.at_most),
        "at most",
    ),
    Figure(
        "fittingInstances",
        "capacity_probe_fitting_instances",
        "How many more pods fit on the nodes, ignoring quota. 0 if admission refuses the pod.",
        lambda answer: answer.fitting,
        "on the nodes",
    ),
    Figure(
        "quotaInstances",
        "capacity_probe_quota_instances",
        "How many more pods the namespace's quotas admit. Absent if no quota applies.",
        lambda answer: answer.quota,
        "within quota",
    ),
    Figure(
        "preemptingInstances",
        "capacity_probe_preempting_instances",
        "How many more pods fit, within quota, if lower-priority pods are preempted.",
        lambda answer: answer.preempting,
        "with preemption",
    ),
    Figure(
        "pendingPods",
        "capacity_probe_pending_pods",
        "The workload's unschedulable pods. Absent for a probe with a template.",
        lambda answer: answer.pending_pods,
        "Pending",
        counts_copies=False,
    ),
    *_OF_JOBS,
)


def further_counts(fields: dict[str, Any]) -> list[tuple[int, str]]:
    """Return the counts that tell a reader more than the main one does, with their captions."""
    known = ((figure, fields.get(figure.field)) for figure in FIGURES)
    main = fields["schedulableInstances"]
    return [
        (count, figure.caption) for figure, count in known if count not in (None, main if figure.counts_copies else 0)
    ]
