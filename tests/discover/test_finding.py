"""Which workloads get a probe, and how their annotations tune it."""

import pytest

from tests.support import objects as o
from tests.support.objects import node, owned_by, running, template, workload

NODES = [node("a", "4"), running("other", "a", "0")]


def annotated(**annotations):
    meta = {"annotations": {f"capacity-exporter.io/{key.replace('_', '-')}": text for key, text in annotations.items()}}
    return workload("Deployment", meta=meta, replicas=0)


def test_each_top_level_workload_gets_one_probe(discovered):
    finished = {"conditions": [{"type": "Complete", "status": "True"}]}
    cluster = [
        *(workload(kind) for kind in ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "ReplicaSet")),
        o.revision(1, "abc", template()),
        workload("Job", name="web-123", meta=owned_by("CronJob", "web")),
        workload("Job", name="done", status=finished),
        workload("Deployment", name="leaving", meta={"deletionTimestamp": o.LONG_AGO}),
        workload("StatefulSet", name="of-an-operator", meta=owned_by("Prometheus", "main")),
        o.rollout(name="canary"),
        workload("ReplicaSet", name="canary-1", meta=owned_by("Rollout", "canary")),
        workload("ReplicaSet", name="of-an-unread-rollout", meta=owned_by("Rollout", "unread")),
        workload("ReplicaSet", name="its-old-revision", meta=owned_by("Rollout", "unread"), replicas=0),
        o.custom("CloneSet", "apps.kruise.io/v1alpha1"),
        o.manifest("Namespace", "closing", {"deletionTimestamp": o.LONG_AGO}),
        workload("Deployment", name="closing", meta={"namespace": "closing"}),
    ]
    assert set(discovered([*NODES, *cluster])) == {
        *(f"{kind}/web" for kind in ("deployment", "statefulset", "daemonset", "cronjob", "job", "replicaset")),
        *("statefulset/of-an-operator", "rollout/canary", "replicaset/of-an-unread-rollout"),
        "cloneset.apps.kruise.io/web",
    }


def test_annotations_tune_it(discovered):
    plain = discovered([*NODES, annotated()])["deployment/web"]
    assert (plain["severity"], plain["countOn"], plain["verdict"]) == ("Warning", ["Placeholders", "Autoscaler"], "Ok")
    tuned = discovered([*NODES, annotated(min_headroom=" 5", severity="critical", count_on="preemption, Autoscaler")])
    assert [tuned["deployment/web"][key] for key in ("requiredInstances", "severity", "countOn", "verdict")] == [
        *(5, "Critical", ["Preemption", "Autoscaler"], "Low")
    ]
    assert discovered([*NODES, annotated(min_headroom=5)])["deployment/web"]["requiredInstances"] == 5  # unquoted
    assert discovered([*NODES, annotated(count_on="")])["deployment/web"]["countOn"] == []
    assert discovered([*NODES, annotated(ignore="true", severity="nonsense")]) == {}
    assert list(discovered([*NODES, annotated(ignore="false")])) == ["deployment/web"]


@pytest.mark.parametrize(("flag", "expected"), [("--count-on=Preemption", ["Preemption"]), ("--count-on=", [])])
def test_the_exporters_count_on_replaces_the_default(discovered, flag, expected):
    assert discovered([*NODES, annotated()], flag)["deployment/web"]["countOn"] == expected


@pytest.mark.parametrize(
    ("annotations", "cause"),
    [
        ({"min_headroom": "10%"}, "min-headroom: expected a number of pods, such as 10, not '10%'"),
        ({"min_headroom": "-1"}, "min-headroom: expected a number"),
        ({"min_headroom": "9" * 30}, "min-headroom: expected a number"),
        ({"severity": "page"}, "severity: 'page' is not one of Info, Warning, Critical"),
        ({"count_on": "Autoscaler,Karpenter"}, "count-on: 'Karpenter' is not one of"),
        ({"ignore": "yes"}, "ignore: 'yes' is not one of true, false"),
        ({"minHeadroom": "3"}, "minHeadroom: unknown; did you mean min-headroom?"),
    ],
)
def test_a_bad_annotation_makes_that_one_probe_not_ready(discovered, annotations, cause):
    probes = discovered([*NODES, annotated(**annotations), workload("Deployment", name="fine")])
    assert (probes["deployment/web"]["reason"], probes["deployment/fine"]["ready"]) == ("InvalidAnnotation", True)
    assert f"annotation capacity-exporter.io/{cause}" in probes["deployment/web"]["summary"]


def test_a_placeholders_shortage_is_for_information_unless_it_says_otherwise(discovered):
    def placeholder(name, **meta):
        return workload("Deployment", template(priorityClassName="low"), name=name, meta=meta, replicas=9)

    loud = placeholder("loud", annotations={"capacity-exporter.io/severity": "Warning"})
    probes = discovered([*NODES, o.priority_class("low", -1), placeholder("quiet"), loud])
    assert [(name, each["severity"]) for name, each in probes.items()] == [
        ("deployment/loud", "Warning"),
        ("deployment/quiet", "Info"),
    ]
    assert discovered.run([*NODES, o.priority_class("low", -1), placeholder("quiet")], "--required").exit_code == 0


def test_check_all_is_narrowed_lists_the_worst_first_and_gates(discovered):
    cluster = [
        *NODES,
        workload("Deployment", template("1", {"app": "fine"}), name="fine"),
        workload("Deployment", name="web", meta={"namespace": "shop"}, replicas=6),
        workload("Deployment", template("8", {"app": "big"}), name="big", meta={"namespace": "shop"}),
    ]

    def rows(*flags):
        done = discovered.run(cluster, *flags)
        return done.exit_code, [line.split()[:4] for line in done.stdout.partition("\n\n")[0].splitlines()[1:]]

    fine, web = ["default/deployment/fine", "Ok", "4", "1"], ["shop/deployment/web", "Low", "4", "6"]
    big = ["shop/deployment/big", "Exhausted", "0", "1"]
    assert rows("-A") == (0, [big, web, fine])
    assert rows("--required") == (0, [fine])
    assert rows("-n", "shop", "--required") == (1, [big, web])
    assert rows("-A", "-l", "app=web", "--required") == (1, [web])


def test_a_gate_that_could_not_look_at_everything_does_not_pass(discovered):
    done = discovered.run([*NODES, annotated(severity="page")], "--required")
    assert (done.exit_code, done.stderr) == (2, "Error: default/deployment/web has no answer\n")
    done = discovered.run([*NODES, annotated()], "-n", "shpo", "--required")
    assert (done.exit_code, "no workload was found in namespace 'shpo'" in done.stderr) == (2, True)


@pytest.mark.parametrize("flag", ["--min=3", "--survive=zone", "--workload=deployment/web", "--explain"])
def test_a_flag_about_one_pod_is_refused(discovered, flag):
    done = discovered.run(NODES, flag)
    assert (done.exit_code, "cannot be used with --all" in done.stderr) == (2, True)


def test_pending_pods_of_no_workload_are_not_passed_over(discovered):
    done = discovered.run([*NODES, annotated(), o.pending("bare", "9", owner=None)])
    assert (
        "Outside these workloads, the scheduler cannot place 1 pod; see `capacity-exporter pending -n default`"
        in done.stderr
    )
