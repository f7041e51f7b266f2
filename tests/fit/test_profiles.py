"""--scheduler-config and --equivalent-scheduler, beyond the recorded cases."""

import json

import pytest

from tests.support.asking import split
from tests.support.objects import (
    GPU,
    ZONE,
    apart,
    container,
    manifest,
    node,
    pending,
    pod,
    priority_class,
    revision,
    running,
    spread,
    template,
    workload,
)
from tests.support.planning import app, deployment


@pytest.fixture
def config(tmp_path):
    def flag(*profiles, **more):
        written = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
        (tmp_path / "scheduler.json").write_text(json.dumps(written | {"profiles": profiles} | more))
        return f"--scheduler-config={tmp_path / 'scheduler.json'}"

    return flag


def args(plugin, **arguments):
    return {"pluginConfig": [{"name": plugin, "args": arguments}]}


def changing(point, change, *names):
    return {"plugins": {point: {change: [{"name": each} for each in names]}}}


TAINTED = node("a", taints=[{"key": "dedicated", "effect": "NoSchedule"}])
LENIENT = changing("multiPoint", "disabled", "TaintToleration")
BY_ZONE = args(
    "PodTopologySpread",
    defaultingType="List",
    defaultConstraints=[{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}],
)
PACKING = args("NodeResourcesFit", scoringStrategy={"type": "MostAllocated"})


def test_default_config_is_the_same_flag(ask, config):
    done = ask.run([TAINTED], pod(), config(LENIENT).replace("--scheduler-config", "--default-config"))
    assert done.stdout == "4\n"
    assert "a kubelet may reject" in done.stderr


def test_a_pod_gets_its_own_schedulers_profile(ask, config):
    flag = config({"schedulerName": "lenient", **LENIENT})

    def answer(*flags, **spec):
        status = ask.json([TAINTED, node("b", "1")], pod(**spec), flag, *flags)
        return status["replicas"], status["exact"]

    assert (answer(), answer(schedulerName="lenient"), answer(schedulerName="volcano")) == (
        (1, True),
        (5, True),
        (1, False),
    )
    assert answer("--equivalent-scheduler=packer,volcano", schedulerName="volcano") == (1, True)


def test_an_equivalent_schedulers_pending_pods_are_the_backlog(ask):
    objects = [node("a", "1"), running("one", "a"), pending("waiting", schedulerName="packer")]
    assert [
        ask.count(objects, pod(), "--add-nodes=a:2", *each) for each in ([], ["--equivalent-scheduler=packer"])
    ] == [2, 1]
    assert [each["state"] for each in ask.pending(objects, "--equivalent-scheduler=packer")] == ["Refused"]


def test_a_filter_that_is_enabled_again_runs_first(ask, config):
    status = ask.json([TAINTED], pod("5"), config(changing("filter", "enabled", "NodeResourcesFit")))
    assert status["failReason"]["failMessage"] == "0/1 nodes are available: 1 Insufficient cpu."


def test_without_its_filter_affinity_holds_no_pod_back_in_a_what_if_either(ask, config):
    objects = [
        node("a", zone="x"),
        node("b", zone="y"),
        *(running(each, each, labels={"app": "db"}, **apart(labels={"app": "db"})) for each in "ab"),
    ]
    flags = ([], [config(changing("multiPoint", "disabled", "InterPodAffinity"))])
    assert [
        ask.json(objects, pod(), f"--survive={ZONE}", *each)["failover"][ZONE]["unplacedPods"] for each in flags
    ] == [
        1,
        0,
    ]


def test_a_profile_without_preemption_counts_on_none(ask, config):
    objects, subject = [node("a"), priority_class("high", 10), running("low", "a", "3")], pod(priorityClassName="high")
    flags = ([], [config(changing("postFilter", "disabled", "*"))])
    assert [ask.json(objects, subject, "--count-on=Preemption", *each)["headroomInstances"] for each in flags] == [4, 1]


@pytest.mark.parametrize("point", ["multiPoint", "filter", "permit"])
def test_an_unknown_plugin_makes_the_count_not_exact(ask, config, point):
    flag = config(changing(point, "enabled", "Coscheduling") | args("Coscheduling", permitWaitingTimeSeconds=10))
    status = ask.json([node("a")], pod(), flag)
    assert (status["replicas"], status["inexactBecause"]) == (
        4,
        ["the scheduler's plugin 'Coscheduling' is not modelled"],
    )


def test_an_extender_that_filters_is_a_doubt_for_the_pods_that_it_sees(ask, config):
    with_gpu = pod(containers=[container() | {"resources": {"limits": {GPU: "1"}}}])

    def exact(**extender):
        flag = config(extenders=[{"urlPrefix": "http://extender.invalid", **extender}])
        return [ask.json([node("a", more={GPU: "2"})], each, flag)["exact"] for each in (pod(), with_gpu)]

    assert exact(filterVerb="filter") == [False, False]
    assert exact(filterVerb="filter", managedResources=[{"name": GPU}]) == [True, False]
    assert exact(prioritizeVerb="score", weight=1) == [True, True]


UNEVEN = [node("a", "1", "x"), node("b", "9", "y")]


