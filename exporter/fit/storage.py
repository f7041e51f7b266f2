"""What unbound claims can get on each node: a static volume, or a newly provisioned one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from exporter.cluster.attachments import attach_limits
from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import Ints, Mask, cells_of
from exporter.cluster.nodes import NodeTable, original_of
from exporter.cluster.snapshot import Snapshot
from exporter.fit.claims import Unbound
from exporter.fit.cycle_state import CycleState
from exporter.fit.static_pv_placement import Binding
from exporter.model.kinds import CAPACITIES, CSI_DRIVERS, CSI_NODES, PVS
from exporter.model.meta import pack
from exporter.model.quantity import Quantity
from exporter.model.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from exporter.model.volumes import (
    MIGRATED_DRIVERS,
    ClaimReference,
    CsiNode,
    CsiStorageCapacity,
    PersistentVolume,
    StorageClass,
)

OK, NO_VOLUME, NO_SPACE = 0, 1, 2
_OBJECTS_PER_STEP = 10


def reach_of(nodes: NodeTable, volume: PersistentVolume) -> Mask:
    required = volume.spec.node_affinity.required
    return nodes.matching_any(required.node_selector_terms, fields=False) if required else nodes.everywhere()


def _rows_matching(nodes: NodeTable, requirements: tuple[Requirement, ...]) -> list[int]:
    """Return the matching nodes, without a pass over all where one label decides, as for local volumes."""
    if len(requirements) == 1 and requirements[0].operator == "In":
        members = nodes.topology(requirements[0].key).members
        return [row for value in set(requirements[0].values) for row in members.get(value, ())]
    return np.flatnonzero(nodes.matching(requirements)).tolist()


def _rows_reached(nodes: NodeTable, required: NodeSelector | None) -> set[int]:
    if required is None:
        return set(range(len(nodes)))
    terms = (term for term in required.node_selector_terms if term != NodeSelectorTerm())
    return {row for term in terms for row in _rows_matching(nodes, term.match_expressions)}


def _unbound_by_class(volumes: Catalog[PersistentVolume]) -> dict[str, list[PersistentVolume]]:
    by_class: dict[str, list[PersistentVolume]] = {}
    for volume in volumes:
        if volume.status.phase != "Bound" and not volume.metadata.deletion_timestamp:
            by_class.setdefault(volume.class_name, []).append(volume)
    return by_class


def _capacities_by_class(capacities: Catalog[CsiStorageCapacity]) -> dict[str, list[tuple[Quantity, LabelSelector]]]:
    by_class: dict[str, list[tuple[Quantity, LabelSelector]]] = {}
    for capacity in capacities:
        size = capacity.capacity if capacity.maximum_volume_size is None else capacity.maximum_volume_size
        if size is not None and capacity.node_topology is not None:
            by_class.setdefault(capacity.storage_class_name, []).append((size, capacity.node_topology))
    return by_class


def suitable_volumes(state: CycleState, unbound: Unbound) -> list[PersistentVolume]:
    """The static volumes that the claim could be bound to on some node."""
    claim, wanted = unbound.claim.metadata, unbound.claim.spec
    if claim.annotations.selected_node is not None:
        return []
    offered = state.snapshot[PVS].derived(_unbound_by_class).get(unbound.class_name, [])
    state.budget.spend(len(offered) // _OBJECTS_PER_STEP)
    fitting = [
        volume
        for volume in offered
        if volume.size >= wanted.size
        and volume.spec.volume_mode == wanted.volume_mode
        and volume.spec.volume_attributes_class_name == wanted.volume_attributes_class_name
    ]
    reference = ClaimReference(state.pod.namespace, claim.name)
    if not unbound.per_copy and (reserved := [volume for volume in fitting if volume.spec.claim_ref == reference]):
        return reserved[:1]
    return [
        volume
        for volume in fitting
        if volume.spec.claim_ref is None
        and volume.status.phase == "Available"
        and (wanted.selector is None or wanted.selector.matches(volume.metadata.labels))
        and set(wanted.access_modes).issubset(volume.spec.access_modes)
    ]


def _provisioning(state: CycleState, unbound: Unbound) -> Ints:
    """Per node, the outcome of provisioning a volume for the claim."""
    nodes, storage_class = state.nodes, unbound.storage_class
    outcome = np.full(len(nodes), OK if storage_class.provisions else NO_VOLUME)
    if not storage_class.provisions:
        return outcome
    driver = (
        state.snapshot[CSI_DRIVERS].get(storage_class.provisioner)
        if state.diagnostics.require_kind(CSI_DRIVERS)
        else None
    )
    if driver and driver.spec.storage_capacity and state.diagnostics.require_kind(CAPACITIES):
        outcome[:] = NO_SPACE
        capacities = state.snapshot[CAPACITIES].derived(_capacities_by_class).get(unbound.class_name, [])
        state.budget.spend(len(capacities) // _OBJECTS_PER_STEP)
        covered = (selector.requirements for size, selector in capacities if size >= unbound.claim.spec.size)
        outcome[[row for requirements in covered for row in _rows_matching(nodes, requirements)]] = OK
        if unbound.per_copy:
            state.diagnostics.note(
                f"as in the scheduler, new volumes are not subtracted from the free storage of {unbound.class_name}"
            )
    if storage_class.allowed_topologies:
        terms = [
            NodeSelectorTerm(
                tuple(
                    Requirement(requirement.key, "In", requirement.values)
                    for requirement in term.match_label_expressions
                )
            )
            for term in storage_class.allowed_topologies
        ]
        outcome[~nodes.matching_any(terms)] = NO_VOLUME
    return outcome


def _topology_keys(csi_nodes: Catalog[CsiNode]) -> dict[tuple[str, str], tuple[str, ...]]:
    return {
        (csi_node.metadata.name, driver.name): driver.topology_keys or ()
        for csi_node in csi_nodes
        for driver in csi_node.spec.drivers or ()
    }


def _zonal_drivers(csi_nodes: Catalog[CsiNode]) -> set[str]:
    return {driver for (_, driver), keys in csi_nodes.derived(_topology_keys).items() if keys}


def bound_before_scheduling(class_name: str) -> str:
    return (
        f"claims of storage class {class_name or '(none)'} are bound before scheduling, "
        "so where their volumes can be used is not known"
    )


def may_be_zonal(storage_class: StorageClass, snapshot: Snapshot) -> bool:
    """Whether a new volume of the class may be out of some nodes' reach."""
    return (
        not storage_class.provisions
        or bool(storage_class.allowed_topologies)
        or storage_class.provisioner in MIGRATED_DRIVERS
        or storage_class.provisioner in snapshot[CSI_NODES].derived(_zonal_drivers)
    )


