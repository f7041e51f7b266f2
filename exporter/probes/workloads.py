"""The pod that a workload's controller would create next, and the headroom that the workload needs."""

from __future__ import annotations

from collections import Counter

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError, shown
from exporter.model.meta import Labels
from exporter.model.pod import (
    Capabilities,
    Container,
    Profile,
    SecurityContext,
    Template,
    TemplateContainer,
    TemplateSpec,
)
from exporter.model.selectors import Requirement, as_integer, equalities
from exporter.model.volumes import Ephemeral, PersistentVolumeClaim, Volume
from exporter.model.workloads import HPA, Workload, WorkloadRef

_TEMPLATE_HASH = "pod-template-hash"
_REVISION_HASH = "controller-revision-hash"
_JOB_NAME = "batch.kubernetes.io/job-name"
_JOB_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid", _JOB_NAME, "job-name")
_ORDINAL_LABELS = ("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index")
_PER_POD_LABELS = (*_ORDINAL_LABELS, "batch.kubernetes.io/job-completion-index")
_FRESH = "(new)"  # not a valid label value, so no pod has it
# An injected container has passed Pod Security already; its real settings are not kept.
_ADMITTED = SecurityContext(
    allow_privilege_escalation=False,
    run_as_non_root=True,
    capabilities=Capabilities(drop=("ALL",)),
    seccomp_profile=Profile("RuntimeDefault"),
)


class WorkloadMissingError(InputError):
    pass


def find_workload(reference: WorkloadRef, namespace: str, snapshot: Snapshot) -> Workload:
    kind = kinds.WORKLOAD_KINDS[reference.kind]
    if kind in snapshot.unreadable:
        raise WorkloadMissingError(f"{kind.resource} may not be listed; grant list and watch on them")
    workload = snapshot[kind].get(reference.name, namespace)
    if workload is None:
        raise WorkloadMissingError(f"there is no {kind.name} {shown(reference.name)} in namespace {namespace}")
    return workload


def _by_owner(catalog: Catalog[Workload]) -> dict[tuple[str, str, str], list[str]]:
    owned: dict[tuple[str, str, str], list[str]] = {}
    for each in catalog:
        if owner := each.metadata.controller:
            owned.setdefault((each.metadata.namespace, owner.kind, owner.name), []).append(each.metadata.name)
    return owned


def _owned(kind: kinds.Kind[Workload], owner_kind: str, owner: Workload, snapshot: Snapshot) -> list[str]:
    return snapshot[kind].derived(_by_owner).get((owner.metadata.namespace, owner_kind, owner.metadata.name), [])


def _running(namespace: str, requirements: tuple[Requirement, ...], snapshot: Snapshot) -> Ints:
    table = snapshot.pods.table
    return table.staying(table.selected([namespace] if requirements else [], requirements))


def _commonest_label(key: str, workload: Workload, snapshot: Snapshot) -> str:
    rows = _running(workload.metadata.namespace, equalities(workload.template.metadata.labels), snapshot)
    values = Counter(snapshot.pods.table.labels_of(row)[1].get(key, "") for row in rows.tolist())
    del values[""]
    return max(values, key=lambda value: (values[value], value), default=_FRESH)


def _template_hash(deployment: Workload, snapshot: Snapshot) -> str:
    """That of the newest ReplicaSet with this template; without ReplicaSets to go by, what most of its pods have."""
    names = _owned(kinds.REPLICA_SETS, "Deployment", deployment, snapshot)
    if not names:
        return _commonest_label(_TEMPLATE_HASH, deployment, snapshot)
    found = filter(None, (snapshot[kinds.REPLICA_SETS].get(name, deployment.metadata.namespace) for name in names))
    for each in sorted(found, key=lambda each: -(as_integer(each.metadata.annotations.revision) or 0)):
        labels = dict(each.template.metadata.labels)
        value = labels.pop(_TEMPLATE_HASH, _FRESH)
        if labels == deployment.template.metadata.labels and _is_same_pod(each.template.spec, deployment.template.spec):
            return value
    return _FRESH


