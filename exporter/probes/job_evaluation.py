"""A probe whose workload has a queue or is a gang. It counts whole jobs, and its headroom is in jobs."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from msgspec.structs import replace

from exporter.admission.chain import Admitted
from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.engine import Fit
from exporter.fit.rules import Reason
from exporter.model.config import AUTOSCALER
from exporter.model.kinds import CRON_JOBS
from exporter.model.workloads import JOB_LABELS
from exporter.pending.diagnosis import refused_rows
from exporter.pending.refusal import ADMISSION, QUOTA, Obstacle
from exporter.probes.answer import Answer
from exporter.probes.evaluation import Evaluation
from exporter.probes.headroom import refused_pods_of
from exporter.probes.job_figures import JobFigures
from exporter.probes.job_runs import JobPods, Runs, run_jobs
from exporter.probes.job_standing import as_it_stands, in_trouble
from exporter.probes.resolve import Subject
from exporter.probes.simulation import Simulation, WhatIfCluster
from exporter.probes.spec import Probe
from exporter.queues.admission import MAX_JOBS
from exporter.queues.jobs import Job, admissions_of
from exporter.queues.stops import StopReason
from exporter.queues.workloads import queued_job_of
from exporter.workloads.revisions import NextPod, label_keys_used

_MAY_ADMIT_MORE = (StopReason.ADMISSION_CHECK, StopReason.NOT_COUNTED)
_OWN_LABELS = "a rule selects the pods of its own job, and was applied to all copies together, so more jobs may run"


def _selects_own_job(pod: Admitted) -> bool:
    spec = pod.spec
    terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
    selectors = [*(term.label_selector for term in terms), *(spread.label_selector for spread in spec.hard_spread)]
    keys = {found.key for selector in selectors if selector for found in selector.requirements}
    return any(key in JOB_LABELS or key.endswith(("job-name", "jobset-name")) for key in keys | label_keys_used(spec))


class JobEvaluation(Evaluation):
    """Counts jobs. The figures about one pod, such as those per node, are for the pod that stops the next job."""

    counts_growth_unasked = False

    def __init__(
        self,
        probe: Probe,
        job: Job,
        subject: Subject,
        admit: Callable[[NextPod], Admitted],
        cluster: Snapshot,
        what_if_cluster: WhatIfCluster,
    ) -> None:
        snapshot, self._adapter = what_if_cluster.snapshot, subject.adapter and subject.adapter.whole
        self.job, self._pods = job, JobPods(job, [admit(pod_set.pod) for pod_set in job.pod_sets])
        self._is_as_it_is = snapshot is cluster and probe.workload is not None and probe.manifest is None
        found = Diagnostics(cluster.unreadable)
        for pod in self._pods.admitted:
            found.absorb(pod.diagnostics)
            if _selects_own_job(pod):
                found.mark_inexact(_OWN_LABELS, leans_low=True)
        self.admissions = admissions_of(job, self._pods.requests, snapshot)
        for doubt in self.admissions.doubts:
            found.mark_inexact(doubt)
        self.runs = run_jobs(self._pods, self.admissions.batches, snapshot, found)
        failed, most_pods = self.runs.failed, max(range(len(job.pod_sets)), key=lambda index: job.pod_sets[index].pods)
        index, batch = (
            (failed.pod_set, failed.batch) if failed else (most_pods, next(iter(self.admissions.batches), None))
        )
        admitted = self._pods.of(index, batch, snapshot)
        admitted.diagnostics.absorb(found)
        super().__init__(probe, job.pod_sets[index].pod, subject, admitted, cluster, what_if_cluster)

    def _room_for(self, fit: Fit) -> int:
        simulation = Simulation(
            fit.state.pod, self._count_on, self._cluster, WhatIfCluster(self.snapshot), Diagnostics()
        )
        return simulation.room.headroom.instances

    @cached_property
    def _counted_on(self) -> Runs:
        """The jobs that run with what the probe counts on. Kueue's topology counts only today's free room."""
        batches, pools = (
            self.admissions.batches,
            self.pools if AUTOSCALER in self._count_on and self.pools.all else None,
        )
        if not self.runs.failed or self.runs.failed.batch.pins or (self.cleared is self.snapshot and not pools):
            return self.runs
        return run_jobs(self._pods, batches, self.cleared, self._diagnostics, self._room_for, pools)

    def _must_start(self) -> bool:
        """Say whether the workload has a job that is to start, and that waiting its turn would not help."""
        adapter, stop, counted = self._adapter, self.admissions.stop, self._counted_on
        if (
            adapter is None
            or adapter.workload.has_ended
            or (adapter.kind is CRON_JOBS and adapter.workload.spec.suspend)
        ):
            return False
        queued = queued_job_of(self.job.key, self.snapshot) if adapter.stored else None
        if queued and (queued.cluster_queue or queued.is_finished or not queued.is_active):
            return False
        if not (self.job.local_queue or stop):  # nothing queues a gang that does not fit
            return bool(self._demand.required(self.snapshot).get("replicas"))
        if len(adapter.rows) and adapter.kind is not CRON_JOBS:
            return False
        return not counted.jobs and bool(counted.failed or (stop and stop.is_never))

    def _required(self, of_pods: Answer) -> dict[str, int]:
        if self.job.pods == 1 and self._adapter and self._adapter.HAS_REPLICAS:  # each replica is a job
            return of_pods.required
        minimum = self._demand.min_headroom
        return ({} if minimum is None else {"spec": minimum}) | ({"replicas": 1} if self._must_start() else {})

    def _limit_of(self, runs: Runs) -> tuple[Obstacle, str]:
        if runs.failed:
            return runs.failed.obstacle, runs.failed.message
        stop = self.admissions.stop
        if stop is None or runs.is_lower_bound:
            return Obstacle(Reason(StopReason.NOT_COUNTED.value, "")), f"only the first {runs.jobs:,} jobs were counted"
        return Obstacle(Reason(stop.reason.value, "")), stop.message

    @cached_property
    def brief(self) -> Answer:
        of_pods, runs, counted, admissions = super().brief, self.runs, self._counted_on, self.admissions
        (limit, message), (obstacle, _) = self._limit_of(runs), self._limit_of(counted)
        is_of_nodes = bool(counted.failed) and obstacle.reason not in (QUOTA, ADMISSION)
        stop, headroom = admissions.stop, max(runs.jobs, counted.jobs)
        may_admit_more = not counted.failed and bool(
            counted.is_lower_bound or (stop and stop.reason in _MAY_ADMIT_MORE)
        )
        refused = refused_rows(self._cluster, self._adapter.rows) if self._adapter else NO_ROWS
        room = self.room
        flavors = runs.failed.batch.flavors[runs.failed.pod_set] if runs.failed and runs.failed.batch.flavors else ()
        figures = JobFigures(
            admitted=admissions.jobs if admissions.jobs < MAX_JOBS else runs.jobs,
            runnable=runs.jobs,
            queue=admissions.queue,
            flavor=", ".join(flavors) if runs.failed else stop.flavor if stop else "",
            stop=stop,
            pods=self._pods,
        )
        answer = replace(
            of_pods,
            jobs=figures,
            fitting=int(runs.per_node.sum()),
            quota=None,
            counted_on=headroom,
            growth_stop=of_pods.growth_stop if is_of_nodes else None,
            is_lower_bound=of_pods.is_lower_bound if is_of_nodes else may_admit_more,
            is_estimate=of_pods.is_estimate and headroom > runs.jobs,
            pending_pods=len(refused) if self._adapter else None,
            refused_pods=refused_pods_of(1, refused, self._cluster, room.snapshot, room.headroom, "")
            if len(refused)
            else None,
            limited_by=limit.reason,
            obstacle=obstacle,
            message=message,
            required=self._required(of_pods),
            pod_nodes=self.pod_nodes(),
            doubts=tuple(self._diagnostics.doubts),
        )
        standing = in_trouble(self.job.key, self._cluster) if self._is_as_it_is else None
        return as_it_stands(answer, standing) if standing else answer

    @cached_property
    def answer(self) -> Answer:
        return replace(super().answer, preempting=None, at_most=None)

    def placed(self, pods: int) -> Ints:
        per_node = self.runs.per_node
        first: Ints = (pods - (per_node.cumsum() - per_node)).clip(0, per_node)
        return first
