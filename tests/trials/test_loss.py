"""The loss of each domain in turn."""

import random

import pytest

from exporter.scenarios.evaluation import prepare
from exporter.scenarios.question import ScenarioQuestion
from exporter.scenarios.spec import ScenarioSpec
from exporter.trials.demands import LOST_NODES
from exporter.trials.playing import case_of
from exporter.whatif.orders import PodOrder
from exporter.whatif.steps import finish
from tests.support.objects import (
    GPU,
    HOST,
    ZONE,
    apart,
    attach_limit,
    bound_claim,
    claim_template,
    container,
    mounting,
    node,
    owned_by,
    pending,
    quota,
    running,
    spread,
    storage_class,
)
from tests.support.planning import app, member, nodes, stateful_set, unready


def test_the_worst_domain_is_reported_and_the_others_are_listed(plan):
    cluster = [node("n0", "4", "a"), node("n1", "3", "b"), node("n2", "2", "c"), *app("web", "n0 n0 n0 n1 n1 n1 n2")]
    answer = plan(cluster, "--lose", ZONE)
    assert (answer["verdict"], answer["worstDomain"], answer["unplacedPods"]) == ("Short", "a", 2)
    assert answer["shortDomains"] == [{"name": "a", "unplacedPods": 2}, {"name": "b", "unplacedPods": 1}]


def test_a_loss_comes_on_top_of_a_scale(plan):
    cluster = [*nodes(3), *app("web", "n0 n0 n1 n1 n2 n2")]
    assert plan.verdict(cluster, "--lose", ZONE) == plan.verdict(cluster, "--scale", "150%") == "Fits"
    assert plan.lacking(cluster, "--lose", ZONE, "--scale", "150%") == {"deployment/web": (1, "cpu")}


@pytest.mark.parametrize(
    ("special", "pod"),
    [
        ({"labels": {"disk": "ssd"}}, {"nodeSelector": {"disk": "ssd"}}),
        ({"more": {GPU: "1"}}, {"containers": [container(cpu="10m", **{GPU: "1"})]}),
    ],
)
def test_the_smallest_of_many_nodes_is_not_missed_if_it_alone_suits_a_pod(plan, special, pod):
    busy = app("web", " ".join(f"n{each}" for each in range(200) for _ in range(2)))
    cluster = [*nodes(200, "8"), *busy, node("tiny", "100m", **special), *app("odd", "tiny", "10m", pod=pod)]
    answer = plan(cluster, "--lose", HOST)
    assert (answer["verdict"], answer["worstDomain"], answer["tiedPods"]) == ("Short", "tiny", 0)


def test_pods_that_are_tied_by_design_are_reported_apart(plan):
    db = [*bound_claim("disk", {ZONE: "a"}), member("db", 0, "n0", **mounting("disk"))]
    cluster = [
        *nodes(3),
        *db,
        *app("pinned", "n1", pod={"nodeSelector": {ZONE: "b"}}),
        running("bare", "n2", owner=None),
    ]
    answer = plan(cluster, "--lose", ZONE)
    assert (answer["verdict"], answer["tiedPods"]) == ("Fits", 3)
    assert {each["workload"]: each["cause"] for each in answer["tiedWorkloads"]} == {
        "statefulset/db": "Volume",
        "deployment/pinned": "NodeSelector",
        "pods": "NoController",
    }


def test_a_zonal_volume_does_not_tie_its_pod_to_a_node(plan):
    cluster = [*nodes(3), *bound_claim("disk", {ZONE: "a"}), member("db", 0, "n0", **mounting("disk"))]
    loss = "--lose", HOST, "--lost-nodes", "Deleted"
    assert plan(cluster, *loss)["worstDomain"] == "n0"
    answer = plan([*cluster, node("n3", "4", "a")], *loss)
    assert (answer["verdict"], answer["tiedPods"]) == ("Fits", 0)


