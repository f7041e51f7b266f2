"""Judges whether a set of nodes can be removed together."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from exporter.advice import removable_holds as holds
from exporter.advice.removable_data import EPHEMERAL_VOLUME, NodeBoundVolumes
from exporter.advice.removable_holds import Hold
from exporter.scenarios.evaluation import Plan
from exporter.trials.drain import evict_pods, evicted_from
from exporter.trials.failure import Failure, failure_of, worse
from exporter.trials.playing import Player
from exporter.trials.pool_limits import added_by_pool
from exporter.trials.start import TrialStart
from exporter.trials.trial import Trial
from exporter.trials.verdict import first_failure
from exporter.whatif.orders import PodOrder
from exporter.whatif.steps import Steps, finish
from exporter.workloads.naming import key_of_owner

_CONTROL_PLANE_KEYS = {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}  # of labels or taints


class HeadroomCheck(Protocol):
    """Compares the workloads' headroom at the end of a question with what they have without the removal."""

    @property
    def workloads(self) -> int: ...

    def hold(self, player: Player, *, in_any_order: bool) -> Hold | None: ...


class _RememberingPlayer(Player):
    """Plays the growth and the drains of the first two orders only once, since several checks start from their end."""

    def __init__(self, player: Player) -> None:
        super().__init__(player.start, player.disruptions, player.progress)
        self._ends: dict[int, tuple[Trial, Failure | None]] = {}

    def before_losses(self, order: PodOrder) -> Steps[tuple[Trial, Failure | None]]:
        end = self._ends.get(order.number) or (yield from super().before_losses(order))
        if order.number < 2:
            self._ends[order.number] = end
        return end


class RemovalJudge:
    """With a `headroom` check, a removal must also cost no Job, no persistent volume and no new node."""

    def __init__(self, plan: Plan, headroom: HeadroomCheck | None) -> None:
        self.plan, self._headroom = plan, headroom
        self.start = self._new_start()
        self.volumes = NodeBoundVolumes(self.start.snapshot)
        self.work = 0  # the pods that were moved and the workloads that were counted
        self._last: tuple[list[str], Player] | None = None
        self.with_all_nodes = self.end_without([])

    def _new_start(self) -> TrialStart:
        start = self.plan.start()
        start.infos.keep_more_candidates()
        return start

    def _player(self, names: Sequence[str]) -> Player:
        removed = sorted(names)
        if not (self._last and self._last[0] == removed and self._last[1].start is self.start):
            self._last = removed, _RememberingPlayer(self.plan.player(self.start, removed))
        return self._last[1]

    def end_without(self, names: Sequence[str]) -> Trial:
        """Return the scenario without these nodes in the first order, before any domain is lost."""
        return finish(self._player(names).before_losses(PodOrder(0)))[0]

    def failed_jobs(self, trial: Trial) -> list[tuple[str, str]]:
        """Return the Jobs that fail only because of the removal, by namespace and kind/name."""
        jobs = set(trial.failed_jobs).difference(self.with_all_nodes.failed_jobs)
        return sorted((namespace, key_of_owner(namespace, job).label) for namespace, job in jobs)

    def added_nodes(self, trial: Trial) -> dict[str, int]:
        """Return, by pool, the nodes that the autoscaler adds only because of the removal."""
        added, anyway = (Counter(added_by_pool(each.scale_up)) for each in (trial, self.with_all_nodes))
        return dict((added - anyway).most_common())

    def holds_without_trial(self) -> dict[str, Hold]:
        """Return the nodes that must stay whatever else is removed."""
        claims = reversed(self.volumes.of_single_nodes()) if self._headroom else ()
        held = {claim.node: holds.of_volume(claim) for claim in claims if claim.cause != EPHEMERAL_VOLUME}
        for node in self.start.snapshot.nodes.objects:
            if _CONTROL_PLANE_KEYS.intersection([*node.metadata.labels, *(taint.key for taint in node.spec.taints)]):
                held[node.metadata.name] = holds.CONTROL_PLANE
        return held

    def _hold_of_side_effects(self, trial: Trial) -> Hold | None:
        if not self._headroom:
            return None
        if jobs := self.failed_jobs(trial):
            return holds.of_jobs(jobs)
        if requeued := trial.requeued - self.with_all_nodes.requeued:
            return holds.of_requeued_jobs(sorted(requeued))
        return holds.of_scale_up(list(added)) if (added := self.added_nodes(trial)) else None

    def hold(self, names: Sequence[str], *, in_any_order: bool) -> Hold | None:
        """Return what keeps these nodes from being removed together. The last of them is taken to be at fault."""
        player, snapshot = self._player(names), self.start.snapshot
        self.work += len(evicted_from(snapshot, snapshot.nodes.named(names))) + 1
        failure = finish(first_failure(player, in_any_order=in_any_order))
        hold = holds.of_failure(failure, names[-1]) if failure else self._hold_of_side_effects(self.end_without(names))
        if self._headroom and not (hold or self.start.diagnostics.open_doubts):
            claims = (claim for claim in self.volumes.lost_with(names) if claim.cause != EPHEMERAL_VOLUME)
            self.work += self._headroom.workloads
            hold = next(map(holds.of_volume, claims), None) or self._headroom.hold(player, in_any_order=in_any_order)
        if doubts := self.start.diagnostics.open_doubts:
            self.start = self._new_start()  # or the doubt about these nodes' pods would hold all other nodes too
            return hold or holds.of_doubt(doubts[0])
        return hold

    def drain_one(self, trial: Trial, cordoned: Sequence[str]) -> Trial | Hold:
        """Drain the last of the cordoned nodes in a fork of the trial. That costs only the moves of its own pods.

        It is no verdict, since it tries one order and not the rest of the scenario.
        """
        attempt, nodes, diagnostics = trial.fork(), trial.snapshot.nodes, trial.start.diagnostics
        attempt.cordon(np.flatnonzero(nodes.named(cordoned)))
        blocked = finish(evict_pods(attempt, evicted_from(attempt.snapshot, nodes.named(cordoned[-1:]))))
        failure = worse(failure_of(attempt), blocked)
        hold = holds.of_failure(failure, cordoned[-1]) if failure else self._hold_of_side_effects(attempt)
        if doubts := diagnostics.open_doubts:
            if trial.start is self.start:
                self.start = self._new_start()
            diagnostics.doubts.clear()
            trial.start.infos.keep_more_candidates()  # it forgets the pods, so that each raises its doubt again
            return hold or holds.of_doubt(doubts[0])
        return hold or attempt
