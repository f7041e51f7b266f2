"""InterPodAffinity: the pod's required affinity and anti-affinity, and that of the pods already there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ints, Mask
from exporter.cluster.occupancy import Occupancy
from exporter.fit.bound_labels import BOUND_LABELS, doubt_bound_labels, nodes_where
from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import DomainCap, FirstPodAnchor, NodeCap, NodeMask, Reason, Rule
from exporter.model.features import NAMESPACE_SELECTOR_FAULT
from exporter.model.kinds import NAMESPACES
from exporter.model.meta import Labels
from exporter.model.pod import AffinityTerm

AFFINITY_RULES_NOT_MATCH = Reason("PodAffinity", "node(s) didn't match pod affinity rules")
ANTI_AFFINITY_RULES_NOT_MATCH = Reason("PodAntiAffinity", "node(s) didn't match pod anti-affinity rules")
EXISTING_ANTI_AFFINITY_RULES_NOT_MATCH = Reason(
    "ExistingPodsAntiAffinity", "node(s) didn't satisfy existing pods anti-affinity rules"
)
REASONS = (AFFINITY_RULES_NOT_MATCH, ANTI_AFFINITY_RULES_NOT_MATCH, EXISTING_ANTI_AFFINITY_RULES_NOT_MATCH)


def _rows_in(state: CycleState, term: AffinityTerm, *, all_namespaces: bool) -> Ints:
    table = state.snapshot.pods.table
    if term.label_selector is None:
        return np.empty(0, np.int64)
    namespaces = set(term.namespaces)
    if all_namespaces:
        namespaces.update(table.labels)
    elif selector := term.namespace_selector:
        state.diagnostics.require_kind(NAMESPACES)
        state.budget.spend(
            len(table.labels) * sum(len(requirement.values) + 50 for requirement in selector.requirements) // 2_000
        )
        namespaces.update(name for name in table.labels if selector.matches(state.snapshot.namespace_labels(name)))
    elif not namespaces:
        namespaces = {state.pod.namespace}
    return state.selected(namespaces, term.label_selector.requirements)


def _selects(state: CycleState, term: AffinityTerm, labels: Labels, *, all_namespaces: bool) -> bool:
    namespace = state.pod.namespace
    return term.selects(
        namespace, namespace, {} if all_namespaces else state.snapshot.namespace_labels(namespace), labels
    )


def _spans_all_namespaces(state: CycleState, term: AffinityTerm) -> bool:
    """Some releases also test the incoming pod's namespaceSelector against no labels at all.

    So one made only of NotIn and DoesNotExist excludes nothing. Existing pods' terms are tested properly.
    """
    selector, version, affinity = term.namespace_selector, state.snapshot.version, state.pod.spec.affinity
    if selector is None or not selector.requirements:
        return selector is not None
    if not (selector.matches({}) and version.has(NAMESPACE_SELECTOR_FAULT)):
        return False
    repels = term in affinity.pod_anti_affinity.required
    if not (version.is_undecided(NAMESPACE_SELECTOR_FAULT) and (repels or term in affinity.pod_affinity.required)):
        return True

    def selected(*, all_namespaces: bool) -> tuple[int, bool]:
        rows = _rows_in(state, term, all_namespaces=all_namespaces)
        return len(rows), _selects(state, term, state.pod.labels, all_namespaces=all_namespaces)

    if selected(all_namespaces=True) != selected(all_namespaces=False):
        doubt = version.doubt_about(
            NAMESPACE_SELECTOR_FAULT, "ignore a namespaceSelector of only NotIn or DoesNotExist"
        )
        state.diagnostics.mark_inexact(doubt)
    return repels  # whichever leans low


def selected_rows(state: CycleState, term: AffinityTerm) -> Ints:
    return _rows_in(state, term, all_namespaces=_spans_all_namespaces(state, term))


def _selects_copies(state: CycleState, term: AffinityTerm, labels: Labels | None = None) -> bool:
    labels = state.pod.labels if labels is None else labels
    return _selects(state, term, labels, all_namespaces=_spans_all_namespaces(state, term))


def nodes_beside(pods: Occupancy, key: str, rows: Ints) -> Mask:
    """The nodes whose domain holds one of these pods; never a node without the key."""
    topology, hosts = pods.nodes.topology(key), pods.node.take(rows)
    held = np.zeros(topology.slots, np.bool_)
    if topology.slots > len(topology.domain):  # each node is a domain of its own, and they are numbered alike
        held.put(hosts, True)
        return held[:NONE]
    held[topology.domain[hosts[hosts != NONE]]] = True
    held[NONE] = False
    return held.take(topology.domain)


def _away_from(state: CycleState, reason: Reason, key: str, rows: Ints) -> Rule:
    """Allows the nodes whose domain holds none of these pods."""
    away = ~nodes_beside(state.snapshot.pods, key, rows)
    if state.nominees:
        away &= (state.nominees.count(rows) == 0) | ~state.nodes.topology(key).labelled
    return NodeMask(reason, away, lambda _node: f"a conflicting pod runs in the same {key}")


def affinity_rows(state: CycleState) -> Ints:
    """The pods that match all of the pod's required affinity terms, of which it has at least one."""
    terms = state.pod.spec.affinity.pod_affinity.required
    return reduce(partial(np.intersect1d, assume_unique=True), (selected_rows(state, term) for term in terms))


