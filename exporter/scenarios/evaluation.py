"""The pipeline for one scenario, which `serve` and `plan` both run: resolve, admit, play, judge."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from exporter.cluster.catalog import Catalog
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.kinds import Kind
from exporter.model.workload_kinds import kinds_behind
from exporter.model.workloads import HPA
from exporter.scenarios.demands import Demands
from exporter.scenarios.outcome import Outcome, Shortfall, outcome_of, shortfalls_in
from exporter.scenarios.playing import Player
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.resolving import resolve_demands
from exporter.scenarios.selection import NotFoundError, check_label_key, kinds_scaled, select_nodes
from exporter.scenarios.setting import Disruptions, Drain, Setting
from exporter.scenarios.spec import ScenarioSpec
from exporter.scenarios.verdict import FITS, hidden_failures, judge
from exporter.whatif.backlog import backlog_of
from exporter.whatif.steps import Progress, Steps


def _silently(_what: str, _done: int, _total: int) -> None:
    pass


def kinds_needed(spec: ScenarioSpec, autoscalers: Catalog[HPA]) -> list[Kind[Any]]:
    """Besides those of the fit."""
    scaled = (each for rule in spec.scale for kind in kinds_scaled(rule, autoscalers) for each in kinds_behind(kind))
    return [*dict.fromkeys(scaled), *[kinds.HPAS] * bool(spec.scale), *[kinds.BUDGETS] * bool(spec.drain)]


class Plan:
    """A question whose workloads are resolved. It can be judged with further nodes, or fewer."""

    def __init__(
        self, question: ScenarioQuestion, demands: Demands, drains: tuple[Drain, ...], progress: Progress
    ) -> None:
        self.question, self.demands, self._drains, self._progress = question, demands, drains, progress
        self._count_on = question.count_on(demands.snapshot.config)

    def setting(self, more_clones: Mapping[str, int] | None = None) -> Setting:
        clones = Counter(self.question.clones) + Counter(more_clones or {})
        return Setting(self.demands, clones, self._count_on)

    def player(self, setting: Setting, removed: Sequence[str] = ()) -> Player:
        drains = (Drain(list(removed)), *self._drains) if removed else self._drains
        return Player(setting, Disruptions(drains, self.question.spec.lose), self._progress)

    def fits(self, player: Player) -> Steps[bool]:
        judgement = yield from judge(player, self._progress, fits_or_not=True)
        return judgement.verdict == FITS and not player.setting.open_doubts

    def outcome(self, player: Player, *, with_pods: bool = False) -> Steps[Outcome]:
        judgement = yield from judge(player, self._progress)
        return (yield from outcome_of(player, judgement, with_pods=with_pods))


def prepare(
    question: ScenarioQuestion, cluster: Snapshot, progress: Progress = _silently, *, of_pending_pods: bool = True
) -> Steps[Plan]:
    """A question that asks for nothing else is about the Pending pods, unless `of_pending_pods` is off.

    This and all that follows raise InputError where there is no answer.
    """
    spec = question.spec
    drains: tuple[Drain, ...] = ()
    if not len(cluster.nodes):
        raise NotFoundError("the cluster has no nodes")
    if spec.lose:
        check_label_key(spec.lose, cluster.nodes, "lose")
    if drain := spec.drain:
        names = select_nodes(drain.nodes, drain.node_selector, cluster.nodes, "drain")
        drains = (Drain(names, drain.batch, drain.node_selector),)
    demands = yield from resolve_demands(question, cluster, progress)
    if of_pending_pods and not (
        spec.scale or spec.lose or drain or question.release.workloads or question.release.objects
    ):
        demands.required.append(backlog_of(cluster).rows)
    yield
    return Plan(question, demands, drains, progress)


def evaluate_scenario(spec: ScenarioSpec, cluster: Snapshot) -> Steps[Outcome]:
    plan = yield from prepare(ScenarioQuestion(spec), cluster)
    player = plan.player(plan.setting())
    yield
    return (yield from plan.outcome(player))


def evaluate_each_workload(question: ScenarioQuestion, cluster: Snapshot) -> Steps[Outcome]:
    """For growth, where every workload needs its own verdict whatever happens to the others."""
    plan = yield from prepare(question, cluster, of_pending_pods=False)
    player = plan.player(plan.setting())
    yield
    judgement = yield from judge(player, _silently)
    outcome, further = (yield from outcome_of(player, judgement, with_pods=False)), list[Shortfall]()
    for failure in (yield from hidden_failures(player, judgement.failure, _silently)) if judgement.failure else ():
        further += yield from shortfalls_in(failure)
    return replace(outcome, in_other_orders=further)
