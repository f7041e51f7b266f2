"""From a file's bytes to the Kubernetes objects in it, as plain data."""

from __future__ import annotations

import gzip
import io
import json
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgspec
import webencodings

from exporter.model.errors import InputError, shown
from exporter.model.kinds import Kind
from exporter.schema.yaml_reader import MAX_DEPTH, yaml_documents

STDIN = "-"
MAX_CLUSTER_BYTES = 2 * 1024**3
MAX_PODSPEC_BYTES = 16 * 1024**2
SNAPSHOT_KIND = "ClusterSnapshot"

_SUFFIXES = tuple(f"{plain}{packed}" for plain in (".yaml", ".yml", ".json") for packed in ("", ".gz"))
_CHUNK = 4 * 1024**2
_STARTS_AS_JSON = re.compile(r'[\s\[]*\{\s*"')
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Document:
    where: str
    kind: str
    body: dict[str, Any]
    is_stored: bool = False  # from a snapshot, so exactly as the API server had it

    @property
    def name(self) -> str:
        return self._meta_text("name")

    @property
    def namespace(self) -> str:
        return self._meta_text("namespace")

    @property
    def has_uid(self) -> bool:
        """Only an API server gives an object one."""
        return bool(self._meta_text("uid"))

    def _meta_text(self, key: str) -> str:
        meta = self.body.get("metadata")
        value = meta.get(key) if isinstance(meta, dict) else None
        return value if isinstance(value, str) else ""

    def is_a(self, kind: Kind[Any] | str) -> bool:
        """Case is ignored; the API group is not, since other projects have a Node or a Job too."""
        name, group = (kind, "") if isinstance(kind, str) else (kind.name, kind.group)
        if self.kind.lower() != name.lower():
            return False
        written = str(self.body.get("apiVersion") or "").rpartition("/")[0]
        return written == group or "." not in written

    def error(self, problem: object) -> InputError:
        return InputError(f"{self.where}: {self.kind[:80]} {self.name[:253]}".rstrip() + f": {problem}")


def files_in(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        if path == STDIN or not Path(path).is_dir():
            yield path
            continue
        visible = (
            each for each in Path(path).rglob("*") if not any(p.startswith(".") for p in each.relative_to(path).parts)
        )
        found = sorted(str(each) for each in visible if each.name.lower().endswith(_SUFFIXES) and each.is_file())
        if not found:
            raise InputError(f"{path}: the folder has no .yaml, .yml or .json files")
        yield from found


def _too_large(limit: int) -> InputError:
    return InputError(f"larger than the limit of {limit // 1024**2:,} MiB")


def _read_limited(stream: IO[bytes] | gzip.GzipFile, limit: int, *, keep: bool = True) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(_CHUNK):
        size += len(chunk)
        if size > limit:
            raise _too_large(limit)
        if keep:
            chunks.append(chunk)
    return b"".join(chunks)


def _read_text(path: str, limit: int) -> str:
    try:
        if path != STDIN and Path(path).stat().st_size > limit:
            raise _too_large(limit)
        with nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as stream:
            data = _read_limited(stream, limit)
        if data.startswith(b"\x1f\x8b"):
            # Measured first, so that a small file that unpacks past the limit costs no memory.
            _read_limited(gzip.GzipFile(fileobj=io.BytesIO(data)), limit, keep=False)
            data = gzip.decompress(data)
        return webencodings.decode(data, "utf-8", errors="strict")[0]
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"not a whole gzip file: {error}") from error
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: not UTF-8 or UTF-16 text; save it as UTF-8") from error


def _json_object(pairs: list[tuple[str, object]]) -> dict[str, object] | msgspec.Raw:
    """A Kubernetes object is held as bytes until its turn: a large list as dictionaries takes ten times the memory."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"key {shown(repeated)} appears twice")
    is_object = ("metadata" in mapping or "kind" in mapping) and "items" not in mapping
    return msgspec.Raw(msgspec.json.encode(mapping)) if is_object else mapping


def _json_documents(text: str) -> list[tuple[int, object]]:
    """One value, or several in a row as `>>` leaves them."""
    decoder = json.JSONDecoder(object_pairs_hook=_json_object)
    documents: list[tuple[int, object]] = []
    line, start, end = 1, 0, 0
    while (following := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, following), following
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}") from error
        documents.append((line, value))
    return documents


def _values(text: str) -> Iterable[tuple[int, object]]:
    """YAML could read JSON too, but far more slowly, and not several values in a row."""
    is_json = _STARTS_AS_JSON.match(text) and "\n---" not in text and "\n#" not in text
    return _json_documents(text) if is_json else yaml_documents(text)


def _objects(value: object, where: str, implied_kind: str = "", *, is_stored: bool = False) -> Iterator[Document]:
    if isinstance(value, msgspec.Raw):
        value = msgspec.json.decode(value)
    if isinstance(value, list):
        value = {"kind": "List", "items": value}
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected a Kubernetes object, got {shown(value)}")
    kind = value.get("kind") or implied_kind
    if not isinstance(kind, str) or not kind:
        raise InputError(f"{where}: kind is missing")
    if kind == SNAPSHOT_KIND:
        yield Document(where, kind, value)
    elif not kind.lower().endswith("list") or ("items" not in value and kind.lower() != "list"):
        yield Document(where, kind, value, is_stored)
        return
    items = value.get("items") or []
    if not isinstance(items, list):
        raise InputError(f"{where}: items must be a list")
    implied = "" if kind == SNAPSHOT_KIND else kind[: -len("List")]
    for index, item in enumerate(items):
        yield from _objects(item, f"{where}, item {index + 1}", implied, is_stored=kind == SNAPSHOT_KIND)


def read_documents(path: str, limit: int) -> Iterator[Document]:
    """Lists are flattened. A snapshot yields its own header before its objects."""
    name = "standard input" if path == STDIN else path
    is_empty = True
    try:
        for line, value in _values(_read_text(path, limit)):
            if value is not None:
                is_empty = False
                yield from _objects(value, f"{name}: line {line}")
    except RecursionError as error:
        raise InputError(f"{name}: nested more than {MAX_DEPTH} levels deep") from error
    except ValueError as error:
        problem = str(error)
        raise InputError(problem if problem.startswith(f"{name}: ") else f"{name}: {problem}") from error
    if is_empty:  # what a failed `kubectl get > file` leaves; reading it as "no pods" would overstate the room
        raise InputError(f"{name}: the file is empty")
