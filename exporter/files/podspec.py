"""Reads the question that `check` answers from a manifest, and the manifest's other objects that bear on it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from exporter.admission.label_keys import with_label_keys_unmerged
from exporter.files.documents import MAX_PODSPEC_BYTES, Warn
from exporter.files.manifests import (
    ManifestEntry,
    policies_in,
    read_entries,
    read_template,
    read_workload,
    template_source,
)
from exporter.files.release_files import not_counted
from exporter.model import kinds
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError
from exporter.model.kinds import Kind
from exporter.model.words import first_few
from exporter.model.workload_kinds import POD_TEMPLATES, reference_to
from exporter.probes.spec import Probe, ProbeSpec, read_spec
from exporter.scenarios.release import Release
from exporter.schema.reader import Reader
from exporter.workloads.naming import kind_named, qualified_name

_PLAIN_KINDS = (kinds.PODS, POD_TEMPLATES, kinds.PROBES)
_FIRST_KINDS = (*_PLAIN_KINDS, *kinds.WORKLOAD_KINDS.values())  # once the only ones, and pipelines rely on that
_MOST_NAMED = 30

Choice = Callable[[Kind[Any], str], bool]  # by kind and name


class Podspec(NamedTuple):
    probe: Probe
    release: Release  # without workloads
    is_probe: bool = False  # the file has a CapacityProbe, rather than a workload or a pod
    entries: Sequence[ManifestEntry] = ()  # all that have a name, in the namespaces that they are applied to


def _listed(entries: list[ManifestEntry]) -> str:
    namespaces = {manifest_entry.document.namespace for manifest_entry in entries} - {""}

    def label(entry: ManifestEntry) -> str:
        kind = qualified_name(entry.kind) if entry.kind and entry.is_workload else entry.document.kind
        where = f" in {entry.document.namespace}" if entry.document.namespace and len(namespaces) > 1 else ""
        return f"{kind.lower()}/{entry.document.name}{where}".rstrip("/")[:200]

    return first_few(list(map(label, entries)), _MOST_NAMED)


def _candidates(entries: list[ManifestEntry]) -> list[ManifestEntry]:
    """Return the manifests that could be the one to count. Of two with one name, the later is applied last."""
    found = (entry for entry in entries if entry.is_workload or entry.kind in _PLAIN_KINDS)
    return list(
        {
            (
                manifest_entry.kind,
                manifest_entry.document.namespace,
                manifest_entry.document.name or id(manifest_entry),
            ): manifest_entry
            for manifest_entry in found
        }.values()
    )


def _chosen(
    path: str, entries: list[ManifestEntry], choice: Choice | None, namespace: str | None, warn: Warn
) -> ManifestEntry:
    candidates = _candidates(entries)
    uncounted = [entry for entry in entries if entry.is_uncounted]
    if uncounted and not choice and all(candidate.is_hook for candidate in candidates):
        raise InputError(f"{path}: {not_counted(uncounted[0])}")
    for entry in uncounted:
        warn(not_counted(entry))
    if not candidates:
        raise InputError(
            f"{path}: expected a Pod, a CapacityProbe or a workload with a pod template, "
            f"but found {_listed(entries[:5]) or 'nothing'}"
        )
    lent = [
        id(source)
        for manifest_entry in candidates
        if (source := template_source(manifest_entry, entries)) is not manifest_entry
    ]
    installed = [candidate for candidate in candidates if not candidate.is_hook] or candidates
    found = installed = [manifest_entry for manifest_entry in installed if id(manifest_entry) not in lent] or installed
    if choice:
        found = [
            manifest_entry
            for manifest_entry in candidates
            if manifest_entry.kind and choice(manifest_entry.kind, manifest_entry.document.name)
        ]
        if not found:
            raise InputError(
                f"{path}: --workload matches none of the file's workloads, which are {_listed(candidates)}"
            )
        found = [manifest_entry for manifest_entry in found if manifest_entry.document.namespace == namespace] or found
    elif len(first := [manifest_entry for manifest_entry in found if manifest_entry.kind in _FIRST_KINDS]) == 1:
        found = first
    if found[1:]:
        how = (
            "KIND/NAME and -n"
            if len({(manifest_entry.kind, manifest_entry.name) for manifest_entry in found}) < len(found)
            else "KIND/NAME"
        )
        raise InputError(
            f"{path}: there are {len(found)} workloads: {_listed(found)}. "
            f"Pick one with --workload {how}, or ask whether all fit together: capacity-exporter plan -f {path}"
        )
    if others := [
        manifest_entry
        for manifest_entry in installed
        if manifest_entry is not found[0] and manifest_entry.kind is not kinds.PROBES
    ]:
        warn(
            f"the count is for {_listed(found)} alone, without {_listed(others)}; "
            "use `plan -f` to check them all together"
        )
    return found[0]


def _moved(entry: ManifestEntry, old: str, new: str) -> ManifestEntry:
    """Move a manifest to the namespace of -n, if it is in the workload's namespace."""
    document = entry.document
    if not (entry.kind and old and document.namespace == old):
        return entry
    body = document.body | {"metadata": document.body["metadata"] | {"namespace": new}}
    return entry._replace(document=dataclasses.replace(document, body=body))


def _probe(entry: ManifestEntry, entries: list[ManifestEntry], namespace: str) -> Probe:
    document, kind, reader, workload = entry.document, entry.kind, Reader(), None
    source: ManifestEntry | None = entry
    if kind is kinds.PROBES:
        try:
            spec = read_spec(document.body.get("spec"), reader)
        except InputError as error:
            raise document.error(error) from error
    elif kind and entry.is_workload:
        spec = ProbeSpec(workload_ref=reference_to(kind, entry.name))
    else:
        template = read_template(entry, reader)
        if kind is kinds.PODS and document.has_uid:
            template = replace(template, spec=with_label_keys_unmerged(template.spec, template.metadata.labels))
        spec = ProbeSpec(template)
    if reference := spec.workload_ref:
        wanted = kind_named(reference), reference.name
        own = (candidate for candidate in (entry, *reversed(entries)) if (candidate.kind, candidate.name) == wanted)
        if source := next((candidate for candidate in own if candidate.document.namespace in ("", namespace)), None):
            workload, source = read_workload(source, entries, namespace, reader), template_source(source, entries)
    written = source and source.written_template
    return Probe(
        namespace,
        entry.name,
        spec,
        unknown_fields=tuple(reader.unknown),
        manifest=workload,
        written_template=written if isinstance(written, dict) else None,
    )


def read_podspec(
    path: str,
    namespace: str | None,
    default_namespace: Callable[[], str],
    choice: Choice | None,
    config: ClusterConfig,
    warn: Warn,
) -> Podspec:
    entries = read_entries([path], MAX_PODSPEC_BYTES, config, warn)
    chosen = _chosen(path, entries, choice, namespace, warn)
    written = chosen.document.namespace
    home = namespace or written or default_namespace()
    entries = [_moved(entry, written, home) for entry in entries]
    named = [entry for entry in entries if entry.name or entry.kind is None]
    release = Release(objects=policies_in(named, home))
    probe = _probe(_moved(chosen, written, home)._replace(default_name=chosen.document.kind.lower()), entries, home)
    return Podspec(probe, release, chosen.kind is kinds.PROBES, named)
