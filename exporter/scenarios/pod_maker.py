"""Makes the pods that a workload's controller would, and their claims."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from exporter.admission.classes import storage_class_name
from exporter.cluster.columns import Ints
from exporter.cluster.new_pods import NewPods
from exporter.model.kinds import PVCS
from exporter.model.meta import Meta, Owner
from exporter.model.pod import Pod, PodMeta
from exporter.model.volumes import ClaimName, PersistentVolumeClaim, Volume
from exporter.probes.revisions import FRESH, NextPod
from exporter.scenarios.admitting import SharedAdmission
from exporter.scenarios.demands import Demands, check_size_of_scenario
from exporter.scenarios.selection import WorkloadKey


class Created:
    """What all the makers of a scenario add to."""

    def __init__(self, demands: Demands) -> None:
        self.demands = demands
        self.new_pods = NewPods(demands.snapshot.pods.table)
        self.new_claims: list[PersistentVolumeClaim] = []
        self.admit = SharedAdmission(demands.snapshot, demands.diagnostics)
        self.is_limited = True  # off while a workload is added whose growth has been limited already

    def check_size(self, further_pods: int) -> None:
        if self.is_limited:
            check_size_of_scenario(len(self.new_pods) + further_pods)


class PodMaker:
    """Adds rows for one template of one workload."""

    def __init__(self, created: Created, key: WorkloadKey, pods: list[NextPod], owner: str) -> None:
        self._created, self._key = created, key
        self.spec, self.refusal = created.admit(key, pods)
        self.refusal = self.refusal or pods[0].refusal
        kind, _, name = owner.partition("/")
        owners = (Owner(kind, name, controller=True),) if owner else ()
        self._meta = PodMeta("", key.namespace, pods[0].template.metadata.labels, owner_references=owners)
        if owner:
            created.demands.labels[key.namespace, owner] = key.label

    def rows(self, count: int) -> Ints:
        new_pods = self._created.new_pods
        self._created.check_size(count)
        if any(each.ephemeral for each in self.spec.volumes):
            return self._named(f"{self._key.name}-{FRESH}-{len(new_pods) + index}" for index in range(count))
        return self._noted(new_pods.add(Pod(self._meta, self.spec), count))

    def with_ordinals(self, ordinals: Sequence[int]) -> Ints:
        if not any(each.ephemeral for each in self.spec.volumes):
            return self.rows(len(ordinals))
        return self._named(f"{self._key.name}-{each}" for each in ordinals)

    def _named(self, names: Iterable[str]) -> Ints:
        """Pods that each have claims of their own."""
        rows: list[int] = []
        for name in names:
            spec = replace(self.spec, volumes=tuple(self._volume(each, name) for each in self.spec.volumes))
            rows += self._created.new_pods.add(Pod(replace(self._meta, name=name), spec))
        return self._noted(rows)

    def _volume(self, volume: Volume, pod_name: str) -> Volume:
        """A StatefulSet's claim that an earlier replica left is used again, wherever its volume is."""
        if not volume.ephemeral:
            return volume
        template, snapshot = volume.ephemeral.volume_claim_template, self._created.demands.snapshot
        kept_name = f"{template.metadata.name}-{pod_name}"
        if template.metadata.name and snapshot[PVCS].get(kept_name, self._key.namespace):
            return Volume(name=volume.name, persistent_volume_claim=ClaimName(kept_name))
        spec = replace(template.spec, storage_class_name=storage_class_name(template, snapshot))
        self._created.new_claims.append(
            PersistentVolumeClaim(Meta(f"{pod_name}-{volume.name}", self._key.namespace), spec)
        )
        return volume

    def _noted(self, rows: Sequence[int]) -> Ints:
        if self.refusal:
            self._created.demands.refusals.update(dict.fromkeys(rows, self.refusal))
        if not self._meta.owner_references:
            self._created.demands.pod_names.update(dict.fromkeys(rows, self._key.name))
        return np.array(rows, np.int64)
