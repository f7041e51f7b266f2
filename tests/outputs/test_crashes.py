"""Exit status 1 means that too few fit. A failure of any other kind must not be taken for that."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.exporter import COMMAND, environment
from tests.support.waiting import PATIENCE

CASE = Path(__file__).parents[1] / "cases" / "seed-okd-88"
FILES = ("--from", CASE / "cluster.yaml")
CHECK = ("check", *FILES, "--podspec", CASE / "pod.yaml")
LISTEN = "--listen=127.0.0.1:0"
# No input is known to crash a command, so one of the functions that it calls is made to raise.
_SABOTAGED = """
import pkgutil, sys
owner, _, name = sys.argv[1].rpartition(".")
def fail(*_, **__):
    raise {error}
setattr(pkgutil.resolve_name(owner), name, fail)
from exporter.cli.main import main
main(sys.argv[2:])
"""


@pytest.mark.parametrize(
    ("broken", "error", "arguments"),
    [
        ("exporter.probes.pipeline.resolve", "ZeroDivisionError", CHECK),
        ("exporter.probes.pipeline.resolve", "MemoryError", CHECK),
        ("exporter.probes.pipeline.resolve", "EOFError", CHECK),
        ("exporter.cli.snapshot_command.connect", "ZeroDivisionError", ("snapshot",)),
        ("exporter.files.loading.load_files", "ZeroDivisionError", ("demo", LISTEN)),
        ("exporter.files.loading.load_files", "ZeroDivisionError", ("serve", LISTEN, *FILES)),
        ("exporter.controller.loop.EvaluationLoop.step", "ZeroDivisionError", ("serve", LISTEN, *FILES)),
    ],
)
def test_a_crash_exits_with_2_and_shows_its_traceback(broken, error, arguments):
    done = run_sabotaged(broken, error, arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" in done.stderr
    assert error in done.stderr


def test_a_crash_in_one_workloads_answer_is_logged_beside_the_json_and_not_in_it():
    arguments = (
        "check",
        "--all",
        "-A",
        "-o",
        "json",
        "--from",
        CASE.parents[1] / "samples/stale-hpa/cluster.yaml",
    )
    done = run_sabotaged("exporter.discover.evaluator.Evaluator.answer", "ZeroDivisionError", arguments)
    assert [each["verdict"] for each in json.loads(done.stdout)["probes"]] == ["NotReady"]
    assert "Traceback" in done.stderr


def run_sabotaged(broken, error, arguments):
    command = [sys.executable, "-c", _SABOTAGED.format(error=error), broken, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=PATIENCE)


def test_an_interrupted_check_exits_with_2():
    done = run_sabotaged("exporter.probes.pipeline.resolve", "KeyboardInterrupt", CHECK)
    assert (done.returncode, done.stderr) == (2, "Error: interrupted\n")


def test_an_answer_that_nobody_reads_exits_with_2():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        done = subprocess.run([COMMAND, *CHECK], stdout=closed, stderr=subprocess.PIPE, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (2, "Error: standard output was closed before the answer was written\n")
