"""The kinds of object that the exporter reads: the one list behind watches, files and snapshots."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from exporter.model import (
    autoscaling,
    budgets,
    devices,
    gangs,
    kueue,
    objects,
    pod,
    pod_autoscalers,
    volumes,
    workloads,
)
from exporter.model.meta import Object

ObjectT = TypeVar("ObjectT", bound=Object, covariant=True)


@dataclass(frozen=True, eq=False)
class Kind(Generic[ObjectT]):
    name: str
    api_version: str
    plural: str
    view: type[ObjectT]
    namespaced: bool = False
    essential: bool = False  # without it there is no answer at all, rather than an inexact one
    field_selector: str = ""
    add_on: bool = False  # most clusters do not serve it, and that is no fault
    older_versions: tuple[str, ...] = ()  # of an add-on, which are read where `api_version` is not served
    namespace: str = ""  # the only one that is read
    is_bulky: bool = False  # its objects are large, repetitive and seldom read, so they are held compressed

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def resource(self) -> str:
        """The name that RBAC rules and kubectl use."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_path(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{self.api_version}"

    def path(self, namespace: str = "") -> str:
        scope = f"/namespaces/{name}" if (name := namespace or self.namespace) else ""
        return f"{self.api_path}{scope}/{self.plural}"


_STORAGE = "storage.k8s.io/v1"
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"

NODES = Kind("Node", "v1", "nodes", objects.Node, essential=True)
PODS = Kind("Pod", "v1", "pods", pod.Pod, namespaced=True, essential=True, field_selector=_UNFINISHED)
NAMESPACES = Kind("Namespace", "v1", "namespaces", objects.Namespace)
LIMIT_RANGES = Kind("LimitRange", "v1", "limitranges", objects.LimitRange, namespaced=True)
QUOTAS = Kind("ResourceQuota", "v1", "resourcequotas", objects.ResourceQuota, namespaced=True)
CLUSTER_QUOTAS = Kind(
    "ClusterResourceQuota", "quota.openshift.io/v1", "clusterresourcequotas", objects.ClusterResourceQuota, add_on=True
)
PRIORITY_CLASSES = Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", objects.PriorityClass)
RUNTIME_CLASSES = Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses", objects.RuntimeClass)
PVCS = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", volumes.PersistentVolumeClaim, namespaced=True)
PVS = Kind("PersistentVolume", "v1", "persistentvolumes", volumes.PersistentVolume)
STORAGE_CLASSES = Kind("StorageClass", _STORAGE, "storageclasses", volumes.StorageClass)
CSI_NODES = Kind("CSINode", _STORAGE, "csinodes", volumes.CsiNode)
CSI_DRIVERS = Kind("CSIDriver", _STORAGE, "csidrivers", volumes.CsiDriver)
CAPACITIES = Kind("CSIStorageCapacity", _STORAGE, "csistoragecapacities", volumes.CsiStorageCapacity, namespaced=True)
ATTACHMENTS = Kind("VolumeAttachment", _STORAGE, "volumeattachments", volumes.VolumeAttachment)
DEPLOYMENTS = Kind("Deployment", "apps/v1", "deployments", workloads.Workload, namespaced=True)
STATEFUL_SETS = Kind("StatefulSet", "apps/v1", "statefulsets", workloads.Workload, namespaced=True)
REPLICA_SETS = Kind("ReplicaSet", "apps/v1", "replicasets", workloads.Workload, namespaced=True)
DAEMON_SETS = Kind("DaemonSet", "apps/v1", "daemonsets", workloads.Workload, namespaced=True)
JOBS = Kind("Job", "batch/v1", "jobs", workloads.Workload, namespaced=True)
CRON_JOBS = Kind("CronJob", "batch/v1", "cronjobs", workloads.Workload, namespaced=True)
HPAS = Kind(
    "HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers", pod_autoscalers.HPA, namespaced=True
)
VPAS = Kind(
    "VerticalPodAutoscaler",
    "autoscaling.k8s.io/v1",
    "verticalpodautoscalers",
    pod_autoscalers.VPA,
    namespaced=True,
    add_on=True,
)
BUDGETS = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", budgets.PodDisruptionBudget, namespaced=True)
PROBES = Kind("CapacityProbe", "capacity-exporter.io/v1alpha1", "capacityprobes", Object, namespaced=True)
SCENARIOS = Kind("CapacityScenario", PROBES.api_version, "capacityscenarios", objects.CustomObject, add_on=True)

