"""What `pending` does."""

from __future__ import annotations

import numpy as np

from exporter.cli.options import refused_kinds, warn_of_unreadable
from exporter.cli.printing import print_data, print_text, warn
from exporter.cli.reading import ClusterReader
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import OverBudgetError
from exporter.model import kinds
from exporter.model.config import ClusterConfig
from exporter.model.errors import InputError, shown
from exporter.outputs.pending_report import group_data, group_text
from exporter.pending.diagnosis import key_of
from exporter.pending.groups import REFUSED, Group, grouped
from exporter.pending.more_nodes import more_nodes
from exporter.pending.remedies import PodRemedies, Remedy

MAX_ADVISED = 20  # groups; each takes some dozens of simulations


def _remedies(snapshot: Snapshot, group: Group) -> list[Remedy]:
    try:
        found = [*PodRemedies(snapshot, group.rows), *filter(None, [more_nodes(snapshot, group.rows)])]
    except OverBudgetError:
        return []
    return sorted(found, key=lambda each: -each.places)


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

    snapshot = reader.read((*kinds.FIT_KINDS, kinds.DAEMON_SETS), asked_for)
    warn_of_unreadable(refused_kinds(snapshot) & {*kinds.FIT_KINDS, kinds.DAEMON_SETS}, is_from_files=bool(files))
    for text in filter(None, (snapshot.version.warning, *snapshot.gaps)):
        warn(text)
    rows, pending = asked_for(snapshot), snapshot.pods.table.pending
    where = "in any namespace" if all_namespaces else f"in namespace {shown(namespace)}"
    if pod and not len(rows):
        elsewhere = sorted(key_of(snapshot, row)[0] for row, each in pending.items() if each.name == pod)
        advice = f"; try -n {elsewhere[0]}" if elsewhere else ""
        raise InputError(f"no pod {shown(pod)} is waiting for a node {where}{advice}")

    groups, advised = [], 0
    for group in grouped(snapshot, rows):
        advised += group.state == REFUSED
        remedies = [] if group.state != REFUSED else _remedies(snapshot, group) if advised <= MAX_ADVISED else None
        groups.append(group_data(snapshot, group, remedies))
        if not output:  # at once, since a large cluster's remedies take seconds each
            print_text("\n" * bool(groups[1:]) + group_text(groups[-1]))
    if output:
        data = {"refusedPods": sum(each["count"] for each in groups if each["refused"]), "groups": groups}
        print_data(data, output)
    elif not groups:
        others = f" {len(pending)} are in others; -A lists them." if pending else ""
        print_text(f"No pod is waiting for a node {where}.{others}")
