"""`plan --margin`."""

import json
import random

import pytest

from exporter.advice import margin as search
from tests.support import objects as o
from tests.support.generated.seeds import batches, naming
from tests.support.objects import ZONE
from tests.support.planning import app, deployment, job, nodes
from tests.support.pools import GROUP, capacity_pool, group, status

pytestmark = pytest.mark.usefixtures("few_orders")
SIX = "n0 n0 n1 n1 n2 n2"
CLUSTER = [*nodes(3, labels={"pool": "general"}), *app("web", SIX)]


@pytest.fixture
def margin(plan):
    def asked(cluster, *flags):
        answer = json.loads(plan.run(cluster, "--margin", *flags, "-o", "json").stdout)
        return answer["marginPercent"], answer["marginMessage"]

    return asked


def test_it_names_the_pool_and_the_resource_that_run_out(plan):
    small = nodes(3, memory="3Gi", labels={"pool": "general"})
    cluster = [*small, deployment("web", 0), *app("api", "n0")]
    release = [
        o.workload(
            "Deployment",
            {"metadata": {"labels": o.WEB}, "spec": {"containers": [o.container(cpu="1m", memory="1Gi")]}},
            replicas=5,
        )
    ]
    result = plan.run(cluster, "--margin", release=release)
    assert result.exit_code == 0
    assert result.stdout.splitlines()[1:3] == [
        "The scenario fits up to 180% of today's replicas. Beyond that, pool general runs out of memory.",
        "At 181%, default/deployment/web lacks 1 pod: 0/3 nodes are available: 3 Insufficient memory.",
    ]


@pytest.mark.parametrize(
    ("flags", "percent"),
    [
        ((), 200),
        (("--lose", ZONE), 133),
        (("--drain", "n0,n1"), 66),
        (("--add-nodes", "n0:3"), 400),
        (("--scale", "150%"), 200),
    ],
)
def test_it_combines_with_the_rest_of_the_scenario(margin, flags, percent):
    assert margin(CLUSTER, *flags)[0] == percent


def test_it_scales_only_the_selected_workloads_that_no_other_rule_scales(margin):
    cluster = [*CLUSTER, *app("api", "n0 n1", meta={"namespace": "shop"})]
    assert margin(cluster)[0] == 150
    assert margin(cluster, "-n", "shop")[0] == margin(cluster, "-l", "app=api")[0] == 300
    percent, message = margin(cluster, "--scale", "deploy/web=2")
    assert (percent, "that the scenario does not already scale" in message) == (500, True)


def test_it_counts_on_a_pool_up_to_its_limit_and_not_on_an_unknown_one(margin):
    cluster = [*nodes(1, labels={GROUP: "one"}), *app("web", "n0 n0")]
    percent, message = margin([*cluster, status(group("one", 1, 3))], "--count-on=Autoscaler")
    assert (percent, "pool one is then at its limit (maxSize)" in message) == (600, True)
    unknown = capacity_pool(nodeSelector={"pool": "new"}, limits={"nodes": 3})
    percent, message = margin([*cluster, unknown], "--count-on=Autoscaler")
    assert (percent, "at least 200%" in message) == (200, True)


def test_a_margin_without_an_end_says_how_far_it_was_tried(margin):
    assert margin([*nodes(1), *app("web", "n0", "1m")]) == (
        10_000,
        "The scenario fits even with 10,000% of today's replicas, which is the most that is tried.",
    )


def test_a_margin_ends_where_the_pods_are_too_many_to_simulate(margin, monkeypatch):
    monkeypatch.setattr(search, "MAX_NEW_PODS", 3)
    percent, message = margin(CLUSTER)
    assert (percent, "at least 150%" in message) == (150, True)


def test_a_search_that_runs_out_of_work_leans_low_and_says_so(margin, monkeypatch):
    monkeypatch.setattr(search, "MOST_WORK", 0)
    percent, message = margin([*nodes(3, "25"), *app("web", " ".join([SIX] * 4))])
    assert 100 < percent < 312
    assert "were not tried" in message


def test_a_doubt_is_not_a_margin(margin):
    cluster = [*nodes(3), *app("web", SIX, pod={"schedulerName": "volcano"})]
    percent, message = margin(cluster, "--lose", ZONE)
    assert (percent, "That is not certain" in message) == (None, True)
    percent, message = margin(cluster)  # only new pods are in doubt
    assert (percent, "Beyond that the verdict is unknown" in message) == (100, True)


def test_where_nothing_fits_it_says_why(margin):
    percent, message = margin([*nodes(1), deployment("web", 2, "5")])
    assert (percent, message.startswith("The scenario does not fit even with 1%")) == (0, True)
    assert margin([*nodes(1), *job("batch", "n0"), *app("web", "n0")], "--drain", "n0")[0] is None


def test_more_replicas_do_not_hide_that_a_budget_blocks_todays(margin):
    percent, message = margin([*CLUSTER, o.budget(minAvailable=6)], "--drain", "n0")
    assert (percent, "the drain is blocked by PodDisruptionBudget default/web" in message) == (None, True)


def test_pods_that_their_own_spread_holds_back_are_left_out_and_named(margin):
    percent, message = margin(
        [*CLUSTER, *app("dns", "n0 n1 n2", "0", pod=o.spread(labels={"app": "dns"}))], "--lose", ZONE
    )
    assert (percent, "SpreadOverLostDomain" in message) == (133, True)


def test_a_quota_that_counts_the_lost_pods_ends_the_margin(margin):
    cluster = [*nodes(3, "16"), *app("web", SIX), o.quota({"pods": "12"}, {"pods": "6"})]
    assert margin(cluster)[0] == 200
    percent, message = margin(cluster, "--lose", ZONE)
    assert (percent, "namespace default runs out of quota" in message) == (150, True)


def test_it_does_not_go_with_a_gate(plan):
    assert "cannot be used with --required" in plan.error(CLUSTER, "--margin", "--required")


@batches(6)
def test_the_margin_fits_and_one_percent_more_does_not(plan, margin, seeds):
    for seed in seeds:
        with naming(seed):
            chance = random.Random(seed)
            cluster = nodes(3, str(chance.randint(4, 9)))
            for name in "xy":
                on = " ".join(chance.choices(["n0", "n1", "n2"], k=chance.randint(1, 4)))
                cluster += app(name, on, chance.choice(["500m", "1", "1500m"]))
            flags = chance.choice([(), ("--lose", ZONE), ("--drain", "n0")])
            percent, _ = margin(cluster, *flags)
            exit_codes = [plan.run(cluster, f"--scale={each}%", *flags).exit_code for each in (percent, percent + 1)]
            assert exit_codes == [0, 1]
