"""What `pending` does."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.advice.pending_pods import remedies_for
from exporter.advice.quota_changes import quota_remedy
from exporter.cli.connecting import refused_kinds, warn_of_unreadable
from exporter.cli.printing import print_data, print_text, warn
from exporter.cli.reading import ClusterReader
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError, shown
from exporter.model.words import counted
from exporter.outputs.pending_report import group_data, group_text, uncreated_data
from exporter.outputs.summaries import Json
from exporter.pending.diagnosis import key_of
from exporter.pending.groups import REFUSED, grouped
from exporter.pending.refusal import QUOTA
from exporter.pending.uncreated import UNCREATED_KINDS, Uncreated, uncreated_pods
from exporter.whatif.steps import finish

MAX_ADVISED = 20  # groups; each takes some dozens of simulations


def _groups(snapshot: Snapshot, rows: Ints, uncreated: list[Uncreated]) -> Iterator[Json]:
    advised = 0
    for group in grouped(snapshot, rows):
        advised += group.state == REFUSED
        remedies = (
            [] if group.state != REFUSED else remedies_for(snapshot, group.rows) if advised <= MAX_ADVISED else None
        )
        yield group_data(snapshot, group, remedies)
    for number, found in enumerate(sorted(uncreated, key=lambda found: -found.refused)):
        is_advised = found.reason == QUOTA and number < MAX_ADVISED
        yield uncreated_data(found, quota_remedy(found, uncreated, snapshot) if is_advised else None)


def explain_pending(
    pod: str | None,
    files: tuple[str, ...],
    *,
    namespace: str | None,
    all_namespaces: bool,
    kubeconfig: str | None,
    context: str | None,
    output: str | None,
    config: ClusterConfig,
) -> None:
    reader = ClusterReader(kubeconfig, context, files, config)
    namespace = namespace or reader.default_namespace()

    def asked_for(snapshot: Snapshot) -> Ints:
        keys = {row: key_of(snapshot, row) for row in snapshot.pods.table.pending}
        rows = [row for row, key in keys.items() if (all_namespaces or key[0] == namespace) and pod in (None, key[1])]
        return np.array(rows, np.int64)

    wanted = (*kinds.FIT_KINDS, *([kinds.DAEMON_SETS] if pod else UNCREATED_KINDS))
    snapshot = reader.read((*wanted, kinds.VPAS, *kinds.POOL_SOURCES), asked_for)
    warn_of_unreadable(refused_kinds(snapshot).intersection(wanted), is_from_files=bool(files))
    for text in filter(None, (snapshot.version.warning, *snapshot.gaps)):
        warn(text)
    rows, pending = asked_for(snapshot), snapshot.pods.table.pending
    where = "in any namespace" if all_namespaces else f"in namespace {shown(namespace)}"
    if pod and not len(rows):
        elsewhere = sorted(key_of(snapshot, row)[0] for row, waiting in pending.items() if waiting.name == pod)
        advice = f"; try -n {elsewhere[0]}" if elsewhere else ""
        raise InputError(f"no pod {shown(pod)} is waiting for a node {where}{advice}")

    groups = []
    for group in _groups(
        snapshot, rows, [] if pod else finish(uncreated_pods(snapshot, None if all_namespaces else namespace))
    ):
        groups.append(group)
        if not output:  # at once, since a large cluster's remedies take a while
            print_text("\n" * bool(groups[1:]) + group_text(group))
    if output:
        data = {"refusedPods": sum(group["count"] for group in groups if group["refused"]), "groups": groups}
        print_data(data, output)
    elif not groups:
        others = f" Other namespaces have {counted(len(pending), 'Pending pod')}; -A includes them." if pending else ""
        print_text(f"No pod is waiting for a node {where}.{others}")
