"""PodTopologySpread: the constraints with `whenUnsatisfiable: DoNotSchedule`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import NONE, Mask
from exporter.fit.filters.node_affinity import selected_nodes
from exporter.fit.filters.taint_toleration import tolerated_nodes
from exporter.fit.rules import Only, Placement, Reason, Rule, Spread
from exporter.fit.scene import Scene
from exporter.model.pod import SpreadConstraint

SKEWED = Reason("TopologySpread", "node(s) didn't match pod topology spread constraints")
UNLABELLED = Reason("TopologySpread", f"{SKEWED.text} (missing required label)")


def _counted_nodes(scene: Scene, constraint: SpreadConstraint, labelled: Mask) -> Mask:
    counted = labelled
    if constraint.node_affinity_policy == "Honor" and (selected := selected_nodes(scene)) is not None:
        counted = counted & selected
    if constraint.node_taints_policy == "Honor":
        counted = counted & tolerated_nodes(scene)
    return counted


def _rule(scene: Scene, constraint: SpreadConstraint, counted: Mask) -> Rule:
    pod, selector, pods = scene.pod, constraint.label_selector, scene.snapshot.pods
    topology = scene.nodes.topology(constraint.topology_key)
    requirements = selector.requirements if selector else ()
    rows = scene.selected([pod.namespace] if requirements else [], requirements)
    hosts = pods.node[pods.table.staying(rows)]
    hosts = hosts[hosts != NONE]
    have = topology.count(hosts[counted[hosts]])
    domains = scene.snapshot.memo.get(
        ("domains", constraint.topology_key, counted.tobytes()), lambda: topology.domains_of(counted)
    )
    if len(domains) < (constraint.min_domains or 1):
        domains = domains[:0]
    nominated = None
    if scene.nominees and selector:
        matching = rows if requirements else scene.selected([pod.namespace], ())  # {} matches every nominee
        nominated = scene.nominees.count(matching) * counted
    rule = Spread(
        SKEWED,
        constraint.topology_key,
        topology.domain,
        have,
        constraint.max_skew,
        domains,
        nominated if nominated is not None and nominated.any() else None,
        step=int(selector is not None and selector.matches(pod.labels)),
    )
    if rule.step and requirements:
        return rule
    # Copies are never counted, so each node is simply open or shut.
    nowhere = Placement(np.zeros(len(scene.nodes), np.int64))
    return Only(SKEWED, ~rule.refused(nowhere), rule.details(nowhere))


def rules(scene: Scene) -> Iterator[Rule]:
    constraints = scene.pod.spec.hard_spread
    if not constraints:
        return
    lost = scene.snapshot.lost
    labelled = scene.nodes.everywhere() if lost is None else ~lost
    for constraint in constraints:
        labelled &= scene.nodes.topology(constraint.topology_key).labelled
    for constraint in constraints:
        yield Only(UNLABELLED, scene.nodes.topology(constraint.topology_key).labelled)
        yield _rule(scene, constraint, _counted_nodes(scene, constraint, labelled))
