"""The shipped rules, under `promtool test rules`. "7x30" is the value 7 from minute 0 to 30, and "_x5" a gap of 5."""

import math
from pathlib import Path

import pytest

from tests.end_to_end.deploy.scenario import JOB, Scenario

LOW = "CapacityProbeHeadroomLow"
EXHAUSTED = "CapacityProbeHeadroomExhausted"
RUNNING_OUT = "CapacityProbeHeadroomRunningOut"
FAILOVER = "CapacityProbeFailoverHeadroomLow"
UNPLACED = "CapacityProbeFailoverUnplacedPods"
NOT_READY = "CapacityProbeNotReady"
PENDING = "CapacityPodsPending"
DOWN = "CapacityExporterDown"
STALE = "CapacityExporterStale"

WEB = {"job": JOB, "namespace": "shop", "probe_namespace": "shop", "probe": "web", "severity": "warning"}
EXPORTER = {"job": JOB, "namespace": "capacity-exporter", "severity": "warning"}
TEN_BY_CPU = "The probe requires 10 as its minimum headroom. Today's count is limited by InsufficientResource (cpu)."
CHECK = "Check that the exporter's pod is running, and that Prometheus lists it as a target."
HOUR = 60


@pytest.fixture
def s(tmp_path: Path) -> Scenario:
    return Scenario(tmp_path)


def web(
    s: Scenario, count: str, during: str = "{}x60", required: int | None = 10, severity: str = "warning", **labels: str
) -> None:
    """A probe limited by cpu. `during` is the pattern of its constant series."""
    s.probe("headroom_instances", count, **labels)
    s.probe("info", during.replace("{}", "1"), severity=severity, **labels)
    s.probe("limited_by", during.replace("{}", "1"), reason="InsufficientResource", resource="cpu", **labels)
    if required is not None:
        s.probe("required_instances", during.replace("{}", str(required)), source="spec", **labels)


def test_low_headroom_fires_after_its_wait_and_resolves_after_its_hold(s: Scenario) -> None:
    web(s, "50x9 3x29 50x20", severity="critical")
    s.expect(LOW, range(25), 0)
    s.expect(LOW, range(25, 44), 1)
    s.expect(LOW, range(45, 60), 0)
    s.expect(EXHAUSTED, range(60), 0)
    text = f"For probe shop/web, 3 more pods fit. {TEN_BY_CPU}"
    s.expect_exactly(LOW, 25, (WEB | {"severity": "critical"}, text))
    assert not s.failures()


@pytest.mark.parametrize(
    ("count", "required"),
    [("10x60", 10), ("0x60", 0), ("0x60", None), ("50x9 0x3 50x50", 10)],
    ids=["just enough", "nothing required", "no requirement", "a brief dip"],
)
def test_no_headroom_alert(s: Scenario, count: str, required: int | None) -> None:
    web(s, count, required=required)
    s.probe("failover_instances", count, topology_key="zone")
    for alert in (LOW, EXHAUSTED, RUNNING_OUT, FAILOVER):
        s.expect(alert, range(60), 0)
    assert not s.failures()


@pytest.mark.parametrize(
    ("spec", "hpa", "named"),
    [
        (2, 1_500_000, "1500000 to reach its HPA's maximum"),
        (0, 0, "1 to roll out an update"),
        (9, 4, "9 as its minimum headroom"),
    ],
)
def test_the_largest_requirement_is_named(s: Scenario, spec: int, hpa: int, named: str) -> None:
    s.probe("headroom_instances", "0x20")
    s.probe("info", "1x20", severity="info", workload_kind="Deployment", workload_name="web")
    s.probe("limited_by", "1x20", reason="PodAntiAffinity")
    for source, value in {"spec": spec, "hpa": hpa, "surge": 1}.items():
        s.probe("required_instances", f"{value}x20", source=source)
    labels = WEB | {"severity": "info"}
    rest = f"The probe requires {named}. Today's count is limited by PodAntiAffinity."
    s.expect_exactly(LOW, 15, (labels, f"For probe shop/web, no more pods fit. {rest}"))
    s.expect(EXHAUSTED, [9], 0)
    s.expect_exactly(EXHAUSTED, 10, (labels, f"For probe shop/web, no more pods fit. {rest}"))
    assert not s.failures()


def test_an_autoscaler_trading_room_for_replicas_is_never_short(s: Scenario) -> None:
    """The lowest count is below the highest requirement, but never at the same moment."""
    web(s, "12 4 " * 30, required=None)
    s.probe("required_instances", "10 2 " * 30, source="hpa")
    s.expect(LOW, range(60), 0)
    assert not s.failures()