SERVICES = Kind("Service", "v1", "services", objects.Selecting, namespaced=True)
REPLICATION_CONTROLLERS = Kind("ReplicationController", "v1", "replicationcontrollers", workloads.Workload, True)


def _of_devices(name: str, plural: str, view: type[ObjectT], *, namespaced: bool = False) -> Kind[ObjectT]:
    return Kind(
        name, "resource.k8s.io/v1", plural, view, namespaced, add_on=True, older_versions=("v1beta2", "v1beta1")
    )


DEVICE_CLASSES = _of_devices("DeviceClass", "deviceclasses", devices.DeviceClass)
RESOURCE_SLICES = replace(_of_devices("ResourceSlice", "resourceslices", devices.ResourceSlice), is_bulky=True)
RESOURCE_CLAIMS = _of_devices("ResourceClaim", "resourceclaims", devices.ResourceClaim, namespaced=True)
CLAIM_TEMPLATES = _of_devices(
    "ResourceClaimTemplate", "resourceclaimtemplates", devices.ResourceClaimTemplate, namespaced=True
)
DEVICE_TAINT_RULES = Kind(
    "DeviceTaintRule",
    "resource.k8s.io/v1",
    "devicetaintrules",
    devices.DeviceTaintRule,
    add_on=True,
    older_versions=("v1beta2", "v1alpha3"),
)

_CLUSTER_API, _OPENSHIFT = "cluster.x-k8s.io/v1beta2", "machine.openshift.io/v1beta1"
OPENSHIFT_NAMESPACE = "openshift-machine-api"

CAPACITY_POOLS = Kind("CapacityPool", PROBES.api_version, "capacitypools", objects.CustomObject, add_on=True)
NODE_POOLS = Kind("NodePool", "karpenter.sh/v1", "nodepools", autoscaling.NodePool, add_on=True)
NODE_CLAIMS = Kind("NodeClaim", "karpenter.sh/v1", "nodeclaims", autoscaling.NodeClaim, add_on=True)
AUTOSCALER_STATUS = Kind("ConfigMap", "v1", "configmaps", autoscaling.StatusConfigMap, namespaced=True)
CAPACITY_QUOTAS = Kind(
    "CapacityQuota",
    "autoscaling.x-k8s.io/v1beta1",
    "capacityquotas",
    autoscaling.CapacityQuota,
    add_on=True,
    older_versions=("v1alpha1",),
)
MACHINE_DEPLOYMENTS, MACHINE_SETS, MACHINE_POOLS = (
    Kind(name, _CLUSTER_API, f"{name.lower()}s", autoscaling.MachineSet, True, add_on=True, older_versions=("v1beta1",))
    for name in ("MachineDeployment", "MachineSet", "MachinePool")
)
OPENSHIFT_MACHINE_SETS = Kind(
    "MachineSet", _OPENSHIFT, "machinesets", autoscaling.MachineSet, True, add_on=True, namespace=OPENSHIFT_NAMESPACE
)
OPENSHIFT_MACHINES = Kind(
    "Machine", _OPENSHIFT, "machines", autoscaling.Machine, True, add_on=True, namespace=OPENSHIFT_NAMESPACE
)
CLUSTER_AUTOSCALERS = Kind(
    "ClusterAutoscaler",
    "autoscaling.openshift.io/v1",
    "clusterautoscalers",
    autoscaling.ClusterAutoscaler,
    field_selector="metadata.name=default",
    add_on=True,
)


def _of_kueue(name: str, plural: str, view: type[ObjectT], *, namespaced: bool = False) -> Kind[ObjectT]:
    return Kind(name, "kueue.x-k8s.io/v1beta2", plural, view, namespaced, add_on=True, older_versions=("v1beta1",))


CLUSTER_QUEUES = _of_kueue("ClusterQueue", "clusterqueues", kueue.ClusterQueue)
LOCAL_QUEUES = _of_kueue("LocalQueue", "localqueues", kueue.LocalQueue, namespaced=True)
COHORTS = _of_kueue("Cohort", "cohorts", kueue.Cohort)
RESOURCE_FLAVORS = _of_kueue("ResourceFlavor", "resourceflavors", kueue.ResourceFlavor)
TOPOLOGIES = _of_kueue("Topology", "topologies", kueue.Topology)
KUEUE_WORKLOADS = _of_kueue("Workload", "workloads", kueue.Workload, namespaced=True)
WORKLOAD_PRIORITY_CLASSES = _of_kueue("WorkloadPriorityClass", "workloadpriorityclasses", kueue.WorkloadPriorityClass)