def new_volume_labels(state: CycleState, claims: list[Unbound], node: int) -> tuple[tuple[str, str], ...] | None:
    """The labels that a CSI provisioner would tie volumes made for this node to. None for any other provisioner."""
    meta, registered = state.nodes.objects[node].metadata, state.snapshot[CSI_NODES].derived(_topology_keys)
    keys: set[str] = set()
    for storage_class in (unbound.storage_class for unbound in claims if unbound.storage_class.provisions):
        if (own := registered.get((original_of(meta.name), storage_class.provisioner))) is None:
            return None
        keys.update(own)
    return tuple((key, meta.labels[key]) for key in sorted(keys) if key in meta.labels)


class PVTopology:
    """Divides the nodes into node groups: the nodes of one reach the same free PVs, and provisioning goes alike there.

    With free PVs in zones a and b, and a class that provisions only in b, there are three groups: zone a, zone b and
    the rest. Claims are then matched to PVs once per group, and not once per node.
    """

    def __init__(self, state: CycleState, claims: list[Unbound]) -> None:
        self.claims = sorted(claims, key=lambda unbound: unbound.claim.spec.size)
        self.budget = state.budget
        suitable = [suitable_volumes(state, claim) for claim in self.claims]
        distinct = {volume.metadata.name: volume for volumes in suitable for volume in volumes}
        self.volumes = sorted(distinct.values(), key=lambda volume: (volume.size, volume.metadata.name))
        self.suits = [{volume.metadata.name for volume in volumes} for volumes in suitable]
        by_affinity: dict[bytes, list[int]] = {}  # volumes with the same node affinity
        for index, volume in enumerate(self.volumes):
            by_affinity.setdefault(pack(volume.spec.node_affinity), []).append(index)
        self._pv_sets = list(by_affinity.values())
        outcomes = [_provisioning(state, claim) for claim in self.claims]
        self._in_reach: dict[int, list[int]] = {}
        for number, pv_set in enumerate(self._pv_sets):
            rows = _rows_reached(state.nodes, self.volumes[pv_set[0]].spec.node_affinity.required)
            state.budget.spend(len(rows) // 200)
            for row in rows:
                self._in_reach.setdefault(row, []).append(number)
        reaches: dict[tuple[int, ...], int] = {(): 0}
        reach = np.zeros(len(state.nodes), np.int64)
        reach[list(self._in_reach)] = [reaches.setdefault(tuple(pvs), len(reaches)) for pvs in self._in_reach.values()]
        self.members, self.node_group = cells_of([reach, *outcomes])
        self.provisioning: list[list[int]] = np.array(outcomes)[:, self.members].T.tolist()
        for claim, volumes in zip(self.claims, suitable, strict=True):
            _doubt_foreign_volumes(state, claim, volumes)

    def _sets_in_reach(self, group: int) -> list[int]:
        return self._in_reach.get(int(self.members[group]), [])

    def offers(self, group: int) -> list[int]:
        """The PVs that a node group reaches, smallest first."""
        return sorted(index for pv_set in self._sets_in_reach(group) for index in self._pv_sets[pv_set])

    def must_bind(self, group: int) -> bool:
        """Whether some claim cannot be provisioned there, and so needs a static PV."""
        return any(self.provisioning[group])

    def are_contested(self, groups: list[int]) -> bool:
        """Whether two of these node groups reach the same PV."""
        return max(Counter(pv_set for group in groups for pv_set in self._sets_in_reach(group)).values(), default=0) > 1


def _doubt_foreign_volumes(state: CycleState, claim: Unbound, volumes: list[PersistentVolume]) -> None:
    """Mark the answer as not exact if a PV has another driver than the claim's class.

    Attach limits count a claim under its class's driver until it is bound, and under the volume's after.
    """
    drivers = {volume.attachable.driver if volume.attachable else "" for volume in volumes}
    provisioner = claim.storage_class.provisioner
    if not (foreign := drivers - {provisioner}):
        return
    limited = attach_limits(state.snapshot).by_driver.keys()
    # The volume's own limit matters only to a later copy that brings the node a volume already counted under it.
    classes = {unbound.class_name for unbound in state.claims.unbound}
    if provisioner in limited or (foreign & limited and (not claim.per_copy or len(classes) > 1)):
        state.diagnostics.mark_inexact(
            "the pods may bind static volumes that count against a different attach limit than their storage class does"
        )


class FreePVs:
    """The static PVs that copies have not bound yet."""

    def __init__(self, pvs: PVTopology) -> None:
        self._pvs = pvs
        self._taken: set[int] = set()

    def _choices(self, group: int) -> Iterator[tuple[tuple[int, ...], int]]:
        """Yield, copy after copy, the volumes that it would bind and its outcome.

        Each is taken once the next is asked for.
        """
        pvs = self._pvs
        offers = pvs.offers(group)
        pvs.budget.spend(len(offers) // 200)
        queues = [
            [index for index in reversed(offers) if pvs.volumes[index].metadata.name in suits] for suits in pvs.suits
        ]
        while True:
            chosen: list[int] = []
            outcome = OK
            for queue, provisioning in zip(queues, pvs.provisioning[group], strict=True):
                while queue and (queue[-1] in self._taken or queue[-1] in chosen):
                    queue.pop()
                if queue:
                    chosen.append(queue.pop())
                else:
                    outcome = outcome or provisioning
            yield tuple(chosen), outcome
            self._taken.update(chosen)

    def pick(self, group: int) -> tuple[tuple[int, ...], int]:
        """The PVs that the next copy would bind, and its outcome. Nothing is taken."""
        return next(self._choices(group))

    def bind(self, group: int) -> Binding:
        """Take the PVs for one copy."""
        chosen, outcome = self.pick(group)
        if outcome:
            return Binding.FAILED
        self._taken.update(chosen)
        return Binding.STATIC if chosen else Binding.PROVISIONED

    def serve(self, group: int, wanted: int) -> tuple[int, int]:
        """Take volumes for up to so many copies: how many got theirs, and the outcome for one more."""
        for served, (chosen, outcome) in enumerate(self._choices(group)):
            if outcome or served == wanted:
                return served, outcome
            if not chosen:  # all are provisioned from here on
                break
        return wanted, OK
