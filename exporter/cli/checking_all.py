"""What `check --all` does: once, what `serve --discover` does all day."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cli.connecting import refused_kinds, warn_of_unreadable
from exporter.cli.notation import parse_selector
from exporter.cli.printing import MARKDOWN, CannotAnswer, print_data, print_text, remark, warn
from exporter.cli.reading import ClusterReader
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.discover.finder import OWN_KINDS, DiscoveryScope, further_kinds_in
from exporter.discover.survey import Surveyor, lacks_room
from exporter.model import kinds
from exporter.model.config import AUTOSCALER, PLACEHOLDERS, PREEMPTION
from exporter.model.errors import InputError, printable, shown
from exporter.model.words import counted, first_few, joined
from exporter.model.workload_kinds import is_read_on_demand
from exporter.outputs.document import Listing, as_markdown, table
from exporter.outputs.overview import by_cause, by_unknown
from exporter.outputs.probes_table import legend, probes_table, waiting_in_words
from exporter.outputs.reports import causes_in_words
from exporter.outputs.summaries import summary, worst_first
from exporter.pending.diagnosis import refused_rows
from exporter.probes.result import Result
from exporter.probes.sentences import unknown_in_words
from exporter.scenarios.result import tight_in_words
from exporter.workloads.adapters import may_be_learnt

_COUNTED_ON = {
    PLACEHOLDERS: "the room that placeholder pods hold",
    PREEMPTION: "the room that lower-priority pods hold",
    AUTOSCALER: "the nodes that the autoscaler can add",
}


def _read(reader: ClusterReader, namespace: str | None) -> Snapshot:
    def waiting(snapshot: Snapshot) -> Ints:
        table = snapshot.pods.table
        return np.array([row for row in table.pending if namespace in (None, table.namespace_of(row))], np.int64)

    wanted = [*kinds.FIT_KINDS, *OWN_KINDS, kinds.HPAS, kinds.VPAS, kinds.BUDGETS]
    snapshot = reader.read([*wanted, *kinds.POOL_SOURCES], waiting, further=further_kinds_in)
    warn_of_unreadable(refused_kinds(snapshot).intersection(wanted) - {kinds.BUDGETS}, is_from_files=bool(reader.files))
    for text in filter(
        None, (snapshot.version.warning, *snapshot.doubts_in(None if namespace is None else [namespace]))
    ):
        warn(text)
    for kind in filter(is_read_on_demand, snapshot.unreadable):
        if not may_be_learnt(kind):
            warn(f"{kind.resource} are left out, because listing them is not allowed")
    if not len(snapshot.nodes):
        raise InputError("the cluster has no nodes")
    if reader.files and not len(snapshot.pods.node):
        warn("the files have no running pods, so every node is assumed to be empty")
    return snapshot


def _remarks(results: list[Result], snapshot: Snapshot, namespace: str | None) -> Iterator[str]:
    answers = [result.answer for result in results if result.answer]
    if counted_on := {
        name: None for answer in answers if answer.counted_on > answer.fit_now for name in answer.count_on
    }:
        rooms = joined([_COUNTED_ON[name] for name in counted_on])
        yield f"The headroom includes {rooms}."
        if snapshot.config.workload_count_on:  # otherwise only annotations add to it
            yield "To count only the pods that fit now, pass --count-on=''."
    refused = sum(namespace in (None, snapshot.pods.table.namespace_of(row)) for row in refused_rows(snapshot).tolist())
    if (others := refused - sum(answer.pending_pods or 0 for answer in answers)) > 0:
        command = f"capacity-exporter pending {f'-n {namespace}' if namespace else '-A'}"
        yield f"Outside these workloads, the scheduler cannot place {counted(others, 'pod')}; see `{command}`."


def check_all(
    reader: ClusterReader, namespace: str | None, selector: str | None, output: str | None, *, is_gated: bool
) -> bool:
    """Check every workload of a namespace, or with None of all. Prints the table, and returns whether it passes."""
    scope = DiscoveryScope(namespace, selector=None if selector is None else parse_selector(selector, "--selector"))
    snapshot = _read(reader, namespace)
    found, gaps, tight_pools, peak_problem = Surveyor(scope).survey(snapshot)
    if peak_problem:
        warn(peak_problem)
        gaps.append(peak_problem)
    results = worst_first(found)
    causes = by_cause(results)
    where = f" in namespace {shown(namespace)}; -A checks all namespaces" if namespace else ""
    may_lack = [f"With every HPA at its maximum, {tight_in_words(*entry)}." for entry in tight_pools.items()]
    findings = [*causes_in_words(causes, by_unknown(results)), *may_lack, *waiting_in_words(results)]
    if output == MARKDOWN:
        heading = f"Capacity: {sum(map(lacks_room, results)):,} of {counted(len(results), 'workload')} short"
        print_text(as_markdown(heading, [probes_table(results), Listing("", findings)]))
    elif output:
        # Unlike the page's readers, this user may read the templates.
        details = (
            {"problem": result.problem, "inexactBecause": result.doubts, "notes": result.notes} for result in results
        )
        tight = [{"pool": pool, "pods": pods} for pool, pods in tight_pools.items()]
        probes = [summary(result) | more for result, more in zip(results, details, strict=True)]
        print_data({"probes": probes, "causes": [cause.fields for cause in causes], "tightPools": tight}, output)
    elif results:
        paragraphs = ("\n".join(map(printable, lines)) for lines in (findings, legend(results)))
        print_text("\n\n".join(filter(None, (table(*probes_table(results)), *paragraphs))))
    elif not is_gated:
        remark(f"No workload was found{where}.")
    for line in _remarks(results, snapshot, namespace):
        remark(line)
    if not is_gated:
        return True
    if any(lacks_room(result) and result.probe.spec.severity != "Info" for result in results):
        return False
    gaps += [f"{'/'.join(result.probe.key)} has no answer" for result in results if not result.answer]
    for unknown, its_results in by_unknown(results).items():
        if unknown.is_at_stake and (
            names := ["/".join(result.probe.key) for result in its_results if result.probe.spec.severity != "Info"]
        ):
            gaps.append(
                f"it is unknown whether there is enough room for {first_few(names, 3)}. {unknown_in_words(unknown)}"
            )
    if gaps or not results:
        raise CannotAnswer(gaps[0] if gaps else f"no workload was found{where}")
    return True
