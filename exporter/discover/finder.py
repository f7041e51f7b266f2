"""Finds the top-level workloads, and makes a probe for each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from sys import intern
from typing import NamedTuple

from msgspec.structs import replace

from exporter.admission.classes import priority_class
from exporter.cluster.catalog import Catalog
from exporter.cluster.pods import PodTable
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.state import ClusterState
from exporter.discover.annotations import is_ignored, tuned
from exporter.discover.owners import has_watched_owner, learnt_workloads, object_of_owner
from exporter.discover.queued_jobs import InQueue, QueuedJobs
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.meta import Meta, Owner, pack
from exporter.model.objects import Namespace
from exporter.model.pod import Template, TemplateContainer, TemplateSpec
from exporter.model.selectors import LabelSelector
from exporter.model.workload_kinds import POD_TEMPLATES, FurtherKind, WorkloadKind, reference_to
from exporter.model.workloads import OUR_ANNOTATIONS, Workload, WorkloadMeta, WorkloadSpec
from exporter.probes.job_standing import is_one_off
from exporter.probes.spec import Probe, ProbeKey, ProbeSpec
from exporter.workloads.adapters import KNOWN_FURTHER_KINDS, adapt, adapter_of
from exporter.workloads.adapters.knative_service import KNATIVE_SERVICES
from exporter.workloads.adapters.other_kind import INNER_KINDS
from exporter.workloads.lookup import names_owned, why_unreadable
from exporter.workloads.naming import WorkloadKey, kind_named, qualified_name, without_group

OWN_KINDS = (*kinds.WORKLOAD_KINDS.values(), kinds.DAEMON_SETS)
_OURS = OUR_ANNOTATIONS.encode()
_REVISIONS = (kinds.REPLICA_SETS, kinds.REPLICATION_CONTROLLERS)


@dataclass(frozen=True)
class DiscoveryScope:
    namespace: str | None = None
    namespace_selector: LabelSelector | None = None
    selector: LabelSelector | None = None  # of a workload's labels, or its pods'
    further_kinds: tuple[str, ...] = ()  # to read beside Kubernetes' own, as PLURAL.GROUP

    def has_namespace(self, name: str, snapshot: Snapshot) -> bool:
        return (
            self.namespace in (None, name)
            and (not self.namespace_selector or self.namespace_selector.matches(snapshot.namespace_labels(name)))
            and not (snapshot[kinds.NAMESPACES].get(name) or Namespace()).metadata.deletion_timestamp
        )


class _SeenWorkload(NamedTuple):
    packed: bytes  # the workload that the rest was made from
    probe: Probe | None
    owner: Owner | None
    has_pod_sets: bool = False
    is_queued: bool = False  # a one-off job in a queue, or a part of one


def with_discovered(written: Mapping[ProbeKey, Probe], discovered: Mapping[ProbeKey, Probe]) -> dict[ProbeKey, Probe]:
    """Merge written and discovered probes. A CapacityProbe takes the place of its workload's discovered one."""
    named = list(filter(None, (probe.workload for probe in written.values())))
    followed = {(key.namespace, label) for key in named for label in (key.label, without_group(key).label)}
    return {**written, **{key: probe for key, probe in discovered.items() if key not in followed}}


def further_kinds_in(state: ClusterState) -> list[WorkloadKind]:
    """Return the other kinds that a command looks for by itself, where it may read them."""
    scaled = filter(None, (kind_named(hpa.spec.scale_target_ref) for hpa in state.catalog(kinds.HPAS)))
    return [kinds.REPLICATION_CONTROLLERS, *KNOWN_FURTHER_KINDS, *state.config.custom_kinds, *scaled]


def gaps_in(snapshot: Snapshot) -> list[str]:
    """Why some workloads cannot be discovered."""
    return list(filter(None, (why_unreadable(kind, snapshot) for kind in OWN_KINDS)))


def _creates_no_pods(kind: WorkloadKind, workload: Workload) -> bool:
    owner = workload.metadata.controller
    return bool(
        workload.metadata.deletion_timestamp
        or (workload.has_ended and (kind is kinds.JOBS or not workload.replicas))
        or (kind in _REVISIONS and owner and not workload.replicas)
        or (isinstance(kind, FurtherKind) and not workload.describes_pods)
    )


