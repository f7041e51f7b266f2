"""The evaluation loop on a clock of the test's own, on which a count takes as long as its namespace says."""

from types import SimpleNamespace

import pytest

from exporter.admission.diagnostics import Diagnostics
from exporter.api.health import FixedSource
from exporter.cluster.what_if import WhatIf
from exporter.controller import loop, results, scenario_work, surveys, work
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.fit.engine import Fit
from exporter.model.conditions import timestamp
from exporter.model.kinds import DEPLOYMENTS, PODS, SCENARIOS
from exporter.model.meta import convert
from exporter.probes.spec import read_probe
from exporter.probes.status import dated
from exporter.whatif.clones import add_clones
from tests.support.exporter import Metrics
from tests.support.generated.product import state_of, view_of
from tests.support.objects import HOST, WEB, ZONE, node, pending, probe, running, scenario, spread, template, workload

COUNT = "capacity_probe_schedulable_instances"
FAILOVER = "capacity_probe_failover_instances"
COUNTED_AT = "capacity_probe_last_evaluation_timestamp_seconds"
FAILOVER_AT = "capacity_probe_failover_last_evaluation_timestamp_seconds"
NODES = [node("a1", "8", "a"), node("b1", "4", "b"), node("c1", "4", "c")]
SLOW = 2.0  # seconds for each fit of a pod in a namespace whose name starts with "slow"


class Running:
    def __init__(self, clock, probes, **settings):
        self.clock = clock
        self.source = FixedSource(state_of(NODES))
        self.source.snapshot = self.snapshot
        self.service = Service(self.source, Settings(**settings))
        self.service.use_probes(map(read_probe, probes))

    def snapshot(self):
        return self.source.state.snapshot(self.clock.now)

    def land(self, name, on, cpu):
        self.source.state.put(PODS, view_of(running(name, on, cpu, meta={"namespace": "default"})))

    def metrics(self):
        return Metrics(b"".join(self.service.store.scrape(gzip=False)).decode())

    def figures(self, name="web"):
        metrics = self.metrics()
        return metrics.value(COUNT, probe=name), metrics.value(FAILOVER, probe=name)

    def seconds_until(self, condition, limit=2000):
        started = self.clock.now
        while not condition():
            assert self.clock.now - started < limit
            if not self.service.loop.step():
                self.clock.now += 0.25
        return self.clock.now - started


@pytest.fixture
def start(monkeypatch):
    clock = SimpleNamespace(now=1e9, fit=Fit.__init__)
    for module in (loop, results, scenario_work, surveys, work):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now, time=lambda: clock.now))

    def timed(fit, state, *arguments):
        clock.now += SLOW if state.pod.namespace.startswith("slow") else 0.02
        clock.fit(fit, state, *arguments)

    monkeypatch.setattr(Fit, "__init__", timed)
    return lambda *probes, **settings: Running(clock, probes, **settings)


def surviving(name="web", namespace="default", key=ZONE):
    return probe(name, namespace, template=template(), survive=[key])


def test_survive_follows_a_change_of_the_cluster(start):
    exporter = start(surviving(), interval=30)
    exporter.seconds_until(lambda: exporter.figures() == (16, 8))
    exporter.land("big", "a1", "3")
    exporter.seconds_until(lambda: exporter.figures() == (13, 5), limit=31)

    assert exporter.metrics().value(FAILOVER_AT) == exporter.metrics().value(COUNTED_AT) > 1e9 + 29


def test_survive_progresses_while_cycles_outlast_the_interval(start):
    others = [probe("p", f"team-{number}", template=template()) for number in range(50)]
    exporter = start(*others, surviving(), interval=0.01)
    exporter.seconds_until(lambda: exporter.figures() == (16, 8), limit=3)
    exporter.land("big", "a1", "3")
    exporter.seconds_until(lambda: exporter.figures() == (13, 5), limit=6)


