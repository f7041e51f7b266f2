"""Where each workload stands once a question has been played in one order."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from exporter.cluster.columns import NONE
from exporter.discover.finder import DiscoveryScope
from exporter.discover.survey import Surveyor, lacks_room
from exporter.gate.aftermath import cluster_after
from exporter.probes.result import Result
from exporter.probes.sentences import explanation_of, in_words
from exporter.probes.spec import Probe, ProbeKey
from exporter.probes.verdict import PEAK, State, rank, shortage_of, state_of, unknown_of
from exporter.trials.playing import Player
from exporter.trials.trial import Trial
from exporter.whatif.orders import PodOrder
from exporter.whatif.steps import finish
from exporter.workloads.naming import WorkloadKey, without_group


class Standing(NamedTuple):
    """What the exporter would say about a workload."""

    state: State
    headroom: int | None
    required: int
    deficits: tuple[int, int, int]  # the pods that it lacks now, at the peak, and after a loss that it must survive
    is_unknown: bool
    alerts: bool  # its severity is above Info
    explanation: str  # empty while all is well
    unplaced: int  # of the release's own placeholders, which a trial excuses

    @property
    def lacking(self) -> int:
        return max(*self.deficits, self.unplaced)

    def is_worse_than(self, other: Standing) -> bool:
        return any(map(operator.gt, self.deficits, other.deficits))


class Standings(NamedTuple):
    workloads: dict[ProbeKey, Standing]  # by namespace and kind/name
    tight_pools: Mapping[str, int]
    gaps: list[str]


def standing_key(workload: WorkloadKey) -> ProbeKey:
    """Return the key under which `Standings.workloads` has a workload."""
    return workload.namespace, without_group(workload).label


def _deficits(result: Result) -> tuple[int, int, int]:
    shortage, losses = shortage_of(result), result.failing_losses.values()
    now = shortage.instances if shortage and shortage.source != PEAK else 0
    at_peak = result.at_peak[1] if result.at_peak else 0
    after_loss = [max(1, loss.stranded) for loss in losses]
    after_loss += (short.required - short.instances for short in result.loss_shortfalls.values())
    # A workload whose pods would be refused is short even if it wants none.
    return now or int(not (at_peak or after_loss)), at_peak, max(after_loss, default=0)


def _unplaced_placeholders(trial: Trial) -> Counter[ProbeKey]:
    """Count the required placeholder pods that have no node, including those that a hung rollout never creates."""
    start, wanted = trial.start, trial.exists.copy()
    for update, _ in trial.controllers:
        wanted[update.rolled_out] = True
    rows = np.flatnonzero(wanted & start.required & start.expendable & (trial.snapshot.pods.node == NONE))
    return Counter(standing_key(key) for key in map(start.workloads.key_of, rows.tolist()))


def _standing(result: Result, unplaced: int) -> Standing:
    answer, unknown = result.answer, unknown_of(result)
    is_unknown = answer is None or bool(unknown and unknown.is_at_stake)
    is_short = lacks_room(result) and not is_unknown
    explanation = f"{in_words(result)} {explanation_of(result)}".strip() if is_short or is_unknown else ""
    return Standing(
        state_of(result),
        answer.known_headroom if answer else None,
        answer.most_required if answer else 0,
        _deficits(result) if is_short else (0, 0, 0),
        is_unknown,
        result.probe.spec.severity != "Info",
        explanation if answer else f"The workload could not be evaluated: {result.problem}.",
        unplaced,
    )


def _placement(trial: Trial) -> bytes:
    """Return a digest that is equal for trials that end with like pods on the same nodes."""
    table, pods = trial.start.table, trial.snapshot.pods
    rows = np.flatnonzero(trial.exists | (pods.node != NONE))
    columns = np.stack([table.label_set[rows], table.shape[rows], pods.node[rows]])
    return blake2b(columns[:, np.lexsort(columns)].tobytes()).digest()


class StandingsByOrder:
    """The standings after one question. Orders that end alike are surveyed once."""

    def __init__(self, player: Player, surveyor: Surveyor) -> None:
        self._player, self._surveyor = player, surveyor
        self._known: dict[bytes, Standings] = {}

    def in_order(self, number: int, *, is_kind: bool = False) -> Standings:
        trial, _ = finish(self._player.before_losses(PodOrder(number, is_kind=is_kind)))
        if (placement := _placement(trial)) not in self._known:
            survey, workloads = self._surveyor.survey(cluster_after(trial)), dict[ProbeKey, Standing]()
            unplaced = _unplaced_placeholders(trial)
            for result in sorted(survey.results, key=rank):  # of several probes for one workload, the worst counts
                if key := result.probe.workload:
                    name = standing_key(key)
                    workloads.setdefault(name, _standing(result, unplaced[name]))
            gaps = [*survey.gaps, *filter(None, [survey.peak_problem])]
            self._known[placement] = Standings(workloads, survey.tight_pools, gaps)
        return self._known[placement]


def surveyor_for(probes: Iterable[Probe]) -> Surveyor:
    """Return the surveyor of a whole cluster. Of the written `probes`, only those that follow a workload count."""
    return Surveyor(DiscoveryScope(), (probe for probe in probes if probe.workload))
