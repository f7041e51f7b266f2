"""VolumeBinding: bound volumes' node affinity, and whether each unbound claim can get a volume on a node."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from exporter.cluster.columns import NONE, UNLIMITED, Ints, Mask, sum_by
from exporter.fit.claims import UNBOUND_IMMEDIATE, Unbound, unavailable
from exporter.fit.drawing import FromStock
from exporter.fit.filters.volume_zone import nodes_in_zone
from exporter.fit.rules import Follow, Only, Placement, Reason, Rule
from exporter.fit.scene import Scene
from exporter.fit.storage import NO_SPACE, NO_VOLUME, OK, Stock, Supply, new_volume_labels, reach_of
from exporter.model.selectors import Requirement, equalities

WRONG_NODE = Reason("VolumeNodeAffinity", "node(s) didn't match PersistentVolume's node affinity")
CANNOT_BIND = Reason("NoVolumeToBind", "node(s) didn't find available persistent volumes to bind")
TOO_SMALL = Reason("InsufficientStorageCapacity", "node(s) did not have enough free storage")


@dataclass(kw_only=True)
class VolumesLeft(FromStock):
    """Each neighbourhood of nodes has static volumes for so many copies."""

    outcomes: Ints  # per domain, for a copy beyond its most
    shared_supply: Supply | None  # set where neighbourhoods reach the same volumes, so that `most` is only one division

    def _next_outcomes(self, placement: Placement) -> Ints:
        """Per node."""
        counts = self.counts(placement.copies)
        if not (supply := self.shared_supply):
            return np.where(counts >= self.most, self.outcomes, OK)[self.domain]
        stock, domains = Stock(supply), range(len(supply.members))
        for domain in sorted(domains, key=supply.must_bind):
            stock.serve(domain, int(counts[domain]))
        return np.array([stock.pick(domain)[1] for domain in domains], np.int64)[supply.neighbourhood]

    def refused(self, placement: Placement) -> Mask:
        return np.not_equal(self._next_outcomes(placement), OK)

    def refusals(self, placement: Placement) -> Iterator[tuple[Reason, Mask]]:
        outcomes = self._next_outcomes(placement)
        yield CANNOT_BIND, outcomes == NO_VOLUME
        yield TOO_SMALL, outcomes == NO_SPACE


@dataclass(kw_only=True)
class UntilBound(Only):
    """Only the first copy has to find volumes for shared claims. The others need just their own."""

    afterwards: Mask

    def refused(self, placement: Placement) -> Mask:
        return ~(self.afterwards if placement.copies.any() else self.allowed)


@dataclass
class ClaimPerCopy(Rule):
    """Copies use up static volumes. Which nodes compete for them is known only once their room is."""

    scene: Scene
    supply: Supply
    settled: Mask  # nodes where not even one copy finds its volumes

    def given(self, room: Ints) -> Rule:
        supply = self.supply
        domain_room = sum_by(supply.neighbourhood, room, len(supply.members))
        most, outcomes = np.full(len(domain_room) + 1, UNLIMITED), np.full(len(domain_room) + 1, OK)
        usable = np.flatnonzero(domain_room).tolist()
        contested = supply.are_contested(usable)
        stock = Stock(supply)
        # Nodes that could provision take a static volume too if there is one, so they go first: that leans low.
        for domain in sorted(range(len(domain_room)), key=lambda each: (not domain_room[each], supply.must_bind(each))):
            if not contested and not supply.must_bind(domain):
                continue
            served, outcomes[domain] = stock.serve(domain, int(domain_room[domain]))
            most[domain] = served if outcomes[domain] else UNLIMITED
        depends_on_order = contested and any(map(supply.must_bind, usable))
        if depends_on_order:
            self.scene.findings.doubt("nodes compete for the same static volumes, so the total can depend on the order")
        domains = np.where(self.settled, NONE, supply.neighbourhood)
        return VolumesLeft(
            self.reason,
            "static volumes",
            domains,
            np.zeros_like(most),
            most,
            new_stock=(lambda: Stock(supply).draw) if depends_on_order else None,
            outcomes=outcomes,
            shared_supply=supply if supply.are_contested(list(range(len(domain_room)))) else None,
        )


def _first_copy(supply: Supply) -> tuple[Ints, list[tuple[int, ...]]]:
    """Per node, whether the first copy's claims can be met; and per neighbourhood, the volumes that they would get."""
    picks = [Stock(supply).pick(domain) for domain in range(len(supply.members))]
    outcomes = np.array([outcome for _, outcome in picks], np.int64)
    return outcomes[supply.neighbourhood], [volumes for volumes, _ in picks]


