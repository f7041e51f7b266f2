"""From a full cluster to an alert, through the real API server, exporter and Prometheus."""

from collections.abc import Callable
from pathlib import Path

import pytest

from deploy.generate import DEPLOY, rules
from tests.support.controlplane import ControlPlane
from tests.support.exporter import Exporter
from tests.support.objects import node, running
from tests.support.prometheus import Prometheus

HEADROOM = ("CapacityProbeHeadroomLow", "CapacityProbeHeadroomExhausted")


@pytest.mark.usefixtures("helm_on_path")
def test_filling_the_cluster_fires_the_alerts_and_a_new_node_resolves_them(
    installed: ControlPlane,
    exporter_kubeconfig: Path,
    start_exporter: Callable[..., Exporter],
    start_prometheus: Callable[..., Prometheus],
    tmp_path: Path,
) -> None:
    installed.api.create(node("a", "3", "a", memory="32Gi", labels={"pool": "general"}))
    installed.kubectl("apply", "-f", DEPLOY / "examples" / "small.yaml")
    exporter = start_exporter("--kubeconfig", exporter_kubeconfig, "--interval", "1")
    hurried = rules("prometheusRule.hold=3s", *(f"prometheusRule.alerts.{name}.for=2s" for name in HEADROOM))
    (tmp_path / "rules.yaml").write_text(hurried)
    prometheus = start_prometheus([exporter.address], [tmp_path / "rules.yaml"])
    prometheus.wait_for("probe:capacity_probe_spare_instances:max", 10)
    assert prometheus.query('ALERTS{probe="small", alertname=~".*Headroom.*"}') == []

    installed.api.create(running("big", "a", "2900m", owner=None))
    prometheus.wait_for('count(ALERTS{alertstate="firing"})', 2)
    alerts = {alert["labels"]["alertname"]: alert for alert in prometheus.get("alerts")["alerts"]}
    for name in HEADROOM:
        assert alerts[name]["state"] == "firing"
        assert {"namespace": "default", "probe": "small", "severity": "warning"}.items() <= alerts[name][
            "labels"
        ].items()
    assert alerts["CapacityProbeHeadroomLow"]["annotations"]["description"] == (
        "For probe default/small, no more pods fit. The probe requires 10 as its minimum headroom. "
        "Today's count is limited by InsufficientResource (cpu). Pool general is short of cpu."
    )

    installed.api.create(node("b", "3", "a", memory="32Gi"))
    prometheus.wait_for("count(ALERTS)", None)
    assert {rule["health"] for rule in prometheus.get("rules")["groups"][0]["rules"]} == {"ok"}
