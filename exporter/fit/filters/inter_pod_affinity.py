"""InterPodAffinity: the pod's required affinity and anti-affinity, and that of the pods already there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ints, Mask
from exporter.cluster.nodes import Topology
from exporter.cluster.occupancy import Occupancy
from exporter.fit.rules import Follow, Only, PerDomain, PerNode, Reason, Rule
from exporter.fit.scene import Scene
from exporter.model.kinds import NAMESPACES
from exporter.model.pod import AffinityTerm

NOT_ATTRACTED = Reason("PodAffinity", "node(s) didn't match pod affinity rules")
REPELLED = Reason("PodAntiAffinity", "node(s) didn't match pod anti-affinity rules")
UNWELCOME = Reason("ExistingPodsAntiAffinity", "node(s) didn't satisfy existing pods anti-affinity rules")


def _spans_all_namespaces(scene: Scene, term: AffinityTerm) -> bool:
    """From 1.34 the scheduler also tests the incoming pod's namespaceSelector against no labels at all.

    So one made only of NotIn and DoesNotExist excludes nothing. Existing pods' terms are tested properly.
    """
    selector = term.namespace_selector
    if selector is None:
        return False
    return not selector.requirements or (scene.snapshot.version.minor >= 34 and selector.matches({}))


def _selected_rows(scene: Scene, term: AffinityTerm) -> Ints:
    table = scene.snapshot.pods.table
    if term.label_selector is None:
        return np.empty(0, np.int64)
    namespaces = set(term.namespaces)
    if _spans_all_namespaces(scene, term):
        namespaces.update(table.labels)
    elif selector := term.namespace_selector:
        scene.findings.needs(NAMESPACES)
        scene.budget.spend(len(table.labels) * sum(len(each.values) + 50 for each in selector.requirements) // 2_000)
        namespaces.update(name for name in table.labels if selector.matches(scene.snapshot.namespace_labels(name)))
    elif not namespaces:
        namespaces = {scene.pod.namespace}
    return scene.selected(namespaces, term.label_selector.requirements)


def _selects_copies(scene: Scene, term: AffinityTerm) -> bool:
    pod = scene.pod
    namespace_labels = {} if _spans_all_namespaces(scene, term) else scene.snapshot.namespace_labels(pod.namespace)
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
class UnlessEvicted(Only):
    """Preemption evicts only on the node that it is making room on. The domain opens if a copy can go there."""

    topology: Topology
    hosts: Ints  # 1 for a node with pods in the way

    def given(self, room: Ints) -> Rule:
        stuck = self.topology.sum(self.hosts * (room == 0))
        stuck[NONE] = 0
        return Only(self.reason, self.allowed & (stuck[self.topology.domain] == 0))


def _away_from(scene: Scene, reason: Reason, key: str, rows: Ints) -> Rule:
    """Allows the nodes whose domain holds none of these pods."""
    topology, before = scene.nodes.topology(key), scene.snapshot.before_eviction
    away = ~_beside(scene.snapshot.pods, key, rows)
    if scene.nominees:
        away &= (scene.nominees.count(rows) == 0) | ~topology.labelled
    if before is None or topology.is_per_node:  # where a domain is one node, all in the way can be evicted
        return Only(reason, away, lambda _node: f"such a pod shares its {key}")
    hosts = np.minimum(before.count(rows), 1)
    away &= (topology.sum(hosts)[topology.domain] <= 1) | ~topology.labelled  # on two nodes they shield each other
    return UnlessEvicted(reason, away, topology=topology, hosts=hosts)


def _near(scene: Scene, key: str, rows: Ints) -> Mask:
    """The nodes whose domain holds one of these pods."""
    near = _beside(scene.snapshot.pods, key, rows)
    if before := scene.snapshot.before_eviction:  # they stay for as long as no room is made on their own nodes
        near |= _beside(before, key, rows) & (before.count(rows) == 0)
    return near


def _affinity(scene: Scene, terms: tuple[AffinityTerm, ...]) -> tuple[list[Rule], list[Rule]]:
    """The rules as tested with nominated pods in place, and then without them."""
    rows = reduce(partial(np.intersect1d, assume_unique=True), (_selected_rows(scene, term) for term in terms))
    keys = list(dict.fromkeys(term.topology_key for term in terms))
    topologies = [scene.nodes.topology(key) for key in keys]
    labelled = np.all([each.labelled for each in topologies], axis=0)
    standing = (scene.snapshot.before_eviction or scene.snapshot.pods).count(rows)
    anchored = any(standing[each.labelled].any() for each in topologies)
    by_nominee = labelled & (scene.nominees.count(rows) > 0) if scene.nominees else None
    if not anchored and all(_selects_copies(scene, term) for term in terms):
        cause = "the pod has affinity to its own copies"
        follows = [Follow(NOT_ATTRACTED, cause, each.domain) for each in topologies]
        lenient = [replace(each, excused=by_nominee) for each in follows]
        return [Only(NOT_ATTRACTED, labelled), *lenient], [] if by_nominee is None else [*follows]
    near = np.all([_near(scene, key, rows) for key in keys], axis=0)
    if by_nominee is None:
        return [Only(NOT_ATTRACTED, near)], []
    return [Only(NOT_ATTRACTED, near | by_nominee)], [Only(NOT_ATTRACTED, near)]


def _one_per_node(scene: Scene, key: str) -> Ints:
    labelled = scene.nodes.topology(key).labelled
    return scene.nodes.memo.get(("one per node", key), lambda: np.where(labelled, 1, UNLIMITED))


def _anti_affinity(scene: Scene) -> Iterator[Rule]:
    for term in scene.pod.spec.affinity.pod_anti_affinity.required:
        key, rows = term.topology_key, _selected_rows(scene, term)
        if len(rows):
            yield _away_from(scene, REPELLED, key, rows)
        if _selects_copies(scene, term):
            topology = scene.nodes.topology(key)
            if topology.is_per_node:
                yield PerNode(REPELLED, _one_per_node(scene, key), lambda _node: "a copy is there")
            else:
                yield PerDomain.one_each(REPELLED, key, topology.domain, topology.slots)


def _is_skipped(scene: Scene, repelling: dict[str, Ints]) -> bool:
    """PreFilter, which does not see nominated pods, skips the plugin if neither the pod nor a bound one needs it."""
    affinity, bound = scene.pod.spec.affinity, scene.snapshot.before_eviction or scene.snapshot.pods
    if affinity.pod_affinity.required or affinity.pod_anti_affinity.required:
        return False
    return not any(_beside(bound, key, rows).any() for key, rows in repelling.items())


def _existing_anti_affinity(scene: Scene) -> Iterator[Rule]:
    pod, table = scene.pod, scene.snapshot.pods.table
    if NAMESPACES in scene.snapshot.unreadable and table.shapes.selects_namespaces:
        scene.findings.needs(NAMESPACES)
    by_key: dict[str, set[int]] = {}
    for shape, key in table.shapes.repelling(pod.namespace, scene.snapshot.namespace_labels(pod.namespace), pod.labels):
        by_key.setdefault(key, set()).add(shape)
    repelling = {key: table.shaped(shapes) for key, shapes in sorted(by_key.items())}
    if scene.nominees and _is_skipped(scene, repelling):
        return
    for key, rows in repelling.items():
        yield _away_from(scene, UNWELCOME, key, rows)


def rules(scene: Scene) -> Iterator[Rule]:
    terms = scene.pod.spec.affinity.pod_affinity.required
    with_nominees, without_nominees = _affinity(scene, terms) if terms else ([], [])
    yield from with_nominees
    yield from _anti_affinity(scene)
    yield from _existing_anti_affinity(scene)
    yield from without_nominees