def test_a_slow_namespace_delays_another_by_a_turn_or_two(start):
    slow = [surviving(f"p{number}", "slow", HOST) for number in range(60)]
    exporter = start(*slow, surviving(namespace="tidy"), interval=2)
    exporter.seconds_until(lambda: exporter.figures() == (16, 8), limit=2 * SLOW + 1)
    for number in range(1, 6):
        exporter.land(f"lands-{number}", "a1", "1")
        exporter.seconds_until(lambda left=8 - number: exporter.figures() == (left + 8, left), limit=2 * SLOW + 3)

    assert 0 < len(exporter.metrics().series(COUNT, probe_namespace="slow")) < 60
    exporter.seconds_until(lambda: exporter.service.store.is_ready, limit=33)


def test_choosing_turns_costs_no_more_for_each_namespace_when_there_are_many(start, monkeypatch):
    looks = []
    monkeypatch.setattr(work.Agenda, "handicap", property(lambda agenda: looks.append(agenda) or 0))
    exporter = start(*(probe("web", f"team-{number}", template=template()) for number in range(200)), interval=60)
    exporter.service.loop.settle()
    assert all(result.answer for result in exporter.service.store.published.results.values())
    assert 200 <= len(looks) <= 3 * 200


def test_an_older_survive_figure_says_its_time_and_never_exceeds_a_count_that_has_fallen(start):
    exporter = start(surviving(namespace="slow"), interval=1)
    exporter.seconds_until(lambda: exporter.figures()[1] == 8)
    for name, cpu in (("a1", "8"), ("b1", "4"), ("c1", "1")):
        exporter.land(name, name, cpu)
    exporter.seconds_until(lambda: exporter.figures()[0] == 3)
    metrics, result = exporter.metrics(), exporter.service.store.published.results["slow", "web"]

    assert exporter.figures() == (3, 3)
    assert metrics.value(FAILOVER_AT) < metrics.value(COUNTED_AT)
    assert dated(result, {}, 0)["failover"][0]["lastEvaluationTime"] == timestamp(metrics.value(FAILOVER_AT))
    exporter.seconds_until(lambda: exporter.figures() == (3, 0))


@pytest.mark.parametrize(("probes", "sign"), [(5, f"survive {ZONE}: the loss was not simulated"), (12, "Stale")])
def test_figures_that_their_namespace_cannot_keep_fresh_go_absent(start, probes, sign):
    slow = [surviving(f"p{number}", "slow") for number in range(probes)]
    exporter = start(*slow, surviving(namespace="tidy"), interval=2, max_staleness=30)
    exporter.seconds_until(lambda: exporter.figures("p0") == (16, 8))
    seen = set()

    def watch():
        metrics = exporter.metrics()
        for figure, at in ((COUNT, COUNTED_AT), (FAILOVER, FAILOVER_AT)):
            times = metrics.by("probe", at)
            assert all(exporter.clock.now - times[name] <= 30 + SLOW + 1 for name in metrics.by("probe", figure))
        assert exporter.figures() == (16, 8)
        seen.update(each.reason for each in exporter.service.store.published.results.values())
        seen.update(note for each in exporter.service.store.published.results.values() for note in each.notes)
        return exporter.clock.now > 1e9 + 100

    exporter.seconds_until(watch)
    assert any(each.startswith(sign) for each in seen)
    assert exporter.clock.now - exporter.metrics().value("capacity_exporter_last_cycle_timestamp_seconds") <= 35


def test_an_edit_during_a_simulation_gets_no_figure_of_the_old_spec(start):
    exporter = start(surviving(namespace="slow"))
    exporter.seconds_until(lambda: exporter.figures() == (16, None))
    exporter.service.use_probes([read_probe(probe("web", "slow", template=template("2"), survive=[ZONE]))])
    exporter.seconds_until(lambda: exporter.figures()[1] is not None)

    assert exporter.figures() == (8, 4)


def test_the_loop_answers_on_a_what_if_as_on_any_snapshot(start, monkeypatch):
    def grown(exporter):
        real = exporter.source.state.snapshot(exporter.clock.now)
        what_if = WhatIf(real)
        add_clones(what_if, real, {"b1": 2}, Diagnostics())
        return what_if.snapshot

    monkeypatch.setattr(Running, "snapshot", grown)
    exporter = start(surviving())
    exporter.seconds_until(lambda: exporter.figures() == (24, 12), limit=5)


