"""VolumeBinding: bound volumes' node affinity, and whether each unbound claim can get a volume on a node."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ints, Mask, sum_by
from exporter.fit.claims import UNBOUND_IMMEDIATE, Unbound, unavailable
from exporter.fit.cycle_state import CycleState
from exporter.fit.filters.volume_zone import nodes_in_zone
from exporter.fit.rules import FirstPodAnchor, NodeMask, Placement, Reason, Rule
from exporter.fit.static_pv_placement import StaticPVCap
from exporter.fit.storage import (
    NO_SPACE,
    NO_VOLUME,
    OK,
    FreePVs,
    PVTopology,
    bound_before_scheduling,
    may_be_zonal,
    new_volume_labels,
    reach_of,
)
from exporter.model.selectors import Requirement, equalities

NODE_CONFLICT = Reason("VolumeNodeAffinity", "node(s) didn't match PersistentVolume's node affinity")
BIND_CONFLICT = Reason("NoVolumeToBind", "node(s) didn't find available persistent volumes to bind")
NOT_ENOUGH_SPACE = Reason("InsufficientStorageCapacity", "node(s) did not have enough free storage")
REASONS = (NODE_CONFLICT, BIND_CONFLICT, NOT_ENOUGH_SPACE)


@dataclass(kw_only=True)
class VolumesLeft(StaticPVCap):
    """A cap by the volumes that are left. It says why the next copy fails: no PV to bind, or no storage."""

    outcomes: Ints  # per domain, for a copy beyond its most
    contested_pvs: PVTopology | None  # set where node groups reach the same PVs, so that `most` is only one division

    def _next_outcomes(self, placement: Placement) -> Ints:
        """Return, per node, how binding would go for the next copy."""
        counts = self.counts(placement.copies)
        if not (pvs := self.contested_pvs):
            return np.where(counts >= self.most, self.outcomes, OK)[self.domain]
        free_pvs, domains = FreePVs(pvs), range(len(pvs.members))
        for domain in sorted(domains, key=pvs.must_bind):
            free_pvs.serve(domain, int(counts[domain]))
        return np.array([free_pvs.pick(domain)[1] for domain in domains], np.int64)[pvs.node_group]

    def refused(self, placement: Placement) -> Mask:
        return np.not_equal(self._next_outcomes(placement), OK)

    def refusals(self, placement: Placement) -> Iterator[tuple[Reason, Mask]]:
        outcomes = self._next_outcomes(placement)
        yield BIND_CONFLICT, outcomes == NO_VOLUME
        yield NOT_ENOUGH_SPACE, outcomes == NO_SPACE


@dataclass(kw_only=True)
class UntilBound(NodeMask):
    """A mask that holds only for the first copy, which has to find volumes for the shared claims.

    The others need just their own.
    """

    afterwards: Mask

    @property
    def ever_allowed(self) -> Mask:
        return self.allowed | self.afterwards

    def refused(self, placement: Placement) -> Mask:
        return ~(self.afterwards if placement.copies.any() else self.allowed)


@dataclass
class ClaimPerCopy(Rule):
    """A cap for copies that use up static volumes. Which nodes compete for them is known only once their room is."""

    state: CycleState
    pvs: PVTopology
    settled: Mask  # nodes where not even one copy finds its volumes

    def finalize(self, room: Ints) -> Rule:
        pvs = self.pvs
        domain_room = sum_by(pvs.node_group, room, len(pvs.members))
        most, outcomes = np.full(len(domain_room) + 1, UNLIMITED), np.full(len(domain_room) + 1, OK)
        usable = np.flatnonzero(domain_room).tolist()
        contested = pvs.are_contested(usable)
        free_pvs = FreePVs(pvs)
        # Nodes that could provision take a static volume too if there is one, so they go first: that leans low.
        for domain in sorted(
            range(len(domain_room)),
            key=lambda domain_number: (not domain_room[domain_number], pvs.must_bind(domain_number)),
        ):
            if not contested and not pvs.must_bind(domain):
                continue
            served, outcomes[domain] = free_pvs.serve(domain, int(domain_room[domain]))
            most[domain] = served if outcomes[domain] else UNLIMITED
        depends_on_order = contested and any(map(pvs.must_bind, usable))
        if depends_on_order:
            self.state.diagnostics.mark_inexact(
                "nodes compete for the same static volumes, so the count can depend on the order of placement",
                leans_low=True,
            )
        domains = np.where(self.settled, NONE, pvs.node_group)
        return VolumesLeft(
            self.reason,
            "static volumes",
            domains,
            np.zeros_like(most),
            most,
            new_binder=(lambda: FreePVs(pvs).bind) if depends_on_order else None,
            outcomes=outcomes,
            contested_pvs=pvs if pvs.are_contested(list(range(len(domain_room)))) else None,
        )


def _first_copy(pvs: PVTopology) -> tuple[Ints, list[tuple[int, ...]]]:
    """Per node, whether the first copy's claims can be met; and per node group, the volumes that they would get."""
    picks = [FreePVs(pvs).pick(domain) for domain in range(len(pvs.members))]
    outcomes = np.array([outcome for _, outcome in picks], np.int64)
    return outcomes[pvs.node_group], [volumes for volumes, _ in picks]


