"""The promises of the harness that other tests lean on without checking."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.api import Api, ApiError
from tests.support.exporter import COMMAND, environment, run
from tests.support.manifests import parse_objects
from tests.support.waiting import PATIENCE, wait_until

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "exporter" / "cli" / "sample"
STORED = parse_objects("""
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: shop}
spec: {limits: [{type: Container, defaultRequest: {cpu: 100m}}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: default, labels: {team: a}}
---
apiVersion: v1
kind: Pod
metadata: {name: leaving, namespace: shop, deletionTimestamp: 2099-01-01T00:00:00Z}
spec: {nodeName: n1, containers: [{name: c, image: app}]}
status: {phase: Running}
""")


def test_loaded_objects_are_stored_as_written(control_plane):
    control_plane.api.load(STORED)
    pod = control_plane.api.get("Pod", "leaving", "shop")
    assert pod["status"]["phase"] == "Running"
    assert "deletionTimestamp" in pod["metadata"]
    assert pod["spec"]["containers"][0]["resources"] == {}


def test_a_wipe_leaves_nothing_behind(control_plane):
    api = control_plane.api
    before = [(item["metadata"]["name"], item["metadata"]["labels"]) for item in api.items("Namespace")]
    api.load(STORED)
    control_plane.wipe()
    assert api.items("Pod") == api.items("LimitRange") == []
    assert [(item["metadata"]["name"], item["metadata"]["labels"]) for item in api.items("Namespace")] == before


def test_a_service_account_has_only_the_rights_it_is_given(control_plane):
    control_plane.kubectl("create", "serviceaccount", "reader")
    api = Api(control_plane.port, control_plane.ca_file, control_plane.service_account_token("default", "reader"))
    with pytest.raises(ApiError, match='"system:serviceaccount:default:reader" cannot list'):
        api.items("Node")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_child_ends_when_its_parent_is_killed(tmp_path):
    script = f"""
import os, pathlib
from tests.support.process import Process
print(Process(["sleep", "600"], pathlib.Path({str(tmp_path / "log")!r})).pid, flush=True)
os.kill(os.getpid(), 9)
"""
    child = int(subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=ROOT).stdout)

    def ended() -> bool:
        try:
            return "zombie" in Path(f"/proc/{child}/status").read_text()
        except OSError:
            return True

    assert wait_until(ended)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("check --podspec - --verbose", 0),
        ("check --podspec - --min 9999", 1),
        ("check --all -n shop", 0),
        ("plan --drain worker-a1", 1),
        ("pending -n ml", 0),
        ("serve --auth", 2),
    ],
)
def test_a_fork_of_the_command_ends_as_the_installed_one_does(line, status):
    """Only the installed one would show that a command needs a module that it does not import."""
    arguments, pod = [*line.split(), "--from", SAMPLE], (ROOT / "deploy" / "examples" / "small.yaml").read_text()
    forked = run(*arguments, stdin=pod)
    installed = subprocess.run(
        [COMMAND, *arguments], input=pod, capture_output=True, text=True, env=environment(), timeout=PATIENCE
    )
    assert (forked.returncode, forked.stdout, forked.stderr) == (status, installed.stdout, installed.stderr)
    assert installed.returncode == status


def test_a_fork_reports_the_signal_that_ended_it(start_exporter):
    first, second = (start_exporter("--from", SAMPLE) for _ in range(2))
    assert (first.process.kill(), second.process.running, second.stop()) == (-signal.SIGKILL, True, 0)


def test_test_names_depend_on_neither_the_clock_nor_the_process():
    """pytest-xdist runs nothing if its workers name the tests differently, which they may do only now and then."""

    def names(hash_seed: str) -> list[str]:
        command = [sys.executable, "-m", "pytest", "--collect-only", "--quiet"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        listed = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment, check=True)
        return [line for line in listed.stdout.splitlines() if "::" in line]

    first = names("1")
    time.sleep(1)  # so that a clock read in whole seconds has moved
    assert first
    assert names("2") == first
