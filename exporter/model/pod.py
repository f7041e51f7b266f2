"""Views of pods and pod templates."""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import field
from msgspec.structs import force_setattr

from exporter.model.autoscaler_flags import PROGRAM, limiting_flags
from exporter.model.gangs import COSCHEDULING_GROUP
from exporter.model.meta import Int32, Int64, Labels, Meta, Object, View
from exporter.model.quantity import Resources
from exporter.model.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from exporter.model.volumes import Volume

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ANY_ADDRESS = "0.0.0.0"
COMPARISONS = ("Gt", "Lt")


class Requirements(View, frozen=True):
    requests: Resources = {}
    limits: Resources = {}


_NO_REQUIREMENTS = Requirements()


class Port(View, frozen=True):
    container_port: Int32 = 0
    host_port: Int32 = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = ""


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str


class RestartRule(View, frozen=True):
    action: str = ""


class Container(View, frozen=True):
    name: str = ""
    resources: Requirements = Requirements()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()
    # A command line may hold secrets. Only Cluster Autoscaler's is kept, cut down to its name and a few flags.
    command: Any = None
    args: Any = None

    def __post_init__(self) -> None:
        if self.command is not None or self.args is not None:
            flags = limiting_flags(self.name, self.command, self.args)
            force_setattr(self, "command", None if flags is None else (PROGRAM,))
            force_setattr(self, "args", flags)

    @property
    def is_sidecar(self) -> bool:
        """Whether an init container keeps running beside the others."""
        return self.restart_policy == "Always"


