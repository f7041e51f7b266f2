"""Views of Kueue's objects. Each has the fields of both v1beta2 and v1beta1."""

from __future__ import annotations

from exporter.model.meta import Int32, Labels, Meta, Object, View
from exporter.model.pod import Named, PodSpec, Taint, Toleration
from exporter.model.quantity import ZERO, Quantity, Resources
from exporter.model.selectors import LabelSelector

PRIORITY_CLASS = "kueue.x-k8s.io/priority-class"
MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"
POD_GROUP = "kueue.x-k8s.io/pod-group-name"  # a label, whose value is the name of the pods' Workload
NEVER = "Never"


class Condition(View, frozen=True):
    type: str = ""
    status: str | bool = ""  # YAML reads True without quotes as a boolean
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None

    @property
    def holds(self) -> bool:
        return self.status in ("True", True)


class LocalQueueSpec(View, frozen=True):
    cluster_queue: str = ""
    stop_policy: str = "None"


class LocalQueue(Object, frozen=True):
    spec: LocalQueueSpec = LocalQueueSpec()


class ResourceQuota(View, frozen=True):
    name: str = ""
    nominal_quota: Quantity = ZERO
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(View, frozen=True):
    name: str = ""
    resources: tuple[ResourceQuota, ...] = ()


class ResourceGroup(View, frozen=True):
    covered_resources: tuple[str, ...] = ()
    flavors: tuple[FlavorQuotas, ...] = ()


class BorrowWithinCohort(View, frozen=True):
    policy: str = NEVER
    max_priority_threshold: Int32 | None = None


class Preemption(View, frozen=True):
    within_cluster_queue: str = NEVER
    reclaim_within_cohort: str = NEVER
    borrow_within_cohort: BorrowWithinCohort = BorrowWithinCohort()


class FlavorFungibility(View, frozen=True):
    when_can_borrow: str = "MayStopSearch"
    when_can_preempt: str = "TryNextFlavor"
    preference: str = "BorrowingOverPreemption"


class AdmissionCheckRule(View, frozen=True):
    name: str = ""
    on_flavors: tuple[str, ...] = ()


class AdmissionChecksStrategy(View, frozen=True):
    admission_checks: tuple[AdmissionCheckRule, ...] = ()


class AdmissionScope(View, frozen=True):
    admission_mode: str = ""


class ClusterQueueSpec(View, frozen=True):
    cohort_name: str = ""
    cohort: str = ""  # v1beta1
    resource_groups: tuple[ResourceGroup, ...] = ()
    queueing_strategy: str = "BestEffortFIFO"
    namespace_selector: LabelSelector | None = None  # which selects no namespace
    flavor_fungibility: FlavorFungibility = FlavorFungibility()
    preemption: Preemption = Preemption()
    admission_checks: tuple[str, ...] = ()  # v1beta1
    admission_checks_strategy: AdmissionChecksStrategy = AdmissionChecksStrategy()
    admission_scope: AdmissionScope = AdmissionScope()
    stop_policy: str = "None"

    def checks_on(self, flavors: set[str]) -> list[str]:
        """Return the admission checks that a job with these flavors must pass."""
        rules = self.admission_checks_strategy.admission_checks
        named = (rule.name for rule in rules if not rule.on_flavors or flavors.intersection(rule.on_flavors))
        return [*self.admission_checks, *named]


class ResourceUsage(View, frozen=True):
    name: str = ""
    total: Quantity = ZERO


class FlavorUsage(View, frozen=True):
    name: str = ""
    resources: tuple[ResourceUsage, ...] = ()


class FairSharingStatus(View, frozen=True):
    """Kueue writes it only while its configuration has fair sharing on."""


class ClusterQueueStatus(View, frozen=True):
    conditions: tuple[Condition, ...] = ()
    flavors_reservation: tuple[FlavorUsage, ...] = ()
    fair_sharing: FairSharingStatus | None = None


class ClusterQueue(Object, frozen=True):
    spec: ClusterQueueSpec = ClusterQueueSpec()
    status: ClusterQueueStatus = ClusterQueueStatus()


class CohortSpec(View, frozen=True):
    parent_name: str = ""
    resource_groups: tuple[ResourceGroup, ...] = ()


class Cohort(Object, frozen=True):
    spec: CohortSpec = CohortSpec()


class ResourceFlavorSpec(View, frozen=True):
    node_labels: Labels = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology_name: str = ""


class ResourceFlavor(Object, frozen=True):
    spec: ResourceFlavorSpec = ResourceFlavorSpec()


class TopologyLevel(View, frozen=True):
    node_label: str = ""


class TopologySpec(View, frozen=True):
    levels: tuple[TopologyLevel, ...] = ()


class Topology(Object, frozen=True):
    spec: TopologySpec = TopologySpec()


class WorkloadPriorityClass(Object, frozen=True):
    value: Int32 = 0


class TopologyRequest(View, frozen=True):
    required: str = ""
    preferred: str = ""
    unconstrained: bool = False
    pod_set_slice_required_topology: str = ""
    pod_set_group_name: str = ""

    @property
    def is_explicit(self) -> bool:
        return bool(self.required or self.preferred or self.unconstrained or self.pod_set_slice_required_topology)


class PodSetTemplate(View, frozen=True):
    spec: PodSpec = PodSpec()


class PodSet(View, frozen=True):
    name: str = "main"
    count: Int32 = 1
    min_count: Int32 | None = None
    template: PodSetTemplate = PodSetTemplate()
    topology_request: TopologyRequest = TopologyRequest()


class WorkloadSpec(View, frozen=True):
    queue_name: str = ""
    priority: Int32 = 0
    active: bool = True
    pod_sets: tuple[PodSet, ...] = ()


class PodSetAssignment(View, frozen=True):
    name: str = "main"
    count: Int32 | None = None
    flavors: dict[str, str] = {}  # by resource
    resource_usage: Resources = {}


class Admission(View, frozen=True):
    cluster_queue: str = ""
    pod_set_assignments: tuple[PodSetAssignment, ...] = ()


class ReclaimablePods(View, frozen=True):
    name: str = ""
    count: Int32 = 0


class AdmissionCheckState(Named, frozen=True):
    state: str = ""


class RequeueState(View, frozen=True):
    requeue_at: str | None = None


class WorkloadStatus(View, frozen=True):
    conditions: tuple[Condition, ...] = ()
    admission: Admission | None = None
    reclaimable_pods: tuple[ReclaimablePods, ...] = ()
    admission_checks: tuple[AdmissionCheckState, ...] = ()
    requeue_state: RequeueState = RequeueState()

    def condition(self, kind: str) -> Condition:
        return next((found for found in self.conditions if found.type == kind), _ABSENT)


_ABSENT = Condition()


class WorkloadMeta(Meta, frozen=True):
    creation_timestamp: str | None = None


class Workload(Object, frozen=True):
    metadata: WorkloadMeta = WorkloadMeta()
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()
