"""Reads as much of the cluster as a scenario needs, for `plan` and for the gate of `check`."""

from collections.abc import Collection, Iterable
from typing import Any

from exporter.cli.connecting import refused_kinds, warn_of_unreadable
from exporter.cli.printing import warn
from exporter.cli.reading import ClusterReader
from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.state import ClusterState
from exporter.discover.finder import OWN_KINDS, further_kinds_in
from exporter.model import kinds
from exporter.model.kinds import Kind
from exporter.pending.diagnosis import refused_rows
from exporter.pending.uncreated import UNCREATED_KINDS
from exporter.scenarios.evaluation import kinds_needed
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.spec import ScenarioSpec
from exporter.trials.replacements import OWNER_KINDS
from exporter.workloads.adapters import kinds_behind
from exporter.workloads.adapters.argo_rollout import ROLLOUTS
from exporter.workloads.naming import kind_named


def _kinds_wanted(question: ScenarioQuestion) -> set[Kind[Any]]:
    release, no_autoscalers = question.release, Catalog(kinds.HPAS, {})
    wanted = {*kinds.FIT_KINDS, kinds.BUDGETS, *kinds.POOL_SOURCES, *kinds_needed(question.spec, no_autoscalers)}
    if not release.is_empty:
        wanted |= {*OWNER_KINDS, kinds.DAEMON_SETS, kinds.HPAS}
    named = [manifest.key.workload_kind for manifest in release.workloads]
    named += [ROLLOUTS] if kinds.DEPLOYMENTS in named else []  # which may take their templates from those
    named += (kind_named(hpa.spec.scale_target_ref) for hpa in release.objects.get(kinds.HPAS, ()))
    wanted.update(needed for kind in filter(None, named) for needed in kinds_behind(kind))
    if question.clones or question.is_sizing:
        wanted.add(kinds.DAEMON_SETS)
    if question.margin:
        wanted.update(kinds_needed(ScenarioSpec((question.margin,)), no_autoscalers))
    if question.is_removing:
        wanted.update(OWNER_KINDS)
    if question.is_about_waiting_pods:
        wanted.update(UNCREATED_KINDS)
    if question.requires_headroom:
        wanted.update((*OWN_KINDS, kinds.HPAS))
    return wanted


def read_for_scenario(question: ScenarioQuestion, reader: ClusterReader, more: Collection[Kind[Any]] = ()) -> Snapshot:
    def further(state: ClusterState) -> Iterable[Kind[Any]]:
        of_discovery = further_kinds_in(state) if question.requires_headroom else ()
        return *kinds_needed(question.spec, state.catalog(kinds.HPAS)), *of_discovery

    # The reader adds the details of pools only where the cluster has a pool, and the manifests may bring the first.
    wanted = _kinds_wanted(question).union(more, kinds.POOL_DETAILS if question.release.pools else ())
    in_order = [kind for kind in dict.fromkeys((*kinds.CLUSTER_KINDS, *kinds.POOL_SOURCES, *wanted)) if kind in wanted]
    return reader.read(in_order, refused_rows, digests=not question.release.is_empty, further=further)


def warn_of_gaps(question: ScenarioQuestion, snapshot: Snapshot, reader: ClusterReader) -> None:
    wanted = _kinds_wanted(question)
    if not (question.spec.drain or question.is_removing):  # then they matter only to preemption, which says so
        wanted.remove(kinds.BUDGETS)
    warn_of_unreadable(refused_kinds(snapshot).intersection(wanted), is_from_files=bool(reader.files))
    if reader.files and len(snapshot.nodes) and not len(snapshot.pods.node):
        warn("the files have no running pods, so every node is assumed to be empty")