def test_an_unexplained_pod_reaches_its_probe_in_the_same_cycle_and_goes_absent_with_the_source(start, monkeypatch):
    monkeypatch.setattr(FixedSource, "is_live", True)
    exporter = start(probe(workloadRef={"kind": "Deployment", "name": "web"}), interval=30)
    here, said = {"namespace": "default"}, "0/3 nodes are available: 3 no licence."
    exporter.source.state.put(DEPLOYMENTS, view_of(workload("Deployment", meta=here)))
    exporter.source.state.put(PODS, view_of(pending("web-1", labels=WEB, said=said, meta=here)))

    def refused():
        return exporter.metrics().by("reason", "capacity_pending_pods")

    exporter.seconds_until(lambda: refused() == {"Other": 1}, limit=1)
    assert exporter.seconds_until(lambda: exporter.metrics().value("capacity_probe_exact") == 0, limit=32) >= 29
    assert (refused(), exporter.metrics().value("capacity_probe_headroom_instances")) == ({"Unexplained": 1}, 0)
    exporter.source.is_stale = True
    exporter.seconds_until(lambda: not refused(), limit=1)


def with_scenarios(exporter, namespace, *names):
    """Each scales a workload of that namespace by five pods."""
    state = exporter.source.state
    pod = template(**spread(maxSkew=9))  # so that the filters run for each pod
    state.put(DEPLOYMENTS, view_of(workload("Deployment", pod, meta={"namespace": namespace}, replicas=0)))
    for name in names:
        state.put(SCENARIOS, convert(scenario(name, scale=[{"replicas": 5}]), SCENARIOS.view))
    return lambda metric="fits": exporter.metrics().by("scenario", f"capacity_scenario_{metric}")


def test_a_slow_scenario_holds_a_probe_up_by_one_step_at_most(start):
    exporter = start(surviving(), interval=5, max_staleness=3000)
    verdicts = with_scenarios(exporter, "slow", "peak")
    exporter.seconds_until(lambda: exporter.figures() == (16, 8), limit=1)
    for landed in range(1, 4):
        exporter.land(f"p{landed}", "a1", "1")
        exporter.seconds_until(lambda landed=landed: exporter.figures()[0] == 16 - landed, limit=5 + SLOW + 1)
    assert verdicts() == {}

    exporter.seconds_until(lambda: verdicts() == {"peak": 1})


def test_a_scenario_gets_its_verdict_while_survive_takes_longer_than_the_interval(start):
    exporter = start(*(surviving(name=f"web-{number}") for number in range(10)), interval=0.1, max_staleness=3000)
    verdicts = with_scenarios(exporter, "default", "peak")
    exporter.seconds_until(lambda: verdicts() == {"peak": 1}, limit=20)


def test_no_cycle_starts_while_the_pods_are_listed_again_unless_that_takes_too_long(start):
    exporter = start(surviving(), interval=5, max_staleness=90)
    exporter.seconds_until(lambda: exporter.figures()[0] == 16, limit=1)
    exporter.source.is_relisting = True
    exporter.land("first", "a1", "1")
    assert 25 < exporter.seconds_until(lambda: exporter.figures()[0] == 15) < 32
    exporter.land("second", "a1", "1")
    exporter.source.is_relisting = False
    assert exporter.seconds_until(lambda: exporter.figures()[0] == 14) < 6


def test_a_scenario_that_outlasts_the_age_limit_gives_no_verdict_and_lets_the_others_run(start):
    exporter = start(interval=5, max_staleness=20)
    verdicts = with_scenarios(exporter, "slow", "a-slow")
    exporter.source.state.put(SCENARIOS, convert(scenario("b-quick", lose=ZONE), SCENARIOS.view))
    exporter.seconds_until(lambda: verdicts() == {"b-quick": 1}, limit=25)
    assert exporter.service.store.published.scenarios["a-slow"].reason == "TooComplex"


def test_scenarios_beyond_the_limit_are_refused(start):
    exporter = start()
    verdicts = with_scenarios(exporter, "default", *(f"s{number:02}" for number in range(33)))
    store = exporter.service.store
    exporter.seconds_until(lambda: sum(bool(each.outcome) for each in store.published.scenarios.values()) == 32)
    assert len(verdicts()) == 32
    exporter.seconds_until(lambda: "only the first 32" in store.published.scenarios["s32"].problem)
    assert verdicts("ready")["s32"] == 0
