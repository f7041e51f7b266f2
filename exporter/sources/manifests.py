"""Reads what `plan -f` is given: manifests to apply, a CapacityScenario, or both."""

import dataclasses
from collections.abc import Iterable
from typing import Any, cast

from msgspec.structs import replace

from exporter.model import kinds
from exporter.model.config import AutoscalerConfig
from exporter.model.errors import InputError
from exporter.model.kinds import Kind
from exporter.model.meta import Meta
from exporter.model.pod import Template
from exporter.model.workloads import Workload, WorkloadSpec, WorkloadStatus
from exporter.scenarios.release import APPLIED_KINDS, WITH_PODS, HookPhase, Manifest, Release
from exporter.scenarios.selection import WorkloadKey
from exporter.scenarios.spec import ScenarioSpec, read_spec
from exporter.schema.reader import Reader
from exporter.sources.documents import SNAPSHOT_KIND, Document, files_in, read_documents
from exporter.sources.files import kind_of, object_of, pool_kind_of, view_of
from exporter.sources.podspec import read_template, value_at

MAX_MANIFEST_BYTES = 64 * 1024**2
_HOOK = "helm.sh/hook"
_PHASES = {
    "pre-install": HookPhase.BEFORE,
    "pre-upgrade": HookPhase.BEFORE,
    "post-install": HookPhase.AFTER,
    "post-upgrade": HookPhase.AFTER,
}
_OF_THE_CLUSTER = (kinds.NODES, kinds.CSI_NODES, kinds.ATTACHMENTS, kinds.CAPACITIES, kinds.RESOURCE_SLICES)
_WITHOUT_PODS = ("k8s.io", "capacity-exporter.io")  # the ends of API groups
_MOST_NAMED = 8


def _phase(document: Document, kind: Kind[Any]) -> HookPhase | None:
    """None for a Helm hook that neither an install nor an upgrade runs, such as a test."""
    annotations = value_at(document.body, "metadata.annotations")
    if not (isinstance(annotations, dict) and annotations.get(_HOOK)):
        return HookPhase.MAIN
    phase = min(
        (_PHASES[each] for each in map(str.strip, str(annotations[_HOOK]).split(",")) if each in _PHASES), default=None
    )
    return phase if phase is None or kind in (kinds.JOBS, kinds.PODS) else HookPhase.MAIN


def _manifest(document: Document, kind: Kind[Any], namespace: str, phase: HookPhase) -> Manifest:
    try:
        read_template(document, kind.name, Reader())
    except InputError as error:
        raise document.error(error) from error
    if kind is kinds.PODS:
        meta = object_of(document, kind, namespace).metadata
        workload = Workload(Meta(meta.name, meta.namespace), WorkloadSpec(view_of(document, Template)))
    else:
        # A manifest that was saved from a cluster still has its status, which applying it ignores.
        workload = replace(cast(Workload, object_of(document, kind, namespace)), status=WorkloadStatus())
    if workload.replicas < 0:
        raise document.error("spec.replicas: must not be negative")
    return Manifest(WorkloadKey(workload.metadata.namespace, kind.name, workload.metadata.name), workload, phase)


def _has_pod_template(document: Document) -> bool:
    return any(value_at(document.body, path) for path in ("spec.template.spec.containers", "spec.workloadRef.name"))


def _scenario(document: Document) -> ScenarioSpec:
    try:
        return read_spec(document.body.get("spec"))
    except InputError as error:
        raise document.error(error) from error


def _with_generated_name(document: Document, number: int) -> Document:
    prefix = value_at(document.body, "metadata.generateName")
    if document.name or not prefix:
        return document
    return dataclasses.replace(
        document, body=document.body | {"metadata": document.body["metadata"] | {"name": f"{prefix}{number}"}}
    )


def read_manifests(paths: Iterable[str], namespace: str) -> tuple[Release, ScenarioSpec | None]:
    """`namespace` is for the objects that name none. Of two with one name, the later is applied last."""
    release, scenarios, workloads, passed_over = Release(), [], {}, set()
    for number, written in enumerate(
        each for path in files_in(paths) for each in read_documents(path, MAX_MANIFEST_BYTES)
    ):
        document = _with_generated_name(written, number)
        if pool_kind_of(document, AutoscalerConfig()):
            release.notes.append(f"{document.kind} {document.name} is not applied; the pools are the cluster's own")
            continue
        kind = kind_of(document)
        if kind in _OF_THE_CLUSTER or document.kind == SNAPSHOT_KIND:
            raise document.error("this describes a cluster; give it with --from, and manifests to apply with -f")
        if kind is None or kind is kinds.REPLICATION_CONTROLLERS:
            if _has_pod_template(document):
                raise document.error("this kind of workload is not modelled, so there is no answer for the release")
            group = str(document.body.get("apiVersion", "")).rpartition("/")[0]
            if "." in group and not group.endswith(_WITHOUT_PODS):
                passed_over.add(document.kind[:63])
        elif kind is kinds.SCENARIOS:
            scenarios.append(document)
        elif (phase := _phase(document, kind)) is None:
            continue
        elif kind in APPLIED_KINDS:
            release.objects.setdefault(kind, []).append(object_of(document, kind, namespace))
        elif kind is kinds.PODS or kind.name in WITH_PODS:
            manifest = _manifest(document, kind, namespace, phase)
            workloads[manifest.key] = manifest
        elif kind is kinds.CRON_JOBS:
            release.notes.append(f"CronJob {document.name} starts no pod when it is applied, and is not counted")
    if scenarios[1:]:
        raise InputError(
            f"-f: expected one CapacityScenario, but found {', '.join(each.name for each in scenarios[:_MOST_NAMED])}"
        )
    if passed_over:
        release.notes.append(
            f"pods that an operator may create for {', '.join(sorted(passed_over)[:_MOST_NAMED])} are not counted"
        )
    release.workloads = list(workloads.values())
    if not (release.workloads or release.objects or scenarios):
        raise InputError("-f: the files hold no workload, no CapacityScenario, and nothing else that bears on the fit")
    return release, _scenario(scenarios[0]) if scenarios else None
