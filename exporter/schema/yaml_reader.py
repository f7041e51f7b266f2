"""Builds plain data from PyYAML's events.

PyYAML's own composer recurses in C without a depth limit, expands aliases without bound, lets a repeated key win in
silence, and holds a node per value; all four matter for files of any size from anywhere.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from exporter.model.errors import InputError, shown
from exporter.schema.parts import OnRepeat, parts_of
from exporter.schema.yaml_scalars import BOOLEAN_FIELDS, LETTERS, LONGEST_NUMBER, plain_key, plain_scalar

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
MAX_ALIASED_TEXT = 8 * 1024**2  # characters
_ALIASED_TEXT_PER_VALUE = 256  # more, for each value that is written out

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}


class _Stream:
    """Pieces of text as the file that PyYAML wants. It keeps the first, to quote from."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces = filter(None, pieces)
        self.first = ""

    def read(self, _size: int = -1, /) -> str:
        piece = next(self._pieces, "")
        self.first = self.first or piece
        return piece


class YamlParser:
    def __init__(self, pieces: Iterable[str], on_repeat: OnRepeat) -> None:
        self.line = 1
        self.on_repeat = on_repeat
        self._stream = _Stream(pieces)
        self._get_event = _Loader(self._stream).get_event
        self._anchors: dict[str, tuple[object, int, int, int]] = {}  # the value; and its values, characters and height
        self._values = 0
        self._aliased = 0
        self._text = self._aliased_text = 0
        self._deepest = 0

    def _next(self) -> Any:
        try:
            return self._get_event()
        except yaml.MarkedYAMLError as error:
            line, column = (error.problem_mark.line, error.problem_mark.column) if error.problem_mark else (0, 0)
            text = "".join(self._stream.first.splitlines()[line : line + 1])[column : column + 20]
            near = f", at {shown(text)}" if text else ""
            raise InputError(f"line {line + 1}: not valid YAML: {error.problem}{near}") from error
        except yaml.YAMLError as error:
            raise InputError(f"not valid YAML: {str(error).splitlines()[0]}") from error

    def _line_of(self, event: Any) -> int:
        return int(event.start_mark.line) + 1

    def _refuse(self, event: Any, problem: str) -> InputError:
        return InputError(f"line {self._line_of(event)}: {problem}")

    def documents(self) -> Iterator[Any]:
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                self.line = self._line_of(event)
                yield event

    def entries(self, event: Any) -> Iterator[tuple[str | None, Any]] | None:
        return self._entries(1) if isinstance(event, yaml.MappingStartEvent) and event.anchor is None else None

    def elements(self, event: Any) -> Iterator[Any] | None:
        return self._elements() if isinstance(event, yaml.SequenceStartEvent) and event.anchor is None else None

    def _elements(self) -> Iterator[Any]:
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            yield event

    def _entries(self, depth: int) -> Iterator[tuple[str | None, Any]]:
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            self.line = self._line_of(event)
            if isinstance(event, yaml.ScalarEvent) and event.anchor is None:
                self._text += len(event.value)
                key = plain_key(event.value) if event.implicit[0] else event.value
            elif isinstance(aliased := self.value(event, depth), str):
                key = aliased
            else:
                raise self._refuse(event, "a key must be plain text; is this a template that was not rendered?")
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and event.implicit[0]:
                yield None, self._merged(event, depth)
                continue
            event = self._next()
            if key in BOOLEAN_FIELDS and isinstance(event, yaml.ScalarEvent) and event.implicit[0]:
                event.value = str(LETTERS.get(event.value, event.value))
            yield key, event

    def _merged(self, event: Any, depth: int) -> dict[str, object]:
        """Return the keys that `<<` merges. Of several maps the first wins.

        As in kubectl, they also replace the keys that stand before `<<`.
        """
        value, merged = self.value(self._next(), depth), dict[str, object]()
        for part in value if isinstance(value, list) else [value]:
            if not isinstance(part, dict):
                raise self._refuse(event, "<< can only merge maps")
            merged = part | merged
        return merged

    def value(self, event: Any, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.anchor is None:
            return self._content(event, depth)
        values, text, deepest, self._deepest = self._values, self._text, self._deepest, depth
        value = self._content(event, depth)
        self._anchors[event.anchor] = value, self._values - values, self._text - text, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _descend(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._refuse(event, f"nested more than {MAX_DEPTH} levels deep")
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any, depth: int) -> object:
        if event.anchor not in self._anchors:
            raise self._refuse(event, f"alias {shown(event.anchor)} has no anchor before it")
        value, size, text, height = self._anchors[event.anchor]
        self._descend(event, depth + height)
        self._values += size
        self._aliased += size
        # Generous for files that alias a block in every object, and far below any exponential growth.
        if self._aliased > MAX_ALIASED_VALUES + 20 * (self._values - self._aliased):
            raise self._refuse(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        self._text += text
        self._aliased_text += text
        if self._aliased_text > MAX_ALIASED_TEXT + _ALIASED_TEXT_PER_VALUE * (self._values - self._aliased):
            raise self._refuse(event, f"aliases expand to more than {MAX_ALIASED_TEXT >> 20} MiB of text")
        return value

    def _content(self, event: Any, depth: int) -> object:
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            self._text += len(event.value)
            is_plain = event.implicit[0] or event.tag in _TYPED
            return plain_scalar(event.value) if is_plain and len(event.value) <= LONGEST_NUMBER else event.value
        self._descend(event, depth + 1)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1)
        return [self.value(element, depth + 1) for element in self._elements()]

    def _mapping(self, depth: int) -> dict[str, object]:
        mapping: dict[str, object] = {}
        written = set()
        for key, event in self._entries(depth):
            if key is None:
                mapping.update(event)
                continue
            if key in written:
                self.on_repeat(self.line, key)
            written.add(key)
            mapping[key] = self.value(event, depth)
        return mapping


def first_yaml_document(text: str) -> object:
    """Parse YAML that a program wrote for itself. As in Go, the last of a repeated key wins."""
    return next((part.value for part in parts_of(YamlParser([text], lambda _line, _key: None))), None)
