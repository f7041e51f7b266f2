"""Some kinds are listed only once a scenario asks for them, and a snapshot from before that has none."""

import time
from types import SimpleNamespace

from exporter.api.health import FixedSource
from exporter.controller import scenario_work
from exporter.controller.results import Taken
from exporter.controller.scenario_work import ScenarioWork
from exporter.model.kinds import SCENARIOS
from exporter.model.meta import convert
from exporter.workloads.adapters.argo_rollout import ROLLOUTS
from exporter.workloads.decoding import further_workload
from tests.support.generated.product import state_of
from tests.support.objects import ZONE, rollout, scenario
from tests.support.planning import app, nodes


class SlowToList(FixedSource):
    has_rollouts = False
    latest = None

    def follow(self, kind):
        return kind is not ROLLOUTS or self.has_rollouts

    def snapshot_since(self, at):
        if self.latest is None or self.latest.at < at:
            self.latest = Taken(self.snapshot(), time.monotonic())
        return self.latest


def test_a_scenario_is_not_judged_on_a_snapshot_from_before_its_kinds_were_listed():
    source = SlowToList(state_of([*nodes(2), *app("web", "n0")]))
    source.state.put(SCENARIOS, convert(scenario(scale=[{"percent": 100}]), SCENARIOS.view))
    work = ScenarioWork(source, source.snapshot_since, 3600, 3600)
    work.follow()
    assert not work.take_turn()

    source.snapshot_since(time.monotonic())  # for the probes
    source.state.put(
        ROLLOUTS, further_workload(ROLLOUTS, rollout(name="api", replicas=20, meta={"namespace": "default"}))
    )
    source.has_rollouts = True
    while work.take_turn():
        pass
    assert work.to_publish()["peak"].outcome.verdict == "Short"


def test_a_scenario_that_timed_out_is_tried_again_before_its_verdict_would_have_gone_stale(monkeypatch):
    def endless(*_):
        while True:
            clock.now += 1
            yield

    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(scenario_work, "time", SimpleNamespace(monotonic=lambda: clock.now))
    source = FixedSource(state_of([*nodes(2), *app("web", "n0")]))
    source.state.put(SCENARIOS, convert(scenario(lose=ZONE), SCENARIOS.view))
    work = ScenarioWork(source, lambda _: Taken(source.snapshot(), clock.now), 30, 300)
    work.follow()
    with monkeypatch.context() as slow:
        slow.setattr(scenario_work, "evaluate_scenario", endless)
        while work.take_turn():
            pass
    assert work.to_publish()["peak"].reason == "TooComplex"

    clock.now += 100
    while work.take_turn():
        pass
    assert work.to_publish()["peak"].outcome.verdict == "Fits"
