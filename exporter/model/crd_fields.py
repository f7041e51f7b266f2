"""The fields of a CRD, in a form that tells an older schema from a newer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any


def fields_of(schema: Mapping[str, Any], path: str = "") -> Iterator[str]:
    """Yield a schema's fields, such as `spec.countOn`, and an enum's values, such as `spec.countOn=Autoscaler`."""
    yield from (f"{path}={value}" for value in schema.get("enum", ()))
    if "items" in schema:
        yield from fields_of(schema["items"], path)
    for name, inner in schema.get("properties", {}).items():
        if path or name in ("spec", "status"):
            yield (field := f"{path}.{name}".removeprefix("."))
            yield from fields_of(inner, field)
