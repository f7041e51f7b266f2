"""How the chart's values and its `config` reach the exporter, as the exporter's own parser reads them."""

from pathlib import Path

import click
import pytest
import yaml

from deploy.generate import CHART
from exporter.cli.main import main
from exporter.cli.serve_command import serve
from exporter.model.version import Version
from tests.conformance.case import RECORDED as CASES
from tests.end_to_end.deploy.helm import helm, mounted_arguments, only, pod_of, template
from tests.support.checking import check_json
from tests.support.manifests import Object, parse_objects


def parsed(objects: list[Object], folder: Path) -> Object:
    """The options of `serve`, by their keys in the file."""
    command, *arguments = mounted_arguments(objects, folder)
    values = serve.make_context(command, arguments, parent=click.Context(main)).params
    return {each.opts[-1].removeprefix("--"): values[each.name] for each in serve.params if each.name in values}


def roles(objects: list[Object]) -> set[tuple[str, str, str]]:
    """Those for the autoscaler's objects: the namespace, the resources, and the names."""
    found = (each for each in objects if each["kind"].endswith("Role") and len(each["rules"]) == 1)
    return {
        (each["metadata"].get("namespace", ""), ",".join(rule["resources"]), ",".join(rule.get("resourceNames", ())))
        for each in found
        for rule in each["rules"]
        if rule["verbs"] == ["list", "watch"]
    }


def test_the_defaults_are_those_that_values_yaml_states(tmp_path):
    objects = template()
    expected = {"interval": 30, "max-staleness": 300, "max-node-series": 50_000, "log-level": "info", "discover": False}
    assert expected.items() <= parsed(objects, tmp_path).items()
    assert roles(objects) == {("kube-system", "configmaps", "cluster-autoscaler-status")}


def test_each_value_reaches_the_exporter(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPACITY_EXPORTER_LISTEN", "0.0.0.0:9480")  # as the image does
    exporter = {"host": "::", "port": 9000, "intervalSeconds": 7, "maxStalenessSeconds": 70, "logLevel": "debug"}
    exporter |= {
        "maxNodeSeries": 2_000_000,  # Helm would print it as 2e+06
        "countOn": ["Preemption"],
        "admissionPlugins": ["PodNodeSelector"],
        "featureGates": {"DRAExtendedResource": False},
        "kubernetesVersion": "1.30",
        "extraArgs": ["--log-format=json"],
    }
    values = {
        "exporter": exporter,
        "discover": {"enabled": True, "namespaceSelector": "env in (a,b)", "selector": "!batch"},
        "rbac": {"workloadKinds": ["widgets.example.com", "podtemplates"]},
        "customKinds": [{"kind": "Widget.example.com", "template": "spec.pod"}],
        "scheduler": {"equivalent": ["packer"]},
    }
    options = parsed(template(values), tmp_path)
    expected = {
        "listen": ("::", 9000),
        "interval": 7,
        "max-staleness": 70,
        "log-level": "debug",
        "log-format": "json",
        "max-node-series": 2_000_000,
        "count-on": (("Preemption",),),
        "admission-plugins": (("PodNodeSelector",),),
        "feature-gates": {"DRAExtendedResource": False},
        "kubernetes-version": Version.parse("1.30"),
        "discover": True,
        "discover-namespace-selector": "env in (a,b)",
        "discover-selector": "!batch",
        "discover-kinds": ("widgets.example.com",),
        "custom-kind": ("Widget.example.com:template=spec.pod:count=1",),
        "equivalent-scheduler": ("packer",),
    }
    assert {key: options[key] for key in expected} == expected


def test_the_autoscalers_values_become_settings_and_the_least_rights(tmp_path):
    values = {"statusConfigMap": "ca", "namespace": "ops", "readMachines": True, "machineNamespace": "fleet"}
    values |= {
        "maxNodesTotal": 2_000_000,
        "coresTotal": "0:40",
        "expendablePodsPriorityCutoff": 0,
        "maxStatusAge": "0s",
    }
    objects = template({"autoscaler": values})
    expected = {
        "status-config-map-name": "ca",
        "autoscaler-namespace": "ops",
        "machine-namespace": "fleet",
        "max-nodes-total": 2_000_000,
        "cores-total": 40,
        "memory-total": None,
        "expendable-pods-priority-cutoff": 0,
        "max-status-age": 0,
        "max-node-provision-time": 900,
    }
    assert expected.items() <= parsed(objects, tmp_path).items()
    assert roles(objects) == {("ops", "configmaps", "ca"), ("fleet", "machinedeployments,machinepools,machinesets", "")}


@pytest.mark.parametrize("values", [{"autoscaler": {"statusConfigMap": ""}}, {"config": 'status-config-map-name: ""'}])
def test_without_a_status_there_is_no_role(tmp_path, values):
    objects = template(values)
    assert (parsed(objects, tmp_path)["status-config-map-name"], roles(objects)) == ("", set())


def test_on_openshift_the_rights_are_for_its_own_objects():
    done = helm("template", CHART, "--api-versions=autoscaling.openshift.io/v1", "--set=autoscaler.readMachines=true")

    assert roles(parse_objects(done.stdout)) == {
        ("openshift-machine-api", "configmaps", "cluster-autoscaler-status"),
        ("openshift-machine-api", "machines,machinesets", ""),
        ("", "clusterautoscalers", "default"),
    }


SHARED = """
count-on: [Placeholders]
cores-total: "0:400"
max-nodes-total: 2000000
autoscaler-namespace: scaling
status-config-map-name: status
log-level: error
interval: 10
output: json
serve: {interval: 600, discover: true, log-level: warning}
check: {context: production}
"""


@pytest.mark.parametrize("config", [SHARED, yaml.safe_load(SHARED)], ids=["text", "map"])
def test_a_shared_file_applies_where_no_value_is_set_and_the_other_objects_follow_it(tmp_path, config):
    values = {"exporter": {"logLevel": "debug", "countOn": ["Autoscaler"]}, "discover": {"selector": "tier=web"}}
    objects = template(values | {"config": config, "prometheusRule": {"enabled": True}})

    from_the_file = {"cores-total": 400, "max-nodes-total": 2_000_000, "interval": 600, "discover": True}
    from_the_values = {"log-level": "debug", "count-on": (("Autoscaler",),), "discover-selector": "tier=web"}
    options = parsed(objects, tmp_path)
    assert {key: options[key] for key in from_the_file | from_the_values} == from_the_file | from_the_values
    assert roles(objects) == {("scaling", "configmaps", "status")}
    assert "last_cycle_timestamp_seconds > 1800" in str(only(objects, "PrometheusRule"))


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ("listen: :9000", "set the chart's exporter.host and exporter.port"),
        ("serve: {tls-cert-file: a.crt}", "set the chart's tls.secretName"),
        ("auth: true", "set the chart's auth.enabled"),
        ("context: production", "Move context under the commands that use it"),
        ("node-types: types.yaml", "--set-file nodeTypes=types.yaml"),
        ("scheduler-config: a/b.yaml", "--set-file scheduler.config=a/b.yaml"),
        ("discover-kinds: rollouts.argoproj.io", "Add it to the chart's rbac.workloadKinds"),
        ("kubernetes-version: 1.30", "put kubernetes-version in quotes"),
        ("cluster.yaml", "use --set-file config=FILE"),
    ],
)
def test_a_setting_that_could_not_work_in_the_pod_is_refused_with_its_fix(config, advice):
    done = helm("template", CHART, values={"config": config})
    assert (done.returncode, advice in done.stderr) == (1, True), done.stderr


