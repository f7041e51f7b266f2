"""From a file's bytes to the parts of its YAML or JSON documents."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from itertools import chain

import webencodings

from exporter.files.archives import too_large
from exporter.model.errors import InputError
from exporter.schema.json_reader import JsonParser
from exporter.schema.parts import OnRepeat, Part, parts_of
from exporter.schema.yaml_reader import YamlParser

MAX_OBJECT_BYTES = 32 * 1024**2  # etcd stores at most 1.5 MiB, but indentation can multiply that

_LONGEST_MARKER = 4096
_STARTS_AS_JSON = re.compile(r'[\s\[]*\{\s*"')
_LOGS_BEGIN = re.compile(r"^==== START (logs for container \S+ of pod \S+) ====(?=[ \t\r]*$)", re.MULTILINE)
_LAST_WORDS = re.compile(r"^Cluster info dumped to .*\s*\Z", re.MULTILINE)


def _in_whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    """Cut text so that no cut falls inside a short line, or in the end of a long one."""
    text = ""
    for piece in pieces:
        cut = max(text.rfind("\n") + 1, len(text) - _LONGEST_MARKER)
        yield text[:cut]
        text = text[cut:] + piece
    yield text


def _without_logs(pieces: Iterable[str]) -> Iterator[str]:
    """Drop the container logs that `kubectl cluster-info dump` puts between the lists.

    Blank lines keep the numbering.
    """
    awaited = ""
    for text in pieces:
        kept, start = [], 0
        while awaited or ("==== START" in text and (begin := _LOGS_BEGIN.search(text, start))):
            if not awaited:
                assert begin
                kept.append(text[start : begin.start()])
                awaited, start = f"==== END {begin[1]} ====", begin.end()
            end = text.find(awaited, start)
            kept.append("\n" * text.count("\n", start, end if end >= 0 else None))
            if end < 0:
                start = len(text)
                break
            awaited, start = "", end + len(awaited)
        rest = text[start:]
        yield "".join(kept) + (_LAST_WORDS.sub("", rest) if "Cluster info" in rest else rest)
    if awaited:
        raise InputError("the dump ends in the middle of a container's log, so the namespaces after it are missing")


class Text:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.start = ""  # the first megabyte or so
        self._line = 1
        self._object_bytes = 0
        self._pieces = self._checked(chunks)

    def _checked(self, chunks: Iterable[bytes]) -> Iterator[str]:
        decoded = webencodings.iter_decode(chunks, "utf-8", errors="surrogateescape")[0]  # a log may hold anything
        for piece in filter(None, _without_logs(_in_whole_lines(map(str, decoded)))):
            self.start = self.start or piece
            try:
                self._object_bytes += len(piece.encode())
            except UnicodeEncodeError as error:
                self._line += piece.count("\n", 0, error.start)
                raise
            if self._object_bytes > MAX_OBJECT_BYTES:
                raise InputError(f"one object is {too_large(MAX_OBJECT_BYTES)}")
            yield piece
            self._line += piece.count("\n")

    def _parts(self, list_keys: Container[str], on_repeat: OnRepeat) -> Iterator[Part]:
        """Parse the text as JSON or YAML. YAML could read JSON too, but slowly, and not several values in a row."""
        first = next(self._pieces, "")
        rest = [first]

        def until_separator() -> Iterator[str]:
            for piece in chain([rest.pop()], self._pieces):
                before, separator, after = f"\n{piece}".partition("\n---")
                yield before[1:]
                if separator:
                    rest.append("\n" * (self._line - 1 + before.count("\n")) + f"---{after}")
                    return

        if _STARTS_AS_JSON.match(first) and "\n---" not in first and "\n#" not in first:
            yield from parts_of(JsonParser(until_separator(), on_repeat), list_keys)
        yield from parts_of(YamlParser(chain(rest, self._pieces), on_repeat), list_keys)

    def parts(self, list_keys: Container[str], on_repeat: OnRepeat) -> Iterator[Part]:
        try:
            for part in self._parts(list_keys, on_repeat):
                self._object_bytes = 0
                yield part
        except UnicodeError as error:
            raise InputError(f"line {self._line}: not UTF-8 or UTF-16 text; save it as UTF-8") from error
