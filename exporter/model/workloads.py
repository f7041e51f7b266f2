"""Views of the controllers that create pods, and of their autoscalers."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from exporter.model.amounts import scaled
from exporter.model.meta import Int32, Labels, Meta, Object, View
from exporter.model.pod import Present, Template
from exporter.model.rollouts import Strategy
from exporter.model.selectors import LabelSelector
from exporter.model.volumes import PersistentVolumeClaim

TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"
ORDINAL_LABELS = ("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index")
PER_POD_LABELS = (*ORDINAL_LABELS, "batch.kubernetes.io/job-completion-index")
JOB_NAME = "batch.kubernetes.io/job-name"
JOB_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid", JOB_NAME, "job-name")
KNATIVE_SERVICE = "serving.knative.dev/service"
QUEUE_PROXY = "queue-proxy"  # the sidecar that Knative gives each pod
REVISION = "deployment.kubernetes.io/revision"
TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
POD_GENERATION = "pod-template-generation"  # the label that has that annotation's value
OUR_ANNOTATIONS = "capacity-exporter.io/"
OUR_ANNOTATION_KEYS = ("min-headroom", "severity", "count-on", "min-available", "moved-by-operator", "ignore")
MIN_AVAILABLE = f"{OUR_ANNOTATIONS}min-available"
MOVED_BY_OPERATOR = f"{OUR_ANNOTATIONS}moved-by-operator"
QUEUE_NAME = "kueue.x-k8s.io/queue-name"
_JOB_ENDINGS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")


def deployment_name(replica_set: str, pod_labels: Labels) -> str | None:
    """Return the Deployment that a ReplicaSet is named after, with its pods' hash. None for any other name."""
    suffix = f"-{pod_labels.get(TEMPLATE_HASH)}"
    return replica_set.removesuffix(suffix) if replica_set.endswith(suffix) else None


class StepwiseUpdate(View, frozen=True):
    partition: Int32 = 0  # of a StatefulSet
    max_surge: Int32 | str = 0  # of a DaemonSet


