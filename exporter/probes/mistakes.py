"""Things in a probe that are valid, but are probably not what its author meant."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from exporter.cluster.nodes import NodeTable
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.filters.node_affinity import MISMATCH, selected_nodes
from exporter.fit.filters.taint_toleration import tolerated_nodes, untolerated
from exporter.fit.rules import Reason
from exporter.model.selectors import Requirement, equalities
from exporter.pending.more_nodes import room_if_empty
from exporter.schema.reader import closest

NO_LABEL = "no node has the label"
_MOST_VALUES = 200  # among more, as among hostnames, the closest is slow to find and seldom the one that was meant


def _did_you_mean(meant: str | None) -> str:
    return f"; did you mean {meant}?" if meant else ""


def no_such_label(key: str, nodes: NodeTable) -> str:
    """Says that no node has this label, and which one may have been meant."""
    # In reverse, topology.kubernetes.io/zone comes before the deprecated failure-domain.beta.kubernetes.io/zone.
    by_ending = (known for known in sorted(nodes.label_keys, reverse=True) if known.endswith(f"/{key}"))
    return f"{NO_LABEL} {key}{_did_you_mean(next(by_ending, None) or closest(key, nodes.label_keys, 0.7))}"


def unknown_group_keys(group_by: Iterable[str], nodes: NodeTable) -> Iterator[str]:
    return (f"groupBy: {no_such_label(key, nodes)}" for key in group_by if key not in nodes.label_keys)


def likely_mistakes(pod: Candidate, group_by: Iterable[str], nodes: NodeTable) -> Iterator[str]:
    """The count is right for the pod as it is written, but it may answer another question than was meant."""
    yield from unknown_group_keys(group_by, nodes)
    if not (pod.requests or pod.spec.resource_claims):
        yield "the pod has no requests, so free cpu and memory do not limit its count"
    for spread in pod.spec.hard_spread:
        if spread.topology_key not in nodes.label_keys:
            yield f"topologySpreadConstraints: {no_such_label(spread.topology_key, nodes)}"
        elif not (spread.label_selector and spread.label_selector.matches(pod.labels)):
            yield (
                f"the spread over {spread.topology_key} has a labelSelector that does not match the pod's own labels, "
                "so it does not spread the copies"
            )


def _unmet(requirement: Requirement, nodes: NodeTable) -> str:
    """Says why no node meets this requirement; empty if some node does."""
    key, topology = requirement.key, nodes.topology(requirement.key)
    if requirement.operator not in ("In", "Exists") or topology.accepted(requirement).any():
        return ""
    if key not in nodes.label_keys:
        return no_such_label(key, nodes)
    value = requirement.values[0]
    meant = closest(value, topology.names, 0.7) if len(topology.names) <= _MOST_VALUES else None
    return f"{NO_LABEL} {key}={value}{_did_you_mean(meant)}"


def why_no_node(state: CycleState, kept_off_by: Reason) -> str:
    """Names the label or the taint that leaves the pod no node. It quotes the template, so only the status has it."""
    spec, nodes = state.pod.spec, state.nodes
    if kept_off_by == MISMATCH:
        required = spec.affinity.node_affinity.required
        terms = required.node_selector_terms if required else ()
        requirements = (*equalities(spec.node_selector), *(each for term in terms for each in term.match_expressions))
        unmet = next(filter(None, (_unmet(requirement, nodes) for requirement in requirements)), "")
        return unmet or "no node has all the labels that the pod's node selector and affinity require"
    selected, (taint_sets, column) = selected_nodes(state), nodes.taint_sets
    wanted = ~tolerated_nodes(state) if selected is None else selected & ~tolerated_nodes(state)
    large_enough = wanted & (room_if_empty(state) > 0)
    taints = Counter[str]()
    for code, count in enumerate(np.bincount(column[large_enough if large_enough.any() else wanted]).tolist()):
        taints.update(dict.fromkeys(map(str, untolerated(taint_sets[code], spec.tolerations)), count))
    return f"the nodes that the pod could use have the taint {taints.most_common(1)[0][0]}, which it does not tolerate"
