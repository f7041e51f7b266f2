"""Where each gang stands, as far as its PodGroup and its pods tell."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, NONE, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.gangs import PodGroup
from exporter.model.kinds import Kind
from exporter.model.meta import Annotations, Meta
from exporter.model.requests import in_units
from exporter.pending.diagnosis import fit_of, has_waited
from exporter.pending.refusal import UNEXPLAINED
from exporter.pending.suitable_nodes import meant_for, room_if_empty
from exporter.pools.pools import pools_of
from exporter.queues.gangs import DEFAULT_VOLCANO_QUEUE, gang_of, named_group
from exporter.queues.job_pods import POD
from exporter.queues.standing import (
    GANG_INCOMPLETE,
    GANG_NOT_PLACED,
    NO_QUEUE,
    QUEUE_NOT_READ,
    RUNS,
    JobState,
    Standing,
    Why,
    not_evaluated,
)
from exporter.queues.stops import StopReason
from exporter.queues.stuck import StuckPods, refused_of_job, why_uncreated
from exporter.queues.volcano import admit_in_volcano
from exporter.workloads.naming import WorkloadKey, key_of_owner_reference, key_of_pod

_GROUP_KINDS = [kind for kind in kinds.GANG_KINDS if kind is not kinds.VOLCANO_QUEUES]
_OVERCOMMIT = 1.2  # by default, Volcano lets in jobs up to this multiple of the whole cluster
_NOT_ADMITTED = ("Pending", "")  # phases of Volcano


class _Name(NamedTuple):
    kind: Kind[Any]
    namespace: str
    name: str
    part: str = ""  # one of the groups in a Workload of Kubernetes 1.35


class _Members(NamedTuple):
    least: int
    rows: Ints


def _members(snapshot: Snapshot) -> dict[_Name, _Members]:
    """Return the pods of each gang, in the namespaces that have Pending pods."""
    table, found = snapshot.pods.table, dict[_Name, _Members]()
    with_groups = {namespace for kind in _GROUP_KINDS for namespace, _ in snapshot[kind].qualified_names()}
    rows = table.staying(table.selected(with_groups.intersection(map(table.namespace_of, table.pending)), ()))
    alike = table.label_set[rows].astype(np.int64) * table.shapes.slots + table.shape[rows]
    order = alike.argsort(kind="stable")
    for like in np.split(rows[order], np.flatnonzero(np.diff(alike[order])) + 1) if len(rows) else ():
        (namespace, labels), spec = table.labels_of(row := like.item(0)), table.shape_of(row).spec
        annotations = Annotations(volcano_group=table.shape_of(row).volcano_group)
        meta = Meta("", namespace, labels, annotations)
        if (named := named_group(meta, spec)) and (gang := gang_of(meta, spec, snapshot, Diagnostics())):
            name = _Name(named[0], namespace, named[1], spec.workload_ref.pod_group if spec.workload_ref else "")
            if snapshot[name.kind].packed(name.name, namespace):
                found[name] = _Members(gang.min_member, np.append(found.get(name, (0, NO_ROWS))[1], like))
    return found


def _key(name: _Name, group: PodGroup | None, rows: Ints, snapshot: Snapshot) -> WorkloadKey:
    owner = group and group.metadata.owner
    if owner and owner.kind not in (POD, kinds.REPLICA_SETS.name):
        return key_of_owner_reference(owner, name.namespace)
    if len(rows) and (key := key_of_pod(snapshot.pods.table, rows.item(0))).kind:
        return key
    return WorkloadKey(name.namespace, f"{name.kind.name}.{name.kind.group}", name.name)


def _before_admission(group: PodGroup, queue: str, snapshot: Snapshot) -> Why:
    requests = in_units(group.spec.min_resources)
    for resource, amount in requests.items():
        most = _OVERCOMMIT * sum(snapshot.nodes.allocatable(resource).tolist())
        # minResources also has the names of quotas, such as count/pods, which no node has.
        if 0 < most < amount and not pools_of(snapshot).are_visible:
            message = f"the job requests more {resource} than all the nodes have together"
            return Why(JobState.NEVER, StopReason.QUOTA.value, message, resource)
    admitted = admit_in_volcano(queue, requests, (), snapshot)
    if (stop := admitted.stop) and not admitted.jobs:
        may_exist = kinds.VOLCANO_QUEUES in snapshot.undecodable or kinds.VOLCANO_QUEUES in snapshot.unreadable
        return QUEUE_NOT_READ if may_exist and stop.reason is StopReason.MISSING else Why.of(stop)
    return Why(JobState.WAITING, StopReason.QUOTA.value, f"the Volcano queue {queue} has not let the job in yet")


def _waits_for_others_to_end(rows: Ints, needed: int, resource: str, snapshot: Snapshot) -> bool:
    """Say whether too little is free in all, although the nodes would hold the gang if they were empty.

    Volcano lets in more than the nodes hold, so in a busy cluster such a gang only waits its turn.
    """
    if not resource:
        return False
    table, usable, held = snapshot.pods.table, snapshot.nodes.everywhere(False), 0
    _, firsts, counts = np.unique(table.shape[rows], return_index=True, return_counts=True)
    for row, count in zip(rows[firsts].tolist(), counts.tolist(), strict=True):
        state = fit_of(snapshot, row).state
        room = room_if_empty(state) * meant_for(state)
        usable, held = usable | (room > 0), held + min(count, int(room.sum()))
    asked = sorted(table.shape_of(row).requests.get(resource, resource == "pods") for row in rows.tolist())
    return held >= needed and sum(snapshot.pods.free(resource)[usable].tolist()) < sum(asked[:needed])


def _once_admitted(key: WorkloadKey, queue: str, members: _Members, stuck: StuckPods, snapshot: Snapshot) -> Standing:
    unbound = np.array([row for row in members.rows.tolist() if row in snapshot.pods.table.pending], np.int64)
    unbound = unbound[snapshot.pods.node[unbound] == NONE]
    if (needed := members.least - (len(members.rows) - len(unbound))) <= 0:
        return Standing(key, queue, RUNS)
    if needed > len(unbound):
        if why := why_uncreated(refused := refused_of_job(key, snapshot)):
            return Standing(key, queue, why, unbound, sum(found.refused for found in refused))
        message = f"the PodGroup requires {members.least:,} pods, and only {len(members.rows):,} exist"
        state = JobState.STUCK if any(has_waited(snapshot, row) for row in unbound.tolist()) else JobState.WAITING
        return Standing(key, queue, Why(state, GANG_INCOMPLETE, message) if len(unbound) else RUNS, unbound)
    why = stuck.why(unbound, len(unbound) - needed)
    if why and queue != NO_QUEUE and len(unbound) == len(members.rows):
        # Where the pods fit, Volcano's shares between queues hold the gang back.
        is_turn = why.reason == UNEXPLAINED.label or _waits_for_others_to_end(unbound, needed, why.resource, snapshot)
        why = Why(JobState.WAITING, GANG_NOT_PLACED, why.message, why.resource) if is_turn else why
    starting = Why(JobState.WAITING, GANG_NOT_PLACED, "the gang's pods are about to be placed")
    return Standing(key, queue, why or starting, unbound)


def _standing(name: _Name, group: PodGroup | None, members: _Members, stuck: StuckPods, snapshot: Snapshot) -> Standing:
    """`group` is Volcano's. The other kinds have no queue."""
    key, rows = _key(name, group, members.rows, snapshot), members.rows
    queue = (group.spec.queue or DEFAULT_VOLCANO_QUEUE) if group else NO_QUEUE
    try:
        if group and group.status.phase in _NOT_ADMITTED and (snapshot.pods.node[rows] == NONE).all():
            return Standing(key, queue, _before_admission(group, queue, snapshot), rows)
        if group and group.status.phase == "Running":
            return Standing(key, queue, RUNS)
        return _once_admitted(key, queue, members, stuck, snapshot)
    except Exception:
        return Standing(key, queue, not_evaluated(name.namespace, name.name))


def gang_standings(snapshot: Snapshot, stuck: StuckPods, of_kueue: Container[int]) -> Iterator[Standing]:
    """Yield the unfinished gangs. `of_kueue` are the Pending pods that a Workload of Kueue accounts for."""
    kind = kinds.VOLCANO_POD_GROUPS
    groups = {_Name(kind, group.metadata.namespace, group.metadata.name): group for group in snapshot[kind]}
    members = {name: _Members(group.spec.min_member, NO_ROWS) for name, group in groups.items()} | _members(snapshot)
    for name, own in members.items():
        is_finished = name in groups and groups[name].status.phase == "Completed"
        if not (is_finished or any(row in of_kueue for row in own.rows.tolist())):
            yield _standing(name, groups.get(name), own, stuck, snapshot)
