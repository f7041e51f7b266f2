"""What `check` does."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from exporter.admission.chain import POLICY_KINDS
from exporter.admission.diagnostics import Diagnostics
from exporter.cli.checking_release import judge_release, release_question
from exporter.cli.connecting import refused_kinds, warn_of_unreadable
from exporter.cli.notation import parse_workload
from exporter.cli.plan_inputs import read_for_scenario
from exporter.cli.printing import MARKDOWN, CannotAnswer, print_data, print_text, remark, warn
from exporter.cli.reading import ClusterReader
from exporter.cluster.columns import NONE
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.discover.annotations import tuned
from exporter.files.archives import STDIN
from exporter.files.podspec import Podspec, read_podspec
from exporter.model import kinds
from exporter.model.conditions import timestamp
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError, shown
from exporter.model.missing import MissingData
from exporter.model.selectors import Requirement
from exporter.outputs.plan_report import PlanReport
from exporter.outputs.reports import Report, Sections
from exporter.pending.refusal import NO_LABEL
from exporter.probes.pipeline import Admission, evaluate, simulated_admission
from exporter.probes.resolve import resolve
from exporter.probes.result import Result
from exporter.probes.sentences import too_few_after_loss
from exporter.probes.simulation import WhatIfCluster
from exporter.probes.spec import MAX_GROUP_KEYS, MAX_SURVIVE_KEYS, Probe, ProbeSpec, label_keys
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.release import Release, with_policies
from exporter.trials.verdict import FITS, SHORT
from exporter.whatif.clones import add_clones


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
    dry_run: str
    config: ClusterConfig


def _subject(question: Question, reader: ClusterReader) -> Podspec:
    typed = None if question.workload is None else parse_workload(question.workload)
    if question.podspec == STDIN and STDIN in question.files:
        raise InputError("--podspec and --from cannot both read standard input")
    if question.podspec is not None:
        return read_podspec(
            question.podspec,
            question.namespace,
            reader.default_namespace,
            typed.picks if typed else None,
            question.config,
            warn,
        )
    assert typed
    spec = ProbeSpec(workload_ref=typed.reference("--workload", reader.kinds_called))
    return Podspec(Probe(question.namespace or reader.default_namespace(), typed.name, spec), Release())


def _with_flags(probe: Probe, question: Question) -> Probe:
    group_by = label_keys(question.group_by + probe.spec.group_by, MAX_GROUP_KEYS, "--group-by")
    survive = label_keys(question.survive + probe.spec.survive, MAX_SURVIVE_KEYS, "--survive")
    return replace(probe, spec=msgspec.structs.replace(probe.spec, group_by=group_by, survive=survive))


def _snapshot(reader: ClusterReader, question: Question, probe: Probe, gated: ScenarioQuestion | None) -> Snapshot:
    wanted = [*kinds.FIT_KINDS, *kinds.POOL_SOURCES, *([kinds.DAEMON_SETS] if question.add_nodes else [])]
    wanted += [kinds.BUDGETS] if probe.spec.survive else []
    wanted += [*probe.kinds_needed, kinds.HPAS, kinds.VPAS] if probe.spec.workload_ref else []
    if gated:
        return read_for_scenario(gated, reader, wanted)
    return reader.read(
        list(dict.fromkeys(wanted)),
        lambda snapshot: np.concatenate([subject.demand.rows for subject in resolve(probe, snapshot, Diagnostics())]),
        digests=probe.manifest is not None,
    )


def _once_installed(release: Release, cluster: Snapshot, question: Question, diagnostics: Diagnostics) -> Snapshot:
    """Return the cluster with the manifest's own claims, classes, quotas and autoscalers."""
    if not release.objects:
        return cluster
    installed = with_policies(release, cluster, diagnostics)
    for kind in POLICY_KINDS if question.dry_run == "server" else ():
        if list(installed[kind]) != list(cluster[kind]):
            diagnostics.mark_inexact(
                f"the dry run cannot include the manifest's own {kind.name}, which is not in the cluster yet"
            )
    return installed


def _warn_of_gaps(question: Question, probe: Probe, snapshot: Snapshot) -> None:
    unneeded = {kinds.BUDGETS} if question.add_nodes else {kinds.BUDGETS, kinds.DAEMON_SETS}
    warn_of_unreadable(refused_kinds(snapshot) - unneeded, is_from_files=bool(question.files))
    for name in question.exclude_nodes:
        if snapshot.nodes.row(name) == NONE:
            warn(f"--exclude-nodes: there is no node {shown(name)}")
    if question.files and not len(snapshot.nodes):
        warn("the files have no nodes")
    elif question.files and not len(snapshot.pods.node):
        warn("the files have no running pods, so every node is assumed to be empty")
    namespaces = snapshot[kinds.NAMESPACES].names()
    if "default" in namespaces and probe.namespace not in namespaces:
        warn(f"there is no namespace {shown(probe.namespace)}; the count is for a new one, with no quota or defaults")


