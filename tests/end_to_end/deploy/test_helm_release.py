"""The chart's life on a real API server."""

import re
from collections.abc import Callable
from pathlib import Path

from deploy.generate import CHART, DEPLOY
from tests.end_to_end.deploy.cluster import in_cluster, install_operator_stand_ins
from tests.end_to_end.deploy.helm import EVERYTHING, helm, mounted_arguments, pod_of, release
from tests.support.controlplane import ControlPlane
from tests.support.exporter import COMMAND, environment
from tests.support.manifests import parse_objects, read_objects
from tests.support.objects import manifest, node
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.waiting import wait_until
from tests.support.web import answers

(SMALL,) = read_objects(DEPLOY / "examples" / "small.yaml")
PROBES = {"probes": [{"name": "declared", "namespace": "default", "spec": SMALL["spec"]}]}
KINDS = "deployments,services,serviceaccounts,clusterroles,clusterrolebindings,configmaps,networkpolicies,cprobe"
KINDS += ",priorityclasses,poddisruptionbudgets"


def owned(plane: ControlPlane, kinds: str) -> list[str]:
    found = plane.kubectl("get", kinds, "--all-namespaces", "--selector=app.kubernetes.io/instance=room", "-o=name")
    return sorted(line.split("/")[0].split(".")[0] for line in found.stdout.split())


def test_install_upgrade_and_uninstall(start_control_plane: Callable[..., ControlPlane]) -> None:
    plane = start_control_plane()  # with no CRDs, ours or the operator's
    release(plane, "room", PROBES)
    basics = ["capacityprobe", *["clusterrole"] * 3, "clusterrolebinding", "configmap", "deployment"]
    basics += ["priorityclass", "service", "serviceaccount"]
    assert owned(plane, KINDS) == basics
    plane.api.create(SMALL)

    install_operator_stand_ins(plane)
    plane.kubectl("apply", "-f", DEPLOY / "crd.yaml")  # the documented step
    release(plane, "room", PROBES | EVERYTHING | {"replicaCount": 2})
    kinds = f"{KINDS},servicemonitors,prometheusrules"
    added = ["configmap", "networkpolicy", "poddisruptionbudget", "prometheusrule", "servicemonitor"]
    assert owned(plane, kinds) == sorted([*basics, *added])
    assert plane.api.get("Deployment", "room-capacity-exporter", "ops")["spec"]["replicas"] == 2

    release(plane, "second")
    assert helm("uninstall", "room", "--namespace=ops", kubeconfig=plane.kubeconfig).returncode == 0
    of_second = plane.api.get("Deployment", "second-capacity-exporter", "ops")["spec"]["template"]["spec"]
    assert plane.api.get("PriorityClass", of_second["priorityClassName"])["value"] == 1_000_000
    assert owned(plane, kinds) == []
    assert [probe["metadata"]["name"] for probe in plane.api.items("CapacityProbe")] == ["small"]


