"""Finds the workloads that a scenario scales. A name or a selector that finds nothing is an error."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError, NotFoundError, shown
from exporter.model.pod_autoscalers import HPA
from exporter.model.rollouts import ROLLOUT_HASH
from exporter.model.selectors import Requirement
from exporter.model.words import did_you_mean
from exporter.model.workload_kinds import WorkloadKind, not_installed
from exporter.model.workloads import TEMPLATE_HASH, Workload
from exporter.scenarios.spec import ScaleRule
from exporter.whatif.steps import Steps
from exporter.workloads.adapters import adapt, has_replicas
from exporter.workloads.adapters.argo_rollout import ROLLOUTS
from exporter.workloads.adapters.deployment_config import DEPLOYMENT_CONFIGS
from exporter.workloads.demand import autoscalers_by_target
from exporter.workloads.lookup import why_unreadable
from exporter.workloads.naming import WorkloadKey, key_of_reference, kind_named, qualified_name

_OWN_KINDS = (kinds.DEPLOYMENTS, kinds.STATEFUL_SETS, kinds.REPLICA_SETS)


class ScaleTarget(NamedTuple):
    replicas: int
    is_from_cluster: bool  # the number follows from an HPA or the present replicas, and the question names no workload


def _is_in_scope(rule: ScaleRule, key: WorkloadKey) -> bool:
    reference = rule.workload_ref
    return (not rule.namespaces or key.namespace in rule.namespaces) and (
        reference is None or (kind_named(reference), reference.name) == (key.workload_kind, key.name)
    )


def kinds_scaled(rule: ScaleRule, autoscalers: Catalog[HPA]) -> list[WorkloadKind]:
    if rule.workload_ref:
        return list(filter(None, [kind_named(rule.workload_ref)]))
    if not rule.to_hpa_max:
        return [*_OWN_KINDS, ROLLOUTS, DEPLOYMENT_CONFIGS]
    targets = (key.workload_kind for key in autoscalers_by_target(autoscalers) if _is_in_scope(rule, key))
    return list(dict.fromkeys((*_OWN_KINDS, *filter(None, targets))))


def _has_pods_of(kind: WorkloadKind, rule: ScaleRule, snapshot: Snapshot) -> bool:
    """Say whether a rule's namespaces run pods of a kind. OpenShift always serves DeploymentConfigs, mostly unused."""
    table, label = snapshot.pods.table, ROLLOUT_HASH if kind == ROLLOUTS else "deploymentconfig"
    return bool(table.selected_label_sets(rule.namespaces or table.labels, [Requirement(label, "Exists")]))


def _why_not_scaled(key: WorkloadKey, snapshot: Snapshot) -> tuple[str, bool]:
    """Why an HPA's target is left out, and whether the HPA may add pods all the same."""
    kind = key.workload_kind
    if kind is None or not has_replicas(kind):
        return "which has no replicas", False
    if (unread := why_unreadable(kind, snapshot)) and unread != not_installed(kind):
        return f"but {unread}", True
    if kind in snapshot.omitted:
        return f"but the files have no {kind.name}s", True
    return ("which has no pod template", True) if key.stored_in(snapshot) else ("which does not exist", False)


def _has_known_pods(key: WorkloadKey, workload: Workload, snapshot: Snapshot) -> bool:
    return (workload.describes_pods and not workload.spec.fault) or key.learnt_in(snapshot) is not None


