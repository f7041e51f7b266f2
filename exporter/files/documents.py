"""The Kubernetes objects in a file, as plain data and one at a time."""

from __future__ import annotations

import gzip
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from exporter.files.archives import File, UnreadableError, files_in
from exporter.files.text import Text
from exporter.model.errors import InputError, shown
from exporter.model.kinds import CLUSTER_KINDS, Kind
from exporter.schema.parts import ITEMS, End, ListItem
from exporter.schema.plain_data import value_at
from exporter.schema.yaml_reader import MAX_DEPTH

MAX_CLUSTER_BYTES = 2 * 1024**3
MAX_PODSPEC_BYTES = 16 * 1024**2
SNAPSHOT_KIND = "ClusterSnapshot"
SNAPSHOT_FORMAT = 1
NULL_WORD = "null"  # what support-bundle-kit writes for an empty value
SCHEDULER_CONFIG_KIND = "KubeSchedulerConfiguration"

# kube-scheduler-simulator exports one map of these, and its objects have no kind.
_SIMULATOR_LISTS = {
    "pods": "Pod",
    "nodes": "Node",
    "pvs": "PersistentVolume",
    "pvcs": "PersistentVolumeClaim",
    "storageClasses": "StorageClass",
    "priorityClasses": "PriorityClass",
    "namespaces": "Namespace",
}
_LIST_KEYS = frozenset({ITEMS, *_SIMULATOR_LISTS})
_MOST_REPEATS_TOLD = 3

Warn = Callable[[str], object]


@dataclass(frozen=True)
class Document:
    where: str
    kind: str
    body: dict[str, Any]
    is_stored: bool = False  # from a snapshot, so exactly as the API server had it
    is_listed: bool = False

    @property
    def name(self) -> str:
        return self.meta_text("name")

    @property
    def namespace(self) -> str:
        return self.meta_text("namespace")

    @property
    def api_version(self) -> str:
        return str(self.body.get("apiVersion") or "")

    @property
    def has_uid(self) -> bool:
        """Whether the object has a uid, which only an API server gives."""
        return bool(self.meta_text("uid"))

    def meta_text(self, key: str) -> str:
        meta = self.body.get("metadata")
        value = meta.get(key) if isinstance(meta, dict) else None
        return value if isinstance(value, str) else ""

    def annotation(self, key: str) -> str:
        annotations = value_at(self.body, "metadata.annotations")
        return str(annotations.get(key) or "") if isinstance(annotations, dict) else ""

    def is_a(self, kind: Kind[Any]) -> bool:
        """Say whether the object is of this kind. Case is ignored, but the API group is not."""
        if self.kind.lower() != kind.name.lower():
            return False
        written = self.api_version.rpartition("/")[0]
        return written == kind.group or "." not in written

    def about(self, problem: object) -> str:
        return f"{self.where}: {self.kind[:80]} {self.name[:253]}".rstrip() + f": {problem}"

    def error(self, problem: object) -> InputError:
        return InputError(self.about(problem))


@dataclass(frozen=True)
class Stray:
    """A value that is no Kubernetes object."""

    where: str
    value: object

    @property
    def error(self) -> InputError:
        if isinstance(self.value, dict):
            return InputError(f"{self.where}: kind is missing")
        return InputError(f"{self.where}: expected a Kubernetes object, got {shown(self.value)}")


def _kind_in(value: object) -> str:
    kind = value_at(value, "kind")
    return kind if isinstance(kind, str) else ""


def _is_list(body: Mapping[str, Any]) -> bool:
    """Say whether a document is a list. As for kubectl, whatever has items is one, whatever its kind says."""
    if _kind_in(body).lower().endswith("list"):
        return ITEMS in body or not value_at(body, "metadata.name")
    return isinstance(body.get(ITEMS), list) and _kind_in(body) != SNAPSHOT_KIND


def _kind_of_items(body: Mapping[str, Any]) -> str:
    kind = _kind_in(body)
    return kind[: -len("List")] if kind.lower().endswith("list") else ""


def _is_snapshot(head: Mapping[str, Any]) -> bool:
    """Say whether a document is a snapshot. With sorted keys, its kind comes after its items."""
    return head.get("kind") == SNAPSHOT_KIND or "formatVersion" in head


def _check_is_whole(body: Mapping[str, Any], where: str) -> None:
    if value_at(body, "metadata.continue") not in (None, "", NULL_WORD) or value_at(
        body, "metadata.remainingItemCount"
    ):
        name = _kind_of_items(body)[:63]
        kind = next(
            (cluster_kind.plural for cluster_kind in CLUSTER_KINDS if cluster_kind.name == name),
            name.lower() or "nodes,pods",
        )
        raise InputError(
            f"{where}: this is only one page of a list, as metadata.continue or remainingItemCount shows; "
            f"`kubectl get {kind} --all-namespaces -o json` gets all of it"
        )


class _ItemsWithoutKind:
    """Items without a kind, until their list names it: kubectl sorts `kind` after `items`. They are held compressed."""

    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        self._writer = gzip.GzipFile(fileobj=self._buffer, mode="wb", compresslevel=1)

    def add(self, where: str, key: str, value: object) -> None:
        self._writer.write(msgspec.json.encode((where, key, value)) + b"\n")

    def __iter__(self) -> Iterator[tuple[str, str, object]]:
        self._writer.close()
        self._buffer.seek(0)
        return map(msgspec.json.decode, gzip.GzipFile(fileobj=self._buffer, mode="rb"))


