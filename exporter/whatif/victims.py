"""Which pods the scheduler evicts for one that has no room: on one node, the fewest and the least important."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import Ints, Mask
from exporter.cluster.pods import STATIC, PodTable
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf, pods_on
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters.node_resources_fit import checked_requests
from exporter.whatif.preemption import without_victims

_NODES_COMPARED = 8


class Preemption(NamedTuple):
    node: int
    victims: Ints


def levels_below(pod: Candidate, priorities: list[int]) -> list[int]:
    """Rising bounds on the victims' priority. `priorities` are those in the cluster, lowest first."""
    own = pod.spec.priority or 0
    return [] if pod.spec.preemption_policy == "Never" else [each + 1 for each in priorities if each < own]


def evictable_by_node(snapshot: Snapshot, nodes: Mask, below: int) -> Iterator[tuple[int, Ints]]:
    """A static pod stays: its kubelet runs it whatever becomes of the object."""
    table = snapshot.pods.table
    rows = np.flatnonzero(pods_on(snapshot, nodes))
    rows = rows[(table.priority[rows] < below) & (table.flags[rows] & STATIC == 0)]
    hosts = snapshot.pods.node[rows]
    return ((node, rows[hosts == node]) for node in np.flatnonzero(nodes).tolist())


def _most_important_first(table: PodTable, rows: Ints) -> list[int]:
    ordered: list[int] = rows[(-table.priority[rows]).argsort(kind="stable")].tolist()
    return ordered


def victims_by_resources(state: CycleState, node: int, copies: int, evictable: Ints) -> list[int] | None:
    """All are taken off the node, and then as many put back as still leave room. None if even all are too few."""
    pods = state.snapshot.pods
    rows = _most_important_first(pods.table, evictable)
    held = [pods.table.shape_of(row).requests | {"pods": 1} for row in rows]
    spare = {
        name: pods.nodes.allocatable(name).item(node)
        - pods.used(name).item(node)
        + sum(each.get(name, 0) for each in held)
        - amount * copies
        for name, amount in (checked_requests(state, node) | {"pods": 1}).items()
    }
    if min(spare.values()) < 0:
        return None
    victims = []
    for row, requests in zip(rows, held, strict=True):
        if all(requests.get(name, 0) <= amount for name, amount in spare.items()):
            spare = {name: amount - requests.get(name, 0) for name, amount in spare.items()}
        else:
            victims.append(row)
    return victims


def _victims_by_filters(state: CycleState, node: int, evictable: Ints, guess: list[int]) -> list[int] | None:
    def is_enough(victims: list[int]) -> bool:
        what_if = WhatIf(state.snapshot)
        what_if.evict(np.array(victims, np.int64), frees_devices=False)
        return bool(Fit(state.on(what_if.snapshot)).feasible[node])

    if is_enough(guess):
        return guess
    victims = _most_important_first(state.snapshot.pods.table, evictable)
    if not is_enough(victims):
        return None
    for row in list(victims):
        if is_enough(fewer := [each for each in victims if each != row]):
            victims = fewer
    return victims


def preempt_for_one(
    state: CycleState, allowed: Mask, priorities: list[int], shuffled: Callable[[Ints], Ints]
) -> Preemption | None:
    """`shuffled` decides between nodes, and between victims, that are as good as each other."""
    for below in levels_below(state.pod, priorities):
        if not (fit := without_victims(state, below)):
            continue
        compared = state.nodes.everywhere(False)
        compared[shuffled(np.flatnonzero(fit.feasible & allowed))[:_NODES_COMPARED]] = True
        options = []
        for node, rows in evictable_by_node(state.snapshot, compared, below) if compared.any() else ():
            if (guess := victims_by_resources(state, node, 1, evictable := shuffled(rows))) is not None:
                options.append((node, evictable, guess))
        ranked = sorted(shuffled(np.arange(len(options))).tolist(), key=lambda index: len(options[index][2]))
        for node, evictable, guess in map(options.__getitem__, ranked):
            if (victims := _victims_by_filters(state, node, evictable, guess)) is not None:
                return Preemption(node, np.array(victims, np.int64))
    return None
