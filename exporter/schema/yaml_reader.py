"""Builds plain data from PyYAML's events.

PyYAML's own composer recurses in C without a depth limit, expands aliases without bound, lets a repeated key win in
silence, and holds a node per value; all four matter for files of any size from anywhere.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from exporter.model.errors import InputError, shown

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER = yaml.resolver.Resolver()
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
_LONGEST_NUMBER = 64


@lru_cache(maxsize=4096)
def _plain_scalar(text: str) -> object:
    """As Kubernetes reads it: dates and 12:30 stay text."""
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if tag not in _TYPED or ":" in text:
        return text
    try:
        return _CONSTRUCTOR.yaml_constructors[tag](_CONSTRUCTOR, yaml.ScalarNode(tag, text))
    except ValueError:
        return text


def _refuse(event: Any, problem: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1}: {problem}")


class _Builder:
    def __init__(self, text: str) -> None:
        self._next = _Loader(text).get_event
        self._anchors: dict[str, tuple[object, int, int]] = {}  # value, size and height
        self._values = 0
        self._aliased = 0
        self._deepest = 0

    def documents(self) -> Iterator[tuple[int, object]]:
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                yield event.start_mark.line + 1, self._node(event, 0)  # type: ignore[union-attr]

    def _node(self, event: Any, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.anchor is None:
            return self._content(event, depth)
        values, deepest, self._deepest = self._values, self._deepest, depth
        value = self._content(event, depth)
        self._anchors[event.anchor] = value, self._values - values, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _descend(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _refuse(event, f"nested more than {MAX_DEPTH} levels deep")
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any, depth: int) -> object:
        if event.anchor not in self._anchors:
            raise _refuse(event, f"alias {shown(event.anchor)} has no anchor before it")
        value, size, height = self._anchors[event.anchor]
        self._descend(event, depth + height)
        self._values += size
        self._aliased += size
        # Generous for files that alias a block in every object, and far below any exponential growth.
        if self._aliased > MAX_ALIASED_VALUES + 20 * (self._values - self._aliased):
            raise _refuse(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        return value

    def _content(self, event: Any, depth: int) -> object:
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            is_plain = event.implicit[0] or event.tag in _TYPED
            return _plain_scalar(event.value) if is_plain and len(event.value) <= _LONGEST_NUMBER else event.value
        self._descend(event, depth + 1)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1)
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._node(event, depth + 1))
        return items

    def _mapping(self, depth: int) -> dict[str, object]:
        mapping: dict[str, object] = {}
        merged: dict[str, object] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise _refuse(event, "a key must be plain text; is this a template that was not rendered?")
            key, value = event.value, self._node(self._next(), depth)
            if key == "<<" and event.implicit[0]:
                for part in value if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        raise _refuse(event, "<< can only merge maps")
                    merged = part | merged
            elif key in mapping:
                hint = "; is a --- missing between two objects?" if depth == 1 else ""
                raise _refuse(event, f"key {shown(key)} appears twice{hint}")
            else:
                mapping[key] = value
        return merged | mapping if merged else mapping


def yaml_documents(text: str) -> Iterator[tuple[int, object]]:
    """Each document with its first line."""
    try:
        yield from _Builder(text).documents()
    except yaml.MarkedYAMLError as error:
        line, at = (error.problem_mark.line + 1, error.problem_mark.index) if error.problem_mark else (1, 0)
        near = f", at {shown(text[at : at + 20])}" if text[at : at + 1] else ""
        raise InputError(f"line {line}: not valid YAML: {error.problem}{near}") from error
    except yaml.YAMLError as error:
        raise InputError(f"not valid YAML: {str(error).splitlines()[0]}") from error
