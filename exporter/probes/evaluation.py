"""The pipeline for one probe: resolve, admit, simulate. Publishing starts from the Answer that comes out."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import numpy as np

from exporter.admission.chain import Admitted, admit
from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import Budget
from exporter.fit.cycle_state import Candidate, CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters.node_resources_fit import free_amounts
from exporter.fit.rules import Reason
from exporter.model.requests import effective_requests
from exporter.probes.answer import ADMISSION, QUOTA, Answer
from exporter.probes.resolve import Subject, resolve
from exporter.probes.spec import Probe
from exporter.whatif.preemption import fit_by_preempting

MAX_DOMAINS = 500


def evaluate(probe: Probe, snapshot: Snapshot, what_if: Snapshot | None = None) -> Evaluation:
    """The pod is resolved and admitted in the real cluster, and counted in the what-if where there is one.

    Raises InputError where the probe has no answer.
    """
    diagnostics = Diagnostics(snapshot.unreadable)
    for kind, count in snapshot.undecodable.items():
        diagnostics.mark_inexact(f"{count} of the cluster's {kind.resource} could not be decoded")
    subject = resolve(probe, snapshot, diagnostics)
    admitted = admit(subject.template, snapshot, diagnostics)
    return Evaluation(probe, subject, admitted, what_if or snapshot, diagnostics)


class Evaluation:
    """An admitted pod simulated on one snapshot. It keeps each node's figures, which an Answer is too small for."""

    def __init__(
        self, probe: Probe, subject: Subject, admitted: Admitted, snapshot: Snapshot, diagnostics: Diagnostics
    ) -> None:
        self.probe = probe
        self.subject = subject
        self.admitted = admitted
        self.snapshot = snapshot
        self._diagnostics = diagnostics
        spec = admitted.spec
        self.pod = Candidate(probe.namespace, subject.template.metadata.labels, spec, effective_requests(spec))
        self.fit = Fit(CycleState(snapshot, self.pod, diagnostics, Budget()))

    @cached_property
    def copies(self) -> Ints:
        return (
            np.zeros(len(self.snapshot.nodes), np.int64)
            if self.admitted.refusal
            else self.fit.solution.placement.copies
        )

    @cached_property
    def free(self) -> dict[str, Ints]:
        """Per node, before any copy: cpu, memory and whatever else the pod asks for."""
        names = dict.fromkeys(("cpu", "memory", *self.pod.requests))
        return {name: free_amounts(self.fit.state, name) for name in names}

    @cached_property
    def answer(self) -> Answer:
        allowance, fitting = self.admitted.allowance, int(self.copies.sum())
        self._warn_of_shared_claims()
        limited_by, message = self._limit(fitting)
        preempting = max(fitting, self._preempting())
        domains = {key: self._domains(key) for key in self.probe.spec.group_by}
        for key in self.probe.spec.survive:
            if not self.snapshot.nodes.topology(key).names:
                self._diagnostics.note(f"survive: no node has the label {key}, so there is no domain to lose")
        return Answer(
            fitting=fitting,
            quota=allowance.copies if allowance else None,
            preempting=min(preempting, allowance.copies) if allowance else preempting,
            limited_by=limited_by,
            message=message,
            rejected=self._rejected(),
            requests=self.pod.requests,
            largest=self.fit.largest_requests(self.free),
            required=self.subject.required,
            domains=domains,
            node_names=self.snapshot.nodes.names,
            copies=self.copies.astype(np.min_scalar_type(self.copies.max(initial=0))),
            eligible=self.fit.eligible,
            pod=None if self.admitted.refusal else self.pod,
            doubts=tuple(self._diagnostics.doubts),
            notes=tuple(self._diagnostics.notes),
        )

    def _limit(self, fitting: int) -> tuple[Reason, str]:
        """What stops the next copy, and the words in which it would be refused."""
        refusal, allowance = self.admitted.refusal, self.admitted.allowance
        if refusal:
            return ADMISSION, refusal
        if allowance and allowance.copies <= fitting:
            return QUOTA, allowance.refusal
        return self.fit.limited_by, self.fit.message

    def _rejected(self) -> dict[tuple[str, str], int]:
        rejected: Counter[tuple[str, str]] = Counter()
        for reason, count in () if self.admitted.refusal else self.fit.rejected.items():
            rejected[reason.label, reason.resource] += count
        return dict(sorted(rejected.items()))

    def _warn_of_shared_claims(self) -> None:
        if self.admitted.refusal or self.fit.failure or not self.pod.spec.volumes:
            return
        pods = self.snapshot.pods
        for claim in self.fit.state.claims.shared:
            if set(claim.spec.access_modes) == {"ReadWriteOnce"}:
                name = claim.metadata.name
                users = [row for row, _ in pods.table.volume_users.get(("claim", self.probe.namespace, name), ())]
                if np.count_nonzero(self.copies + pods.count(users)) > 1 and self.copies.any():
                    self._diagnostics.note(
                        f"claim {name} is ReadWriteOnce: the scheduler would put its pods on several nodes, "
                        "where all but one node's may fail to attach it"
                    )

    def _preempting(self) -> int:
        """Every probe gets this figure unasked, so a doubt about it alone is a note and leaves the count exact."""
        if self.admitted.refusal or self.admitted.spec.preemption_policy == "Never":
            return 0
        inside = Diagnostics(self.snapshot.unreadable)
        fit = fit_by_preempting(CycleState(self.snapshot, self.pod, inside, Budget()))
        total = fit.total() if fit else 0
        for doubt in inside.doubts:
            if doubt not in self._diagnostics.doubts:
                self._diagnostics.note(f"the count with preemption is not exact: {doubt}")
        return total

    def _domains(self, key: str) -> dict[str, int]:
        topology = self.snapshot.nodes.topology(key)
        if len(topology.names) > MAX_DOMAINS:
            self._diagnostics.note(f"groupBy {key} has {len(topology.names)} domains, over the limit of {MAX_DOMAINS}")
            return {}
        *sums, unlabelled = topology.sum(self.copies).tolist()
        domains = dict(zip(topology.names, sums, strict=True))
        if not topology.labelled.all():
            domains[""] = domains.get("", 0) + unlabelled
        return dict(sorted(domains.items()))
