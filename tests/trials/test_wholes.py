"""Drains and losses of the pods of gangs, and of the jobs that Kueue has admitted."""

import pytest

from exporter.model.kinds import KUEUE_WORKLOADS
from exporter.scenarios.evaluation import evaluate_scenario
from exporter.scenarios.spec import read_spec
from exporter.whatif.steps import finish
from tests.support import objects as o
from tests.support import queues as q
from tests.support.gangs import GANGS, gang_pods, volcano_queue
from tests.support.planning import app, nodes

RACK = "example.com/rack"
pytestmark = pytest.mark.usefixtures("few_orders")


def admitted(on, cpu="2", **pod):
    return q.admitted(q.job(pods=len(on), template=o.template(cpu, {"app": "train"}, **pod)), on)


def racks(**sizes):
    return [
        o.node(f"{rack}{number}", "2", rack, labels={RACK: rack})
        for rack, size in sizes.items()
        for number in range(size)
    ]


def pinned(on, required=RACK):
    """A Job whose pods Kueue's topology has pinned to their nodes."""
    job, workload, *pods = admitted(on)
    workload["spec"]["podSets"][0]["topologyRequest"] = {"required": required}
    for pod in pods:
        pod["metadata"]["labels"]["kueue.x-k8s.io/podset"] = "main"
        pod["spec"]["nodeSelector"], pod["metadata"]["generation"] = {o.HOST: pod["spec"]["nodeName"]}, 2
    return [*q.queue(100)[1:], q.flavor(topologyName="racks"), q.topology(RACK, o.HOST), job, workload, *pods]


@pytest.mark.parametrize("flag", ["--drain=n0", f"--lose={o.ZONE}=a"])
def test_a_job_that_cannot_have_its_pods_back_stops_as_a_whole(plan, flag):
    job = [*q.queue(20), *admitted(["n0", "n0", "n1", "n1", "n2", "n2"])]
    assert plan.verdict([*nodes(3), o.node("spare"), *job], flag) == "Fits"
    answer = plan([*nodes(3), *job], flag)
    assert [(each["pods"], each["podsOfJobs"]) for each in answer["shortfalls"]] == [(2, 6)]
    text = plan.run([*nodes(3), *job], flag).stdout
    assert "default/job/train: 2 of its 6 pods stay Pending, so the whole job stops, limited by cpu" in text


def test_a_job_with_a_pod_that_is_tied_to_the_lost_zone_is_said_to_stop(plan):
    cluster = [*nodes(2), *q.queue(20), *admitted(["n0", "n0"], nodeSelector={o.ZONE: "a"})]
    assert "which stops 1 whole job" in plan(cluster, f"--lose={o.ZONE}=a")["message"]


def test_a_pod_that_kueue_admitted_comes_back_in_its_flavor(plan):
    web, pod = app("web", "n0", meta={"labels": {q.QUEUE_NAME: "jobs"}})
    pod["spec"]["nodeSelector"], pod["metadata"]["generation"] = {"pool": "gpu"}, 2
    workload = q.workload(q.job("web-0", 1), admitted_by="team")
    workload["metadata"] |= o.owned_by("Pod", "web-0")
    cluster = [o.node("n0", labels={"pool": "gpu"}), o.node("n1"), *q.queue(4), web, pod, workload]
    assert plan.verdict(cluster, "--drain=n0") == "Short"


@pytest.mark.parametrize("flags", [["--drain=a0"], ["--drain=a0", "--batch=1"], [f"--lose={o.HOST}"]])
def test_a_pinned_pod_moves_within_its_rack_or_its_job_is_requeued(plan, flags):
    def planned(**sizes):
        answer = plan([*racks(**sizes), *pinned(["a0", "a1"])], *flags)
        assert not answer["tiedPods"]
        return answer["verdict"], "but Kueue may have to restart default/job/train" in answer["message"]

    assert planned(a=3) == ("Fits", False)
    assert planned(a=2, b=2) == ("Fits", True)
    assert planned(a=2, b=1, c=1) == ("Short", False)


def test_a_node_is_not_removable_if_its_job_would_be_requeued(plan):
    answer = plan([*racks(a=2, b=2), *pinned(["a0", "a1"])], "--removable", f"{RACK}=a")
    assert [node["reason"] for node in answer["keptNodes"]] == ["JobFails"] * 2


def test_pinned_pods_are_not_simply_excused_where_kueue_cannot_be_read(ask):
    job, *pods = (each for each in pinned(["a0", "a1"]) if each["kind"] in ("Job", "Pod"))
    state = ask.state([*racks(a=2, b=1), job, *pods])
    state.mark_unreadable(KUEUE_WORKLOADS)
    outcome = finish(evaluate_scenario(read_spec({"lose": o.HOST}), state.snapshot()))
    assert (outcome.verdict, "pods that it has pinned" in outcome.doubts[0]) == ("Tight", True)


def test_a_pinned_job_without_a_required_topology_may_use_any_rack(plan):
    assert plan.verdict([*racks(a=2, b=1), *pinned(["a0", "a1"], "")], "--drain=a0") == "Fits"


