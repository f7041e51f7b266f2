"""Reads what a user wrote into a view, strictly: a slip must never pass for a pod that asks for less."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from exporter.model.errors import InputError, shown
from exporter.model.meta import convert
from exporter.model.quantity import parse_quantity
from exporter.model.words import closest, did_you_mean
from exporter.schema.known_keys import HOMES, IGNORED, OPEN, UNCHECKED, UNREAD

T = TypeVar("T")

MAX_BYTES = 256 * 1024
MAX_DEPTH = 64
MAX_ITEMS = 256
MAX_TEXT = 1_024
_MAX_UNKNOWN_KEYS = 32
_INT32 = 2**31
_SCALARS: dict[type, tuple[type, str]] = {
    inspect.StrType: (str, "text"),
    inspect.IntType: (int, "a whole number"),
    inspect.BoolType: (bool, "true or false"),
}
_PLAIN_KEY = re.compile(r"[\w./-]{1,80}", re.ASCII)


def invalid(path: str, problem: str) -> InputError:
    return InputError(f"{path}: {problem}" if path else problem)


def child(path: str, key: object) -> str:
    name = key if isinstance(key, str) and _PLAIN_KEY.fullmatch(key) else shown(key)
    return f"{path}.{name}" if path else name


def check_size(data: object, path: str) -> None:
    level = [data]
    for _ in range(MAX_DEPTH):
        nested = (
            child_value.values() if isinstance(child_value, dict) else child_value
            for child_value in level
            if isinstance(child_value, dict | list)
        )
        level = [item for items in nested for item in items]
        if len(level) > MAX_BYTES:
            break
        if not level:
            try:
                if len(msgspec.json.encode(data)) <= MAX_BYTES:
                    return
            except (TypeError, ValueError, OverflowError) as error:
                raise invalid(path, f"contains a value that JSON cannot represent: {error}") from error
            break
    else:
        raise invalid(path, f"is nested more than {MAX_DEPTH} levels deep")
    raise invalid(path, f"is larger than the limit of {MAX_BYTES // 1024} KiB")


_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


@cache
def _fields(view: type) -> dict[str, inspect.Type]:
    info = _type_info(view)
    assert isinstance(info, inspect.StructType)
    return {field.encode_name: field.type for field in info.fields}


class Reader:
    """Reads a user's data strictly into views.

    Collects, in `unknown`, the paths of keys that may be fields of a newer Kubernetes.
    """

    def __init__(self, homes: Mapping[str, str] = HOMES) -> None:
        self.unknown: list[str] = []
        self._homes = homes

    def read(self, data: object, view: type[T], path: str) -> T:
        return convert(self._value(data, _type_info(view), path), view)

    def _value(self, value: object, expected: inspect.Type, path: str) -> object:
        if isinstance(expected, inspect.UnionType):  # always one type or null, and nulls are left out before
            expected = next(
                alternative for alternative in expected.types if not isinstance(alternative, inspect.NoneType)
            )
        limit = None
        if isinstance(expected, inspect.Metadata):
            limit, expected = (expected.extra or {}).get("limit"), expected.type
        if isinstance(expected, inspect.StructType):
            return self._struct(_mapping(value, path), expected.cls, path)
        if isinstance(expected, inspect.DictType):
            items = _limited(_mapping(value, path), MAX_ITEMS, path).items()
            blank = "" if isinstance(expected.value_type, inspect.StrType) else None
            return {
                key: self._value(blank if item is None else item, expected.value_type, child(path, key))
                for key, item in items
            }
        if isinstance(expected, inspect.VarTupleType):
            if not isinstance(value, list):
                raise invalid(path, f"expected a list, got {_describe(value)}")
            entries = enumerate(_limited(value, limit or MAX_ITEMS, path))
            return [self._value(item, expected.item_type, f"{path}[{index}]") for index, item in entries]
        if isinstance(expected, inspect.AnyType):
            return value
        if isinstance(expected, inspect.CustomType):
            return _quantity(value, path)
        return _scalar(value, expected, limit or _INT32, path)

    def _struct(self, data: dict[str, Any], view: type, path: str) -> dict[str, object]:
        if view in UNREAD:
            return {}
        fields = _fields(view)
        for key in data:
            if key not in fields and view not in UNCHECKED and key not in IGNORED.get(view, ()):
                self._unknown_key(key, view, child(path, key))
        return {
            key: self._value(value, fields[key], child(path, key))
            for key, value in data.items()
            if key in fields and value is not None
        }

    def _unknown_key(self, key: str, view: type, path: str) -> None:
        fields = _fields(view)
        known = [*fields, *IGNORED.get(view, ())]
        is_closed = view not in OPEN
        if key in self._homes:
            raise invalid(path, f"unknown field here; {key} belongs under {self._homes[key]}")
        meant = closest(key, known, 0.6 if is_closed else 0.8)
        if meant in fields:
            raise invalid(path, f"unknown field{did_you_mean(key, [meant], 0)}")
        if is_closed and not meant:
            raise invalid(path, f"unknown field; expected one of {', '.join(known)}")
        self.unknown.append(path)
        if len(self.unknown) > _MAX_UNKNOWN_KEYS:
            raise invalid(path, f"more than {_MAX_UNKNOWN_KEYS} fields are unknown")


def _describe(value: object) -> str:
    return "a map" if isinstance(value, dict) else "a list" if isinstance(value, list) else shown(value)


def _mapping(value: object, path: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise invalid(path, f"expected a map, got {'nothing' if value is None else _describe(value)}")
    return value


Sized = TypeVar("Sized", list[Any], dict[str, Any])


def _limited(items: Sized, limit: int, path: str) -> Sized:
    if len(items) > limit:
        raise invalid(path, f"has {len(items)} entries; the limit is {limit}")
    return items


def _quantity(value: object, path: str) -> object:
    try:
        negative = parse_quantity(value).milli < 0
    except InputError as error:
        raise invalid(path, str(error)) from error
    if negative:
        raise invalid(path, "must not be negative")
    return value


def _scalar(value: object, expected: inspect.Type, bound: int, path: str) -> object:
    wanted, description = _SCALARS[type(expected)]
    if wanted is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not wanted:
        hint = "; put it in quotes" if wanted is str and isinstance(value, int | float) else ""
        raise invalid(path, f"expected {description}, got {_describe(value)}{hint}")
    if isinstance(value, str) and len(value) > MAX_TEXT:
        raise invalid(path, f"is longer than {MAX_TEXT} characters")
    if isinstance(value, int) and not -bound <= value < bound:
        raise invalid(path, "is out of range")
    return value
