"""Notices CRDs of an earlier release, which drop new fields without a word. Helm never upgrades them."""

from __future__ import annotations

from http import HTTPStatus
from importlib.resources import files
from typing import Any

import msgspec

from exporter.api.connection import ApiError, Connection
from exporter.model.crd_fields import fields_of
from exporter.model.kinds import CAPACITY_POOLS, PROBES, SCENARIOS
from exporter.model.words import first_few

NOT_INSTALLED = "is not installed."


class _Components(msgspec.Struct):
    schemas: dict[str, dict[str, Any]] = {}


class _OpenApi(msgspec.Struct):
    components: _Components = msgspec.field(default_factory=_Components)


def outdated_crds(connection: Connection) -> dict[str, str]:
    """By name, with what is wrong. Any account may read the OpenAPI document, while few may read CRDs."""
    try:
        schemas = connection.fetch(_OpenApi, f"/openapi/v3{PROBES.api_path}").components.schemas
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        schemas = {}
    served = {name.rpartition(".")[2]: set(fields_of(schema)) for name, schema in schemas.items()}
    ours = msgspec.json.decode((files(__package__) / "crd_fields.json").read_bytes(), type=dict[str, list[str]])
    problems = {}
    for kind in (PROBES, SCENARIOS, CAPACITY_POOLS):
        if kind.name not in served:
            problems[kind.resource] = f"The CRD {kind.resource} {NOT_INSTALLED}"
        elif missing := [path for path in ours[kind.name] if path not in served[kind.name]]:
            outermost = [path for path in missing if not {path.rpartition(sign)[0] for sign in ".="} & {*missing}]
            problems[kind.resource] = (
                f"The CRD {kind.resource} is from an earlier release, and lacks {first_few(outermost, 3)}."
            )
    return problems
