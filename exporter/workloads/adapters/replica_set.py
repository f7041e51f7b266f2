"""ReplicaSets and ReplicationControllers."""

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.observed import Revision
from exporter.model import kinds
from exporter.model.workloads import TEMPLATE_HASH
from exporter.workloads.adapter import Adapter
from exporter.workloads.reshaping import Body, as_selector, common_fields, map_at
from exporter.workloads.revisions import NextPod, Revisions


class ReplicaSetAdapter(Adapter):
    KIND, SHORT_NAMES = kinds.REPLICA_SETS, ("rs",)

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        # An edit leaves its pods as they are, so they show the present template only if a Deployment made it.
        is_hashed = revisions.stored and TEMPLATE_HASH in self.workload.template.metadata.labels
        return [revisions.next_pod({}, Revision.CURRENT if is_hashed else revisions.unproven)]


class ReplicationControllerAdapter(Adapter):
    KIND, SHORT_NAMES = kinds.REPLICATION_CONTROLLERS, ("rc",)

    @staticmethod
    def spec_in(body: Body) -> Body:
        selector = map_at(body, "spec.selector") or map_at(body, "spec.template.metadata.labels")
        return common_fields(body) | {"selector": as_selector(selector)}
