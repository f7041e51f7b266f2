"""The alerts about batch queues and job probes, under promtool."""

import pytest

from tests.end_to_end.deploy.helm import only, template
from tests.end_to_end.deploy.scenario import JOB, Scenario
from tests.end_to_end.deploy.test_shortage_alerts import LOW, NEXT_STEP, PENDING, SHOP, SHORTAGE, discovering

BLOCKED = "CapacityQueueJobsBlocked"
GPUS = {"pod_namespace": "shop", "reason": "InsufficientResource", "resource": "nvidia.com/gpu"}


@pytest.fixture
def s(tmp_path):
    return Scenario(tmp_path)


def test_only_jobs_that_never_start_or_are_stuck_alert_and_their_pods_do_not(s):
    for pod in "ab":
        s.exporter("capacity_queue_jobs", "500x60", pod, queue="team", state="Waiting")
        s.exporter("capacity_queue_jobs", "0x9 2x50", pod, queue="team", state="Never")
        s.exporter("capacity_queue_jobs", "1x29 0x30", pod, queue="team", state="Stuck")
        s.exporter("capacity_queue_jobs", "1x5 0x54", pod, queue="brief", state="Stuck")
        s.exporter("capacity_pending_pods", "4x29 1x30", pod, **GPUS)  # then one that is of no job
        s.exporter("capacity_queue_pending_pods", "4x29 stale", pod, **GPUS)
    for minutes, firing in ((range(15), 0), (range(16, 25), 1), (range(26, 34), 2), (range(36, 60), 1)):
        s.expect(BLOCKED, minutes, firing)
    s.expect(PENDING, range(45), 0)
    s.expect(PENDING, range(46, 60), 1)
    labels = {"job": JOB, "namespace": "capacity-exporter", "severity": "warning", "queue": "team"}
    step = "For the jobs, the reasons and possible fixes, run: capacity-exporter pending -A"
    never = f"2 jobs in queue team can never be admitted, even if every other job ends. {step}"
    stuck = f"1 job in queue team cannot get all its pods, although no queue holds it back. {step}"
    s.expect_exactly(BLOCKED, 28, (labels | {"state": "Never"}, never), (labels | {"state": "Stuck"}, stuck))
    assert not s.failures()


def test_without_that_alert_the_pods_of_a_stuck_job_alert():
    values = {"prometheusRule": {"enabled": True, "alerts": {BLOCKED: {"enabled": False}}}}
    assert "capacity_queue" not in str(only(template(values), "PrometheusRule"))


def test_a_job_probes_alerts_count_jobs(s):
    discovering(s)
    queue = {"cause": "Queue", "where": "team"}
    for name, headroom in (("train", 1), ("cronjob/nightly", 0)):
        s.probe("info", "1x30", probe=name, severity="warning")
        s.probe("headroom_instances", f"{headroom}x30", probe=name)
        s.probe("runnable_jobs", f"{headroom}x30", probe=name)
        s.probe("required_instances", "2x30", probe=name, source="spec")
    s.probe("shortage_instances", "2x30", probe="cronjob/nightly", limited_by="QueueQuota", source="spec", **queue)
    s.probe("unknown", "1x30", reason="Unreadable", where="clusterqueues.kueue.x-k8s.io", severity="warning")
    required = "The probe requires 2 as its minimum headroom."
    s.expect_exactly(
        LOW,
        20,
        (SHOP | {"probe": "train"}, f"For probe shop/train, 1 more job can run. {required}"),
        (SHOP | {"probe": "cronjob/nightly"}, f"For probe shop/cronjob/nightly, no more jobs can run. {required}"),
    )
    text = "Queue team admits too few jobs. In namespace shop, 1 workload is affected. cronjob/nightly lacks room for "
    text += f"2 jobs to keep its minimum headroom (limited by QueueQuota). {NEXT_STEP}"
    s.expect_exactly(SHORTAGE, 20, (SHOP | queue, text))
    text = "The exporter cannot read the cluster's clusterqueues.kueue.x-k8s.io. The chart's value rbac.queues grants "
    text += "that right. In namespace shop, 1 probe may have too little headroom: web."
    unreadable = {"reason": "Unreadable", "where": "clusterqueues.kueue.x-k8s.io"}
    s.expect_exactly("CapacityProbeUnknown", 20, (SHOP | unreadable, text))
    assert not s.failures()
