"""`snapshot` loses no earlier file, and writes nothing private."""

import gzip
import json
import resource
import subprocess

import pytest

from tests.support.exporter import COMMAND, environment, run
from tests.support.objects import definition, manifest, rollout
from tests.support.waiting import PATIENCE, wait_until


@pytest.mark.parametrize("name", ["cluster.json", "cluster.json.gz"])
def test_a_write_that_fails_half_way_leaves_the_earlier_file(cluster, tmp_path, name):
    (path := tmp_path / name).write_text("the earlier snapshot")
    path.chmod(0o640)
    flags = ["snapshot", "--kubeconfig", cluster.kubeconfig, "-o", path]
    done = subprocess.run(
        [COMMAND, *flags],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        env=environment({"PYTHONDONTWRITEBYTECODE": "1"}),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (done.returncode, done.stderr) == (2, f"Error: cannot write {path}: File too large\n")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("the earlier snapshot", [path])

    assert run(*flags).returncode == 0
    content = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    assert (json.loads(content)["kind"], path.stat().st_mode & 0o777) == ("ClusterSnapshot", 0o640)


def test_a_device_is_written_to_and_not_replaced(cluster):
    done = run("snapshot", "--kubeconfig", cluster.kubeconfig, "-o", "/dev/stdout")
    assert json.loads(done.stdout)["kind"] == "ClusterSnapshot"


def test_a_malformed_template_is_not_quoted(cluster):
    secret = "- env: [{name: PASSWORD, value: hunter2}]"
    specs = {
        "text": {"containers": secret},
        "item": {"containers": [secret]},
        "amount": {"containers": [{"name": "a", "resources": {"requests": {"cpu": secret}}}]},
        "key": {"containers": [{"name": "a", "resources": {"requests": {secret: "x"}}}]},
        "number": {"containers": [{"name": "a", "ports": 31337}]},
    }
    cluster.plane.kubectl(
        "apply", "-f", "-", stdin=json.dumps(definition("Rollout", rollout()["apiVersion"], "Namespaced"))
    )
    for name, spec in specs.items():
        template = {"template": {"spec": spec}}
        cluster.api.create_when_served(manifest("Rollout", name, apiVersion=rollout()["apiVersion"], spec=template))
    wait_until(lambda: "argoproj.io" in str(cluster.api.request("GET", "/apis")), "discovery to list the group")
    text = run("snapshot", "--kubeconfig", cluster.plane.kubeconfig).stdout
    cluster.api.delete("CustomResourceDefinition", "rollouts.argoproj.io")

    faults = {
        item["metadata"]["name"]: item["spec"]["fault"]
        for item in json.loads(text)["items"]
        if item["kind"] == "Rollout"
    }
    assert faults.keys() == specs.keys()
    assert faults["text"] == "spec.template.spec.containers: expected a list"
    assert [word for word in ("PASSWORD", "hunter2", "31337") if word in text] == []