def test_while_an_alert_outlasts_its_condition_its_figures_stay_those_of_the_last_shortage(s: Scenario) -> None:
    """At minute 20 there is room for 12, and 12 are required for another reason."""
    s.probe("headroom_instances", "0x19 12x20")
    s.probe("info", "1x40", severity="warning")
    s.probe("required_instances", "3x40", source="spec")
    s.probe("required_instances", "1x19 12x20", source="hpa")
    s.probe("limited_by", "1x19 stale", reason="InsufficientResource", resource="cpu")
    s.probe("limited_by", "_x20 1x20", reason="Quota")
    s.probe("rank", "1x19 stale", cause="NodesCordoned", pool="general", problem="Nodes of pool general are cordoned.")
    s.probe("rank", "_x20 1x20", pool="general")
    rest = "The probe requires 3 as its minimum headroom. Today's count is limited by InsufficientResource (cpu). "
    rest += "Nodes of pool general are cordoned."
    for minute in (19, 20, 23):
        s.expect_exactly(EXHAUSTED, minute, (WEB, f"For probe shop/web, no more pods fit. {rest}"))
        s.expect_exactly(LOW, minute, (WEB, f"For probe shop/web, no more pods fit. {rest}"))
    assert not s.failures()


def test_alerts_outlive_a_restart(s: Scenario) -> None:
    for pod, during in {"old": "{}x39 stale", "new": "_x43 {}x20"}.items():
        target = {"pod": pod, "node": f"node-of-{pod}"}
        web(s, during.format(0), during, **target)
        for name, value in {"failover_instances": 0, "failover_stranded_pods": 2}.items():
            s.probe(name, during.format(value), topology_key="zone", **target)
        s.probe("ready", during.format(0), probe="broken", **target)
    for alert in (LOW, EXHAUSTED, FAILOVER, UNPLACED, NOT_READY):
        s.expect(alert, range(30, 60), 1)
    s.expect_exactly(LOW, 42, (WEB, f"For probe shop/web, no more pods fit. {TEN_BY_CPU}"))
    assert not s.failures()


def test_two_replicas_make_one_alert_with_the_figures_of_the_latest_scrape(s: Scenario) -> None:
    web(s, "6x60", pod="a")
    web(s, "4x13 stale", "{}x13 stale", required=5, pod="b")
    s.expect_exactly(LOW, 15, (WEB, f"For probe shop/web, 6 more pods fit. {TEN_BY_CPU}"))
    assert not s.failures()


def test_a_count_that_hovers_around_the_requirement_does_not_flap(s: Scenario) -> None:
    web(s, "9 11 11 11 " * 15)
    s.expect(LOW, range(15, 60), 1)
    assert not s.failures()


def test_a_change_in_what_runs_out_changes_only_the_text(s: Scenario) -> None:
    s.probe("headroom_instances", "3x40")
    s.probe("required_instances", "10x40", source="spec")
    s.probe("info", "1x40", severity="warning")
    s.probe("limited_by", "1x19 stale", reason="InsufficientResource", resource="cpu")
    s.probe("limited_by", "_x20 1x20", reason="Quota", resource="pods")
    s.expect(LOW, range(15, 40), 1)
    text = "For probe shop/web, 3 more pods fit. The probe requires 10 as its minimum headroom. "
    text += "Today's count is limited by Quota (pods)."
    s.expect_exactly(LOW, 25, (WEB, text))
    assert not s.failures()


def test_an_edited_severity_breaks_no_rule(s: Scenario) -> None:
    """With no staleness marker, as after remote write, both severities are seen at once."""
    s.probe("headroom_instances", "0x60")
    s.probe("failover_instances", "0x60", topology_key="zone")
    s.probe("failover_stranded_pods", "1x60", topology_key="zone")
    s.probe("required_instances", "10x60", source="spec")
    s.probe("limited_by", "1x60", reason="InsufficientResource", resource="cpu")
    s.probe("info", "1x19", severity="warning")
    s.probe("info", "_x20 1x40", severity="critical")
    text = f"For probe shop/web, no more pods fit. {TEN_BY_CPU}"
    s.expect_exactly(LOW, 40, (WEB | {"severity": "critical"}, text))
    s.expect(FAILOVER, [60], 1)
    s.expect(UNPLACED, range(30, 60), 1)
    assert not s.failures()


