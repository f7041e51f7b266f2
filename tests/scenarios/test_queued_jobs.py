"""`plan -f` with jobs that Kueue or a gang scheduler takes as wholes."""

import json
from pathlib import Path

import pytest
import yaml

from exporter.outputs.scenario_findings import findings_in
from exporter.scenarios.evaluation import evaluate_scenario
from exporter.scenarios.spec import ScaleRule, ScenarioSpec
from exporter.whatif.steps import finish
from tests.support import objects as o
from tests.support import queues as q
from tests.support.checking import check, check_json, run_plan
from tests.support.gangs import GANGS, gang, volcano_job, volcano_queue
from tests.support.planning import app, deployment, nodes
from tests.support.pools import capacity_pool

CASES = sorted((Path(__file__).parents[1] / "cases" / "queues").iterdir())
IN_QUEUE = {"labels": {q.QUEUE_NAME: "jobs"}}
pytestmark = pytest.mark.usefixtures("few_orders")


def waiting(answer):
    return {each["workload"]: (each["pods"], each["limitedBy"]) for each in answer.get("waitingJobs", ())}


def two_pools(small="2", large="8"):
    flavors = [q.flavor(name, {"pool": name}) for name in ("small", "large")]
    queue = q.cluster_queue("team", q.group(small={"cpu": small}, large={"cpu": large}))
    return [
        *(o.node(name, cpu, labels={"pool": name}) for name, cpu in (("small", "2"), ("large", "8"))),
        *flavors,
        queue,
        q.local_queue(),
    ]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_release_of_copies_agrees_with_the_recorded_counts(case, tmp_path):
    expected, job = json.loads((case / "expected.json").read_text()), yaml.safe_load((case / "job.yaml").read_text())

    def planned(copies):
        items = [job | {"metadata": job["metadata"] | {"name": f"new-{number:02}"}} for number in range(copies)]
        (path := tmp_path / "jobs.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        return json.loads(run_plan("--from", case / "cluster.yaml", "-f", path, "-o", "json").stdout)

    admitted, running = expected["admitted"], expected["running"]
    if running:
        answer = planned(running)
        assert (answer["verdict"], waiting(answer)) == ("Tight" if "evicted" in expected else "Fits", {})
    answer = planned(running + 1)
    is_never = case.name in ("far-too-large", "missing-local-queue", "namespace-selector", "uncovered-resource")
    assert (answer["verdict"] == "Short") == (running < admitted or is_never), answer["message"]
    assert list(waiting(answer)) == [f"job/new-{running:02}"] * (answer["verdict"] != "Short")


@pytest.mark.parametrize(
    ("name", "status"),
    [("plain-quota", 0), ("topology-required-rack", 0), ("strict-fifo-blocked", 0), ("far-too-large", 1)],
)
def test_check_and_plan_are_the_same_gate(name, status):
    case = CASES[0].with_name(name)
    flags = "--from", case / "cluster.yaml", "--required"
    assert check("--podspec", case / "job.yaml", *flags).exit_code == status
    assert run_plan("-f", case / "job.yaml", *flags).exit_code == status


def test_a_job_that_waits_its_turn_passes_the_gate_and_the_report_says_so(plan):
    cluster = [*nodes(1), *q.queue(4), *q.admitted(q.job("old", 4), ["n0"] * 4)]
    answer = plan(cluster, "--required", release=[q.job()])
    assert (answer["verdict"], waiting(answer)) == ("Fits", {"job/train": (2, "QueueQuota")})
    text = plan.run(cluster, release=[q.job()]).stdout
    assert text.startswith("Fits: default/job/train waits in its queue, and otherwise every pod finds a node.")
    assert "2 pods wait in queue team: couldn't assign flavors to pod set main: insufficient unused quota" in text


def test_the_gate_sees_the_quota_that_the_release_takes(plan):
    cluster, release = [*nodes(1), *q.queue(4)], [q.job("first", 4), q.job("second", 4)]
    answer = plan(cluster, "--required", release=release)
    assert (answer["verdict"], list(waiting(answer))) == ("Fits", ["job/second"])


def test_a_job_that_joins_the_default_queue_waits_there(plan):
    cluster = [*nodes(1), *q.queue(4), q.local_queue("default"), *q.admitted(q.job("old", 4), ["n0"] * 4)]
    answer = plan(cluster, "--required", release=[q.job(queue="")])
    assert (answer["verdict"], list(waiting(answer))) == ("Fits", ["job/train"])


def test_a_job_that_no_quota_admits_is_short_in_kueues_words(plan):
    answer = plan([*nodes(3), *q.queue(4)], release=[q.job(pods=5)])
    (shortfall,) = answer["shortfalls"]
    assert (answer["verdict"], shortfall["limitedBy"], shortfall["podsOfJobs"]) == ("Short", "QueueQuota", 5)
    assert "current podset request (5) > maximum capacity (4)" in shortfall["message"]


def test_an_admitted_job_gets_all_its_pods_or_holds_no_room(plan):
    cluster, release = [*nodes(1), *q.queue(20)], [q.job(pods=5), deployment("web", 4)]
    assert plan.lacking(cluster, release=release) == {"job/train": (5, "cpu")}
    message = plan(cluster, release=release[:1])["message"]
    assert message == "only 4 of the 5 pods of default/job/train fit, so the job does not start"


@pytest.mark.parametrize(("cpu", "verdict"), [("4", "Fits"), ("5", "Short")])
@pytest.mark.parametrize("policy", ["None", "Hold"])
def test_a_waiting_job_must_fit_its_flavors_empty_nodes(plan, cpu, verdict, policy):
    cluster = [*nodes(2), o.node("other", "16"), *q.admitted(q.job("old", 6), ["n0", "n1"] * 3)]
    cluster += [*q.queue(6, stopPolicy=policy)[1:], q.flavor(labels={o.ZONE: "a"})]
    assert plan.verdict(cluster, release=[q.job(pods=1, cpu=cpu)]) == verdict


def test_a_job_that_is_admitted_already_needs_nothing_new(plan):
    cluster = [*nodes(1), *q.queue(4), *q.admitted(q.job(pods=4), ["n0"] * 4)]
    answer = plan(cluster, "--required", release=[q.job(pods=4)])
    assert (answer["verdict"], waiting(answer)) == ("Fits", {})
    answer = plan(cluster, release=[q.job(pods=2, cpu="2")])  # it takes the old one's quota and room
    assert (answer["verdict"], waiting(answer)) == ("Fits", {})
    assert plan.verdict(cluster, release=[q.job(pods=5)]) == "Short"


def test_a_waiting_job_is_not_queued_behind_itself(plan):
    cluster = [*nodes(1), *q.queue(2), q.job(), q.workload(q.job())]
    answer = plan(cluster, release=[q.job()])
    assert (answer["verdict"], waiting(answer)) == ("Fits", {})


def test_jobs_get_their_flavors_in_turn(plan):
    jobs = [q.job("a"), q.job("b", 8)]
    assert plan.verdict(two_pools(), release=jobs) == "Fits"
    assert plan.lacking(two_pools(small="10"), release=jobs) == {"job/b": (8, "cpu")}


@pytest.mark.parametrize(
    ("cluster", "doubt"),
    [
        ([], "no ClusterQueue or LocalQueue was found"),
        (q.queue(4, admissionChecksStrategy={"admissionChecks": [{"name": "gpus"}]}), "admission check gpus"),
        (
            [
                *q.queue(4, preemption={"withinClusterQueue": "LowerPriority"}),
                *q.admitted(q.job("old", 4), ["n0"] * 4, priority=-1),
            ],
            "only if Kueue preempts default/job/old",
        ),
    ],
)
def test_what_is_not_known_makes_it_tight(plan, cluster, doubt):
    answer = plan([*nodes(1), *cluster], release=[q.job()])
    assert answer["verdict"] == "Tight"
    assert doubt in answer["message"]


def test_a_suspended_job_with_an_unknown_queue_still_has_pods(plan):
    assert plan.lacking(nodes(1), release=[q.job(pods=5)]) == {"job/train": (5, "cpu")}


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
def test_the_manifests_bring_their_own_queues(plan, version):
    queue = [each | {"apiVersion": f"kueue.x-k8s.io/{version}"} for each in q.queue(2)]
    assert plan.verdict(nodes(1), "--required", release=[*queue, q.job()]) == "Fits"
    assert plan.lacking(nodes(1), release=[*queue, q.job(pods=3)]) == {"job/train": (3, "QueueQuota")}


def test_a_deployments_pods_are_admitted_one_by_one(plan):
    answer = plan(two_pools(), release=[deployment("web", 12, meta=IN_QUEUE)])
    assert (answer["verdict"], waiting(answer)) == ("Fits", {"deployment/web": (2, "QueueQuota")})
    assert plan.lacking(two_pools("3"), release=[deployment("web", 4, meta=IN_QUEUE)]) == {"deployment/web": (1, "cpu")}
    never = plan.lacking(two_pools(), release=[deployment("web", 2, "9", meta=IN_QUEUE)])
    assert never == {"deployment/web": (2, "QueueQuota")}


def queued_web(on="n0 n0"):
    web, *pods = app("web", on, meta=IN_QUEUE)
    workloads = [q.workload(q.job(pod["metadata"]["name"], 1), admitted_by="team") for pod in pods]
    for workload, pod in zip(workloads, pods, strict=True):
        workload["metadata"] |= o.owned_by("Pod", pod["metadata"]["name"])
    return [web, *pods, *workloads]


@pytest.mark.parametrize(("quota", "cpu", "verdict"), [(3, "999m", "Fits"), (2, "999m", "Tight"), (3, "2", "Tight")])
def test_a_rollout_gets_the_quota_of_the_pods_that_it_replaces(plan, quota, cpu, verdict):
    cluster = [*nodes(2), *q.queue(quota), *queued_web()]
    assert plan.verdict(cluster, release=[deployment("web", 2, cpu, meta=IN_QUEUE)]) == verdict


def test_an_hpas_pods_wait_for_quota_however_many_they_are(plan):
    cluster = [*nodes(1), *q.queue(3), *queued_web(), o.autoscaler(2**31 - 1)]
    answer = plan(cluster, "--scale=hpa-max")
    assert (answer["verdict"], waiting(answer)) == ("Fits", {"deployment/web": (2**31 - 4, "QueueQuota")})


def test_the_pod_sets_of_a_job_set_are_one_job(plan):
    def job_set(workers):
        jobs = [
            {"name": name, "template": {"spec": q.job(pods=pods)["spec"]}} for name, pods in (("a", 1), ("b", workers))
        ]
        return o.manifest(
            "JobSet", "train", IN_QUEUE, apiVersion="jobset.x-k8s.io/v1alpha2", spec={"replicatedJobs": jobs}
        )

    assert plan.verdict([*nodes(1), *q.queue(5)], "--required", release=[job_set(3)]) == "Fits"
    assert plan.lacking([*nodes(1), *q.queue(5)], release=[job_set(4)]) == {"jobset/train": (5, "cpu")}
    assert plan.lacking([*nodes(2), *q.queue(5)], release=[job_set(5)]) == {"jobset/train": (6, "QueueQuota")}


def test_each_group_of_a_leader_worker_set_is_a_job(plan):
    spec = {"replicas": 3, "leaderWorkerTemplate": {"size": 2, "workerTemplate": o.template()}}
    groups = o.manifest("LeaderWorkerSet", "llm", IN_QUEUE, apiVersion="leaderworkerset.x-k8s.io/v1", spec=spec)
    answer = plan([*nodes(1), *q.queue(5)], release=[groups])
    assert (answer["verdict"], waiting(answer)) == ("Fits", {"leaderworkerset/llm": (2, "QueueQuota")})
    assert plan.lacking([*nodes(1), *q.queue(6)], release=[groups]) == {"leaderworkerset/llm": (2, "cpu")}


def test_a_job_may_be_admitted_in_part(plan):
    job = q.job(pods=8, meta={"annotations": {"kueue.x-k8s.io/job-min-parallelism": "2"}})
    answer = plan([*nodes(1), *q.queue(4)], release=[job])
    assert (answer["verdict"], answer["notes"]) == ("Fits", ["Kueue admits default/job/train with 4 of its 8 pods"])


def test_check_finds_the_volcano_job_beside_its_queue(tmp_path):
    files = {"cluster": nodes(2), "job": [volcano_queue(cpu="7"), volcano_job("a", 3)]}
    for name, items in files.items():
        (tmp_path / name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    assert check_json("--podspec", tmp_path / "job", "--from", tmp_path / "cluster")["status"]["admittedJobs"] == 2


def test_gated_pods_wait_and_take_no_room(plan):
    gates = {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}
    web, *running = queued_web()
    gated = running[0] | {"metadata": running[0]["metadata"] | {"name": "web-2"}, "status": {"phase": "Pending"}}
    gated["spec"] = {key: value for key, value in gated["spec"].items() if key != "nodeName"} | gates
    web["spec"]["replicas"] = 3
    answer = plan([*nodes(1, "2"), *q.queue(2), web, *running, gated], release=[web])
    assert (answer["verdict"], waiting(answer)) == ("Fits", {"deployment/web": (1, "QueueQuota")})


def test_a_cron_jobs_run_must_be_able_to_start(plan):
    def nightly(pods):
        return o.manifest("CronJob", "nightly", IN_QUEUE, spec={"jobTemplate": {"spec": q.job(pods=pods)["spec"]}})

    assert plan.verdict([*nodes(1), *q.queue(4)], release=[nightly(4)]) == "Fits"
    assert plan.lacking([*nodes(1), *q.queue(4)], release=[nightly(5)]) == {"cronjob/nightly": (5, "QueueQuota")}


def test_the_pods_of_one_group_are_one_job(plan):
    meta = {
        "labels": IN_QUEUE["labels"] | {"kueue.x-k8s.io/pod-group-name": "group"},
        "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"},
    }
    pods = [o.manifest("Pod", name, meta, spec=o.template("2")["spec"]) for name in "ab"]
    assert plan.verdict([*nodes(1), *q.queue(4)], release=pods) == "Fits"
    assert plan.lacking([*nodes(1), *q.queue(3)], release=pods) == {"pod/a": (2, "QueueQuota")}


@pytest.mark.parametrize("project", GANGS)
def test_a_gang_that_does_not_fit_leaves_its_room_to_others(plan, project):
    def release(pods):
        objects, template = gang(project, pods)
        return [*objects, q.job(pods=pods, queue="", template=template), deployment("web", 2)]

    cluster = [*nodes(1), volcano_queue()]
    assert plan.verdict(cluster, "--kubernetes-version=1.36", release=release(2)) == "Fits"
    assert plan.lacking(cluster, "--kubernetes-version=1.36", release=release(5)) == {"job/train": (5, "cpu")}


def test_a_gang_with_too_few_pods_never_starts(plan):
    objects, template = gang("coscheduling", 3)
    release = [*objects, q.job(queue="", template=template)]
    assert plan.lacking(nodes(1), release=release) == {"job/train": (2, "PodGroup")}
    assert plan.verdict(nodes(1), release=[*release, q.job("launcher", 1, queue="", template=template)]) == "Fits"


def test_the_autoscaler_adds_nodes_for_a_whole_gang(plan):
    cluster = [
        *nodes(1, labels={"pool": "a"}),
        capacity_pool(nodeSelector={"pool": "a"}, limits={"nodes": 3}),
        *q.queue(20),
    ]
    answer = plan(cluster, "--count-on=Autoscaler", release=[q.job(pods=3, cpu="3")])
    assert (answer["verdict"], answer["addedNodes"]) == ("Fits", [{"pool": "workers", "nodes": 2}])
    assert plan.verdict(cluster, "--count-on=Autoscaler", release=[q.job(pods=4, cpu="3")]) == "Short"


def test_nodes_are_counted_for_a_whole_job(plan):
    assert plan([*nodes(1), *q.queue(20)], "--nodes-needed=n0", release=[q.job(pods=9)])["nodesNeeded"] == 2


def test_volcano_jobs_share_their_queues_capability(plan):
    cluster, flags = [*nodes(2), volcano_queue(cpu="5")], ("--equivalent-scheduler=volcano",)
    answer = plan(cluster, *flags, release=[volcano_job("a", 3), volcano_job("b", 3)])
    assert (answer["verdict"], list(waiting(answer))) == ("Fits", ["job.batch.volcano.sh/b"])
    assert plan.verdict(cluster, release=[volcano_job("a", 3)]) == "Tight"
    assert plan.lacking(cluster, release=[volcano_job("a", 6)]) == {"job.batch.volcano.sh/a": (6, "QueueQuota")}


def test_the_page_blames_the_queue_for_pods_that_it_would_never_admit(ask):
    snapshot = ask.state([*nodes(2), *q.queue(2), deployment("web", 0, "3", meta=IN_QUEUE)]).snapshot()
    outcome = finish(evaluate_scenario(ScenarioSpec(scale=(ScaleRule(replicas=1),)), snapshot))
    assert [finding.reason.text for finding in findings_in(outcome, snapshot)] == [
        "The job's queue would never admit it."
    ]