class UpdateStrategy(View, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: StepwiseUpdate = StepwiseUpdate()


class JobSpec(View, frozen=True):
    template: Template = Template()
    parallelism: Int32 = 1
    completions: Int32 | None = None
    suspend: bool = False
    scheduling: Present | None = None


class JobTemplate(View, frozen=True):
    metadata: Meta = Meta()
    spec: JobSpec = JobSpec()


class OnExitCodes(View, frozen=True):
    operator: str = "In"
    values: tuple[Int32, ...] = ()


class OnPodCondition(View, frozen=True):
    type: str = ""
    status: str | bool = "True"


class PodFailureRule(View, frozen=True):
    action: str = "Count"
    on_exit_codes: OnExitCodes | None = None
    on_pod_conditions: tuple[OnPodCondition, ...] | None = None


class PodFailurePolicy(View, frozen=True):
    rules: tuple[PodFailureRule, ...] = ()


class Ordinals(View, frozen=True):
    start: Int32 = 0


class WorkloadRef(View, frozen=True):
    kind: str = ""
    name: str = ""
    api_version: str = ""


class PodSet(View, frozen=True):
    """The pods of one template, in an operator's workload that may have several, such as a head and its workers."""

    name: str = ""
    template: Template = Template()
    count: Int32 = 1
    is_per_replica: bool = False  # otherwise each of its pods is one of the workload's replicas
    selector: LabelSelector | None = None  # of its running pods
    volume_claim_templates: tuple[PersistentVolumeClaim, ...] = ()


class WorkloadSpec(View, frozen=True):
    template: Template = Template()
    selector: LabelSelector | None = None
    replicas: Int32 | None = None  # a manifest leaves it out to let an autoscaler decide
    paused: bool = False
    parallelism: Int32 = 1
    completions: Int32 | None = None
    suspend: bool = False
    backoff_limit: Int32 | None = None
    backoff_limit_per_index: Int32 | None = None
    pod_failure_policy: PodFailurePolicy | None = None
    pod_replacement_policy: str = ""
    strategy: Strategy = Strategy()
    update_strategy: UpdateStrategy = UpdateStrategy()
    pod_management_policy: str = "OrderedReady"
    volume_claim_templates: tuple[PersistentVolumeClaim, ...] = ()
    ordinals: Ordinals = Ordinals()
    job_template: JobTemplate | None = None
    scheduling: Present | None = None  # by which a Job asks for a gang
    template_digest: str = ""  # our own, of the template's other fields; see workloads/template_digest.py
    restarted_at: str = ""  # our own too: the template's annotation that `kubectl rollout restart` sets
    # These are for other projects' kinds; see workloads/decoding.py.
    workload_ref: WorkloadRef | None = None  # whose template a Rollout uses
    max_replicas: Int32 | None = None  # where it has an autoscaler of its own
    surge: Int32 | None = None  # where it has no strategy that tells
    pod_sets: tuple[PodSet, ...] = ()  # instead of a template
    deployer_pods: tuple[PodSet, ...] = ()  # that carry out an update: the deployer, and then its hooks
    fault: str = ""  # why the object cannot be read


class WorkloadCondition(View, frozen=True):
    type: str = ""
    status: str | bool = ""  # YAML reads True without quotes as a boolean
    reason: str = ""
    message: str = ""

    @property
    def says_pods_are_refused(self) -> bool:
        """Whether it reports a failure to create pods. A ReplicaSet has that condition, and its owner repeats it."""
        return self.type == "ReplicaFailure" and self.status in ("True", True) and self.reason != "FailedDelete"

    @property
    def ends_job(self) -> bool:
        """A Job with such a condition creates no more pods."""
        return self.type in _JOB_ENDINGS and self.status in ("True", True)


class WorkloadStatus(View, frozen=True):
    update_revision: str = ""
    succeeded: Int32 = 0
    failed: Int32 = 0
    conditions: tuple[WorkloadCondition, ...] = ()


class WorkloadMeta(Meta, frozen=True):
    annotations: dict[str, Any] = {}  # type: ignore[assignment]  # all, so that a misspelt one of ours is noticed


class Workload(Object, frozen=True):
    """Anything that creates pods from a template. Each kind fills its own share of these fields."""

    metadata: WorkloadMeta = WorkloadMeta()
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    def annotation(self, key: str) -> str:
        return str(self.metadata.annotations.get(key, ""))

    @property
    def replicas(self) -> int:
        return 1 if self.spec.replicas is None else self.spec.replicas

    @property
    def template(self) -> Template:
        return self.spec.job_template.spec.template if self.spec.job_template else self.spec.template

    @property
    def has_ended(self) -> bool:
        return any(condition.ends_job for condition in self.status.conditions)

    @property
    def describes_pods(self) -> bool:
        """Whether its spec says what its pods are like, or is meant to."""
        spec = self.spec
        return bool(self.template.spec.containers or spec.pod_sets or spec.workload_ref or spec.fault)

    @property
    def queue(self) -> str:
        """The Kueue LocalQueue that has to admit its pods; empty for none."""
        return self.label_of_jobs(QUEUE_NAME) or self.annotation(QUEUE_NAME)

    def label_of_jobs(self, key: str) -> str:
        """Return a label of the workload, of the Jobs that it makes, or of its pods."""
        of_jobs = self.spec.job_template.metadata.labels if self.spec.job_template else {}
        return self.metadata.labels.get(key) or of_jobs.get(key) or self.template.metadata.labels.get(key, "")

    @property
    def creation_failure(self) -> str:
        """Why its controller cannot create pods, in the API server's words; empty while it can."""
        failures = (condition for condition in self.status.conditions if condition.says_pods_are_refused)
        return next((condition.message or "its status has the condition ReplicaFailure" for condition in failures), "")

    @property
    def surges_on_each_node(self) -> bool:
        """Whether a DaemonSet's update starts the new pod beside the old one."""
        strategy = self.spec.update_strategy
        return strategy.type == "RollingUpdate" and scaled(strategy.rolling_update.max_surge, 1, round_up=True) > 0

    def with_template_of(self, other: Workload) -> Workload:
        """Return this workload with another's template, as a Rollout takes it from its workloadRef."""
        spec = replace(self.spec, template=other.template, template_digest=other.spec.template_digest)
        spec = replace(spec, restarted_at=other.spec.restarted_at)
        return replace(self, spec=replace(spec, selector=spec.selector or other.spec.selector, workload_ref=None))
