"""Says why the scheduler refuses a pod. Every command, status and metric that names a reason takes it from here."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from exporter.admission.classes import storage_class_name
from exporter.cluster.columns import Mask
from exporter.cluster.nodes import NodeTable
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import NO_ELIGIBLE_NODES, Fit, commonest_reason
from exporter.fit.filters.node_affinity import MISMATCH, selected_nodes
from exporter.fit.filters.node_resources_fit import INSUFFICIENT, ResourceCap, checked_requests
from exporter.fit.filters.node_unschedulable import CORDONED
from exporter.fit.filters.taint_toleration import UNTOLERATED, tolerated_nodes, untolerated
from exporter.fit.rules import Reason
from exporter.model.errors import shown
from exporter.model.kinds import PVCS, STORAGE_CLASSES
from exporter.model.quantity import INT64_MAX, approximate_units, format_units
from exporter.model.requests import is_extended
from exporter.model.selectors import NodeSelectorTerm, equalities
from exporter.model.words import did_you_mean
from exporter.pending.suitable_nodes import large_enough_nodes, meant_for
from exporter.whatif.lost_domains import ClosedSpread, closed_spread

QUOTA, ADMISSION, UNEXPLAINED = Reason("Quota", ""), Reason("Admission", ""), Reason("Unexplained", "")
STORAGE_CLASS_MISSING = Reason("StorageClassMissing", "")
SPREAD_OVER_LOST_DOMAIN = Reason("SpreadOverLostDomain", "")
NO_LABEL = "no node has the label"
_MOST_VALUES = 200  # among more, as among hostnames, the closest is slow to find and seldom the one that was meant
_OF_ELIGIBILITY = (MISMATCH.label, UNTOLERATED.label, CORDONED.label)
_OF_UNBOUND_CLAIMS = ("ClaimUnavailable", "NoVolumeToBind")


class Obstacle(NamedTuple):
    """What has to change before a pod finds a node."""

    reason: Reason  # without its text
    explanation: str = ""  # of a mistake that the scheduler's message does not show. It quotes the template
    is_too_large: bool = False  # none of the pod's nodes would take it even if it were empty


def no_such_label(key: str, nodes: NodeTable) -> str:
    """Say that no node has this label, and which one may have been meant."""
    # In reverse, topology.kubernetes.io/zone comes before the deprecated failure-domain.beta.kubernetes.io/zone.
    by_ending = [known for known in sorted(nodes.label_keys, reverse=True) if known.endswith(f"/{key}")]
    return f"{NO_LABEL} {key}{did_you_mean(by_ending[0] if by_ending else key, nodes.label_keys)}"


def _unmet_selector(state: CycleState) -> str:
    spec, nodes = state.pod.spec, state.nodes
    required = spec.affinity.node_affinity.required
    of_affinity = (
        requirement
        for term in (required.node_selector_terms if required else ())
        for requirement in term.match_expressions
    )
    for requirement in (*equalities(spec.node_selector), *of_affinity):
        key, topology = requirement.key, nodes.topology(requirement.key)
        if requirement.operator in ("In", "Exists") and not topology.accepted(requirement).any():
            if not topology.names:
                return no_such_label(key, nodes)
            value = requirement.values[0]
            values = topology.names if len(topology.names) <= _MOST_VALUES else ()
            return f"{NO_LABEL} {key}={value}{did_you_mean(value, values)}"
    fields = [field for term in (required.node_selector_terms if required else ()) for field in term.match_fields]
    if fields and not nodes.matching_any([NodeSelectorTerm(match_fields=(field,)) for field in fields]).any():
        return f"the pod is tied to the node {', '.join(fields[0].values)} by name, and there is no such node"
    return "no node has all the labels that the pod's node selector and affinity require"


def _untolerated_taint(state: CycleState, wanted: Mask) -> Obstacle:
    (taint_sets, column), taints = state.nodes.taint_sets, Counter[str]()
    for code, count in enumerate(np.bincount(column[wanted]).tolist()):
        taints.update(dict.fromkeys(map(str, untolerated(taint_sets[code], state.pod.spec.tolerations)), count))
    explanation = (
        f"the nodes that the pod could use have the taint {taints.most_common(1)[0][0]}, which it does not tolerate"
    )
    return Obstacle(UNTOLERATED._replace(text=""), explanation)


def _too_large(state: CycleState, usable: Mask) -> Obstacle | None:
    """Name the resource of which most of the pod's nodes have too little in all."""
    requests, allocatable = checked_requests(state), state.nodes.allocatable
    lacking = Counter(
        {
            Reason(INSUFFICIENT, "", name): int((allocatable(name)[usable] < min(amount, INT64_MAX)).sum())
            for name, amount in requests.items()
        }
    )
    if not any(lacking.values()):
        return None
    name = commonest_reason(lacking).resource
    asked, most = format_units(name, requests[name]), int(allocatable(name)[usable].max())
    explanation = (
        f"the pod requests {asked} {name}, and the largest node that it could use has {approximate_units(name, most)}"
    )
    if most >= requests[name]:
        explanation = f"no node that the pod could use is large enough for all its requests, such as {asked} {name}"
    return Obstacle(
        Reason(INSUFFICIENT, "", name), explanation if most else f"no node that the pod could use has any {name}", True
    )


