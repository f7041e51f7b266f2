"""Connects a command to the API server, and tells the user how reading it goes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from exporter.cli.printing import show_line, warn
from exporter.cluster.snapshot import Snapshot
from exporter.model.kinds import ON_DEMAND_KINDS, Kind
from exporter.model.missing import FORBIDDEN
from exporter.model.workload_kinds import FurtherKind

if TYPE_CHECKING:
    from exporter.api.connection import Connection


def connect(
    kubeconfig: str | None, context: str | None, warn: Callable[[str], object] = warn, *, to_serve: bool = False
) -> Connection:
    from exporter.api.connection import Connection
    from exporter.api.credentials import Login

    in_cluster = os.environ.get("CC_INCLUSTER", "").lower() == "true"
    login = Login(kubeconfig, context, in_cluster, prefers_service_account=to_serve)
    connection = Connection(login)
    if login.warning:
        warn(login.warning)
    return connection


def refused_kinds(snapshot: Snapshot) -> set[Kind[Any]]:
    """Return the kinds that may not be listed, without those that a support tool merely never collects."""
    return {kind for kind, why in snapshot.unreadable.items() if why.endswith(FORBIDDEN)}


def warn_of_unreadable(kinds: Iterable[Kind[Any]], *, is_from_files: bool = False) -> None:
    """Warn of unreadable kinds. One that few questions need is left to the doubt or error that names it."""
    if kinds := [kind for kind in kinds if kind not in ON_DEMAND_KINDS and not isinstance(kind, FurtherKind)]:
        advice = (
            "`capacity-exporter snapshot` includes them if its user is allowed to list them"
            if is_from_files
            else "grant list on them, so that they are taken into account"
        )
        warn(f"could not read {', '.join(sorted(kind.resource for kind in kinds))}; {advice}")


def show_progress(kind: Kind[Any] | None = None, count: int = 0) -> None:
    show_line(f"Reading {kind.plural}: {count:,}" if kind else "")
