"""The steps of an Argo Rollout, as a release plays them and as a probe requires room for them."""

import random

import pytest

from tests.support.generated.seeds import batches, naming
from tests.support.objects import WEB, node, owned_by, rollout, running, template, workload
from tests.support.planning import unready

ROLLOUT_HASH = "rollouts-pod-template-hash"
ROUTED = {"trafficRouting": {"nginx": {}}}
DYNAMIC = ROUTED | {"dynamicStableScale": True}
PAUSE = {"pause": {}}


def canary(*steps, **fields):
    return {"canary": fields | {"steps": [{"setWeight": each} if isinstance(each, int) else each for each in steps]}}


def version(name, cpu="1", labels=WEB):
    of = template(cpu, labels)
    of["spec"]["containers"][0]["image"] = f"registry.example/app:{name}"
    return of


def revision(name, count, cpu="1"):
    """A ReplicaSet of the Rollout, and its pods."""
    labels, owner = WEB | {ROLLOUT_HASH: name}, owned_by("ReplicaSet", f"web-{name}")
    of = version(name, cpu, labels)
    return [
        workload("ReplicaSet", of, name=f"web-{name}", meta=owned_by("Rollout", "web"), replicas=count),
        *(running(f"web-{name}-{number}", "n0", cpu, labels, meta=owner) for number in range(count)),
    ]


def web(name, replicas, strategy, cpu="1", **status):
    """With a status, it is the cluster's, and its stable revision is v1 unless that says otherwise."""
    status = status and {"currentPodHash": name, "stableRS": "v1"} | status
    return rollout(version(name, cpu), replicas=replicas, strategy=strategy, status=status)


def at_rest(replicas, strategy):
    return [web("v1", replicas, strategy, stableRS="v1"), *revision("v1", replicas)]


def needs(plan, cpus, cluster, *flags, release=None):
    """Say whether the scenario fits on a node of so many CPUs, and is Short with one less."""
    verdicts = [plan.verdict([node("n0", str(cpu)), *cluster], *flags, release=release) for cpu in (cpus - 1, cpus)]
    return verdicts == ["Short", "Fits"]


@pytest.mark.parametrize(
    ("replicas", "strategy", "surge"),
    [
        (10, canary(33), 0),  # 3 of 10
        (10, canary(36), 1),  # 4 of 11
        (10, canary(36, maxSurge=0), 0),
        (4, canary(20), 1),
        (4, canary(25, PAUSE, 50), 0),
        (4, canary(99), 1),  # the stable revision keeps a pod
        (4, canary(50, 20), 0),  # no step waits for a stable pod
        (4, canary(50, maxUnavailable=0), 1),
        (4, canary(20, {"experiment": {"templates": [{"specRef": "stable"}, {"replicas": 2}]}}), 4),
        (4, canary(100, {"experiment": {"templates": [{"specRef": "canary"}]}}), 1),
        (4, canary({"setCanaryScale": {"replicas": 6}}, **ROUTED), 6),
        (4, canary({"setCanaryScale": {"replicas": 1}}, 100, **DYNAMIC), 1),
        (10, canary(20, 40, 60, 80, **DYNAMIC), 2),
        (10, canary(20, 40, 60, 80, **DYNAMIC, minPodsPerReplicaSet=5), 5),
        (2, canary(50, **DYNAMIC, minPodsPerReplicaSet=5), 2),  # no more than its replicas
        (10, canary(50, {"setCanaryScale": {"weight": 20}}, **DYNAMIC), 5),
        (4, canary(500, **DYNAMIC | {"trafficRouting": {"maxTrafficWeight": 2000}}), 3),
        (4, {"blueGreen": {"previewReplicaCount": 1}}, 4),
        (4, {"blueGreen": {"previewReplicaCount": 5}}, 5),
    ],
)
@pytest.mark.usefixtures("few_orders")
def test_the_probe_and_the_release_need_the_same_room(replicas, strategy, surge, ask, plan):
    cluster = at_rest(replicas, strategy)
    assert ask.json([node("n0", "99"), *cluster], "rollout/web")["required"]["surge"] == surge
    release = [web("v2", replicas, strategy)]
    if surge:
        assert needs(plan, replicas + surge, cluster, release=release)
    else:
        assert plan.verdict([node("n0", str(replicas)), *cluster], release=release) == "Fits"


