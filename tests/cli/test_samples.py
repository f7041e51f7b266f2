"""Small inputs after real users' files. Each count is kube-scheduler's."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from exporter.cli.main import main
from tests.support.checking import check, check_json

SAMPLES = Path(__file__).parents[1] / "samples"
APP = "--podspec app.yaml --from cluster.yaml"


@pytest.mark.parametrize(
    ("name", "arguments", "count", "warning"),
    [
        ("other-workload-kinds", APP, 6, ""),
        ("manifest-own-objects", APP, 6, ""),
        ("manifest-own-hpa", APP, 6, ""),
        ("helm-hooks", APP, 6, ""),
        ("helm-number", APP, 6, ""),
        ("null-quantity", APP, 6, ""),
        ("repeated-key", APP, 6, "app.yaml: line 15: key 'app' appears twice, and the last is used"),
        ("dump-stream", "--podspec pod.yaml --from dump.txt", 5, ""),
        (
            "bundle-side-files",
            "--podspec pod.yaml --from bundle",
            5,
            "skipped 2 files without Kubernetes objects: "
            "cluster-info/cluster_version.json, cluster-resources/auth-cani-list/default.json",
        ),
        ("objects-without-kind", "--podspec pod.yaml --from archive", 5, ""),
        ("quota-without-status", "--podspec pod.yaml --from cluster.yaml quota.yaml", 3, ""),
    ],
)
def test_the_count_is_right_and_exact(name, arguments, count, warning, monkeypatch):
    monkeypatch.chdir(SAMPLES / name)
    result = check(*arguments.split())
    assert (result.exit_code, result.stdout, result.stderr) == (0, f"{count}\n", warning and f"Warning: {warning}\n")
    assert check_json(*arguments.split())["status"]["exact"]


def test_a_manifests_own_autoscaler_is_a_requirement(monkeypatch):
    monkeypatch.chdir(SAMPLES / "manifest-own-hpa")
    result = check(*APP.split(), "--required")
    assert (result.exit_code, "Required: 20 (HPA max)" in result.stdout) == (1, True)


def test_one_page_of_a_list_is_refused(monkeypatch):
    monkeypatch.chdir(SAMPLES / "partial-list")
    result = check("--podspec", "pod.yaml", "--from", "nodes.json", "pods.json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "`kubectl get pods --all-namespaces -o json` gets all of it" in result.stderr


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/expect.json")), ids=lambda path: path.parent.name)
def test_the_command_gives_what_expect_json_says(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    expected = json.loads(path.read_text())
    result = CliRunner().invoke(main, expected["args"], catch_exceptions=False)
    statuses = expected["exit"] if isinstance(expected["exit"], list) else [expected["exit"]]
    assert result.exit_code in statuses, f"{expected['why']}\n{result.output}"
    assert [each for each in expected["stdout_has"] if not re.search(each, result.stdout)] == []
    assert [each for each in expected["stdout_lacks"] if re.search(each, result.stdout)] == []