def test_a_repeatable_flag_in_extra_args_adds_to_the_charts_list(tmp_path):
    # For each flag: the setting, the argument, and both as they are parsed.
    cases = {
        "count-on": (["Placeholders"], "Autoscaler", (("Placeholders",), ("Autoscaler",))),
        "admission-plugins": (None, "PodNodeSelector", (("PodNodeSelector",),)),
        "custom-kind": (["A.b.c:template=a"], "D.b.c:template=d", ("A.b.c:template=a", "D.b.c:template=d")),
        "discover-kinds": (["as.b.c"], "ds.b.c", ("as.b.c", "ds.b.c")),
        "equivalent-scheduler": ("one", "two", ("one", "two")),
        "feature-gates": (
            {"DRAExtendedResource": True},
            "DRADeviceTaints=false",
            {"DRAExtendedResource": True, "DRADeviceTaints": False},
        ),
    }
    assert {f"--{key}" for key in cases} == {each.opts[-1] for each in serve.params if each.multiple} - {"--from"}
    arguments = [f"--{key}={argument}" for key, (_, argument, _) in cases.items()]
    values = {
        "config": {key: setting for key, (setting, _, _) in cases.items()},
        "exporter": {"extraArgs": [*arguments[0].split("="), *arguments[1:], "--interval=5"], "intervalSeconds": 9},
        "rbac": {"workloadKinds": ["as.b.c"]},
    }
    options = parsed(template(values), tmp_path)
    assert {key: options[key] for key in cases} == {key: both for key, (_, _, both) in cases.items()}
    assert options["interval"] == 5


def test_a_change_to_any_of_the_files_restarts_the_pod():
    changes = [
        {"config": "interval: 5"},
        *({"nodeTypes": [{"name": "m", "cpu": cpu, "memory": "8Gi"}]} for cpu in (2, 4)),
        *({"scheduler": {"config": {"profiles": [{"schedulerName": name}]}}} for name in "ab"),
    ]
    checksums = {pod_of(template(each))["metadata"]["annotations"]["checksum/config"] for each in [{}, *changes]}
    assert len(checksums) == 1 + len(changes)


def checked(case: Path, values: Object, folder: Path) -> Object:
    """What `check` answers with the pod's --config."""
    (config,) = (each for each in mounted_arguments(template(values), folder) if each.startswith("--config="))
    return check_json("--from", case / "cluster.yaml", "--podspec", case / "pod.yaml", config)["status"]


@pytest.mark.parametrize("as_text", [False, True])
def test_the_schedulers_configuration_reaches_the_pod(tmp_path, as_text):
    case = CASES / "profile-default-spread-service"
    written = (case / "scheduler.yaml").read_text()
    values = {"scheduler": {"config": written if as_text else {"profiles": yaml.safe_load(written)["profiles"]}}}
    assert checked(case, values, tmp_path)["replicas"] == 4


@pytest.mark.parametrize("as_text", [False, True])
def test_the_node_types_reach_the_pod_whatever_a_shared_file_calls_them(tmp_path, as_text):
    written = (CASES / "autoscalers/node-types.yaml").read_text()
    values = {"nodeTypes": written if as_text else yaml.safe_load(written), "config": "node-types: ../aws.yaml"}
    status = checked(CASES / "autoscalers/karpenter-large-seen-steps", values, tmp_path)
    assert (status["scalableInstances"], status["scalableAtMostInstances"]) == (16, 31)
