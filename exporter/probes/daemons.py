"""The pod that a DaemonSet would create, and the nodes that get one."""

import numpy as np
from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.admission.observed import Revision, siblings_of
from exporter.cluster.columns import Ints, Mask
from exporter.cluster.pods import PodTable
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import Budget
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS
from exporter.model.pod import PodSpec, Toleration
from exporter.model.workloads import Workload
from exporter.probes.revisions import NextPod
from exporter.whatif.node_pods import DAEMON_TOLERATIONS

_NOT_EVICTED = tuple(
    Toleration(f"node.kubernetes.io/{each}", "Exists", effect="NoExecute") for each in ("not-ready", "unreachable")
)
_NO_NETWORK = Toleration("node.kubernetes.io/network-unavailable", "Exists", effect="NoSchedule")


def next_daemon_pod(daemon_set: Workload, rows: Ints, table: PodTable, *, is_edit: bool) -> NextPod:
    spec = daemon_set.template.spec
    tolerations = (*spec.tolerations, *DAEMON_TOLERATIONS, *_NOT_EVICTED, *[_NO_NETWORK] * spec.host_network)
    template = replace(daemon_set.template, spec=replace(spec, tolerations=tolerations))
    bound = _bound(rows, table)  # a Pending one names its own node in its affinity
    return NextPod(template, siblings_of(table, bound, Revision.OTHER if is_edit else Revision.UNPROVEN))


def _bound(rows: Ints, table: PodTable) -> Ints:
    return np.array([row for row in rows.tolist() if row not in table.pending], np.int64)


def daemon_nodes(spec: PodSpec, snapshot: Snapshot) -> Mask:
    """The DaemonSet controller's test, which leaves room to the scheduler."""
    state = CycleState(snapshot, Candidate("", {}, spec, {}), Diagnostics(), Budget())
    return Fit(state, [each for each in PLUGINS if each.decides_eligibility]).eligible
