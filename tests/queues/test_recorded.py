"""The answers that the real Kueue gave, with the real job controller and scheduler."""

import json
import re
from pathlib import Path

import pytest

from tests.support.checking import check_json

CASES = sorted((Path(__file__).parents[1] / "cases" / "queues").iterdir())


def clauses(message):
    """Kueue prints a taint as Go does, and counts the nodes that its topology left out."""
    message = re.sub(r"\{(\S+) (\S+) (\S+) <nil>\}", r"\1=\2:\3", message)
    return message.partition(". Total nodes")[0].partition(": its stopPolicy")[0]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_both_counts_are_kueues(case):
    expected = json.loads((case / "expected.json").read_text())
    status = check_json("--podspec", case / "job.yaml", "--from", case / "cluster.yaml")["status"]
    assert (status["admittedJobs"], status["runnableJobs"]) == (expected["admitted"], expected["running"])
    assert status["replicas"] == expected["running"] * status["podsPerJob"]
    assert status["replicas"] == sum(node["replicas"] for node in status["pods"][0]["replicasOnNodes"])
    assert status["exact"] == ("evicted" not in expected), status["inexactBecause"]
    if expected["waits_because"]:
        assert clauses(status["queueMessage"]) == clauses(expected["waits_because"])
    if expected["running"] < expected["admitted"]:
        assert status["flavor"] == expected["flavors"][expected["running"]]
        assert expected["not_running_because"].startswith(status["failReason"]["failMessage"])
