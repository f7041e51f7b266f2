"""The new nodes of an upgrade with surge. Each is like the node that it replaces, and joins before that is drained."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, Ints
from exporter.cluster.nodes import original_of
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.whatif.clones import add_clones


class SurgeNodes:
    def __init__(self, what_if: WhatIf, source: Snapshot, names: Sequence[str], diagnostics: Diagnostics) -> None:
        """Give the what-if rows for the new nodes' DaemonSet and static pods. It keeps the nodes that it has."""
        present, first_pod = len(what_if.snapshot.nodes), len(what_if.snapshot.pods.node)
        add_clones(what_if, source, dict.fromkeys(names, 1), diagnostics)
        # Every table of an upgrade is cut from this one, so that no column is worked out twice.
        self._all_nodes = what_if.snapshot.nodes
        self._row_for = {original_of(name): row for row, name in enumerate(self._all_nodes.names[present:], present)}
        self._pods = np.arange(first_pod, len(what_if.snapshot.pods.node))
        self._hosts = what_if.snapshot.pods.node[self._pods]
        what_if.remove_nodes(np.arange(len(self._all_nodes)) >= present)

    def join(self, what_if: WhatIf, replaced: Sequence[str]) -> Ints:
        """Add the nodes that replace these, and return the rows of the pods that come with them."""
        before, joining = what_if.snapshot.nodes, [self._row_for[name] for name in replaced]
        known = self._all_nodes.rows(before.names)
        kept = np.union1d(known[known != NONE], joining)
        of_autoscaler = [before.objects[row] for row in np.flatnonzero(known == NONE).tolist()]
        what_if.use_nodes(self._all_nodes.subset(kept).with_tail(len(kept), of_autoscaler))
        is_joining = np.isin(self._hosts, joining)
        rows: Ints = self._pods[is_joining]
        what_if.bind(rows.tolist(), kept.searchsorted(self._hosts[is_joining]))
        return rows
