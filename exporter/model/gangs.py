"""Views of the objects by which a gang scheduler knows which pods to place together."""

from __future__ import annotations

from exporter.model.meta import Int32, Object, View
from exporter.model.quantity import Resources

VOLCANO = "volcano"  # its schedulerName
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"  # a label


class Gang(View, frozen=True):
    min_count: Int32 = 1


class Policy(View, frozen=True):
    gang: Gang | None = None  # without it, the group's pods are placed one by one


class TopologyConstraint(View, frozen=True):
    key: str = ""


class Constraints(View, frozen=True):
    topology: tuple[TopologyConstraint, ...] = ()


class PodGroupSpec(View, frozen=True):
    # Of Volcano and coscheduling.
    min_member: Int32 = 1
    min_resources: Resources = {}
    queue: str = ""
    # Of Kubernetes.
    scheduling_policy: Policy = Policy()
    scheduling_constraints: Constraints = Constraints()


class PodGroupStatus(View, frozen=True):
    phase: str = ""


class PodGroup(Object, frozen=True):
    """Three projects have a kind of this name. Each fills its own share of the fields."""

    spec: PodGroupSpec = PodGroupSpec()
    status: PodGroupStatus = PodGroupStatus()


class NamedPodGroup(View, frozen=True):
    name: str = ""
    policy: Policy = Policy()


class GangWorkloadSpec(View, frozen=True):
    pod_groups: tuple[NamedPodGroup, ...] = ()


class GangWorkload(Object, frozen=True):
    """The Workload of Kubernetes 1.35, which has its pod groups inside it."""

    spec: GangWorkloadSpec = GangWorkloadSpec()


class VolcanoQueueSpec(View, frozen=True):
    capability: Resources = {}
    parent: str = ""


class VolcanoQueueStatus(View, frozen=True):
    state: str = "Open"
    allocated: Resources = {}


class VolcanoQueue(Object, frozen=True):
    spec: VolcanoQueueSpec = VolcanoQueueSpec()
    status: VolcanoQueueStatus = VolcanoQueueStatus()
