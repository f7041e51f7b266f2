"""The alerts about outages, under way or foreseen, under promtool."""

import pytest

from deploy.generate import rules
from tests.end_to_end.deploy.scenario import JOB, Scenario
from tests.end_to_end.deploy.test_shortage_alerts import SHORTAGE, ZONE_DOWN, discovering, short

ZONE_LOSS, UPGRADE = "CapacityScenarioZoneLoss", "CapacityScenarioUpgrade"


@pytest.fixture
def s(tmp_path):
    return Scenario(tmp_path)


def problem(s, scenario, subject, reason, values="2x120", namespace="shop", pod="a"):
    labels = {"scenario": f"discovered/{scenario}", "workload_namespace": namespace, "object": subject}
    s.exporter("capacity_scenario_problem_pods", values, pod, reason=reason, **labels)


def test_a_zone_that_is_down_is_told_before_its_pods_are_evicted(s):
    discovering(s)
    short(s, "web", "_x10 3x20 stale", cause=ZONE_DOWN)
    s.expect(SHORTAGE, [*range(12), *range(37, 60)], 0)
    s.expect(SHORTAGE, range(12, 35), 1)
    assert not s.failures()


def test_nodes_that_are_briefly_not_ready_raise_nothing(s):
    discovering(s)
    short(s, "web", "_x10 3x1 stale", cause=ZONE_DOWN)
    short(s, "cart", "_x10 3x3 stale", cause={"cause": "NodesUnhealthy", "where": "general"})
    s.expect(SHORTAGE, range(60), 0)
    assert not s.failures()


def test_a_written_scenarios_alert_names_its_outages(s):
    s.exporter("capacity_scenario_info", "1x60", scenario="zones", severity="warning")
    s.exporter("capacity_scenario_fits", "0x60", scenario="zones")
    s.exporter("capacity_scenario_verdict", "1x60", scenario="zones", verdict="Short")
    outage = {"scenario": "zones", "domain": "zone-a", "workload_namespace": "data", "workload": "statefulset/db"}
    for state, replicas in (("left", 0), ("wanted", 3)):
        s.exporter("capacity_scenario_outage_replicas", f"{replicas}x60", state=state, **outage)
    labels = {"job": JOB, "namespace": "capacity-exporter", "scenario": "zones", "severity": "warning"}
    text = "Scenario zones is Short. If zone-a is lost, data/statefulset/db has 0 of its 3 replicas left. "
    s.expect_exactly(
        "CapacityScenarioAtRisk", 35, (labels, f"{text}For details, run: kubectl describe cscenario zones")
    )
    assert not s.failures()


def test_what_a_zones_loss_would_do_is_one_info_alert_in_each_namespace(s):
    for pod in "ab":
        problem(s, "zone-loss", "statefulset/db", "Outage", pod=pod)
        problem(s, "zone-loss", "deployment/web", "SpreadOverLostDomain", pod=pod)
    s.expect(ZONE_LOSS, range(40), 0)
    s.expect(ZONE_LOSS, range(46, 120, 9), 1)
    s.expect(UPGRADE, [100], 0)
    labels = {"job": JOB, "namespace": "shop", "workload_namespace": "shop", "scenario": "discovered/zone-loss"}
    text = (
        "If a zone were lost, namespace shop would have 2 problems. deployment/web would be missing 2 pods "
        "(limited by SpreadOverLostDomain). statefulset/db would have an outage, with 2 of its replicas down. "
        "For details, run: capacity-exporter plan --lose topology.kubernetes.io/zone"
    )
    s.expect_exactly(ZONE_LOSS, 60, (labels | {"severity": "info"}, text))
    assert not s.failures()


@pytest.mark.usefixtures("helm_on_path")
def test_the_chart_raises_the_upgrades_alert_and_a_passing_problem_raises_none(tmp_path):
    (tmp_path / "rules.yaml").write_text(rules(f"prometheusRule.alerts.{UPGRADE}.severity=warning"))
    s = Scenario(tmp_path, tmp_path / "rules.yaml")
    problem(s, "upgrade", "poddisruptionbudget/db", "DisruptionBudget")
    problem(s, "upgrade", "poddisruptionbudget/web", "DisruptionBudget", "1x20 stale")
    for number in range(4):
        problem(s, "upgrade", f"pod/runner-{number}", "NoController", f"_x{1 + 25 * number} 1x29 stale", "ci")
    s.expect(UPGRADE, range(46, 120, 9), 1)
    labels = {"job": JOB, "namespace": "shop", "workload_namespace": "shop", "scenario": "discovered/upgrade"}
    text = (
        "If the nodes were upgraded, namespace shop would have 1 problem. poddisruptionbudget/db would never "
        "allow an eviction. For details, run: capacity-exporter plan --drain-selector kubernetes.io/hostname "
        "--batch 1 --surge-nodes 1"
    )
    s.expect_exactly(UPGRADE, 60, (labels | {"severity": "warning"}, text))
    for scenario in ("zone-loss", "upgrade"):
        s.exporter("capacity_scenario_ready", "0x120", scenario=f"discovered/{scenario}")
    for severity in ("info", "warning"):
        s.expect_value(f'count(ALERTS{{alertname="CapacityScenarioNotReady", severity="{severity}"}})', [30], 1)
    assert not s.failures()
