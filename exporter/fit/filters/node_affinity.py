"""NodeAffinity: the node selector and required node affinity."""

from __future__ import annotations

from collections.abc import Iterator

from exporter.cluster.columns import Mask
from exporter.fit.rules import Only, PodUnschedulableError, Reason, Rule
from exporter.fit.scene import Scene
from exporter.model.meta import pack
from exporter.model.selectors import Requirement, equalities

MISMATCH = Reason("NodeAffinity", "node(s) didn't match Pod's node affinity/selector")
NOT_NAMED = Reason("NodeAffinity", "node(s) didn't satisfy plugin(s) [NodeAffinity]")
CONFLICT = Reason("NodeAffinity", "pod affinity terms conflict")


def named_nodes(scene: Scene) -> Iterator[Rule]:
    """When every term names its nodes, the scheduler never looks at the others."""
    required = scene.pod.spec.affinity.node_affinity.required
    if not required or not required.node_selector_terms:
        return
    names: set[str] = set()
    for term in required.node_selector_terms:
        demanded = [set(each.values) for each in term.match_fields if each.operator == "In"]
        if not demanded:
            return
        names |= set.intersection(*demanded)
    if not names:
        raise PodUnschedulableError(CONFLICT)
    yield Only(NOT_NAMED, scene.nodes.by_name.accepted(Requirement("", "In", tuple(names))))


def selected_nodes(scene: Scene) -> Mask | None:
    """None where the pod asks nothing of its node."""
    selector, required = scene.pod.spec.node_selector, scene.pod.spec.affinity.node_affinity.required
    if not selector and not required:
        return None

    def compute() -> Mask:
        selected = scene.nodes.matching(equalities(selector))
        return selected & scene.nodes.matching_any(required.node_selector_terms) if required else selected

    return scene.nodes.memo.get(("selected", pack((selector, required))), compute)


def rules(scene: Scene) -> Iterator[Rule]:
    if (selected := selected_nodes(scene)) is not None:
        yield Only(MISMATCH, selected)
