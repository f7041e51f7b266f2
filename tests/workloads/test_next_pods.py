"""The pods that come next: of a CronJob's run, under a vertical autoscaler or KEDA, and OpenShift's deployer."""

import pytest

from tests.support import objects as o
from tests.support.planning import app, daemon_set, deployment, member, nodes, replica_set, stateful_set

COMPLETE = {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}


def cron_job(cpu="1", job=None, **spec):
    made = o.workload("CronJob", o.template(cpu), **spec)
    made["spec"]["jobTemplate"]["spec"] |= job or {}
    return made


@pytest.mark.parametrize(
    ("made", "required"),
    [
        (cron_job(), 1),
        (cron_job(job={"parallelism": 5}), 5),
        (cron_job(job={"parallelism": 5, "completions": 2}), 2),
        (cron_job("64", suspend=True), 0),
        (cron_job("64", job={"suspend": True}), 0),
    ],
)
def test_a_cron_job_requires_one_run(made, required, ask, plan):
    assert ask.json([*nodes(1), made], "cronjob/web")["required"]["replicas"] == required
    assert plan.verdict(nodes(1), release=[made]) == ("Fits" if required <= 4 else "Short")


def test_cron_jobs_run_one_after_another_and_after_the_rest(plan, discovered):
    two = [cron_job("3"), cron_job("3", name="other")]
    assert plan.verdict(nodes(1), "--required", release=two) == "Fits"
    assert plan.lacking(nodes(1), release=[deployment("api", 2), two[0]]) == {"cronjob/web": (1, "cpu")}
    assert "1 is required for the next run" in discovered([*nodes(1), cron_job("5")])["cronjob/web"]["summary"]


