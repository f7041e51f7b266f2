"""Tells a trial which pods form each job that Kueue has admitted, and reserves rows to replace its pinned pods."""

import numpy as np

from exporter.cluster.columns import NO_ROWS, Ints, Mask
from exporter.cluster.pods import REPLACEABLE
from exporter.model.kinds import KUEUE_WORKLOADS
from exporter.queues.kueue import unreadable_of_kueue
from exporter.queues.running import JobsPods, may_be_pinned
from exporter.trials.pod_maker import NewObjects
from exporter.trials.wholes import POD_GROUP_KIND, Part, Whole
from exporter.workloads.adapters.stateful_set import ordinal_of
from exporter.workloads.naming import WorkloadKey


def _reserve_unpinned(new: NewObjects, rows: Ints, pin_keys: set[str]) -> None:
    demands, table = new.demands, new.demands.snapshot.pods.table
    for row in rows[table.flags[rows] & REPLACEABLE != 0].tolist():
        demands.replacements[row] = made = new.pods.add_like(row, pin_keys)
        if table.label_set_of(row).owner.startswith("StatefulSet/") and (ordinal := ordinal_of(table, row)) is not None:
            demands.ordinals[made] = ordinal


def add_admitted_jobs(new: NewObjects, is_disrupted: Mask) -> Ints:
    """Return the pods whose replacements are settled by this, since their templates do not have their flavors.

    `is_disrupted` says for each pod whether it may be evicted.
    """
    demands, settled = new.demands, [NO_ROWS]
    if (unread := unreadable_of_kueue(demands.snapshot)) and may_be_pinned(demands.snapshot, is_disrupted):
        demands.diagnostics.mark_inexact(
            f"it is not known where Kueue would move the pods that it has pinned: {unread}"
        )
    if not len(demands.snapshot[KUEUE_WORKLOADS]):
        return NO_ROWS
    pods = JobsPods(demands.snapshot)
    for job, rows, is_of_pods in pods.admitted():
        pin_keys = pods.pin_keys(job) if is_disrupted[rows].any() else set()
        if pin_keys:
            _reserve_unpinned(new, rows, pin_keys)
        settled += [rows] if pin_keys or is_of_pods else []
        if len(rows) > 1:
            parts = [Part(*found) for found in pods.by_required_topology(job, rows)] if pin_keys else [Part(rows)]
            key = WorkloadKey(job.namespace, POD_GROUP_KIND, job.name) if is_of_pods else job.key
            demands.wholes.append(Whole(key, parts, len(rows), is_gang=bool(pin_keys), is_pinned=bool(pin_keys)))
    return np.concatenate(settled)
