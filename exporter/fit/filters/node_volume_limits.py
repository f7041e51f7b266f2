"""NodeVolumeLimits: how many volumes of each CSI driver a node can attach."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from exporter.cluster.attachments import attach_limits, attachments_of
from exporter.cluster.columns import UNLIMITED, Ints
from exporter.cluster.occupancy import Occupancy
from exporter.fit.rules import PerNode, Reason, Rule
from exporter.fit.scene import Scene
from exporter.model.kinds import ATTACHMENTS, CLAIMS, CSI_NODES, VOLUMES
from exporter.model.volumes import Attachable

TOO_MANY = Reason("VolumeLimit", "node(s) exceed max volume count")


def _wanted(scene: Scene) -> tuple[set[Attachable], Counter[Attachable]]:
    """The volumes that all copies share, and how many each copy adds."""
    claims = scene.claims
    shared = {each.attachable for each in claims.bound} | {each.migrated for each in scene.pod.spec.volumes}
    own: Counter[Attachable] = Counter()
    for each in claims.unbound:
        if each.storage_class.provisions:
            handle = "" if each.per_copy else f"{scene.pod.namespace}/{each.claim.metadata.name}"
            volume = Attachable.provisioned_by(each.storage_class.provisioner, handle)
            if each.per_copy:
                own[volume] += 1
            else:
                shared.add(volume)
    return {each for each in shared if each}, own


def rules(scene: Scene) -> Iterator[Rule]:
    return _rules(scene, scene.nominees)


def without_nominees(scene: Scene) -> Iterator[Rule]:
    """A node must pass without its nominated pods too, and then a volume that only they use is not free."""
    return _rules(scene, None) if scene.nominees else iter(())


def _rules(scene: Scene, nominees: Occupancy | None) -> Iterator[Rule]:
    if not scene.pod.spec.volumes:
        return
    shared, own = _wanted(scene)
    if not (shared or own) or not scene.findings.needs(CSI_NODES):
        return
    limits = attach_limits(scene.snapshot)
    for driver in sorted({volume.driver for volume in (*shared, *own)} & limits.by_driver.keys()):
        for kind in (ATTACHMENTS, CLAIMS, VOLUMES):
            scene.findings.needs(kind)
        attached = attachments_of(scene.snapshot, nominees)
        first, released, each = (np.zeros(len(scene.nodes), np.int64) for _ in range(3))
        for volume in (volume for volume in shared if volume.driver == driver):
            is_new = limits.counted_on(volume) & ~attached.used_on(volume)
            first += is_new
            released += is_new & attached.left_on(volume)  # counted twice until a pod there uses it
        for volume, count in own.items():
            if volume.driver == driver:
                each += limits.counted_on(volume) * count
        limit, taken = limits.by_driver[driver], attached.count(driver)
        spare = limit - taken - first
        most = np.where(each > 0, (spare + released) // np.maximum(each, 1), UNLIMITED)
        most[(first + each > 0) & (spare < each)] = 0

        def describe(node: int, driver: str = driver, taken: Ints = taken) -> str:
            return f"{taken[node]} of {limits.by_driver[driver][node]} {driver} attachments in use before any copy"

        yield PerNode(TOO_MANY, most, describe)
