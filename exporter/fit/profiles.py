"""A pod as its scheduler's profile sees it, and what about that profile is not modelled."""

from __future__ import annotations

import dataclasses

from msgspec.structs import replace

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.snapshot import Snapshot
from exporter.fit.candidate import Candidate
from exporter.model import kinds
from exporter.model.errors import shown
from exporter.model.pod import PodSpec
from exporter.model.profile import Profile
from exporter.model.selectors import LabelSelector, Requirement, equalities
from exporter.model.workloads import PER_POD_LABELS, REVISION_HASH, TEMPLATE_HASH

_CHECKED_BY_THE_KUBELET = ("NodeResourcesFit", "NodePorts", "NodeAffinity", "TaintToleration")
_OWNER_KINDS = {kind.name: kind for kind in (kinds.REPLICA_SETS, kinds.STATEFUL_SETS, kinds.REPLICATION_CONTROLLERS)}


def _owner_selector(pod: Candidate, snapshot: Snapshot, diagnostics: Diagnostics) -> tuple[Requirement, ...]:
    kind, _, name = pod.owner.partition("/")
    if kind not in _OWNER_KINDS:
        return ()
    if pod.owner_selector is not None:
        return pod.owner_selector.requirements
    diagnostics.require_kind(_OWNER_KINDS[kind])
    if (owner := snapshot[_OWNER_KINDS[kind]].get(name, pod.namespace)) and owner.spec.selector:
        return owner.spec.selector.requirements
    # The owner is yet to be made, or is not in the files. It selects some of the labels, and among them any hash.
    if TEMPLATE_HASH not in pod.labels:
        diagnostics.mark_inexact(
            f"the pod's {kind} was not read, so the default topology spread is assumed to select the pod's own labels"
        )
    return equalities({key: value for key, value in pod.labels.items() if key not in (*PER_POD_LABELS, REVISION_HASH)})


def _with_default_spread(pod: Candidate, profile: Profile, snapshot: Snapshot, diagnostics: Diagnostics) -> PodSpec:
    diagnostics.require_kind(kinds.SERVICES)
    services = snapshot.object_memo.get(
        (kinds.SERVICES, pod.namespace), lambda: snapshot[kinds.SERVICES].in_namespace(pod.namespace)
    )
    selecting = (service.spec.selector or {} for service in services)
    labels = {
        key: value
        for service_selector in selecting
        if service_selector.items() <= pod.labels.items()
        for key, value in service_selector.items()
    }
    selector = LabelSelector(labels, _owner_selector(pod, snapshot, diagnostics))
    constraints = (replace(constraint, label_selector=selector) for constraint in profile.hard_default_spread)
    return replace(pod.spec, topology_spread_constraints=tuple(constraints) if selector.requirements else ())


def _tell_of_gaps(spec: PodSpec, profile: Profile, diagnostics: Diagnostics) -> None:
    for name in profile.unknown_plugins[:5]:
        diagnostics.mark_inexact(f"the scheduler's plugin {shown(name)} is not modelled")
    stated = [container.resources for container in spec.containers + spec.init_containers]
    named = {name for requirements in stated for name in (*requirements.requests, *requirements.limits)}
    if any(not managed or managed & named for managed in profile.filtering_extenders):
        diagnostics.mark_inexact(
            "an extender of the scheduler filters nodes for this pod, so the count may be too high"
        )
    has_claims = any(volume.persistent_volume_claim or volume.ephemeral for volume in spec.volumes)
    for plugin, is_needed in (("VolumeBinding", has_claims), ("DynamicResources", spec.resource_claims)):
        if is_needed and plugin not in profile.filters:
            diagnostics.mark_inexact(
                f"the scheduler's profile has no {plugin} filter, so the pod's claims are left out"
            )
    if disabled := [name for name in _CHECKED_BY_THE_KUBELET if name not in profile.filters]:
        diagnostics.note(
            f"the scheduler's profile has no {' or '.join(disabled)} filter; "
            "a kubelet may reject a pod that the scheduler places"
        )


def as_scheduled(pod: Candidate, profile: Profile, snapshot: Snapshot, diagnostics: Diagnostics) -> Candidate:
    """Return the pod without the rules that the profile never tests, and with those that it adds."""
    spec, affinity = pod.spec, pod.spec.affinity
    _tell_of_gaps(spec, profile, diagnostics)
    if "PodTopologySpread" not in profile.filters:
        soft = (constraint for constraint in spec.topology_spread_constraints if constraint not in spec.hard_spread)
        spec = replace(spec, topology_spread_constraints=tuple(soft))
    elif profile.hard_default_spread and not spec.topology_spread_constraints:
        spec = _with_default_spread(pod, profile, snapshot, diagnostics)
    if "InterPodAffinity" not in profile.filters:
        near, apart = (
            replace(pod_affinity, required=()) for pod_affinity in (affinity.pod_affinity, affinity.pod_anti_affinity)
        )
        spec = replace(spec, affinity=replace(affinity, pod_affinity=near, pod_anti_affinity=apart))
    return dataclasses.replace(pod, spec=spec if profile.preempts else replace(spec, preemption_policy="Never"))
