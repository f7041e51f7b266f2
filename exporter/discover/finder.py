"""Finds the top-level workloads, and makes a probe for each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from sys import intern
from typing import NamedTuple

from exporter.admission.classes import priority_class
from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.discover.annotations import is_ignored, tuned
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.meta import Owner
from exporter.model.objects import Namespace
from exporter.model.selectors import LabelSelector
from exporter.model.workload_kinds import POD_TEMPLATES, FurtherKind, WorkloadKind, reference_to
from exporter.model.workloads import Workload
from exporter.probes.spec import Probe, ProbeKey, ProbeSpec
from exporter.workloads.adapters import adapter_of
from exporter.workloads.adapters.knative_service import KNATIVE_SERVICES
from exporter.workloads.lookup import why_unreadable
from exporter.workloads.naming import WorkloadKey, qualified_name

OWN_KINDS = (*kinds.WORKLOAD_KINDS.values(), kinds.DAEMON_SETS)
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


def with_discovered(written: Mapping[ProbeKey, Probe], discovered: Mapping[ProbeKey, Probe]) -> dict[ProbeKey, Probe]:
    """Merge written and discovered probes. A CapacityProbe takes the place of its workload's discovered one."""
    followed = {(named.namespace, named.label) for probe in written.values() if (named := probe.workload)}
    return {**written, **{key: probe for key, probe in discovered.items() if key not in followed}}


def gaps_in(snapshot: Snapshot) -> list[str]:
    """Why some workloads cannot be discovered."""
    return list(filter(None, (why_unreadable(kind, snapshot) for kind in OWN_KINDS)))


def _creates_no_pods(kind: WorkloadKind, workload: Workload) -> bool:
    owner, spec = workload.metadata.controller, workload.spec
    return bool(
        workload.metadata.deletion_timestamp
        or (kind is kinds.JOBS and workload.status.conditions)  # only those that end it are kept
        or (kind in _REVISIONS and owner and not workload.replicas)
        or (isinstance(kind, FurtherKind) and not (spec.template.spec.containers or spec.workload_ref or spec.fault))
    )


def _is_placeholder(workload: Workload, snapshot: Snapshot) -> bool:
    """Say whether a workload exists to give way, so that its Pending pods are no fault."""
    spec = workload.template.spec
    named = spec.priority_class_name and priority_class(spec.priority_class_name, snapshot[kinds.PRIORITY_CLASSES])
    return (named.value if named else spec.priority or 0) < 0


class Finder:
    """Finds the workloads of a snapshot. A probe is the same object until its workload's annotations change.

    Only changed workloads are decoded.
    """

    def __init__(self, scope: DiscoveryScope) -> None:
        self._scope = scope
        self._seen: dict[WorkloadKind, dict[ProbeKey, _SeenWorkload]] = {}
        self._priority_classes: object = None

    def probes(self, snapshot: Snapshot) -> dict[ProbeKey, Probe]:
        is_outdated = self._priority_classes is not snapshot[kinds.PRIORITY_CLASSES]
        self._priority_classes = snapshot[kinds.PRIORITY_CLASSES]
        catalogs = {
            kind: catalog
            for kind, catalog in snapshot.catalogs.items()
            if kind.view is Workload and kind != POD_TEMPLATES and len(catalog)
        }
        in_scope: dict[str, bool] = {}
        before, self._seen, found = self._seen, {}, {}
        for kind, catalog in catalogs.items():
            seen, earlier = self._seen.setdefault(kind, {}), before.pop(kind, {})
            for namespace, name, packed in catalog.packed_objects():
                if namespace not in in_scope:
                    in_scope[namespace] = self._scope.has_namespace(namespace, snapshot)
                if not in_scope[namespace]:
                    continue
                known = earlier.get((namespace, name))
                if known is None or known.packed != packed or is_outdated:
                    known = self._look(kind, catalog.get(name, namespace), packed, known, snapshot)
                seen[namespace, name] = known
                if known.probe and not (known.owner and _is_covered(known.owner, namespace, catalogs)):
                    found[known.probe.key] = known.probe
        return found

    def _look(
        self,
        kind: WorkloadKind,
        workload: Workload | None,
        packed: bytes,
        earlier: _SeenWorkload | None,
        snapshot: Snapshot,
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
        spec, problem = (
            ProbeSpec(
                workload_ref=reference_to(kind, meta.name),
                severity="Info" if _is_placeholder(workload, snapshot) else "Warning",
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
        return _SeenWorkload(packed, earlier.probe if earlier and earlier.probe == probe else probe, meta.controller)


def _is_covered(owner: Owner, namespace: str, catalogs: Mapping[WorkloadKind, Catalog[Workload]]) -> bool:
    """What an operator makes counts as top-level, unless its owner is a workload that is read too."""
    if owner.kind == "Revision":
        return KNATIVE_SERVICES in catalogs
    found = (catalog.get(owner.name, namespace) for kind, catalog in catalogs.items() if kind.name == owner.kind)
    return any(workload and (workload.template.spec.containers or workload.spec.workload_ref) for workload in found)
