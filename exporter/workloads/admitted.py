"""Admits the pods of workloads, and keeps them in a compact form."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from msgspec.structs import replace

from exporter.admission.chain import Admitted, before_quota
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.quota import PodCharge
from exporter.cluster.labels import unpack_labels
from exporter.cluster.shapes import Shape, ShapeSource, without_requests
from exporter.cluster.snapshot import Snapshot
from exporter.fit.candidate import Candidate
from exporter.model.meta import View, pack, unpack
from exporter.model.pod import TemplateSpec
from exporter.model.requests import effective_requests
from exporter.model.selectors import LabelSelector
from exporter.schema.pod_template import check_comparisons, check_spec
from exporter.workloads.adapter import Adapter
from exporter.workloads.demand import (
    Demand,
    demand_of,
    diagnostics_of_pod_set,
    pod_sets_to_count,
)
from exporter.workloads.revisions import NextPod

_NO_FINDINGS = Diagnostics()


class _StoredPod(View, frozen=True):
    spec: TemplateSpec
    owner: str
    owner_selector: LabelSelector | None


class AdmittedPod(NamedTuple):
    """A workload's next pod as the API server would store it, before quota. It is packed, since thousands are kept."""

    packed: bytes
    packed_labels: bytes
    # Equal for pods whose room differs only by the amounts that they request. Empty if other pods' labels play a part.
    family: bytes
    requests: Mapping[str, int]
    charge: PodCharge | None  # None if the pod brings claims
    refusal: str | None
    refused_by: str
    diagnostics: Diagnostics

    def candidate(self, namespace: str) -> Candidate:
        pod = unpack(self.packed, _StoredPod)
        labels = unpack_labels(self.packed_labels)
        return Candidate(namespace, labels, pod.spec, dict(self.requests), pod.owner, pod.owner_selector)


class AdmittedPodSet(NamedTuple):
    demand: Demand
    diagnostics: Diagnostics  # about the demand
    is_batch: bool
    pods: tuple[AdmittedPod, ...]


def _kept(diagnostics: Diagnostics) -> Diagnostics:
    return diagnostics if diagnostics.doubts or diagnostics.notes else _NO_FINDINGS


def _family(spec: TemplateSpec, snapshot: Snapshot) -> bytes:
    shape = Shape.of(ShapeSource(spec := replace(spec, volumes=())), b"") if not _has_claims(spec) else None
    if shape is None or shape.has_inter_pod_rules or snapshot.config.schedulers.spread_by_default:
        return b""
    rest = without_requests(spec), sorted(shape.requests), shape.ports_with_sidecars, spec.preemption_policy
    return _shared(blake2b(pack((*rest, spec.host_network)), digest_size=16).digest())


def _has_claims(spec: TemplateSpec) -> bool:
    return bool(spec.resource_claims) or any(volume.is_scheduled for volume in spec.volumes)


@lru_cache(maxsize=1_024)
def _shared(family: bytes) -> bytes:
    """Return one object for equal values, which saves memory."""
    return family


@lru_cache(maxsize=1_024)
def _shared_requests(*requests: tuple[str, int]) -> Mapping[str, int]:
    return dict(requests)


def checked_next_pods(adapter: Adapter, diagnostics: Diagnostics, *, is_stored: bool = True) -> list[NextPod]:
    """Return the workload's next pods, ready for admission. Raises InputError for a template that makes no sense."""
    pods = adapter.next_pods(diagnostics)
    for pod in pods:
        check_spec(pod.template.spec, f"{adapter.kind.name} {adapter.name}: template.spec")
        check_comparisons(pod.template.spec, adapter.snapshot.version, is_stored=is_stored)
    return [pod.named(adapter.namespace, adapter.name) for pod in pods]


def admit_pod(
    pod: NextPod, controller: tuple[str, LabelSelector | None], snapshot: Snapshot, diagnostics: Diagnostics
) -> Iterator[AdmittedPod]:
    """Yield the pod as it would be stored. There are several where webhooks have made the workload's pods differ."""
    for admitted in map(pod.unless_refused, before_quota(pod.template, snapshot, diagnostics, pod.siblings)):
        yield as_admitted_pod(admitted, controller, snapshot)


def as_admitted_pod(
    admitted: Admitted, controller: tuple[str, LabelSelector | None], snapshot: Snapshot
) -> AdmittedPod:
    spec = admitted.spec
    return AdmittedPod(
        pack(_StoredPod(spec, *controller)),
        pack(admitted.labels),
        b"" if admitted.refusal else _family(spec, snapshot),
        _shared_requests(*effective_requests(spec).items()),
        None if _has_claims(spec) else PodCharge.of(spec),
        admitted.refusal,
        admitted.refused_by,
        _kept(admitted.diagnostics),
    )


def admit_next_pods(adapter: Adapter, *, of_new_revision: bool = False) -> tuple[AdmittedPod, ...]:
    diagnostics = Diagnostics(adapter.snapshot.unreadable)
    pods = checked_next_pods(adapter, diagnostics)
    return tuple(
        admitted
        for pod in (map(NextPod.of_new_revision, pods) if of_new_revision else pods)
        for admitted in admit_pod(pod, adapter.controller_of(pod), adapter.snapshot, diagnostics)
    )


def admit_workload(adapter: Adapter) -> tuple[AdmittedPodSet, ...]:
    def admitted(pod_set: Adapter) -> AdmittedPodSet:
        diagnostics = diagnostics_of_pod_set(pod_set, pod_sets, of_workload)
        demand = demand_of(pod_set, diagnostics)
        return AdmittedPodSet(demand, _kept(diagnostics), pod_set.is_batch, admit_next_pods(pod_set))

    pod_sets = pod_sets_to_count(adapter, of_workload := Diagnostics(adapter.snapshot.unreadable))
    return tuple(map(admitted, pod_sets))
