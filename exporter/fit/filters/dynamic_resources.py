"""DynamicResources: the pod's ResourceClaims, and the extended resources that devices serve."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from exporter.cluster.columns import UNLIMITED, Mask, cells_of
from exporter.cluster.devices.allocations import Allocation, Allocations
from exporter.cluster.devices.effort import Effort, TooCostlyError
from exporter.cluster.devices.matcher import matcher_for
from exporter.cluster.devices.pod_claims import (
    EXTENDED_CLAIM,
    NEEDED_KINDS,
    Served,
    allocations_of,
    are_devices_known,
    claimed_from_devices,
    claims_of,
    extended_claim,
)
from exporter.cluster.devices.replay import TOO_COSTLY
from exporter.cluster.devices.wanted import Claim, UnusableClaimError, wanted_for
from exporter.fit.claims import unavailable
from exporter.fit.cycle_state import CycleState
from exporter.fit.device_rules import CANNOT_ALLOCATE, NOT_AVAILABLE, rules_for
from exporter.fit.device_supply import Supply
from exporter.fit.rules import (
    SPANNING,
    DomainCap,
    FirstPodAnchor,
    NodeCap,
    NodeMask,
    PodUnschedulableError,
    Reason,
    Rule,
)
from exporter.model import features
from exporter.model.devices import IMPLICIT_RESOURCE, MAX_RESERVATIONS, DeviceClaim
from exporter.model.kinds import DEVICE_CLASSES, DEVICE_KINDS, DEVICE_TAINT_RULES, RESOURCE_SLICES
from exporter.model.missing import MissingData

FULLY_RESERVED = Reason(
    "ClaimInUse", f'running PreBind plugin "DynamicResources": a claim is reserved for {MAX_RESERVATIONS} pods already'
)
REASONS = (FULLY_RESERVED, CANNOT_ALLOCATE, NOT_AVAILABLE)
CLASS_MISSING = "DeviceClassMissing"

_Claims = list[tuple[Claim, DeviceClaim]]


def _doubt_unknown_devices(state: CycleState) -> None:
    snapshot, pod = state.snapshot, state.pod
    if pod.spec.resource_claims:
        missing = ", ".join(
            needed_kind.plural
            for needed_kind in NEEDED_KINDS
            if needed_kind in snapshot.unreadable.keys() | snapshot.omitted
        )
        cause = (
            f"{missing} could not be listed, or are not in the files"
            if missing
            else f"Kubernetes {snapshot.version} has dynamic resource allocation turned off"
        )
        doubt = f"resourceClaims: devices are not counted, so the count may be too high: {cause}"
        state.diagnostics.mark_inexact(MissingData(doubt, RESOURCE_SLICES.resource) if missing else doubt)
    elif snapshot.version.has(features.DRA_EXTENDED_RESOURCES):
        by_devices = (name for name in pod.requests if "/" in name and not snapshot.nodes.allocatable(name).all())
        for kind in NEEDED_KINDS if any(by_devices) else ():
            state.diagnostics.require_kind(kind)


def _doubt_gaps(state: CycleState, allocations: Allocations, served: dict[str, Served]) -> None:
    snapshot = state.snapshot
    is_implicit = any(resource.startswith(IMPLICIT_RESOURCE) for resource in served)
    if is_implicit and not snapshot.version.has(features.DRA_EXTENDED_AS_DEVICE_PLUGINS):
        state.diagnostics.mark_inexact(
            f"Kubernetes {snapshot.version} allocates no device for {IMPLICIT_RESOURCE}CLASS"
        )
    state.diagnostics.require_kind(DEVICE_TAINT_RULES)
    for kind in snapshot.undecodable.keys() & DEVICE_KINDS:
        state.diagnostics.mark_inexact(snapshot.doubt_about_undecodable(kind))
    if allocations.table.has_selecting_rules:
        doubt = (
            "a DeviceTaintRule selects by class or expression, and is assumed to taint all the devices that it names"
        )
        state.diagnostics.mark_inexact(doubt, leans_low=True)


def _for_new_claims(
    state: CycleState, allocations: Allocations, claims: _Claims, served: dict[str, Served]
) -> list[Rule]:
    """Which extended resources devices serve can differ from node to node, and with it the claims."""
    snapshot, pod, effort = state.snapshot, state.pod, Effort()
    kinds: list[tuple[dict[str, Served], Mask]] = [({}, state.nodes.everywhere())]
    if served and len(state.nodes):
        members, cell = cells_of([by_devices.nodes.astype(np.int64) for by_devices in served.values()])
        kinds = [
            ({name: by_devices for name, by_devices in served.items() if by_devices.nodes[node]}, cell == number)
            for number, node in enumerate(members.tolist())
        ]
    found: list[list[Rule]] = []
    for there, among in kinds:
        extended = [(EXTENDED_CLAIM, extended_claim(snapshot, pod.spec, pod.requests, there))] if there else []
        if not (wanted := wanted_for([*claims, *extended], snapshot[DEVICE_CLASSES])).requests:
            continue
        try:
            matcher = matcher_for(allocations.table, wanted, effort)
            for doubt in matcher.doubts:
                state.diagnostics.mark_inexact(doubt)
            found.append(list(rules_for(state, Supply(matcher, allocations.holdings, state.nodes, effort), among)))
        except TooCostlyError:
            state.diagnostics.mark_inexact(TOO_COSTLY, leans_low=True)
            found.append([NodeMask(CANNOT_ALLOCATE._replace(resource=wanted.options[0].device_class), ~among)])
    if sum(any(isinstance(rule, SPANNING) for rule in rules) for rules in found) > 1:
        state.diagnostics.mark_inexact("nodes with and without a device plugin share devices, which is not modelled")
    return [rule for rules in found for rule in rules]


def _reach(state: CycleState, allocation: Allocation) -> Mask:
    reach = allocation.reach
    return state.nodes.matching_any(reach.node_selector_terms) if reach else state.nodes.everywhere()


def _reservations(state: CycleState, left: int, rules: list[Rule]) -> Rule:
    """Return the cap on a shared claim's users. All nodes are one domain, unless the copies keep to one node anyway."""
    count = len(state.nodes)
    if any(isinstance(rule, FirstPodAnchor) and rule.reach is None for rule in rules):
        return NodeCap(FULLY_RESERVED, np.full(count, left))
    return DomainCap(
        FULLY_RESERVED, "resourceclaim", np.zeros(count, np.int64), np.zeros(2, np.int64), np.array([left, UNLIMITED])
    )


