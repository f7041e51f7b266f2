"""The real scheduler's recorded answers, put to `check --from`."""

import json
import re
from pathlib import Path

import pytest

from tests.checking import check_json

CASES = sorted(path.parent for path in (Path(__file__).parent / "cases").glob("*/expected.json"))


def without_pod_name(message):
    return re.sub(r'^(pods|Pod) "[^"]*" is (forbidden|invalid): ', "", message)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_recorded_case(case):
    expected = json.loads((case / "expected.json").read_text())
    status = check_json("--from", case / "cluster.yaml", "--podspec", case / "pod.yaml")["status"]
    split = {each["nodeName"]: each["replicas"] for each in status["pods"][0]["replicasOnNodes"]}
    message = without_pod_name(status["failReason"]["failMessage"])

    assert sum(split.values()) == status["replicas"]
    assert status["exact"] == expected["unique"]
    if expected["unique"]:
        assert status["replicas"] == expected["total"]
        assert message in map(without_pod_name, [expected["message"], *expected.get("other_messages", [])])
    else:
        assert status["replicas"] in expected["seen"] + expected["seen_in_other_orders"]
        assert status["replicas"] <= min(expected["seen"])
    if expected["nodes"] is not None:
        assert split == expected["nodes"]
