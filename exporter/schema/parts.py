"""Cuts YAML and JSON documents into parts as they are parsed, so that a large list is never held whole."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple, Protocol

ITEMS = "items"


class ListItem(NamedTuple):
    """An element of a list at the top of a document."""

    line: int  # where the document starts
    head: dict[str, Any]  # the document's keys so far
    key: str
    value: object


class End(NamedTuple):
    """A document, with empty lists in place of those that came as Items."""

    line: int
    value: object
    repeated: frozenset[str] = frozenset()  # those of its own keys that were written twice


Part = ListItem | End
OnRepeat = Callable[[int, str], None]  # with the line and the key


class Parser(Protocol):
    """A streaming parser. Each method takes the event with which a value starts, and consumes the rest of it."""

    on_repeat: OnRepeat

    @property
    def line(self) -> int: ...

    def documents(self) -> Iterator[Any]: ...

    def entries(self, event: Any) -> Iterator[tuple[str | None, Any]] | None:
        """Return a map's entries; None unless it is a map.

        A key of None is YAML's `<<`, and comes with the keys to merge.
        """

    def elements(self, event: Any) -> Iterator[Any] | None:
        """Return a list's elements; None unless it is a list."""

    def value(self, event: Any, depth: int) -> object: ...


def plain_number(number: float) -> int | float:
    """Return a whole float as an integer, as kubectl sends 3.0 as 3.

    Helm prints every large number that way, as in 1.00073e+09.
    """
    return int(number) if number.is_integer() and abs(number) < 1e21 else number


def _parts_of_map(
    parser: Parser, entries: Iterator[tuple[str | None, Any]], list_keys: Container[str]
) -> Iterator[Part]:
    line, written, repeated = parser.line, set[str](), set[str]()
    head: dict[str, Any] = {}
    for key, event in entries:
        if key is None:
            head.update(event)
            continue
        if key in written and ITEMS in head and ITEMS in list_keys:  # `>>` has put another List behind this one
            yield End(line, head, frozenset({ITEMS}))
            line, written, repeated, head = parser.line, set(), set(), {}
        elif key in written:
            repeated.add(key)
            parser.on_repeat(parser.line, key)
        written.add(key)
        if key in list_keys and (elements := parser.elements(event)):
            head[key] = []
            yield from (ListItem(line, head, key, parser.value(element, 2)) for element in elements)
        else:
            head[key] = parser.value(event, 1)
    yield End(line, head, frozenset(repeated))


def parts_of(parser: Parser, list_keys: Container[str] = ()) -> Iterator[Part]:
    """Yield a stream's documents. The lists under `list_keys` come item by item.

    With `items` among those, so does a bare list, as a List.
    """
    for event in parser.documents():
        line = parser.line
        if entries := parser.entries(event):
            yield from _parts_of_map(parser, entries, list_keys)
        elif ITEMS in list_keys and (elements := parser.elements(event)):
            head = {"kind": "List", ITEMS: []}
            yield from (ListItem(line, head, ITEMS, parser.value(element, 1)) for element in elements)
            yield End(line, head)
        else:
            yield End(line, parser.value(event, 0))
