"""`pending` on jobs that wait, can never start, or are stuck."""

import json

import pytest

from exporter.model import kinds
from tests.support import objects as o
from tests.support import queues as q

GPU = "nvidia.com/gpu"
QUEUE = [q.flavor(), q.cluster_queue("team", q.group(standard={"cpu": 99, GPU: 12})), q.local_queue()]
NODES = [o.node(name, "16", more={GPU: "4"}) for name in "abc"]


def with_gpus(count):
    return {"containers": [o.container(**{GPU: str(count)})]}


def training(name="train", pods=1, gpus=4, **more):
    return q.job(name, pods, template=o.template(labels={"app": name}, **with_gpus(gpus)), **more)


def holding(*, owner="ReplicaSet", **gpus):
    return [o.running(f"on-{node}", node, owner=owner, **with_gpus(count)) for node, count in gpus.items()]


def queued(job, **more):
    return [job, q.workload(job, **more)]


def test_the_three_kinds_of_job_are_told_apart(ask):
    waiting = [one for name in ("next", "later") for one in queued(training(name, 3))]
    stuck = [*holding(a=1, b=1, c=2), *q.admitted(training(), [None])]
    cluster = [*NODES, *QUEUE, *stuck, *waiting, *queued(training("huge", 4))]
    stuck, never, waiting = (text.splitlines() for text in ask.run_pending(cluster).stdout.split("\n\n"))

    assert stuck == [
        "default/job/train: 1 job is stuck in queue team, with 1 pod Pending",
        "  8 GPUs are free, but no node has 4.",
        "  Pods: train-0",
        "  0/3 nodes are available: 3 Insufficient nvidia.com/gpu.",
        "  The pod would fit if the request is 3 nvidia.com/gpu instead of 4.",
        "  The pod would fit if the cluster gets 1 more node like a.",
        "  The job would get all its pods if 1 pod moved:",
        "    default/on-a, from a to c",
    ]
    assert never[0] == "default/job/huge: 1 job can never start in queue team"
    assert never[1].endswith("(16) > maximum capacity (12)")
    assert waiting[:2] == ["default: 2 jobs wait their turn in queue team", "  Jobs: job/later and job/next"]
    assert waiting[2].endswith("4 more needed")


def test_the_json_keeps_its_groups_of_pods_and_names_their_job(ask):
    cluster = [*NODES, *QUEUE, *holding(a=1, b=1, c=2), *q.admitted(training(), [None])]
    data = json.loads(ask.run_pending(cluster, "-o", "json").stdout)
    ((group,), (job,)) = data["groups"], data["queuedJobs"]

    assert (data["refusedPods"], group["pods"], group["job"]) == (1, ["train-0"], "job/train")
    assert (job["state"], job["names"], job["resource"], len(job["moves"])) == ("Stuck", ["job/train"], GPU, 1)
    assert list(json.loads(ask.run_pending(NODES, "-o", "json").stdout)) == ["refusedPods", "groups"]


def moves(ask, *objects):
    data = json.loads(ask.run_pending([*NODES, *QUEUE, *objects], "-o", "json").stdout)
    return {move["pod"]: move["to"] for move in data["queuedJobs"][0]["moves"]}


def test_pods_move_until_the_whole_job_fits(ask):
    moved = moves(ask, *holding(a=1, b=1, c=2), *q.admitted(training(pods=2), [None, None]))

    assert len(moved) == 2
    assert {*moved.values(), *(pod.removeprefix("on-") for pod in moved)} == {"a", "b", "c"}
    assert len(set(moved.values())) == 1


