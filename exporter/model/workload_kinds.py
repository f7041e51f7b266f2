"""Workload kinds of other projects, which are read only when a question needs them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from exporter.model import kinds
from exporter.model.errors import shown
from exporter.model.kinds import Kind
from exporter.model.workloads import Workload, WorkloadRef

WorkloadKind = Kind[Workload]


@dataclass(frozen=True)
class PodSetPaths:
    """Where the objects of a kind have a pod template, and the number of its pods."""

    template: str
    count: str


@dataclass(frozen=True, eq=False)
class FurtherKind(Kind[Workload]):
    """A workload kind that is read only when a question names it. API discovery gives its plural and version."""

    pod_set_paths: tuple[PodSetPaths, ...] = ()  # from --custom-kind

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FurtherKind) and (self.group, self.name.lower()) == (other.group, other.name.lower())

    def __hash__(self) -> int:
        return hash((self.group, self.name.lower()))


def further_kind(name: str, api_version: str, plural: str = "") -> FurtherKind:
    return FurtherKind(name, api_version, plural or f"{name.lower()}s", Workload, namespaced=True, add_on=True)


POD_TEMPLATES = further_kind("PodTemplate", "v1")  # no workload, but a Rollout may take its template from one


CustomKinds = Mapping[FurtherKind, tuple[PodSetPaths, ...]]


def as_described(kind: Kind[Any], custom_kinds: CustomKinds) -> Kind[Any]:
    """Return the kind with the paths by which its objects are to be read, if the user has given any."""
    return (
        replace(kind, pod_set_paths=custom_kinds[kind])
        if isinstance(kind, FurtherKind) and kind in custom_kinds
        else kind
    )


def reference_to(kind: WorkloadKind, name: str) -> WorkloadRef:
    return WorkloadRef(kind.name, name, kind.api_version)


def is_read_on_demand(kind: Kind[Any]) -> bool:
    return isinstance(kind, FurtherKind) or kind is kinds.REPLICATION_CONTROLLERS


def not_installed(kind: Kind[Any]) -> str:
    return f"the cluster has no namespaced kind {shown(kind.name)} in the API group {shown(kind.group)}"


def missing_right(kind: Kind[Any]) -> str:
    rule = f'{{apiGroups: ["{kind.group}"], resources: [{kind.plural}], verbs: [list, watch]}}'
    return (
        f"{kind.resource} could not be listed; add the rule {rule} to the ClusterRole, "
        f"or {kind.resource} to the chart's rbac.workloadKinds"
    )
