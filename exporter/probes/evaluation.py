"""Answers one probe from one snapshot."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from exporter.admission.chain import admit
from exporter.admission.diagnostics import Diagnostics
from exporter.admission.quota import Allowance, quota_allowance
from exporter.cluster.columns import Ints, Mask
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import Budget
from exporter.fit.cycle_state import Candidate, CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters.node_resources_fit import free_amounts
from exporter.fit.rules import Reason
from exporter.model.errors import InputError
from exporter.model.pod import Template
from exporter.model.requests import effective_requests
from exporter.probes.spec import Probe
from exporter.probes.template import check_spec
from exporter.probes.workloads import find_workload, next_pod, requirements_of

QUOTA = Reason("Quota", "")
ADMISSION = Reason("Admission", "")
MAX_DOMAINS = 500


@dataclass(frozen=True, eq=False)
class Answer:
    """Small enough to keep for thousands of probes, and free of the snapshot that it came from."""

    fitting: int
    quota: int | None
    preempting: int
    limited_by: Reason
    message: str
    rejected: dict[tuple[str, str], int]  # by reason and resource
    requests: dict[str, int]
    largest: dict[str, int]
    required: dict[str, int]  # by source
    domains: dict[str, dict[str, int]]  # by topology key, then domain
    node_names: list[str]
    copies: NDArray[np.unsignedinteger[Any]]
    eligible: Mask
    pod: Candidate | None  # None if admission refuses it
    doubts: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def instances(self) -> int:
        return self.within_quota(self.fitting)

    def within_quota(self, count: int) -> int:
        return count if self.quota is None else min(count, self.quota)

    @property
    def requirement(self) -> tuple[str, int] | None:
        """The largest requirement and its source."""
        return max(self.required.items(), key=lambda each: each[1], default=None)


class Evaluation:
    """Raises InputError where the probe has no answer."""

    def __init__(self, probe: Probe, snapshot: Snapshot, *, pod_node_selector: bool = False) -> None:
        if probe.problem:
            raise InputError(probe.problem)
        self.probe = probe
        self.snapshot = snapshot
        self.diagnostics = diagnostics = Diagnostics(snapshot.unreadable)
        self._required = {} if probe.spec.min_headroom is None else {"spec": probe.spec.min_headroom}
        for path in probe.spec.unknown_fields:
            diagnostics.note(f"{path} is not a field that this version knows, and was ignored")
        for kind, count in snapshot.undecodable.items():
            diagnostics.mark_inexact(f"{count} of the cluster's {kind.resource} could not be decoded")
        template = self._template()
        self.template = replace(
            template, metadata=replace(template.metadata, name=probe.name, namespace=probe.namespace)
        )
        admitted = admit(self.template, snapshot, diagnostics, pod_node_selector=pod_node_selector)
        self.spec, self.refusal = admitted.spec, admitted.refusal
        self.pod = Candidate(probe.namespace, template.metadata.labels, self.spec, effective_requests(self.spec))
        self.fit = Fit(CycleState(snapshot, self.pod, diagnostics, Budget()))
        self.allowance: Allowance | None = None
        if self.refusal:
            self.copies: Ints = np.zeros(len(snapshot.nodes), np.int64)
        else:
            self.allowance = quota_allowance(probe.namespace, self.spec, snapshot, diagnostics)
            self.copies = self.fit.solution.placement.copies
            self._warn_of_shared_claims()

    def _template(self) -> Template:
        spec = self.probe.spec
        if spec.template:
            return spec.template
        assert spec.workload_ref
        kind = spec.workload_ref.kind
        workload = spec.manifest or find_workload(spec.workload_ref, self.probe.namespace, self.snapshot)
        self._required |= requirements_of(kind, workload, self.snapshot, self.diagnostics)
        template = next_pod(kind, workload, self.snapshot, self.diagnostics)
        check_spec(template.spec, f"{kind} {workload.metadata.name}: template.spec")
        return template

    def _warn_of_shared_claims(self) -> None:
        if self.fit.failure or not self.spec.volumes:
            return
        pods = self.snapshot.pods
        for claim in self.fit.state.claims.shared:
            if set(claim.spec.access_modes) == {"ReadWriteOnce"}:
                name = claim.metadata.name
                users = [row for row, _ in pods.table.volume_users.get(("claim", self.probe.namespace, name), ())]
                if np.count_nonzero(self.copies + pods.count(users)) > 1 and self.copies.any():
                    self.diagnostics.note(
                        f"claim {name} is ReadWriteOnce: the scheduler would put its pods on several nodes, "
                        "where all but one node's may fail to attach it"
                    )

    def _preempting(self, fitting: int) -> int:
        may_preempt = not self.refusal and self.spec.preemption_policy != "Never"
        cleared = self.snapshot.evicting_below(self.spec.priority or 0) if may_preempt else None
        if cleared is None:
            return fitting
        return max(fitting, Fit(CycleState(cleared, self.pod, Diagnostics(cleared.unreadable), Budget())).total())

    def _domains(self, key: str) -> dict[str, int]:
        topology = self.snapshot.nodes.topology(key)
        if len(topology.names) > MAX_DOMAINS:
            self.diagnostics.note(f"groupBy {key} has {len(topology.names)} domains, over the limit of {MAX_DOMAINS}")
            return {}
        *sums, unlabelled = topology.sum(self.copies).tolist()
        domains = dict(zip(topology.names, sums, strict=True))
        if not topology.labelled.all():
            domains[""] = domains.get("", 0) + unlabelled
        return dict(sorted(domains.items()))

    @cached_property
    def free(self) -> dict[str, Ints]:
        """Per node, before any copy: cpu, memory and whatever else the pod asks for."""
        names = dict.fromkeys(("cpu", "memory", *self.pod.requests))
        return {name: free_amounts(self.fit.state, name) for name in names}

    @cached_property
    def answer(self) -> Answer:
        fit, allowance = self.fit, self.allowance
        fitting = int(self.copies.sum())
        rejected: Counter[tuple[str, str]] = Counter()
        if self.refusal:
            limited_by, message = ADMISSION, self.refusal
        else:
            for reason, count in fit.rejected.items():
                rejected[reason.label, reason.resource] += count
            if allowance and allowance.copies <= fitting:
                limited_by, message = QUOTA, allowance.refusal
            else:
                limited_by, message = fit.limited_by, fit.message
        preempting = self._preempting(fitting)
        domains = {key: self._domains(key) for key in self.probe.spec.group_by}
        for key in self.probe.spec.survive:
            if not self.snapshot.nodes.topology(key).names:
                self.diagnostics.note(f"survive: no node has the label {key}, so there is no domain to lose")
        return Answer(
            fitting=fitting,
            quota=allowance.copies if allowance else None,
            preempting=min(preempting, allowance.copies) if allowance else preempting,
            limited_by=limited_by,
            message=message,
            rejected=dict(sorted(rejected.items())),
            requests=self.pod.requests,
            largest=fit.largest_requests(self.free),
            required=self._required,
            domains=domains,
            node_names=self.snapshot.nodes.names,
            copies=self.copies.astype(np.min_scalar_type(self.copies.max(initial=0))),
            eligible=fit.eligible,
            pod=None if self.refusal else self.pod,
            doubts=tuple(self.diagnostics.doubts),
            notes=tuple(self.diagnostics.notes),
        )
