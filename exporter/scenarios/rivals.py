"""Finds the pods that a quota refuses now. Their controllers keep asking, and can take the quota that others free."""

from collections.abc import Collection, Iterator

from exporter.admission.quota import quotas_of
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import REPLICA_SETS, STATEFUL_SETS
from exporter.model.meta import unpack
from exporter.trials.replacements import ControllerSummary
from exporter.workloads.naming import WorkloadKey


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
            packed = has_quota[namespace] and snapshot[kind].packed(name, namespace)
            if packed and (kind is STATEFUL_SETS or unpack(packed, ControllerSummary).has_refused_pods):
                yield WorkloadKey(namespace, kind.name, name)