def test_each_cluster_has_its_own_alert_and_figures(s: Scenario) -> None:
    web(s, "3x60", cluster="east")
    web(s, "4x60", required=20, cluster="west")
    web(s, "50x60", cluster="north")
    s.expect_exactly(
        LOW,
        15,
        (WEB | {"cluster": "east"}, f"For probe shop/web, 3 more pods fit. {TEN_BY_CPU}"),
        (WEB | {"cluster": "west"}, f"For probe shop/web, 4 more pods fit. {TEN_BY_CPU.replace('10', '20')}"),
    )
    assert not s.failures()


def test_a_steady_fall_is_announced_and_outlives_a_restart(s: Scenario) -> None:
    web(s, "1000-1x199 stale", "{}x199 stale", pod="old")
    web(s, "_x203 797-1x200", "_x203 {}x200", pod="new")
    s.expect(RUNNING_OUT, range(4 * HOUR), 0)
    s.expect(RUNNING_OUT, range(4 * HOUR + 5, 400), 1)
    text = f"For probe shop/web, 700 more pods fit. At the current rate, too few will fit within a day. {TEN_BY_CPU}"
    s.expect_exactly(RUNNING_OUT, 300, (WEB, text))
    assert not s.failures()


@pytest.mark.parametrize("count", ["100x300 30x400", "5000-1x700"], ids=["one big deployment", "days to go"])
def test_not_running_out(s: Scenario, count: str) -> None:
    web(s, count, "{}x700")
    s.expect(RUNNING_OUT, range(0, 700, 10), 0)
    assert not s.failures()


def test_a_daily_rush_is_no_trend_once_there_is_a_yesterday(s: Scenario) -> None:
    """The second day is a little busier than the first."""
    counts = [round(100 + (60 + minute / 500) * math.cos(minute / 720 * math.pi)) for minute in range(38 * HOUR)]
    web(s, " ".join(map(str, counts)), f"{{}}x{38 * HOUR}")
    s.expect(RUNNING_OUT, [8 * HOUR], 1)
    s.expect(RUNNING_OUT, range(24 * HOUR, 38 * HOUR, 10), 0)
    assert not s.failures()


def test_failover_alerts_name_the_key_and_only_headroom_is_critical(s: Scenario) -> None:
    web(s, "50x60", severity="critical")
    for key, (count, unplaced) in {"zone": (0, 4), "hostname": (30, 0)}.items():
        s.probe("failover_instances", f"{count}x60", topology_key=key)
        s.probe("failover_stranded_pods", f"{unplaced}x60", topology_key=key)
    s.probe("rank", "1x60", cause="DomainLoss", pool="general", problem="Losing zone-a would leave too little room.")
    zone = WEB | {"topology_key": "zone"}
    s.expect(FAILOVER, [29], 0)
    text = f"For probe shop/web, no more pods fit if one zone is lost. {TEN_BY_CPU}"
    text += " Losing zone-a would leave too little room. Most of the nodes that the pod can use are in pool general."
    s.expect_exactly(FAILOVER, 30, (zone | {"severity": "critical"}, text))
    s.expect(UNPLACED, [29], 0)
    text = (
        "Probe shop/web finds that if one zone is lost, 4 pods stay Pending. "
        "Losing zone-a would leave too little room. Most of the nodes that the pod can use are in pool general."
    )
    s.expect_exactly(UNPLACED, 30, (zone, text))
    assert not s.failures()


def test_a_probe_is_not_ready_only_if_no_replica_answers(s: Scenario) -> None:
    for pod, other in {"a": "0x30", "b": "1x30"}.items():
        s.exporter("capacity_exporter_stale", "0x30", pod=pod)
        s.probe("ready", "0x30", pod=pod)
        s.probe("ready", other, probe="other", pod=pod)
    s.expect(NOT_READY, [14], 0)
    text = "The exporter cannot evaluate probe shop/web. To see why, run: kubectl describe cprobe -n shop web"
    s.expect_exactly(NOT_READY, 15, (WEB, text))
    assert not s.failures()


@pytest.mark.parametrize(
    ("stale", "last_cycle", "since"), [("1x40", "0+60x40", 0), ("0x40", "0x40", 11)], ids=["out of touch", "wedged"]
)
def test_a_stale_exporter_is_one_alert(s: Scenario, stale: str, last_cycle: str, since: int) -> None:
    s.exporter("capacity_exporter_stale", stale)
    s.exporter("capacity_exporter_last_cycle_timestamp_seconds", last_cycle)
    s.probe("ready", "0x40" if since == 0 else "1x40")
    s.expect(STALE, [since + 14], 0)
    text = f"Every replica of job {JOB} is unable to read the cluster from the API server, "
    text += "or has stopped evaluating probes. The exporter's log says why."
    s.expect_exactly(STALE, since + 15, (EXPORTER, text))
    s.expect(NOT_READY, range(40), 0)
    assert not s.failures()


