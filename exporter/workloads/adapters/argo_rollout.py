"""Argo Rollouts, and the PodTemplates that one may take its template from."""

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.meta import Labels
from exporter.model.rollouts import ROLLOUT_HASH
from exporter.model.workload_kinds import POD_TEMPLATES, further_kind
from exporter.model.workloads import Workload
from exporter.schema.plain_data import value_at
from exporter.workloads.adapter import Adapter
from exporter.workloads.adapters.deployment import RollingAdapter
from exporter.workloads.lookup import stored_workload
from exporter.workloads.reshaping import Body, common_fields, map_at
from exporter.workloads.revisions import NextPod, Revisions

ROLLOUTS = further_kind("Rollout", "argoproj.io/v1alpha1")


class RolloutAdapter(RollingAdapter):
    KIND, SHORT_NAMES, CHILD_KIND, REVISION_LABEL = ROLLOUTS, ("ro",), kinds.REPLICA_SETS, ROLLOUT_HASH
    OTHER_KINDS_READ = (kinds.DEPLOYMENTS, POD_TEMPLATES)

    @staticmethod
    def spec_in(body: Body) -> Body:
        spec, strategy = map_at(body, "spec"), map_at(body, "spec.strategy")
        return common_fields(body) | {
            "workloadRef": spec.get("workloadRef"),
            "strategy": strategy | {"rollingUpdate": strategy.get("canary")},
            "surge": None,
        }

    @staticmethod
    def revision_in(body: Body) -> object:
        return value_at(body, "status.currentPodHash")

    @staticmethod
    def with_template(workload: Workload, snapshot: Snapshot) -> Workload:
        reference, meta = workload.spec.workload_ref, workload.metadata
        if reference is None:
            return workload
        for kind in (kinds.DEPLOYMENTS, kinds.REPLICA_SETS, POD_TEMPLATES):
            if reference.kind == kind.name and reference.api_version.rpartition("/")[0] in ("", kind.group):
                return workload.with_template_of(stored_workload(kind, reference.name, meta.namespace, snapshot))
        raise InputError(f"Rollout {meta.name}: spec.workloadRef must name a Deployment, ReplicaSet or PodTemplate")

    def _may_own(self, owner: str, labels: Labels) -> bool:
        return owner == f"ReplicaSet/{self.name}-{labels.get(ROLLOUT_HASH)}"

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        return revisions.by_status(ROLLOUT_HASH)


class PodTemplateAdapter(Adapter):
    KIND, HAS_REPLICAS, ROLLS_OUT = POD_TEMPLATES, False, True

    @staticmethod
    def spec_in(body: Body) -> Body:
        return {"template": body.get("template")}
