"""Reads what --from is given. Support tools leave out kinds, and put other files beside the objects."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from exporter.files.archives import File, UnreadableError, files_in
from exporter.files.coverage import Coverage, is_from_support_bundle_kit
from exporter.files.documents import (
    MAX_CLUSTER_BYTES,
    NULL_WORD,
    SCHEDULER_CONFIG_KIND,
    SNAPSHOT_KIND,
    Document,
    FileReader,
    Stray,
    Warn,
    empty_file,
)
from exporter.files.layouts import kind_by_path
from exporter.model import kinds
from exporter.model.errors import InputError, shown
from exporter.model.words import counted
from exporter.schema.plain_data import value_at

_MOST_NAMED = 5
_MAPS_OF_TEXT = ("labels", "annotations", "matchLabels", "nodeSelector", "selector")
_READ = {kind.name for kind in (*kinds.CLUSTER_KINDS, *kinds.POOL_KINDS, kinds.PROBES, kinds.SCENARIOS)}
_MATTER = (_READ - {"ConfigMap", "Service"}) | {SNAPSHOT_KIND}  # bundles have many of those two, and we need few
_NAMES_A_KIND = re.compile(rf"""\bkind["']?\s*:\s*["']?(?:{"|".join(_MATTER)})(?:List)?\b""")
_FIELD_OF_A_NODE_OR_POD = re.compile(r"""\b(?:containers|allocatable)["']?\s*:""")


Progress = Callable[[str], None]


def _kind_by_fields(value: object) -> str:
    if value_at(value, "spec.containers") and (value_at(value, "spec.nodeName") or value_at(value, "status.phase")):
        return kinds.PODS.name
    return kinds.NODES.name if value_at(value, "status.allocatable") or value_at(value, "status.nodeInfo") else ""


def _identified(found: Document | Stray, file: File) -> Document | Stray:
    if isinstance(found, Document):
        if found.kind == "Status" and found.body.get("status") == "Failure" and _is_of_nodes_or_pods(file.path):
            raise InputError(
                f"{found.where}: this is an error message from the API server: {shown(found.body.get('message'))}"
            )
        # Discovery documents and references have a kind too.
        is_object = found.body.keys() & {"apiVersion", "metadata", "spec"} or found.kind.endswith(
            (SNAPSHOT_KIND, SCHEDULER_CONFIG_KIND)
        )
        return found if is_object or file.is_named else Stray(found.where, found.body)
    if not (isinstance(found.value, dict) and value_at(found.value, "metadata.name")):
        return found
    kind = kind_by_path(file.path)
    name = kind.name if kind else _kind_by_fields(found.value)
    return Document(found.where, name, found.value, is_listed=True) if name else found


def _without_null_words(value: Any, key: str = "") -> Any:
    """Undo support-bundle-kit's habit of writing both null and the empty string as "null"."""
    if isinstance(value, list):
        return ["" if item == NULL_WORD else _without_null_words(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: "" if item == NULL_WORD else _without_null_words(item, name)
        for name, item in value.items()
        if item != NULL_WORD or key in _MAPS_OF_TEXT or name == "storageClassName"  # there, empty differs from unset
    }


def _is_of_nodes_or_pods(path: PurePath) -> bool:
    """Say whether a file is named for nodes or pods, as pods.json, all-pods.yaml.gz and nodes/a.json are."""
    last_word = re.split("[-_]", path.name.lower().partition(".")[0])[-1]
    is_named_so = {last_word, path.parent.name.lower()} & {"nodes", "pods"}
    return bool(is_named_so) or kind_by_path(path) in (kinds.NODES, kinds.PODS)


def _may_bear_on_the_fit(file: File, start: str) -> bool:
    """Say whether a file that cannot be parsed may matter, going by its name and its first megabyte."""
    if _is_of_nodes_or_pods(file.path) or kind_by_path(file.path):
        return True
    if "involvedObject" in start or "CustomResourceDefinition" in start:  # Events and schemas only mention them
        return False
    return bool(_NAMES_A_KIND.search(start) or ("metadata" in start and _FIELD_OF_A_NODE_OR_POD.search(start)))


class Dump:
    """The objects under one path."""

    def __init__(self, path: str, warn: Warn, progress: Progress) -> None:
        self.coverage = Coverage()
        self.passed_over: list[str] = []
        self.is_one_file = False
        self._path, self._warn, self._progress = path, warn, progress
        self._bytes = 0

    def __iter__(self) -> Iterator[Document]:
        has_objects = False
        for file in files_in(self._path, MAX_CLUSTER_BYTES):
            self.is_one_file, before = file.is_named, len(self.passed_over)
            yield from self._documents(file._replace(chunks=self._counted(file.chunks)))
            has_objects |= len(self.passed_over) == before
        if not has_objects:
            raise InputError(f"{self._path}: none of its files contains Kubernetes objects")

    def _counted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            before, self._bytes = self._bytes >> 20, self._bytes + len(chunk)
            if self._bytes >> 20 > before:
                self._progress(f"Reading {PurePath(self._path).name}: {self._bytes >> 20:,} MiB")
            yield chunk

    def _documents(self, file: File) -> Iterator[Document]:
        warnings: list[str] = []
        reader, matters, has_objects = FileReader(file, warnings.append, is_manifest=False), False, False
        stray: Stray | None = None
        is_of_kit = is_from_support_bundle_kit(file.path)
        try:
            for found in (_identified(document, file) for document in reader):
                if isinstance(found, Document):
                    found = replace(found, body=_without_null_words(found.body)) if is_of_kit else found
                    matters, has_objects = matters or found.kind in _MATTER, True
                    yield found
                elif file.is_named or (
                    value_at(found.value, "apiVersion") and value_at(found.value, "spec.containers")
                ):
                    raise found.error
                else:
                    stray = stray or found
            if stray and (matters or _is_of_nodes_or_pods(file.path)):
                raise stray.error
            if reader.is_empty and reader.text.start.strip() != "null":  # how Go writes an empty list
                raise empty_file(file)
            is_side_file = not has_objects and bool(stray or not reader.lists)
        except UnreadableError:
            raise
        except InputError:
            if file.is_named or matters or _may_bear_on_the_fit(file, reader.text.start):
                raise
            is_side_file = True
        self.coverage.see_file(file.path, reader.lists, stray.value if stray else None)
        if is_side_file and file.is_named:
            raise empty_file(file)
        if is_side_file:
            self.passed_over.append(file.inner)
        for text in () if is_side_file else warnings:
            self._warn(text)


def passed_over_warning(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return f"skipped {counted(len(names), 'file')} without Kubernetes objects: {', '.join(names[:_MOST_NAMED])}{more}"