def _is_same_pod(stored: TemplateSpec, written: TemplateSpec) -> bool:
    def without_defaults(spec: TemplateSpec) -> TemplateSpec:
        def plain(containers: tuple[TemplateContainer, ...]) -> tuple[TemplateContainer, ...]:
            return tuple(
                replace(each, ports=tuple(replace(port, protocol=port.protocol or "TCP") for port in each.ports))
                for each in containers
            )

        return replace(
            spec,
            containers=plain(spec.containers),
            init_containers=plain(spec.init_containers),
            scheduler_name=spec.scheduler_name or "default-scheduler",
        )

    return without_defaults(stored) == without_defaults(written)


def _controller_labels(kind: str, workload: Workload, snapshot: Snapshot) -> Labels:
    if kind == "Deployment":
        return {_TEMPLATE_HASH: _template_hash(workload, snapshot)}
    if kind == "StatefulSet":
        revision = workload.status.update_revision or _commonest_label(_REVISION_HASH, workload, snapshot)
        return {_REVISION_HASH: revision} | dict.fromkeys(_ORDINAL_LABELS, _FRESH)
    if kind in ("Job", "CronJob"):  # a stored Job's template has these already
        own = {} if kind == "CronJob" else dict.fromkeys((_JOB_NAME, "job-name"), workload.metadata.name)
        return dict.fromkeys(_JOB_LABELS, _FRESH) | own | workload.template.metadata.labels
    return {}


def _with_injected(spec: TemplateSpec, rows: Ints, snapshot: Snapshot, diagnostics: Diagnostics) -> TemplateSpec:
    """Add the containers that the workload's running pods have and its template lacks."""
    table = snapshot.pods.table
    own = {each.name for each in spec.containers}
    counts = Counter(table.shape[rows].tolist())
    commonest_first = sorted(counts, key=lambda number: (-counts[number], table.shapes.shapes[number].packed))
    named = {each.name for each in spec.containers + spec.init_containers}
    for pod in (table.shapes.shapes[number].spec for number in commonest_first):
        extra = [each.name for each in pod.containers + pod.init_containers if each.name not in named]
        if extra and own <= {each.name for each in pod.containers}:
            diagnostics.note(f"counted with {', '.join(extra)}, which running pods have and the template lacks")
            return replace(
                spec,
                containers=_merged(spec.containers, pod.containers, named),
                init_containers=_merged(spec.init_containers, pod.init_containers, named),
            )
    return spec


def _merged(
    written: tuple[TemplateContainer, ...], running: tuple[Container, ...], named: set[str]
) -> tuple[TemplateContainer, ...]:
    """Injected containers keep their place, which matters for sidecars among init containers."""
    merged = list(written)
    for index, each in enumerate(running):
        if each.name not in named:
            merged.insert(
                index, TemplateContainer(each.name, each.resources, each.ports, each.restart_policy, _ADMITTED)
            )
    return tuple(merged)


def _highest_ordinals(claims: Catalog[PersistentVolumeClaim]) -> dict[tuple[str, str], int]:
    """By namespace and the rest of the name, as in data-db-2."""
    highest: dict[tuple[str, str], int] = {}
    for namespace, name in claims.qualified_names():
        stem, _, ordinal = name.rpartition("-")
        if (number := as_integer(ordinal)) is not None:
            highest[namespace, stem] = max(number, highest.get((namespace, stem), 0))
    return highest


def _with_claim_templates(
    spec: TemplateSpec, workload: Workload, snapshot: Snapshot, diagnostics: Diagnostics
) -> TemplateSpec:
    claims = workload.spec.volume_claim_templates
    names = {claim.metadata.name for claim in claims}
    if claims and diagnostics.require_kind(kinds.PVCS):
        highest = snapshot[kinds.PVCS].derived(_highest_ordinals)
        following = workload.spec.ordinals.start + workload.spec.replicas
        meta = workload.metadata
        if any(highest.get((meta.namespace, f"{name}-{meta.name}"), -1) >= following for name in names):
            diagnostics.mark_inexact(
                "the next replicas would reuse claims left by earlier ones, which may tie them to a zone"
            )
    kept = tuple(volume for volume in spec.volumes if volume.name not in names)
    return replace(
        spec, volumes=kept + tuple(Volume(name=each.metadata.name, ephemeral=Ephemeral(each)) for each in claims)
    )


