"""What the chart renders from its values."""

import json
from itertools import product

import pytest
import yaml

from deploy.generate import CHART, DEPLOY
from exporter.model.kinds import QUEUE_KINDS
from tests.conformance.case import RECORDED as CASES
from tests.end_to_end.deploy.helm import EVERYTHING, helm, only, template
from tests.support.manifests import Object


def test_helm_lint_passes() -> None:
    done = helm("lint", "--strict", CHART, values=EVERYTHING)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"servicemonitor": {"enabled": True}}, "servicemonitor"),
        ({"exporter": {"intervalSeconds": "30s"}}, "intervalSeconds"),
        ({"prometheusRule": {"alerts": {"CapacityProbeLow": {"enabled": False}}}}, "CapacityProbeLow"),
        ({"probes": [{"name": "web", "spec": {"minHeadRoom": 1}}]}, "minHeadRoom"),
        ({"serviceAccount": {"create": False}}, "serviceAccount.name"),
        ({"auth": {"enabled": True}}, "Set tls.secretName, or auth.encryptedByMesh"),
    ],
)
def test_a_mistake_in_the_values_is_named(values: Object, named: str) -> None:
    done = helm("template", CHART, values=values)
    assert done.returncode == 1
    assert named in done.stderr


def test_values_reach_the_pod() -> None:
    digest = f"sha256:{'0' * 64}"
    values = {
        "image": {"repository": "registry.example.com/exporter", "digest": digest},
        "exporter": {"port": 9000},
        "serviceAccount": {"create": False, "name": "mine"},
        "rbac": {"create": False},
        "priorityClassName": "high",
        "tolerations": [{"operator": "Exists"}],
    }
    objects = template(values)
    assert sorted(item["kind"] for item in objects) == ["ConfigMap", "Deployment", "Service"]
    pod = only(objects, "Deployment")["spec"]["template"]["spec"]
    assert (pod["serviceAccountName"], pod["priorityClassName"]) == ("mine", "high")
    assert pod["tolerations"] == values["tolerations"]
    (container,) = pod["containers"]
    assert container["image"] == f"registry.example.com/exporter@{digest}"
    assert container["ports"] == [{"name": "http", "containerPort": 9000}]


def test_the_monitor_finds_the_service_and_the_service_the_pods() -> None:
    clash = {"app.kubernetes.io/name": "other"}
    objects = template(EVERYTHING | {"podLabels": clash, "service": {"labels": clash}}, release="any-name")
    monitor, service = only(objects, "ServiceMonitor")["spec"], only(objects, "Service")
    pod = only(objects, "Deployment")["spec"]["template"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert only(objects, "NetworkPolicy")["spec"]["podSelector"]["matchLabels"] == service["spec"]["selector"]
    (port,) = service["spec"]["ports"]
    assert monitor["endpoints"][0]["port"] == port["name"]
    assert port["targetPort"] == pod["spec"]["containers"][0]["ports"][0]["name"]
    job = service["metadata"]["labels"][monitor["jobLabel"]]
    assert f'up{{job="{job}"}}' in (DEPLOY / "alerts.yaml").read_text()


def without_settings(objects: list[Object]) -> list[Object]:
    return [each for each in objects if each["metadata"]["name"] != "capacity-exporter-config"]


def test_optional_objects_take_labels() -> None:
    values = {key: {"enabled": True, "labels": {"release": "stack"}} for key in EVERYTHING}
    values["dashboards"]["labels"] |= {"grafana_dashboard": None, "dashboard": 1}
    objects = without_settings(template(values))
    for kind in ("ServiceMonitor", "PrometheusRule", "ConfigMap", "NetworkPolicy"):
        assert only(objects, kind)["metadata"]["labels"]["release"] == "stack"
    labels = only(objects, "ConfigMap")["metadata"]["labels"]
    assert (labels.get("grafana_dashboard"), labels["dashboard"]) == (None, "1")


def test_the_config_map_holds_the_dashboards_unchanged() -> None:
    data = only(without_settings(template(EVERYTHING)), "ConfigMap")["data"]
    committed = {path.name: json.loads(path.read_text()) for path in (DEPLOY.parent / "grafana").glob("*.json")}
    assert len(committed) == 2
    assert {name: json.loads(text) for name, text in data.items()} == committed


def test_alerts_can_be_tuned() -> None:
    settings = {
        "enabled": True,
        "runbookUrl": "https://example.com/runbook",
        "alertLabels": {"team": "platform", "severity": "ignored"},
        "job": "mine",
        "alerts": {"CapacityProbeHeadroomLow": {"for": "1h"}, "CapacityProbeNotReady": {"enabled": False}},
    }
    (group,) = only(template({"prometheusRule": settings}), "PrometheusRule")["spec"]["groups"]
    alerts = {rule["alert"]: rule for rule in group["rules"] if "alert" in rule}
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())["prometheusRule"]["alerts"]
    assert set(alerts) == set(defaults) - {"CapacityProbeNotReady"}
    low, down = alerts["CapacityProbeHeadroomLow"], alerts["CapacityExporterDown"]
    assert low["for"] == "1h"
    assert low["annotations"]["runbook_url"] == "https://example.com/runbook#capacityprobeheadroomlow"
    assert down["labels"] == {"namespace": "ops", "severity": "warning", "team": "platform"}
    assert 'up{job="mine"}' in down["expr"]


@pytest.mark.parametrize("address", ["", "docs/alerts.md"])
def test_a_runbook_link_that_would_not_open_is_left_out(address: str) -> None:
    rules = only(template({"prometheusRule": {"enabled": True, "runbookUrl": address}}), "PrometheusRule")
    annotations = {key for rule in rules["spec"]["groups"][0]["rules"] for key in rule.get("annotations", ())}
    assert annotations == {"summary", "description"}


def test_a_policy_with_no_peers_lets_nobody_in() -> None:
    policy = only(template({"networkPolicy": {"enabled": True, "from": []}}), "NetworkPolicy")["spec"]
    assert policy["policyTypes"] == ["Ingress"]
    assert "ingress" not in policy


def test_services_are_readable_only_for_a_hard_default_spread() -> None:
    def readable(case: str) -> set[str]:
        objects = template({"scheduler": {"config": (CASES / case / "scheduler.yaml").read_text()}})
        return {
            one
            for each in objects
            if each["kind"] == "ClusterRole"
            for rule in each["rules"]
            for one in rule["resources"]
        }

    assert readable("profile-default-spread-service") - readable("profile-added-affinity") == {
        "services",
        "replicationcontrollers",
    }


def test_queues_and_gangs_are_readable_only_if_a_value_says_so():
    def rights(values):
        rules = (rule for each in template(values) if each["kind"] == "ClusterRole" for rule in each["rules"])
        return {right for rule in rules for right in product(rule["apiGroups"], rule["resources"], rule["verbs"])}

    wanted = {(kind.group, kind.plural, verb) for kind in QUEUE_KINDS for verb in ("list", "watch")}
    assert rights({"rbac": {"queues": True}}) - rights({}) == wanted
