"""The table of `check --all`, and the sentences below it."""

import re
from pathlib import Path

import pytest

from tests.support.checking import check
from tests.support.objects import autoscaler
from tests.support.planning import app, daemon_set, deployment, nodes

SAMPLE = Path(__file__).parents[2] / "exporter" / "cli" / "sample"


def test_each_fact_of_the_sample_has_a_column_or_a_sentence():
    table, findings, legend = check("--all", "-A", "--from", SAMPLE).stdout.split("\n\n")
    assert [re.split(" {2,}", line) for line in table.splitlines()] == [
        ["WORKLOAD", "STATE", "HEADROOM", "REQUIRED", "FIT NOW", "PENDING", "FIRST LIMIT"],
        ["shop/deployment/cache", "Exhausted", "0", "1 (rollout)", "0", "-", "PodAntiAffinity"],
        ["ml/job/finetune", "Ok", "about 1", "-", "0", "2", "nvidia.com/gpu"],
        ["data/cronjob/reindex", "Ok", "4", "4 (minimum)", "2", "-", "memory"],
        ["platform/daemonset/logs", "Ok", "14 nodes", "14 nodes", "14 nodes", "-", "-"],
        ["shop/deployment/web", "Ok", "about 62", "34 (HPA max)", "34", "-", "cpu"],
    ]
    assert max(map(len, table.splitlines())) <= 100
    assert "ml/job/finetune: No more pods fit now. 2 Pending pods are waiting for the autoscaler." in findings
    assert "For a DaemonSet, the figures count the nodes" in legend


def test_full_is_said_to_be_harmless(discovered):
    cluster = [*nodes(1), *app("web", "n0", "4", strategy={"type": "Recreate"})]
    text = discovered.run(cluster).stdout
    assert "Full: No more pods fit, and none is required, so nothing is wrong." in text
    assert "PENDING" not in text
    assert "so this is not a shortage" in discovered(cluster)["deployment/web"]["summary"]


@pytest.mark.parametrize(
    ("replicas", "most", "required"),
    [
        (2, 6, "6 are required to reach the HPA's maximum"),
        (6, 6, "6 are required for missing replicas"),
        (6, 9, "6 are required for missing replicas, and 9 to reach the HPA's maximum"),
    ],
)
def test_replicas_that_do_not_fit_now_are_named_before_the_hpas_maximum(discovered, replicas, most, required):
    found = discovered([*nodes(1), deployment("web", replicas), autoscaler(most)])["deployment/web"]
    assert found["summary"].startswith(f"4 more pods fit, but {required}.")


def test_a_daemon_sets_figures_are_called_nodes(ask):
    text = ask.run(nodes(2), daemon_set("agent"), "--count-on=Placeholders", "-o", "markdown").stdout
    assert text.startswith("### Capacity: the DaemonSet's pod fits on 2 nodes\n")
    assert "Headroom, counting on Placeholders: 2 nodes." in text


@pytest.mark.parametrize("flags", [(), ("--count-on=",)])
def test_count_on_is_suggested_only_where_it_would_change_the_headroom(flags):
    assert ("pass --count-on=''" in check("--all", "-A", "--from", SAMPLE, *flags).stderr) == (not flags)
