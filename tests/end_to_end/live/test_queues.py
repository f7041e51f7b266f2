"""Kueue's objects, read from a real API server. They are those of recorded cases, and no Kueue runs."""

import json
import re

from deploy.generate import CHART
from tests.end_to_end.deploy.helm import grant_queue_rights, helm
from tests.end_to_end.live.cluster import COUNT, Cluster, complaints
from tests.end_to_end.live.matching import anything
from tests.end_to_end.live.objects import ROOT
from tests.support import objects as o
from tests.support.exporter import run
from tests.support.manifests import read_objects
from tests.support.proxy import FaultProxy
from tests.support.queue_definitions import GROUP, install_kueue_stand_ins

ADMITTED, RUNNABLE = "capacity_probe_admitted_jobs", "capacity_probe_runnable_jobs"
CLUSTER_QUEUES = f"clusterqueues.{GROUP}"


class Case:
    def __init__(self, name, version):
        folder, self.version = ROOT / "tests" / "cases" / "queues" / name, version
        self.job_file, objects = folder / "job.yaml", read_objects(folder / "cluster.yaml")
        expected = json.loads((folder / "expected.json").read_text())
        self.counts = expected["admitted"], expected["running"]
        self.of_kueue = [self._in_version(each) for each in objects if each["apiVersion"].startswith(GROUP)]
        (job,) = read_objects(self.job_file)
        self.namespace = job["metadata"]["namespace"]
        size = {"kueue.x-k8s.io/pod-group-total-count": str(job["spec"]["parallelism"])}
        pod = job["spec"]["template"] | {"metadata": {"labels": job["metadata"]["labels"], "annotations": size}}
        self.others = [
            *(each for each in objects if not each["apiVersion"].startswith((GROUP, "batch/"))),
            *(each | {"spec": each["spec"] | {"manualSelector": True}} for each in objects if each["kind"] == "Job"),
            o.probe("job", self.namespace, template=pod, minHeadroom=1),
            o.probe("web", template=o.template("1"), minHeadroom=1),
        ]

    def _in_version(self, stored):
        spec = dict(stored.get("spec", {}))
        if self.version == "v1beta1" and "cohortName" in spec:
            spec["cohort"] = spec.pop("cohortName")
        return stored | {"apiVersion": f"{GROUP}/{self.version}", "spec": spec}

    def install_kueue(self, plane):
        install_kueue_stand_ins(plane, self.version)
        plane.api.load(self.of_kueue)

    def check(self, *source, stdin=""):
        return run("check", "--podspec", self.job_file, "-o", "json", *source, stdin=stdin)

    def assert_that_the_commands_agree(self, kubeconfig):
        saved = run("snapshot", "--kubeconfig", kubeconfig)
        assert saved.stderr == ""
        for done in (self.check("--kubeconfig", kubeconfig), self.check("--from", "-", stdin=saved.stdout)):
            status = json.loads(done.stdout)["status"]
            assert (status["admittedJobs"], status["runnableJobs"], status["exact"]) == (*self.counts, True)


def grant_as_the_chart_does(cluster):
    grant_queue_rights(cluster.plane)
    cluster.wait_for_right("list", GROUP, "clusterqueues", allowed=True)


def notes_of_chart(plane, values=None):
    flags = "--dry-run=server", "--skip-crds"
    done = helm("install", "room", CHART, *flags, values=values, kubeconfig=plane.kubeconfig)
    assert done.returncode == 0, done.stderr
    return done.stdout.partition("NOTES:\n")[2]


def test_kueue_is_absent_then_installed_and_then_readable_without_a_restart(plane_for_add_ons, start_exporter):
    cluster, case = Cluster(plane_for_add_ons), Case("gpu-fragmentation", "v1beta2")
    cluster.api.load(case.others)
    with FaultProxy(cluster.plane) as proxy:
        proxied = cluster.plane.write_kubeconfig("proxied", cluster.token, proxy.url)
        exporter = start_exporter("--kubeconfig", proxied, "--interval=1")
        exporter.wait_for("capacity_probe_unknown", 1, probe="job", reason="Queue")
        exporter.wait_for("capacity_probe_state", 1, probe="web", state="Ok")
        web = exporter.metrics().value(COUNT, probe="web")
        pools, saved = (run(command, "--kubeconfig", proxied) for command in ("pools", "snapshot"))
        assert (pools.stderr, saved.stderr, "Kueue" in pools.stdout) == ("", "", False)
        assert [
            each.path for each in proxy.seen(anything) if re.search("kueue|volcano|scheduling.x|podgroups", each.path)
        ] == []
        assert [each.name for each in exporter.metrics().samples if each.name.startswith("capacity_queue")] == []
        assert "rbac.queues" not in notes_of_chart(cluster.plane)

        case.install_kueue(cluster.plane)
        exporter.wait_for("capacity_probe_unknown", 1, probe="job", reason="Unreadable", where=CLUSTER_QUEUES)
        cluster.wait_for_status("job", case.namespace, state="Unknown")
        assert exporter.metrics().value(COUNT, probe="web") == web
        assert exporter.metrics().value("capacity_probe_exact", probe="web") == 1
        assert exporter.metrics().series(ADMITTED) == exporter.metrics().series("capacity_queue_jobs") == []
        assert CLUSTER_QUEUES in run("snapshot", "--kubeconfig", proxied).stderr
        assert "quota is not compared with the nodes" in run("pools", "--kubeconfig", proxied).stdout
        assert "rbac.queues" in notes_of_chart(cluster.plane)

        grant_as_the_chart_does(cluster)
        admitted, runnable = case.counts
        fields = {"admittedJobs": admitted, "runnableJobs": runnable, "headroomInstances": runnable, "flavor": "gpu"}
        status = cluster.wait_for_status("job", case.namespace, state="Ok", **fields)
        assert status.keys() >= {"podsPerJob", "queue", "queueMessage"}
        exporter.wait_for("capacity_queue_jobs", 0, state="Never")
        assert not complaints(exporter)
    case.assert_that_the_commands_agree(cluster.kubeconfig)


def test_in_v1beta1_the_first_answer_has_the_counts(plane_for_add_ons, start_exporter):
    cluster, case = Cluster(plane_for_add_ons), Case("borrowing-limit", "v1beta1")
    cluster.api.load(case.others)
    case.install_kueue(cluster.plane)
    grant_as_the_chart_does(cluster)
    exporter = start_exporter("--kubeconfig", cluster.kubeconfig, "--interval=3600")
    exporter.wait_for("capacity_probe_ready", 1, probe="job")
    assert tuple(exporter.metrics().value(name, probe="job") for name in (ADMITTED, RUNNABLE)) == case.counts
    case.assert_that_the_commands_agree(cluster.kubeconfig)
