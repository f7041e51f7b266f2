"""Turns the end of a trial into a snapshot like the one that the exporter would then take of the real cluster."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from exporter.cluster.columns import NONE, Mask, Memo
from exporter.cluster.nodes import NodeTable, original_of
from exporter.cluster.occupancy import Occupancy
from exporter.cluster.pending import Pending, Stage
from exporter.cluster.pods import DAEMON, NOMINATED, STATIC, UNREADY, PodTable
from exporter.cluster.snapshot import PoolSources, Snapshot
from exporter.cluster.what_if import WhatIf, pods_on
from exporter.model import kinds
from exporter.model.meta import Owner
from exporter.model.objects import QuotaStatus
from exporter.model.quantity import ZERO, Quantity
from exporter.model.workloads import REVISION, Workload, WorkloadMeta, WorkloadSpec, WorkloadStatus
from exporter.pools.pools import is_new_node
from exporter.trials.trial import Trial
from exporter.workloads.adapter import Adapter
from exporter.workloads.adapters import adapt
from exporter.workloads.adapters.other_kind import INNER_KINDS
from exporter.workloads.lookup import names_owned
from exporter.workloads.naming import WorkloadKey
from exporter.workloads.revisions import FRESH

_NEWEST_REVISION = str(2**31)


def _without_new_nodes(trial: Trial) -> tuple[Snapshot, Mask]:
    """Return the cluster without the nodes that pools have added, and which pods exist in it.

    The pods on those nodes wait for a node again. A probe that counts on the pools adds nodes for them first, and so
    knows how much of each pool's limit is left.
    """
    what_if, flags = WhatIf(trial.snapshot), trial.start.table.flags
    exists = trial.exists | (trial.snapshot.pods.node != NONE)
    exists[trial.unadmitted] = exists[trial.held_back] = False
    if trial.scale_up:
        added = np.array(list(map(is_new_node, trial.snapshot.nodes.names)), np.bool_)
        exists &= ~(pods_on(trial.snapshot, added) & (flags & (DAEMON | STATIC) != 0))
        what_if.remove_nodes(added)
    before = trial.start.snapshot
    for row in trial.start.lost.stuck:  # it stays on its unreachable node, where a probe reports it
        node = what_if.snapshot.nodes.row(before.nodes.names[before.pods.node[row]])
        if node != NONE and what_if.snapshot.pods.node[row] == NONE:
            what_if.bind([row], [node])
            exists[row] = True
    return what_if.snapshot, exists


def _names_of_new_pods(trial: Trial, exists: Mask) -> Iterator[str]:
    start, table = trial.start, trial.start.table
    for row in range(len(table.keys), len(exists)):
        key = start.workloads.key_of(row) if exists[row] else None
        suffix = start.demands.ordinals.get(row, f"{FRESH}{row}")
        yield f"{key.namespace}/{start.name_of(row) or f'{key.name}-{suffix}'}" if key else ""


def _table_of(trial: Trial, snapshot: Snapshot, exists: Mask) -> PodTable:
    """Return a table in which the trial's pods are the cluster's own, and the rows of all others hold no pod."""
    table, node = snapshot.pods.table, snapshot.pods.node
    keys = [*(key if exists[row] else "" for row, key in enumerate(table.keys)), *_names_of_new_pods(trial, exists)]
    was_placed = trial.start.snapshot.pods.node != NONE
    pending = {
        row: table.pending.get(row) or Pending(keys[row].partition("/")[2], Stage.NOT_TRIED, "", None, True)
        for row in np.flatnonzero(exists & (node == NONE)).tolist()
        if row in table.pending or row >= len(table.keys) or was_placed[row]
    }
    flags = table.flags & ~(NOMINATED | UNREADY) | UNREADY * trial.start.unready
    return dataclasses.replace(
        table,
        node=node.copy(),
        node_names=list(snapshot.nodes.names),
        label_set=np.where(exists, table.label_set, NONE).astype(np.int32),
        shape=np.where(exists, table.shape, NONE).astype(np.int32),
        flags=(flags * exists).astype(np.int32),
        packed_volumes={row: volumes for row, volumes in table.packed_volumes.items() if exists[row]},
        pending=pending,
        keys=keys,
        extends=None,
    )


def _charge_quotas(trial: Trial, what_if: WhatIf) -> None:
    spent: dict[tuple[str, str], dict[str, int]] = {}
    for (namespace, name, resource), milli in trial.quotas.spent.items():
        spent.setdefault((namespace, name), {})[resource] = milli

    def charged(status: QuotaStatus, more: dict[str, int]) -> QuotaStatus:
        used = {name: max(ZERO, amount + Quantity(more.get(name, 0))) for name, amount in status.used.items()}
        return replace(status, used=used)

    quotas, cluster_quotas = [], []
    for (namespace, name), more in spent.items():
        if quota := what_if.snapshot[kinds.QUOTAS].get(name, namespace):
            quotas.append(replace(quota, status=charged(quota.status, more)))
        elif shared := what_if.snapshot[kinds.CLUSTER_QUOTAS].get(name):
            total = charged(shared.status.total, more)
            cluster_quotas.append(replace(shared, status=replace(shared.status, total=total)))
    what_if.create(kinds.QUOTAS, quotas)
    what_if.create(kinds.CLUSTER_QUOTAS, cluster_quotas)


def _replica_sets(adapter: Adapter) -> Iterator[Workload]:
    """Yield a workload's ReplicaSets with the replicas that they now have, and the one of its new revision."""
    table, workload = adapter.snapshot.pods.table, adapter.workload

    def pods_of(name: str) -> int:
        return len(table.staying(table.labelled(table.label_sets_of_owner(adapter.namespace, f"ReplicaSet/{name}"))))

    for child in adapter.children:
        replicas = pods_of(child.metadata.name)
        yield Workload(
            child.metadata, replace(child.spec, replicas=replicas), child.status if replicas else WorkloadStatus()
        )
    if replicas := pods_of(name := f"{adapter.name}-{FRESH}"):
        labels = workload.template.metadata.labels | {adapter.REVISION_LABEL: FRESH}
        template = replace(workload.template, metadata=replace(workload.template.metadata, labels=labels))
        owner = Owner(adapter.kind.name, adapter.name, controller=True)
        spec = WorkloadSpec(template, workload.spec.selector, replicas, template_digest=workload.spec.template_digest)
        meta = WorkloadMeta(
            name, adapter.namespace, annotations={REVISION: _NEWEST_REVISION}, owner_references=(owner,)
        )
        yield Workload(meta, replace(spec, restarted_at=workload.spec.restarted_at))