def test_a_job_whose_rack_is_lost_needs_another_whole_rack(plan):
    flag = f"--lose={o.ZONE}=a"
    assert plan.verdict([*racks(a=2, b=2), *pinned(["a0", "a1"])], flag) == "Fits"
    assert plan.lacking([*racks(a=2, b=1, c=1), *pinned(["a0", "a1"])], flag) == {"job/train": (2, "cpu")}


def test_screening_does_not_pass_over_a_pinned_job(plan):
    cluster = [*racks(a=2, **{f"r{number}-": 1 for number in range(30)}), *pinned(["a0", "a1"])]
    assert plan.verdict(cluster, f"--lose={o.HOST}") == "Short"


def test_a_new_jobs_pinned_pods_are_not_tied_either(plan):
    queue, job = pinned(["a0", "a1"])[:4], q.job(cpu="2")
    job["spec"]["template"]["metadata"]["annotations"] = {"kueue.x-k8s.io/podset-required-topology": RACK}
    assert plan.verdict([*racks(a=3), *queue], f"--lose={o.HOST}", release=[job]) == "Fits"
    assert plan.verdict([*racks(a=2, b=1), *queue], f"--lose={o.HOST}", release=[job]) == "Short"


@pytest.mark.parametrize("project", GANGS)
def test_an_evicted_gang_gets_all_its_pods_back_or_none(plan, project):
    """The one free place goes to web, and the gang's other pods keep theirs."""
    cluster = [o.node("n0", "3"), o.node("n1", "3"), *gang_pods(project, 4, ["n0", "n0", "n1", "n1"])]
    answer = plan([*cluster, *app("web", "n0")], "--drain=n0")
    assert [(each["workload"], each["pods"], each["podsOfJobs"]) for each in answer["shortfalls"]] == [
        ("job/train", 2, 4)
    ]
    assert plan.verdict([*cluster, o.node("n2", "1")], "--drain=n0") == "Fits"


def test_a_gang_that_keeps_its_minimum_lacks_only_pods(plan):
    (shortfall,) = plan([*nodes(2, "2"), *gang_pods("volcano", 2, ["n0", "n1", "n1"])], "--drain=n0")["shortfalls"]
    assert (shortfall["pods"], "jobs" in shortfall) == (1, False)


@pytest.mark.parametrize("project", GANGS)
@pytest.mark.parametrize(("pods", "verdict"), [(4, "Short"), (5, "Fits")])
def test_a_pending_gang_takes_room_only_if_all_of_it_fits(plan, project, pods, verdict):
    cluster = [*nodes(2), *app("web", "n0", "4"), *gang_pods(project, pods, [None] * pods)]
    assert plan.verdict(cluster, "--drain=n0") == verdict


def test_two_gangs_do_not_block_each_other(plan):
    gangs = [*gang_pods("coscheduling", 5, [None] * 5, "a"), *gang_pods("coscheduling", 5, [None] * 5, "b")]
    assert list(plan.lacking([*nodes(1), *gangs], "--add-nodes=n0:1").values()) == [(5, "cpu")]


def test_a_gang_that_fits_and_is_not_placed_is_unexplained(plan):
    assert plan.lacking([*nodes(1), *gang_pods("coscheduling", 3, [None] * 3)]) == {"job/train": (3, "Unexplained")}


def test_a_gang_that_waits_in_its_volcano_queue_is_no_shortfall(plan):
    def planned(size, phase):
        group, *pods = gang_pods("volcano", size, [None] * size, phase=phase)
        pods = [pod | {"spec": pod["spec"] | {"schedulerName": "volcano"}} for pod in pods]
        cluster = [*nodes(1), volcano_queue(), *app("web", "n0"), group, *pods]
        answer = plan(cluster, "--equivalent-scheduler=volcano")
        return answer["verdict"], [job["pods"] for job in answer.get("waitingJobs", ())]

    assert planned(4, "Pending") == planned(4, "Inqueue") == ("Fits", [4])
    assert planned(5, "Inqueue") == ("Short", [])  # it would not fit even if web ended


@pytest.mark.parametrize(("room", "lacking"), [("2", {"deployment/web"}), ("1", {"job/train"})])
def test_a_gang_preempts_only_if_it_then_fits(plan, room, lacking):
    group, *pods = gang_pods("coscheduling", 2, ["n0", "n0"])
    for pod in pods:
        pod["spec"]["priority"] = 10
    cluster = [o.node("n0"), o.node("n1", room), group, *pods, *app("web", "n1")]
    assert set(plan.lacking(cluster, "--drain=n0")) == lacking


def test_a_gangs_topology_constraint_keeps_it_in_one_rack(plan):
    gang = gang_pods("kubernetes", 2, ["a0", "a1"], cpu="2", schedulingConstraints={"topology": [{"key": RACK}]})
    assert plan.verdict([*racks(a=3), *gang], "--drain=a0") == "Fits"
    assert plan.verdict([*racks(a=2, b=1), *gang], "--drain=a0") == "Short"
    assert plan.verdict([*racks(a=2, b=30), *gang], f"--lose={o.HOST}") == "Short"  # which screening would pass


def test_a_group_that_is_not_known_is_not_exact(plan):
    answer = plan([*nodes(2), *gang_pods("kubernetes", 2, ["n0", "n1"])[1:]], "--drain=n0")
    assert (answer["verdict"], "name the group" in answer["message"]) == ("Tight", True)
