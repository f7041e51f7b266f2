"""NodeVolumeLimits: how many volumes of each CSI driver a node can attach."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from exporter.cluster.attachments import attach_limits, attachments_of, nodes_with_driver
from exporter.cluster.columns import UNLIMITED, Ints
from exporter.cluster.occupancy import Occupancy
from exporter.fit.cycle_state import CycleState
from exporter.fit.rules import NodeCap, NodeMask, Reason, Rule
from exporter.model.features import CSI_DRIVERS_OPT_IN, VOLUME_LIMIT_SCALING
from exporter.model.kinds import ATTACHMENTS, CSI_DRIVERS, CSI_NODES, PVCS, PVS
from exporter.model.volumes import Attachable

MAX_VOLUME_COUNT_EXCEEDED = Reason("VolumeLimit", "node(s) exceed max volume count")
REASONS = (MAX_VOLUME_COUNT_EXCEEDED,)
DRIVER_MISSING = "CSIDriverMissing"


def _wanted(state: CycleState) -> tuple[set[Attachable], Counter[Attachable]]:
    """The volumes that all copies share, and how many each copy adds."""
    claims = state.claims
    shared = {persistent_volume.attachable for persistent_volume in claims.bound} | {
        mounted.migrated for mounted in state.pod.spec.volumes
    }
    own: Counter[Attachable] = Counter()
    for unbound in claims.unbound:
        if unbound.storage_class.provisions:
            handle = "" if unbound.per_copy else f"{state.pod.namespace}/{unbound.claim.metadata.name}"
            volume = Attachable.provisioned_by(unbound.storage_class.provisioner, handle)
            if unbound.per_copy:
                own[volume] += 1
            else:
                shared.add(volume)
    return {attachable for attachable in shared if attachable}, own


def rules(state: CycleState) -> Iterator[Rule]:
    return _rules(state, state.nominees)


def without_nominees(state: CycleState) -> Iterator[Rule]:
    """Test the limits again without nominated pods. A volume that only they use is then not free."""
    return _rules(state, None) if state.nominees else iter(())


def _must_be_installed(state: CycleState, name: str) -> bool:
    version = state.snapshot.version
    if version.has(VOLUME_LIMIT_SCALING):
        state.diagnostics.require_kind(CSI_DRIVERS)
    if not version.allows(VOLUME_LIMIT_SCALING) or not (driver := state.snapshot[CSI_DRIVERS].get(name)):
        return False
    is_for_all = version.has(VOLUME_LIMIT_SCALING) and not version.has(CSI_DRIVERS_OPT_IN)
    return is_for_all or driver.spec.prevent_pod_scheduling_if_missing


def _rules(state: CycleState, nominees: Occupancy | None) -> Iterator[Rule]:
    if not state.pod.spec.volumes:
        return
    shared, own = _wanted(state)
    if not (shared or own) or not state.diagnostics.require_kind(CSI_NODES):
        return
    limits = attach_limits(state.snapshot)
    drivers = sorted({volume.driver for volume in (*shared, *own)})
    for driver in drivers:
        if _must_be_installed(state, driver):
            missing = Reason(DRIVER_MISSING, f"{driver} CSI driver is not installed on the node")
            yield NodeMask(missing, nodes_with_driver(state.snapshot, driver))
    for driver in filter(limits.by_driver.__contains__, drivers):
        for kind in (ATTACHMENTS, PVCS, PVS):
            state.diagnostics.require_kind(kind)
        attached = attachments_of(state.snapshot, driver, nominees)
        first, released, per_copy = (np.zeros(len(state.nodes), np.int64) for _ in range(3))
        for volume in (volume for volume in shared if volume.driver == driver):
            is_new = limits.counted_on(volume.plugin) & ~attached.used_on(volume.handle)
            first += is_new
            released += is_new & attached.attached_on(volume.handle)  # counted twice until a pod there uses it
        for volume, count in own.items():
            if volume.driver == driver:
                per_copy += limits.counted_on(volume.plugin) * count
        limit, taken = limits.by_driver[driver], attached.count
        spare = limit - taken - first
        most = np.floor_divide(spare + released, per_copy, out=np.full_like(spare, UNLIMITED), where=per_copy > 0)
        most[(first + per_copy > 0) & (spare < per_copy)] = 0

        def describe(node: int, driver: str = driver, taken: Ints = taken) -> str:
            return f"{taken[node]} of {limits.by_driver[driver][node]} {driver} attachments are in use today"

        yield NodeCap(MAX_VOLUME_COUNT_EXCEEDED, most, describe)
