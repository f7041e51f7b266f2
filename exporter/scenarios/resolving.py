"""Turns a release and the scale rules into the scenario's demands."""

from __future__ import annotations

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.model.config import AUTOSCALER
from exporter.model.errors import InputError
from exporter.model.kinds import CLUSTER_QUOTAS, HPAS, PVCS, QUOTAS
from exporter.model.workload_kinds import has_replicas, rolls_out
from exporter.model.workloads import Workload
from exporter.probes.pipeline import first_diagnostics
from exporter.probes.workloads import find_workload, with_own_template
from exporter.scenarios.demands import Demands, check_size_of_scenario
from exporter.scenarios.oversized import GrowthLimits
from exporter.scenarios.pod_maker import Created
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.release import HookPhase, Manifest, manifests_of, with_policies
from exporter.scenarios.resolver import Resolver
from exporter.scenarios.selection import ScaleTarget, WorkloadKey, scale_targets
from exporter.whatif.steps import Progress, Steps


def _edited(manifest: Manifest, cluster: Snapshot, diagnostics: Diagnostics) -> Workload | None:
    """The stored workload, if the manifest makes its controller replace the pods."""
    key, workload, _ = manifest
    kind = key.workload_kind
    stored = key.stored_in(cluster) if kind and rolls_out(kind) else None
    stored = stored and with_own_template(stored, cluster)
    if stored is None or stored.spec.template_digest == workload.spec.template_digest or workload.spec.paused:
        return None
    if not stored.spec.template_digest:
        diagnostics.note("the snapshot does not say which templates the release changes, so all are rolled out")
    return stored


def _as_stored(key: WorkloadKey, snapshot: Snapshot) -> Manifest:
    assert key.workload_kind
    return Manifest(key, find_workload(key.workload_kind, key.name, key.namespace, snapshot))


def _runs_already(manifest: Manifest, cluster: Snapshot) -> bool:
    """Applying a Pod that exists creates no other."""
    key, _, phase = manifest
    return key.kind == "Pod" and phase is HookPhase.MAIN and f"{key.namespace}/{key.name}" in cluster.pods.table.keys


def _namespaces_of(question: ScenarioQuestion) -> set[str] | None:
    """Those whose pods the scenario creates; None where it may be any."""
    spec = question.spec
    if spec.lose or spec.drain or not all(rule.namespaces for rule in spec.scale):
        return None
    keys = (*question.replicas, *(manifest.key for manifest in question.release.workloads))
    return {key.namespace for key in keys}.union(*(rule.namespaces for rule in spec.scale)) or None


def resolve_demands(question: ScenarioQuestion, cluster: Snapshot, progress: Progress) -> Steps[Demands]:
    spec, release, diagnostics = question.spec, question.release, first_diagnostics(cluster, _namespaces_of(question))
    if spec.lose or spec.drain:  # a quota may refuse the replacements
        diagnostics.require_kind(QUOTAS)
        diagnostics.require_kind(CLUSTER_QUOTAS)
    diagnostics.notes += release.notes
    before = with_policies(release, cluster, diagnostics)
    manifests, applied = manifests_of(release, before), WhatIf(before)
    for kind in dict.fromkeys(filter(None, (key.workload_kind for key in manifests))):
        diagnostics.require_kind(kind)
        if has_replicas(kind):
            diagnostics.require_kind(HPAS)
        applied.create(kind, (each.workload for key, each in manifests.items() if key.workload_kind == kind))
    targets = {key: ScaleTarget(replicas, is_from_cluster=True) for key, replicas in question.replicas.items()}
    targets |= yield from scale_targets(spec.scale, applied.snapshot, diagnostics)
    check_size_of_scenario(
        sum(each.replicas for each in targets.values() if not each.is_from_cluster) - len(cluster.pods.node)
    )

    demands, keys = Demands(before, diagnostics), sorted({*manifests, *targets})
    created = Created(demands)
    resolver = Resolver(created)
    limits = GrowthLimits(
        demands,
        counts_on_pools=AUTOSCALER in question.count_on(cluster.config),
        may_add_nodes=question.is_sizing or bool(question.clones),
    )
    for done, key in enumerate(keys):
        progress("Resolving workloads", done, len(keys))
        yield
        is_tenants = key not in manifests and targets[key].is_from_cluster
        try:
            stored = _edited(manifests[key], cluster, diagnostics) if key in manifests else None
            manifest = manifests.get(key) or _as_stored(key, before)
            if key in targets:
                spec_at_size = replace(manifest.workload.spec, replicas=targets[key].replicas)
                manifest = manifest._replace(workload=replace(manifest.workload, spec=spec_at_size))
            if not _runs_already(manifest, cluster):
                resolver.add(manifest, stored, limits if is_tenants else None)
        except InputError as error:
            if not is_tenants:
                raise
            diagnostics.mark_inexact(f"{key.namespace}/{key.label} is not scaled: {error}")
        else:
            demands.scaled += [key] if key in targets else []
    if created.new_claims:
        applied.create(PVCS, created.new_claims)
    if len(created.new_pods):
        applied.take_in(created.new_pods)
    demands.snapshot = applied.snapshot
    return demands
