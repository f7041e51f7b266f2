"""The pipeline's third step: an admitted pod is simulated, and the figures are gathered into an Answer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exporter.admission.chain import Admitted
from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NONE, UNLIMITED, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.fit.budget import Budget, OverBudgetError
from exporter.fit.candidate import Candidate
from exporter.fit.cycle_state import CycleState
from exporter.fit.engine import Fit
from exporter.fit.filters import PLUGINS, Plugin
from exporter.fit.filters.node_resources_fit import checked_requests, free_amounts
from exporter.fit.rules import Reason
from exporter.model.config import AUTOSCALER
from exporter.model.pod import Template
from exporter.model.requests import effective_requests
from exporter.pending.diagnosis import refused_rows
from exporter.pools.autoscaler import autoscaler_of
from exporter.pools.outlook import outlook_for
from exporter.pools.pools import pools_of
from exporter.pools.scalable import Scalable, Stop
from exporter.probes.answer import ADMISSION, QUOTA, Answer
from exporter.probes.headroom import Counted, Objection, objection_to, victims_below
from exporter.probes.resolve import Subject
from exporter.probes.scaling import NO_POOL_FOUND, notes_on, scaled
from exporter.probes.spec import Probe
from exporter.whatif.backlog import backlog_of
from exporter.whatif.preemption import fit_by_preempting

MAX_DOMAINS = 500


@dataclass(frozen=True)
class Premise:
    """A what-if that a question is asked of."""

    snapshot: Snapshot
    makes_room: bool = False
    doubts: Sequence[str] = ()


class Evaluation:
    """An admitted pod simulated on one snapshot. It keeps each node's figures, which an Answer is too small for."""

    def __init__(
        self,
        probe: Probe,
        template: Template,
        subject: Subject,
        admitted: Admitted,
        cluster: Snapshot,
        premise: Premise,
    ) -> None:
        self.probe = probe
        self.template = template
        self.admitted = admitted
        self._demand = subject.demand
        self._cluster = cluster
        self._diagnostics = admitted.diagnostics
        spec = admitted.spec
        self.pod = Candidate(
            probe.namespace, admitted.labels, spec, effective_requests(spec), *subject.owner_of(template)
        )
        self.snapshot = self._premise = premise.snapshot
        self.pools = pools_of(cluster)
        self._backlog = backlog_of(premise.snapshot)
        if premise.makes_room:
            ahead = self._backlog.ahead_of(spec.priority or 0)
            self.snapshot = self._backlog.placed(premise.snapshot, ahead, self._diagnostics)
            if placed := np.count_nonzero(self.snapshot.pods.node[ahead] != NONE):
                self._diagnostics.note(f"{placed} of {len(ahead)} Pending pod(s) take their room before any copy")
        self.fit = Fit(CycleState(self.snapshot, self.pod, self._diagnostics, Budget()), self._plugins())

    def _plugins(self) -> tuple[Plugin, ...]:
        return PLUGINS

    def _total(self, fit: Fit) -> int:
        return fit.total()

    def _objection(self, headroom: int, refused: Ints, counted: Counted) -> Objection | None:
        return objection_to(headroom, refused, self._cluster, self.snapshot, counted)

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
        names = dict.fromkeys(("cpu", "memory", *checked_requests(self.fit.state)))
        return {name: free_amounts(self.fit.state, name) for name in names}

    @cached_property
    def answer(self) -> Answer:
        allowance, fitting = self.admitted.allowance, int(self.copies.sum())
        self._warn_of_shared_claims()
        limited_by, message = self._limit(fitting)
        most = allowance.copies if allowance else UNLIMITED
        count_on = self._cluster.config.count_on if self.probe.spec.count_on is None else self.probe.spec.count_on
        priority, below = self.pod.spec.priority or 0, victims_below(count_on, self.pod)
        room, cleared = (fitting, self.snapshot) if below is None else self._preempting(below, fitting, asked=True)
        preempting = room if below == priority else max(room, self._preempting(priority, fitting, asked=False)[0])
        counted = Counted(room, cleared, cleared, cleared)
        growth = self._scaled(self.snapshot, fitting, asked=AUTOSCALER in count_on)
        if growth and AUTOSCALER in count_on:
            counted = growth if cleared is self.snapshot else self._scaled(cleared, room, asked=True) or counted
        headroom, refused = min(counted.instances, most), refused_rows(self._cluster, self._demand.rows)
        objection = self._objection(headroom, refused, counted) if len(refused) else None
        if objection and objection.is_unexplained:
            self._diagnostics.mark_inexact(str(objection))
        domains = {key: self._domains(key) for key in self.probe.spec.group_by}
        for key in self.probe.spec.survive:
            if not self.snapshot.nodes.topology(key).names:
                self._diagnostics.note(f"survive: no node has the label {key}, so there is no domain to lose")
        return Answer(
            fitting=fitting,
            quota=allowance.copies if allowance else None,
            preempting=min(preempting, most),
            at_most=0 if self.admitted.refusal else self.fit.at_most(),
            counted_on=headroom,
            count_on=count_on,
            scalable=growth.scalable if growth else None,
            is_lower_bound=counted.is_lower_bound,
            pending_pods=len(refused) if self.probe.spec.workload_ref else None,
            objection=objection,
            demand=self._demand,
            limited_by=limited_by,
            message=message,
            rejected=self._rejected(),
            requests=self.pod.requests,
            largest=self.fit.largest_requests(self.free),
            required=self._demand.required(counted.required_in),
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

    def _preempting(self, below: int, fitting: int, *, asked: bool) -> tuple[int, Snapshot]:
        """The count once pods of priority below this give way, and the what-if that it was made in.

        Every probe gets `preemptingInstances` unasked, so a doubt about that alone is a note, and leaves it exact.
        """
        if self.admitted.refusal:
            return 0, self.snapshot
        inside = Diagnostics(self.snapshot.unreadable)
        fit = fit_by_preempting(CycleState(self.snapshot, self.pod, inside, Budget()), below, self._backlog)
        total = self._total(fit) if fit else 0
        for doubt in inside.doubts:
            if asked:
                self._diagnostics.mark_inexact(doubt)
            elif doubt not in self._diagnostics.doubts:
                self._diagnostics.note(f"the count with preemption is not exact: {doubt}")
        return (total, fit.state.snapshot) if fit and total >= fitting else (fitting, self.snapshot)

    def _scaled(self, snapshot: Snapshot, today: int, *, asked: bool) -> Counted | None:
        """Like preemption it comes unasked, and then leaves the answer exact, and in place if it is too complex."""
        if not (self.pools.are_visible or (asked and self.pools.all)):
            if asked:
                self._diagnostics.note(NO_POOL_FOUND)
            return None
        if self.admitted.refusal:
            return Counted(0, snapshot, snapshot, snapshot, Scalable(0, (Stop(ADMISSION.label),)))
        inside = Diagnostics(snapshot.unreadable)
        autoscaler = autoscaler_of(self.pools, self._premise)
        ahead = self._backlog.ahead_of(self.pod.spec.priority or 0)
        outlook = outlook_for(autoscaler, snapshot, self._backlog, ahead)
        try:
            scalable, required_in = scaled(CycleState(snapshot, self.pod, inside, Budget()), today, outlook)
        except OverBudgetError as error:
            if asked:
                raise
            self._diagnostics.note(f"there is no count with grown pools, as {error}")
            return None
        for doubt in inside.doubts if asked else ():
            self._diagnostics.mark_inexact(doubt)
        for note in notes_on(scalable):
            self._diagnostics.note(note)
        if self._diagnostics.doubts:
            scalable = replace(scalable, is_estimate=True)
        if allowance := self.admitted.allowance:
            scalable = scalable.capped(allowance.copies, QUOTA.label)
        return Counted(scalable.instances, snapshot, outlook.snapshot, required_in, scalable)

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
