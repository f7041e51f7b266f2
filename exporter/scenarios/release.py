"""Applies a release's manifests over the cluster, as a what-if. Its pods come later."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from exporter.admission.classes import storage_class_name
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.quota import charged_for_claim, claim_refusal
from exporter.admission.quota_usage import with_usage
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.storage import bound_before_scheduling, may_be_zonal
from exporter.model import kinds
from exporter.model.autoscaling import Condition, NodePool, NodePoolStatus
from exporter.model.budgets import BudgetStatus
from exporter.model.devices import ResourceClaimStatus
from exporter.model.errors import NotFoundError, shown
from exporter.model.kinds import Kind
from exporter.model.meta import Annotations
from exporter.model.objects import QuotaStatus
from exporter.model.pod_autoscalers import VPAStatus
from exporter.model.volumes import ClaimReference, DatedMeta, PersistentVolumeClaim, Phase, StorageClass
from exporter.model.workloads import Workload
from exporter.schema.pod_template import check_comparisons
from exporter.trials.demands import HookPhase
from exporter.workloads.adapters import adapt, adapter_of, has_replicas
from exporter.workloads.adapters.argo_rollout import ROLLOUTS
from exporter.workloads.adapters.job import is_same_job
from exporter.workloads.adapters.other_kind import OtherKindAdapter
from exporter.workloads.demand import autoscalers_by_target
from exporter.workloads.naming import WorkloadKey

APPLIED_POOLS = (kinds.NODE_POOLS, kinds.CAPACITY_POOLS)
APPLIED_KINDS = (
    *APPLIED_POOLS,
    *(kinds.NAMESPACES, kinds.LIMIT_RANGES, kinds.QUOTAS, kinds.PRIORITY_CLASSES, kinds.RUNTIME_CLASSES),
    *(kinds.STORAGE_CLASSES, kinds.CSI_DRIVERS, kinds.PVS, kinds.PVCS, kinds.HPAS, kinds.VPAS, kinds.BUDGETS),
    *(kinds.DEVICE_CLASSES, kinds.CLAIM_TEMPLATES, kinds.RESOURCE_CLAIMS, kinds.SERVICES),
    *(kind for kind in kinds.QUEUE_KINDS if kind is not kinds.KUEUE_WORKLOADS),
)
_NEWEST = "9999"  # a creationTimestamp: of several default classes, the newest is used


class Manifest(NamedTuple):
    key: WorkloadKey
    workload: Workload  # a Pod is given as a workload of one
    phase: HookPhase = HookPhase.MAIN
    is_hook: bool = False  # so that it is made anew, whatever has its name


@dataclass
class Release:
    workloads: list[Manifest] = field(default_factory=list)
    objects: dict[Kind[Any], list[Any]] = field(default_factory=dict)  # of APPLIED_KINDS
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # about what it may run, and is not counted

    @property
    def is_empty(self) -> bool:
        return not (self.workloads or self.objects or self.doubts)

    @property
    def pools(self) -> list[str]:
        """The NodePools and CapacityPools that it applies, each as KIND NAME."""
        return [f"{kind.name} {pool.metadata.name}" for kind in APPLIED_POOLS for pool in self.objects.get(kind, ())]

    @property
    def is_of_pools_alone(self) -> bool:
        return not (self.workloads or self.doubts) and all(kind in APPLIED_POOLS for kind in self.objects)


def _node_pool(manifest: NodePool, snapshot: Snapshot, diagnostics: Diagnostics) -> NodePool:
    """Return a NodePool with its status, which only Karpenter writes. The status has what its limits have used up."""
    name = manifest.metadata.name
    if stored := snapshot[kinds.NODE_POOLS].get(name):
        return replace(stored, spec=manifest.spec)
    if snapshot.pool_sources.is_incomplete(kinds.NODE_POOLS):  # it may exist, so its pool stays unknown
        return replace(manifest, status=NodePoolStatus())
    diagnostics.note(f"the cluster has no NodePool {name}; it is assumed to be new, and to become Ready")
    return replace(manifest, status=NodePoolStatus((Condition("Ready", "True"),)))


def _merged(kind: Kind[Any], obj: Any, snapshot: Snapshot, diagnostics: Diagnostics) -> Any:
    """What is stored once the manifest is applied."""
    if kind is kinds.NODE_POOLS:
        return _node_pool(obj, snapshot, diagnostics)
    stored = snapshot[kind].get(obj.metadata.name, obj.metadata.namespace)
    if kind in (kinds.PVS, kinds.PVCS, kinds.RESOURCE_CLAIMS) and stored:
        return stored
    if kind is kinds.NAMESPACES and stored:
        labels, annotations = (
            getattr(stored.metadata, field_name) | getattr(obj.metadata, field_name)
            for field_name in ("labels", "annotations")
        )
        return replace(stored, metadata=replace(stored.metadata, labels=labels, annotations=annotations))
    if kind is kinds.RESOURCE_CLAIMS:
        return replace(obj, status=ResourceClaimStatus())
    if kind in (kinds.STORAGE_CLASSES, kinds.DEVICE_CLASSES):
        created = stored.metadata.creation_timestamp if stored else _NEWEST
        return replace(obj, metadata=replace(obj.metadata, creation_timestamp=created))
    if kind is kinds.VPAS:  # its recommendation is the cluster's
        return replace(stored, spec=obj.spec) if stored else replace(obj, status=VPAStatus())
    if kind in (kinds.CLUSTER_QUEUES, kinds.VOLCANO_QUEUES) and stored:  # their status has the usage
        return replace(stored, spec=obj.spec)
    if kind is kinds.QUOTAS:
        return replace(obj, status=stored.status if stored and stored.spec == obj.spec else QuotaStatus())
    if kind is kinds.BUDGETS:
        return replace(
            obj, status=stored.status if stored and stored.spec.selector == obj.spec.selector else BudgetStatus()
        )
    return replace(obj, status=Phase("Available")) if kind is kinds.PVS else obj


def _fill_in_quotas(what_if: WhatIf) -> None:
    snapshot = what_if.snapshot
    stale = [quota for quota in snapshot[kinds.QUOTAS] if quota.spec.hard and quota.spec.hard != quota.status.hard]
    if stale:
        what_if.create(kinds.QUOTAS, (with_usage(quota, snapshot) for quota in stale))


def _create_claims(what_if: WhatIf, claims: list[PersistentVolumeClaim], diagnostics: Diagnostics) -> None:
    """A claim that a quota refuses is not created, and the pods that mount it find that out."""
    for claim in claims:
        snapshot, meta = what_if.snapshot, claim.metadata
        if snapshot[kinds.PVCS].get(meta.name, meta.namespace):
            continue
        if refusal := claim_refusal(claim, snapshot):
            diagnostics.note(f"the API server refuses claim {meta.namespace}/{meta.name}: {refusal}")
            continue
        name, annotations = storage_class_name(claim, snapshot), Annotations()
        storage_class = snapshot[kinds.STORAGE_CLASSES].get(name) or StorageClass(DatedMeta(name))
        volume = snapshot[kinds.PVS].get(claim.spec.volume_name)
        if volume and volume.spec.claim_ref in (None, ClaimReference(meta.namespace, meta.name)):
            annotations = Annotations(bind_completed="yes")
            what_if.create(kinds.PVS, [replace(volume, status=Phase("Bound"))])
        elif not storage_class.waits_for_consumer:
            # The scheduler would wait for the volume. Here it is made when the first pod is placed.
            what_if.create(kinds.STORAGE_CLASSES, [replace(storage_class, volume_binding_mode="WaitForFirstConsumer")])
            if storage_class.provisions and may_be_zonal(storage_class, snapshot):
                diagnostics.mark_inexact(bound_before_scheduling(name))
        spec = replace(claim.spec, storage_class_name=name)
        what_if.create(kinds.PVCS, [PersistentVolumeClaim(replace(meta, annotations=annotations), spec)])
        what_if.create(kinds.QUOTAS, charged_for_claim(claim, snapshot))


def _as_stored(manifest: Manifest, snapshot: Snapshot) -> Workload:
    """Return the workload as it is once it has been applied, and its autoscaler has acted.

    A manifest without replicas keeps those that run, and a Job that is applied again keeps its progress.
    """
    key, workload, stored = manifest.key, manifest.workload, manifest.key.stored_in(snapshot)
    if stored:
        owners = workload.metadata.owner_references or stored.metadata.owner_references
        workload = replace(workload, metadata=replace(workload.metadata, owner_references=owners))
    is_job = stored and (key.workload_kind is kinds.JOBS or stored.has_ended)
    if stored and is_job and not manifest.is_hook and is_same_job(stored, workload):
        return stored if stored.has_ended else replace(workload, status=stored.status)
    if not (key.workload_kind and has_replicas(key.workload_kind)):
        return workload
    adapter = adapt(key.workload_kind, workload, snapshot)
    workload, written = adapter.workload, adapter.replicas_to_scale_from()
    replicas = (stored or workload).replicas if written is None else written
    if (autoscaler := autoscalers_by_target(snapshot[kinds.HPAS]).get(key)) and autoscaler.scales_from(replicas):
        replicas = max(replicas, autoscaler.spec.min_replicas, stored.replicas if stored else 0)
        replicas = min(replicas, autoscaler.spec.max_replicas)
    return replace(workload, spec=replace(workload.spec, replicas=replicas))


def with_policies(release: Release, cluster: Snapshot, diagnostics: Diagnostics) -> Snapshot:
    """The cluster with everything but the release's workloads, and with each quota's usage known."""
    what_if = WhatIf(cluster)
    for kind, objects in release.objects.items():
        if kind is not kinds.PVCS:
            what_if.create(kind, (_merged(kind, obj, cluster, diagnostics) for obj in objects))
    _fill_in_quotas(what_if)
    _create_claims(what_if, release.objects.get(kinds.PVCS, []), diagnostics)
    known = what_if.snapshot[kinds.NAMESPACES].names()
    for name in (
        sorted({manifest.key.namespace for manifest in release.workloads}.difference(known))
        if "default" in known
        else ()
    ):
        diagnostics.note(f"there is no namespace {shown(name)}; it is assumed to be new, with no quota or defaults")
    return what_if.snapshot


def _borrowers(manifests: dict[WorkloadKey, Manifest], snapshot: Snapshot) -> Iterator[tuple[WorkloadKey, Manifest]]:
    """The cluster's Rollouts that take their template from one of these, and so are updated with it."""
    for workload in snapshot[ROLLOUTS]:
        meta, reference = workload.metadata, workload.spec.workload_ref
        if reference and (lender := manifests.get(WorkloadKey(meta.namespace, reference.kind, reference.name))):
            key = WorkloadKey(meta.namespace, ROLLOUTS.name, meta.name)
            yield key, Manifest(key, workload.with_template_of(lender.workload))


