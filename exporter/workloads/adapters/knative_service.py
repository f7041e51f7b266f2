"""Knative's Services and Configurations."""

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.observed import Revision
from exporter.model.meta import Labels
from exporter.model.workload_kinds import further_kind
from exporter.model.workloads import KNATIVE_SERVICE, QUEUE_PROXY
from exporter.schema.plain_data import value_at
from exporter.workloads.adapters.deployment import RollingAdapter
from exporter.workloads.adapters.other_kind import OtherKindAdapter
from exporter.workloads.reshaping import Body, map_at, with_labels
from exporter.workloads.revisions import NextPod, Revisions

KNATIVE_SERVICES = further_kind("Service", "serving.knative.dev/v1")
_KNATIVE_ONLY = ("containerConcurrency", "timeoutSeconds", "responseStartTimeoutSeconds", "idleTimeoutSeconds")


class KnativeServiceAdapter(RollingAdapter):
    KIND, SHORT_NAMES, REVISION_LABEL = KNATIVE_SERVICES, ("ksvc", "kservice"), "serving.knative.dev/revision"

    @staticmethod
    def spec_in(body: Body) -> Body:
        template, name = map_at(body, "spec.template"), value_at(body, "metadata.name")
        annotations = map_at(template, "metadata.annotations")

        def scale(bound: str, default: int) -> int:
            spellings = (annotations.get(f"autoscaling.knative.dev/{bound}{word}") for word in ("-scale", "Scale"))
            return next(
                (int(str(spelling)) for spelling in spellings if str(spelling).isdecimal() and len(str(spelling)) < 10),
                default,
            )

        sidecar: dict[str, Body] = {"requests": {"cpu": "25m"}, "limits": {}}
        for side, amounts in sidecar.items():
            for resource in ("cpu", "memory", "ephemeral-storage"):
                if amount := annotations.get(f"queue.sidecar.serving.knative.dev/{resource}-resource-{side[:-1]}"):
                    amounts[resource] = amount
        spec = {key: value for key, value in map_at(template, "spec").items() if key not in _KNATIVE_ONLY}
        if (
            isinstance(written := spec.get("containers"), list)
            and written
            and all(isinstance(container, dict) for container in written)
        ):
            names = (
                [f"user-container-{number}" for number in range(len(written))] if written[1:] else ["user-container"]
            )
            named = [
                container | {"name": container.get("name") or default}
                for container, default in zip(written, names, strict=True)
            ]
            spec["containers"] = [*named, {"name": QUEUE_PROXY, "image": QUEUE_PROXY, "resources": sidecar}]
        return {
            "template": with_labels(template, {KNATIVE_SERVICE: name, "serving.knative.dev/configuration": name})
            | {"spec": spec},
            "selector": {"matchLabels": {KNATIVE_SERVICE: name}},
            "replicas": scale("min", 0),
            "maxReplicas": scale("max", 0) or None,
            "surge": max(scale("min", 0), scale("initial", 1)),  # a new revision is ready once it has so many
        }

    @staticmethod
    def revision_in(body: Body) -> object:
        return value_at(body, "status.latestCreatedRevisionName")

    def _may_own(self, owner: str, labels: Labels) -> bool:
        return True

    def replicas_to_scale_from(self) -> int:
        return max(self.workload.spec.surge or 1, len(self.rows))

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        pods = revisions.by_status(self.REVISION_LABEL)
        if not any(sibling.revision is Revision.CURRENT for sibling in pods[0].siblings):
            diagnostics.mark_inexact(
                f"no pod of this revision runs, so Knative's {QUEUE_PROXY} is counted at its default size"
            )
        return pods


class KnativeConfigurationAdapter(OtherKindAdapter):
    KIND = further_kind("Configuration", KNATIVE_SERVICES.api_version)
    spec_in = staticmethod(KnativeServiceAdapter.spec_in)
