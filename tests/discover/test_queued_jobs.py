"""Discovery in a cluster whose jobs wait in queues."""

import pytest

from exporter.controller.workload_verdicts import verdict_of
from exporter.discover.finder import DiscoveryScope, Finder
from exporter.discover.survey import Surveyor
from tests.queues.test_waiting import FLAVORS, coscheduled, queued, volcano_job
from tests.support import objects as o
from tests.support import queues as q

CLUSTER = [o.node("a"), o.node("b"), *q.queue(10)]
RUNNING = q.admitted(q.job("running", 2, "2"), ["a", "b"])


def annotated(name, pods=7, **annotations):
    ours = {f"capacity-exporter.io/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return q.job(name, pods, meta={"annotations": ours})


def verdicts(probes):
    return {name: (probe["verdict"], probe["severity"]) for name, probe in probes.items()}


def test_only_jobs_that_ask_for_it_or_are_in_trouble_get_a_probe(discovered):
    probes = discovered(
        [
            *CLUSTER,
            *RUNNING,
            *queued(q.job("waiting", 7)),
            *queued(q.job("deactivated", 99), active=False),
            *queued(annotated("tuned", severity="Critical")),
            *queued(annotated("watched", min_headroom="1")),
            *queued(q.job("never", 11)),
            *queued(annotated("loud", severity="Critical"), said=FLAVORS + "resource x unavailable in ClusterQueue"),
            *q.admitted(q.job("stuck", 1, "3"), [None]),
            o.workload("CronJob", name="nightly", meta={"labels": {q.QUEUE_NAME: "jobs"}}),
        ]
    )

    assert verdicts(probes) == {
        "job/watched": ("Exhausted", "Warning"),
        "job/never": ("Exhausted", "Info"),
        "job/loud": ("Exhausted", "Critical"),
        "job/stuck": ("Exhausted", "Info"),
        "cronjob/nightly": ("Ok", "Warning"),
    }
    assert {probe["headroomUnit"] for probe in probes.values()} == {"jobs"}


@pytest.mark.parametrize(
    "job",
    [
        [*q.admitted(q.job("owner", 3), ["a"]), o.quota({"pods": "1"}, {"pods": "1"})],
        queued(q.job("owner"), said=FLAVORS + "resource x unavailable in ClusterQueue"),
        [
            o.workload("Job", o.template("3", {"scheduling.x-k8s.io/pod-group": "ring"}), name="owner"),
            *coscheduled(3, 3),
        ],
    ],
)
def test_a_job_in_trouble_is_exhausted_and_gets_an_event(ask, job):
    (result,) = Surveyor(DiscoveryScope()).survey(ask.state([*CLUSTER, *job]).snapshot()).results

    assert (result.severity, result.answer.headroom, result.answer.is_sufficient) == ("Info", 0, False)
    assert verdict_of(result).reason == "HeadroomLow"
    written = ask.status([*CLUSTER, *job], workloadRef={"kind": "Job", "name": "owner"})
    assert (written["state"], written["runnableJobs"]) == ("Exhausted", 0)
    assert ask.run([*CLUSTER, *job], "job/owner", "--required").exit_code == 1
    assert ask.count([*CLUSTER, *job], "job/owner") == 0


def test_a_gang_that_waits_its_turn_has_no_probe(discovered):
    job = o.workload("Job", o.template("5", schedulerName="volcano"), name="owner")

    assert discovered([*CLUSTER, job, *volcano_job("Pending", 4)]) == {}
    assert verdicts(discovered([*CLUSTER, job, *volcano_job("Pending", 6)])) == {"job/owner": ("Exhausted", "Info")}


def test_the_jobs_of_a_queued_job_set_go_by_the_whole(discovered):
    def job_set(nodes):
        job, workload, *pods = q.admitted(q.job("part", 2, "3"), nodes)
        owner = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "name": "set", "controller": True}
        job["metadata"] |= {"ownerReferences": [owner], "labels": {}}
        workload["metadata"]["ownerReferences"] = [owner]
        return [o.node("a"), *q.queue(10), job, workload, *pods]

    assert discovered(job_set(["a", "a"])) == {}
    assert verdicts(discovered(job_set(["a", None]))) == {"job/part": ("Exhausted", "Info")}


def test_a_probe_follows_its_job_into_and_out_of_the_queue(ask):
    finder, job = Finder(DiscoveryScope()), q.job(pods=11)

    def severities(*objects):
        return [probe.spec.severity for probe in finder.probes(ask.state([job, *objects]).snapshot()).values()]

    assert severities(*q.queue(10)) == ["Warning"]
    assert severities(*q.queue(10), q.workload(job)) == ["Info"]
    assert severities(*q.queue(11), q.workload(job)) == []


def test_the_table_counts_jobs(discovered):
    text = discovered.run([*CLUSTER, *queued(annotated("watched", 5, min_headroom="2"), active=False)]).stdout

    assert "  1 job  " in text
    assert "2 jobs (minimum)" in text
    assert "the figures count whole jobs" in text
