"""Helpers with which an adapter rewrites another project's workload into the fields of a Deployment."""

from __future__ import annotations

from typing import Any

from exporter.schema.plain_data import value_at

Body = dict[str, Any]


def map_at(data: object, path: str) -> Body:
    found = value_at(data, path)
    return found if isinstance(found, dict) else {}


def as_selector(written: Body) -> Body | None:
    """Return a label selector. The older kinds write a plain map of labels instead."""
    if written.keys() & {"matchLabels", "matchExpressions"}:
        return written
    return {"matchLabels": written} if written and all(isinstance(value, str) for value in written.values()) else None


def common_fields(body: Body) -> Body:
    """Return the fields of a spec that mean the same in every kind."""
    spec = map_at(body, "spec")
    replicas, claims = spec.get("replicas"), spec.get("volumeClaimTemplates")
    return {
        "template": map_at(spec, "template"),
        "selector": as_selector(map_at(spec, "selector")),
        "replicas": replicas if type(replicas) is int else None,
        "volumeClaimTemplates": claims if isinstance(claims, list) else None,
        "updateStrategy": {"rollingUpdate": {"maxSurge": value_at(spec, "updateStrategy.rollingUpdate.maxSurge")}},
        "surge": 0,
    }


def with_labels(template: Body, added: Body) -> Body:
    return template | {
        "metadata": map_at(template, "metadata") | {"labels": map_at(template, "metadata.labels") | added}
    }