def _missing_storage_class(state: CycleState) -> Obstacle | None:
    snapshot, pod = state.snapshot, state.pod
    claims = [
        volume.ephemeral.volume_claim_template
        if volume.ephemeral
        else volume.persistent_volume_claim
        and snapshot[PVCS].get(volume.persistent_volume_claim.claim_name, pod.namespace)
        for volume in pod.spec.volumes
    ]
    known = snapshot[STORAGE_CLASSES].names()
    for claim in claims if STORAGE_CLASSES not in snapshot.unreadable else ():
        if claim and not claim.spec.volume_name and (name := storage_class_name(claim, snapshot)) and name not in known:
            return Obstacle(
                STORAGE_CLASS_MISSING, f"StorageClass {shown(name)} does not exist{did_you_mean(name, known)}"
            )
    return None


def _without_suitable_node(fit: Fit, selected: Mask, usable: Mask, large_enough: Mask) -> Obstacle | None:
    state, nodes = fit.state, fit.state.nodes
    tainted = selected & ~tolerated_nodes(state)
    if not usable.any():
        wanted = tainted & large_enough if (tainted & large_enough).any() else tainted
        return _untolerated_taint(state, wanted) if np.array_equal(tainted, selected) else None
    # A pod that asks for a GPU is meant for the nodes that have one. One that is merely too large is not.
    asks_for_devices = bool(state.pod.spec.resource_claims) or any(
        is_extended(name) and not nodes.allocatable(name)[usable].any() for name in state.pod.requests
    )
    if asks_for_devices and (tainted & large_enough).any():
        return _untolerated_taint(state, tainted & large_enough)
    return _too_large(state, usable) or Obstacle(_among(fit, usable), is_too_large=True)


def _among(fit: Fit, nodes: Mask) -> Reason:
    """Return the reason that stops most of these nodes, unless it is a resource and more of that would not help."""
    rejected = fit.rejected_among(nodes)
    lacking = Counter({reason: count for reason, count in rejected.items() if reason.label == INSUFFICIENT})
    if not lacking:
        return commonest_reason(rejected)
    if not all(isinstance(rule, ResourceCap) or rule.reason.label in _OF_ELIGIBILITY for rule in fit.rules):
        # A full zone holds back a spread, so there the resource is the cause. Full nodes can also hide a rule.
        unlimited, count = fit.without_plugin("NodeResourcesFit"), fit.total()
        if unlimited.first(count + 1, thorough=False).sum() <= count:
            return unlimited.limited_by
    return commonest_reason(lacking)


def _spread_over_lost_domain(fit: Fit, closed: ClosedSpread) -> Obstacle:
    constraint, living = closed
    changes = ["nodeTaintsPolicy: Honor"] * (constraint.node_taints_policy != "Honor")
    changes += [f"a minDomains of {living} or less"] * ((constraint.min_domains or 1) > living)
    explanation = (
        f"the pod's topology spread constraint on {constraint.topology_key} still counts the nodes that are down"
    )
    explanation += (
        f". Give the constraint {' and '.join(changes)}" if changes else ", since the pod tolerates their taints"
    )
    is_full = not fit.without_plugin("PodTopologySpread").feasible.any()
    return Obstacle(SPREAD_OVER_LOST_DOMAIN, explanation + ". The remaining nodes also have too little room" * is_full)


def why_refused(fit: Fit, among: Mask | None = None) -> Obstacle:
    """Return what stops the first copy of a pod that does not fit. `among` are the only nodes that it may go to."""
    state, nodes = fit.state, fit.state.nodes
    selected = nodes.everywhere() if (by_labels := selected_nodes(state)) is None else by_labels
    if fit.failure or not len(nodes):
        reason = (fit.failure or NO_ELIGIBLE_NODES)._replace(text="")
    elif not selected.any():
        return Obstacle(MISMATCH._replace(text=""), _unmet_selector(state))
    elif not (selected := selected & ~(nodes.down & (nodes.allocatable("pods") == 0))).any():  # as in a what-if
        return Obstacle(MISMATCH._replace(text=""), "all the nodes that the pod selects are lost")
    elif among is None and not fit.feasible.any() and (closed := closed_spread(state)):
        return _spread_over_lost_domain(fit, closed)
    else:
        usable, large_enough = meant_for(state) | fit.eligible if among is None else among, large_enough_nodes(state)
        usable = usable & selected if (usable & selected).any() or among is None else usable
        suitable = usable & large_enough
        if not suitable.any() and (found := _without_suitable_node(fit, selected, usable, large_enough)):
            return found
        # Cordons and passing taints are the reason only where they close all the nodes that suit the pod.
        reason = _among(fit, next(mask for mask in (suitable & fit.eligible, suitable, selected) if mask.any()))
    return (reason.label in _OF_UNBOUND_CLAIMS and _missing_storage_class(state)) or Obstacle(reason)


def limit_name(reason: Reason) -> str:
    """Return the resource that runs out, or else the name of the rule."""
    return reason.resource or reason.label
