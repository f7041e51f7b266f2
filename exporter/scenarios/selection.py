"""Which workloads and nodes a scenario names. A name or a selector that finds nothing is an error."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import NONE
from exporter.cluster.nodes import NodeTable
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError, shown
from exporter.model.rollouts import ROLLOUT_HASH
from exporter.model.selectors import LabelSelector, Requirement
from exporter.model.workload_kinds import (
    DEPLOYMENT_CONFIGS,
    KNATIVE_SERVICES,
    ROLLOUTS,
    WorkloadKind,
    has_replicas,
    has_unknown_controller,
    kind_named,
    kind_qualified_as,
    not_installed,
    qualified_name,
)
from exporter.model.workloads import HPA, TEMPLATE_HASH, Workload
from exporter.probes.mistakes import no_such_label
from exporter.probes.workloads import pods_of, why_unreadable, with_own_template
from exporter.scenarios.spec import ScaleRule
from exporter.schema.reader import closest
from exporter.whatif.steps import Steps

_OWN_KINDS = (kinds.DEPLOYMENTS, kinds.STATEFUL_SETS, kinds.REPLICA_SETS)


class WorkloadKey(NamedTuple):
    namespace: str
    kind: str  # with its group, where the name alone does not tell
    name: str

    @property
    def label(self) -> str:
        return f"{self.kind.lower()}/{self.name}"

    @property
    def workload_kind(self) -> WorkloadKind | None:
        """None for a Pod."""
        return kind_qualified_as(self.kind)

    def stored_in(self, snapshot: Snapshot) -> Workload | None:
        kind = self.workload_kind
        return snapshot[kind].get(self.name, self.namespace) if kind else None


class ScaleTarget(NamedTuple):
    replicas: int
    is_from_cluster: bool  # the number follows from an HPA or the present replicas, and the question names no workload


class NotFoundError(InputError):
    pass


def as_it_runs(key: WorkloadKey, workload: Workload, snapshot: Snapshot) -> Workload:
    """With its template, and with its replicas where its spec does not say how many it has."""
    kind, workload = key.workload_kind, with_own_template(workload, snapshot)
    is_unstated = has_unknown_controller(kind) and workload.spec.replicas is None
    if not (kind and (is_unstated or kind == KNATIVE_SERVICES)):
        return workload
    replicas = max(workload.spec.surge or 1, len(pods_of(kind, workload, [], snapshot)))
    return replace(workload, spec=replace(workload.spec, replicas=replicas))


def _advice(word: str, known: Iterable[str]) -> str:
    meant = closest(word, known, 0.7)
    return f"; did you mean {meant}?" if meant else ""


def _by_target(autoscalers: Catalog[HPA]) -> dict[WorkloadKey, HPA]:
    """Of several for one workload, the one that scales furthest."""
    found = {}
    for each in sorted(autoscalers, key=lambda each: each.spec.max_replicas):
        target = each.spec.scale_target_ref
        kind = kind_named(target)
        name = qualified_name(kind) if kind else f"{target.kind}.{target.api_version.partition('/')[0]}"
        found[WorkloadKey(each.metadata.namespace, name, target.name)] = each
    return found


def autoscalers_of(snapshot: Snapshot) -> dict[WorkloadKey, HPA]:
    return snapshot[kinds.HPAS].derived(_by_target)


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
    targets = (key.workload_kind for key in autoscalers.derived(_by_target) if _is_in_scope(rule, key))
    return list(dict.fromkeys((*_OWN_KINDS, *filter(None, targets))))


def _has_pods_of(kind: WorkloadKind, rule: ScaleRule, snapshot: Snapshot) -> bool:
    """OpenShift always serves DeploymentConfigs, and few clusters have any."""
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


def _candidates(rule: ScaleRule, snapshot: Snapshot, diagnostics: Diagnostics) -> Iterator[WorkloadKey]:
    scaled = kinds_scaled(rule, snapshot[kinds.HPAS])
    if rule.to_hpa_max and (problem := why_unreadable(kinds.HPAS, snapshot)):
        raise NotFoundError(problem)
    for kind in scaled:
        if (problem := why_unreadable(kind, snapshot)) and (rule.workload_ref or kind in _OWN_KINDS):
            raise NotFoundError(problem)
        if problem and not rule.to_hpa_max and _has_pods_of(kind, rule, snapshot):
            diagnostics.mark_inexact(f"{kind.name}s are not scaled: {problem}")
    if not rule.to_hpa_max:
        for kind in scaled:
            names = snapshot[kind].qualified_names()
            keys = (WorkloadKey(namespace, qualified_name(kind), name) for namespace, name in names)
            yield from sorted(key for key in keys if _is_in_scope(rule, key))
        return
    for key, autoscaler in sorted(autoscalers_of(snapshot).items()):
        if not _is_in_scope(rule, key):
            continue
        target, stored = key.workload_kind, key.stored_in(snapshot)
        if target and has_replicas(target) and stored and (stored.template.spec.containers or stored.spec.workload_ref):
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
            diagnostics.note(f"{problem}, so the selector is taken not to match it")


def _check_found(rule: ScaleRule, namespaces: set[str], snapshot: Snapshot) -> None:
    """Each namespace by itself, or a misspelt one would hide behind the others."""
    missing = next((each for each in rule.namespaces if each not in namespaces), None)
    if namespaces and missing is None:
        return
    what = "no workload with replicas"
    advice = _advice(missing, snapshot[kinds.NAMESPACES].names()) if missing else ""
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
            workload = key.stored_in(snapshot)
            assert workload
            with suppress(InputError):  # resolving the workload reports it
                workload = as_it_runs(key, workload, snapshot)
            meta, labels = workload.metadata, workload.template.metadata.labels | workload.metadata.labels
            is_a_revision = key.kind in ("ReplicaSet", "ReplicationController") and (
                meta.controller or TEMPLATE_HASH in labels
            )
            if is_a_revision or meta.deletion_timestamp or (rule.selector and not rule.selector.matches(labels)):
                continue
            namespaces.add(key.namespace)
            replicas = rule.replicas or 0
            if rule.to_hpa_max:
                replicas = max(workload.replicas, autoscalers_of(snapshot)[key].spec.max_replicas)
            elif rule.percent is not None:
                replicas = -(-workload.replicas * rule.percent // 100)
            targets[key] = ScaleTarget(replicas, is_from_cluster=rule.replicas is None and not rule.workload_ref)
        _check_found(rule, namespaces, snapshot)
    return targets


def check_label_key(key: str, nodes: NodeTable, what: str) -> None:
    if not nodes.topology(key).names:
        raise NotFoundError(f"{what}: {no_such_label(key, nodes)}")


def select_nodes(names: Sequence[str], selector: LabelSelector | None, nodes: NodeTable, what: str) -> list[str]:
    """Those named and those selected, in name order."""
    for name in names:
        if nodes.row(name) == NONE:
            raise NotFoundError(f"{what}: there is no node {shown(name)}{_advice(name, nodes.names)}")
    selected: list[str] = []
    if selector is not None:
        selected = nodes.by_name.values[nodes.matching(selector.requirements)].tolist()
        if not selected:
            for each in selector.requirements:
                check_label_key(each.key, nodes, what)
            raise NotFoundError(f"{what}: no node matches the selector")
    return sorted({*names, *selected})
