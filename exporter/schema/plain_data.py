"""Decoded YAML or JSON, before it has a view."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

_LISTS_OF_TEXT = frozenset({"values", "add", "drop"})  # of those that the fit reads


def value_at(data: object, path: str) -> Any:
    for key in filter(None, path.split(".")):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def without_nulls(value: Any, blank_in: Container[str] = (), key: str = "") -> Any:
    """Drop every null field, as `kubectl apply` does. In the maps that `blank_in` names it becomes "", as with Helm."""
    if type(value) is list:
        return [
            "" if element is None and key in _LISTS_OF_TEXT else without_nulls(element, blank_in) for element in value
        ]
    if type(value) is not dict:
        return value
    if key in blank_in:
        return {name: "" if text is None else text for name, text in value.items()}
    return {name: without_nulls(element, blank_in, name) for name, element in value.items() if element is not None}
