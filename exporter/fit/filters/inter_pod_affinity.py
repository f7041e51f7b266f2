"""InterPodAffinity: the pod's required affinity and anti-affinity, and that of the pods already there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ints, Mask
from exporter.cluster.nodes import Topology
from exporter.cluster.occupancy import Occupancy
from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import DomainCap, FirstPodAnchor, NodeCap, NodeMask, Reason, Rule
from exporter.model.kinds import NAMESPACES
from exporter.model.pod import AffinityTerm

AFFINITY_RULES_NOT_MATCH = Reason("PodAffinity", "node(s) didn't match pod affinity rules")
ANTI_AFFINITY_RULES_NOT_MATCH = Reason("PodAntiAffinity", "node(s) didn't match pod anti-affinity rules")
EXISTING_ANTI_AFFINITY_RULES_NOT_MATCH = Reason(
    "ExistingPodsAntiAffinity", "node(s) didn't satisfy existing pods anti-affinity rules"
)


def _spans_all_namespaces(state: CycleState, term: AffinityTerm) -> bool:
    """From 1.34 the scheduler also tests the incoming pod's namespaceSelector against no labels at all.

    So one made only of NotIn and DoesNotExist excludes nothing. Existing pods' terms are tested properly.
    """
    selector = term.namespace_selector
    if selector is None:
        return False
    return not selector.requirements or (state.snapshot.version.minor >= 34 and selector.matches({}))


def _selected_rows(state: CycleState, term: AffinityTerm) -> Ints:
    table = state.snapshot.pods.table
    if term.label_selector is None:
        return np.empty(0, np.int64)
    namespaces = set(term.namespaces)
    if _spans_all_namespaces(state, term):
        namespaces.update(table.labels)
    elif selector := term.namespace_selector:
        state.diagnostics.require_kind(NAMESPACES)
        state.budget.spend(len(table.labels) * sum(len(each.values) + 50 for each in selector.requirements) // 2_000)
        namespaces.update(name for name in table.labels if selector.matches(state.snapshot.namespace_labels(name)))
    elif not namespaces:
        namespaces = {state.pod.namespace}
    return state.selected(namespaces, term.label_selector.requirements)


def _selects_copies(state: CycleState, term: AffinityTerm) -> bool:
    pod = state.pod
    namespace_labels = {} if _spans_all_namespaces(state, term) else state.snapshot.namespace_labels(pod.namespace)
    return term.selects(pod.namespace, pod.namespace, namespace_labels, pod.labels)


def _beside(pods: Occupancy, key: str, rows: Ints) -> Mask:
    """The nodes whose domain holds one of these pods; never a node without the key."""
    topology, hosts = pods.nodes.topology(key), pods.node.take(rows)
    held = np.zeros(topology.slots, np.bool_)
    if topology.slots > len(topology.domain):  # each node is a domain of its own, and they are numbered alike
        held.put(hosts, True)
        return held[:NONE]
    held[topology.domain[hosts[hosts != NONE]]] = True
    held[NONE] = False
    return held.take(topology.domain)


@dataclass(kw_only=True)
class UnlessEvicted(NodeMask):
    """Preemption evicts only on the node that it is making room on. The domain opens if a copy can go there."""

    topology: Topology
    hosts: Ints  # 1 for a node with pods in the way

    def finalize(self, room: Ints) -> Rule:
        stuck = self.topology.sum(self.hosts * (room == 0))
        stuck[NONE] = 0
        return NodeMask(self.reason, self.allowed & (stuck[self.topology.domain] == 0))


def _away_from(state: CycleState, reason: Reason, key: str, rows: Ints) -> Rule:
    """Allows the nodes whose domain holds none of these pods."""
    topology, before = state.nodes.topology(key), state.snapshot.before_eviction
    away = ~_beside(state.snapshot.pods, key, rows)
    if state.nominees:
        away &= (state.nominees.count(rows) == 0) | ~topology.labelled
    if before is None or topology.is_per_node:  # where a domain is one node, all in the way can be evicted
        return NodeMask(reason, away, lambda _node: f"such a pod shares its {key}")
    hosts = np.minimum(before.count(rows), 1)
    away &= (topology.sum(hosts)[topology.domain] <= 1) | ~topology.labelled  # on two nodes they shield each other
    return UnlessEvicted(reason, away, topology=topology, hosts=hosts)


def _near(state: CycleState, key: str, rows: Ints) -> Mask:
    """The nodes whose domain holds one of these pods."""
    near = _beside(state.snapshot.pods, key, rows)
    if before := state.snapshot.before_eviction:  # they stay for as long as no room is made on their own nodes
        near |= _beside(before, key, rows) & (before.count(rows) == 0)
    return near


def _affinity(state: CycleState, terms: tuple[AffinityTerm, ...]) -> tuple[list[Rule], list[Rule]]:
    """The rules as tested with nominated pods in place, and then without them."""
    rows = reduce(partial(np.intersect1d, assume_unique=True), (_selected_rows(state, term) for term in terms))
    keys = list(dict.fromkeys(term.topology_key for term in terms))
    topologies = [state.nodes.topology(key) for key in keys]
    labelled = np.all([each.labelled for each in topologies], axis=0)
    standing = (state.snapshot.before_eviction or state.snapshot.pods).count(rows)
    anchored = any(standing[each.labelled].any() for each in topologies)
    by_nominee = labelled & (state.nominees.count(rows) > 0) if state.nominees else None
    if not anchored and all(_selects_copies(state, term) for term in terms):
        cause = "the pod has affinity to its own copies"
        anchors = [FirstPodAnchor(AFFINITY_RULES_NOT_MATCH, cause, each.domain) for each in topologies]
        lenient = [replace(each, excused=by_nominee) for each in anchors]
        return [NodeMask(AFFINITY_RULES_NOT_MATCH, labelled), *lenient], [] if by_nominee is None else [*anchors]
    near = np.all([_near(state, key, rows) for key in keys], axis=0)
    if by_nominee is None:
        return [NodeMask(AFFINITY_RULES_NOT_MATCH, near)], []
    return [NodeMask(AFFINITY_RULES_NOT_MATCH, near | by_nominee)], [NodeMask(AFFINITY_RULES_NOT_MATCH, near)]


def _one_per_node(state: CycleState, key: str) -> Ints:
    labelled = state.nodes.topology(key).labelled
    return state.nodes.memo.get(("one per node", key), lambda: np.where(labelled, 1, UNLIMITED))


def _anti_affinity(state: CycleState) -> Iterator[Rule]:
    for term in state.pod.spec.affinity.pod_anti_affinity.required:
        key, rows = term.topology_key, _selected_rows(state, term)
        if len(rows):
            yield _away_from(state, ANTI_AFFINITY_RULES_NOT_MATCH, key, rows)
        if _selects_copies(state, term):
            topology = state.nodes.topology(key)
            if topology.is_per_node:
                yield NodeCap(ANTI_AFFINITY_RULES_NOT_MATCH, _one_per_node(state, key), lambda _node: "a copy is there")
            else:
                yield DomainCap.one_each(ANTI_AFFINITY_RULES_NOT_MATCH, key, topology.domain, topology.slots)


def _is_skipped(state: CycleState, repelling: dict[str, Ints]) -> bool:
    """PreFilter, which does not see nominated pods, skips the plugin if neither the pod nor a bound one needs it."""
    affinity, bound = state.pod.spec.affinity, state.snapshot.before_eviction or state.snapshot.pods
    if affinity.pod_affinity.required or affinity.pod_anti_affinity.required:
        return False
    return not any(_beside(bound, key, rows).any() for key, rows in repelling.items())


def _existing_anti_affinity(state: CycleState) -> Iterator[Rule]:
    pod, table = state.pod, state.snapshot.pods.table
    if NAMESPACES in state.snapshot.unreadable and table.shapes.selects_namespaces:
        state.diagnostics.require_kind(NAMESPACES)
    by_key: dict[str, set[int]] = {}
    for shape, key in table.shapes.anti_affinity_matches(
        pod.namespace, state.snapshot.namespace_labels(pod.namespace), pod.labels
    ):
        by_key.setdefault(key, set()).add(shape)
    repelling = {key: table.shaped(shapes) for key, shapes in sorted(by_key.items())}
    if state.nominees and _is_skipped(state, repelling):
        return
    for key, rows in repelling.items():
        yield _away_from(state, EXISTING_ANTI_AFFINITY_RULES_NOT_MATCH, key, rows)


def rules(state: CycleState) -> Iterator[Rule]:
    terms = state.pod.spec.affinity.pod_affinity.required
    with_nominees, without_nominees = _affinity(state, terms) if terms else ([], [])
    yield from with_nominees
    yield from _anti_affinity(state)
    yield from _existing_anti_affinity(state)
    yield from without_nominees
