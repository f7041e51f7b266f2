"""Views of the controllers that create pods, and of their autoscalers."""

from __future__ import annotations

from exporter.model.meta import Labels, Object, View
from exporter.model.pod import Template
from exporter.model.selectors import LabelSelector
from exporter.model.volumes import PersistentVolumeClaim

TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"
_JOB_ENDINGS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")


def deployment_name(replica_set: str, pod_labels: Labels) -> str | None:
    """A Deployment's ReplicaSets are named after it and the hash that their pods carry. None for any other name."""
    suffix = f"-{pod_labels.get(TEMPLATE_HASH)}"
    return replica_set.removesuffix(suffix) if replica_set.endswith(suffix) else None


class RollingUpdate(View, frozen=True):
    max_unavailable: int | str = "25%"
    max_surge: int | str = "25%"


class Strategy(View, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()


class JobSpec(View, frozen=True):
    template: Template = Template()


class JobTemplate(View, frozen=True):
    spec: JobSpec = JobSpec()


class Ordinals(View, frozen=True):
    start: int = 0


class WorkloadSpec(View, frozen=True):
    template: Template = Template()
    selector: LabelSelector | None = None
    replicas: int | None = None  # a manifest leaves it out to let an autoscaler decide
    paused: bool = False
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    strategy: Strategy = Strategy()
    volume_claim_templates: tuple[PersistentVolumeClaim, ...] = ()
    ordinals: Ordinals = Ordinals()
    job_template: JobTemplate | None = None


class WorkloadCondition(View, frozen=True):
    type: str = ""
    status: str | bool = ""  # YAML reads True without quotes as a boolean

    @property
    def ends_job(self) -> bool:
        """A Job with such a condition creates no more pods."""
        return self.type in _JOB_ENDINGS and self.status in ("True", True)


class WorkloadStatus(View, frozen=True):
    update_revision: str = ""
    succeeded: int = 0
    conditions: tuple[WorkloadCondition, ...] = ()


class Workload(Object, frozen=True):
    """A Deployment, StatefulSet, ReplicaSet, DaemonSet, Job or CronJob: each fills its own share of these fields."""

    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    @property
    def replicas(self) -> int:
        return 1 if self.spec.replicas is None else self.spec.replicas

    @property
    def template(self) -> Template:
        return self.spec.job_template.spec.template if self.spec.job_template else self.spec.template


class WorkloadRef(View, frozen=True):
    kind: str = ""
    name: str = ""
    api_version: str = ""


class HPASpec(View, frozen=True):
    scale_target_ref: WorkloadRef = WorkloadRef()
    max_replicas: int = 0


class HPA(Object, frozen=True):
    spec: HPASpec = HPASpec()