def _follow(scene: Scene, supply: Supply) -> Follow:
    """Once bound, a shared claim ties the copies to its volume."""
    outcome, picks = _first_copy(supply)
    numbers: dict[tuple[int, ...], int] = {}
    cell = np.array([numbers.setdefault(each, len(numbers)) for each in picks], np.int64)[supply.neighbourhood]
    provisioned = np.array([len(each) < len(supply.claims) for each in picks], np.bool_)[supply.neighbourhood]
    provisioned &= outcome == OK
    scene.budget.spend(len(supply.claims) * int(provisioned.sum()) // 10)
    tied_to = {row: new_volume_labels(scene, supply.claims, row) for row in np.flatnonzero(provisioned).tolist()}
    others: dict[Hashable, int] = {}
    for row, labels in tied_to.items():
        cell[row] = len(numbers) + others.setdefault(row if labels is None else (cell[row], labels), len(others))

    def reach(first: int) -> Mask:
        if (labels := tied_to.get(first, ())) is None:  # unknown, so take the least: a volume local to that node
            mask = np.equal(np.arange(len(scene.nodes)), first)
        else:
            mask = scene.nodes.matching(equalities(dict(labels)))
        for index in picks[supply.neighbourhood[first]]:
            mask &= reach_of(scene.nodes, supply.volumes[index])
            if (in_zone := nodes_in_zone(scene.nodes, supply.volumes[index])) is not None:
                mask &= in_zone  # a volume's zone label counts only once it is bound
        return mask

    certain = not provisioned.any() and not any(
        supply.volumes[index].metadata.labels for each in picks for index in each
    )
    cause = "the copies share a claim that is not bound yet"
    return Follow(WRONG_NODE, cause, cell, reach, certain)


def _unbound_rules(scene: Scene, shared: list[Unbound], own: list[Unbound]) -> Iterator[Rule]:
    elsewhere = scene.nodes.everywhere(False)
    for each in shared:
        if (selected := each.claim.metadata.annotations.selected_node) is not None:
            elsewhere |= scene.nodes.by_name.accepted(Requirement("", "NotIn", (selected,)))
    supply = Supply(scene, shared + own)
    outcome, _ = _first_copy(supply)
    outcome[elsewhere] = NO_VOLUME
    for_own = Supply(scene, own) if shared and own else supply
    later = np.full_like(outcome, OK) if not own else _first_copy(for_own)[0] if shared else outcome
    # Where copies take volumes that a refused node could reach, another of its claims may then be the first to fail.
    recounted = bool(own) and for_own.are_contested(list(range(len(for_own.members))))
    yield UntilBound(CANNOT_BIND, outcome != NO_VOLUME, afterwards=(later != NO_VOLUME) | recounted)
    yield UntilBound(TOO_SMALL, outcome != NO_SPACE, afterwards=(later != NO_SPACE) | recounted)
    if shared:
        yield _follow(scene, Supply(scene, shared) if own else supply)
    if own and supply.volumes:
        if shared and for_own.volumes:
            scene.findings.doubt("a shared claim and each copy's own may compete for the same static volumes")
        yield ClaimPerCopy(CANNOT_BIND, scene, for_own, later != OK)
    for each in own:
        if not each.storage_class.waits_for_consumer:
            if not each.storage_class.provisions and not supply.volumes:
                raise unavailable(UNBOUND_IMMEDIATE)
            scene.findings.doubt(
                f"claims of storage class {each.class_name or '(none)'} are bound before scheduling, "
                "so where their volumes can be used is not known"
            )


def rules(scene: Scene) -> Iterator[Rule]:
    if not scene.pod.spec.volumes:
        return
    claims = scene.claims
    for volume in claims.bound:
        if volume.spec.node_affinity.required:
            yield Only(WRONG_NODE, reach_of(scene.nodes, volume))
    if claims.unbound:
        shared, own = ([each for each in claims.unbound if each.per_copy is wanted] for wanted in (False, True))
        yield from _unbound_rules(scene, shared, own)