def test_a_volume_that_the_scale_creates_ties_its_pod_too(plan):
    limits = [attach_limit(f"n{each}", 9) for each in range(3)]
    cluster = [*nodes(3), *limits, storage_class(), stateful_set("db", 0, volumeClaimTemplates=[claim_template()])]
    answer = plan(cluster, "--scale", "sts/db=3", "--lose", ZONE)
    assert (answer["verdict"], answer["tiedPods"]) == ("Fits", 3)


def crowded_cluster(chance):
    cluster, names = nodes(12, "8"), [f"n{each}" for each in range(12)]
    rules = (
        dict,
        lambda labels: apart(HOST, labels),
        lambda labels: apart(ZONE, labels),
        lambda labels: spread(ZONE, labels),
        lambda labels: spread(HOST, labels),
    )
    for number in range(chance.randint(3, 14)):
        name, rule = f"app{number}", chance.choice(rules)
        on = " ".join(chance.sample(names, chance.randint(1, 4)))
        cluster += app(name, on, chance.choice(("1", "2", "5")), pod=None if rule is dict else rule({"app": name}))
    cluster += [attach_limit(name, chance.choice((1, 2, 9))) for name in names]
    for number, host in enumerate(chance.choices(names, k=chance.randint(0, 8))):
        cluster += bound_claim(f"data-{number}", chance.choice((None, {ZONE: "abc"[names.index(host) % 3]})))
        cluster.append(member("db", number, host, **mounting(f"data-{number}")))
    pods = [each for each in cluster if each["kind"] == "Pod"]
    for pod in chance.sample(pods, 2):
        pod |= unready(pod)
    if chance.random() < 0.3:
        cluster.append(quota({"pods": str(len(pods) + chance.randint(-1, 3))}, {"pods": str(len(pods))}))
    return cluster


def test_no_domain_that_screening_passes_over_fails_when_it_is_played(ask):
    passed_over = failed = 0
    for seed in range(26):
        snapshot = ask.state(crowded_cluster(random.Random(seed))).snapshot()
        spec = ScenarioSpec(lose=HOST, lost_nodes=LOST_NODES[seed % 2])
        prepared = finish(prepare(ScenarioQuestion(spec), snapshot))
        player = prepared.player()
        at_risk = finish(player.play(PodOrder(0))).pods_tried.keys()
        for number in range(3):
            failures = finish(player.play(PodOrder(number), list(map(case_of, snapshot.nodes.names)))).sizes.keys()
            assert failures <= at_risk, seed
            failed += len(failures)
        passed_over += 13 - len(at_risk)
    assert min(passed_over, failed) > 30


def test_a_short_domain_is_named_although_an_upgrade_is_shorter(plan):
    cluster = [*nodes(3), *app("web", "n0 n0 n0 n0 n1 n1 n1 n2 n2 n2")]
    answer = plan(cluster, "--drain", "n0,n1", "--batch", "2", "--lose", ZONE)
    assert (answer["unplacedPods"], answer.get("worstDomain")) == (6, None)
    assert answer["shortDomains"] == [{"name": zone, "unplacedPods": 2} for zone in "abc"]


def test_a_workload_is_not_short_because_its_own_pending_pod_takes_the_place_of_a_replacement(plan):
    rule = {"nodeSelector": {"disk": "ssd"}}
    web, running_pod = app("web", "n0", pod=rule | spread(ZONE, {"app": "web"}, nodeAffinityPolicy="Ignore"))
    waiting = pending("web-1", labels=running_pod["metadata"]["labels"], meta=owned_by("ReplicaSet", "web-7d9c6b"))
    waiting["spec"] = {key: value for key, value in running_pod["spec"].items() if key != "nodeName"}
    with_disks = [node(name, "1", "a", labels={"disk": "ssd"}) for name in ("n0", "n1")]
    cluster = [*with_disks, node("n2", "4", "b"), web, running_pod, waiting]
    assert plan.verdict(cluster, "--lose", HOST) == "Fits"