@pytest.mark.parametrize(
    "others",
    [
        holding(a=3, b=3, c=2),  # none of them fits elsewhere
        holding(a=1, b=1, c=2, owner=None),
        holding(a=1, b=1, c=2, owner="DaemonSet"),
        [*holding(a=1, b=1, c=2), o.budget(labels={"app": "other"}, minAvailable=3)],
        q.admitted(training("running", 3, 1), ["a", "b", "c"]),
    ],
)
def test_no_move_is_offered_that_cannot_be_made(ask, others):
    cluster = [*others, *q.admitted(training(), [None])]

    assert moves(ask, *cluster) == {}
    assert "No pods were found that could move" in ask.run_pending([*NODES, *QUEUE, *cluster]).stdout


def test_only_the_pod_that_a_rule_is_about_has_to_move(ask):
    apart = q.job(pods=1, template=o.template(nodeSelector={o.HOST: "a"}, **o.apart(labels={"app": "noisy"})))
    others = [o.running("noisy", "a", labels={"app": "noisy"}), o.running("quiet", "a")]

    assert list(moves(ask, *others, *q.admitted(apart, [None]))) == ["noisy"]


def test_a_job_that_a_resource_quota_stops_gets_the_quotas_fix(ask):
    cluster = [*NODES, *QUEUE, *q.admitted(q.job(pods=3), ["a"]), o.quota({"pods": "1"}, {"pods": "1"})]
    headline, message, fix = ask.run_pending(cluster).stdout.splitlines()

    assert headline == "default/job/train: 1 job is stuck in queue team, with 2 pods not created"
    assert "exceeded quota" in message
    assert fix.startswith("  The pods would be created if")


def test_a_pod_behind_kueues_gate_is_shown_as_its_job(ask):
    gated = o.pending("solo", said=None, owner=None, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    workload = q.workload(training("solo", 1, 13))
    workload["metadata"] |= o.owned_by("Pod", "solo")

    for arguments in ((), ("solo",)):
        text = ask.run_pending([*NODES, *QUEUE, gated, workload], *arguments).stdout
        assert text.startswith("default/pod/solo: 1 job can never start in queue team\n")
        assert "gate" not in text


def test_a_gang_is_one_job_with_why_it_does_not_fit(ask):
    group = o.manifest("PodGroup", "ring", spec={"minMember": 3}) | {"apiVersion": "scheduling.x-k8s.io/v1alpha1"}
    pods = [
        o.pending(f"p{n}", labels={"scheduling.x-k8s.io/pod-group": "ring"}, owner="Job", **with_gpus(3))
        for n in range(3)
    ]
    text = ask.run_pending([*NODES, *holding(a=2), group, *pods]).stdout

    assert text.startswith("default/job/owner: 1 job is stuck, with 3 pods Pending\n")
    assert "  10 GPUs are free, but in pieces that hold only 2 of the 3 Pending pods.\n" in text
    assert "exporter finds room" not in text


def test_many_waiting_jobs_are_a_short_table(ask):
    cluster = q.queue(1, stopPolicy="Hold")
    for number in range(120):
        namespace = {"namespace": f"team-{number % 60}"}
        cluster += [q.local_queue(**namespace), q.workload(q.job(f"j{number}", meta=namespace))]
    lines = ask.run_pending([*NODES, *cluster], "-A").stdout.splitlines()

    assert (lines[0], lines[-1], len(lines)) == ("120 jobs wait their turn:", "and 10 more; -o json has them", 54)
    assert "120 queued jobs; -A includes them" in ask.run_pending([*NODES, *cluster]).stdout


def test_it_says_that_jobs_are_not_listed_only_where_kueue_may_not_be_read(ask, monkeypatch):
    assert not ask.run_pending(NODES).stderr
    state = ask.state([*NODES, *QUEUE, *queued(training())])
    state.mark_unreadable(kinds.KUEUE_WORKLOADS)
    monkeypatch.setattr("exporter.cli.reading.ClusterReader.read", lambda *_: state.snapshot())
    result = ask.run_pending(NODES, "-o", "json")

    assert "queued jobs are not listed, because workloads.kueue.x-k8s.io" in result.stderr
    assert json.loads(result.stdout)["queuedJobs"] is None
