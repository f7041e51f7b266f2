"""How many copies the namespace's ResourceQuotas admit, and OpenShift's ClusterResourceQuotas."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from exporter.admission.classes import storage_class_name
from exporter.admission.device_quota import costs_of_new_claims
from exporter.admission.diagnostics import Diagnostics, RefusedError
from exporter.cluster.catalog import Catalog
from exporter.cluster.devices.pod_claims import extended_resources
from exporter.cluster.snapshot import Snapshot
from exporter.model.devices import IMPLICIT_RESOURCE
from exporter.model.features import EMPTY_POD_LEVEL_IGNORED
from exporter.model.kinds import (
    CLUSTER_QUOTAS,
    NAMESPACES,
    PRIORITY_CLASSES,
    QUOTAS,
    STORAGE_CLASSES,
)
from exporter.model.objects import ChargedNamespace, ClusterResourceQuota, Namespace, QuotaSpec, ResourceQuota, Scope
from exporter.model.pod import PodSpec
from exporter.model.quantity import INT64_MAX, Quantity, Resources, Style, parse_stored_quantity
from exporter.model.requests import added, is_extended, of_pod
from exporter.model.selectors import Requirement
from exporter.model.version import Version
from exporter.model.volumes import PersistentVolumeClaim

_ONE = Quantity(1000)
_COMPUTE = ("cpu", "memory", "ephemeral-storage")
_MUST_BE_STATED = {f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in ("cpu", "memory")}


@dataclass(frozen=True)
class Allowance:
    copies: int
    refusal: str  # of the copy after those
    quota: str = ""  # NAMESPACE/NAME, or the name of a ClusterResourceQuota; empty where that is not known
    refuses_replacements: bool = False  # even of a pod that has been deleted, as when the usage is over the limit

    @property
    def wants_requests(self) -> bool:
        """Whether a container lacks a request or a limit that the quota counts, so that no larger quota would help."""
        return ": must specify " in self.refusal


def name_of(quota: ResourceQuota) -> str:
    return f"{quota.metadata.namespace}/{quota.metadata.name}".removeprefix("/")


def _charges(requests: Resources, limits: Resources) -> Resources:
    charges = {"pods": _ONE, "count/pods": _ONE}
    for name, amount in requests.items():
        if name in _COMPUTE or name.startswith("hugepages-"):
            charges[name] = charges[f"requests.{name}"] = amount
        elif is_extended(name) or name.startswith(IMPLICIT_RESOURCE):
            charges[f"requests.{name}"] = amount
    return charges | {f"limits.{name}": amount for name, amount in limits.items() if name in _COMPUTE}


def pod_cost(spec: PodSpec) -> Resources:
    limits = of_pod(spec, "limits")
    overhead_on_limits = {name: amount for name, amount in spec.overhead.items() if limits.get(name)}
    return _charges(added(of_pod(spec, "requests"), spec.overhead), added(limits, overhead_on_limits))


def claim_cost(claim: PersistentVolumeClaim, snapshot: Snapshot) -> Resources:
    own = {"persistentvolumeclaims": _ONE, "requests.storage": claim.spec.size}
    name = storage_class_name(claim, snapshot)
    by_class = {f"{name}.storageclass.storage.k8s.io/{key}": amount for key, amount in own.items() if name}
    return own | by_class | {"count/persistentvolumeclaims": _ONE}


def is_best_effort(spec: PodSpec, version: Version) -> bool:
    stated = [container.resources for container in spec.containers + spec.init_containers]
    is_empty = not (spec.resources.requests or spec.resources.limits)
    if spec.stated_resources and not (is_empty and version.has(EMPTY_POD_LEVEL_IGNORED)):
        stated = [spec.stated_resources]
    return not any(
        requirements.requests.get(name) or requirements.limits.get(name)
        for requirements in stated
        for name in ("cpu", "memory")
    )


def in_scope(scope: Scope, spec: PodSpec, version: Version, diagnostics: Diagnostics) -> bool:
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return is_best_effort(spec, version) == (scope.scope_name == "BestEffort")
        case "PriorityClass":
            diagnostics.require_kind(PRIORITY_CLASSES)
            return Requirement("", scope.operator, scope.values).accepts(spec.priority_class_name or None)
        case "CrossNamespacePodAffinity":
            return any(
                term.namespaces or term.namespace_selector
                for affinity in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
                for term in (
                    *affinity.required,
                    *(preferred_term.pod_affinity_term for preferred_term in affinity.preferred),
                )
            )
    return False


def scopes_of(spec: QuotaSpec) -> list[Scope]:
    return [*map(Scope, spec.scopes), *spec.scope_selector.match_expressions]


def _unstated(quota: ResourceQuota, spec: PodSpec) -> str | None:
    if spec.resources.requests or spec.resources.limits:
        return None
    containers = spec.containers + spec.init_containers
    stated = [
        (container.name, _charges(container.resources.requests, container.resources.limits)) for container in containers
    ]
    complaints = [
        f"{key} for: {','.join(names)}"
        for key in sorted(_MUST_BE_STATED & quota.status.hard.keys())
        if (names := sorted(name for name, charges in stated if key not in charges))
    ]
    return f"failed quota: {quota.metadata.name}: must specify {'; '.join(complaints)}" if complaints else None


def _is_about_pods(key: str) -> bool:
    name = key.removeprefix("requests.").removeprefix("limits.")
    extended = key.startswith("requests.") and is_extended(name)
    return key in ("pods", "count/pods") or name in _COMPUTE or name.startswith("hugepages-") or extended


def _unknown_usage(quota: ResourceQuota) -> str | None:
    keys = sorted(filter(_is_about_pods, quota.status.hard))
    if all(key in quota.status.used for key in keys):
        return None
    return f"status unknown for quota: {quota.metadata.name}, resources: {','.join(keys)}"


def _allowance(quota: ResourceQuota, costs: list[Resources]) -> Allowance | None:
    """Return how many copies one quota admits.

    `costs` are those of the objects that make up one copy, which are admitted one after another.
    """
    hard, used, cost = quota.status.hard, quota.status.used, added(*costs)
    keys = sorted(key for key in hard if cost.get(key))
    if not keys:
        return None
    if any(key not in used for key in keys):
        refusal = f"status unknown for quota: {quota.metadata.name}, resources: {','.join(keys)}"
        return Allowance(0, refusal, name_of(quota), refuses_replacements=True)
    fits = {key: max(0, (hard[key].milli - used[key].milli) // cost[key].milli) for key in keys}
    copies, is_over = min(fits.values()), "pods" in cost and any(used[key] > hard[key] for key in keys)
    if copies:  # usage is stored as text after each copy, which can change its notation once
        used = {key: parse_stored_quantity(str(used[key] + cost[key])) + cost[key] * (copies - 1) for key in keys}
    for requested in costs:
        if exceeded := [key for key in keys if requested.get(key) and used[key] + requested[key] > hard[key]]:
            break
        used = added(used, requested)

    def listed(amounts: Resources) -> str:
        return ",".join(f"{key}={amounts[key]}" for key in exceeded)

    figures = f"requested: {listed(requested)}, used: {listed(used)}, limited: {listed(hard)}"
    return Allowance(
        min(copies, INT64_MAX), f"exceeded quota: {quota.metadata.name}, {figures}", name_of(quota), is_over
    )


def _decoded(quotas: Catalog[ClusterResourceQuota]) -> list[ClusterResourceQuota]:
    return list(quotas)


def selects_namespace(quota: ClusterResourceQuota, name: str, snapshot: Snapshot) -> bool:
    labels, annotations = quota.spec.selector.labels, quota.spec.selector.annotations or {}
    return ChargedNamespace(name) in (quota.status.namespaces or ()) or (
        bool(labels or annotations)
        and (labels is None or labels.matches(snapshot.namespace_labels(name)))
        and annotations.items() <= (snapshot[NAMESPACES].get(name) or Namespace()).metadata.annotations.items()
    )


def cluster_quotas_of(name: str, snapshot: Snapshot) -> list[ClusterResourceQuota]:
    return [quota for quota in snapshot[CLUSTER_QUOTAS].derived(_decoded) if selects_namespace(quota, name, snapshot)]


def _cluster_quotas(name: str, snapshot: Snapshot) -> list[ResourceQuota]:
    """Return the ClusterResourceQuotas that select a namespace. OpenShift applies each as the namespace's own."""
    return [
        ResourceQuota(quota.metadata, quota.spec.quota, quota.status.total)
        for quota in cluster_quotas_of(name, snapshot)
    ]


