"""What files tell of the cluster's version, and what that version makes of device objects that were typed by hand."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from exporter.cluster.state import ClusterState
from exporter.files.documents import Document
from exporter.model.features import Feature
from exporter.model.gated_devices import without_gated_fields
from exporter.model.kinds import DEVICE_KINDS, Kind
from exporter.model.meta import Object, View
from exporter.model.version import Version


class _NodeInfo(View, frozen=True):
    kubelet_version: str = ""


class _StatusWithVersion(View, frozen=True):
    node_info: _NodeInfo = _NodeInfo()


class NodeVersion(View, frozen=True):
    status: _StatusWithVersion = _StatusWithVersion()


def is_in_known_version(document: Document, kind: Kind[Any]) -> bool:
    """Say whether we can read this API version. The alpha versions of the device API have other fields."""
    return document.api_version.rpartition("/")[2] in ("", "v1", *kind.older_versions)


class FileVersions:
    def __init__(self, state: ClusterState) -> None:
        self._state, self._stated = state, state.config.version
        self._kubelets: set[str] = set()
        self._dropped: set[str] = set()
        self._old_apis: set[str] = set()
        self._has_devices = False

    def see_node(self, node: NodeVersion) -> None:
        self._kubelets.add(node.status.node_info.kubelet_version)

    def is_readable(self, document: Document, kind: Kind[Any]) -> bool:
        self._has_devices = True
        if not is_in_known_version(document, kind):
            self._old_apis.add(document.api_version[:80])
        return not self._old_apis

    def as_stored(self, document: Document, obj: Object) -> Object:
        def is_off(gate: Feature) -> bool:
            return not (self._stated.has(gate) if self._stated.is_known else self._stated.allows(gate))

        is_typed = not (document.is_stored or document.has_uid)
        return without_gated_fields(obj, is_off, self._dropped) if is_typed and self._stated != Version() else obj

    def finish(self) -> list[str]:
        """Returns the warnings."""
        state, warnings = self._state, []
        if not (self._has_devices or state.taken_at):
            state.omitted = frozenset(DEVICE_KINDS)
        # A control plane is at least as new as its kubelets. Older ones tell little, as they may lag by three releases.
        newest = max(map(Version.parse, sorted(self._kubelets)), key=lambda version: version.minor, default=Version())
        if not state.version.is_known and newest.minor > Version().minor:
            state.version = replace(newest, patch=None)
        if self._old_apis:
            warnings.append(
                f"devices are not counted: the files have {min(self._old_apis)}, and v1, v1beta2 or v1beta1 is needed"
            )
            for kind in DEVICE_KINDS:
                state.mark_unreadable(kind)
        if self._dropped:
            gates = ", ".join(sorted(self._dropped))
            warnings.append(
                f"fields of {gates} are dropped, because that feature gate is off; turn it on with --feature-gates"
            )
        return warnings
