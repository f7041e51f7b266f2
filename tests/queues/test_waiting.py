"""Which jobs wait their turn, can never start, or are stuck."""

import json
import time
from pathlib import Path

import pytest

from exporter.api.health import FixedSource
from exporter.controller.loop import Settings
from exporter.controller.service import Service
from exporter.model import kinds
from exporter.model.conditions import timestamp
from exporter.outputs.summaries import queue_summary
from exporter.queues.census import MAX_MISSING_QUEUES, queue_census
from exporter.queues.kueue_says import stop_in
from exporter.queues.waiting import standings
from tests.support import objects as o
from tests.support import queues as q
from tests.support.exporter import Metrics
from tests.support.pools import capacity_pool

NODES = [o.node("a"), o.node("b")]
HOLDER = q.admitted(q.job("holder", 2, "2"), ["a", "b"])
IN_GROUP = {"annotations": {"scheduling.k8s.io/group-name": "group"}}
FLAVORS = "couldn't assign flavors to pod set main: "
FOR_NOW = "insufficient unused quota for cpu in flavor standard, 1 more needed"
TOO_MUCH = "insufficient quota for memory in flavor standard, request > maximum capacity (9 > 4)"


def queued(job=None, **more):
    job = job or q.job()
    return [job, q.workload(job, **more)]


@pytest.fixture
def states(ask):
    def by_name(*objects):
        return {job.key.name: (job.state, job.why.reason) for job in standings(ask.state(objects).snapshot())}

    return by_name


def with_status(objects, **status):
    return [one | {"status": one["status"] | status} if one["kind"] == "Workload" else one for one in objects]


def cohort(name, parent):
    return q.kueue("Cohort", name, spec={"parentName": parent})


@pytest.mark.parametrize(
    ("queue", "expected"),
    [
        (q.queue(5), ("Waiting", "QueueQuota")),
        (q.queue(6), ("Waiting", "QueueAboutToAdmit")),
        (q.queue(1), ("Never", "QueueQuota")),
        (q.queue(6, stopPolicy="Hold"), ("Waiting", "QueueStopped")),
        (q.queue(6)[1:], ("Never", "QueueMisconfigured")),
        (q.queue(6)[:2], ("Never", "QueueMissing")),
        (q.queue(6, namespaceSelector={"matchLabels": {"a": "b"}}), ("Never", "QueueNamespace")),
        ([*q.queue(6, cohortName="x"), cohort("x", "y"), cohort("y", "x")], ("Never", "QueueMisconfigured")),
    ],
)
def test_a_job_waits_its_turn_unless_no_quota_could_admit_it(states, queue, expected):
    other = [q.cluster_queue("sound", q.group(own={"cpu": 1})), q.flavor("own"), q.local_queue("sound", "sound")]

    assert states(*NODES, *queue, *HOLDER, *queued(), *other, *queued(q.job("large", queue="sound"))) == {
        "holder": ("Running", ""),
        "train": expected,
        "large": ("Never", "QueueQuota"),
    }


def test_jobs_behind_the_first_of_a_strict_queue_wait_even_if_that_never_starts(states):
    jobs = [*queued(q.job("first", 9)), *queued(created="2026-01-01T00:00:00Z")]

    assert states(*q.queue(4, queueingStrategy="StrictFIFO"), *jobs) == {
        "first": ("Never", "QueueQuota"),
        "train": ("Waiting", "QueueOrder"),
    }


def test_backoff_and_admission_checks_are_waiting_and_deactivated_or_finished_jobs_are_not(states):
    later = with_status(queued(q.job("later")), requeueState={"requeueAt": timestamp(time.time() + 3_600)})
    checked = with_status(queued(q.job("checked"), admitted_by="team"), conditions=[])
    done = with_status(queued(q.job("done", 99)), conditions=[{"type": "Finished", "status": "True"}])

    assert states(*q.queue(8), *later, *checked, *done, *queued(q.job("off", 99), active=False)) == {
        "later": ("Waiting", "QueueBackoff"),
        "checked": ("Waiting", "QueueAdmissionCheck"),
    }