def _as_rolled_out(key: WorkloadKey, workload: Workload, trial: Trial) -> Workload:
    """Return a workload with the replicas and the status that it has in the end."""
    demands = trial.start.demands
    assert key.workload_kind
    assert demands.stored
    applied = adapt(key.workload_kind, workload, demands.stored)
    if key in demands.replicas:
        workload = replace(workload, spec=replace(workload.spec, replicas=demands.replicas[key]))
    if applied.stored and applied.has_rollouts:
        workload = replace(workload, status=WorkloadStatus(FRESH) if applied.is_edited else applied.stored.status)
    return workload


def _update_workloads(trial: Trial, what_if: WhatIf) -> None:
    demands, snapshot = trial.start.demands, what_if.snapshot
    updated: dict[kinds.Kind[Workload], list[Workload]] = {}
    catalogs = dict(snapshot.catalogs)
    for key in dict.fromkeys((*demands.released, *demands.scaled)):
        if (kind := key.workload_kind) and (workload := key.stored_in(snapshot)):
            adapter = adapt(kind, workload, snapshot)
            updated.setdefault(kind, []).append(_as_rolled_out(key, workload, trial))
            if adapter.CHILD_KIND is kinds.REPLICA_SETS:
                updated.setdefault(kinds.REPLICA_SETS, []).extend(_replica_sets(adapter))
            # The operator's own StatefulSets and so on are out of date, so its object gets the probe in their place.
            for inner in INNER_KINDS if workload.spec.pod_sets else ():
                owned = names_owned(inner, key.namespace, kind.name, key.name, snapshot)
                catalogs[inner] = catalogs[inner].without(owned, key.namespace) if owned else catalogs[inner]
    what_if.snapshot = dataclasses.replace(snapshot, catalogs=catalogs)
    for kind, workloads in updated.items():
        what_if.create(kind, workloads)


def _pool_sources(trial: Trial, nodes: NodeTable) -> PoolSources:
    """Say which nodes the autoscalers' statuses count although they are gone, and no node has taken their place."""
    before, present = trial.start.demands.snapshot, set(map(original_of, nodes.names))
    removed = [node for node in before.nodes.objects if node.metadata.name not in present]
    return dataclasses.replace(before.pool_sources, removed_nodes=[*before.pool_sources.removed_nodes, *removed])


def cluster_after(trial: Trial) -> Snapshot:
    """Return the cluster at the end of a trial that has settled."""
    snapshot, exists = _without_new_nodes(trial)
    pods = Occupancy(snapshot.nodes, _table_of(trial, snapshot, exists), snapshot.pods.node.copy(), snapshot.version)
    snapshot = dataclasses.replace(snapshot, pods=pods, nominations={}, memo=Memo(), object_memo=Memo())
    snapshot = dataclasses.replace(snapshot, pool_sources=_pool_sources(trial, snapshot.nodes))
    what_if = WhatIf(trial.placer.volumes.as_seen_by([], snapshot))  # without the volumes that new claims have taken
    _charge_quotas(trial, what_if)
    _update_workloads(trial, what_if)
    return what_if.snapshot