def _rules(state: CycleState, allocations: Allocations, claims: _Claims, served: dict[str, Served]) -> list[Rule]:
    namespace = state.pod.namespace
    shared = {claim: allocations.of((namespace, claim.name)) for claim, _ in claims if claim.is_shared}
    allocated = {claim: allocation for claim, allocation in shared.items() if allocation}
    left = MAX_RESERVATIONS - max((len(allocation.users) for allocation in allocated.values()), default=0)
    rules = _for_new_claims(state, allocations, [claim for claim in claims if claim[0] not in allocated], served)
    reaches = {claim: _reach(state, allocation) for claim, allocation in allocated.items()}

    # If no node fits, the scheduler takes back a claim that nobody uses and that was in some node's way.
    if idle := [claim for claim, allocation in allocated.items() if not allocation.users]:
        reached = state.passing_so_far(*rules)
        in_the_way = [claim for claim in idle if (reached & ~reaches[claim]).any()]
        if in_the_way and not np.all([reached, *reaches.values()], axis=0).any():
            if in_the_way[1:]:
                state.diagnostics.mark_inexact(
                    "the count depends on which unused ResourceClaim the scheduler deallocates"
                )
            allocations = allocations.copy()
            allocations.release((namespace, in_the_way[0].name))
            return _rules(state, allocations, claims, served)
    rules += (
        NodeMask(NOT_AVAILABLE, reach, lambda _node: "the claim's devices cannot be reached from this node")
        for reach in reaches.values()
    )
    return [*rules, _reservations(state, left, rules)] if shared else rules


def rules(state: CycleState) -> Iterator[Rule]:
    snapshot, pod = state.snapshot, state.pod
    if not (pod.spec.resource_claims or any("/" in request for request in pod.requests)):
        return
    is_on = snapshot.version.has(features.DRA) or (
        snapshot.version.allows(features.DRA) and len(snapshot[DEVICE_CLASSES])
    )
    if not (is_on and are_devices_known(snapshot)):
        _doubt_unknown_devices(state)
        return
    served = claimed_from_devices(snapshot, pod.spec, pod.requests)
    if not (pod.spec.resource_claims or any(by_devices.nodes.any() for by_devices in served.values())):
        return
    allocations = allocations_of(snapshot)
    _doubt_gaps(state, allocations, served)
    try:
        yield from _rules(state, allocations, claims_of(snapshot, pod.namespace, pod.spec, pod.name), served)
    except UnusableClaimError as error:
        if error.missing_class:
            raise PodUnschedulableError(Reason(CLASS_MISSING, str(error), error.missing_class)) from error
        raise unavailable(str(error)) from error
