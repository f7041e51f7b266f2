"""Rewrites other projects' workloads, and ReplicationControllers, into the fields of a Deployment."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import msgspec

from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.meta import convert
from exporter.model.pod import Template
from exporter.model.workload_kinds import (
    DEPLOYMENT_CONFIGS,
    KNATIVE_SERVICES,
    POD_TEMPLATES,
    ROLLOUTS,
    WorkloadKind,
    further_kind,
)
from exporter.model.workloads import KNATIVE_SERVICE, QUEUE_PROXY, Workload, WorkloadMeta, WorkloadSpec
from exporter.schema.plain_data import value_at, without_nulls
from exporter.schema.reader import Reader, check_size

Body = dict[str, Any]

_QUOTED = re.compile(r"""(['"])(?:\\.|(?!\1).)*\1?""")
_KNATIVE_ONLY = ("containerConcurrency", "timeoutSeconds", "responseStartTimeoutSeconds", "idleTimeoutSeconds")


class _ValueReader(Reader):
    """Holds values to what the API server would ask of a pod. A controller drops the keys that it does not know."""

    def _unknown_key(self, key: str, view: type, path: str) -> None:
        pass


def _map_at(data: object, path: str) -> Body:
    found = value_at(data, path)
    return found if isinstance(found, dict) else {}


def _selector(written: Body) -> Body | None:
    """The older kinds write a plain map of labels."""
    if written.keys() & {"matchLabels", "matchExpressions"}:
        return written
    return {"matchLabels": written} if written and all(isinstance(each, str) for each in written.values()) else None


def _any_kind(body: Body) -> Body:
    """Only the fields that mean the same wherever they appear."""
    spec = _map_at(body, "spec")
    replicas, claims = spec.get("replicas"), spec.get("volumeClaimTemplates")
    return {
        "template": _map_at(spec, "template"),
        "selector": _selector(_map_at(spec, "selector")),
        "replicas": replicas if type(replicas) is int else None,
        "volumeClaimTemplates": claims if isinstance(claims, list) else None,
        "updateStrategy": {"rollingUpdate": {"maxSurge": value_at(spec, "updateStrategy.rollingUpdate.maxSurge")}},
        "surge": 0,
    }


def _rollout(body: Body) -> Body:
    spec, strategy = _map_at(body, "spec"), _map_at(body, "spec.strategy")
    return _any_kind(body) | {
        "workloadRef": spec.get("workloadRef"),
        "strategy": strategy | {"rollingUpdate": strategy.get("canary")},
        "surge": None,
    }


def _deployment_config(body: Body) -> Body:
    limits = _map_at(body, "spec.strategy.rollingParams")
    for one, other in (("maxSurge", "maxUnavailable"), ("maxUnavailable", "maxSurge")):
        if limits.get(one) not in (None, 0, "0%"):  # OpenShift then leaves the other at zero
            limits = {other: 0} | limits
    is_rolling = value_at(body, "spec.strategy.type") in (None, "", "Rolling")
    template = _map_at(body, "spec.template")
    labels = _map_at(template, "metadata.labels")
    return _any_kind(body) | {
        "template": _with_labels(template, {"deploymentconfig": value_at(body, "metadata.name")}),
        "selector": _selector(_map_at(body, "spec.selector") or labels),
        "strategy": {"type": "RollingUpdate" if is_rolling else "Recreate", "rollingUpdate": limits},
        "surge": None,
    }


def _with_labels(template: Body, added: Body) -> Body:
    return template | {
        "metadata": _map_at(template, "metadata") | {"labels": _map_at(template, "metadata.labels") | added}
    }


def _knative_service(body: Body) -> Body:
    template, name = _map_at(body, "spec.template"), value_at(body, "metadata.name")
    annotations = _map_at(template, "metadata.annotations")

    def scale(bound: str, default: int) -> int:
        spellings = (annotations.get(f"autoscaling.knative.dev/{bound}{word}") for word in ("-scale", "Scale"))
        return next((int(str(each)) for each in spellings if str(each).isdecimal() and len(str(each)) < 10), default)

    sidecar: dict[str, Body] = {"requests": {"cpu": "25m"}, "limits": {}}
    for side, amounts in sidecar.items():
        for resource in ("cpu", "memory", "ephemeral-storage"):
            if amount := annotations.get(f"queue.sidecar.serving.knative.dev/{resource}-resource-{side[:-1]}"):
                amounts[resource] = amount
    spec = {key: value for key, value in _map_at(template, "spec").items() if key not in _KNATIVE_ONLY}
    if (
        isinstance(written := spec.get("containers"), list)
        and written
        and all(isinstance(each, dict) for each in written)
    ):
        names = [f"user-container-{number}" for number in range(len(written))] if written[1:] else ["user-container"]
        named = [each | {"name": each.get("name") or default} for each, default in zip(written, names, strict=True)]
        spec["containers"] = [*named, {"name": QUEUE_PROXY, "image": QUEUE_PROXY, "resources": sidecar}]
    return {
        "template": _with_labels(template, {KNATIVE_SERVICE: name, "serving.knative.dev/configuration": name})
        | {"spec": spec},
        "selector": {"matchLabels": {KNATIVE_SERVICE: name}},
        "replicas": scale("min", 0),
        "maxReplicas": scale("max", 0) or None,
        "surge": max(scale("min", 0), scale("initial", 1)),  # a new revision is ready once it has so many
    }


_SPECS: dict[WorkloadKind, Callable[[Body], Body]] = {
    ROLLOUTS: _rollout,
    DEPLOYMENT_CONFIGS: _deployment_config,
    KNATIVE_SERVICES: _knative_service,
    further_kind("Configuration", KNATIVE_SERVICES.api_version): _knative_service,
    POD_TEMPLATES: lambda body: {"template": body.get("template")},
    # A snapshot has ours already, and an early one only the selector.
    kinds.REPLICATION_CONTROLLERS: lambda body: (
        _any_kind(body)
        | {"selector": _selector(_map_at(body, "spec.selector") or _map_at(body, "spec.template.metadata.labels"))}
    ),
}


def _revision(kind: WorkloadKind, body: Body) -> object:
    """What the pods of its present template have in their revision label."""
    if kind == DEPLOYMENT_CONFIGS and (number := value_at(body, "status.latestVersion")):
        return f"{value_at(body, 'metadata.name')}-{number}"
    if kind == KNATIVE_SERVICES:
        return value_at(body, "status.latestCreatedRevisionName")
    return value_at(body, "status.currentPodHash") if kind == ROLLOUTS else None


def reshaped(kind: WorkloadKind, body: Body) -> Body:
    body = without_nulls(body)
    conditions = value_at(body, "status.conditions")
    failures = [
        {key: str(condition.get(key, "")) for key in ("type", "status", "reason", "message")}
        for condition in (conditions if isinstance(conditions, list) else ())
        if value_at(condition, "type") == "ReplicaFailure"
    ]
    spec, status = _SPECS.get(kind, _any_kind)(body), {"updateRevision": _revision(kind, body), "conditions": failures}
    whole: Body = without_nulls({"metadata": body.get("metadata"), "spec": spec, "status": status})
    return whole


def _without_values(error: Exception) -> str:
    """The field and what is wrong with it. A misplaced value may be a whole container with its environment.

    The text goes into snapshots, statuses and the log, and `shown` puts every value of the object in quotes.
    """
    problem, _, path = str(error).partition(" - at `$.")
    text = f"{path.rstrip('`')}: {problem}" if path else problem
    return _QUOTED.sub("<value>", text).partition(", got ")[0][:300]


def further_workload(kind: WorkloadKind, body: Body) -> Workload:
    """Never fails for the spec's sake: few CRDs check it, and one team's slip must not cast doubt on all answers."""
    try:
        check_size(value_at(body, "spec.template"), "spec.template")
        whole = reshaped(kind, body)
        _ValueReader().read(whole["spec"].get("template", {}), Template, "spec.template")
        return convert(whole, Workload)
    except (InputError, msgspec.ValidationError, RecursionError) as error:
        name, namespace = (str(value_at(body, f"metadata.{key}") or "") for key in ("name", "namespace"))
        return Workload(WorkloadMeta(name, namespace), WorkloadSpec(fault=_without_values(error)))


def autoscaler_of_scaled_object(body: Body) -> Body | None:
    """The HorizontalPodAutoscaler that KEDA would create. It makes none while its replicas are pinned."""
    meta, spec = _map_at(body, "metadata"), _map_at(body, "spec")
    if "autoscaling.keda.sh/paused-replicas" in _map_at(meta, "annotations"):
        return None
    name = value_at(spec, "advanced.horizontalPodAutoscalerConfig.name") or f"keda-hpa-{meta.get('name')}"
    return {
        "apiVersion": kinds.HPAS.api_version,
        "metadata": {"name": name, "namespace": meta.get("namespace"), "annotations": meta.get("annotations")},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment"} | _map_at(spec, "scaleTargetRef"),
            "minReplicas": spec.get("minReplicaCount") or 1,
            "maxReplicas": spec.get("maxReplicaCount", 100),
        },
    }
