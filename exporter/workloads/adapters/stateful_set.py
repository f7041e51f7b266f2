"""StatefulSets."""

from functools import partial

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, Ints
from exporter.cluster.pods import PodTable
from exporter.model import kinds
from exporter.model.selectors import as_integer
from exporter.model.workloads import ORDINAL_LABELS, REVISION_HASH
from exporter.workloads.adapter import Adapter, Factory
from exporter.workloads.controller import Replacing, Update, one_at_a_time, updated_on_delete
from exporter.workloads.revisions import NextPod, Revisions


def ordinal_of(table: PodTable, row: int) -> int | None:
    return as_integer(table.name_of(row).rpartition("-")[2])


class StatefulSetAdapter(Adapter):
    KIND, SHORT_NAMES, ROLLS_OUT = kinds.STATEFUL_SETS, ("sts",), True
    REVISION_LABEL, REPLACING = REVISION_HASH, Replacing(awaits_deletion=True, is_ordered=True)

    def pods_of_job(self) -> int:
        return self.workload.replicas

    def replacing(self) -> Replacing:
        return self.REPLACING._replace(is_ordered=self.workload.spec.pod_management_policy != "Parallel")

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        return revisions.by_status(REVISION_HASH, ORDINAL_LABELS)

    def _by_ordinal(self, replicas: int) -> tuple[dict[int, int], list[int], list[int]]:
        """Return the rows that stay by their ordinals, the rows that go, and the ordinals that have no pod."""
        start, table = self.workload.spec.ordinals.start, self.snapshot.pods.table
        ordinals = range(start, start + replicas)
        numbered = {row: ordinal_of(table, row) for row in self.rows.tolist()}
        staying = {number: row for row, number in numbered.items() if number is not None and number in ordinals}
        # In a file that someone wrote, a pod's name need not be its ordinal.
        others = sorted(numbered.keys() - staying.values(), key=lambda row: (numbered[row] or 0, row))
        free = [ordinal for ordinal in ordinals if ordinal not in staying]
        return staying | dict(zip(free, others, strict=False)), others[len(free) :], free[len(others) :]

    def scale(self, replicas: int, new: Factory) -> Update:
        _, going, missing = self._by_ordinal(replicas)
        return Update(new().with_ordinals(missing) if missing else NO_ROWS, np.array(going, np.int64))

    def outdated_rows(self) -> Ints:
        """The pods below the partition are meant to keep their revision."""
        partition = min(self.workload.spec.update_strategy.rolling_update.partition, self.workload.replicas)
        kept = self._by_ordinal(partition)[0].values() if partition > 0 else ()
        return np.setdiff1d(super().outdated_rows(), np.array(list(kept), np.int64))

    def up_to_date_rows(self) -> Ints:
        return np.setdiff1d(self.rows, super().outdated_rows())

    def roll_out(self, replicas: int, outdated: Ints, new: Factory, old: Factory, diagnostics: Diagnostics) -> Update:
        spec, update, staying = self.workload.spec, self.scale(replicas, new), self._by_ordinal(replicas)[0]
        to_replace = set(outdated.tolist())
        if not (ordinals := sorted((ordinal for ordinal, row in staying.items() if row in to_replace), reverse=True)):
            return update
        running, rows = np.array([staying[ordinal] for ordinal in ordinals], np.int64), new().with_ordinals(ordinals)
        awaited = [row for ordinal, row in staying.items() if self.replacing().is_ordered or ordinal > ordinals[0]]
        if spec.update_strategy.type == "OnDelete":
            diagnostics.note(updated_on_delete(f"StatefulSet {self.name}"))
            awaited = []
        awaited_rows = np.append(update.created, np.array(awaited, np.int64))
        return update._replace(
            controller=partial(one_at_a_time, running, rows, awaited_rows), rolled_out=np.append(rows, awaited_rows)
        )
