"""What the chart renders from its values."""

import json
from pathlib import Path

import pytest
import yaml

from deploy.generate import CHART, DEPLOY
from exporter.cli.serve_command import serve
from tests.conformance.case import RECORDED as CASES
from tests.end_to_end.deploy.helm import EVERYTHING, helm, only, template
from tests.support.checking import check_json
from tests.support.manifests import Object, parse_objects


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
        "exporter": {
            "host": "::",
            "port": 9000,
            "maxNodeSeries": 2_000_000,  # Helm would print it as 2e+06
            "admissionPlugins": ["PodNodeSelector"],
            "extraArgs": ["--log-format=json"],
        },
        "serviceAccount": {"create": False, "name": "mine"},
        "rbac": {"create": False},
        "priorityClassName": "high",
        "tolerations": [{"operator": "Exists"}],
    }
    objects = template(values)
    assert sorted(item["kind"] for item in objects) == ["Deployment", "Service"]
    pod = only(objects, "Deployment")["spec"]["template"]["spec"]
    assert (pod["serviceAccountName"], pod["priorityClassName"]) == ("mine", "high")
    assert pod["tolerations"] == values["tolerations"]
    (container,) = pod["containers"]
    assert container["image"] == f"registry.example.com/exporter@{digest}"
    assert container["ports"] == [{"name": "http", "containerPort": 9000}]
    expected = {
        "--listen=[::]:9000",
        "--max-node-series=2000000",
        "--admission-plugins=PodNodeSelector",
        "--log-format=json",
    }
    assert expected <= set(container["args"])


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


def test_optional_objects_take_labels() -> None:
    values = {key: {"enabled": True, "labels": {"release": "stack"}} for key in EVERYTHING}
    values["dashboards"]["labels"] |= {"grafana_dashboard": None, "dashboard": 1}
    objects = template(values)
    for kind in ("ServiceMonitor", "PrometheusRule", "ConfigMap", "NetworkPolicy"):
        assert only(objects, kind)["metadata"]["labels"]["release"] == "stack"
    labels = only(objects, "ConfigMap")["metadata"]["labels"]
    assert (labels.get("grafana_dashboard"), labels["dashboard"]) == (None, "1")


def test_the_config_map_holds_the_dashboards_unchanged() -> None:
    data = only(template(EVERYTHING), "ConfigMap")["data"]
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


def roles(objects: list[Object]) -> set[tuple[str, str, str]]:
    """Those for the autoscaler's objects: the namespace, the resources, and the names."""
    found = (each for each in objects if each["kind"].endswith("Role") and len(each["rules"]) == 1)
    return {
        (each["metadata"].get("namespace", ""), ",".join(rule["resources"]), ",".join(rule.get("resourceNames", ())))
        for each in found
        for rule in each["rules"]
        if rule["verbs"] == ["list", "watch"]
    }


def test_the_autoscalers_values_become_flags_and_the_least_rights() -> None:
    values = {"statusConfigMap": "ca", "namespace": "ops", "readMachines": True, "machineNamespace": "fleet"}
    values |= {
        "maxNodesTotal": 2_000_000,
        "coresTotal": "0:400",
        "expendablePodsPriorityCutoff": 0,
        "maxStatusAge": "0s",
    }
    objects = template({"autoscaler": values})
    arguments = only(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]["args"]
    config = serve.make_context("serve", arguments[1:]).params

    assert {name.removeprefix("autoscaler_"): each for name, each in config.items() if "autoscaler" in name} == {
        "status_config_map": "ca",
        "namespace": "ops",
        "machine_namespace": "fleet",
        "max_nodes_total": 2_000_000,
        "max_cores": 400,
        "max_memory_gib": None,
        "priority_cutoff": 0,
        "max_status_age": 0,
        "max_node_provision_time": 900,
    }
    assert roles(objects) == {("ops", "configmaps", "ca"), ("fleet", "machinedeployments,machinepools,machinesets", "")}
    assert roles(template({"autoscaler": {"statusConfigMap": ""}})) == set()


def test_on_openshift_the_rights_are_for_its_own_objects() -> None:
    done = helm("template", CHART, "--api-versions=autoscaling.openshift.io/v1", "--set=autoscaler.readMachines=true")

    assert roles(parse_objects(done.stdout)) == {
        ("openshift-machine-api", "configmaps", "cluster-autoscaler-status"),
        ("openshift-machine-api", "machines,machinesets", ""),
        ("", "clusterautoscalers", "default"),
    }


@pytest.mark.parametrize("as_text", [False, True])
def test_the_schedulers_configuration_reaches_the_pod(tmp_path: Path, as_text: bool) -> None:
    case = CASES / "profile-default-spread-service"
    written = (case / "scheduler.yaml").read_text()
    values = {
        "scheduler": {
            "config": written if as_text else {"profiles": yaml.safe_load(written)["profiles"]},
            "equivalent": ["packer"],
        },
        "exporter": {"kubernetesVersion": "1.36.2", "featureGates": {"DRAExtendedResource": False}},
    }
    objects = template(values)
    pod = only(objects, "Deployment")["spec"]["template"]
    ((volume,), (container,)), config = (
        (pod["spec"][each] for each in ("volumes", "containers")),
        only(objects, "ConfigMap"),
    )
    assert volume["configMap"]["name"] == config["metadata"]["name"]
    assert "checksum/scheduler-config" in pod["metadata"]["annotations"]

    for name, text in config["data"].items():
        (tmp_path / name).write_text(text)
    own = [each.replace(container["volumeMounts"][0]["mountPath"], str(tmp_path)) for each in container["args"][6:]]
    assert len(own) == 4
    assert check_json("--from", case / "cluster.yaml", "--podspec", case / "pod.yaml", *own)["status"]["replicas"] == 4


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


@pytest.mark.parametrize("as_text", [False, True])
def test_the_node_types_reach_the_pod(tmp_path: Path, as_text: bool) -> None:
    case, written = (
        CASES / "autoscalers/karpenter-large-seen-steps",
        (CASES / "autoscalers/node-types.yaml").read_text(),
    )
    objects = template({"nodeTypes": written if as_text else yaml.safe_load(written)})
    pod, config = only(objects, "Deployment")["spec"]["template"], only(objects, "ConfigMap")
    ((volume,), (container,)) = (pod["spec"][each] for each in ("volumes", "containers"))
    assert volume["configMap"]["name"] == config["metadata"]["name"]
    assert "checksum/node-types" in pod["metadata"]["annotations"]

    for name, text in config["data"].items():
        (tmp_path / name).write_text(text)
    flag = container["args"][-1].replace(container["volumeMounts"][0]["mountPath"], str(tmp_path))
    status = check_json("--from", case / "cluster.yaml", "--podspec", case / "pod.yaml", flag)["status"]
    assert flag.startswith("--node-types=")
    assert (status["scalableInstances"], status["scalableAtMostInstances"]) == (16, 31)
