"""Each flavor's quota against what its nodes can hold. Kueue admits by quota alone, so an excess starts no pods."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NONE, Ints, Mask, sum_by
from exporter.cluster.pods import DAEMON, STATIC, LabelSet
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds, kueue
from exporter.model.requests import is_extended
from exporter.model.selectors import equalities
from exporter.pools.addable import Addable, Scaling, addable_with_labels
from exporter.pools.typed_nodes import MOST_UNITS
from exporter.pools.unusable import out_of_service
from exporter.queues.kueue import has_kueue, kueue_of, unreadable_of_kueue
from exporter.queues.quota_tree import FlavorResource, quotas_in

# A quota that is so many times what the nodes hold was not meant as a limit: of a side resource, and of any.
_BOUNDLESS_SIDE, _BOUNDLESS = 10, 100
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_KUEUES_LABELS = b"kueue.x-k8s.io/"


class Verdict(StrEnum):
    FITS = "Fits"
    FITS_AFTER_GROWTH = "FitsAfterGrowth"
    EXCEEDS = "Exceeds"
    UNKNOWN = "Unknown"  # it exceeds today's nodes, and it is not known how many an autoscaler may add
    NO_LIMIT = "NoLimit"
    NOT_OFFERED = "NotOffered"  # by any node, so Kueue may derive it from other resources or from devices


class FlavorRoom(NamedTuple):
    """One resource of a flavor, or of several that share nodes. Amounts are in the scheduler's units."""

    flavors: tuple[str, ...]
    resource: str
    nodes: int
    quota: int
    allocatable: int
    room: int  # what Kueue's jobs can have of the allocatable amount
    addable: Addable
    shares_with: tuple[str, ...] = ()  # flavors that have quota for the same resource of some of these nodes
    verdict: Verdict = Verdict.FITS

    @property
    def can_add(self) -> float | None:
        return None if self.addable.amounts is None else self.addable.amounts[self.resource]

    @property
    def most(self) -> float:
        return self.room + (self.can_add or 0)

    @property
    def excess(self) -> int:
        """The quota that no node could hold, even after the growth that is known."""
        return int(max(0, self.quota - self.most))

    @property
    def ratio(self) -> float:
        return self.quota / self.most if self.most else math.inf


class FlavorRooms(NamedTuple):
    rows: Sequence[FlavorRoom] = ()
    missing: Sequence[str] = ()  # flavors that have quota, and no ResourceFlavor
    doubt: str | None = None


def _pods_outside_kueue(snapshot: Snapshot) -> Ints:
    """Return the pods on nodes that no Workload stands for. A job would preempt placeholders, so they are left out."""
    holding = [job for jobs in kueue_of(snapshot).holding.values() for job in jobs]
    owners = {(job.namespace, f"{job.owner.kind}/{job.owner.name}") for job in holding if job.owner}
    # An operator names the Jobs and other objects between it and its pods after its own object.
    stems = {(job.namespace, job.owner.name) for job in holding if job.owner and "." in job.owner.api_version}

    def is_kueues(pods: LabelSet) -> bool:
        if _KUEUES_LABELS in pods.packed or (pods.namespace, pods.owner) in owners:
            return True
        kind, _, name = pods.owner.partition("/")
        while name and stems and (kind == "Job" or pods.owner_group):
            if (pods.namespace, name) in stems:
                return True
            name = name.rpartition("-")[0]
        return False

    table = snapshot.pods.table
    is_outside = (snapshot.pods.node != NONE) & ((table.priority >= 0) | (table.flags & (DAEMON | STATIC) != 0))
    is_outside[table.labelled([number for number, one in enumerate(table.label_sets) if one and is_kueues(one)])] = 0
    return np.flatnonzero(is_outside)


def _nodes_of(flavor: kueue.ResourceFlavorSpec, snapshot: Snapshot) -> Mask:
    """A job may tolerate any other taint, but a flavor without labels is not meant for the control plane."""
    nodes = snapshot.nodes.matching(equalities(flavor.node_labels))
    return nodes if flavor.node_labels else nodes & ~snapshot.nodes.tainted_with((_CONTROL_PLANE,))


def _sharing_sets(masks: Mapping[str, Mask]) -> tuple[dict[str, tuple[str, ...]], list[tuple[str, ...]]]:
    """Return the flavors with which each shares nodes, and the sets whose quotas may together be too large.

    Those are a flavor with the flavors that lie within it, and all flavors that shared nodes connect.
    """
    names, nodes = np.array(list(masks)), np.array(list(masks.values()), np.float32)
    common = nodes @ nodes.T
    overlaps, within = common > 0, (common > 0) & (common == common.diagonal())
    connected = overlaps
    while not np.array_equal(connected, further := connected.astype(np.float32) @ connected > 0):
        connected = further
    sets = dict.fromkeys(tuple(names[row].tolist()) for row in (*within, *connected) if row.sum() > 1)
    others = overlaps & ~np.eye(len(names), dtype=np.bool_)
    return {name: tuple(names[row].tolist()) for name, row in zip(masks, others, strict=True)}, list(sets)


