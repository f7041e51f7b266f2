"""StatefulSets."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, Ints
from exporter.model import kinds
from exporter.model.selectors import as_integer
from exporter.model.workloads import ORDINAL_LABELS, REVISION_HASH
from exporter.workloads.adapter import Adapter, Factory
from exporter.workloads.controller import ControlledPods, Update, recreate
from exporter.workloads.revisions import NextPod, Revisions


def _rolling_update(old: Ints, new: Ints, awaited: Ints, pods: ControlledPods) -> Iterator[bool]:
    """Replace one pod at a time from the highest ordinal down, once the `awaited` pods are ready."""
    while not pods.is_ready(awaited).all():
        yield False
    for index in range(len(old)):
        yield from recreate(old[index : index + 1], new[index : index + 1], pods)
        while not pods.is_bound(new[index : index + 1])[0]:
            yield False


class StatefulSetAdapter(Adapter):
    KIND, SHORT_NAMES, ROLLS_OUT = kinds.STATEFUL_SETS, ("sts",), True

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        return revisions.by_status(REVISION_HASH, ORDINAL_LABELS)

    def _by_ordinal(self, replicas: int) -> tuple[dict[int, int], list[int], list[int]]:
        """Return the rows that stay by their ordinals, the rows that go, and the ordinals that have no pod."""
        start, table = self.workload.spec.ordinals.start, self.snapshot.pods.table
        ordinals = range(start, start + replicas)
        numbered = {row: as_integer(table.name_of(row).rpartition("-")[2]) for row in self.rows.tolist()}
        staying = {number: row for row, number in numbered.items() if number is not None and number in ordinals}
        # In a file that someone wrote, a pod's name need not be its ordinal.
        others = sorted(numbered.keys() - staying.values(), key=lambda row: (numbered[row] or 0, row))
        free = [ordinal for ordinal in ordinals if ordinal not in staying]
        return staying | dict(zip(free, others, strict=False)), others[len(free) :], free[len(others) :]

    def scale(self, replicas: int, new: Factory) -> Update:
        _, going, missing = self._by_ordinal(replicas)
        return Update(new().with_ordinals(missing) if missing else NO_ROWS, np.array(going, np.int64))

    def roll_out(self, replicas: int, new: Factory, old: Factory, diagnostics: Diagnostics) -> Update:
        spec, update, staying = self.workload.spec, self.scale(replicas, new), self._by_ordinal(replicas)[0]
        first = spec.ordinals.start + spec.update_strategy.rolling_update.partition
        updated = sorted((ordinal for ordinal in staying if ordinal >= first), reverse=True)
        if spec.update_strategy.type != "RollingUpdate" or not updated:
            return update
        running, rows = np.array([staying[ordinal] for ordinal in updated], np.int64), new().with_ordinals(updated)
        awaited = update.created if spec.pod_management_policy == "Parallel" else np.append(update.created, running)
        return update._replace(controller=partial(_rolling_update, running, rows, awaited), rolled_out=rows)
