"""What `pending` does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from exporter.advice.pending_pods import remedies_for
from exporter.advice.quota_changes import quota_remedy
from exporter.cli.connecting import refused_kinds, warn_of_unreadable
from exporter.cli.explaining_jobs import ListedJobs
from exporter.cli.printing import print_data, print_text, warn
from exporter.cli.reading import ClusterReader
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError, shown
from exporter.model.words import counted
from exporter.outputs.pending_report import group_data, group_text, uncreated_data
from exporter.outputs.summaries import Json
from exporter.pending.diagnosis import key_of
from exporter.pending.groups import REFUSED, grouped
from exporter.pending.refusal import QUOTA
from exporter.pending.uncreated import UNCREATED_KINDS, uncreated_pods
from exporter.queues.standing import JobState, Standing
from exporter.queues.stuck import refused_of_job
from exporter.queues.waiting import readable_queues, standings, why_jobs_are_unknown
from exporter.whatif.steps import finish

MAX_ADVISED = 20  # groups; each takes some dozens of simulations


def _groups(snapshot: Snapshot, rows: Ints, jobs: ListedJobs) -> Iterator[tuple[Json, Standing | None]]:
    """Yield the groups of Pending pods, each with the job that it is listed as."""
    advised = 0
    for group in grouped(snapshot, rows, jobs.of_row):
        advised += group.state == REFUSED
        remedies = (
            [] if group.state != REFUSED else remedies_for(snapshot, group.rows) if advised <= MAX_ADVISED else None
        )
        yield group_data(snapshot, group, remedies), jobs.of_row.get(group.rows[0])


def _uncreated(snapshot: Snapshot, namespace: str | None, jobs: ListedJobs) -> Iterator[tuple[Json, Standing | None]]:
    """Yield the groups of pods that the API server refuses, each with the job that it is listed as."""
    of_key = {job.key: job for job in jobs.jobs if job.uncreated}
    uncreated = [found for found in finish(uncreated_pods(snapshot, namespace)) if found.workload not in of_key]
    uncreated += (found for key in of_key for found in refused_of_job(key, snapshot))
    for number, found in enumerate(sorted(uncreated, key=lambda found: -found.refused)):
        remedy = quota_remedy(found, uncreated, snapshot) if found.reason == QUOTA and number < MAX_ADVISED else None
        yield uncreated_data(found, remedy), of_key.get(found.workload)


def _paragraphs(groups: Iterable[tuple[Json, Standing | None]], jobs: ListedJobs) -> Iterator[str]:
    of_jobs: dict[Standing, list[Json]] = {}
    for group, job in groups:
        if job:
            of_jobs.setdefault(job, []).append(group)
        else:
            yield group_text(group)
    yield from jobs.paragraphs(of_jobs)


def _data(groups: Iterable[tuple[Json, Standing | None]], jobs: ListedJobs, snapshot: Snapshot) -> Json:
    listed = [group | ({"job": job.key.label} if job else {}) for group, job in groups]
    data: Json = {"refusedPods": sum(group["count"] for group in listed if group["refused"]), "groups": listed}
    if jobs.jobs or readable_queues(snapshot):
        return data | {"queuedJobs": list(jobs.data())}
    return data | ({"queuedJobs": None} if why_jobs_are_unknown(snapshot) else {})


def explain_pending(
    pod: str | None,
    files: tuple[str, ...],
    *,
    namespace: str | None,
    all_namespaces: bool,
    kubeconfig: str | None,
    context: str | None,
    output: str | None,
    config: ClusterConfig,
) -> None:
    reader = ClusterReader(kubeconfig, context, files, config)
    namespace = namespace or reader.default_namespace()

    def asked_for(snapshot: Snapshot) -> Ints:
        keys = {row: key_of(snapshot, row) for row in snapshot.pods.table.pending}
        rows = [row for row, key in keys.items() if (all_namespaces or key[0] == namespace) and pod in (None, key[1])]
        return np.array(rows, np.int64)

    wanted = (*kinds.FIT_KINDS, *([kinds.DAEMON_SETS] if pod else UNCREATED_KINDS))
    snapshot = reader.read((*wanted, kinds.VPAS, kinds.BUDGETS, *kinds.POOL_SOURCES), asked_for)
    warn_of_unreadable(refused_kinds(snapshot).intersection(wanted), is_from_files=bool(files))
    for text in filter(None, (snapshot.version.warning, *snapshot.gaps)):
        warn(text)
    rows, pending = asked_for(snapshot), snapshot.pods.table.pending
    where = "in any namespace" if all_namespaces else f"in namespace {shown(namespace)}"
    if pod and not len(rows):
        elsewhere = sorted(key_of(snapshot, row)[0] for row, waiting in pending.items() if waiting.name == pod)
        advice = f"; try -n {elsewhere[0]}" if elsewhere else ""
        raise InputError(f"no pod {shown(pod)} is waiting for a node {where}{advice}")

    for unknown in why_jobs_are_unknown(snapshot):
        warn(f"queued jobs are not listed, because {unknown}")
    in_scope = (job for job in standings(snapshot) if all_namespaces or job.key.namespace == namespace)
    jobs = ListedJobs([job for job in in_scope if not pod or np.isin(rows, job.rows).any()], snapshot)
    uncreated = () if pod else _uncreated(snapshot, None if all_namespaces else namespace, jobs)
    groups = chain(_groups(snapshot, rows, jobs), uncreated)
    if output:
        print_data(_data(groups, jobs, snapshot), output)
        return
    separator = ""
    for paragraph in _paragraphs(groups, jobs):
        print_text(separator + paragraph)  # at once, since a large cluster's remedies take a while
        separator = "\n"
    if not separator:
        others = f" Other namespaces have {counted(len(pending), 'Pending pod')}; -A includes them." if pending else ""
        if not others and (elsewhere_queued := sum(job.state is not JobState.RUNNING for job in standings(snapshot))):
            others = f" Other namespaces have {counted(elsewhere_queued, 'queued job')}; -A includes them."
        print_text(f"No pod is waiting for a node {where}.{others}")
