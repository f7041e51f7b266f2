"""How many copies the namespace's ResourceQuotas admit, and OpenShift's ClusterResourceQuotas."""

from __future__ import annotations

from dataclasses import dataclass

from exporter.admission.classes import storage_class_name
from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import CLUSTER_QUOTAS, NAMESPACES, PRIORITY_CLASSES, QUOTAS, STORAGE_CLASSES
from exporter.model.objects import ChargedNamespace, ClusterResourceQuota, Namespace, ResourceQuota, Scope
from exporter.model.pod import TemplateSpec
from exporter.model.quantity import INT64_MAX, Quantity, Resources, parse_quantity
from exporter.model.requests import added, is_extended, of_pod
from exporter.model.selectors import Requirement

_ONE = Quantity(1000)
_COMPUTE = ("cpu", "memory", "ephemeral-storage")
_MUST_BE_STATED = {f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in ("cpu", "memory")}


@dataclass(frozen=True)
class Allowance:
    copies: int
    refusal: str  # of the copy after those


def _charges(requests: Resources, limits: Resources) -> Resources:
    charges = {"pods": _ONE, "count/pods": _ONE}
    for name, amount in requests.items():
        if name in _COMPUTE or name.startswith("hugepages-"):
            charges[name] = charges[f"requests.{name}"] = amount
        elif is_extended(name):
            charges[f"requests.{name}"] = amount
    return charges | {f"limits.{name}": amount for name, amount in limits.items() if name in _COMPUTE}


def _pod_cost(spec: TemplateSpec) -> Resources:
    limits = of_pod(spec, "limits")
    overhead_on_limits = {name: amount for name, amount in spec.overhead.items() if limits.get(name)}
    return _charges(added(of_pod(spec, "requests"), spec.overhead), added(limits, overhead_on_limits))


def _claim_costs(spec: TemplateSpec, snapshot: Snapshot, diagnostics: Diagnostics) -> list[Resources]:
    costs = []
    for claim in (each.ephemeral.volume_claim_template for each in spec.volumes if each.ephemeral):
        diagnostics.require_kind(STORAGE_CLASSES)
        own = {"persistentvolumeclaims": _ONE, "requests.storage": claim.spec.size}
        name = storage_class_name(claim, snapshot)
        by_class = {f"{name}.storageclass.storage.k8s.io/{key}": amount for key, amount in own.items() if name}
        costs.append(own | by_class | {"count/persistentvolumeclaims": _ONE})
    return costs


def is_best_effort(spec: TemplateSpec) -> bool:
    stated = [each.resources for each in spec.containers + spec.init_containers]
    if spec.stated_resources:
        stated = [spec.stated_resources]
    return not any(each.requests.get(name) or each.limits.get(name) for each in stated for name in ("cpu", "memory"))


def _in_scope(scope: Scope, spec: TemplateSpec, diagnostics: Diagnostics) -> bool:
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return is_best_effort(spec) == (scope.scope_name == "BestEffort")
        case "PriorityClass":
            diagnostics.require_kind(PRIORITY_CLASSES)
            return Requirement("", scope.operator, scope.values).accepts(spec.priority_class_name or None)
        case "CrossNamespacePodAffinity":
            return any(
                term.namespaces or term.namespace_selector
                for affinity in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
                for term in (*affinity.required, *(each.pod_affinity_term for each in affinity.preferred))
            )
    return False


def _scopes(quota: ResourceQuota) -> list[Scope]:
    return [*map(Scope, quota.spec.scopes), *quota.spec.scope_selector.match_expressions]


def _unstated(quota: ResourceQuota, spec: TemplateSpec) -> str | None:
    if spec.resources.requests or spec.resources.limits:
        return None
    containers = spec.containers + spec.init_containers
    stated = [(each.name, _charges(each.resources.requests, each.resources.limits)) for each in containers]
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
    """`costs` are those of the objects that make up one copy, which are admitted one after another."""
    hard, used, cost = quota.status.hard, quota.status.used, added(*costs)
    keys = sorted(key for key in hard if cost.get(key))
    if not keys:
        return None
    if any(key not in used for key in keys):
        return Allowance(0, f"status unknown for quota: {quota.metadata.name}, resources: {','.join(keys)}")
    fits = {key: max(0, (hard[key].milli - used[key].milli) // cost[key].milli) for key in keys}
    copies = min(fits.values())
    if copies:  # usage is stored as text after each copy, which can change its notation once
        used = {key: parse_quantity(str(used[key] + cost[key])) + cost[key] * (copies - 1) for key in keys}
    for requested in costs:
        if exceeded := [key for key in keys if requested.get(key) and used[key] + requested[key] > hard[key]]:
            break
        used = added(used, requested)

    def listed(amounts: Resources) -> str:
        return ",".join(f"{key}={amounts[key]}" for key in exceeded)

    figures = f"requested: {listed(requested)}, used: {listed(used)}, limited: {listed(hard)}"
    return Allowance(min(copies, INT64_MAX), f"exceeded quota: {quota.metadata.name}, {figures}")


def _decoded(quotas: Catalog[ClusterResourceQuota]) -> list[ClusterResourceQuota]:
    return list(quotas)


def _cluster_quotas(name: str, snapshot: Snapshot) -> list[ResourceQuota]:
    """OpenShift admits a pod against each that selects its namespace, as if that were the namespace's own quota."""

    def applies(quota: ClusterResourceQuota) -> bool:
        labels, annotations = quota.spec.selector.labels, quota.spec.selector.annotations or {}
        return ChargedNamespace(name) in (quota.status.namespaces or ()) or (
            bool(labels or annotations)
            and (labels is None or labels.matches(snapshot.namespace_labels(name)))
            and annotations.items() <= namespace.metadata.annotations.items()
        )

    if not (quotas := snapshot[CLUSTER_QUOTAS].derived(_decoded)):
        return []
    namespace = snapshot[NAMESPACES].get(name) or Namespace()
    return [ResourceQuota(each.metadata, each.spec.quota, each.status.total) for each in filter(applies, quotas)]


def quota_allowance(
    namespace: str, spec: TemplateSpec, snapshot: Snapshot, diagnostics: Diagnostics
) -> Allowance | None:
    """The tightest quota on this admitted pod and the claims that each copy brings; None where none applies."""
    diagnostics.require_kind(QUOTAS)
    diagnostics.require_kind(CLUSTER_QUOTAS)
    quotas = snapshot[QUOTAS].in_namespace(namespace) + _cluster_quotas(namespace, snapshot)
    if not quotas:
        return None
    matching = [quota for quota in quotas if all(_in_scope(scope, spec, diagnostics) for scope in _scopes(quota))]
    for quota in matching:
        if refusal := _unstated(quota, spec) or _unknown_usage(quota):
            return Allowance(0, refusal)
    pod_cost, claim_costs = _pod_cost(spec), _claim_costs(spec, snapshot, diagnostics)
    allowances = [_allowance(quota, [pod_cost]) for quota in matching]
    allowances += [_allowance(quota, claim_costs) for quota in quotas if not _scopes(quota)]
    return min(filter(None, allowances), key=lambda each: each.copies, default=None)