def doubts_about_replicas(release: Release, snapshot: Snapshot) -> Iterator[str]:
    """Name the new workloads of unknown kinds that do not say how many pods they run, or not in the usual field."""
    for key, workload, *_ in release.workloads:
        if (kind := key.workload_kind) and adapter_of(kind) is OtherKindAdapter and workload.spec.replicas is None:
            is_scaled = key in autoscalers_by_target(snapshot[kinds.HPAS])
            if not (is_scaled or key.known_in(snapshot)):
                yield (
                    f"{kind.name} {key.name} has no spec.replicas, so only one of its pods is counted. "
                    "Give the path of its count with --custom-kind"
                )


def manifests_of(release: Release, snapshot: Snapshot) -> dict[WorkloadKey, Manifest]:
    """Return a release's workloads, and those whose autoscaler alone it changes. `snapshot` has its policies."""
    manifests = {manifest.key: manifest for manifest in release.workloads}
    for key, manifest in manifests.items():
        check_comparisons(
            manifest.workload.template.spec, snapshot.version, f"{key.kind} {key.name}: ", is_stored=False
        )
    manifests = dict(_borrowers(manifests, snapshot)) | manifests
    own = {(hpa.metadata.namespace, hpa.metadata.name) for hpa in release.objects.get(kinds.HPAS, ())}
    for key, autoscaler in autoscalers_by_target(snapshot[kinds.HPAS]).items() if own else ():
        if (key.namespace, autoscaler.metadata.name) in own and key not in manifests:
            if (stored := key.known_in(snapshot)) is None:
                raise NotFoundError(
                    f"HorizontalPodAutoscaler {autoscaler.metadata.name} scales {key.label}, "
                    f"which is neither in the manifests nor in namespace {key.namespace}"
                )
            manifests[key] = Manifest(key, stored)
    return {key: manifest._replace(workload=_as_stored(manifest, snapshot)) for key, manifest in manifests.items()}
