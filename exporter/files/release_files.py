"""Reads what `plan -f` is given: manifests to apply, a CapacityScenario, or both."""

from collections.abc import Iterable

from msgspec.structs import replace

from exporter.files.documents import SNAPSHOT_KIND, Document, Warn
from exporter.files.manifests import ManifestEntry, policies_in, read_entries, read_template, read_workload
from exporter.files.views import object_of
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.workloads import Workload, WorkloadMeta, WorkloadSpec, WorkloadStatus
from exporter.scenarios.release import Manifest, Release
from exporter.scenarios.spec import ScenarioSpec, read_spec
from exporter.schema.reader import Reader
from exporter.trials.demands import HookPhase
from exporter.workloads.naming import WorkloadKey, qualified_name

MAX_MANIFEST_BYTES = 64 * 1024**2
_OF_THE_CLUSTER = (kinds.NODES, kinds.CSI_NODES, kinds.ATTACHMENTS, kinds.CAPACITIES, kinds.RESOURCE_SLICES)
_WITHOUT_PODS = ("k8s.io", "capacity-exporter.io")  # the ends of API groups
_MOST_NAMED = 8


def _manifest(entry: ManifestEntry, entries: list[ManifestEntry], namespace: str, phase: HookPhase) -> Manifest:
    assert entry.kind
    if entry.kind is kinds.PODS:
        template, meta = read_template(entry, Reader()), object_of(entry.document, entry.kind, namespace).metadata
        workload, kind = Workload(WorkloadMeta(meta.name, meta.namespace), WorkloadSpec(template)), entry.kind.name
    else:
        # A manifest that was saved from a cluster still has its status, which applying it ignores.
        workload = replace(read_workload(entry, entries, namespace, Reader()), status=WorkloadStatus())
        kind = qualified_name(entry.kind)
    return Manifest(WorkloadKey(workload.metadata.namespace, kind, workload.metadata.name), workload, phase)


def _scenario(document: Document) -> ScenarioSpec:
    try:
        return read_spec(document.body.get("spec"))
    except InputError as error:
        raise document.error(error) from error


def read_release(paths: Iterable[str], namespace: str, warn: Warn) -> tuple[Release, ScenarioSpec | None]:
    """Read the files of -f. `namespace` is for the objects that name none.

    Of two with one name, the later is applied last.
    """
    release, scenarios, workloads, passed_over = Release(), [], {}, set()
    for entry in (entries := read_entries(paths, MAX_MANIFEST_BYTES, warn)):
        document, kind, group = entry.document, entry.kind, entry.document.api_version.rpartition("/")[0]
        if kind in _OF_THE_CLUSTER or document.kind == SNAPSHOT_KIND:
            raise document.error("this describes a cluster; give it with --from, and manifests to apply with -f")
        if kind in kinds.POOL_KINDS:
            release.notes.append(f"{document.kind} {document.name} is not applied; the pools are the cluster's own")
        elif kind is None and "." in group and not group.endswith(_WITHOUT_PODS):
            passed_over.add(document.kind[:63])
        elif kind is kinds.SCENARIOS:
            scenarios.append(document)
        elif kind is kinds.CRON_JOBS and entry.phase is not None:
            release.notes.append(f"CronJob {document.name} starts no pod when it is applied, and is not counted")
        elif (kind is kinds.PODS or entry.is_workload) and entry.phase is not None:
            manifest = _manifest(entry, entries, namespace, entry.phase)
            workloads[manifest.key] = manifest
    release.objects = policies_in(entries, namespace)
    if scenarios[1:]:
        raise InputError(
            f"-f: expected one CapacityScenario, but found {', '.join(found.name for found in scenarios[:_MOST_NAMED])}"
        )
    if passed_over:
        release.notes.append(
            f"pods that an operator may create for {', '.join(sorted(passed_over)[:_MOST_NAMED])} are not counted"
        )
    release.workloads = list(workloads.values())
    if not (release.workloads or release.objects or scenarios):
        raise InputError("-f: the files hold no workload, no CapacityScenario, and nothing else that bears on the fit")
    return release, _scenario(scenarios[0]) if scenarios else None
