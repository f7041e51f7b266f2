"""admittedJobs and runnableJobs under Kueue, for the rules that no recorded case shows."""

import json

import pytest

from exporter.model import kinds
from tests.support import objects as o
from tests.support import queues as q

NODES = [o.node(f"n{number}", "4", zone) for number, zone in enumerate("aabb")]


def counts(status):
    return status["admittedJobs"], status["runnableJobs"]


def team(name, cpu, cohort="all", **spec):
    return q.cluster_queue(name, q.group(standard={"cpu": cpu}), cohortName=cohort, **spec)


def cohort(name, cpu=None, **spec):
    return q.kueue("Cohort", name, spec=spec | ({"resourceGroups": [q.group(standard={"cpu": cpu})]} if cpu else {}))


def shared(*objects):
    return [*NODES, q.flavor(), q.local_queue(), *objects]


@pytest.mark.parametrize(
    ("objects", "admitted"),
    [
        ([team("team", 2), team("other", 6)], 4),
        ([team("team", {"nominalQuota": "2", "borrowingLimit": "2"}), team("other", 6)], 2),
        ([team("team", 2), team("other", {"nominalQuota": "6", "lendingLimit": "4"})], 3),
        ([team("team", 2), team("other", 6, "apart")], 1),
        ([team("team", 2), cohort("all", 4)], 3),
        ([team("team", 2), cohort("all", parentName="root"), cohort("without-queues", 4, parentName="root")], 3),
        ([team("team", 2), team("other", 6), *q.admitted(q.job("old", 3), ["n0"] * 3, by="other")], 2),
    ],
    ids=["borrows", "borrowing limit", "lending limit", "another cohort", "the cohort's own", "a sibling's", "in use"],
)
def test_a_queue_borrows_what_its_cohort_lends(ask, objects, admitted):
    status = ask.json(shared(*objects), q.job())
    assert (counts(status), status["exact"]) == ((admitted, admitted), True)


def test_v1beta1_gives_the_same_answer(ask):
    text = json.dumps(shared(team("team", 2), team("other", 6), *q.admitted(q.job("old", 2), ["n0"] * 2, by="other")))
    old = json.loads(text.replace("v1beta2", "v1beta1").replace("cohortName", "cohort"))
    assert counts(ask.json(old, q.job())) == counts(ask.json(json.loads(text), q.job())) == (3, 3)


def test_usage_is_taken_from_the_queues_status(ask):
    reserved = {"flavorsReservation": [{"name": "standard", "resources": [{"name": "cpu", "total": "4"}]}]}
    assert counts(ask.json([*NODES, *q.queue(8, status=reserved)], q.job())) == (2, 2)


@pytest.mark.parametrize(
    ("broken", "said"),
    [
        ([team("team", 4, "a"), cohort("a", parentName="b"), cohort("b", parentName="a")], "a cycle: a -> b -> a"),
        ([q.cluster_queue("team", q.group(gone={"cpu": 4}))], "the ResourceFlavor gone, which does not exist"),
        ([], "ClusterQueue team doesn't exist"),
    ],
)
def test_a_broken_queue_says_why_and_spoils_no_other(ask, broken, said):
    cluster = shared(*broken, team("sound", 4), q.local_queue("sound", "sound"))
    status, sound = ask.json(cluster, q.job()), ask.json(cluster, q.job(queue="sound"))
    assert counts(status) == (0, 0)
    assert said in status["queueMessage"]
    assert (counts(sound), sound["exact"]) == ((2, 2), True)


def test_a_job_without_a_queue_joins_the_namespaces_default(ask):
    assert "admittedJobs" not in ask.json([*NODES, *q.queue(4)], q.job(queue=""))
    assert counts(ask.json([*NODES, *q.queue(4), q.local_queue("default")], q.job(queue=""))) == (2, 2)


def test_partial_admission_shrinks_the_last_job(ask):
    job = q.job(pods=4, meta={"annotations": {"kueue.x-k8s.io/job-min-parallelism": "2"}})
    status = ask.json([*NODES, *q.queue(7)], job)
    assert (counts(status), status["replicas"]) == ((2, 2), 7)


@pytest.mark.parametrize(("strategy", "admitted"), [("BestEffortFIFO", 2), ("StrictFIFO", 0)])
def test_only_strict_fifo_holds_a_job_behind_one_that_does_not_fit(ask, strategy, admitted):
    running, large = q.admitted(q.job("old", 2), ["n0"] * 2), q.job("large", 5)
    cluster = [*NODES, *q.queue(6, queueingStrategy=strategy), *running, large, q.workload(large)]
    assert counts(ask.json(cluster, q.job())) == (admitted, admitted)


def test_a_waiting_job_that_fits_is_admitted_first(ask):
    status = ask.json([*NODES, *q.queue(6), waiting := q.job("waiting"), q.workload(waiting)], q.job())
    assert (counts(status), status["exact"]) == ((2, 2), False)


