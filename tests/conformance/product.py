"""The product's answer, from its `check` command. It runs in this process, to spare a second of imports per case."""

import json
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from exporter.cli.main import main
from tests.support.manifests import Object, write_objects

STANDARD_STREAMS = threading.Lock()  # CliRunner swaps them for the whole process


class NoAnswerError(Exception):
    pass


@dataclass(frozen=True)
class Answer:
    total: int
    nodes: dict[str, int]
    fail_type: str
    message: str
    exact: bool
    inexact_because: list[str]
    split_is_unique: bool
    at_most: int


def run(*arguments: str | Path) -> str:
    """The standard output of a command that must succeed."""
    with STANDARD_STREAMS:
        result = CliRunner().invoke(main, [str(argument) for argument in arguments])
    if result.exit_code:
        raise NoAnswerError(result.stderr.strip() or repr(result.exception)) from result.exception
    return result.stdout


def check(pod: Object, *source: str | Path) -> Answer:
    """`source` is `--kubeconfig FILE` or `--from FILE`."""
    with tempfile.TemporaryDirectory() as folder:
        podspec = write_objects(Path(folder) / "pod.yaml", [pod])
        status = json.loads(run("check", *source, "--podspec", podspec, "-o", "json"))["status"]
    rows = [row for entry in status["pods"] for row in entry["replicasOnNodes"] or []]
    return Answer(
        total=status["replicas"],
        nodes={row["nodeName"]: row["replicas"] for row in rows if row["replicas"]},
        fail_type=status["failReason"]["failType"],
        message=status["failReason"]["failMessage"],
        exact=status["exact"],
        inexact_because=status["inexactBecause"],
        split_is_unique=status["splitIsUnique"],
        at_most=status["atMostInstances"],
    )
