"""The gate for a removal of nodes: what discovery would say once they are gone, against what it says with them."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from exporter.advice.removable import Removal, ZoneLoss, saving_of
from exporter.advice.removable_data import data_in_pods
from exporter.advice.removable_holds import Hold, KeptReason, of_doubt
from exporter.advice.removable_judge import RemovalJudge
from exporter.advice.removable_search import RemovalSearch
from exporter.cluster.columns import Memo
from exporter.cluster.snapshot import PoolSources, Snapshot
from exporter.cluster.topology import ZONE
from exporter.discover.disruptions import ZONE_LOSS
from exporter.discover.finder import DiscoveryScope
from exporter.discover.survey import Survey, Surveyor
from exporter.gate.aftermath import cluster_after
from exporter.gate.standings import Standing, Standings, StandingsByOrder
from exporter.model.config import AUTOSCALER
from exporter.model.kinds import POOL_KINDS, PROBES
from exporter.model.words import as_sentence, counted, first_few
from exporter.model.workloads import WorkloadRef
from exporter.pools.pools import pools_of
from exporter.probes.result import Result
from exporter.probes.spec import Probe
from exporter.scenarios.evaluation import Plan, evaluate_scenario
from exporter.scenarios.result import tight_in_words
from exporter.trials.outcome import Outcome
from exporter.trials.playing import Player
from exporter.trials.trial import Trial
from exporter.trials.verdict import FITS
from exporter.whatif.orders import PodOrder
from exporter.whatif.steps import finish

_WORKLOADS_IN_ALL_ORDERS, _FEWEST_ORDERS, _MOST_ORDERS = 400, 2, 24
_MOST_NAMED = 3


def _counts_on_autoscaler(plan: Plan) -> bool:
    return AUTOSCALER in plan.question.count_on(plan.demands.snapshot.config)


def _as_counted_on(snapshot: Snapshot, plan: Plan) -> Snapshot:
    """Hide the autoscalers unless the question counts on them. A node that they would buy back is no saving."""
    if _counts_on_autoscaler(plan):
        return snapshot
    catalogs = {kind: catalog for kind, catalog in snapshot.catalogs.items() if kind not in POOL_KINDS}
    return dataclasses.replace(snapshot, catalogs=catalogs, pool_sources=PoolSources(), memo=Memo())


def _as_of_workload(result: Result) -> Result:
    """Let a CapacityProbe with a template of its own stand as a workload, since only those get a standing."""
    if (probe := result.probe).workload:
        return result
    spec = replace(probe.spec, workload_ref=WorkloadRef(PROBES.name, probe.name, PROBES.api_version))
    return dataclasses.replace(result, probe=dataclasses.replace(probe, spec=spec))


class _Surveyor(Surveyor):
    """Surveys every workload and every CapacityProbe, with only the room that a removal may count on."""

    def __init__(self, plan: Plan, probes: Iterable[Probe]) -> None:
        super().__init__(DiscoveryScope(), probes)
        self._plan = plan

    def survey(self, snapshot: Snapshot) -> Survey:
        survey = super().survey(_as_counted_on(snapshot, self._plan))
        return survey._replace(results=list(map(_as_of_workload, survey.results)))


def _hold_of_workload(name: str, before: Standing | None, after: Standing, others: int) -> Hold:
    now = f"{name} would be {after.state.value}"
    if before and before.lacking:
        now = f"{name} is {before.state.value} already, and its shortage would grow"
    more = f" {counted(others, 'other workload')} would be worse off too." if others else ""
    return Hold(KeptReason.UNKNOWN if after.is_unknown else KeptReason.HEADROOM, f"{now}. {after.explanation}{more}")


def _is_worse(before: Standing | None, after: Standing) -> bool:
    if before is None:
        return bool(after.lacking or after.is_unknown)
    return after.is_worse_than(before) or (after.is_unknown and not before.is_unknown)


def _hold_between(before: Standings, after: Standings) -> Hold | None:
    if worse := [key for key, later in after.workloads.items() if _is_worse(before.workloads.get(key), later)]:
        key = worse[0]
        return _hold_of_workload("/".join(key), before.workloads.get(key), after.workloads[key], len(worse) - 1)
    for pool, pods in after.tight_pools.items():
        if pods > before.tight_pools.get(pool, 0):
            return Hold(KeptReason.HEADROOM, f"With every HPA at its maximum, {tight_in_words(pool, pods)}.")
    return of_doubt(after.gaps[0]) if after.gaps else None


class _RequiredHeadroom:
    """No workload may become short or Unknown, and none that is short already may lack more."""

    def __init__(self, plan: Plan, probes: Iterable[Probe]) -> None:
        self._surveyor = _Surveyor(plan, probes)
        self._with_all_nodes = StandingsByOrder(plan.player(), self._surveyor)
        self.before = self._with_all_nodes.in_order(0)
        self._before_by_order = {0: self.before}
        self.workloads = len(self.before.workloads)
        self._orders = max(_FEWEST_ORDERS, min(_MOST_ORDERS, _WORKLOADS_IN_ALL_ORDERS // max(self.workloads, 1)))
        self._last: tuple[Player, StandingsByOrder] | None = None

    def hold(self, player: Player, *, in_any_order: bool) -> Hold | None:
        if not (self._last and self._last[0] is player):
            self._last = player, StandingsByOrder(player, self._surveyor)
        for number in range(self._orders if in_any_order else 1):
            if number not in self._before_by_order:
                self._before_by_order[number] = self._with_all_nodes.in_order(number)
            if hold := _hold_between(self._before_by_order[number], self._last[1].in_order(number)):
                return hold
        return None


def _zone_loss(plan: Plan, before: Trial, after: Trial) -> ZoneLoss | None:
    def outcome(snapshot: Snapshot) -> Outcome:
        count_on = [word for word in snapshot.config.workload_count_on if word != AUTOSCALER]
        spec = replace(ZONE_LOSS.spec, count_on=(*count_on, *[AUTOSCALER] * _counts_on_autoscaler(plan)))
        return finish(evaluate_scenario(spec, snapshot))

    snapshots = [_as_counted_on(cluster_after(trial), plan) for trial in (before, after)]
    zones_before, zones_after = (len(snapshot.nodes.topology(ZONE).names) for snapshot in snapshots)
    return ZoneLoss(*map(outcome, snapshots)) if zones_before > 1 and zones_after else None


def _notes(plan: Plan, headroom: _RequiredHeadroom, kept: Iterable[Hold]) -> Iterator[str]:
    standings = headroom.before.workloads
    if short := ["/".join(key) for key, standing in standings.items() if standing.lacking]:
        yield f"Even with all nodes, the headroom is too low for {first_few(short, _MOST_NAMED)}."
    if unknown := ["/".join(key) for key, standing in standings.items() if standing.is_unknown]:
        yield f"The headroom of {first_few(unknown, _MOST_NAMED)} is unknown even with all nodes, and may shrink."
    if not pools_of(plan.demands.snapshot).are_visible:
        return
    if _counts_on_autoscaler(plan):
        yield "The headroom counts on the autoscaler, so the saving lasts only until the pools grow again."
    elif short or any(hold.reason is KeptReason.HEADROOM for hold in kept):
        yield (
            "The headroom counts only the remaining nodes. "
            "Pass --count-on Autoscaler to include the nodes that the autoscaler can add."
        )


def find_removal(plan: Plan, outcome: Outcome, candidates: Sequence[str], probes: Iterable[Probe]) -> Removal:
    """Find which of the candidates can be removed. `outcome` is that of the scenario with all nodes."""
    cluster, keeps_headroom = plan.demands.snapshot, plan.question.requires_headroom
    if outcome.verdict != FITS:
        hold = Hold(KeptReason.SCENARIO, f"The scenario is {outcome.verdict} even with all nodes.")
        return Removal([], dict.fromkeys(candidates, hold), saving_of([], cluster), keeps_headroom)
    headroom = _RequiredHeadroom(plan, probes) if keeps_headroom else None
    if headroom and headroom.before.gaps:
        hold = of_doubt(headroom.before.gaps[0])
        return Removal([], dict.fromkeys(candidates, hold), saving_of([], cluster), keeps_headroom)
    judge = RemovalJudge(plan, headroom)
    removed, kept = RemovalSearch(judge).run(candidates)
    # A start of its own has only the notes about these nodes, such as that an operator is counted on to move a pod.
    after, _ = finish(plan.player(None, removed).before_losses(PodOrder(0)))
    notes = [note for note in after.start.diagnostics.notes if note not in outcome.notes]
    return Removal(
        removed,
        kept,
        saving_of(removed, cluster),
        keeps_headroom,
        [*judge.volumes.lost_with(removed), *data_in_pods(after.start, removed)],
        judge.failed_jobs(after),
        judge.added_nodes(after),
        _zone_loss(plan, judge.with_all_nodes, after) if removed else None,
        [*map(as_sentence, notes), *(_notes(plan, headroom, kept.values()) if headroom else ())],
    )
