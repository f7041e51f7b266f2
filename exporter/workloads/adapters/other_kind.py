"""Any other project's kind that has a pod template at `spec.template`."""

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.meta import Labels
from exporter.model.workload_kinds import WorkloadKind
from exporter.model.workloads import Workload
from exporter.workloads.adapter import Factory
from exporter.workloads.adapters.daemon_set import DaemonSetAdapter
from exporter.workloads.adapters.deployment import DeploymentAdapter, RollingAdapter
from exporter.workloads.adapters.job import JobAdapter
from exporter.workloads.adapters.replica_set import ReplicaSetAdapter
from exporter.workloads.adapters.stateful_set import StatefulSetAdapter
from exporter.workloads.controller import Update
from exporter.workloads.lookup import workloads_owned

# An operator often creates its pods through one of these.
_INNER_ADAPTERS = (DeploymentAdapter, ReplicaSetAdapter, StatefulSetAdapter, JobAdapter)
INNER_KINDS = tuple(adapter.KIND for adapter in _INNER_ADAPTERS)
BUILT_IN_OWNERS = (*kinds.WORKLOAD_KINDS, kinds.DAEMON_SETS.name, kinds.REPLICATION_CONTROLLERS.name)


def owners_below(kind: WorkloadKind, workload: Workload, snapshot: Snapshot) -> list[str]:
    """Return the controllers that an operator's pods may name: its own object, and the workloads that this owns."""
    owners = [f"{kind.name}/{workload.metadata.name}"]
    for adapter in _INNER_ADAPTERS:
        for inner in workloads_owned(adapter.KIND, kind.name, workload, snapshot):
            owners += adapter(adapter.KIND, inner, snapshot).pod_owners()
    return owners


class OtherKindAdapter(RollingAdapter):
    OTHER_KINDS_READ = INNER_KINDS

    def pod_owners(self) -> list[str]:
        return owners_below(self.kind, self.workload, self.snapshot)

    def _may_own(self, owner: str, labels: Labels) -> bool:
        """Say whether pods of this owner may be the workload's. It may create them through further kinds of its own."""
        return self.workload.spec.selector is not None and owner.partition("/")[0] not in (
            self.kind.name,
            *BUILT_IN_OWNERS,
        )

    def replicas_to_scale_from(self) -> int:
        spec = self.workload.spec
        return max(spec.surge or 1, len(self.rows)) if spec.replicas is None else spec.replicas

    def roll_out(self, replicas: int, outdated: Ints, new: Factory, old: Factory, diagnostics: Diagnostics) -> Update:
        diagnostics.mark_inexact("the workload is assumed to roll out like a Deployment")
        return super().roll_out(replicas, outdated, new, old, diagnostics)


class OtherDaemonSetAdapter(DaemonSetAdapter, OtherKindAdapter):
    """Another project's kind that is called DaemonSet, as OpenKruise's is."""