def _shared_claim_anchor(state: CycleState, pvs: PVTopology) -> FirstPodAnchor:
    """An unbound claim that all copies share is bound for the first copy, and the rest must go where its PV reaches.

    Nodes fall into one cell if a first copy there would end up with the same reach: it binds the same static PVs, and
    any provisioned one gets the same topology labels. With a zonal CSI driver and room for 4 in zone a and 9 in zone
    b, the cells are the two zones, and the total is 4 or 9, never 13.
    """
    outcome, picks = _first_copy(pvs)
    numbers: dict[tuple[int, ...], int] = {}  # a cell for each choice of static PVs
    cell = np.array([numbers.setdefault(pick, len(numbers)) for pick in picks], np.int64)[pvs.node_group]
    provisioned = np.array([len(pick) < len(pvs.claims) for pick in picks], np.bool_)[pvs.node_group]
    provisioned &= outcome == OK
    state.budget.spend(len(pvs.claims) * int(provisioned.sum()) // 10)
    tied_to = {row: new_volume_labels(state, pvs.claims, row) for row in np.flatnonzero(provisioned).tolist()}
    others: dict[Hashable, int] = {}  # and a further one for each topology that a provisioned PV would get
    for row, labels in tied_to.items():
        cell[row] = len(numbers) + others.setdefault(row if labels is None else (cell[row], labels), len(others))

    def reach(first: int) -> Mask:
        if (labels := tied_to.get(first, ())) is None:  # unknown, so take the least: a volume local to that node
            mask = np.equal(np.arange(len(state.nodes)), first)
        else:
            mask = state.nodes.matching(equalities(dict(labels)))
        for index in picks[pvs.node_group[first]]:
            mask &= reach_of(state.nodes, pvs.volumes[index])
            if (in_zone := nodes_in_zone(state.nodes, pvs.volumes[index])) is not None:
                mask &= in_zone  # a volume's zone label counts only once it is bound
        return mask

    certain = not provisioned.any() and not any(pvs.volumes[index].metadata.labels for pick in picks for index in pick)
    cause = "the pods share a claim that is not bound yet"
    return FirstPodAnchor(NODE_CONFLICT, cause, cell, reach, certain)


def _unbound_rules(state: CycleState, shared: list[Unbound], own: list[Unbound]) -> Iterator[Rule]:
    """The rules for claims that have no PV yet: `shared` by all copies, or each copy's `own`, as a StatefulSet's are.

    The first copy must find a PV for every claim. That binds the shared ones, which anchors the other copies. Each
    later copy needs PVs only for its own claims, and uses static ones up. So with one shared claim, one claim per
    copy, and five free local PVs on a node, that node takes four copies.
    """
    elsewhere = state.nodes.everywhere(False)  # than the node for which a shared claim is being provisioned already
    for unbound in shared:
        if (selected := unbound.claim.metadata.annotations.selected_node) is not None:
            elsewhere |= state.nodes.by_name.accepted(Requirement("", "NotIn", (selected,)))
    pvs = PVTopology(state, shared + own)
    outcome, _ = _first_copy(pvs)
    outcome[elsewhere] = NO_VOLUME
    for_own = PVTopology(state, own) if shared and own else pvs
    later = np.full_like(outcome, OK) if not own else _first_copy(for_own)[0] if shared else outcome
    # Where copies take volumes that a refused node could reach, another of its claims may then be the first to fail.
    recounted = bool(own) and for_own.are_contested(list(range(len(for_own.members))))
    yield UntilBound(BIND_CONFLICT, outcome != NO_VOLUME, afterwards=(later != NO_VOLUME) | recounted)
    yield UntilBound(NOT_ENOUGH_SPACE, outcome != NO_SPACE, afterwards=(later != NO_SPACE) | recounted)
    if shared:
        yield _shared_claim_anchor(state, PVTopology(state, shared) if own else pvs)
    if own and pvs.volumes:
        if shared and for_own.volumes:
            state.diagnostics.mark_inexact(
                "a shared claim and each pod's own claim may compete for the same static volumes"
            )
        yield ClaimPerCopy(BIND_CONFLICT, state, for_own, later != OK)
    for unbound in own:
        if not unbound.storage_class.waits_for_consumer:
            if not unbound.storage_class.provisions and not pvs.volumes:
                raise unavailable(UNBOUND_IMMEDIATE)
            state.diagnostics.mark_inexact(
                bound_before_scheduling(unbound.class_name),
                leans_low=not may_be_zonal(unbound.storage_class, state.snapshot),
            )


def rules(state: CycleState) -> Iterator[Rule]:
    if not state.pod.spec.volumes:
        return
    claims = state.claims
    for volume in claims.bound:
        if volume.spec.node_affinity.required:
            yield NodeMask(NODE_CONFLICT, reach_of(state.nodes, volume))
    if claims.unbound:
        shared, own = (
            [unbound for unbound in claims.unbound if unbound.per_copy is wanted] for wanted in (False, True)
        )
        yield from _unbound_rules(state, shared, own)
