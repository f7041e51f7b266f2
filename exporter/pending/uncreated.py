"""Finds the pods that never become Pending, because a quota or another policy keeps them from being created."""

from contextlib import suppress
from typing import NamedTuple

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.quota import quota_allowance
from exporter.cluster.snapshot import Snapshot
from exporter.fit.candidate import Candidate
from exporter.fit.rules import Reason
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.pending.refusal import ADMISSION, QUOTA
from exporter.whatif.steps import Steps
from exporter.workloads.adapter import Adapter
from exporter.workloads.adapters import KNOWN_FURTHER_KINDS, has_replicas
from exporter.workloads.adapters.daemon_set import daemon_nodes
from exporter.workloads.admitted import admit_next_pods
from exporter.workloads.lookup import owned_names
from exporter.workloads.naming import WorkloadKey, qualified_name

UNCREATED_KINDS = (*(kind for kind in kinds.WORKLOAD_KINDS.values() if kind is not kinds.CRON_JOBS), kinds.DAEMON_SETS)


class Uncreated(NamedTuple):
    workload: WorkloadKey
    replicas: int  # that it wants
    missing: int  # of those, that do not exist
    refused: int  # of those, that the API server would refuse
    pod: Candidate
    reason: Reason  # Quota or Admission
    message: str  # the API server's


def uncreated_of(key: WorkloadKey, adapter: Adapter, snapshot: Snapshot) -> Uncreated | None:
    workload, wanted = adapter.workload, adapter.wanted_pods()
    if workload.metadata.deletion_timestamp or (wanted is not None and wanted <= len(adapter.rows)):
        return None
    admitted = admit_next_pods(adapter)[0]
    pod = admitted.candidate(key.namespace)
    wanted = int(daemon_nodes(pod.spec, snapshot).sum()) if wanted is None else wanted
    missing, wanted = wanted - len(adapter.rows), adapter.whole.wanted_pods() or wanted
    if admitted.refusal:
        return Uncreated(key, wanted, missing, missing, pod, ADMISSION, admitted.refusal) if missing > 0 else None
    allowance = quota_allowance(key.namespace, pod.spec, snapshot, Diagnostics())
    if allowance and allowance.copies < missing:
        return Uncreated(key, wanted, missing, missing - allowance.copies, pod, QUOTA, allowance.refusal)
    return None


def uncreated_pods(snapshot: Snapshot, namespace: str | None = None) -> Steps[list[Uncreated]]:
    """Return the workloads that lack pods which the API server refuses, in one namespace or in all."""
    found: list[Uncreated | None] = []
    for kind in (*UNCREATED_KINDS, *filter(has_replicas, KNOWN_FURTHER_KINDS)):
        revisions = owned_names(kind, snapshot) if kind is kinds.REPLICA_SETS else ()
        for where, name in sorted(snapshot[kind].qualified_names()):
            if namespace in (None, where) and (where, name) not in revisions:
                yield
                with suppress(InputError):  # a workload that cannot be read has an error where it is asked about
                    key = WorkloadKey(where, qualified_name(kind), name)
                    pod_sets = (pod_set for pod_set in key.find(snapshot).pod_sets() if not pod_set.workload.queue)
                    found += (uncreated_of(key, pod_set, snapshot) for pod_set in pod_sets)
    return list(filter(None, found))
