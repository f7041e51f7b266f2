"""Other projects' workloads in a scenario."""

import pytest

from tests.support.objects import WEB, autoscaler, custom, owned_by, rollout, running, template, workload
from tests.support.planning import nodes

LABELS = WEB | {"rollouts-pod-template-hash": "7d"}
PODS = [running(f"web-{number}", "n0", "1", LABELS, meta=owned_by("ReplicaSet", "web-7d")) for number in range(4)]
SCALER = autoscaler(7, "Rollout", api_version="argoproj.io/v1alpha1")
EDITED = template()
EDITED["spec"]["containers"][0]["image"] = "registry.example/app:2"
STEPS = [{"setWeight": 50}]


@pytest.mark.parametrize("flag", ["hpa-max", "175%", "rollout/web=7"])
def test_a_rollout_is_scaled(flag, plan):
    cluster = [*PODS, rollout(replicas=4), SCALER]
    assert plan.verdict([*nodes(1, "7"), *cluster], "--scale", flag) == "Fits"
    assert plan.lacking([*nodes(1, "5"), *cluster], "--scale", flag) == {"rollout/web": (2, "cpu")}


@pytest.mark.parametrize(
    ("strategy", "spare"),
    [
        ({"blueGreen": {}}, 4),
        ({"canary": {"steps": STEPS, "trafficRouting": {}}}, 4),
        ({"canary": {"steps": STEPS, "trafficRouting": {}, "dynamicStableScale": True}}, 2),
        ({"canary": {"steps": STEPS, "maxUnavailable": 0}}, 1),
    ],
)
@pytest.mark.parametrize("by_reference", [False, True])
def test_its_update_needs_its_surge(strategy, spare, by_reference, plan):
    def objects(of):
        if not by_reference:
            return [rollout(of, replicas=4, strategy=strategy)]
        spec = {"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "replicas": 4}
        return [rollout() | {"spec": spec | {"strategy": strategy}}, workload("Deployment", of, replicas=0)]

    def verdict(free, of):
        return plan.verdict([*nodes(1, str(4 + free)), *PODS, *objects(template())], release=objects(of))

    assert [verdict(0, template()), verdict(spare - 1, EDITED), verdict(spare, EDITED)] == ["Fits", "Short", "Fits"]


def test_any_other_kind_is_installed_and_its_update_is_a_guess(plan):
    def clone_set(of=None, replicas=4):
        return custom("CloneSet", "apps.kruise.io/v1alpha1", of, replicas=replicas)

    assert plan.lacking(nodes(1), release=[clone_set(replicas=6)]) == {"cloneset.apps.kruise.io/web": (2, "cpu")}
    own = [each | {"metadata": each["metadata"] | owned_by("CloneSet", "web")} for each in PODS]
    result = plan.run([*nodes(1, "9"), *own, clone_set()], release=[clone_set(EDITED)])
    assert "is assumed to roll out like a Deployment" in result.output


def test_a_rollout_is_updated_with_the_deployment_that_it_refers_to(plan):
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    borrower = rollout() | {"spec": {"workloadRef": reference, "replicas": 4, "strategy": {"blueGreen": {}}}}
    cluster = [*nodes(1, "7"), *PODS, borrower, workload("Deployment", replicas=0)]
    assert plan.lacking(cluster, release=[workload("Deployment", EDITED, replicas=0)]) == {"rollout/web": (1, "cpu")}


@pytest.mark.parametrize(("kind", "version"), [("Service", "serving.knative.dev/v1"), ("App", "example.com/v1")])
def test_a_workload_that_states_no_replicas_keeps_its_pods(kind, version, plan):
    subject, meta = custom(kind, version), owned_by(kind, "web")
    own = [running(f"web-{each}", "n0", "1", {"serving.knative.dev/service": "web"}, meta=meta) for each in range(4)]
    release = [subject, workload("Deployment", template("2", {"app": "new"}), name="new")]
    assert plan.lacking([*nodes(1, "5"), *own, subject], release=release) == {"deployment/new": (1, "cpu")}
