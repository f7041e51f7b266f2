"""Where support tools put each kind. Their paths are all that tells, when the objects were saved without one."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import Any

from exporter.model import kinds
from exporter.model.kinds import Kind

# cluster-resources/NAME.json, or cluster-resources/NAME/NAMESPACE.json.
TROUBLESHOOT: dict[str, Kind[Any]] = {kind.plural: kind for kind in kinds.CLUSTER_KINDS} | {
    "pvs": kinds.PVS,
    "pvcs": kinds.PVCS,
    "storage-classes": kinds.STORAGE_CLASSES,
    "resource-quota": kinds.QUOTAS,
    "resource-quotas": kinds.QUOTAS,
    "pod-disruption-budgets": kinds.BUDGETS,
}
# config/NAME/OBJECT.json, with a folder for the namespace where there is one.
_INSIGHTS: dict[str, Kind[Any]] = {
    "node": kinds.NODES,
    "pod": kinds.PODS,
    "pdbs": kinds.BUDGETS,
    "persistentvolumes": kinds.PVS,
    "storage/storageclasses": kinds.STORAGE_CLASSES,
}
_LAYOUTS = (
    (re.compile(r"(?:^|/)cluster-resources/([\w-]+)(?:/[^/]+)?\.json$"), TROUBLESHOOT),
    (re.compile(rf"(?:^|/)config/({'|'.join(_INSIGHTS)})/(?:[^/]+/)?[^/]+\.json$"), _INSIGHTS),
)


def kind_by_path(path: PurePath) -> Kind[Any] | None:
    text = path.as_posix()
    return next((by_name.get(found[1]) for layout, by_name in _LAYOUTS if (found := layout.search(text))), None)
