"""The real helm, on the project's chart."""

import json
import subprocess
from pathlib import Path

from deploy.generate import CHART
from tests.support.binaries import binary
from tests.support.controlplane import ControlPlane
from tests.support.manifests import Object, parse_objects
from tests.support.waiting import PATIENCE

EVERYTHING = {key: {"enabled": True} for key in ("serviceMonitor", "prometheusRule", "dashboards", "networkPolicy")}


def helm(
    *arguments: str | Path, values: Object | None = None, kubeconfig: Path = Path("/dev/null")
) -> subprocess.CompletedProcess[str]:
    command = [binary("helm"), f"--kubeconfig={kubeconfig}", *arguments, *(["--values=-"] if values else [])]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, timeout=PATIENCE)


def template(values: Object | None = None, release: str = "capacity-exporter") -> list[Object]:
    done = helm("template", release, CHART, "--namespace=ops", values=values)
    assert done.returncode == 0, done.stderr
    return parse_objects(done.stdout)


def only(objects: list[Object], kind: str) -> Object:
    (found,) = (item for item in objects if item["kind"] == kind)
    return found


def release(plane: ControlPlane, name: str, values: Object | None = None, *flags: str, chart: Path = CHART) -> str:
    """Installs or upgrades a release in the namespace ops, and returns its notes."""
    arguments = ("upgrade", "--install", name, chart, "--namespace=ops", "--create-namespace", *flags)
    done = helm(*arguments, values=values, kubeconfig=plane.kubeconfig)
    assert done.returncode == 0, done.stderr
    return done.stdout.partition("NOTES:\n")[2]


def pod_of(objects: list[Object]) -> Object:
    return only(objects, "Deployment")["spec"]["template"]


def mounted_arguments(objects: list[Object], folder: Path) -> list[str]:
    """Writes the pod's ConfigMap into the folder, and returns the container's arguments with that as the mount."""
    pod = pod_of(objects)["spec"]
    (container,), (volume,) = pod["containers"], (each for each in pod["volumes"] if "configMap" in each)
    (mount,) = (each["mountPath"] for each in container["volumeMounts"] if each["name"] == volume["name"])
    config = only([each for each in objects if each["metadata"]["name"] == volume["configMap"]["name"]], "ConfigMap")
    for name, text in config["data"].items():
        (folder / name).write_text(text)
    return [argument.replace(f"{mount}/", f"{folder}/") for argument in container["args"]]


def grant_queue_rights(plane: ControlPlane) -> None:
    """Gives the ClusterRole of the plain manifests the rules that the chart has with rbac.queues."""
    named = [each for each in template({"rbac": {"queues": True}}) if each["metadata"]["name"] == "capacity-exporter"]
    plane.api.patch("ClusterRole", "capacity-exporter", {"rules": only(named, "ClusterRole")["rules"]})
