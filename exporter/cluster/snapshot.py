"""One consistent, immutable view of the cluster."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import NONE, Ints, Mask, Memo
from exporter.cluster.nodes import NodeTable
from exporter.cluster.occupancy import Occupancy
from exporter.cluster.pending import PodKey
from exporter.model.config import ClusterConfig
from exporter.model.kinds import NAMESPACES, ON_DEMAND_KINDS, Kind, ObjectT
from exporter.model.meta import Labels
from exporter.model.objects import Namespace
from exporter.model.version import Version

if TYPE_CHECKING:
    from exporter.cluster.devices.allocations import Allocations

NOT_READ_YET = "not read yet"
_NAME_LABEL = "kubernetes.io/metadata.name"


def _labels_by_name(namespaces: Catalog[Namespace]) -> dict[str, Labels]:
    return {each.metadata.name: each.metadata.labels | {_NAME_LABEL: each.metadata.name} for each in namespaces}


@dataclass(frozen=True)
class PoolSources:
    """How well the autoscalers' objects are known. It is kept apart, since it bears on no count of today's nodes."""

    unreadable: frozenset[Kind[Any]] = frozenset()
    faults: Mapping[Kind[Any], str] = field(default_factory=dict)  # of the first object that could not be decoded
    status_times: Mapping[tuple[str, str], str] = field(default_factory=dict)  # by the ConfigMap's namespace and name

    def is_incomplete(self, kind: Kind[Any]) -> bool:
        return kind in self.unreadable or kind in self.faults


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The real cluster, or a what-if of it: nothing that reads a snapshot can tell which."""

    pods: Occupancy
    nominations: Mapping[int, str]  # the rows of Pending pods, each with its nominated node
    catalogs: Mapping[Kind[Any], Catalog[Any]]
    config: ClusterConfig
    unreadable: frozenset[Kind[Any]]  # kinds that may not be listed, and so look empty
    undecodable: Mapping[Kind[Any], int]
    as_of: float  # when the cluster was last known to be like this, in seconds since the epoch
    taken_at: float | None = None  # of the file that it was read from, where the file says
    pool_sources: PoolSources = field(default_factory=PoolSources)
    # Refused pods that have been seen to stay Pending beside room. None where there is only this one look.
    overdue: frozenset[PodKey] | None = None
    omitted: frozenset[Kind[Any]] = frozenset()  # kinds of which plain files have nothing, and so may have left out
    # Workload kinds that are read on demand, each with why it could not be, or NOT_READ_YET.
    unavailable: Mapping[Kind[Any], str] = field(default_factory=dict)
    gaps: tuple[str, ...] = ()  # how the files that it was read from fall short of the whole cluster
    allocations: Allocations | None = None  # None until a what-if frees or takes a device
    # For what is derived from a snapshot. What depends on where the pods are belongs in `pods.memo`.
    memo: Memo = field(default_factory=Memo)
    object_memo: Memo = field(default_factory=Memo)  # for what does not even depend on the nodes

    def __getitem__(self, kind: Kind[ObjectT]) -> Catalog[ObjectT]:
        try:
            return self.catalogs[kind]
        except KeyError:  # another project's kind, of which nothing has been read
            return Catalog(kind, {})

    @property
    def nodes(self) -> NodeTable:
        return self.pods.nodes

    @property
    def version(self) -> Version:
        return self.config.version

    @property
    def now(self) -> float:
        """The moment against which ages are measured."""
        return self.taken_at or self.as_of or time.time()

    @property
    def doubts(self) -> list[str]:
        """Those that bear on every answer."""
        faulty = ((kind, count) for kind, count in self.undecodable.items() if kind not in ON_DEMAND_KINDS)
        return [
            *self.gaps,
            *(f"{count} of the cluster's {kind.resource} could not be decoded" for kind, count in faulty),
        ]

    @property
    def has_inter_pod_rules(self) -> Mask:
        """Per shape. A scheduler's default spread constraint may give any pod such a rule."""
        return self.pods.table.shapes.has_inter_pod_rules | self.config.schedulers.spread_by_default

    def namespace_labels(self, namespace: str) -> Labels:
        return self[NAMESPACES].derived(_labels_by_name).get(namespace) or {_NAME_LABEL: namespace}

    @cached_property
    def _nominated_rows(self) -> Ints:
        return np.array(list(self.nominations), np.int64)

    def nominees(self, priority: int) -> Occupancy | None:
        """The pending pods that hold room on their nominated nodes against a pod of this priority."""
        if not self.nominations:
            return None
        rows = self._nominated_rows[self.pods.table.priority[self._nominated_rows] >= priority]

        def assign() -> Occupancy:
            node = np.full_like(self.pods.node, NONE)
            node[rows] = self.nodes.rows(self.nominations[row] for row in rows.tolist())
            return self.pods.reassigned(node)

        return self.memo.get(("nominees", len(rows)), assign) if len(rows) else None
