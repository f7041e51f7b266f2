"""Builds the image and runs it. Not named test_*, since it needs root and minutes: `make image-test` runs it."""

import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

import pytest

from deploy.generate import DEPLOY
from tests.end_to_end.deploy import containers
from tests.end_to_end.deploy.cluster import in_cluster
from tests.end_to_end.deploy.helm import mounted_arguments, only
from tests.support.controlplane import ControlPlane
from tests.support.manifests import read_objects
from tests.support.objects import node
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.waiting import PATIENCE
from tests.support.web import answers

IMAGE = "localhost/capacity-exporter:test"
OPENSHIFT_USER = "--user=1000680000:0"
GUIDE_RESOURCES = (
    "pods,nodes,persistentvolumeclaims,persistentvolumes,services,replicationcontrollers,replicasets,statefulsets,"
    "poddisruptionbudgets,storageclasses"
)
# No /tmp and no entry in /etc/passwd, both of which podman adds and Kubernetes does not.
LOCKED_DOWN = ("--read-only", "--read-only-tmpfs=false", "--passwd=false", "--cap-drop=ALL")


@pytest.fixture(scope="module", autouse=True)
def image() -> Iterator[None]:
    containers.build(DEPLOY.parent, IMAGE)
    yield
    containers.remove(IMAGE)


def podman_run(*arguments: str) -> list[str]:
    options = ("--rm", "--pull=never", "--security-opt=no-new-privileges", *LOCKED_DOWN, *containers.LIMITS)
    return containers.command("podman", "run", *options, *arguments)


def output(*arguments: str) -> str:
    done = subprocess.run(
        podman_run(*arguments), env=containers.environment(), capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_a_pod(variables: Mapping[str, str], account: Path) -> list[str]:
    mount = f"--volume={account}:/var/run/secrets/kubernetes.io/serviceaccount:ro"
    return ["--network=host", OPENSHIFT_USER, mount, *(f"--env={name}={value}" for name, value in variables.items())]


def test_it_has_a_numeric_user_bytecode_and_no_build_tools() -> None:
    script = (
        "import importlib.util as u, os, shutil, exporter.cli.main as ours, asyncio;"
        "print(os.getuid(), all(os.path.exists(m.__cached__) for m in (ours, asyncio)),"
        "u.find_spec('pytest'), shutil.which('uv'))"
    )
    assert output("--network=none", "--entrypoint=python", IMAGE, "-c", script) == "65532 True None None\n"


def test_the_job_from_the_openshift_guide_runs_unchanged(control_plane: ControlPlane, tmp_path: Path) -> None:
    control_plane.api.create(node("a", "3", "a", memory="32Gi"))
    control_plane.kubectl("create", "serviceaccount", "guide")
    control_plane.kubectl("create", "clusterrole", "guide", "--verb=get,list,watch", f"--resource={GUIDE_RESOURCES}")
    control_plane.kubectl(
        "create", "clusterrolebinding", "guide", "--clusterrole=guide", "--serviceaccount=default:guide"
    )
    (tmp_path / "pod").mkdir()
    config = only(read_objects(DEPLOY / "examples" / "job.yaml"), "ConfigMap")
    (tmp_path / "pod" / "pod.yaml").write_text(config["data"]["pod.yaml"])
    variables = in_cluster(control_plane, "default", "guide", tmp_path / "account")
    printed = output(
        *as_a_pod(variables | {"CC_INCLUSTER": "true"}, tmp_path / "account"),
        f"--volume={tmp_path / 'pod'}:/test-pod:ro",
        "--entrypoint=/bin/sh",
        IMAGE,
        "-ec",
        "/bin/cluster-capacity --podspec=/test-pod/pod.yaml --verbose",
    )
    assert "The cluster can schedule 20 instance(s) of the pod small-pod." in printed


def test_it_serves_with_the_deployments_arguments_and_stops_cleanly(installed: ControlPlane, tmp_path: Path) -> None:
    installed.api.create(node("a", "3", "a", memory="32Gi"))
    installed.kubectl("apply", "-f", DEPLOY / "examples" / "small.yaml")
    objects = read_objects(DEPLOY / "deployment.yaml", DEPLOY / "config.yaml")
    (tmp_path / "config").mkdir()
    address = f"127.0.0.1:{free_port()}"
    arguments = mounted_arguments(objects, tmp_path / "config")
    arguments = [each.replace("0.0.0.0:9480", address).replace(str(tmp_path), "") for each in arguments]
    variables = in_cluster(installed, "capacity-exporter", "capacity-exporter", tmp_path / "account")
    config = f"--volume={tmp_path / 'config'}:/config:ro"
    command = podman_run(*as_a_pod(variables, tmp_path / "account"), config, IMAGE, *arguments)
    container = Process(command, tmp_path / "log", containers.environment())
    try:
        container.wait_until(lambda: answers(f"http://{address}/readyz"), "the container to be ready")
        container.wait_until(
            lambda: installed.api.get("CapacityProbe", "small").get("status", {}).get("schedulableInstances") == 20,
            "the count",
        )
        assert answers(f"http://{address}/")
    finally:
        status = container.stop()
    assert status == 0, container.logs()


if __name__ == "__main__":
    raise SystemExit(pytest.main([__file__, "--verbose"]))
