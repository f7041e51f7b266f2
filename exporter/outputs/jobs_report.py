"""What `pending` prints about jobs that a queue or a gang scheduler holds."""

from __future__ import annotations

from collections.abc import Iterator

from exporter.advice.stuck_jobs import Move
from exporter.model.errors import printable
from exporter.model.words import agreeing, as_sentence, counted, counted_with, first_few
from exporter.outputs.document import Table, as_text
from exporter.outputs.pending_report import group_details
from exporter.outputs.summaries import Json
from exporter.queues.census import JobGroup
from exporter.queues.standing import NO_QUEUE, JobState

MAX_DESCRIBED = 10  # entries of one state that get a paragraph. The others are rows of a table
_NAMED_JOBS, _NAMED_MOVES = 3, 10
_DO = {
    JobState.STUCK: ("is stuck", "are stuck"),
    JobState.NEVER: ("can never start", "can never start"),
    JobState.WAITING: ("waits its turn", "wait their turn"),
}


def jobs_data(group: JobGroup, problem: str = "", moves: list[Move] | None = None) -> Json:
    """The message and the problem are those of the first job. `moves` is None where none were looked for."""
    listed = [dict(zip(("namespace", "pod", "from", "to"), move, strict=True)) for move in moves or ()]
    return group.fields | {
        "names": [job.key.label for job in group.jobs],
        "summary": group.summary,
        "message": group.jobs[0].why.message or None,
        "problem": as_sentence(problem) if problem else None,
        "pendingPods": sum(len(job.rows) for job in group.jobs),
        "uncreatedPods": sum(job.uncreated for job in group.jobs),
        "moves": None if moves is None else listed,
    }


def _moves_in_words(moves: list[Json] | None) -> Iterator[str]:
    if moves:
        yield f"The job would get all its pods if {counted(len(moves), 'pod')} moved:"
        for move in moves[:_NAMED_MOVES]:
            yield f"  {move['namespace']}/{move['pod']}, from {move['from']} to {move['to']}"
        yield from [f"  and {len(moves) - _NAMED_MOVES:,} more; -o json has them"] if moves[_NAMED_MOVES:] else []
    elif moves is not None:
        yield "No pods were found that could move to other nodes and so make room for the whole job."


def jobs_text(jobs: Json, groups: list[Json]) -> str:
    """`groups` are those of a stuck job's pods."""
    count, names, state = jobs["count"], list(dict.fromkeys(jobs["names"])), JobState(jobs["state"])
    subject = f"{jobs['namespace']}/{names[0]}" if len(names) == 1 else jobs["namespace"]
    headline = f"{subject}: {counted_with(count, 'job', *_DO[state])}"
    headline += f" in queue {jobs['queue']}" * (jobs["queue"] != NO_QUEUE)
    lines = [f"Jobs: {first_few(names, _NAMED_JOBS)}"] * (len(names) > 1)
    if state is JobState.STUCK:
        lacking = {"Pending": jobs["pendingPods"], "not created": jobs["uncreatedPods"]}
        headline += "".join(f", with {counted(pods, 'pod')} {how}" for how, pods in lacking.items() if pods)
    lines += filter(None, [jobs["problem"]])
    details = [line for group in groups for line in group_details(group)]
    if (message := jobs["message"]) and not any(message in line for line in details):
        lines.append(f"{names[0]}: {message}" if names[1:] else message)
    lines += [jobs["summary"]] * (not message and not details)
    lines += [*details, *_moves_in_words(jobs["moves"])]
    return "\n".join(map(printable, [headline, *(f"  {line}" for line in lines)]))


def jobs_table(state: JobState, entries: list[Json], *, are_further: bool) -> str:
    jobs = sum(entry["count"] for entry in entries)
    title = f"{counted(jobs, 'more job' if are_further else 'job')} {agreeing(jobs, *_DO[state])}:"
    rows = [
        (entry["namespace"], entry["queue"], f"{entry['count']:,}", entry["names"][0], entry["summary"])
        for entry in entries
    ]
    return as_text([title, Table(("Namespace", "Queue", "Jobs", "First", "Why"), rows)])
