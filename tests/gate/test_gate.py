"""`plan --required`, `--only-new` and `check --podspec --required`: one gate."""

import json

import pytest

from tests.support import objects as o
from tests.support import pools
from tests.support.planning import app, deployment, member, nodes, replica_set, stateful_set

OTHER_TEAM = {"namespace": "other"}


def web(on="n0 n1 n2", cpu="500m", **spec):
    return [*app("web", on, cpu, **spec), replica_set("web", len(on.split()), cpu)]


def changes(answer):
    return {each["workload"]: each for each in answer["headroom"]}


def failing(answer):
    return {name for name, each in changes(answer).items() if each["fails"]}


def both_gates(plan, ask, cluster, release, *flags):
    """The verdict, which `check` must share."""
    verdict = plan.verdict(cluster, "--required", *flags, release=release)
    checked = ask.run(cluster, release, "--required", *flags)
    assert checked.exit_code == (verdict != "Fits"), checked.output
    assert f"\n{verdict}: " in checked.stderr
    return verdict


@pytest.mark.parametrize(
    ("cpu", "headroom", "verdict"), [("1", 9, "Fits"), ("1300m", 6, "Fits"), ("1500m", 3, "Short")]
)
def test_the_headroom_is_counted_once_every_replica_has_the_new_size(plan, ask, cpu, headroom, verdict):
    cluster, release = [*nodes(3), *web(), o.autoscaler(9)], [deployment("web", 3, cpu)]
    assert plan.verdict(cluster, release=release) == "Fits"
    assert both_gates(plan, ask, cluster, release) == verdict
    change = changes(plan(cluster, "--required", release=release))["deployment/web"]
    assert (change["before"]["headroom"], change["after"]["headroom"], change["after"]["required"]) == (21, headroom, 6)


def test_a_release_that_shrinks_its_pods_passes_although_it_is_short_today(plan, ask):
    cluster = [*nodes(1), *web("n0 n0 n0 n0", "1"), o.autoscaler(8)]
    assert both_gates(plan, ask, cluster, [deployment("web", 4, "1")]) == "Short"
    assert both_gates(plan, ask, cluster, [deployment("web", 4, "500m")]) == "Fits"


def test_a_new_workload_needs_room_for_its_next_rollout_too(plan, ask):
    assert both_gates(plan, ask, [*nodes(1, "3"), o.running("x", "n0", "0")], [deployment("web", 3)]) == "Short"
    assert both_gates(plan, ask, [*nodes(1, "4"), o.running("x", "n0", "0")], [deployment("web", 3)]) == "Fits"


def test_the_quota_is_charged_for_the_new_pods(plan, ask):
    def cluster(cpu):
        return [*nodes(3, "16"), *web(), o.autoscaler(5), o.quota({"requests.cpu": cpu}, {"requests.cpu": "1500m"})]

    assert both_gates(plan, ask, cluster("5"), [deployment("web", 3, "1")]) == "Fits"
    assert both_gates(plan, ask, cluster("4900m"), [deployment("web", 3, "1")]) == "Short"


