"""Reads the question that `check` answers from a manifest."""

from __future__ import annotations

from msgspec.structs import replace

from exporter.admission.label_keys import with_label_keys_unmerged
from exporter.model.errors import InputError
from exporter.model.kinds import PROBES, WORKLOAD_KINDS
from exporter.model.meta import Meta, Object
from exporter.model.pod import Template
from exporter.model.volumes import PersistentVolumeClaim
from exporter.model.workloads import Workload, WorkloadRef
from exporter.probes.spec import Probe, ProbeSpec, read_spec
from exporter.probes.template import check_template
from exporter.schema.reader import Reader, check_size
from exporter.sources.documents import MAX_PODSPEC_BYTES, Document, read_documents
from exporter.sources.files import view_of

_TEMPLATE_PATHS = {"Pod": "", "PodTemplate": "template"} | {
    name: "spec.jobTemplate.spec.template" if name == "CronJob" else "spec.template" for name in WORKLOAD_KINDS
}


def _kind_of(document: Document) -> str | None:
    if document.is_a(PROBES):
        return PROBES.name
    return next((name for name in _TEMPLATE_PATHS if document.is_a(WORKLOAD_KINDS.get(name, name))), None)


def value_at(data: object, path: str) -> object:
    for key in filter(None, path.split(".")):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def read_template(document: Document, kind: str, reader: Reader) -> Template:
    """Strictly, and a StatefulSet's claim templates too."""
    path = _TEMPLATE_PATHS.get(kind, "spec.template")
    written = value_at(document.body, path)
    check_size(written, path)
    template = reader.read(written, Template, path)
    check_template(template, path)
    path = "spec.volumeClaimTemplates"
    reader.read(value_at(document.body, path) or [], tuple[PersistentVolumeClaim, ...], path)
    return template


def _spec(document: Document, kind: str, reader: Reader) -> ProbeSpec:
    if kind == PROBES.name:
        return read_spec(document.body.get("spec"), reader)
    template = read_template(document, kind, reader)
    if kind == "Pod" and document.has_uid:
        template = replace(template, spec=with_label_keys_unmerged(template.spec, template.metadata.labels))
    return ProbeSpec(workload_ref=WorkloadRef(kind, document.name)) if kind in WORKLOAD_KINDS else ProbeSpec(template)


def read_podspec(path: str, namespace: str | None) -> Probe:
    documents = list(read_documents(path, MAX_PODSPEC_BYTES))
    found = [(document, kind) for document in documents if (kind := _kind_of(document))]
    if len(found) != 1:
        listed = ", ".join(
            f"{each.kind} {each.name}".strip()[:100] for each in ([each for each, _ in found] or documents)[:5]
        )
        wanted = ", ".join([*_TEMPLATE_PATHS, PROBES.name])
        raise InputError(f"{path}: expected exactly one of {wanted}, but found {listed or 'nothing'}")
    (document, kind), reader = found[0], Reader()
    try:
        spec = _spec(document, kind, reader)
    except InputError as error:
        raise document.error(error) from error
    meta: Meta = view_of(document, Object).metadata
    namespace = namespace or meta.namespace or "default"
    manifest = None
    if kind in WORKLOAD_KINDS:
        workload = view_of(document, Workload)
        manifest = replace(workload, metadata=replace(workload.metadata, namespace=namespace))
    written = value_at(document.body, _TEMPLATE_PATHS.get(kind, "spec.template"))
    return Probe(
        namespace,
        meta.name or kind.lower(),
        spec,
        unknown_fields=tuple(reader.unknown),
        manifest=manifest,
        written_template=written if isinstance(written, dict) else None,
    )