def _label_keys_used(spec: TemplateSpec) -> set[str]:
    terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
    keys = {key for term in terms for key in term.match_label_keys + term.mismatch_label_keys}
    return keys.union(*(each.match_label_keys for each in spec.hard_spread))


def next_pod(kind: str, workload: Workload, snapshot: Snapshot, diagnostics: Diagnostics) -> Template:
    template, namespace = workload.template, workload.metadata.namespace
    added = _controller_labels(kind, workload, snapshot)
    labels = template.metadata.labels | added
    keys_used = _label_keys_used(template.spec)
    if kind == "Deployment" and _TEMPLATE_HASH in keys_used:
        diagnostics.require_kind(kinds.REPLICA_SETS)
    if keys_used.intersection(_PER_POD_LABELS):
        diagnostics.mark_inexact("matchLabelKeys names a label that differs for each replica")
    # A label that no pod has yet tells nothing about which pods are the workload's own.
    siblings = equalities({key: value for key, value in labels.items() if value != _FRESH})
    if kind == "CronJob":
        siblings += (Requirement(_JOB_NAME, "In", tuple(_owned(kinds.JOBS, kind, workload, snapshot))),)
    elif added.get(_TEMPLATE_HASH) == _FRESH:
        siblings += (Requirement(_TEMPLATE_HASH, "DoesNotExist"),)
    spec = _with_injected(template.spec, _running(namespace, siblings, snapshot), snapshot, diagnostics)
    if kind == "StatefulSet":
        spec = _with_claim_templates(spec, workload, snapshot, diagnostics)
    return Template(replace(template.metadata, labels=labels), spec)


def _max_replicas(autoscalers: Catalog[HPA]) -> dict[tuple[str, str, str], int]:
    most: dict[tuple[str, str, str], int] = {}
    for each in autoscalers:
        target = each.spec.scale_target_ref
        if target.api_version.partition("/")[0] in ("", "apps"):  # other groups have StatefulSets of their own
            key = each.metadata.namespace, target.kind, target.name
            most[key] = max(most.get(key, 0), each.spec.max_replicas)
    return most


def _share(value: int | str, replicas: int, *, round_up: bool) -> int:
    if isinstance(value, int):
        return value
    hundredths = (as_integer(value.removesuffix("%")) or 0) * replicas
    return -(-hundredths // 100) if round_up else hundredths // 100


def _needs_surge(workload: Workload) -> bool:
    strategy, replicas = workload.spec.strategy, workload.spec.replicas
    return (
        strategy.type == "RollingUpdate"
        and replicas > 0
        and _share(strategy.rolling_update.max_unavailable, replicas, round_up=False) == 0
        # With no surge allowed either, the controller lets one pod go first.
        and _share(strategy.rolling_update.max_surge, replicas, round_up=True) > 0
    )


def _current_replicas(kind: str, workload: Workload, snapshot: Snapshot) -> int:
    """A manifest has no status, so go by what the cluster runs under its name."""
    meta, selector = workload.metadata, workload.spec.selector
    if stored := snapshot[kinds.WORKLOAD_KINDS[kind]].get(meta.name, meta.namespace):
        return stored.status.replicas
    return workload.status.replicas or len(
        _running(meta.namespace, selector.requirements if selector else (), snapshot)
    )


def requirements_of(kind: str, workload: Workload, snapshot: Snapshot, diagnostics: Diagnostics) -> dict[str, int]:
    required = {}
    meta = workload.metadata
    most = snapshot[kinds.HPAS].derived(_max_replicas).get((meta.namespace, kind, meta.name))
    if most is not None:
        required["hpa"] = max(0, most - _current_replicas(kind, workload, snapshot))
    elif kinds.HPAS in snapshot.unreadable:
        diagnostics.note(f"{kinds.HPAS.resource} may not be listed, so no requirement is taken from them")
    required["surge"] = int(kind == "Deployment" and _needs_surge(workload))
    if required["surge"] and _TEMPLATE_HASH in _label_keys_used(workload.template.spec):
        diagnostics.note(f"the count is for the current revision; by {_TEMPLATE_HASH}, a new one may have other room")
    return required
