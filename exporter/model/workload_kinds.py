"""Which kind a workload's apiVersion and kind name. Any API group may have kinds that create pods."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from exporter.model import kinds
from exporter.model.errors import shown
from exporter.model.kinds import Kind
from exporter.model.workloads import Workload, WorkloadRef

WorkloadKind = Kind[Workload]


@dataclass(frozen=True, eq=False)
class FurtherKind(Kind[Workload]):
    """One that is read only when a question names it. Discovery tells its plural, and the version to ask for."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FurtherKind) and (self.group, self.name.lower()) == (other.group, other.name.lower())

    def __hash__(self) -> int:
        return hash((self.group, self.name.lower()))


def further_kind(name: str, api_version: str, plural: str = "") -> FurtherKind:
    return FurtherKind(name, api_version, plural or f"{name.lower()}s", Workload, namespaced=True, add_on=True)


ROLLOUTS = further_kind("Rollout", "argoproj.io/v1alpha1")
DEPLOYMENT_CONFIGS = further_kind("DeploymentConfig", "apps.openshift.io/v1")
KNATIVE_SERVICES = further_kind("Service", "serving.knative.dev/v1")
POD_TEMPLATES = further_kind("PodTemplate", "v1")  # no workload, but a Rollout may take its template from one
KNOWN_FURTHER_KINDS = (ROLLOUTS, DEPLOYMENT_CONFIGS, KNATIVE_SERVICES, POD_TEMPLATES)

# Those that need no apiVersion.
BY_NAME: dict[str, WorkloadKind] = kinds.WORKLOAD_KINDS | {
    kind.name: kind for kind in (kinds.DAEMON_SETS, kinds.REPLICATION_CONTROLLERS, ROLLOUTS, DEPLOYMENT_CONFIGS)
}
# Through which these make their pods.
CHILD_KINDS = {kinds.DEPLOYMENTS: kinds.REPLICA_SETS, kinds.CRON_JOBS: kinds.JOBS, ROLLOUTS: kinds.REPLICA_SETS}
_KNOWN: dict[WorkloadKind, WorkloadKind] = {kind: kind for kind in KNOWN_FURTHER_KINDS}


def kind_named(reference: WorkloadRef) -> WorkloadKind | None:
    """None for a kind of Kubernetes' own that creates no pods. Other projects' groups have a dot."""
    group, known = reference.api_version.partition("/")[0], BY_NAME.get(reference.kind)
    if "." in group:
        kind = further_kind(reference.kind, f"{group}/{reference.api_version.partition('/')[2] or 'v1'}")
        return _KNOWN.get(kind, kind)
    if reference.kind == POD_TEMPLATES.name and group in ("", "v1"):
        return POD_TEMPLATES
    is_in_core = group == "v1" and known in (kinds.REPLICATION_CONTROLLERS, DEPLOYMENT_CONFIGS)  # as in OpenShift 3
    return known if known and (group in ("", known.group) or is_in_core) else None


def reference_to(kind: WorkloadKind, name: str) -> WorkloadRef:
    return WorkloadRef(kind.name, name, kind.api_version)


def qualified_name(kind: WorkloadKind) -> str:
    """The kind's name, and its group where the name alone does not tell."""
    return kind.name if BY_NAME.get(kind.name) == kind else f"{kind.name}.{kind.group}".rstrip(".")


@lru_cache(maxsize=256)
def kind_qualified_as(text: str) -> WorkloadKind | None:
    name, _, group = text.partition(".")
    return kind_named(WorkloadRef(name, api_version=group))


def is_daemon_set(kind: WorkloadKind) -> bool:
    """OpenKruise has one of its own."""
    return kind.name == kinds.DAEMON_SETS.name


def has_replicas(kind: WorkloadKind) -> bool:
    return not is_daemon_set(kind) and kind not in (kinds.JOBS, kinds.CRON_JOBS, POD_TEMPLATES)


def rolls_out(kind: Kind[Any]) -> bool:
    """Whether a change to its template replaces its pods."""
    return kind in (kinds.DEPLOYMENTS, kinds.STATEFUL_SETS, kinds.DAEMON_SETS) or isinstance(kind, FurtherKind)


def is_read_on_demand(kind: Kind[Any]) -> bool:
    return isinstance(kind, FurtherKind) or kind is kinds.REPLICATION_CONTROLLERS


def has_unknown_controller(kind: WorkloadKind | None) -> bool:
    return isinstance(kind, FurtherKind) and kind not in _KNOWN


def kinds_behind(kind: WorkloadKind) -> list[WorkloadKind]:
    """The kind, and those through which it may make its pods or take its template."""
    if kind == ROLLOUTS:
        return [kind, kinds.REPLICA_SETS, kinds.DEPLOYMENTS, POD_TEMPLATES]
    if has_unknown_controller(kind):
        return [kind, kinds.DEPLOYMENTS, kinds.REPLICA_SETS, kinds.STATEFUL_SETS, kinds.JOBS]
    return [kind, CHILD_KINDS[kind]] if kind in CHILD_KINDS else [kind]


def not_installed(kind: Kind[Any]) -> str:
    return f"the cluster has no namespaced kind {shown(kind.name)} in the API group {shown(kind.group)}"


def missing_right(kind: Kind[Any]) -> str:
    rule = f'{{apiGroups: ["{kind.group}"], resources: [{kind.plural}], verbs: [list, watch]}}'
    return (
        f"{kind.resource} may not be listed; add the rule {rule} to the ClusterRole, "
        f"or {kind.resource} to the chart's rbac.workloadKinds"
    )
