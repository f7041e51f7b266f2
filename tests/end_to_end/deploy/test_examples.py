"""Every example, and every manifest in the docs, works as printed."""

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest
import yaml

from deploy.generate import DEPLOY
from tests.end_to_end.deploy.cluster import in_cluster, install_operator_stand_ins
from tests.end_to_end.deploy.helm import only, template
from tests.support import queues as q
from tests.support.binaries import binary
from tests.support.checking import check, check_json
from tests.support.controlplane import ControlPlane
from tests.support.devices import device, device_class, resource_slice
from tests.support.exporter import Exporter, run
from tests.support.manifests import parse_objects, read_objects, write_objects
from tests.support.objects import node
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.web import answers, fetch

ROOT = DEPLOY.parent
EXAMPLES = DEPLOY / "examples"
BLOCKS = [
    block
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
]


def named(file: str) -> list[str]:
    """The blocks that open with a comment naming this file."""
    blocks = [block for block in BLOCKS if block.startswith(f"# {file}\n")]
    assert blocks
    return blocks


def test_every_example_probe_gets_its_answer(
    installed: ControlPlane, exporter_kubeconfig: Path, start_exporter: Callable[..., Exporter]
) -> None:
    installed.api.load(
        [node("a", "9", "a", memory="32Gi"), node("b", "3", "b", memory="32Gi", more={"nvidia.com/gpu": "2"})]
    )
    large, small = (device(f"gpu-{each}", {"capacity": {"memory": {"value": f"{each}Gi"}}}) for each in (24, 16))
    nvidia = device_class("gpu.nvidia.com", selectors=[])
    installed.api.load([nvidia, resource_slice("a", [large, small], driver="gpu.nvidia.com")])
    installed.kubectl("create", "deployment", "web", "--image=web")
    installed.kubectl("apply", "-f", EXAMPLES)
    expected = {"small": 80, "medium": 12, "large": 2, "gpu": 1, "zone-spread": 13, "web": 220, "placeholders": 12}
    expected["gpu-claim"] = 1
    assert {probe["metadata"]["name"] for probe in installed.api.items("CapacityProbe")} == set(expected)
    exporter = start_exporter("--kubeconfig", exporter_kubeconfig)
    for name, count in expected.items():
        exporter.wait_for("capacity_probe_schedulable_instances", count, probe=name)
    assert exporter.metrics().by("probe", "capacity_probe_exact") == dict.fromkeys(expected, 1)


@pytest.mark.parametrize(("name", "count"), [("capacity-pool", 12), ("cluster-autoscaler", 18), ("karpenter", 15)])
def test_each_autoscaler_example_applies_and_answers_as_its_comment_says(
    installed: ControlPlane, monkeypatch: pytest.MonkeyPatch, name: str, count: int
) -> None:
    example = EXAMPLES / "autoscalers" / f"{name}.yaml"
    installed.kubectl("apply", "--dry-run=server", "-f", example)
    command = re.search(r"capacity-exporter check (.*)", example.read_text().replace("\\\n#", ""))[1]
    monkeypatch.chdir(example.parent)
    assert check_json(*command.split())["status"]["headroomInstances"] == count


@pytest.mark.parametrize(("nodes", "gpus", "jobs"), [(8, 64, (1, 1)), (7, 64, (1, 0)), (8, 56, (0, 0))])
def test_the_training_job_needs_both_the_quota_and_eight_nodes(tmp_path, nodes, gpus, jobs):
    machines = (node(f"gpu-{number}", "96", memory="1Ti", more={"nvidia.com/gpu": "8"}) for number in range(nodes))
    quota = q.group(standard={"cpu": 1000, "memory": "10Ti", "nvidia.com/gpu": gpus})
    cluster = [*machines, q.flavor(), q.cluster_queue("team", quota), q.local_queue("training")]
    files = ("--podspec", EXAMPLES / "queues/training-job.yaml", "--from", write_objects(tmp_path / "c.json", cluster))
    status = json.loads(check(*files, "-o", "json").stdout)["status"]
    assert (status["admittedJobs"], status["runnableJobs"]) == jobs
    assert (status["podsPerJob"], status["requiredInstances"], status["sufficientHeadroom"]) == (8, 1, jobs == (1, 1))


