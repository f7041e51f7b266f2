"""How the commands that answer once get their snapshot."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from exporter.cli import logs
from exporter.cli.connecting import connect, show_progress
from exporter.cli.notation import TypedWorkload
from exporter.cli.options import max_snapshot_age
from exporter.cli.printing import remark, show_line, warn
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.discover.owners import owner_kinds
from exporter.files.loading import Loaded, load_files
from exporter.model.conditions import timestamp
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError, shown
from exporter.model.kinds import PROBES, REPLICA_SETS, SPREAD_KINDS, STATEFUL_SETS, Kind
from exporter.model.words import counted
from exporter.model.workload_kinds import FurtherKind, WorkloadKind
from exporter.pending.diagnosis import MAX_KINDS, refused_rows, unexplained_pods
from exporter.probes.spec import Probe, read_probe

if TYPE_CHECKING:
    from exporter.api.connection import Connection
    from exporter.api.once import Further

_SECOND_LOOK_SECONDS = 12  # the scheduler's longest backoff is 10 s


def _in_words(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(int(seconds // length), unit)
    return counted(int(seconds), "second")


def _check_age(taken_at: float | None, max_age: int | None) -> None:
    """Tell a snapshot's age, and refuse one that is too old: its room may have been taken since."""
    if taken_at is None:
        if max_age:
            raise InputError(
                "--max-snapshot-age needs a file that `snapshot` wrote; other files do not record when they were made"
            )
        return
    age = time.time() - taken_at
    when = f"was taken at {timestamp(taken_at)}, {_in_words(abs(age))} {'ago' if age >= 0 else 'ahead of this clock'}"
    if max_age and abs(age) > max_age:
        raise InputError(f"the snapshot {when}, and --max-snapshot-age allows {_in_words(max_age)}")
    remark(f"The snapshot {when}.")


@dataclass(frozen=True)
class ClusterReader:
    kubeconfig: str | None
    context: str | None
    files: tuple[str, ...]
    config: ClusterConfig

    def __post_init__(self) -> None:
        logs.configure_for_one_answer()

    @cached_property
    def connection(self) -> Connection:
        return connect(self.kubeconfig, self.context)

    @cached_property
    def _loaded(self) -> Loaded:
        try:
            loaded = load_files(self.files, self.config, show_line)
        finally:
            show_line()
        for text in loaded.warnings:
            warn(text)
        _check_age(loaded.state.taken_at, max_snapshot_age())
        return loaded

    @cached_property
    def _from_files(self) -> Snapshot:
        return self._loaded.state.snapshot(time.time())

    def probes(self) -> list[Probe]:
        """Return the cluster's CapacityProbes. There are none where they are not installed."""
        if self.files:
            return self._loaded.probes
        from exporter.api.connection import ApiError
        from exporter.api.probe_api import ProbeApi

        try:
            return [read_probe(body) for _, page in ProbeApi(self.connection).pages() for body in page]
        except ApiError as error:
            if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                raise InputError(f"cannot read {PROBES.resource}: {error}") from error
            if error.status == HTTPStatus.FORBIDDEN:
                warn(
                    f"{PROBES.resource} could not be listed, "
                    "so only the probes in the manifests and the workloads' annotations are used"
                )
            return []

    def kinds_called(self, typed: TypedWorkload) -> list[WorkloadKind]:
        if self.files:
            read = (kind for kind in self._from_files.catalogs if isinstance(kind, FurtherKind))
            known = dict.fromkeys(filter(typed.is_of, (*read, *owner_kinds(self._from_files))))
            return [kind for kind in known if kind.api_version] or list(known)
        from exporter.api.connection import ApiError
        from exporter.api.discovery import Discovery

        try:
            return Discovery(self.connection).kinds_called(typed.word, typed.group)
        except ApiError as error:
            raise InputError(f"cannot look up the kind {shown(typed.word)}: {error}") from error

    def default_namespace(self) -> str:
        """Return the namespace that kubectl would use. Files have no context."""
        return "default" if self.files else self.connection.access.namespace

    def read(
        self,
        kinds: Collection[Kind[Any]],
        pods_in_question: Callable[[Snapshot], Ints],
        *,
        digests: bool = False,
        further: Further = lambda _: (),
    ) -> Snapshot:
        """Read the cluster or the files.

        One look cannot tell a pod that the scheduler goes on refusing from one whose room has only just appeared.

        So where one of the pods in question looks unexplained, a live cluster is read again a little later.
        `digests` and `further` are as for `read_cluster`.
        """
        if self.files:
            return self._from_files
        if self.config.schedulers.spread_by_default:
            kinds = list(dict.fromkeys((*kinds, *SPREAD_KINDS, REPLICA_SETS, STATEFUL_SETS)))
        snapshot = self._look(kinds, digests, further)
        if not snapshot.pods.table.pending:
            return snapshot
        suspects = unexplained_pods(snapshot, refused_rows(snapshot, pods_in_question(snapshot)), MAX_KINDS)
        if suspects:
            remark(
                f"{counted(len(suspects), 'unschedulable pod')} would fit now. Waiting for the scheduler to try again."
            )
            time.sleep(_SECOND_LOOK_SECONDS)
            snapshot = self._look(kinds, digests, further)
        return replace(snapshot, overdue=suspects)

    def _look(self, kinds: Collection[Kind[Any]], digests: bool, further: Further) -> Snapshot:
        from exporter.api.once import read_cluster

        try:
            state = read_cluster(self.connection, self.config, kinds, show_progress, digests=digests, further=further)
            return state.snapshot(time.time())
        finally:
            show_progress()
