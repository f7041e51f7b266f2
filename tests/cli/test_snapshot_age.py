"""A snapshot's age is told, and --max-snapshot-age refuses an old one."""

import json
import time

import pytest

from exporter.model.conditions import timestamp
from tests.support import objects as o
from tests.support.checking import check, run_plan
from tests.support.exporter import run
from tests.support.manifests import write_objects

HOUR = 3_600


@pytest.fixture(params=["plan", "check", "check --all"])
def gate(request, tmp_path):
    release = write_objects(tmp_path / "release.yaml", [o.workload("Deployment")])

    def ask(age, *flags):
        header = {"apiVersion": "capacity-exporter.io/v1alpha1", "kind": "ClusterSnapshot", "formatVersion": 1}
        header |= {"hasBudgets": True, "hasDevices": True, "hasEvictionRules": True}
        header = {"kind": "List"} if age is None else header | {"takenAt": timestamp(time.time() - age)}
        (cluster := tmp_path / "cluster.json").write_text(json.dumps(header | {"items": [o.node("a")]}))
        if request.param == "plan":
            return run_plan("-f", release, "--from", cluster, *flags)
        return check(*(["--all"] if "all" in request.param else ["--podspec", release]), "--from", cluster, *flags)

    return ask


@pytest.mark.parametrize("flags", [(), ("--max-snapshot-age=4h",), ("--max-snapshot-age=14400",)])
def test_the_age_is_told_apart_from_the_answer(gate, flags):
    done = gate(3 * HOUR, "-o", "json", *flags)
    assert done.exit_code == 0
    assert "Z, 3 hours ago.\n" in done.stderr
    assert json.loads(done.stdout)


@pytest.mark.parametrize(
    ("age", "words"),
    [
        (3 * HOUR, "3 hours ago, and --max-snapshot-age allows 15 minutes"),
        (-3.5 * HOUR, "3 hours ahead of this clock"),
        (None, "other files do not record when they were made"),
    ],
)
def test_there_is_no_answer_from_files_that_may_be_too_old(gate, age, words):
    done = gate(age, "--max-snapshot-age=15m")
    assert (done.exit_code, done.stdout) == (2, "")
    assert words in done.stderr


def test_the_variable_sets_it_too(gate, monkeypatch):
    monkeypatch.setenv("CAPACITY_EXPORTER_MAX_SNAPSHOT_AGE", "1d")
    assert (gate(23 * HOUR).exit_code, gate(25 * HOUR).exit_code) == (0, 2)


@pytest.mark.parametrize("text", ["", "0", "-5m", "soon", "1.5h", "9" * 400])
def test_an_age_that_is_no_time_is_refused(text):
    done = run_plan("--scale=200%", f"--max-snapshot-age={text}")
    assert (done.exit_code, "expected a time such as 90s" in done.stderr) == (2, True)


def test_serve_does_not_take_a_flag_that_it_would_ignore():
    assert "No such option" in run("serve", "--max-snapshot-age=1h").stderr