class FileReader:
    """Yields a file's objects, with lists flattened. A snapshot's header comes after its objects."""

    def __init__(self, file: File, warn: Warn, *, is_manifest: bool) -> None:
        self.lists: Counter[str] = Counter()  # by kind
        self.is_empty = True
        self.text = Text(file.chunks)
        self._name, self._warn, self._is_manifest = file.name, warn, is_manifest
        self._repeats = 0

    def _repeated(self, line: int, key: str) -> None:
        self._repeats += 1
        if self._repeats <= _MOST_REPEATS_TOLD:
            hint = "; is a --- missing between two objects?" if key == "kind" else ""
            self._warn(f"{self._name}: line {line}: key {shown(key)} appears twice, and the last is used{hint}")

    def __iter__(self) -> Iterator[Document | Stray]:
        try:
            yield from self._documents()
        except RecursionError as error:
            raise InputError(f"{self._name}: nested more than {MAX_DEPTH} levels deep") from error

    def _documents(self) -> Iterator[Document | Stray]:
        waiting, numbers = None, Counter[str]()
        for part in self._parts():
            where = f"{self._name}: line {part.line}"
            if isinstance(part, End):
                if part.value is not None:
                    self.is_empty = False
                    yield from self._ended(part, where, waiting or ())
                waiting, numbers = None, Counter()
                continue
            if part.head.get("formatVersion", SNAPSHOT_FORMAT) != SNAPSHOT_FORMAT and not numbers:
                yield Document(where, SNAPSHOT_KIND, part.head)  # so that it is refused before its objects are
            numbers[part.key] += 1
            where += f", {'item' if part.key == ITEMS else part.key} {numbers[part.key]}"
            if _kind_in(part.head) or (_kind_in(part.value) and part.key == ITEMS):
                yield from self._item(part.value, where, part.head, part.key)
            else:
                (waiting := waiting or _ItemsWithoutKind()).add(where, part.key, part.value)

    def _parts(self) -> Iterator[ListItem | End]:
        try:
            yield from self.text.parts(_LIST_KEYS, self._repeated)
        except UnreadableError:
            raise
        except ValueError as error:
            raise InputError(f"{self._name}: {error}") from error

    def _ended(self, end: End, where: str, waiting: Iterable[tuple[str, str, object]]) -> Iterator[Document | Stray]:
        is_joined = ITEMS in end.repeated
        if is_joined and not value_at(end.value, "metadata.name"):
            self._warn(
                f"{where}: more objects follow this List without a ---; all of them are read, "
                "although kubectl would keep only the last"
            )
        elif is_joined or ({"kind", "metadata"} <= end.repeated and not self._is_manifest):
            raise InputError(f"{where}: two objects run together; is a --- missing between them?")
        body, is_export = end.value, False
        if isinstance(body, dict) and body.keys() >= {"apiVersion", ITEMS} and "kind" not in body:
            raise InputError(f"{where}: kind is missing; kubectl writes it after the items, so is the file cut short?")
        for at, key, value in waiting:
            assert isinstance(body, dict)
            is_export |= key != ITEMS and not _kind_in(body) and bool(value_at(value, "metadata.name"))
            yield from self._item(value, at, body, key)
        if not is_export:
            yield from self._objects(body, where)
        elif isinstance(config := value_at(body, "schedulerConfig"), dict):
            yield Document(f"{where}, schedulerConfig", SCHEDULER_CONFIG_KIND, config, is_listed=True)

    def _item(self, value: object, where: str, head: Mapping[str, Any], key: str) -> Iterator[Document | Stray]:
        if key != ITEMS:
            if not _kind_in(head):
                implied = _SIMULATOR_LISTS[key] if value_at(value, "metadata") else ""
                yield from self._objects(value, where, implied, is_listed=True)
        elif _is_snapshot(head):
            yield from self._objects(value, where, is_stored=True)
        else:
            if (implied := _kind_of_items(head)) and isinstance(value, dict) and "apiVersion" in head:
                value.setdefault("apiVersion", head["apiVersion"])
            yield from self._objects(value, where, implied, is_listed=True)

    def _objects(
        self, value: object, where: str, implied_kind: str = "", *, is_stored: bool = False, is_listed: bool = False
    ) -> Iterator[Document | Stray]:
        if isinstance(value, list):
            value = {ITEMS: value}
        if not isinstance(value, dict):
            yield Stray(where, value)
            return
        if _is_list(value) or _kind_in(value) == SNAPSHOT_KIND:
            _check_is_whole(value, where)
            self.lists[_kind_in(value)] += 1
            if not isinstance(items := value.get(ITEMS) or [], list):
                raise InputError(f"{where}: items must be a list")
            for number, item in enumerate(items, 1):
                yield from self._item(item, f"{where}, item {number}", value, ITEMS)
            if _is_list(value):
                return
        if isinstance(meta := value.get("metadata"), dict):
            meta.pop("managedFields", None)  # no view reads it, and it is most of an object
        kind = _kind_in(value) or implied_kind
        yield Document(where, kind, value, is_stored, is_listed) if kind else Stray(where, value)


def empty_file(file: File) -> InputError:
    """What a failed `kubectl get > file` leaves. Reading it as "no pods" would overstate the room."""
    return InputError(f"{file.name}: the file is empty")


def read_documents(path: str, limit: int, warn: Warn) -> Iterator[Document]:
    """Yield the objects of a file of manifests, where everything has to be an object."""
    for file in files_in(path, limit):
        for found in (reader := FileReader(file, warn, is_manifest=True)):
            if isinstance(found, Document):
                yield found
            elif not (isinstance(found.value, dict) and found.value.keys() == {"Pulled", "Digest"}):
                raise found.error  # those two lines are how `helm template oci://...` starts
        if reader.is_empty:
            raise empty_file(file)