def test_a_new_image_keeps_the_injected_sidecar(plan):
    cluster = [*nodes(1), *web("n0")]
    cluster[2]["spec"]["containers"].append(o.container("proxy", "500m"))
    release = deployment("web", 1, "500m")
    release["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.example/app:2"
    assert changes(plan(cluster, "--required", release=[release]))["deployment/web"]["after"]["headroom"] == 3


def test_a_stateful_set_grows_from_its_last_ordinal_afterwards(plan):
    cluster = [*nodes(1), stateful_set("db", 1), member("db", 0, "n0"), o.autoscaler(4, "StatefulSet", "db")]
    assert plan.verdict(cluster, "--required", release=[stateful_set("db", 2)]) == "Fits"
    assert plan.verdict(cluster, "--required", release=[stateful_set("db", 2, "1100m")]) == "Short"


def test_a_neighbour_that_the_release_squeezes_fails_it(plan, ask):
    neighbour = [*app("api", "n0", "2", meta=OTHER_TEAM)]
    cluster = [*nodes(1, "5"), *web("n0"), *neighbour]
    assert both_gates(plan, ask, cluster, [deployment("web", 2, "500m")]) == "Fits"
    assert both_gates(plan, ask, cluster, [deployment("web", 3, "500m")]) == "Short"
    assert failing(plan(cluster, "--required", "--only-new", release=[deployment("web", 3, "500m")])) == {
        "deployment/api"
    }


def test_the_peak_of_all_autoscalers_counts(plan):
    cluster = [*nodes(1, "8"), *web("n0", "1"), *app("api", "n0"), o.autoscaler(4, name="api")]
    assert plan.verdict(cluster, "--required", release=[o.autoscaler(4)]) == "Fits"
    assert plan.verdict(cluster, "--required", release=[o.autoscaler(5)]) != "Fits"


def short_neighbour(most=50):
    return [*app("api", "n0", "1", meta=OTHER_TEAM), o.autoscaler(most, name="api", meta=OTHER_TEAM)]


def test_only_new_passes_an_unchanged_chart_beside_a_shortage(plan, ask):
    cluster, unchanged = [*nodes(3), *web(), *short_neighbour()], [deployment("web", 3, "500m")]
    assert failing(plan(cluster, "--required", release=unchanged)) == {"deployment/api"}
    assert plan.verdict(cluster, "--required", "--only-new", release=unchanged) == "Fits"
    assert ask.run(cluster, unchanged, "--required").exit_code == 0
    worse = plan(cluster, "--required", "--only-new", release=[deployment("web", 9, "500m")])
    api = changes(worse)["deployment/api"]
    assert (worse["verdict"], api["after"]["lacking"] - api["before"]["lacking"]) == ("Short", 3)


@pytest.mark.parametrize("flags", [("--scale", "hpa-max"), ("--drain", "n0,n1")])
def test_only_new_compares_the_same_scenario_without_the_release(plan, flags):
    cluster = [*nodes(3), *web(), *short_neighbour(), *app("big", "n1", "3", meta=OTHER_TEAM)]
    unchanged = [deployment("web", 3, "500m")]
    assert plan.verdict(cluster, *flags, release=unchanged) == "Short"
    answer = plan(cluster, *flags, "--only-new", release=unchanged)
    assert (answer["verdict"], answer["before"]["verdict"], answer["rollout"]["verdict"]) == ("Fits", "Short", "Short")
    assert {each["status"] for each in answer["conditions"]} == {"True"}
    assert plan.verdict(cluster, *flags, "--only-new", release=[deployment("web", 8, "500m")]) == "Short"


def test_only_new_takes_a_rule_about_a_workload_that_the_release_brings(plan):
    flags = "--only-new", "--scale"
    assert plan.verdict(nodes(1), *flags, "deployment/web=4", release=[deployment("web", 1)]) == "Fits"
    assert plan.verdict(nodes(1), *flags, "deployment/web=5", release=[deployment("web", 1)]) == "Short"


def test_only_new_never_passes_what_it_could_not_count(plan):
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}
    release = [widget | {"spec": {"resources": {"requests": {"cpu": "1"}}}}]
    assert plan.verdict([*nodes(1), *short_neighbour()], "--scale", "hpa-max", "--only-new", release=release) == "Tight"


def test_headroom_that_depends_on_where_a_pod_lands_is_tight(plan):
    large = deployment("large", 0, "4", pod={"nodeSelector": {o.ZONE: "a"}})
    large["metadata"]["annotations"] = {"capacity-exporter.io/min-headroom": "1"}
    answer = plan([*nodes(2), large], "--required", release=[deployment("web", 1)])
    assert (answer["verdict"], failing(answer)) == ("Tight", {"deployment/large"})


def test_a_probe_in_the_manifests_takes_the_discovered_ones_place(plan):
    def verdict(least):
        probe = o.probe(workloadRef={"kind": "Deployment", "name": "web"}, minHeadroom=least)
        return plan.verdict(nodes(1), "--required", release=[deployment("web", 1), probe])

    assert (verdict(3), verdict(4)) == ("Fits", "Short")


@pytest.mark.usefixtures("few_orders")
def test_a_gate_counts_on_the_pools_up_to_their_limit(plan):
    def verdict(most):
        pool = o.manifest("CapacityPool", "all", spec={"nodeSelector": {"pool": "a"}, "limits": {"nodes": 3}})
        cluster = [o.node("n0", labels={"pool": "a"}), *web("n0", "1"), pool, o.autoscaler(most)]
        return plan.verdict(cluster, "--required", release=[deployment("web", 6, "1")])

    assert (verdict(12), verdict(13)) == ("Fits", "Short")


def test_a_workload_whose_headroom_is_unknown_fails_the_gate(plan):
    odd = app("odd", "n0", meta=OTHER_TEAM | {"annotations": {"capacity-exporter.io/severty": "Info"}})
    cluster, release = [*nodes(3), *web(), *odd], [deployment("web", 3, "500m")]
    answer = plan(cluster, "--required", release=release)
    assert (answer["verdict"], "the headroom of other/deployment/odd is unknown" in answer["message"]) == (
        "Tight",
        True,
    )
    assert plan.verdict(cluster, "--required", "--only-new", release=release) == "Fits"


def test_the_report_has_before_and_after_in_every_form(plan, ask):
    cluster, release = [*nodes(3), *web(), o.autoscaler(9)], [deployment("web", 3, "1500m")]
    text = plan.run(cluster, "--required", release=release).stdout
    assert "default/deployment/web  Ok: headroom 21, requires 6  Low: headroom 3, requires 6  fails" in text
    comment = plan.run(cluster, "--required", "-o", "markdown", release=release)
    assert (comment.exit_code, comment.stdout.splitlines()[0]) == (1, "### Capacity: Short")
    assert (
        "| default/deployment/web | Ok: headroom 21, requires 6 | Low: headroom 3, requires 6 | fails |"
        in comment.stdout
    )
    of_check = ask.run(cluster, release, "--required", "-o", "markdown").stdout
    assert of_check.partition(" as it was at ")[:2] == comment.stdout.partition(" as it was at ")[:2]
    status = json.loads(ask.run(cluster, release, "--required", "-o", "json").stdout)["status"]
    assert (status["sufficientHeadroom"], status["release"]["verdict"]) == (False, "Short")