@pytest.mark.parametrize(
    ("quota", "said", "expected"),
    [
        (1, FLAVORS + FOR_NOW, "Waiting"),
        (8, FLAVORS + "resource example.com/credits unavailable in ClusterQueue", "Never"),
        (8, f"{FLAVORS}{FOR_NOW}, {TOO_MUCH}", "Never"),
        (1, f"{FLAVORS}{FOR_NOW.replace('standard', 'spot')}, {TOO_MUCH}", "Waiting"),
        (1, "words of a later release", "Never"),
        (8, "LocalQueue jobs doesn't exist", "Waiting"),  # it has been made since
    ],
)
def test_kueues_word_outranks_ours(states, quota, said, expected):
    assert states(*q.queue(quota), *queued(said=said))["train"][0] == expected


def test_the_real_kueues_messages_are_understood():
    cases = Path(__file__).parents[1] / "cases" / "queues"
    said = {path.parent.name: json.loads(path.read_text())["waits_because"] for path in cases.glob("*/expected.json")}
    stops = {name: stop_in(message or "") for name, message in said.items()}

    assert {name for name, stop in stops.items() if stop and stop.is_never} == {
        *("far-too-large", "missing-local-queue", "namespace-selector", "uncovered-resource")
    }
    assert all(stops[name] for name, message in said.items() if "unused quota" in (message or ""))


def test_a_queue_is_not_called_missing_where_no_queue_was_read(states):
    assert states(*queued()) == {"train": ("Waiting", "QueueUnknown")}
    assert states(*queued(said="LocalQueue jobs doesn't exist")) == {"train": ("Never", "QueueMissing")}


def half_placed(**status):
    *others, pod = q.admitted(q.job(cpu="3"), ["a", None])
    return [o.node("a"), *q.queue(8), *others, pod | {"status": pod["status"] | status}]


def refused(since):
    return [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": since}]


def test_an_admitted_job_is_stuck_once_a_pod_goes_on_fitting_no_node(states):
    assert states(*half_placed()) == {"train": ("Stuck", "InsufficientResource")}
    for starting in (
        half_placed(conditions=[]),
        half_placed(conditions=refused(timestamp(time.time() + 3_600))),
        half_placed(nominatedNodeName="a"),
    ):
        assert states(*starting) == {"train": ("Running", "")}


def test_a_job_is_not_stuck_while_the_autoscaler_is_about_to_serve_it(states):
    def state(most, waited):
        pool = capacity_pool(nodeSelector={o.HOST: "a"}, limits={"nodes": most})
        return states(*half_placed(conditions=refused(timestamp(time.time() - waited))), pool)["train"][0]

    assert [state(2, 60), state(1, 60), state(2, 7_200)] == ["Running", "Stuck", "Stuck"]


def test_a_job_whose_pods_a_resource_quota_refuses_is_stuck(states):
    cluster = [*NODES, *q.queue(8), *q.admitted(q.job(pods=3), ["a"])]

    assert states(*cluster, o.quota({"pods": "2"}, {"pods": "1"})) == {"train": ("Stuck", "Quota")}
    assert states(*cluster, o.quota({"pods": "3"}, {"pods": "1"})) == {"train": ("Running", "")}


def test_an_operators_job_is_found_through_the_owners_of_its_pods(states):
    job, workload, *pods = q.admitted(q.job(cpu="3"), ["a", None])
    owner = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "name": "set", "controller": True}
    job["metadata"]["ownerReferences"] = workload["metadata"]["ownerReferences"] = [owner]

    assert states(o.node("a"), *q.queue(8), job, workload, *pods) == {"set": ("Stuck", "InsufficientResource")}


def volcano(kind, name, meta=None, **fields):
    return o.manifest(kind, name, meta, **fields) | {"apiVersion": "scheduling.volcano.sh/v1beta1"}


def volcano_job(phase, cpu, pods=2):
    spec = {"minMember": pods, "minResources": {"cpu": str(cpu * pods), "count/pods": str(pods)}, "queue": "research"}
    members = [o.pending(f"p{n}", str(cpu), owner="Job", meta=IN_GROUP, schedulerName="volcano") for n in range(pods)]
    group = volcano("PodGroup", "group", o.owned_by("Job", "owner"), spec=spec, status={"phase": phase})
    return [volcano("Queue", "research", spec={"capability": {"cpu": "10"}}), group, *members * (phase != "Pending")]