class _Comparison:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._flavors = snapshot, kueue_of(snapshot).flavors
        self._quotas, self._beside_devices = Counter[FlavorResource](), set[str]()
        of_cohorts = (quotas_in(cohort.spec.resource_groups) for cohort in snapshot[kinds.COHORTS])
        for own in (*(queue.quotas for queue in kueue_of(snapshot).queues.values()), *of_cohorts):
            quotas = {key: quota.nominal for key, quota in own.items()}
            self._quotas.update(quotas)
            if any(amount and is_extended(resource) for (_, resource), amount in quotas.items()):
                self._beside_devices.update(flavor for flavor, _ in quotas)
        named = {flavor for flavor, _ in self._quotas}
        self.missing = sorted(named - self._flavors.keys())
        self._nodes = {name: _nodes_of(self._flavors[name], snapshot) for name in sorted(named & self._flavors.keys())}
        self._outside, self._is_out = _pods_outside_kueue(snapshot), out_of_service(snapshot.nodes)

    def _room(self, resource: str, allocatable: Ints) -> Ints:
        """Return each node's room for jobs. A node that is out of service holds only those that it has."""
        pods, rows = self._snapshot.pods, self._outside
        outside = sum_by(pods.node[rows], np.minimum(pods.held(resource, rows), MOST_UNITS), len(allocatable))
        usable = np.where(self._is_out, np.minimum(pods.used(resource), allocatable), allocatable)
        return np.maximum(usable - outside, 0)

    def _of_resource(self, resource: str) -> Iterator[FlavorRoom]:
        snapshot = self._snapshot
        allocatable = np.clip(snapshot.nodes.allocatable(resource), 0, MOST_UNITS)
        room = self._room(resource, allocatable)

        def row(flavors: tuple[str, ...], shares_with: tuple[str, ...] = ()) -> FlavorRoom:
            nodes = np.any([self._nodes[name] for name in flavors], axis=0)
            labels = [self._flavors[name].node_labels for name in flavors]
            quota, addable = (
                sum(self._quotas[name, resource] for name in flavors),
                addable_with_labels(labels, resource, snapshot),
            )
            sums = int(allocatable[nodes].sum()), int(room[nodes].sum())
            return FlavorRoom(flavors, resource, int(nodes.sum()), quota, *sums, addable, shares_with)

        masks = {name: nodes & (allocatable > 0) for name, nodes in self._nodes.items() if self._quotas[name, resource]}
        shares, sets = _sharing_sets(masks)
        yield from (row((name,), shares[name]) for name in masks)
        yield from map(row, sets)

    def _verdict(self, row: FlavorRoom, tightest: float) -> Verdict:
        """`tightest` is the least ratio among the resources of the flavor."""
        if row.quota <= row.room:
            return Verdict.FITS
        if not row.excess:
            return Verdict.FITS_AFTER_GROWTH
        is_side = not is_extended(row.resource) and (
            tightest < _BOUNDLESS_SIDE or not self._beside_devices.isdisjoint(row.flavors)
        )
        # Other pods may fill the nodes, which says nothing of what the quota was meant to be.
        whole = row.allocatable + (row.can_add or 0)
        if whole and row.quota >= whole * (_BOUNDLESS_SIDE if is_side else _BOUNDLESS):
            return Verdict.NO_LIMIT
        if row.addable.scaling in (Scaling.UNKNOWN, Scaling.BLOCKED):  # a stuck pool may well grow again
            return Verdict.UNKNOWN
        is_offered = not row.nodes or whole or self._snapshot.nodes.allocatable(row.resource).any()
        return Verdict.EXCEEDS if is_offered else Verdict.NOT_OFFERED

    def rows(self) -> list[FlavorRoom]:
        """Several flavors get a row only where together they exceed their nodes by more than they do one by one."""
        resources = {resource for (name, resource), quota in self._quotas.items() if quota and name in self._nodes}
        rows = [row for resource in sorted(resources) for row in self._of_resource(resource)]
        tightest = defaultdict[tuple[str, ...], float](lambda: math.inf)
        for row in rows:
            tightest[row.flavors] = min(tightest[row.flavors], row.ratio)
        rows = [row._replace(verdict=self._verdict(row, tightest[row.flavors])) for row in rows]
        single = {(row.flavors[0], row.resource): row for row in rows if len(row.flavors) == 1}

        def says_more(row: FlavorRoom) -> bool:
            parts = [single[name, row.resource] for name in row.flavors]
            is_limited = all(part.verdict is not Verdict.NO_LIMIT for part in parts)
            return is_limited and row.excess > sum(part.excess for part in parts)

        joint = [row for row in rows if len(row.flavors) > 1 and says_more(row)]
        return sorted([*single.values(), *joint], key=lambda row: (len(row.flavors), row.flavors))


def flavor_rooms(snapshot: Snapshot) -> FlavorRooms:
    """Compare every flavor's nominal quota, over all ClusterQueues and Cohorts, with its nodes."""
    doubt = unreadable_of_kueue(snapshot)
    if not has_kueue(snapshot) or any(kind in snapshot.unreadable for kind in kinds.KUEUE_KINDS):
        return FlavorRooms(doubt=doubt)
    comparison = _Comparison(snapshot)
    return FlavorRooms(comparison.rows(), comparison.missing, doubt)
