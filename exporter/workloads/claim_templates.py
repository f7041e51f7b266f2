"""Gives a pod the volumes that its workload's volumeClaimTemplates stand for."""

import dataclasses
from collections.abc import Iterable

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.selectors import as_integer
from exporter.model.volumes import Ephemeral, PersistentVolumeClaim, Volume
from exporter.model.workloads import Workload
from exporter.workloads.revisions import NextPod


def _highest_ordinals(claims: Catalog[PersistentVolumeClaim]) -> dict[tuple[str, str], int]:
    """Return the highest ordinal of the claims named like data-db-2, by namespace and the rest of the name."""
    highest: dict[tuple[str, str], int] = {}
    for namespace, name in claims.qualified_names():
        stem, _, ordinal = name.rpartition("-")
        if (number := as_integer(ordinal)) is not None:
            highest[namespace, stem] = max(number, highest.get((namespace, stem), 0))
    return highest


def highest_ordinals(templates: Iterable[str], namespace: str, workload: str, snapshot: Snapshot) -> tuple[int, ...]:
    """Return, for each claim template, the highest ordinal that has a claim, or -1."""
    return tuple(
        snapshot[kinds.PVCS].derived(_highest_ordinals).get((namespace, f"{name}-{workload}"), -1) for name in templates
    )


def with_claim_templates(pod: NextPod, workload: Workload, snapshot: Snapshot, diagnostics: Diagnostics) -> NextPod:
    """Add each claim template as an ephemeral volume, since each new pod gets a claim of its own."""
    if not (claims := workload.spec.volume_claim_templates):
        return pod
    names, meta, spec = {claim.metadata.name for claim in claims}, workload.metadata, pod.template.spec
    highest = max(highest_ordinals(names, meta.namespace, meta.name, snapshot))
    if diagnostics.require_kind(kinds.PVCS) and highest >= workload.spec.ordinals.start + workload.replicas:
        diagnostics.mark_inexact(
            "the next replicas would reuse claims left by earlier ones, which may tie them to a zone", leans_low=True
        )
    kept = [volume for volume in spec.volumes if volume.name not in names]
    added = [Volume(name=claim.metadata.name, ephemeral=Ephemeral(claim)) for claim in claims]
    return dataclasses.replace(pod, template=replace(pod.template, spec=replace(spec, volumes=(*kept, *added))))
