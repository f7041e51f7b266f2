"""Reserves rows for the pods that a workload's controller would create, and makes their claims."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from exporter.admission.classes import storage_class_name
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.quota import NamespaceQuotas
from exporter.cluster.columns import NO_ROWS, Ints, Memo
from exporter.cluster.new_pods import NewPods
from exporter.cluster.snapshot import Snapshot
from exporter.cluster.what_if import WhatIf
from exporter.fit.budget import Budget
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.model.kinds import PVCS
from exporter.model.meta import Annotations, Meta, Owner, pack, unpack
from exporter.model.pod import NodeAffinity, Pod, PodMeta, PodSpec, TemplateSpec
from exporter.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from exporter.model.volumes import ClaimName, PersistentVolumeClaim, Volume
from exporter.trials.demands import Demands, check_size_of_scenario
from exporter.workloads.admitted import AdmittedPod
from exporter.workloads.naming import WorkloadKey
from exporter.workloads.revisions import FRESH
from exporter.workloads.running_pods import claims_of

_MAX_DOUBTS = 20


class NewObjects:
    """The pods and claims that a scenario adds to the cluster."""

    def __init__(self, demands: Demands) -> None:
        self.demands = demands
        self.pods = NewPods(demands.snapshot.pods.table)
        self.claims: list[PersistentVolumeClaim] = []
        self._quotas = Memo()
        self.is_limited = True  # off while a workload is added whose growth has been limited already

    def quotas(self, namespace: str) -> NamespaceQuotas:
        return self._quotas.get(namespace, lambda: NamespaceQuotas(namespace, self.demands.snapshot))

    def add_to(self, what_if: WhatIf) -> None:
        if self.claims:
            what_if.create(PVCS, self.claims)
        if len(self.pods):
            what_if.take_in(self.pods)

    def check_size(self, further_pods: int) -> None:
        if self.is_limited:
            check_size_of_scenario(len(self.pods) + further_pods)


def _without_node_name(spec: PodSpec) -> PodSpec:
    """Turn a template's nodeName into a node affinity, so that its pods have that one node to go to."""
    if not spec.node_name:
        return spec
    term = NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (spec.node_name,)),))
    affinity = replace(spec.affinity, node_affinity=NodeAffinity(NodeSelector((term,))))
    return replace(spec, node_name="", affinity=affinity)


def _room_for(pod: AdmittedPod, namespace: str, snapshot: Snapshot) -> int:
    return -1 if pod.refusal else Fit(CycleState(snapshot, pod.candidate(namespace), Diagnostics(), Budget())).total()


