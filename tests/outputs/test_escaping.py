"""Text that a user of the cluster wrote cannot steer the terminal, or pass for a line of ours."""

import pytest

from tests.support.checking import check, run_pending, run_plan
from tests.support.manifests import write_objects
from tests.support.objects import autoscaler, node, pending, template, workload
from tests.support.waiting import wait_until

HOSTILE = "x\x1b]0;title\x07\x9b2J\u202e\r\nFits: forged"
ESCAPED = r"x\x1b]0;title\x07\x9b2J\u202e\r\nFits: forged"


@pytest.fixture
def cluster(tmp_path):
    objects = [
        node("a", taints=[{"key": "k", "value": HOSTILE, "effect": "NoSchedule"}]),
        workload("Deployment", template(priorityClassName=HOSTILE)),
        workload("Deployment", name="odd", meta={"annotations": {f"capacity-exporter.io/{HOSTILE}": "1"}}),
        autoscaler(3),
        autoscaler(3, name=HOSTILE),
        pending("waiting", said=HOSTILE),
    ]
    return write_objects(tmp_path / "cluster.yaml", objects)


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        (run_plan, ["--scale", "hpa-max"]),
        (run_plan, ["--scale", "hpa-max", "-n", HOSTILE]),
        (check, ["--all"]),
        (check, ["--workload", "deployment/web", "--verbose", "--explain"]),
        (run_pending, []),
    ],
)
def test_every_command_escapes_it(cluster, command, flags):
    output = command(*flags, "--from", cluster).output
    assert ESCAPED in output
    assert output.replace("\n", "").replace("\t", "").isprintable()
    assert "\nFits: forged" not in output


def test_the_readable_log_escapes_it(cluster, start_exporter):
    exporter = start_exporter("--discover", "--log-format=text", "--from", cluster)
    wait_until(lambda: "probe is not ready" in exporter.logs(), exporter.logs)
    assert ESCAPED in exporter.logs()
    assert exporter.logs().replace("\n", "").isprintable()
