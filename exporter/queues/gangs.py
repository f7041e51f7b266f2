"""The PodGroups of Volcano, coscheduling and Kubernetes itself."""

from __future__ import annotations

from typing import Any, NamedTuple

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.pods import PodTable
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import shown
from exporter.model.gangs import COSCHEDULING_GROUP, VOLCANO, PodGroup, PodGroupSpec
from exporter.model.kinds import Kind
from exporter.model.meta import Meta
from exporter.model.missing import MissingData, UnknownReason
from exporter.model.pod import PodSpec

DEFAULT_VOLCANO_QUEUE = "default"


class Gang(NamedTuple):
    min_member: int = 1  # the fewest pods that are bound together
    volcano_queue: str = ""
    topology_key: str = ""  # all its pods go to one domain of it


def named_group(meta: Meta, spec: PodSpec) -> tuple[Kind[Any], str] | None:
    if name := meta.annotations.volcano_group:
        return kinds.VOLCANO_POD_GROUPS, name
    if name := meta.labels.get(COSCHEDULING_GROUP, ""):
        return kinds.COSCHEDULING_POD_GROUPS, name
    if spec.scheduling_group:
        return kinds.POD_GROUPS, spec.scheduling_group.pod_group_name
    return (kinds.GANG_WORKLOADS, spec.workload_ref.name) if spec.workload_ref else None


def is_in_pod_group(table: PodTable, row: int) -> bool:
    return table.shape_of(row).is_in_group or COSCHEDULING_GROUP in table.labels_of(row)[1]


def _group_of(kind: Kind[Any], name: str, namespace: str, spec: PodSpec, snapshot: Snapshot) -> PodGroupSpec | None:
    found = snapshot[kind].get(name, namespace)
    if found is None or isinstance(found, PodGroup):
        return found.spec if found else None
    policies = {group.name: group.policy for group in found.spec.pod_groups}
    policy = policies.get(spec.workload_ref.pod_group) if spec.workload_ref else None
    return PodGroupSpec(scheduling_policy=policy) if policy else None


def gang_of(meta: Meta, spec: PodSpec, snapshot: Snapshot, diagnostics: Diagnostics) -> Gang | None:
    """Return the gang that a pod is in; None if it names no group, or one whose pods are placed one by one."""
    if not (named := named_group(meta, spec)):
        return None
    kind, name = named
    if not diagnostics.require_kind(kind):
        return Gang()
    if (group := _group_of(kind, name, meta.namespace, spec, snapshot)) is None:
        missing = (
            f"the pods name the group {shown(name)}, which is not among the {kind.resource}, so they would wait for it"
        )
        diagnostics.mark_inexact(MissingData(missing, reason=UnknownReason.QUEUE))
        return Gang()
    if kind is kinds.VOLCANO_POD_GROUPS:
        return Gang(group.min_member, group.queue or DEFAULT_VOLCANO_QUEUE)
    if kind is kinds.COSCHEDULING_POD_GROUPS:
        return Gang(group.min_member)
    gang, keys = group.scheduling_policy.gang, group.scheduling_constraints.topology
    return Gang(gang.min_count, topology_key=keys[0].key if keys else "") if gang else None


def gang_of_operator(meta: Meta, spec: PodSpec) -> Gang:
    """Return the gang of a job whose controller makes the PodGroup."""
    is_volcanos = spec.scheduler_name == VOLCANO
    return Gang(volcano_queue=(meta.annotations.volcano_queue or DEFAULT_VOLCANO_QUEUE) if is_volcanos else "")
