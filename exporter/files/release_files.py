"""Reads what `plan -f` is given: manifests to apply, a CapacityScenario, or both."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from exporter.files.documents import SNAPSHOT_KIND, Document, Warn
from exporter.files.manifests import ManifestEntry, policies_in, read_entries, read_template, read_workload
from exporter.files.uncounted import may_run_pods
from exporter.files.views import object_of
from exporter.model import kinds
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError
from exporter.model.workloads import OUR_ANNOTATIONS, Workload, WorkloadMeta, WorkloadSpec, WorkloadStatus
from exporter.probes.spec import Probe, read_probe
from exporter.scenarios.release import APPLIED_POOLS, Manifest, Release
from exporter.scenarios.spec import ScenarioSpec, read_spec
from exporter.schema.reader import Reader
from exporter.trials.demands import HookPhase
from exporter.workloads.adapters import adapter_of
from exporter.workloads.naming import WorkloadKey, qualified_name

MAX_MANIFEST_BYTES = 64 * 1024**2
_OF_THE_CLUSTER = (kinds.NODES, kinds.CSI_NODES, kinds.ATTACHMENTS, kinds.CAPACITIES, kinds.RESOURCE_SLICES)
_MOST_NAMED = 8


class ReleaseFiles(NamedTuple):
    release: Release
    scenario: ScenarioSpec | None
    probes: list[Probe]


def _manifest(entry: ManifestEntry, entries: list[ManifestEntry], namespace: str, phase: HookPhase) -> Manifest:
    assert entry.kind
    if entry.kind is kinds.PODS:
        template, meta = read_template(entry, Reader()), object_of(entry.document, entry.kind, namespace).metadata
        workload, kind = Workload(WorkloadMeta(meta.name, meta.namespace), WorkloadSpec(template)), entry.kind.name
    else:
        # A manifest that was saved from a cluster still has its status, which applying it ignores.
        workload = replace(read_workload(entry, entries, namespace, Reader()), status=WorkloadStatus())
        kind = qualified_name(entry.kind)
    key = WorkloadKey(workload.metadata.namespace, kind, workload.metadata.name)
    return Manifest(
        key, workload, phase, entry.is_hook and not (entry.is_workload and adapter_of(entry.kind).ROLLS_OUT)
    )


def _scenario(document: Document) -> ScenarioSpec:
    try:
        return read_spec(document.body.get("spec"))
    except InputError as error:
        raise document.error(error) from error


def not_counted(entry: ManifestEntry) -> str:
    """Return the doubt about a manifest that asks for room, and whose pods are not known."""
    document, group = entry.document, entry.document.api_version.rpartition("/")[0]
    what = (
        "requests or a pod template beside spec.template, which are"
        if entry.kind
        else "requests or a pod template, but its kind is not known, so its pods are"
    )
    return (
        f"{document.kind[:63]} {document.name[:253]} ({group[:253]}) has {what} not counted. "
        f"Describe the kind with --custom-kind, or give the object the annotation {OUR_ANNOTATIONS}ignore=true"
    )


def release_of(entries: list[ManifestEntry], namespace: str) -> Release:
    """Return what is applied. `namespace` is for objects that name none. Of two with one name, the later wins."""
    release, workloads, passed_over = Release(objects=policies_in(entries, namespace)), {}, set()
    for entry in entries:
        document, kind = entry.document, entry.kind
        if entry.is_uncounted:
            release.doubts.append(not_counted(entry))
        elif kind is None and may_run_pods(document):
            passed_over.add(document.kind[:63])
        if kind in kinds.POOL_KINDS and kind not in APPLIED_POOLS:
            release.notes.append(
                f"{document.kind} {document.name} is not applied; only a NodePool or a CapacityPool changes the pools"
            )
        elif (kind is kinds.PODS or entry.is_workload) and entry.phase is not None:
            manifest = _manifest(entry, entries, namespace, entry.phase)
            workloads[manifest.key] = manifest
    if passed_over:
        release.notes.append(
            f"pods that an operator may create for {', '.join(sorted(passed_over)[:_MOST_NAMED])} are not counted"
        )
    release.workloads = list(workloads.values())
    return release


def probes_in(entries: list[ManifestEntry], namespace: str) -> list[Probe]:
    bodies = (
        entry.document.body | {"metadata": {"name": entry.name, "namespace": entry.document.namespace or namespace}}
        for entry in entries
        if entry.kind is kinds.PROBES
    )
    return list(map(read_probe, bodies))


def read_release(paths: Iterable[str], namespace: str, config: ClusterConfig, warn: Warn) -> ReleaseFiles:
    """Read the files of -f."""
    entries = read_entries(paths, MAX_MANIFEST_BYTES, config, warn)
    for entry in entries:
        if entry.kind in _OF_THE_CLUSTER or entry.document.kind == SNAPSHOT_KIND:
            raise entry.document.error("this describes a cluster; give it with --from, and manifests to apply with -f")
    release = release_of(entries, namespace)
    scenarios = [entry.document for entry in entries if entry.kind is kinds.SCENARIOS]
    if scenarios[1:]:
        raise InputError(
            f"-f: expected one CapacityScenario, but found {', '.join(found.name for found in scenarios[:_MOST_NAMED])}"
        )
    if release.is_empty and not scenarios:
        raise InputError(
            "-f: the files contain no workload, no CapacityScenario, and nothing else that affects scheduling"
        )
    return ReleaseFiles(release, _scenario(scenarios[0]) if scenarios else None, probes_in(entries, namespace))
