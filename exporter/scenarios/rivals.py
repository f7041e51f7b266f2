"""Finds the pods that a quota refuses now. Their controllers keep asking, and can take the quota that others free."""

from collections.abc import Collection, Iterator

from exporter.admission.quota import quotas_of
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import REPLICA_SETS, STATEFUL_SETS
from exporter.model.meta import View, unpack
from exporter.model.workloads import WorkloadStatus
from exporter.workloads.naming import WorkloadKey


class _Controller(View, frozen=True):
    status: WorkloadStatus = WorkloadStatus()


def controllers_under_quota(snapshot: Snapshot, namespaces: Collection[str] | None) -> Iterator[WorkloadKey]:
    """Yield the controllers that a quota may be refusing, in these namespaces or in all.

    A ReplicaSet says so in its status. A StatefulSet does not, so its pods have to be counted.
    """
    has_quota: dict[str, bool] = {}
    for kind in (REPLICA_SETS, STATEFUL_SETS):
        for namespace, name in sorted(snapshot[kind].qualified_names()):
            if namespace not in has_quota:
                is_wanted = namespaces is None or namespace in namespaces
                has_quota[namespace] = is_wanted and bool(quotas_of(namespace, snapshot))
            if has_quota[namespace] and (packed := snapshot[kind].packed(name, namespace)):
                conditions = unpack(packed, _Controller).status.conditions
                if kind is STATEFUL_SETS or any(condition.says_pods_are_refused for condition in conditions):
                    yield WorkloadKey(namespace, kind.name, name)
