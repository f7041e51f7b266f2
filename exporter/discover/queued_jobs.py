"""What discovery makes of one-off jobs in a queue. There may be thousands, and for them to wait is normal."""

from __future__ import annotations

from typing import NamedTuple

from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.meta import Object, unpack
from exporter.probes.job_standing import in_trouble, is_one_off
from exporter.queues.job_pods import owners_from
from exporter.queues.standing import JobState
from exporter.queues.waiting import standings
from exporter.queues.workloads import queued_job_of
from exporter.workloads.naming import WorkloadKey, key_of_owner_reference


class InQueue(NamedTuple):
    is_in_trouble: bool  # so that it gets a probe unasked


class QueuedJobs:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._not_running = {job.key for job in standings(snapshot) if job.state is not JobState.RUNNING}
        self.are_any = bool(self._not_running or len(snapshot[kinds.KUEUE_WORKLOADS]))

    def _has(self, key: WorkloadKey) -> bool:
        is_queued = key in self._not_running or queued_job_of(key, self._snapshot) is not None
        return is_queued and is_one_off(key.workload_kind)

    def job_of(self, key: WorkloadKey, packed: bytes = b"") -> InQueue | None:
        """Return None unless the object, or one above it, has a Kueue Workload or is a gang that does not run."""
        if self._has(key):
            return InQueue(bool(in_trouble(key, self._snapshot)))
        owner = unpack(packed, Object).metadata.controller if packed else None
        owners = owners_from(key_of_owner_reference(owner, key.namespace), self._snapshot) if owner else ()
        if not (whole := next(filter(self._has, owners), None)):
            return None
        # A JobSet has the probe in place of its Jobs, unless its kind is not read.
        job = in_trouble(whole, self._snapshot)
        return InQueue(bool(job and job.state is JobState.STUCK and not whole.stored_in(self._snapshot)))