def test_one_healthy_replica_is_enough(s: Scenario) -> None:
    for pod, (up, stale) in {"a": ("1x40", "0x40"), "b": ("1x40", "1x40"), "c": ("0x40", "_x40")}.items():
        s.exporter("up", up, pod=pod)
        s.exporter("capacity_exporter_stale", stale, pod=pod)
    s.exporter("capacity_exporter_last_cycle_timestamp_seconds", "0+60x40")
    s.expect(DOWN, range(40), 0)
    s.expect(STALE, range(40), 0)
    assert not s.failures()


@pytest.mark.parametrize(
    ("up", "since"),
    [("1x9 0x40", 10), ("1x9 stale", 10), ("_x50", 0), ("1x9 0x4 stale _x5 0x30", 10)],
    ids=["failing", "gone", "never there", "failing, gone and failing again"],
)
def test_the_exporter_is_down(s: Scenario, up: str, since: int) -> None:
    s.exporter("up", up)
    s.exporter("up", "1x50", job="another")
    s.expect(DOWN, range(since + 15), 0)
    s.expect(DOWN, range(since + 15, 50), 1)
    s.expect_exactly(DOWN, 40, (EXPORTER, f"Prometheus cannot scrape any target of job {JOB}. {CHECK}"))
    assert not s.failures()


def test_one_cluster_of_many_losing_its_exporter_is_seen(s: Scenario) -> None:
    s.exporter("up", "1x40", cluster="east")
    s.exporter("up", "1x9 stale", cluster="west")
    text = f"Prometheus cannot scrape any target of job {JOB} in cluster west. {CHECK}"
    s.expect_exactly(DOWN, 25, (EXPORTER | {"cluster": "west"}, text))
    assert not s.failures()


def test_the_alerts_compare_the_headroom_where_there_is_one(s: Scenario) -> None:
    web(s, "0x60")
    s.probe("headroom_instances", "12x29 4x30")
    s.expect(LOW, range(45), 0)
    s.expect(EXHAUSTED, range(60), 0)
    s.expect_exactly(LOW, 50, (WEB, f"For probe shop/web, 4 more pods fit. {TEN_BY_CPU}"))
    assert not s.failures()


def test_unplaced_replicas_and_refused_pods_are_named(s: Scenario) -> None:
    web(s, "0x60", required=None)
    s.probe("required_instances", "5x60", source="replicas")
    s.probe("pending_pods", "5x60")
    text = (
        "For probe shop/web, no more pods fit. The probe requires 5 for replicas that have no node. "
        "Today's count is limited by InsufficientResource (cpu). The scheduler cannot place 5 of the workload's pods."
    )
    s.expect_exactly(EXHAUSTED, 20, (WEB, text))
    assert not s.failures()


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        ({"reason": "InsufficientResource", "resource": "cpu"}, " because of InsufficientResource (cpu)."),
        (
            {"reason": "Unexplained"},
            ", although the exporter finds room, so a rule that the exporter does not know may apply.",
        ),
    ],
)
def test_pods_that_stay_refused_alert_once_with_their_cause(s: Scenario, cause: dict[str, str], words: str) -> None:
    for replica in "ab":
        s.exporter("capacity_pending_pods", "7x29 stale", replica, pod_namespace="shop", **cause)
    s.exporter("capacity_pending_pods", "3x5 stale", pod_namespace="brief", **cause)
    s.expect(PENDING, [*range(15), *range(36, 50)], 0)
    s.expect(PENDING, range(15, 34), 1)
    labels = {"job": JOB, "namespace": "shop", "pod_namespace": "shop", "severity": "warning"} | cause
    text = f"The scheduler cannot place 7 pods in namespace shop{words} "
    text += "For the scheduler's message and possible fixes, run: "
    s.expect_exactly(PENDING, 20, (labels, text + "capacity-exporter pending -n shop"))
    assert not s.failures()


AT_RISK = "CapacityScenarioAtRisk"


def peak(s: Scenario, fits: str, unplaced: str, pod: str = "a") -> None:
    s.exporter("capacity_scenario_fits", fits, pod, scenario="peak")
    s.exporter("capacity_scenario_unplaced_pods", unplaced, pod, scenario="peak")
    s.exporter("capacity_scenario_info", "1x90", pod, scenario="peak", severity="critical")