def test_a_finished_job_runs_again_only_if_it_is_made_anew(plan):
    def verdict(manifest):
        labels = o.WEB | {"batch.kubernetes.io/job-name": "web", "controller-uid": "1"}
        return plan.verdict(
            [*nodes(1), o.workload("Job", o.template("9", labels), status=COMPLETE)], release=[manifest]
        )

    same, new_image = (o.workload("Job", o.template("9")) for _ in range(2))
    new_image["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.example/app:2"
    hooks = ({"helm.sh/hook": "pre-upgrade"}, {"argocd.argoproj.io/hook": "Sync"})
    hooked = [o.workload("Job", o.template("9"), meta={"annotations": hook}) for hook in hooks]
    assert list(map(verdict, [same, new_image, *hooked])) == ["Fits", "Short", "Short", "Short"]


def vertical(cpu, mode="Auto", kind="Deployment", name="web", **policy):
    spec = {
        "targetRef": {"kind": kind, "name": name},
        "updatePolicy": {"updateMode": mode},
        "resourcePolicy": {"containerPolicies": [{"containerName": "*", **policy}]},
    }
    status = {"recommendation": {"containerRecommendations": [{"containerName": "main", "target": {"cpu": cpu}}]}}
    made = o.manifest("VerticalPodAutoscaler", name, spec=spec, status=status)
    return made | {"apiVersion": "autoscaling.k8s.io/v1"}


WEB = [*app("web", "n0"), replica_set("web", 1)]


@pytest.mark.parametrize(
    ("autoscaler", "cpu"),
    [
        (vertical("2"), "2"),
        (vertical("250m", "Initial"), "250m"),
        (vertical("2", "Off"), "1"),
        (vertical("2", mode=False), "1"),
        (vertical("2", maxAllowed={"cpu": "1500m"}), "1500m"),
        (vertical("2", minAllowed={"cpu": "3"}), "3"),
        (vertical("2", controlledResources=["memory"]), "1"),
        (vertical("2", name="other"), "1"),
    ],
)
def test_the_next_pod_has_the_recommended_requests(autoscaler, cpu, ask):
    status = ask.json([*nodes(1), *WEB, autoscaler], "deployment/web")
    assert (status["requests"]["cpu"], status["exact"]) == (cpu, True)


def test_limits_follow_the_recommendation_or_cap_it(ask):
    def resources(*more, **policy):
        limited = deployment("web", 1)
        limited["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"cpu": "2"}
        report = ask.report([*nodes(1), limited, vertical("3", **policy), *more], "deployment/web")
        found = report["spec"]["templates"][0]["spec"]["containers"][0]["resources"]
        return found["requests"]["cpu"], found["limits"]["cpu"]

    assert resources() == ("3", "6")
    assert resources(controlledValues="RequestsOnly") == ("2", "2")
    bounds = o.manifest("LimitRange", "most", spec={"limits": [{"type": "Container", "max": {"cpu": "5"}}]})
    assert resources(bounds) == ("2500m", "5")


def test_evicted_pods_come_back_at_the_recommended_size(plan):
    operators = o.running(
        "w-0", "n0", meta={"ownerReferences": [{"apiVersion": "a.io/v1", "kind": "Widget", "name": "w"}]}
    )
    for cluster, kind, name in (
        (WEB, "Deployment", "web"),
        ([stateful_set("db", 1), member("db", 0, "n0")], "StatefulSet", "db"),
        ([operators], "Widget", "w"),
    ):
        for cpu, verdict in (("4", "Fits"), ("5", "Short")):
            assert plan.verdict([*nodes(2), *cluster, vertical(cpu, kind=kind, name=name)], "--drain", "n0") == verdict


def test_a_release_that_turns_the_autoscaler_on_gets_its_recommendation(plan):
    cluster, turned_on = [*nodes(1), *WEB, vertical("9", "Off")], vertical("1")
    assert plan.verdict(cluster, release=[deployment("web", 2)]) == "Fits"
    assert plan.verdict(cluster, release=[deployment("web", 2), turned_on]) == "Short"


def scaled_object(annotations=None, **spec):
    made = o.manifest(
        "ScaledObject", "web", {"annotations": annotations}, spec={"scaleTargetRef": {"name": "web"}, **spec}
    )
    return made | {"apiVersion": "keda.sh/v1alpha1"}


def test_only_keda_scales_a_workload_up_from_zero(plan, ask):
    idle, owned = (
        deployment("web", 0),
        o.autoscaler(9, meta={"ownerReferences": [{"kind": "ScaledObject", "name": "x"}]}),
    )
    for autoscaler, most in ((o.autoscaler(9), None), (scaled_object(maxReplicaCount=9), 9), (owned, 9)):
        cluster = [*nodes(1), idle, autoscaler]
        assert ask.json(cluster, "deployment/web")["required"].get("hpa") == most
        assert plan.verdict(cluster, "--scale", "hpa-max") == ("Short" if most else "Fits")
    assert plan.lacking(nodes(1), release=[idle, scaled_object(minReplicaCount=6)]) == {"deployment/web": (2, "cpu")}


def test_keda_pins_and_pauses(plan):
    def verdict(annotation, value, *flags):
        paused = scaled_object({f"autoscaling.keda.sh/{annotation}": value}, minReplicaCount=9)
        return plan.verdict([*nodes(1), *WEB, o.autoscaler(1, name="gone")], *flags, release=[paused])

    assert [verdict("paused-replicas", pods) for pods in ("0", "4", "5")] == ["Fits", "Fits", "Short"]
    assert (verdict("paused", "true"), verdict("paused", "false")) == ("Fits", "Short")
    misspelt = scaled_object({"autoscaling.keda.sh/paused-replicas": "ten"})
    assert "expected a number of replicas, not 'ten'" in plan.error([*nodes(1), *WEB], release=[misspelt])


def deployment_config(cpu="1", **strategy):
    made = o.custom(
        "DeploymentConfig",
        "apps.openshift.io/v1",
        o.template(cpu),
        replicas=2,
        strategy={"type": "Recreate", **strategy},
    )
    return made | {"status": {"latestVersion": 1}}


def test_an_update_needs_room_for_the_deployer_and_each_hook(plan, ask):
    labels = o.WEB | {"deployment": "web-1", "deploymentconfig": "web"}
    pods = [o.running(f"web-1-{n}", "n0", "1", labels, meta=o.owned_by("ReplicationController", "web-1")) for n in "ab"]
    sized, hook = {"resources": {"requests": {"cpu": "1"}}}, {"execNewPod": {"containerName": "main"}}

    def verdict(cpu, *flags, **strategy):
        cluster = [*nodes(1, cpu), deployment_config(**strategy), *pods]
        return plan.verdict(cluster, *flags, release=[deployment_config("999m", **strategy)])

    assert (verdict("2"), verdict("2", **sized), verdict("3", **sized)) == ("Fits", "Short", "Fits")
    assert verdict("3", "--required", **sized) == "Fits"
    for when in ("pre", "post"):
        assert [verdict(cpu, recreateParams={when: hook}, **sized) for cpu in "34"] == ["Short", "Fits"]
    for cpu, state in (("2", "Exhausted"), ("3", "Ok")):
        assert ask.json([*nodes(1, cpu), deployment_config(**sized), *pods], "dc/web")["verdict"] == state


def test_a_daemon_set_and_a_deployment_without_replica_sets_are_resized_too(ask, plan):
    assert ask.json([*nodes(1), daemon_set("web"), vertical("2", kind="DaemonSet")], "ds/web")["requests"]["cpu"] == "2"
    assert plan.lacking([*nodes(2), *app("web", "n0"), vertical("5")], "--drain", "n0") == {
        "deployment/web": (1, "cpu")
    }


def test_a_deployer_without_room_is_no_matter_of_the_strategy(advised, plan):
    large = {"type": "Rolling", "resources": {"requests": {"cpu": "4"}}}
    cluster = [*nodes(1), o.running("load", "n0"), deployment_config(**large)]
    assert advised(cluster, workloadRef={"kind": "DeploymentConfig", "name": "web"})[1][0] == "Add 1 node like n0."
    assert plan.verdict(cluster, release=[deployment_config("500m", **large)]) == "Short"