class Taint(View, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
NOT_READY, UNREACHABLE = "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"
DOWN_TAINTS = (NOT_READY, UNREACHABLE, "node.kubernetes.io/out-of-service")  # their keys


class Toleration(View, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: Int64 | None = None

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in COMPARISONS:
            return Requirement("", self.operator, (self.value,)).accepts(taint.value)
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


class AffinityTerm(View, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()

    def selects(self, owner_namespace: str, namespace: str, namespace_labels: Labels, labels: Labels) -> bool:
        """Whether this term, of a pod in `owner_namespace`, selects a pod with the given namespace and labels."""
        if self.label_selector is None or not self.label_selector.matches(labels):
            return False
        if self.namespace_selector is None:
            return namespace in (self.namespaces or (owner_namespace,))
        return namespace in self.namespaces or self.namespace_selector.matches(namespace_labels)


class PreferredTerm(View, frozen=True):
    weight: Int32 = 0
    pod_affinity_term: AffinityTerm = AffinityTerm()


class PodAffinity(View, frozen=True):
    required: tuple[AffinityTerm, ...] = field(default=(), name=REQUIRED)
    preferred: tuple[PreferredTerm, ...] = field(default=(), name=_PREFERRED)


class Present(View, frozen=True):
    """A field of which only the presence matters."""


class PreferredNodeTerm(View, frozen=True):
    weight: Int32 = 0
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(View, frozen=True):
    required: NodeSelector | None = field(default=None, name=REQUIRED)
    preferred: tuple[PreferredNodeTerm, ...] = field(default=(), name=_PREFERRED)


class Affinity(View, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()

    @property
    def preferred_terms(self) -> list[tuple[int, AffinityTerm]]:
        """The preferred pod affinity terms with their weights, which are negative for anti-affinity."""
        kinds = ((1, self.pod_affinity), (-1, self.pod_anti_affinity))
        return [
            (sign * preferred_term.weight, preferred_term.pod_affinity_term)
            for sign, kind in kinds
            for preferred_term in kind.preferred
        ]

    @property
    def scored_terms(self) -> list[tuple[int, AffinityTerm]]:
        """The terms by which a bound pod draws or repels other pods."""
        return [*((1, term) for term in self.pod_affinity.required), *self.preferred_terms]


class SpreadConstraint(View, frozen=True):
    max_skew: Int32 = 0
    topology_key: str = ""
    when_unsatisfiable: str = ""
    label_selector: LabelSelector | None = None
    min_domains: Int32 | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class Named(View, frozen=True):
    name: str = ""


class PodResourceClaim(View, frozen=True):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class SchedulingGroup(View, frozen=True):
    pod_group_name: str = ""


class WorkloadReference(View, frozen=True):
    name: str = ""
    pod_group: str = ""


class PodSpec(View, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    stated_resources: Requirements | None = field(default=None, name="resources")  # even {} decides the QoS class
    overhead: Resources = {}
    node_name: str = ""
    node_selector: Labels = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    host_network: bool = False
    priority: Int32 | None = None
    priority_class_name: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = ""
    resource_claims: tuple[PodResourceClaim, ...] = ()
    preemption_policy: str = ""
    scheduling_gates: tuple[Named, ...] = ()
    active_deadline_seconds: Int64 | None = None  # a quota scope reads this
    host_users: bool = True
    scheduling_group: SchedulingGroup | None = None
    workload_ref: WorkloadReference | None = None  # what 1.35 calls the schedulingGroup

    @property
    def is_in_gang(self) -> bool:
        return bool(self.scheduling_group or self.workload_ref)

    @property
    def restarts_all_containers(self) -> bool:
        rules = (
            rule for container in self.containers + self.init_containers for rule in container.restart_policy_rules
        )
        return any(rule.action == "RestartAllContainers" for rule in rules)

    @property
    def resources(self) -> Requirements:
        return self.stated_resources or _NO_REQUIREMENTS

    @property
    def has_default_scheduler(self) -> bool:
        return self.scheduler_name in ("", "default-scheduler")

    @property
    def hard_spread(self) -> list[SpreadConstraint]:
        return [
            constraint
            for constraint in self.topology_spread_constraints
            if constraint.when_unsatisfiable == "DoNotSchedule"
        ]

    def host_ports(self, *, of_sidecars: bool) -> tuple[HostPort, ...]:
        sidecars = [container for container in self.init_containers if of_sidecars and container.is_sidecar]
        return tuple(
            HostPort(port.protocol or "TCP", port.host_port, port.host_ip or ANY_ADDRESS)
            for container in (*self.containers, *sidecars)
            for port in container.ports
            if port.host_port > 0
        )


class ActualResources(View, frozen=True):
    requests: Resources = {}


class ContainerStatus(View, frozen=True):
    name: str = ""
    resources: ActualResources | None = None
    allocated_resources: Resources = {}


class PodCondition(View, frozen=True):
    type: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None
    status: str | bool = ""  # YAML reads False without quotes as a boolean


class PodStatus(View, frozen=True):
    phase: str = ""
    nominated_node_name: str = ""
    conditions: tuple[PodCondition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: ActualResources | None = None
    allocated_resources: Resources = {}


class PodMeta(Meta, frozen=True):
    generation: int = 1  # above 1 once the spec has been edited, as by an in-place resize


class Pod(Object, frozen=True):
    metadata: PodMeta = PodMeta()
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


# What follows is read from templates only: running pods have passed admission, so decoding it for them would be waste.


class Capabilities(View, frozen=True):
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class SecurityProfile(View, frozen=True):
    type: str = ""


class SecurityContext(View, frozen=True):
    privileged: bool = False
    allow_privilege_escalation: bool | None = None
    run_as_non_root: bool | None = None
    run_as_user: Int64 | None = None
    proc_mount: str = "Default"
    capabilities: Capabilities = Capabilities()
    seccomp_profile: SecurityProfile | None = None
    app_armor_profile: SecurityProfile | None = None
    se_linux_options: SecurityProfile | None = None
    sysctls: tuple[Named, ...] = ()


class VolumeMount(View, frozen=True):
    bind_mount_options: tuple[str, ...] = ()


class TemplateContainer(Container, frozen=True):
    security_context: SecurityContext = SecurityContext()
    volume_mounts: Annotated[tuple[VolumeMount, ...], msgspec.Meta(extra={"limit": 10_000})] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.volume_mounts:  # only those with options bear on the fit
            force_setattr(
                self,
                "volume_mounts",
                tuple(volume_mount for volume_mount in self.volume_mounts if volume_mount.bind_mount_options),
            )


class TemplateSpec(PodSpec, frozen=True):
    containers: tuple[TemplateContainer, ...] = ()
    init_containers: tuple[TemplateContainer, ...] = ()
    security_context: SecurityContext = SecurityContext()
    host_pid: bool = field(default=False, name="hostPID")
    host_ipc: bool = field(default=False, name="hostIPC")


class Template(View, frozen=True):
    metadata: Meta = Meta()
    spec: TemplateSpec = TemplateSpec()

    @property
    def names_gang(self) -> bool:
        """Whether it names a group that Volcano, coscheduling or Kubernetes itself may place as a whole."""
        meta = self.metadata
        return bool(meta.annotations.volcano_group or COSCHEDULING_GROUP in meta.labels or self.spec.is_in_gang)