VOLCANO_POD_GROUPS, COSCHEDULING_POD_GROUPS, POD_GROUPS = (
    Kind("PodGroup", version, "podgroups", gangs.PodGroup, namespaced=True, add_on=True, older_versions=older)
    for version, older in (
        ("scheduling.volcano.sh/v1beta1", ()),
        ("scheduling.x-k8s.io/v1alpha1", ()),
        ("scheduling.k8s.io/v1beta1", ("v1alpha2",)),
    )
)
VOLCANO_QUEUES = Kind("Queue", VOLCANO_POD_GROUPS.api_version, "queues", gangs.VolcanoQueue, add_on=True)
GANG_WORKLOADS = Kind("Workload", "scheduling.k8s.io/v1alpha1", "workloads", gangs.GangWorkload, True, add_on=True)

WORKLOAD_KINDS = {kind.name: kind for kind in (DEPLOYMENTS, STATEFUL_SETS, REPLICA_SETS, JOBS, CRON_JOBS)}
# Only pods that ask for devices need these, so only their answers are Unknown if these may not be read.
DEVICE_KINDS: tuple[Kind[Any], ...] = (
    DEVICE_CLASSES,
    RESOURCE_SLICES,
    RESOURCE_CLAIMS,
    CLAIM_TEMPLATES,
    DEVICE_TAINT_RULES,
)
# The same, for a scheduler profile with a hard default spread constraint.
SPREAD_KINDS: tuple[Kind[Any], ...] = (SERVICES, REPLICATION_CONTROLLERS)
# The same, for a job that has a queue or is a gang.
KUEUE_KINDS: tuple[Kind[Any], ...] = (
    *(CLUSTER_QUEUES, LOCAL_QUEUES, COHORTS, RESOURCE_FLAVORS, TOPOLOGIES),
    *(KUEUE_WORKLOADS, WORKLOAD_PRIORITY_CLASSES),
)
GANG_KINDS: tuple[Kind[Any], ...] = (
    *(VOLCANO_POD_GROUPS, VOLCANO_QUEUES, COSCHEDULING_POD_GROUPS, POD_GROUPS, GANG_WORKLOADS),
)
QUEUE_KINDS = (*KUEUE_KINDS, *GANG_KINDS)
ON_DEMAND_KINDS = frozenset((*DEVICE_KINDS, *SPREAD_KINDS, *QUEUE_KINDS))
FIT_KINDS: tuple[Kind[Any], ...] = (
    NODES,
    PODS,
    CLUSTER_QUOTAS,  # before the namespaces, of whose annotations a snapshot file keeps those that a quota selects
    NAMESPACES,
    LIMIT_RANGES,
    QUOTAS,
    PRIORITY_CLASSES,
    RUNTIME_CLASSES,
    PVCS,
    PVS,
    STORAGE_CLASSES,
    CSI_NODES,
    CSI_DRIVERS,
    CAPACITIES,
    ATTACHMENTS,
    *DEVICE_KINDS,
)
WATCHED_KINDS: tuple[Kind[Any], ...] = (*FIT_KINDS, *WORKLOAD_KINDS.values(), HPAS, VPAS, BUDGETS)
# Only clones of nodes and releases need DaemonSets.
CLUSTER_KINDS: tuple[Kind[Any], ...] = (*WATCHED_KINDS, DAEMON_SETS, *SPREAD_KINDS)

# Most clusters have none of these, or do not let them be read. That is never a fault, and makes no count inexact.
POOL_SOURCES: tuple[Kind[Any], ...] = (CAPACITY_POOLS, NODE_POOLS, AUTOSCALER_STATUS)
CLUSTER_API_KINDS = (MACHINE_DEPLOYMENTS, MACHINE_SETS, MACHINE_POOLS)
POOL_DETAILS: tuple[Kind[Any], ...] = (
    *(NODE_CLAIMS, CAPACITY_QUOTAS, *CLUSTER_API_KINDS),
    *(OPENSHIFT_MACHINE_SETS, OPENSHIFT_MACHINES, CLUSTER_AUTOSCALERS),
)
POOL_KINDS = (*POOL_SOURCES, *POOL_DETAILS)