def _affinity(state: CycleState, terms: tuple[AffinityTerm, ...]) -> tuple[list[Rule], list[Rule]]:
    """The rules as tested with nominated pods in place, and then without them."""
    rows = affinity_rows(state)
    for term in terms:
        doubt_bound_labels(state, term.label_selector)
    keys = list(dict.fromkeys(term.topology_key for term in terms))
    topologies = [state.nodes.topology(key) for key in keys]
    labelled = np.all([topology.labelled for topology in topologies], axis=0)
    standing = state.snapshot.pods.count(rows)
    anchored = any(standing[topology.labelled].any() for topology in topologies)
    by_nominee = labelled & (state.nominees.count(rows) > 0) if state.nominees else None
    if not anchored and all(_selects_copies(state, term) for term in terms):
        cause = "the pod has affinity to pods like itself"
        anchors = [FirstPodAnchor(AFFINITY_RULES_NOT_MATCH, cause, topology.domain) for topology in topologies]
        lenient = [replace(anchor, excused=by_nominee) for anchor in anchors]
        return [NodeMask(AFFINITY_RULES_NOT_MATCH, labelled), *lenient], [] if by_nominee is None else [*anchors]
    near = np.all([nodes_beside(state.snapshot.pods, key, rows) for key in keys], axis=0)
    if by_nominee is None:
        return [NodeMask(AFFINITY_RULES_NOT_MATCH, near)], []
    return [NodeMask(AFFINITY_RULES_NOT_MATCH, near | by_nominee)], [NodeMask(AFFINITY_RULES_NOT_MATCH, near)]


def _one_per_node(state: CycleState, key: str) -> Ints:
    return state.nodes.column(("one per node", key), lambda nodes: np.where(nodes.topology(key).labelled, 1, UNLIMITED))


def _one_each_among(state: CycleState, key: str, nodes: Mask) -> Rule:
    """Return the rule for a term that selects a copy only once it is bound to one of these nodes."""
    topology = state.nodes.topology(key)
    rule = DomainCap.one_each(ANTI_AFFINITY_RULES_NOT_MATCH, key, topology.domain, topology.slots)
    selecting, others = (topology.count(np.flatnonzero(mask))[:NONE] > 0 for mask in (nodes, ~nodes))
    rule.most[:NONE][~selecting] = UNLIMITED
    if (selecting & others).any():
        state.diagnostics.mark_inexact(BOUND_LABELS, leans_low=True)
    return rule


def _anti_affinity(state: CycleState) -> Iterator[Rule]:
    for term in state.pod.spec.affinity.pod_anti_affinity.required:
        key, rows = term.topology_key, selected_rows(state, term)
        if len(rows):
            yield _away_from(state, ANTI_AFFINITY_RULES_NOT_MATCH, key, rows)
        if _selects_copies(state, term):
            topology = state.nodes.topology(key)
            if topology.is_per_node:
                yield NodeCap(
                    ANTI_AFFINITY_RULES_NOT_MATCH,
                    _one_per_node(state, key),
                    lambda _node: "the node takes only one such pod",
                )
            else:
                yield DomainCap.one_each(ANTI_AFFINITY_RULES_NOT_MATCH, key, topology.domain, topology.slots)
        elif (once_bound := nodes_where(state, term.label_selector, partial(_selects_copies, state, term))) is not None:
            yield _one_each_among(state, key, once_bound)


def existing_anti_affinity_rows(state: CycleState) -> dict[str, Ints]:
    """By topology key, the pods whose own required anti-affinity selects this pod."""
    table = state.snapshot.pods.table
    if NAMESPACES in state.snapshot.unreadable and table.shapes.selects_namespaces:
        state.diagnostics.require_kind(NAMESPACES)
    by_key: dict[str, set[int]] = {}
    for filed in state.selecting(table.shapes.anti_affinity):
        by_key.setdefault(filed.term.topology_key, set()).add(filed.shape)
    return {key: table.shaped(shapes) for key, shapes in sorted(by_key.items())}


def _is_skipped(state: CycleState, existing: dict[str, Ints]) -> bool:
    """Say whether PreFilter skips the plugin, as neither the pod nor a bound one needs it. It sees no nominee."""
    affinity = state.pod.spec.affinity
    if affinity.pod_affinity.required or affinity.pod_anti_affinity.required:
        return False
    return not any(nodes_beside(state.snapshot.pods, key, rows).any() for key, rows in existing.items())


def _existing_anti_affinity(state: CycleState) -> Iterator[Rule]:
    existing = existing_anti_affinity_rows(state)
    if state.nominees and _is_skipped(state, existing):
        return
    for key, rows in existing.items():
        yield _away_from(state, EXISTING_ANTI_AFFINITY_RULES_NOT_MATCH, key, rows)


def rules(state: CycleState) -> Iterator[Rule]:
    terms = state.pod.spec.affinity.pod_affinity.required
    with_nominees, without_nominees = _affinity(state, terms) if terms else ([], [])
    yield from with_nominees
    yield from _anti_affinity(state)
    yield from _existing_anti_affinity(state)
    yield from without_nominees