class PodMaker:
    """The PodFactory for one template of one workload. Of several pods that it may get, it takes the most demanding."""

    def __init__(
        self,
        new: NewObjects,
        key: WorkloadKey,
        pods: Sequence[AdmittedPod],
        present_owner: str = "",
        *,
        tells_doubts: bool = True,
        changed: Callable[[TemplateSpec], TemplateSpec] | None = None,
        volcano_group: str = "",
    ) -> None:
        """`present_owner` is the controller of the workload's pods, for a template whose own is not known by name.

        `changed` is what a queue does to the pod.
        """
        self._new, self._key, demands = new, key, new.demands
        admitted = min(pods, key=lambda pod: _room_for(pod, key.namespace, demands.snapshot)) if pods[1:] else pods[0]
        most_doubts = max(0, _MAX_DOUBTS - len(demands.diagnostics.doubts)) if tells_doubts else 0
        for doubt in admitted.diagnostics.open_doubts[:most_doubts]:
            demands.diagnostics.mark_inexact(f"{key.namespace}/{key.label}: {doubt}")
        pod = admitted.candidate(key.namespace)
        self.spec, self.refusal = (
            _without_node_name(
                unpack(pack(changed(unpack(pack(pod.spec), TemplateSpec)) if changed else pod.spec), PodSpec)
            ),
            admitted.refusal,
        )
        # Only a quota's refusal names a container. Without the names, thousands of workloads share a few shapes.
        if (
            admitted.charge
            and not demands.keeps_container_names
            and new.quotas(key.namespace).lacks_nothing(admitted.charge)
        ):
            self.spec = replace(self.spec, containers=tuple(replace(named, name="") for named in self.spec.containers))
        owner = (present_owner or f"{pod.owner}{key.name}-{FRESH}") if pod.owner.endswith("/") else pod.owner
        kind, _, name = owner.partition("/")
        owners = (Owner(kind, name, controller=True),) if owner else ()
        self._meta = PodMeta("", key.namespace, pod.labels, Annotations(volcano_group=volcano_group), owners)
        if owner:
            demands.keys.setdefault((key.namespace, owner), key)

    def rows(self, count: int) -> Ints:
        self._new.check_size(count)
        if any(volume.ephemeral for volume in self.spec.volumes):
            return self._named(f"{self._key.name}-{FRESH}-{len(self._new.pods) + index}" for index in range(count))
        return self._noted(self._new.pods.add(Pod(self._meta, self.spec), count))

    def with_ordinals(self, ordinals: Sequence[int]) -> Ints:
        has_claims = any(volume.ephemeral for volume in self.spec.volumes)
        names = (f"{self._key.name}-{ordinal}" for ordinal in ordinals)
        rows = self._named(names) if has_claims else self.rows(len(ordinals))
        self._new.demands.ordinals.update(zip(rows.tolist(), ordinals, strict=True))
        return rows

    def on_nodes(self, names: Sequence[str]) -> Ints:
        rows = self.rows(len(names))
        self._new.demands.homes.update(zip(rows.tolist(), names, strict=True))
        return rows

    def in_place_of(self, rows: Ints) -> Ints:
        """Reserve a row for each pod's replacement, which mounts that pod's claims instead of new ones."""
        table, made = self._new.demands.snapshot.pods.table, [NO_ROWS]
        others = [volume for volume in self.spec.volumes if not (volume.ephemeral or volume.persistent_volume_claim)]
        for row in rows.tolist():
            if own := [Volume(name=name, persistent_volume_claim=ClaimName(name)) for name in claims_of(table, row)]:
                made.append(
                    self._noted(self._new.pods.add(Pod(self._meta, replace(self.spec, volumes=(*others, *own)))))
                )
            else:
                made.append(self.rows(1))
        return np.concatenate(made)

    def _named(self, names: Iterable[str]) -> Ints:
        """Reserve rows for pods that each have claims of their own."""
        rows: list[int] = []
        for name in names:
            spec = replace(self.spec, volumes=tuple(self._volume(volume, name) for volume in self.spec.volumes))
            rows += self._new.pods.add(Pod(replace(self._meta, name=name), spec))
        return self._noted(rows)

    def _volume(self, volume: Volume, pod_name: str) -> Volume:
        """Give a pod its claim. A claim that an earlier replica of a StatefulSet left is used again."""
        if not volume.ephemeral:
            return volume
        template, snapshot = volume.ephemeral.volume_claim_template, self._new.demands.snapshot
        kept_name = f"{template.metadata.name}-{pod_name}"
        if template.metadata.name and snapshot[PVCS].get(kept_name, self._key.namespace):
            return Volume(name=volume.name, persistent_volume_claim=ClaimName(kept_name))
        spec = replace(template.spec, storage_class_name=storage_class_name(template, snapshot))
        self._new.claims.append(PersistentVolumeClaim(Meta(f"{pod_name}-{volume.name}", self._key.namespace), spec))
        return volume

    def _noted(self, rows: Sequence[int]) -> Ints:
        if self.refusal:
            self._new.demands.refusals.update(dict.fromkeys(rows, self.refusal))
        if not self._meta.owner_references:
            self._new.demands.pod_names.update(dict.fromkeys(rows, self._key.name))
        return np.array(rows, np.int64)
