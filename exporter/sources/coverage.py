"""What a dump's own files say of the cluster's version, and of the parts of the cluster that it lacks."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import PurePath
from typing import Any

from exporter.cluster.state import ClusterState
from exporter.model.errors import shown
from exporter.model.kinds import NODES, PODS, Kind
from exporter.schema.plain_data import value_at
from exporter.sources.documents import Document
from exporter.sources.layouts import TROUBLESHOOT

_ADD_ALL_PODS = "add `kubectl get pods --all-namespaces -o json`"

_FEWEST_NAMESPACES = 4  # that a cluster has
_VERSION = re.compile(r"(?:^|/)cluster-info/cluster_version\.json$")
_ERRORS = re.compile(r"(?:^|/)cluster-resources/([\w-]+)-errors\.json$")
_BUNDLE_PODS = re.compile(r"(?:^|/)cluster-resources/pods/([^/]+)\.json$")
_MUST_GATHER_PODS = re.compile(r"(?:^|/)namespaces/([^/]+)/(?:core/pods|pods/[^/]+/[^/]+)\.yaml$")
_OF_INSIGHTS = re.compile(r"(?:^|/)(?:insights-operator/gathers|config/(?:running_containers|version))\.json$")


class Coverage:
    def __init__(self) -> None:
        self.version = ""
        self.failed: set[Kind[Any]] = set()  # kinds that the tool could not list, in some namespace or in all
        self.pod_namespaces: set[str] = set()
        self.has_listed_pods = False  # rather than written by hand, or from a snapshot
        self._lists: Counter[str] = Counter()
        self._bundled: set[str] = set()
        self._gathered: set[str] = set()
        self._is_insights = False

    def see_file(self, path: PurePath, lists: Counter[str], other_content: object) -> None:
        text = path.as_posix()
        self._lists += lists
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
            return f"the support bundle has the pods of only {len(self._bundled)} namespace(s)"
        if self._gathered:
            return (
                f"a must-gather has the pods of only the namespaces that it was asked for, here {len(self._gathered)}"
            )
        if self._is_insights:
            return "an Insights archive has only a few of the cluster's pods"
        # `kubectl cluster-info dump` writes these lists for each namespace.
        if (
            self._lists["PodList"] == self._lists["ReplicationControllerList"]
            and 1 < self._lists["PodList"] < _FEWEST_NAMESPACES
        ):
            return "the dump was made without --all-namespaces"
        return ""


def mark_gaps(coverages: list[Coverage], state: ClusterState) -> list[str]:
    """What is known to be missing makes answers not exact. What only may be is returned as a warning."""
    for kind in {kind for each in coverages for kind in each.failed} - {NODES, PODS}:
        if state.count(kind):
            state.gaps += (f"the support bundle could not list all {kind.resource}",)
        else:
            state.mark_unreadable(kind)
    why = next(filter(None, (each.missing_pods for each in coverages)), "")
    is_made_up_for = any(len(each.pod_namespaces) > 1 and not each.missing_pods for each in coverages)
    if why and not is_made_up_for:
        state.gaps += (f"{why}, so the count may be too high; {_ADD_ALL_PODS}",)
        return []
    namespaces = {name for each in coverages for name in each.pod_namespaces}
    if len(namespaces) != 1 or not any(each.has_listed_pods and not each.covers_namespaces for each in coverages):
        return []
    return [
        f"all pods in the files are in namespace {shown(min(namespaces))}; "
        f"if the cluster has others, the count is too high: {_ADD_ALL_PODS}"
    ]
