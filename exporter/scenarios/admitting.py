"""Admission for thousands of workloads. Those that differ only in their names share one pass through the chain."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from exporter.admission.chain import Admitted, admit
from exporter.admission.defaults import SpecT, with_containers
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.namespace import ENFORCE
from exporter.cluster.columns import Memo
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import Budget
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.model.kinds import LIMIT_RANGES, NAMESPACES
from exporter.model.meta import pack, unpack
from exporter.model.objects import ADMISSION_ANNOTATIONS, Namespace
from exporter.model.pod import PodSpec, Template
from exporter.model.requests import effective_requests
from exporter.probes.revisions import NextPod
from exporter.probes.template import check_spec
from exporter.scenarios.selection import WorkloadKey

MAX_DOUBTS = 20


class StoredPod(NamedTuple):
    """The pod as the API server would store it."""

    spec: PodSpec
    refusal: str | None


def _anonymous(spec: SpecT, aliases: dict[str, str]) -> SpecT:
    return with_containers(spec, lambda each: replace(each, name=aliases[each.name]) if each.name in aliases else each)


class SharedAdmission:
    def __init__(self, snapshot: Snapshot, diagnostics: Diagnostics) -> None:
        self._snapshot = snapshot
        self._diagnostics = diagnostics
        self._policies: dict[str, bytes] = {}
        self._stored = Memo(2_048)

    def __call__(self, key: WorkloadKey, pods: Sequence[NextPod]) -> StoredPod:
        """The most demanding of the pods that the workload may get. Quota is left to the ledger."""
        template, siblings = pods[0].template, pods[0].siblings
        spec = template.spec
        affinity = spec.affinity
        names_pods = (
            spec.topology_spread_constraints or affinity.pod_affinity.required or affinity.pod_anti_affinity.required
        )
        if pods[1:] or names_pods:
            return self._admit(key, pods)
        aliases = {each.name: f"({index})" for index, each in enumerate(spec.containers + spec.init_containers)}
        if len(aliases) < len(spec.containers + spec.init_containers):
            return self._admit(key, pods)
        alike = [(_anonymous(each.spec, aliases), each.revision.value) for each in siblings]
        identity = self._policy(key.namespace), pack((_anonymous(spec, aliases), alike))
        stored = self._stored.get(identity, lambda: self._admit(key, pods))
        return self._admit(key, pods) if stored.refusal else stored  # its words name the workload's own containers

    def _policy(self, name: str) -> bytes:
        """All that admission reads of a namespace."""
        if name not in self._policies:
            meta = (self._snapshot[NAMESPACES].get(name) or Namespace()).metadata
            annotations = [meta.annotations.get(key) for key in sorted(ADMISSION_ANNOTATIONS)]
            ranges = [each.spec for each in self._snapshot[LIMIT_RANGES].in_namespace(name)]
            self._policies[name] = pack((annotations, meta.labels.get(ENFORCE), meta.deletion_timestamp, ranges))
        return self._policies[name]

    def _admit(self, key: WorkloadKey, pods: Sequence[NextPod]) -> StoredPod:
        found = []
        for pod in pods:
            check_spec(pod.template.spec, f"{key.kind} {key.namespace}/{key.name}: template.spec")
            meta = replace(pod.template.metadata, name=key.name, namespace=key.namespace)
            inside = Diagnostics(self._snapshot.unreadable)
            found += admit(Template(meta, pod.template.spec), self._snapshot, inside, pod.siblings)
        admitted = min(found, key=lambda each: self._room(key, each)) if found[1:] else found[0]
        for doubt in admitted.diagnostics.doubts:
            if doubt not in admitted.diagnostics.cautious and len(self._diagnostics.doubts) < MAX_DOUBTS:
                self._diagnostics.mark_inexact(f"{key.namespace}/{key.label}: {doubt}")
        return StoredPod(unpack(pack(admitted.spec), PodSpec), admitted.refusal)

    def _room(self, key: WorkloadKey, admitted: Admitted) -> int:
        pod = Candidate(key.namespace, admitted.labels, admitted.spec, effective_requests(admitted.spec))
        return -1 if admitted.refusal else Fit(CycleState(self._snapshot, pod, Diagnostics(), Budget())).total()