def test_a_deployments_default_spread_counts_its_own_revision(ask, config):
    old = running("old", "b", labels={"app": "web", "pod-template-hash": "old"})
    objects = [*UNEVEN, workload("Deployment"), revision(2, "new", template()), old]
    assert split(ask.json(objects, "deployment/web", config(BY_ZONE))) == {"a": 1, "b": 2}
    assert ask.count([*UNEVEN, workload("StatefulSet")], "statefulset/web", config(BY_ZONE)) == 3
    assert ask.count([*UNEVEN, workload("Job")], "job/web", config(BY_ZONE)) == 10


def test_any_constraint_of_its_own_replaces_the_default(ask, config):
    objects = [*UNEVEN, manifest("Service", "web", spec={"selector": {"app": "web"}})]
    soft = spread(whenUnsatisfiable="ScheduleAnyway")
    assert [ask.count(objects, each, config(BY_ZONE)) for each in (pod(), pod(**soft), pod(labels={"app": "db"}))] == [
        3,
        10,
        10,
    ]


def test_a_scenarios_pods_keep_to_the_default_spread(plan, config):
    objects = [*UNEVEN, *app("web", "a"), *app("api", "b")]
    assert plan.verdict(objects, "--scale", "deployment/web=5") == "Fits"
    assert plan.lacking(objects, "--scale", "deployment/web=5", config(BY_ZONE)).keys() == {"deployment/web"}
    assert plan.verdict(UNEVEN, config(BY_ZONE), release=[deployment("new", 3)]) == "Fits"
    assert plan.verdict(UNEVEN, config(BY_ZONE), release=[deployment("new", 4)]) == "Short"


def test_displaced_pods_keep_to_the_default_spread(ask, config):
    objects = [node("a", "1", "x"), node("b", "9", "y"), node("c", "9", "z"), *app("web", "a b b c c")]
    flags = ([], [config(BY_ZONE)])
    assert [
        ask.json(objects, pod(), f"--survive={ZONE}", *each)["failover"][ZONE]["unplacedPods"] for each in flags
    ] == [
        0,
        2,
    ]


def test_a_packing_scheduler_keeps_a_large_node_free_of_displaced_pods(ask, config):
    objects = [
        node("a", "3", "x"),
        node("b", "3", "y"),
        node("c", "3", "y"),
        *(running(f"p{each}", "a") for each in range(2)),
    ]
    flags = ([], [config(PACKING)])
    waiting = [
        *objects[1:3],
        *(pending(f"p{each}", owner=None, containers=[container(memory="5Gi")]) for each in range(2)),
    ]
    assert [ask.count(waiting, pod("3"), "--add-nodes=b:0", *each) for each in flags] == [0, 1]


def test_the_first_copy_goes_where_the_strategy_scores_highest(ask, config):
    objects = [node("a", "20", "x"), node("b", "20", "y"), running("one", "b", "14")]
    subject = pod(affinity={"podAffinity": apart(ZONE)["affinity"]["podAntiAffinity"]})
    only_fit = {"plugins": {"score": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]}}}
    rising = {"shape": [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]}
    by_ratio = args(
        "NodeResourcesFit", scoringStrategy={"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": rising}
    )
    assert [ask.count(objects, subject, config(each | only_fit)) for each in ({}, PACKING, by_ratio)] == [20, 6, 6]


@pytest.mark.parametrize(
    ("profile", "more", "words"),
    [
        ({}, {"profile": []}, "profile: unknown field; did you mean profiles?"),
        (
            {"plugins": {"filter": {"disable": []}}},
            {},
            "profiles[0].plugins.filter.disable: unknown field; did you mean disabled?",
        ),
        (args("NodeResourcesFit", ignoredResource=[]), {}, "pluginConfig[0].args.ignoredResource: unknown field"),
        (args("NodeResourceFit"), {}, "did you mean NodeResourcesFit?"),
        (args("NodeResourcesFit", scoringStrategy={"type": "MostAlocated"}), {}, "scoringStrategy.type"),
        (args("NodeResourcesFit", scoringStrategy={"type": "RequestedToCapacityRatio"}), {}, "shape: needs points"),
        (args("PodTopologySpread", defaultConstraints=[{"maxSkew": 1}]), {}, "defaultingType: must be List"),
        (args("NodeAffinity", addedAffinity={"required": {}}), {}, "addedAffinity.required: unknown field"),
        ({}, {"extenders": [{"filterverb": "x"}]}, "extenders[0].filterverb: unknown field; did you mean filterVerb?"),
        ({}, {"leaderElection": {"leaderElct": True}}, "leaderElection.leaderElct"),
        ({}, {"kind": "ConfigMap"}, "expected exactly one KubeSchedulerConfiguration, but found 'ConfigMap'"),
    ],
)
def test_a_slip_is_an_error_that_names_it(ask, config, profile, more, words):
    done = ask.run([node("a")], pod(), config(profile, **more))
    assert (done.exit_code, done.stdout) == (2, "")
    assert words in done.stderr


@pytest.mark.parametrize(("policy", "is_exact"), [("Honor", False), ("Ignore", True)])
def test_copies_that_their_spread_does_not_count_are_not_exact(ask, config, policy, is_exact):
    nodes = [node("b", zone="x"), node("c", zone="y"), node("a", zone="x", taints=TAINTED["spec"]["taints"])]
    subject = pod(**spread(nodeTaintsPolicy=policy))
    assert ask.json(nodes, subject, config(LENIENT))["exact"] == is_exact