@pytest.mark.parametrize(
    ("job", "used", "expected"),
    [
        (volcano_job("Pending", 4), [], ("Waiting", "QueueQuota")),
        (volcano_job("Pending", 5), [], ("Never", "QueueQuota")),  # within the capability, but not the nodes' 8 cpu
        (volcano_job("Pending", 6), [], ("Never", "QueueQuota")),
        (volcano_job("Pending", 1)[1:], [], ("Never", "QueueMissing")),
        (volcano_job("Inqueue", 4), ["a"], ("Waiting", "GangNotPlaced")),  # for another job to end
        (volcano_job("Inqueue", 3, pods=1), ["a", "b"], ("Stuck", "InsufficientResource")),  # 4 are free, as 2 and 2
        (volcano_job("Inqueue", 5), [], ("Stuck", "InsufficientResource")),
        (volcano_job("Running", 5), [], ("Running", "")),
    ],
)
def test_a_volcano_job(states, job, used, expected):
    assert states(*NODES, *job, *(o.running(name, name, "2") for name in used)) == {"owner": expected}


def coscheduled(pods, least, cpu="3"):
    group = o.manifest("PodGroup", "ring", spec={"minMember": least}) | {"apiVersion": "scheduling.x-k8s.io/v1alpha1"}
    return [
        group,
        *(o.pending(f"p{n}", cpu, {"scheduling.x-k8s.io/pod-group": "ring"}, owner="Job") for n in range(pods)),
    ]


def test_a_gang_without_a_queue_is_stuck_if_its_pods_fit_one_by_one_but_not_together(states):
    assert states(*NODES, *coscheduled(3, 3)) == {"owner": ("Stuck", "InsufficientResource")}


def test_a_gang_that_goes_on_lacking_members_is_stuck(states):
    group, pod = coscheduled(1, 3)
    new = pod | {"status": {"phase": "Pending", "conditions": refused(timestamp(time.time() + 3_600))}}

    assert states(*NODES, group, pod) == {"owner": ("Stuck", "GangIncomplete")}
    assert states(*NODES, group, new) == {"owner": ("Waiting", "GangIncomplete")}


def test_a_fault_in_one_job_spoils_no_other(states, monkeypatch):
    monkeypatch.setattr("exporter.queues.waiting._KueueJobs._once_admitted", lambda *_: 1 / 0)

    assert states(*NODES, *q.queue(1), *HOLDER, *queued()) == {
        "holder": ("Waiting", "QueueUnknown"),
        "train": ("Never", "QueueQuota"),
    }


def test_every_queue_has_its_series_and_invented_names_are_bounded(ask):
    lost = [one for n in range(MAX_MISSING_QUEUES + 5) for one in queued(q.job(f"j{n}", queue=f"typo-{n:02}"))]
    counts = queue_census(ask.state([*half_placed(), *lost]).snapshot()).counts

    assert [counts["team", state] for state in ("Waiting", "Never", "Stuck")] == [0, 0, 1]
    assert (counts["typo-00", "Never"], counts["(other)", "Never"]) == (1, 5)
    assert len(counts) == 3 * (MAX_MISSING_QUEUES + 2)


def test_there_are_no_series_without_queues_or_without_the_right_to_read_them(ask):
    state = ask.state([*NODES, *q.queue(1), *queued()])
    state.mark_unreadable(kinds.KUEUE_WORKLOADS)

    assert queue_census(state.snapshot()) is None
    assert queue_census(ask.state(NODES).snapshot()) is None


def test_the_exporter_publishes_the_jobs_without_pod_names_or_template_values(ask):
    gated = o.pending("secret-pod", said=None, owner=None, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    of_pod = q.workload(q.job("secret-pod", 1, "12345"))
    of_pod["metadata"] |= o.owned_by("Pod", "secret-pod")
    service = Service(FixedSource(ask.state([*half_placed(), gated, of_pod, o.pending("other", "3")])), Settings())
    service.use_probes([])
    service.loop.settle()
    metrics = Metrics(b"".join(service.store.scrape(gzip=False)).decode())
    published = queue_summary(service.store.published.queues)

    assert [metrics.value("capacity_queue_jobs", state=state) for state in ("Waiting", "Never", "Stuck")] == [0, 1, 1]
    assert [metrics.value(f"capacity_{part}pending_pods", resource="cpu") for part in ("", "queue_")] == [2, 1]
    assert [(group["state"], group["names"]) for group in published["queuedJobs"]] == [
        ("Stuck", ["job/train"]),
        ("Never", []),
    ]
    assert not any(text in json.dumps(published) for text in ("secret", "12345", "train-1"))


def test_a_hand_made_volcano_group_of_bare_pods_is_one_job(states):
    job = volcano_job("Inqueue", 5)
    for one in job:
        one["metadata"].pop("ownerReferences", None)

    assert states(*NODES, *job) == {"group": ("Stuck", "InsufficientResource")}
