"""The unschedulable pods by workload, as `pending` groups them, and whether a pool is about to take them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exporter.advice.pending_pods import remedies_for
from exporter.advice.step import Step
from exporter.cluster.columns import NONE
from exporter.cluster.nodes import original_of
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import OverBudgetError
from exporter.model.config import AUTOSCALER
from exporter.model.objects import Node
from exporter.model.words import as_sentence, joined
from exporter.outputs.obstacles import FIX_FOR_STUCK_POOL, Blocker, stop_in_words
from exporter.pending.diagnosis import diagnose, fit_of, has_outwaited_autoscaler, refused_rows
from exporter.pending.groups import PREEMPTING, REFUSED, RETRYING, UNEXPLAINED_STATE, PendingGroup, grouped
from exporter.pending.refusal import Obstacle
from exporter.pending.suitable_nodes import large_enough_nodes, meant_for
from exporter.pools.autoscaler import autoscaler_of
from exporter.pools.names import node_labels, pool_of_most
from exporter.pools.outlook import outlook_for
from exporter.pools.pools import is_new_node, pools_of
from exporter.probes.result import Result
from exporter.probes.spec import ProbeKey
from exporter.whatif.backlog import backlog_of

_NAMED_POOLS = 2
_QUOTING_REMEDIES = ("Toleration", "FewerRules")  # they repeat a part of the pod's template


class Prospect(NamedTuple):
    """Why some pods are Pending, and what will become of them."""

    cause: str
    outlook: str
    is_helped: bool = False  # they will all get a node without anyone's doing


_BY_STATE = {
    PREEMPTING: Prospect("", "Other pods have been preempted to make room, and have yet to leave.", True),
    RETRYING: Prospect("", "There is room now, and the scheduler is about to try again.", True),
    UNEXPLAINED_STATE: Prospect(
        "The scheduler finds no node, although the exporter does.", "More nodes are unlikely to help."
    ),
}


@dataclass(frozen=True, eq=False)
class Waiting:
    """Like pods of one workload. It holds no snapshot."""

    group: PendingGroup
    probes: list[Result]  # that follow their workload

    @property
    def pods(self) -> int:
        return len(self.group.rows)

    @property
    def owner(self) -> str:
        """The workload, or a description where its name would be that of a pod."""
        if self.group.workload.startswith("pod/"):
            return f"{self.group.namespace} (pods that another pod owns)"
        return self.group.namespace + (
            f"/{self.group.workload}" if self.group.workload else " (pods without a controller)"
        )


def waiting_pods(groups: list[PendingGroup], results: Iterable[Result]) -> list[Waiting]:
    """Tie each group to its probes, the largest group first."""
    namespaces = {group.namespace for group in groups}
    by_name, by_row = defaultdict[tuple[str, str], list[Result]](list), defaultdict[int, list[Result]](list)
    rows = np.array([group.rows[0] for group in groups], np.int64)
    for result in results:
        if result.probe.namespace in namespaces and (workload := result.probe.workload):
            by_name[workload.namespace, workload.label].append(result)
            # The pods of a CronJob or of an operator's workload have an owner of another name.
            if result.answer and result.answer.pending_pods:
                for row in np.intersect1d(rows, result.answer.demand.rows).tolist():
                    by_row[row].append(result)
    found = (Waiting(group, by_name[group.namespace, group.workload] or by_row[group.rows[0]]) for group in groups)
    return sorted(found, key=lambda waiting: -waiting.pods)


def by_probe_key(waiting: Iterable[Waiting]) -> dict[ProbeKey, list[Waiting]]:
    found: dict[ProbeKey, list[Waiting]] = {}
    for each in waiting:
        for result in each.probes:
            found.setdefault(result.probe.key, []).append(each)
    return found


def unschedulable_groups(snapshot: Snapshot) -> list[PendingGroup]:
    return grouped(snapshot, refused_rows(snapshot))


def _pool_of_host(node: Node, snapshot: Snapshot) -> str:
    """Return the pool of a node that is starting, or of the template that a new node was made from."""
    name, pools = node.metadata.name, pools_of(snapshot)
    if not is_new_node(name):
        return node_labels(snapshot)[snapshot.nodes.row(name)][2]

    def likeness(number: int) -> tuple[bool, int]:
        like = pools.templates[number].node.metadata
        return original_of(like.name) == original_of(name), -len(like.labels.items() - node.metadata.labels.items())

    return pools.pool_of[max(range(len(pools.templates)), key=likeness)].name


def _with_the_autoscaler(rows: list[int], snapshot: Snapshot) -> tuple[str, bool]:
    """Say what the pools do for these pods, going by the same simulation as the probes' headroom."""
    pools, backlog, them = pools_of(snapshot), backlog_of(snapshot), "them" if rows[1:] else "it"
    if not pools.are_visible:
        return f"The exporter sees no autoscaler that would add a node for {them}.", False
    outlook = outlook_for(autoscaler_of(pools, snapshot), snapshot, backlog, backlog.rows)
    hosts = [host for host in outlook.snapshot.pods.node[rows].tolist() if host != NONE]
    stop = ""
    if len(hosts) < len(rows):
        stop = stop_in_words(outlook.count(fit_of(snapshot, rows[0]).state).stops[0])
    if not hosts:
        return stop or f"No pool can add a node for {them}.", False
    nodes = {outlook.snapshot.nodes.names[host]: outlook.snapshot.nodes.objects[host] for host in hosts}
    kinds = {original_of(name): node for name, node in nodes.items()}.values()
    names = sorted({_pool_of_host(node, snapshot) for node in kinds} - {""})
    pool = f"Pool {joined(names, ' or ')}" if 0 < len(names) <= _NAMED_POOLS else "The autoscaler"
    if all(map(is_new_node, nodes)) and any(has_outwaited_autoscaler(snapshot, row) for row in rows):
        return f"{pool} is stuck: it could take {them}, but has added no node within --max-node-provision-time.", False
    if len(hosts) < len(rows):
        return f"{pool} is about to take {len(hosts):,} of them. {stop or 'No pool can take the others.'}", False
    return f"{pool} is about to take {them}, once it has grown.", True


def prospect_of(group: PendingGroup, snapshot: Snapshot) -> Prospect:
    if group.state != REFUSED:
        return _BY_STATE[group.state]
    assert group.reason
    try:
        state = fit_of(snapshot, group.rows[0]).state
        obstacle = next(diagnose(snapshot, np.array(group.rows[:1]), 1)).obstacle or Obstacle(group.reason)
        blocker = Blocker.of(obstacle, pool_of_most(meant_for(state) & large_enough_nodes(state), snapshot))
        return Prospect(blocker.sentence, *_with_the_autoscaler(group.rows, snapshot))
    except OverBudgetError:
        return Prospect("The scheduling rules are too complex to evaluate.", "Whether a pool helps is unknown.")


def fixes_for(group: PendingGroup, snapshot: Snapshot) -> list[Step]:
    """Return the fixes that `pending` offers for all of these pods."""
    steps = []
    for remedy in remedies_for(snapshot, group.rows) if group.state == REFUSED else ():
        if remedy.kind == AUTOSCALER:  # which should have happened by now
            steps.append(Step(FIX_FOR_STUCK_POOL))
        elif remedy.places == len(group.rows) and remedy.kind not in _QUOTING_REMEDIES:
            steps.append(Step(as_sentence(remedy.action)))
    return steps
