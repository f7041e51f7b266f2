"""Views of the controllers that create pods, and of their autoscalers."""

from __future__ import annotations

from exporter.model.meta import Object, View
from exporter.model.pod import Template
from exporter.model.selectors import LabelSelector
from exporter.model.volumes import PersistentVolumeClaim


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
    replicas: int = 1
    strategy: Strategy = Strategy()
    volume_claim_templates: tuple[PersistentVolumeClaim, ...] = ()
    ordinals: Ordinals = Ordinals()
    job_template: JobTemplate | None = None


class WorkloadStatus(View, frozen=True):
    replicas: int = 0
    update_revision: str = ""


class Workload(Object, frozen=True):
    """A Deployment, StatefulSet, ReplicaSet, Job or CronJob: each fills its own share of these fields."""

    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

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
