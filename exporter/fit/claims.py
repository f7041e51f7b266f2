"""Looks up a pod's claims once for all volume filters, failing the pod as their PreFilter steps do."""

from __future__ import annotations

from dataclasses import dataclass, field

from exporter.admission.classes import storage_class_name
from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.fit.rules import PodUnschedulableError, Reason
from exporter.model.kinds import PVCS, PVS, STORAGE_CLASSES
from exporter.model.pod import PodSpec
from exporter.model.volumes import PersistentVolume, PersistentVolumeClaim, StorageClass

UNBOUND_IMMEDIATE = "pod has unbound immediate PersistentVolumeClaims"


@dataclass(frozen=True)
class Unbound:
    claim: PersistentVolumeClaim
    class_name: str
    storage_class: StorageClass
    per_copy: bool  # made anew for each copy, rather than shared by all


@dataclass
class PodClaims:
    shared: list[PersistentVolumeClaim] = field(default_factory=list)
    bound: list[PersistentVolume] = field(default_factory=list)
    unbound: list[Unbound] = field(default_factory=list)


def unavailable(text: str) -> PodUnschedulableError:
    return PodUnschedulableError(Reason("ClaimUnavailable", text))


def _unbound(claim: PersistentVolumeClaim, snapshot: Snapshot, diagnostics: Diagnostics, *, per_copy: bool) -> Unbound:
    diagnostics.require_kind(STORAGE_CLASSES)
    diagnostics.require_kind(PVS)
    name = storage_class_name(claim, snapshot)
    return Unbound(claim, name, snapshot[STORAGE_CLASSES].get(name) or StorageClass(), per_copy)


def _existing(names: list[str], namespace: str, snapshot: Snapshot) -> list[PersistentVolumeClaim]:
    claims = []
    for name in names:
        claim = snapshot[PVCS].get(name, namespace)
        if claim is None:
            raise unavailable(f'persistentvolumeclaim "{name}" not found')
        claims.append(claim)
    for claim in claims:
        subject = f'persistentvolumeclaim "{claim.metadata.name}"'
        if claim.status.phase == "Lost":
            raise unavailable(f'{subject} bound to non-existent persistentvolume "{claim.spec.volume_name}"')
        if claim.metadata.deletion_timestamp:
            raise unavailable(f"{subject} is being deleted")
    return claims


def resolve_claims(namespace: str, spec: PodSpec, snapshot: Snapshot, diagnostics: Diagnostics) -> PodClaims:
    claims = PodClaims()
    names = [mounted.persistent_volume_claim.claim_name for mounted in spec.volumes if mounted.persistent_volume_claim]
    if names and diagnostics.require_kind(PVCS):
        claims.shared = _existing(list(dict.fromkeys(names)), namespace, snapshot)
    for claim in claims.shared:
        if not claim.is_bound:
            unbound = _unbound(claim, snapshot, diagnostics, per_copy=False)
            if STORAGE_CLASSES in snapshot.unreadable:
                continue
            if claim.spec.volume_name or not unbound.storage_class.waits_for_consumer:
                raise unavailable(UNBOUND_IMMEDIATE)
            claims.unbound.append(unbound)
    for claim in claims.shared:
        if claim.is_bound and diagnostics.require_kind(PVS):
            volume = snapshot[PVS].get(claim.spec.volume_name)
            if volume is None:
                raise unavailable(f'persistentvolume "{claim.spec.volume_name}" not found')
            claims.bound.append(volume)
    for template in (mounted.ephemeral.volume_claim_template for mounted in spec.volumes if mounted.ephemeral):
        unbound = _unbound(template, snapshot, diagnostics, per_copy=True)
        if STORAGE_CLASSES not in snapshot.unreadable:
            claims.unbound.append(unbound)
    return claims
