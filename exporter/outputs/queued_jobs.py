"""What the page says of batch queues and their jobs. It quotes no template."""

from __future__ import annotations

from collections import Counter
from itertools import filterfalse
from typing import NamedTuple

from exporter.model.words import agreeing, counted, first_few
from exporter.outputs.result_store import Published
from exporter.outputs.urgency import Severity
from exporter.outputs.waiting_pods import Waiting
from exporter.probes.answer import Answer
from exporter.probes.job_figures import JobFigures
from exporter.probes.result import Result
from exporter.probes.sentences import cause_in_words
from exporter.probes.verdict import Cause
from exporter.queues.census import JobGroup
from exporter.queues.standing import NO_QUEUE, JobState
from exporter.queues.stops import StopReason
from exporter.queues.waiting import standings

_MOST_NAMED = 3


def _groups(published: Published, namespace: str) -> list[JobGroup]:
    return (
        [group for group in published.queues.groups if namespace in ("", group.namespace)] if published.queues else []
    )


def blocked_jobs(published: Published, namespace: str) -> list[JobGroup]:
    """Return the jobs that waiting does not help, in a namespace or in all."""
    return [group for group in _groups(published, namespace) if group.state is not JobState.WAITING]


def without_probes_of(groups: list[JobGroup], results: list[Result]) -> list[Result]:
    """Leave out the discovered probes of these jobs, which would repeat each problem as a minor one."""
    keys = {job.key for group in groups for job in group.jobs}

    def repeats(result: Result) -> bool:
        return result.probe.is_discovered and result.severity == Severity.INFO and result.probe.workload in keys

    return list(filterfalse(repeats, results))


def outside_queues(waiting: list[Waiting], published: Published) -> list[Waiting]:
    """Leave out the Pending pods of queued jobs, as CapacityPodsPending does."""
    if not (waiting and published.queues and published.snapshot):
        return waiting
    jobs = (job for job in standings(published.snapshot) if job.state is not JobState.RUNNING and len(job.rows))
    rows = {row for job in jobs for row in job.rows.tolist()}
    return [pods for pods in waiting if not rows.issuperset(pods.group.rows)]


def blocked_in_words(group: JobGroup) -> tuple[str, str]:
    """Return the details and the title."""
    number, names = len(group.jobs), first_few(group.public_names, _MOST_NAMED)
    jobs = f"{counted(number, 'job')} in {group.namespace}"
    is_never, queue = group.state is JobState.NEVER, f"queue {group.queue}" * (group.queue != NO_QUEUE)
    title = f"{jobs} can never be admitted." if is_never else f"{jobs} {agreeing(number, 'is', 'are')} stuck."
    subject = ", ".join(filter(None, (names, queue, group.flavor and f"flavor {group.flavor}")))
    return f"{subject}: " * bool(subject) + group.summary, title


class QueueLine(NamedTuple):
    queue: str
    stuck: int
    never: int
    waiting: int
    why: str  # most of the waiting jobs wait


def queue_lines(published: Published, namespace: str) -> list[QueueLine]:
    """List the queues that have jobs which do not run: first those with a problem, and then the longest."""
    by_queue: dict[str, list[JobGroup]] = {}
    for group in _groups(published, namespace):
        by_queue.setdefault(group.queue, []).append(group)

    def line(queue: str, groups: list[JobGroup]) -> QueueLine:
        jobs, reasons = Counter[JobState](), Counter[str]()
        for group in groups:
            jobs[group.state] += len(group.jobs)
            if group.state is JobState.WAITING:
                reasons[group.summary] += len(group.jobs)
        why = max(reasons, key=reasons.__getitem__, default="")
        return QueueLine(queue, jobs[JobState.STUCK], jobs[JobState.NEVER], jobs[JobState.WAITING], why)

    lines = (line(*entry) for entry in by_queue.items())
    return sorted(lines, key=lambda one: (-one.stuck, -one.never, -one.waiting, one.queue))


def jobs_in_words(answer: Answer, jobs: JobFigures) -> str:
    """Give a job probe's two counts, and say what stops the next job."""
    size = f"{counted(jobs.admitted, 'more job')} of {counted(jobs.pods.job.pods, 'pod')}"
    counts = f"Queue {jobs.queue} would admit {size}, and {jobs.runnable:,} would run." if jobs.queue else ""
    flavor = f" in flavor {jobs.flavor}" * bool(jobs.flavor)
    if answer.limit_name not in tuple(StopReason):
        return f"{counts} The next job is limited by {answer.limit_name}{flavor}.".lstrip()
    if jobs.stop and jobs.stop.reason is StopReason.QUOTA and jobs.stop.resource:
        return f"{counts} The next job is limited by the quota for {jobs.stop.resource}{flavor}."
    return f"{counts} {cause_in_words(Cause.QUEUE, jobs.queue, answer.limit_name)}" if jobs.queue else ""
