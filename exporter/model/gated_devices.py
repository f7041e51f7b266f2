"""What an API server drops from a device object whose fields' gates are off."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from exporter.model import features
from exporter.model.features import Feature

T = TypeVar("T")

_GATES = {
    **dict.fromkeys(("shared_counters", "consumes_counters", "per_device_node_selection"), features.DRA_PARTITIONS),
    **dict.fromkeys(
        ("allow_multiple_allocations", "request_policy", "distinct_attribute", "share_id"),
        features.DRA_CONSUMABLE_CAPACITY,
    ),
    **dict.fromkeys(("taints", "device_selector"), features.DRA_TAINTS),
    **dict.fromkeys(("binding_conditions", "binds_to_node"), features.DRA_BINDING_CONDITIONS),
    "extended_resource_name": features.DRA_EXTENDED_RESOURCES,
}


def without_gated_fields(value: T, is_off: Callable[[Feature], bool], dropped: set[str]) -> T:
    """The names of the gates that cost it a field are added to `dropped`."""
    kept: Any = value
    if isinstance(value, tuple):
        kept = tuple(without_gated_fields(element, is_off, dropped) for element in value)
    elif isinstance(value, dict):
        kept = {key: without_gated_fields(element, is_off, dropped) for key, element in value.items()}
    elif isinstance(value, msgspec.Struct):
        fields = {}
        for name, field_value in msgspec.structs.asdict(value).items():
            if field_value and name in _GATES and is_off(_GATES[name]):
                dropped.add(_GATES[name].name)
            else:
                fields[name] = without_gated_fields(field_value, is_off, dropped)
        kept = type(value)(**fields)
    return kept  # type: ignore[no-any-return]