def _as_workload(key: WorkloadKey, table: PodTable, row: int, stored: Workload | None) -> Workload:
    """Return a workload that has as much of a pod as it takes to select and tune its probe."""
    labels, meta = table.labels_of(row)[1], stored.metadata if stored else WorkloadMeta(key.name, key.namespace)
    ours = {name: value for name, value in labels.items() if name.startswith(OUR_ANNOTATIONS)}
    template = Template(Meta(labels=labels), TemplateSpec((TemplateContainer(),), priority=table.priority.item(row)))
    meta = replace(meta, annotations=ours | meta.annotations, owner_references=())
    return Workload(meta, WorkloadSpec(template))


def _is_placeholder(workload: Workload, snapshot: Snapshot) -> bool:
    """Say whether a workload exists to give way, so that its Pending pods are no fault."""
    spec = workload.template.spec
    named = spec.priority_class_name and priority_class(spec.priority_class_name, snapshot[kinds.PRIORITY_CLASSES])
    return (named.value if named else spec.priority or 0) < 0


def _is_wanted(probe: Probe, job: InQueue) -> bool:
    """Say whether a one-off job in a queue gets its probe. An annotation that is wrong may be meant to ask for it."""
    return bool(probe.spec.min_headroom is not None or probe.problem or job.is_in_trouble)


class Finder:
    """Finds the workloads of a snapshot. A probe is the same object until its workload's annotations change.

    Only changed workloads are decoded.
    """

    def __init__(self, scope: DiscoveryScope) -> None:
        self._scope = scope
        self._seen: dict[WorkloadKind, dict[ProbeKey, _SeenWorkload]] = {}
        self._learnt: dict[WorkloadKey, _SeenWorkload] = {}
        self._priority_classes: object = None

    def probes(self, snapshot: Snapshot) -> dict[ProbeKey, Probe]:
        is_outdated = self._priority_classes is not snapshot[kinds.PRIORITY_CLASSES]
        self._priority_classes = snapshot[kinds.PRIORITY_CLASSES]
        catalogs = {
            kind: catalog
            for kind, catalog in snapshot.catalogs.items()
            if kind.view is Workload and kind != POD_TEMPLATES and len(catalog)
        }
        in_scope, jobs = dict[str, bool](), QueuedJobs(snapshot)
        before, self._seen, found = self._seen, {}, {}
        for kind, catalog in catalogs.items():
            seen, earlier = self._seen.setdefault(kind, {}), before.pop(kind, {})
            may_be_queued, kind_name = jobs.are_any and is_one_off(kind), qualified_name(kind)
            for namespace, name, packed in catalog.packed_objects():
                if namespace not in in_scope:
                    in_scope[namespace] = self._scope.has_namespace(namespace, snapshot)
                if not in_scope[namespace]:
                    continue
                job = jobs.job_of(WorkloadKey(namespace, kind_name, name), packed) if may_be_queued else None
                if job and not (job.is_in_trouble or _OURS in packed):  # like most, it need not even be decoded
                    continue
                known = earlier.get((namespace, name))
                if known is None or known.packed != packed or is_outdated or known.is_queued != bool(job):
                    known = self._look(kind, catalog.get(name, namespace), packed, known, snapshot, is_queued=bool(job))
                seen[namespace, name] = known
                if known.probe and (
                    _is_wanted(known.probe, job) if job else not _is_covered(known, kind, catalogs, snapshot)
                ):
                    found[known.probe.key] = known.probe
        return self._of_learnt_workloads(snapshot, jobs, is_outdated=is_outdated) | found

    def _of_learnt_workloads(self, snapshot: Snapshot, jobs: QueuedJobs, *, is_outdated: bool) -> dict[ProbeKey, Probe]:
        """Return the probes of the pods whose owners are not read. A pod's labels stand in for the annotations."""
        table, before, self._learnt = snapshot.pods.table, self._learnt, {}
        has_namespace = cache(lambda name: self._scope.has_namespace(name, snapshot))
        for key, row in learnt_workloads(snapshot).items():
            if (kind := key.workload_kind) and has_namespace(key.namespace):
                label_set, known = table.label_set_of(row), before.get(key)
                stored = object_of_owner(key, label_set.owner_group, snapshot)
                packed = pack((label_set.packed, table.priority.item(row), stored))
                is_queued = bool(job := jobs.job_of(key))
                if known is None or known.packed != packed or is_outdated or known.is_queued != is_queued:
                    workload = _as_workload(key, table, row, stored)
                    known = self._look(kind, workload, packed, known, snapshot, is_queued=is_queued)
                if not (job and known.probe) or _is_wanted(known.probe, job):
                    self._learnt[key] = known
        return {seen.probe.key: seen.probe for seen in self._learnt.values() if seen.probe}

    def _look(
        self,
        kind: WorkloadKind,
        workload: Workload | None,
        packed: bytes,
        earlier: _SeenWorkload | None,
        snapshot: Snapshot,
        *,
        is_queued: bool,
    ) -> _SeenWorkload:
        assert workload
        meta, selector = workload.metadata, self._scope.selector
        is_child = meta.controller and any(
            meta.controller.kind == parent.name and kind is adapter_of(parent).CHILD_KIND for parent in OWN_KINDS
        )
        if is_child or _creates_no_pods(kind, workload) or is_ignored(workload):
            return _SeenWorkload(packed, None, None)
        if selector and not selector.matches(workload.template.metadata.labels | meta.labels):
            return _SeenWorkload(packed, None, None)
        # The alert about its queue is the one notification of a job that does not start.
        is_quiet = is_queued and not workload.annotation(f"{OUR_ANNOTATIONS}min-headroom")
        spec, problem = (
            ProbeSpec(
                workload_ref=reference_to(kind, meta.name),
                severity="Info" if is_quiet or _is_placeholder(workload, snapshot) else "Warning",
                per_node_metrics=False,
            ),
            "",
        )
        try:
            spec = tuned(spec, workload)
        except InputError as error:
            problem = str(error)
        namespace = intern(meta.namespace)
        probe = Probe(namespace, WorkloadKey(namespace, qualified_name(kind), meta.name).label, spec, problem)
        probe = earlier.probe if earlier and earlier.probe == probe else probe
        return _SeenWorkload(packed, probe, meta.controller, bool(workload.spec.pod_sets), is_queued)


