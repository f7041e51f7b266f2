"""Reads a cluster once, for the commands that answer and exit."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial
from http import HTTPStatus
from typing import IO, Any, TypeVar

from exporter.api.backoff import Backoff
from exporter.api.connection import ApiError, Connection
from exporter.api.discovery import Discovery
from exporter.api.listing import (
    Page,
    Undecodable,
    advice,
    decode_object,
    located,
    pages,
    served_queue_kinds,
    server_version,
    store_page,
)
from exporter.cluster.state import ClusterState, Store
from exporter.files.snapshot_file import SnapshotWriter
from exporter.model.config import AutoscalerConfig, ClusterConfig
from exporter.model.errors import InputError
from exporter.model.kinds import (
    CLUSTER_KINDS,
    DAEMON_SETS,
    NODES,
    PODS,
    POOL_DETAILS,
    POOL_KINDS,
    POOL_SOURCES,
    QUEUE_KINDS,
    SPREAD_KINDS,
    Kind,
)
from exporter.model.meta import pack, unpack
from exporter.model.pod_autoscalers import HPA
from exporter.model.trim import trimmed
from exporter.model.workload_kinds import FurtherKind, as_described, not_installed
from exporter.workloads.adapters import KNOWN_FURTHER_KINDS
from exporter.workloads.naming import kind_named

T = TypeVar("T")
Progress = Callable[[Kind[Any], int], None]
Further = Callable[[ClusterState], Iterable[Kind[Any]]]

_ATTEMPTS = 4
_DENIED = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


def _retrying(kind: Kind[Any], attempt: Callable[[], T]) -> T | None:
    """Retry a read. Return None for a kind that may not be read and can be done without."""
    backoff = Backoff()
    while True:
        try:
            return attempt()
        except ApiError as error:
            if error.status in _DENIED and not kind.essential:
                return None
            if error.status in _DENIED or backoff.failures + 1 >= _ATTEMPTS:
                if kind in (*POOL_KINDS, *QUEUE_KINDS):  # as when an add-on's conversion webhook is down
                    return None
                raise InputError(advice(error, kind, is_for_command=True)) from error
            time.sleep(backoff.next_delay(error.retry_after))


def _pages(discovery: Discovery, kind: Kind[Any], config: AutoscalerConfig, progress: Progress) -> Iterable[Page]:
    count, served_as = 0, located(discovery, kind, config)
    for page in pages(discovery.connection, served_as) if served_as else ():
        yield page
        count += len(page.items or ())
        progress(kind, count)


def _queue_kinds(discovery: Discovery) -> list[Kind[Any]]:
    return _retrying(NODES, partial(served_queue_kinds, discovery)) or []


def read_cluster(
    connection: Connection,
    config: ClusterConfig,
    kinds: Collection[Kind[Any]],
    progress: Progress,
    *,
    digests: bool = False,
    further: Further = lambda _: (),
) -> ClusterState:
    """Read the cluster once. Only a release needs the `digests` of templates.

    With POOL_SOURCES come the details of any pools that exist, and with the pods come any queues and gangs.

    `further` names the kinds that turn out to be needed, once the others have been read.
    """
    state, discovery = ClusterState(config), Discovery(connection)
    state.version = _retrying(NODES, lambda: server_version(connection)) or state.version

    def listed(kind: Kind[Any]) -> Store:
        store = Store(kind, config)
        for page in _pages(discovery, kind, config.autoscaler, progress):
            store_page(page, kind, store, digest=digests)
        return store

    def read_one(kind: Kind[Any]) -> None:
        if store := _retrying(kind, partial(listed, kind)):
            state.replace(kind, store)
        else:
            state.mark_unreadable(kind)

    def read_further(kind: FurtherKind) -> None:
        """Read a further kind. Whatever is wrong with it concerns only the questions that need it."""
        try:
            if served := _retrying(kind, partial(discovery.served_as, kind)):
                read_one(as_described(served, config.custom_kinds))
            else:
                state.set_unavailable(kind, not_installed(kind))
        except InputError as error:
            state.set_unavailable(kind, str(error))

    def read(wanted: Iterable[Kind[Any]]) -> None:
        for kind in wanted:
            read_further(kind) if isinstance(kind, FurtherKind) else read_one(kind)

    read(kinds)
    read(kind for kind in dict.fromkeys(further(state)) if kind not in kinds)
    if PODS in kinds:
        read(kind for kind in _queue_kinds(discovery) if kind not in kinds)
    if any(map(state.count, POOL_SOURCES)):
        read(kind for kind in (*POOL_DETAILS, DAEMON_SETS) if kind not in kinds)
    return state


def write_snapshot(
    connection: Connection, config: AutoscalerConfig, stream: IO[bytes], progress: Progress
) -> list[Kind[Any]]:
    """Returns the kinds that could not be read, other than those that few questions need."""
    version = _retrying(NODES, lambda: server_version(connection))
    assert version
    writer, discovery = SnapshotWriter(stream), Discovery(connection)
    unreadable = []
    undecodable: Counter[Kind[Any]] = Counter()
    wanted = [*CLUSTER_KINDS, *POOL_KINDS, *_queue_kinds(discovery), *KNOWN_FURTHER_KINDS]
    for kind in wanted:  # it grows by the kinds that autoscalers scale

        def collect(kind: Kind[Any] = kind) -> list[bytes | None]:
            listed = (
                decode_object(raw, kind, digest=True)
                for page in _pages(discovery, kind, config, progress)
                for raw in page.items or ()
            )
            return [None if isinstance(obj, Undecodable) else pack(trimmed(obj)) for obj in listed]

        try:
            objects = _retrying(kind, collect)  # held back until the list is whole, since it may have to start over
        except InputError:
            if not isinstance(kind, FurtherKind):
                raise
            objects = None
        if objects is None:
            unreadable.append(kind)
        for packed in objects or ():
            if packed is None:
                undecodable[kind] += 1
            else:
                writer.add(kind, obj := unpack(packed, kind.view))
                target = kind_named(obj.spec.scale_target_ref) if isinstance(obj, HPA) else None
                wanted += [target] if target and target not in wanted else []
    writer.finish(version, unreadable, undecodable)
    return [kind for kind in unreadable if kind not in (*POOL_KINDS, *SPREAD_KINDS)]
