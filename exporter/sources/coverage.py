"""What a dump's own files say of the cluster's version, and of the parts of the cluster that it lacks."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import PurePath
from typing import Any

from exporter.model.kinds import PODS, Kind
from exporter.schema.plain_data import value_at
from exporter.sources.layouts import TROUBLESHOOT

ADD_ALL_PODS = "add `kubectl get pods --all-namespaces -o json`"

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
        self.has_pods = False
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

    @property
    def has_empty_namespaces(self) -> bool:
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
