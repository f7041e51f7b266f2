"""What `check` does."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass, replace

import click
import msgspec
import yaml

from exporter.cli.options import connect, show_progress, warn, warn_of_unreadable
from exporter.cluster.columns import NONE
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.state import ClusterState
from exporter.cluster.what_if import WhatIf
from exporter.model import kinds
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError, shown
from exporter.model.selectors import Requirement
from exporter.model.workloads import WorkloadRef
from exporter.outputs.reports import Report, Sections
from exporter.probes.evaluation import evaluate
from exporter.probes.result import Result
from exporter.probes.spec import MAX_GROUP_KEYS, MAX_SURVIVE_KEYS, Probe, ProbeSpec, label_keys
from exporter.probes.status import timestamp
from exporter.sources.documents import STDIN
from exporter.sources.files import load_files
from exporter.sources.podspec import read_podspec
from exporter.whatif.clones import add_clones

_SHORT_NAMES = {"deploy": "Deployment", "sts": "StatefulSet", "rs": "ReplicaSet", "cj": "CronJob"}
_WORKLOAD_NAMES = _SHORT_NAMES | {
    word: name for name, kind in kinds.WORKLOAD_KINDS.items() for word in (name.lower(), kind.plural)
}


@dataclass(frozen=True)
class Question:
    podspec: str | None
    workload: str | None
    namespace: str | None
    kubeconfig: str | None
    context: str | None
    files: tuple[str, ...]
    verbose: bool
    output: str | None
    explain: bool
    minimum: int | None
    max_limit: int
    exclude_nodes: tuple[str, ...]
    add_nodes: dict[str, int]
    group_by: tuple[str, ...]
    survive: tuple[str, ...]
    preempting: bool
    largest_request: bool
    required: bool
    config: ClusterConfig


def _probe(question: Question) -> Probe:
    if question.podspec is None:
        word, _, name = (question.workload or "").partition("/")
        kind = _WORKLOAD_NAMES.get(word.lower().partition(".")[0])
        if not kind or not name:
            raise InputError(f"--workload: expected KIND/NAME, where KIND is one of {', '.join(kinds.WORKLOAD_KINDS)}")
        probe = Probe(question.namespace or "default", name, ProbeSpec(workload_ref=WorkloadRef(kind, name)))
    elif question.podspec == STDIN and STDIN in question.files:
        raise InputError("--podspec and --from cannot both read standard input")
    else:
        probe = read_podspec(question.podspec, question.namespace)
    group_by = label_keys(question.group_by + probe.spec.group_by, MAX_GROUP_KEYS, "--group-by")
    survive = label_keys(question.survive + probe.spec.survive, MAX_SURVIVE_KEYS, "--survive")
    return replace(probe, spec=msgspec.structs.replace(probe.spec, group_by=group_by, survive=survive))


def _state(question: Question, probe: Probe) -> ClusterState:
    if question.files:
        return load_files(question.files, question.config).state
    from exporter.sources.once import read_cluster

    wanted = list(kinds.FIT_KINDS)
    if reference := probe.spec.workload_ref:
        owned = {"Deployment": [kinds.REPLICA_SETS], "CronJob": [kinds.JOBS]}.get(reference.kind, [])
        own = [] if probe.manifest else [kinds.WORKLOAD_KINDS[reference.kind]]
        wanted += [*own, *owned, kinds.HPAS]
    try:
        return read_cluster(connect(question.kubeconfig, question.context), question.config, wanted, show_progress)
    finally:
        show_progress()


def _warn_of_gaps(question: Question, probe: Probe, snapshot: Snapshot) -> None:
    warn_of_unreadable(list(snapshot.unreadable))
    for name in question.exclude_nodes:
        if snapshot.nodes.row(name) == NONE:
            warn(f"--exclude-nodes: there is no node {shown(name)}")
    if question.files and not len(snapshot.nodes):
        warn("the files hold no nodes")
    elif question.files and not len(snapshot.pods.node):
        warn("the files hold no running pods, so every node is taken to be empty")
    namespaces = snapshot[kinds.NAMESPACES].names()
    if "default" in namespaces and probe.namespace not in namespaces:
        warn(f"there is no namespace {shown(probe.namespace)}; the count is for a new one, with no quota or defaults")


def answer(question: Question) -> bool:
    """Print the answer, and return whether it is enough."""
    probe = _probe(question)
    snapshot = _state(question, probe).snapshot()
    _warn_of_gaps(question, probe, snapshot)
    what_if = WhatIf(snapshot)
    if question.exclude_nodes:
        what_if.remove_nodes(snapshot.nodes.by_name.accepted(Requirement("", "In", question.exclude_nodes)))
    without_clones = evaluate(probe, snapshot, what_if.snapshot).answer.instances if question.add_nodes else None
    for name, count in question.add_nodes.items():
        add_clones(what_if, snapshot, name, count)
    evaluation = evaluate(probe, snapshot, what_if.snapshot)
    found = evaluation.answer
    result = Result(probe).answered(found, what_if.snapshot).with_all_failovers(what_if.snapshot)
    for note in result.notes:
        warn(note)
    for doubt in result.doubts:
        warn(f"not exact: {doubt}")

    report = Report(evaluation, result, question.max_limit, without_clones)
    sections = Sections(question.preempting, question.largest_request, question.required, question.explain)
    if question.output:
        data = json.dumps(report.data(sections, timestamp(time.time())), indent=2)
        click.echo(data if question.output == "json" else yaml.safe_dump(json.loads(data), sort_keys=False).rstrip())
    else:
        bare = not (question.verbose or question.group_by or question.survive or sections != Sections())
        click.echo(report.text(sections, verbose=question.verbose, bare=bare))
        if bare and without_clones is not None:
            click.echo(report.gain, err=True)
    required = found.requirement[1] if question.required and found.requirement else 0
    return found.instances >= max(question.minimum or 0, required)