def _admission(reader: ClusterReader, question: Question, probe: Probe) -> Admission:
    if question.dry_run != "server":
        return simulated_admission
    from exporter.api.dry_run import ServerAdmission

    return ServerAdmission(reader.connection, probe)


def _with_annotations(probe: Probe, snapshot: Snapshot, question: Question) -> Probe:
    """A workload's annotations tune this question as they do its discovered probe."""
    workload = probe.manifest or (probe.workload and probe.workload.stored_in(snapshot))
    try:
        return replace(probe, spec=tuned(probe.spec, workload)) if workload else probe
    except InputError as error:
        if question.required:
            raise
        warn(str(error))
        return probe


def _without_excluded(snapshot: Snapshot, question: Question) -> Snapshot:
    what_if = WhatIf(snapshot)
    if question.exclude_nodes:
        what_if.remove_nodes(snapshot.nodes.by_name.accepted(Requirement("", "In", question.exclude_nodes)))
    return what_if.snapshot


def _print(question: Question, report: Report, release: PlanReport | None) -> None:
    sections = Sections(question.preempting, question.largest_request, question.required, question.explain)
    bare = not (question.verbose or question.group_by or question.survive or sections != Sections())
    if question.output == MARKDOWN:
        print_text(release.markdown() if release else report.markdown(sections))
    elif question.output:
        data = report.data(sections, timestamp(time.time()))
        if release:
            data["status"] |= {"sufficientHeadroom": release.verdict == FITS, "release": release.data(time.time())}
        print_data(data, question.output)
    else:
        print_text(report.text(sections, verbose=question.verbose, bare=bare))
        for line in report.remarks if bare else ():
            remark(line)
        if release:
            print_text(f"\nOnce the manifests are applied:\n{release.text()}", err=True)


def _passes(question: Question, result: Result, release: PlanReport | None) -> bool:
    """Whether the answer is enough for --min and --required. Raises CannotAnswer where that is unknown."""
    found = result.answer
    assert found
    # The gate has counted the workload at its new size, but only a dry run shows what the webhooks make of it.
    is_required_today = question.required and (release is None or question.dry_run == "server")
    shortfalls = result.loss_shortfalls if is_required_today else {}
    for key, (domain, instances, required) in shortfalls.items():
        remark(too_few_after_loss(found, f"{key}={domain}", instances, required))
    if shortfalls or found.instances < (question.minimum or 0) or (is_required_today and not found.is_sufficient):
        return False
    if release and release.verdict == SHORT:
        return False
    doubts = [*found.doubts, *(doubt for loss in result.failovers.values() for doubt in loss.doubts)]
    for missing in (doubt for doubt in doubts if isinstance(doubt, MissingData)):
        # HPAs bear on the requirement, and not on the count that --min is compared with.
        if question.required or (question.minimum and missing.where != kinds.HPAS.resource):
            raise CannotAnswer(f"it is unknown whether there is enough room: {missing}")
    return release is None or release.verdict == FITS


def answer(question: Question) -> bool:
    """Print the answer, and return whether it is enough."""
    reader = ClusterReader(question.kubeconfig, question.context, question.files, question.config)
    subject = _subject(question, reader)
    probe = _with_flags(subject.probe, question)
    gated = release_question(subject, question.add_nodes) if question.required else None
    cluster, admission = _snapshot(reader, question, probe, gated), _admission(reader, question, probe)
    diagnostics = Diagnostics(cluster.unreadable)
    snapshot = _once_installed(subject.release, cluster, question, diagnostics)
    _warn_of_gaps(question, probe, snapshot)
    if not subject.is_probe:
        probe = _with_annotations(probe, snapshot, question)

    what_if, without_clones = WhatIf(_without_excluded(snapshot, question)), None
    if question.add_nodes:
        without_clones = evaluate(
            probe, snapshot, WhatIfCluster(what_if.snapshot, makes_room=True), admission
        ).answer.instances
    add_clones(what_if, snapshot, question.add_nodes, diagnostics)
    evaluation = evaluate(
        probe, snapshot, WhatIfCluster(what_if.snapshot, bool(question.add_nodes), diagnostics.doubts), admission
    )
    found, counted_in = evaluation.answer, evaluation.snapshot
    result = (
        Result(probe)
        .answered(found, counted_in)
        .with_all_failovers(counted_in, evaluation.pools, every_domain=question.required)
    )
    for key, why in result.missing_failovers.items():
        if question.required or (key in question.survive and why.startswith(NO_LABEL)):
            raise InputError(f"the loss of {key} cannot be simulated, because {why}")
    for note in (*diagnostics.notes, *result.notes):
        warn(note)
    for doubt in result.doubts:
        warn(f"not exact: {doubt}")
    if found.refused_pods and not found.refused_pods.is_unexplained:
        warn(f"the headroom is 0, because {found.refused_pods}")

    release = (
        judge_release(gated, _without_excluded(cluster, question), probe, subject, reader.probes()) if gated else None
    )
    _print(question, Report(evaluation, result, question.max_limit, without_clones), release)
    return _passes(question, result, release)