def test_the_job_answers_with_its_own_rights(control_plane: ControlPlane, tmp_path: Path) -> None:
    control_plane.api.create(node("a", "3", "a", memory="32Gi"))
    control_plane.kubectl("apply", "-f", EXAMPLES / "job.yaml")
    objects = read_objects(EXAMPLES / "job.yaml")
    pod = only(objects, "Job")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    (tmp_path / "pod.yaml").write_text(only(objects, "ConfigMap")["data"]["pod.yaml"])
    env = in_cluster(control_plane, "default", pod["serviceAccountName"], tmp_path / "account")
    env["CAPACITY_EXPORTER_SERVICE_ACCOUNT_DIR"] = str(tmp_path / "account")
    env |= {variable["name"]: variable["value"] for variable in container["env"]}
    mount = container["volumeMounts"][0]["mountPath"]
    done = run(*(argument.replace(mount, str(tmp_path)) for argument in container["args"]), env=env)
    assert (done.returncode, done.stderr) == (0, "")
    assert "The cluster can schedule 20 instance(s) of the pod small-pod." in done.stdout


def test_the_manifests_and_values_in_the_docs_apply(installed: ControlPlane) -> None:
    install_operator_stand_ins(installed)
    manifests = [block for block in BLOCKS if re.search(r"^apiVersion: (?!kustomize)", block, re.MULTILINE)]
    bundles = [parse_objects(block) for block in manifests]
    bundles += [template(yaml.safe_load(block)) for block in named("values.yaml")]
    namespaces = {item["metadata"].get("namespace", "default") for bundle in bundles for item in bundle}
    installed.api.load({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in namespaces)
    for bundle in bundles:
        applied = installed.kubectl("apply", "--dry-run=server", "-o=name", "-f", "-", stdin=yaml.dump_all(bundle))
        assert len(applied.stdout.split()) == len(bundle)


def test_the_overlay_in_the_docs_applies(installed: ControlPlane, tmp_path: Path) -> None:
    install_operator_stand_ins(installed)
    for folder in ("deploy", "grafana"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "my-cluster").mkdir()
    (tmp_path / "my-cluster" / "kustomization.yaml").write_text(named("my-cluster/kustomization.yaml")[0])
    installed.kubectl("apply", "-k", tmp_path / "my-cluster")
    kinds = "deployments,servicemonitors,prometheusrules,configmaps"
    found = installed.kubectl("get", kinds, "-n=capacity-exporter", "-l=release=kube-prometheus-stack", "-o=yaml")
    objects = parse_objects(found.stdout)
    assert [item["kind"] for item in objects] == ["Deployment", "ServiceMonitor", "PrometheusRule", *["ConfigMap"] * 2]
    image = objects[0]["spec"]["template"]["spec"]["containers"][0]["image"]
    assert image.startswith("registry.example.com/capacity-exporter:")
    assert objects[0]["spec"]["template"]["spec"]["containers"][0]["args"][-1] == "--discover"
    assert set(objects[4]["data"]) == {path.name for path in (ROOT / "grafana").glob("*.json")}


def test_the_prometheus_configuration_in_the_docs_finds_the_pod(control_plane: ControlPlane, tmp_path: Path) -> None:
    (deployment,) = read_objects(DEPLOY / "deployment.yaml")
    pod, port = deployment["spec"]["template"], free_port()
    control_plane.api.load(read_objects(DEPLOY / "priorityclass.yaml"))
    pod["metadata"] |= {"name": "exporter", "namespace": deployment["metadata"]["namespace"]}
    pod["spec"]["containers"][0]["ports"][0]["containerPort"] = port
    control_plane.api.load([{"apiVersion": "v1", "kind": "Pod", **pod, "status": {"podIP": "127.0.0.1"}}])
    config = yaml.safe_load(named("prometheus.yml")[0])
    config["scrape_configs"][0]["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(control_plane.kubeconfig)
    (tmp_path / "prometheus.yml").write_text(yaml.dump(config))
    shutil.copy(DEPLOY / "alerts.yaml", tmp_path)
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    prometheus = Process([binary("prometheus"), f"--web.listen-address={address}", *flags], tmp_path / "log")
    try:
        prometheus.wait_until(lambda: answers(f"http://{address}/-/ready"), "Prometheus to start")
        (target,) = prometheus.wait_until(
            lambda: fetch(f"http://{address}/api/v1/targets").json()["data"]["activeTargets"], "a target"
        )
        assert target["labels"] == {"job": "capacity-exporter", "instance": f"127.0.0.1:{port}"}
        assert len(fetch(f"http://{address}/api/v1/rules").json()["data"]["groups"]) == 1
    finally:
        prometheus.kill()
