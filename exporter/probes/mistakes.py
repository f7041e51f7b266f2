"""Things in a probe that are valid, but are probably not what its author meant."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from exporter.cluster.nodes import NodeTable
from exporter.fit.candidate import Candidate
from exporter.pending.refusal import no_such_label


def unknown_group_keys(group_by: Iterable[str], nodes: NodeTable) -> Iterator[str]:
    return (f"groupBy: {no_such_label(key, nodes)}" for key in group_by if key not in nodes.label_keys)


def likely_mistakes(pod: Candidate, group_by: Iterable[str], nodes: NodeTable) -> Iterator[str]:
    """Yield signs that the pod as it is written answers another question than was meant."""
    yield from unknown_group_keys(group_by, nodes)
    if not (pod.requests or pod.spec.resource_claims):
        yield "the pod has no requests, so free cpu and memory do not limit how many fit"
    for spread in pod.spec.hard_spread:
        if spread.topology_key not in nodes.label_keys:
            yield f"topologySpreadConstraints: {no_such_label(spread.topology_key, nodes)}"
        elif not (spread.label_selector and spread.label_selector.matches(pod.labels)):
            yield (
                f"the topology spread constraint on {spread.topology_key} has a labelSelector that does not match the "
                "pod's own labels, "
                "so it does not spread the pods"
            )
