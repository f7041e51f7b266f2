"""Jobs and CronJobs."""

from collections.abc import Iterable

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.observed import Revision
from exporter.model import kinds
from exporter.model.selectors import Requirement
from exporter.model.workloads import JOB_LABELS, JOB_NAME, PodFailureRule, Workload
from exporter.workloads.adapter import Adapter, Factory
from exporter.workloads.controller import Replacing, Update
from exporter.workloads.revisions import FRESH, NextPod, Revisions, is_same_pod

_JOB_LABELS = dict.fromkeys(JOB_LABELS, FRESH)
_DEFAULT_BACKOFF_LIMIT = 6
_EXIT_CODES = (143, 137)  # of a container that is evicted: it ends on SIGTERM, or is killed after its grace period


def _matches_eviction(rule: PodFailureRule, exit_code: int) -> bool:
    if codes := rule.on_exit_codes:
        return (exit_code in codes.values) == (codes.operator == "In")
    conditions = rule.on_pod_conditions or ()
    return any(found.type == "DisruptionTarget" and found.status in ("True", True) for found in conditions)


def _evictions_allowed(job: Workload) -> int | None:
    """Return how many evictions a Job survives. The first rule of its podFailurePolicy that matches decides."""
    spec, rules = job.spec, job.spec.pod_failure_policy.rules if job.spec.pod_failure_policy else ()
    actions = {next((rule.action for rule in rules if _matches_eviction(rule, code)), "Count") for code in _EXIT_CODES}
    if actions == {"Ignore"}:
        return None
    if actions & {"FailJob", "FailIndex"} or spec.backoff_limit_per_index == 0:
        return 0
    if spec.backoff_limit is None and spec.backoff_limit_per_index:
        return None
    return max(0, (_DEFAULT_BACKOFF_LIMIT if spec.backoff_limit is None else spec.backoff_limit) - job.status.failed)


def _parallel_pods(job: Workload) -> int:
    spec, succeeded = job.spec, job.status.succeeded
    if spec.suspend or job.has_ended:
        return 0
    if spec.completions is None:  # a work queue, which starts no more pods once one has succeeded
        return 0 if succeeded else spec.parallelism
    return max(0, min(spec.parallelism, spec.completions - succeeded))


class JobAdapter(Adapter):
    KIND, HAS_REPLICAS, IS_JOB = kinds.JOBS, False, True

    def pods_of_job(self) -> int:
        spec = self.workload.spec
        job = spec.job_template.spec if spec.job_template else spec
        return max(0, job.parallelism if job.completions is None else min(job.parallelism, job.completions))

    def _label_sets_naming_it(self) -> Iterable[int]:
        names = tuple(job.metadata.name for job in self.children or [self.workload])
        return self.snapshot.pods.table.selected_label_sets([self.namespace], [Requirement(JOB_NAME, "In", names)])

    def _selector(self) -> tuple[Requirement, ...]:
        return super()._selector() if self.workload.spec.selector else ()

    def wanted_pods(self) -> int:
        return _parallel_pods(self.workload)

    def replacing(self) -> Replacing:
        spec = self.workload.spec
        awaits_deletion = spec.pod_replacement_policy == "Failed" or spec.pod_failure_policy is not None
        return Replacing(awaits_deletion, evictions_allowed=_evictions_allowed(self.workload))

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        own = dict.fromkeys((JOB_NAME, "job-name"), self.name)
        labels = _JOB_LABELS | own | self.workload.template.metadata.labels  # a stored Job has them already
        return [revisions.next_pod(labels, Revision.CURRENT if revisions.stored else revisions.unproven)]

    def scale(self, replicas: int, new: Factory) -> Update:
        """A Job deletes no pod that is running."""
        return super().scale(max(self.wanted_pods(), len(self.rows)), new)


def is_same_job(stored: Workload, manifest: Workload) -> bool:
    """Say whether applying a manifest leaves the Job as it is. A Job with another template has to be made anew."""
    if stored.spec.template_digest:
        return stored.spec.template_digest == manifest.spec.template_digest
    return is_same_pod(stored.template.spec, manifest.template.spec)


class CronJobAdapter(JobAdapter):
    KIND, SHORT_NAMES, CHILD_KIND = kinds.CRON_JOBS, ("cj",), kinds.JOBS

    def wanted_pods(self) -> int:
        return sum(map(_parallel_pods, self.children))

    def pods_of_next_run(self) -> int:
        """A run that is created suspended, or for a queue, is meant to wait."""
        spec = self.workload.spec
        if spec.suspend or self.workload.queue or not spec.job_template or spec.job_template.spec.suspend:
            return 0
        return self.pods_of_job()

    @property
    def is_edited(self) -> bool:
        return bool(self.stored and not is_same_pod(self.stored.template.spec, self.workload.template.spec))

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        diagnostics.require_kind(kinds.JOBS)
        template = self.workload.template
        alike = [job for job in self.children if is_same_pod(job.template.spec, template.spec)]
        jobs = Requirement(JOB_NAME, "In", tuple(job.metadata.name for job in alike or self.children))
        return [
            revisions.next_pod(
                _JOB_LABELS | template.metadata.labels, Revision.CURRENT if alike else Revision.OTHER, jobs
            )
        ]
