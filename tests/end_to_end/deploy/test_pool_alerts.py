"""The shipped rules for probes that count on the autoscaler. test_alerts.py explains the notation."""

from pathlib import Path

import pytest

from tests.end_to_end.deploy.scenario import Scenario
from tests.end_to_end.deploy.test_alerts import EXHAUSTED, EXPORTER, LOW, TEN_BY_CPU, WEB, web

CANNOT_GROW = "CapacityPoolCannotGrow"
DESCRIBE = "For details, run: kubectl describe cprobe -n shop web"


@pytest.fixture
def s(tmp_path: Path) -> Scenario:
    return Scenario(tmp_path)


def counting(s: Scenario, headroom: str, reason: str = "PoolLimit", during: str = "1x120", **labels: str) -> None:
    """A probe with no room on today's nodes."""
    web(s, "0x120", "{}x120", **labels)
    s.probe("counts_on", "1x120", source="Autoscaler", **labels)
    s.probe("headroom_instances", headroom, **labels)
    s.probe("schedulable_instances", "0x120", **labels)
    s.probe("scalable_instances", headroom, **labels)
    s.probe("scale_limited_by", during, reason=reason, pool="general", basis="Limit", **labels)


def test_headroom_alerts_outwait_a_nodes_start(s: Scenario) -> None:
    counting(s, "50x9 0x14 50x96")
    for alert in (LOW, EXHAUSTED):
        s.expect(alert, range(60), 0)
    assert not s.failures()


def test_a_lasting_shortfall_fires_and_names_the_pool(s: Scenario) -> None:
    counting(s, "50x9 0x110")
    s.expect(EXHAUSTED, range(30), 0)
    s.expect(EXHAUSTED, range(30, 60), 1)
    s.expect(LOW, range(35), 0)
    text = f"For probe shop/web, no more pods fit. {TEN_BY_CPU} "
    text += "What the autoscaler can add is limited by PoolLimit in pool general."
    s.expect_exactly(LOW, 35, (WEB, text))
    assert not s.failures()


def test_a_backoff_that_keeps_coming_back_fires_once_for_all_probes_and_replicas(s: Scenario) -> None:
    on_and_off = "1x4 stale _x13 " * 6
    counting(s, "50x120", "Backoff", on_and_off)
    counting(s, "50x120", "Backoff", on_and_off, pod="b")
    s.expect(CANNOT_GROW, range(30), 0)
    s.expect(CANNOT_GROW, range(30, 100), 1)
    text = "1 probe counts on pool general, which is stuck: "
    text += f"the autoscaler is backing off after it failed to add a node. {DESCRIBE}"
    s.expect_exactly(CANNOT_GROW, 40, (EXPORTER | {"pool": "general", "where": "general", "reason": "Backoff"}, text))
    assert not s.failures()


@pytest.mark.parametrize(
    ("headroom", "reason", "during", "firing"),
    [
        ("50x120", "Backoff", "1x4 stale", 0),
        ("50x120", "PoolLimit", "1x120", 0),
        ("0x120", "PoolLimit", "1x120", 1),
        ("0x120", "ClusterLimit", "1x120", 1),
        ("50x120", "Unknown", "1x120", 1),
        ("0x120", "Quota", "1x120", 0),
    ],
    ids=["one backoff", "room to grow", "at the limit", "at the cluster's", "unknown", "quota"],
)
def test_when_a_pool_cannot_grow(s: Scenario, headroom: str, reason: str, during: str, firing: int) -> None:
    counting(s, headroom, reason, during)
    s.expect(CANNOT_GROW, range(30, 60), firing)
    assert not s.failures()


def test_a_pool_that_no_probe_counts_on_raises_nothing(s: Scenario) -> None:
    web(s, "50x60")
    s.probe("scale_limited_by", "1x60", reason="Backoff", pool="general", basis="Limit")
    s.expect(CANNOT_GROW, range(60), 0)
    assert not s.failures()
