"""Builds plain data from ijson's events. Its own builder hides repeated keys, and gives only the items or the whole."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

import ijson

from exporter.model.errors import InputError
from exporter.schema.parts import OnRepeat, plain_number

Event = tuple[str, Any]

# The parser reports no positions. So it is fed line by line at first, which covers any file that people edit.
_LINES_FED_SINGLY = 5_000


class JsonParser:
    """One value, or several in a row as `>>` leaves them."""

    def __init__(self, pieces: Iterable[str], on_repeat: OnRepeat) -> None:
        self.line = 1
        self.on_repeat = on_repeat
        self._events: Iterator[Event] = chain.from_iterable(self._batches(pieces))

    def _batches(self, pieces: Iterable[str]) -> Iterator[list[Event]]:
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        text = ""
        try:
            for piece in pieces:
                *lines, rest = piece.split("\n", max(0, _LINES_FED_SINGLY - self.line))
                for text in filter(None, chain((line + "\n" for line in lines), [rest])):
                    parser.send(text.encode())
                    yield events
                    events.clear()
                    self.line += text.count("\n")
            text = ""
            parser.close()
            yield events
        except (ijson.JSONError, UnicodeDecodeError) as error:
            where = f"line {self.line}" if text.count("\n") < 2 else f"after line {self.line}"
            raise InputError(f"{where}: not valid JSON: {str(error).splitlines()[0].rstrip('.')}") from error
        except SystemError as error:  # ijson's, when Python refuses to convert a number
            raise InputError(f"after line {self.line - 1}: a number has thousands of digits") from error

    def documents(self) -> Iterator[Event]:
        return self._events

    def entries(self, event: Event) -> Iterator[tuple[str | None, Event]] | None:
        keys = iter(self._events.__next__, ("end_map", None))
        return ((key, next(self._events)) for _, key in keys) if event[0] == "start_map" else None

    def elements(self, event: Event) -> Iterator[Event] | None:
        return iter(self._events.__next__, ("end_array", None)) if event[0] == "start_array" else None

    def value(self, event: Event, depth: int) -> object:
        """Read one value. This runs for each value of a gigabyte, so it spares calls.

        Python's recursion limit bounds the depth.
        """
        (kind, value), events = event, self._events
        if kind == "start_map":
            mapping: dict[str, object] = {}
            for kind, key in events:
                if kind == "end_map":
                    break
                if key in mapping:
                    self.on_repeat(self.line, key)
                event = next(events)
                mapping[key] = event[1] if event[0] == "string" else self.value(event, depth)
            return mapping
        if kind == "start_array":
            items = []
            for event in events:
                if event[0] == "end_array":
                    break
                items.append(self.value(event, depth))
            return items
        return plain_number(float(value)) if type(value) is Decimal else value