def random_strategy(chance, replicas):
    if chance.random() < 0.1:
        return {"blueGreen": chance.choice([{}, {"previewReplicaCount": chance.randint(0, replicas + 2)}])}
    fields, full = {"maxSurge": chance.choice([0, 1, "25%", 3])}, 100
    fields["maxUnavailable"] = chance.choice([1, "25%", "50%", 0 if fields["maxSurge"] else 2])
    if is_routed := chance.random() < 0.5:
        full = chance.choice([100, 1000])
        fields |= {"trafficRouting": {"maxTrafficWeight": full}, "dynamicStableScale": chance.random() < 0.8}
        fields["minPodsPerReplicaSet"] = chance.choice([0, 0, 2, 9])

    def step():
        scale = chance.choice(
            [
                {"replicas": chance.randint(0, replicas + 1)},
                {"weight": chance.randint(0, full)},
                {"matchTrafficWeight": True},
            ]
        )
        experiment = {"templates": [{"specRef": chance.choice(["stable", "canary"]), "replicas": chance.randint(1, 2)}]}
        others = [PAUSE, {"experiment": experiment}] + [{"setCanaryScale": scale}] * 2 * is_routed
        return chance.randint(0, full) if chance.random() < 0.7 else chance.choice(others)

    return canary(*(step() for _ in range(chance.randint(0, 5))), **fields)


@batches(40, 20)
@pytest.mark.usefixtures("few_orders")
def test_the_surge_is_the_least_room_with_which_the_update_completes(seeds, ask, plan):
    for seed in seeds:
        with naming(seed):
            chance = random.Random(seed)
            before = chance.randint(1, 8)
            replicas = before + chance.choice([0, 0, 0, 1, 3])
            strategy = random_strategy(chance, replicas)
            cluster, edited = at_rest(before, strategy), web("v2", replicas, strategy)
            spare = max(ask.json([node("n0", "99"), *cluster], edited)["required"].values())
            for cpus in range(before + max(0, spare - 1), before + spare + 1):
                result = plan.run([node("n0", str(cpus)), *cluster], release=[edited])
                assert result.exit_code == (cpus < before + spare), (strategy, before, replicas, cpus, result.output)


@pytest.mark.parametrize(
    ("strategy", "replicas", "cpus"),
    [({"blueGreen": {}}, 6, 12), ({"blueGreen": {}}, 3, 6), (canary(50, **DYNAMIC), 6, 9), (canary(10), 6, 7)],
)
def test_the_stable_revision_is_scaled_to_the_new_replicas_first(strategy, replicas, cpus, plan):
    assert needs(plan, cpus, at_rest(4, strategy), release=[web("v2", replicas, strategy)])


def test_a_first_deployment_skips_the_steps_and_an_update_from_no_replicas_does_not(plan):
    strategy = canary({"setCanaryScale": {"replicas": 6}}, **ROUTED)
    assert needs(plan, 4, [], release=[web("v2", 4, strategy)])
    assert needs(plan, 10, at_rest(0, strategy), release=[web("v2", 4, strategy)])


def test_an_experiments_pods_are_of_the_revision_that_it_names(plan):
    for spec_ref, cpus in (("stable", 5), ("canary", 7)):
        strategy = canary({"experiment": {"templates": [{"specRef": spec_ref, "replicas": 2}]}}, maxUnavailable=1)
        cluster = [web("v1", 1, strategy, "1", stableRS="v1"), *revision("v1", 1), running("other", "n0", "2")]
        assert needs(plan, cpus, cluster, release=[web("v2", 1, strategy, "2")])


def test_stable_pods_that_are_not_ready_do_not_hold_up_their_fix(plan):
    strategy = canary(25, 50, maxUnavailable=0)
    subject, replica_set, *pods = at_rest(4, strategy)
    assert needs(plan, 5, [subject, replica_set, *map(unready, pods)], release=[web("v2", 4, strategy)])


