"""Decodes the workloads that are not Kubernetes' own, whose fields no schema of ours describes."""

import re

import msgspec

from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.meta import convert
from exporter.model.pod import Template
from exporter.model.workload_kinds import WorkloadKind
from exporter.model.workloads import Workload, WorkloadMeta, WorkloadSpec
from exporter.schema.plain_data import value_at, without_nulls
from exporter.schema.reader import Reader, check_size
from exporter.workloads.adapters import adapter_of
from exporter.workloads.reshaping import Body, map_at

_QUOTED = re.compile(r"""(['"])(?:\\.|(?!\1).)*\1?""")


class _ValueReader(Reader):
    """Holds values to what the API server would ask of a pod. A controller drops the keys that it does not know."""

    def _unknown_key(self, key: str, view: type, path: str) -> None:
        pass


def _without_values(error: Exception) -> str:
    """Return the field and what is wrong with it. A misplaced value may be a whole container with its environment.

    The text goes into snapshots, statuses and the log, and `shown` puts every value of the object in quotes.
    """
    problem, _, path = str(error).partition(" - at `$.")
    text = f"{path.rstrip('`')}: {problem}" if path else problem
    return _QUOTED.sub("<value>", text).partition(", got ")[0][:300]


def reshaped(kind: WorkloadKind, body: Body) -> Body:
    """Return the object with the fields of a Deployment, as its adapter translates them."""
    body, adapter = without_nulls(body), adapter_of(kind)
    conditions = value_at(body, "status.conditions")
    failures = [
        {key: str(condition.get(key, "")) for key in ("type", "status", "reason", "message")}
        for condition in (conditions if isinstance(conditions, list) else ())
        if value_at(condition, "type") == "ReplicaFailure"
    ]
    status = {"updateRevision": adapter.revision_in(body), "conditions": failures}
    whole: Body = without_nulls({"metadata": body.get("metadata"), "spec": adapter.spec_in(body), "status": status})
    return whole


def further_workload(kind: WorkloadKind, body: Body) -> Workload:
    """Decode a workload. A bad spec is recorded as its fault, so that it spoils no other workload's answer."""
    try:
        check_size(value_at(body, "spec.template"), "spec.template")
        whole = reshaped(kind, body)
        _ValueReader().read(whole["spec"].get("template", {}), Template, "spec.template")
        return convert(whole, Workload)
    except (InputError, msgspec.ValidationError, RecursionError) as error:
        name, namespace = (str(value_at(body, f"metadata.{key}") or "") for key in ("name", "namespace"))
        return Workload(WorkloadMeta(name, namespace), WorkloadSpec(fault=_without_values(error)))


def autoscaler_of_scaled_object(body: Body) -> Body | None:
    """Return the HorizontalPodAutoscaler that KEDA would create. It makes none while its replicas are pinned."""
    meta, spec = map_at(body, "metadata"), map_at(body, "spec")
    if "autoscaling.keda.sh/paused-replicas" in map_at(meta, "annotations"):
        return None
    name = value_at(spec, "advanced.horizontalPodAutoscalerConfig.name") or f"keda-hpa-{meta.get('name')}"
    return {
        "apiVersion": kinds.HPAS.api_version,
        "metadata": {"name": name, "namespace": meta.get("namespace"), "annotations": meta.get("annotations")},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment"} | map_at(spec, "scaleTargetRef"),
            "minReplicas": spec.get("minReplicaCount") or 1,
            "maxReplicas": spec.get("maxReplicaCount", 100),
        },
    }
