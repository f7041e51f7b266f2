"""Which devices are held, and by which claims and pods. A what-if changes a copy."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from exporter.cluster.catalog import Catalog
from exporter.cluster.columns import NONE, Ints
from exporter.cluster.devices.posing import DeviceHold, DeviceHolds
from exporter.cluster.devices.table import DeviceTable
from exporter.cluster.nodes import CLONE_MARK, NodeTable
from exporter.model.devices import AllocatedDevices, ResourceClaim
from exporter.model.meta import View
from exporter.model.quantity import ZERO
from exporter.model.selectors import NodeSelector

ClaimKey = tuple[str, str]  # namespace and name
Hold = tuple[str, DeviceHold]  # with the name of the device's node, or SHARED
ClaimUser = str | int  # a pod's name; or its row, once a what-if has bound it
SHARED = ""


class Allocation(NamedTuple):
    holds: tuple[Hold, ...]
    reach: NodeSelector | None  # None for every node
    users: frozenset[ClaimUser]


class _Allocated(View, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()


class _ClaimStatus(View, frozen=True):
    allocation: _Allocated = _Allocated()


class _ClaimResults(View, frozen=True):
    """All that is read of every claim whenever one changes."""

    status: _ClaimStatus = _ClaimStatus()


def _holds(devices: AllocatedDevices, table: DeviceTable) -> Iterator[Hold]:
    for allocated_device in devices.results:
        key = allocated_device.driver, allocated_device.pool
        if allocated_device.admin_access or (device := table.find(key, allocated_device.device)) is None:
            continue
        site = table.site_of_pool.get(key, SHARED)
        offset = device - table.starts.item(table.sites[site]) if site else device
        if allocated_device.share_id:
            names = (name for name, _ in table.traits[device].capacities)
            yield (
                site,
                DeviceHold(
                    offset, True, tuple(allocated_device.consumed_capacity.get(name, ZERO).milli for name in names)
                ),
            )
        else:
            yield site, DeviceHold(offset)


def _users(claim: ResourceClaim) -> frozenset[ClaimUser]:
    """What is not a pod never leaves. A claim that was made for a pod goes with it."""
    owner = claim.metadata.controller
    names = {
        consumer.name if consumer.resource == "pods" else f"{consumer.resource}/{consumer.name}"
        for consumer in claim.status.reserved_for
    }
    return frozenset(names or ([owner.name] if owner and owner.kind == "Pod" else []))


def _claims_by_user(claims: Catalog[ResourceClaim]) -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for claim in claims:
        for user in _users(claim) if claim.status.allocation else ():
            key = f"{claim.metadata.namespace}/{user}"
            found[key] = (*found.get(key, ()), claim.metadata.name)
    return found


class Holdings:
    """The holds at each site, with a digest of each so that nodes can be compared as numbers."""

    def __init__(self, claims: Catalog[ResourceClaim], table: DeviceTable) -> None:
        self.table = table
        listed: dict[str, list[DeviceHold]] = {}
        for claim_results in claims.as_view(_ClaimResults):
            for site, take in _holds(claim_results.status.allocation.devices, table):
                listed.setdefault(site, []).append(take)
        self._uses: dict[str, DeviceHolds] = {}
        self._digests = np.zeros(len(table.local) + 1, np.int64)
        self._of_clones: dict[str, int] = {}
        distinct: dict[DeviceHolds, DeviceHolds] = {}
        for site, takes in listed.items():
            self._set(site, distinct.setdefault(use := tuple(sorted(takes)), use))

    def at(self, site: str) -> DeviceHolds:
        return self._uses.get(site, ())

    def digests(self, nodes: NodeTable) -> Ints:
        """Per node, equal where the same local devices are held."""
        is_clone = nodes.column(
            "is clone", lambda table: np.array([CLONE_MARK in name for name in table.names], np.bool_)
        )
        digests: Ints = self._digests[self.table.site_rows(nodes)] * ~is_clone
        if self._of_clones:
            rows = nodes.rows(self._of_clones)
            digests[rows[rows != NONE]] = np.array(list(self._of_clones.values()), np.int64)[rows != NONE]
        return digests

    def copy(self) -> Holdings:
        other = copy.copy(self)
        other._uses, other._digests, other._of_clones = self._uses.copy(), self._digests.copy(), self._of_clones.copy()
        return other

    def add(self, holds: Iterable[Hold]) -> None:
        for site, take in holds:
            self._set(site, tuple(sorted((*self.at(site), take))))

    def remove(self, holds: Iterable[Hold]) -> None:
        for site, take in holds:
            position = (use := self.at(site)).index(take)
            self._set(site, use[:position] + use[position + 1 :])

    def _set(self, site: str, use: DeviceHolds) -> None:
        self._uses[site] = use
        if site in self.table.sites:
            self._digests[self.table.sites[site]] = hash(use) if use else 0
        elif site:
            self._of_clones[site] = hash(use) if use else 0


class Allocations:
    """The real claims' allocations, and what a what-if has made of them. Change only a `copy`."""

    def __init__(self, claims: Catalog[ResourceClaim], table: DeviceTable) -> None:
        self.table = table
        self.holdings = claims.derived(Holdings, table)
        self._claims = claims
        self._changed: dict[ClaimKey, Allocation | None] = {}
        self._of_row: dict[int, tuple[str, ...]] = {}  # the claims of each pod that has been moved

    def copy(self) -> Allocations:
        other = copy.copy(self)
        other.holdings, other._changed, other._of_row = self.holdings.copy(), self._changed.copy(), self._of_row.copy()
        return other

    def of(self, key: ClaimKey) -> Allocation | None:
        if key in self._changed:
            return self._changed[key]
        claim = self._claims.get(key[1], key[0])
        if not (claim and (found := claim.status.allocation)):
            return None
        return Allocation(tuple(_holds(found.devices, self.table)), found.node_selector, _users(claim))

    def release(self, key: ClaimKey) -> None:
        if allocation := self.of(key):
            self.holdings.remove(allocation.holds)
        self._changed[key] = None

    def allocate(self, key: ClaimKey, holds: tuple[Hold, ...], reach: NodeSelector | None) -> None:
        self.holdings.add(holds)
        self._changed[key] = Allocation(holds, reach, frozenset())

    def reserve(self, key: ClaimKey, row: int) -> None:
        if allocation := self.of(key):
            self._changed[key] = allocation._replace(users=allocation.users | {row})
            self._of_row[row] = (*self._of_row.get(row, ()), key[1])

    def let_go(self, row: int, namespace: str, pod_name: str) -> None:
        """Release a pod's claims. A claim is deallocated when its last pod has gone."""
        names = self._of_row.get(row)
        if names is None:
            names = self._claims.derived(_claims_by_user).get(f"{namespace}/{pod_name}", ()) if pod_name else ()
        self._of_row[row] = ()
        for name in names:
            if allocation := self.of(key := (namespace, name)):
                if users := allocation.users - {row, pod_name}:
                    self._changed[key] = allocation._replace(users=users)
                else:
                    self.release(key)
