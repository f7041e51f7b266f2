"""Next steps for a probe that counts whole jobs. Each figure is confirmed by counting again in a changed cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.advice.cluster_changes import models_for
from exporter.advice.need import Need
from exporter.advice.nodes_needed import least
from exporter.advice.quota_changes import PodsToAdmit, raised_quotas
from exporter.advice.step import Step, details_command
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.model import kinds
from exporter.model.quantity import format_units, to_units
from exporter.model.selectors import equalities
from exporter.model.words import counted, first_few
from exporter.probes.answer import Answer
from exporter.probes.evaluation import Evaluation
from exporter.probes.job_evaluation import JobEvaluation
from exporter.probes.out_of_service import cordoned_for
from exporter.probes.pipeline import evaluate
from exporter.probes.simulation import WhatIfCluster
from exporter.probes.spec import Probe
from exporter.probes.verdict import Cause, Shortage
from exporter.queues.admission import Admissions
from exporter.queues.changes import with_more_quota, with_objects
from exporter.queues.jobs import admissions_of
from exporter.queues.kueue import kueue_of
from exporter.queues.quota_tree import FlavorResource
from exporter.queues.stops import Stop, StopReason
from exporter.whatif.clones import add_clones

_MOST_NODES, _MOST_MODELS, _MOST_RAISES, _NAMED_NODES = 512, 3, 48, 5
_FIXES = {
    StopReason.NO_FLAVOR: "Give the ClusterQueue a flavor that suits the pods and covers all that they request.",
    StopReason.MISSING: "Create the object that the job names, or correct its name.",
    StopReason.NAMESPACE: "Label the namespace to match the ClusterQueue's namespaceSelector, or use another queue.",
    StopReason.LIMIT_RANGE: "Bring the pods' requests and limits within the namespace's LimitRange.",
    StopReason.STRICT_FIFO: "Give the job a higher priority than the queue's first job, or use BestEffortFIFO.",
    StopReason.TOPOLOGY: "Free or add nodes within one topology domain, or make the job's topology preferred.",
    StopReason.QUOTA: "Raise the queue's quota, or wait for other jobs to finish.",
}
_OF_ROOM = (Cause.NODES_FULL, Cause.POOL_LIMIT, Cause.CLUSTER_LIMIT, Cause.PLACEMENT)


def _least_enough(most: int, is_enough: Callable[[int], bool]) -> int | None:
    high = 1
    while not is_enough(high):
        if (high := 2 * high) > most:
            return None
    return least(range(high // 2 + 1, high + 1), is_enough)


class JobAdviser:
    def __init__(self, probe: Probe, answer: Answer, evaluation: JobEvaluation) -> None:
        assert answer.jobs
        self._probe, self._answer, self._evaluation, self._pods = probe, answer, evaluation, answer.jobs.pods
        self._cluster, self._job, self._queue = evaluation.snapshot, evaluation.job, answer.jobs.queue
        self._jobs = max(1, answer.most_required)

    def _admissions(self, more: dict[FlavorResource, int]) -> Admissions:
        snapshot = with_more_quota(self._cluster, self._queue, more)
        return admissions_of(self._job, self._pods.requests, snapshot, self._jobs)

    def _unit(self, resource: str) -> int:
        """Return what one pod requests, which is the step by which a quota is raised."""
        return max(1, *(requests.get(resource, 0) for requests in self._pods.requests))

    def _ample_quota(self) -> dict[FlavorResource, int]:
        more: dict[FlavorResource, int] = {}
        for _ in range(_MOST_RAISES):
            if (found := self._admissions(more)).jobs >= self._jobs:
                return more
            if not (found.stop and found.stop.reason is StopReason.QUOTA):
                break
            key = found.stop.flavor, found.stop.resource
            more[key] = 2 * more.get(key, 0) or self._unit(key[1]) * self._job.pods * self._jobs
        return {}

    @cached_property
    def _more_quota(self) -> dict[FlavorResource, int]:
        """The least by which the queue's quota must grow, given that the jobs which wait get it first."""
        more = self._ample_quota()

        def least_of(key: FlavorResource) -> int:
            amounts = range(0, more[key] + 1, self._unit(key[1]))
            return least(amounts, lambda amount: self._admissions(more | {key: amount}).jobs >= self._jobs)

        for key in more:
            more[key] = least_of(key)
        return {key: amount for key, amount in more.items() if amount}

    @cached_property
    def _raise_quota(self) -> str:
        def change(flavor: str, resource: str, more: int) -> str:
            if self._job.local_queue:
                now = kueue_of(self._cluster).queues[self._queue].quota((flavor, resource)).nominal
            else:
                queue = self._cluster[kinds.VOLCANO_QUEUES].get(self._queue)
                assert queue
                now = to_units(resource, queue.spec.capability[resource])
            what = f"the nominalQuota of {resource} in flavor {flavor}" if flavor else f"the capability of {resource}"
            return f"{what} from {format_units(resource, now)} to {format_units(resource, now + more)}"

        changes = " and ".join(change(*key, more) for key, more in sorted(self._more_quota.items()))
        queue = "ClusterQueue" if self._job.local_queue else "the Volcano queue"
        return f"In {queue} {self._queue}, raise {changes}." if changes else ""

    @cached_property
    def _with_quota(self) -> Snapshot:
        return with_more_quota(self._cluster, self._queue, self._more_quota)

    def _counted(self, cluster: Snapshot, changed: Snapshot | None = None) -> Evaluation:
        return evaluate(self._probe, cluster, WhatIfCluster(changed, makes_room=True) if changed else None)

    def _more_nodes(self, cluster: Snapshot) -> str:
        """Return the fewest nodes of one kind with which the jobs run, as in "2 nodes like gpu-1"."""

        def with_clones(model: str) -> int | None:
            def is_enough(count: int) -> bool:
                add_clones(what_if := WhatIf(cluster), cluster, {model: count}, Diagnostics())
                return self._counted(cluster, what_if.snapshot).brief.is_sufficient

            return _least_enough(min(_MOST_NODES, 4 * self._job.pods * self._jobs), is_enough)

        counted_now = self._counted(cluster)
        figures = counted_now.brief.jobs
        flavor = kueue_of(cluster).flavors.get(figures.flavor) if figures else None
        among = cluster.nodes.matching(equalities(flavor.node_labels if flavor else {}))
        models = models_for(Need(cluster, cluster, counted_now.pod), among)[:_MOST_MODELS]
        found = ((model, with_clones(model)) for model in models)
        return next((f"{counted(count, 'node')} like {model}" for model, count in found if count), "")

    def _and_nodes(self, cluster: Snapshot) -> str:
        """Return what the jobs still lack in a cluster whose quota admits them."""
        if self._counted(cluster).brief.is_sufficient:
            return ""
        nodes = self._more_nodes(cluster)
        return f" Add {nodes} as well." if nodes else " That alone does not let the jobs run."

    def _lift_stop(self) -> Step:
        namespace, name = self._job.key.namespace, self._job.local_queue
        if not name:
            return Step(f"Open the Volcano queue {self._queue}, and any closed queue above it.")
        local = self._cluster[kinds.LOCAL_QUEUES].get(name, namespace)
        is_local = local and local.spec.stop_policy.startswith("Hold")
        queue = f"LocalQueue {namespace}/{name}" if is_local else f"ClusterQueue {self._queue}"
        return Step(f"Set the stopPolicy of {queue} to None, once the reason for stopping it has passed.")

    def _missing_queue(self) -> str:
        namespace, name = self._job.key.namespace, self._job.local_queue
        if not name:
            return "" if self._cluster[kinds.VOLCANO_QUEUES].get(self._queue) else f"the Volcano queue {self._queue}"
        if (local := self._cluster[kinds.LOCAL_QUEUES].get(name, namespace)) is None:
            return f"the LocalQueue {namespace}/{name}"
        is_there = self._cluster[kinds.CLUSTER_QUEUES].get(local.spec.cluster_queue)
        return "" if is_there else f"the ClusterQueue {local.spec.cluster_queue}"

    def _for_queue(self, stop: Stop) -> Iterator[Step]:
        if stop.reason is StopReason.STOPPED:
            yield self._lift_stop()
        elif stop.reason is StopReason.MISSING and (missing := self._missing_queue()):
            yield Step(f"Create {missing}, or correct the name that refers to it.")
        elif stop.reason is StopReason.MISCONFIGURED:
            yield Step(f"Correct {stop.message.replace(' is inactive', '', 1).rstrip('.')}.")
        elif stop.reason is StopReason.QUOTA and self._raise_quota:
            yield Step(self._raise_quota + self._and_nodes(self._with_quota))
        elif stop.reason is StopReason.TOPOLOGY and (nodes := self._more_nodes(self._cluster)):
            yield Step(f"Add {nodes}, in the same topology domain.")
        else:
            fix = _FIXES.get(stop.reason, "")
            yield Step(f"{fix} See what the queue says:".strip(), details_command(self._probe))

    def _for_resource_quota(self) -> Iterator[Step]:
        batch, cluster = self._evaluation.admissions.batches[0], self._with_quota
        pods = (self._pods.fit(index, batch, cluster, Diagnostics()).state.pod for index in range(len(batch.counts)))
        wanted = [PodsToAdmit(pod, count * self._jobs) for pod, count in zip(pods, batch.counts, strict=True)]
        raised = raised_quotas(wanted, cluster)
        for (namespace, name, resource), hard in raised.limits.items():
            if quota := cluster[kinds.QUOTAS].get(name, namespace):
                status = replace(quota.status, hard=quota.status.hard | {resource: hard})
                spec = replace(quota.spec, hard=quota.spec.hard | {resource: hard})
                cluster = with_objects(cluster, kinds.QUOTAS, [replace(quota, spec=spec, status=status)])
        if raised.limits:
            yield Step(f"{raised.action} {self._raise_quota}".strip() + self._and_nodes(cluster))

    def _uncordon(self) -> Iterator[Step]:
        cluster = self._with_quota
        cordoned = cordoned_for(Need(cluster, cluster, self._evaluation.pod).state())
        names = sorted(cluster.nodes.by_name.values[cordoned])

        def is_enough(count: int) -> bool:
            (what_if := WhatIf(cluster)).uncordon(names[:count])
            return self._counted(cluster, what_if.snapshot).brief.is_sufficient

        if names and is_enough(len(names)):
            names = names[: least(range(1, len(names) + 1), is_enough)]
            text = f"Uncordon {first_few(names, _NAMED_NODES)}. {self._raise_quota}"
            yield Step(text.strip(), f"kubectl uncordon {' '.join(names)}")

    def _for_nodes(self, cause: Cause) -> Iterator[Step]:
        yield from self._uncordon()
        nodes, stop = self._more_nodes(self._with_quota), self._answer.growth_stop
        if nodes and stop and cause in (Cause.POOL_LIMIT, Cause.CLUSTER_LIMIT):
            yield Step(f"Raise {stop.limit_in_words} to allow {nodes} more than today. {self._raise_quota}".strip())
        elif nodes:
            yield Step(f"Add {nodes}. {self._raise_quota}".strip())
        if self._answer.pending_pods:
            pending = f"capacity-exporter pending -n {self._probe.namespace}"
            yield Step("See what would let the job's Pending pods be scheduled:", pending)
        elif not nodes:
            yield Step("Make the job smaller, or relax its rules. See what stops it:", details_command(self._probe))

    def for_shortage(self, shortage: Shortage) -> list[Step] | None:
        """Return the steps; None where the cause has the same fix for jobs as for pods."""
        cause, answer, stop = shortage.cause, self._answer, self._evaluation.admissions.stop
        if cause is Cause.QUEUE and stop:
            steps = list(self._for_queue(stop))
        elif cause is Cause.QUOTA and self._evaluation.admissions.batches:
            steps = list(self._for_resource_quota())
        elif cause in (*_OF_ROOM, Cause.NODES_CORDONED):
            steps = list(self._for_nodes(cause))
        else:
            return None
        if shortage.source == "spec" and answer.headroom and answer.headroom >= answer.required.get("replicas", 0):
            steps.append(Step(f"Lower the minimum headroom to {counted(answer.headroom, 'job')}."))
        return steps