def test_a_scenario_that_is_short_fires_once_for_all_replicas_and_names_the_workloads(s: Scenario) -> None:
    for pod in "ab":
        peak(s, "1x9 0x49 1x30", "0x9 30x49 0x30", pod)
        s.exporter("capacity_scenario_verdict", "_x10 1x49 stale", pod, scenario="peak", verdict="Short")
        for workload, pods in (("deployment/web", 27), ("deployment/api", 3)):
            labels = {"workload_namespace": "shop", "workload": workload, "reason": "InsufficientResource"}
            values = f"_x10 {pods}x49 stale"
            s.exporter(
                "capacity_scenario_workload_unplaced_pods", values, pod, scenario="peak", resource="cpu", **labels
            )
    s.expect(AT_RISK, range(40), 0)
    s.expect(AT_RISK, range(40, 64), 1)
    s.expect(AT_RISK, range(66, 90), 0)
    text = (
        "Scenario peak is Short. shop/deployment/web lacks room for 27 pods because of InsufficientResource (cpu). "
        "shop/deployment/api lacks room for 3 pods because of InsufficientResource (cpu). "
        "For details, run: kubectl describe cscenario peak"
    )
    s.expect_exactly(AT_RISK, 45, (EXPORTER | {"scenario": "peak", "severity": "critical"}, text))
    assert not s.failures()


def test_a_drain_that_only_a_budget_blocks_fires_too(s: Scenario) -> None:
    peak(s, "0x60", "0x60")
    s.exporter("capacity_scenario_verdict", "1x60", scenario="peak", verdict="Short")
    s.exporter("capacity_scenario_blocking_budgets", "2x60", scenario="peak")
    text = (
        "Scenario peak is Short. 2 PodDisruptionBudgets block the drain. "
        "For details, run: kubectl describe cscenario peak"
    )
    s.expect_exactly(AT_RISK, 35, (EXPORTER | {"scenario": "peak", "severity": "critical"}, text))
    assert not s.failures()


@pytest.mark.parametrize(("stale", "firing"), [(0, 1), (1, 0)])
def test_a_scenario_without_a_verdict_fires_unless_the_exporter_is_stale(s: Scenario, stale: int, firing: int) -> None:
    s.exporter("capacity_scenario_ready", "0x30", scenario="peak")
    s.exporter("capacity_exporter_stale", f"{stale}x30")
    s.expect("CapacityScenarioNotReady", range(15), 0)
    s.expect("CapacityScenarioNotReady", range(16, 30), firing)
    assert not s.failures()


def test_a_loss_that_is_only_tight_says_may_and_the_well_known_keys_have_their_words(s: Scenario) -> None:
    web(s, "50x60")
    words = {
        "topology.kubernetes.io/zone": "zone is lost, 1 pod may stay",
        "kubernetes.io/hostname": "node is lost, 1 pod stays",
        "example.com/rack": "example.com/rack is lost, 1 pod stays",
    }
    s.probe("failover_verdict", "1x60", topology_key="topology.kubernetes.io/zone", verdict="Tight")
    expected = []
    for key, text in words.items():
        s.probe("failover_stranded_pods", "1x60", topology_key=key)
        expected.append((WEB | {"topology_key": key}, f"Probe shop/web finds that if one {text} Pending."))
    s.expect_exactly(UNPLACED, 30, *expected)
    assert not s.failures()


def test_a_peak_that_goes_from_tight_to_fits_and_back_is_one_steady_info_alert_for_the_pool(s: Scenario) -> None:
    for pod in "ab":
        flapping = " ".join(["2x19 stale _x38"] * 4)
        s.exporter("capacity_scenario_tight_pods", flapping, pod, scenario="discovered/hpa-max", pool="general")
        s.exporter("capacity_scenario_tight_pods", "1x9 stale", pod, scenario="discovered/hpa-max", pool="briefly")
    s.expect("CapacityPoolTight", range(0, 60, 10), 0)
    s.expect("CapacityPoolTight", range(80, 540, 20), 1)
    s.expect("CapacityPoolTight", [600], 0)
    labels = {"job": JOB, "namespace": "capacity-exporter", "pool": "general", "severity": "info"}
    text = (
        "With every HPA at its maximum, a few pods may stay Pending in pool general, depending on the order in which "
        "they are scheduled. No workload is short now. To see an order that leaves pods Pending, run: "
        "capacity-exporter plan --scale hpa-max"
    )
    s.expect_exactly("CapacityPoolTight", 100, (labels, text))
    assert not s.failures()