def _candidates(rule: ScaleRule, snapshot: Snapshot, diagnostics: Diagnostics) -> Iterator[WorkloadKey]:
    scaled = kinds_scaled(rule, snapshot[kinds.HPAS])
    if rule.to_hpa_max and (problem := why_unreadable(kinds.HPAS, snapshot)):
        raise NotFoundError(problem)
    reference, namespaces = rule.workload_ref, rule.namespaces or snapshot.pods.table.labels
    named = [key_of_reference(reference, namespace) for namespace in namespaces] if reference else []
    learnt = [key for key in named if not key.stored_in(snapshot) and key.learnt_in(snapshot)]
    for kind in scaled:
        if (problem := why_unreadable(kind, snapshot)) and ((reference and not learnt) or kind in _OWN_KINDS):
            raise NotFoundError(problem)
        if problem and not (rule.to_hpa_max or reference) and _has_pods_of(kind, rule, snapshot):
            diagnostics.mark_inexact(f"{kind.name}s are not scaled: {problem}")
    if not rule.to_hpa_max:
        for kind in scaled:
            names = snapshot[kind].qualified_names()
            keys = (WorkloadKey(namespace, qualified_name(kind), name) for namespace, name in names)
            yield from sorted(key for key in keys if _is_in_scope(rule, key))
        yield from sorted(learnt)
        return
    for key, autoscaler in sorted(autoscalers_by_target(snapshot[kinds.HPAS]).items()):
        if not _is_in_scope(rule, key):
            continue
        target, stored = key.workload_kind, key.known_in(snapshot)
        if target and has_replicas(target) and stored and _has_known_pods(key, stored, snapshot):
            yield key
            continue
        why, may_add_pods = _why_not_scaled(key, snapshot)
        problem = f"HorizontalPodAutoscaler {key.namespace}/{autoscaler.metadata.name} scales {key.label}, {why}"
        if rule.workload_ref:
            raise NotFoundError(problem)
        if not may_add_pods:
            diagnostics.note(f"{problem}, so it adds no pods")
        elif rule.selector is None:
            diagnostics.mark_inexact(f"{problem}, so its pods are not counted")
        else:
            diagnostics.note(f"{problem}, so the selector is assumed not to match that workload")


def _check_found(rule: ScaleRule, namespaces: set[str], snapshot: Snapshot) -> None:
    """Each namespace by itself, or a misspelt one would hide behind the others."""
    missing = next((namespace for namespace in rule.namespaces if namespace not in namespaces), None)
    if namespaces and missing is None:
        return
    what = "no workload with replicas"
    advice = did_you_mean(missing, snapshot[kinds.NAMESPACES].names()) if missing else ""
    advice = "" if missing in snapshot[kinds.NAMESPACES].names() else advice
    if reference := rule.workload_ref:
        what = f"no {reference.kind} {shown(reference.name)}"
    what += f" in namespace {missing}" if missing else ""
    what += " that matches the selector" if rule.selector else ""
    what += " with a HorizontalPodAutoscaler" if rule.to_hpa_max else ""
    raise NotFoundError(f"scale: there is {what}{advice}")


def scale_targets(
    rules: Sequence[ScaleRule], snapshot: Snapshot, diagnostics: Diagnostics
) -> Steps[dict[WorkloadKey, ScaleTarget]]:
    """The replicas that each workload is to have. Of several rules for one, the last holds."""
    targets = {}
    for rule in rules:
        namespaces = set()
        for count, key in enumerate(_candidates(rule, snapshot, diagnostics)):
            if not count % 200:
                yield
            workload = key.known_in(snapshot)
            assert workload
            assert key.workload_kind
            present = workload.replicas
            with suppress(InputError):  # resolving the workload reports it
                adapter = adapt(key.workload_kind, workload, snapshot)
                workload, stated = adapter.workload, adapter.replicas_to_scale_from()
                present = present if stated is None else stated
            meta, labels = workload.metadata, workload.template.metadata.labels | workload.metadata.labels
            is_a_revision = key.kind in ("ReplicaSet", "ReplicationController") and (
                meta.controller or TEMPLATE_HASH in labels
            )
            if is_a_revision or meta.deletion_timestamp or (rule.selector and not rule.selector.matches(labels)):
                continue
            namespaces.add(key.namespace)
            replicas = rule.replicas or 0
            if rule.to_hpa_max:
                autoscaler = autoscalers_by_target(snapshot[kinds.HPAS])[key]
                replicas = max(present, autoscaler.spec.max_replicas) if autoscaler.scales_from(present) else present
            elif rule.percent is not None:
                replicas = -(-present * rule.percent // 100)
            targets[key] = ScaleTarget(replicas, is_from_cluster=rule.replicas is None and not rule.workload_ref)
        _check_found(rule, namespaces, snapshot)
    return targets
