"""The devices' attributes and capacities as columns, so that a selector runs once for each distinct value."""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exporter.cel.selector import Facts, Field, Match, Verdict, selector_for
from exporter.cluster.columns import NONE, Ints, Memo, cells_of
from exporter.cluster.devices.effort import Effort
from exporter.model.devices import Attribute, Device
from exporter.model.meta import pack, unpack
from exporter.model.quantity import Quantity

Matches = NDArray[np.int8]
Value = Attribute | Quantity


class Verdicts(NamedTuple):
    """One selector's, on all devices."""

    matches: Matches
    reasons: list[str]  # the distinct ones, for errors and for what is unknown
    reason: NDArray[np.int16]  # per device

    def why(self, device: int) -> str:
        return self.reasons[self.reason.item(device)]


class _Column:
    """One field's values, in the order of the devices that have it. They stay packed, as each UUID is another."""

    def __init__(self, view: type[Value]) -> None:
        self._view = view
        self._numbers: dict[bytes, int] = {}
        self._values = b""
        self._growing = array("i")
        self.codes: NDArray[np.integer[Any]] = np.empty(0, np.int8)

    def add(self, value: Value) -> None:
        self._growing.append(self._numbers.setdefault(pack(value), len(self._numbers)))

    def finish(self) -> None:
        self.codes = np.array(self._growing, np.min_scalar_type(len(self._numbers)))
        self._values = zlib.compress(pack(list(self._numbers)), 1)
        self._numbers, self._growing = {}, array("i")

    def values(self) -> list[Value]:
        """The attribute's values, by code."""
        return [unpack(packed, self._view) for packed in unpack(zlib.decompress(self._values), list[bytes])]


class _Schema(NamedTuple):
    driver: str
    is_shareable: bool
    fields: tuple[Field, ...]


def _fields(driver: str, of: str, keys: tuple[str, ...]) -> Iterator[Field]:
    for key in keys:
        domain, _, name = key.rpartition("/")
        yield Field(of, domain or driver, name)


class Attributes:
    def __init__(self) -> None:
        self.knows_sharing = False  # whether a selector may read allowMultipleAllocations
        self._columns: dict[Field, _Column] = {}
        self._schemas: list[_Schema] = []
        self._by_keys: dict[object, tuple[int, list[_Column]]] = {}
        self._schema = array("i")  # per device
        self._verdicts = Memo(128)

    def add(self, driver: str, device: Device) -> None:
        keys = driver, device.allow_multiple_allocations, tuple(device.attributes), tuple(device.capacity)
        if keys not in self._by_keys:
            fields = (*_fields(driver, "attributes", keys[2]), *_fields(driver, "capacity", keys[3]))
            self._by_keys[keys] = (
                len(self._schemas),
                [
                    self._columns.setdefault(field, _Column(Attribute if field.map == "attributes" else Quantity))
                    for field in fields
                ],
            )
            self._schemas.append(_Schema(driver, device.allow_multiple_allocations, fields))
        schema, columns = self._by_keys[keys]
        values: list[Value] = [*device.attributes.values(), *(capacity.value for capacity in device.capacity.values())]
        for column, value in dict(zip(columns, values, strict=True)).items():  # a name may be there with its domain too
            column.add(value)
        self._schema.append(schema)

    def finish(self) -> None:
        self._by_keys = {}
        for column in self._columns.values():
            column.finish()

    def codes(self, field: Field) -> Ints:
        """Per device, a number for its value; NONE if it has none."""
        codes = np.full(len(self._schema), NONE)
        if column := self._columns.get(field):
            codes[np.array([field in schema.fields for schema in self._schemas])[np.asarray(self._schema)]] = (
                column.codes
            )
        return codes

    def has_unknown_type(self, field: Field) -> bool:
        return field in self._columns and Attribute() in self._columns[field].values()

    def verdicts(self, expression: str, effort: Effort) -> Verdicts:
        return self._verdicts.get(expression, lambda: self._evaluated(expression, effort))

    def _evaluated(self, expression: str, effort: Effort) -> Verdicts:
        selector = selector_for(expression, self.knows_sharing)
        read = [field for field in self._columns if selector.reads(field)]
        effort.spend(len(expression) + (len(read) + 1) * len(self._schema) // 10)
        codes, listed = (
            {field: self.codes(field) for field in read},
            {field: self._columns[field].values() for field in read},
        )
        members, cell = cells_of([np.asarray(self._schema, np.int64), *codes.values()])

        def verdict(device: int) -> Verdict:
            schema = self._schemas[self._schema[device]]
            values = (listed[field][codes[field][device]] if field in codes else None for field in schema.fields)
            if not selector.knows(facts := Facts(*schema, tuple(values))):
                effort.spend(selector.expression.cost)
            return selector.verdict(facts)

        if obstacle := len(members) and selector.obstacle(len(members)):
            found = [Verdict(Match.UNKNOWN, obstacle)] * len(members)
        else:
            found = list(map(verdict, members.tolist()))
        reasons: dict[str, int] = {}
        reason = np.array([reasons.setdefault(verdict.why, min(len(reasons), 255)) for verdict in found], np.int16)
        matches = np.array([verdict.match for verdict in found], np.int8)[cell]
        return Verdicts(matches, list(reasons), reason[cell] if any(reasons) else reason[:0])
