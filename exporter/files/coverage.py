"""What a dump's own files say of the cluster's version, and of the parts of the cluster that it lacks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from exporter.cluster.state import ClusterState
from exporter.files.documents import Document
from exporter.files.layouts import TROUBLESHOOT
from exporter.model import kinds
from exporter.model.errors import shown
from exporter.model.kinds import NODES, PODS, Kind
from exporter.model.words import counted
from exporter.model.workload_kinds import WorkloadKind
from exporter.schema.plain_data import value_at

_ADD_ALL_PODS = "add the output of `kubectl get pods --all-namespaces -o json`"

_FEWEST_NAMESPACES = 4  # that a cluster has
_VERSION = re.compile(r"(?:^|/)cluster-info/cluster_version\.json$")
_ERRORS = re.compile(r"(?:^|/)cluster-resources/([\w-]+)-errors\.json$")
_BUNDLE_PODS = re.compile(r"(?:^|/)cluster-resources/pods/([^/]+)\.json$")
_MUST_GATHER_PODS = re.compile(r"(?:^|/)namespaces/([^/]+)/(?:core/pods|pods/[^/]+/[^/]+)\.yaml$")
_OF_INSIGHTS = re.compile(r"(?:^|/)(?:insights-operator/gathers|config/(?:running_containers|version))\.json$")
_KIT_FILE = re.compile(r"(?:^|/)yamls/(?:cluster|namespaced/([^/]+))/")  # of support-bundle-kit

# The kinds that each tool never collects, or only for some namespaces.
_NOT_IN_TROUBLESHOOT = (kinds.HPAS, kinds.RUNTIME_CLASSES, kinds.CSI_NODES, kinds.CSI_DRIVERS, kinds.CAPACITIES)
_NOT_FOR_ALL_NAMESPACES = (kinds.QUOTAS, kinds.LIMIT_RANGES, kinds.HPAS, kinds.BUDGETS)
_IN_CLUSTER_INFO = (NODES, PODS, kinds.DEPLOYMENTS, kinds.REPLICA_SETS, kinds.DAEMON_SETS, *kinds.SPREAD_KINDS)
_NOT_IN_CLUSTER_INFO = [kind for kind in kinds.CLUSTER_KINDS if kind not in _IN_CLUSTER_INFO and not kind.add_on]


def is_from_support_bundle_kit(path: PurePath) -> bool:
    """Say whether a file is from support-bundle-kit, which Harvester and Longhorn use."""
    return bool(_KIT_FILE.search(path.as_posix()))


class Coverage:
    def __init__(self) -> None:
        self.version = ""
        self.failed: set[Kind[Any]] = set()  # kinds that the tool could not list, in some namespace or in all
        self.pod_namespaces: set[str] = set()
        self.has_listed_pods = False  # rather than written by hand, or from a snapshot
        self.kinds: set[str] = set()  # of which it has objects, or a list that is named after the kind
        self.namespaces: set[str] = set()  # of which it has the Namespace
        self._lists: Counter[str] = Counter()
        self._of_kit: set[str] = set()
        self._bundled: set[str] = set()
        self._gathered: set[str] = set()
        self._is_insights = False

    def see_file(self, path: PurePath, lists: Counter[str], other_content: object) -> None:
        text = path.as_posix()
        self._lists += lists
        self.kinds.update(name.removesuffix("List") for name in lists)
        self._of_kit.update(filter(None, _KIT_FILE.findall(text)))
        self._bundled.update(_BUNDLE_PODS.findall(text))
        self._gathered.update(_MUST_GATHER_PODS.findall(text))
        self._is_insights |= bool(_OF_INSIGHTS.search(text))
        if _VERSION.search(text):
            self.version = str(value_at(other_content, "string") or "")
        if other_content and (errors := _ERRORS.search(text)) and errors[1] in TROUBLESHOOT:
            self.failed.add(TROUBLESHOOT[errors[1]])

    def see_pod(self, namespace: str, document: Document) -> None:
        self.pod_namespaces.add(namespace)
        self.has_listed_pods |= not document.is_stored and (document.is_listed or document.has_uid)

    @property
    def covers_namespaces(self) -> bool:
        """Whether the tool is seen to have asked for the pods of every namespace, even if only one has any."""
        return len(self._bundled) > 1 or self._lists["PodList"] >= _FEWEST_NAMESPACES

    @property
    def missing_pods(self) -> str:
        """Why the dump has only some of the cluster's pods. Empty where nothing suggests that."""
        if PODS in self.failed:
            return "the support bundle could not list all pods, as its pods-errors.json says"
        if self._bundled and "kube-system" not in self._bundled:
            return f"the support bundle has the pods of only {counted(len(self._bundled), 'namespace')}"
        if self._gathered:
            return (
                f"a must-gather has the pods of only the namespaces that it was asked for, here {len(self._gathered)}"
            )
        if self._is_insights:
            return "an Insights archive has only a few of the cluster's pods"
        if self._of_kit and not (self.namespaces and self.namespaces <= self._of_kit):
            return f"the support bundle has the pods of only {counted(len(self._of_kit), 'namespace')}"
        if self._is_cluster_info and self._lists["PodList"] < _FEWEST_NAMESPACES:
            return "the dump was made without --all-namespaces"
        return ""

    @property
    def _is_cluster_info(self) -> bool:
        """Say whether these are the lists that `kubectl cluster-info dump` writes for each namespace."""
        return self._lists["PodList"] == self._lists["ReplicationControllerList"] > 0 and not self._gathered

    @property
    def missing_kinds(self) -> tuple[str, Sequence[Kind[Any]]]:
        """The tool that made the dump, and the kinds of which that tool may have left out objects."""
        if self._is_cluster_info:
            return "`kubectl cluster-info dump`", [kind for kind in _NOT_IN_CLUSTER_INFO if kind.name not in self.kinds]
        if self._bundled:
            return "a troubleshoot.sh bundle", [kind for kind in _NOT_IN_TROUBLESHOOT if kind.name not in self.kinds]
        return "a dump of only some namespaces", _NOT_FOR_ALL_NAMESPACES if self.missing_pods else ()