def test_markdown_shows_what_users_wrote_as_text(plan, discovered):
    hostile = "<img src=x> [a](https://a.example) @team | *b* #1"
    release = [
        deployment("web", 1, pod={"priorityClassName": "x"}),
        o.custom(hostile, "example.com/v1", podTemplate={}),
    ]
    del release[1]["spec"]["template"]
    comment = plan.run(nodes(1), "-o", "markdown", release=release).stdout
    assert r"\<img src=x\> \[a\](https:&#8203;//a.example) @&#8203;team \| \*b\* \#1" in comment
    table = discovered.run([*nodes(1), deployment("web", 9)], "-o", "markdown").stdout
    assert table.startswith("### Capacity: 1 of 1 workload short\n\n| Workload | State |")


def test_flags_that_make_no_gate(plan):
    assert "-f, which is not given" in plan.error(nodes(1), "--only-new")
    assert "cannot be used with --required" in plan.error(nodes(1), "--required", "--nodes-needed", "n0")


def test_a_shortage_now_is_worse_than_a_larger_one_after_a_loss(plan):
    probe = o.probe(workloadRef={"kind": "Deployment", "name": "web"}, survive=[o.ZONE], minHeadroom=20)
    cluster = [o.node("n0", "1", "a"), o.node("n1", "10", "b"), *web("n0"), probe]
    answer = plan(cluster, "--required", "--only-new", release=[deployment("web", 3, "500m")])
    change = changes(answer)["deployment/web"]
    assert (change["before"]["state"], change["after"]["state"], change["fails"]) == ("AtRisk", "Low", True)


def test_a_release_whose_own_placeholders_stay_pending_has_not_rolled_out(plan):
    low = {"priorityClassName": "low"}
    cluster = [*nodes(1), o.priority_class("low", -5)]
    for flags in (["--required"], ["--required", "--only-new"]):
        assert plan.verdict(cluster, *flags, release=[deployment("buffer", 4, pod=low)]) == "Fits"
        assert plan.verdict(cluster, *flags, release=[deployment("buffer", 5, pod=low)]) == "Short"
    beside_it = [*cluster, *app("buffer", "n0 n0 n0 n0", pod=low | {"priority": -5}, meta=OTHER_TEAM)]
    assert plan.verdict(beside_it, "--required", release=[deployment("web", 1)]) == "Fits"


def test_a_placeholders_rollout_that_hangs_fails_although_all_its_replicas_run(plan):
    low = {"priorityClassName": "low"}
    stored = low | {"priority": -5}
    running = [*app("buffer", "n0 n0", "2", pod=stored), replica_set("buffer", 2, "2", pod=stored)]
    release = [deployment("buffer", 2, "1", pod=low)]
    for flags in (["--required"], ["--required", "--only-new"]):
        for cpu, verdict in (("4", "Short"), ("5", "Fits")):
            cluster = [*nodes(1, cpu), o.priority_class("low", -5), *running]
            assert plan.verdict(cluster, *flags, release=release) == verdict


@pytest.mark.parametrize(("cpu", "headroom"), [("500m", 6), ("3", 1)])
def test_the_pods_below_a_partition_do_not_size_the_next_pod(plan, cpu, headroom):
    cluster = [*nodes(1), stateful_set("db", 1), member("db", 0, "n0")]
    release = [stateful_set("db", 1, cpu, updateStrategy={"rollingUpdate": {"partition": 1}})]
    assert changes(plan(cluster, "--required", release=release))["statefulset/db"]["after"]["headroom"] == headroom


@pytest.mark.parametrize(
    ("key", "source"),
    [
        (pools.GROUP, pools.status(pools.group("a", 4, 4))),
        (
            pools.NODE_POOL,
            pools.node_pool("a", {"cpu": 16}, pools.requirement(pools.INSTANCE_TYPE, "M"), used={"cpu": 16}),
        ),
    ],
)
@pytest.mark.parametrize(("most", "verdict"), [(16, "Fits"), (17, "Short")])
@pytest.mark.usefixtures("few_orders")
def test_an_autoscalers_status_is_read_without_the_drained_nodes(plan, key, source, most, verdict):
    """The pool is at its limit until the drain, and may then grow back to four nodes."""
    cluster = [*nodes(4, labels={key: "a", pools.INSTANCE_TYPE: "M"}), source, *app("web", "n0"), o.autoscaler(most)]
    flags = "--required", "--max-status-age=0", "--drain=n2", "--drain=n3"
    assert plan.verdict(cluster, *flags) == verdict
    assert plan.verdict(cluster, *flags, "--batch=1", "--surge-nodes=1") == verdict