WIDE_START = canary({"experiment": {"templates": [{"replicas": 5}]}}, 50, PAUSE, **DYNAMIC)
HALFWAY = [web("v2", 4, WIDE_START, currentStepIndex=2), *revision("v1", 2), *revision("v2", 2)]


def test_an_update_under_way_goes_on_from_its_step_unless_the_steps_change(plan):
    assert needs(plan, 6, HALFWAY, release=[web("v2", 4, WIDE_START)])
    longer = canary(*WIDE_START["canary"]["steps"], PAUSE, **DYNAMIC)
    assert needs(plan, 9, HALFWAY, release=[web("v2", 4, longer)])


def test_a_rollback_keeps_the_stable_pods_and_skips_the_steps(plan):
    assert needs(plan, 6, HALFWAY, release=[web("v1", 4, WIDE_START)])


def test_an_interrupted_updates_pods_make_way(plan):
    def cluster(strategy):
        return [web("v2", 4, strategy, currentStepIndex=0), *revision("v1", 4), *revision("v2", 4)]

    blue_green, routed = {"blueGreen": {}}, canary(100, PAUSE, **ROUTED)
    assert plan.verdict([node("n0", "8"), *cluster(blue_green)], release=[web("v3", 4, blue_green)]) == "Fits"
    # The canary Service points at them until a new pod is ready.
    assert needs(plan, 9, cluster(routed), release=[web("v3", 4, routed)])
    basic = [web("v2", 4, canary(50, PAUSE), currentStepIndex=1), *revision("v1", 2), *revision("v2", 2)]
    # With 4 CPUs, the canary and the fourth stable pod race for the last one, and the step waits only for the canary.
    verdicts = [plan.verdict([node("n0", cpu), *basic], release=[web("v3", 4, canary(20))]) for cpu in "45"]
    assert verdicts == ["Tight", "Fits"]


def test_more_stable_pods_of_another_size_than_the_stored_template_are_a_doubt(plan):
    cluster = [
        node("n0", "99"),
        web("v2", 4, canary(50), currentStepIndex=1),
        *revision("v1", 2, "3"),
        *revision("v2", 2),
    ]
    answer = plan(cluster, release=[web("v3", 4, canary(25))])
    assert (answer["verdict"], "new pods of the Rollout's stable revision" in str(answer["notes"])) == ("Tight", True)


@pytest.mark.parametrize(
    ("strategy", "status", "new", "cpus"),
    [
        ({"blueGreen": {}}, {"stableRS": "v1"}, 4, 12),
        ({"blueGreen": {"previewReplicaCount": 1}}, {"stableRS": "v1"}, 1, 7),
        ({"blueGreen": {"previewReplicaCount": 1}}, {"blueGreen": {"scaleUpPreviewCheckPoint": True}}, 4, 12),
        (canary(50, PAUSE, **ROUTED), {"currentStepIndex": 1}, 2, 9),
    ],
)
def test_scaling_an_update_under_way_scales_both_revisions(strategy, status, new, cpus, plan):
    cluster = [web("v2", 4, strategy, **status), *revision("v1", 4), *revision("v2", new)]
    assert needs(plan, cpus, cluster, "--scale", "rollout/web=6")


def test_a_canary_that_runs_its_extra_pod_requires_no_other(ask):
    cluster = [
        node("n0", "5"),
        web("v2", 4, canary(20, PAUSE), currentStepIndex=1),
        *revision("v1", 4),
        *revision("v2", 1),
    ]
    assert ask.json(cluster, "rollout/web")["required"]["surge"] == 0


@pytest.mark.parametrize(
    ("strategy", "problem"),
    [
        (canary(10, 150), "steps[1].setWeight must be between 0 and 100"),
        (canary({"setCanaryScale": {"replicas": 1}}), "steps[0].setCanaryScale needs trafficRouting"),
    ],
)
def test_steps_that_argo_refuses_are_an_error(strategy, problem, ask, plan):
    assert problem in ask.run([node("n0")], web("v1", 4, strategy)).stderr
    assert problem in plan.error([node("n0")], release=[web("v1", 4, strategy)])
