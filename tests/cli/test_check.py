"""`check` as a drop-in for cluster-capacity, and beyond."""

from pathlib import Path

import pytest
import yaml

from tests.support.checking import check, check_json
from tests.support.manifests import write_objects

CASES = Path(__file__).parents[1] / "cases"


def case(name):
    return "--from", CASES / name / "cluster.yaml", "--podspec", CASES / name / "pod.yaml"


OKD = case("seed-okd-88")
POD = yaml.safe_load(OKD[3].read_text())
TEMPLATE = {"spec": POD["spec"]}


def split(status):
    return {each["nodeName"]: each["replicas"] for each in status["pods"][0]["replicasOnNodes"]}


def test_bare_count():
    result = check(*OKD)
    assert (result.exit_code, result.stdout, result.stderr) == (0, "88\n", "")


def test_verbose():
    assert check(*OKD, "--verbose").stdout == (
        "small-pod pod requirements:\n\t- CPU: 150m\n\t- Memory: 100Mi\n\n"
        "The cluster can schedule 88 instance(s) of the pod small-pod.\n\n"
        "Termination reason: Unschedulable: 0/5 nodes are available: 2 Insufficient cpu, "
        "3 node(s) had untolerated taint(s).\n\n"
        "Pod distribution among nodes:\nsmall-pod\n"
        "\t- 192.168.124.214: 45 instance(s)\n\t- 192.168.124.120: 43 instance(s)\n"
    )


def test_json_and_yaml_keep_cluster_capacitys_fields():
    review = check_json(*OKD)
    assert review["spec"]["replicas"] == 0
    assert review["spec"]["templates"][0]["metadata"]["name"] == "small-pod"
    resources = {"primaryResources": {"cpu": "150m", "memory": "100Mi"}, "scalarResources": None}
    assert review["spec"]["podRequirements"] == [
        {"podName": "small-pod", "resources": resources, "nodeSelectors": None}
    ]
    assert review["status"]["failReason"]["failType"] == "Unschedulable"
    assert review["status"]["pods"][0]["failSummary"] == [
        {"reason": "Insufficient cpu", "count": 2},
        {"reason": "node(s) had untolerated taint(s)", "count": 3},
    ]
    as_yaml = yaml.safe_load(check(*OKD, "-o", "yaml").stdout)
    assert as_yaml["status"].pop("creationTimestamp") >= review["status"].pop("creationTimestamp")
    assert as_yaml == review


def test_max_limit():
    review = check_json(*OKD, "--max-limit", 10)
    status = review["status"]
    assert (review["spec"]["replicas"], status["replicas"], sorted(split(status).values())) == (10, 10, [5, 5])
    assert status["failReason"] == {"failType": "LimitReached", "failMessage": "Maximum number of pods simulated: 10"}
    assert check_json(*OKD, "--max-limit", 89)["status"]["failReason"]["failType"] == "Unschedulable"


@pytest.mark.parametrize("name", ["quota-requests", "admission-limitrange-refuses"])
def test_quota_and_admission_are_forbidden(name):
    assert check_json(*case(name))["status"]["failReason"]["failType"] == "Forbidden"


def test_exclude_nodes():
    result = check(*OKD, "--exclude-nodes", "192.168.124.120,gone")
    assert (result.stdout, result.stderr) == ("45\n", "Warning: --exclude-nodes: there is no node 'gone'\n")


@pytest.mark.parametrize(("least", "status"), [(88, 0), (89, 1)])
def test_min(least, status):
    result = check(*OKD, "--min", least)
    assert (result.exit_code, result.stdout) == (status, "88\n")


def test_explain():
    result = check(*case("seed-gke-limitrange"), "--explain")
    assert result.stdout.splitlines()[-1].split()[:3] == ["n1", "2", "239m"]
    assert result.stdout.endswith("Insufficient cpu: needs 100m cpu, 39m free of 940m\n")
    assert "gives container c its default request of 100m cpu" in result.stderr


def test_namespace_overrides_the_files():
    assert check(*case("seed-gke-limitrange"), "-n", "no-limit-range").stdout == "103\n"  # 110 slots less 7 pods


@pytest.mark.parametrize(
    "manifest",
    [
        {"kind": "PodTemplate", "template": TEMPLATE},
        {"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": TEMPLATE}}}},
        *(
            {"kind": kind, "spec": {"template": TEMPLATE}}
            for kind in ("Deployment", "StatefulSet", "Job", "CapacityProbe")
        ),
    ],
    ids=lambda manifest: manifest["kind"],
)
def test_podspec_kinds_among_other_documents(tmp_path, manifest):
    path = write_objects(tmp_path / "all.yaml", [{"kind": "Service"}, manifest | {"metadata": {"name": "a"}}])
    assert check(*OKD[:3], path).stdout == "88\n"


@pytest.mark.parametrize(
    ("documents", "problem"),
    [
        ([POD, POD | {"metadata": {"name": "b"}}], "pod/small-pod and pod/b. Pick one with --workload"),
        ([{"kind": "Service"}], "but found service"),
        (
            [{"kind": "Deployment", "spec": {"template": {"spec": {"containers": [{"resources": {"reqests": {}}}]}}}}],
            "line 1: Deployment: spec.template.spec.containers[0].resources.reqests: "
            "unknown field; did you mean requests?",
        ),
    ],
)
def test_unusable_podspec(tmp_path, documents, problem):
    result = check(*OKD[:3], write_objects(tmp_path / "p.yaml", documents))
    assert (result.exit_code, result.stdout) == (2, "")
    assert problem in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ((*OKD, "--default-config", "x.yaml"), "x.yaml: cannot be read"),
        (OKD[:2], "give either --podspec FILE or --workload KIND/NAME"),
        ((*OKD[:2], "--workload", "configmap/a"), "expected KIND/NAME"),
        ((*OKD, "--add-nodes", "m0"), "expected NODE:COUNT"),
    ],
)
def test_bad_flags(arguments, problem):
    result = check(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert problem in result.stderr
