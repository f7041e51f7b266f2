"""What `plan` prints, and what it refuses."""

import json

import pytest

from exporter.cli import planning
from tests.support.objects import ZONE, autoscaler, manifest, scenario
from tests.support.planning import app, deployment, nodes, stateful_set

CLUSTER = [
    *nodes(2),
    *app("web", "n0 n1"),
    *app("api", "n0", meta={"namespace": "shop"}),
    manifest("Namespace", "shop"),
]


def test_the_text_leads_with_the_verdict_and_what_explains_it(plan):
    result = plan.run(CLUSTER, "--scale", "deploy/web=9")
    assert (result.exit_code, result.stderr) == (1, "")
    assert result.stdout.splitlines() == [
        "Short: 2 pods of 1 workload stay Pending.",
        "  default/deployment/web: 2 pods, limited by cpu",
        "For deployment/web: 0/2 nodes are available: 2 Insufficient cpu.",
    ]


def test_long_lists_are_cut_in_the_text_and_whole_in_json(plan):
    cluster = [*nodes(1), *(deployment(f"app{each}", 1, "9") for each in range(30))]
    assert len(plan.run(cluster, "--scale", "100%").stdout.splitlines()) < 15
    assert len(plan(cluster, "--scale", "100%")["shortfalls"]) == 30


def test_long_work_shows_progress_beside_the_answer(plan, monkeypatch):
    monkeypatch.setattr(planning, "_LOG_SECONDS", 0)
    result = plan.run(CLUSTER, "--scale", "200%", "-o", "json")
    assert "Resolving workloads: 1 of 2" in result.stderr
    assert json.loads(result.stdout)["verdict"] == "Fits"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--scale hpa-max", "with a HorizontalPodAutoscaler"),
        ("--scale 150% -l app=none", "that matches the selector"),
        ("--scale 150% -n default,shpo", "in namespace shpo; did you mean shop?"),
        ("--scale deployment/api=3", "no Deployment 'api' in namespace default"),
        ("--scale 150", "a percentage such as 150%"),
        ("--scale job/a=1", "a Job has no replicas"),
        ("--scale 10001%", "must be from 0 to 10000"),
        ("--scale deploy/web=999999999", "the limit of 200,000 pods"),
        ("--lose topology.kubernetes.io/zones", "did you mean topology.kubernetes.io/zone?"),
        ("--drain n0,n7", "there is no node 'n7'"),
        ("--drain-selector pool=old", "no node has the label pool"),
        (f"--drain-selector {ZONE}=z", "no node matches the selector"),
        ("--drain-selector a=(", "is not a label selector"),
        ("--batch 2", "--batch needs --drain"),
        ("--nodes-needed n7", "there is no node 'n7'"),
        ("--add-nodes n7:1", "n7"),
        ("--removable pool", "no node has the label pool"),
        ("--lose= ", "--lose"),
        ("--drain=", "--drain"),
        ("--scale=", "--scale"),
    ],
)
def test_a_question_that_names_nothing_has_no_answer(plan, flags, cause):
    assert cause in plan.error(CLUSTER, *flags.split())


@pytest.mark.parametrize(
    ("release", "cause"),
    [
        ([manifest("ConfigMap", "a")], "no workload"),
        (nodes(1), "give it with --from"),
        ([deployment("web", 1, "lots")], "lots"),
        ([deployment("web", -1)], "must not be negative"),
        ([stateful_set("db", 10**30)], "replicas"),
        (
            [
                deployment("a", 1)
                | {
                    "apiVersion": "argoproj.io/v1alpha1",
                    "kind": "Rollout",
                    "spec": {"workloadRef": {"kind": "Deployment", "name": "gone"}},
                }
            ],
            "no Deployment 'gone'",
        ),
        ([autoscaler(3, name="gone")], "deployment/gone"),
        ([scenario("a"), scenario("b")], "expected one CapacityScenario"),
        ([scenario(loose=ZONE)], "loose"),
        ([scenario(scale=[{"percent": 150, "replicas": 2}])], "exactly one of"),
        ([scenario(scale=[{"replicas": 10**30}])], "is out of range"),
        ([scenario(scale=[{"percent": 1}] * 65)], "64"),
        ([scenario(drain={})], "nodes or nodeSelector is required"),
    ],
)
def test_a_release_that_cannot_be_resolved_has_no_answer(plan, release, cause):
    assert cause in plan.error(CLUSTER, release=release)


def test_an_autoscaler_whose_workload_is_gone_scales_nothing_and_is_named(plan):
    answer = plan([*CLUSTER, autoscaler(3), autoscaler(3, name="gone")], "--scale", "hpa-max")
    assert answer["verdict"] == plan.verdict([*CLUSTER, autoscaler(3)], "--scale", "hpa-max")
    assert [each for each in answer["notes"] if "default/gone scales deployment/gone" in each]


def test_a_batch_larger_than_the_cluster_is_one_batch(plan):
    assert plan.verdict(CLUSTER, release=[scenario(drain={"nodeSelector": {}, "batch": 10**9})]) == "Short"