class ReadyPods:
    """How many ready pods each workload's status reports. A list of pods that was made with a selector lacks them."""

    def __init__(self) -> None:
        self._reported: dict[tuple[WorkloadKind, str, str], int] = {}

    def see(self, kind: WorkloadKind, namespace: str, document: Document) -> None:
        ready = value_at(document.body, "status.numberReady" if kind is kinds.DAEMON_SETS else "status.readyReplicas")
        if type(ready) is int and ready > 0:
            self._reported[kind, namespace, document.name] = ready

    def why_some_are_missing(self, state: ClusterState) -> str:
        """Return why the files seem to lack pods, if they do.

        Kinds are listed one after another, so a workload may have gained a few pods in between.
        """
        if not self._reported:
            return ""
        snapshot = state.snapshot()
        for (kind, namespace, name), ready in self._reported.items():
            workload = snapshot[kind].get(name, namespace)
            is_revision = kind is kinds.REPLICA_SETS and state.count(kinds.DEPLOYMENTS)  # a rollout soon empties one
            if workload and workload.spec.selector and not (is_revision and workload.metadata.controller):
                found = len(snapshot.pods.table.selected([namespace], workload.spec.selector.requirements))
                if 2 * found < ready:
                    return f"the files have {found} of the {ready} ready pods of {kind.name} {namespace}/{name}"
        return ""


def _mark_missing_kinds(coverages: list[Coverage], state: ClusterState) -> None:
    for kind in {kind for covered in coverages for kind in covered.failed} - {NODES, PODS}:
        if state.count(kind):
            state.gaps += (f"the support bundle could not list all {kind.resource}",)
        else:
            state.mark_unreadable(kind)
    for coverage in coverages if state.taken_at is None else ():  # a snapshot has every kind
        tool, missing = coverage.missing_kinds
        for kind in missing:
            if any(kind.name in other.kinds for other in coverages if other is not coverage):
                continue
            if state.count(kind):
                state.gaps += (f"{tool} may lack some {kind.resource}",)
            else:
                state.mark_unreadable(kind, f"are missing from {tool}")


def mark_gaps(coverages: list[Coverage], state: ClusterState, ready_pods: ReadyPods) -> list[str]:
    """What is known to be missing makes answers not exact. What only may be is returned as a warning."""
    _mark_missing_kinds(coverages, state)
    why = next(filter(None, (coverage.missing_pods for coverage in coverages)), "")
    is_made_up_for = any(len(coverage.pod_namespaces) > 1 and not coverage.missing_pods for coverage in coverages)
    if why := ("" if is_made_up_for else why) or ready_pods.why_some_are_missing(state):
        state.gaps += (f"{why}, so the count may be too high; {_ADD_ALL_PODS}",)
        return []
    namespaces = {name for coverage in coverages for name in coverage.pod_namespaces}
    if len(namespaces) != 1 or not any(
        coverage.has_listed_pods and not coverage.covers_namespaces for coverage in coverages
    ):
        return []
    return [
        f"all pods in the files are in namespace {shown(min(namespaces))}; "
        f"if the cluster has others, the count is too high: {_ADD_ALL_PODS}"
    ]
