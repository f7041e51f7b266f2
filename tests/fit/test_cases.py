"""The real scheduler's recorded answers, put to `check --from`."""

import json
from pathlib import Path

import pytest

from tests.conformance.case import Case, is_recorded_message
from tests.support.checking import check_json

CASES = sorted(path.parent for path in (Path(__file__).parents[1] / "cases").glob("*/expected.json"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_recorded_case(case):
    expected = json.loads((case / "expected.json").read_text())
    flags = Case.read(case).flags(case)
    status = check_json("--from", case / "cluster.yaml", "--podspec", case / "pod.yaml", *flags)["status"]
    split = {each["nodeName"]: each["replicas"] for each in status["pods"][0]["replicasOnNodes"]}
    message = status["failReason"]["failMessage"]

    assert sum(split.values()) == status["replicas"]
    assert status["exact"] == expected["unique"]
    if expected["unique"]:
        assert status["replicas"] == expected["total"]
        assert is_recorded_message(message, expected), message
    else:
        assert status["replicas"] in expected["seen"] + expected["seen_in_other_orders"]
        assert status["replicas"] <= min(expected["seen"])
    if expected["nodes"] is not None:
        assert split == expected["nodes"]