def test_an_admission_check_leaves_the_answer_unknown(ask):
    cluster = [*NODES, *q.queue(8, admissionChecksStrategy={"admissionChecks": [{"name": "provision"}]})]
    status = ask.json(cluster, q.job())
    assert (counts(status), status["exact"]) == ((0, 0), False)
    assert "the admission check provision" in status["queueMessage"]


def test_fair_sharing_is_not_exact(ask):
    cluster = shared(team("team", 2, status={"fairSharing": {"weightedShare": 0}}), team("other", 2))
    assert ask.json(cluster, q.job())["exact"] is False


def test_a_job_that_is_admitted_and_does_not_fit_ends_the_runnable_ones(ask):
    status = ask.json([*NODES, *q.queue(100)], q.job(pods=3, cpu="3"))
    assert (counts(status), status["replicas"], status["flavor"]) == ((11, 1), 3, "standard")
    assert "Insufficient cpu" in status["failReason"]["failMessage"]


def job_set(workers, cpu):
    def replicated(name, replicas, template):
        return {"name": name, "replicas": replicas, "template": {"spec": {"template": template}}}

    jobs = [replicated("leader", 1, o.template("1")), replicated("workers", workers, o.template(cpu))]
    meta = {"labels": {q.QUEUE_NAME: "jobs"}}
    return o.manifest("JobSet", "train", meta, spec={"replicatedJobs": jobs}) | {
        "apiVersion": "jobset.x-k8s.io/v1alpha2"
    }


def test_all_pod_sets_are_charged_and_placed_together(ask):
    status = ask.json([*NODES, *q.queue(30)], job_set(3, "3"))
    assert (counts(status), status["podsPerJob"]) == ((3, 1), 4)


def test_a_copy_of_a_running_job_may_get_another_flavor(ask):
    flavors = [q.flavor(zone, {o.ZONE: zone}) for zone in "ab"]
    queue = q.cluster_queue("team", q.group(a={"cpu": 2}, b={"cpu": 4}))
    job, *rest = q.admitted(q.job(), ["n0"] * 2, in_flavor="a")
    job["spec"]["template"] = o.template("1", {"app": "train"}, nodeSelector={o.ZONE: "a"}, restartPolicy="Never")
    assert counts(ask.json([*NODES, *flavors, queue, q.local_queue(), job, *rest], "job/train")) == (2, 2)


def of_two_nodes(**spec):
    template = o.template("4")
    template["metadata"] |= {
        "labels": {q.QUEUE_NAME: "jobs"},
        "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"},
    }
    return {"template": template} | spec


@pytest.mark.parametrize(
    ("cpu", "least", "state", "cause"), [(100, 2, "Ok", None), (100, 3, "Low", "NodesFull"), (8, 2, "Low", "Queue")]
)
def test_min_headroom_counts_jobs(ask, cpu, least, state, cause):
    status = ask.status([*NODES, *q.queue(cpu)], **of_two_nodes(minHeadroom=least))
    assert (status["state"], status.get("cause") or None) == (state, cause)
    assert status["headroomInstances"] == status["runnableJobs"] == min(2, cpu // 8)


def test_a_loss_is_counted_in_jobs(ask):
    status = ask.status([*NODES, *q.queue(100)], **of_two_nodes(minHeadroom=2, survive=[o.ZONE]))
    assert (status["state"], status["failover"][0]["schedulableInstances"]) == ("AtRisk", 1)


def test_placeholders_make_room_for_a_job(ask):
    cluster = [*NODES, *q.queue(100), o.running("spare", "n0", "4", priority=-1)]
    assert ask.status(cluster, **of_two_nodes())["headroomInstances"] == 1
    assert ask.status(cluster, **of_two_nodes(countOn=["Placeholders"]))["headroomInstances"] == 2


@pytest.mark.parametrize("kind", kinds.KUEUE_KINDS, ids=lambda kind: kind.name)
def test_a_queue_that_may_not_be_read_is_unknown(ask, kind):
    cluster = [*NODES, *q.queue(100)]
    assert ask.status(cluster, unreadable=[kind], **of_two_nodes(minHeadroom=1))["state"] == "Unknown"
    assert ask.status(cluster, unreadable=[kind], template=o.template(), minHeadroom=1)["state"] == "Ok"


@pytest.mark.parametrize("size", ["0", "many", "1000000"])
def test_a_wrong_group_size_names_its_annotation(ask, size):
    pod = o.pod("1", {q.QUEUE_NAME: "jobs"})
    pod["metadata"]["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": size}
    done = ask.run([*NODES, *q.queue(4)], pod)
    assert (done.exit_code, "pod-group-total-count must be a number from 1 to" in done.stderr) == (2, True)