def test_the_notes_print_the_values_and_the_command_that_turn_on_what_is_off(control_plane, tmp_path, monkeypatch):
    def still_off(notes: str) -> list[str]:
        return re.findall(r"^  - (?:The )?([\w ]+)\.", notes, re.MULTILINE)

    plane = control_plane
    plane.install_crd(DEPLOY / "crd.yaml")
    install_operator_stand_ins(plane)
    notes = release(plane, "room", {"exporter": {"intervalSeconds": 7}})
    assert still_off(notes) == ["Discovery", "scrape", "alerts", "Grafana dashboards"]
    plane.kubectl("get", "servicemonitors", *re.search(r"kubectl get prometheus (.*)", notes)[1].split())

    monkeypatch.chdir(tmp_path)
    file, values = re.search(r"save these values as (\S+):\n\n(.*?\n)\n", notes, re.DOTALL).groups()
    Path(file).write_text(values)
    command = re.search(r"^  helm (.*)", notes, re.MULTILINE)[1].split()
    done = helm(*(CHART if word == "CHART" else word for word in command), kubeconfig=plane.kubeconfig)
    assert (done.returncode, still_off(done.stdout)) == (0, []), done.stderr

    def selected(kind: str, label: str) -> list[str]:
        return plane.kubectl("get", kind, "-n=ops", f"--selector={label}", "-o=name").stdout.split()

    assert len(selected("servicemonitors,prometheusrules", "release=kube-prometheus-stack")) == 2
    assert selected("configmaps", "grafana_dashboard=1") == ["configmap/room-capacity-exporter-dashboards"]
    config = plane.api.get("ConfigMap", "room-capacity-exporter-config", "ops")["data"]["config.yaml"]
    assert config == "discover: true\ninterval: 7\n"

    scraped = {"serviceMonitor": {"enabled": True, "labels": {"release": "mine"}}, "config": "discover: true"}
    notes = release(plane, "room", scraped)
    assert still_off(notes) == ["alerts", "Grafana dashboards"]
    assert "\n\nprometheusRule:\n  enabled: true\n  labels:\n    release: mine\ndashboards:" in notes


def test_a_namespaces_administrator_can_install_it_and_is_told_that_it_has_no_priority(control_plane):
    plane = control_plane
    plane.api.load([manifest("ServiceAccount", "team", {"namespace": "ops"})])
    plane.kubectl("create", "rolebinding", "team", "-n=ops", "--clusterrole=cluster-admin", "--serviceaccount=ops:team")
    kubeconfig = plane.service_account_kubeconfig("ops", "team")
    wait_until(lambda: helm("list", "-n=ops", kubeconfig=kubeconfig).returncode == 0, "the binding to take effect")
    values = {"rbac": {"create": False}, "replicaCount": 2}
    done = helm("install", "room", CHART, "-n=ops", "--skip-crds", values=values, kubeconfig=kubeconfig)
    assert done.returncode == 0, done.stderr
    assert "WARNING: The exporter has no priority class" in done.stdout


def test_the_exporter_runs_as_the_chart_runs_it(control_plane: ControlPlane, tmp_path: Path) -> None:
    """With the Deployment's arguments, service account and health checks, in in-cluster mode."""
    plane, port = control_plane, free_port()
    plane.install_crd(DEPLOY / "crd.yaml")
    plane.api.create(node("a", "3", "a", memory="32Gi"))
    release(
        plane,
        "room",
        PROBES | {"exporter": {"host": "127.0.0.1", "port": port, "admissionPlugins": ["PodNodeSelector"]}},
    )
    objects = parse_objects(plane.kubectl("get", "deployments,configmaps", "-n=ops", "-o=yaml").stdout)
    pod = pod_of(objects)["spec"]
    (container,) = pod["containers"]
    variables = in_cluster(plane, "ops", pod["serviceAccountName"], tmp_path / "account")
    variables["CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR"] = str(tmp_path / "account")
    env = environment(variables)
    del env["KUBECONFIG"]  # a pod has none
    exporter = Process(
        [COMMAND, *mounted_arguments(objects, tmp_path)], tmp_path / "log", env | {"HOME": str(tmp_path)}
    )
    try:
        paths = [container[check]["httpGet"]["path"] for check in ("startupProbe", "livenessProbe", "readinessProbe")]
        exporter.wait_until(lambda: all(answers(f"http://127.0.0.1:{port}{path}") for path in paths), "its health")
        exporter.wait_until(
            lambda: "schedulableInstances" in plane.api.get("CapacityProbe", "declared").get("status", {}), "a count"
        )
        header, row = plane.kubectl("get", "cprobe").stdout.splitlines()
        assert " ".join(header.split()) == "NAME STATE HEADROOM REQUIRED LIMITED-BY CAUSE EVALUATED AGE PROBLEM"
        assert row.split()[:5] == ["declared", "Ok", "20", "10", "cpu"]
        assert "forbidden" not in exporter.logs().lower()
    finally:
        exporter.kill()