def quotas_of(namespace: str, snapshot: Snapshot) -> list[ResourceQuota]:
    """Return the quotas that apply in a namespace. A ClusterResourceQuota among them has no namespace."""
    return snapshot[QUOTAS].in_namespace(namespace) + _cluster_quotas(namespace, snapshot)


def charges(
    quotas: list[ResourceQuota], namespace: str, spec: PodSpec, snapshot: Snapshot, diagnostics: Diagnostics
) -> list[tuple[ResourceQuota, list[Resources]]]:
    """What the pod, and then the claims that it brings, cost each quota. Raises RefusedError if one admits none."""
    matching = [
        quota
        for quota in quotas
        if all(in_scope(scope, spec, snapshot.version, diagnostics) for scope in scopes_of(quota.spec))
    ]
    for quota in matching:
        if refusal := _unstated(quota, spec) or _unknown_usage(quota):
            raise RefusedError(refusal, by=name_of(quota))
    claims = [volume.ephemeral.volume_claim_template for volume in spec.volumes if volume.ephemeral]
    if claims:
        diagnostics.require_kind(STORAGE_CLASSES)
    for_pod, for_claims = [pod_cost(spec)], [claim_cost(claim, snapshot) for claim in claims]
    for_claims += costs_of_new_claims(namespace, spec, quotas, snapshot, diagnostics)
    return [
        *((quota, for_pod) for quota in matching),
        *((quota, for_claims) for quota in quotas if not scopes_of(quota.spec)),
    ]


