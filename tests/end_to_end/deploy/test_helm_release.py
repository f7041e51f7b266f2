"""The chart's life on a real API server."""

from collections.abc import Callable
from pathlib import Path

from deploy.generate import CHART, DEPLOY
from tests.end_to_end.deploy.cluster import in_cluster, install_operator_stand_ins
from tests.end_to_end.deploy.helm import EVERYTHING, helm
from tests.support.controlplane import ControlPlane
from tests.support.exporter import COMMAND, environment
from tests.support.manifests import Object, read_objects
from tests.support.objects import node
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.web import answers

(SMALL,) = read_objects(DEPLOY / "examples" / "small.yaml")
PROBES = {"probes": [{"name": "declared", "namespace": "default", "spec": SMALL["spec"]}]}
KINDS = "deployments,services,serviceaccounts,clusterroles,clusterrolebindings,configmaps,networkpolicies,cprobe"


def release(plane: ControlPlane, action: str, values: Object | None = None) -> None:
    arguments = {"install": [CHART, "--create-namespace"], "upgrade": [CHART], "uninstall": []}[action]
    done = helm(action, "room", *arguments, "--namespace=ops", values=values, kubeconfig=plane.kubeconfig)
    assert done.returncode == 0, done.stderr


def owned(plane: ControlPlane, kinds: str) -> list[str]:
    found = plane.kubectl("get", kinds, "--all-namespaces", "--selector=app.kubernetes.io/instance=room", "-o=name")
    return sorted(line.split("/")[0].split(".")[0] for line in found.stdout.split())


def test_install_upgrade_and_uninstall(start_control_plane: Callable[..., ControlPlane]) -> None:
    plane = start_control_plane()  # with no CRDs, ours or the operator's
    release(plane, "install", PROBES)
    basics = ["capacityprobe", *["clusterrole"] * 3, "clusterrolebinding", "deployment", "service", "serviceaccount"]
    assert owned(plane, KINDS) == basics
    plane.api.create(SMALL)

    install_operator_stand_ins(plane)
    plane.kubectl("apply", "-f", DEPLOY / "crd.yaml")  # the documented step
    release(plane, "upgrade", PROBES | EVERYTHING | {"replicaCount": 2})
    kinds = f"{KINDS},servicemonitors,prometheusrules"
    assert owned(plane, kinds) == sorted([*basics, "configmap", "networkpolicy", "prometheusrule", "servicemonitor"])
    assert plane.api.get("Deployment", "room-capacity-exporter", "ops")["spec"]["replicas"] == 2

    release(plane, "uninstall")
    assert owned(plane, kinds) == []
    assert [probe["metadata"]["name"] for probe in plane.api.items("CapacityProbe")] == ["small"]


def test_the_exporter_runs_as_the_chart_runs_it(control_plane: ControlPlane, tmp_path: Path) -> None:
    """With the Deployment's arguments, service account and health checks, in in-cluster mode."""
    plane, port = control_plane, free_port()
    plane.install_crd(DEPLOY / "crd.yaml")
    plane.api.create(node("a", "3", "a", memory="32Gi"))
    release(
        plane,
        "install",
        PROBES | {"exporter": {"host": "127.0.0.1", "port": port, "admissionPlugins": ["PodNodeSelector"]}},
    )
    pod = plane.api.get("Deployment", "room-capacity-exporter", "ops")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    variables = in_cluster(plane, "ops", pod["serviceAccountName"], tmp_path / "account")
    variables["CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR"] = str(tmp_path / "account")
    env = environment(variables)
    del env["KUBECONFIG"]  # a pod has none
    exporter = Process([COMMAND, *container["args"]], tmp_path / "log", env | {"HOME": str(tmp_path)})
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
