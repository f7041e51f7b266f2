"""Jobs and CronJobs."""

from collections.abc import Iterable

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.observed import Revision
from exporter.model import kinds
from exporter.model.selectors import Requirement
from exporter.model.workloads import Workload
from exporter.workloads.adapter import Adapter, Factory
from exporter.workloads.controller import Update
from exporter.workloads.revisions import FRESH, NextPod, Revisions, is_same_pod

_JOB_NAME = "batch.kubernetes.io/job-name"
_JOB_LABELS = dict.fromkeys(("batch.kubernetes.io/controller-uid", "controller-uid", _JOB_NAME, "job-name"), FRESH)


def _parallel_pods(job: Workload) -> int:
    spec, succeeded = job.spec, job.status.succeeded
    if spec.suspend or any(condition.ends_job for condition in job.status.conditions):
        return 0
    if spec.completions is None:  # a work queue, which starts no more pods once one has succeeded
        return 0 if succeeded else spec.parallelism
    return max(0, min(spec.parallelism, spec.completions - succeeded))


class JobAdapter(Adapter):
    KIND, HAS_REPLICAS = kinds.JOBS, False

    def _label_sets_naming_it(self) -> Iterable[int]:
        names = tuple(job.metadata.name for job in self.children or [self.workload])
        return self.snapshot.pods.table.selected_label_sets([self.namespace], [Requirement(_JOB_NAME, "In", names)])

    def _selector(self) -> tuple[Requirement, ...]:
        return super()._selector() if self.workload.spec.selector else ()

    def wanted_pods(self) -> int:
        return _parallel_pods(self.workload)

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        own = dict.fromkeys((_JOB_NAME, "job-name"), self.name)
        labels = _JOB_LABELS | own | self.workload.template.metadata.labels  # a stored Job has them already
        return [revisions.next_pod(labels, Revision.CURRENT if revisions.stored else revisions.unproven)]

    def scale(self, replicas: int, new: Factory) -> Update:
        """A Job deletes no pod that is running."""
        return super().scale(max(self.wanted_pods(), len(self.rows)), new)


class CronJobAdapter(JobAdapter):
    KIND, SHORT_NAMES, CHILD_KIND = kinds.CRON_JOBS, ("cj",), kinds.JOBS

    def wanted_pods(self) -> int:
        return sum(map(_parallel_pods, self.children))

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        diagnostics.require_kind(kinds.JOBS)
        template = self.workload.template
        alike = [job for job in self.children if is_same_pod(job.template.spec, template.spec)]
        jobs = Requirement(_JOB_NAME, "In", tuple(job.metadata.name for job in alike or self.children))
        return [
            revisions.next_pod(
                _JOB_LABELS | template.metadata.labels, Revision.CURRENT if alike else Revision.OTHER, jobs
            )
        ]