def quota_allowance(namespace: str, spec: PodSpec, snapshot: Snapshot, diagnostics: Diagnostics) -> Allowance | None:
    """The tightest quota on this admitted pod and the claims that each copy brings; None where none applies."""
    diagnostics.require_kind(QUOTAS)
    diagnostics.require_kind(CLUSTER_QUOTAS)
    if not (quotas := quotas_of(namespace, snapshot)):
        return None
    try:
        allowances = [
            _allowance(quota, costs) for quota, costs in charges(quotas, namespace, spec, snapshot, diagnostics)
        ]
    except RefusedError as refusal:
        return Allowance(0, str(refusal), refusal.by, refuses_replacements=True)
    return _tightest(allowances)


class PodCharge(NamedTuple):
    """What a pod without claims costs. It spares decoding the pod where the quotas have no scopes."""

    cost: Resources
    stated: frozenset[str]  # of the requests and limits that a quota can demand, those that every container has

    @staticmethod
    def of(spec: PodSpec) -> PodCharge:
        containers = () if spec.resources.requests or spec.resources.limits else spec.containers + spec.init_containers
        stated = (_charges(container.resources.requests, container.resources.limits) for container in containers)
        cost = tuple((key, amount.milli, amount.style) for key, amount in pod_cost(spec).items())
        return _pod_charge(cost, frozenset(_MUST_BE_STATED.intersection(*stated)))


@lru_cache(maxsize=1_024)
def _pod_charge(cost: tuple[tuple[str, int, Style], ...], stated: frozenset[str]) -> PodCharge:
    """Return one object for equal charges, which saves memory."""
    return PodCharge({key: Quantity(milli, style) for key, milli, style in cost}, stated)


class NamespaceQuotas:
    """Answers as `quota_allowance` does, and faster for the many workloads of one namespace."""

    def __init__(self, namespace: str, snapshot: Snapshot) -> None:
        self._namespace, self._snapshot, self._quotas = namespace, snapshot, quotas_of(namespace, snapshot)
        is_unread = not snapshot.unreadable.keys().isdisjoint((QUOTAS, CLUSTER_QUOTAS))
        self._may_apply = is_unread or bool(self._quotas)
        self._demanded = _MUST_BE_STATED & {key for quota in self._quotas for key in quota.status.hard}
        is_special = any(scopes_of(quota.spec) or _unknown_usage(quota) for quota in self._quotas)
        self._are_plain = not (is_unread or is_special or extended_resources(snapshot))

    def lacks_nothing(self, charge: PodCharge) -> bool:
        """Say whether every container states the requests and limits that these quotas demand."""
        return self._demanded <= charge.stated

    def allowance(
        self, charge: PodCharge | None, spec: Callable[[], PodSpec], diagnostics: Diagnostics
    ) -> Allowance | None:
        if not self._may_apply:
            return None
        if charge and self._are_plain and self.lacks_nothing(charge):
            return _tightest([_allowance(quota, [charge.cost]) for quota in self._quotas])
        return quota_allowance(self._namespace, spec(), self._snapshot, diagnostics)


def _tightest(allowances: list[Allowance | None]) -> Allowance | None:
    found = list(filter(None, allowances))
    tightest = min(found, key=lambda allowance: allowance.copies, default=None)
    is_refusing = any(allowance.refuses_replacements for allowance in found)
    return dataclasses.replace(tightest, refuses_replacements=True) if tightest and is_refusing else tightest


def claim_refusal(claim: PersistentVolumeClaim, snapshot: Snapshot) -> str | None:
    quotas = (quota for quota in quotas_of(claim.metadata.namespace, snapshot) if not scopes_of(quota.spec))
    allowances = (_allowance(quota, [claim_cost(claim, snapshot)]) for quota in quotas)
    return next((allowance.refusal for allowance in allowances if allowance and not allowance.copies), None)


def charged_for_claim(claim: PersistentVolumeClaim, snapshot: Snapshot) -> list[ResourceQuota]:
    """The namespace's quotas once the claim is created."""
    return [
        replace(quota, status=replace(quota.status, used=added(quota.status.used, claim_cost(claim, snapshot))))
        for quota in snapshot[QUOTAS].in_namespace(claim.metadata.namespace)
        if not scopes_of(quota.spec)
    ]