def _leaves_pods_to_children(kind: WorkloadKind, name: str, namespace: str, snapshot: Snapshot) -> bool:
    """Say whether all pods of an object with pod sets belong to its Deployments, StatefulSets and Jobs."""
    if not any(names_owned(inner, namespace, kind.name, name, snapshot) for inner in INNER_KINDS):
        return False
    table, workload = snapshot.pods.table, snapshot[kind].get(name, namespace)
    assert workload
    return all(has_watched_owner(table.label_set_of(row)) for row in adapt(kind, workload, snapshot).rows.tolist())


def _is_covered(
    seen: _SeenWorkload, kind: WorkloadKind, catalogs: Mapping[WorkloadKind, Catalog[Workload]], snapshot: Snapshot
) -> bool:
    """Say whether another probe counts a workload's pods.

    What an operator makes counts as top-level, unless its owner has a pod template and is read too. An owner's pod sets
    are often estimates, so the Deployments, StatefulSets and Jobs below those keep their probes.
    """
    assert seen.probe
    owner, namespace = seen.owner, seen.probe.namespace
    if seen.has_pod_sets and _leaves_pods_to_children(kind, seen.probe.name.partition("/")[2], namespace, snapshot):
        return True
    if owner is None or owner.kind == "Revision":
        return owner is not None and KNATIVE_SERVICES in catalogs
    found = (catalog.get(owner.name, namespace) for other, catalog in catalogs.items() if other.name == owner.kind)
    return any(
        workload.template.spec.containers
        or workload.spec.workload_ref
        or (workload.spec.pod_sets and seen.has_pod_sets)
        for workload in filter(None, found)
    )
