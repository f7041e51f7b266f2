"""Places pods whose only rules about other pods are spread constraints, at a cost that does not grow with the nodes.

The filters look at every node for every workload. Where all 13,000 workloads of a cluster are spread over zones, that
makes the loss of a zone quadratic. But a workload's few pods need only the roomiest few nodes of each zone, and a heap
per zone gives those. PodTopologySpread still says which nodes and domains count.
"""

from __future__ import annotations

from collections import Counter
from heapq import heappop, heappush, heapreplace

import msgspec
import numpy as np
from msgspec.structs import replace

from exporter.cluster.columns import NONE, UNLIMITED, Ids, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.cycle_state import CycleState
from exporter.fit.filters.pod_topology_spread import counted_domains, counted_nodes
from exporter.model.meta import pack
from exporter.model.pod import SpreadConstraint

_MAX_DOMAINS = 16  # of the widest constraint; each pod looks at them all
_MAX_PASSED_OVER = 16  # nodes that another constraint refuses, before the pod is left to the filters


class SpreadOnly(msgspec.Struct, frozen=True, gc=False):
    """A workload that this placer can place."""

    constraints: bytes  # packed without their selectors, so that workloads can share a placer
    selected: tuple[Ints, ...]  # per constraint, the rows of the pods that it counts


def spread_only(state: CycleState) -> SpreadOnly | None:
    """Return a workload's spread; None unless each constraint counts its own replicas, and no nominated pod."""
    pod, snapshot = state.pod, state.snapshot
    affinity, table, hard = pod.spec.affinity, snapshot.pods.table, pod.spec.hard_spread
    if not hard or affinity.pod_affinity.required or affinity.pod_anti_affinity.required:
        return None
    if min(snapshot.nodes.topology(constraint.topology_key).slots for constraint in hard) > _MAX_DOMAINS + 1:
        return None
    selected = []
    for constraint in hard:
        selector = constraint.label_selector
        if not (selector and (requirements := selector.requirements) and selector.matches(pod.labels)):
            return None
        rows = table.selected([pod.namespace], requirements)
        if snapshot.nominations and not snapshot.nominations.keys().isdisjoint(rows.tolist()):
            return None
        selected.append(table.staying(rows))
    return SpreadOnly(
        pack([replace(constraint, label_selector=None, match_label_keys=()) for constraint in hard]), tuple(selected)
    )


class _SpreadCounts:
    def __init__(self, state: CycleState, constraint: SpreadConstraint) -> None:
        topology = state.nodes.topology(constraint.topology_key)
        self.max_skew = constraint.max_skew
        self.counted = counted_nodes(state, constraint)
        self.domains: list[int] = counted_domains(state, constraint, self.counted).tolist()
        self.slots = topology.slots
        # Per node, and last for a pod that is on no node. What is not counted falls into the spare last domain.
        self.domain = np.append(np.where(self.counted, topology.domain, NONE), NONE) % topology.slots

    def count(self, nodes: Ids) -> Counter[int]:
        counts = Counter(self.domain[nodes].tolist())
        del counts[self.slots - 1]
        return counts

    def admits(self, node: int, counts: Counter[int]) -> bool:
        minimum = min(counts.values()) if len(counts) >= len(self.domains) > 0 else 0
        return counts[self.domain.item(node)] - minimum < self.max_skew


class SpreadPlacer:
    """Places workloads of one size and with the same constraints, one after another with nothing in between."""

    def __init__(self, state: CycleState, room: Ints) -> None:
        """`state` is that of any of their pods, and `room` what the filters that read no labels leave for it."""
        constraints = [_SpreadCounts(state, constraint) for constraint in state.pod.spec.hard_spread]
        self._widest = min(range(len(constraints)), key=lambda index: constraints[index].slots)
        self._constraints = constraints
        self._others = [index for index in range(len(constraints)) if index != self._widest]
        self._size = size = len(room)
        widest = constraints[self._widest]
        nodes = np.flatnonzero((room > 0) & widest.counted)
        # A heap entry is node - room * size: the roomiest node is the least, and adding `size` takes one from its room.
        entries, domain = nodes - room[nodes] * size, widest.domain[nodes]
        self._heaps: list[list[int]] = [
            np.sort(entries[domain == number]).tolist() for number in range(widest.slots - 1)
        ]
        self._room = [int(room[nodes[domain == number]].sum()) for number in range(widest.slots - 1)]

    @property
    def is_exhaustive(self) -> bool:
        """Whether a pod that this placer leaves out has no place at all."""
        return not self._others

    def place(self, workload: SpreadOnly, pods: int, snapshot: Snapshot) -> list[int]:
        """The nodes for up to so many pods: each to the emptiest domain, and there to the roomiest node without one."""
        widest, hosts, room, size = self._constraints[self._widest], snapshot.pods.node, self._room, self._size
        counts = np.bincount(widest.domain[hosts[workload.selected[self._widest]]], minlength=widest.slots).tolist()
        others = [(self._constraints[i], self._constraints[i].count(hosts[workload.selected[i]])) for i in self._others]
        placed: list[int] = []
        set_aside: list[tuple[int, int]] = []  # domains and entries of the nodes that have had their turn
        with_room = sorted([(counts[number], -left, number) for number, left in enumerate(room) if left])  # a heap too
        # The emptiest domain with room is always within maxSkew of the others with room. Only a full one can stop it.
        full = [counts[domain] for domain in widest.domains if not room[domain]] if widest.domains else [0]
        limit = min(full) + widest.max_skew if full else UNLIMITED
        while len(placed) < pods and with_room and with_room[0][0] < limit:
            count, _, domain = with_room[0]
            if not self._heaps[domain]:
                self._put_back(set_aside)
            entry = self._first_admitted(domain, others, set_aside) if others else heappop(self._heaps[domain])
            if entry is None:
                break
            placed.append(entry % size)
            room[domain] -= 1
            if room[domain]:
                heapreplace(with_room, (count + 1, -room[domain], domain))
            else:
                heappop(with_room)
                limit = min(limit, count + 1 + widest.max_skew)
            if entry + size < 0:
                set_aside.append((domain, entry + size))
        self._put_back(set_aside)
        return placed

    def _first_admitted(
        self, domain: int, others: list[tuple[_SpreadCounts, Counter[int]]], set_aside: list[tuple[int, int]]
    ) -> int | None:
        """The entry of the domain's roomiest node that the other constraints admit. It is counted for them."""
        heap = self._heaps[domain]
        for _ in range(min(len(heap), _MAX_PASSED_OVER)):
            entry = heappop(heap)
            node = entry % self._size
            if all(spread_counts.admits(node, counts) for spread_counts, counts in others):
                for spread_counts, counts in others:
                    counts[spread_counts.domain.item(node)] += 1
                return entry
            set_aside.append((domain, entry))
        return None

    def _put_back(self, set_aside: list[tuple[int, int]]) -> None:
        for domain, entry in set_aside:
            heappush(self._heaps[domain], entry)
        set_aside.clear()
