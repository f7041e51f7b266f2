"""The part of `pending` that is about jobs in queues, and gangs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from exporter.advice.stuck_jobs import Mover, shortage_in_words
from exporter.cluster.snapshot import Snapshot
from exporter.outputs.jobs_report import MAX_DESCRIBED, jobs_data, jobs_table, jobs_text
from exporter.outputs.summaries import Json
from exporter.pending.refusal import UNEXPLAINED
from exporter.queues.census import JobGroup, job_groups
from exporter.queues.standing import GANG_INCOMPLETE, GANG_NOT_PLACED, JobState, Standing

_NOT_OF_ROOM = (UNEXPLAINED.label, GANG_INCOMPLETE)


class ListedJobs:
    """The jobs that do not run. Like jobs are one entry, but each stuck job is one of its own."""

    def __init__(self, jobs: list[Standing], snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._groups: dict[JobState, list[JobGroup]] = {}
        for group in job_groups(jobs):
            entries = [group._replace(jobs=[job]) for job in group.jobs] if group.state is JobState.STUCK else [group]
            self._groups.setdefault(group.state, []).extend(entries)
        self.jobs = [job for groups in self._groups.values() for group in groups for job in group.jobs]
        self.of_row = {row: job for job in self.jobs if len(job.rows) for row in job.rows.tolist()}

    @cached_property
    def _mover(self) -> Mover:
        return Mover(self._snapshot)

    def _explained(self, group: JobGroup) -> Json:
        job = group.jobs[0]
        lacks_nodes = job.state is JobState.STUCK and len(job.rows) and not job.uncreated
        moves = self._mover.moves_for(job) if lacks_nodes and job.why.reason not in _NOT_OF_ROOM else None
        is_of_nodes = job.state is JobState.STUCK or job.why.reason == GANG_NOT_PLACED
        return jobs_data(group, shortage_in_words(job, self._snapshot) if is_of_nodes else "", moves)

    def data(self) -> Iterator[Json]:
        for groups in self._groups.values():
            yield from map(self._explained, groups[:MAX_DESCRIBED])
            yield from map(jobs_data, groups[MAX_DESCRIBED:])

    def paragraphs(self, groups_of_pods: dict[Standing, list[Json]]) -> Iterator[str]:
        for state, groups in self._groups.items():
            # That jobs wait is normal, so many of them get no more than a table.
            described = 0 if state is JobState.WAITING and groups[MAX_DESCRIBED:] else MAX_DESCRIBED
            for group in groups[:described]:
                of_pods = groups_of_pods.get(group.jobs[0], []) if state is JobState.STUCK else []
                yield jobs_text(self._explained(group), of_pods)
            if others := groups[described:]:
                yield jobs_table(state, list(map(jobs_data, others)), are_further=bool(described))
