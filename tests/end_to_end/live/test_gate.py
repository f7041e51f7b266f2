"""The release gate and the operators' pods against a real API server, with the exporter's own rights."""

import json
import os
import re
import subprocess

import pytest
import yaml

from tests.end_to_end.deploy import helm
from tests.end_to_end.live.cluster import COUNT, NAME, OFTEN, ROOT, Cluster, complaints
from tests.support import objects as o
from tests.support.binaries import binary
from tests.support.exporter import COMMAND, run
from tests.support.manifests import write_objects
from tests.support.planning import deployment

SHOP = {"namespace": "shop"}


def job_in_docs(file):
    return yaml.safe_load(
        re.search(rf"```yaml\n(# {re.escape(file)}\n.*?)```", (ROOT / "docs/releases.md").read_text(), re.DOTALL)[1]
    )


@pytest.mark.parametrize(("least", "verdict"), [(1, "Fits"), (2, "Short")])
def test_the_jobs_in_the_docs(control_plane, tmp_path, least, verdict):
    cluster = Cluster(control_plane)
    probe = o.probe(namespace="shop", workloadRef={"kind": "Deployment", "name": "web"}, minHeadroom=least)
    cluster.api.load([o.manifest("Namespace", "shop"), o.node("a"), deployment("web", 0, meta=SHOP), probe])
    (tmp_path / "chart" / "templates").mkdir(parents=True)
    (tmp_path / "chart" / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    for path in ("manifests.yaml", "chart/templates/web.yaml"):
        write_objects(tmp_path / path, [deployment("web", 3)])
    variables = {
        "PATH": os.pathsep.join([str(COMMAND.parent), str(binary("helm").parent), os.environ["PATH"]]),
        "HOME": str(tmp_path),
        "CLUSTER": cluster.kubeconfig.read_text(),
        "CAPACITY_KUBECONFIG": str(cluster.kubeconfig),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": "summary.md",
    }
    scripts = {
        "summary.md": job_in_docs(".github/workflows/capacity.yaml")["jobs"]["capacity"]["steps"][-1]["run"],
        "capacity.md": job_in_docs(".gitlab-ci.yml")["capacity"]["script"][0],
    }
    for report, script in scripts.items():
        command = ["bash", "-eo", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (int(verdict != "Fits"), "")
        assert (tmp_path / report).read_text().startswith(f"### Capacity: {verdict}\n")


def owned_pod(name, kind, api_version, cpu, labels):
    owner = {"apiVersion": api_version, "kind": kind, "name": "db", "uid": "1", "controller": True}
    return o.running(name, "a", cpu, labels, meta={"ownerReferences": [owner]})


def test_operators_pods_are_counted_with_and_without_rights(plane_for_add_ons, start_exporter, tmp_path):
    cluster, postgres, vertical = Cluster(plane_for_add_ons), "postgresql.cnpg.io/v1", "autoscaling.k8s.io/v1"
    kinds = (("Cluster", postgres), ("Widget", "example.com/v1"), ("VerticalPodAutoscaler", vertical))
    definitions = [o.definition(*kind, "Namespaced") for kind in kinds]
    definitions[-1]["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
    cluster.plane.install_crd(write_objects(tmp_path / "crds.yaml", definitions))
    recommended = {"recommendation": {"containerRecommendations": [{"containerName": "main", "target": {"cpu": "5"}}]}}
    for each in (
        o.manifest("Cluster", "db", apiVersion=postgres, spec={"instances": 9}),
        o.manifest("Widget", "db", apiVersion="example.com/v1", spec={"pod": o.template("3")}),
        o.manifest(
            "VerticalPodAutoscaler",
            "web",
            apiVersion=vertical,
            spec={"targetRef": {"kind": "Deployment", "name": "web"}},
            status=recommended,
        ),
    ):
        cluster.api.create_when_served(each)
    instance = owned_pod("db-1", "Cluster", postgres, "2", {"cnpg.io/cluster": "db", "cnpg.io/podRole": "instance"})
    widget = owned_pod("widget-1", "Widget", "example.com/v1", "1", {"app": "widget"})
    written = o.probe("written", workloadRef={"apiVersion": "example.com/v1", "kind": "Widget", "name": "db"})
    cluster.api.load([o.node("a", "13"), deployment("web", 0), instance, widget, written])

    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN, "--discover")
    for name, count in {"cluster/db": 5, "written": 10, "deployment/web": 2}.items():
        exporter.wait_for(COUNT, count, probe=name)
    assert set(exporter.metrics().by("probe", COUNT)) == {"cluster/db", "written", "deployment/web"}
    assert set(complaints(exporter)) <= {"probe is not ready"}  # while it looks for the written probe's kind
    as_exporter = "--kubeconfig", cluster.kubeconfig
    assert run("check", "--workload", "widget/db", *as_exporter).stdout == "10\n"
    assert run("plan", "--scale", "cluster/db=6", *as_exporter).stdout.startswith("Fits")
    assert run("plan", "--scale", "cluster/db=7", *as_exporter).stdout.startswith("Short")

    saved, as_admin = tmp_path / "snapshot.json", ("--kubeconfig", cluster.plane.kubeconfig)
    run("snapshot", *as_admin, "-o", saved)
    for source in (as_admin, ("--from", saved)):
        probes = json.loads(run("check", "--all", "-o", "json", *source).stdout)["probes"]
        assert {each["name"]: (each["headroomInstances"], each["requiredInstances"]) for each in probes} == {
            "cluster/db": (5, 8),
            "widget/db": (10, 0),
            "deployment/web": (2, 0),
        }

    values = {
        "customKinds": [{"kind": "Widget.example.com", "template": "spec.pod"}],
        "rbac": {"workloadKinds": ["widgets.example.com"]},
    }
    objects = helm.template(values)
    cluster.api.patch(
        "ClusterRole", NAME, {"rules": next(each["rules"] for each in objects if each["kind"] == "ClusterRole")}
    )
    (flag,) = (each for each in helm.mounted_arguments(objects, tmp_path) if each.startswith("--config"))
    start_exporter("--kubeconfig", cluster.kubeconfig, OFTEN, flag).wait_for(COUNT, 3, probe="written")
