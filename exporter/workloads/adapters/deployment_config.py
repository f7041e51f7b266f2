"""OpenShift's DeploymentConfigs."""

import re

from exporter.admission.diagnostics import Diagnostics
from exporter.model import kinds
from exporter.model.meta import Labels
from exporter.model.workload_kinds import further_kind
from exporter.schema.plain_data import value_at
from exporter.workloads.adapters.deployment import RollingAdapter
from exporter.workloads.reshaping import Body, as_selector, common_fields, map_at, with_labels
from exporter.workloads.revisions import NextPod, Revisions

DEPLOYMENT_CONFIGS = further_kind("DeploymentConfig", "apps.openshift.io/v1")


class DeploymentConfigAdapter(RollingAdapter):
    KIND, SHORT_NAMES = DEPLOYMENT_CONFIGS, ("dc",)
    REVISION_LABEL, REVISION_KIND = "deployment", kinds.REPLICATION_CONTROLLERS

    @staticmethod
    def spec_in(body: Body) -> Body:
        limits = map_at(body, "spec.strategy.rollingParams")
        for one, other in (("maxSurge", "maxUnavailable"), ("maxUnavailable", "maxSurge")):
            if limits.get(one) not in (None, 0, "0%"):  # OpenShift then leaves the other at zero
                limits = {other: 0} | limits
        is_rolling = value_at(body, "spec.strategy.type") in (None, "", "Rolling")
        template = map_at(body, "spec.template")
        labels = map_at(template, "metadata.labels")
        return common_fields(body) | {
            "template": with_labels(template, {"deploymentconfig": value_at(body, "metadata.name")}),
            "selector": as_selector(map_at(body, "spec.selector") or labels),
            "strategy": {"type": "RollingUpdate" if is_rolling else "Recreate", "rollingUpdate": limits},
            "surge": None,
        }

    @staticmethod
    def revision_in(body: Body) -> object:
        number = value_at(body, "status.latestVersion")
        return f"{value_at(body, 'metadata.name')}-{number}" if number else None

    def _may_own(self, owner: str, labels: Labels) -> bool:
        return bool(re.fullmatch(rf"ReplicationController/{re.escape(self.name)}-\d+", owner))

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        # Without a ConfigChange trigger, its template may have been edited since its latest version.
        return revisions.by_status(self.REVISION_LABEL, is_proof=False)
